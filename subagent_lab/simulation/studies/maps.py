"""Which strategy wins, over the size of the parent's context and the size of the job."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ...catalog import Catalog, Day, Prices
from ...errors import LabError
from ...inputs import parse_tokens
from ...policy import STRATEGIES, Policy
from ...text.document import Table, table
from ...text.words import format_tokens, list_of
from ..assumptions import Assumed
from ..dtypes import DOLLARS, Array
from ..workload import Workload
from .result import AT_CENTRAL, StudyResult, sentence
from .shapes import shape_of
from .study import Chosen, Study

MAP_PARENTS = (10_000, 300_000)  # the default window compacts a little above it
MAP_STEPS = (1, 60)
MAX_POINTS = 2_500
POINTS_AT_ONCE = 60  # so that the explorer can soon give up a map that is no longer wanted
INFEASIBLE = "infeasible"
_COLUMNS = ["parent_context", "steps", *(f"{name}_usd" for name in STRATEGIES), "winner", "winner_compacts"]


@dataclass(frozen=True, eq=False, repr=False)
class BreakEvenMap(StudyResult):
    """`frame` has a row for each `parent_context` and `steps`: each strategy's cost, and the `winner`.

    `shape` holds the teaching arguments, whose own parent context and steps are the point to mark.
    The frame is empty for work that has no subtask or no price.
    """

    shape: dict[str, Any]

    def _table(self) -> Table:
        grid = self.frame.pivot(index="steps", columns="parent_context", values="winner").iloc[::-1]
        columns = {format_tokens(size): grid[size].tolist() for size in grid.columns.to_numpy()}
        return table(
            "By the job's steps and the parent's context", {"steps": map(str, grid.index), **columns}
        )


def break_even_map(
    source: Any = None,
    policy: Chosen = None,
    *,
    points: tuple[int, int] = (12, 8),
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
    **shape: Any,
) -> BreakEvenMap:
    """For the typical subtask of `source`, or for `shape`, which takes the arguments of `Workload.teaching`.

    `points` says how many parent sizes and job sizes are tried. The assumptions are the central ones.
    """
    if len(points) != 2 or min(points) < 2 or points[0] * points[1] > MAX_POINTS:
        raise LabError(
            f"points takes two counts from 2 up, such as (12, 8), and {MAX_POINTS:,} in all at most."
        )
    shape = shape_of(source, shape)
    parent = shape["parent_context"] = parse_tokens(shape["parent_context"], "parent_context")
    steps = shape["steps"] = parse_tokens(shape["steps"], "steps")
    parents, jobs = _axis(MAP_PARENTS, parent, points[0], -3), _axis(MAP_STEPS, steps, points[1], 0)
    if source is not None:
        own = Study(source, assumptions, prices, prices_on)
        assumptions, prices = own.assumptions, own.catalog
    if obstacle := _obstacle(shape, Catalog.of(prices)):
        return BreakEvenMap(pd.DataFrame(columns=_COLUMNS), obstacle, "", shape)
    rest = tuple((name, value) for name, value in shape.items() if name not in ("parent_context", "steps"))
    count = max(1, POINTS_AT_ONCE // len(jobs))
    grids = (
        _grid(parents[n : n + count], jobs, rest, Catalog.of(prices)) for n in range(0, len(parents), count)
    )
    parts = []
    for grid in grids:
        study = Study(grid, assumptions, prices, prices_on)
        parts.append(_bills(study, Policy.of(policy)))
    costs, compactions = map(np.concatenate, zip(*parts, strict=True))
    best = np.where(
        np.isnan(costs).all(axis=1), len(STRATEGIES), np.nan_to_num(costs, nan=np.inf).argmin(axis=1)
    )
    frame = pd.DataFrame(
        {
            "parent_context": np.repeat(parents, len(jobs)),
            "steps": np.tile(jobs, len(parents)),
            **{f"{name}_usd": costs[:, n] for n, name in enumerate(STRATEGIES)},
            "winner": np.array([*STRATEGIES, INFEASIBLE])[best],
            "winner_compacts": np.pad(compactions, ((0, 0), (0, 1)))[np.arange(len(best)), best] > 0,
        }
    )
    return BreakEvenMap(frame, _verdict(frame), f"{study.caption} {_describe(shape)}", shape)


def _obstacle(shape: dict[str, Any], catalog: Catalog) -> str:
    if shape["subtasks"] == 0:
        return "This work has no subtask that reported back, so there is no break-even to map."
    if catalog.find(shape["model"]) is None:
        return f"There is no break-even to map, since {shape['model']} has no price."
    return ""


def _axis(usual: tuple[int, int], marked: int, points: int, digits: int) -> tuple[int, ...]:
    """It widens by doubling, so that most moves of the marked point leave the grid as it is."""
    low, high = usual
    while high < marked:
        high *= 2
    while low > max(marked, 2_000):
        low //= 2
    return tuple(np.unique(np.geomspace(low, high, points).round(digits)).astype(int).tolist())


@lru_cache(maxsize=48)
def _grid(
    parents: tuple[int, ...], jobs: tuple[int, ...], rest: tuple[tuple[str, Any], ...], catalog: Catalog
) -> Workload:
    shapes = [
        {**dict(rest), "parent_context": parent, "steps": steps} for parent in parents for steps in jobs
    ]
    return Workload.written(
        [{"teaching": shape, "name": n} for n, shape in enumerate(shapes)], prices=catalog
    )


def _bills(study: Study, policy: Policy) -> tuple[Array, Array]:
    """Dollars, NaN where infeasible, and compactions, by session and strategy."""
    policies = [study.under(policy, strategy) for strategy in STRATEGIES]
    bills = study.bills(policies, study.assumptions.central, by_session=True)
    feasible = [[not study.obstacle(*pair) for pair in zip(policies, row, strict=True)] for row in bills]
    dollars = np.sum([bills[part] for part in DOLLARS], axis=0)
    return np.where(feasible & (bills["unpriced_requests"] == 0), dollars, np.nan), bills["compactions"]


def _verdict(frame: pd.DataFrame) -> str:
    counts = frame["winner"].value_counts()
    wins = [f"{name} in {count}" for name, count in counts.items() if name != INFEASIBLE]
    if not wins:
        return "No strategy is feasible anywhere on this map."
    clauses = [f"{AT_CENTRAL}, of {len(frame)} points the cheapest is {list_of(wins)}"]
    if nowhere := [name for name in STRATEGIES if name not in counts]:
        clauses.append(f"{list_of(nowhere)} in none")
    if INFEASIBLE in counts:
        clauses.append(f"at {counts[INFEASIBLE]} nothing is feasible")
    return sentence(clauses)


def _describe(shape: dict[str, Any]) -> str:
    size = {name: format_tokens(parse_tokens(shape[name], name)) for name in ("step_tokens", "rereading")}
    return (
        f"Subtasks: {shape['subtasks']}; tokens a step: {size['step_tokens']}; reread: {size['rereading']}; "
        f"later steps: {shape['later_steps']}."
    )
