"""Many policies' totals, with the range that the assumptions give them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..catalog import Day, Prices
from ..errors import LabError
from ..inputs import known_fields
from ..ledger.columns import PARTS
from ..policy import FIELDS, Policy
from .assumptions import Assumed, Values
from .break_even_steps import break_even_steps
from .dtypes import DOLLARS, Array
from .layout import idle_assumptions
from .ranges import ranges_of
from .replay import Replayer
from .workload import Workload

MAX_POLICIES = 100_000
MAX_REPLAYED_STEPS = 20_000_000_000  # policies times steps: some minutes
RUNS_FOR_RANGES = 20
REPLAYS_AT_ONCE = 20_000  # policies times sets of values, which bounds the memory of a range
_TOTAL_ENDS = ("total_low_usd", "total_high_usd")  # of one replay: with the least and most unlogged spend

Totals = dict[str, Array]


def sweep(
    source: Any,
    policies: Iterable[Policy | Mapping[str, Any] | str] | Policy | None = None,
    *,
    ranges: bool = False,
    baseline: Policy | Mapping[str, Any] | str | None = None,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
    **grid: Any,
) -> pd.DataFrame:
    """A row for each policy: its fields, its cost, and its saving against `baseline` or the record.

    Give `policies`, or lists of values for Policy's fields, or both, to try every combination. An infeasible
    policy has no cost, and a `reason`. `ranges` adds low and high figures, names the assumption that
    matters most, and gives a change of model its `break_even_steps`: the multiple of the recorded requests
    at which it stops paying. `assumed_steps` is the multiple in the central figure.
    """
    chosen = _policies(policies, grid)
    replayer = Replayer(Workload.of(source), assumptions, prices, prices_on)
    return Sweeper(replayer, Policy.of(baseline)).frame(chosen, ranges)


def _policies(given: Any, grid: Mapping[str, Any]) -> list[Policy]:
    bases = [Policy.of(one) for one in _as_list(given, "policies")]
    axes = {name: _as_list(values, name) for name, values in known_fields(grid, FIELDS, "sweep").items()}
    if (size := len(bases) * math.prod(map(len, axes.values()))) > MAX_POLICIES:
        raise LabError(f"A sweep of {size:,} policies is past the limit of {MAX_POLICIES:,}.")
    if not axes:
        return bases
    for name, values in axes.items():  # after this, only a fork with a subagent_model can be refused
        axes[name] = [getattr(Policy(**{name: value}), name) for value in values]
    chosen, refusal = [], None
    for base, values in itertools.product(bases, itertools.product(*axes.values())):
        try:
            chosen.append(Policy(**(vars(base) | dict(zip(axes, values, strict=True)))))
        except LabError as error:
            refusal = error
    if refusal and not chosen:
        raise refusal
    return chosen


def _as_list(given: Any, name: str) -> list[Any]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        return [given]
    values = list(itertools.islice(given, MAX_POLICIES + 1))
    if not 0 < len(values) <= MAX_POLICIES:
        raise LabError(f"{name} must hold from 1 value up to the limit of {MAX_POLICIES:,}.")
    return values


def _unpriced_note(count: int) -> str:
    return f"{count:,} requests are on a model without a price." if count else ""


def _column(values: list[Any]) -> Any:
    """None stays None, so that a row's fields make its Policy again."""
    return pd.Series(values, dtype=object) if None in values else values


def _models_of(policy: Policy) -> tuple[Any, ...]:
    """The fields that decide which model takes a step."""
    return policy.model, policy.subagent_model, policy.strategy


class Sweeper:
    def __init__(self, replayer: Replayer, baseline: Policy) -> None:
        self._replayer, self._baseline = replayer, baseline

    def frame(self, policies: Sequence[Policy], ranges: bool) -> pd.DataFrame:
        replayer = self._replayer
        totals = self._central(policies, ranges)
        replayer.warn_of_idle_choices(policies, stacklevel=4)
        columns: dict[str, Any] = {"label": [policy.label for policy in policies]}
        columns |= {name: _column([getattr(policy, name) for policy in policies]) for name in FIELDS}
        columns |= {name: column for name, column in totals.items() if name not in _TOTAL_ENDS}
        if ranges:
            columns |= self._ranges(policies, totals, of_costs=True)
            columns["break_even_steps"] = self.break_evens(policies, totals)
        frame = pd.DataFrame(columns | {"basis": "simulated"})
        frame.attrs = {"prices_on": str(replayer.day), "prices": replayer.catalog.source}
        return frame

    def savings(self, policies: Sequence[Policy], ranges: bool) -> Totals:
        """The central totals and, with `ranges`, the range of each saving. It is faster than `frame`."""
        totals = self._central(policies, ranges)
        return totals | self._ranges(policies, totals, of_costs=False) if ranges else totals

    def _central(self, policies: Sequence[Policy], ranges: bool) -> Totals:
        steps = self._replayer.workload.steps.size
        if len(policies) * steps * (RUNS_FOR_RANGES if ranges else 1) > MAX_REPLAYED_STEPS:
            raise LabError(
                f"{len(policies):,} policies over {steps:,} steps are past the limit of "
                f"{MAX_REPLAYED_STEPS:,} replayed steps (ranges count {RUNS_FOR_RANGES} times). "
                "Try fewer policies or sessions."
            )
        return self.totals(policies, self._replayer.assumptions.central)

    def break_evens(self, policies: Sequence[Policy], central: Totals) -> Array:
        """NaN for a policy that leaves the models as the baseline has them."""
        moves = np.isfinite(central["assumed_steps"] + central["saving_usd"])
        rows = [n for n in np.flatnonzero(moves) if _models_of(policies[n]) != _models_of(self._baseline)]
        multiples = np.full(len(policies), np.nan)
        if rows:
            multiples[rows] = break_even_steps(self._replayer, [policies[n] for n in rows], self._baseline)
        return multiples

    def totals(self, policies: Sequence[Policy], values: Values) -> Totals:
        return next(self._totals_at(policies, [values]))

    def _totals_at(self, policies: Sequence[Policy], tried: Sequence[Values]) -> Iterator[Totals]:
        """For each set of values. The baseline is replayed as row 0, under the same ones."""
        policies = [self._baseline, *policies]
        at_once = max(REPLAYS_AT_ONCE // len(policies), 1)
        for some in (tried[start : start + at_once] for start in range(0, len(tried), at_once)):
            bills = self._replayer.bills_at(policies * len(some), [one for one in some for _ in policies])
            for values, own in zip(some, bills.reshape(len(some), -1), strict=True):
                yield self._totals(policies, own, values)

    def _totals(self, policies: Sequence[Policy], bills: Array, values: Values) -> Totals:
        constant = self._replayer.constant
        obstacles = [
            self._replayer.obstacle(policy, bill) for policy, bill in zip(policies, bills, strict=True)
        ]
        feasible = np.array([not obstacle for obstacle in obstacles])
        counts = {
            name: bills[name].astype(np.int64) + constant[name]
            for name in ("requests", "unpriced_requests", "tokens")
        }
        unpriced = bills["unpriced_turns"]
        # Work that moves to a model without a price would pass for a saving.
        has_cost = feasible & (unpriced <= unpriced[0]) & (bills["unpriced_requests"] < bills["requests"])
        dollars: Totals = {part: constant[part] + (bills[part] if part in DOLLARS else 0) for part in PARTS}
        dollars = {"cost_usd": sum(dollars.values()), **dollars}
        dollars["unlogged_usd"] = constant["unlogged_usd"] + bills["unlogged_usd"] * values.unlogged
        dollars["total_usd"] = dollars["cost_usd"] + dollars["unlogged_usd"]
        for end in ("low", "high"):
            factor = getattr(self._replayer.assumptions.ranges["unlogged"], end)
            unlogged = constant[f"unlogged_{end}_usd"] + bills["unlogged_usd"] * factor
            dollars[f"total_{end}_usd"] = dollars["cost_usd"] + unlogged
        dollars = {name: np.where(has_cost, figures, np.nan) for name, figures in dollars.items()}
        total = dollars["total_usd"]
        saving = np.where(unpriced == unpriced[0], total[0] - total, np.nan)
        reasons = [
            obstacle or f"{self._replayer.unfit(bill)} {_unpriced_note(count)}".strip()
            for obstacle, bill, count in zip(
                obstacles, bills, counts["unpriced_requests"].tolist(), strict=True
            )
        ]
        columns = {
            **dollars,
            "saving_usd": saving,
            "saving_share": saving / (total[0] or np.nan),
            **counts,
            "compactions": bills["compactions"].astype(np.int64),
            "seconds": np.where(feasible, bills["seconds"], np.nan),
            "agent_minutes": np.where(feasible, bills["agent_seconds"] / 60, np.nan),
            "peak_context_tokens": bills["peak_context_tokens"].astype(np.int64),
            "assumed_steps": bills["moved_turns"]
            / np.where(bills["moved_steps"], bills["moved_steps"], np.nan),
            "unfit_sessions": bills["unfit_sessions"].astype(np.int64),
            "feasible": feasible,
            "reason": np.array(reasons),
        }
        return {name: column[1:] for name, column in columns.items()}

    def _ranges(self, policies: Sequence[Policy], central: Totals, *, of_costs: bool) -> Totals:
        """A policy's cost has extremes of its own, so that its range is the same against any baseline."""
        assumptions, count = self._replayer.assumptions, len(policies)
        spread, middle = _Spread(central), assumptions.central

        def savings_then_costs(figures: Array, tried: Sequence[Values]) -> Array:
            rows, is_cost = figures % count, figures >= count
            distinct, place = np.unique(rows, return_inverse=True)
            others = self._totals_at([policies[n] for n in distinct], [one for one in tried if one != middle])
            found = []
            for values in tried:
                run = _take(central, rows) if values == middle else _take(next(others), place)
                spread.include_savings(rows[~is_cost], run["saving_usd"][~is_cost])
                spread.include_costs(rows[is_cost], _take(run, is_cost))
                # Negated, a cost mostly moves as its saving does, and the two then share their replays.
                found.append(np.where(is_cost, -run["total_low_usd"], run["saving_usd"]))
            return np.array(found)

        idle = self._idle(policies, central)
        found = ranges_of(savings_then_costs, 2 * count if of_costs else count, assumptions, idle)
        most = {"matters_most": np.where(np.isnan(central["saving_usd"]), "", found.matters_most[:count])}
        if not of_costs:
            return {end: spread.columns[end] for end in ("saving_low_usd", "saving_high_usd")} | most
        if self._replayer.workload.is_recorded:  # what happened is known
            unchanged = np.array([not policy.to_dict() for policy in policies])
            for end in ("cost_low_usd", "cost_high_usd"):
                spread.columns[end][unchanged] = central["cost_usd"][unchanged]
            for end in _TOTAL_ENDS:
                spread.columns[end][unchanged] = central[end][unchanged]
        return spread.columns | most

    def _idle(self, policies: Sequence[Policy], central: Totals) -> set[str]:
        """The assumptions that can touch none of these policies, and need no replay."""
        workload, everyone = self._replayer.workload, [self._baseline, *policies]
        idle = set.intersection(*(idle_assumptions(workload, one) for one in everyone))
        if np.isnan(central["assumed_steps"]).all() and _models_of(self._baseline) == _models_of(Policy()):
            idle |= {"steps", "tokenizer"}
        return idle


class _Spread:
    """The least and most seen. If a policy is infeasible in one run, its worst case has no figure."""

    def __init__(self, central: Totals) -> None:
        self.columns = {
            f"{name}_{end}_usd": central[f"{name}_usd"].copy()
            for name in ("cost", "saving")
            for end in ("low", "high")
        } | {end: central[end].copy() for end in _TOTAL_ENDS}

    def include_savings(self, rows: Array, savings: Array) -> None:
        self._include("saving_low_usd", rows, savings, np.minimum)
        self._include("saving_high_usd", rows, savings, np.fmax)

    def include_costs(self, rows: Array, run: Totals) -> None:
        self._include("cost_low_usd", rows, run["cost_usd"], np.fmin)
        self._include("cost_high_usd", rows, run["cost_usd"], np.maximum)
        self._include("total_low_usd", rows, run["total_low_usd"], np.fmin)
        self._include("total_high_usd", rows, run["total_high_usd"], np.maximum)

    def _include(self, name: str, rows: Array, figures: Array, keep: np.ufunc) -> None:
        known = self.columns[name][rows]
        self.columns[name][rows] = np.where(np.isnan(known), np.nan, keep(known, figures))


def _take(totals: Totals, rows: Array) -> Totals:
    return {name: column[rows] for name, column in totals.items()}
