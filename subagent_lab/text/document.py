"""A document as plain data. No text in it is markup: each renderer escapes all of it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .words import format_usd

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Block:
    def map_text(self, change: Callable[[str], str]) -> Self:
        """A copy, with every text passed through `change`."""

        def through(value: Any) -> Any:
            if isinstance(value, Block):
                return value.map_text(change)
            if type(value) in (list, tuple):
                return type(value)(map(through, value))
            return change(value) if isinstance(value, str) else value

        return replace(self, **{field.name: through(getattr(self, field.name)) for field in fields(self)})


@dataclass
class Text(Block):
    """A paragraph. An empty one is left out."""

    text: str


class Verdict(Text):
    """The conclusion, in bold where the format has it."""


class Aside(Text):
    """Small print."""


class Subtitle(Text):
    """Short facts under the title, with " · " between them."""


class Code(Text):
    """Lines to copy, which are never wrapped or joined."""

    def map_text(self, change: Callable[[str], str]) -> Self:
        lines = (re.split("(?=[^ ])", line, maxsplit=1) for line in self.text.splitlines())  # keeps indents
        return replace(self, text="\n".join(indent + change("".join(rest)) for indent, *rest in lines))


@dataclass
class Points(Block):
    items: list[str]


@dataclass
class Notes(Block):
    """Small print, as pairs of a topic and its text."""

    items: list[tuple[str, str]]


@dataclass
class Step(Block):
    """One thing to do, which a page break should not split."""

    title: str
    blocks: list[Block]


class Bars(NamedTuple):
    """A stacked bar for each row of a table. `series` has the dollars of each part, by its meaning."""

    series: dict[str, list[float]]
    ranges: list[tuple[float, float]]
    axis: str
    reference: float | None = None


@dataclass
class Table(Block):
    """The first cell names a row, and `details` go under it. Columns not in `left` are aligned right."""

    head: list[str]
    rows: list[list[str]]
    title: str = ""
    caption: str = ""
    details: list[str] | None = None
    bars: Bars | None = None
    left: Collection[int] = (0,)

    def with_bars(
        self,
        series: Mapping[str, Iterable[float]],
        ranges: Iterable[Any] | None = None,
        axis: str = "Cost (USD)",
        reference: float | None = None,
    ) -> Self:
        """Reports draw the bars, labelled by the second column. Terminals and notebooks leave them out."""
        dollars = {meaning: [float(value) for value in values] for meaning, values in series.items()}
        spans = [("nan", "nan")] * len(self.rows) if ranges is None else ranges
        return replace(self, bars=Bars(dollars, [(float(a), float(b)) for a, b in spans], axis, reference))

    def with_details_as_column(self, title: str = "Detail") -> Self:
        if not self.details or not any(self.details):
            return self
        rows = [[*row, detail] for row, detail in zip(self.rows, self.details, strict=True)]
        left = (*self.left, len(self.head))
        return replace(self, head=[*self.head, title], rows=rows, details=None, left=left)


@dataclass
class Picture(Block):
    """Only reports draw it. `drawing` is the data of a plot in views/plot."""

    title: str
    drawing: Any
    caption: str


@dataclass
class KeyFigure(Block):
    label: str
    value: str
    basis: str


@dataclass
class KeyFigures(Block):
    items: list[KeyFigure]


@dataclass
class Section(Block):
    """One without blocks is left out."""

    title: str
    blocks: list[Block]


@dataclass
class Document(Block):
    blocks: Sequence[Block]
    title: str = ""


def section(title: str, blocks: Iterable[Block]) -> Section:
    return Section(title, list(blocks))


def table(title: str, columns: Mapping[str, Iterable[str]], caption: str = "", details: Any = None) -> Table:
    """A table from its columns. A column with nothing in it is left out."""
    cells = {head: list(column) for head, column in columns.items()}
    shown = {head: column for place, (head, column) in enumerate(cells.items()) if not place or any(column)}
    rows = [list(row) for row in zip(*shown.values(), strict=True)]
    return Table(list(shown), rows, title, caption, None if details is None else list(details))


def frame_table(frame: "pd.DataFrame", titles: Mapping[str, str] | None = None) -> Table:
    """A frame without its index, each column written as its name implies. `titles` picks the columns."""
    titles = titles or {name: name.replace("_", " ") for name in frame.columns}
    columns = [[_cell(name, value) for value in frame[name].tolist()] for name in titles]
    left = [place for place, name in enumerate(titles) if frame[name].dtype.kind not in "iuf"]
    return Table(list(titles.values()), [list(row) for row in zip(*columns, strict=True)], left=left)


def rows_of(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    """As `to_dict("records")`, which is slow on a wide frame."""
    names = frame.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object).tolist()]


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float) and name.endswith("_usd"):
        return format_usd(value)
    if value is None or str(value) == "<NA>" or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and name.endswith(("_share", "_rate")):
        return f"{value:.0%}"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if value % 1 == 0 or name.endswith("_tokens") else f"{value:,.1f}"
    return f"{value:%Y-%m-%d %H:%M}" if hasattr(value, "hour") else " ".join(str(value).split())
