"""When a conversation is summarised, what the call costs and what is left."""

import numpy as np

from ..records import AS_RECORDED, COMPACTION, NO_ROOM, SUMMARY_TOKENS_PER_SECOND, Replay
from . import cache
from .billing import ROUNDING, charge, check_fit, fail, was_recorded
from .compiling import Record, inlined


@inlined
def set_trigger(r: Replay, chat: Record, model: Record) -> None:
    chat.window = r.plan.main_window
    if not chat.is_main:
        own = r.plan.subagent_window
        if own == AS_RECORDED and chat.window != AS_RECORDED:
            own = chat.own_window if chat.own_window < np.inf else chat.window
        if r.session.caps_subagent_window and chat.window != AS_RECORDED:
            own = min(own, chat.window)
        chat.window = own
    window = chat.recorded_window if chat.window == AS_RECORDED else chat.window
    chat.trigger = np.inf if window == np.inf else min(window, model.context) - r.plan.reserve


@inlined
def compact_if_due(r: Replay, step: Record, chat: Record, model: Record, prompt: float) -> float:
    """Returns the prompt that the step then has."""
    record, scale = r.work.compactions[step.compaction], model.scale
    own_tokens = chat.unit * scale
    rework = np.rint(r.plan.rework * own_tokens)
    summary = np.rint(r.plan.summary * own_tokens)
    if step.compaction and _repeats(record, chat, prompt, scale):
        _summarise(r, step, chat, model, prompt, record, np.rint(record.summary * scale), record.seconds)
        return float(np.rint(record.after * scale))
    if step.compaction:
        chat.rework = max(chat.rework - rework, -rework)
        chat.clock += max(record.seconds - record.summary / SUMMARY_TOKENS_PER_SECOND, 0)
    if prompt < chat.trigger or chat.context == 0:
        return prompt
    has_room = model.recorded or prompt < model.context - r.plan.reserve
    if chat.window == AS_RECORDED and has_room and was_recorded(step, model, prompt):
        return prompt
    after = np.rint(chat.base * scale + r.plan.kept * own_tokens) + summary
    if after >= chat.trigger:
        fail(r, NO_ROOM, step, model, after, chat.trigger)
        chat.trigger = np.inf
        return prompt
    _summarise(
        r, step, chat, model, prompt, r.work.compactions[0], summary, summary / SUMMARY_TOKENS_PER_SECOND
    )
    chat.rework = min(chat.rework, 0) + rework
    return float(after)


@inlined
def _repeats(record: Record, chat: Record, prompt: float, scale: float) -> bool:
    """Whether a recorded compaction happens again. One that the user asked for does, under any window."""
    as_large = prompt * ROUNDING >= record.before * scale
    if record.manual:
        return bool(chat.window != np.inf and (as_large or prompt > record.after * scale))
    return bool(chat.window == AS_RECORDED and as_large)


@inlined
def _summarise(
    r: Replay, step: Record, chat: Record, model: Record, prompt: float, record: Record, summary: float,
    seconds: float,
) -> None:  # fmt: skip
    ttl, scale = cache.ttl_of(r, step, chat), model.scale
    hit = chat.cached > 0 and chat.clock < chat.expires
    shared = cache.read_shared(r, chat, model, ttl) if ttl > 0 else 0.0
    if r.session.drops_last_round:
        call, own = chat.context + r.session.instruction, chat.earlier
    else:
        call, own = prompt + r.session.instruction, chat.cached
    written = call if r.session.summary_call_writes and ttl > 0 else 0.0
    if record.logged:
        call = chat.context + np.rint(record.added * scale)
        if record.unread >= 0 and ttl > 0:
            own, shared = call - np.rint(record.unread * scale), 0.0 if hit else shared
            written = np.rint(record.written * scale)
    read = min(max(own, shared) if hit else shared, call)
    written = min(written, call - read)
    check_fit(r, step, model, call)
    charge(r, step, model, COMPACTION, chat.clock, seconds, call, read, written, ttl, summary, record.logged)
    if chat.clock >= chat.expires:
        cache.share_system(r, chat)
        chat.warm_since = chat.clock
    cache.renew(chat, chat.clock, ttl)
    chat.cached = 0
    chat.requests = cache.LOOK_BACK_REQUESTS
    chat.clock += seconds
    r.bill.compactions += 1
