"""What a reader of one log format provides. docs/architecture.md shows how to add one."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..paths import COMPRESSED
from .log_file import LogFile

if TYPE_CHECKING:
    from ..ledger.arrays import Columns
    from .frames import Frames
    from .links import LinkedAgent


class Reader:
    """A reader needs `client`, `suffixes`, `recognises` and `read`. The rest has defaults that suit most.

    Helper processes import every reader, so import pandas, NumPy or Arrow only in the method that uses them.
    """

    client = ""  # the name of its ClientProfile

    # Finding the logs

    suffixes: tuple[str, ...] = ()  # how their names end
    # In a folder that holds one of `home_marks`, only its `log_folders` are searched, if it has any. They
    # may be files, or patterns such as `*.db`. A log is no mark, since people copy logs beside other things.
    home_marks: frozenset[str] = frozenset()
    log_folders: tuple[str, ...] = ()
    # A regular expression for the files that the client keeps beside its logs, which are neither read nor
    # named in a note. It is searched for in the path below the folder that is loaded, such as /a/b.json.
    other_files = ""

    def default_folders(self) -> Iterable[Path]:
        """Where the client keeps the user's own history. They need not exist."""
        return ()

    def other_account(self) -> Path | None:
        """The client's folder, if the user chose another than the usual one. It gets its own archive."""
        return None

    def matches(self, path: str) -> bool:
        """Whether a file in a searched folder may be one of its logs, going by the path alone."""
        return path.endswith(self.suffixes) or (
            path.endswith(COMPRESSED) and path.rpartition(".")[0].endswith(self.suffixes)
        )

    def side_files(self, path: str) -> Iterable[str]:
        """Every other file that `read` uses for a log. A change to one makes the log be read again."""
        return ()

    def rest_of_session(self, path: Path) -> Iterable[Path]:
        """The files and folders to load along with a log that the user named, such as its subagents'."""
        return ()

    # Reading one log

    def recognises(self, log: LogFile) -> bool:
        """Whether the file is in this format, going by `log.head` or `log.contains`."""
        raise NotImplementedError

    def read(self, log: LogFile) -> None:
        """Add the file's rows to `log`, without looking at any other log."""
        raise NotImplementedError

    def labels(self, log: LogFile) -> None:
        """Add rows that hold text, for a local view to show: titles, prompts, paths and commands.

        The rows of `read` do, as far as it fills in `LoggedAgent.title`, `Input.text`, `path` and `command`.
        Override this where finding some of that text would slow every load.
        """
        self.read(log)

    # Completing the history, from the rows of all this client's logs. These also run on an archive's rows.

    pending_statuses: tuple[str, ...] = ()  # of a `Report` which only says that the subagent has started

    def classify(self, agent: "LinkedAgent") -> None:
        """Correct a subagent's `kind`, `role`, `purpose` or `status`, once it is linked to its launch."""

    def mark_placeholders(self, requests: "Columns") -> "Columns":
        """Add the column `placeholder`, if the client can log an output count that is not the final one."""
        return requests

    def estimate_unlogged(self, frames: "Frames") -> "Columns | list[dict[str, Any]]":
        """The rows of `ledger.unlogged`: spend that was billed and not logged."""
        from .missing_runs import MissingRuns
        from .unlogged import estimate_compactions

        return [*estimate_compactions(frames), *MissingRuns(frames).rows()]


def folder_from(variable: str, *default: str) -> Path:
    """The folder that an environment variable names, or else one under the home folder."""
    return Path(os.environ.get(variable) or Path.home().joinpath(*default)).expanduser()


def other_than_usual(variable: str, *usual: str) -> Path | None:
    """The folder that an environment variable names, unless it is the usual one under the home folder."""
    folder = folder_from(variable, *usual).resolve()
    return None if folder == Path.home().joinpath(*usual).resolve() else folder


def head_of(path: str) -> bytes:
    """The start of a file, or nothing if it cannot be read."""
    try:
        return LogFile(path, "", {}, False).head
    except OSError:
        return b""


def reader_of(log: LogFile, readers: list[Reader]) -> Reader | None:
    """The first that recognises the log. A file that the user named may have any suffix."""
    candidates = [reader for reader in readers if reader.matches(log.path)] or readers
    return next((reader for reader in candidates if reader.recognises(log)), None)
