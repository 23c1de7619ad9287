"""Policies as the kernel's plans, and the kernel run over them."""

import math
import os
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ..catalog import Day, Prices
from ..errors import LabError, LabWarning, unknown
from ..ledger import Ledger
from ..ledger.table import Table
from ..policy import TTL_SECONDS, Policy
from ..units import format_tokens
from .arranging import Arrangement, arranged, strategy_key
from .assumptions import Assumptions, Values
from .records import (
    AS_RECORDED,
    BILL,
    NO_ROOM,
    OVERFLOW,
    PLAN,
    PREFIX,
    REMEMBERED_PREFIXES,
    ROW,
    Array,
    Scratch,
)
from .seating import Seating
from .workload import Workload

STEPS_PER_JOB = 2_000_000  # some hundredths of a second, so that Ctrl-C is prompt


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
        plans = _plans(policies, values)
        seats = np.array([self.seating.seats(policy) for policy in policies], np.uint32)
        models, bills = self.seating.models(values), np.zeros(len(policies), BILL)
        alike, keys = defaultdict(list), {}
        for n, policy in enumerate(policies):
            if (typed := str(policy.strategy)) not in keys:
                keys[typed] = strategy_key(self.workload, policy)
            alike[keys[typed]].append(n)
        size = max(1, STEPS_PER_JOB // self.workload.steps.size)

        def run(job: list[int]) -> None:
            arrangement = arranged(self.workload, policies[job[0]], values)
            bills[job] = _replay(arrangement, models, plans[job], seats[job], 0)[0]

        jobs = [
            group[start : start + size] for group in alike.values() for start in range(0, len(group), size)
        ]
        if len(policies) <= size:
            for job in jobs:
                run(job)
        else:
            # A pool of this call's own: threads that outlive it would not survive a fork.
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(run, jobs))
        return bills

    def play(self, policy: Policy, values: Values) -> Played:
        arrangement = arranged(self.workload, policy, values)
        plans, seats = _plans([policy], values), np.array([self.seating.seats(policy)], np.uint32)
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
                    f"A compact window of {format_tokens(window)} is too small: compaction fires at the window "
                    f"less compact_reserve, which is {format_tokens(policy.compact_reserve)}."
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
            model = self.seating.choices[bill["failed_model"]].model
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
        for note in notes:
            warnings.warn(note, LabWarning, stacklevel=3)
        return notes


class Infeasible(LabError):
    """The policy cannot be carried out on this work."""


def _plans(policies: Sequence[Policy], values: Values) -> Array:
    def number(choice: Any) -> float:
        return AS_RECORDED if choice is None else math.inf if choice == "off" else choice

    assumed = (
        values.summary_tokens,
        values.kept_tokens,
        values.rework_tokens,
        values.forks_renew_parent >= 0.5,
    )
    rows = [
        (
            number(policy.compact_window),
            number(policy.subagent_compact_window),
            policy.compact_reserve,
            TTL_SECONDS.get(policy.cache_ttl or "", AS_RECORDED),
            TTL_SECONDS.get(policy.ttl_for_subagents or "", AS_RECORDED),
            number(policy.max_concurrency),
            number(policy.keep_alive),
            *assumed,
        )
        for policy in policies
    ]
    return np.array(rows, PLAN)


def _replay(
    arrangement: Arrangement, models: Array, plans: Array, seats: Array, rows: int
) -> tuple[Array, Array]:
    from .kernel import replay

    work, chats = arrangement.work, arrangement.chats
    prefixes, bills = np.zeros(REMEMBERED_PREFIXES, PREFIX), np.zeros(len(plans), BILL)
    scratch = Scratch(
        chats.copy(), prefixes, np.zeros(len(work.steps)), np.zeros(len(chats)), np.zeros(rows, ROW)
    )
    replay(work, scratch, models, plans, seats, bills)
    return bills, scratch.rows
