"""When each agent worked."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ...ledger import Ledger
from ...text.words import format_usd, short
from .. import style
from .arms import arms_of, budget_waits, caption
from .contexts import KINDS, kinds_of
from .elapsed import Elapsed, time_axis, top_sessions

MAX_NAMED_ROWS = 30
MAX_REQUEST_MARKS = 600


class AgentSpans(NamedTuple):
    """Arms follow each other downwards, with an empty row between them."""

    spans: dict[str, Any]  # rows of (row, start, end), by kind of agent
    requests: Any  # rows of (row, time)
    compactions: Any
    names: dict[float, str]  # by row; only the arms' where there are too many agents to name
    rows: int
    x_axis: str
    caption: str

    def draw(self, ax: Axes | None = None) -> Axes:
        ax = style.axes(ax, 1.9 + 0.22 * np.clip(self.rows, 4, 22))
        longest = _longest(self.spans) or 1
        keys: list[Any] = []
        for kind, (row, start, end) in ((kind, spans.T) for kind, spans in self.spans.items()):
            # However many rows there are, and however short a run, it stays visible.
            half = max(0.35, self.rows / (200 if kind == "main" else 800))
            keys.append(
                style.boxes(ax, kind, start, np.fmax(end, start + longest / 250), row - half, row + half)
            )
        if len(self.requests):
            row, time = self.requests.T
            ax.vlines(time, row + 0.05, row + 0.36, color=ax.get_facecolor(), linewidth=0.7)
        if len(self.compactions):
            keys.append(style.compaction_marks(ax, *self.compactions.T[::-1]))
        ax.set_yticks(list(self.names), list(self.names.values()), **style.AS_TEXT)
        ax.tick_params(axis="y", length=0)
        margin = max(0.7, (4 - self.rows) / 2, self.rows / 50)
        ax.set(xlim=(0, longest * 1.02), ylim=(max(self.rows - 1, 0) + margin, -margin))
        if not keys:
            style.say_empty(ax, "No agents")
        return style.finish(
            ax, "When each agent worked", self.caption, keys, grid="x", labels={"xlabel": self.x_axis}
        )


def timeline(x: Any, ax: Axes | None = None, *, sessions: int = 1) -> Axes:
    """A bar for each agent of the most expensive `sessions`, notched at each request."""
    return timeline_spans(x, sessions).draw(ax)


def timeline_spans(x: Any, sessions: int = 1) -> AgentSpans:
    arms = arms_of(x)
    ledgers, left_out = top_sessions(arms, sessions)
    clocks = [Elapsed(ledger) for ledger in ledgers]
    is_named = sum(ledger.tables.agents.size for ledger in ledgers) <= MAX_NAMED_ROWS
    requests, compactions, top = [], [], 0
    spans: dict[str, list[Any]] = {kind: [] for kind in KINDS}
    names: dict[float, str] = {}
    for arm, ledger, clock in zip(arms, ledgers, clocks, strict=True):
        tables, agents = ledger.tables, ledger.tables.agents
        agent_rows = np.arange(agents.size)
        start, end = clock(agent_rows, agents["started"]), clock(agent_rows, agents["ended"])
        row = np.empty(agents.size, np.int64)
        row[np.lexsort((start, agents["kind"] != "main", agents["session"].factorize()[0]))] = (
            top + agent_rows
        )
        for kind, has_it in kinds_of(agents).items():
            spans[kind].append(np.column_stack([row, start, end])[has_it])
        senders = tables.agent_index.of_request
        requests.append(np.column_stack([row[senders], clock(senders, tables.requests["time"])]))
        compacted = tables.agent_index.of(tables.compactions)
        times = tables.compactions["time"][compacted >= 0]
        compacted = compacted[compacted >= 0]
        compactions.append(np.column_stack([row[compacted], clock(compacted, times)]))
        label = short(arm.label) if len(arms) > 1 else ""
        if is_named:
            names |= _names(ledger, row, label)
        else:
            names[top + (agents.size - 1) / 2] = f"{label}\n{agents.size:,} agents".strip()
        top += agents.size + 1

    bars = {kind: rows for kind, parts in spans.items() if len(rows := np.concatenate(parts))}
    notches = np.concatenate(requests)
    unit, x_axis, shortened = time_axis(_longest(bars), clocks)
    is_notched = is_named and 0 < len(notches) <= MAX_REQUEST_MARKS
    return AgentSpans(
        {kind: rows / [1, unit, unit] for kind, rows in bars.items()},
        (notches if is_notched else notches[:0]) / [1, unit],
        np.concatenate(compactions) / [1, unit],
        names,
        top - 1,
        x_axis,
        caption(
            arms,
            left_out,
            shortened,
            budget_waits(arms, ledgers),
            "A notch is a request" if is_notched else "",
            dollars=is_named,
        ),
    )


def _longest(spans: dict[str, Any]) -> float:
    return float(max((np.nanmax(rows[:, 2], initial=0) for rows in spans.values()), default=0))


def _names(ledger: Ledger, rows: Any, arm: str) -> dict[float, str]:
    agents, names = ledger.tables.agents, {}
    columns = [agents[name].tolist() for name in ("agent", "role", "requests", "cost_usd")]
    for row, agent, role, requests, dollars in zip(rows, *columns, strict=True):
        heading = f"{arm}: " if arm and row == rows.min() else ""
        cost = format_usd(dollars) if requests else "none logged"
        names[row] = f"{heading}{short(role or agent, 24)}  {cost}"
    return names
