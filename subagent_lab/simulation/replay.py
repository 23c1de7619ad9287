"""The kernel, run over a workload under some policies."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..catalog import Day, Prices, cost_parts
from ..errors import LabError, LabWarning, unknown
from ..ledger import Ledger
from ..ledger.arrays import Columns
from ..ledger.columns import PARTS
from ..policy import Policy
from ..text.words import count_of, format_tokens
from .assumptions import Assumed, Assumptions, Values
from .dtypes import (
    AS_RECORDED,
    ASSUMED_SIZES,
    BILL,
    DOLLARS,
    ENTRY,
    EVENT,
    FAILURE,
    FEASIBLE,
    NOTHING,
    OVERFLOW,
    POLICY_ROW,
    ROW,
    SIZES,
    STEP,
    SUMS,
    Array,
    AssumedTables,
    KernelState,
)
from .layout import Layout, idle_assumptions, lay_out, layout_key, layouts_kept
from .model_assignment import ModelAssignment
from .policy_rows import mark_changes, policy_rows_of, reuse_order
from .workload_tables import WorkloadTables

STEPS_PER_JOB = 3_000_000  # some hundredths of a second, so that Ctrl-C is prompt
STEPS_FOR_THREADS = 400_000  # for fewer, starting threads takes longer than it saves
_UNCHANGED = Policy()

# Called before each job. Background work sets a function that raises once the answer is unwanted.
before_job: ContextVar[Callable[[], None]] = ContextVar("before_job", default=lambda: None)


class ReplayResult(NamedTuple):
    """One policy's replay, request by request. A conversation's rows lie together, in order."""

    layout: Layout
    rows: Array
    bill: Any
    windows: Array  # by agent: the one in force


class Replayer:
    """A workload, with the prices and assumptions under which it is replayed."""

    def __init__(
        self,
        workload: WorkloadTables,
        assumptions: Assumed = None,
        prices: Prices = None,
        prices_on: Day = None,
        *,
        at_own_dates: bool = False,
    ) -> None:
        self.workload = workload
        self.assumptions = Assumptions.of(assumptions).over(workload.assumptions)
        self.catalog = workload.catalog if prices is None else workload.catalog.of(prices)
        self.day = self.catalog.day(prices_on)
        self.assignment = ModelAssignment(workload, self.catalog, None if at_own_dates else self.day)

    def bills(self, policies: Sequence[Policy], values: Values, *, by_session: bool = False) -> Array:
        """The totals under each policy. By session, they have a row for each."""
        return self.bills_at(policies, [values] * len(policies), by_session=by_session)

    def bills_at(
        self, policies: Sequence[Policy], values: Sequence[Values], *, by_session: bool = False
    ) -> Array:
        """The same, with values for each policy. One call for many is faster, since sessions are reused."""
        places: dict[Values, int] = {}
        which = np.array([places.setdefault(one, len(places)) for one in values])
        distinct = list(places)
        policy_rows = policy_rows_of(policies, distinct, which)
        slots, main_slots = self.assignment.rows([*policies, _UNCHANGED]), self.assignment.main_slots
        shares, check = self.workload.shares, before_job.get()
        count = self._session_count if by_session or shares is not None else 1
        bills = np.zeros((count if by_session else 1, len(policies)), BILL)
        alike = defaultdict(list)
        for n, (policy, one) in enumerate(zip(policies, values, strict=True)):
            alike[layout_key(self.workload, policy, one)].append(n)
        jobs, size = [], max(1, STEPS_PER_JOB // self.workload.steps.size)
        for group in alike.values():
            order = np.array(group)[reuse_order(policy_rows[group], slots[group], main_slots)]
            jobs += np.array_split(order, -(-len(order) // size))

        def run(job: Array) -> None:
            check()
            layout = self.layout(policies[job[0]], values[job[0]])
            totals = np.zeros((count, len(job)), BILL)
            self._replay(layout, policy_rows[job], distinct, slots[np.append(job, -1)], totals)
            is_whole = by_session or shares is None
            bills[:, job] = totals if is_whole else _sum_of_shares(totals, shares[shares > 0])

        # No more layouts are made at once than may be kept.
        most = len(jobs) if len(alike) == 1 else min(len(jobs), layouts_kept(self.workload))
        threads = min(os.cpu_count() or 1, most)
        if threads == 1 or len(policies) * self.workload.steps.size < STEPS_FOR_THREADS:
            list(map(run, jobs))
        else:
            self.assignment.models(values[0])  # looked up now, so that threads only read them
            if len(alike) == 1:
                self.layout(policies[0], values[0])  # or each thread would make it
            # A pool of this call's own: threads that outlive it would not survive a fork.
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run, jobs))
        return bills if by_session else bills[0]

    def bills_key(self, policy: Policy, values: Values) -> tuple[Any, ...]:
        """The same for all values under which the policy has the same `bills`."""
        idle = idle_assumptions(self.workload, policy) | {"unlogged"}  # `total_usd` applies that one
        if not (policy.model or policy.subagent_model or policy.strategy):
            idle.add("steps")
        return policy, *(value for name, value in values._asdict().items() if name not in idle)

    @property
    def _session_count(self) -> int:
        shares = self.workload.shares
        return self.workload.sessions.size if shares is None else int(np.count_nonzero(shares))

    def play(self, policy: Policy) -> ReplayResult:
        """At the central assumptions."""
        values = self.assumptions.central
        layout = self.layout(policy, values)
        policy_rows = policy_rows_of([policy], [values], np.zeros(1, int))
        slots = self.assignment.rows([policy, _UNCHANGED])
        # Room for compaction calls, pings and another model's requests. What stays unused is never touched.
        room = len(layout.work.steps) * 2 + 16
        while True:
            bills = np.zeros((1, 1), BILL)
            state = self._replay(layout, policy_rows, [values], slots, bills, room)
            if (needed := bills[0, 0]["rows"]) <= room:
                break
            room = needed
        rows, states = state.rows[:needed], state.agents
        windows = np.where(states["window"] == AS_RECORDED, states["recorded_window"], states["window"])
        return ReplayResult(layout, rows.take(np.argsort(rows["agent"], kind="stable")), bills[0, 0], windows)

    def row_usd(self, rows: Array) -> Array:
        """The logged and unlogged dollars of each row of a `play`."""
        rates = self.assignment.models(self._central)["rates"]
        *prompt_usd, token_usd = cost_parts(
            rates.T[:, rows["model"]], rows["uncached"], rows["write_5m"], rows["write_1h"], rows["read"], 1
        )
        unlogged = self._central.unlogged
        whole = (sum(prompt_usd) + rows["output"] * token_usd) * np.where(rows["logged"], 1, unlogged)
        return np.asarray(whole + rows["unlogged_output"] * token_usd * unlogged)

    def total_usd(self, bills: Array, values: Values) -> Array:
        """The logged and unlogged dollars of these bills, without what every policy pays alike."""
        return np.asarray(sum(bills[part] for part in DOLLARS) + bills["unlogged_usd"] * values.unlogged)

    def _replay(
        self,
        layout: Layout,
        policies: Array,
        values: Sequence[Values],
        slots: Array,
        bills: Array,
        rows: int = 0,
    ) -> KernelState:
        """Fills `bills`. The policies share the layout, and so their tokenizer."""
        from .kernel import replay

        mark_changes(policies, slots[:-1], values)
        own, policies["assumed"] = np.unique(policies["assumed"], return_inverse=True)
        models = self.assignment.models(values[own[0]])
        assumed = AssumedTables(
            np.stack([self._sizes(values[n]) for n in own]),
            np.stack([self.assignment.step_factors(values[n]) for n in own]),
        )
        state = _blank_state(layout, models, rows)
        replay(layout.work, state, models, assumed, policies, slots, bills)
        return state

    def layout(self, policy: Policy, values: Values) -> Layout:
        layout, shares = lay_out(self.workload, policy, values, self._central), self.workload.shares
        if shares is None:
            return layout
        return layout._replace(work=layout.work._replace(sessions=layout.work.sessions[shares > 0]))

    def _sizes(self, values: Values) -> Array:
        sizes, shares = np.zeros(self.workload.sessions.size, SIZES), self.workload.shares
        for name in ASSUMED_SIZES:
            sizes[name] = self._by_session(name, getattr(values, name))
        return sizes if shares is None else sizes[shares > 0]

    @cached_property
    def _central(self) -> Values:
        return self.assumptions.central

    def _by_session(self, name: str, value: float) -> Array | float:
        """At a point of the workload's own range, each project is at that point of its own."""
        if (own := self.workload.by_project.get(name)) == self.assumptions.ranges[name]:
            for end in ("central", "low", "high"):
                if getattr(own, end) == value:
                    return self.workload.sessions[f"{name}_{end}"]
        return value

    def untouched_rows(self) -> dict[str, Columns]:
        """The rows that no policy changes, at this replay's prices."""
        day = np.datetime64(self.day, "us")
        return {
            name: rows.assign(prices_on=np.full(rows.size, day))
            for name, rows in self.workload.untouched.items()
        }

    @property
    def constant(self) -> dict[str, float]:
        """The totals that every policy pays alike."""
        kept, prices = self.workload.constants, (self.catalog, self.day)
        if prices not in kept:
            kept[prices] = self._price_constant()
        return kept[prices]

    def _price_constant(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(int)
        if self.workload.untouched:
            ledger = Ledger(self.untouched_rows(), prices=self.catalog)
            requests = ledger.tables.requests
            totals |= {part: np.nansum(requests[part]) for part in PARTS}
            totals["tokens"] = requests["context_tokens"].sum() + requests["output_tokens"].sum()
            for name, column in (("usd", "cost_usd"), ("low_usd", "low_usd"), ("high_usd", "high_usd")):
                totals[f"unlogged_{name}"] = np.nansum(ledger.tables.unlogged[column])
            totals["requests"], totals["unpriced_requests"] = requests.size, ledger.unpriced_requests
        agents, shares = self.workload.agents, self.workload.shares
        by_agent = np.add.reduceat(self.workload.steps["web_searches"], agents["first"])
        searches = by_agent.sum() if shares is None else by_agent @ shares[agents["session"]]
        totals["web_search_usd"] += searches * self.catalog.modifiers.web_search_usd
        return totals

    def obstacle(self, policy: Policy, bill: Any) -> str:
        """Why the policy cannot be carried out, or "" if it can."""
        if retired := self.assignment.retirement_note(policy):
            return retired
        for window in (policy.compact_window, policy.subagent_compact_window):
            if isinstance(window, int) and window <= policy.compact_reserve:
                return (
                    f"A compact window of {format_tokens(window)} is too small: compaction fires at the "
                    f"window less compact_reserve, which is {format_tokens(policy.compact_reserve)}."
                )
        fits_most = 2 * bill["unfit_sessions"] <= self._session_count and not bill["failed_sessions"]
        return "" if fits_most else self._failure(bill)

    def unfit(self, bill: Any) -> str:
        """A sentence on the sessions that a feasible policy does not fit, or "" if it fits them all."""
        if bill["failure"] == FEASIBLE:
            return ""
        count = int(bill["unfit_sessions"])
        keeps = "keeps its" if count == 1 else "keep their"
        own = "window or model" if bill["unmoved_sessions"] else "window"
        return f"{count_of(count, 'session')} cannot fit, and {keeps} own {own}. {self._failure(bill)}"

    def _failure(self, bill: Any) -> str:
        agents = self.workload.agents
        agent = np.searchsorted(agents["end"], bill["failed_step"], "right")
        where = f"{agents['agent'][agent]} in {self.workload.sessions['session'][agents['session'][agent]]}"
        tokens, limit = format_tokens(bill["failed_tokens"]), format_tokens(bill["failed_limit"])
        if bill["failure"] == OVERFLOW:
            model = self.assignment.priced_models[int(bill["failed_model"])].model
            return f"A prompt of {tokens} tokens overflows the {limit} context of {model} ({where})."
        return f"Compaction fires at {limit} tokens, but leaves {tokens} ({where})."

    def warn_of_idle_choices(self, policies: Sequence[Policy], stacklevel: int = 3) -> list[str]:
        """A choice that touches nothing would read as "it makes no difference"."""
        roles = self.workload.roles
        known = {"*", *(role.lower() for role in roles)}
        maps = [one for p in policies for one in (p.strategy, p.subagent_model) if isinstance(one, Mapping)]
        absent = sorted({role for one in maps for role in one if role.lower() not in known})
        notes = [f"{unknown('role', role, roles)} It changes nothing here." for role in absent if roles]
        if not self.workload.agents["movable"].any() and any(policy.strategy for policy in policies):
            notes.append(
                "This work has no subtask that could move, so the strategy changes nothing. "
                "Workload.from_ledger(ledger, stretches=True) makes subtasks of read-only stretches."
            )
        if any(policy.effort for policy in policies):
            notes.append(
                "effort changes what a model writes, which only a run can show. It changes nothing here."
            )
        for note in notes:
            warnings.warn(note, LabWarning, stacklevel=stacklevel)
        return notes


class Infeasible(LabError):
    """The policy cannot be carried out on this work."""


def _sum_of_shares(bills: Array, shares: Array) -> Array:
    """From a row for each session. The shares apply to dollars; counts are those of whole sessions."""
    total = np.zeros(bills.shape[1], BILL)
    for name in SUMS:
        total[name] = (bills[name] * (shares[:, None] if name.endswith("_usd") else 1)).sum(axis=0)
    first_failure = bills[(bills["failure"] != FEASIBLE).argmax(axis=0), np.arange(len(total))]
    for name in FAILURE:
        total[name] = first_failure[name]
    total["peak_context_tokens"] = bills["peak_context_tokens"].max(axis=0)
    return total


def _blank_state(layout: Layout, models: Array, rows: int) -> KernelState:
    work, states = layout.work, layout.states
    state = KernelState(
        agents=states.copy(),
        prompts=np.zeros(len(work.steps) + 1, ENTRY),
        shared=np.zeros((work.sessions["keys"].max(), models["cache"].max() + 1), ENTRY),
        awaited=np.zeros(len(work.steps), np.int32),
        event_queue=np.zeros(2 * len(states), EVENT),
        bills=np.zeros(3, BILL),
        policy=np.zeros(1, POLICY_ROW),
        extra_step=np.zeros(1, STEP),
        rows=np.zeros(rows, ROW),
    )
    state.prompts["expires"][NOTHING], state.event_queue["time"] = -np.inf, np.inf
    return state
