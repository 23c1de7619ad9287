"""A fork's rollout opens with a copy of its parent's lines, under new times. Its own work follows."""

from datetime import datetime

from .records import Line, Payload

_PAUSE_SECONDS = 1  # the copy is written without one


class Copies:
    def __init__(self, header: Payload, time: str) -> None:
        self._thread, self._first_own = header.id or "", header.subagent_history_start_ordinal or 0
        self._latest, self._turn = time, ""
        self._has_paused = self._names_other = False
        self._is_declared = bool(header.forked_from_id or self._first_own)
        self.may_remain = self._is_declared or isinstance(header.source, dict)  # a subagent's source

    def include(self, line: Line, payload: Payload) -> bool:
        """Whether this line is a copy. Call it on each line in order, while any `may_remain`."""
        if payload.type == "task_started" or line.type == "turn_context":
            self._turn = payload.turn_id or self._turn
        has_turn_id = sorts_by_time(self._turn) and sorts_by_time(self._thread)
        has_ordinal = self._first_own > 0 and line.ordinal is not None
        if (
            payload.thread_id == self._thread
            or (has_turn_id and self._turn >= self._thread)
            or (has_ordinal and (line.ordinal or 0) >= self._first_own)
        ):
            self.may_remain = False
            return False
        # From version 0.152, these lines name their thread, which shows a copy that no header declares.
        if payload.type == "thread_settings_applied" or line.type == "token_usage_record":
            self._names_other |= bool(payload.thread_id and self._thread)
        if self._names_other or not self._is_declared:
            return self._names_other
        if has_turn_id or has_ordinal:
            return True
        # Older clients give their turns no such id. An id that comes later overrules a pause.
        if line.type != "session_meta" and _seconds(self._latest, line.timestamp) >= _PAUSE_SECONDS:
            self._has_paused = True
        self._latest = max(self._latest, line.timestamp)
        return not self._has_paused


def sorts_by_time(name: str) -> bool:
    """Whether it is a UUID of version 7."""
    return len(name) == 36 and name[14] == "7"


def _seconds(earlier: str, later: str) -> float:
    try:
        return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
    except (ValueError, TypeError):
        return 0
