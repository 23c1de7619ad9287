"""Many what-ifs at once, each on its own part of a workload. Each answer is a change in the bill."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..ledger import Ledger
from ..policy import Policy
from ..simulation import Workload, simulate
from ..simulation.assumptions import Values
from ..simulation.dtypes import BILL, FEASIBLE, NONE, TURN, Array
from ..simulation.excerpts import excerpt
from ..simulation.ranges import Ranges, ranges_of
from ..simulation.replay import Replayer
from ..simulation.workload import ledger_of
from ..simulation.workload_tables import WorkloadTables

STEPS_AT_ONCE = 30_000  # bounds the memory, and is faster than more
_AS_RECORDED = Policy()


def recorded_ledger(source: Any) -> Ledger:
    """The ledger of a run or a comparison. A workload is simulated as it is."""
    return simulate(source) if isinstance(source, Workload) else ledger_of(source)


class Case(NamedTuple):
    """One session, or part of one, under a policy. A question's answer is the sum over its cases."""

    question: int
    agents: Array  # rows of the workload's agents, as `excerpt` takes them
    policy: Policy
    moved: Array | None = None  # the only agents whose strategy may change
    weight: float = 1.0

    @property
    def may_move(self) -> Array:
        return self.agents if self.moved is None else self.moved


class WhatIfs:
    """`extra_usd` has, for each question, how much more its cases cost than their work as it was recorded.

    By case, `recorded` and `changed` are the two bills at the central assumptions. A case counts as nothing
    if it is not `possible`: it does not fit a context, or moves work to or from a model without a price.
    """

    def __init__(self, replayer: Replayer, cases: Sequence[Case], questions: int) -> None:
        self._replayer, self._cases, self._questions = replayer, cases, questions
        self.question = np.array([case.question for case in cases], np.int64)
        self._weight = np.array([case.weight for case in cases])
        self._central: Array | None = None

    @cached_property
    def extra_usd(self) -> Ranges:
        return ranges_of(self._figures, self._questions, self._replayer.assumptions)

    @property
    def changed(self) -> Array:
        return self._central_bills()[0]

    @property
    def recorded(self) -> Array:
        return self._central_bills()[1]

    def _central_bills(self) -> Array:
        """They come free with `extra_usd`, so ask for that first if both are wanted."""
        if self._central is None:
            self._central = self._both_bills(self._cases, [self._replayer.assumptions.central])[:, 0]
        return self._central

    @cached_property
    def possible(self) -> Array:
        fits = (self.changed["failure"] == FEASIBLE) | (self.recorded["failure"] != FEASIBLE)
        return np.asarray(fits & (self.changed["unpriced_turns"] == self.recorded["unpriced_turns"]))

    @property
    def case_usd(self) -> Array:
        """How much more each case costs, at the central assumptions."""
        return self._extra(self.changed, self.recorded, self._replayer.assumptions.central)

    def _extra(self, changed: Array, recorded: Array, values: Values) -> Array:
        return self._replayer.total_usd(changed, values) - self._replayer.total_usd(recorded, values)

    def _figures(self, questions: Array, values: Sequence[Values]) -> Array:
        chosen = np.flatnonzero(np.isin(self.question, questions))
        changed, recorded = bills = self._both_bills([self._cases[n] for n in chosen], values)
        if self._central is None:
            self._central = bills[:, 0].copy()
        weight, question = (self._weight * self.possible)[chosen], self.question[chosen]
        extra = map(self._extra, changed, recorded, values)
        return np.array(
            [np.bincount(question, row * weight, self._questions)[questions] for row in extra], float
        )

    def _both_bills(self, cases: Sequence[Case], values: Sequence[Values]) -> Array:
        """Changed and recorded, by set of values and by case."""
        bills = self._bills([*cases, *(Case(NONE, case.agents, _AS_RECORDED) for case in cases)], values)
        return bills.reshape(len(values), 2, len(cases)).swapaxes(0, 1)

    def _bills(self, asked: Sequence[Case], values: Sequence[Values]) -> Array:
        """Many cases are the same replay, such as a session's only run, its role and all its runs."""
        keys = [(id(case.policy), case.agents.tobytes(), case.may_move.tobytes()) for case in asked]
        distinct = dict(zip(keys, asked, strict=True))
        cases, number = list(distinct.values()), {key: n for n, key in enumerate(distinct)}
        bills = np.zeros((len(values), len(cases)), BILL)
        for batch in self._batches(cases):
            replayer = copy(self._replayer)  # it keeps the prices that it has looked up
            replayer.workload = self._workload_of([cases[n] for n in batch])
            policies = [cases[batch[0]].policy] * len(values)
            bills[:, batch] = replayer.bills_at(policies, values, by_session=True).T
        return bills[:, [number[key] for key in keys]]

    def _batches(self, cases: Sequence[Case]) -> Iterator[Array]:
        agents, alike = self._replayer.workload.agents, defaultdict(list)
        lengths = agents["end"] - agents["first"]
        for n, case in enumerate(cases):
            alike[id(case.policy)].append(n)
        for group in alike.values():
            batch = np.cumsum([lengths[cases[n].agents].sum() for n in group]) // STEPS_AT_ONCE
            yield from np.split(np.array(group), np.flatnonzero(np.diff(batch)) + 1)

    def _workload_of(self, cases: Sequence[Case]) -> WorkloadTables:
        whole = self._replayer.workload
        work = excerpt(whole, [case.agents for case in cases])
        agents, steps, size = work.agents, work.steps, whole.agents.size
        rows = np.concatenate([case.agents for case in cases])
        moved = [n * size + case.may_move for n, case in enumerate(cases)]
        agents = agents.assign(
            movable=agents["movable"] & np.isin(agents["session"] * size + rows, np.concatenate(moved))
        )
        # Where a parent waited for an agent that is left out, it pauses for as long as it did.
        source = np.arange(steps.size) + np.repeat(
            whole.agents["first"][rows] - agents["first"], agents["end"] - agents["first"]
        )
        if (lacks := _awaited_reports(work) < _awaited_reports(whole)[source]).any():
            steps = steps.assign(gap=np.where(lacks, self._pauses[source], steps["gap"]))
            agents["waits"] = agents["waits"] & ~lacks[agents["join"]]
        return replace(work, agents=agents, steps=steps)

    @cached_property
    def _pauses(self) -> Array:
        """By step, the time since its agent's last response, waiting included."""
        rows = self._replayer.play(_AS_RECORDED).rows
        rows = rows[rows["purpose"] == TURN]
        pauses = np.zeros(self._replayer.workload.steps.size)
        pauses[rows["step"][1:]] = rows["time"][1:] - (rows["time"] + rows["seconds"])[:-1]
        return pauses


def _awaited_reports(workload: WorkloadTables) -> Array:
    """By step, how many reports it waits for."""
    return np.bincount(workload.agents["join"][workload.agents["waits"]], minlength=workload.steps.size)
