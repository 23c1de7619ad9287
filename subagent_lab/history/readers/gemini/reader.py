"""Where Gemini CLI keeps its chats."""

import re
from collections.abc import Iterable
from pathlib import Path

from ...log_file import LogFile
from ...reader import Reader, folder_from, head_of

_IN_CHATS = r"[/\\]chats[/\\](?:([^/\\]+)[/\\])?[^/\\]+\.jsonl?(?:\.gz|\.zst)?$"
_HEADER = rb'\A\s*\{(?=[^{]*"sessionId")(?=[^{]*"startTime")'


class GeminiReader(Reader):
    client = "gemini"
    suffixes = (".jsonl",)
    home_marks = frozenset(("installation_id", "google_accounts.json", ".project_root", "logs.json"))
    log_folders = ("tmp", "chats")

    def default_folders(self) -> list[Path]:
        """The second is used in the sandbox of macOS."""
        home = folder_from("GEMINI_CLI_HOME")
        return [home / ".gemini" / "tmp", home / ".cache" / ".gemini" / "tmp"]

    def matches(self, path: str) -> bool:
        if not path.endswith(".json"):
            return super().matches(path)
        return bool(re.search(_IN_CHATS, path) or ("session-" in path and re.search(_HEADER, head_of(path))))

    def side_files(self, path: str) -> list[str]:
        return [str(folder / ".project_root")] if (folder := _project_folder(path)) else []

    def rest_of_session(self, path: Path) -> Iterable[Path]:
        """A session's file name ends with the start of its id, and its subagents' folder has the whole id."""
        if not path.name.startswith("session-"):
            return []
        start = path.name.partition(".")[0].rpartition("-")[2]
        return [
            other for other in sorted(path.parent.iterdir()) if other.name[:8] == start and other.is_dir()
        ]

    def recognises(self, log: LogFile) -> bool:
        if "/session-" in log.name and re.search(_IN_CHATS, log.path):
            return True
        if b'"messages"' in log.head[:100]:  # a document whose keys are in another order
            return log.contains(rb'"projectHash"')
        return b'"startTime"' in log.head and bool(re.search(_HEADER, log.head))

    def read(self, log: LogFile) -> None:
        from .chat import read_chat

        project, place = "", re.search(_IN_CHATS, log.path)
        if folder := _project_folder(log.path):
            project = head_of(str(folder / ".project_root")).decode(errors="replace").strip() or folder.name
        read_chat(log, (place and place[1]) or "", project)


def _project_folder(path: str) -> Path | None:
    if "chats" not in path:  # every log is asked about, and a Path is slow
        return None
    return next((folder.parent for folder in Path(path).parents[:2] if folder.name == "chats"), None)
