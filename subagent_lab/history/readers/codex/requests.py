"""Counting a thread's requests, each once. A response is logged piece by piece, and then its usage."""

from math import nan
from typing import Any

from msgspec.structs import astuple

from ...rows import LoggedRequest
from .copies import sorts_by_time
from .records import Payload, Usage

_STANDARD_TIERS = ("default", "auto", "standard")


class Requests:
    def __init__(self, agent_key: int, continues_another: bool) -> None:
        self.model = self.service_tier = self.turn = ""
        self.billed: list[LoggedRequest] = []
        self.open = LoggedRequest(agent_key)  # the response so far
        self._continues_another = continues_another
        self._total: Usage | None = None
        self._recorded = (0, 0)  # the input and output of the latest usage record
        self._may_be_inherited: LoggedRequest | None = None

    def response(self, time: str) -> LoggedRequest:
        """The request to which a piece of a response belongs."""
        if not self.open.time:
            self.open.time = time
            if self._may_be_inherited:  # this file does log responses, and that count had none
                self.billed.remove(self._may_be_inherited)
                self._may_be_inherited = None
        return self.open

    def restart(self) -> None:
        self.open = LoggedRequest(self.open.agent_key)

    def skip(self, copied: Payload) -> None:
        if copied.info:
            self._total = copied.info.total_token_usage

    def take_count(self, payload: Payload, time: str) -> None:
        """A `token_count` event is a request only if the running total has moved, and no record gave it."""
        if (counts := payload.info) is None:
            return
        before, total = self._total, counts.total_token_usage
        self._total = total
        if total and total == before:
            return
        usage = counts.last_token_usage or _increase(before, total)
        if usage is None or (usage.input_tokens, usage.output_tokens) in (self._recorded, (0, 0)):
            return
        if self._continues_another and not (before or self.open.time) and total != usage:
            self._may_be_inherited = self.open  # the other file's last count, which the client repeats
        # A copy that no header declares has the same turn and total. Another thread's request never has.
        place, counted = self.turn if total and sorts_by_time(self.turn) else time, total or usage
        self._bill(f"{place}/{counted.input_tokens}/{counted.output_tokens}", usage, time)

    def take_record(self, payload: Payload, time: str) -> None:
        if (usage := payload.usage) and (counts := (usage.input_tokens, usage.output_tokens)) != (0, 0):
            self._recorded = counts
            self._bill(payload.response_id or f"{time}/{usage.input_tokens}", usage, time)

    def _bill(self, message_id: str, usage: Usage, time: str) -> None:
        request = self.open
        read, written = usage.cached_input_tokens or 0, usage.cache_write_input_tokens or 0
        request.message_id, request.time, request.model = message_id, request.time or time, self.model
        request.input_tokens = max(usage.input_tokens - read - written, 0)
        request.cache_read_tokens, request.cache_write_5m_tokens = read, written
        request.cache_unknown = usage.cached_input_tokens is None
        request.output_tokens = usage.output_tokens
        request.thinking_tokens = nan if (thinking := usage.reasoning_output_tokens) is None else thinking
        request.service_tier = "" if self.service_tier in _STANDARD_TIERS else self.service_tier
        request.stop_reason = "tool_use" if request.calls else "end_turn"
        self.billed.append(request)
        self.restart()


def _increase(before: Usage | None, total: Usage | None) -> Usage | None:
    """For a count that gives only the running total. One that has fallen was started again."""
    if before is None or total is None or total.input_tokens < before.input_tokens:
        return total
    pairs = zip(astuple(before), astuple(total), strict=True)
    counts: list[Any] = [new and max(new - (old or 0), 0) for old, new in pairs]
    return Usage(*counts)
