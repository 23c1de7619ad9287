"""The report of a history or of one run: the finding, what to change, the detail and the method."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from ...analysis.advice import Advice, advise
from ...analysis.delegation import Delegation, brief_delegation
from ...clients import profile_of
from ...errors import LabError
from ...ledger.bill import total_usd
from ...simulation.workload import release_workload
from ...text.document import Aside, Block, KeyFigure, Picture, Section, Text, section
from ...text.ranking import TIE_SHARE
from ...text.words import NAME_WIDTH, between, count_of, format_usd, join_text, list_of, short
from . import spending
from .bill import Bill
from .layout import Report
from .method import method
from .subagents import what_delegating_saved

if TYPE_CHECKING:
    from ...runtime.run import Run

_MOST_REQUESTS_AT_ONCE = 100_000  # with more, delegation waits for advice, to save memory
_ENDINGS = {
    "running": "It is still running, so these figures are not final.",
    "budget": "Its budget stopped it before the end.",
    "stopped": "It was stopped before the end.",
    "failed": "It ended in an error.",
}


def history_report(
    bill: Bill, notes: tuple[str, ...], anonymous: bool, subject: str = "This work", outcome: str = ""
) -> Report:
    """`notes` are the source's, which an anonymized ledger has lost."""
    is_synthetic = any(note.lower().removeprefix("a ").startswith("synthetic") for note in notes)
    title = "Cost report: synthetic data" if is_synthetic else "Cost report"
    closing = section("Method", method(bill, notes, anonymous))
    if not bill.requests:
        nothing = f"{subject} made no request. {outcome}" if outcome else "There is no request to report on."
        return Report(title, f"Time zone: {bill.zone}", nothing, [], [], [closing])
    judge: Callable[[], Delegation] = partial(brief_delegation, bill.ledger, spending.MAX_ROWS)
    with ThreadPoolExecutor(1) as pool:  # replays release the GIL
        if bill.requests <= _MOST_REQUESTS_AT_ONCE:
            judge = pool.submit(judge).result
        first_steps, advised = _advice(bill, anonymous)
    judged = judge()
    finding = join_text(_cost(bill, subject), outcome, judged.headline)
    scope, figures = _scope(bill), list(_figures(bill))
    sections = [
        section("What delegating saved", what_delegating_saved(bill, judged)),
        section("What to change", advised),
        section("When and where it was spent", spending.who_spent_it(bill)),
        section("Cache misses", spending.cache_misses(bill)),
        section("Spend that the logs lack", spending.unlogged_spend(bill)),
        closing,
    ]
    # The profile is large and is kept, so what needs it comes last, in the memory that the workload had.
    release_workload(bill.ledger)
    points = [*_unpriced_notes(bill), *first_steps, *_driver(bill)]
    sections.insert(2, section("Where the money went", spending.where_it_went(bill)))
    return Report(title, scope, finding, figures, points, sections)


def run_report(run: "Run", bill: Bill, anonymous: bool) -> Report:
    from ..plot.contexts import context_lines  # only this kind of report needs Matplotlib

    notes = tuple(note for note in run.notes if note != run.assumes)
    checked = {True: "It passed its check.", False: "It failed its check.", None: "It had no check."}
    report = history_report(
        bill, notes, anonymous, "This run", _ENDINGS.get(run.status) or checked[run.passed]
    )
    report.title = "Run report" if anonymous else f"Run report: {run.task.name}"
    report.scope = " · ".join(filter(None, [bill.period, "" if anonymous else f"Policy: {run.policy.label}"]))
    if run.basis == "emulated":
        assumes = "" if anonymous else run.assumes
        report.points.insert(0, join_text("Nothing was spent: a script played the model.", assumes))
    if bill.requests:
        lines = context_lines(bill.ledger)
        context = Section("How it went", [Picture("Context over time", lines, lines.caption)])
        report.sections.insert(1, context)
    return report


def _advice(bill: Bill, anonymous: bool) -> tuple[list[str], list[Block]]:
    """What the first screen says of the advice, and its whole message but for the bill."""
    if not bill.is_replayed:
        return list(filter(None, [bill.why_not_replayed])), []
    try:
        advice = advise(bill.ledger, tz=bill.zone, settings=False if anonymous else None)
    except LabError as error:  # such as work that a replay finds infeasible
        return [], [Text(f"There is no advice. {error}")]
    clients = bill.by("client")
    is_advised = clients["client"].isin(list(advice.settings_by_client))
    points = list(_first_steps(advice))
    if abs(advice.baseline_usd / clients.loc[is_advised, "total_usd"].sum() - 1) > TIE_SHARE:
        points.append(
            f"At the prices of {bill.ledger.catalog.day(None)}, the work would cost "
            f"{format_usd(advice.baseline_usd)}. Savings and their shares are at those prices."
        )
    left_out = [profile_of(name).title for name in clients.loc[~is_advised, "client"]]
    remark = (
        left_out and f"There is no advice for {list_of(left_out)}: that work cannot be replayed at a price."
    )
    return points, [*advice.body, Aside(join_text(remark or "", *advice.notes))]


def _first_steps(advice: Advice) -> Iterator[str]:
    if advice["combined"].any() or len(advice.settings_by_client) == 1:
        yield advice.verdict
    for client, rows in advice[advice["combined"]].groupby("client", sort=False):
        profile = profile_of(str(client))
        unseen = " (we have not seen this setting work)" if profile.settings else ""
        changes = (
            f"{change}{'' if seen else unseen}." for change, seen in rows[["change", "seen_working"]].values
        )
        yield join_text(f"In {profile.title}:" if len(advice.settings_by_client) > 1 else "", *changes)
    for change in advice.loc[advice["changes_model"], "change"].head(1):
        yield f"An experiment to run first, since quality is untested: {change}."


def _scope(bill: Bill) -> str:
    counts = [count_of(len(bill.by("session")), "session")]
    if len(projects := bill.names("project")) > 1:
        counts.append(count_of(len(projects), "project"))
    elif "" not in projects:
        counts += [f"project {name}" for name in projects.values()]
    if len(people := bill.names("person")) > 1:
        counts.append(f"{len(people):,} people")
    elif "" not in people:
        counts += people.values()
    return " · ".join(filter(None, [bill.period, *counts]))


def _cost(bill: Bill, subject: str) -> str:
    if pd.isna(bill.ledger.cost_usd):
        return f"{subject} made {count_of(bill.requests, 'request')}, but its cost is unknown."
    at_least = "at least " if bill.ledger.unpriced_requests else ""
    if at_least and bill.has_unlogged:  # an estimate is no lower bound
        logged, unlogged = format_usd(bill.ledger.cost_usd), format_usd(bill.ledger.unlogged_usd)
        return (
            f"{subject} cost {format_usd(bill.total_usd)} {bill.prices}, where there is a price: "
            f"at least {logged} logged, and an estimated {unlogged} unlogged."
        )
    return f"{subject} cost {at_least}{format_usd(bill.total_usd)} {bill.prices}."


def _unpriced_notes(bill: Bill) -> Iterator[str]:
    if count := bill.ledger.unpriced_requests:
        models = bill.by("model").query("unpriced_requests > 0")["model"].tolist()
        named = ", ".join(models[:3]) + (" and others" if len(models) > 3 else "")
        yield f"Every dollar figure leaves out {count_of(count, 'request')} without a price, to {named}."


def _driver(bill: Bill) -> Iterator[str]:
    if not bill.has_cost:
        return
    rows = bill.ledger.breakdown
    parts = rows.groupby("part")["cost_usd"].sum()
    part = str(parts.idxmax())
    use = spending.USES.get(part, "what tools returned, which later requests repeat")
    said = f"The largest part, an estimated {bill.amount(parts.max())}, is {use}."
    if tool := (top := rows[rows["part"] == part].iloc[0])["tool"]:
        said += f" {short(tool, NAME_WIDTH)} leads, with {format_usd(top['cost_usd'])}."
    yield said


def _figures(bill: Bill) -> Iterator[KeyFigure]:
    ledger, (subagents, runs, in_sight) = bill.ledger, bill.ledger.subagent_bill

    def figure(label: str, dollars: float, *facts: str) -> KeyFigure:
        return KeyFigure(label, format_usd(dollars), " · ".join(filter(None, facts)))

    def share(dollars: float) -> str:
        return bill.share(dollars) and f"{bill.share(dollars)} of the bill"

    requests = f"{count_of(bill.requests, 'request')}, {bill.logged_basis}"
    if bill.has_unlogged:
        yield figure("The bill", bill.total_usd, "logged and unlogged")
        yield figure("Logged", ledger.cost_usd, requests)
        ends = map(format_usd, (ledger.bill.unlogged_low_usd, ledger.bill.unlogged_high_usd))
        yield figure("Unlogged", ledger.unlogged_usd, "estimated", between(*ends))
    else:
        yield figure("The bill", ledger.cost_usd, requests)
    if runs:
        dollars = subagents.total_usd
        estimated = (
            f"{format_usd(subagents.unlogged_usd)} of it estimated" if subagents.unlogged_usd > 0 else ""
        )
        sight = f"{in_sight:,} of {count_of(runs, 'run')} in sight"
        yield figure("Subagents", dollars, share(dollars), sight, estimated)
    if (lost := total_usd(ledger.tables.misses["lost_usd"])) > 0:
        yield figure("Cache misses", lost, share(lost), "estimated")
