"""Every request of every session, under each plan. docs/simulation.md states the rules.

A child is replayed to its end before its parent goes on, and each conversation keeps its own clock.
"""

from collections.abc import Callable

import numpy as np

from ..records import AS_RECORDED, NONE, TURN, Array, Replay, Scratch, Work
from . import cache, prefixes
from .billing import Call, add_up, charge, check_fit
from .compaction import compact_if_due, set_trigger
from .compiling import Record, cached, fingerprint, inlined

REWORK_PER_REQUEST = 2_000


def _entry(sources: str) -> Callable[..., str]:
    def replay(work: Work, scratch: Scratch, models: Array, plans: Array, seats: Array, bills: Array) -> str:
        """Add each session's costs under each plan to that plan's bill."""
        bill = scratch.bills[0]
        for session in work.sessions:
            for n in range(len(plans)):
                if n == 0 or not _same_as_before(session, plans[n], bill):
                    _replay_session(
                        Replay(work, scratch, models, session, plans[n], seats[n], bill), bills[n].rows
                    )
                add_up(bills[n], bill)
        return sources

    return cached(replay)


@inlined
def _same_as_before(session: Record, plan: Record, bill: Record) -> bool:
    """Whether this plan differs from the one before only in what this session never meets."""
    return bool((plan.only_widens and not bill.filled_window) or (plan.same_for_main and session.only_main))


@inlined
def _replay_session(r: Replay, rows_so_far: int) -> None:
    remembered = 0
    for is_second_pass in (False, True):
        r.scratch.bills[0] = r.scratch.bills[1]
        r.bill.rows, r.bill.prefixes = rows_so_far, remembered
        _walk(r)
        if is_second_pass or not (r.bill.doubts and prefixes.missed_in_error(r)):
            return
        remembered = r.bill.prefixes


@inlined
def _walk(r: Replay) -> None:
    began, ended = np.inf, 0.0
    for index in range(r.session.first_step, r.session.end_step):
        step = r.work.steps[index]
        chat, model = r.scratch.chats[step.thread], r.models[r.seats[step.seat]]
        if step.opens:
            _open(r, step, chat, model)
        if step.waits:
            chat.clock = max(chat.clock, r.scratch.reports[index])
            r.scratch.reports[index] = 0
        chat.clock += step.gap
        if step.opens and step.prompt == 0:  # a recorded gap holds this wait already
            prefixes.wait_for_sibling(r, chat, model)
            chat.started = chat.clock
        if cache.pings(r):
            cache.keep_alive(r, step, chat)
        if model.index != chat.model:
            _change_model(r, chat, model)
        prompt = _grown(step, chat, model)
        if step.compaction or prompt >= chat.trigger:
            prompt = compact_if_due(r, step, chat, model, prompt)
        _turn(r, step, chat, model, prompt)
        if step.closes:
            _close(r, chat)
            began, ended = min(began, chat.started), max(ended, chat.clock)
    r.bill.seconds += max(ended - began, 0)


@inlined
def _open(r: Replay, step: Record, chat: Record, model: Record) -> None:
    chat.context = chat.cached = chat.earlier = chat.ttl = chat.clock = chat.rework = chat.requests = 0
    chat.expires = chat.sent = chat.warm_since = -np.inf
    chat.slot = NONE
    if chat.parent != NONE:
        parent = r.scratch.chats[chat.parent]
        prefixes.share_system(r, parent)
        chat.clock = parent.clock
        if parent.is_main:
            _queue(r, chat)
        if chat.is_fork:
            chat.context = parent.context
    chat.started = chat.clock + step.gap
    chat.model = model.index
    set_trigger(r, chat, model)


@inlined
def _queue(r: Replay, chat: Record) -> None:
    """Take a new place for a subagent or, at the limit, wait for the one that comes free first."""
    limit = r.session.concurrency if r.plan.concurrency == AS_RECORDED else r.plan.concurrency
    if r.bill.slots < limit:
        chat.slot = r.bill.slots
        r.bill.slots += 1
        return
    chat.slot = 0
    for slot in range(r.bill.slots):
        if r.scratch.slots[slot] < r.scratch.slots[chat.slot]:
            chat.slot = slot
    chat.clock = max(chat.clock, r.scratch.slots[chat.slot])


@inlined
def _close(r: Replay, chat: Record) -> None:
    prefixes.share_system(r, chat)
    if chat.is_fork and r.plan.forks_renew_parent:
        cache.renew(r.scratch.chats[chat.parent], chat.sent, chat.ttl)
    if chat.join != NONE:
        r.scratch.reports[chat.join] = max(r.scratch.reports[chat.join], chat.clock)
    if chat.slot != NONE:
        r.scratch.slots[chat.slot] = chat.clock
    r.bill.agent_seconds += chat.clock - chat.started


@inlined
def _change_model(r: Replay, chat: Record, model: Record) -> None:
    old = r.models[chat.model]
    if model.cache != old.cache:
        prefixes.share_system(r, chat)
        chat.cached = chat.earlier = 0
        chat.expires = chat.sent = -np.inf
        chat.context = np.rint(chat.context * model.scale / old.scale)
    chat.model = model.index
    set_trigger(r, chat, model)


@inlined
def _grown(step: Record, chat: Record, model: Record) -> float:
    """The next prompt, if nothing is compacted."""
    growth = np.rint(step.growth * model.scale)
    if chat.rework:  # owed since a compaction or, below zero, in the record for one that was undone
        rework = max(min(chat.rework, REWORK_PER_REQUEST), -max(growth, 0))
        chat.rework -= rework
        growth += rework
    if growth >= 0:
        return float(chat.context + growth)
    recorded = np.rint(step.prompt * model.scale)
    if step.restarts:
        return float(min(chat.context, recorded))
    return float(max(chat.context + growth, min(recorded, np.rint(chat.base * model.scale), chat.context)))


@inlined
def _turn(r: Replay, step: Record, chat: Record, model: Record, prompt: float) -> None:
    ttl = cache.ttl_of(r, step, chat)
    cacheable = prompt - step.uncached
    if ttl == 0 or cacheable < model.min_cache:
        cacheable = 0
    hit = cache.is_hit(step, chat, ttl)
    if hit:
        read = cache.read_on_hit(step, chat, model)
    else:
        read = cache.read_after_miss(r, step, chat, model, prompt, ttl)
    read = max(min(read, cacheable), 0)
    output = np.rint(step.output * model.scale)
    check_fit(r, step, model, prompt)
    charge(
        r, step, model, TURN, Call(chat.clock, step.seconds, prompt, read, cacheable - read, ttl, output, hit)
    )
    chat.earlier, chat.read_earlier = chat.cached, hit
    chat.context, chat.cached, chat.ttl = prompt, cacheable, ttl
    prefixes.use_system(r, chat, model, ttl, prompt - read)
    chat.expires = chat.clock + ttl
    chat.clock += step.seconds
    chat.answered = chat.clock
    chat.requests += 1


replay = _entry(fingerprint())
