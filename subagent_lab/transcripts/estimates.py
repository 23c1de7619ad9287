"""Tokens from sizes, where a transcript gives no count."""

from typing import Any

import pandas as pd

SIZES = ("text_size", "thinking_size", "signature_size", "call_size", "calls")
CHARACTERS_PER_TOKEN = 3.3


def tokens(size: Any, tokenizer: Any) -> Any:
    return size * tokenizer / CHARACTERS_PER_TOKEN


def expected_output(requests: pd.DataFrame) -> Any:
    return (requests["text_size"] + requests["thinking_size"] + requests["call_size"]) / 3 + 40 * requests[
        "calls"
    ]


def is_placeholder(requests: pd.DataFrame) -> Any:
    return (requests["stop_reason"] == "") & (requests["output_tokens"] < requests["expected_output"] / 2)
