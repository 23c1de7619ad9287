"""The day, project, role and so on of a row of any frame. Selecting and grouping share it, so they agree."""

from functools import cached_property

import numpy as np

from .arrays import Array, index_in, take_or_blank, where
from .tables import LedgerTables

_OWN = ("session", "agent", "model")


class Labels:
    """A row goes with the request that it names. Otherwise it has its own time and its agent's labels."""

    def __init__(self, tables: LedgerTables, frame: str) -> None:
        self._tables, self._frame = tables, frame
        self._rows = getattr(tables, frame) if frame in ("requests", "unlogged") else tables.recorded(frame)

    def __getitem__(self, name: str) -> Array:
        if name in ("policy", "client"):
            return self._of_session(name)
        if name == "project":
            return self._tables.project_of(self._recorded_label("project"))
        return self._recorded_label("project" if name == "folder" else name)

    def _recorded_label(self, name: str) -> Array:
        tables, rows = self._tables, self._rows
        if self._frame == "requests" or (name in _OWN and name in rows):
            return rows[name]
        if name == "time":
            named = take_or_blank(tables.requests["time"], tables.agent_index.request_of(rows), rows["time"])
            return np.where(np.isnat(named), take_or_blank(tables.requests["time"], self._near), named)
        if name in ("kind", "role"):
            of_agent = take_or_blank(tables.agents[name], tables.agent_index.of(rows))
            return where(of_agent == "", take_or_blank(tables.requests[name], self._near), of_agent)
        of_request = take_or_blank(tables.requests[name], self._near, self._of_session(name))
        if name == "purpose" and self._frame == "unlogged":
            of_request = where(rows["reason"] == "compaction", "compaction", of_request)
            return where(rows["reason"] == "side_calls", "side", of_request)
        return of_request

    @cached_property
    def _near(self) -> Array:
        return self._tables.agent_index.request_near(self._rows)

    def _of_session(self, name: str) -> Array:
        sessions = self._tables.recorded("sessions")
        return (
            take_or_blank(sessions[name], index_in(self._rows["session"], sessions["session"]))
            if name in sessions
            else None
        )
