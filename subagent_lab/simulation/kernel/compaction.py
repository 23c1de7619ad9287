"""When a conversation is summarised, what the call costs and what is left."""

import numpy as np

from ..dtypes import AS_RECORDED, COMPACTION, NO_ROOM, SUMMARY_TOKENS_PER_SECOND, Input, Replay
from . import cache
from .billing import TTL_1H, Call, charge, check_fit, fail, note_use
from .compiling import Record, jit_inline

ROUNDING = 1.005  # how far a context may drift from its record when another tokenizer counts it


@jit_inline
def set_trigger(r: Replay, agent: Record, model: Record) -> None:
    agent.window = r.policy.compact_window if agent.is_main else _subagent_window(r, agent)
    # Work that moves inline may take other steps, but its host keeps its model, and so its window.
    agent.diverged |= (agent.other_steps and not model.recorded) or _diverges(agent, model)
    if agent.diverged and agent.window == AS_RECORDED:
        follows_policy = agent.context_limit < np.inf and r.policy.compact_window != AS_RECORDED
        agent.window = r.policy.compact_window if follows_policy else agent.set_window
    window = agent.recorded_window if agent.window == AS_RECORDED else agent.window
    fires_at = min(window, model.context) - r.policy.compact_reserve + r.session.underestimate
    # Work that was never seen to compact would, once more steps had filled the model's context.
    may_fill = agent.other_steps and agent.window == AS_RECORDED
    agent.trigger = np.inf if window == np.inf and not may_fill else fires_at


@jit_inline
def _diverges(agent: Record, model: Record) -> bool:
    """Another model fills up at other steps if it has more room, or counts the same text differently."""
    counts_alike = 1 / ROUNDING < agent.unit * model.scale < ROUNDING
    return bool(not model.recorded and (model.context > agent.context_limit or not counts_alike))


@jit_inline
def _subagent_window(r: Replay, agent: Record) -> float:
    main, chosen = r.policy.compact_window, r.policy.subagent_compact_window
    if main == AS_RECORDED:
        return float(chosen)
    if chosen != AS_RECORDED:
        return float(min(chosen, main) if r.session.caps_subagent_window else chosen)
    if agent.own_window == np.inf:
        return float(main)
    if not r.session.caps_subagent_window:
        return float(agent.own_window)
    if main > agent.own_window:
        return float(AS_RECORDED)
    note_use(r.bill, Input.WINDOW)  # a wider one may leave it as it was
    return float(main)


@jit_inline
def compact_if_due(r: Replay, step: Record, agent: Record, model: Record, prompt: float) -> float:
    """Returns the prompt that the step then has."""
    record, scale = r.work.compactions[step.compaction], model.scale
    if step.compaction:
        if _repeats(record, agent, prompt, scale):
            _summarise(r, step, agent, model, prompt, record)
            return float(np.rint(record.after * scale))
        rework = _assumed_tokens(r, r.sizes.rework_tokens, agent, model)
        agent.rework = max(agent.rework - rework, -rework)
        agent.clock += max(record.seconds - record.summary / SUMMARY_TOKENS_PER_SECOND, 0)
    if prompt < agent.trigger or agent.context == 0 or _was_allowed(r, step, agent, model, prompt):
        return prompt
    if agent.window == r.policy.compact_window and agent.window < model.context:
        note_use(r.bill, Input.WINDOW)
    after = _prompt_after(r, step, agent, model)
    if after >= agent.trigger:
        fail(r, NO_ROOM, step, model, after, agent.trigger)
        agent.trigger = np.inf
        return prompt
    _summarise(r, step, agent, model, prompt, r.work.compactions[0])
    agent.rework = min(agent.rework, 0) + _assumed_tokens(r, r.sizes.rework_tokens, agent, model)
    return float(after)


@jit_inline
def compact_before_break(r: Replay, step: Record, agent: Record, model: Record) -> None:
    """`step` comes after the break. A context that would not be halved is left as it is."""
    after = _prompt_after(r, step, agent, model)
    if agent.context >= 2 * after and not step.compaction:
        _summarise(r, step, agent, model, agent.context, r.work.compactions[0])
        agent.context = after
        agent.rework = min(agent.rework, 0) + _assumed_tokens(r, r.sizes.rework_tokens, agent, model)


@jit_inline
def _prompt_after(r: Replay, step: Record, agent: Record, model: Record) -> float:
    """The prompt after a compaction."""
    opening = np.rint((agent.base + step.restated_tokens) * model.scale)
    return float(opening + _assumed_tokens(r, r.sizes.kept_tokens + r.sizes.summary_tokens, agent, model))


@jit_inline
def _repeats(record: Record, agent: Record, prompt: float, scale: float) -> bool:
    """Whether a recorded compaction happens again. One that the user asked for does, under any window."""
    as_large = prompt * ROUNDING >= record.before * scale
    if record.manual:
        return bool(agent.window != np.inf and (as_large or prompt > record.after * scale))
    return bool(agent.window == AS_RECORDED and as_large)


@jit_inline
def _was_allowed(r: Replay, step: Record, agent: Record, model: Record, prompt: float) -> bool:
    """With no window chosen, a prompt as large as the recorded one goes through, if the model has room."""
    has_room = model.recorded or prompt < model.context - r.policy.compact_reserve
    return bool(agent.window == AS_RECORDED and has_room and prompt <= step.prompt * model.scale * ROUNDING)


@jit_inline
def _summarise(r: Replay, step: Record, agent: Record, model: Record, prompt: float, record: Record) -> None:
    ttl = cache.ttl_of(r, step, agent, model)
    hit = cache.is_alive(r, agent, agent.clock)
    size, read, written = _call(r, step, agent, model, prompt, record, ttl, hit)
    summary, seconds = np.rint(record.summary * model.scale), record.seconds
    if record.after == 0:  # none was recorded
        summary = _assumed_tokens(r, r.sizes.summary_tokens, agent, model)
        seconds = summary / SUMMARY_TOKENS_PER_SECOND
    if not (record.has_usage and model.recorded):
        check_fit(r, step, model, size)
    as_subagent = r.session.summarises_aside and r.policy.subagent_cache_ttl != TTL_1H
    write_ttl = min(ttl, model.lifetime) if as_subagent else ttl
    if r.session.summarises_aside and ttl > model.lifetime:
        note_use(r.bill, Input.SUBAGENTS)
    # A recorded call that the log lacks stays an estimate, so that a baseline has the ledger's two figures.
    logged, unlogged_output = (
        record.logged or not record.has_usage,
        np.rint(record.unlogged_output * model.scale),
    )
    call = Call(agent.clock, seconds, size, read, written, write_ttl, summary, hit, logged, unlogged_output)
    charge(r, step, model, COMPACTION, call)
    cache.mark(r, agent, model, call)
    cache.forget(agent)
    # An independent agent keeps the opening that it shares with its siblings. A fork does not.
    agent.requests = cache.LOOK_BACK_REQUESTS if agent.is_fork else 0
    agent.ready = agent.clock = agent.clock + seconds
    r.bill.compactions += 1


@jit_inline
def _call(
    r: Replay,
    step: Record,
    agent: Record,
    model: Record,
    prompt: float,
    record: Record,
    ttl: float,
    hit: bool,
) -> tuple[float, float, float]:
    """The summarising request's size, and how much of it is read and written."""
    size, marked, own = prompt, agent.context - step.uncached, agent.cached
    if r.session.summarises_aside:
        size, marked, own = agent.context, agent.earlier, agent.earlier * agent.read_earlier
    size += r.session.instruction
    if r.session.summary_call_writes:
        marked = size
    if record.has_usage:
        size = agent.context + np.rint(record.added * model.scale)
    if ttl == 0:
        return size, 0.0, 0.0
    if hit:
        read = cache.expected_read(agent, model, max(own, cache.system_tokens(agent, model)), agent.clock)
    else:
        read = cache.read_on_miss(r, step, agent, model, ttl)
    if record.has_usage and record.unread >= 0:
        if hit or record.missed:
            read = size - np.rint(record.unread * model.scale)
        marked = read + np.rint(record.written * model.scale)
    read = max(min(read, size), 0.0)
    return size, read, max(min(marked, size) - read, 0.0)


@jit_inline
def _assumed_tokens(r: Replay, tokens: float, agent: Record, model: Record) -> float:
    """An assumed size is in the tokens of the model that the agent was recorded on."""
    note_use(r.bill, Input.SIZES)
    return float(np.rint(tokens * agent.unit * model.scale))
