"""Cost against the compact window, and cost against time."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...simulation import studies
from ...text.words import format_tokens, format_usd
from .. import style
from .elapsed import time_unit
from .whatifs import total_ranges

MOST_SHOWN = 3  # times the cheapest
MARKED_POINTS = 40  # past it, a curve is a plain line
_ROUND_WINDOWS = [1000 * k for k in (2, 5, 10, 20, 50, 70, 100, 150, 200, 300, 500, 1000, 2000)]
_MARKERS = "sD^Po"


class WindowLine(NamedTuple):
    title: str
    windows: Any
    dollars: Any  # NaN without a cost
    ranges: Any
    infeasible: Any
    best: int | None
    reference_usd: float
    caption: str
    chosen: int | None = None  # a window to mark

    def draw(self, ax: Axes | None = None) -> Axes:
        ax, ink, keys = style.axes(ax), style.colour("compaction"), list[Artist]()
        marker = "o" if len(self.windows) <= MARKED_POINTS else ""
        ax.plot(self.windows, self.dollars, color=ink, marker=marker, markersize=4)
        priced = np.sort(self.dollars[np.isfinite(self.dollars)])
        # A window so small that it compacts at every turn must not flatten the rest.
        top = np.nanmax([0, self.reference_usd, *np.minimum(priced[-1:], MOST_SHOWN * priced[:1])])
        if np.isfinite(self.ranges).any():
            # Where the high end is infeasible, the range runs off the top.
            ends = self.ranges[:, 0], np.nan_to_num(self.ranges[:, 1], nan=2 * top)
            label = "range of the assumptions"
            keys.append(ax.fill_between(self.windows, *ends, color=ink, alpha=0.2, lw=0, label=label))
        if np.isfinite(self.reference_usd):
            grey = style.colour("baseline")
            keys.append(
                ax.axhline(self.reference_usd, color=grey, linestyle="--", lw=1, label="windows unchanged")
            )
        if self.best is not None:
            cost = self.dollars[self.windows == self.best]
            label = f"best: {format_tokens(self.best)}, {format_usd(cost[0])}"
            keys += ax.plot(self.best, cost, "*", color=style.colour("main"), markersize=12, label=label)
        if self.infeasible.any():
            # Along the top, where no one can take them for cheap.
            at, place = self.windows[self.infeasible], ax.get_xaxis_transform()
            look: dict[str, Any] = {"color": style.colour("main"), "transform": place, "label": "infeasible"}
            keys += ax.plot(at, np.full(len(at), 0.96), "x", **look)
        if self.chosen:
            ax.axvline(self.chosen, color=style.colour("main"), linewidth=1, linestyle=":")
        shown = [*self.windows, self.chosen or self.windows[0]]
        low, high = min(shown) / 1.08, max(shown) * 1.08
        ticks = [size for size in _ROUND_WINDOWS if low <= size <= high]
        ticks = ticks if len(ticks) > 2 else sorted({self.windows[0], self.windows[-1], *ticks})

        ax.set(xscale="log", xlim=(low, high), ylim=(0, 1.15 * top or 1))
        ax.minorticks_off()
        ax.set_xticks(ticks, [format_tokens(size) for size in ticks])
        style.dollar_ticks(ax.yaxis)
        labels = {"xlabel": "Compact window (tokens)", "ylabel": "Cost (USD)"}
        return style.finish(ax, self.title, self.caption, keys, grid="y", labels=labels)


class FrontierPoints(NamedTuple):
    labels: list[str]
    seconds: Any
    dollars: Any
    on_frontier: Any
    caption: str

    def draw(self, ax: Axes | None = None) -> Axes:
        ax, best, keys = style.axes(ax), np.flatnonzero(self.on_frontier), list[Artist]()
        unit, size = time_unit(self.seconds.max(initial=0))
        times, ink = self.seconds / size, style.colour("main")
        if not self.on_frontier.all():
            rest = times[~self.on_frontier], self.dollars[~self.on_frontier]
            keys += ax.plot(*rest, "o", color=style.colour("baseline"), ms=4, label="costlier or slower")
        ax.plot(times[best], self.dollars[best], ".-", color=ink, lw=1)
        if not len(best):
            style.say_empty(ax, "No feasible policy")
        ax.margins(0.08, 0.15)
        keys = self._name_points(ax, times, best) + keys
        ax.xaxis.set_major_locator(MaxNLocator(6))
        ax.ticklabel_format(axis="x", useOffset=False, style="plain")
        style.dollar_ticks(ax.yaxis)
        labels = {"xlabel": f"Elapsed time ({unit})", "ylabel": "Cost (USD)"}
        return style.finish(ax, "Cost against time", self.caption, keys, grid="y", labels=labels)

    def _name_points(self, ax: Axes, times: Any, best: Any) -> list[Artist]:
        """Both ends of the frontier and some points between, each with a marker that the legend names."""
        places = np.unique(np.linspace(0, len(best) - 1, min(len(best), len(_MARKERS))).round().astype(int))
        look: dict[str, Any] = {"color": style.colour("main"), "markersize": 8}
        return [
            ax.plot(times[n], self.dollars[n], marker, label=style.legend_label(self.labels[n], 52), **look)[
                0
            ]
            for n, marker in zip(best[places], _MARKERS, strict=False)
        ]


def window(x: Any, policy: Any = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Cost against compact window. `x` is work, as for `window_curve`, or that function's result."""
    found = x if isinstance(x, studies.WindowCurve) else studies.window_curve(x, policy, **options)
    return window_line(found).draw(ax)


def frontier(x: Any, policy: Any = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Cost against elapsed time. `x` is work or a sweep, as for `frontier`, or that function's result."""
    found = x if isinstance(x, studies.Frontier) else studies.frontier(x, policy, **options)
    return frontier_points(found).draw(ax)


def window_line(found: studies.WindowCurve) -> WindowLine:
    frame = found.frame
    return WindowLine(
        "Cost by compact window" + ("" if found.of == "compact_window" else " of the subagents"),
        frame.index.to_numpy(),
        frame["total_usd"].to_numpy(),
        total_ranges(frame),
        ~frame["feasible"].to_numpy(),
        found.best,
        found.reference_usd,
        found.caption,
    )


def frontier_points(found: studies.Frontier) -> FrontierPoints:
    shown = found.frame.dropna(subset="total_usd")
    missing = len(found.frame) - len(shown)
    return FrontierPoints(
        shown["label"].tolist(),
        shown["seconds"].to_numpy(),
        shown["total_usd"].to_numpy(),
        shown["on_frontier"].to_numpy(),
        found.caption + (f" Infeasible or unpriced, and not shown: {missing:,}." if missing else ""),
    )
