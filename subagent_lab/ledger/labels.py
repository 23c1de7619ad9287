"""The day, project, role and so on of a row of any frame. Selecting and grouping share it, so they agree."""

from functools import cached_property

import numpy as np

from .book import Book
from .table import Array, find, pick, where

_OWN = ("session", "agent", "model")


class Labels:
    """A row goes with the request that it names. Otherwise it has its own time and its agent's labels."""

    def __init__(self, book: Book, frame: str) -> None:
        self._book, self._frame = book, frame
        self._rows = getattr(book, frame) if frame in ("requests", "unlogged") else book.facts(frame)

    def __getitem__(self, name: str) -> Array:
        book, rows = self._book, self._rows
        if name == "policy":
            return self._of_session(name)
        if self._frame == "requests" or (name in _OWN and name in rows):
            return rows[name]
        if name == "time":
            named = pick(book.requests["time"], book.threads.request_of(rows), rows["time"])
            return np.where(np.isnat(named), pick(book.requests["time"], self._near), named)
        if name in ("kind", "role"):
            of_agent = pick(book.agents[name], book.threads.of(rows))
            return where(of_agent == "", pick(book.requests[name], self._near), of_agent)
        of_request = pick(book.requests[name], self._near, self._of_session(name))
        if name == "purpose" and self._frame == "unlogged":
            of_request = where(rows["reason"] == "compaction", "compaction", of_request)
            return where(rows["reason"] == "side_calls", "side", of_request)
        return of_request

    @cached_property
    def _near(self) -> Array:
        return self._book.threads.request_near(self._rows)

    def _of_session(self, name: str) -> Array:
        sessions = self._book.facts("sessions")
        return (
            pick(sessions[name], find(self._rows["session"], sessions["session"]))
            if name in sessions
            else None
        )
