"""Axes whose ticks are all drawn with one Tick. Matplotlib would style, measure and draw each by itself."""

# Matplotlib leaves these methods without annotations.
# mypy: disallow-untyped-calls=false

from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis, YAxis


class _OneTick(Axis):
    """It draws major ticks only, and its label needs a fixed place."""

    def get_major_ticks(self, numticks: int | None = None) -> Any:
        return super().get_major_ticks(1)

    def draw(self, renderer: Any) -> None:
        places, tick = np.asarray(self.get_majorticklocs()), self.get_major_ticks()[0]
        labels = np.array(self.get_major_formatter().format_ticks(list(places)))
        low, high = sorted(self.get_view_interval())
        is_shown = np.abs(places - (low + high) / 2) <= (high - low) * (0.5 + 1e-10)
        places, order = places[is_shown], 1 if isinstance(self, XAxis) else -1

        # Across the axis, 0 and 1 are the two sides of the plot.
        for line, across in ((tick.gridline, [0, 1, np.nan]), (tick.tick1line, [0]), (tick.tick2line, [1])):
            line.set_data(*(np.repeat(places, len(across)), np.tile(across, len(places)))[::order])
            line.draw(renderer)
        for place, label in zip(places, labels[is_shown], strict=True):
            tick.label1.set_position((place, 0)[::order])
            tick.label1.set_text(label)
            tick.label1.draw(renderer)
        self.label.draw(renderer)


class Across(_OneTick, XAxis):
    pass


class Up(_OneTick, YAxis):
    pass
