"""Running a shell command: no secrets, no input, a time limit, bounded output, nothing left running."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from ..errors import LabError
from ..privacy.secrets import mask_keys, plain_environment
from . import virtualenv
from .copy import Workspace

MAX_OUTPUT_BYTES = 30_000
POLL_SECONDS = 0.02
GRACE_SECONDS = 2

_SUPERVISOR = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
_SETTINGS = {
    "PYTHONDONTWRITEBYTECODE": "1",  # a .pyc goes stale unseen when an edit keeps the size within one second
    "PYTHONHASHSEED": "0",
    "PYTHONNODEBUGRANGES": "1",  # the marks under a traceback's lines differ between versions
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "COLUMNS": "80",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "GIT_TERMINAL_PROMPT": "0",
}
# What differs between two runs of one command would make their bills differ.
_NOISE = [
    (
        re.compile(
            r"^(?:=+ )?(\d+ [a-z][a-z\d, ]{0,200}|no tests ran) in [\d.]+s(?: \([\d:]+\))?(?: =+)?$", re.M
        ),
        r"\1",
    ),
    (re.compile(r"^(Ran \d+ tests?) in [\d.]+s$", re.M), r"\1"),
    (re.compile(r" at 0x[0-9a-fA-F]{1,16}(?=>|\.\.\.)"), " at 0x0"),
    (re.compile(r"\.\.\.x?[0-9a-f]{5,16}>"), "...>"),
    (re.compile(r"/pytest-of-[^/\s]+/pytest-\d+"), "/pytest"),
]


@dataclass(frozen=True)
class Finished:
    output: str
    exit_code: int
    cut_short: str = ""  # why it was stopped, if it was

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.cut_short

    @property
    def report(self) -> str:
        ending = "" if self.succeeded else self.cut_short or f"Exit code {self.exit_code}"
        return "\n".join(filter(None, [self.output.rstrip(), ending]))


class _Ends:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._head = self._tail = b""
        self._size = 0

    def drain(self, stream: BufferedReader) -> None:
        half = MAX_OUTPUT_BYTES // 2
        with stream:
            while chunk := stream.read1():
                self._size += len(chunk)
                room = half - len(self._head)
                self._head += chunk[:room]
                self._tail = (self._tail + chunk[room:])[-half:]

    def text(self) -> str:
        gap = self._size - len(self._head) - len(self._tail)
        middle = f"\n[{gap:,} bytes left out]\n".encode() if gap else b""
        return (self._head + middle + self._tail).decode(errors="replace").replace("\r\n", "\n")


def find_bash() -> str:
    if sys.platform == "win32":  # the bash on PATH there is often WSL's, which sees other paths
        git = shutil.which("git")
        # Git for Windows has git.exe in cmd, bin, mingw64/bin and mingw64/libexec/git-core.
        above = Path(git).resolve().parents[:4] if git else ()
        places = [folder / inside / "bash.exe" for folder in above for inside in ("bin", "usr/bin")]
        found = next((str(place) for place in places if place.is_file()), None)
    else:
        found = shutil.which("bash") or shutil.which("bash", path=os.defpath)
    if not found:
        raise LabError("Commands need bash, which was not found. On Windows, install Git for Windows.")
    return found


def _import_path(workspace: Workspace, folder: Path, inherited: str) -> list[str]:
    """PYTHONPATH, such that a project that is installed for editing is imported from the copy."""
    entries = [entry for entry in inherited.split(os.pathsep) if entry]
    if len(workspace.places) == 1:
        return entries
    known = [Path(entry).resolve() for entry in entries + sys.path if entry]
    twins = [
        folder / entry.relative_to(place)
        for entry in known
        for place in workspace.places
        if entry.is_relative_to(place)
    ]
    return [str(twin) for twin in dict.fromkeys(twins) if twin.is_dir()] + entries


def environment(workspace: Workspace, folder: Path) -> dict[str, str]:
    """The variables of a command that runs in `folder`."""
    temporary = workspace.scratch / "tmp"
    temporary.mkdir(exist_ok=True)
    variables = plain_environment() | _SETTINGS | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    programs = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent)]
    if not workspace.in_place and (own := folder.parent / virtualenv.NAME).is_dir():
        programs.insert(0, str(own / virtualenv.PROGRAMS))
        variables |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(own))
        variables.pop("CONDA_PREFIX", None)
    programs += variables.get("PATH", os.defpath).split(os.pathsep)
    # A relative entry would let a file in the workspace stand in for a granted program.
    variables["PATH"] = os.pathsep.join(
        entry for entry in dict.fromkeys(programs) if Path(entry).is_absolute()
    )
    if entries := _import_path(workspace, folder, variables.pop("PYTHONPATH", "")):
        variables["PYTHONPATH"] = os.pathsep.join(entries)
    if folder != workspace.source:  # git in a copy must not find some repository above it
        variables["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
    return variables


def _stop(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32" and process.poll() is None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    if process.stdin:
        with process.stdin, suppress(BrokenPipeError):
            if process.poll() is None:
                os.write(process.stdin.fileno(), b"\n")  # tells the supervisor to stop
    try:
        process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _tidy(output: str, folder: Path, temporary: str) -> str:
    output = output.replace(temporary, "$TMPDIR").replace(
        str(folder.parent / virtualenv.NAME), "$VIRTUAL_ENV"
    )
    output = output.replace(f"{folder}{os.sep}", "").replace(str(folder), ".")
    for noise, replacement in _NOISE:
        output = noise.sub(replacement, output)
    return mask_keys(output)


def wait_for(job: Future[Any], seconds: float, cancelled: threading.Event) -> bool:
    """Whether the job ended in time. A function cannot be killed, so one that overruns is left behind."""
    deadline = time.monotonic() + seconds
    while not job.done() and time.monotonic() < deadline and not cancelled.is_set():
        wait([job], POLL_SECONDS)
    return job.done()


def run_command(
    command: str,
    workspace: Workspace,
    folder: Path,
    seconds: float,
    cancelled: threading.Event,
    more_variables: Mapping[str, str] | None = None,
) -> Finished:
    """Run `command` in `folder`, which is the workspace's root or a copy of it."""
    supervised = sys.platform != "win32"
    arguments = [*(_SUPERVISOR if supervised else []), find_bash(), "--norc", "-c", command]
    variables = {**(more_variables or {}), **environment(workspace, folder)}
    process = subprocess.Popen(
        arguments,
        cwd=folder,
        env=variables,
        stdin=subprocess.PIPE if supervised else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    ends, cut_short = _Ends(), ""
    reader = threading.Thread(target=ends.drain, args=(cast(BufferedReader, process.stdout),), daemon=True)
    deadline = time.monotonic() + seconds
    try:
        reader.start()
        while process.poll() is None and not cut_short:
            reader.join(POLL_SECONDS)  # the output closes as the supervisor ends
            if not reader.is_alive():
                time.sleep(0.001)
            if cancelled.is_set():
                cut_short = "The command was stopped."
            elif time.monotonic() > deadline:
                cut_short = f"The command was stopped at its time limit of {seconds:g} seconds."
    finally:
        _stop(process)
    reader.join(GRACE_SECONDS)
    return Finished(_tidy(ends.text(), folder, variables["TMPDIR"]), process.returncode, cut_short)
