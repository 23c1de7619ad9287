"""What a request can read from the prompt cache."""

import numpy as np

from ...policy import KEEP_ALIVE_MARGIN_SECONDS, KEEP_ALIVE_MAX_PINGS
from ..records import AS_RECORDED, KEEP_ALIVE, NONE, REMEMBERED_PREFIXES, Replay
from .billing import Call, charge
from .compiling import Record, inlined

LOOK_BACK_REQUESTS = 7  # the provider looks back 20 blocks, and a request adds about three
INSTANT = 1e-3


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
    system = min(np.rint(chat.system * model.scale), chat.cached)
    return float(max(chat.cached + np.rint(step.drift * model.scale), system))


@inlined
def read_after_miss(r: Replay, step: Record, chat: Record, model: Record, prompt: float, ttl: float) -> float:
    """What is left to read: the system prompt, a parent's prompt, or what siblings have in common."""
    read = 0.0 if 0 < chat.ttl < ttl and chat.clock < chat.expires else read_shared(r, chat, model, ttl)
    opens_alike = chat.requests == 0 or (chat.cached == 0 and not chat.is_fork)
    if opens_alike and chat.sibling_key != NONE:
        read = max(read, _recall(r, chat.sibling_key, model.cache, chat.clock, chat.clock))
    if chat.requests == 0 and chat.sibling_key != NONE:
        shared = prompt - step.uncached - np.rint(chat.unshared * model.scale)
        _share(r, chat.sibling_key, model, shared, chat.clock, chat.clock + ttl)
    restart_if_cold(r, chat)
    return float(read if step.warm == NONE else np.rint(step.warm * model.scale))


@inlined
def restart_if_cold(r: Replay, chat: Record) -> None:
    if chat.clock >= chat.expires:
        share_system(r, chat)
        chat.warm_since = chat.clock


@inlined
def read_shared(r: Replay, chat: Record, model: Record, ttl: float) -> float:
    if ttl == 0:
        return 0.0
    system = np.rint(chat.system * model.scale)
    is_warm = chat.clock < chat.expires
    if chat.is_fork and r.models[r.scratch.chats[chat.parent].model].cache == model.cache:
        parent = r.scratch.chats[chat.parent]
        pinged = pings(r) * KEEP_ALIVE_MAX_PINGS * (parent.ttl - KEEP_ALIVE_MARGIN_SECONDS)
        if parent.cached > 0 and chat.clock < max(parent.expires, parent.sent + parent.ttl + pinged):
            if chat.requests < LOOK_BACK_REQUESTS:
                renew(parent, chat.clock, parent.ttl)
                return float(parent.cached)
            is_warm = True
        elif chat.requests == 0:  # it writes its parent's entry again
            renew(parent, chat.clock, ttl)
    if is_warm and system >= model.min_cache:
        return float(system)
    read = _recall(r, chat.system_key, model.cache, chat.clock - chat.sharing_delay, chat.clock)
    if read == 0 and chat.requests > 0 and chat.parent != NONE:
        _remember(r, chat.system_key, model, 0.0, chat.clock - chat.sharing_delay, chat.clock)
        r.bill.doubts += 1
    return read


@inlined
def missed_in_error(r: Replay) -> bool:
    """Whether a conversation replayed later turned out to have kept a system prompt warm for an earlier one.

    If so, what is remembered is made ready for a second pass, in which no request may read its own write.
    """
    prefixes, found = r.scratch.prefixes[: min(r.bill.prefixes, REMEMBERED_PREFIXES)], False
    for prefix in prefixes:
        prefix.since += INSTANT
    for miss in prefixes:
        found |= miss.tokens == 0 and _recall(r, miss.key, miss.cache, miss.since - INSTANT, miss.until) > 0
    return found


@inlined
def renew(chat: Record, time: float, ttl: float) -> None:
    chat.expires = max(chat.expires, time + ttl)


@inlined
def share_system(r: Replay, chat: Record) -> None:
    """Each request of a conversation renews its system prompt, for others too."""
    model = r.models[chat.model]
    _share(r, chat.system_key, model, np.rint(chat.system * model.scale), chat.warm_since, chat.expires)


@inlined
def _remember(r: Replay, key: int, model: Record, tokens: float, since: float, until: float) -> None:
    """A prefix that can be read in this span or, with no tokens, a request that found none."""
    prefix = r.scratch.prefixes[r.bill.prefixes % REMEMBERED_PREFIXES]
    prefix.key, prefix.cache, prefix.tokens = key, model.cache, tokens
    prefix.since, prefix.until = since, until
    r.bill.prefixes += 1


@inlined
def _share(r: Replay, key: int, model: Record, tokens: float, since: float, until: float) -> None:
    if tokens >= max(model.min_cache, 1) and until > since:
        _remember(r, key, model, tokens, since, until)


@inlined
def _recall(r: Replay, key: int, cache: int, written_by: float, time: float) -> float:
    for prefix in r.scratch.prefixes[: min(r.bill.prefixes, REMEMBERED_PREFIXES)]:
        if prefix.key == key and prefix.cache == cache and prefix.since <= written_by and time < prefix.until:
            return float(prefix.tokens)
    return 0.0


@inlined
def pings(r: Replay) -> bool:
    return bool(r.session.keep_alive if r.plan.keep_alive == AS_RECORDED else r.plan.keep_alive)


@inlined
def keep_alive(r: Replay, step: Record, chat: Record) -> None:
    """The pings of the wait that ends now."""
    period, model = chat.ttl - KEEP_ALIVE_MARGIN_SECONDS, r.models[chat.model]
    for _ in range(KEEP_ALIVE_MAX_PINGS):
        due = max(chat.sent + period, chat.answered)
        if chat.cached == 0 or due >= min(chat.clock, chat.expires):
            return
        chat.sent = due
        charge(
            r, step, model, KEEP_ALIVE, Call(due, 0.0, chat.context, chat.cached, 0.0, chat.ttl, 0.0, True)
        )
        renew(chat, chat.sent, chat.ttl)
