"""The columns of a user's frame, flattened and under one spelling for each."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ...errors import LabError
from ...utf8 import valid_utf8
from ..readers.values import decode

# What a response or a span is wrapped in. These say nothing about a column's meaning.
_WRAPPERS = re.compile(
    r"^(?:(?:response|result|message|body|attributes|metadata|llm_output|token_usage|usage)_)+(?!id$)"
)
_MAX_DEPTH = 40


class FrameColumns:
    """`usageMetadata.promptTokenCount`, as a column or as nested keys, becomes `prompt_token_count`."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.labels = frame.index
        self._columns: dict[str, list[pd.Series[Any]]] = {}
        self.given_names: dict[str, str] = {}
        if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex):
            names = [str(name or "time") for name in frame.index.names]
            if frame.columns.intersection(names).empty:
                frame = frame.reset_index(names=names)
        for given, values in _flatten(frame.reset_index(drop=True), ""):
            words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", given).lower())
            name = _WRAPPERS.sub("", "_".join(words))
            self._columns.setdefault(name, []).append(values)
            self.given_names.setdefault(name, given)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def each(self, names: str) -> Iterator[tuple[str, "pd.Series[Any]"]]:
        return ((name, values) for name in names.split() for values in self._columns.get(name, ()))

    def first(self, names: str) -> "pd.Series[Any]":
        """In each row, the value of the first of these columns that has one."""
        found, *others = [values for _, values in self.each(names)] or [self._blank()]
        for values in others:
            found = found.astype(object).where(found.notna(), values)
        return found

    def texts(self, names: str) -> "pd.Series[Any]":
        """As `first`, with a number or any other value written out."""
        return self.first(names).astype(object).map(str, na_action="ignore").astype(object)

    def counts(self, names: str) -> "pd.Series[float]":
        """Columns that mean the same, as one. A row is NaN where none has a value."""
        found = self._blank()
        for name, values in self.each(names):
            numbers = _numbers(values)
            is_count = numbers.between(0, 1e13) & (numbers % 1 == 0) & (values.dtype.kind not in "bmM")
            self.refuse(values.notna() & ~is_count, f"{self.given_names[name]} is not a count", values)
            differs = (numbers > 0) & (found > 0) & (numbers != found)
            self.refuse(
                differs, f"{self.given_names[name]} disagrees with another column for the same tokens"
            )
            found = numbers.where(found.isna() | (numbers > 0), found)
        return found

    def refuse(self, is_wrong: "pd.Series[bool]", problem: str, values: Any = None) -> None:
        if is_wrong.any():
            row = int(is_wrong.to_numpy().argmax())
            shown = "" if values is None else f": {str(values.iloc[row])[:60]!r}"
            raise LabError(f"In row {self.labels[row]} of the frame, {problem}{shown}.")

    def _blank(self) -> "pd.Series[float]":
        return pd.Series(float("nan"), index=range(len(self.labels)))


def _numbers(values: "pd.Series[Any]") -> "pd.Series[float]":
    """Text may have commas between its thousands. 12.000 could be either number, so it is neither."""
    if values.dtype.kind == "O":
        written = values.astype(str).str.strip()
        has_commas = written.str.fullmatch(r"\d{1,3}(?:,\d{3})+", na=False)
        values = written.mask(has_commas, written.str.replace(",", ""))
        values = values.mask(written.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}", na=False))
    return pd.to_numeric(values, errors="coerce").astype(float)


def _flatten(frame: pd.DataFrame, prefix: str, depth: int = 0) -> Iterator[tuple[str, "pd.Series[Any]"]]:
    """Columns without any value are left out."""
    if depth > _MAX_DEPTH:
        raise LabError(f"The frame's column {prefix.partition('.')[0]} nests more than {_MAX_DEPTH} deep.")
    for label, values in frame.items():
        name = prefix + (".".join(map(str, label)) if isinstance(label, tuple) else str(label))
        if values.dtype.kind in "OU":
            values = pd.Series([_clean(value) for value in values.tolist()], values.index, object)
        if (present := values.dropna()).empty:
            continue
        may_be_json = "usage" in name.lower() or name == "attributes"
        if _as_mapping(present.iloc[0], may_be_json) is None:
            yield name, values
            continue
        rows = [_as_mapping(value, may_be_json) for value in present]
        if may_be_json and None in rows:
            raise LabError(f"Some values in the frame's column {name} are not dicts, so they cannot be read.")
        inner = pd.DataFrame([row or {} for row in rows], index=present.index).reindex(values.index)
        yield from _flatten(inner, f"{name}.", depth + 1)


def _clean(value: Any) -> Any:
    """Empty text is no value, and half a character cannot be stored."""
    return (valid_utf8(value) or None) if isinstance(value, str) else value


def _as_mapping(value: Any, may_be_json: bool) -> dict[str, Any] | None:
    """A dict, an SDK's own object, or JSON text as a database returns it."""
    if isinstance(value, str):
        return decode(value, dict) if may_be_json else None
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json")
    return dict(value) if isinstance(value, Mapping) else None
