"""The output of requests whose logged count stayed at its opening value. docs/validation.md has the errors.

The tests fit these numbers again, and check them on projects that were left out of the fit. The text of those
transcripts is filler of the original length, so nothing tests the estimate on other languages. A count is
taken as final unless it is far below the estimate, which flatters the errors a little: on the requests that
also logged a stop reason, the total is off by -3.5% and the median request by 14%.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....ledger.arrays import Columns

OUTPUT_WEIGHTS = (0.296, 0.326, 60.5, 0.238, -32.5)  # tokens for each of `output_features`
OUTPUT_RANGE = (0.8, 1.3)
_OPENING_TOKENS = 50  # a stream's first event counts no more than this
_EMPTY = len('""')


def mark_placeholders(requests: Columns) -> Columns:
    expected = expected_output(requests)
    placeholder = is_placeholder(requests["output_tokens"], expected, requests["stop_reason"] != "")
    return requests.assign(expected_output=expected, placeholder=placeholder)


def output_features(requests: Mapping[str, Any]) -> tuple[Any, ...]:
    """Thinking is often shortened or left out, but its signature grows with all of it."""
    is_signed = requests["signature_size"] > _EMPTY
    prose = requests["text_size"] + requests["thinking_size"] * ~is_signed
    return (
        prose * requests["tokenizer"],
        requests["call_size"] * requests["tokenizer"],
        requests["calls"],
        requests["signature_size"] * is_signed,
        is_signed,
    )


def expected_output(requests: Mapping[str, Any]) -> Any:
    parts = [
        weight * values for weight, values in zip(OUTPUT_WEIGHTS, output_features(requests), strict=True)
    ]
    return np.rint(sum(parts[:3]) + np.maximum(sum(parts[3:]), 0)).astype(np.int64)


def is_placeholder(logged: Any, expected: Any, has_ended: Any) -> Any:
    """Logged counts fall into two clear groups: near the expected count, and far below it."""
    is_short = (logged < 0.5 * expected) | ((logged <= _OPENING_TOKENS) & (logged < 0.75 * expected))
    return np.where(has_ended, (logged < 0.25 * expected) & (expected > 2 * _OPENING_TOKENS), is_short)
