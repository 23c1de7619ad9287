"""Starting `claude -p`, so that it never outlives this process. Offline, its API is the emulator."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..emulator import Emulator
from ..errors import LabError
from ..paths import PathLike
from ..privacy.secrets import plain_environment
from .server import serve

OUTPUT, ERRORS = "output", "errors"


class Environment(NamedTuple):
    """Where the client finds its API and its sign-in."""

    variables: Mapping[str, str]
    wrapper: Sequence[str] = ()  # the command that it runs under


def find_claude() -> str:
    if found := shutil.which("claude"):
        return str(Path(found).absolute())
    raise LabError("Claude Code was not found: install it, and put its `claude` command on PATH.")


def _script(name: str) -> list[str]:
    # -P and -E keep the workspace's files from being imported in place of Python's own.
    return [sys.executable, "-P", "-E", str(Path(__file__).with_name(name))]


@cache
def without_network() -> tuple[str, ...]:
    """The command that runs another with no network. Empty where there is none, as on macOS."""
    if sys.platform != "linux" or not (unshare := shutil.which("unshare")):
        return ()
    command = (unshare, "--net", *(["--map-root-user"] if os.getuid() else []))
    probe = subprocess.run([*command, *_script("relay.py"), "", sys.executable, "-V"], capture_output=True)
    return () if probe.returncode else (*command, *_script("relay.py"))


@contextmanager
def offline(emulator: Emulator, home: Path) -> Iterator[Environment]:
    """A dummy key, the config in `home`/.claude, the emulator on loopback and, on Linux, no other network."""
    variables = plain_environment() | {
        **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_API_KEY": "not-a-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    if wrapper := without_network():
        # A socket's path may have about 100 characters, and TMPDIR can be longer.
        with tempfile.TemporaryDirectory(dir="/tmp") as folder, serve(emulator, f"{folder}/api") as address:
            yield Environment(variables, [*wrapper, address])
    else:
        with serve(emulator) as url:
            yield Environment(variables | {"ANTHROPIC_BASE_URL": url})


@contextmanager
def start(
    program: PathLike, prompt: str, arguments: Sequence[str], folder: Path, where: Environment, scratch: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """The client, writing to the files OUTPUT and ERRORS in `scratch`. Leaving the block stops it."""
    (scratch / "prompt").write_text(prompt, encoding="utf-8", errors="replace")
    command = [*_script("supervisor.py"), str(scratch / "prompt"), *where.wrapper, str(program), "-p"]
    with (
        (scratch / OUTPUT).open("wb") as output,
        (scratch / ERRORS).open("wb") as errors,
        subprocess.Popen(
            [*command, *arguments],
            cwd=folder,
            env=where.variables,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            start_new_session=True,  # a signal to our process group must leave the supervisor to clean up
        ) as process,
    ):
        try:
            yield process
        finally:
            stop(process)


def stop(process: "subprocess.Popen[bytes]") -> None:
    """End the client and all that it started, and wait for that."""
    process.communicate(b"\n")  # a byte, since a forked worker may hold the pipe open too
