"""Cost against the compact window."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...catalog import Day, Prices
from ...errors import LabError, unknown
from ...policy import Policy
from ...text.words import format_tokens, format_usd, percent
from ..assumptions import Assumed
from .result import AT_CENTRAL, StudyResult, cheapest, matters_most, sentence, unpriced_note
from .study import ROUNDING_USD, UNCHANGED, Chosen, Study

WINDOW_FIELDS = ("compact_window", "subagent_compact_window")


@dataclass(frozen=True, eq=False, repr=False)
class WindowCurve(StudyResult):
    """`frame` is indexed by window. Its savings are against `reference_usd`: the policy with no window set.

    `best` is None where no window costs less than that.
    """

    of: str
    best: int | None
    reference_usd: float

    shown = ("compactions", *StudyResult.shown)


def window_curve(
    source: Any,
    policy: Chosen = None,
    *,
    windows: Iterable[int | str] | None = None,
    of: str = "compact_window",
    ranges: bool = True,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> WindowCurve:
    """`policy` at each window. The default windows are ones that the work's client accepts."""
    study = Study(source, assumptions, prices, prices_on)
    if of not in WINDOW_FIELDS:
        raise unknown("window", of, WINDOW_FIELDS)
    reference = Policy.of(policy).replace(**{of: None})
    sizes = _sizes(study.client.windows if windows is None else windows)
    policies = [reference, *(reference.replace(**{of: size}) for size in sizes)]
    rows = study.sweep(policies, ranges=ranges, baseline=reference)
    frame, unset = rows.iloc[1:].set_axis(pd.Index(sizes, name="window")), float(rows["total_usd"].iloc[0])
    best = cheapest(frame.iloc[::-1])  # among equals the largest, which forgets least
    if best is not None and frame["total_usd"][best] >= unset - ROUNDING_USD:
        best = None
    verdict = sentence(_clauses(frame, best, unset))
    return WindowCurve(frame, verdict, study.caption + unpriced_note(rows), of, best and int(best), unset)


def _sizes(windows: Iterable[int | str] | int | str) -> list[int]:
    typed = [windows] if isinstance(windows, int | str) else windows
    sizes = {Policy(compact_window=window).compact_window for window in typed}
    if not sizes or not all(isinstance(size, int) for size in sizes):
        raise LabError("windows must hold one size or more, such as ['100k', '200k'].")
    return sorted(size for size in sizes if isinstance(size, int))


def _clauses(frame: pd.DataFrame, best: int | None, unset: float) -> list[str]:
    if not frame["feasible"].any():
        return [f"Every one of these windows is infeasible: {frame['reason'].iloc[-1].removesuffix('.')}"]
    if frame["total_usd"].isna().all():
        return ["No window can be ranked, since the requests have no price"]
    if best is None:
        lead = f"{AT_CENTRAL}, none of these windows costs less than leaving the windows {UNCHANGED}"
        return [f"{lead} ({format_usd(unset)})", *_possible_saving(frame)]
    row: Any = frame.loc[best]
    lead = f"{AT_CENTRAL}, the cheapest window is {format_tokens(best)}, at {format_usd(row['total_usd'])}"
    if np.isnan(unset):
        return [lead, f"with the windows {UNCHANGED} the policy is infeasible"]
    saving = f"{format_usd(row['saving_usd'])} ({percent(row['saving_share'])})"
    clauses = [f"{lead}, which is {saving} less than with the windows {UNCHANGED}"]
    if "saving_low_usd" not in row:
        return clauses
    if row["saving_low_usd"] >= 0:
        return [*clauses, "it saves across the range of the assumptions"]
    if np.isnan(row["saving_low_usd"]):
        doubt = "it is infeasible in part of the range of the assumptions"
    else:
        loss = format_usd(-row["saving_low_usd"])
        doubt = f"within the range of the assumptions it can cost {loss} more{matters_most(row)}"
    if (sure := cheapest(frame[frame["saving_low_usd"] > ROUNDING_USD].iloc[::-1])) is None:
        return [*clauses, doubt, "no window tried saves across the range"]
    least = format_usd(frame["saving_low_usd"][sure])
    return [*clauses, doubt, f"{format_tokens(sure)} saves at least {least} across the range"]


def _possible_saving(frame: pd.DataFrame) -> list[str]:
    """What the range adds where no window saves at the central assumptions."""
    if "saving_high_usd" not in frame or not frame["saving_high_usd"].max() > ROUNDING_USD:
        return []
    window: Any = frame["saving_high_usd"].idxmax()
    row: Any = frame.loc[window]
    saving = f"{format_tokens(window)} can save {format_usd(row['saving_high_usd'])}"
    return [f"within the range of the assumptions {saving}{matters_most(row)}"]
