"""A row for each run, and a row for each arm with its intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..ledger import MAIN, Ledger
from ..policy import Policy
from . import intervals
from .attempt import Attempt
from .design import Design
from .intervals import Interval

PARTS = ("input_usd", "cache_write_usd", "cache_read_usd", "output_usd")
MEASURES = (
    "cost_usd",
    "seconds",
    "agent_minutes",
    "peak_context_tokens",
    "peak_main_context_tokens",
    "cached_share",
)
_AVERAGED = (*PARTS, "requests", "subagents", "compactions")
_FACTS = {
    **{"task": "str", "label": "str", "repeat": "int64", "session": "str", "order": "int64", "status": "str"},
    **{"reason": "str", "passed": "boolean", "success": "bool", "finished": "bool", "charged_usd": "float64"},
}


def ends(measure: str) -> tuple[str, str]:
    """The columns that hold a measure's interval: `cost_low_usd` and `cost_high_usd`, or `seconds_low`."""
    stem, unit = measure.rpartition("_")[::2] if measure.endswith(("_usd", "_tokens")) else (measure, "")
    return f"{stem}_low_{unit}".rstrip("_"), f"{stem}_high_{unit}".rstrip("_")


def run_table(attempts: list[Attempt], ledger: Ledger, design: Design) -> pd.DataFrame:
    rows = [
        (
            *(*one.cell, one.session, one.order, one.status, one.reason, one.passed, one.succeeded),
            *(one.is_final(design.share), one.charged.usd),
        )
        for one in attempts
    ]
    runs = pd.DataFrame(rows, columns=list(_FACTS)).astype(_FACTS)
    requests = ledger.requests
    by_session = requests.groupby("session")
    sums = by_session[["cost_usd", *PARTS, "cache_read_tokens", "context_tokens"]].sum()
    totals = ledger.sessions.set_index("session")
    counts = ["requests", "unpriced_requests", "subagents", "peak_context_tokens"]
    measured = sums[["cost_usd", *PARTS]].join(totals[["seconds", "agent_minutes", *counts]], how="outer")
    measured = measured.assign(
        peak_main_context_tokens=requests[requests["agent"] == MAIN]
        .groupby("session")["context_tokens"]
        .max(),
        compactions=ledger.facts("compactions").groupby("session").size(),
        cached_share=sums["cache_read_tokens"] / sums["context_tokens"],
    )
    measured = measured.reindex(runs["session"]).fillna(0).reset_index(drop=True)
    measured = measured.astype(dict.fromkeys([*counts, "peak_main_context_tokens", "compactions"], int))
    # A part of a run's cost would pass for the whole, and let an unpriced model look cheap.
    measured.loc[measured["unpriced_requests"] > 0, ["cost_usd", *PARTS]] = np.nan
    return pd.concat([runs, measured], axis=1)


def arm_table(runs: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Means over repeats, each task weighing the same. Failed and stopped runs stay in."""
    baseline = runs[runs["label"] == design.baseline]
    rows = {}
    for label, policy in design.arms.items():
        own = runs[runs["label"] == label]
        rows[label] = _arm(own, design) | _against(own, baseline, design, label) | vars(Policy.of(policy))
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("label")
    return table.astype({"distinguishable": "boolean"})


def paired(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Two arms side by side, over the runs that both have made."""
    return ours.merge(theirs[["task", "repeat", *MEASURES]], on=["task", "repeat"], suffixes=("", "_theirs"))


def difference(pairs: pd.DataFrame, measure: str) -> Interval:
    return intervals.difference_interval(pairs[measure], pairs[f"{measure}_theirs"], pairs["task"])


def is_exact(runs: pd.DataFrame, design: Design) -> bool:
    """Emulated runs that came out the same every time: there is no uncertainty to show."""
    if design.basis != "emulated" or runs.empty:
        return False
    if fewest_repeats(runs) == 1 and any(task.seeded for task in design.tasks.values()):
        return False
    outcomes = runs[["task", "label", "cost_usd", "success"]].round({"cost_usd": 10}).drop_duplicates()
    return not outcomes.duplicated(["task", "label"]).any()


def fewest_repeats(runs: pd.DataFrame) -> int:
    return int(runs.groupby(["task", "label"]).size().min()) if len(runs) else 0


def _arm(runs: pd.DataFrame, design: Design) -> dict[str, Any]:
    exact, repeats, successes = is_exact(runs, design), fewest_repeats(runs), int(runs["success"].sum())
    means = {name: intervals.mean_interval(runs[name], runs["task"]) for name in MEASURES}
    means["cached_share"] = means["cached_share"]._replace(
        high=float(np.minimum(means["cached_share"].high, 1))
    )
    rate = Interval(math.nan)
    if len(runs) and any(task.checked for task in design.tasks.values()):
        rate = Interval(successes / len(runs)) if exact else intervals.rate_interval(successes, len(runs))
    cost = means["cost_usd"]
    estimates = {
        "cost_usd": cost,
        "success_rate": rate,
        "cost_per_success_usd": intervals.ratio_interval(cost, rate),
    }
    if exact or repeats < 2:
        kind = "none: deterministic" if exact else "none: too few repeats"
    else:
        kind = "95%, approximate" if repeats < intervals.APPROXIMATE_BELOW else "95%"
    return {
        "runs": len(runs),
        "completed": int((runs["status"] == "completed").sum()),
        "successes": successes,
        **_columns(estimates | means),
        **runs.groupby("task")[list(_AVERAGED)].mean(skipna=False).mean(skipna=False),
        "unpriced_requests": int(runs["unpriced_requests"].sum()),
        "basis": design.basis,
        "interval": kind,
    }


def _against(runs: pd.DataFrame, baseline: pd.DataFrame, design: Design, label: str) -> dict[str, Any]:
    pairs = paired(runs, baseline)
    gaps = {f"difference_{name.removeprefix('cost_')}": difference(pairs, name) for name in MEASURES}
    cost, repeats = gaps["difference_usd"], fewest_repeats(pairs)
    told: bool | None = None
    if label != design.baseline and not math.isnan(cost.value):
        told = tells_apart(cost, pd.concat([runs, baseline]), design)
    return _columns(gaps) | {
        "distinguishable": told,
        "repeats_to_tell": intervals.repeats_to_tell(cost, repeats) if told is False else math.nan,
    }


def is_steady(cost: Interval, runs: pd.DataFrame, design: Design) -> bool:
    """Whether a difference is the same every time, so that it has no interval and needs none."""
    return math.isnan(cost.low) and (is_exact(runs, design) or fewest_repeats(runs) > 1)


def tells_apart(cost: Interval, runs: pd.DataFrame, design: Design) -> bool:
    return abs(cost.value) > 1e-10 if is_steady(cost, runs, design) else cost.excludes_zero


def _columns(estimates: dict[str, Interval]) -> dict[str, float]:
    return {
        column: number
        for name, interval in estimates.items()
        for column, number in zip((name, *ends(name)), interval, strict=True)
    }
