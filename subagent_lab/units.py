"""Token counts and dollars, as people type and read them."""

import math
import re

from .errors import LabError

_COUNT = re.compile(r"(\d{1,3}(?:[,_ \u00a0\u202f]\d{3})+|\d+(?:\.\d+)?(?:e\+?\d{1,2})?)\s*([km]?)")
_SCALE = {"": 1, "k": 1_000, "m": 1_000_000}
MAX_TOKENS = 10**12


def parse_tokens(value: object, what: str) -> int:
    """150000, "150,000", "150k", "1.5e5" or "1M" as a whole number of tokens."""
    text = str(value).strip().lower()
    match = _COUNT.fullmatch(text)
    # "150.000" is 150 to some people and 150,000 to others.
    if match and not (isinstance(value, str) and re.fullmatch(r"\d+\.\d{3}", text)):
        count = float(re.sub(r"[,_\s]", "", match[1])) * _SCALE[match[2]]
        if count <= MAX_TOKENS and math.isclose(count, round(count), abs_tol=1e-6):
            return round(count)
    raise LabError(f"{what} must be a whole number of tokens, such as 150000 or '150k', not {value!r}.")


def format_tokens(count: float) -> str:
    if abs(count) >= 999_500:
        return f"{count / 1e6:,.2f}".rstrip("0").rstrip(".") + "M"
    return f"{count / 1e3:.3g}k" if abs(count) >= 1_000 else f"{count:.0f}"


def format_usd(dollars: float) -> str:
    """Cents from a dollar up, and enough digits below it that a cost never reads as zero."""
    if math.isnan(dollars):
        return "unpriced"
    size = abs(dollars)
    digits = 2 if size >= 1 or size < 1e-9 else max(4, 1 - math.floor(math.log10(size)))
    return f"{'-' if dollars < -1e-9 else ''}${size:,.{digits}f}"
