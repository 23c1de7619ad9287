"""The stages from a ledger to its workload, in order."""

import datetime as dt
from typing import Literal

import numpy as np

from ...ledger import MAIN, Ledger
from ...ledger.table import Table, pick, text
from .. import tables
from ..records import NONE
from ..tables import Seat
from ..workload import Workload
from .compactions import find_windows, undo_compactions
from .family import link_threads
from .rereading import Reads
from .residuals import with_residuals
from .sizes import find_openings, measured_assumptions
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
        cut_out_stretches(turns, stretches)
    cut_out_subtasks(turns)
    seats = _seats(turns)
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


def _seats(turns: Turns) -> tuple[Seat, ...]:
    threads, steps, catalog = turns.threads, turns.steps, turns.book.catalog
    on_main_model = np.asarray(threads["kind"] == MAIN) | (
        np.asarray(threads["kind"] == "fork") & ~threads["movable"]
    )
    follows, main_step = on_main_model | threads["inherits"], threads["dispatch"].copy()
    for n in np.flatnonzero(pick(threads["parent"], threads["parent"], NONE) != NONE):
        follows[n] &= follows[threads["parent"][n]]
        main_step[n] = main_step[threads["parent"][n]]
    periods = (
        [catalog.change_dates[0] - dt.timedelta(1), *catalog.change_dates]
        if catalog.change_dates
        else [catalog.date]
    )
    day = np.where(np.isnat(steps["prices_on"]), steps["time"], steps["prices_on"])
    period = np.searchsorted(np.array(periods[1:], "datetime64[us]"), day, "right")
    role = np.where(on_main_model, MAIN, threads["role"].tolist())
    thread_seats = list(zip(role.tolist(), follows.tolist(), pick(steps["model"], main_step), strict=True))
    pricing = steps.key("model", "speed", "geo", "service_tier").factorize()[0]
    who = text([str(seat) for seat in thread_seats]).factorize()[0][steps["thread"]]
    _, examples, steps["seat"] = np.unique(
        (pricing * len(periods) + period) * threads.size + who, return_index=True, return_inverse=True
    )
    rows = steps.plus(period=period).take(examples)
    return tuple(
        Seat(model, *thread_seats[thread], speed, geo, tier, periods[period])
        for model, thread, speed, geo, tier, period in zip(
            *(rows[name].tolist() for name in ("model", "thread", "speed", "geo", "service_tier", "period")),
            strict=True,
        )
    )


def _notes(threads: Table) -> tuple[str, ...]:
    fixed = int((np.asarray(threads["kind"] != MAIN) & ~threads["movable"]).sum())
    note = (
        f"{fixed:,} subagent runs keep their strategy under every policy: their requests or their parent's are "
        "not in the ledger, or they went on after their report."
    )
    return (note,) if fixed else ()
