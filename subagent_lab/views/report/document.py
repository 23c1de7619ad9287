"""A report as plain data, which the HTML and the Markdown both show. No text in it is markup."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

import numpy as np

from ..plot.bars import Bars
from ..plot.whatifs import RangedBars
from ..style import Drawing


class Plot(Drawing, Protocol):
    def _replace(self, *, caption: str) -> Self: ...


@dataclass
class Block:
    @property
    def kind(self) -> str:
        return type(self).__name__

    def reworded(self, reword: Callable[[str], str]) -> Self:
        """The same, with every text passed through `reword`."""

        def through(value: Any) -> Any:
            if isinstance(value, Block):
                return value.reworded(reword)
            if isinstance(value, list):
                return [through(item) for item in value]
            return reword(value) if isinstance(value, str) else value

        return replace(self, **{field.name: through(getattr(self, field.name)) for field in fields(self)})


@dataclass
class Text(Block):
    text: str


@dataclass
class Aside(Text):
    """Small print."""


@dataclass
class Code(Text):
    """A line to copy."""


@dataclass
class Points(Block):
    items: list[str]


@dataclass
class Step(Block):
    """One thing to do, which a page break should not split."""

    title: str
    blocks: list[Block]


@dataclass
class Table(Block):
    """The first cell names a row, and `details` go under it. `bars` has a bar for each row."""

    title: str
    head: list[str]
    rows: list[list[str]]
    caption: str
    details: list[str] | None = None
    bars: RangedBars | None = None

    def with_bars(self, series: Mapping[str, Any], ranges: Any = None, axis: str = "Cost (USD)") -> "Table":
        """`series` holds dollars by the meanings in style.COLOURS. The second column labels the bars."""
        labels, notes = ([row[column] for row in self.rows] for column in (0, 1))
        dollars = {meaning: np.asarray(values, float) for meaning, values in series.items()}
        ranges = np.full((len(labels), 2), np.nan) if ranges is None else ranges
        return replace(self, bars=RangedBars(Bars(self.title, labels, dollars, notes, axis, ""), ranges))


@dataclass
class Picture(Block):
    title: str
    drawing: Plot
    caption: str


@dataclass
class KeyFigure(Block):
    label: str
    value: str
    basis: str


@dataclass
class Section(Block):
    title: str
    blocks: list[Block]


@dataclass
class Document(Block):
    title: str
    scope: str
    finding: str
    figures: list[KeyFigure]
    points: list[str]
    sections: list[Section]


def section(title: str, blocks: Iterable[Block]) -> Section:
    return Section(title, list(blocks))


def table(title: str, columns: Mapping[str, Iterable[str]], caption: str, details: Any = None) -> Table:
    """A column with nothing in it is left out."""
    cells: dict[str, Sequence[str]] = {head: list(column) for head, column in columns.items()}
    shown = {head: column for place, (head, column) in enumerate(cells.items()) if not place or any(column)}
    rows = [list(row) for row in zip(*shown.values(), strict=True)]
    return Table(title, list(shown), rows, caption, None if details is None else list(details))
