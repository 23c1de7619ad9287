"""What a request can read from the prompt cache."""

import numpy as np

from ...policy import KEEP_ALIVE_MARGIN_SECONDS, KEEP_ALIVE_MAX_PINGS
from ..records import AS_RECORDED, KEEP_ALIVE, NONE, REMEMBERED_PREFIXES, Replay
from .billing import charge
from .compiling import Record, inlined

LOOK_BACK_REQUESTS = 10  # the provider looks back 20 blocks, and a request adds two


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
    if chat.requests == 0 and chat.sibling_key != NONE:
        read = max(read, _recall(r, chat.sibling_key, chat, model))
        shared = prompt - step.uncached - np.rint(chat.unshared * model.scale)
        _remember(r, chat.sibling_key, model, shared, chat.clock, chat.clock + ttl)
    if chat.clock >= chat.expires:
        share_system(r, chat)
        chat.warm_since = chat.clock
    return float(read if step.warm == NONE else np.rint(step.warm * model.scale))


@inlined
def read_shared(r: Replay, chat: Record, model: Record, ttl: float) -> float:
    system = np.rint(chat.system * model.scale)
    alive = chat.clock < chat.expires and system >= model.min_cache
    read = system if alive else _recall(r, chat.system_key, chat, model)
    if chat.is_fork and chat.requests < LOOK_BACK_REQUESTS and ttl > 0:
        parent = r.scratch.chats[chat.parent]
        if r.models[parent.model].cache == model.cache:
            if parent.ttl > 0 and (chat.clock < parent.expires or pings(r)):
                read = max(read, parent.cached)
                renew(parent, chat.clock, parent.ttl)
            elif chat.requests == 0:
                renew(parent, chat.clock, ttl)
    return float(read)


@inlined
def renew(chat: Record, time: float, ttl: float) -> None:
    chat.expires = max(chat.expires, time + ttl)


@inlined
def share_system(r: Replay, chat: Record) -> None:
    """Each request of a conversation renews its system prompt, for others too."""
    model = r.models[chat.model]
    _remember(r, chat.system_key, model, np.rint(chat.system * model.scale), chat.warm_since, chat.expires)


@inlined
def _remember(r: Replay, key: int, model: Record, tokens: float, since: float, until: float) -> None:
    if tokens >= model.min_cache and until > since:
        prefix = r.scratch.prefixes[r.bill.prefixes % REMEMBERED_PREFIXES]
        prefix.key, prefix.cache, prefix.tokens = key, model.cache, tokens
        prefix.since, prefix.until = since, until
        r.bill.prefixes += 1


@inlined
def _recall(r: Replay, key: int, chat: Record, model: Record) -> float:
    for n in range(min(r.bill.prefixes, REMEMBERED_PREFIXES)):
        prefix = r.scratch.prefixes[n]
        in_time = prefix.since + chat.sharing_delay <= chat.clock < prefix.until
        if prefix.key == key and prefix.cache == model.cache and in_time:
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
        if chat.cached == 0 or chat.sent + period >= chat.clock:
            return
        chat.sent += period
        charge(
            r, step, model, KEEP_ALIVE, chat.sent, 0.0, chat.context, chat.cached, 0.0, chat.ttl, 0.0, True
        )
        renew(chat, chat.sent, chat.ttl)
