"""The figures of an experiment: intervals on cost, paired differences, and cost against success."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ...errors import LabError
from ...text.ranking import MOST_NAMED
from ...text.words import count_of, format_signed, join_text, list_of, short
from .. import style
from .arms import arms_of, caption
from .bars import Bars
from .whatifs import RangedBars

if TYPE_CHECKING:
    from ...experiments import Comparison

MOST_LABELLED = 30  # tasks
_MARKERS = "osD^vPX*"  # with more arms than these, only some are named


class Differences(NamedTuple):
    baseline: str
    unit: str
    usd: pd.DataFrame  # a row for each task or repeat, and a column for each arm
    is_cut: pd.DataFrame
    means: Any  # the value, low and high of each arm
    places: list[int]  # among all the arms, so that each has one marker in every figure
    notes: list[str]
    caption: str

    def draw(self, ax: Axes | None = None) -> Axes:
        arms, keys = list(map(str, self.usd)), list[Artist]()
        count = len(self.usd) if len(arms) <= len(_MARKERS) else 0
        ax = style.axes(ax, 2.3 + 0.2 * (count if count <= MOST_LABELLED else 12) + 0.3 * len(arms))
        # A mean's row keeps its height, however many tasks share the rest.
        step = max(1.3, count / 12)
        rows, mean_rows = np.arange(count), count - 0.5 + step * (np.arange(len(arms)) + 0.8)
        beside = {"transform": ax.get_yaxis_transform(), **style.AS_TEXT}
        ax.axvline(0, color=style.colour("baseline"), linewidth=1)
        for place, (label, row) in enumerate(zip(arms, mean_rows, strict=True)):
            look = _look(label, self.places[place])
            if count:
                at = rows + 0.5 * ((place + 0.5) / len(arms) - 0.5)
                usd, cut = self.usd[label].to_numpy(), self.is_cut[label].to_numpy()
                size = 5 if count <= MOST_LABELLED else 3
                keys += ax.plot(usd[~cut], at[~cut], ms=size, label=style.legend_label(label, 40), **look)
                ax.plot(usd[cut], at[cut], ms=size, markerfacecolor="none", **look)
            ax.plot(self.means[place, 1:], [row, row], "|-", color=look["color"], linewidth=1.5)
            ax.plot(self.means[place, 0], row, ms=7, **look)
            ax.text(1.01, row, self.notes[place], va="center", fontsize=style.SMALL, **beside)
        bottom = count - 0.5 + step * (len(arms) + 0.5)
        width, height = style.size_in_points(ax)
        named = rows if 0.72 * height / (bottom + 0.7) >= style.SMALL - 1 else rows[:0]
        room = int(width / 20)
        names = [short(self.usd.index[row], room) for row in named]
        names += [f"mean: {short(label, max(room - 6, 12))}" for label in arms]
        ax.set_yticks([*named, *mean_rows], names, **style.AS_TEXT)
        ax.tick_params(axis="y", length=0)
        ax.set_ylim(bottom, -0.7)
        if count:
            ax.axhline(count - 0.5 + 0.15 * step, color=style.colour("baseline"), linewidth=0.6)
        style.dollar_ticks(ax.xaxis)
        ax.locator_params(axis="x", nbins=max(3, int(width / 60)))
        if not arms:
            style.say_empty(ax, "No other arm has a run")
        labels = {"xlabel": f'Cost minus that of "{style.legend_label(self.baseline, 40).strip()}" (USD)'}
        labels |= {"ylabel": count_of(count, self.unit)} if count > len(named) else {}
        title = f"Difference in cost, by {self.unit}"
        return style.finish(ax, title, self.caption, keys, grid="x", labels=labels)


class SuccessPoints(NamedTuple):
    labels: list[str]
    dollars: Any  # the value, low and high of each arm
    rates: Any
    is_cut: Any
    on_frontier: Any
    caption: str

    def draw(self, ax: Axes | None = None) -> Axes:
        ax, keys = style.axes(ax), list[Artist]()
        best = np.flatnonzero(self.on_frontier)
        best = best[np.argsort(self.dollars[best, 0])]
        named = list(range(len(self.labels))) if len(self.labels) <= len(_MARKERS) else list(best)
        for arm, (usd, rate) in enumerate(zip(self.dollars, self.rates, strict=True)):
            is_named = arm in named[: len(_MARKERS)]
            look = _look(self.labels[arm], named.index(arm)) if is_named else _look("baseline", 0)
            bar: dict[str, Any] = {"color": look["color"], "linewidth": 1, "alpha": 0.5}
            ax.plot(usd[1:], [rate[0]] * 2, "|-", [usd[0]] * 2, rate[1:], "_-", **bar)
            look |= {"markerfacecolor": "none"} if self.is_cut[arm] else {}
            look |= {"markersize": 8 if is_named else 4, "label": style.legend_label(self.labels[arm], 40)}
            point = ax.plot(usd[0], rate[0], **look)
            if is_named:
                keys += point
        right = 1.08 * np.nanmax([0, *self.dollars.ravel()]) or 1
        if len(best):  # the best success that a given cost buys
            steps = self.dollars[best, 0], self.rates[best, 0]
            line: dict[str, Any] = {"color": style.colour("baseline"), "linestyle": "--", "zorder": 1}
            line |= {"marker": "o", "markersize": 14, "markerfacecolor": "none"}
            keys += ax.step(*steps, where="post", label="frontier", **line)
        ax.set(xlim=(0, right), ylim=(-0.04, 1.06))
        style.dollar_ticks(ax.xaxis)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        if not self.labels:
            style.say_empty(ax, "No arm has both a cost and a checked run")
        labels = {"xlabel": "Mean cost of a run (USD)", "ylabel": "Success rate"}
        return style.finish(ax, "Cost against success", self.caption, keys, grid="y", labels=labels)


def differences(x: "Comparison", ax: Axes | None = None) -> Axes:
    """Each arm's cost minus the baseline's, task by task, and the mean with its 95% interval."""
    return paired_differences(x).draw(ax)


def success(x: "Comparison", ax: Axes | None = None) -> Axes:
    """Each arm's cost against its success rate, with 95% intervals and the frontier."""
    return success_points(x).draw(ax)


def with_intervals(bars: Bars, x: Any) -> style.Drawing:
    """The bars of `cost`, with error bars if `x` is a comparison that has intervals."""
    if not hasattr(x, "summarized") or x.summary["cost_low_usd"].isna().all():
        return bars
    ranges = x.summary[["cost_low_usd", "cost_high_usd"]].to_numpy(float)
    return RangedBars(bars._replace(caption=join_text(bars.caption, f"{_interval_note(x)}.")), ranges)


def paired_differences(result: "Comparison") -> Differences:
    arms = _arms(result, "differences").drop(index=result.baseline, errors="ignore")
    unit, pairs = "task" if len(result.tasks) > 1 else "repeat", result.differences
    usd, is_cut = (
        pairs.pivot(index=unit, columns="label", values=name).reindex(columns=arms.index)
        for name in ("difference_usd", "cut_short")
    )
    usd = usd.loc[usd.mean(axis=1).sort_values(kind="stable").index] if unit == "task" else usd
    is_cut = is_cut.loc[usd.index].eq(True)
    means = arms[["difference_usd", "difference_low_usd", "difference_high_usd"]].to_numpy(float)
    remarks = [
        "Left of zero is cheaper than the baseline",
        "Hollow: one of the two runs was cut short" if is_cut.any(axis=None) else "",
        _interval_note(result) if np.isfinite(means[:, 1]).any() else "",
    ]
    return Differences(
        result.baseline,
        unit,
        usd if unit == "task" else usd.rename(index="repeat {}".format),
        is_cut,
        means,
        [list(result.policies).index(label) for label in arms.index],
        [
            join_text(bound, format_signed(mean)) or "unknown"
            for bound, mean in zip(arms["difference_bound"], means[:, 0], strict=True)
        ],
        caption(arms_of(result), *remarks),
    )


def success_points(result: "Comparison") -> SuccessPoints:
    ran = _arms(result, "success")
    arms = ran.dropna(subset=["cost_usd", "success_rate"])
    dollars = arms[["cost_usd", "cost_low_usd", "cost_high_usd"]].to_numpy(float)
    rates = arms[["success_rate", "success_rate_low", "success_rate_high"]].to_numpy(float)
    is_cut = (arms["cost_bound"] != "").to_numpy()
    usd, rate = dollars[:, 0].round(10), rates[:, 0].round(10)
    as_good = (usd <= usd[:, None]) & (rate >= rate[:, None]) & ~is_cut
    is_beaten = (as_good & ((usd < usd[:, None]) | (rate > rate[:, None]))).any(axis=1)
    unpriced = ran.index[ran["cost_usd"].isna()]
    remarks = [
        "The script decides what passes" if result.basis == "emulated" else "",
        _interval_note(result) if np.isfinite(rates[:, 1]).any() else "",
        "The frontier joins the best means, and is no test",
        "Hollow: the cost is a lower bound" if is_cut.any() else "",
        f"Not shown: {list_of(unpriced, most=MOST_NAMED)}" if len(unpriced) else "",
    ]
    on_frontier = ~is_cut & ~is_beaten & (rate > 0)
    return SuccessPoints(
        list(arms.index), dollars, rates, is_cut, on_frontier, caption(arms_of(result), *remarks)
    )


def _arms(result: "Comparison", plot: str) -> pd.DataFrame:
    if not hasattr(result, "summarized"):
        raise LabError(f"plot.{plot} needs the result of sl.compare, not a {type(result).__name__}.")
    return result.summary[result.summary["runs"] > 0]


def _interval_note(result: "Comparison") -> str:
    is_rough = (result.summary["interval"] == "95%, approximate").any()
    return "Error bars: approximate 95% intervals" if is_rough else "Error bars: 95% intervals"


def _look(label: str, place: int) -> dict[str, Any]:
    """An arm that is named after a strategy has its colour. Others differ by marker."""
    colour = style.colour(label if label in ("fork", "independent", "baseline") else "main")
    return {"color": colour, "marker": _MARKERS[place % len(_MARKERS)], "linestyle": ""}
