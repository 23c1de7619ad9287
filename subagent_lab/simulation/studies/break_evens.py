"""Where one policy stops or starts to cost less than another, found by replaying work of each size."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...catalog import Day, Prices
from ...errors import unknown
from ...policy import Policy
from ...text.words import format_tokens
from ..assumptions import Assumed, Assumptions
from ..workload import Workload
from .crossing import BreakEven, Search, Shown, Span, Words, parse_span, with_ends
from .shapes import shape_of
from .study import Chosen, Study
from .windows import WindowCurve, window_curve

FINE_WINDOWS = 300
PARENT = "a parent context of {} tokens"
PARENT_TOKENS = (1_000, 1_000_000)
PAUSE_SECONDS = (0, 14_400)
REMEDIES: dict[str, dict[str, Any]] = {"1h": {"cache_ttl": "1h"}, "keep_alive": {"keep_alive": True}}


def break_even(
    workload_at: Callable[[int], Any],
    challenger: Chosen,
    incumbent: Chosen,
    between: Span,
    *,
    ranges: bool = True,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> BreakEven:
    """For any whole number that shapes the work: `workload_at(n)` makes the workload for n."""
    pair = Policy.of(challenger), Policy.of(incumbent)
    words = Words(f'"{pair[0].label}"', f'"{pair[1].label}"', "a size of {}", "{:,}".format)
    return Search(workload_at, pair, prices, prices_on).answer(between, words, assumptions, ranges)


def fork_break_even(source: Any = None, policy: Chosen = None, **given: Any) -> BreakEven:
    """The parent's context, in tokens, at which a fork stops beating an independent agent.

    This and the next two work on the typical subtask of `source`, or on the teaching workload. They take its
    arguments, and the keywords of `break_even`.
    """
    chosen = Policy.of(policy)
    pair = chosen.replace(strategy="fork", subagent_model=None), chosen.replace(strategy="independent")
    words = Words("a fork", "an independent agent", PARENT, format_tokens)
    return _of_shape(source, "parent_context", pair, PARENT_TOKENS, words, **given)


def delegation_break_even(
    source: Any = None, policy: Chosen = None, *, vary: str = "steps", **given: Any
) -> BreakEven:
    """The job size at which delegating starts to beat inline work: by a fork, if that is `policy`'s strategy.

    `vary` is `steps`, `step_tokens` or `parent_context`.
    """
    chosen = Policy.of(policy)
    strategy = "fork" if chosen.strategy == "fork" else "independent"
    pair = chosen.replace(strategy=strategy), chosen.replace(strategy="inline", subagent_model=None)
    scales: dict[str, tuple[str, Shown, Span]] = {
        "steps": ("a job of {} steps", "{:,}".format, (1, 300)),
        "step_tokens": ("a step of {} tokens", format_tokens, (100, 100_000)),
        "parent_context": (PARENT, format_tokens, PARENT_TOKENS),
    }
    if vary not in scales:
        raise unknown("size to vary", vary, scales)
    size, shown, between = scales[vary]
    words = Words("a fork" if strategy == "fork" else "an independent agent", "inline work", size, shown)
    return _of_shape(source, vary, pair, between, words, **given)


def pause_break_even(
    source: Any = None, policy: Chosen = None, *, remedy: str = "1h", **given: Any
) -> BreakEven:
    """The pause before each later step, in seconds, from which `1h` or `keep_alive` beats the 5m cache."""
    if remedy not in REMEDIES:
        raise unknown("remedy", remedy, REMEDIES)
    plain = Policy.of(policy).replace(cache_ttl="5m", keep_alive=False)
    name = "the one-hour cache" if remedy == "1h" else "keep-alive"
    words = Words(
        name, "the five-minute cache", "a pause of {} minutes", lambda seconds: f"{seconds / 60:.3g}"
    )
    pair = plain.replace(**REMEDIES[remedy]), plain
    return _of_shape(source, "pause_seconds", pair, PAUSE_SECONDS, words, **given)


def best_window(
    source: Any,
    policy: Chosen = None,
    *,
    between: Span | None = None,
    of: str = "compact_window",
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> BreakEven:
    """The cheapest compact window, on a fine grid. `value` is None if none beats the present ones."""
    study = Study(source, assumptions, prices, prices_on)
    usual = study.client.windows
    low, high = parse_span(between or (usual[0], usual[-1]))
    usual = tuple(window for window in usual if low <= window <= high)
    windows = [
        *usual,
        *np.geomspace(max(low, 1), high, FINE_WINDOWS).round(-3).clip(low, high).astype(int).tolist(),
    ]

    def curve(sizes: list[int], ranges: bool, assumed: Assumptions) -> WindowCurve:
        terms: dict[str, Any] = study.terms | {"assumptions": assumed}
        return window_curve(study.workload, policy, windows=sizes, of=of, ranges=ranges, **terms)

    if (fine := curve(windows, False, study.assumptions)).best is None:
        return BreakEven(None, fine.verdict)
    best = curve([fine.best, *usual], True, study.assumptions)
    found, name = BreakEven(fine.best, best.verdict), best.frame["matters_most"][fine.best]
    return with_ends(
        found, name, study.assumptions, lambda end: curve(windows, False, end).best, format_tokens
    )


def _of_shape(
    source: Any,
    vary: str,
    pair: tuple[Policy, Policy],
    usual: Span,
    words: Words,
    /,
    *,
    between: Span | None = None,
    ranges: bool = True,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
    **given: Any,
) -> BreakEven:
    shape = shape_of(source, given)
    if shape["subtasks"] == 0 and pair[0].strategy != pair[1].strategy:
        return BreakEven(None, "This work has no subtask that reported back, so there is nothing to compare.")
    if source is not None:
        own = Study(source, assumptions, prices, prices_on)
        assumptions, prices = own.assumptions, own.catalog

    def workload_at(size: int) -> Workload:
        return Workload.written({"teaching": shape | {vary: size}}, prices=prices)

    return Search(workload_at, pair, prices, prices_on).answer(between or usual, words, assumptions, ranges)
