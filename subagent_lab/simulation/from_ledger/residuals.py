"""Cache reads that no rule explains. They stay with the work, whatever the policy."""

from dataclasses import replace

import numpy as np

from ...ledger.arrays import release_memory
from ...policy import Policy
from ..dtypes import COMPACTION, TURN, Array
from ..replay import Replayer
from ..workload_tables import WorkloadTables

NEARLY_ALL = 0.9
_RESIDUALS = ("extra_read_on_hit", "forced_miss", "read_on_miss", "ttl_overrun")


def with_residuals(workload: WorkloadTables, recorded_reads: Array, automatic: Array) -> WorkloadTables:
    """Replay by the rules alone, and note each difference. A step whose read is NaN is left to the rules.

    What a request leaves in the cache does not depend on what it read, so one pass finds them all.
    `automatic` marks the steps whose cache is, where the rules give only a mean.
    """
    rows = _by_the_rules(workload)
    missed_calls = workload.steps["compaction"][rows["step"][(rows["purpose"] == COMPACTION) & ~rows["hit"]]]
    compactions = workload.compactions.assign(
        missed=np.isin(np.arange(workload.compactions.size), missed_calls)
    )
    rows = rows.compress(rows["purpose"] == TURN)
    at, read, before = rows["step"], recorded_reads[rows["step"]], rows.take(np.arange(len(rows)) - 1)
    steps = workload.steps.assign(**{name: workload.steps[name].copy() for name in _RESIDUALS})
    steps["read_recorded"] = ~np.isnan(recorded_reads) & automatic
    differs = ~np.isnan(read) & (read != rows["read"]) | steps["read_recorded"][at]
    cached = before["read"] + before["write_5m"] + before["write_1h"]
    cached += (before["uncached"] - steps["uncached"][before["step"]]) * steps["writes_unreported"][
        before["step"]
    ]
    overdue = rows["time"] - before["time"] - before["ttl"]

    same_entry = ~np.isin(at, workload.agents["first"]) & (rows["model"] == before["model"])
    same_entry &= (steps["compaction"][at] == 0) & (rows["ttl"] <= before["ttl"]) & (cached > 0)
    past_opening = (read > workload.agents["base"][rows["agent"]]) & (overdue < 0)
    hit = differs & (rows["hit"] | same_entry) & (past_opening | (read >= NEARLY_ALL * cached))
    steps["forced_miss"][at[hit]] = False
    steps["extra_read_on_hit"][at[hit]] = (read - cached)[hit]
    steps["ttl_overrun"][at[hit & ~rows["hit"]]] = np.where(overdue < 0, 0, overdue + 1)[hit & ~rows["hit"]]
    missed = differs & ~hit
    steps["forced_miss"][at[missed & rows["hit"]]] = True
    steps["read_on_miss"][at[missed]] = read[missed]
    steps["warm_opening"] = _warm_openings(workload, rows, read)
    steps["warm_opening"][at[missed | (read == rows["read"]) & ~rows["hit"]]] = 0
    return replace(workload, steps=steps, compactions=compactions)


def _by_the_rules(workload: WorkloadTables) -> Array:
    """This is when a large history takes the most memory, so each stage frees what the one before used."""
    replayer = Replayer(replace(workload))  # the copy takes its layout with it
    replayer.layout(Policy(), replayer.assumptions.central)
    release_memory()
    return replayer.play(Policy()).rows


def _warm_openings(workload: WorkloadTables, rows: Array, read: Array) -> Array:
    """By step, what its agent's first request read though nothing in its own session had written it."""
    agents, warm = workload.agents, np.zeros(workload.agents.size)
    found = np.isin(rows["step"], agents["first"]) & (read > rows["read"])
    warm[rows["agent"][found]] = read[found]
    warm = np.minimum(warm, agents["system"]) * (workload.kinds != "fork")
    return np.repeat(warm, agents["end"] - agents["first"])
