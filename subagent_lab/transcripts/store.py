"""An archive's tables on disk: a Parquet file each.

Rows are only ever added or completed, and each file is replaced in one step. Threads are written first and
read last, so after a kill, or beside a writer, every row still finds its thread.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..errors import LabError
from ..files import replacing
from .facts import Facts, schema
from .index import read_index, table_path
from .requests import fullness
from .rows import KINDS, Row, Sighting, Thread


def read_tables(folder: Path, person: str = "") -> dict[str, pa.Table]:
    """With `person`, all of it counts as that person's."""
    listed = read_index(folder)["tables"]
    tables = {
        kind.table: _read(table_path(folder, kind.table), kind)
        if kind.table in listed
        else schema(kind).empty_table()
        for kind in reversed(KINDS)
    }
    if person:
        threads = tables[Thread.table]
        field = threads.field("person")
        named = pa.repeat(pa.scalar(person, field.type), len(threads))
        tables[Thread.table] = threads.set_column(threads.column_names.index("person"), field, named)
    return tables


def _read(path: Path, kind: type[Row]) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            stored = file.read()
        blank = kind(0)  # type: ignore[call-arg]
        return pa.table(
            [
                stored[name] if name in stored.column_names else pa.repeat(getattr(blank, name), len(stored))
                for name in schema(kind).names
            ],
            schema(kind),
        )
    except (pa.ArrowException, OSError):
        raise LabError(f"{path} is missing or damaged. Restore the archive from a copy.") from None


def write_tables(folder: Path, facts: Facts) -> int:
    """Store each row once. Returns how many requests there are."""
    for kind in KINDS:
        with replacing(table_path(folder, kind.table)) as scratch:
            pq.write_table(
                _once(facts.table(kind), kind), scratch, compression="zstd", write_page_checksum=True
            )
    return int(pc.count_distinct(facts.table(Sighting)["message_id"]).as_py())


def _once(table: pa.Table, kind: type[Row]) -> pa.Table:
    """Of rows with one key the newest stays, but a request never gives way to a less complete copy."""
    order = np.argsort(fullness(table), kind="stable") if kind is Sighting else np.arange(len(table))
    ranked = table.select(kind.key).take(order).append_column("rank", pa.array(np.arange(len(table))))
    best = ranked.group_by(kind.key).aggregate([("rank", "max")])["rank_max"].to_numpy()
    return table.take(np.sort(order[best]))
