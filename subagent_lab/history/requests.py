"""The counting rule: one request for each message id, with its fullest usage, credited to the ancestor.

If two sessions do not say which is older, the request goes to the one that ended first. A subagent's
`totalTokens` in its parent's log is never added, since it covers only that subagent's last request.
"""

from bisect import bisect_right
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..catalog import Catalog
from ..ledger.arrays import Columns, arrow, text
from ..ledger.columns import MAIN, TOKENS
from . import estimates
from .agents import Agents
from .links import LinkedAgent
from .row_tables import RowTables, as_columns, best_of_each, completeness, group_numbers
from .rows import LoggedRequest

CALL_DELAY_SECONDS = 5  # a summarising call's response can be logged after the compaction that it served
_MADE_UP = r"/\d{4}-\d\d-\d\dT\d\d/\d"  # a gateway's one id, with the hour and the size of the prompt
_OF_THE_AGENT = ("session", "agent", "kind", "role", "person", "project")


class ClientRules(Protocol):
    """What is needed of a `Reader`, which cannot be imported here because it uses these requests."""

    pending_statuses: tuple[str, ...]

    def classify(self, agent: LinkedAgent) -> None: ...

    def mark_placeholders(self, requests: Columns) -> Columns: ...


class Requests:
    """`table` has a row a request, in order of time. Its `owner` is a place in `agents.all`."""

    def __init__(self, rows: RowTables, reader: ClientRules, catalog: Catalog) -> None:
        with ThreadPoolExecutor(1) as thread:  # Arrow releases the interpreter lock, and linking needs it
            logged = thread.submit(_logged_requests, rows)
            agents = Agents(rows, reader.pending_statuses, reader.classify)
        self.agents, self.catalog = agents, catalog
        seen, groups, ids = logged.result()
        seen_by = agents.owners(seen)
        groups, count = _apart_by_agent(seen, seen_by, agents, groups, ids)
        self.shares_ids = count > ids

        def over_copies(combine: np.ufunc, name: str) -> Any:
            values = seen[name].to_numpy()
            combined = values[fullest]
            combine.at(combined, groups[repeated], values[repeated])
            return combined

        repeated = np.flatnonzero(np.bincount(groups)[groups] > 1)
        fullest = best_of_each(groups, count, completeness(seen))
        owner = seen_by[best_of_each(groups, count, -seen_by)]
        time = over_copies(np.fmin, "time")
        order = np.lexsort((owner, time))

        keys = seen["agent_key"].to_numpy()
        self.merged = len(np.unique(groups[keys != keys[fullest][groups]]))  # that several agents show
        lines = seen["lines"].to_numpy()[fullest]
        self.merged_lines = int(lines[lines > 1].sum()), int((lines > 1).sum())  # and their requests
        self.with_copies = set(seen_by[seen_by != owner[groups]].tolist())  # agents that repeat another's

        owner, time, fullest_in_order = owner[order], time[order], fullest[order]
        self._give_calls_an_owner(owner, time)
        merged = ("agent_key", "time", "lines", "early_output", *estimates.SIZES)
        kept = _take_all(
            {name: (seen[name], fullest_in_order) for name in seen.column_names if name not in merged}
            | {name: (agents.column(name), owner) for name in _OF_THE_AGENT}
        )
        agents_purpose = agents.column("purpose").take(owner)
        table = as_columns(kept).assign(
            **{name: over_copies(np.maximum, name)[order] for name in estimates.SIZES},
            early_output=over_copies(np.minimum, "early_output")[order],
            owner=owner,
            placeholder=np.zeros(count, bool),
            time=time,
            purpose=text(pc.if_else(pc.equal(kept["purpose"], "turn"), agents_purpose, kept["purpose"])),
            tokenizer=_tokenizers(kept["model"], catalog),
        )
        self.table = reader.mark_placeholders(table)
        self._ids = arrow(table["message_id"])
        self._arrays: dict[str, Any] = {
            name: values for name, values in self.table.items() if isinstance(values, np.ndarray)
        }
        self._arrays["context_tokens"] = sum(table[name] for name in TOKENS[:4])

    def __getitem__(self, name: str) -> Any:
        """A column as a NumPy array, for quick reading of single cells."""
        if name not in self._arrays:
            codes, values = self.table[name].factorize()
            self._arrays[name] = np.asarray(values)[codes]
        return self._arrays[name]

    def message_id(self, row: int | None) -> str:
        return "" if row is None else str(self._ids[row].as_py())

    def of(self, owner: int | None) -> Sequence[int]:
        """The rows of one agent's requests."""
        return () if owner is None else self._rows[owner]

    def around(self, owner: int | None, time: float) -> tuple[int | None, int | None]:
        """The rows of an agent's last turn up to a time, and of its first turn after it."""
        rows = () if owner is None else self._turns[owner]
        cut = bisect_right(rows, time, key=self["time"].item)
        return rows[cut - 1] if cut else None, rows[cut] if cut < len(rows) else None

    @cached_property
    def _rows(self) -> list[Sequence[int]]:
        return self._by_owner(np.arange(self.table.size))

    @cached_property
    def _turns(self) -> list[Sequence[int]]:
        return self._by_owner(np.flatnonzero(self.table["purpose"] == "turn"))

    def _by_owner(self, rows: Any) -> list[Sequence[int]]:
        owners = self["owner"][rows]
        ends = np.bincount(owners, minlength=len(self.agents.all)).cumsum().tolist()
        ordered = memoryview(rows[np.argsort(owners, kind="stable")])  # it reads as a list does, with no copy
        return [ordered[start:end] for start, end in pairwise([0, *ends])]

    def _give_calls_an_owner(self, owner: Any, time: Any) -> None:
        """A logged call that names no agent served the one whose compaction is nearest, or comes next."""
        agents, served = self.agents, set()
        nameless = [number for number, agent in enumerate(agents.all) if not agent.agent]
        for row in np.flatnonzero(np.isin(owner, nameless)):
            session = agents.all[owner[row]].session
            possible = [
                each
                for each in agents.compactions.get(session, ())
                if each.time >= time[row] - CALL_DELAY_SECONDS and each.id not in served
            ]
            nearest = min(possible, key=lambda each: abs(each.time - time[row]), default=None)
            if nearest and abs(nearest.time - time[row]) <= CALL_DELAY_SECONDS:
                served.add(nearest.id)
            agent = agents.owner(nearest).agent if nearest else MAIN
            owner[row] = agents.numbers.get((session, agent), owner[row])


def _logged_requests(rows: RowTables) -> tuple[pa.Table, Any, int]:
    """Every copy of every request, the number of each one's message id, and how many ids there are."""
    seen = _without_logged_twice(rows.pop_table(LoggedRequest)).combine_chunks()
    return seen, *group_numbers(seen["message_id"])


def _take_all(wanted: dict[str, tuple[Any, Any]]) -> pa.Table:
    """A table made of the given rows of each Arrow column."""
    with ThreadPoolExecutor(2) as threads:
        taken = {name: threads.submit(column.take, rows) for name, (column, rows) in wanted.items()}
    return pa.table({name: column.result() for name, column in taken.items()})


def _without_logged_twice(seen: pa.Table) -> pa.Table:
    """A row that has only a request id is dropped if a row with a message id shows the same request."""
    has_no_id = pc.equal(seen["message_id"], seen["request_id"])
    if not pc.any(has_no_id).as_py():
        return seen
    with_id = seen["request_id"].filter(pc.and_(pc.invert(has_no_id), pc.equal(seen["purpose"], "turn")))
    return seen.filter(pc.invert(pc.and_(has_no_id, pc.is_in(seen["request_id"], with_id.combine_chunks()))))


def _apart_by_agent(seen: pa.Table, seen_by: Any, agents: Agents, groups: Any, count: int) -> tuple[Any, int]:
    """A made-up id can be that of two agents' requests. A copy has its original's time, or is a fork's."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[pc.match_substring_regex(seen["message_id"].take(rows), _MADE_UP).to_numpy()]
    if not len(rows):
        return groups, count
    groups, times = groups.copy(), seen["time"].to_numpy()
    known: dict[tuple[Any, ...], int] = {}
    for row in rows[np.argsort(seen_by[rows], kind="stable")]:
        group, agent = groups[row], agents.all[seen_by[row]]
        clues = [(group, agent.session, agent.agent), (group, times[row])]
        parents = [(group, agent.session, agent.parent)] if agent.kind == "fork" else []
        if found := [known[clue] for clue in (*clues, *parents) if clue in known]:
            groups[row] = found[0]
        elif (group,) in known:
            groups[row], count = count, count + 1
        known |= dict.fromkeys([*clues, (group,)], groups[row])
    return groups, count


def _tokenizers(models: pa.ChunkedArray, catalog: Catalog) -> Any:
    encoded = models.combine_chunks().dictionary_encode()
    found = [catalog.find(name) for name in encoded.dictionary.to_pylist()]
    return np.array([model.tokenizer if model else 1.0 for model in found])[encoded.indices.to_numpy()]
