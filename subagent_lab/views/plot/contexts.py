"""Each agent's context over time."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...ledger import Ledger
from ...ledger.arrays import Columns
from ...ledger.misses import prefix_sources
from .. import style
from .arms import arms_of, budget_waits, caption
from .elapsed import Elapsed, time_axis, top_sessions
from .facets import Facets

KINDS = ("main", "fork", "independent", "workflow")
OTHERS = "cheaper subagents"
MAX_COLOURED = 30  # subagents of an arm; the others are drawn faintly behind them
MAX_POINTS = 4_000  # past this, each line keeps only its extremes within each pixel or so
_SLOTS = 400
WAITING = "waiting"
MIN_WAIT_SECONDS = 10
_UNTIMED_SECONDS = 50  # allowed for a request whose duration was not logged


class Contexts(NamedTuple):
    """Points are rows of (facet, time, tokens). In `lines`, a row of NaN ends each agent."""

    facets: Facets
    lines: dict[str, Any]  # by kind of agent, or OTHERS
    waits: dict[str, Any]  # for each point of `lines`, the time from which its agent waits, or NaN
    compactions: Any
    x_axis: str
    caption: str

    def draw(self, ax: Axes | None = None) -> Axes:
        ax, keys = style.axes(ax), list[Any]()
        agents = sum(np.isnan(points[:, 2]).sum() for points in self.lines.values())
        is_crowded = agents > 8 * len(self.facets.labels)
        for kind, points in self.lines.items():
            solid, is_last, dotted = _split(points, self.waits[kind])
            look = {
                "color": style.colour(kind),
                "linewidth": 0.9 if is_crowded else 1.5,
                "alpha": 0.25 if kind == OTHERS else 1,
                "zorder": {OTHERS: 1.8, "main": 1.99 if is_crowded else 1.85}.get(kind, 1.9),
            }
            keys += ax.plot(
                *self._coordinates(solid),
                label=kind,
                drawstyle="steps-post",
                marker="o",
                markersize=2 if is_crowded else 4,
                markevery=is_last,  # which may be its only request
                **look,
            )
            if len(dotted):
                ax.plot(*self._coordinates(dotted), linestyle=":", **look)
        if any(np.isfinite(times).any() for times in self.waits.values()):
            keys.append(Line2D([], [], linestyle=":", label=WAITING, color=style.colour("baseline")))
        if len(self.compactions):
            keys.append(style.compaction_marks(ax, *self._coordinates(self.compactions)))
        peaks = [np.nanmax(points[:, 2], initial=0) for points in (*self.lines.values(), self.compactions)]
        self.facets.draw(ax, max(peaks))
        style.token_ticks(ax.yaxis)
        if not keys:
            style.say_empty(ax, "No requests")
        labels = {"xlabel": self.x_axis, "ylabel": "Context (tokens)"}
        return style.finish(ax, "Context over time", self.caption, keys, grid="y", labels=labels)

    def _coordinates(self, points: Any) -> tuple[Any, Any]:
        return self.facets.start(points[:, 0]) + points[:, 1], points[:, 2]


def _split(points: Any, waits: Any) -> tuple[Any, Any, Any]:
    """The line with its waits cut out, marks for each agent's last point in that, and the waits."""
    rows = np.flatnonzero(np.isfinite(waits))
    begins, ends = points[rows], points[rows]
    begins[:, 1], ends[:, 1] = waits[rows], points[rows + 1, 1]
    gaps, places = np.full_like(begins, np.nan), np.repeat(rows + 1, 3)
    solid = np.insert(points, places, np.hstack([begins, gaps, ends]).reshape(-1, 3), axis=0)
    is_last = np.insert(np.roll(np.isnan(points[:, 2]), -1), places, False)
    return solid, is_last, np.hstack([begins, ends, gaps]).reshape(-1, 3)


def context(x: Any, ax: Axes | None = None, *, sessions: int = 3) -> Axes:
    """A line for each agent of the most expensive `sessions`. A fork's begins on its parent's."""
    return context_lines(x, sessions).draw(ax)


def context_lines(x: Any, sessions: int = 3) -> Contexts:
    arms = arms_of(x)
    ledgers, left_out = top_sessions(arms, sessions)
    clocks = [Elapsed(ledger) for ledger in ledgers]
    lines: dict[str, list[Any]] = {kind: [] for kind in (*KINDS, OTHERS)}
    compactions = []
    for facet, (ledger, clock) in enumerate(zip(ledgers, clocks, strict=True)):
        for kind, points in _lines(ledger, clock, facet).items():
            lines[kind].append(points)
        recorded, index = ledger.tables.recorded("compactions"), ledger.tables.agent_index
        recorded = recorded.take(index.of(recorded) >= 0)
        seconds = clock(index.of(recorded), recorded["time"])
        compactions.append(
            np.column_stack([np.full(recorded.size, facet), seconds, recorded["before_tokens"]])
        )

    joined = {kind: np.concatenate(parts) for kind, parts in lines.items() if parts}
    marks = np.concatenate(compactions)
    longest = max(np.nanmax(points[:, 1], initial=0) for points in (*joined.values(), marks))
    unit, x_axis, shortened = time_axis(longest, clocks)
    scale = np.array([1, unit, 1])
    return Contexts(
        Facets([arm.label for arm in arms], longest / unit or 1),
        {kind: points[:, :3] / scale for kind, points in joined.items()},
        {kind: points[:, 3] / unit for kind, points in joined.items()},
        marks / scale,
        x_axis,
        caption(arms, left_out, shortened, budget_waits(arms, ledgers), dollars=False),
    )


def _lines(ledger: Ledger, clock: Elapsed, facet: int) -> dict[str, Any]:
    tables = ledger.tables
    sequence = tables.sequence
    seconds = clock(sequence.agent, sequence["time"])
    done = seconds + np.nan_to_num(sequence["seconds"], nan=_UNTIMED_SECONDS)
    waits = ~np.roll(sequence.is_first, -1) & (np.roll(seconds, -1) - done > MIN_WAIT_SECONDS)
    points = np.column_stack(
        [np.full(len(sequence.rows), facet), seconds, sequence.context, np.where(waits, done, np.nan)]
    )
    source = prefix_sources(sequence, tables.agent_index, tables.agents)
    is_drawn = ~np.isnan(points[:, 1])
    if is_drawn.sum() > MAX_POINTS:
        is_drawn &= sequence.is_first | _extremes(
            sequence.agent, np.nan_to_num(points[:, 1]), sequence.context
        )
        points[~np.roll(is_drawn, -1), 3] = np.nan  # the next point drawn is not where that wait ends
    lines = {}
    for kind, has_it in _colour_groups(tables.agents).items():
        rows = np.flatnonzero(is_drawn & has_it[sequence.agent])
        if len(rows):
            ends = np.flatnonzero(np.diff(sequence.agent[rows], append=-1)) + 1
            branches = np.flatnonzero(sequence.is_first[rows] & (source[rows] >= 0))
            added = np.concatenate([np.full((len(ends), 4), np.nan), points[source[rows[branches]]]])
            added[:, 3] = np.nan
            lines[kind] = np.insert(points[rows], np.append(ends, branches), added, axis=0)
    return lines


def kinds_of(agents: Columns) -> dict[str, Any]:
    """Marks the agents of each kind. One whose kind was not recorded counts as independent."""
    marks = {kind: agents["kind"] == kind for kind in KINDS}
    return marks | {"independent": ~(marks["main"] | marks["fork"] | marks["workflow"])}


def _colour_groups(agents: Columns) -> dict[str, Any]:
    marks = kinds_of(agents)
    by_cost = np.argsort(-agents["cost_usd"], kind="stable")
    is_other = np.zeros(agents.size, bool)
    is_other[by_cost[~marks["main"][by_cost]][MAX_COLOURED:]] = True
    return {kind: has_it & ~is_other for kind, has_it in marks.items()} | {OTHERS: is_other}


def _extremes(agent: Any, seconds: Any, tokens: Any) -> Any:
    """Marks the smallest and the largest context of each agent in each slot of time."""
    slot = agent * (_SLOTS + 1) + (seconds * _SLOTS / (seconds.max() or 1)).astype(np.int64)
    order = np.lexsort((tokens, slot))
    opens = np.diff(slot[order], prepend=-1) != 0
    marks = np.zeros(len(slot), bool)
    marks[order[opens | np.roll(opens, -1)]] = True
    return marks
