"""A row for each arm, with its intervals and its differences from the baseline.

With several tasks, the task is the unit: its repeats are averaged first. With one task, the repeat is.
"""

import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ..policy import Policy
from ..text.words import join_text
from . import intervals
from .design import Design
from .intervals import Interval, Units
from .run_table import PARTS

MEASURES = (
    "cost_usd",
    "seconds",
    "agent_minutes",
    "peak_context_tokens",
    "peak_main_context_tokens",
    "cached_share",
)
AT_LEAST, AT_MOST, UNKNOWN = "at least", "at most", "unknown"
_TIMES = ("seconds", "agent_minutes")
# A run without a score leaves the mean empty, since leaving it out would favour the arm.
_AVERAGED = (*PARTS, "requests", "subagents", "compactions", "score")


def ends(measure: str) -> tuple[str, str]:
    """The columns that hold a measure's interval: `cost_low_usd` and `cost_high_usd`, or `seconds_low`."""
    stem, _, unit = measure.rpartition("_")
    if unit in ("usd", "tokens"):
        return f"{stem}_low_{unit}", f"{stem}_high_{unit}"
    return f"{measure}_low", f"{measure}_high"


def with_bound(bound: str, figure: str) -> str:
    """A figure as it must read, given the summary's `cost_bound`, `seconds_bound` or `difference_bound`."""
    if bound == UNKNOWN:
        return UNKNOWN
    return join_text(bound, figure) if figure else ""


def level_for(arms: int) -> float:
    """The one-sided level of each test. Any arm could win, on cost or on success, so all share the 5%."""
    return intervals.ERROR_RATE / (2 * max(arms, 2))


class Arm:
    """One arm's runs, as arrays: pandas would take seconds over hundreds of tasks or arms."""

    def __init__(self, runs: dict[str, Any], design: Design) -> None:
        self.runs, self.size, self.design = runs, len(runs["task"]), design
        self.unit = design.unit
        self._groups = np.unique(runs[self.unit], return_inverse=True)[1]
        self._sizes = np.bincount(self._groups)
        self.units, self.runs_in_unit = len(self._sizes), min(self._sizes.tolist(), default=1)
        outcomes = Counter(zip(np.nan_to_num(runs["cost_usd"].round(10)), runs["success"], strict=True))
        could_vary = self.size == 1 and any(task.seeded for task in design.tasks.values())
        # One emulated task that comes out the same every time has no uncertainty to show.
        is_constant = self.unit == "repeat" and len(outcomes) == 1 and not could_vary
        self.is_exact = design.basis == "emulated" and is_constant

    @property
    def is_cut(self) -> Any:
        """Whether each run ended before its work did."""
        return self.runs["status"] != "completed"

    def take(self, rows: Any) -> "Arm":
        return Arm({name: column[rows] for name, column in self.runs.items()}, self.design)

    def with_checks(self) -> "Arm":
        """The runs of the tasks that have a check. Only they say how often the arm succeeds."""
        has_check = np.array([self.design.tasks[task].checked for task in self.runs["task"]], bool)
        return self if has_check.all() else self.take(has_check)

    def by_unit(self, column: str) -> Units:
        values: Units = np.bincount(self._groups, self.runs[column].astype(float)) / self._sizes
        return values

    def per_success(self) -> Units:
        return intervals.per_success(self.by_unit("cost_usd"), self.by_unit("success"))

    def mean(self, column: str) -> Interval:
        """A bound has no interval: the spread would be the budget's, not the strategy's."""
        mean = intervals.mean_interval(self.by_unit(column))
        if bound := self.bound(column):
            return Interval(math.nan if bound == UNKNOWN else mean.value)
        return mean

    def bound(self, column: str = "cost_usd") -> str:
        """How the runs' figure stands to the strategy's own: "" if it is that, or the words to put first."""
        is_cut = self.is_cut.any()
        if column in _TIMES and self.runs["waited"].any():
            return UNKNOWN if is_cut else AT_MOST
        if not is_cut:
            return ""
        return UNKNOWN if column == "cached_share" else AT_LEAST


class Pairing:
    """Two arms side by side, over the runs that both have made."""

    def __init__(self, ours: Arm, theirs: Arm) -> None:
        places = [zip(arm.runs["task"], arm.runs["repeat"], strict=True) for arm in (ours, theirs)]
        their_rows = {place: row for row, place in enumerate(places[1])}
        pairs = [(row, their_rows[place]) for row, place in enumerate(places[0]) if place in their_rows]
        rows = np.array(pairs, int).reshape(-1, 2).T
        self.ours, self.theirs = ours.take(rows[0]), theirs.take(rows[1])
        self.is_exact, self.level = ours.is_exact and theirs.is_exact, level_for(len(ours.design.arms))
        costs = self.by_unit("cost_usd")
        self.cost, self.bound = intervals.difference_interval(*costs), ""
        cheaper, costlier = costs[::-1] if self.cost.value > 0 else costs
        if self.is_exact:
            self.tells_apart = bool(abs(self.cost.value) > 1e-10)
        else:
            self.tells_apart = bool(intervals.mean_is_lower(cheaper, costlier, self.level))
        if self.ours.bound() or self.theirs.bound():
            self._keep_what_the_bound_decides()

    def by_unit(self, column: str) -> tuple[Units, Units]:
        return self.ours.by_unit(column), self.theirs.by_unit(column)

    def difference(self, column: str) -> Interval:
        if column == "cost_usd":
            return self.cost
        if self.ours.bound(column) or self.theirs.bound(column):
            return Interval(math.nan)
        return intervals.difference_interval(*self.by_unit(column))

    def success_difference(self) -> Interval:
        if not self.ours.size:
            return Interval(math.nan)
        gap = intervals.rate_difference_interval(*self.by_unit("success"), self.ours.runs_in_unit)
        return Interval(gap.value) if self.is_exact or self.ours.units < 2 else gap

    def per_success_difference(self) -> Interval:
        if not self.ours.size or self.ours.bound() or self.theirs.bound():
            return Interval(math.nan)
        (costs, base_costs), (rates, base_rates) = self.by_unit("cost_usd"), self.by_unit("success")
        return intervals.per_success_interval(costs, rates, base_costs, base_rates)

    def _keep_what_the_bound_decides(self) -> None:
        """An arm that was cut short can only be shown to cost more, and only than one that was not."""
        cheaper = self.theirs if self.cost.value > 0 else self.ours
        self.tells_apart = self.tells_apart and not cheaper.bound()
        self.cost = Interval(self.cost.value if self.tells_apart else math.nan)
        if self.tells_apart:
            self.bound = AT_LEAST if self.ours.bound() else AT_MOST


def arms_of(runs: pd.DataFrame, design: Design) -> dict[str, Arm]:
    columns = {str(name): column.to_numpy() for name, column in runs.items()}
    rows = runs.groupby("label").indices
    return {
        label: Arm({name: column[rows.get(label, [])] for name, column in columns.items()}, design)
        for label in design.arms
    }


def arm_table(arms: dict[str, Arm], design: Design) -> pd.DataFrame:
    """Means over repeats, each task weighing the same. Runs that were cut short stay in, as bounds."""
    rows = [
        _figures(arm) | _against(arm, arms[design.baseline]) | vars(Policy.of(design.arms[label]))
        for label, arm in arms.items()
    ]
    table = pd.DataFrame(rows, pd.Index(list(arms), name="label"))
    return table.assign(distinguishable=table["distinguishable"].astype("boolean"))


def difference_table(arms: dict[str, Arm], design: Design) -> pd.DataFrame:
    """The paired differences in cost, whose mean is the summary's."""
    baseline, rows = arms[design.baseline], list[tuple[Any, ...]]()
    for label, arm in arms.items():
        if arm is not baseline:
            pairs = Pairing(arm, baseline)
            units, cut = pairs.ours.runs[arm.unit], pairs.ours.is_cut | pairs.theirs.is_cut
            gaps, cut_units = np.subtract(*pairs.by_unit("cost_usd")), set(units[cut])
            rows += [
                (one, label, gap, one in cut_units) for one, gap in zip(np.unique(units), gaps, strict=True)
            ]
    return pd.DataFrame(rows, columns=[baseline.unit, "label", "difference_usd", "cut_short"])


def _figures(arm: Arm) -> dict[str, Any]:
    means = {name: arm.mean(name) for name in MEASURES}
    if means["cached_share"].high > 1:
        means["cached_share"] = means["cached_share"]._replace(high=1.0)
    rate = per_success = Interval(math.nan)
    if (checked := arm.with_checks()).size:
        rate = intervals.rate_interval(checked.by_unit("success"), checked.runs_in_unit)
        if arm.is_exact:
            rate = Interval(rate.value)
        if not arm.bound():  # for an arm that was cut short, both terms are too low, so the ratio is no bound
            per_success = intervals.mean_interval(checked.per_success())
    if arm.bound():
        kind = "none: cut short"
    elif arm.is_exact or arm.units < 2:
        kind = "none: deterministic" if arm.is_exact else f"none: too few {arm.unit}s"
    else:
        kind = "95%, approximate" if arm.units < intervals.APPROXIMATE_BELOW else "95%"
    estimates = {"cost_usd": means["cost_usd"], "success_rate": rate, "cost_per_success_usd": per_success}
    averaged = [name for name in _AVERAGED if name in arm.runs]
    return {
        "runs": arm.size,
        "checked_runs": checked.size,
        "completed": int((arm.runs["status"] == "completed").sum()),
        "successes": int(arm.runs["success"].sum()),
        **_columns(estimates | means),
        **{name: float(arm.by_unit(name).mean()) if arm.size else math.nan for name in averaged},
        "unpriced_requests": int(arm.runs["unpriced_requests"].sum()),
        "basis": arm.design.basis,
        "interval": kind,
        "cost_bound": arm.bound(),
        "seconds_bound": arm.bound("seconds"),
    }


def _against(arm: Arm, baseline: Arm) -> dict[str, Any]:
    pairs, checked = Pairing(arm, baseline), Pairing(arm.with_checks(), baseline.with_checks())
    gaps = {f"difference_{name.removeprefix('cost_')}": pairs.difference(name) for name in MEASURES}
    success = checked.success_difference()
    gaps["difference_success_rate"] = Interval(success.value) if arm is baseline else success
    gaps["difference_per_success_usd"] = checked.per_success_difference()
    told = None if arm is baseline or math.isnan(pairs.cost.value) else pairs.tells_apart
    needed = {"repeats_to_tell": math.nan, "tasks_to_tell": math.nan}
    if told is False:
        ours, theirs = pairs.by_unit("cost_usd")
        needed[f"{arm.unit}s_to_tell"] = intervals.units_to_tell(ours - theirs, pairs.level)
    return _columns(gaps) | {"difference_bound": pairs.bound, "distinguishable": told} | needed


def _columns(estimates: dict[str, Interval]) -> dict[str, float]:
    return {
        column: float(number)
        for name, interval in estimates.items()
        for column, number in zip((name, *ends(name)), interval, strict=True)
    }
