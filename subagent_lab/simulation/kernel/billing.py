"""A request goes on the bill, or shows that the plan cannot be carried out."""

import numpy as np

from ...catalog import cost_parts
from ...policy import TTL_SECONDS
from ..records import FEASIBLE, OVERFLOW, TURN, Replay
from .compiling import Record, inlined

HOUR = TTL_SECONDS["1h"]
ROUNDING = 1.005  # how far a context may drift from its record when another tokenizer counts it

_cost_parts = inlined(cost_parts)


@inlined
def charge(
    r: Replay, step: Record, model: Record, purpose: int, time: float, seconds: float, prompt: float,
    read: float, written: float, ttl: float, output: float, hit: bool,
) -> None:  # fmt: skip
    bill, uncached = r.bill, prompt - read - written
    write_1h = written if ttl == HOUR else 0.0
    unlogged_output = np.rint(step.unlogged_output * model.scale) if purpose == TURN else 0.0
    if bill.rows < len(r.scratch.rows):
        row = r.scratch.rows[bill.rows]
        row.step, row.thread, row.model, row.purpose, row.hit = (
            step.source,
            step.thread,
            model.index,
            purpose,
            hit,
        )
        row.time, row.seconds, row.output, row.unlogged_output = time, seconds, output, unlogged_output
        row.uncached, row.write_5m, row.write_1h, row.read = uncached, written - write_1h, write_1h, read
    bill.rows += 1
    logged = step.logged or purpose != TURN
    if logged:
        bill.requests += 1
        bill.tokens += prompt + output
        bill.peak_context_tokens = max(bill.peak_context_tokens, prompt)
    if model.unpriced:
        bill.unpriced_requests += logged
        bill.unpriced_turns += purpose == TURN
        return
    # Output is priced by the token, so one call serves for the logged part and the rest.
    input_usd, write_usd, read_usd, token_usd = _cost_parts(
        model.rates, uncached, written - write_1h, write_1h, read, 1.0
    )
    bill.unlogged_usd += unlogged_output * token_usd
    if logged:
        bill.input_usd += input_usd
        bill.cache_write_usd += write_usd
        bill.cache_read_usd += read_usd
        bill.output_usd += output * token_usd
    else:
        bill.unlogged_usd += input_usd + write_usd + read_usd + output * token_usd


@inlined
def was_recorded(step: Record, model: Record, prompt: float) -> bool:
    """Whether the record shows a prompt this large at this step."""
    return bool(prompt <= step.prompt * model.scale * ROUNDING)


@inlined
def check_fit(r: Replay, step: Record, model: Record, prompt: float) -> None:
    """A model that has since lost its long context is still allowed what it was seen to take."""
    if prompt > model.context and not (model.recorded and was_recorded(step, model, prompt)):
        fail(r, OVERFLOW, step, model, prompt, model.context)


@inlined
def fail(r: Replay, failure: int, step: Record, model: Record, tokens: float, limit: float) -> None:
    bill = r.bill
    if bill.failure == FEASIBLE:
        bill.failure, bill.failed_step, bill.failed_model = failure, step.source, model.index
        bill.failed_tokens, bill.failed_limit = tokens, limit
