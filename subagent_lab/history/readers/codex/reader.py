"""Where Codex keeps its rollouts, and what its names for subagents mean."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...log_file import LogFile
from ...reader import Reader, folder_from, head_of, other_than_usual

if TYPE_CHECKING:
    from ...links import LinkedAgent

_OWN_CALLS = {"compact": "compaction", "guardian": "side", "memory_consolidation": "side"}


class CodexReader(Reader):
    client = "codex"
    suffixes = (".jsonl",)
    home_marks = frozenset(("config.toml", "session_index.jsonl", "version.json", "archived_sessions"))
    log_folders = ("sessions", "archived_sessions")
    pending_statuses = ("running",)

    def __init__(self) -> None:
        self._children: dict[Path, dict[str, list[Path]]] = {}

    def default_folders(self) -> list[Path]:
        return [folder_from("CODEX_HOME", ".codex") / name for name in self.log_folders]

    def other_account(self) -> Path | None:
        return other_than_usual("CODEX_HOME", ".codex")

    def rest_of_session(self, path: Path) -> Iterator[Path]:
        """A subagent's rollout is filed under the day on which it began. Its header names its parent."""
        if not path.name.startswith("rollout-"):
            return
        root = next((folder for folder in path.parents[:4] if folder.name == "sessions"), path.parent)
        if root not in self._children:
            self._children[root] = _by_parent(root)
        waiting = [path]
        while waiting:
            children = self._children[root].pop(waiting.pop().name.partition(".")[0][-36:], [])
            waiting += children
            yield from children

    def recognises(self, log: LogFile) -> bool:
        if "/rollout-2" in log.name:
            return True
        return b'"payload"' in log.head[:200] and log.contains(rb'"type":\s*"(?:session_meta|turn_context)"')

    def read(self, log: LogFile) -> None:
        from .thread import read_thread

        read_thread(log)

    def classify(self, agent: "LinkedAgent") -> None:
        if not agent.call:
            agent.purpose = _OWN_CALLS.get(agent.role, "turn")
        agent.role = agent.role or "default"


def _by_parent(root: Path) -> dict[str, list[Path]]:
    children: dict[str, list[Path]] = {}
    for path in sorted(root.glob("*/*/*/rollout-*" if root.name == "sessions" else "rollout-*")):
        header = head_of(str(path)).partition(b"\n")[0]
        if parent := re.search(rb'"parent_thread_id":\s*"([\w-]+)"', header):
            children.setdefault(parent[1].decode(), []).append(path)
    return children
