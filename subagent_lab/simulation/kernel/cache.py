"""The prompt cache: what a request finds in it, and what it leaves there.

A request can find four prefixes: its conversation's last prompt, the prompt at which it forked or was
forked, the opening that it has in common with its siblings, and its system prompt.
"""

import numpy as np

from ..dtypes import AS_RECORDED, NOTHING, Input, Replay
from .billing import TTL_1H, Call, note_use
from .compiling import Record, jit_inline

LOOK_BACK_REQUESTS = 7  # the provider looks back 20 blocks, and a request adds about three
# Declared, not measured: the emulator's default speed.
LATENCY_SECONDS = 1.0
INPUT_TOKENS_PER_SECOND = 20_000


@jit_inline
def ttl_of(r: Replay, step: Record, agent: Record, model: Record) -> float:
    """In seconds. "5m" and "1h" stand for the ordinary and the long lifetime of the model's cache."""
    chosen = r.policy.cache_ttl if agent.is_main else r.policy.subagent_cache_ttl
    ttl = step.ttl if chosen == AS_RECORDED else chosen
    return float(0.0 if ttl == 0 else model.long_lifetime if ttl == TTL_1H else model.lifetime)


@jit_inline
def system_tokens(agent: Record, model: Record) -> float:
    """The system prompt and tools, if they are long enough to have an entry of their own."""
    tokens = np.rint(agent.system * model.scale)
    return float(tokens) if tokens >= model.min_cache else 0.0


@jit_inline
def is_alive(r: Replay, agent: Record, time: float) -> bool:
    """Whether the conversation's last prompt is still in the cache."""
    return bool(agent.cached > 0 and time < r.state.prompts[agent.prompt].expires)


@jit_inline
def is_hit(r: Replay, step: Record, agent: Record, ttl: float) -> bool:
    return bool(
        is_alive(r, agent, agent.clock - step.ttl_overrun) and ttl <= agent.ttl and not step.forced_miss
    )


@jit_inline
def read_on_hit(step: Record, agent: Record, model: Record) -> float:
    read = agent.cached
    if step.extra_read_on_hit != 0:
        system = min(system_tokens(agent, model), agent.cached)
        read = max(agent.cached + np.rint(step.extra_read_on_hit * model.scale), system)
    return float(read) if step.read_recorded else expected_read(agent, model, read, agent.clock)


@jit_inline
def expected_read(agent: Record, model: Record, cached: float, time: float) -> float:
    """Where a hit is not guaranteed, the mean share after such a pause, in whole blocks."""
    if not model.automatic:
        return cached
    pause, n = time - agent.sent if agent.ttl <= model.lifetime else 0.0, 0
    while pause >= model.share_seconds[n]:  # the last is infinite
        n += 1
    return float(cached * model.shares[n] // model.block * model.block)


@jit_inline
def read_on_miss(r: Replay, step: Record, agent: Record, model: Record, ttl: float) -> float:
    """The longest prefix that is left to read. Reading it renews it.

    Other sessions may have kept the opening warm. The mean of that is read.
    """
    if ttl == 0 or (ttl > agent.ttl and is_alive(r, agent, agent.clock)):  # a longer TTL writes it all again
        return 0.0
    longest = r.state.shared[agent.system_key, model.cache]
    if agent.requests < LOOK_BACK_REQUESTS:
        for entry in (r.state.prompts[agent.fork_point], r.state.shared[agent.sibling_key, model.cache]):
            if _readable(entry, agent) > _readable(longest, agent):
                longest = entry
    renew(longest, agent.clock)
    own, warm = _readable(longest, agent), np.rint(step.warm_opening * model.scale)
    if warm <= own:
        return own
    note_use(r.bill, Input.WARM_OPENING)
    return float(own + np.rint((warm - own) * r.policy.warm_opening))


@jit_inline
def _readable(entry: Record, agent: Record) -> float:
    """A write can be read once its response has begun, which it has if it ended before the reader's wait."""
    has_begun = entry.readable <= agent.clock or entry.answered <= agent.ready
    waits = agent.siblings_wait and agent.step == agent.first_step
    return float(entry.tokens) if agent.clock < entry.expires and (has_begun or waits) else 0.0


@jit_inline
def wait_for_sibling(r: Replay, agent: Record, model: Record) -> None:
    entry = r.state.shared[agent.sibling_key, model.cache]
    if agent.clock < entry.expires:
        agent.clock = max(agent.clock, entry.readable)


@jit_inline
def mark(r: Replay, agent: Record, model: Record, call: Call) -> None:
    """Every request marks the end of its system prompt, and the end of the prompt that it goes on from."""
    before = r.state.prompts[agent.prompt]
    _keep(before, before.tokens, call)
    _keep(r.state.shared[agent.system_key, model.cache], system_tokens(agent, model), call)
    if agent.is_fork:
        note_use(r.bill, Input.FORKS_RENEW_PARENT)
        if r.policy.forks_renew_parent >= 0.5:
            renew(r.state.prompts[agent.fork_point], call.time)
    agent.sent = call.time


@jit_inline
def write(r: Replay, step: Record, agent: Record, model: Record, call: Call) -> None:
    """A turn also marks its own end and, if it is the first, the end of what siblings share."""
    agent.earlier, agent.read_earlier = agent.cached, call.hit
    agent.prompt, agent.cached, agent.ttl = agent.step + 1, call.read + call.written, call.ttl
    _start(r.state.prompts[agent.prompt], agent.cached, call)
    if agent.step == agent.first_step and agent.requests == 0 and agent.sibling_key != NOTHING:
        shared = call.prompt - step.uncached - np.rint(agent.unshared * model.scale)
        if shared >= model.min_cache:
            _keep(r.state.shared[agent.sibling_key, model.cache], shared, call)


@jit_inline
def forget(agent: Record) -> None:
    """The conversation's messages are gone, or of no use to its new model."""
    agent.prompt = agent.fork_point = NOTHING
    agent.cached = agent.earlier = 0


@jit_inline
def renew(entry: Record, time: float) -> None:
    if time < entry.expires:
        entry.expires = max(entry.expires, time + entry.ttl)


@jit_inline
def _keep(entry: Record, tokens: float, call: Call) -> None:
    """A live entry keeps the TTL that it was written with."""
    if tokens == 0 or call.ttl == 0:
        return
    if call.time < entry.expires:
        entry.tokens = tokens
        renew(entry, call.time)
    else:
        _start(entry, tokens, call)


@jit_inline
def _start(entry: Record, tokens: float, call: Call) -> None:
    entry.tokens, entry.ttl = tokens, call.ttl
    entry.expires, entry.answered = call.time + call.ttl, call.time + call.seconds
    entry.readable = call.time + LATENCY_SECONDS + (call.prompt - call.read) / INPUT_TOKENS_PER_SECOND
