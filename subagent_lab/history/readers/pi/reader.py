"""Where pi keeps its sessions."""

import re
from pathlib import Path

from ...log_file import LogFile
from ...reader import Reader, folder_from, other_than_usual


class PiReader(Reader):
    client = "pi"
    suffixes = (".jsonl",)
    home_marks = frozenset(("auth.json", "models.json", "run-history.jsonl"))
    log_folders = ("sessions",)
    other_files = r"/subagent-artifacts/"

    def default_folders(self) -> list[Path]:
        usual = folder_from("PI_CODING_AGENT_DIR", ".pi", "agent") / "sessions"
        return [folder_from("PI_CODING_AGENT_SESSION_DIR", str(usual))]

    def other_account(self) -> Path | None:
        return other_than_usual("PI_CODING_AGENT_DIR", ".pi", "agent")

    def rest_of_session(self, path: Path) -> list[Path]:
        return [folder] if (folder := path.with_suffix("")).is_dir() else []

    def recognises(self, log: LogFile) -> bool:
        if "Z_" in log.name and re.search(r"/\d{4}-\d\d-\d\dT[\d-]+Z_", log.name):
            return True
        return b'"session"' in log.head and bool(re.match(rb'\s*\{[^{]*"type":\s*"session"', log.head))

    def read(self, log: LogFile) -> None:
        from .session import read_session

        read_session(log)
