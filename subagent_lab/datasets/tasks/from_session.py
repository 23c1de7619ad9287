"""A task file from a session in the user's history, so that the same work can be run under other policies."""

import os
import re
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ...errors import LabError
from ...inputs import one_line
from ...ledger import Ledger
from ...paths import PathLike, typed_path
from ...privacy.ignore import repository_of
from ...privacy.secrets import mask_keys
from ...utf8 import valid_utf8
from ...workspace.git import git

_TO_FILL_IN = """
# A command that succeeds only when the work is done. Without one, runs are compared on cost alone.
# check: pytest -q

# The commands that the agents may run.
# allow: [Bash(pytest *)]

# What the work needs first. It runs once, in a copy.
# setup: pip install -e .
"""
_FILE_HINT = "Give another name for the task file."


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a block, which is easier to read and edit."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        if not value.replace("\n", "").isprintable():
            style = '"'
        return super().represent_scalar(tag, value, style or ("|" if "\n" in value else None))


def task_from_session(session: str, file: PathLike = "task.yaml", *, source: Any = None) -> Path:
    """Write a task file with a session's first prompt and, where they are found, its repository and commit.

    `session` is its id or the start of it, and `source` a ledger or what `load` takes. No file is replaced.
    """
    from ...history.labels import Labels
    from ...history.load import load

    target = typed_path(file)
    if os.path.lexists(target):
        raise LabError(f"{target} exists already. {_FILE_HINT}")
    ledger = source if isinstance(source, Ledger) else load(source)
    row = _session_row(ledger, one_line(session, "The session"))
    prompts = ledger.prompts[ledger.prompts["session"] == row["session"]].sort_values("prompt")
    prompts = prompts[prompts["requests"] > 0]  # one such as /model is for the client, not for the model
    prompt = Labels(ledger).prompt(row["session"], prompts["prompt"].iloc[0]) if len(prompts) else ""
    if not prompt.strip():
        raise LabError(f"No log here holds a prompt of {row['session']}. Archives and ledgers keep no text.")
    later = len(prompts) - 1
    about = "The first prompt of the session" + (f", which went on with {later} more." if later else ".")
    if re.match(r"/[\w:-]+(\s|$)", prompt):
        about += " A run does not expand a slash command, so write out what it asks for."
    workspace, found_by = _workspace(row["project"], row["branch"], prompts["time"].iloc[0].timestamp())
    text = (
        f"{_entry('name', 'session-' + row['session'][:8])}\n"
        f"{_entry('prompt', valid_utf8(mask_keys(prompt)), about)}\n"
        f"{_entry('workspace', workspace, found_by)}{_TO_FILL_IN}"
    )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8", newline="\n") as written:
            written.write(text)
    except OSError as error:
        raise LabError(f"Cannot write {target}: {error.strerror}. {_FILE_HINT}") from None
    return target


def _session_row(ledger: Ledger, start: str) -> Any:
    ids = ledger.sessions["session"]
    rows = ledger.sessions[
        ids == start if (ids == start).any() else ids.str.lower().str.startswith(start.lower())
    ]
    if len(rows) != 1:
        problem = f"{len(rows)} sessions start" if len(rows) else "No session starts"
        raise LabError(f"{problem} with {start!r}. `subagent-lab cost --by session` lists their ids.")
    return rows.fillna({"project": "", "branch": ""}).iloc[0]


def _entry(key: str, value: object, comment: str = "") -> str:
    lines = "".join(f"# {line}\n" for line in textwrap.wrap(comment, 108))
    return lines + yaml.dump({key: value}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1e9)


def _workspace(project: str, branch: str, time: float) -> tuple[object, str]:
    """The value for the task file, and how it was found."""
    folder = Path(project)
    if not (folder.is_absolute() and os.path.isdir(folder)):  # noqa: PTH112 - never raises
        return (
            project or "path/to/the/project",
            "The session's folder is not on this machine. Give its place.",
        )
    folder = folder.resolve()
    top = repository_of(folder)
    commit, found_by = _commit_at(top, branch, time) if top else ("", "")
    inside = folder.relative_to(top or folder).as_posix()
    if top and commit and _ask(top, "rev-parse", f"{commit}:{'' if inside == '.' else inside}"):
        place = {"repo": str(top), "commit": commit} | ({} if inside == "." else {"folder": inside})
        return place, f"{found_by} Changes that were not committed then are missing."
    return str(folder), "No commit was found, so this is the folder as it is now. The work may be done in it."


def _commit_at(repository: Path, branch: str, time: float) -> tuple[str, str]:
    """The reflog knows what was checked out. Without it, only the dates of the commits are left."""
    moves = _ask(repository, "log", "--walk-reflogs", "--date=unix", "--format=%H %gd", "HEAD", "--")
    for commit, moved in re.findall(r"^(\w+) \S*@\{(\d+)\}$", moves, re.MULTILINE):
        if int(moved) <= time:
            return commit, "The commit that was checked out when the session began."
    for name in (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}", "HEAD"):
        if commit := _ask(
            repository, "rev-list", "-1", "--first-parent", f"--min-age={time:.0f}", name, "--"
        ):
            return commit, "The last commit that is older than the session. Check that it is the right one."
    return "", ""


def _ask(repository: Path, *arguments: str) -> str:
    with suppress(LabError):
        return git(repository, *arguments)
    return ""
