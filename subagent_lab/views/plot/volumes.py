"""Stacked columns: the tokens of each request, and the cost of each day."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...ledger import time_zone
from ...ledger.days import Zone
from .. import style
from ..colours import PART_NAMES, UNLOGGED
from .arms import arms_of, bill_remark, caption
from .facets import Facets

MAX_COLUMNS = 240
_TOKENS = {
    "cache read": ("cache_read_tokens",),
    "cache write": ("cache_write_5m_tokens", "cache_write_1h_tokens"),
    "uncached input": ("input_tokens",),
    "output": ("output_tokens",),
}


class StackedColumns(NamedTuple):
    title: str
    facets: Facets
    facet: Any  # of each column
    middle: Any  # of each column, within its facet
    width: float
    series: dict[str, Any]  # height of each column, by the meanings in colours.py
    x_axis: str
    y_axis: str
    caption: str

    def draw(self, ax: Axes | None = None) -> Axes:
        ax = style.axes(ax)
        middle = self.facets.start(self.facet) + self.middle
        is_sparse = len(self.facets.labels) * self.facets.span / self.width <= 100
        half = self.width * (0.42 if is_sparse else 0.5)
        tops, keys = np.zeros(len(middle)), []
        for meaning, heights in self.series.items():
            bottoms, tops = tops, tops + np.nan_to_num(heights)
            if (tops > bottoms).any():
                keys.append(style.boxes(ax, meaning, middle - half, middle + half, bottoms, tops))
                keys[-1].set_antialiased(is_sparse)  # or seams would show between columns that touch
        self.facets.draw(ax, tops.max(initial=0))
        (style.dollar_ticks if "USD" in self.y_axis else style.token_ticks)(ax.yaxis)
        if not keys:
            style.say_empty(ax, "No priced requests" if len(middle) else "No requests")
        labels = {"xlabel": self.x_axis, "ylabel": self.y_axis}
        return style.finish(ax, self.title, self.caption, keys, grid="y", labels=labels)


def tokens(x: Any, ax: Axes | None = None) -> Axes:
    """Each request's tokens as read, written, uncached and output. Many requests are shown as means."""
    return token_columns(x).draw(ax)


def daily(x: Any, ax: Axes | None = None, *, tz: Zone = None) -> Axes:
    """Cost by day in the zone `tz`, by default the user's. A long history is shown by week or month."""
    return day_columns(x, tz).draw(ax)


def token_columns(x: Any) -> StackedColumns:
    arms = arms_of(x)
    most = max(arm.ledger.tables.requests.size for arm in arms)
    together = max(1, -(-most * len(arms) // MAX_COLUMNS))
    facet, middle, series = [], [], {meaning: [np.zeros(0)] for meaning in _TOKENS}
    for index, arm in enumerate(arms):
        requests = arm.ledger.tables.requests
        column = np.empty(requests.size, np.int64)
        column[np.argsort(requests["time"], kind="stable")] = np.arange(requests.size) // together
        sizes = np.bincount(column)
        facet.append(np.full(len(sizes), index))
        middle.append(np.arange(len(sizes)) * together + (together + 1) / 2)
        for meaning, names in _TOKENS.items():
            series[meaning].append(np.bincount(column, sum(requests[name] for name in names)) / sizes)
    return StackedColumns(
        "Tokens of each request",
        Facets(
            [arm.label for arm in arms], most + together, tick_chars=len(f"{most:,}") + 1, whole_ticks=True
        ),
        np.concatenate(facet),
        np.concatenate(middle),
        together,
        {meaning: np.concatenate(heights) for meaning, heights in series.items()},
        "Request, in order of time",
        "Tokens",
        caption(
            arms, f"A column is the mean of {together:,} requests" if together > 1 else "", dollars=False
        ),
    )


def day_columns(x: Any, tz: Zone = None) -> StackedColumns:
    arms, zone = arms_of(x), time_zone(tz)
    for view, unit, step in (("day", "D", 1), ("week", "D", 7), ("month", "M", 1)):
        rows = pd.concat([arm.ledger.by(view, tz=zone).assign(facet=index) for index, arm in enumerate(arms)])
        undated = rows.loc[rows[view] == "", "requests"].sum()
        rows = rows[rows[view] != ""]
        dates = np.array(rows[view].tolist(), f"datetime64[{unit}]")
        first = dates.min() if len(dates) else np.zeros((), dates.dtype)
        places = (dates - first).astype(np.int64) // step + 1
        if (last := places.max(initial=1)) * len(arms) <= MAX_COLUMNS:
            break

    def date(place: float) -> str:
        return (
            str(first + np.array(int(place - 1) * step, f"timedelta64[{unit}]")) if 1 <= place <= last else ""
        )

    series = {name: rows[part].to_numpy() for part, name in PART_NAMES.items()}
    return StackedColumns(
        f"Cost by {view}",
        Facets([arm.label for arm in arms], last + 1, date, tick_chars=8, whole_ticks=True),
        rows["facet"].to_numpy(),
        places,
        1,
        {**series, UNLOGGED: rows["unlogged_usd"].to_numpy()},
        f"{'Week from' if view == 'week' else view.capitalize()} ({zone})",
        "Cost (USD)",
        caption(arms, bill_remark(arms), f"Leaves out {undated:,} without a date" if undated else ""),
    )
