"""A request goes on the bill, or shows that the policy cannot be carried out."""

from typing import NamedTuple

import numpy as np
from numba import literal_unroll

from ...catalog import cost_parts
from ...policy import TTL_SECONDS
from ..dtypes import FAILURE, FEASIBLE, OVERFLOW, SUMS, TURN, Input, Replay
from .compiling import Record, jit_inline

TTL_1H = TTL_SECONDS["1h"]


_cost_parts = jit_inline(cost_parts)


class Call(NamedTuple):
    time: float
    seconds: float
    prompt: float
    read: float
    written: float
    ttl: float
    output: float
    hit: bool  # it read its own conversation's entry
    logged: bool
    unlogged_output: float


@jit_inline
def charge(r: Replay, step: Record, model: Record, purpose: int, call: Call) -> None:
    bill, agent = r.bill, r.state.agents[step.agent]
    prompt, read, written = _as_billed(r, step, agent, model, call)
    uncached, logged, unlogged_output = prompt - read - written, call.logged, call.unlogged_output
    write_1h = written if call.ttl > model.lifetime else 0.0
    write_5m = written - write_1h
    if bill.rows < len(r.state.rows):
        row = r.state.rows[bill.rows]
        row.step, row.agent, row.model, row.purpose = step.source, step.agent, model.index, purpose
        row.time, row.seconds, row.ttl, row.hit = call.time, call.seconds, call.ttl, call.hit
        row.uncached, row.write_5m, row.write_1h, row.read = uncached, write_5m, write_1h, read
        row.output, row.unlogged_output = call.output, unlogged_output
        row.logged, row.is_extra = logged, agent.repeats
    bill.rows += 1
    if logged:
        bill.requests += 1
        bill.tokens += prompt + call.output
        bill.peak_context_tokens = max(bill.peak_context_tokens, prompt)
    if model.unpriced:
        bill.unpriced_requests += logged
        bill.unpriced_turns += purpose == TURN
        return
    # With the price of one output token, a single call serves the logged output and the rest.
    input_usd, write_usd, read_usd, token_usd = _cost_parts(
        model.rates, uncached, write_5m, write_1h, read, 1.0
    )
    bill.unlogged_usd += unlogged_output * token_usd
    if logged:
        bill.input_usd += input_usd
        bill.cache_write_usd += write_usd
        bill.cache_read_usd += read_usd
        bill.output_usd += call.output * token_usd
    else:
        bill.unlogged_usd += input_usd + write_usd + read_usd + call.output * token_usd


@jit_inline
def _as_billed(
    r: Replay, step: Record, agent: Record, model: Record, call: Call
) -> tuple[float, float, float]:
    """The prompt, and what is reported as read and as written. A trimmed opening comes off its front."""
    prompt, read, written = call.prompt, call.read, call.written
    if r.policy.trim_opening > 0:
        trimmed = min(np.rint(min(r.policy.trim_opening * agent.unit, agent.base) * model.scale), prompt - 1)
        prompt, read, written = (
            prompt - trimmed,
            max(read - trimmed, 0),
            max(written - max(trimmed - read, 0), 0),
        )
    if step.cache_unknown:
        note_use(r.bill, Input.UNKNOWN_CACHE)
        read, written = np.rint(read * r.policy.unknown_cache), np.rint(written * r.policy.unknown_cache)
    if model.automatic and (step.writes_unreported or not model.bills_writes):
        written = 0.0
    return prompt, read, written


@jit_inline
def note_use(bill: Record, used: Input) -> None:
    """Every use of an input must be noted, or a sweep would reuse a bill that the input changes."""
    bill.used |= used.value


@jit_inline
def check_fit(r: Replay, step: Record, model: Record, prompt: float) -> None:
    if prompt > model.context:
        fail(r, OVERFLOW, step, model, prompt, model.context)


@jit_inline
def fail(r: Replay, failure: int, step: Record, model: Record, tokens: float, limit: float) -> None:
    bill = r.bill
    if bill.failure == FEASIBLE:
        bill.failure, bill.failed_step, bill.failed_model = failure, step.source, model.index
        bill.failed_tokens, bill.failed_limit = tokens, limit


@jit_inline
def copy_failure(source: Record, target: Record) -> None:
    for detail in literal_unroll(FAILURE):
        target[detail] = source[detail]


@jit_inline
def add_up(total: Record, bill: Record) -> None:
    for name in literal_unroll(SUMS):
        total[name] += bill[name]
    if total.failure == FEASIBLE:
        copy_failure(bill, total)
    total.peak_context_tokens = max(total.peak_context_tokens, bill.peak_context_tokens)
    total.rows = bill.rows
