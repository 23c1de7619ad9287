"""A comparison as a Document: the short form for a terminal or a notebook, and the notes of both forms."""

import math
from collections.abc import Callable
from typing import Any

from ..clients import profile_of
from ..text.document import Document, Notes, Table, Text, Verdict, table
from ..text.words import count_of, format_signed, format_tokens, format_usd, join_text, list_of
from .arm_statistics import UNKNOWN, ends, with_bound
from .design import LAB
from .results import Results
from .run_table import LOGGED_PARTS, PARTS

MOST_NOTES = 8
SCRIPTED = "A script played the model, so this shows cost, not quality."

Row = dict[Any, Any]  # of the summary, with its label
Columns = dict[str, Callable[[Row], str]]


def short_document(result: Results) -> Document:
    arms = rows_of(result)
    tables = [_table(arms, _bill(result))]
    if any(arm["interval"].startswith("95%") or "predicted_usd" in arm for arm in arms):
        tables.append(_table(arms, _spread(result)))
    more = len(result.notes) - MOST_NOTES
    notes = [
        (result.basis.title(), basis_note(result)),
        ("Cut short", cut_short_note(result)),
        ("Waited", waiting_note(result)),
        ("Models", models_note(result)),
        ("Windows", windows_note(result)),
        *(("Assumes", text) for text in result.assumes[:MOST_NOTES]),
        ("Rereading", result.rereading),
        ("Intervals", pairing_note(result)),
        ("Simulated", simulator_note(result)),
        *(("Note", text) for text in result.notes[:MOST_NOTES]),
        ("Note", f"And {more:,} more, in .notes." if more > 0 else ""),
        ("Saved in", str(result.store or "")),
    ]
    top = [Verdict(result.not_done), Text(_title(result))]
    return Document([*top, *tables, Verdict(result.finding), Notes([note for note in notes if note[1]])])


def rows_of(result: Results) -> list[Row]:
    return [{"label": label, **row} for label, row in result.summary.to_dict("index").items()]


def rows_with_runs(result: Results) -> list[Row]:
    return [arm for arm in rows_of(result) if arm["runs"]]


def shown_parts(result: Results) -> list[str]:
    return list(PARTS if result.summary["unlogged_usd"].any() else LOGGED_PARTS)


def span(arm: Row, measure: str, show: Callable[[float], str] = format_usd) -> str:
    low, high = (arm[end] for end in ends(measure))
    return "" if math.isnan(low + high) else f"{show(low)} to {show(high)}"


def with_span(arm: Row, measure: str, show: Callable[[float], str] = format_usd) -> str:
    if math.isnan(arm[measure]):
        return ""
    interval = span(arm, measure, show)
    return f"{show(arm[measure])} ({interval})" if interval else show(arm[measure])


def cost_per_success(arm: Row, figure: str) -> str:
    if math.isnan(arm["success_rate"]):
        return ""
    if arm["cost_bound"]:
        return UNKNOWN
    return figure if arm["success_rate"] else "undefined"


def extent(result: Results) -> tuple[str, str, str]:
    """The tasks, arms and repeats that the summary rests on, as in "1 to 2 of 3 repeats"."""

    def of(least: int, most: int, planned: int, noun: str) -> str:
        if least >= planned:
            return count_of(planned, noun)
        had = f"{least:,} to {most:,}" if least < most else f"{most:,}"
        return f"{had} of {count_of(planned, noun)}"

    runs = result.summarized
    tasks, arms = runs["task"].nunique(), runs["label"].nunique()
    repeats = runs.groupby(["task", "label"]).size().tolist() or [0]
    return (
        of(tasks, tasks, len(result.tasks), "task"),
        of(arms, arms, len(result.policies), "arm"),
        of(min(repeats), max(repeats), result.repeats, "repeat"),
    )


def basis_note(result: Results) -> str:
    source, day = result.provenance["price_source"], result.provenance["prices_on"]
    prices = f"Dollars are {source}{f' on {day}' if day else ''}; a subscription pays otherwise."
    if result.basis == "emulated":
        return f"Nothing was spent. {SCRIPTED} {prices}"
    limit = f" of a budget of {format_usd(result.budget_usd)}" if result.budget_usd is not None else ""
    unpriced = result.ledger.unpriced_requests
    besides = f", and {count_of(unpriced, 'request')} without a price" if unpriced else ""
    spent = format_usd(result.ledger.requests["cost_usd"].sum())
    if unlogged := result.ledger.unlogged_usd:
        spent += f", plus an estimated {format_usd(unlogged)} that the logs lack,"
    return f"Spent {spent}{limit}{besides}. {prices}"


def cut_short_note(result: Results) -> str:
    runs = _among(result, result.summarized["status"] != "completed")
    effect = "Cost, its parts, requests and context are then lower bounds, with no interval."
    return runs and f"{runs} ended before the work did. {effect}"


def waiting_note(result: Results) -> str:
    runs = _among(result, result.summarized["waited"])
    effect = "That stretched the elapsed time. For the strategy's own, use a larger budget and a new store."
    return runs and f"In {runs}, requests took turns to stay in budget. {effect}"


def models_note(result: Results) -> str:
    arms: dict[str, list[object]] = {}
    for label, models in result.models.items():
        arms.setdefault(list_of(models), []).append(label)
    clauses = [f"{list_of(labels)} ran on {models}" for models, labels in arms.items()]
    return "; ".join(clauses) + "." if len(clauses) > 1 else ""


def windows_note(result: Results) -> str:
    windows = {(one.compact_window, one.subagent_compact_window) for one in result.policies.values()}
    runs = result.summarized
    if len(windows) == 1 or runs.empty or runs["compactions"].any():
        return ""
    return (
        "No run compacted, so this does not test the compact windows. The largest context held "
        f"{format_tokens(runs['peak_context_tokens'].max())} tokens, and only a longer task would reach them."
    )


def pairing_note(result: Results) -> str:
    kinds, unit = set(result.summary["interval"]), result.unit
    if not kinds & {"95%", "95%, approximate"}:
        return ""
    few = f"Intervals are approximate below ten {unit}s." if "95%, approximate" in kinds else ""
    return join_text(f"Differences are paired by {unit}, against {result.baseline}.", few)


def simulator_note(result: Results) -> str:
    sources = result.summary["predicted_from"].dropna().unique() if "predicted_from" in result.summary else []
    steps = " It assumes that another model takes other steps." if models_note(result) else ""
    return join_text(*(f"The work of {label}, replayed under each arm's policy.{steps}" for label in sources))


def _among(result: Results, marked: Any) -> str:
    if not marked.any():
        return ""
    counts = marked.groupby(result.summarized["label"], sort=False).agg(["sum", "size"]).query("sum > 0")
    return list_of(
        f"{some} of {count_of(size, 'run')} of {label}" for label, some, size in counts.itertuples()
    )


def _table(arms: list[Row], columns: Columns) -> Table:
    cells = {head: [cell(arm) if arm["runs"] else "-" for arm in arms] for head, cell in columns.items()}
    return table("", {"arm": [arm["label"] for arm in arms], **cells})


def _bill(result: Results) -> Columns:
    # One number of decimals for the whole table, so that the parts line up and visibly add up.
    costs = result.summary["cost_usd"]
    digits = 2 if costs.min() >= 10 else max(4, len(format_usd(costs[costs > 0].min()).partition(".")[2]))

    def dollars(name: str) -> Callable[[Row], str]:
        return lambda arm: _dollars(arm[name], digits)

    return {
        "cost": lambda arm: with_bound(arm["cost_bound"], _dollars(arm["cost_usd"], digits)),
        **{part.removesuffix("_usd").replace("_", " "): dollars(part) for part in shown_parts(result)},
        "requests": lambda arm: f"{arm['requests']:,.1f}".removesuffix(".0"),
        "peak main context": lambda arm: format_tokens(arm["peak_main_context_tokens"]),
        "elapsed time": lambda arm: with_bound(arm["seconds_bound"], _duration(arm["seconds"])),
        "check": lambda arm: _outcome(arm, result),
        "score": lambda arm: "" if math.isnan(arm.get("score", math.nan)) else f"{arm['score']:.4g}",
    }


def _dollars(amount: float, digits: int) -> str:
    if math.isnan(amount):
        return "unpriced"
    return f"<${10**-digits:.{digits}f}" if amount and not round(amount, digits) else f"${amount:,.{digits}f}"


def _spread(result: Results) -> Columns:
    def against(arm: Row) -> str:
        gap = with_bound(arm["difference_bound"], format_signed(arm["difference_usd"]))
        return "" if arm["label"] == result.baseline else gap

    columns: Columns = {
        "95% interval": lambda arm: span(arm, "cost_usd"),
        "per success": lambda arm: cost_per_success(arm, format_usd(arm["cost_per_success_usd"])),
        "vs baseline": against,
        "its 95% interval": lambda arm: span(arm, "difference_usd"),
    }
    if "predicted_usd" in result.summary:
        columns["simulated"] = lambda arm: (
            "" if math.isnan(arm["predicted_usd"]) else format_usd(arm["predicted_usd"])
        )
    return columns


def _outcome(arm: Row, result: Results) -> str:
    if arm["runs"] > 1:
        share = f"{arm['successes']}/{arm['runs']}"
        if arm["checked_runs"] == arm["runs"]:
            return share
        return f"{share} passed or unchecked" if arm["checked_runs"] else f"{share} done"
    runs = result.summarized
    run = runs[runs["label"] == arm["label"]].iloc[0]
    if not run["done"]:
        return {"failed": "error", "lost": "lost", "completed": "not judged"}.get(run["status"], "stopped")
    if not arm["checked_runs"]:
        return "none"
    return "passed" if arm["successes"] else "FAILED"


def _duration(seconds: float) -> str:
    if math.isnan(seconds):
        return ""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{seconds:.{0 if seconds >= 9.95 else 1}f}s"


def _title(result: Results) -> str:
    models = f" on {list_of(used)}" if (used := result.provenance["models"]) else ""
    tasks, arms, repeats = extent(result)
    parts = [tasks] if len(result.tasks) > 1 else []
    parts.append(f"{arms}{models}")
    if result.repeats > 1:
        parts.append(f"means of {repeats}" if result.summary["runs"].max() > 1 else repeats)
    if result.runner != LAB:
        parts.append(f"run by {profile_of(result.runner).title}")
    return f"{result.name}: {', '.join(parts)} ({result.basis})"
