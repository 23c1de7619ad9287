"""The full form of a comparison's Document, which a report shows. It holds no path and no run's own words."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from ..text.document import Block, KeyFigure, Table, Text, table
from ..text.ranking import PART_NAMES
from ..text.words import (
    capital,
    count_of,
    duration,
    format_signed,
    format_tokens,
    format_usd,
    join_text,
    percent,
    whole,
)
from .arm_statistics import ends, with_bound
from .design import LAB
from .document import (
    Columns,
    Row,
    basis_note,
    cost_per_success,
    cut_short_note,
    models_note,
    pairing_note,
    rows_with_runs,
    shown_parts,
    simulator_note,
    span,
    waiting_note,
    windows_note,
    with_span,
)
from .results import Results

MOST_KEY_FIGURES = 4
MOST_TASKS = 30


def key_figures(result: Results) -> list[KeyFigure]:
    arms = rows_with_runs(result)
    figures = [KeyFigure(arm["label"], _cost(arm), f"a run, {result.basis} · {_runs(arm)}") for arm in arms]
    return figures if len(arms) <= MOST_KEY_FIGURES else []


def key_points(result: Results) -> list[str]:
    cut = len(result.attempts) - len(result.summarized)
    why = "cut off, or of a task that not every arm has reached"
    left_out = f"Counted in the spend but in no mean: {count_of(cut, 'attempt')} ({why})." if cut else ""
    notes = (note(result) for note in (basis_note, cut_short_note, models_note, windows_note))
    return list(filter(None, [left_out, *notes, result.rereading]))


def costs(result: Results, basis: str, bars: Callable[[pd.DataFrame], dict[str, Any]]) -> Iterator[Block]:
    """`bars` gives the parts of the summary's rows under the names that the report's colours have."""
    if not (arms := rows_with_runs(result)):
        return
    caption, frame = join_text(basis, _interval_note(arms)), result.summary[result.summary["runs"] > 0]
    has_failures = any(arm["successes"] < arm["runs"] for arm in arms)
    failed = "Failed and stopped runs stay in." if has_failures else ""
    means = _table(
        "", arms, {"Mean cost": _cost, "Interval": lambda arm: span(arm, "cost_usd")}, caption, failed
    )
    yield means.with_bars(
        bars(frame[shown_parts(result)]),
        frame[list(ends("cost_usd"))].to_numpy(float),
        "Mean cost of a run (USD)",
    )
    parts: Columns = {capital(PART_NAMES[part]): partial(_cost, column=part) for part in shown_parts(result)}
    yield _table("By part", arms, parts, basis)
    columns: Columns = {
        "Difference": lambda arm: (
            with_bound(arm["difference_bound"], format_signed(arm["difference_usd"])) or "unknown"
        ),
        "Interval": lambda arm: span(arm, "difference_usd", format_signed),
        "Distinguishable": lambda arm: {True: "yes", False: "no"}.get(arm["distinguishable"], ""),
        "Repeats to tell": lambda arm: _format_needed(arm["repeats_to_tell"]),
        "Tasks to tell": lambda arm: _format_needed(arm["tasks_to_tell"]),
    }
    if others := [arm for arm in arms if arm["label"] != result.baseline]:
        yield _table(f"Against {result.baseline}", others, columns, caption, pairing_note(result))


def outcomes(result: Results) -> Iterator[Block]:
    if not (arms := rows_with_runs(result)):
        return
    has_intervals = any(arm["interval"].startswith("95%") for arm in arms)
    caption = join_text(f"{capital(result.basis)}.", "Intervals are in brackets." if has_intervals else "")
    columns: Columns = {
        "Runs": _runs,
        "Success rate": lambda arm: with_span(arm, "success_rate", percent),
        "Against the baseline": lambda arm: (
            "" if arm["label"] == result.baseline else with_span(arm, "difference_success_rate", _points)
        ),
        "Cost per success": lambda arm: cost_per_success(arm, with_span(arm, "cost_per_success_usd")),
    }
    scripted = "The script decides what passes, so this says nothing of a model."
    yield _table("", arms, columns, caption, scripted if result.basis == "emulated" else "")

    def cell_of(bound: str, measure: str, show: Callable[[float], str]) -> Callable[[Row], str]:
        return lambda arm: with_bound(arm[bound], with_span(arm, measure, show))

    columns = {
        "Time": cell_of("seconds_bound", "seconds", duration),
        "Agent-minutes": cell_of("seconds_bound", "agent_minutes", "{:,.1f}".format),
        "Peak context": cell_of("cost_bound", "peak_context_tokens", format_tokens),
        "Cached share": lambda arm: with_span(arm, "cached_share", percent),
    }
    yield _table("", arms, columns, caption, "Means of a run.", waiting_note(result))


def by_task(result: Results, basis: str) -> Iterator[Block]:
    if len(result.tasks) > MOST_TASKS:
        yield Text(
            f"With {len(result.tasks):,} tasks, each task's figures are left to the result's .by_task."
        )
    elif len(result.tasks) > 1 and not result.summarized.empty:
        rows = [row for row in result.by_task.reset_index().to_dict("records") if row["runs"]]
        columns = {
            "Task and arm": [f"{row['task']} · {row['label']}" for row in rows],
            "Mean cost": [with_bound(row["cost_bound"], with_span(row, "cost_usd")) for row in rows],
            "Runs": list(map(_runs, rows)),
        }
        yield table("", columns, join_text(basis, _interval_note(rows)))


def predictions(result: Results) -> Iterator[Block]:
    columns: Columns = {
        "Measured": _cost,
        "Simulated": lambda arm: format_usd(arm["predicted_usd"]),
        "Error": lambda arm: (
            "" if arm["cost_bound"] else format_signed(arm["predicted_usd"] - arm["cost_usd"])
        ),
    }
    arms = [
        arm
        for arm in rows_with_runs(result)
        if not math.isnan(arm.get("predicted_usd", math.nan) + arm["cost_usd"])
    ]
    if arms:
        yield _table("", arms, columns, "Mean cost of a run.", simulator_note(result))


def method(result: Results) -> list[str]:
    known = result.provenance
    versions = [", ".join(f"{name} {version}" for name, version in one.items()) for one in known["versions"]]
    is_shared = known["share_cache"] or (result.runner != LAB and result.basis == "measured")
    cache = "Arms could read each other's" if is_shared else "No arm could warm another's"
    unlogged = result.ledger.unlogged_usd
    besides = f", plus an estimated {format_usd(unlogged)} that the logs lack" if unlogged else ""
    return [
        *result.assumes,
        f"Each run had a fresh workspace, and arms ran in an order drawn with seed {known['seed']}. "
        f"{cache} cache.",
        *(f"Arm {label}: {one.label}." for label, one in result.policies.items() if label != one.label),
        f"Models: {', '.join(known['models'])}." if known["models"] else "",
        f"Versions: {'; '.join(versions)}." if versions else "",
        f"All runs together: {format_usd(result.ledger.cost_usd)} for "
        f"{count_of(result.ledger.tables.requests.size, 'request')} ({result.basis}){besides}.",
    ]


def _table(title: str, arms: list[Row], columns: Columns, *caption: str) -> Table:
    cells = {head: list(map(cell, arms)) for head, cell in columns.items()}
    return table(title, {"Arm": [arm["label"] for arm in arms], **cells}, join_text(*caption))


def _cost(arm: Row, column: str = "cost_usd") -> str:
    return with_bound(arm["cost_bound"], format_usd(arm[column]))


def _runs(arm: Row) -> str:
    share = f"{arm['successes']} of {arm['runs']}"
    if arm["checked_runs"] == arm["runs"]:
        return f"{share} passed"
    return f"{share} passed or had no check" if arm["checked_runs"] else f"{share} finished"


def _points(share: float) -> str:
    return f"{share * 100:+.0f} points"


def _format_needed(count: float) -> str:
    if math.isnan(count):
        return ""
    return whole(count) if count <= 1000 else "over 1,000"


def _interval_note(arms: list[Row]) -> str:
    kinds = {arm["interval"] for arm in arms}
    notes = []
    if "none: cut short" in kinds:
        notes.append("A cost that includes a run cut short is a lower bound, and has no interval.")
    if "95%, approximate" in kinds:
        notes.append("Intervals are 95%, and approximate.")
    elif "95%" in kinds:
        notes.append("Intervals are 95%.")
    why = "every run comes out the same" if kinds == {"none: deterministic"} else "one run shows no spread"
    return join_text(*notes) or f"Costs have no interval, since {why}."
