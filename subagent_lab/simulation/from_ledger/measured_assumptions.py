"""What a ledger's own compactions and estimates say of the assumptions."""

import numpy as np

from ...ledger.arrays import Columns
from ..assumptions import DEFAULTS, ENOUGH, SCRIPTED_STEPS, UNMEASURED, Assumptions, Range
from ..dtypes import ASSUMED_SIZES, Array
from .paired_runs import paired_steps
from .steps import WorkloadBuilder


def measure_assumptions(
    builder: WorkloadBuilder, compactions: Columns, rework: Array
) -> tuple[Assumptions, dict[str, Range]]:
    """The workload's assumptions, and those of them that its sessions have columns for."""
    sessions, steps, interactive = builder.sessions, builder.steps, builder.of_client("interactive")
    is_history = np.bincount(builder.agents["session"], interactive) > 0
    sizes = {
        name: np.where(is_history[:, None], DEFAULTS.ranges[name][:3], UNMEASURED.ranges[name][:3]).astype(
            float
        )
        for name in ASSUMED_SIZES
    }
    at = np.flatnonzero(steps["compaction"])
    agent, own = steps["agent"][at], compactions.take(steps["compaction"][at])
    seen = Columns(
        summary=own["summary"] + own["unlogged_output"],
        after=own["after"],
        base=builder.agents["base"][agent],
        rework=np.where(builder.shows_reads[agent], rework, np.nan),
    )
    project = builder.projects[builder.agents["session"][agent]]
    for number in np.unique(project):
        members = builder.projects == number
        for name, measured in _sizes(seen.take(project == number), is_history[members][0]).items():
            sizes[name][members] = measured
    weights = np.bincount(builder.agents["session"][steps["agent"]])
    fallback, by_project = DEFAULTS if is_history.any() else UNMEASURED, {}
    for name, values in sizes.items():
        sessions |= {f"{name}_{end}": values[:, n] for n, end in enumerate(Range._fields[:3])}
        if (values != fallback.ranges[name][:3]).any():
            source = f"measured on this ledger's compactions ({len(at)})" if len(at) else "judged"
            if builder.projects.any():
                source += ", for each project apart"
            by_project[name] = Range(
                values[:, 0].min(),
                float(np.average(values[:, 1], weights=weights)),
                values[:, 2].max(),
                source,
            )
    is_scripted = bool((builder.tables.requests["basis"] == "emulated").all())
    steps_taken = (SCRIPTED_STEPS if is_scripted else {}) | paired_steps(builder.tables)
    found = Assumptions(**by_project, **_unlogged_range(builder), steps=steps_taken).over(fallback)
    return found, {name: found.ranges[name] for name in by_project}


def _sizes(seen: Columns, is_history: bool) -> dict[str, tuple[float, float, float]]:
    """What one project's compactions show."""
    usual = (DEFAULTS if is_history else UNMEASURED).ranges
    summary = float(np.median(seen["summary"]))
    # So that the median size after a compaction comes out as it was observed.
    kept = np.median(seen["after"]) - np.median(seen["base"]) - summary
    found = {
        "summary_tokens": _spread(seen["summary"], summary, usual["summary_tokens"]),
        "kept_tokens": _spread(seen["after"] - seen["summary"] - seen["base"], kept, usual["kept_tokens"]),
    }
    if seen.size >= (ENOUGH if is_history else 1) and not np.isnan(mean := seen["rework"].mean()):
        found["rework_tokens"] = (0, max(mean, 0), max(2 * mean, UNMEASURED.ranges["rework_tokens"].high))
    return found


def _unlogged_range(builder: WorkloadBuilder) -> dict[str, Range]:
    rows = builder.tables.unlogged
    replayed = builder.used["unlogged"]
    low, central, high = (float(np.nansum(rows[f"{end}_usd"][replayed])) for end in ("low", "cost", "high"))
    if central == 0:
        return {}
    return {"unlogged": Range(min(low / central, 1), 1, max(high / central, 1), "this ledger's own range")}


def _spread(values: Array, central: float, otherwise: Range) -> tuple[float, float, float]:
    """From the 10th to the 90th percentile, if there are enough values to tell."""
    low, high = np.percentile(values, [10, 90]) if len(values) >= ENOUGH else (otherwise.low, otherwise.high)
    central = max(central, 0)
    return min(max(low, 0), central), central, max(high, central)
