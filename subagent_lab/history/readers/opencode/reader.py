"""Where OpenCode keeps its sessions, in each of its formats."""

import re
from pathlib import Path

from ...log_file import LogFile
from ...reader import Reader, folder_from, head_of

_DATABASE = r"(?:^|[/\\])opencode[^/\\]*\.db$"
_MESSAGE = r"[/\\]message[/\\]ses[^/\\]*[/\\][^/\\]+\.json$"
_EXPORT = rb'"info":\s*\{[^{]*"id":\s*"ses_'


class OpenCodeReader(Reader):
    client = "opencode"
    suffixes = (".db", ".json")
    # Its other folders hold whole repositories.
    home_marks = frozenset(("auth.json", "snapshot", "tool-output", "worktree"))
    log_folders = ("opencode*.db", "storage")
    other_files = r"/storage/(?:session\w*|part|project|todo)/.*\.json$"
    pending_statuses = ("running",)

    def __init__(self) -> None:
        self._sessions: dict[Path, dict[str, Path]] = {}

    def default_folders(self) -> list[Path]:
        return [folder_from("XDG_DATA_HOME", ".local", "share") / "opencode"]

    def matches(self, path: str) -> bool:
        if path.endswith(".db"):
            return bool(re.search(_DATABASE, path))
        return path.endswith(".json") and bool(re.search(_MESSAGE, path) or re.search(_EXPORT, head_of(path)))

    def side_files(self, path: str) -> list[str]:
        if re.search(_MESSAGE, path):
            return list(map(str, (*self._session_files(Path(path)), *_part_files(Path(path)))))
        return [f"{path}-wal"]

    def recognises(self, log: LogFile) -> bool:
        if re.match(rb'\s*\{\s*"messages"', log.head):  # an export whose keys are in another order
            return log.contains(rb'"id":\s*"ses_')
        return _is_database(log) or bool(re.search(_MESSAGE, log.path) or re.search(_EXPORT, log.head))

    def read(self, log: LogFile) -> None:
        from . import formats

        if _is_database(log):
            formats.read_database(log)
        elif re.search(_MESSAGE, log.path):
            formats.read_message(log, self._session_files(Path(log.path)), _part_files(Path(log.path)))
        else:
            formats.read_export(log)

    def _session_files(self, message: Path) -> list[Path]:
        """From storage/message/<session>/<message>.json to storage/session/<project>/<session>.json."""
        if (storage := message.parents[2]) not in self._sessions:
            self._sessions[storage] = {file.stem: file for file in sorted(storage.glob("session/*/*.json"))}
        return [file] if (file := self._sessions[storage].get(message.parent.name)) else []


def _is_database(log: LogFile) -> bool:
    return log.head.startswith(b"SQLite format 3\0")


def _part_files(message: Path) -> list[Path]:
    return sorted((message.parents[2] / "part" / message.stem).glob("*.json"))
