"""From a history to advice for each of its clients."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...catalog import Day, Prices
from ...clients import profile_of
from ...errors import LabError
from ...inputs import whole_number
from ...ledger.days import Moment, Zone
from ...simulation.assumptions import Assumed
from ...simulation.from_ledger import nothing_to_replay
from ...text.document import Block, Section
from ...text.words import join_text
from . import message, text
from .configuration import GivenSettings, read_configuration
from .context import AdviceContext, CachingStudy, Row
from .coverage import Coverage, coverage_of
from .experiments import trial_commands
from .plan import Plan, plan_for
from .result import COLUMNS, Advice

ENDS = ("_usd", "_low_usd", "_high_usd")


def advise(
    source: Any,
    *,
    days: int | str | None = "all",
    since: Moment = None,
    until: Moment = None,
    tz: Zone = None,
    top: int | None = None,
    keep_models: bool = False,
    settings: GivenSettings = None,
    paths: Sequence[str] = (),
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> Advice:
    """For each client: a block of settings that keeps its models, other changes, and models worth a test.

    It covers the whole history, unless `days`, `since` or `until` narrow it. `top` keeps each client's first
    changes, and `keep_models` leaves out the experiments. This machine's settings are read if the history is
    its own; `settings` can also be True, False, a file or a mapping. The printed commands name `paths`.

    A window or cache lifetime is in force, and so gets no credit, if your settings have it, your three latest
    sessions show it, or the present client has it by default. If a switch such as `FORCE_PROMPT_CACHING_5M`
    would override a line, the block turns it off. Advice on one project goes into that project's file.

    Another model is listed if it is expected to save 2% of the bill, even if its range includes a loss.
    Advice goes down only one family, and never sends the main agent to the cheapest. Where a model needs
    30-day data retention and an equally priced one does not, it names that one. For other providers, it tries
    cheaper models that you already use.
    """
    top = None if top is None else whole_number(top, "top")
    coverage = coverage_of(source, days, since, until, tz)
    contexts, left_out = client_contexts(coverage, settings, assumptions, prices, prices_on)
    plans = [plan_for(context, top, keep_models) for context in contexts]
    is_alone = len(plans) == 1 and not left_out
    rows: list[Row] = []
    body: list[Block] = []
    for plan in plans:
        own = list(_rows(plan, len(rows) + 1, paths))
        rows += own
        entries = [message.Entry(*(row[name] for name in message.Entry._fields)) for row in own]
        blocks = list(message.blocks(plan, entries, is_alone))
        body += blocks if is_alone else [Section(message.client_heading(plan.context), blocks)]

    advice = Advice(pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS))
    advice.headline = join_text(message.headline(coverage, contexts), *left_out)
    advice.verdict = message.verdict(plans[0], True) if is_alone else message.overall_verdict(plans)
    is_history = any(plan.context.is_history for plan in plans)
    advice.body = body + (message.check(plans, paths) if rows and is_history else [])
    advice.notes = tuple(message.notes(plans, coverage))
    advice.baseline_usd = sum(context.unchanged["total_usd"] for context in contexts)
    advice.recorded_usd = coverage.ledger.cost_usd if coverage.ledger else None
    advice.months = coverage.period.months
    advice.considered = pd.DataFrame([row for plan in plans for row in _trial_rows(plan)])
    advice.present_policy, advice.combined_policy = plans[0].present, plans[0].policy
    advice.settings_by_client = {
        plan.context.client.name: (plan.block and plan.block.entries) or {} for plan in plans
    }
    advice.settings = next(iter(advice.settings_by_client.values()))
    advice.trim_opening_usd = sum(plan.opening.saving_usd for plan in plans if plan.opening)
    return advice


def client_contexts(
    coverage: Coverage,
    settings: GivenSettings,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> tuple[list[AdviceContext], list[str]]:
    """The clients whose work can be replayed at a price, and a sentence on each of the others."""
    contexts: list[AdviceContext] = []
    reasons = {}
    for name, part in coverage.by_client().items():
        title = profile_of(name).title
        if part.ledger and (reason := nothing_to_replay(part.ledger)):
            reasons[title] = reason
            continue
        study = CachingStudy(part.work, assumptions=assumptions, prices=prices, prices_on=prices_on)
        # A file that was given is one client's, and is taken for the most expensive one's.
        given = settings if isinstance(settings, bool | None) or not contexts else False
        context = AdviceContext(
            part, study, read_configuration(study.client, part.ledger, given, study.catalog)
        )
        if context.unchanged["total_usd"] > 0:
            contexts.append(context)
        else:
            hint = " Give their prices with prices= or --prices." if context.unchanged["feasible"] else ""
            reasons[title] = f"This work has no cost to compare with. {context.unchanged['reason']}{hint}"
    if not contexts:
        raise LabError(next(iter(reasons.values())))
    return contexts, [f"There is no advice for {title}. {reason}" for title, reason in reasons.items()]


def _rows(plan: Plan, first_rank: int, paths: Sequence[str]) -> Iterator[Row]:
    period, declared = plan.context.coverage.period, plan.context.client.settings
    present_tokens = plan.context.sweep([plan.present], plan.present, ranges=False)[0]["tokens"]
    for n, trial in enumerate([*plan.settings, *plan.others, *plan.experiments]):
        context, change, alone, added = trial.context, trial.change, trial.alone, trial.added
        assert trial.edit
        is_experiment = n >= len(plan.settings) + len(plan.others)
        task_command, test_command = trial_commands(context, change, paths) if is_experiment else ("", "")
        together = plan.together[n] if n < len(plan.settings) else {}
        yield {
            "rank": first_rank + n,
            "client": context.client.name,
            "kind": "experiment" if is_experiment else trial.edit.kind,
            "change": text.title(context, change),
            **{f"monthly{end}": added[f"saving{end}"] / period.months for end in ENDS},
            **{f"added{end}": added[f"saving{end}"] for end in ENDS},
            **{f"saving{end}": alone[f"saving{end}"] for end in (*ENDS, "_share")},
            **{f"together{end}": together.get(f"saving{end}", np.nan) for end in ENDS},
            "break_even_steps": added.get("break_even_steps", np.nan),
            "matters_most": added["matters_most"],
            "basis": "simulated",
            "saving_tokens": present_tokens - alone["tokens"],
            "where": trial.edit.where,
            "line": trial.edit.line,
            "seen_working": bool(declared and change.field in declared.seen_working),
            "evidence": text.evidence(context, trial),
            "caveat": text.caveat(context, trial),
            "task_command": task_command,
            "test_command": test_command,
            "changes_model": is_experiment,
            "combined": bool(together),
            "policy": change.policy,
            "since": str(period.first or ""),
            "until": str(period.last or ""),
        }


def _trial_rows(plan: Plan) -> Iterator[Row]:
    advised = {trial.change for trial in (*plan.settings, *plan.others, *plan.experiments)}
    for trial in plan.trials:
        why_not = trial.why_not or "another change is advised in its place, or it adds too little"
        yield {
            "client": plan.context.client.name,
            "change": text.title(plan.context, trial.change),
            **{f"saving{end}": trial.alone.get(f"saving{end}", np.nan) for end in ENDS},
            "why_not": "" if trial.change in advised else why_not,
            "policy": trial.change.policy,
        }
