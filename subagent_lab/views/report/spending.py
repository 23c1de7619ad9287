"""The sections that come straight from the ledger."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ...ledger.bill import total_usd
from ...ledger.display import unlogged_line
from ...text.document import Block, Picture, Table, Text, table
from ...text.words import (
    NAME_WIDTH,
    capital,
    count_of,
    format_tokens,
    format_usd,
    join_text,
    list_of,
    short,
    whole,
)
from ..colours import PART_NAMES, UNLOGGED
from ..flame.graph import flame_of
from ..flame.rankings import ranking_table, rankings
from .bill import Bill

MAX_ROWS = 8
MAX_PERIODS = 16
_LABEL_WIDTH = 90
USES = {
    "system and tools": "the system prompt and tool definitions that every request repeats",
    "instructions": "instruction files, skills and listings",
    "summary": "what a compaction left, which every later request repeats",
    "injected text": "reminders and notifications that the client added",
    "user text": "your prompts, and the briefs of subagents",
    "thinking": "the model's thinking, written once and then carried",
    "replies": "the model's text, written once and then carried",
    "tool calls": "the arguments of tool calls, such as edits",
    "other": "growth of the context that the logs do not explain",
    "cache miss": "the extra cost of text that was not read from the cache",
    "side calls": "requests outside the conversation",
    "unlogged": "an estimate of the spend that the logs lack",
}
_CAUSES = {
    "expired": "A pause was longer than the cache's lifetime",
    "model switch": "The model changed, and each model has its own cache",
    "prefix changed": "The tools, the system prompt or earlier messages changed",
    "compaction": "The context was rebuilt after a summary",
    "cold start": "An agent started after its shared prompt had left the cache",
    "siblings racing": "Agents started together, before one could read what another wrote",
    "unknown": "The logs show no cause. An unseen edit and an eviction look alike",
}
_REASONS = {
    "placeholder_output": ("Output", "The log holds a placeholder and not the final count"),
    "compaction": ("Compaction calls", "The request that writes the summary is not logged"),
    "closing_request": ("Closing requests", "A subagent's last request is missing from its transcript"),
    "side_calls": ("Side calls", "Titles and other small requests that the client does not log"),
    "missing_transcript": (
        "Subagent runs",
        "Their transcripts are gone, and only their parent's log shows them",
    ),
    "no_response": ("Dropped requests", "Sent without a response, and perhaps billed"),
}


def where_it_went(bill: Bill) -> Iterator[Block]:
    if not bill.has_cost:
        return
    yield Text(_parts(bill))
    flame = flame_of(bill.ledger, "part", labels=bill.has_labels)
    how = "A box is as wide as its cost, and is divided in the row below it."
    numbered = "" if bill.has_labels else "Files and commands are numbered by their cost."
    yield Picture("The logged spend as a flame graph", flame, join_text(how, numbered, flame.caption))
    yield _uses(bill)
    if bill.has_labels:
        ranked = rankings(bill.ledger, MAX_ROWS, labels=True)
        for kind in ranked["kind"].unique()[1:]:
            found = ranking_table(ranked, kind, _LABEL_WIDTH)
            yield replace(found, caption=f"Estimated. {found.caption}")


def who_spent_it(bill: Bill) -> Iterator[Block]:
    if bill.has_cost and bill.has_clock and len(bill.by("day")) > 1:
        yield _periods(bill)
    for view in ("client", "person", "project", "branch"):
        if len(rows := bill.by(view)) > 1:
            yield _costs(bill, f"By {view}", capital(view), rows.assign(label=[*bill.names(view).values()]))
    rows = bill.by("role", "model")
    labels = [f"{role_name(role)} · {model_name(model)}" for role, model in rows[["role", "model"]].values]
    yield _costs(bill, "By agent and model", "Agent and model", rows.assign(label=labels))


def _periods(bill: Bill) -> Table:
    """By the shortest period that gives few enough rows, the latest first."""
    view = next((view for view in ("day", "week") if len(bill.by(view)) <= MAX_PERIODS), "month")
    rows = bill.by(view)[::-1]
    head = "Week from" if view == "week" else capital(view)
    return _costs(bill, f"By {view}", head, rows.assign(label=rows[view].replace("", "no date")), MAX_PERIODS)


def role_name(role: str) -> str:
    return short(role, NAME_WIDTH) or "unnamed"


def model_name(model: str) -> str:
    return re.sub(r"^claude-(.*?)(-\d{8})?$", r"\1", model)


def _parts(bill: Bill) -> str:
    parts = bill.by("model")[list(PART_NAMES)].sum().sort_values(ascending=False)
    amounts = [f"{PART_NAMES[str(part)]} {format_usd(dollars)}" for part, dollars in parts[parts > 0].items()]
    return f"The logged {format_usd(bill.ledger.cost_usd)} is made up of {list_of(amounts)}."


def _costs(bill: Bill, title: str, head: str, rows: pd.DataFrame, most: int = MAX_ROWS) -> Table:
    rows = _fold_rest(
        rows[["label", "requests", "unpriced_requests", "cost_usd", "unlogged_usd", *PART_NAMES]], most
    )
    unlogged = rows["unlogged_usd"].fillna(0)
    totals = rows["cost_usd"].add(unlogged.where(unlogged > 0), fill_value=0)
    columns: dict[str, Iterable[str]] = {
        head: rows["label"],
        "Cost": bill.column(totals),
        "Unlogged": bill.column(unlogged) if bill.has_unlogged else [],
        "Of the bill": map(bill.share, totals),
        "Requests": map(whole, rows["requests"]),
        "Unpriced": [whole(count) if count else "" for count in rows["unpriced_requests"]],
    }
    has_namesakes = head == "Project" and rows["label"].str.contains(r" \(\d+\)$").any()
    caption = join_text(
        bill.basis,
        "The cost includes the unlogged part, which is estimated." if bill.has_unlogged else "",
        "Folders of the same name are numbered." if has_namesakes else "",
    )
    return table(title, columns, caption).with_bars({**by_part(rows), UNLOGGED: unlogged})


def by_part(rows: pd.DataFrame) -> dict[str, Any]:
    return {name: rows[part] for part, name in PART_NAMES.items() if part in rows}


def _fold_rest(rows: pd.DataFrame, most: int = MAX_ROWS) -> pd.DataFrame:
    """The first rows, and the others as one, so that a table adds up to the bill."""
    if len(rows) <= most + 1:
        return rows
    rest = rows.iloc[most:]
    others = {**rest.sum(numeric_only=True, min_count=1), "label": f"{len(rest):,} others"}
    return pd.concat([rows.head(most), pd.DataFrame([others])], ignore_index=True)


def uses(bill: Bill) -> pd.DataFrame:
    """What the bill paid for, the most expensive first."""
    rows = bill.ledger.breakdown
    is_tool = rows["part"] == "tool results"
    tools = rows["tool"].map(lambda tool: f"{short(tool or 'Unnamed tool', NAME_WIDTH)} results")
    return rows.assign(
        label=tools.where(is_tool, rows["part"].map(capital)),
        tool_usd=rows["cost_usd"].where(is_tool, 0),
        rest_usd=rows["cost_usd"].mask(is_tool, 0),
    )


def _uses(bill: Bill) -> Table:
    rows = _fold_rest(uses(bill)).assign(unlogged_usd=0.0)
    if bill.has_unlogged:
        dollars = dict.fromkeys(["cost_usd", "unlogged_usd"], bill.ledger.unlogged_usd)
        rows = pd.concat([rows, pd.DataFrame([{"label": "Unlogged", "part": "unlogged", **dollars}])])
    columns: dict[str, Iterable[str]] = {
        "Use": rows["label"],
        "Cost": bill.column(rows["cost_usd"]),
        "Of the bill": map(bill.share, rows["cost_usd"]),
    }
    caption = (
        f"The logged total is {bill.logged_basis}, and the split is estimated. "
        "A tool's result is paid for again by every later request, until a compaction."
    )
    found = table(
        "What it paid for", columns, caption, [capital(USES.get(part, "")) for part in rows["part"]]
    )
    bars = {"tool results": rows["tool_usd"], "rest of the bill": rows["rest_usd"]}
    return found.with_bars(bars | {UNLOGGED: rows["unlogged_usd"]})


def cache_misses(bill: Bill) -> Iterator[Block]:
    if (misses := bill.ledger.tables.misses.frame(["cause", "lost_usd", "tokens"])).empty:
        yield Text("No request paid again for a prompt that had been cached.")
        return
    causes = misses.groupby("cause")
    rows = causes[["lost_usd", "tokens"]].sum(min_count=1).assign(count=causes.size())
    rows = rows.sort_values("lost_usd", ascending=False)
    lost = total_usd(misses["lost_usd"])
    yield Text(
        join_text(
            f"In {count_of(len(misses), 'request')}, text that had been cached was paid for again.",
            "" if pd.isna(lost) else f"That cost {bill.amount(lost)} more than reading it from the cache.",
        )
    )
    columns = {
        "Cause": map(capital, rows.index),
        "Lost": bill.column(rows["lost_usd"]),
        "Requests": map(whole, rows["count"]),
        "Tokens": map(format_tokens, rows["tokens"]),
    }
    caption = (
        f"Estimated from {bill.ledger.basis} requests, {bill.prices}. These dollars are part of the bill."
    )
    found = table("", columns, caption, [_CAUSES.get(cause, "") for cause in rows.index])
    yield found.with_bars({"paid for again": rows["lost_usd"]}, axis="Loss (USD)")


def unlogged_spend(bill: Bill) -> Iterator[Block]:
    if not bill.has_unlogged:
        yield from map(Text, filter(None, [unlogged_line(bill.ledger.bill)]))
        return
    low, high = map(format_usd, (bill.ledger.bill.unlogged_low_usd, bill.ledger.bill.unlogged_high_usd))
    yield Text(
        f"The logs lack an estimated {bill.amount(bill.ledger.unlogged_usd)}, or from {low} to {high}."
        + (" They lack more on models without a price." if bill.ledger.bill.unpriced_estimates else "")
    )
    rows = bill.ledger.unlogged.groupby("reason")[["cost_usd", "low_usd", "high_usd"]].sum(min_count=1)
    rows = rows.sort_values("cost_usd", ascending=False)
    labels, meanings = zip(*(_REASONS.get(reason, (reason, "")) for reason in rows.index), strict=True)
    ends = rows[["low_usd", "high_usd"]].to_numpy()
    columns = {
        "What is missing": labels,
        "Estimate": bill.column(rows["cost_usd"]),
        "Range": bill.ranges(*ends.T),
    }
    found = table("", columns, f"Estimated, {bill.prices}. Whiskers show the range.", meanings)
    yield found.with_bars({UNLOGGED: rows["cost_usd"]}, ends)
