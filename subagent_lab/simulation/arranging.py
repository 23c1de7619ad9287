"""A workload's steps as they would run under one strategy. Policies with that strategy share the result."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..ledger import MAIN
from ..ledger.table import Table
from ..policy import Policy
from .assumptions import Values
from .clients import CLIENTS, of_client
from .handover import Handover, handed_over
from .records import CHAT, NONE, RECORDED_COMPACTION, SESSION, STEP, Array, Work
from .workload import Workload

KEPT_ARRANGEMENTS = 2_000_000  # steps; beyond it the oldest arrangements are dropped
_SIZES = ("growth", "output", "unlogged_output", "keeps", "prompt", "drift")


class Arrangement(NamedTuple):
    work: Work
    chats: Array
    kinds: Array  # how each thread runs
    briefs: Array


def arranged(workload: Workload, policy: Policy, values: Values) -> Arrangement:
    key = (
        strategy_key(workload, policy),
        values.rereading,
        values.fork_brief,
        values.opening,
        values.tokenizer,
    )
    kept = workload.arrangements
    if (found := kept.get(key)) is None:
        for old in list(kept)[: -max(1, min(200, KEPT_ARRANGEMENTS // workload.steps.size))]:
            kept.pop(old, None)
        found = kept[key] = _arrange(workload, _kinds(workload.threads, policy), values)
    return found


def strategy_key(workload: Workload, policy: Policy) -> tuple[str | None, ...]:
    return tuple(policy.strategy_for(role) for role in workload.roles)


def tokenizers(workload: Workload, values: Values) -> Array:
    """Each seat's tokens for one unit."""
    models = [workload.catalog.find(seat.model) for seat in workload.seats]
    return np.array([model.tokenizer if model else 1.0 for model in models]) ** values.tokenizer


def _kinds(threads: Table, policy: Policy) -> Array:
    kinds = threads["kind"].tolist()
    recorded = list(kinds)
    holders = list(kinds)  # the kind of the conversation that holds each thread's steps
    roles, parents = threads["role"].tolist(), threads["parent"].tolist()
    chosen = {role: policy.strategy_for(role) for role in set(roles)}
    for n in np.flatnonzero(threads["movable"]).tolist():
        kind = chosen[roles[n]] or kinds[n]
        was_nested = recorded[n] == recorded[parents[n]] == "fork"
        if kind == holders[parents[n]] == "fork" and not was_nested:  # today's clients refuse that
            kind = "independent"
        if not (kind == "independent" and kinds[n] == "workflow"):
            kinds[n] = kind
        holders[n] = holders[parents[n]] if kind == "inline" else kind
    return np.array(kinds)


def _arrange(workload: Workload, kinds: Array, values: Values) -> Arrangement:
    threads = workload.threads
    per_unit = tokenizers(workload, values)[workload.steps["seat"]]
    change = handed_over(workload, kinds, values)
    holder = _holders(threads, kinds)
    thread_of = np.repeat(np.arange(threads.size), threads["end"] - threads["first"])
    steps = change.steps.plus(
        **{name: change.steps[name] / per_unit for name in _SIZES},
        warm=np.where(change.steps["warm"] == NONE, NONE, change.steps["warm"] / per_unit),
        thread=holder[thread_of],
        source=np.arange(len(thread_of)),
    )
    played, heirs = _played(steps, _depth_first(threads, kinds), change.skipped)
    chats = _chats(workload, kinds, holder, 1 / per_unit[threads["first"]], change)
    waits = threads["waits"] & (kinds != "inline")
    chats["join"] = np.where(waits, heirs[threads["join"]], NONE)
    played["waits"][chats["join"][chats["join"] != NONE]] = True
    sessions = _sessions(workload.sessions, threads["session"][played["thread"]])
    sessions["only_main"] = np.bincount(threads["session"], ~chats["is_main"] & (kinds != "inline")) == 0
    return Arrangement(Work(played, sessions, _compactions(workload, values)), chats, kinds, change.briefs)


def _holders(threads: Table, kinds: Array) -> Array:
    """The thread in whose conversation each one runs."""
    holder = np.arange(threads.size)
    for n in np.flatnonzero(kinds == "inline"):
        holder[n] = holder[threads["parent"][n]]
    return holder


def _depth_first(threads: Table, kinds: Array) -> Array:
    """Each subtask's steps come after the step that hands it out. Inline ones come after their siblings."""
    first, end, dispatch = (threads[name].tolist() for name in ("first", "end", "dispatch"))
    children = defaultdict(list)
    for n in np.lexsort((kinds == "inline", threads["dispatch"])).tolist():
        children[int(threads["parent"][n])].append(n)

    def spans(thread: int) -> Iterator[tuple[int, int]]:
        start = first[thread]
        for child in children.get(thread, ()):
            yield start, dispatch[child] + 1
            start = dispatch[child] + 1
            yield from spans(child)
        yield start, end[thread]

    starts, ends = np.array([span for root in sorted(children[NONE]) for span in spans(root)]).T
    sizes = ends - starts
    return np.asarray(np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum()))


def _played(steps: Table, order: Array, skipped: Array) -> tuple[Array, Array]:
    """The steps that are sent, and the place among them of each step or of the one that takes it over."""
    in_turn = order[np.argsort(steps["thread"][order], kind="stable")]
    thread = steps["thread"][in_turn]
    is_sent = ~skipped[in_turn] | (np.diff(thread, append=-1) != 0)  # the last has nobody to take it over
    next_sent = np.minimum.accumulate(np.where(is_sent, np.arange(len(order)), len(order))[::-1])[::-1]
    heir = np.empty_like(order)
    heir[in_turn] = in_turn[next_sent]
    sent = order[heir[order] == order]
    place = np.empty_like(order)
    place[sent] = np.arange(len(sent))
    heirs = place[heir]

    played = np.zeros(len(sent), STEP)
    for name in steps.keys() & set(STEP.names):
        adds_up = name in ("growth", "output", "unlogged_output", "gap")
        played[name] = np.bincount(heirs, steps[name]) if adds_up else steps[name][sent]
    played["opens"][heirs[in_turn[np.diff(thread, prepend=-1) != 0]]] = True
    played["closes"][heirs[in_turn[np.diff(thread, append=-1) != 0]]] = True
    return played, heirs


def _chats(workload: Workload, kinds: Array, holder: Array, unit: Array, change: Handover) -> Array:
    threads, has_parent = workload.threads, workload.threads["parent"] != NONE
    shares = of_client(workload.sessions, threads, "siblings_share")
    chats = np.zeros(threads.size, CHAT)
    chats["unit"], chats["is_main"], chats["is_fork"] = unit, kinds == MAIN, (kinds == "fork") & has_parent
    chats["parent"] = np.where(has_parent, holder[threads["parent"]], NONE)
    chats["system"], chats["base"] = (
        threads[name] * change.opening_factor * unit for name in ("system", "base")
    )
    chats["unshared"] = change.unshared * unit
    chats["recorded_window"], chats["own_window"] = threads["window"], threads["own_window"]
    chats["siblings_wait"] = shares | (kinds == "workflow")
    chats["system_key"] = threads["prefix_key"]
    siblings = threads.size + np.where(
        chats["is_fork"], threads.size + threads["dispatch"], threads["prefix_key"]
    )
    chats["sibling_key"] = np.where(shares & has_parent, siblings, NONE)
    origin = np.arange(threads.size)
    while (is_fork := chats["is_fork"][origin]).any():
        origin[is_fork] = chats["parent"][origin[is_fork]]
    for name in ("system", "base", "system_key"):
        chats[name] = chats[name][origin]
    return chats


def _sessions(sessions: Table, session_of_step: Array) -> Array:
    clients = [CLIENTS[name] for name in sessions["client"]]
    records = np.zeros(sessions.size, SESSION)
    bounds = np.searchsorted(session_of_step, np.arange(sessions.size + 1))
    records["first_step"], records["end_step"] = bounds[:-1], bounds[1:]
    for name in ("keep_alive", "concurrency"):
        records[name] = sessions[name]
    for name in ("instruction", "summarises_aside", "summary_call_writes", "caps_subagent_window"):
        records[name] = [getattr(client, name) for client in clients]
    return records


def _compactions(workload: Workload, values: Values) -> Array:
    recorded = workload.compactions
    records = np.zeros(recorded.size, RECORDED_COMPACTION)
    for name in RECORDED_COMPACTION.names:
        is_size = name not in ("seconds", "manual", "logged")
        records[name] = (
            recorded[name] / recorded["tokenizer"] ** values.tokenizer if is_size else recorded[name]
        )
    return records
