"""Where the dollars went: by arm, by role and model, by cache miss and by tool."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...ledger import PARTS, Ledger
from ...text.words import format_usd, short
from ..colours import PART_NAMES, UNLOGGED
from .arms import Arm, arms_of, bill_remark, caption
from .bars import Bars
from .comparisons import with_intervals

MAX_BARS = 16


class _Row(NamedTuple):
    label: str
    dollars: dict[str, float]  # by meaning; NaN without a price
    unpriced: int = 0
    is_cut: bool = False


def cost(x: Any, ax: Axes | None = None) -> Axes:
    """A bar for each arm, split into cache reads, cache writes, uncached input and output.

    A comparison's bars have 95% intervals.
    """
    return with_intervals(cost_bars(x), x).draw(ax)


def roles(x: Any, ax: Axes | None = None) -> Axes:
    """Cost by role and model."""
    return role_bars(x).draw(ax)


def misses(x: Any, ax: Axes | None = None) -> Axes:
    """Dollars lost to cache misses, by cause."""
    return miss_bars(x).draw(ax)


def tools(x: Any, ax: Axes | None = None) -> Axes:
    """What each tool's results cost to carry, beside the rest of the bill."""
    return tool_bars(x).draw(ax)


def cost_bars(x: Any) -> Bars:
    arms = arms_of(x)
    rows = [
        _merge(arm.label or "all requests", _per_run(arm, _whole_bill))
        for arm in arms
        if arm.ledger.tables.requests.size or len(arms) > 1
    ]
    return _bars("Cost by part", rows, arms, "cost")


def _whole_bill(ledger: Ledger) -> list[_Row]:
    nothing = np.nan if np.isnan(ledger.cost_usd) else 0
    parts = {part: np.nansum(ledger.tables.requests[part]) + nothing for part in PARTS}
    dollars = _by_part({**parts, "unlogged_usd": ledger.unlogged_usd})
    return [_Row("", dollars, ledger.unpriced_requests)]


def _by_part(row: Any) -> dict[str, float]:
    return {**{name: row[part] for part, name in PART_NAMES.items()}, UNLOGGED: row["unlogged_usd"]}


def role_bars(x: Any) -> Bars:
    def rows(ledger: Ledger) -> list[_Row]:
        return [
            _Row(
                f"{short(row['role'] or 'unnamed', 24)} · {short(row['model'].removeprefix('claude-'), 22)}",
                _by_part(row),
                row["unpriced_requests"],
            )
            for row in ledger.by("role", "model").to_dict("records")
        ]

    arms = arms_of(x)
    return _bars("Cost by role and model", _rank(arms, rows), arms, "cost")


def miss_bars(x: Any) -> Bars:
    def rows(ledger: Ledger) -> list[_Row]:
        return [
            _Row(str(cause), {"paid for again": lost.sum(min_count=1)}, int(lost.isna().sum()))
            for cause, lost in ledger.misses.groupby("cause")["lost_usd"]
        ]

    arms = arms_of(x)
    remark = "Loss against reading the prefix from the cache"
    bars = _bars("Cache misses by cause", _rank(arms, rows), arms, "loss", remark)
    return bars._replace(empty="No cache misses")


def tool_bars(x: Any) -> Bars:
    def rows(ledger: Ledger) -> list[_Row]:
        parts = ledger.breakdown
        return [
            _Row(short(tool or "unnamed tool"), {"tool results": dollars})
            if part == "tool results"
            else _Row(part, {"rest of the bill": dollars})
            for part, tool, dollars in zip(parts["part"], parts["tool"], parts["cost_usd"], strict=True)
        ]

    arms = arms_of(x)
    bars = _bars(
        "What the bill paid for", _rank(arms, rows), arms, "cost", "The split of the logged cost is estimated"
    )
    return bars._replace(empty="No priced requests")


def _per_run(arm: Arm, rows_of: Callable[[Ledger], list[_Row]]) -> list[_Row]:
    return [
        row._replace(dollars={name: usd * weight for name, usd in row.dollars.items()}, is_cut=arm.is_cut)
        for ledger, weight in arm.weighted_parts()
        for row in rows_of(ledger)
    ]


def _rank(arms: list[Arm], rows_of: Callable[[Ledger], list[_Row]]) -> list[_Row]:
    """The most expensive labels first, with a bar for every arm that has each, then the others as one."""
    found = [(place, row) for place, arm in enumerate(arms) for row in _per_run(arm, rows_of)]
    totals: dict[str, float] = {}
    for _, row in found:
        totals[row.label] = totals.get(row.label, 0) + np.nansum([*row.dollars.values()])
    names = sorted(totals, key=totals.__getitem__, reverse=True)
    room = max(MAX_BARS * min(len(arms), 2) // len(arms), 3)
    shown = names if len(names) <= room else names[: room - 1]
    ranks = {name: rank for rank, name in enumerate(shown)}
    shown = [*shown, f"{len(names) - len(shown):,} others"]

    merged: dict[tuple[int, int], list[_Row]] = {}
    for arm, row in found:
        merged.setdefault((ranks.get(row.label, len(ranks)), arm), []).append(row)
    return [
        _merge(shown[rank] + (f" ({arms[arm].label})" if len(arms) > 1 else ""), rows)
        for (rank, arm), rows in sorted(merged.items())
    ]


def _merge(label: str, rows: list[_Row]) -> _Row:
    dollars = rows[0].dollars if len(rows) == 1 else _add_up(rows)
    return _Row(label, dollars, sum(row.unpriced for row in rows), rows[0].is_cut)


def _add_up(rows: list[_Row]) -> dict[str, float]:
    sums = pd.DataFrame([row.dollars for row in rows]).sum(min_count=1)
    return {str(meaning): dollars for meaning, dollars in sums.items()}


def _bars(title: str, rows: list[_Row], arms: list[Arm], amount: str, *remarks: str) -> Bars:
    meanings = dict.fromkeys(meaning for row in rows for meaning in row.dollars)
    is_mean = any(arm.runs is not None and len(arm.runs) > 1 for arm in arms)
    return Bars(
        title,
        labels=[row.label for row in rows],
        series={meaning: np.array([row.dollars.get(meaning, 0) for row in rows]) for meaning in meanings},
        notes=[_note(row) for row in rows],
        axis=f"Mean {amount} of a run (USD)" if is_mean else f"{amount.capitalize()} (USD)",
        caption=caption(arms, *remarks, bill_remark(arms)),
    )


def _note(row: _Row) -> str:
    logged = [dollars for meaning, dollars in row.dollars.items() if meaning != UNLOGGED]
    if np.isnan(logged).all():
        return "unpriced"
    known, unlogged = np.nansum(logged), row.dollars.get(UNLOGGED, 0)
    note = format_usd(known)
    if unlogged > 0:
        estimate = f"{format_usd(unlogged)} est."
        note = f"{note} + {estimate} = {format_usd(known + unlogged)}" if known else estimate
    if row.unpriced:
        note += f", {row.unpriced:,} unpriced"
    return f"at least {note}" if row.is_cut else note
