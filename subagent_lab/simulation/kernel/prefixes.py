"""Prefixes that conversations share, as the spans of time in which each could be read."""

import numpy as np

from ..records import NONE, REMEMBERED_PREFIXES, Replay
from .compiling import Record, inlined

# Declared, not measured: the emulator's default speed.
LATENCY_SECONDS = 1.0
INPUT_TOKENS_PER_SECOND = 20_000
INSTANT = 1e-3


@inlined
def response_begins(chat: Record, unread: float) -> float:
    """Only then can others read what the request writes."""
    return float(chat.clock + LATENCY_SECONDS + unread / INPUT_TOKENS_PER_SECOND)


@inlined
def system_tokens(chat: Record, model: Record) -> float:
    """The system prompt and tools, if they are long enough to have an entry of their own."""
    tokens = np.rint(chat.system * model.scale)
    return float(tokens) if tokens >= model.min_cache else 0.0


@inlined
def use_system(r: Replay, chat: Record, model: Record, ttl: float, unread: float) -> None:
    """Every request renews its system prompt's entry, which keeps the TTL of whoever wrote it."""
    if chat.clock >= chat.sent + chat.system_ttl:
        share_system(r, chat)
        alive = find(r, chat.system_key, model.cache, chat.clock, True)
        chat.readable = response_begins(chat, unread)
        chat.warm_since, chat.system_ttl = chat.clock, ttl if alive == NONE else r.scratch.prefixes[alive].ttl
    chat.sent = chat.clock


@inlined
def share_system(r: Replay, chat: Record) -> None:
    model = r.models[chat.model]
    tokens = system_tokens(chat, model)
    if tokens > 0 and chat.sent > -np.inf:
        remember(
            r, chat.system_key, model, tokens, chat.warm_since, chat.readable, chat.sent, chat.system_ttl
        )


@inlined
def read(r: Replay, key: int, chat: Record, model: Record) -> float:
    """The prefix's tokens, if another conversation has kept it alive."""
    alive = find(r, key, model.cache, chat.clock, chat.requests == 0 and chat.siblings_wait)
    if alive != NONE:
        return float(r.scratch.prefixes[alive].tokens)
    if chat.requests > 0 and chat.parent != NONE:
        _add(r, key, model, 0.0, chat.clock, chat.clock, chat.clock, 0.0)
        r.bill.doubts += 1
    return 0.0


@inlined
def wait_for_sibling(r: Replay, chat: Record, model: Record) -> None:
    writer = find(r, chat.sibling_key, model.cache, chat.clock, True)
    if writer != NONE:
        chat.clock = max(chat.clock, r.scratch.prefixes[writer].readable)


@inlined
def missed_in_error(r: Replay) -> bool:
    """Whether a conversation replayed later turned out to have kept a prefix warm for an earlier one.

    It also readies the spans for a second pass, in which no request may read its own write.
    """
    prefixes, found = r.scratch.prefixes[: min(r.bill.prefixes, REMEMBERED_PREFIXES)], False
    for miss in prefixes:
        found |= miss.tokens == 0 and find(r, miss.key, miss.cache, miss.until, False) != NONE
    for prefix in prefixes:
        prefix.since += INSTANT
    return found


@inlined
def remember(
    r: Replay, key: int, model: Record, tokens: float, since: float, readable: float, used: float, ttl: float
) -> None:
    if ttl > 0:
        _add(r, key, model, tokens, since, readable, used + ttl, ttl)


@inlined
def _add(
    r: Replay, key: int, model: Record, tokens: float, since: float, readable: float, until: float, ttl: float
) -> None:
    """With no tokens, it notes a request that found nothing."""
    prefix = r.scratch.prefixes[r.bill.prefixes % REMEMBERED_PREFIXES]
    prefix.key, prefix.cache, prefix.tokens = key, model.cache, tokens
    prefix.since, prefix.readable, prefix.until, prefix.ttl = since, readable, until, ttl
    r.bill.prefixes += 1


@inlined
def find(r: Replay, key: int, cache: int, time: float, waits: bool) -> int:
    """One who `waits` also finds an entry that is still being written."""
    for n in range(min(r.bill.prefixes, REMEMBERED_PREFIXES)):
        prefix = r.scratch.prefixes[n]
        in_time = (prefix.since if waits else prefix.readable) <= time < prefix.until
        if prefix.key == key and prefix.cache == cache and prefix.tokens > 0 and in_time:
            return n
    return NONE
