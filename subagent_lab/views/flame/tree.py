"""The profile as nested boxes. Only the boxes that are shown are ever worked out."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...inputs import one_of
from ...ledger import Ledger
from ...ledger.arrays import Array
from ...ledger.labels import Labels

ORDERS = {
    "session": ("project", "session", "prompt", "agent", "part", "tool", "target"),
    "part": ("part", "tool", "target"),
    "role": ("role", "part", "tool", "target"),
}
_NEEDS_SESSION = ("prompt", "agent")  # alone, they stand for one in each session
_OPTIONAL = ("tool", "target")  # many rows have neither


@dataclass(eq=False)
class Box:
    """Some rows of the profile, in its order, so that the first is the most expensive."""

    rows: Array
    cost_usd: float
    below: tuple[str, ...]  # the levels that it can still be split by
    level: str = ""  # blank for the whole
    value: Any = None
    parent: "Box | None" = None
    others: int = 0  # if it stands for several values of its level, how many

    @property
    def path(self) -> list["Box"]:
        """From the whole down to this box."""
        return [*self.parent.path, self] if self.parent else [self]

    @property
    def fixed(self) -> dict[str, Any]:
        """The values that all its rows share, by level."""
        return {box.level: box.value for box in self.path if box.level and not box.others}


class Tree:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.rows = ledger, ledger.tables.profile.rows
        self.codes = cache(self._codes)

    def _codes(self, level: str) -> tuple[Array, list[Any]]:
        """A number for each row's value, and the values."""
        if level in self.rows:
            codes, values = pd.factorize(self.rows[level])
            return codes, values.tolist()
        codes, values = Labels(self.ledger.tables.whole, "requests")[level].factorize()
        codes, present = pd.factorize(codes[self.rows["request"]])
        return codes, values[present].tolist()

    def value(self, level: str, row: int) -> Any:
        codes, values = self.codes(level)
        return values[codes[row]]

    def shares(self, box: Box, level: str) -> dict[Any, float]:
        """Each value's share of the box's cost, the largest first."""
        codes, values = self.codes(level)
        sums = np.bincount(codes[box.rows], self.rows["cost_usd"][box.rows])
        return {values[code]: sums[code] / box.cost_usd for code in np.argsort(-sums) if sums[code] > 0}

    def root(self, by: str) -> Box:
        levels = tuple(filter(self._says_something, ORDERS[one_of(by, "by", ORDERS)]))
        return self._box(np.arange(self.rows.size), levels)

    def _says_something(self, level: str) -> bool:
        if level == "project":
            return len(self.codes(level)[1]) > 1
        return level != "prompt" or any(self.codes(level)[1])

    def within(self, box: Box, level: str, value: Any) -> Box:
        """The rows of a box that have this value. The levels above it are passed over."""
        codes, values = self.codes(level)
        rows = box.rows[codes[box.rows] == (values.index(value) if value in values else -1)]
        below = tuple(name for name in box.below if name != level)
        if level in box.below[:-1] and level not in _NEEDS_SESSION:
            below = box.below[box.below.index(level) + 1 :]
        return self._box(rows, below, level=level, value=value, parent=box)

    def split(self, box: Box, least_usd: float = 0, fewest: int = 0, most: int = 200) -> list[Box]:
        """The boxes one level down, the most expensive first, and the rest as one.

        It names the `fewest` most expensive, and up to `most` that cost `least_usd` or more.
        """
        if not box.below or not len(box.rows):
            return []
        level, below = box.below[0], box.below[1:]
        codes, values = self.codes(level)
        codes = codes[box.rows]
        sums = np.bincount(codes, self.rows["cost_usd"][box.rows])
        present = np.flatnonzero(sums > 0)
        blank = values.index("") if level in _OPTIONAL and "" in values else -1
        ranked = present[np.argsort(-sums[present], kind="stable")]
        ranked = ranked[ranked != blank]
        count = min(max(int((sums[ranked] >= least_usd).sum()), fewest), most)
        named = ranked if len(ranked) <= count + 1 else ranked[:count]

        place = np.full(len(sums), len(named), np.int16)
        place[named] = np.arange(len(named))
        if blank in present:
            place[blank] = len(named) + 1
        places = place[codes]
        ends = np.cumsum(np.bincount(places, minlength=len(named) + 2))
        *own, rest, blanks = np.split(box.rows[np.argsort(places, kind="stable")], ends[:-1])

        boxes = [
            Box(rows, float(sums[code]), below, level, values[code], box)
            for rows, code in zip(own, named, strict=True)
        ]
        if others := len(ranked) - len(named):
            boxes.append(self._box(rest, box.below, level=level, parent=box, others=others))
        # A cache miss has no tool, so its causes stand directly under it.
        for inner in self.split(self._box(blanks, below), least_usd, fewest, most):
            inner.parent = box
            boxes.append(inner)
        return sorted(boxes, key=lambda one: (bool(one.others), -one.cost_usd))

    def _box(self, rows: Array, below: tuple[str, ...], **place: Any) -> Box:
        return Box(rows, float(self.rows["cost_usd"][rows].sum()), below, **place)
