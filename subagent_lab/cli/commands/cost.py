"""`subagent-lab cost`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...transcripts.loading import load
from ...transcripts.sources import from_arguments
from ...units import format_usd
from .. import options
from ..output import show

if TYPE_CHECKING:
    import datetime as dt

    import pandas as pd

    from ...ledger import Ledger

_FIGURES = {
    "requests": "requests",
    "unpriced_requests": "unpriced",
    "input_tokens": "input",
    "cache_write_5m_tokens": "write 5m",
    "cache_write_1h_tokens": "write 1h",
    "cache_read_tokens": "cache read",
    "output_tokens": "output",
    "cost_usd": "cost",
    "cost_share": "share",
    "unlogged_usd": "unlogged (est.)",
}
_VIEWS = "day, week, month, session, person, project, branch, model, role, kind or subagent"

Filter = Annotated[list[str] | None, Option(help="Only these. Can be repeated.")]


def command(
    paths: Annotated[
        list[str] | None,
        Argument(
            help="Transcripts, archives or saved ledgers, each as PATH or PERSON=PATH. Default: your history."
        ),
    ] = None,
    by: Annotated[list[str] | None, Option(help=f"{_VIEWS}; several with commas. Default: day.")] = None,
    since: Annotated[str | None, Option(help="First day or time, such as 2026-10-07.")] = None,
    until: Annotated[str | None, Option(help="Last day or time, included.")] = None,
    tz: Annotated[
        str | None, Option("--tz", "--timezone", help="Such as UTC. Default: this computer's.")
    ] = None,
    project: Filter = None,
    session: Filter = None,
    person: Filter = None,
    prices: options.Prices = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """What your Claude Code history cost."""
    ledger = load(from_arguments(paths), prices=prices)
    from ...ledger import time_zone  # after the load, which imports it while other processes read

    zone = time_zone(tz)
    filters = {
        name: names
        for name, names in {"project": project, "session": session, "person": person}.items()
        if names
    }
    if since is not None or until is not None or filters:
        ledger = ledger.select(since=since, until=until, tz=zone, **filters)
    table = ledger.by([view for views in by or ["day"] for view in views.split(",")], tz=zone)
    if "started" in table and not (json or csv):
        table["started"] = table["started"].dt.tz_convert(zone)
    labels = {name: name for name in table.columns[: list(table.columns).index("requests")]}
    figures = {
        name: title for name, title in _FIGURES.items() if name != "unpriced_requests" or table[name].any()
    }
    show(table, json=json, csv=csv, columns=labels | figures, after=_summary(ledger, zone))


def _summary(ledger: "Ledger", zone: "dt.tzinfo") -> Iterator[str]:
    from ...ledger.display import counted, unlogged_line

    requests = ledger.requests
    yield ""
    yield (
        f"Total: {format_usd(ledger.cost_usd)} for {counted(len(requests), 'request')} ({ledger.basis}), "
        f"at {ledger.catalog.source}. A subscription is billed otherwise."
    )
    if ledger.unpriced_requests:
        models = ", ".join(requests.loc[requests["cost_usd"].isna(), "model"].unique()[:5])
        unpriced = counted(ledger.unpriced_requests, "request")
        yield f"Unpriced, and so left out: {unpriced} to {models}. Give their prices with --prices."
    if line := unlogged_line(ledger):
        yield line
    yield _dates(requests["time"].dropna(), zone)
    yield from ledger.notes


def _dates(times: "pd.Series[pd.Timestamp]", zone: "dt.tzinfo") -> str:
    if times.empty:
        return f"No request falls on these dates. Time zone: {zone}."
    first, last = times.min().tz_convert(zone), times.max().tz_convert(zone)
    return f"Covers {first:%Y-%m-%d} to {last:%Y-%m-%d}. Time zone: {zone}."
