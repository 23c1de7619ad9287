"""Session titles, prompts, paths and commands, read from the logs when a local view shows them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..ledger import MAIN, Ledger
from ..paths import hash_path
from .log_file import LogFile
from .reader import reader_of
from .readers import READERS
from .rows import Input, LoggedAgent, Row, ToolResult


class Labels:
    """The text behind a ledger's ids and hashes. It is kept in memory only, and "" where no log has it.

    A session's logs are read when it is first asked about. For a ledger that was saved, and so does not know
    its logs, give `logs=sl.load().logs`.
    """

    def __init__(self, ledger: Ledger, logs: Mapping[str, Sequence[str]] | None = None) -> None:
        self._ledger, self._logs = ledger, ledger.logs if logs is None else logs
        self._read: set[str] = set()
        self._titles: dict[str, str] = {}
        self._prompts: dict[str, str] = {}
        self._targets: dict[str, str] = {}

    def title(self, session: str) -> str:
        """The session's title, or else its first prompt."""
        self._read_session(session)
        return self._titles.get(session) or self.prompt(session, 1)

    def prompt(self, session: str, prompt: int) -> str:
        """What the user typed as that prompt of the session."""
        self._read_session(session)
        return self._prompts.get(self._prompt_ids.get((session, prompt), ""), "")

    def target(self, session: str, target: str) -> str:
        """The path or command behind a `target` of the profile. One that is no hash is its own label."""
        kind, _, hashed = target.partition(":")
        if kind not in ("file", "command"):
            return target
        if hashed not in self._targets:
            self._read_session(session)
        return self._targets.get(hashed, "")

    @cached_property
    def _prompt_ids(self) -> dict[tuple[str, int], str]:
        rows = self._ledger.tables.whole.recorded("prompts")
        keys = zip(rows["session"].tolist(), rows["prompt"].tolist(), strict=True)
        return dict(zip(keys, rows["prompt_id"].tolist(), strict=True))

    def _read_session(self, session: str) -> None:
        for path in self._logs.get(session, ()):
            if path and path not in self._read:
                self._read.add(path)
                self._keep(_rows_with_text(path))

    def _keep(self, rows: dict[type[Row], list[Any]]) -> None:
        self._titles |= {
            row.session: row.title for row in rows[LoggedAgent] if row.title and row.agent == MAIN
        }
        self._prompts |= {row.id: row.text for row in rows[Input] if row.text}
        targets = {row.path for row in (*rows[Input], *rows[ToolResult])} | {
            row.command for row in rows[ToolResult]
        }
        self._targets |= {hash_path(target): target for target in targets if target}


def _rows_with_text(path: str) -> dict[type[Row], list[Any]]:
    log = LogFile(path, "", defaultdict(list), wants_tools=True)
    with suppress(OSError):  # the client may have deleted it since
        if reader := reader_of(log, [reader() for reader in READERS]):
            log.client = reader.client
            reader.labels(log)
    return log.rows
