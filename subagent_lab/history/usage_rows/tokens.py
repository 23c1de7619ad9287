"""Providers' names for token counts, and which of their inputs include the cache."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...errors import LabError
from ...ledger.columns import REQUESTS, TOKENS
from ..readers.values import text_at
from .columns import FrameColumns

# OpenAI's chat, Gemini, OpenTelemetry and OpenInference count the whole prompt.
_WHOLE_PROMPT = (
    "prompt_tokens prompt_token_count gen_ai_usage_input_tokens gen_ai_usage_prompt_tokens "
    "llm_token_count_prompt"
)
# Beside one of these, `input_tokens` is the whole prompt: OpenAI's responses, Codex and LangChain.
_READ_INSIDE = (
    "input_tokens_details_cached_tokens prompt_tokens_details_cached_tokens cached_input_tokens "
    "cached_tokens input_token_details_cache_read prompt_cache_hit_tokens cached_content_token_count "
    "gen_ai_usage_cache_read_input_tokens gen_ai_usage_input_tokens_cached "
    "gen_ai_usage_details_cache_read_tokens llm_token_count_prompt_details_cache_read"
)
_WRITE_INSIDE = (
    "input_tokens_details_cache_write_tokens prompt_tokens_details_cache_write_tokens "
    "prompt_tokens_details_cache_creation_tokens input_token_details_cache_creation "
    "gen_ai_usage_cache_creation_input_tokens gen_ai_usage_cache_write_input_tokens "
    "gen_ai_usage_details_cache_write_tokens llm_token_count_prompt_details_cache_write"
)
# Beside these it is the uncached part: ours, Anthropic's and Bedrock's.
_READ = "cache_read_tokens cache_read_input_tokens cache_read_input_token_count"
_WRITE = "cache_creation_input_tokens cache_write_input_tokens cache_write_input_token_count"
_WRITE_5M = (
    "cache_write_5m_tokens cache_creation_ephemeral_5m_input_tokens "
    "input_token_details_ephemeral_5m_input_tokens"
)
_WRITE_1H = _WRITE_5M.replace("5m", "1h")
_OUTPUT = (
    "output_tokens completion_tokens candidates_token_count gen_ai_usage_output_tokens "
    "gen_ai_usage_completion_tokens llm_token_count_completion"
)
_THINKING = (
    "thinking_tokens reasoning_tokens reasoning_output_tokens output_tokens_details_reasoning_tokens "
    "output_tokens_details_thinking_tokens completion_tokens_details_reasoning_tokens "
    "output_token_details_reasoning gen_ai_usage_reasoning_output_tokens gen_ai_usage_reasoning_tokens "
    "llm_token_count_completion_details_reasoning"
)
_TOTAL = "total_tokens total_token_count gen_ai_usage_total_tokens llm_token_count_total"
_OTHERS = (
    "input_tokens thoughts_token_count tool_use_prompt_token_count prompt_cache_miss_tokens cache_details"
)

_KNOWN = {
    *f"{_WHOLE_PROMPT} {_READ_INSIDE} {_WRITE_INSIDE} {_READ} {_WRITE} {_WRITE_5M} {_WRITE_1H}".split(),
    *f"{_OUTPUT} {_THINKING} {_TOTAL} {_OTHERS}".split(),
    *(column.name for column in REQUESTS),
}
# Limits, and parts of a count that have no price of their own.
_NOT_BILLED = re.compile(
    r"(?:^|_)max_\w*tokens$|budget_tokens$|_details_(?:text|image|\w+_prediction)_tokens$|tokens_details$"
    r"|(?:^|_)(?:usd|cost|price|seconds?|sec|ms|time|rate|ratio|share|key|retention|tokenizer)(?:_|$)"
)


def token_columns(columns: FrameColumns) -> dict[str, Any]:
    """The ledger's token columns. `input_tokens` is NaN in a row that has no usage at all."""
    _refuse_unknown(columns)
    counts = columns.counts
    whole, given_input, output = counts(_WHOLE_PROMPT), counts("input_tokens"), counts(_OUTPUT)
    read, written = counts(f"{_READ_INSIDE} {_READ}"), counts(f"{_WRITE_INSIDE} {_WRITE}")
    short, long = counts(_WRITE_5M), counts(_WRITE_1H)
    is_gemini = counts("prompt_token_count").notna()  # it leaves out the counts that are zero
    output = output.mask(is_gemini & output.isna(), 0)
    read = read.mask(is_gemini & read.isna() & ("cached_content_token_count" in columns), 0)

    prompt = whole.fillna(given_input)
    has_usage = (
        pd.concat([prompt, output, read, written, short, long, counts(_TOTAL)], axis=1).notna().any(axis=1)
    )
    columns.refuse(has_usage & prompt.isna(), "the count of input tokens is missing (input_tokens)")
    columns.refuse(has_usage & output.isna(), "the count of output tokens is missing (output_tokens)")

    long = long.fillna(columns.first("cache_details").map(_long_writes).astype(float))
    written = pd.concat([written, short.fillna(0) + long], axis=1).max(axis=1)
    cached = read.fillna(0) + written
    includes_cache = whole.notna() | counts(_READ_INSIDE).notna() | counts(_WRITE_INSIDE).notna()
    uncached = prompt - cached.where(includes_cache, 0)
    columns.refuse(
        uncached < 0, "more tokens are cached than the prompt has, though its column includes them"
    )

    thinking, thoughts = counts(_THINKING), counts("thoughts_token_count")
    # Some providers on OpenAI's format leave reasoning out of the output, which their total shows.
    is_left_out = counts(_TOTAL) == uncached + cached + output + thinking
    return {
        "input_tokens": uncached + counts("tool_use_prompt_token_count").fillna(0),
        "cache_write_5m_tokens": written - long,
        "cache_write_1h_tokens": long,
        "cache_read_tokens": read.fillna(0),
        "output_tokens": output + thoughts.fillna(thinking.where(is_left_out)).fillna(0),
        "thinking_tokens": thoughts.fillna(thinking),
        "cache_unknown": read.isna() & (written == 0),
    }


def _refuse_unknown(columns: FrameColumns) -> None:
    unknown = [
        given
        for name, given in columns.given_names.items()
        if name not in _KNOWN
        and not _NOT_BILLED.search(name)
        and _holds_tokens(name, given, columns.first(name))
    ]
    if unknown:
        raise LabError(
            f"The frame has token columns that are not understood: {', '.join(unknown[:8])}. Drop them, or "
            f"rename them to {', '.join(TOKENS)}, where input_tokens leaves out the cached tokens."
        )


def _holds_tokens(name: str, given: str, values: "pd.Series[Any]") -> bool:
    if name == "iterations":  # Anthropic bills a compaction or an advisor here, outside the other counts
        lists = [steps for steps in values if isinstance(steps, list | np.ndarray)]
        return any(text_at(step, "type") != "message" for steps in lists for step in steps)
    numbers = pd.to_numeric(values, errors="coerce")
    if "_details_" in name and not numbers.any():  # such as OpenAI's audio_tokens, which is always there
        return False
    is_number = bool(numbers.notna().any()) and values.dtype.kind not in "bmM"
    return (
        "token" in name
        or given.lower().endswith("usage")
        or (is_number and bool(re.search("cache|_tok", name)))
    )


def _long_writes(details: Any) -> float:
    """Bedrock lists its writes by lifetime."""
    entries = details if isinstance(details, list | np.ndarray) else ()
    counts = [str(entry.get("inputTokens")) for entry in entries if text_at(entry, "ttl") == "1h"]
    if not all(count.isdecimal() and len(count) < 14 for count in counts):
        raise LabError(f"In the frame's cacheDetails, inputTokens is not a count: {counts!r:.60}.")
    return float(sum(map(int, counts)))
