"""The stages from a ledger to its workload, in order."""

from typing import Literal

import numpy as np

from ...ledger import MAIN, Ledger
from ...ledger.table import Table
from .. import tables
from ..records import NONE
from ..workload import Workload
from .compactions import find_windows, undo_compactions
from .evidence import measured_assumptions
from .family import link_threads
from .openings import find_openings
from .rereading import Reads
from .residuals import with_residuals
from .seats import find_seats
from .stretches import cut_out_stretches, cut_out_subtasks
from .turns import Turns

KnownReads = Literal["all", "first", "none"]


def recorded_workload(ledger: Ledger, stretches: bool | int = False, reads: KnownReads = "all") -> Workload:
    """`reads` says which recorded cache reads may be used: all, each thread's first, or none."""
    turns = Turns(ledger)
    compactions = undo_compactions(turns)
    _withhold_reads(turns, compactions, reads)
    find_windows(turns, compactions)
    link_threads(turns)
    files = Reads(turns)
    files.mark_rereading()
    find_openings(turns, compactions, np.nan_to_num(turns.steps["known_read"]))
    assumptions = measured_assumptions(turns, compactions, files.rework())
    if stretches is not False:
        cut_out_stretches(turns, stretches, files.edited_later())
    cut_out_subtasks(turns)
    seats = find_seats(turns)
    requests = ledger.book.requests
    turns.sessions["keep_alive"] = turns.sessions["session"].isin(
        requests["session"][requests["purpose"] == "keep_alive"]
    )
    untouched = {
        name: ledger.book.facts(name).take(~used) for name, used in turns.used.items() if not used.all()
    }
    workload = Workload(
        _declared(turns.steps, tables.STEPS),
        _declared(turns.threads, tables.THREADS),
        _declared(turns.sessions, tables.SESSIONS),
        compactions,
        seats,
        ledger.catalog,
        assumptions,
        untouched,
        _notes(turns.threads),
    )
    return with_residuals(workload, turns.steps["known_read"])


def _withhold_reads(turns: Turns, compactions: Table, reads: KnownReads) -> None:
    steps = turns.steps
    is_known = (reads == "all") | (turns.is_first & (reads == "first"))
    steps["known_read"] = np.where(is_known, steps["cache_read_tokens"], np.nan)
    if reads != "all":  # the uncached part would give away some of the rest
        steps["uncached"] = turns.of_client("uncached")[steps["thread"]].astype(float)
        compactions["unread"][:], compactions["written"][:] = NONE, 0


def _declared(rows: Table, columns: dict[str, object]) -> Table:
    return tables.table(columns, rows.size, **{name: rows[name] for name in columns.keys() & rows.keys()})


def _notes(threads: Table) -> tuple[str, ...]:
    fixed = int((np.asarray(threads["kind"] != MAIN) & ~threads["movable"]).sum())
    note = (
        f"{fixed:,} subagent runs keep their strategy under every policy: their requests or their parent's "
        "are not in the ledger, or they went on after their report."
    )
    return (note,) if fixed else ()
