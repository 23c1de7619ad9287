"""Which requests belong to which agent, and in what order."""

from typing import Literal

import numpy as np

from .arrays import Array, Columns, concat, index_in, pair_key, take_or_blank
from .columns import AGENT_KEY


class AgentIndex:
    """The agents of a ledger, numbered: those with a row in `agents`, then any other that made a request."""

    def __init__(self, requests: Columns, agents: Columns) -> None:
        self.requests = requests
        codes, self.keys = concat([agents.key(*AGENT_KEY), requests.key(*AGENT_KEY)]).factorize()
        self.count = len(self.keys)
        self.of_request = codes[agents.size :]
        self.agent_row = np.full(self.count, -1)
        self.agent_row[codes[: agents.size]] = np.arange(agents.size)
        self.order = np.lexsort((requests["time"].view("int64"), self.of_request))
        self._requests_named: dict[tuple[int, int], tuple[object, Array]] = {}

    def of(self, rows: Columns) -> Array:
        """The agent of each row of another frame, or -1."""
        return index_in(rows.key(*AGENT_KEY), self.keys)

    def first(self, among: Array = True) -> Array:
        """Each agent's first request of those marked in `among`, or -1."""
        return self._last_of(self._rows_among(among)[::-1])

    def last(self, among: Array = True) -> Array:
        return self._last_of(self._rows_among(among))

    def latest(self, agents: Array, times: Array, among: Array = True) -> Array:
        """For each agent and time, the last request up to then of those marked in `among`, or -1."""
        return self._nearest(agents, times, among, "right")

    def earliest(self, agents: Array, times: Array, among: Array = True) -> Array:
        """For each agent and time, the first request from then on of those marked in `among`, or -1."""
        return self._nearest(agents, times, among, "left")

    def _nearest(self, agents: Array, times: Array, among: Array, side: Literal["left", "right"]) -> Array:
        if len(agents) == 0:
            return agents
        rows = self._rows_among(among)
        places = pair_key(self.of_request[rows], self.requests["time"][rows])
        found = np.append(rows, -1)[
            np.searchsorted(places, pair_key(agents, times), side) - (side == "right")
        ]
        return np.where(take_or_blank(self.of_request, found, -1) == agents, found, -1)

    def request_of(self, rows: Columns, id_column: str = "message_id") -> Array:
        """The request that each row names, or -1."""
        if rows.size == 0 or id_column not in rows:
            return np.full(rows.size, -1)
        # A frame's columns are asked about again and again, and are kept here so that their ids stay theirs.
        columns = rows["session"], rows[id_column]
        key = id(columns[0]), id(columns[1])
        if key not in self._requests_named:
            found = self._find_requests(rows, id_column)
            self._requests_named[key] = columns, np.where(columns[1] == "", -1, found)
        return self._requests_named[key][1].copy()

    def request_near(self, rows: Columns) -> Array:
        """The request that each row names, else its agent's latest by then, else its first, else -1."""
        found = self.request_of(rows)
        if len(unnamed := np.flatnonzero(found < 0)):
            agents = self.of(rows)[unnamed]
            latest = self.latest(agents, rows["time"][unnamed])
            found[unnamed] = np.where(latest < 0, take_or_blank(self.first(), agents, -1), latest)
        return found

    def _find_requests(self, rows: Columns, id_column: str) -> Array:
        """Hashing every request's id is slow, so the request at the row's own time is tried first."""
        requests, ids, found = self.requests, rows[id_column], np.full(rows.size, -1)
        if "time" in rows and requests.size:
            guess = np.searchsorted(requests["time"], rows["time"]).clip(max=requests.size - 1)
            is_right = (requests["message_id"][guess] == ids) & (
                requests["session"][guess] == rows["session"]
            )
            found[is_right] = guess[is_right]
        rest = np.flatnonzero((found < 0) & (ids != ""))
        named = np.flatnonzero(index_in(requests["message_id"], ids[rest]) >= 0) if len(rest) else rest
        asked = Columns(session=rows["session"], id=ids).take(rest).key("session", "id")
        known = requests.select("session", "message_id").take(named).key("session", "message_id")
        found[rest] = take_or_blank(named, index_in(asked, known), -1)
        return found

    def _rows_among(self, among: Array) -> Array:
        return self.order if among is True else self.order[among[self.order]]

    def _last_of(self, rows: Array) -> Array:
        chosen = np.full(self.count, -1)
        chosen[self.of_request[rows]] = rows  # of repeated indexes, the last assignment stands
        return chosen


def latest_marked(marks: Array) -> Array:
    """For each position, the last marked position up to it, or -1."""
    return np.maximum.accumulate(np.where(marks, np.arange(len(marks)), -1))


class RequestSequence:
    """The requests that carry an agent's context, agent by agent in time order. Side calls do not."""

    def __init__(self, index: AgentIndex, compactions: Columns) -> None:
        self.requests = index.requests
        self.holds = np.asarray(self.requests["purpose"] != "side")
        self.rows = index.order[self.holds[index.order]]
        self.position = np.full(self.requests.size, -1)
        self.position[self.rows] = np.arange(len(self.rows))
        self.agent = index.of_request[self.rows]
        self.is_first = np.diff(self.agent, prepend=-1) != 0
        self.context = self["context_tokens"]
        self.shrank = ~self.is_first & (self.context < np.roll(self.context, 1))
        self.after_compaction = self._after_compaction(index, compactions)

    def __getitem__(self, column: str) -> Array:
        return self.requests[column][self.rows]

    def has(self, column: str, *values: str) -> Array:
        return np.logical_or.reduce([self.requests[column] == value for value in values])[self.rows]

    def _after_compaction(self, index: AgentIndex, compactions: Columns) -> Array:
        """A summarising call can fail and a boundary's time can be off by a request, so sizes decide."""
        is_call = self.has("purpose", "compaction")
        expected = np.append(False, is_call)
        before = index.latest(index.of(compactions), compactions["time"], self.holds)
        before = self.position[before[before >= 0]]
        # On a virtual clock, the next request is sent at the very time of the boundary.
        expected[np.where(self.shrank[before], before, before + 1)] = True
        lost_prefix = self["cache_read_tokens"] < np.roll(self["cache_read_tokens"], 1)
        return expected[:-1] & ~self.is_first & ~is_call & (self.shrank | lost_prefix)
