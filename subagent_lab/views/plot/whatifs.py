"""Simulated arms as bars: each strategy, or each model."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...simulation.studies import ModelCosts, SideBySide, model_costs, side_by_side
from ...simulation.studies.result import format_multiple
from ...text.document import rows_of
from ...text.ranking import TIE_SHARE
from ...text.words import format_usd
from .. import style
from ..colours import PART_NAMES, UNLOGGED
from .bars import Bars

STRATEGY_TITLE = "Cost by strategy"


class RangedBars(NamedTuple):
    bars: Bars
    ranges: Any  # the low and high dollars of each bar; NaN without a range
    recorded_usd: float | None = None

    def draw(self, ax: Axes | None = None) -> Axes:
        ax = self.bars.draw(ax)
        ink, rows = style.colour("main"), np.arange(len(self.ranges))
        if (wide := _is_wide(self.ranges)).any():
            ends = np.column_stack([self.ranges[wide], np.full(wide.sum(), np.nan)]).ravel()
            ax.plot(ends, np.repeat(rows[wide], 3), color=ink, linewidth=1, marker="|", markersize=7)
        if self.recorded_usd:
            ax.axvline(self.recorded_usd, color=ink, linewidth=1, linestyle=":")
        furthest = np.nanmax([0, self.recorded_usd or 0, *self.ranges[:, 1]])
        ax.set_xlim(0, max(ax.get_xlim()[1], 1.02 * furthest))
        return ax


def strategies(x: Any, policy: Any = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Baseline, inline, fork and independent. `x` is work, as for `side_by_side`, or its result."""
    return strategy_bars(x if isinstance(x, SideBySide) else side_by_side(x, policy, **options)).draw(ax)


def models(x: Any, policy: Any = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Cost on each model. `x` is work, as for `model_costs`, or that function's result."""
    return model_bars(x if isinstance(x, ModelCosts) else model_costs(x, policy, **options)).draw(ax)


def strategy_bars(found: SideBySide) -> RangedBars:
    frame = found.rows.distinct().frame
    if not found.recorded_usd or not found.recorded_usd > 0:
        return ranged_bars(STRATEGY_TITLE, frame, found.caption)
    caption = f"{found.caption} Dotted: the recorded bill, {format_usd(found.recorded_usd)}."
    return ranged_bars(STRATEGY_TITLE, frame, caption)._replace(recorded_usd=found.recorded_usd)


def model_bars(found: ModelCosts) -> RangedBars:
    title = "Cost by main model" if found.of == "model" else "Cost by model of the independent subagents"
    return ranged_bars(title, found.frame, found.caption)


def total_ranges(frame: pd.DataFrame) -> Any:
    """The low and high total of each row of a sweep."""
    if "total_low_usd" not in frame:
        return np.full((len(frame), 2), np.nan)
    return frame[["total_low_usd", "total_high_usd"]].to_numpy(float)


def ranged_bars(title: str, frame: pd.DataFrame, caption: str) -> RangedBars:
    """A bar for each row of a sweep."""
    ranges, rows = total_ranges(frame), rows_of(frame)
    if _is_wide(ranges).any():
        caption += " Whiskers: the range of the assumptions."
    if any(map(_break_even, rows)):
        caption += " Break-even: the multiple of the requests up to which a model pays."
    if any(row["feasible"] and row["unfit_sessions"] for row in rows):
        caption += " *Some sessions cannot fit."
    parts = PART_NAMES | {"unlogged_usd": UNLOGGED}
    bars = Bars(
        title,
        labels=[str(label) for label in frame.index],
        series={name: np.array([row[part] for row in rows]) for part, name in parts.items()},
        notes=[_note(row) for row in rows],
        axis="Cost (USD), and its change from the first bar",
        caption=caption,
    )
    return RangedBars(bars, ranges)


def _is_wide(ranges: Any) -> Any:
    """Marks the ranges whose ends can be told apart in a picture."""
    return ranges[:, 1] > ranges[:, 0] * 1.002


def _break_even(row: dict[Any, Any]) -> str:
    """Only for a policy that names a model, as on the explorer's cards."""
    names_model = row["model"] or row["subagent_model"]
    return format_multiple(row.get("break_even_steps", math.nan)) if names_model else ""


def _note(row: dict[Any, Any]) -> str:
    if not row["feasible"]:
        return "infeasible"
    note = format_usd(row["total_usd"])
    if abs(row["saving_share"]) >= TIE_SHARE:
        note += f" ({-row['saving_share']:+.0%})"
    if row["unfit_sessions"]:
        note += "*"
    if multiple := _break_even(row):
        note += f"\nbreak-even: {multiple}x"
    return note
