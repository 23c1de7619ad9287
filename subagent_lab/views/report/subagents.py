"""The section on what delegating saved."""

from collections.abc import Iterable, Iterator

import pandas as pd

from ...analysis.delegation import Delegation, most_expensive
from ...text.document import Aside, Block, Table, Text, table
from ...text.words import count_of, join_text
from .bill import Bill
from .spending import MAX_ROWS, model_name, role_name


def what_delegating_saved(bill: Bill, judged: Delegation) -> Iterator[Block]:
    if judged.empty:
        return
    yield Text(
        "A saving is what the same work would have cost in the parent's own context, less what it did cost. "
        "It has no range if none of the simulator's assumptions changes it. "
        "A run is in sight if the logs hold its requests, and judged if it can be replayed inline."
    )
    yield _roles(bill, judged.by_role)
    if judged["in_sight"].any():
        yield _runs(bill, most_expensive(judged.to_frame(), MAX_ROWS))
    yield Aside(join_text("Savings say nothing of quality or speed.", *judged.caveats()))


def _roles(bill: Bill, roles: pd.DataFrame) -> Table:
    rows, more = roles.head(MAX_ROWS), len(roles) - MAX_ROWS
    details = [
        f"{count_of(runs, 'run')} · {runs - hidden:,} in sight · {judged:,} judged"
        + (f", which cost {cost}" if 0 < judged < runs else "")
        for (runs, hidden, judged), cost in zip(
            rows[["runs", "out_of_sight", "judged"]].astype(int).values,
            bill.column(rows["judged_usd"]),
            strict=True,
        )
    ]
    caption = join_text(
        _basis(bill),
        "The cost is of all runs, and the saving only of those that are judged.",
        f"Not listed: {count_of(more, 'cheaper type')}." if more > 0 else "",
    )
    return table(
        "By agent type",
        {"Agent type": map(role_name, rows["role"]), **_dollars(bill, rows)},
        caption,
        details,
    )


def _runs(bill: Bill, rows: pd.DataFrame) -> Table:
    names = [f"{rank}. {role_name(role)}" for rank, role in enumerate(rows["role"], 1)]
    caption = join_text(_basis(bill), f"Start times are in {bill.zone}." if bill.has_clock else "")
    columns = {"Run": names, **_dollars(bill, rows)}
    found = table("The most expensive runs", columns, caption, _whereabouts(bill, rows))
    return found.with_bars({"baseline": _cost(rows)})


def _cost(rows: pd.DataFrame) -> "pd.Series[float]":
    """A run that is out of sight has only its estimate."""
    return rows["cost_usd"].add(rows["unlogged_usd"].where(rows["unlogged_usd"] > 0), fill_value=0)


def _dollars(bill: Bill, rows: pd.DataFrame) -> dict[str, Iterable[str]]:
    savings = zip(bill.column(rows["saving_usd"]), rows["saving_usd"].notna(), strict=True)
    return {
        "Cost": bill.column(_cost(rows)),
        "Saving": [cell if is_judged else "" for cell, is_judged in savings],
        "Range": bill.ranges(rows["saving_low_usd"], rows["saving_high_usd"]),
        "Verdict": rows["verdict"],
    }


def _basis(bill: Bill) -> str:
    unlogged = ", with the estimate of unlogged spend" if bill.has_unlogged else ""
    return f"Costs are {bill.ledger.basis}{unlogged}. Savings are simulated."


def _whereabouts(bill: Bill, runs: pd.DataFrame) -> Iterator[str]:
    """Enough for a reader to find each run again."""
    sessions = bill.ledger.sessions.set_index("session")
    for run in runs.to_dict("records"):
        session = sessions.loc[run["session"]]
        facts = ["" if run["kind"] == run["role"] else run["kind"], model_name(run["model"])]
        facts.append(count_of(run["requests"], "request"))
        places = {"person": session["person"], "project": bill.ledger.tables.projects.get(session["project"])}
        facts += [bill.names(view).get(own, "") for view, own in places.items() if len(bill.by(view)) > 1]
        if bill.has_clock and pd.notna(run["started"]):
            facts.append(f"{run['started'].tz_convert(bill.zone):%Y-%m-%d %H:%M}")
        if pd.isna(run["saving_usd"]):
            facts.append(run["reason"])
        yield " · ".join(filter(None, facts))
