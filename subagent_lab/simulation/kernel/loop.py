"""Every request of every session, in time order, under each policy. docs/validation.md states the rules."""

from collections.abc import Callable

import numpy as np

from ...policy import KEEP_ALIVE_MARGIN_SECONDS, KEEP_ALIVE_MAX_PINGS
from ..dtypes import (
    AS_RECORDED,
    FEASIBLE,
    KEEP_ALIVE,
    NONE,
    NOTHING,
    TURN,
    Array,
    AssumedTables,
    Input,
    KernelInput,
    KernelState,
    Replay,
    slot_input,
)
from . import cache, other_steps
from .billing import Call, add_up, charge, check_fit, copy_failure, note_use
from .compaction import compact_before_break, compact_if_due, set_trigger
from .compiling import Record, fingerprint, jit_cached, jit_inline

REWORK_PER_REQUEST = 2_000
ATTEMPTS = 3  # the whole policy, then with the session's own windows, then with its own models too

_slot_input = jit_inline(slot_input)


def _entry(sources: str) -> Callable[..., str]:
    def replay(
        work: KernelInput,
        state: KernelState,
        models: Array,
        assumed: AssumedTables,
        policy_rows: Array,
        slots: Array,
        bills: Array,
    ) -> str:
        """`bills` has a column for each policy, and a row for each session or one for them all.

        `slots` has a row for each policy, and then one for the recorded models.
        """
        bill, policy = state.bills[0], state.policy[0]
        for row, session in enumerate(work.sessions):
            used = Input.ALL.value
            for n, total in enumerate(bills[row % len(bills)]):
                if policy_rows[n].changed & used:
                    state.policy[0], used = policy_rows[n], Input.ALL.value
                    factors, sizes = assumed.step_factors[policy.assumed], assumed.sizes[policy.assumed, row]
                    for attempt in range(ATTEMPTS):
                        state.bills[0] = state.bills[1]
                        bill.rows = total.rows
                        own = slots[n if attempt < ATTEMPTS - 1 else len(slots) - 1]
                        _replay_session(
                            Replay(work, state, models, factors, sizes, session, policy, own, bill)
                        )
                        is_settled = _is_settled(state, attempt)
                        used |= bill.used
                        if is_settled:
                            break
                add_up(total, bill)
        return sources

    return jit_cached(replay)


@jit_inline
def _is_settled(state: KernelState, attempt: int) -> bool:
    """A session that does not fit is tried again with less of the policy. Its bill says why it did not."""
    bill, first, policy = state.bills[0], state.bills[2], state.policy[0]
    fits = bill.failure == FEASIBLE
    if attempt > 0:
        copy_failure(first, bill)
        bill.unfit_sessions, bill.failed_sessions = 1, not fits
        bill.unmoved_sessions = attempt == ATTEMPTS - 1
    elif not fits:
        copy_failure(bill, first)
        note_use(bill, Input.WINDOW)
        policy.compact_window = policy.subagent_compact_window = AS_RECORDED
    return bool(fits)


@jit_inline
def _replay_session(r: Replay) -> None:
    for key in range(r.session.keys):
        for entry in r.state.shared[key]:
            entry.expires = -np.inf
    for agent in r.state.agents[r.session.first_agent : r.session.end_agent]:
        if agent.parent == NONE:
            _open(r, agent)
            agent.ready = 0
            _schedule(r, agent, _next_event(r, agent))
    began, ended = np.inf, 0.0
    while _earliest(r).time < np.inf:
        now, agent = _earliest(r).time, r.state.agents[_earliest(r).agent]
        _schedule(r, agent, np.inf)
        if agent.step == agent.end_step:
            _close(r, agent)
            began, ended = min(began, agent.started), max(ended, agent.clock)
        else:
            _go_on(r, agent, now)
    r.bill.seconds += max(ended - began, 0)


@jit_inline
def _earliest(r: Replay) -> Record:
    """The next event. Its time is infinite when the session is over.

    The queue is a binary tree with a leaf for each agent, and the earliest event at its root.
    """
    return r.state.event_queue[1]


@jit_inline
def _schedule(r: Replay, agent: Record, time: float) -> None:
    """Of two that are due together, the one that was written first goes first."""
    event_queue, index = r.state.event_queue, agent.index
    node = r.session.end_agent + index - 2 * r.session.first_agent
    event_queue[node].time, event_queue[node].agent = time, index
    while node > 1:
        rival = event_queue[node ^ 1]
        if (rival.time, rival.agent) < (time, index):
            time, index = rival.time, rival.agent
        node //= 2
        event_queue[node].time, event_queue[node].agent = time, index


@jit_inline
def _go_on(r: Replay, agent: Record, now: float) -> None:
    """Send the conversation's requests until another one's is due."""
    while True:
        if now < _next_turn(r, agent):
            _ping(r, agent, now)
        else:
            _take_step(r, agent, now)
        now = _next_event(r, agent)
        if now >= _earliest(r).time or agent.step == agent.end_step:
            _schedule(r, agent, now)
            return


@jit_inline
def _next_event(r: Replay, agent: Record) -> float:
    """When it ends, or sends a turn or a ping."""
    return (
        float(agent.ready)
        if agent.step == agent.end_step
        else min(_next_turn(r, agent), _next_ping(r, agent))
    )


@jit_inline
def _next_turn(r: Replay, agent: Record) -> float:
    if agent.repeats:
        return float(agent.ready + other_steps.gap_before_extra(r.work.steps[agent.step]))
    return float(np.inf if r.state.awaited[agent.step] else agent.ready + r.work.steps[agent.step].gap)


@jit_inline
def _next_ping(r: Replay, agent: Record) -> float:
    """No ping goes out while a reply is being written, and a long one outlasts the entry."""
    wanted = r.session.keep_alive if r.policy.keep_alive == AS_RECORDED else r.policy.keep_alive
    expires = agent.sent + agent.ttl
    if wanted and agent.cached > 0 and agent.pings < KEEP_ALIVE_MAX_PINGS and agent.clock < expires:
        return float(max(expires - KEEP_ALIVE_MARGIN_SECONDS, agent.clock))
    return np.inf


@jit_inline
def _ping(r: Replay, agent: Record, now: float) -> None:
    model = r.models[agent.model]
    read = cache.expected_read(agent, model, agent.cached, now)
    call = Call(now, 0.0, agent.context, read, 0.0, agent.ttl, 0.0, True, True, 0.0)
    charge(r, r.work.steps[agent.step], model, KEEP_ALIVE, call)
    cache.mark(r, agent, model, call)
    agent.pings += 1


@jit_inline
def _take_step(r: Replay, agent: Record, now: float) -> None:
    model, agent.clock = r.models[r.slots[r.work.steps[agent.step].slot]], now
    step = other_steps.next_step(r, agent, model)
    r.bill.used |= _slot_input(step.slot)
    is_moved = model.identity != step.recorded_model
    if agent.step == agent.first_step and not agent.repeats:
        if step.prompt == 0:  # a recorded gap holds this wait already
            cache.wait_for_sibling(r, agent, model)
        agent.started = agent.clock
    if model.index != agent.model:
        _change_model(r, agent, model)
    if is_moved:
        other_steps.begin(r, step, agent, model)
    prompt = _next_prompt(step, agent, model)
    if step.compaction or prompt >= agent.trigger:
        prompt = compact_if_due(r, step, agent, model, prompt)
    _turn(r, step, agent, model, prompt)
    if is_moved:
        other_steps.count(r, step, agent, model)
        if agent.repeats:
            return
    agent.step += 1
    if agent.handed_out < step.handed_out:
        _hand_out(r, step, agent)
    if is_moved:
        other_steps.leave_out(r, agent, model)
    if r.policy.compact_before_break != AS_RECORDED and _is_at_break(r, agent):
        compact_before_break(r, r.work.steps[agent.step], agent, model)


@jit_inline
def _is_at_break(r: Replay, agent: Record) -> bool:
    """Waiting for a subagent is no break."""
    goes_on = agent.is_main and agent.step < agent.end_step and not r.state.awaited[agent.step]
    return bool(goes_on and r.work.steps[agent.step].gap >= r.policy.compact_before_break)


@jit_inline
def _change_model(r: Replay, agent: Record, model: Record) -> None:
    old = r.models[agent.model]
    if model.cache != old.cache:
        cache.forget(agent)
        agent.context = np.rint(agent.context * model.scale / old.scale)
    agent.model = model.index
    set_trigger(r, agent, model)


@jit_inline
def _next_prompt(step: Record, agent: Record, model: Record) -> float:
    """The next prompt, if nothing is compacted."""
    growth = np.rint(step.growth * model.scale)
    if agent.rework:  # owed since a compaction or, below zero, in the record for one that was undone
        rework = max(min(agent.rework, REWORK_PER_REQUEST), -max(growth, 0))
        agent.rework -= rework
        growth += rework
    if growth >= 0:
        return float(agent.context + growth)
    recorded = np.rint(step.prompt * model.scale)
    if step.restarts:
        return float(min(agent.context, recorded))
    return float(max(agent.context + growth, min(recorded, np.rint(agent.base * model.scale), agent.context)))


@jit_inline
def _turn(r: Replay, step: Record, agent: Record, model: Record, prompt: float) -> None:
    ttl = cache.ttl_of(r, step, agent, model)
    cacheable = prompt - step.uncached
    if ttl == 0 or cacheable < model.min_cache:
        cacheable = 0
    if step.forced_miss:
        agent.fork_point = NOTHING
    hit = cache.is_hit(r, step, agent, ttl)
    read = cache.read_on_hit(step, agent, model) if hit else cache.read_on_miss(r, step, agent, model, ttl)
    if not hit and step.read_on_miss != NONE:
        read = np.rint(step.read_on_miss * model.scale)
    read = max(min(read, cacheable), 0)
    output, unlogged = np.rint(step.output * model.scale), np.rint(step.unlogged_output * model.scale)
    call = Call(
        agent.clock, step.seconds, prompt, read, cacheable - read, ttl, output, hit, step.logged, unlogged
    )
    check_fit(r, step, model, prompt)
    charge(r, step, model, TURN, call)
    cache.mark(r, agent, model, call)
    cache.write(r, step, agent, model, call)
    agent.context, agent.pings = prompt, 0
    agent.ready = agent.clock = agent.clock + step.seconds
    agent.requests += 1


@jit_inline
def _open(r: Replay, agent: Record) -> None:
    if not agent.is_main:
        note_use(r.bill, Input.SUBAGENTS)
    cache.forget(agent)
    agent.context = agent.ttl = agent.rework = agent.owed = agent.requests = agent.running = 0
    agent.diverged = agent.other_steps = agent.repeats = False
    agent.step = agent.first_step
    agent.launched = agent.handed_out = agent.first_child
    agent.model = r.slots[r.work.steps[agent.step].slot]
    set_trigger(r, agent, r.models[agent.model])


@jit_inline
def _hand_out(r: Replay, step: Record, parent: Record) -> None:
    """A fork starts from its parent's prompt as it is now, however long it then queues."""
    for index in r.work.children[parent.handed_out : step.handed_out]:
        child = r.state.agents[index]
        _open(r, child)
        child.ready = parent.clock
        if child.join != NONE:
            r.state.awaited[child.join] += 1
        if child.is_fork:
            child.context = parent.context
            if r.session.forks_share_cache and r.models[child.model].cache == r.models[parent.model].cache:
                child.prompt = child.fork_point = parent.fork_point = parent.prompt
                parent.requests = 0
    parent.handed_out = step.handed_out
    _launch(r, parent, -np.inf)


@jit_inline
def _launch(r: Replay, parent: Record, now: float) -> None:
    """Main's subagents queue for a place."""
    limit = r.session.concurrency if r.policy.max_concurrency == AS_RECORDED else r.policy.max_concurrency
    while parent.launched < parent.handed_out and (parent.running < limit or not parent.is_main):
        child = r.state.agents[r.work.children[parent.launched]]
        child.ready = max(child.ready, now)
        _schedule(r, child, _next_event(r, child))
        parent.launched += 1
        parent.running += 1


@jit_inline
def _close(r: Replay, agent: Record) -> None:
    r.bill.agent_seconds += agent.clock - agent.started
    if agent.parent == NONE:
        return
    parent = r.state.agents[agent.parent]
    parent.running -= 1
    _launch(r, parent, agent.clock)
    if agent.join != NONE:
        r.state.awaited[agent.join] -= 1
        if parent.step == agent.join:
            parent.ready = max(parent.ready, agent.clock)
            _schedule(r, parent, _next_event(r, parent))


replay = _entry(fingerprint())
