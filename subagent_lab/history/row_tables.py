"""The rows of many files as Arrow tables."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..ledger import TOKENS
from ..ledger.arrays import Columns, parse_times, text
from .rows import (
    ARRAY_CODES,
    ROW_TYPES,
    SEPARATOR,
    Hashed,
    Input,
    LoggedAgent,
    LoggedRequest,
    Packed,
    Row,
    Time,
    Unsaved,
    field_types,
)

_ARROW_TYPES = {
    str: pa.large_string(),
    Hashed: pa.large_string(),
    Unsaved: pa.large_string(),
    int: pa.int64(),
    float: pa.float64(),
    Time: pa.float64(),
    bool: pa.bool_(),
}


def schema(kind: type[Row]) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[type_] for name, type_ in field_types(kind).items()})


class LazyTables(dict[str, pa.Table]):
    """Tables by name. One that is not at hand is made each time that it is asked for, and is not kept."""

    def __init__(self, make: Callable[[type[Row]], pa.Table]) -> None:
        self._make = make

    def __missing__(self, name: str) -> pa.Table:
        return self._make(next(kind for kind in ROW_TYPES if kind.table == name))


class RowTables:
    """The rows that were `stored` in archives, followed by those that were just read."""

    def __init__(self, packed_rows: Sequence[Packed], stored: Iterable[dict[str, pa.Table]] = ()) -> None:
        self._packed_rows, self._stored = packed_rows, list(stored)

    @cached_property
    def agents(self) -> pa.Table:
        return self.table(LoggedAgent)

    def table(self, kind: type[Row]) -> pa.Table:
        parts = [tables[kind.table] for tables in self._stored]
        if batches := [packed[kind.table] for packed in self._packed_rows if kind.table in packed]:
            parts.append(_unpack(kind, batches))
        return pa.concat_tables(parts or [schema(kind).empty_table()])

    def pop_table(self, kind: type[Row]) -> pa.Table:
        """A large table that is needed once, and so is not kept."""
        table = self.table(kind)
        for tables in (*self._packed_rows, *self._stored):
            tables.pop(kind.table, None)
        return table

    def objects(self, kind: type[Row]) -> list[Any]:
        """A small table as objects, repeats included."""
        return as_objects(self.table(kind), kind)

    def without_repeats(self, kind: type[Row]) -> pa.Table:
        """Of rows with one key the newest stays, unless it is less complete, as from a file cut short."""
        table = self.table(kind)
        order = np.arange(len(table))
        if kind in (LoggedRequest, LoggedAgent):
            score = completeness(table) if kind is LoggedRequest else table["ended"].to_numpy()
            order = np.argsort(score, kind="stable")
        ranked = table.select(kind.key).take(order).append_column("rank", pa.array(np.arange(len(table))))
        best = ranked.group_by(kind.key).aggregate([("rank", "max")])["rank_max"].to_numpy()
        return table.take(np.sort(order[best]))

    def by_client(self) -> dict[str, "RowTables"]:
        """Each client's rows apart, without those of `File`."""
        clients = self.agents["client"].unique().to_pylist() or [""]
        if len(clients) == 1:
            return {clients[0]: self}

        def own_rows(client: str, table: pa.Table) -> pa.Table:
            keys = self.agents["agent_key"].filter(pc.equal(self.agents["client"], client))
            return table.filter(pc.is_in(table["agent_key"], keys))

        def read_own(client: str, kind: type[Row]) -> pa.Table:
            return own_rows(client, self.table(kind))

        parts = {client: LazyTables(partial(read_own, client)) for client in sorted(clients)}
        for kind in (LoggedAgent, LoggedRequest, Input):  # every load needs these, so they are decoded once
            table = self.pop_table(kind)
            for client, tables in parts.items():
                tables[kind.table] = own_rows(client, table)
        return {client: RowTables([], [tables]) for client, tables in parts.items()}


def _unpack(kind: type[Row], batches: list[list[bytes]]) -> pa.Table:
    columns: dict[str, Any] = {}
    for (name, type_), parts in zip(field_types(kind).items(), zip(*batches, strict=True), strict=True):
        if type_ not in ARRAY_CODES:
            joined = pa.array([SEPARATOR.encode().join(parts)], pa.large_binary())
            columns[name] = pc.split_pattern(joined, SEPARATOR).values.view(pa.large_string())
            if type_ is Time:
                columns[name] = _unix_seconds(columns[name])
        else:
            columns[name] = np.frombuffer(b"".join(parts), ARRAY_CODES[type_])
    return pa.table(columns, schema(kind))


def _unix_seconds(texts: pa.Array) -> Any:
    try:
        times = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.timestamp("us", "UTC"))
    except pa.ArrowInvalid:  # pandas is slower, but takes a time without a zone and passes over a broken one
        times = pa.array(parse_times(texts.to_numpy(zero_copy_only=False), "coerce"), from_pandas=True)
    return times.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6


def completeness(requests: pa.Table) -> Any:
    """Which copy of a request stands: the one with most tokens, and then one that saw the response end."""
    tokens = sum(requests[name].to_numpy() for name in TOKENS)
    return 2 * tokens + pc.not_equal(requests["stop_reason"], "").to_numpy()


def best_of_each(groups: Any, count: int, score: Any) -> Any:
    """For each group from 0 to `count`, the place of its highest score. Of equals, the last."""
    top = np.full(count, np.iinfo(np.int64).min)
    np.maximum.at(top, groups, score)
    places = np.flatnonzero(score == top[groups])
    best = np.zeros(count, int)
    np.maximum.at(best, groups[places], places)
    return best


def group_numbers(keys: pa.ChunkedArray) -> tuple[Any, int]:
    """A number for each row that is the same for equal keys, and how many keys there are."""
    encoded = keys.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), len(encoded.dictionary)


def as_objects(table: pa.Table, kind: Callable[..., Any]) -> list[Any]:
    return list(map(kind, *(column.to_numpy().tolist() for column in table.columns)))


def as_columns(table: pa.Table) -> Columns:
    return Columns(
        {
            name: text(column) if column.type == _ARROW_TYPES[str] else column.to_numpy()
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
    )
