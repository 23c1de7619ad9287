"""How a ledger shows itself: short, whatever its size."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..text.document import Aside, Document, Table, Text
from ..text.words import count_of, format_usd, format_usd_column, percent
from .bill import Bill, SubagentBill, bill_of, subagent_bill, total_usd
from .columns import FRAMES
from .grouping import group_totals
from .tables import LedgerTables

MAX_ROWS = 8
MAX_NOTES = 8
_COLUMNS = {
    "input_usd": "Input",
    "cache_write_usd": "Cache write",
    "cache_read_usd": "Cache read",
    "output_usd": "Output",
    "cost_usd": "Cost",
}
_MISSING, _UNKNOWN = "Not in the logged total: the requests of", "Cache use is unknown for"
_MISSING_IN_FORMAT_1 = "Not in the total: the requests of"


def basis(tables: LedgerTables) -> str:
    codes, names = tables.requests["basis"].factorize()
    commonest_first = names[np.argsort(-np.bincount(codes), kind="stable")].tolist()
    return " and ".join(name or "unstated" for name in commonest_first) or "empty"


def basis_with_dollars(tables: LedgerTables) -> str:
    """The basis. If there are several, it says how much of the logged cost has each."""
    codes, names = tables.requests["basis"].factorize()
    if len(names) < 2:
        return basis(tables)
    totals = [total_usd(tables.requests["cost_usd"][codes == code]) for code in range(len(names))]
    parts = sorted(zip(totals, names.tolist(), strict=True), key=lambda part: -np.nan_to_num(part[0]))
    return " and ".join(f"{format_usd(dollars)} {name or 'unstated'}" for dollars, name in parts)


def headline(tables: LedgerTables) -> str:
    costs = tables.requests["cost_usd"]
    unpriced = f", {count:,} unpriced" if (count := np.isnan(costs).sum()) else ""
    return (
        f"{format_usd(total_usd(costs))} ({basis_with_dollars(tables)}, {tables.catalog.source}), "
        f"{count_of(len(costs), 'request')}{unpriced}"
    )


def unlogged_line(bill: Bill) -> str:
    """The estimate of unlogged spend and the sum, or "" if there is no such spend."""
    if not bill.unlogged_high_usd > 0:
        return (
            "More was spent than the logs show, on models without a price." if bill.unpriced_estimates else ""
        )
    low, high = format_usd(bill.unlogged_low_usd), format_usd(bill.unlogged_high_usd)
    unpriced = ", and more on models without a price" if bill.unpriced_estimates else ""
    together = "" if math.isnan(bill.total_usd) else f" Together: {format_usd(bill.total_usd)}."
    return (
        f"Not in that figure: an estimated {format_usd(bill.unlogged_usd)} ({low} to {high}) that the logs "
        f"lack{unpriced}.{together}"
    )


def subagents_line(subagents: SubagentBill, whole: Bill) -> str:
    """What subagents cost and how many of their runs are in sight, or "" if there are none."""
    bill, runs, in_sight = subagents
    if not runs:
        return ""
    dollars = format_usd(bill.logged_usd)
    if bill.unlogged_usd > 0:
        dollars += f" logged and an estimated {format_usd(bill.unlogged_usd)} unlogged"
    if bill.total_usd >= 0 and whole.total_usd > 0:
        dollars += f", {percent(bill.total_usd / whole.total_usd)} of {format_usd(whole.total_usd)}"
    return f"Subagents: {dollars}, with {in_sight:,} of {count_of(runs, 'run')} in sight."


def current_notes(tables: LedgerTables, given: Sequence[str]) -> tuple[str, ...]:
    """Notes that count rows are worked out afresh, so that those of a selection count only its own."""
    own = tuple(_counting_notes(tables))
    # A ledger of format 1 has such notes without the columns to count from, so as a whole it keeps them.
    is_counted = tables.whole is not tables or own
    outdated = (_MISSING, _UNKNOWN, _MISSING_IN_FORMAT_1) if is_counted else (_MISSING,)
    return (*(note for note in given if not note.startswith(outdated)), *own)


def _counting_notes(tables: LedgerTables) -> Iterator[str]:
    if missing := tables.recorded("agents")["transcript_missing"].sum():
        yield (
            f"{_MISSING} {count_of(missing, 'subagent run')} without a transcript. "
            "The unlogged spend has an estimate of them."
        )
    if unknown := tables.recorded("requests")["cache_unknown"].sum():
        yield (
            f"{_UNKNOWN} {count_of(unknown, 'request')}. Their prompts are priced as uncached, "
            "so the real cost may be far lower, and their misses cannot be found."
        )


def document(tables: LedgerTables, notes: Sequence[str]) -> Document:
    view = "policy" if len(tables.recorded("sessions")["policy"].unique()) > 1 else "role"
    rows, bill, subagents = group_totals(tables, [view], None).frame(), bill_of(tables), subagent_bill(tables)
    cells = [[view.capitalize(), "Requests", *_COLUMNS.values()]]
    shown = rows.head(MAX_ROWS)
    columns = [format_usd_column(shown[name]) for name in _COLUMNS]
    for row, *dollars in zip(shown.to_dict("records"), *columns, strict=True):
        unpriced = f" ({row['unpriced_requests']:,} unpriced)" if row["unpriced_requests"] else ""
        cells.append([row[view][:80], f"{row['requests']:,}{unpriced}", *dollars])
    lines = [
        f"And {len(rows) - MAX_ROWS:,} more: see by({view!r})." if len(rows) > MAX_ROWS else "",
        unlogged_line(bill),
        subagents_line(subagents, bill) if subagents.runs_in_sight < subagents.runs else "",
        *(note[:500] for note in notes[:MAX_NOTES]),
        f"And {len(notes) - MAX_NOTES:,} more in notes." if len(notes) > MAX_NOTES else "",
        f"Frames: {', '.join(FRAMES)}, profile, breakdown.",
    ]
    table = [Table(cells[0], cells[1:])] if len(rows) else []
    return Document([Text(f"Ledger: {headline(tables)}"), *table, *map(Aside, lines)])
