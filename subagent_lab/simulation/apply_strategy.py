"""What changes in the steps of a subtask and its parent when it runs inline, as a fork or independently."""

from typing import NamedTuple

import numpy as np

from ..ledger.arrays import Columns
from .assumptions import Values
from .dtypes import NONE, STEP, Array
from .workload_columns import AGENTS
from .workload_tables import WorkloadTables

STRATEGY_ASSUMPTIONS = ("rereading", "fork_brief", "opening")
SMALLEST_FORK_BRIEF = 0.1  # as a share, so that a fork's brief gives a finite one for an independent agent
_NUMBERS = [name for name, blank in AGENTS.items() if not isinstance(blank, str)]  # text is slow to take


class AppliedStrategy(NamedTuple):
    steps: Columns
    skipped: Array  # by step: the next one in its conversation takes over its growth, output and gap
    briefs: Array  # by agent, as are the next two
    opening_factor: Array
    unshared: Array  # the end of the first prompt, which no sibling has


def used_assumptions(workload: WorkloadTables, kinds: Array) -> list[str]:
    """Those of `STRATEGY_ASSUMPTIONS` that touch some agent when each runs as `kinds` says."""
    agents, keeps_context = workload.agents, (kinds == "inline") | (kinds == "fork")
    touched = (
        keeps_context | (agents["reread"] > 0),
        (kinds == "fork") != (workload.kinds == "fork"),
        agents["opening_guessed"] & ~keeps_context,
    )
    return [name for name, chosen in zip(STRATEGY_ASSUMPTIONS, touched, strict=True) if chosen.any()]


def apply_strategy(workload: WorkloadTables, kinds: Array, values: Values) -> AppliedStrategy:
    agents, was = Columns({name: workload.agents[name] for name in _NUMBERS}), workload.kinds
    steps = Columns({name: workload.steps[name].copy() for name in workload.steps.keys() & set(STEP.names)})
    is_inline, is_fork = kinds == "inline", (kinds == "fork") & (agents["parent"] != NONE)
    is_fresh = ~is_inline & ~is_fork
    first, brief = agents["first"], agents["brief"]

    as_fork = np.where(was == "fork", 1, values.fork_brief)
    as_fresh = np.where(
        agents["movable"] & (was == "fork"), 1 / max(values.fork_brief, SMALLEST_FORK_BRIEF), 1
    )
    briefs = brief * np.where(agents["by_call"], np.select([is_inline, is_fork], [0, as_fork], as_fresh), 1)
    opening_factor = np.where(agents["opening_guessed"], values.opening, 1)
    unshared = briefs + agents["given"] + is_fresh * agents["reread"] * values.rereading
    shared = [
        (steps["growth"][first] - brief - agents["given"]) * opening_factor,
        agents["fork_overhead"] + _fork_brief_tokens(workload, briefs - brief),
    ]
    steps["growth"][first] = np.select([is_fresh, is_fork], shared, 0) + unshared
    restated = ~is_fresh * briefs + is_fork * workload.clients.trait("fork_rules")
    steps["restated_tokens"] += np.repeat(restated, agents["end"] - first)
    children = agents.assign(parent_end=agents["end"][agents["parent"]])
    _change_briefs(steps, children.take(briefs != brief), (briefs - brief)[briefs != brief])

    _forget_record(steps, agents, kinds != was)
    skipped = _without_rereading(steps, workload, is_fork, "reread", values.rereading)
    skipped |= _without_rereading(steps, workload, is_inline, "inline_reread", values.rereading)
    model_of_slot = np.array([workload.recorded_models.index(slot.model) for slot in workload.slots])
    steps["recorded_model"] = model_of_slot[steps["slot"]]
    _in_parents_place(steps, agents, is_inline, is_fork & (agents["inherits"] | (kinds != was)), kinds == was)
    jobs = agents.assign(frame=workload.clients.trait("report_frame")).take(is_inline)
    _inline(steps, skipped, jobs.take(np.argsort(jobs["dispatch"], kind="stable")), workload.steps)
    skipped &= (steps["compaction"] == 0) & (workload.steps["web_searches"] == 0)
    return AppliedStrategy(steps, skipped, briefs, opening_factor, unshared)


def _fork_brief_tokens(workload: WorkloadTables, briefs: Array) -> Array:
    """A fork has a second copy of its brief in its parent's call and, in some clients, its siblings' too."""
    dispatch = workload.agents["dispatch"] + 1
    sees_reply = workload.clients.trait("fork_sees_reply")
    return np.where(sees_reply, np.bincount(dispatch, briefs)[dispatch], briefs)


def _change_briefs(steps: Columns, children: Columns, tokens: Array) -> None:
    """The parent writes a brief, and then carries it."""
    _change_output(steps, children["dispatch"], tokens)
    goes_on = children["dispatch"] + 1 < children["parent_end"]
    _change_growth(steps, children["dispatch"][goes_on] + 1, tokens[goes_on])


def _forget_record(steps: Columns, agents: Columns, moved: Array) -> None:
    """In another context, an agent would not start as warm, reach those sizes or compact at those steps."""
    own, first = np.repeat(moved, agents["end"] - agents["first"]), agents["first"][moved]
    steps["compaction"][own] = steps["restarts"][own] = steps["prompt"][own] = 0
    steps["read_on_miss"][first], steps["forced_miss"][first] = NONE, False
    steps["warm_opening"][own] = 0


def _without_rereading(
    steps: Columns, workload: WorkloadTables, chosen: Array, column: str, share: float
) -> Array:
    """Returns the steps that asked for nothing else."""
    agents, reread = workload.agents, workload.steps[column]
    knows = np.repeat(chosen, agents["end"] - agents["first"])
    skipped = knows & workload.steps[f"only_{column}s"] & (share >= 0.5)
    if share > 1:
        reread = reread + _hidden_rereading(workload, reread, share - 1)
        skipped |= knows & np.roll((reread > 0) & (reread >= workload.steps["growth"]), -1)
    at = np.flatnonzero(knows & (reread > 0))
    _change_growth(steps, at, -min(share, 1) * reread[at])
    steps["output"][skipped] = steps["unlogged_output"][skipped] = 0
    return np.asarray(skipped)


def _hidden_rereading(workload: WorkloadTables, reread: Array, share: float) -> Array:
    """Rereading that a ledger cannot show, such as a command run again, as a share of what it does show.

    It is taken to be a child's earliest other results, up to all that its parent had gathered.
    """
    agents, steps, first = workload.agents, workload.steps, workload.agents["first"]
    seen = np.add.reduceat(reread, first)
    gathered = steps["prompt"][agents["dispatch"]] - agents["base"][agents["parent"]]
    other = np.maximum(steps["growth"] - reread, 0)
    other[first] = 0
    so_far = np.cumsum(other)
    ends = so_far[first] + np.minimum(share * seen, gathered - seen)
    return np.asarray(np.clip(np.repeat(ends, agents["end"] - first) - (so_far - other), 0, other))


def _in_parents_place(
    steps: Columns, agents: Columns, is_inline: Array, is_fork: Array, stays: Array
) -> None:
    """A fork runs on its parent's model. Inline work also has its parent's TTL."""
    moves, lengths = is_inline | is_fork, agents["end"] - agents["first"]
    for name, chosen in (("slot", moves), ("recorded_model", moves & stays), ("ttl", is_inline)):
        outermost = np.flatnonzero(chosen)  # of the ancestors that are in their parents' places too
        while (is_nested := chosen[agents["parent"][outermost]]).any():
            outermost[is_nested] = agents["parent"][outermost[is_nested]]
        inherited = steps[name][agents["dispatch"][outermost]]
        steps[name][np.repeat(chosen, lengths)] = np.repeat(inherited, lengths[chosen])


def _inline(steps: Columns, skipped: Array, jobs: Columns, delegated: Columns) -> None:
    """No report comes back, and no request is spent on handing the job over."""
    first, last, dispatch = jobs["first"], jobs["end"] - 1, jobs["dispatch"]
    leads = np.zeros(jobs.size, bool)
    leads[np.unique(dispatch, return_index=True)[1]] = True
    reports = jobs["join"] != NONE
    _change_growth(
        steps, jobs["join"][reports], -(jobs["report"] + jobs["frame"] + jobs["recalled"])[reports]
    )
    skipped[jobs["idle_turn"][jobs["idle_turn"] != NONE]] = True
    _change_output(steps, jobs["idle_turn"][jobs["idle_turn"] != NONE], -np.inf)

    # Delegated by a call: that call's request starts the job, and the next one goes on from its last result.
    called = jobs["by_call"]
    closes = called & delegated["ends_turn"][last]
    skipped[first[called & leads]] = skipped[last[closes]] = True
    _change_output(steps, last[closes], -jobs["report"][closes])

    # Handed out by the task: every request stays, and each closing message stays in the context.
    given = jobs.assign(last=last, leads=leads).take(~called & reports)
    outputs = delegated["output"]
    said_before = np.where(given["leads"], given["dispatch"], np.roll(given["last"], 1))
    _change_growth(steps, given["first"], outputs[said_before])
    _change_growth(steps, given["join"], outputs[given["last"]] - outputs[said_before])


def _change_growth(steps: Columns, at: Array, tokens: Array) -> None:
    """Sizes from text are estimates, so no more is taken away than the step added."""
    floor = np.minimum(steps["growth"][at], 0)
    np.add.at(steps["growth"], at, tokens)
    steps["growth"][at] = np.maximum(steps["growth"][at], floor)


def _change_output(steps: Columns, at: Array, tokens: Array | float) -> None:
    """Output that was not logged goes first."""
    logged = steps["output"][at]
    total = steps["output"] + steps["unlogged_output"]
    np.add.at(total, at, tokens)
    left = np.maximum(total[at], 0)
    steps["output"][at] = np.where(steps["unlogged_output"][at] > 0, np.minimum(logged, left), left)
    steps["unlogged_output"][at] = left - steps["output"][at]
