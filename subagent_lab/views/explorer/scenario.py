"""What the controls say, and the simulator's answers to it. Recent answers are kept."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...catalog import Day, Prices
from ...clients import ClientProfile, profile_of
from ...errors import LabError
from ...ledger.arrays import index_in
from ...ledger.bill import Bill
from ...ledger.display import basis_with_dollars
from ...policy import Policy
from ...simulation import Assumptions, Workload, studies
from ...simulation.excerpts import excerpt
from ...simulation.studies.maps import MAP_PARENTS, MAP_STEPS
from ...simulation.studies.models import models_by_client, models_to_try
from ...simulation.studies.strategies import StrategyRows, judge_strategies, strategy_rows
from ...simulation.studies.study import Study
from ...simulation.workload import ledger_of
from .history import History, Work

COARSE, FINE = (6, 5), (24, 14)  # points of the break-even map


class Scenario(NamedTuple):
    work: Work
    policy: Policy
    assumptions: Assumptions
    is_provisional: bool = False  # the selection's own workload is not built yet


class Selection(NamedTuple):
    """A part of a history, with its own workload."""

    work: Work
    bill: Bill
    basis: str
    workload: Workload


class Subject:
    """The thing being explored: a ledger, a workload, or with None the teaching workload."""

    def __init__(self, source: Any, prices: Prices, prices_on: Day) -> None:
        self.source, self.is_teaching = source, source is None
        self.ledger = None if source is None or isinstance(source, Workload) else ledger_of(source)
        self.history = None if self.ledger is None else History(self.ledger)
        self.whole = Workload.teaching() if source is None else Workload.of(source)
        self.catalog = self.whole.catalog if prices is None else self.whole.catalog.of(prices)
        self.prices, self.day = prices, self.catalog.day(prices_on)
        self.used_models = models_by_client(self.whole)
        self._selected: Selection | None = None  # only the latest, since it can be large
        self._at_once = lru_cache(8)(self._workload_at_once)
        self.rows = lru_cache(32)(self._rows)
        self.side_by_side = lru_cache(32)(self._side_by_side)
        self.field_study = lru_cache(32)(self._field_study)
        self.shape = lru_cache(8)(self._shape)
        self.sample = lru_cache(8)(self._sample)
        self._fine_map: tuple[Any, studies.BreakEvenMap] | None = None

    def is_provisional(self, work: Work) -> bool:
        return bool(self.history and work) and (self._selected is None or self._selected.work != work)

    def prepare(self, work: Work) -> Selection:
        """Build a selection's own workload, which on a large history is too slow for a control's move."""
        if (selected := self._selected) is None or selected.work != work:
            assert self.ledger is not None
            self._at_once(work)  # refuses an empty selection
            part = self.ledger.select(**dict(work))
            selected = self._selected = Selection(
                work, part.bill, basis_with_dollars(part.tables), Workload.from_ledger(part)
            )
        return selected

    def workload(self, work: Work, is_provisional: bool) -> Workload:
        if self.history and work and not is_provisional:
            return self.prepare(work).workload
        return self._at_once(work)

    def bill(self, scenario: Scenario) -> Bill | None:
        if self.history is None:
            return None
        if scenario.is_provisional:
            return self.history.part(scenario.work).bill
        return self.prepare(scenario.work).bill if scenario.work else self.history.ledger.bill

    def basis(self, scenario: Scenario) -> str:
        """Of the logged bill, with the dollars of each if it has several. Those wait for `prepare`."""
        assert self.history is not None
        if scenario.is_provisional:
            return "" if " and " in self.history.basis else self.history.basis
        return self.prepare(scenario.work).basis if scenario.work else self.history.basis

    def terms(self, scenario: Scenario) -> dict[str, Any]:
        return {"assumptions": scenario.assumptions, "prices": self.catalog, "prices_on": self.day}

    def clients(self, work: Work) -> list[ClientProfile]:
        workload = self._at_once(work)
        codes = np.unique(workload.clients.codes[workload.counted_agents])
        return [profile_of(workload.clients.names[code]) for code in codes]

    def models(self, work: Work) -> list[str]:
        """Those that the work's clients reach anywhere in the history."""
        used = [self.used_models[client.name] for client in self.clients(work)]
        return models_to_try(used, self.catalog, self.day)

    def winners(self, scenario: Scenario, *, fine: bool) -> studies.BreakEvenMap:
        """A fine map is slow, but holds for every strategy and wherever on it the work lies."""
        which, policy = (scenario.work, scenario.is_provisional), scenario.policy.replace(strategy=None)
        shape, assumptions = self.shape(*which), scenario.assumptions.over(self.workload(*which).assumptions)
        spans = {"parent_context": MAP_PARENTS, "steps": MAP_STEPS}
        on_map = [name for name, (low, high) in spans.items() if low <= shape.get(name, low) <= high]
        key = policy, assumptions, {name: shape[name] for name in shape if name not in on_map}
        if (kept := self._fine_map) and kept[0] == key:
            return replace(kept[1], shape=kept[1].shape | shape)
        terms = self.terms(scenario._replace(assumptions=assumptions))
        found = studies.break_even_map(None, policy, points=FINE if fine else COARSE, **terms, **shape)
        self._fine_map = (key, found) if fine else self._fine_map
        return found

    def _workload_at_once(self, work: Work) -> Workload:
        if self.is_teaching:
            return Workload.teaching(**dict(work))
        if self.history is None or not work:
            return self.whole
        if not self.history.part(work).shares.any():
            raise LabError("There are no requests to explore in this selection.")
        return self.history.provisional(work)

    def _study(self, scenario: Scenario) -> Study:
        return Study(self.workload(scenario.work, scenario.is_provisional), **self.terms(scenario))

    def _rows(self, scenario: Scenario, ranges: bool) -> StrategyRows:
        """The cards' figures, which is all that a picture waits for."""
        return strategy_rows(self._study(scenario), scenario.policy, ranges, with_chosen=True)

    def _side_by_side(self, scenario: Scenario, ranges: bool) -> studies.SideBySide:
        rows = self.rows(scenario, ranges)
        found = judge_strategies(self._study(scenario), scenario.policy, rows)
        return replace(found, **rows.distinct()._asdict())

    def _field_study(self, study: Any, scenario: Scenario, field: str, ranges: bool, **options: Any) -> Any:
        work = self.workload(scenario.work, scenario.is_provisional)
        return study(work, scenario.policy, of=field, ranges=ranges, **self.terms(scenario), **options)

    def _shape(self, work: Work, is_provisional: bool) -> dict[str, Any]:
        return dict(work) if self.is_teaching else studies.typical_shape(self.workload(work, is_provisional))

    def _sample(self, work: Work, is_provisional: bool) -> tuple[Workload, str]:
        """As much of the work as a picture of contexts can hold, and a remark if that is not all."""
        workload = self.workload(work, is_provisional)
        if self.history is None or workload.sessions.size == 1:
            return workload, ""
        part, session = self.history.part(work), workload.agents["session"]
        place = index_in(workload.sessions["session"], self.history.sessions["session"])
        delegates = np.bincount(session, workload.subtasks) > 0
        top = np.lexsort((part.dollars[place], part.shares[place] > 0, delegates))[-1]
        which = "most expensive session with subtasks" if delegates[top] else "most expensive session"
        count = int(np.count_nonzero(part.shares))
        remark = f"Shows the {which}, of {count:,} in all." if count > 1 else ""
        return excerpt(workload, [np.flatnonzero(session == top)]), remark
