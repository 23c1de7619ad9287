"""How a run of Claude Code ended, from the events that it printed."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ..runtime.api.failures import Failure
from ..runtime.outcome import Outcome
from .launcher import ERRORS, OUTPUT

_ARMS_OWN_ERRORS = ("invalid_request", "max_output_tokens")
_TURN_LIMIT = re.compile(r"NOTE: this agent stopped at its \d+-turn limit")


class Output:
    def __init__(self, folder: Path) -> None:
        self._errors = (folder / ERRORS).read_text("utf-8", "replace").strip()
        self._result: dict[str, Any] = {}  # the last, if background subagents made it print several
        self._error = ""
        self.version = ""
        self._briefs: dict[str, str] = {}  # of subagents, by their ids
        self._endings: dict[str, dict[str, Any]] = {}  # by brief, so that a second try replaces the first
        with (folder / OUTPUT).open("rb") as lines:
            for line in lines:
                with suppress(msgspec.DecodeError):  # a client that is killed leaves half a line
                    self._take(msgspec.json.decode(line, type=dict[str, Any]))

    def _take(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "result"}:
                self._result = event
            case {"type": "assistant", "error": str(error)}:
                self._error = error
            case {"subtype": "init", "claude_code_version": str(version)}:
                self.version = version
            case {"subtype": "task_started", "task_type": "local_agent", "task_id": str(agent)}:
                self._briefs[agent] = event.get("prompt") or agent
                self._endings[self._briefs[agent]] = {"summary": "It never reported."}
            case {"subtype": "task_notification", "task_id": str(agent)} if agent in self._briefs:
                self._endings[self._briefs[agent]] = event

    @property
    def answer(self) -> str:
        return "" if self._result.get("is_error") else str(self._result.get("result") or "")

    @property
    def total_usd(self) -> float | None:
        """The client's own bill, which a client that was stopped does not print."""
        return self._result.get("total_cost_usd")

    @property
    def agents_at_work(self) -> int:
        """Those that may have had a request in flight when the output ended."""
        return max(1, sum("status" not in ending for ending in self._endings.values()))

    @property
    def is_over_budget(self) -> bool:
        return self._result.get("subtype") == "error_max_budget_usd"

    @property
    def denied_calls(self) -> int:
        return len(self._result.get("permission_denials") or ())

    def failure(self) -> Outcome | None:
        """None only if the client says that the main agent and every subagent came to their end."""
        result = self._result
        if not result:
            said = self._errors.splitlines()[-1][:300] if self._errors else "It gave no reason."
            return Outcome("failed", f"Claude Code ended without a result. {said}", "client")
        if result.get("is_error") is not False or result.get("subtype") != "success":
            said = str(result.get("result") or result.get("errors") or result.get("subtype"))[:500]
            is_external = result.get("terminal_reason") == "api_error" and self._error not in _ARMS_OWN_ERRORS
            fault = _fault(said, result.get("api_error_status"), is_external)
            return Outcome("failed", f"The main agent failed. {said}", fault)
        undone = [
            str(ending.get("summary"))[:500]
            for ending in self._endings.values()
            if ending.get("status") != "completed" or _TURN_LIMIT.match(str(ending.get("summary")))
        ]
        if undone:
            status = re.search(r"HTTP (\d+)", undone[0])
            is_external = "API error" in undone[0] and not any(name in undone[0] for name in _ARMS_OWN_ERRORS)
            fault = _fault(undone[0], status and int(status[1]), is_external)
            return Outcome(
                "failed", f"{len(undone)} of {len(self._endings)} subagents failed. {undone[0]}", fault
            )
        if (reason := result.get("stop_reason")) != "end_turn":
            return Outcome("failed", f"The answer was cut off, with the stop reason {reason}.")
        return None


def _fault(message: str, status: int | None, is_external: bool) -> str:
    if status == 404:  # the client's words for an unknown model would pass for a fault of the account
        return ""
    if status:
        return Failure("", message, status).fault
    return "network" if is_external else ""
