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
            _, self._central = self._replay_both(self._cases, [self._replayer.assumptions.central])
        return self._central

    @cached_property
    def possible(self) -> Array:
        fits = (self.changed["failure"] == FEASIBLE) | (self.recorded["failure"] != FEASIBLE)
        return np.asarray(fits & (self.changed["unpriced_turns"] == self.recorded["unpriced_turns"]))

    @property
    def case_usd(self) -> Array:
        """How much more each case costs, at the central assumptions."""
        changed, recorded = self._replayer.total_usd(
            self._central_bills(), self._replayer.assumptions.central
        )
        return np.asarray(changed - recorded)

    def _figures(self, questions: Array, values: Sequence[Values]) -> Array:
        chosen = np.flatnonzero(np.isin(self.question, questions))
        extra, bills = self._replay_both([self._cases[n] for n in chosen], values)
        if self._central is None:
            self._central = bills
        weight, question = (self._weight * self.possible)[chosen], self.question[chosen]
        return np.array(
            [np.bincount(question, row * weight, self._questions)[questions] for row in extra], float
        )

    def _replay_both(self, cases: Sequence[Case], values: Sequence[Values]) -> tuple[Array, Array]:
        """Each case's extra dollars by set of values, and its changed and recorded bills at the first set."""
        dollars, bills = self._replay(
            [*cases, *(Case(NONE, case.agents, _AS_RECORDED) for case in cases)], values
        )
        return dollars[:, : len(cases)] - dollars[:, len(cases) :], bills.reshape(2, len(cases))

    def _replay(self, asked: Sequence[Case], values: Sequence[Values]) -> tuple[Array, Array]:
        """Many cases are the same replay, such as a session's only run, its role and all its runs."""
        keys = [(id(case.policy), case.agents.tobytes(), case.may_move.tobytes()) for case in asked]
        distinct = dict(zip(keys, asked, strict=True))
        cases, number = list(distinct.values()), {key: n for n, key in enumerate(distinct)}
        dollars, first = np.zeros((len(values), len(cases))), np.zeros(len(cases), BILL)
        for batch in self._batches(cases):
            replayer = copy(self._replayer)  # it keeps the prices that it has looked up
            replayer.workload = self._workload_of([cases[n] for n in batch])
            bills = replayer.bills_at([cases[batch[0]].policy] * len(values), values, by_session=True).T
            dollars[:, batch], first[batch] = list(map(replayer.total_usd, bills, values)), bills[0]
        places = [number[key] for key in keys]
        return dollars[:, places], first[places]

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
        return replace(work, agents=agents, steps=steps, kept_steps=0)  # each layout is used once

    @cached_property
    def _pauses(self) -> Array:
        """By step, the time since its agent's last response, waiting included."""
        replayer = copy(self._replayer)
        replayer.workload = replace(replayer.workload)  # so that the layout of the whole is not kept
        rows = replayer.play(_AS_RECORDED).rows
        rows = rows[rows["purpose"] == TURN]
        pauses = np.zeros(self._replayer.workload.steps.size)
        pauses[rows["step"][1:]] = rows["time"][1:] - (rows["time"] + rows["seconds"])[:-1]
        return pauses


def _awaited_reports(workload: WorkloadTables) -> Array:
    """By step, how many reports it waits for."""
    return np.bincount(workload.agents["join"][workload.agents["waits"]], minlength=workload.steps.size)
