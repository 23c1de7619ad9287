"""A ledger as one Parquet file: its recorded columns, a row group for each frame, and no dollars."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..catalog import Catalog, Prices
from ..errors import LabError
from ..files import atomic_write
from ..paths import PathLike, typed_path
from .arrays import Array, arrow
from .columns import FRAMES
from .tables import LedgerTables

# What an older file lacks is blank. Raise this when an older release would get other figures from a file.
VERSION = 2
_HEADER, _CHECKSUM = b"subagent_lab.ledger", b"subagent_lab.checksum"


class _Version(msgspec.Struct):
    version: int


class _Frame(msgspec.Struct):
    rows: int
    columns: list[str]


class _Header(_Version):
    frames: dict[str, _Frame]
    notes: list[str]
    prices: dict[str, Any]
    prices_source: str


def save(tables: LedgerTables, notes: Sequence[str], path: PathLike) -> None:
    stored = {
        name: pa.table({column: _to_arrow(values) for column, values in tables.recorded(name).items()})
        for name in tables.recorded_names
    }
    frames = {name: _Frame(len(table), table.column_names) for name, table in stored.items()}
    header = msgspec.json.encode(
        _Header(VERSION, frames, list(notes), dict(tables.catalog.overrides), tables.catalog.source)
    )
    fields = pa.unify_schemas(
        [pa.schema({"frame": pa.string()}), *(table.schema for table in stored.values())]
    )
    schema = fields.with_metadata({_HEADER: header, _CHECKSUM: str(zlib.crc32(header))})
    with (
        atomic_write(path) as scratch,
        pq.ParquetWriter(scratch, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        for name, table in stored.items():
            named = table.append_column("frame", pa.repeat(name, len(table)))
            filled = pa.concat_tables([schema.empty_table(), named], promote_options="default")
            writer.write_table(filled, row_group_size=max(len(table), 1))


def _to_arrow(values: Array) -> Any:
    if not isinstance(values, np.ndarray):
        return arrow(values)
    return pa.array(values, pa.timestamp("us", "UTC") if values.dtype.kind == "M" else None, from_pandas=True)


def read(path: PathLike, prices: Prices) -> tuple[dict[str, Any], Catalog, list[str]]:
    """The recorded columns, the catalog to price them with, and the notes."""
    file = typed_path(path)
    if not file.is_file():
        raise LabError(f"No such file: {file}")
    try:
        with pq.ParquetFile(file, page_checksum_verification=True) as parquet:
            header = _header(parquet.metadata.metadata or {}, file)
            recorded = _frames(parquet, header)
    except LabError:
        raise
    except PermissionError:
        raise LabError(f"Cannot read {file}: permission denied.") from None
    except (pa.ArrowException, OSError, ValueError, LookupError):
        raise LabError(f"{file} is damaged, or is not a saved ledger.") from None
    if prices is None and header.prices:
        return recorded, Catalog.from_saved(header.prices, header.prices_source), header.notes
    return recorded, Catalog.of(prices), header.notes


def _header(metadata: dict[bytes, bytes], file: Path) -> _Header:
    if _HEADER not in metadata:
        raise LabError(f"{file} is a Parquet file, but not a saved ledger.")
    version = msgspec.json.decode(metadata[_HEADER], type=_Version).version
    if version > VERSION:
        raise LabError(
            f"{file} has format {version}, and this release reads up to {VERSION}. Upgrade subagent-lab."
        )
    if int(metadata[_CHECKSUM]) != zlib.crc32(metadata[_HEADER]):
        raise ValueError("header checksum")
    return msgspec.json.decode(metadata[_HEADER], type=_Header)


def _frames(parquet: Any, header: _Header) -> dict[str, Any]:
    recorded, group = {}, 0
    for name, frame in header.frames.items():
        groups: list[int] = []
        rows = 0
        while not groups or rows < frame.rows:  # Arrow splits a very long frame
            groups.append(group)
            rows += parquet.metadata.row_group(group).num_rows
            group += 1
        table = parquet.read_row_groups(groups, frame.columns)
        if (len(table), table.column_names) != (frame.rows, frame.columns):
            raise ValueError("frame shape")
        if name in FRAMES:
            recorded[name] = table
    return recorded
