"""Where Claude Code keeps its transcripts, and what its names for subagents mean."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ....paths import claude_home
from ...reader import Reader
from .layout import SUFFIXES, meta_path

if TYPE_CHECKING:
    from ....ledger.arrays import Columns
    from ...frames import Frames
    from ...links import LinkedAgent
    from ...log_file import LogFile

_SESSION_ID = rb'"sessionId":\s*"([\w-]+)"'
_MARKS = (
    rb'"(?:parentUuid|leafUuid|sessionId|parent_tool_use_id)" ?:'
    rb'|"type": ?"(?:assistant|summary|file-history-snapshot)"'
)
_HEAD_BYTES = 1_000_000
_OWN_CALLS = {"acompact": "compaction", "aprompt_suggestion": "side", "aside_question": "side"}
_STATUSES = {"killed": "stopped", "error": "failed"}


class ClaudeCodeReader(Reader):
    """Its other modules are imported on first use, so that an unchanged archive is checked quickly."""

    client = "claude-code"
    suffixes = SUFFIXES
    home_marks = frozenset(
        ("settings.json", "history.jsonl", "plugins", "shell-snapshots", "statsig", "todos")
    )
    log_folders = ("projects",)  # plugins may hold sample transcripts
    other_files = (
        r"\.meta\.json$|/(?:sessions-index\.json|journal\.jsonl)$|/tool-results/"
        r"|/workflows/[^/]*\.json$"
    )
    pending_statuses = ("async_launched", "teammate_spawned")

    def __init__(self) -> None:
        self._beside: dict[Path, dict[str, list[Path]]] = {}

    def default_folders(self) -> list[Path]:
        return [claude_home() / "projects"]

    def other_account(self) -> Path | None:
        config = claude_home().resolve()
        return None if config == (Path.home() / ".claude").resolve() else config

    def side_files(self, path: str) -> list[str]:
        return [meta_path(path)] if path.rpartition(os.sep)[2].startswith("agent-") else []

    def rest_of_session(self, path: Path) -> Iterator[Path]:
        yield from self._agents_beside(path.parent).get(path.stem, [])
        if path.with_suffix("").is_dir():
            yield path.with_suffix("")

    def _agents_beside(self, folder: Path) -> dict[str, list[Path]]:
        """Clients 2.0 keep subagents next to the sessions, and only their lines say whose they are."""
        if folder not in self._beside:
            by_session = self._beside[folder] = {}
            for path in sorted(filter(Path.is_file, folder.glob("agent-*.jsonl"))):
                with path.open("rb") as file:
                    if named := re.search(_SESSION_ID, file.read(_HEAD_BYTES)):
                        by_session.setdefault(named[1].decode(), []).append(path)
        return self._beside[folder]

    def recognises(self, log: "LogFile") -> bool:
        """A transcript has no header, and its first lines can be of any kind or be damaged."""
        return not log.head.strip(b" \r\n\0") or log.contains(_MARKS)

    def read(self, log: "LogFile") -> None:
        from .scan import Scan

        Scan(log).read()

    def labels(self, log: "LogFile") -> None:
        """The title that the user gave comes before the one that the client made up."""
        from ...rows import LoggedAgent
        from .records import Title

        self.read(log)
        lines = list(log.json_lines(Title))
        for agent in log.rows[LoggedAgent]:
            own = [line for line in reversed(lines) if line.sessionId in (None, agent.session)]
            titles = (getattr(line, name) for name in ("customTitle", "aiTitle", "summary") for line in own)
            agent.title = next((title for title in titles if title and isinstance(title, str)), "")

    def classify(self, agent: "LinkedAgent") -> None:
        prefix = agent.agent.rpartition("-")[0]
        if prefix in _OWN_CALLS:  # the client makes these itself, on the main agent's context
            agent.kind, agent.role, agent.purpose = "fork", prefix[1:], _OWN_CALLS[prefix]
        elif agent.call:
            if agent.role == agent.call.name:  # a teammate's file has its name in place of its role
                agent.role = agent.call.role or agent.role
            agent.role = agent.role or (
                "workflow-subagent" if agent.kind == "workflow" else "general-purpose"
            )
        elif agent.role == "Warmup":
            agent.purpose = "side"
        if agent.role == "fork":
            agent.kind = agent.kind or "fork"
        agent.status = _STATUSES.get(agent.status, agent.status)

    def mark_placeholders(self, requests: "Columns") -> "Columns":
        from .placeholders import mark_placeholders

        return mark_placeholders(requests)

    def estimate_unlogged(self, frames: "Frames") -> "Columns":
        from .unlogged import Unlogged

        return Unlogged(frames).table()
