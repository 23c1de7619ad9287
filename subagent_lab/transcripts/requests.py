"""The counting rule: one request for each message id, with its fullest usage, credited to the ancestor."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..catalog import Catalog, Usage
from ..ledger import MAIN
from . import estimates
from .facts import as_times, best_of_each, group_numbers
from .rows import Sighting
from .threads import Threads


class Requests:
    """`frame` has a row a request, in order of time. Its `owner` is a place in `threads.agents`."""

    def __init__(self, threads: Threads, catalog: Catalog) -> None:
        self.threads, self.catalog = threads, catalog
        self.sightings = seen = _without_logged_twice(threads.facts.table(Sighting))
        self.sighted_by = threads.owners(seen)
        self._groups, count = group_numbers(seen["message_id"])

        is_final = pc.not_equal(seen["stop_reason"], "").to_numpy()
        tokens = sum(seen[name].to_numpy() for name in Usage._fields)
        fullest = best_of_each(self._groups, count, 2 * tokens + is_final)
        owner = self.sighted_by[best_of_each(self._groups, count, -self.sighted_by)]
        seconds = self._over_copies(np.fmin, "time", fullest)
        order = np.lexsort((owner, seconds))
        self._fullest, self._order = fullest, order

        table = seen.take(fullest[order])
        owner, seconds = owner[order], seconds[order]
        self._give_calls_an_owner(owner, seconds)
        own = {
            name: threads.column(name, owner)
            for name in ("session", "agent", "kind", "role", "person", "project")
        }
        sizes = {name: self._over_copies(np.maximum, name, fullest)[order] for name in estimates.SIZES}
        is_turn = pc.equal(table["purpose"], "turn")
        columns = dict(zip(table.column_names, table.columns, strict=True)) | own | sizes
        columns |= {
            "owner": owner,
            "unix_time": seconds,
            "time": as_times(seconds),
            "purpose": pc.if_else(is_turn, threads.column("purpose", owner), table["purpose"]),
            "basis": pa.repeat(pa.scalar("measured", pa.large_string()), count),
            "tokenizer": _tokenizers(table["model"], catalog),
        }
        self.frame = pd.DataFrame({name: _for_pandas(values) for name, values in columns.items()}, copy=False)
        self.frame["expected_output"] = estimates.expected_output(self.frame)
        self.frame["placeholder"] = estimates.is_placeholder(self.frame)

    @cached_property
    def merged(self) -> int:
        """How many requests more than one file or thread shows."""
        pairs = pd.DataFrame({"group": self._groups, "thread": self.sightings["thread"].to_numpy()})
        repeated = pairs[np.bincount(self._groups)[self._groups] > 1].drop_duplicates()["group"]
        return int(repeated[repeated.duplicated()].nunique())

    @cached_property
    def with_copies(self) -> set[int]:
        """The agents whose files repeat another's requests."""
        owner = np.empty(len(self._order), int)
        owner[self._order] = self.frame["owner"]
        return set(self.sighted_by[self.sighted_by != owner[self._groups]].tolist())

    @cached_property
    def _places(self) -> dict[Any, Any]:
        return self.frame.groupby("owner").indices

    def of(self, owner: int) -> Any:
        """The places in `frame` of one agent's requests."""
        return self._places.get(owner, np.zeros(0, int))

    def around(self, owner: int, time: float) -> tuple[int | None, int | None]:
        """The places of an agent's last turn up to a time, and of its first turn after it."""
        places = self.of(owner)
        places = places[self.values("is_turn")[places]]
        cut = int(np.searchsorted(self.values("unix_time")[places], time, "right"))
        return int(places[cut - 1]) if cut else None, int(places[cut]) if cut < len(places) else None

    def values(self, name: str) -> Any:
        """A column as an array, for quick reading of single cells."""
        if name not in self._arrays:
            self._arrays[name] = self.frame[name].to_numpy()
        return self._arrays[name]

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        context = Usage._make(self.frame[name].to_numpy() for name in Usage._fields).context_tokens
        return {"is_turn": (self.frame["purpose"] == "turn").to_numpy(), "context_tokens": context}

    def _over_copies(self, combine: np.ufunc, name: str, start: Any) -> Any:
        values = self.sightings[name].to_numpy()
        combined = values[start]
        if len(values) > len(start):
            combine.at(combined, self._groups, values)
        return combined

    def _give_calls_an_owner(self, owner: Any, seconds: Any) -> None:
        """A logged call that names no agent served the one whose compaction comes next."""
        threads = self.threads
        nameless = [number for number, agent in enumerate(threads.agents) if not agent.agent]
        for place in np.flatnonzero(np.isin(owner, nameless)):
            session = threads.agents[owner[place]].session
            later = (
                threads.owner(each)
                for each in threads.compactions.get(session, ())
                if each.time >= seconds[place]
            )
            served = next((agent.agent for agent in later), MAIN)
            owner[place] = threads.numbers.get((session, served), owner[place])


def _without_logged_twice(seen: pa.Table) -> pa.Table:
    """The record of model calls has no message ids, so a call that a transcript also shows is dropped."""
    has_no_id = pc.equal(seen["message_id"], seen["request_id"])
    if not pc.any(has_no_id).as_py():
        return seen
    with_id = seen["request_id"].filter(pc.and_(pc.invert(has_no_id), pc.equal(seen["purpose"], "turn")))
    return seen.filter(pc.invert(pc.and_(has_no_id, pc.is_in(seen["request_id"], with_id.combine_chunks()))))


def _tokenizers(models: pa.ChunkedArray, catalog: Catalog) -> Any:
    encoded = models.combine_chunks().dictionary_encode()
    found = [catalog.find(name) for name in encoded.dictionary.to_pylist()]
    return np.array([model.tokenizer if model else 1.0 for model in found])[encoded.indices.to_numpy()]


def _for_pandas(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values
    if values.type == pa.large_string():
        return pd.arrays.ArrowStringArray(values, dtype=pd.StringDtype("pyarrow", np.nan))
    return values.to_pandas() if pa.types.is_timestamp(values.type) else values.to_numpy()
