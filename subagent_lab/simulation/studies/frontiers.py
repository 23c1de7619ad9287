"""The policies that no other beats on both cost and time."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...catalog import Day, Prices
from ...errors import LabError
from ...policy import STRATEGIES, Policy
from ...text.words import format_usd
from ..assumptions import Assumed
from .result import AT_CENTRAL, StudyResult, unpriced_note
from .study import Chosen, Study

CONCURRENCIES = (None, 2, 1)
WINDOWS = (None, 200_000, 100_000)
_NEEDED = ("label", "total_usd", "unlogged_usd", "unpriced_requests", "seconds", "feasible")


@dataclass(frozen=True, eq=False, repr=False)
class Frontier(StudyResult):
    """`frame` is the sweep with `on_frontier` added: those rows come first, from cheapest to quickest."""

    shown = ("label", "total_usd", "seconds", "on_frontier")


def frontier(
    source: Any,
    policy: Chosen = None,
    *,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> Frontier:
    """Of a sweep's frame or, given work, of `policy` under each strategy, concurrency and a few windows.

    A request takes as long on one model as on another, so models differ in time only by their steps.
    """
    if isinstance(source, pd.DataFrame):
        if missing := [name for name in _NEEDED if name not in source]:
            raise LabError(f"A frontier needs the frame of a sweep, and this one has no {missing[0]}.")
        if any(given is not None for given in (policy, assumptions, prices, prices_on)):
            raise LabError(
                "This frame is simulated already. Give the policy, assumptions and prices to sweep."
            )
        rows, caption = source, "Simulated. It says nothing of quality."
    else:
        study = Study(source, assumptions, prices, prices_on)
        rows, caption = _distinct(study, Policy.of(policy)), study.caption
    frame = _mark_frontier(rows)
    return Frontier(frame, _verdict(frame[frame["on_frontier"]]), caption + unpriced_note(frame))


def _distinct(study: Study, policy: Policy) -> pd.DataFrame:
    """Of policies that come to the same, the one that sets least."""
    policies = [
        study.under(policy, strategy).replace(
            compact_window=window or policy.compact_window, max_concurrency=limit or policy.max_concurrency
        )
        for window, limit, strategy in itertools.product(WINDOWS, CONCURRENCIES, STRATEGIES)
    ]
    return study.sweep(policies).drop_duplicates(["total_usd", "seconds", "reason"])


def _mark_frontier(rows: pd.DataFrame) -> pd.DataFrame:
    cost, seconds = rows["total_usd"].to_numpy().round(9), rows["seconds"].to_numpy().round(3)
    order = np.lexsort((seconds, cost))
    times = np.where(np.isnan(cost), np.inf, seconds)[order]
    is_quickest_yet = times < np.minimum.accumulate(np.append(np.inf, times))[:-1]
    ranked: pd.DataFrame = rows.iloc[order].assign(on_frontier=is_quickest_yet)
    return ranked.sort_values("on_frontier", ascending=False, kind="stable")


def _verdict(best: pd.DataFrame) -> str:
    if best.empty:
        return "None of these policies is both feasible and priced."
    cheap, quick = best.iloc[0], best.iloc[-1]
    cost = format_usd(cheap["total_usd"])
    if len(best) == 1:
        return f'{AT_CENTRAL}, nothing is cheaper or quicker than "{cheap["label"]}", at {cost}.'
    sooner = 1 - quick["seconds"] / cheap["seconds"]
    return (
        f'{AT_CENTRAL}, "{cheap["label"]}" is cheapest at {cost}; "{quick["label"]}" takes '
        f"{f'{sooner:.0%}' if sooner >= 0.01 else 'under 1%'} less time "
        f"for {format_usd(quick['total_usd'] - cheap['total_usd'])} more."
    )
