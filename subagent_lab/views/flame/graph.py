"""A flame graph: boxes as wide as their dollars, each under the box that holds it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...ledger import Ledger
from ...ledger.display import basis_with_dollars
from ...text.markup import tag, text
from ...text.words import count_of, format_usd, last_folder, percent
from ..colours import PART_COLOURS
from .names import Names
from .tree import Box, Tree

LEAST_WIDTH = 0.02  # narrower boxes are drawn as one
FEWEST = 8  # boxes in the first row, however narrow, so that every zoom gets further
ROW_PIXELS = 30
_LEAST_NAMED = 0.035


class Placed(NamedTuple):
    box: Box
    left: float  # as a share of the graph's width
    width: float
    row: int
    height: int
    parts: dict[str, float]  # their shares, if it holds several


class Cell(NamedTuple):
    """A placed box, in words."""

    name: str
    amount: str
    detail: str
    colour: str
    left: float
    width: float
    row: int
    height: int
    parts: dict[str, float]

    def words(self, letters: float) -> str:
        """For a graph that is so many letters wide. An amount that was cut short would mislead."""
        both, room = f"{self.name} {self.amount}", int(self.width * letters) - 1
        return both if len(both) <= room else self.name

    @property
    def css(self) -> str:
        """A stripe along the bottom shows the parts that the box holds."""
        ends = accumulate(self.parts.values())
        stops = ",".join(
            f"{PART_COLOURS[part]} 0 {end:.1%}" for part, end in zip(self.parts, ends, strict=True)
        )
        stripe = f"linear-gradient(90deg,{stops}) bottom/100% 6px no-repeat " if stops else ""
        css = (
            f"left:{self.left:.3%};width:{self.width:.3%};top:{self.row * ROW_PIXELS}px;"
            f"height:{self.height * ROW_PIXELS}px;background:{stripe}{self.colour}"
        )
        return f"{css};color:transparent" if self.width < _LEAST_NAMED else css


class Flame(NamedTuple):
    cells: list[Cell]
    caption: str

    @property
    def rows(self) -> int:
        return max((cell.row + cell.height for cell in self.cells), default=0)

    def html(self) -> str:
        """It needs flame.css, and no script. A box's whole name shows when the pointer rests on it."""
        boxes = (
            tag(
                "div",
                "sl-box",
                tag("span", "", text(cell.name)),
                " ",
                tag("span", "", cell.amount),
                style=cell.css,
                title=cell.detail,
            )
            for cell in self.cells
        )
        graph = tag("div", "sl-flame", "\n".join(boxes), style=f"height:{self.rows * ROW_PIXELS}px")
        return graph + self.legend()

    def legend(self) -> str:
        parts = self.cells[0].parts if self.cells else {}
        keys = (
            tag("span", "", tag("i", "", style=f"background:{PART_COLOURS[part]}"), part) for part in parts
        )
        return tag("div", "sl-legend", " ".join(keys))


def flame_of(ledger: Ledger, by: str, *, labels: bool, least_width: float = LEAST_WIDTH) -> Flame:
    tree = Tree(ledger)
    names, placed = Names(tree), place(tree, tree.root(by), least_width)
    if labels:
        names.read(names.unread(one.box for one in placed))
    return Flame(cells(placed, names, ledger.cost_usd), caption(ledger))


def place(tree: Tree, zoomed: Box, least_width: float = LEAST_WIDTH) -> list[Placed]:
    """The boxes that hold `zoomed` at full width, and under it what it holds."""
    if not (whole := zoomed.cost_usd) > 0:
        return []

    def put(box: Box, left: float, width: float, row: int, height: int) -> Placed:
        return Placed(box, left, width, row, height, {} if "part" in box.fixed else tree.shares(box, "part"))

    def inside(box: Box, below: tuple[str, ...], left: float, row: int, fewest: int = 0) -> Iterator[Placed]:
        for one in tree.split(replace(box, below=below), least_width * whole, fewest):
            one.parent, width, height, levels = box, one.cost_usd / whole, 1, one.below
            if one.others:  # too many to tell apart, but their parts can still be seen
                height = levels.index("part") if "part" in levels[1:] else 1
                levels = levels[height:] if "part" in levels[1:] else ()
            yield put(one, left, width, row, height)
            # The stripe of a narrow box says more than slivers under it would.
            if width >= least_width * (3 if "part" in one.below else 1):
                yield from inside(one, levels, left, row + height)
            left += width

    # Of several steps through the others of one level, only the last takes a row.
    outer = [box for box, inner in pairwise(zoomed.path) if not (box.others and inner.level == box.level)]
    path = [*outer, zoomed]
    above = [put(box, 0, 1, row, 1) for row, box in enumerate(path)]
    return [*above, *inside(zoomed, zoomed.below, 0, len(path), FEWEST)]


def cells(placed: list[Placed], names: Names, logged_usd: float) -> list[Cell]:
    found = []
    for box, left, width, row, height, parts in placed:
        name, amount = names(box), format_usd(box.cost_usd)
        detail = f"{name}: {amount}, {percent(box.cost_usd / logged_usd)} of the logged bill"
        if str(box.value).startswith("file:") and width < 1:
            name = last_folder(name)
        colour = PART_COLOURS[box.fixed.get("part", "")]
        found.append(Cell(name, amount, detail, colour, left, width, row, height, parts))
    return found


def caption(ledger: Ledger) -> str:
    said = []
    if ledger.cost_usd > 0:
        basis = basis_with_dollars(ledger.tables)
        said.append(f"The logged total is {basis}, at {ledger.catalog.source}. Its split is estimated.")
    if unpriced := ledger.unpriced_requests:
        said.append(f"It leaves out {count_of(unpriced, 'request')} without a price.")
    return " ".join(said)
