"""Advice as one message: the bill, the block to paste, what else to do, and how to check."""

import datetime as dt
import math
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...clients import PROFILES
from ...ledger.display import basis_with_dollars
from ...simulation.from_ledger.inline_subtasks import STRETCH
from ...simulation.studies.result import ASSUMPTION_NAMES, steps_break_even
from ...text.document import Block, Code, Points, Step, Text, Verdict
from ...text.ranking import TIE_SHARE
from ...text.words import count_of, format_tokens, format_usd, join_text, last_folder, list_of, percent
from .candidates import LONG_BREAK, Change, changes_model
from .context import AdviceContext, Row
from .coverage import MONTH_DAYS, Coverage, CoveredPeriod
from .levers import TRIM_TOKENS
from .plan import Plan
from .ranking import is_too_few_dollars
from .text import title

FEW_SESSIONS = 10
NOTABLE_MISSES = 0.05  # of the bill
MOST = 0.5  # of the history's cost; when the chosen dates hold less, the headline says so
NO_SETTING = "No setting that keeps your models is worth changing."
_SOURCES = {
    "settings": "your settings do this already",
    "sessions": "the latest sessions do this already",
    "default": "the present {} does this by default",
}


def headline(coverage: Coverage, contexts: Sequence[AdviceContext]) -> str:
    """The one bill that every saving is set against."""
    period, replayed = coverage.period, sum(context.unchanged["total_usd"] for context in contexts)
    day = contexts[0].study.day
    if (ledger := coverage.ledger) is None:
        return f"This work would cost a simulated {format_usd(replayed)}, at the prices of {day}."
    bill, sessions, basis = ledger.bill.total_usd, coverage.sessions, basis_with_dollars(ledger.tables)
    said = f"The bill for {count_of(sessions, 'session')}"
    if period.first:
        said += f" on {period.first}" if period.days == 1 else f" from {period.first} to {period.last}"
    said += f" is {format_usd(bill)}"
    if ledger.unlogged_usd > 0:
        logged, unlogged = format_usd(ledger.cost_usd), format_usd(ledger.unlogged_usd)
        said += f": {logged} logged ({basis}) and {unlogged} unlogged (estimated)."
    else:
        said += f" ({basis})."
    if period.is_monthly and len(contexts) == 1:
        stray = f", not counting the first {period.stray_days:,} days, which hold little"
        said += f" That is {period.amount(bill)}{stray if period.stray_days else ''}."
    if abs(replayed / bill - 1) > TIE_SHARE:
        said += f" At the prices of {day} it would be {format_usd(replayed)},"
        said += " and savings and shares are at those."
    if coverage.share < MOST:
        said += f" These dates hold {percent(coverage.share)} of the history's cost."
    return said


def client_heading(context: AdviceContext) -> str:
    """Each client has its own dates, so that its advice is the same with the others as without them."""
    period, ledger, replayed = (
        context.coverage.period,
        context.coverage.ledger,
        context.unchanged["total_usd"],
    )
    bill = ledger.bill.total_usd if ledger else replayed
    work = count_of(context.coverage.sessions, "session")
    if period.days:
        work += f" over {count_of(period.days, 'day')}"
    monthly = f", or {period.amount(bill)}" if period.is_monthly else ""
    repriced = (
        f" ({format_usd(replayed)} at the prices of {context.study.day})"
        if abs(replayed - bill) > TIE_SHARE * bill
        else ""
    )
    return f"{context.client.title}: {work}, {format_usd(bill)}{repriced}{monthly}"


def saving(period: CoveredPeriod, row: Row) -> str:
    """As in "$12.00 a month ($4.00 to $15.00)"."""
    amount, ends = period.amount(row["saving_usd"]), (row["saving_low_usd"], row["saving_high_usd"])
    low, high = (period.figure(end) if math.isfinite(end) else "infeasible" for end in ends)
    return amount if low == high else f"{amount} ({low} to {high})"


def verdict(plan: Plan, is_alone: bool) -> str:
    period = plan.context.coverage.period
    bill = "the bill" if is_alone else "its bill"
    if plan.settings:
        whole, count = plan.together[-1], len(plan.settings)
        who = (
            "One setting keeps your models and saves"
            if count == 1
            else f"{count} settings keep your models and save"
        )
        share = percent(whole["saving_share"])
        in_all = f"{format_usd(whole['saving_usd'])} over these dates, or " if period.is_monthly else ""
        return f"{who} a simulated {saving(period, whole)}. That is {in_all}{share} of {bill}."
    if plan.others or plan.experiments:
        return NO_SETTING
    if any(trial.lacks_line for trial in plan.trials):
        return f"No change that we can give a line for is sure to save enough, of {len(plan.trials)} tried."
    return f"Nothing is worth changing: none of the {len(plan.trials)} changes tried is sure to save enough."


def overall_verdict(plans: Sequence[Plan]) -> str:
    """Of several clients, only those with a block get a sentence."""
    if said := [f"{plan.context.client.title}: {verdict(plan, False)}" for plan in plans if plan.settings]:
        return join_text(*said)
    return (
        NO_SETTING if any(plan.others or plan.experiments for plan in plans) else "Nothing is worth changing."
    )


class Entry(NamedTuple):
    """The words for one advised change."""

    rank: int
    change: str
    where: str
    line: str
    evidence: str
    caveat: str
    task_command: str
    test_command: str


def blocks(plan: Plan, entries: Sequence[Entry], is_alone: bool) -> Iterator[Block]:
    """`entries` are those of the plan's settings, other changes and experiments, in that order."""
    period, words = plan.context.coverage.period, iter(entries)
    yield Verdict(verdict(plan, is_alone))
    yield Text(_little_work_note(plan.context))
    yield Text(_changed_prefixes(plan.context))
    if (block := plan.block) and not _has_lines(plan.context):
        yield Text(f"We know no settings of {plan.context.client.title}, so set these where it lets you.")
    elif block:
        yield Text(f"Put this in {block.where}, beside what is there.{_toml_order(plan.context)}")
        yield Code(block.line)
        yield Text(_testing_note(plan.context, [trial.change for trial in plan.settings]))
    for trial, entry in zip(plan.settings, words, strict=False):
        part = f"Its part is {saving(period, trial.added)}." if len(plan.settings) > 1 else ""
        yield _step(entry, Text(join_text(part, entry.evidence, entry.caveat, _range_note(trial.added))))
    more = " further simulated" if block else " simulated"
    if plan.others:
        yield _group_heading("These keep your models, and need more than a setting.", len(plan.others))
    for trial, entry in zip(plan.others, words, strict=False):
        said = f"It saves a{more} {saving(period, trial.added)}."
        how = f"In {entry.where}:"
        yield _step(entry, Text(join_text(said, entry.evidence, entry.caveat, how)), Code(entry.line))
    yield Text(_starting_context(plan))
    yield from _rejected_changes(plan)
    if plan.experiments:
        heading = "Another model takes other steps, so these are experiments to run first."
        yield _group_heading(heading, len(plan.experiments))
    for trial, entry in zip(plan.experiments, words, strict=False):
        said = f"It may save a{more} {saving(period, trial.added)}, and {steps_break_even(trial.added)}."
        yield _step(
            entry,
            Text(join_text(said, entry.evidence, entry.caveat)),
            *_experiment_steps(plan.context, trial.change, entry),
        )


def check(plans: Sequence[Plan], paths: Sequence[str]) -> list[Block]:
    project, *others = {plan.context.only_project for plan in plans}
    selection = ["--project", last_folder(project)] if project and not others else []
    selection += ["--client", plans[0].context.client.name] if len(plans) == 1 else []
    command = shlex.join(["subagent-lab", "verify", *paths, *selection, "--at", str(dt.date.today())])
    said = "A month after a change, check whether it paid. Give the day on which you made it:"
    needs_paths = not paths and not all(plan.context.configuration.is_own for plan in plans)
    aside = "These commands read this machine's history. For another, add its path." if needs_paths else ""
    return [Text(said), Code(command), Text(aside)]


def notes(plans: Sequence[Plan], coverage: Coverage) -> Iterator[str]:
    yield from coverage.synthetic_notes
    for context in (plan.context for plan in plans):
        title, whole = context.client.title, context.unchanged["total_usd"]
        if unpriced := context.unchanged["unpriced_requests"]:
            yield f"Left out for want of a price: {count_of(unpriced, 'request')} of {title}."
        retired_usd = sum(row["total_usd"] for row in context.spend if context.is_retired(row["model"]))
        if retired_usd / whole >= TIE_SHARE:
            yield f"{percent(retired_usd / whole)} of the bill for {title} is on retired models."
        if context.client.name not in PROFILES:
            yield f"There is no profile of {title}, so it is taken to add no tokens of its own."
    if any(plan.context.configuration.is_unread for plan in plans):
        yield "No settings were read, as the history may not be this machine's. Give yours with --settings."
    yield from filter(None, (plan.context.configuration.note for plan in plans))
    monthly = f"A month is {MONTH_DAYS} days of work like this. " if coverage.period.is_monthly else ""
    yield f"{monthly}Dollars are at API prices; a subscription is billed otherwise."


def _group_heading(heading: str, changes: int) -> Verdict:
    return Verdict(f"{heading} Their savings overlap." if changes > 1 else heading)


def _has_lines(context: AdviceContext) -> bool:
    return bool(context.client.settings or context.client.takes_policy)


def _toml_order(context: AdviceContext) -> str:
    is_toml = context.client.settings and context.client.settings.is_toml
    return " A key with no [table] of its own goes above the file's first one." if is_toml else ""


def _step(entry: Entry, *inside: Block) -> Step:
    return Step(f"{entry.rank}. {entry.change}", list(inside))


def _little_work_note(context: AdviceContext) -> str:
    period, sessions = context.coverage.period, context.coverage.sessions
    if not period.first or (sessions >= FEW_SESSIONS and period.is_monthly):
        return ""
    if period.is_monthly:
        return f"This rests on {count_of(sessions, 'session')}, which is little to judge by."
    span = ", nearly all of whose cost falls within" if period.stray_days else " over"
    work = f"{count_of(sessions, 'session')}{span} {count_of(period.days - period.stray_days, 'day')}"
    return f"This rests on {work}, which is little to judge by, so dollars are for this work and not a month."


def _changed_prefixes(context: AdviceContext) -> str:
    """No setting mends these misses, and every replay keeps them."""
    if (ledger := context.coverage.ledger) is None:
        return ""
    misses = ledger.tables.misses  # without their triggers, which take a while to find
    lost_usd = np.nansum(misses["lost_usd"][misses["cause"] == "prefix changed"])
    if not lost_usd > NOTABLE_MISSES * ledger.bill.total_usd:
        return ""
    lost = ledger.misses[ledger.misses["cause"] == "prefix changed"].groupby("trigger")["lost_usd"].sum()
    trigger = f', most of it after "{lost.idxmax()}"' if lost.idxmax() and lost.max() > lost.sum() / 2 else ""
    amount = f"{format_usd(lost.sum())}, or {percent(lost.sum() / ledger.bill.total_usd)} of the bill"
    return (
        f"Look first at the prompts that changed and so missed the cache. They lost {amount}{trigger}. "
        "The savings here assume that they go on; ledger.misses and cost --misses list them."
    )


def _rejected_changes(plan: Plan) -> Iterator[Block]:
    """The levers that people ask about and, where no setting is advised, the nearest change."""
    context, amount = plan.context, plan.context.coverage.period.amount
    refused = [t for t in plan.trials if t.why_not and not changes_model(context, t.change)]
    levers = [t.change for t in refused if t.change == LONG_BREAK or t.change.role == STRETCH]
    rejected = [
        (Change(one.field, one.value), one.saving_usd, _SOURCES[one.source].format(context.client.title))
        for one in plan.in_force
        if one.saving_usd
    ]
    for n, trial in enumerate(refused):
        row = trial.alone
        if (trial.change in levers or (n == 0 and not plan.settings)) and row["saving_share"] >= TIE_SHARE:
            rejected.append((trial.change, row["saving_usd"], trial.why_not))
    points = [
        f"{title(context, change)}: saves a simulated {amount(saving_usd)}, but {why_not}."
        for change, saving_usd, why_not in rejected
        if not is_too_few_dollars(context, saving_usd)
    ]
    if points:
        yield Step("Not advised, and not counted", [Points(points)])


def _testing_note(context: AdviceContext, changes: list[Change]) -> str:
    if not (settings := context.client.settings):
        return ""
    client = f"{context.client.title} {settings.version}"
    these, them = ("this setting", "it") if len(changes) == 1 else ("these settings", "them")
    if {change.field for change in changes} <= settings.seen_working:
        return f"We have seen {these} work in {client}."
    return f"We read of {these} in {client}, and have not seen {them} work."


def _range_note(row: Row) -> str:
    is_wide = row["saving_high_usd"] - row["saving_low_usd"] > 0.1 * row["saving_usd"]
    return f"The range depends most on {ASSUMPTION_NAMES.get(row['matters_most'])}." if is_wide else ""


def _starting_context(plan: Plan) -> str:
    if not (opening := plan.opening):
        return ""
    settings, amount = plan.context.client.settings, plan.context.coverage.period.amount(opening.saving_usd)
    parts = [f"{what} {format_tokens(tokens)}" for what, tokens in opening.contents.items()]
    return join_text(
        f"The median session starts with {format_tokens(opening.tokens)} tokens of context. Each "
        f"{TRIM_TOKENS:,} that you cut from every agent's instructions or tools saves a simulated {amount}.",
        f"The logs name these parts, in estimated tokens: {list_of(parts)}." if parts else "",
        f"{settings.context_command} lists it all." if settings and settings.context_command else "",
    )


def _experiment_steps(context: AdviceContext, change: Change, entry: Entry) -> Iterator[Block]:
    if entry.task_command:
        yield Text("Write a task from a typical session, and fill in its check and allow:")
        yield Code(entry.task_command)
        yield Text("Then run it both ways. This spends money; --estimate in place of --live says how much:")
        yield Code(entry.test_command)
    elif entry.test_command:
        yield Text("Run a bundled task both ways, which spends money:")
        yield Code(entry.test_command)
    if not _has_lines(context):
        return
    lead = "If it passes" if entry.test_command else "To try it on some of the work"
    tested = "" if change.field == "strategy" else _testing_note(context, [change])
    yield Text(join_text(f"{lead}, put this in {entry.where}.{_toml_order(context)}", tested))
    yield Code(entry.line)
