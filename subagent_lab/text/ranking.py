"""One plain sentence on which arm is cheapest, and why."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from .document import rows_of
from .words import format_usd, list_of, quoted_name

TIE_SHARE = 0.005  # a saving below this would print as 0%
MOST_NAMED = 4
PART_NAMES = {
    "input_usd": "uncached input",
    "cache_write_usd": "cache writes",
    "cache_read_usd": "cache reads",
    "output_usd": "output",
    "web_search_usd": "web searches",
    "unlogged_usd": "unlogged calls",
}

Row = Mapping[str, Any]


def verdict(arms: pd.DataFrame) -> str:
    """`arms` is indexed by label, with `cost_usd` and its parts.

    An arm whose cost is missing, or that has `unpriced_requests`, is named and not ranked.
    """
    rows = [row | {"label": label} for label, row in zip(arms.index, rows_of(arms), strict=True)]
    return "; ".join(ranking_clauses(rows) or ["There is nothing to compare"]) + "."


def ranking_clauses(rows: Sequence[Row], is_sure: bool = True) -> list[str]:
    """The clauses of `verdict`, from rows that each have a `label`."""
    ranked = sorted(filter(_is_priced, rows), key=lambda row: row["cost_usd"])
    clauses = [_ranking(ranked, is_sure)] if ranked else []
    if unpriced := [row["label"] for row in rows if not _is_priced(row)]:
        verb = "has" if len(unpriced) == 1 else "have"
        clauses.append(
            f"{list_of(unpriced, most=MOST_NAMED)} {verb} requests without a price and cannot be ranked"
        )
    return clauses


def _is_priced(row: Row) -> bool:
    return pd.notna(row["cost_usd"]) and not row.get("unpriced_requests", 0) > 0


def _ranking(ranked: Sequence[Row], is_sure: bool) -> str:
    labels, costs = [row["label"] for row in ranked], [row["cost_usd"] for row in ranked]
    if len(costs) == 1:
        return f"{quoted_name(labels[0])} costs {format_usd(costs[0])}, with nothing to compare it with"
    tied = sum(cost - costs[0] <= TIE_SHARE * cost for cost in costs)
    if tied == len(costs):
        return f"{list_of(labels, most=MOST_NAMED)} tie at about {format_usd(costs[0])}"
    if tied == 1:
        lead = f"{quoted_name(labels[0])} {'is' if is_sure else 'may be'} cheapest at"
    else:
        verb = "tie as" if is_sure else "tie, and may be"
        lead = f"{list_of(labels[:tied], most=MOST_NAMED)} {verb} cheapest at about"
    saving = 1 - costs[0] / costs[tied]
    share = f"{min(saving, 0.999):.1%}" if 0.995 <= saving < 1 else f"{saving:.0%}"
    return (
        f"{lead} {format_usd(costs[0])}, {share} less than {quoted_name(labels[tied])} "
        f"({format_usd(costs[tied])})"
        + _reason(ranked[0], ranked[tied], "it" if tied == 1 else quoted_name(labels[0]))
    )


def _reason(winner: Row, rival: Row, subject: str) -> str:
    # An estimate of unlogged spend explains a gap only where the caller has counted it in the cost.
    parts = [part for part in PART_NAMES if part in winner and pd.notna(winner[part] - rival[part])]
    costs = winner["cost_usd"] + rival["cost_usd"]
    if sum(winner[part] + rival[part] for part in parts) > costs * 1.000001:
        parts = [part for part in parts if part != "unlogged_usd"]
    saved = {part: rival[part] - winner[part] for part in parts}
    if not saved or max(saved.values()) <= 0:
        return ""
    most, *others = sorted(saved, key=lambda part: -saved[part])
    least, named = min(saved, key=saved.__getitem__), [most]
    for part in others:  # as many savings as it takes to outweigh the part that costs more
        if saved[part] > 0 and sum(saved[one] for one in named) <= -saved[least]:
            named.append(part)
    savings = list_of(f"{format_usd(saved[part])} less on {PART_NAMES[part]}" for part in named)
    reason = f", mainly because {subject} spends {savings}"
    if -saved[least] > 0.1 * saved[most]:
        reason += f", though {format_usd(-saved[least])} more on {PART_NAMES[least]}"
    return reason
