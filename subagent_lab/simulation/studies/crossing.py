"""The search for the sizes at which one policy overtakes another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...catalog import Day, Prices
from ...errors import LabError
from ...inputs import parse_tokens
from ...policy import Policy
from ...text.display import Displayable
from ...text.document import Aside, Document, Text
from ...text.words import capital, list_of
from ..assumptions import Assumed, Assumptions
from ..sweep import Sweeper
from ..workload import Workload
from .result import ASSUMPTION_NAMES
from .study import ROUNDING_USD, Study

SCANNED_POINTS = 24
PRECISION = 0.0005

Span = tuple[int, int]
Shown = Callable[[int], str]


@dataclass(frozen=True, repr=False)
class BreakEven(Displayable):
    """`value` is the first size at which the cheaper side has changed, or None if it never does.

    `wins` lists the spans, both ends included, in which the challenger is cheaper. `ends` holds `value` with
    the assumption `matters_most` at its low and at its high end.
    """

    value: int | None
    verdict: str
    wins: tuple[Span, ...] = ()
    matters_most: str = ""
    ends: tuple[int | None, ...] = ()

    def __repr__(self) -> str:
        return f"{self.verdict} (Simulated.)"

    def document(self) -> Document:
        return Document([Text(self.verdict), Aside("Simulated. It says nothing of quality.")])


class Words(NamedTuple):
    challenger: str
    incumbent: str
    size: str  # what is varied, with {} for its values
    shown: Shown


class Search:
    """A scan on a logarithmic grid, then bisection. A span narrower than the grid can be missed."""

    def __init__(
        self, workload_at: Callable[[int], Any], pair: tuple[Policy, Policy], prices: Prices, prices_on: Day
    ) -> None:
        self._workload_at = cache(lambda size: Workload.of(workload_at(size)))
        self._pair, self._prices, self._prices_on = pair, prices, prices_on

    def answer(self, between: Any, words: Words, assumptions: Assumed, ranges: bool) -> BreakEven:
        bounds = parse_span(between)
        tried, wins = self._spans(bounds, assumptions)
        if tried is None:
            return BreakEven(
                None, f"Neither {words.challenger} nor {words.incumbent} is feasible and priced."
            )
        value = _first_change(tried, wins)
        found = BreakEven(value, _verdict(words, tried, wins), wins)
        if not ranges:
            return found
        study = self._study(value or round(np.sqrt(max(tried[0], 1) * tried[1])), assumptions)
        name = study.sweep(self._pair[:1], ranges=True, baseline=self._pair[1])["matters_most"].iloc[0]
        return with_ends(
            found, name, study.assumptions, lambda end: _first_change(*self._spans(bounds, end)), words.shown
        )

    def _study(self, size: int, assumptions: Assumed) -> Study:
        return Study(self._workload_at(size), assumptions, self._prices, self._prices_on)

    def _wins(self, size: int, assumptions: Assumed) -> bool | None:
        """None where neither side has a cost. What is infeasible loses."""
        study = self._study(size, assumptions)
        totals = Sweeper(study, self._pair[1]).totals(self._pair, study.assumptions.central)
        challenger, incumbent = np.where(totals["feasible"], totals["total_usd"], np.inf).tolist()
        if np.isnan(challenger - incumbent):
            return None
        return bool(challenger < incumbent - ROUNDING_USD)

    def _spans(self, bounds: Span, assumptions: Assumed) -> tuple[Span | None, tuple[Span, ...]]:
        """The span that could be tried, and those in it that the challenger wins."""
        low, high = bounds
        sizes = sorted({low, *np.geomspace(max(low, 1), high, SCANNED_POINTS).round().astype(int).tolist()})
        scan = [(size, won) for size in sizes if (won := self._wins(size, assumptions)) is not None]
        if not scan:
            return None, ()
        edges = [scan[0][0]] if scan[0][1] else []
        for (before, won), (after, wins_after) in pairwise(scan):
            if won != wins_after:
                edges.append(self._change(before, after, won, assumptions) - won)
        edges += [scan[-1][0]] if scan[-1][1] else []
        return (scan[0][0], scan[-1][0]), tuple(zip(edges[::2], edges[1::2], strict=True))

    def _change(self, before: int, after: int, won: bool, assumptions: Assumed) -> int:
        while after - before > max(1, PRECISION * before):
            middle = (before + after) // 2
            before, after = (middle, after) if self._wins(middle, assumptions) == won else (before, middle)
        return after


def parse_span(between: Any) -> Span:
    ends = [parse_tokens(end, "between") for end in between] if isinstance(between, list | tuple) else []
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise LabError(f"between takes a smaller and a larger size, not {between!r}.")
    return ends[0], ends[1]


def with_ends(
    found: BreakEven,
    name: str,
    assumptions: Assumptions,
    solve: Callable[[Assumptions], int | None],
    shown: Shown,
) -> BreakEven:
    """Solve again with the assumption `name` at each end of its range."""
    if not name:
        return found
    central = getattr(assumptions.central, name)
    ends = tuple(
        found.value if end == central else solve(assumptions.at(name, end)) for end in assumptions.ends[name]
    )
    what = ASSUMPTION_NAMES[name]
    if ends == (found.value, found.value):
        doubt = f"That holds at both ends of the range assumed for {what}."
    else:
        low, high = ("none" if end is None else shown(end) for end in ends)
        doubt = f"Over the range assumed for {what}, the answer runs from {low} to {high}."
    return replace(found, verdict=f"{found.verdict} {doubt}", matters_most=name, ends=ends)


def _first_change(tried: Span | None, wins: tuple[Span, ...]) -> int | None:
    if not tried or not wins or wins[0] == tried:
        return None
    start, end = wins[0]
    return start if start > tried[0] else end + 1


def _verdict(words: Words, tried: Span, wins: tuple[Span, ...]) -> str:
    challenger, incumbent, size, shown = words
    if not wins or wins[0] == tried:
        how_often, span_tried = "always" if wins else "never", f"{shown(tried[0])} to {shown(tried[1])}"
        return (
            f"There is no break-even: {challenger} is {how_often} cheaper than {incumbent} "
            f"for {size.format(span_tried)}."
        )

    def span(start: int, end: int) -> str:
        if start == tried[0]:
            return f"up to {shown(end)}"
        return f"{shown(start)} or more" if end == tried[1] else f"{shown(start)} to {shown(end)}"

    spans = size.format(list_of([span(*one) for one in wins]))
    return (
        f"{capital(challenger)} is cheaper than {incumbent} for {spans} "
        f"(searched from {shown(tried[0])} to {shown(tried[1])})."
    )
