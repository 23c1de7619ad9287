"""What a request can read from the prompt cache."""

import numpy as np

from ...policy import KEEP_ALIVE_MARGIN_SECONDS, KEEP_ALIVE_MAX_PINGS
from ..records import AS_RECORDED, KEEP_ALIVE, NONE, Replay
from . import prefixes
from .billing import Call, charge
from .compiling import Record, inlined
from .prefixes import system_tokens

LOOK_BACK_REQUESTS = 7  # the provider looks back 20 blocks, and a request adds about three


@inlined
def ttl_of(r: Replay, step: Record, chat: Record) -> float:
    chosen = r.plan.main_ttl if chat.is_main else r.plan.subagent_ttl
    return float(step.ttl if chosen == AS_RECORDED else chosen)


@inlined
def is_hit(step: Record, chat: Record, ttl: float) -> bool:
    """Whether the conversation's own entry can be read. Moving to a longer TTL writes it again."""
    return bool(
        chat.cached > 0 and chat.clock - step.grace < chat.expires and ttl <= chat.ttl and not step.breaks
    )


@inlined
def read_on_hit(step: Record, chat: Record, model: Record) -> float:
    if step.drift == 0:
        return float(chat.cached)
    system = min(system_tokens(chat, model), chat.cached)
    return float(max(chat.cached + np.rint(step.drift * model.scale), system))


@inlined
def read_after_miss(r: Replay, step: Record, chat: Record, model: Record, prompt: float, ttl: float) -> float:
    """What is left to read: the system prompt, a parent's prompt, or what siblings have in common."""
    read = 0.0 if 0 < chat.ttl < ttl and chat.clock < chat.expires else read_shared(r, chat, model, ttl)
    in_reach = chat.requests < LOOK_BACK_REQUESTS if chat.is_fork else chat.cached == 0
    if chat.sibling_key != NONE and in_reach:
        shared = prefixes.read(r, chat.sibling_key, chat, model)
        read = max(read, shared)
        if chat.requests == 0:  # it writes the entry; a later request only renews it
            shared = prompt - step.uncached - np.rint(chat.unshared * model.scale)
        if shared >= model.min_cache:
            readable = prefixes.response_begins(chat, prompt - read)
            prefixes.remember(r, chat.sibling_key, model, shared, chat.clock, readable, chat.clock, ttl)
    return float(read if step.warm == NONE else np.rint(step.warm * model.scale))


@inlined
def read_shared(r: Replay, chat: Record, model: Record, ttl: float) -> float:
    if ttl == 0:
        return 0.0
    is_warm = chat.clock < chat.sent + chat.system_ttl
    if chat.is_fork and r.models[r.scratch.chats[chat.parent].model].cache == model.cache:
        parent = r.scratch.chats[chat.parent]
        pinged = pings(r) and _can_ping(parent) and chat.clock < _end_of_pings(parent)
        if parent.cached > 0 and (chat.clock < parent.expires or pinged):
            if chat.requests < LOOK_BACK_REQUESTS:
                renew(parent, chat.clock, parent.ttl)
                return float(parent.cached)
            is_warm = True
        elif chat.requests == 0:  # it writes its parent's entry again
            renew(parent, chat.clock, ttl)
    return system_tokens(chat, model) if is_warm else prefixes.read(r, chat.system_key, chat, model)


@inlined
def renew(chat: Record, time: float, ttl: float) -> None:
    chat.expires = max(chat.expires, time + ttl)


@inlined
def pings(r: Replay) -> bool:
    return bool(r.session.keep_alive if r.plan.keep_alive == AS_RECORDED else r.plan.keep_alive)


@inlined
def keep_alive(r: Replay, step: Record, chat: Record) -> None:
    """The pings of the wait that ends now."""
    period, model = chat.ttl - KEEP_ALIVE_MARGIN_SECONDS, r.models[chat.model]
    for _ in range(KEEP_ALIVE_MAX_PINGS):
        due = max(chat.sent + period, chat.answered)
        if due >= chat.clock or not _can_ping(chat):
            return
        chat.sent = due
        charge(
            r, step, model, KEEP_ALIVE, Call(due, 0.0, chat.context, chat.cached, 0.0, chat.ttl, 0.0, True)
        )
        renew(chat, chat.sent, chat.ttl)


@inlined
def _can_ping(chat: Record) -> bool:
    """No ping goes out while a reply is being written, and a long one outlasts the entry."""
    return bool(chat.cached > 0 and chat.answered < chat.sent + chat.ttl)


@inlined
def _end_of_pings(chat: Record) -> float:
    return float(chat.sent + chat.ttl + KEEP_ALIVE_MAX_PINGS * (chat.ttl - KEEP_ALIVE_MARGIN_SECONDS))
