"""Labelled horizontal bars of dollars, stacked by meaning."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .. import style


class Bars(NamedTuple):
    title: str
    labels: list[str]
    series: dict[str, Any]  # dollars of each bar, by the meanings in colours.py
    notes: list[str]  # written at the end of each bar
    axis: str
    caption: str
    empty: str = "No requests"

    def draw(self, ax: Axes | None = None) -> Axes:
        labels = [style.wrap(label, 34) for label in self.labels]
        lines = 1 + max((label.count("\n") for label in (*labels, *self.notes)), default=0)
        ax = style.axes(ax, 1.7 + max(0.28, 0.16 * lines + 0.06) * max(len(labels), 3))
        rows, ends, keys = np.arange(len(labels)), np.zeros(len(labels)), []
        for meaning, dollars in self.series.items():
            starts, ends = ends, ends + np.nan_to_num(dollars)
            if (ends > starts).any():
                keys.append(style.boxes(ax, meaning, starts, ends, rows - 0.35, rows + 0.35))

        # The notes get a column of their own, which no bar can run into.
        style.dollar_ticks(ax.xaxis)
        ax.set_yticks(rows, labels, **style.AS_TEXT)
        ax.tick_params(axis="y", length=0)
        spare = max(2 - len(rows), 0) / 2
        ax.set(xlim=(0, ends.max(initial=0) * 1.02 or 1), ylim=(len(rows) - 0.4 + spare, -0.6 - spare))
        for row, note in enumerate(self.notes):
            place = ax.get_yaxis_transform()
            ax.text(1.01, row, note, transform=place, va="center", fontsize=style.SMALL, **style.AS_TEXT)
        if not labels:
            style.say_empty(ax, self.empty)
        return style.finish(ax, self.title, self.caption, keys, grid="x", labels={"xlabel": self.axis})
