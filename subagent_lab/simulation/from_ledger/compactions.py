"""Recorded compactions, taken out of the growth and kept beside it, and the windows at which they fired.

A log does not say why Claude Code compacted, so that is inferred. An agent that compacted only from 151,000
tokens up, in a 200k context, filled that context. Opus 4.6 to 4.8 and Sonnet 4.6 count as 200k models where
they compacted below 200,000. A subagent that compacted well before its session's window has its own, which
only `subagent_compact_window` can raise.
"""

import numpy as np

from ...ledger.arrays import Columns, concat, pair_key, take_or_blank, text
from ...ledger.columns import TOKENS
from ...policy import COMPACT_RESERVE
from .. import workload_columns
from ..assumptions import DEFAULTS
from ..dtypes import AS_RECORDED, NONE, SUMMARY_TOKENS_PER_SECOND, Array
from .steps import SECOND, WorkloadBuilder

ABOUT = 0.85  # a recorded compaction shows its window only roughly
FULL = 0.92  # of a context; older clients kept a reserve of 45,000 tokens in 200,000


def undo_compactions(builder: WorkloadBuilder) -> Columns:
    """Returns the workload's table of them."""
    steps, tables = builder.steps, builder.tables
    rows = tables.recorded("compactions")
    at = _steps_after(builder, rows)
    _, last_at_step = np.unique(at[::-1], return_index=True)
    kept = rows.size - 1 - last_at_step
    kept = kept[at[kept] != NONE]
    rows, at = rows.take(kept), at[kept]
    previous = steps["prompt"][at] - steps["growth"][at]
    steps["growth"][at] = np.maximum(rows["before_tokens"] - previous, 0)
    steps["restarts"][at] = steps["forced_miss"][at] = False
    steps["compaction"][at] = 1 + np.arange(len(at))

    call = tables.agent_index.request_of(rows)
    logged = np.asarray(take_or_blank(tables.requests["purpose"], call) == "compaction")
    hidden, estimate = _take_over_estimates(builder, np.where(logged, call, NONE), rows)
    usage = {
        name: np.where(
            logged, take_or_blank(tables.requests[name], call), take_or_blank(tables.unlogged[name], estimate)
        )
        for name in (*TOKENS, "time")
    }
    has_usage, prompt = logged | (estimate != NONE), sum(usage[name] for name in TOKENS[:4])
    typical = DEFAULTS.ranges["summary_tokens"].central
    summary = np.where(has_usage, usage["output_tokens"], np.nan_to_num(rows["summary_tokens"], nan=typical))
    # A boundary is logged when the call has ended, and in Claude Code so is the call.
    began = rows["time"] - (summary / SUMMARY_TOKENS_PER_SECOND * SECOND)
    began = np.where(
        logged & ~np.isnan(take_or_blank(tables.requests["seconds"], call)), usage["time"], began
    )
    seconds = np.clip(np.nan_to_num((steps["time"][at] - began) / SECOND), 0, np.maximum(steps["gap"][at], 0))
    steps["gap"][at] -= seconds
    found = workload_columns.table(
        workload_columns.COMPACTIONS,
        len(at),
        tokenizer=builder.tokenizer[at],
        manual=rows["trigger"] == "manual",
        before=previous + steps["growth"][at],
        after=steps["prompt"][at],
        summary=summary,
        unlogged_output=hidden,
        seconds=seconds,
        request=np.where(logged, call, NONE),
        logged=logged,
        has_usage=has_usage,
        added=prompt - previous,
        unread=prompt - usage["cache_read_tokens"],
        written=usage["cache_write_5m_tokens"] + usage["cache_write_1h_tokens"],
    )
    none = workload_columns.table(workload_columns.COMPACTIONS, 1)
    return Columns({name: concat([none[name], found[name]]) for name in none})


def _steps_after(builder: WorkloadBuilder, rows: Columns) -> Array:
    """A boundary's time can be off by a request, so the size of the next prompt decides."""
    agents, prompt = builder.agents_named(rows["session"], rows["agent"]), builder.steps["prompt"]
    first, end = take_or_blank(builder.agents["first"], agents), take_or_blank(builder.agents["end"], agents)
    at = by_time = builder.next_step(agents, rows["time"])
    for near in (by_time - 1, by_time + 1, by_time):
        at = np.where(prompt[np.clip(near, 0, len(prompt) - 1)] == rows["after_tokens"], near, at)
    return np.where((first < at) & (at < end), at, NONE)


def _take_over_estimates(builder: WorkloadBuilder, calls: Array, rows: Columns) -> tuple[Array, Array]:
    """The replay makes these calls, so their rows go.

    Returns each logged call's unlogged output, and for each other call the row of its estimate, or NONE.
    """
    unlogged, index = builder.tables.unlogged, builder.tables.agent_index
    builder.used["requests"][calls[calls != NONE]] = True
    request = index.request_of(unlogged)
    is_output = np.asarray(unlogged["reason"] == "placeholder_output") & np.isin(
        request, calls[calls != NONE]
    )
    hidden = np.bincount(
        request[is_output], unlogged["output_tokens"][is_output], builder.tables.requests.size + 1
    )
    at = np.flatnonzero(unlogged["reason"] == "compaction")
    places = [pair_key(index.of(table), table["time"]).tolist() for table in (unlogged.take(at), rows)]
    row_at = dict(zip(places[0], at, strict=True))
    estimate = np.where(calls == NONE, np.array([row_at.get(place, NONE) for place in places[1]], int), NONE)
    builder.used["unlogged"] |= is_output
    builder.used["unlogged"][estimate[estimate != NONE]] = True
    return hidden[calls], estimate


def find_windows(builder: WorkloadBuilder, compactions: Columns) -> None:
    """An agent's window is where it compacted by itself, else as declared, else its main agent's."""
    agents, steps = builder.agents, builder.steps
    at = np.flatnonzero(steps["compaction"] * ~compactions["manual"][steps["compaction"]])
    fired = np.full(agents.size, np.inf)
    np.minimum.at(fired, steps["agent"][at], compactions["before"][steps["compaction"][at]])
    declared = np.nan_to_num(agents["compact_window"], nan=np.inf)
    main = np.searchsorted(agents["session"], agents["session"])
    window = np.where(np.isinf(declared), builder.of_client("default_window"), declared)
    # An agent that outgrew that window without compacting had a larger one, or a smaller reserve.
    outgrew = np.maximum.reduceat(steps["prompt"], agents["first"]) > window - COMPACT_RESERVE
    unfired = np.where(
        outgrew, np.minimum(declared + COMPACT_RESERVE, workload_columns.LARGEST_WINDOW), window
    )
    window = np.where(np.isfinite(fired), fired + COMPACT_RESERVE, unfired)
    follows_main = (declared == declared[main]) & np.isinf(fired) & ~outgrew
    agents["window"] = np.where(follows_main, window[main], window)
    shown = np.where(_compacts_early(builder, fired, main), window, np.inf)
    agents["own_window"] = np.where(declared != declared[main], declared, shown)

    context = _full_context(builder, at, fired)
    is_forced = context < unfired
    setting = np.where(is_forced, np.minimum(unfired, workload_columns.LARGEST_WINDOW), window)
    shares_setting = follows_main | (is_forced & (declared == declared[main]))
    # A run's reserve is not recorded, so where its own window fired, only the record says when.
    is_known = builder.of_client("fixed_reserve") | is_forced | np.isinf(fired)
    setting = np.where(is_known & np.isfinite(setting), setting, AS_RECORDED)
    agents["set_window"] = np.where(shares_setting, setting[main], setting)
    context_limit = np.where(is_forced, context, np.inf)
    agents["context_limit"] = np.where(follows_main, context_limit[main], context_limit)


def _full_context(builder: WorkloadBuilder, at: Array, fired: Array) -> Array:
    """By agent, the context of its model if each automatic compaction came when that was full, else inf."""
    agent, context = builder.steps["agent"][at], np.full(builder.agents.size, np.inf)
    short = builder.of_model("default_context", 0)[at]
    was_short = builder.of_client("uses_default_context")[agent] & (fired[agent] < short)
    np.minimum.at(context, agent, np.where(was_short, short, builder.of_model("context", np.inf)[at]))
    return np.where(fired + COMPACT_RESERVE >= FULL * context, context, np.inf)


def _compacts_early(builder: WorkloadBuilder, fired: Array, main: Array) -> Array:
    """Subagents that compacted sooner than their session's window or their model explains.

    The session's window may be unknown. So an agent is taken to have its own if it has a file to set one in,
    or if its main agent grew well past that size.
    """
    agents, first = builder.agents, builder.agents["first"]
    explained = np.minimum(agents["window"][main], builder.of_model("context", np.inf)[first])
    roles = text([role.lower() for role in agents["role"].tolist()])
    has_file = ~builder.clients.is_among(roles, lambda client: client.built_in_roles | client.unnamed_roles)
    outgrown = fired < ABOUT * np.maximum.reduceat(builder.steps["prompt"], first)[main]
    is_early = fired + COMPACT_RESERVE < ABOUT * explained
    return np.asarray(builder.of_client("unlogged_agent_windows") & is_early & (has_file | outgrown))
