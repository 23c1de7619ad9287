"""Estimating the summarising requests of compactions, which most clients do not log."""

from math import isnan

from ..catalog import Usage
from .frames import FrameRow, Frames
from .requests import Requests

PRICING = ("model", "speed", "geo", "service_tier")
_SUMMARY_PROMPT_TOKENS = 2_000  # a client's instructions for a summary
_SUMMARY_TOKENS = 4_000  # where the log does not show the summary; the public median is 4,400
_SUMMARY_SECONDS = 120  # a compaction is logged when its call has ended
_LOW = 0.8


def estimate_compactions(frames: Frames) -> list[FrameRow]:
    """The call reads the last request's prefix if that is still cached. The high estimate is a miss."""
    requests, rows = frames.requests, []
    for compaction in frames.compaction_rows:
        last, following = compaction["previous"], compaction["next"]
        if compaction["message_id"] or (last is None and following is None):
            continue
        prompt = compaction["before_tokens"] + _SUMMARY_PROMPT_TOKENS
        is_assumed = isnan(compaction["summary_tokens"])
        summary = int(min(_SUMMARY_TOKENS, prompt // 10) if is_assumed else compaction["summary_tokens"])
        read = 0 if last is None else min(_still_cached(requests, last, compaction["time"]), prompt)
        usage = Usage(0, prompt - read, 0, read, summary)
        row = pricing_of(requests, following if last is None else last)
        cost, missed = requests.catalog.cost, Usage(0, prompt, 0, 0, summary)
        # The user may have switched model since the last turn.
        models = [requests["model"][turn] for turn in (last, following) if turn is not None]
        hit, miss = cost(row["model"], usage), max(cost(model, missed) for model in models)
        without_summary = cost(row["model"], usage._replace(output_tokens=0))
        low = _LOW * (without_summary / hit if is_assumed and hit > 0 else 1)
        limits = {"low_factor": low, "high_factor": max(1 / _LOW, miss / hit if hit > 0 else 0)}
        rows.append({**compaction, **row, **usage._asdict(), "reason": "compaction", **limits})
    return rows


def pricing_of(requests: Requests, row: int) -> FrameRow:
    """The columns that price an estimate as this request was priced, and tie it to that request."""
    return {name: requests[name][row] for name in PRICING} | {"message_id": requests.message_id(row)}


def _still_cached(requests: Requests, row: int, time: float) -> int:
    cache = requests.catalog.cache(requests["model"][row])
    lifetime = (
        requests["cache_write_1h_tokens"][row] and cache.long_lifetime_seconds
    ) or cache.lifetime_seconds
    if not time - requests["time"][row] <= lifetime + _SUMMARY_SECONDS:
        return 0
    return int(requests["context_tokens"][row] - requests["input_tokens"][row] * cache.bills_writes)
