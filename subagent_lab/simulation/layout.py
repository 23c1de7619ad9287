"""A workload's steps as they would run under one strategy. Policies with that strategy share the result."""

from typing import Any, NamedTuple

import numpy as np

from ..ledger import MAIN
from ..ledger.arrays import Columns, pair_key
from ..policy import Policy
from .apply_strategy import STRATEGY_ASSUMPTIONS, AppliedStrategy, apply_strategy, used_assumptions
from .assumptions import Values
from .dtypes import (
    AGENT_STATE,
    NONE,
    NOTHING,
    RECORDED_COMPACTION,
    SESSION,
    STEP,
    TOOL_SECONDS,
    Array,
    KernelInput,
)
from .workload_tables import WorkloadTables

KEPT_LAYOUTS = 200
_BLOCK = 4_096  # steps that fit in the processor's cache
_SIZES = (
    "growth",
    "output",
    "unlogged_output",
    "restated_tokens",
    "prompt",
    "extra_read_on_hit",
    "warm_opening",
)
_INHERITED = ("growth", "output", "unlogged_output", "gap")  # from a skipped step, by the next that is sent
_TRAITS = (
    "instruction",
    "underestimate",
    "summarises_aside",
    "summary_call_writes",
    "caps_subagent_window",
    "forks_share_cache",
)


class Layout(NamedTuple):
    work: KernelInput
    states: Array
    kinds: Array  # how each agent runs
    briefs: Array


def lay_out(workload: WorkloadTables, policy: Policy, values: Values, central: Values) -> Layout:
    """A layout that is used again at the `central` values is dropped last, so ranges do not displace it."""
    key = layout_key(workload, policy, values)
    kept: dict[Any, tuple[Layout, bool]] = workload.layouts
    if found := kept.pop(key, None):
        layout, is_favoured = found[0], key == layout_key(workload, policy, central)
    else:
        _make_room(kept, layouts_kept(workload))
        layout, is_favoured = _build_layout(workload, _strategy(workload, policy)[0], values), False
    kept[key] = layout, is_favoured
    return layout


def _make_room(kept: dict[Any, tuple[Layout, bool]], most: int) -> None:
    """The entries are in the order of their last use. Other threads may be changing them."""
    now = kept.copy()
    for key in sorted(now, key=lambda key: now[key][1])[: max(len(now) + 1 - most, 0)]:
        kept.pop(key, None)


def layouts_kept(workload: WorkloadTables) -> int:
    return max(1, min(KEPT_LAYOUTS, workload.kept_steps // workload.steps.size))


def _strategy(workload: WorkloadTables, policy: Policy) -> tuple[Array, bytes, list[str]]:
    """How each agent runs, the same as a key, and the assumptions that its layout depends on."""
    if (found := workload.strategies.get(typed := str(policy.strategy))) is None:
        if len(workload.strategies) >= KEPT_LAYOUTS:
            workload.strategies.clear()
        kinds = _kinds(workload, policy)
        found = workload.strategies[typed] = (
            kinds,
            kinds.tobytes(),
            ["tokenizer", *used_assumptions(workload, kinds)],
        )
    return found


def idle_assumptions(workload: WorkloadTables, policy: Policy) -> set[str]:
    """The assumptions that touch nothing when the work runs under the policy's strategy."""
    idle = workload.idle_assumptions | set(STRATEGY_ASSUMPTIONS).difference(_strategy(workload, policy)[2])
    return idle if policy.strategy or workload.has_forks else idle | {"forks_renew_parent"}


def layout_key(workload: WorkloadTables, policy: Policy, values: Values) -> tuple[Any, ...]:
    """The same for all that have the same layout."""
    _, kinds_key, used = _strategy(workload, policy)
    return kinds_key, *(getattr(values, name) for name in used)


def _kinds(workload: WorkloadTables, policy: Policy) -> Array:
    agents, recorded = workload.agents, workload.kinds.tolist()
    kinds, host_kinds = list(recorded), list(recorded)  # its own, and its host agent's
    roles, parents = agents["role"].tolist(), agents["parent"].tolist()
    chosen = {role: policy.strategy_for(role) for role in workload.roles}
    for n in np.flatnonzero(agents["movable"]).tolist():
        kind = chosen[roles[n]] or kinds[n]
        was_nested = recorded[n] == recorded[parents[n]] == "fork"
        if kind == host_kinds[parents[n]] == "fork" and not was_nested:  # today's clients refuse that
            kind = "independent"
        if not (kind == "independent" and kinds[n] == "workflow"):
            kinds[n] = kind
        host_kinds[n] = host_kinds[parents[n]] if kind == "inline" else kind
    return np.array(kinds)


def _build_layout(workload: WorkloadTables, kinds: Array, values: Values) -> Layout:
    agents = workload.agents
    per_unit = (workload.tokenizers**values.tokenizer)[workload.steps["slot"]]
    change = apply_strategy(workload, kinds, values)
    host_agent = _host_agents(agents, kinds)
    steps = change.steps  # copies, which are changed in place to spare memory
    for name in _SIZES:
        steps[name] /= per_unit
    np.divide(steps["read_on_miss"], per_unit, out=steps["read_on_miss"], where=steps["read_on_miss"] != NONE)
    steps["agent"] = np.repeat(host_agent, agents["end"] - agents["first"])
    steps["source"] = np.arange(len(per_unit))
    merged_into, is_sent = _keep_sent(steps, _execution_order(agents, kinds), change.skipped)
    states = _agent_states(workload, kinds, host_agent, 1 / per_unit[agents["first"]], change)
    bounds = np.searchsorted(steps["agent"], np.arange(agents.size + 1))
    states["first_step"], states["end_step"] = bounds[:-1], bounds[1:]
    states["join"] = np.where(agents["waits"], merged_into[agents["join"]], NONE)

    # What a skipped step handed out, the step before it does, if there is one.
    dispatch = np.maximum((merged_into - ~is_sent)[agents["dispatch"]], bounds[states["parent"]])
    children = np.flatnonzero((states["parent"] != NONE) & (kinds != "inline"))
    children = children[np.argsort(dispatch[children], kind="stable")]
    handed_out = np.cumsum(np.bincount(dispatch[children], minlength=steps.size))
    steps["handed_out"], states["first_child"] = handed_out, np.append(0, handed_out)[bounds[:-1]]
    states["usual_growth"] = _usual_growth(steps, bounds)
    follows_call = np.zeros(steps.size + 1, bool)
    follows_call[1:] = ~workload.steps["ends_turn"][steps["source"]]
    links = np.concatenate(
        [bounds, bounds - 1, dispatch[children], merged_into[agents["join"][agents["join"] != NONE]]]
    )
    follows_call[links] = follows_call[merged_into[workload.steps["web_searches"] > 0]] = False
    steps["optional"] = follows_call[:-1] & _is_routine(steps)
    work = KernelInput(_records(steps), children, _sessions(workload, states), _compactions(workload, values))
    return Layout(work, states, kinds, change.briefs)


def _records(steps: Columns) -> Array:
    """A block at a time, since writing a whole column would pass over all the memory for each."""
    records = np.empty(steps.size, STEP)
    for start in range(0, steps.size, _BLOCK):
        block = records[start : start + _BLOCK]
        for name in STEP.names:
            block[name] = steps[name][start : start + _BLOCK]
    return records


def _usual_growth(steps: Columns, bounds: Array) -> Array:
    """What a conversation's requests add to it on average. With only one request, that is its output."""
    first, counts = np.minimum(bounds[:-1], steps.size - 1), np.diff(bounds)
    added = np.bincount(steps["agent"], np.maximum(steps["growth"], 0), len(counts)) - steps["growth"][first]
    return np.where(counts > 1, added / np.maximum(counts - 1, 1), steps["output"][first])


def _is_routine(steps: Columns) -> Array:
    """Steps that simply go on from the one before: no pause, miss, compaction or change of model."""
    is_routine = (steps["gap"] <= TOOL_SECONDS) & (steps["compaction"] == 0) & ~steps["forced_miss"]
    for name in ("slot", "recorded_model"):
        is_routine[1:] &= steps[name][1:] == steps[name][:-1]
    return np.asarray(is_routine)


def _host_agents(agents: Columns, kinds: Array) -> Array:
    """The agent in whose conversation each one runs."""
    host_agent = np.arange(agents.size)
    while (is_inline := (kinds == "inline")[host_agent]).any():
        host_agent[is_inline] = agents["parent"][host_agent[is_inline]]
    return host_agent


def _execution_order(agents: Columns, kinds: Array) -> Array:
    """The steps, conversation by conversation. Inline work comes after the step that hands it out."""
    lengths, is_placed = agents["end"] - agents["first"], kinds != "inline"
    order = np.arange(lengths.sum())
    while (jobs := ~is_placed & is_placed[agents["parent"]]).any():  # once for each level of nesting
        place = np.argsort(order, kind="stable")
        after_dispatch = np.repeat(place[agents["dispatch"]] + 0.5, lengths)
        order = np.argsort(np.where(np.repeat(jobs, lengths), after_dispatch, place), kind="stable")
        is_placed |= jobs
    return order


def _keep_sent(steps: Columns, order: Array, skipped: Array) -> tuple[Array, Array]:
    """Leaves only the steps that are sent, in order. A skipped step is merged into the next of them.

    Returns the position that each step now has, and whether it is sent itself.
    """
    is_sent = ~skipped
    is_sent[order[np.diff(steps["agent"][order], append=NONE) != 0]] = True  # nothing follows the last
    merged_into, sent = np.empty_like(order), order[is_sent[order]]
    merged_into[order] = np.cumsum(is_sent[order]) - is_sent[order]
    if not np.array_equal(sent, np.arange(len(order))):
        for name, column in steps.items():
            steps[name] = np.bincount(merged_into, column) if name in _INHERITED else column[sent]
    return merged_into, is_sent


def _agent_states(
    workload: WorkloadTables, kinds: Array, host_agent: Array, unit: Array, change: AppliedStrategy
) -> Array:
    agents, has_parent = workload.agents, workload.agents["parent"] != NONE
    shares = workload.clients.trait("siblings_share")
    states = np.zeros(agents.size, AGENT_STATE)
    states["index"], states["unit"] = np.arange(agents.size), unit
    states["is_main"], states["is_fork"] = kinds == MAIN, (kinds == "fork") & has_parent
    states["parent"] = np.where(has_parent, host_agent[agents["parent"]], NONE)
    states["unshared"] = change.unshared * unit
    states["siblings_wait"] = shares | (kinds == "workflow")
    origin = np.arange(agents.size)  # whose system prompt each has
    while (is_fork := states["is_fork"][origin]).any():
        origin[is_fork] = states["parent"][origin[is_fork]]
    # Work that becomes a fork leaves its model behind, and any limit that came with it.
    whose = np.where(
        (kinds != workload.kinds) & np.isfinite(agents["context_limit"]), origin, states["index"]
    )
    states["recorded_window"], states["own_window"] = agents["window"][whose], agents["own_window"]
    states["context_limit"], states["set_window"] = (
        agents["context_limit"][whose],
        agents["set_window"][whose],
    )
    for name in ("system", "base"):
        states[name] = (agents[name] * change.opening_factor * unit)[origin]
    # Of a session's keys, system prompts have the odd ones, and what siblings share has the even ones.
    prefix = _number_within(agents["session"], agents["prefix_key"][origin])
    shared = np.where(states["is_fork"], agents["dispatch"], -1 - prefix)
    states["system_key"] = 2 * prefix + 1
    siblings = 2 * _number_within(agents["session"], shared) + 2
    misses = states["is_fork"] & ~workload.clients.trait("forks_share_cache")
    states["sibling_key"] = np.where(shares & has_parent & ~misses, siblings, NOTHING)
    return states


def _number_within(session: Array, values: Array) -> Array:
    """Each session's distinct values, numbered from 0."""
    distinct, number = np.unique(pair_key(session, values), return_inverse=True)
    return np.asarray(number - np.searchsorted(distinct.real, session))


def _sessions(workload: WorkloadTables, states: Array) -> Array:
    sessions, session = workload.sessions, workload.agents["session"]
    records = np.zeros(sessions.size, SESSION)
    bounds = np.searchsorted(session, np.arange(sessions.size + 1))
    records["first_agent"], records["end_agent"] = bounds[:-1], bounds[1:]
    keys = np.maximum(states["system_key"], states["sibling_key"]) + 1
    records["keys"] = np.maximum.reduceat(keys, bounds[:-1])
    records["keep_alive"], records["concurrency"] = sessions["keep_alive"], sessions["concurrency"]
    for name in _TRAITS:
        records[name] = workload.clients.trait(name)[bounds[:-1]]
    return records


def _compactions(workload: WorkloadTables, values: Values) -> Array:
    recorded = workload.compactions
    records = np.zeros(recorded.size, RECORDED_COMPACTION)
    for name in RECORDED_COMPACTION.names:
        is_size = name != "seconds" and recorded[name].dtype != bool
        records[name] = (
            recorded[name] / recorded["tokenizer"] ** values.tokenizer if is_size else recorded[name]
        )
    return records
