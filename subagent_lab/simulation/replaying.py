"""Policies as the kernel's plans, and the kernel run over them."""

import os
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ..catalog import Day, Prices
from ..errors import LabError, LabWarning, unknown
from ..ledger import MAIN, Ledger
from ..ledger.table import Table
from ..policy import Policy
from ..units import format_tokens
from .arranging import Arrangement, arranged, strategy_key
from .assumptions import Assumptions, Values
from .plans import alike_together, compared, plans_of
from .records import (
    BILL,
    NO_ROOM,
    OVERFLOW,
    PREFIX,
    REMEMBERED_PREFIXES,
    ROW,
    Array,
    Scratch,
)
from .seating import Seating
from .workload import Workload

STEPS_PER_JOB = 3_000_000  # some hundredths of a second, so that Ctrl-C is prompt


class Played(NamedTuple):
    """One policy's replay, request by request."""

    arrangement: Arrangement
    rows: Array
    bill: Any


class Replayer:
    """A workload, with the prices and assumptions under which it is replayed."""

    def __init__(
        self,
        source: Any,
        assumptions: Assumptions | Mapping[str, Any] | None = None,
        prices: Prices = None,
        prices_on: Day = None,
        *,
        at_own_dates: bool = False,
    ) -> None:
        self.workload = workload = Workload.of(source)
        self.assumptions = Assumptions.of(assumptions).over(workload.assumptions)
        self.catalog = workload.catalog if prices is None else workload.catalog.of(prices)
        self.day = None if at_own_dates else self.catalog.day(prices_on)
        self.seating = Seating(workload, self.catalog, self.day)

    def bills(self, policies: Sequence[Policy], values: Values) -> Array:
        """The totals under each policy."""
        plans = plans_of(policies, values)
        seats = np.array([self.seating.seats(policy) for policy in policies], np.uint32)
        models, bills = self.seating.models(values), np.zeros(len(policies), BILL)
        alike, keys = defaultdict(list), {}
        for n, policy in enumerate(policies):
            if (typed := str(policy.strategy)) not in keys:
                keys[typed] = strategy_key(self.workload, policy)
            alike[keys[typed]].append(n)
        size = max(1, STEPS_PER_JOB // self.workload.steps.size)
        jobs, main_seats = [], np.array([seat.role == MAIN for seat in self.workload.seats])
        for group in alike.values():
            order = np.array(group)[alike_together(plans[group], seats[group], main_seats)]
            jobs += np.array_split(order, -(-len(order) // size))

        def run(job: Array) -> None:
            arrangement = arranged(self.workload, policies[job[0]], values)
            bills[job] = _replay(
                arrangement, models, compared(plans[job], seats[job], main_seats), seats[job], 0
            )[0]

        if len(policies) <= size:
            list(map(run, jobs))
        else:
            # A pool of this call's own: threads that outlive it would not survive a fork.
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(run, jobs))
        return bills

    def session_bills(self, policies: Sequence[Policy], values: Values) -> Array:
        """The totals by session and policy, so that one infeasible session does not spoil the rest."""
        plans = plans_of(policies, values)[:, None]
        seats = np.array([self.seating.seats(policy) for policy in policies], np.uint32)[:, None]
        models = self.seating.models(values)
        bills = np.zeros((self.workload.sessions.size, len(policies)), BILL)
        for n, policy in enumerate(policies):
            whole = arranged(self.workload, policy, values)
            for row, session in enumerate(whole.work.sessions[:, None]):
                alone = whole._replace(work=whole.work._replace(sessions=session))
                bills[row, n] = _replay(alone, models, plans[n], seats[n], 0)[0][0]
        return bills

    def play(self, policy: Policy, values: Values) -> Played:
        arrangement = arranged(self.workload, policy, values)
        plans, seats = plans_of([policy], values), np.array([self.seating.seats(policy)], np.uint32)
        models, room = self.seating.models(values), len(arrangement.work.steps) * 9 // 8 + 16
        bills, rows = _replay(arrangement, models, plans, seats, room)
        if bills[0]["rows"] > room:
            bills, rows = _replay(arrangement, models, plans, seats, bills[0]["rows"])
        return Played(arrangement, rows[: bills[0]["rows"]], bills[0])

    def untouched(self) -> dict[str, Table]:
        """The rows that no policy changes, at this replay's prices."""
        day = np.datetime64(self.day, "us")
        return {
            name: rows.plus(prices_on=np.full(rows.size, day))
            for name, rows in self.workload.untouched.items()
        }

    def untouched_ledger(self) -> Ledger:
        return Ledger(self.untouched(), prices=self.catalog)

    def obstacle(self, policy: Policy, bill: Any) -> str:
        """Why the policy cannot be carried out, or "" if it can."""
        if retired := self.seating.retired(policy):
            return retired
        for window in (policy.compact_window, policy.subagent_compact_window):
            if isinstance(window, int) and window <= policy.compact_reserve:
                return (
                    f"A compact window of {format_tokens(window)} is too small: compaction fires at the "
                    f"window less compact_reserve, which is {format_tokens(policy.compact_reserve)}."
                )
        if bill["failure"] not in (OVERFLOW, NO_ROOM):
            return ""
        threads = self.workload.threads
        thread = np.searchsorted(threads["end"], bill["failed_step"], "right")
        where = (
            f"{threads['agent'][thread]} in {self.workload.sessions['session'][threads['session'][thread]]}"
        )
        tokens, limit = format_tokens(bill["failed_tokens"]), format_tokens(bill["failed_limit"])
        if bill["failure"] == OVERFLOW:
            model = self.seating.choices[int(bill["failed_model"])].model
            return f"A prompt of {tokens} tokens overflows the {limit} context of {model} ({where})."
        return f"Compaction fires at {limit} tokens, but leaves {tokens} ({where})."

    def warn_of_idle_choices(self, policies: Sequence[Policy]) -> list[str]:
        """A choice that touches nothing would read as "it makes no difference"."""
        roles = self.workload.roles
        known = {"*", *(role.lower() for role in roles)}
        maps = [one for p in policies for one in (p.strategy, p.subagent_model) if isinstance(one, Mapping)]
        absent = sorted({role for one in maps for role in one if role.lower() not in known})
        notes = [f"{unknown('role', role, roles)} It changes nothing here." for role in absent if roles]
        if not self.workload.threads["movable"].any() and any(policy.strategy for policy in policies):
            notes.append(
                "This work has no subtask that could move, so the strategy changes nothing. "
                "Workload.from_ledger(ledger, stretches=True) makes subtasks of read-only stretches."
            )
        if any(policy.effort for policy in policies):
            notes.append(
                "effort changes what a model writes, which only a run can show. It changes nothing here."
            )
        for note in notes:
            warnings.warn(note, LabWarning, stacklevel=3)
        return notes


class Infeasible(LabError):
    """The policy cannot be carried out on this work."""


def _replay(
    arrangement: Arrangement, models: Array, plans: Array, seats: Array, rows: int
) -> tuple[Array, Array]:
    from .kernel import replay

    work, chats = arrangement.work, arrangement.chats
    prefixes, bills = np.zeros(REMEMBERED_PREFIXES, PREFIX), np.zeros(len(plans), BILL)
    scratch = Scratch(
        chats.copy(),
        prefixes,
        np.zeros(len(work.steps)),
        np.zeros(len(chats)),
        np.zeros(2, BILL),
        np.zeros(rows, ROW),
    )
    replay(work, scratch, models, plans, seats, bills)
    return bills, scratch.rows
