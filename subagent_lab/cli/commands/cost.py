"""`subagent-lab cost`"""

import datetime as dt
import sys
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any

import click

from ...text.words import count_of, format_usd
from .. import options
from ..output import say, show

if TYPE_CHECKING:
    import pandas as pd

    from ...ledger import Ledger

_FIGURES = {
    "requests": "requests",
    "unpriced_requests": "unpriced",
    "cache_unknown_requests": "cache unknown",
    "tokens": "tokens added",
    "carried_usd": "carrying",
    "input_tokens": "input",
    "cache_write_5m_tokens": "write 5m",
    "cache_write_1h_tokens": "write 1h",
    "cache_read_tokens": "cache read",
    "output_tokens": "output",
    "cost_usd": "cost",
    "cost_share": "share",
    "unlogged_usd": "unlogged (est.)",
    "total_usd": "together",
}
_ONLY_IF_ANY = ("unpriced_requests", "cache_unknown_requests")
_MISSES = {
    "time": "time",
    "session": "session",
    "agent": "agent",
    "model": "model",
    "cause": "cause",
    "trigger": "came after",
    "diagnosis": "API's diagnosis",
    "idle_seconds": "idle seconds",
    "tokens": "tokens",
    "lost_usd": "lost",
}
_VIEWS = (
    "day, week, month, session, prompt, person, project, folder, branch, client, model, role, kind, "
    "subagent, part or tool"
)
_OF_THE_PROFILE = {"part", "tool", "target"}
_MOST_REPLAYED = 10_000  # requests; in a larger history, what delegating saved is worked out only if asked


@click.command(epilog=options.PATHS)
@options.paths
@click.option("--by", multiple=True, help=f"{_VIEWS}; several with commas. Default: day.")
@click.option("--misses", is_flag=True, help="List the cache misses instead, most expensive first.")
@click.option("--delegation", is_flag=True, help="List what each subagent run saved against inline work.")
@options.at_most_one("misses", "delegation", "by")
@options.days
@options.selection
@options.history
@options.prices
@options.formats
def command(by: tuple[str, ...], misses: bool, delegation: bool, json: bool, csv: bool, **given: Any) -> None:
    """What your agent history cost."""
    views = [view.strip().lower() for views in by or ["day"] for view in views.split(",")]
    has_tools = misses or delegation or not _OF_THE_PROFILE.isdisjoint(views)
    ledger, for_a_person = options.chosen_history(**given, tools=has_tools), not (json or csv)
    from ...ledger import time_zone  # after the load, which imports it while other processes read

    zone = time_zone(given["tz"])
    summary = _summary(ledger, zone, has_dates=given["since"] is not None or given["until"] is not None)
    if delegation:
        _show_delegation(ledger, summary, json, csv)
        return
    if misses:
        table, columns = ledger.misses.sort_values("lost_usd", ascending=False, kind="stable"), _MISSES
    else:
        table = ledger.by(views, tz=zone)
        columns = _titles(table)
    if for_a_person:
        _make_readable(table, views, zone)
    if "carried_usd" in table:
        summary = chain(summary, ["The total is exact, and its split by part and tool is estimated."])
    show(table, json=json, csv=csv, columns=columns, after=summary)

    if for_a_person and ledger.subagent_bill.runs_in_sight:
        if ledger.bill.requests > _MOST_REPLAYED and "subagent" not in views:
            say("To see what delegating saved, use --delegation.")
            return
        sys.stdout.flush()  # the simulator takes a second to import
        from ...analysis.delegation import delegation_headline

        with_tools = ledger if has_tools else options.chosen_history(**given)
        say(f"{delegation_headline(with_tools)} For each run, use --delegation.")


def _make_readable(table: "pd.DataFrame", views: list[str], zone: dt.tzinfo) -> None:
    for name in {"started", "time"} & set(table):
        table[name] = table[name].dt.tz_convert(zone)
    if "requests" in table and (unseen := table["requests"] == 0).any():  # zeros would read as free
        logged = table.loc[:, "requests":"cost_share"]
        table[logged.columns] = logged.astype("Float64").mask(unseen, axis=0)
    if "tool" in views and "part" not in views:
        table["tool"] = table["tool"].replace("", "(no tool: see --by part)")


def _show_delegation(ledger: "Ledger", summary: Iterator[str], json: bool, csv: bool) -> None:
    from ...analysis.delegation import delegation

    judged = delegation(ledger)
    if json or csv:
        show(judged.to_frame(), json=json, csv=csv, after=[judged.headline, *summary])
    else:
        say("\n".join([str(judged), *summary]))


def _titles(table: "pd.DataFrame") -> dict[str, str]:
    labels = takewhile(lambda name: name not in _FIGURES, table.columns)
    figures = [name for name in _FIGURES if name in table and (name not in _ONLY_IF_ANY or table[name].any())]
    return {name: name for name in labels} | {name: _FIGURES[name] for name in figures}


def _summary(ledger: "Ledger", zone: dt.tzinfo, has_dates: bool) -> Iterator[str]:
    from ...ledger.display import basis_with_dollars, subagents_line, unlogged_line

    requests, bill = ledger.requests, ledger.bill
    yield ""
    yield (
        f"Total: {format_usd(bill.logged_usd)} for {count_of(bill.requests, 'request')} "
        f"({basis_with_dollars(ledger.tables)}), at {ledger.catalog.source}. "
        "A subscription is billed otherwise."
    )
    if bill.unpriced_requests:
        models = ", ".join(requests.loc[requests["cost_usd"].isna(), "model"].unique()[:5])
        unpriced = count_of(bill.unpriced_requests, "request")
        yield f"Unpriced, and so left out: {unpriced} to {models}. Give their prices with --prices."
    yield from filter(None, [unlogged_line(bill), subagents_line(ledger.subagent_bill, bill)])
    if (misses := ledger.tables.misses).size:
        yield _misses_note(misses.frame(["cause", "lost_usd"]))
    if len(times := requests["time"].dropna()):
        first, last = times.min().tz_convert(zone), times.max().tz_convert(zone)
        yield f"Covers {first:%Y-%m-%d} to {last:%Y-%m-%d}. Time zone: {zone}."
    elif has_dates:
        yield f"No request falls on these dates. Time zone: {zone}."
    yield from ledger.notes


def _misses_note(misses: "pd.DataFrame") -> str:
    lost = misses.groupby("cause")["lost_usd"].sum(min_count=1).sort_values(ascending=False)
    causes = ", ".join(f"{cause} {format_usd(dollars)}" for cause, dollars in lost.items())
    return f"Of the logged total, {format_usd(lost.sum(min_count=1))} went on cache misses ({causes})."
