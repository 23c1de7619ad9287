"""The profile as a flame graph."""

from typing import Any, NamedTuple

from matplotlib.axes import Axes

from ...ledger import Ledger
from .. import style
from ..flame.graph import Flame, flame_of
from ..flame.names import beginning
from .arms import Arm, arms_of, bill_remark

_LETTER_POINTS = 0.6 * (style.SMALL - 1)


class FlameGraph(NamedTuple):
    flame: Flame
    caption: str

    def draw(self, ax: Axes | None = None) -> Axes:
        cells, rows = self.flame.cells, max(self.flame.rows, 3)
        ax = style.axes(ax, 1.2 + 0.3 * rows)
        letters = style.size_in_points(ax)[0] / _LETTER_POINTS
        for cell in cells:
            (box,) = ax.barh(cell.row, cell.width, cell.height, cell.left, align="edge", color=cell.colour)
            box.set(edgecolor=style.background(), linewidth=0.6)
            if (room := int(cell.width * letters) - 1) >= 4:
                words = beginning(cell.words(letters), room)
                font = {"va": "center", "color": "#111", "fontsize": style.SMALL - 1, **style.AS_TEXT}
                ax.text(cell.left + 0.004, cell.row + cell.height / 2, words, **font).set_clip_path(box)
        ax.set(xlim=(0, 1), ylim=(rows, 0), xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        if not cells:
            style.say_empty(ax, "No priced requests")
        labels = {"xlabel": "Width is cost"}
        return style.finish(ax, "Where the money went", self.caption, [], grid="x", labels=labels)


def flame(x: Any, ax: Axes | None = None, *, by: str = "part", labels: bool = False) -> Axes:
    """The profile as a flame graph, `by` "part", "session" or "role".

    With `labels`, it shows your titles, prompts, paths and commands, which it reads from the logs.
    """
    ledgers = [arm.ledger for arm in arms_of(x)]
    ledger = ledgers[0] if len(ledgers) == 1 else Ledger.concat(ledgers)
    found = flame_of(ledger, by, labels=labels)
    bill = bill_remark([Arm("", ledger)])
    return FlameGraph(found, f"{found.caption} {bill}." if bill else found.caption).draw(ax)
