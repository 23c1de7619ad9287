"""Subtasks replayed under another strategy: each alone, those of each role together, and all together."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...ledger import MAIN
from ...policy import Policy
from ...simulation.assumptions import Assumptions
from ...simulation.dtypes import FEASIBLE, NONE, Array
from ...simulation.excerpts import session_agents
from ...simulation.replay import Replayer
from ...simulation.studies.result import ASSUMPTION_NAMES
from ...simulation.studies.study import ROUNDING_USD
from ...simulation.workload_tables import WorkloadTables
from ..whatifs import Case, WhatIfs

SAVES = "saves"
COSTS_MORE = "costs more"
CANNOT_TELL = "cannot tell"
SAME = "no difference"
NOT_JUDGED = "not judged"
TIMING = "compaction_timing"
DOUBTS = ASSUMPTION_NAMES | {TIMING: "when the parent compacts"}  # by the value of `matters_most`
# In a session with more runs than this, a run is replayed with only the runs near it, so that the time
# does not grow with the square of their number. Runs affect each other through a cache that lasts minutes.
RUNS_AT_ONCE = 24
_MARGIN = RUNS_AT_ONCE // 4
WITHOUT_MISSES = "saving_without_misses_usd"


class Savings(NamedTuple):
    """What delegating saves against working inline."""

    each: pd.DataFrame  # by row of the workload's agents
    by_role: pd.DataFrame
    together: pd.Series
    left_out: int  # sessions whose subtasks cannot all move, and that `together` leaves out


def savings_of(
    replayer: Replayer, chosen: Array, strategy: str, *, in_full: Array = True, only_together: bool = False
) -> Savings:
    """`chosen` are rows of the workload's agents, and `strategy` is the one that they did not run under.

    `in_full` marks those of them whose own savings need a range and a verdict, which take most of the time.
    """
    workload, policy = replayer.workload, Policy(strategy=strategy)
    role, roles = workload.agents["role"][chosen].factorize()
    sessions, session = session_agents(workload), workload.agents["session"][chosen]
    alone, by_role, together = [], [], []
    top = _top_runs(workload)
    for own in np.split(np.arange(len(chosen)), np.flatnonzero(np.diff(session)) + 1) if len(chosen) else ():
        agents = sessions[session[own[0]]]
        near = _near(agents, top, chosen[own])
        alone += [Case(n, part, policy, chosen[[n]]) for n, part in zip(own, near, strict=True)]
        for code in np.unique(role[own]):
            by_role.append(Case(len(chosen) + code, agents, policy, chosen[own[role[own] == code]]))
        together.append(Case(len(chosen) + len(roles), agents, policy, chosen[own]))
    cases = together if only_together else [*alone, *by_role, *together]
    count = len(chosen) + len(roles) + 1
    found = ranged = WhatIfs(replayer, cases, count)
    has_range = np.ones(count, bool)
    has_range[: len(chosen)] = in_full
    if not has_range.all():
        ranged = WhatIfs(replayer, [case for case in cases if has_range[case.question]], count)

    extra, question = ranged.extra_usd, found.question
    is_answered = np.bincount(question, found.possible, count) > 0
    sign = np.where(is_answered, 1 if strategy == "inline" else -1, np.nan)
    central = sign * np.bincount(question, found.case_usd * found.possible, count)
    low, high = np.where(has_range, np.sort([sign * extra.low, sign * extra.high], axis=0), np.nan)

    # Inline work can bring a compaction forward, and so make all that follows cheaper. A smaller window
    # would do the same, so the range of a loss reaches to what it is without that.
    is_loss = (central < 0) & has_range & (strategy == "inline")
    losses = [
        case
        for case, possible in zip(cases, found.possible, strict=True)
        if possible and is_loss[case.question]
    ]
    unmoved = central + _timing_usd(replayer, losses, count)
    most = np.where(unmoved - high > high - low + ROUNDING_USD, TIMING, extra.matters_most)
    high = np.maximum(high, unmoved)
    compactions = (found.changed["compactions"] - found.recorded["compactions"]) * found.possible
    avoided = np.nan_to_num(sign * np.bincount(question, compactions, count))
    from_misses = _misses_usd(replayer, cases, found, (central > 0) & has_range & (strategy == "inline"))
    frame = pd.DataFrame(
        {
            "saving_usd": central,
            "saving_low_usd": low,
            "saving_high_usd": high,
            "verdict": np.where(has_range | ~is_answered, verdicts(low, high), ""),
            "matters_most": most,
            WITHOUT_MISSES: central - from_misses,
            "compacts_sooner": unmoved > central + ROUNDING_USD,
            "compactions_avoided": avoided.astype(int),
        }
    )
    fits = np.bincount(question, found.changed["failure"] != FEASIBLE, count) == 0
    each = frame.assign(fits=fits)[: len(chosen)]
    left_out = int((~found.possible[question == count - 1]).sum())
    return Savings(
        each.set_axis(chosen), frame[len(chosen) : -1].set_axis(list(roles)), frame.iloc[-1], left_out
    )


def _timing_usd(replayer: Replayer, cases: list[Case], count: int) -> Array:
    """How much each answer rises if agents compact where they did, and nowhere else."""
    work, totals = replayer.workload, []
    for window in (work.agents["window"], np.full(work.agents.size, np.inf)):
        other = copy(replayer)
        other.workload = replace(work, agents=work.agents.assign(window=window))
        # With other steps, an agent would still compact when its model's context is full.
        other.assumptions = Assumptions(steps=1).over(replayer.assumptions)
        found = WhatIfs(other, cases, count)
        totals.append(np.bincount(found.question, found.case_usd, count))
    return totals[1] - totals[0]


def _misses_usd(replayer: Replayer, cases: list[Case], found: WhatIfs, is_asked: Array) -> Array:
    """How much each answer falls if parents miss their cache only where an entry expired or was replaced."""
    work, count = replayer.workload, len(is_asked)
    agents, steps = work.agents, work.steps
    is_parent = np.isin(np.arange(agents.size), agents["parent"])
    missed = steps["forced_miss"] & np.repeat(is_parent, agents["end"] - agents["first"])
    has_missed = np.logical_or.reduceat(missed, agents["first"])
    asked = np.flatnonzero(found.possible & is_asked[found.question]).tolist()
    asked = [n for n in asked if has_missed[cases[n].agents].any()]
    other = copy(replayer)
    other.workload = replace(work, steps=steps.assign(forced_miss=steps["forced_miss"] & ~missed))
    without = WhatIfs(other, [cases[n] for n in asked], count)
    return np.bincount(without.question, found.case_usd[asked] - without.case_usd, count)


def verdicts(low: Array, high: Array) -> Array:
    is_zero = (np.abs(low) <= ROUNDING_USD) & (np.abs(high) <= ROUNDING_USD)
    conditions = [np.isnan(low), is_zero, low > 0, high < 0]
    return np.select(conditions, [NOT_JUDGED, SAME, SAVES, COSTS_MORE], CANNOT_TELL)


def _top_runs(workload: WorkloadTables) -> Array:
    """By agent, the outermost subagent run that it belongs to, or NONE in the main conversation."""
    parent, is_run = workload.agents["parent"], ~np.isin(workload.kinds, [MAIN, "inline"])
    ancestor = np.arange(len(parent))
    top = np.full(len(parent), NONE)
    while (exists := ancestor != NONE).any():
        top = np.where(exists & is_run[ancestor], ancestor, top)
        ancestor = np.where(exists, parent[ancestor], NONE)
    return top


def _near(agents: Array, top: Array, chosen: Array) -> Iterator[Array]:
    """For each chosen agent, the agents of its session to replay it with."""
    runs = agents[top[agents] == agents]
    if len(runs) <= RUNS_AT_ONCE:
        yield from [agents] * len(chosen)
        return
    place, stride = np.searchsorted(runs, top[agents]), RUNS_AT_ONCE - 2 * _MARGIN
    for own in place[chosen - agents[0]]:
        start = own - own % stride - _MARGIN
        yield agents[(top[agents] == NONE) | ((start <= place) & (place < start + RUNS_AT_ONCE))]
