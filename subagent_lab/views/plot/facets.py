"""Arms side by side on one Axes, so that they share its vertical scale and any user's `ax` can hold them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .. import style

_NAMES = {"ha": "center", "va": "top", "fontsize": style.SMALL, **style.AS_TEXT}


class Facets(NamedTuple):
    """Each facet runs from 0 to `span`, and the next begins a little further right."""

    labels: Sequence[str]
    span: float
    tick_label: Callable[[float], str] = "{:,.10g}".format
    tick_chars: int = 5
    whole_ticks: bool = False

    def start(self, facet: Any) -> Any:
        return facet * self.span * 1.1

    def draw(self, ax: Axes, peak: float) -> None:
        count = len(self.labels)
        width = style.size_in_points(ax)[0] / count
        room = max(1, min(8, int(width / (9 * self.tick_chars))))
        ticks = MaxNLocator(room, steps=[1, 2, 5, 10], integer=self.whole_ticks).tick_values(0, self.span)
        ticks = [tick for tick in ticks if 0 <= tick <= self.span * (1 if count == 1 else 0.95)]
        ticks = [tick for tick in ticks if self.tick_label(tick)]
        if len(ticks) < 2 and count == 1 and self.whole_ticks and self.span > 2:  # one label gives no scale
            ticks = [1, self.span - 1]
        ax.set_xticks(
            [self.start(facet) + tick for facet in range(count) for tick in ticks],
            [self.tick_label(tick) for tick in ticks] * count,
        )
        headroom = 1.05
        if count > 1:
            names = [style.wrap(label, max(8, int(width / 6.2))) for label in self.labels]
            headroom += 0.07 * (1 + max(name.count("\n") for name in names))
            place = ax.get_xaxis_transform()
            for facet, name in enumerate(names):
                ax.text(self.start(facet) + self.span / 2, 0.985, name, transform=place, **_NAMES)
            borders = [self.start(facet) - 0.05 * self.span for facet in range(1, count)]
            look: dict[str, Any] = {"transform": place, "color": style.colour("baseline"), "linewidth": 0.6}
            ax.add_artist(Line2D(np.repeat(borders, 3), [0, 1, np.nan] * len(borders), **look))
        ax.set(
            xlim=(-0.02 * self.span, self.start(count - 1) + 1.02 * self.span), ylim=(0, peak * headroom or 1)
        )
