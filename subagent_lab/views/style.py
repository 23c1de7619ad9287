"""The frame that every plot shares.

Nothing here changes Matplotlib's settings. Text and lines take the colours of the user's own style.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator

from ..text.words import format_tokens, format_usd, short
from .colours import COLOURS, UNLOGGED

WIDTH_INCHES = 8.0
SMALL = 9  # points
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text with a name or two prices


class Drawing(Protocol):
    """What a plot computes. The explorer and the report draw the same objects."""

    def draw(self, ax: Axes | None = None) -> Axes: ...


def colour(meaning: str) -> Any:
    """A main agent, like anything without a colour of its own, is drawn in the colour of text."""
    return COLOURS.get(meaning, rcParams["text.color"])


def background() -> tuple[float, float, float]:
    """The background of the user's style, made opaque so that a notebook's theme cannot show through."""
    return to_rgb(rcParams["figure.facecolor"])


def axes(ax: Axes | None, height_inches: float = 4.2) -> Axes:
    """The user's axes, or new ones on a figure of their own."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    figure = pyplot.figure(
        figsize=(WIDTH_INCHES, height_inches), layout="constrained", facecolor=background()
    )
    return figure.add_subplot()


def wrap(name: object, width: int) -> str:
    return "\n".join(textwrap.wrap(short(name, 3 * width - 10), width, break_on_hyphens=False))


def size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def boxes(ax: Axes, meaning: str, left: Any, right: Any, bottom: Any, top: Any) -> PolyCollection:
    """Many rectangles of one meaning as a single artist."""
    left, right, bottom, top = np.broadcast_arrays(left, right, bottom, top)
    corners = np.array([[left, bottom], [left, top], [right, top], [right, bottom]]).transpose(2, 0, 1)
    look: dict[str, Any] = {"facecolor": colour(meaning), "linewidth": 0}
    if meaning == UNLOGGED:
        look = {"facecolor": "none", "edgecolor": colour(meaning), "linewidth": 0.6, "hatch": "\\\\\\\\"}
    elif meaning == "uncached input":  # its orange is close to that of cache writes
        look |= {"edgecolor": ax.get_facecolor(), "hatch": "///"}
    drawn = PolyCollection(list(corners[(right > left) & (top > bottom)]), label=meaning, snap=False, **look)
    ax.add_collection(drawn, autolim=False)
    return drawn


def compaction_marks(ax: Axes, x: Any, y: Any) -> Artist:
    size = 7 if len(x) < 100 else 3
    return ax.plot(x, y, "v", label="compaction", color=colour("compaction"), markersize=size)[0]


def legend_label(name: str, width: int) -> str:
    """Matplotlib reads text between dollar signs as a formula, and hides a label that starts with _."""
    label = short(name, width).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


class _DollarFormatter(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return format_usd(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        """With as many decimals as the step between them needs."""
        step = abs(values[1] - values[0]) if len(values) > 1 else 0.01
        digits = 0 if step >= 0.999 else max(2, math.ceil(-math.log10(step) - 1e-6))
        return [f"{'-' if dollars < -step / 2 else ''}${abs(dollars):,.{digits}f}" for dollars in values]


def dollar_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_DollarFormatter())


def token_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axis.set_major_formatter(FuncFormatter(lambda tokens, _: format_tokens(tokens)))


def finish(
    ax: Axes, title: str, caption: str, keys: Sequence[Artist], *, grid: str, labels: Mapping[str, str]
) -> Axes:
    """The title, a legend under it, and the caption that says where the figures came from."""
    width = _room_in_points(ax)
    ax.set(**labels, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=SMALL)
    (ax.xaxis if grid == "x" else ax.yaxis).grid(True, color=COLOURS["baseline"], alpha=0.25, linewidth=0.6)
    rows = 0
    if keys:
        needed = sum(len(str(key.get_label())) * 0.55 + 2.6 for key in keys) * SMALL
        rows = min(len(keys), int(np.ceil(needed / width)))
        ax.legend(
            handles=keys,
            ncols=-(-len(keys) // rows),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            frameon=False,
            fontsize=SMALL,
            borderpad=0,
            borderaxespad=0.4,
            handlelength=1.2,
            handletextpad=0.4,
            columnspacing=1,
        )
    # Matplotlib forgets the padding at each call, which would drop a user's own title onto the legend.
    ax.set_title = partial(_set_title, ax, 8 + 1.5 * SMALL * rows)  # type: ignore[method-assign]
    ax.set_title(title)
    ax.annotate(
        textwrap.fill(caption, max(30, int(width / 4.9))),
        (0, 0),
        xycoords=(ax.transAxes, ax.xaxis.label),
        xytext=(0, -4),
        textcoords="offset points",
        va="top",
        fontsize=SMALL - 1,
        alpha=0.75,
        **AS_TEXT,
    )
    return ax


def _room_in_points(ax: Axes) -> float:
    """How wide a legend or caption can be, once the layout has moved the axes right to fit their labels."""
    lines = [line for label in ax.get_yticklabels() for line in label.get_text().splitlines()]
    labels = (max(map(len, lines), default=0) + 2) * 0.6 * SMALL
    width = size_in_points(ax)[0]
    return max(min(width, ax.figure.bbox.width * 72 / ax.figure.dpi - labels), width / 2)


def _set_title(ax: Axes, room: float, label: str, fontdict: Any = None, loc: Any = None, **look: Any) -> Text:
    """`Axes.set_title`, `room` points up. The new title replaces the plot's own, wherever it is placed."""
    for place in ("left", "center", "right"):
        Axes.set_title(ax, "", loc=place)
    # A fixed `y` spares Matplotlib a search for room on every draw.
    settings = {"y": 1, "pad": room, "fontsize": 11, "fontweight": "bold", **AS_TEXT}
    for asked in (fontdict, look):
        settings |= {
            name: value for name, value in normalize_kwargs(asked, Text).items() if value is not None
        }
    return Axes.set_title(ax, label, loc=loc or "left", **settings)


def say_empty(ax: Axes, message: str) -> None:
    ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", va="center", **AS_TEXT)
    ax.set(xticks=[], yticks=[])
