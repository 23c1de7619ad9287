"""One run's transcript as a ledger, while it grows and when it is whole."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..catalog import Catalog
from ..errors import NoHistoryError
from ..history.load import load
from ..ledger import Ledger
from ..ledger.columns import RECORDED
from .messages import Message, read_messages


class Transcript:
    """`facts` replace the recorded columns of the same names, such as `session` and `basis`."""

    def __init__(self, config: Path, session_id: str, catalog: Catalog, facts: Mapping[str, Any]) -> None:
        self._projects, self._id, self._catalog, self._facts = config / "projects", session_id, catalog, facts
        self._sizes: list[int] = []

    def _folder(self) -> Path | None:
        """It is named after the copy of the workspace, so it holds nothing but this run."""
        return next((file.parent for file in self._projects.glob(f"*/{self._id}.jsonl")), None)

    def has_grown(self) -> bool:
        folder, before = self._folder(), self._sizes
        self._sizes = [path.stat().st_size for path in folder.rglob("*.jsonl*")] if folder else []
        return self._sizes != before

    def ledger(self, *, tools: bool = True) -> Ledger:
        try:
            if folder := self._folder():
                return self._apply_facts(
                    load(folder, prices=self._catalog, cache=False, progress=False, tools=tools), tools
                )
        except NoHistoryError:  # no reply has been logged
            pass
        return Ledger(prices=self._catalog)

    def messages(self, ledger: Ledger) -> dict[str, list[Message]]:
        folder = self._folder()
        return read_messages(folder, ledger) if folder else {}

    def _apply_facts(self, logged: Ledger, tools: bool) -> Ledger:
        frames = {}
        for name in RECORDED if tools else ["requests"]:
            frame = logged.facts(name)
            facts = {column: value for column, value in self._facts.items() if column in frame}
            if "basis" in facts:  # a request whose usage is partly unknown stays an estimate
                facts["basis"] = frame["basis"].replace("measured", facts["basis"])
            frames[name] = frame.assign(**facts)
        return Ledger(frames, prices=self._catalog)
