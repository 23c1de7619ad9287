"""The cache of `load`: each log's rows as they were read, so that a later load reads only what has changed.

A cache is a folder of segments. A segment holds the rows of some logs and is never changed: a load writes
what it has read as a new one, and deletes those that it has replaced. Each stands alone and has a checksum,
so there are no locks, and whatever a crash or another process does costs only speed.
"""

import os
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zlib import crc32

import msgspec

from .parallel import ROW_COUNTS
from .rows import ROW_TYPES, Packed, Row, ToolResult
from .sources import Log
from .stored_rows import code_version, read_table, stamps_to_keep, were_read, write_table

if TYPE_CHECKING:
    import pyarrow as pa

_SUFFIX = ".segment"
_CHECKSUM_BYTES = 4


class Entry(msgspec.Struct, array_like=True, gc=False):
    path: str
    stamp: str  # empty if the rows may not be used again
    has_tools: bool


class Segment(msgspec.Struct, eq=False):
    entries: list[Entry]
    counts: bytes  # for each entry, how many rows it has of each of ROW_TYPES
    tables: dict[str, memoryview]  # as Parquet, with the rows in the order of the entries


class CachedLog(NamedTuple):
    """The place of a log's rows."""

    segment: Segment
    number: int


Decoded = dict[Segment, dict[type[Row], "Future[pa.Table]"]]  # the tables that need no decoding of Parquet


class Cache:
    """Read the logs in `to_read`, and give their rows to `tables`."""

    def __init__(self, folder: Path, logs: list[Log], tools: bool) -> None:
        self._folder, self._logs, self._tools = folder, logs, tools
        self._files: dict[Segment, Path] = {}
        with suppress(OSError):
            for file in sorted(self._folder.iterdir()):
                if file.suffix == _SUFFIX and (segment := _open(file)):
                    self._files[segment] = file
        stamps = {log.path: log.stamp for log in self._logs}
        self._places = {
            entry.path: CachedLog(segment, number)
            for segment in self._files
            for number, entry in enumerate(segment.entries)
            if entry.stamp == stamps.get(entry.path) and entry.has_tools >= tools
        }
        self.to_read: list[Log] = [log for log in self._logs if log.path not in self._places]
        self._stamps = stamps_to_keep(self.to_read)

    @contextmanager
    def tables(self, packed_rows: list[Packed]) -> Iterator[dict[str, "pa.Table"]]:
        """The rows of all the logs, exactly as if all had just been read.

        Another thread brings the cache up to date, and has finished when the block ends.
        """
        from .row_tables import LazyTables, RowTables

        rows = RowTables(packed_rows)
        entries = [
            Entry(log.path, stamp if was_read else "", self._tools)
            for log, stamp, was_read in zip(self.to_read, self._stamps, were_read(rows), strict=True)
        ]
        fresh = Segment(entries, b"".join(packed[ROW_COUNTS][0] for packed in packed_rows), {})
        self._places |= {log.path: CachedLog(fresh, number) for number, log in enumerate(self.to_read)}
        places = [self._places[log.path] for log in self._logs]
        kinds = [kind for kind in ROW_TYPES if any(kind.table in packed for packed in packed_rows)]
        kinds.sort(key=lambda kind: kind is ToolResult)  # last, since the ledger is built without them
        with ThreadPoolExecutor(2) as threads:  # Arrow releases the interpreter lock
            decoded = {fresh: {kind: threads.submit(rows.pop_table, kind) for kind in kinds}}
            stored = threads.submit(self._store, fresh, decoded[fresh], places)
            yield LazyTables(partial(_table, _runs(places), decoded=decoded))
        stored.result()
        decoded.clear()  # a table that has not been needed yet takes less room as Parquet

    def _store(
        self, fresh: Segment, tables: dict[type[Row], "Future[pa.Table]"], places: list[CachedLog]
    ) -> None:
        fresh.tables = {kind.table: _encode(table.result(), kind) for kind, table in tables.items()}
        replaced = self._to_replace(fresh, Counter(place.segment for place in places))
        kept = [
            place
            for place in places
            if (place.segment is fresh or place.segment in replaced) and _entry(place).stamp
        ]
        with suppress(OSError):
            for segment in replaced:  # first, so that a full disk cannot keep a deleted log's rows
                self._files[segment].unlink(missing_ok=True)
            if kept:
                _save(fresh if kept == _places_in(fresh) else _join(kept), self._folder)

    def _to_replace(self, fresh: Segment, in_use: Counter[Segment]) -> set[Segment]:
        """Those that hold a deleted log or are half out of date, and those of about the new one's size.

        So sizes at least double from one segment to the next: there are few, and a row is seldom copied.
        """
        replaced, new_size = set(), sum(bool(entry.stamp) for entry in fresh.entries)
        for segment in sorted(self._files, key=lambda segment: in_use[segment]):
            has_deleted = any(entry.path not in self._places for entry in segment.entries)
            if has_deleted or 2 * in_use[segment] <= len(segment.entries) or in_use[segment] < 2 * new_size:
                replaced.add(segment)
                new_size += in_use[segment]
        return replaced


def _entry(place: CachedLog) -> Entry:
    return place.segment.entries[place.number]


def _places_in(segment: Segment) -> list[CachedLog]:
    return [CachedLog(segment, number) for number in range(len(segment.entries))]


def _runs(places: Sequence[CachedLog]) -> list[list[Any]]:
    """The same logs as ranges: each is a segment, and the start and end of some of its entries."""
    runs: list[list[Any]] = []
    for segment, number in places:
        if runs and runs[-1][0] is segment and runs[-1][2] == number:
            runs[-1][2] += 1
        else:
            runs.append([segment, number, number + 1])
    return runs


def _table(runs: list[list[Any]], kind: type[Row], decoded: Decoded) -> "pa.Table":
    """These logs' rows, in this order."""
    import pyarrow as pa

    from .row_tables import schema

    tables, starts = {}, {}
    for segment in {run[0] for run in runs}:
        if kind in decoded.get(segment, ()):
            tables[segment] = decoded[segment][kind].result()
        elif kind.table in segment.tables:
            tables[segment] = read_table(pa.py_buffer(segment.tables[kind.table]), kind)
        counts = array("q", segment.counts)[ROW_TYPES.index(kind) :: len(ROW_TYPES)]
        starts[segment] = [0, *accumulate(counts)]
    parts = [tables[one][starts[one][first] : starts[one][end]] for one, first, end in runs if one in tables]
    return pa.concat_tables(parts or [schema(kind).empty_table()])


def _join(places: Sequence[CachedLog]) -> Segment:
    width = array("q").itemsize * len(ROW_TYPES)
    counts = b"".join(segment.counts[number * width : (number + 1) * width] for segment, number in places)
    runs = _runs(places)
    tables = {kind.table: _encode(rows, kind) for kind in ROW_TYPES if len(rows := _table(runs, kind, {}))}
    return Segment([_entry(place) for place in places], counts, tables)


def _encode(table: "pa.Table", kind: type[Row]) -> memoryview:
    import pyarrow as pa

    stream = pa.BufferOutputStream()
    # These options take 40% of the time that an archive's do, and a third more room.
    write_table(table, kind, stream, compression="lz4", use_dictionary=False, write_statistics=False)
    return memoryview(stream.getvalue().to_pybytes())


def _checksum(content: bytes | memoryview) -> bytes:
    """It also fails for a segment that other code wrote."""
    return crc32(content, code_version()).to_bytes(_CHECKSUM_BYTES)


def _open(file: Path) -> Segment | None:
    with suppress(OSError, msgspec.DecodeError):
        content = memoryview(file.read_bytes())
        if content[:_CHECKSUM_BYTES] == _checksum(content[_CHECKSUM_BYTES:]):
            return msgspec.msgpack.decode(content[_CHECKSUM_BYTES:], type=Segment)
    with suppress(OSError):
        file.unlink()
    return None


def _save(segment: Segment, folder: Path) -> None:
    content = msgspec.msgpack.encode(segment)
    path = folder / f"{os.urandom(8).hex()}{_SUFFIX}"
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines([_checksum(content), content])
