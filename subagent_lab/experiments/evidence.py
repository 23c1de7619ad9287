"""The user's text that a store keeps of a run: its messages and its check's output."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from ..errors import LabError, unknown
from ..ledger import MAIN, Ledger
from .attempt import Attempt

Message = dict[str, Any]

NOT_KEPT = (
    "This run's text was not kept: the experiment had evidence=False, was anonymized or was run by "
    "version 0.1, or the run's process was killed."
)


class Evidence(msgspec.Struct):
    transcripts: dict[str, list[Message]]  # by agent
    check_output: str


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON values, with each string passed through `change`."""
    if isinstance(value, dict):
        return {name: map_text(inner, change) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


@dataclass(repr=False)
class SavedRun:
    """One run of an experiment. It reads like a `Run` that has ended, and shows itself turn by turn."""

    _attempt: Attempt
    ledger: Ledger
    _evidence: Evidence | None
    _patch: Path | None

    def __post_init__(self) -> None:
        one = self._attempt
        self.status, self.reason, self.answer = one.status, one.reason, one.answer
        self.passed, self.score, self.name = one.passed, one.score, one.session

    @property
    def check_output(self) -> str:
        return self._load_evidence().check_output

    def transcript(self, agent: str = MAIN) -> list[Message]:
        """The agent's messages, each with the `message_id` and `purpose` of its request in the ledger."""
        transcripts = self._load_evidence().transcripts
        if agent not in transcripts:
            raise unknown("agent", agent, list(transcripts))
        return transcripts[agent].copy()

    def diff(self) -> str:
        """What the run changed, as a patch for `git apply`."""
        if self._patch and self._patch.is_file():
            return self._patch.read_bytes().decode()
        self._load_evidence()
        return ""

    def _load_evidence(self) -> Evidence:
        if self._evidence is None:
            raise LabError(NOT_KEPT)
        return self._evidence

    def __repr__(self) -> str:
        return f"<SavedRun {self.name}: {self.status}; {self.ledger!r}>"

    def _repr_html_(self) -> Any:
        # By its public name: the views sit above experiments.
        return import_module("subagent_lab").turns(self)._repr_html_()
