"""The stages from a ledger to its workload, in order."""

from typing import Literal

import numpy as np

from ...ledger import Ledger
from ...ledger.arrays import Columns, release_memory
from ...ledger.totals import is_subagent
from .. import workload_columns
from ..dtypes import ASSUMED_SIZES, NONE, Array
from ..workload_tables import WorkloadTables
from .compactions import find_windows, undo_compactions
from .first_prompts import find_openings
from .inline_subtasks import cut_out_stretches, cut_out_subtasks
from .links import link_agents
from .measured_assumptions import measure_assumptions
from .models import find_slots
from .rereading import Reads
from .residuals import with_residuals
from .steps import WorkloadBuilder

KnownReads = Literal["all", "first", "none"]
_NOTES = (
    "subagent runs keep their strategy under every policy: their requests or their parent's are not in the "
    "ledger, or they went on after their report.",
    "requests have no price, so they keep their model and are left out of every saving.",
    "requests do not say what was cached. They are priced as plain input, and ranges allow for the cache.",
)


def build_from_ledger(
    ledger: Ledger, stretches: bool | int = False, reads: KnownReads = "all"
) -> WorkloadTables:
    """`reads` says which recorded cache reads may be used: all, each agent's first, or none."""
    unfinished = _before_residuals(ledger, stretches, reads)
    release_memory()
    workload = with_residuals(*unfinished)
    release_memory()
    return workload


def _before_residuals(
    ledger: Ledger, stretches: bool | int, reads: KnownReads
) -> tuple[WorkloadTables, Array, Array]:
    """A function of its own, so that the builder's many columns are freed before the replay."""
    builder = WorkloadBuilder(ledger)
    compactions = undo_compactions(builder)
    _withhold_reads(builder, compactions, reads)
    find_windows(builder, compactions)
    link_agents(builder)
    files = Reads(builder)
    files.mark_rereading()
    find_openings(builder, compactions, np.nan_to_num(builder.steps["known_read"]))
    assumptions, by_project = measure_assumptions(builder, compactions, files.rework())
    if stretches is not False:
        cut_out_stretches(builder, stretches, files.edited_later())
    cut_out_subtasks(builder)
    slots = find_slots(builder)
    requests = ledger.tables.requests
    builder.sessions["keep_alive"] = builder.sessions["session"].isin(
        requests["session"][requests["purpose"] == "keep_alive"]
    )
    untouched = {
        name: ledger.tables.recorded(name).take(~used)
        for name, used in builder.used.items()
        if not used.all()
    }
    sizes = {name: rows for name, rows in builder.sessions.items() if name.startswith(ASSUMED_SIZES)}
    workload = WorkloadTables(
        _declared_columns(builder.steps, workload_columns.STEPS),
        _declared_columns(builder.agents, workload_columns.AGENTS),
        _declared_columns(builder.sessions, workload_columns.SESSIONS).assign(**sizes),
        compactions,
        slots,
        ledger.catalog,
        assumptions,
        untouched,
        _notes(builder),
        by_project,
        is_recorded=not builder.steps["cache_unknown"].any(),
    )
    return workload, builder.steps["known_read"], builder.has_automatic_cache


def _withhold_reads(builder: WorkloadBuilder, compactions: Columns, reads: KnownReads) -> None:
    steps = builder.steps
    is_known = (reads == "all") | (builder.is_first & (reads == "first"))
    steps["known_read"] = np.where(is_known & ~steps["cache_unknown"], steps["cache_read_tokens"], np.nan)
    if reads != "all":  # the uncached part would give away some of the rest
        steps["uncached"] = builder.of_client("uncached")[steps["agent"]].astype(float)
        compactions["unread"][:], compactions["written"][:] = NONE, 0


def _declared_columns(rows: Columns, columns: dict[str, object]) -> Columns:
    """The builder's own arrays are taken over, where they have the declared type."""
    blanks = workload_columns.table({name: columns[name] for name in columns.keys() - rows.keys()}, rows.size)
    return Columns(
        {
            name: blanks[name] if name in blanks else workload_columns.as_declared(rows[name], blank)
            for name, blank in columns.items()
        }
    )


def _notes(builder: WorkloadBuilder) -> tuple[str, ...]:
    agents, is_priced = builder.agents, builder.of_model("context", 0) > 0
    moving = np.sum(agents["movable"] & np.asarray(agents["kind"] != "inline"))
    fixed = np.sum(is_subagent(builder.tables.agents)) - moving  # some have no step, and so no row here
    counts = fixed, np.sum(~is_priced & is_priced.any()), np.sum(builder.steps["cache_unknown"])
    return tuple(f"{count:,} {note}" for note, count in zip(_NOTES, counts, strict=True) if count > 0)
