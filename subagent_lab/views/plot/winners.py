"""The cheapest strategy for each size of parent and of job."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ...policy import STRATEGIES
from ...simulation.studies import BreakEvenMap, break_even_map
from ...simulation.studies.maps import INFEASIBLE
from ...text.words import format_tokens
from .. import style
from ..colours import COLOURS

# Colour is backed up by hatching. Inline work is the main agent's, and gets the neutral grey.
_LOOKS: dict[str, dict[str, Any]] = {
    "inline": {"facecolor": COLOURS["baseline"]},
    "fork": {},
    "independent": {"hatch": ".."},
    INFEASIBLE: {"facecolor": "none", "hatch": "xxx", "edgecolor": COLOURS["baseline"]},
}
TITLE = "The cheapest strategy"
FINE_POINTS = (36, 20)
_ROUND = [digit * 10**power for power in range(8) for digit in (1, 2, 5)]


class Empty(NamedTuple):
    """In place of a plot that this work cannot have."""

    title: str
    reason: str

    def draw(self, ax: Axes | None = None) -> Axes:
        ax = style.axes(ax)
        style.say_empty(ax, style.wrap(self.reason, 50))
        return style.finish(ax, self.title, "", [], grid="y", labels={"xlabel": "", "ylabel": ""})


class WinnerMap(NamedTuple):
    parents: Any
    steps: Any
    winners: Any  # by parent, then steps
    compacts: Any  # likewise: the winner compacts, which can turn a result round
    point: tuple[int, int] | None  # the parent's context and the steps to mark with a star
    caption: str

    def with_winner_at_point(self, winner: str) -> "WinnerMap":
        """Near a border, the centre of the star's cell can have another winner than the star."""
        if self.point is None:
            return self
        column, row = (
            np.abs(np.log(centres / max(size, 1))).argmin()
            for centres, size in zip((self.parents, self.steps), self.point, strict=True)
        )
        winners, compacts = self.winners.copy(), self.compacts.copy()
        compacts[column, row] &= winners[column, row] == winner
        winners[column, row] = winner
        return self._replace(winners=winners, compacts=compacts)

    def draw(self, ax: Axes | None = None) -> Axes:
        ax, keys = style.axes(ax), list[Artist]()
        across, up = _edges(self.parents), _edges(self.steps)
        for name in (*STRATEGIES, INFEASIBLE):
            column, row = np.nonzero(self.winners == name)
            if len(row):
                cells = style.boxes(ax, name, across[column], across[column + 1], up[row], up[row + 1])
                cells.set(**{"antialiased": False, "edgecolor": ax.get_facecolor()} | _LOOKS[name])
                keys.append(cells)
        if self.compacts.any():
            column, row = np.nonzero(self.compacts)
            mark: dict[str, Any] = {
                "color": style.colour("compaction"),
                "mec": style.colour("main"),
                "mew": 0.4,
            }
            keys += ax.plot(self.parents[column], self.steps[row], "v", ms=4, label="it compacts", **mark)
        if self.point:
            parent, steps = np.clip(self.point, [across[0], up[0]], [across[-1], up[-1]])
            look: dict[str, Any] = {"color": style.colour("main"), "markeredgecolor": ax.get_facecolor()}
            keys += ax.plot(parent, steps, "*", markersize=15, label="this work", clip_on=False, **look)
        ax.set(xscale="log", yscale="log", xlim=across[[0, -1]], ylim=up[[0, -1]])
        ax.minorticks_off()
        for axis, edges in ((ax.xaxis, across), (ax.yaxis, up)):
            ticks = [size for size in _ROUND if edges[0] <= size <= edges[-1]]
            axis.set_ticks(ticks, [format_tokens(size) for size in ticks])
        labels = {"xlabel": "Parent's context (tokens)", "ylabel": "Steps of a subtask"}
        style.finish(ax, TITLE, self.caption, keys, grid="y", labels=labels)
        ax.grid(False)
        return ax


def break_even(x: Any = None, policy: Any = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Where each strategy wins. `x` is work or None, as for `break_even_map`, or that function's result."""
    if not isinstance(x, BreakEvenMap):
        x = break_even_map(x, policy, points=options.pop("points", FINE_POINTS), **options)
    return (winner_map(x) if len(x.frame) else Empty(TITLE, x.verdict)).draw(ax)


def winner_map(found: BreakEvenMap) -> WinnerMap:
    parents, steps = (found.frame[name].unique() for name in ("parent_context", "steps"))
    winners, compacts = (
        found.frame[name].to_numpy().reshape(len(parents), -1) for name in ("winner", "winner_compacts")
    )
    point = found.shape["parent_context"], found.shape["steps"]
    return WinnerMap(parents, steps, winners, compacts, point, found.caption)


def _edges(centres: Any) -> Any:
    """Halfway between neighbours, on a logarithmic scale."""
    logs = np.log(centres)
    beyond = np.concatenate([[2 * logs[0] - logs[1]], logs, [2 * logs[-1] - logs[-2]]])
    return np.exp((beyond[1:] + beyond[:-1]) / 2)
