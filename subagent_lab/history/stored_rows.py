"""What archives and the cache share: rows as Parquet, and the rules for when a log need not be read again."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

from .readers import READERS
from .sources import Log

if TYPE_CHECKING:
    import pyarrow as pa

    from .row_tables import RowTables
    from .rows import Row

_FIRST_CLIENT = "claude-code"  # of the rows that were stored before there was a `client` column
_CLOCK_TICK_NS = 20_000_000  # file times move in steps of up to 16 ms
_COARSE_TICK_NS = 2_000_000_000  # or, on FAT and some network drives, of whole seconds


def _source_checksum() -> int:
    """Of the code that makes rows, and of the package's version. Every command waits for it."""
    package = Path(__file__).parents[1]
    files = [f"{package}/{name}" for name in ("__init__.py", "paths.py", "ledger/arrays.py")]
    for folder, subfolders, names in os.walk(package / "history"):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        files += [f"{folder}/{name}" for name in sorted(names) if name.endswith(".py")]
    checksum = 0
    for path in files:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more than the call)
            checksum = crc32(file.read(), checksum)
    return checksum


# Taken on import, so that a notebook that outlives an upgrade does not pass its old rows off as new ones.
_SOURCE_CHECKSUM = _source_checksum()


def code_version() -> int:
    """Changes with the code, since other code may make other rows of the same log."""
    return crc32(repr(READERS).encode(), _SOURCE_CHECKSUM)


def stamps_to_keep(logs: Sequence[Log]) -> list[str]:
    """The stamp to store for each log that is read next, or "" where a later change might leave it the same.

    A second change within one tick of the clock has the time of the first, so this waits for the tick to end.
    """
    newest = max((log.changed_ns for log in logs), default=0)
    time.sleep(min(max(newest + _CLOCK_TICK_NS - time.time_ns(), 0), _CLOCK_TICK_NS) / 1e9)
    recent = time.time_ns() - _COARSE_TICK_NS
    return ["" if log.changed_ns % 10**7 == 0 and log.changed_ns > recent else log.stamp for log in logs]


def were_read(rows: "RowTables") -> list[bool]:
    """For each log, whether its rows stand. One that could not be opened is tried again next time."""
    from .parallel import UNKNOWN_FORMAT
    from .rows import File

    return [error in ("", UNKNOWN_FORMAT) for error in rows.table(File)["error"].to_pylist()]


def write_table(table: "pa.Table", kind: type["Row"], to: Any, **options: Any) -> None:
    import pyarrow.parquet as pq

    pq.write_table(table.rename_columns(kind.__struct_encode_fields__), to, **options)


def read_table(source: Any, kind: type["Row"]) -> "pa.Table":
    """A column that was added after the table was written has its default."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from msgspec.structs import fields

    from .row_tables import schema
    from .rows import Time, field_types

    with pq.ParquetFile(source, page_checksum_verification=True) as file:
        stored = file.read(use_threads=False)
    wanted = schema(kind)
    if tuple(stored.column_names) == kind.__struct_encode_fields__ and stored.schema.types == wanted.types:
        return stored.rename_columns(wanted.names)
    columns = []
    for field in fields(kind):
        if field.encode_name in stored.column_names or field.required:
            columns.append(stored[field.encode_name])
        else:
            blank = float("nan") if field_types(kind)[field.name] is Time else field.default
            columns.append(pa.repeat(_FIRST_CLIENT if field.name == "client" else blank, len(stored)))
    return pa.table(columns, names=wanted.names).cast(wanted)
