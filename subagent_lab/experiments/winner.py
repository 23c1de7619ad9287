"""Which arm won, if any did. A winner has done all its runs, and beats every other arm by a test."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..text.ranking import TIE_SHARE
from ..text.ranking import verdict as why_cheapest
from ..text.words import count_of, format_usd, join_text, list_of, quoted_name
from . import intervals
from .arm_statistics import Arm, Pairing, arm_table, arms_of, level_for
from .design import Design
from .intervals import Units

SUSPECT_SHORTFALL = 1.28  # standard errors: chance alone gives a larger shortfall in success one time in ten
FIRST_TRY = 5  # units to suggest when one run shows no spread
MOST_SUGGESTED = 10_000

_CAUSES = {"failed": "ended in an error", "budget": "ran out of budget", "completed": "could not be judged"}


class Finding(NamedTuple):
    winner: str | None
    text: str


class Sample(NamedTuple):
    """An arm's mean cost and share of successes in each unit."""

    cost: Units
    success: Units


def succeeds_more(ours: Sample, theirs: Sample, level: float) -> Any:
    return intervals.rate_is_higher(ours.success, theirs.success, level)


def costs_less(ours: Sample, theirs: Sample, level: float) -> Any:
    """Failing is cheap, so an arm with fewer successes must also cost less per success.

    Even that does not do if its shortfall in success is hard to put down to chance.
    """
    is_cheaper = intervals.mean_is_lower(ours.cost, theirs.cost, level) & _is_beyond_a_tie(ours, theirs)
    shortfall = theirs.success - ours.success
    could_be_chance = shortfall.sum(-1) <= SUSPECT_SHORTFALL * np.sqrt((shortfall**2).sum(-1))
    per_success = intervals.mean_is_lower(intervals.per_success(*ours), intervals.per_success(*theirs), level)
    return is_cheaper & ((shortfall.sum(-1) <= 1e-9) | (could_be_chance & per_success))


def judge(runs: pd.DataFrame, design: Design) -> Finding:
    """An unfinished experiment is judged on the tasks and repeats that every arm has finished."""
    finished = runs[runs["finished"] | (runs["status"] == "failed")]
    whole = finished[finished.groupby(["task", "repeat"])["label"].transform("size") == len(design.arms)]
    if whole.empty:
        return Finding(None, "There is no winner yet: not every arm has finished a run.")
    winner, text = _judge(whole, design)
    if len(whole) < len(design.cells()):
        text = f"So far, over {count_of(len(whole) // len(design.arms), 'run')} of each arm: {text}"
    return Finding(winner, text)


def describe_failures(runs: pd.DataFrame, marked: "pd.Series[bool]") -> str:
    """What went wrong in the marked runs, by arm. It quotes no error, since one may hold a user's text."""
    labels: dict[str, list[object]] = {}
    sizes = runs["label"].value_counts()
    for label, own in runs[marked].groupby("label", sort=False):
        causes = own["status"].map(_CAUSES).fillna("stopped early").mask(own["done"], "failed the check")
        how = " or ".join(causes.unique())
        if sizes[label] > 1:
            how += f" in {len(own)} of {sizes[label]} runs"
        labels.setdefault(how, []).append(label)
    return "; ".join(f"{list_of(names)} {how}" for how, names in labels.items())


def _judge(runs: pd.DataFrame, design: Design) -> Finding:
    # A run that its budget stopped, or that no check judged, might have succeeded.
    runs = runs.assign(best_case=runs["success"] | (~runs["done"] & (runs["status"] != "failed")))
    arms = arms_of(runs, design)
    table = arm_table(arms, design)
    failed = runs["done"] & ~runs["success"]
    checks = f"Checks: {describe_failures(runs, failed)}." if failed.any() else ""
    rest = join_text(checks, _lower_bounds(table))
    eligible = [label for label, arm in arms.items() if arm.runs["done"].all() and arm.runs["success"].any()]
    if not eligible:
        why = "each has runs that are not done, or no success" if runs["success"].any() else "none succeeded"
        return Finding(None, join_text(f"No arm wins, since {why}.", rest))
    if len(arms) == 1:
        return Finding(None, join_text(why_cheapest(table), rest))
    per_success = table["cost_usd"] * table["runs"] / table["successes"]
    leader, *others = per_success[eligible].sort_values(kind="stable").index
    for label in others:  # if any arm beats all the others, it is the one left here
        leader = label if _way_to_win(arms[label], arms[leader]) else leader
    ways = {label: _way_to_win(arms[leader], arm) for label, arm in arms.items() if label != leader}
    if unbeaten := [label for label, way in ways.items() if not way]:
        return Finding(None, join_text(_why_no_winner(leader, unbeaten, arms, table), rest))
    return Finding(leader, join_text(_why_it_wins(leader, ways, arms, table), rest))


def _samples(ours: Arm, theirs: Arm) -> tuple[Sample, Sample]:
    first, second = (Sample(arm.by_unit("cost_usd"), arm.by_unit("best_case")) for arm in (ours, theirs))
    return first, second


def _is_beyond_a_tie(ours: Sample, theirs: Sample) -> Any:
    return ours.cost.mean(-1) < (1 - TIE_SHARE) * theirs.cost.mean(-1)


def _way_to_win(arm: Arm, rival: Arm) -> str:
    """What `arm` beats `rival` on: "success", "cost", or "" for nothing."""
    ours, theirs = _samples(arm, rival)
    if arm.is_exact and rival.is_exact:
        lead = ours.success[0] - theirs.success[0]
        on_success, on_cost = lead > 0, lead == 0 and _is_beyond_a_tie(ours, theirs)
    else:
        level = level_for(len(arm.design.arms))
        on_success, on_cost = succeeds_more(ours, theirs, level), costs_less(ours, theirs, level)
    if on_success:
        return "success"
    return "cost" if on_cost else ""


def _why_it_wins(winner: str, ways: dict[str, str], arms: dict[str, Arm], table: pd.DataFrame) -> str:
    name, cost = quoted_name(winner), format_usd(table["cost_usd"][winner])
    by_cost = [label for label, way in ways.items() if way == "cost"]
    by_success = [label for label, way in ways.items() if way == "success"]
    uncut = table.loc[[label for label in by_cost if not arms[label].bound()], "cost_usd"]
    sentences = []
    if by_success:
        sentences.append(f"{name} wins, at {cost} a run: it succeeds more often than {list_of(by_success)}.")
    if by_cost and (by_success or uncut.empty):
        opening = "It" if by_success else f"{name} wins, at {cost} a run: it"
        sentences.append(f"{opening} costs less than {list_of(by_cost)}.")
    elif by_cost:
        sentences.append(why_cheapest(table.loc[[winner, *uncut.index]]))
    if not uncut.empty:
        runner_up = str(uncut.idxmin())
        pairs = Pairing(arms[runner_up], arms[winner])
        if not math.isnan(pairs.cost.low):
            sentences.append(f"Its lead over {quoted_name(runner_up)} is {_span(pairs)}.")
    has_failures = any(not arms[one].runs["success"].all() for one in (winner, *by_cost))
    if by_cost and has_failures and not arms[winner].is_exact:
        sentences.append(f"Its success rate is not distinguishable from that of {list_of(by_cost)}.")
    return join_text(*sentences)


def _why_no_winner(leader: str, unbeaten: list[str], arms: dict[str, Arm], table: pd.DataFrame) -> str:
    if table.loc[[leader, *unbeaten], "cost_usd"].isna().any():
        return why_cheapest(table.loc[[leader, *unbeaten]])
    arm, level = arms[leader], level_for(len(arms))
    needed = {label: _units_to_settle(*_samples(arm, arms[label]), level) for label in unbeaten}
    label = max(needed, key=needed.__getitem__)
    pairs, names = Pairing(arms[label], arm), list_of([leader, label])
    if arms[label].bound() and (pairs.is_exact or (arm.units > 1 and math.isinf(needed[label]))):
        return f"There is no winner: {names} cannot be ranked."
    successes = table["successes"]
    is_steady = pairs.is_exact or (arm.units > 1 and math.isnan(pairs.cost.low))
    ours, theirs = _samples(arm, arms[label])
    is_tie = not (_is_beyond_a_tie(ours, theirs) or _is_beyond_a_tie(theirs, ours))
    # More runs cannot turn a difference that is certain, but too small to count, into a win.
    if is_tie and (is_steady or pairs.tells_apart) and successes[leader] == successes[label]:
        unsettled = [one for one in unbeaten if _is_beyond_a_tie(*_samples(arm, arms[one]))]
        ranked = table[(successes == successes[leader]) & (table["cost_bound"] == "")]
        return why_cheapest(table.loc[[leader, label]] if unsettled else ranked)
    seen = []
    if pairs.cost.value >= 0:
        seen.append(f"cost less by {_span(pairs)}")
    elif pairs.cost.value < 0:  # it is NaN where runs that were cut short leave it open
        seen.append(f"cost more by {_span(Pairing(arm, arms[label]))}")
    if successes[leader] != successes[label]:
        seen.append(
            f"succeeded in {successes[leader]} of {count_of(arm.size, 'run')} against {successes[label]}"
        )
    is_cheaper = pairs.tells_apart and pairs.cost.value > 0
    extent = "in success " if is_cheaper and successes[leader] < successes[label] else ""
    size = count_of(arm.units, arm.unit)
    opening = f"There is no winner. {names} are not distinguishable {extent}at {size}"
    opening += f": {quoted_name(leader)} {', and '.join(seen)}." if seen else "."
    return f"{opening} {_advice(arm, needed[label], len(arms))}"


def _units_to_settle(ours: Sample, theirs: Sample, level: float) -> float:
    """The fewest units that would give a winner in either way, if what was seen is so."""
    wins, savings = ours.success - theirs.success, [theirs.cost - ours.cost]
    if wins.sum() < 0:
        savings.append(intervals.per_success(*theirs) - intervals.per_success(*ours))
    by_cost = max(intervals.units_to_tell(gaps, level) if gaps.sum() > 0 else math.inf for gaps in savings)
    if -wins.mean() * math.sqrt(min(by_cost, MOST_SUGGESTED)) > SUSPECT_SHORTFALL * np.sqrt(np.mean(wins**2)):
        by_cost = math.inf  # by then, its shortfall in success would rule out a win on cost
    if not _is_beyond_a_tie(ours, theirs):
        by_cost = math.inf
    by_success = intervals.units_to_tell(wins, level, of_rates=True) if wins.sum() else math.inf
    return min((count for count in (by_cost, by_success) if not math.isnan(count)), default=math.inf)


def _advice(arm: Arm, needed: float, arms: int) -> str:
    if arm.units > 1 and needed > MOST_SUGGESTED:
        return f"Not even {MOST_SUGGESTED:,} {arm.unit}s would settle a difference that small."
    units = FIRST_TRY if arm.units < 2 else int(needed)
    runs = count_of((units - arm.units) * arm.runs_in_unit * arms, "more run")
    if arm.units < 2:
        return f"One {arm.unit} shows no spread, so start with {runs} ({units} {arm.unit}s in all)."
    return f"About {runs} ({units:,} {arm.unit}s in all) would settle a difference of that size."


def _span(pairs: Pairing) -> str:
    gap = pairs.cost
    kind = "approximate 95% interval" if pairs.ours.units < intervals.APPROXIMATE_BELOW else "95% interval"
    interval = "" if math.isnan(gap.low) else f" ({kind}: {format_usd(gap.low)} to {format_usd(gap.high)})"
    return f"{'at least ' if pairs.bound else ''}{format_usd(gap.value)} a run{interval}"


def _lower_bounds(arms: pd.DataFrame) -> str:
    costs = arms.loc[arms["cost_bound"] != "", "cost_usd"].dropna()
    bounds = [f"{quoted_name(label)} costs at least {format_usd(cost)}" for label, cost in costs.items()]
    return f"Cut short: {'; '.join(bounds)}." if bounds else ""
