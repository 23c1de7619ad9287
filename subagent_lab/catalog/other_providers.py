"""Entries like those of models.yaml for other providers' models, made from the package genai-prices.

A price that an entry cannot hold exactly, such as one by the hour of the day, is left out altogether.
"""

import datetime as dt
import math
import re
from functools import lru_cache
from typing import Any

from .names import is_claude

UNKNOWN_CONTEXT = 1_000_000  # large, so that no what-if is refused on a guess

# Other names are not worth the import. A colon marks a local or fine-tuned model.
_NAME = re.compile(r"(?:openai/|google/|models/)?([a-z][a-z0-9]*[0-9.-][a-z0-9.-]*)")
_NOT_AT_LIST_PRICE = re.compile(r"-free\b|^gpt-oss|^gemma|distill")
_KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "read": "cache_read_mtok",
    "write_5m": "cache_write_mtok",
}
# Models whose cache differs from their maker's others, by the start of their ids.
_OWN_CACHE_RULES: dict[str, dict[str, Any]] = {
    r"gpt-5\.5": {"cache": "openai-30-minutes"},
    r"gemini-2\.5": {"min_cache": 2048},
    # Google documents 4,096, but users report no hits from 9,000 to 17,000, and 69 public requests had none.
    # https://github.com/googleapis/python-genai/issues/2064
    r"gemini-3(\.5)?-flash(?!-lite)": {"min_cache": 17_000},
}


class _UnpricedError(Exception):
    pass


@lru_cache(maxsize=1024)
def listed_entry(name: str) -> dict[str, Any] | None:
    """The maker's own list prices for a model, or None. The result is shared, so do not change it."""
    if (found := _find(name)) is None:
        return None
    provider, model = found
    conditions = [*(model.prices if isinstance(model.prices, list) else ()), *(model.price_variants or ())]
    own_rules = next((rules for ids, rules in _OWN_CACHE_RULES.items() if re.match(ids, model.id)), {})
    try:
        starts = sorted({_start(condition) for condition in conditions} | {dt.date.min})
        periods = [_period(provider.id, model, day) | own_rules for day in starts]
    except _UnpricedError:
        return None
    changes = zip(periods, periods[1:], starts[1:], strict=False)
    earlier = [period | {"until": until} for period, following, until in changes if period != following]
    return periods[-1] | {"context": model.context_window or UNKNOWN_CONTEXT, "earlier": earlier}


def is_published_name(name: str) -> bool:
    """Whether a provider chose the whole name, so that it tells nothing about the user."""
    found = _find(name)
    return found is not None and found[1].id == re.sub(r"-\d{4}-\d\d-\d\d$", "", name)


def _find(name: str) -> tuple[Any, Any] | None:
    match = _NAME.fullmatch(name.strip().lower())
    if match is None or is_claude(name) or _NOT_AT_LIST_PRICE.search(match[1]):
        return None
    from genai_prices.data_snapshot import get_snapshot  # slow to import, and Claude's users never need it

    try:
        return get_snapshot().find_provider_model(match[1], None, None, None)
    except LookupError:
        return None


def _start(condition: Any) -> dt.date:
    if condition.constraint is None:
        return dt.date.min
    if not isinstance(day := getattr(condition.constraint, "start_date", None), dt.date):
        raise _UnpricedError
    return day


def _period(provider: str, model: Any, day: dt.date) -> dict[str, Any]:
    prices = _prices(model, day)
    base = {name: _base(getattr(prices, key)) for name, key in _KEYS.items()}
    if (
        base["input"] is None
        or base["output"] is None
        or prices.requests_kcount
        or prices.output_reasoning_mtok
    ):
        raise _UnpricedError
    schemes = {"openai": "openai-paid-writes" if base["write_5m"] else "openai", "google": "google"}
    return base | {
        "read": base["input"] if base["read"] is None else base["read"],
        "cache": schemes.get(provider, "automatic"),
        "long_prompt": _long_prompt(prices),
        "service_tiers": _service_tiers(model, day),
    }


def _prices(model: Any, day: dt.date, context: dict[str, str] | None = None) -> Any:
    return model.get_prices(dt.datetime.combine(day, dt.time(12), dt.UTC), context)


def _base(price: Any) -> float | None:
    return None if price is None else float(getattr(price, "base", price))


def _long_prompt(prices: Any) -> dict[str, Any] | None:
    steps = {
        name: [(tier.start, float(tier.price / price.base)) for tier in getattr(price, "tiers", ())]
        for name, key in _KEYS.items()
        if (price := getattr(prices, key)) is not None
    }
    if not any(steps.values()):
        return None
    output, prompt = steps.pop("output"), steps["input"]
    if len(prompt) != 1 or [start for start, _ in output] != [prompt[0][0]]:
        raise _UnpricedError
    if any(other != prompt for other in steps.values()):
        raise _UnpricedError
    return {"above": prompt[0][0], "input_factor": prompt[0][1], "output_factor": output[0][1]}


def _service_tiers(model: Any, day: dt.date) -> dict[str, float]:
    """Each tier's factor. The package dates a tier from its first check, so that one holds earlier too."""
    factors = {}
    for variant in model.price_variants or ():
        first = min(_start(other) for other in model.price_variants if other.when == variant.when)
        standard, special = (_prices(model, max(day, first), when) for when in (None, variant.when))
        on_input = _ratio(special.input_mtok, standard.input_mtok)
        if math.isclose(on_input, _ratio(special.output_mtok, standard.output_mtok), rel_tol=0.01):
            factors[" ".join(variant.when.values())] = round(on_input, 6)
    return factors


def _ratio(price: Any, standard: Any) -> float:
    return (_base(price) or math.nan) / (_base(standard) or math.nan)
