"""Columns as bare arrays, which the ledger and the simulator compute on. A frame is made only at the end."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .columns import COUNT, FLAG, FRAMES, NUMBER, TEXT, TIME

Array: TypeAlias = Any  # a pandas string array for text, else a NumPy array; times are naive UTC
FrameData: TypeAlias = pd.DataFrame | Mapping[str, Any] | list[Any] | None

NO_TIME = np.datetime64("NaT", "us")
_BLANK = {COUNT: 0, NUMBER: np.nan, FLAG: False, TIME: NO_TIME}
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
# Arrow strings that compare and go missing as NumPy's do. Pandas 2.2 has another name for this type.
_STR: Any = (
    pd.api.types.pandas_dtype("string[pyarrow_numpy]")
    if _PANDAS < (2, 3)
    else pd.StringDtype("pyarrow", np.nan)
)
_UTC = pd.DatetimeTZDtype("us", "UTC")
_EMPTY, _SEPARATOR = pa.scalar("", pa.large_string()), pa.scalar("\0", pa.large_string())


class Columns(dict[str, Array]):
    """Arrays of one length, by name. They are shared between tables, so never change one in place.

    A DataFrame has a fixed cost for each step, which a simulation of a few milliseconds cannot afford. On one
    run's requests, adding a column takes 1 microsecond here and 800 in pandas, and reordering the rows takes
    half as long (benchmarks/ledger.py). Code that runs once and only joins or groups uses pandas.
    """

    @classmethod
    def of_numbers(cls, **columns: Array) -> "Columns":
        """Columns of numbers, in which a single number stands for every row."""
        return cls(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))

    @classmethod
    def join(cls, *tables: "Columns") -> "Columns":
        """The rows of tables that have the same columns."""
        return cls({name: concat([table[name] for table in tables]) for name in tables[0]})

    @property
    def size(self) -> int:
        return len(next(iter(self.values())))

    def take(self, rows: Array) -> "Columns":
        return Columns({name: values[rows] for name, values in self.items()})

    def select(self, *names: str) -> "Columns":
        return Columns({name: self[name] for name in names})

    def assign(self, **columns: Array) -> "Columns":
        return Columns({**self, **columns})

    def key(self, *names: str) -> Array:
        """Text columns joined into one, to match rows on."""
        return text(pc.binary_join_element_wise(*(arrow(self[name]) for name in names), _SEPARATOR))

    def groups(self) -> tuple[Array, Array]:
        """A number for each row that is the same for equal rows, and one row of each number."""
        groups, count = np.zeros(self.size, np.int64), 1
        for values in self.values():
            codes, distinct = pd.factorize(values) if isinstance(values, np.ndarray) else values.factorize()
            groups, distinct = (
                (codes, distinct) if count == 1 else pd.factorize(groups * len(distinct) + codes)
            )
            count = len(distinct)
        example = np.zeros(count, np.int64)
        example[groups] = np.arange(self.size)
        return groups, example

    def frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        columns = {name: _for_pandas(self[name]) for name in names or self}
        return pd.DataFrame(columns, index=pd.RangeIndex(self.size), copy=False)


def _for_pandas(values: Array) -> Array:
    if not isinstance(values, np.ndarray):
        return values.copy()  # only the wrapper is copied
    return pd.array(values.view("int64"), dtype=_UTC, copy=False) if values.dtype.kind == "M" else values


def editable(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy whose edits cannot reach `frame`. From pandas 3, data is copied only when it is edited."""
    return frame.copy(deep=_PANDAS < (3, 0))


def release_memory() -> None:
    """After a step with large temporary columns. Arrow would keep their memory, and NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def arrow(values: Array) -> Any:
    """A text column as an Arrow array, which may be chunked. Nothing is copied."""
    return pa.array(values)


def text(values: Any) -> Array:
    """Strings, or an Arrow array of them, as a text column."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, pa.large_string())
    # Pandas documents this way in from Arrow. `pd.array` gives the same, but makes a small ledger 10% slower.
    return _STR.__from_arrow__(values)


def where(condition: Array, chosen: Array | str, other: Array) -> Array:
    """`np.where` that also takes text columns."""
    if isinstance(other, np.ndarray):
        return np.where(condition, chosen, other)
    return text(pc.if_else(condition, chosen if isinstance(chosen, str) else arrow(chosen), arrow(other)))


def add_prefix(prefix: str, values: Array, otherwise: Array | str) -> Array:
    """Each text behind `prefix`, or `otherwise` where it is blank."""
    joined = pc.binary_join_element_wise(pa.scalar(prefix, _EMPTY.type), arrow(values), _EMPTY)
    return where(np.asarray(values == ""), otherwise, text(joined))


def ratio(amounts: Array, totals: Array) -> Array:
    """0 where the total is."""
    return np.divide(amounts, totals, out=np.zeros(len(totals)), where=totals > 1e-9)


def concat(parts: Sequence[Array]) -> Array:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    chunks = [chunk for part in parts for chunk in _chunks(arrow(part))]
    return text(pa.chunked_array(chunks, pa.large_string()).combine_chunks())


def _chunks(values: Any) -> Any:
    return values.chunks if isinstance(values, pa.ChunkedArray) else [values]


def pair_key(major: Array, minor: Array) -> Array:
    """One key for two columns of numbers or times. It sorts by `major` and then by `minor`.

    It is a complex number, which NumPy sorts and searches in that order. Whole numbers up to 2**53 are exact,
    and that covers any time in microseconds.
    """
    return major + 1j * (minor.view("int64") if minor.dtype.kind == "M" else minor)


def index_in(keys: Array, among: Array) -> Array:
    """Where each key first occurs in `among`, or -1."""
    if len(keys) == 0:
        return np.zeros(0, np.int64)
    return pc.index_in(arrow(keys), value_set=arrow(among)).fill_null(-1).to_numpy().astype(np.int64)


def take_or_blank(values: Array, rows: Array, otherwise: Any = None) -> Array:
    """`values[rows]`, with a blank or `otherwise` where a row is -1."""
    if isinstance(values, np.ndarray):
        blank: Any = {"i": 0, "b": False, "f": np.nan, "M": NO_TIME}[values.dtype.kind]
        picked = values[rows] if len(values) else np.full(len(rows), blank)
        return np.where(rows < 0, blank if otherwise is None else otherwise, picked)
    picked = arrow(values).take(pa.array(rows, mask=rows < 0))
    return text(pc.coalesce(picked, _EMPTY if otherwise is None else arrow(otherwise)))


def conform(name: str, data: FrameData) -> Columns:
    """A frame's recorded columns, in their declared types. What is absent is blank."""
    given, size = _columns_of(data)
    blank_text = text(pa.repeat(_EMPTY, size))
    table = Columns()
    for column in FRAMES[name]:
        if column.derived:
            continue
        values = given.get(column.name)
        if values is None:
            values = blank_text if column.dtype == TEXT else _blank(column.dtype, size)
        elif np.isscalar(values) or not hasattr(values, "__len__"):
            values = _convert([values], column.dtype)[np.zeros(size, np.int64)]
        else:
            values = _convert(values, column.dtype)
        table[column.name] = values
    return table


def _blank(dtype: str, size: int) -> Array:
    return np.zeros(size, dtype) if dtype in (COUNT, FLAG) else np.full(size, _BLANK[dtype])


def _columns_of(data: Any) -> tuple[Mapping[str, Any], int]:
    if isinstance(data, pd.DataFrame):
        return {str(name): values.array for name, values in data.items()}, len(data)
    if isinstance(data, pa.Table):
        return dict(zip(data.column_names, data.columns, strict=True)), len(data)
    if isinstance(data, Mapping):
        sizes = {len(v) for v in data.values() if hasattr(v, "__len__") and not isinstance(v, str)}
        if len(sizes) > 1:
            raise ValueError(f"The columns of a frame differ in length: {sorted(sizes)}")
        return data, max(sizes, default=0)
    rows = [row if isinstance(row, Mapping) else row._asdict() for row in data or ()]
    return {name: [row.get(name) for row in rows] for name in set().union(*rows)}, len(rows)


def _convert(values: Any, dtype: str) -> Array:
    """Never the source's own array, which an edit to one of our frames could then reach."""
    if isinstance(values, pd.arrays.NumpyExtensionArray) and dtype != TEXT:
        values = np.asarray(values)
    if dtype == TIME:
        return _times(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iub" and dtype != TEXT:
        return values.astype(dtype)
    if dtype == TEXT:
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
        if values.type != _EMPTY.type:
            values = values.cast(_EMPTY.type)
        return text(values.fill_null(_EMPTY) if values.null_count else values)
    numbers = np.array(values, float)  # None becomes NaN
    return numbers if dtype == NUMBER else np.where(np.isnan(numbers), 0, numbers).astype(dtype)


def _times(values: Any) -> Array:
    """Datetimes, ISO text or seconds since 1970. A time without a zone is UTC."""
    if getattr(getattr(values, "dtype", None), "kind", "") == "M":
        return np.asarray(values, "datetime64[us]").copy()
    if not isinstance(values, np.ndarray):
        values = np.asarray(values)
    kind = pd.api.types.infer_dtype(values[pd.notna(values)] if values.dtype.kind == "O" else values)
    if kind == "string":
        return parse_times(values)
    if values.dtype.kind == "O" and kind in ("floating", "integer", "mixed-integer-float", "empty"):
        values = values.astype(float)
    if values.dtype.kind in "iuf":
        return np.round(values * 1e6).astype("datetime64[us]")
    return _to_utc(values)


def parse_times(texts: Array, errors: str = "raise") -> Array:
    """ISO text as times. Pandas 2.2 would give a time without a zone the zone of the one before it."""
    has_zone = pd.Series(texts, dtype=_STR).str.contains("[T ].*[Z+-]", na=False).to_numpy(bool)
    times = np.full(len(texts), NO_TIME)
    for rows in (has_zone, ~has_zone):
        times[rows] = _to_utc(texts[rows], errors)
    return times


def _to_utc(values: Array, errors: Any = "raise") -> Array:
    times = pd.to_datetime(values, errors, utc=True, format="ISO8601", cache=False)
    return np.array(times, "datetime64[us]")
