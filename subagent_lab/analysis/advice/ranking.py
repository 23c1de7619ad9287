"""Which changes that keep the models are sure to save, and which of them go into one block of settings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...policy import Policy
from ...simulation.studies.result import matters_most
from ...text.ranking import TIE_SHARE
from .candidates import Change, changes_model
from .context import AdviceContext, Row
from .coverage import FEWEST_DAYS
from .edits import SETTING, AlreadySetError, Edit, NoControlError, edit_for
from .present import InForce

LEAST_USD = 1  # over a history of a week or more


class Trial(NamedTuple):
    """One change. `alone` is against the present set-up, and `added` on top of the advised settings."""

    context: AdviceContext
    change: Change
    alone: Row
    edit: Edit | None = None
    why_not: str = ""
    added: Row = {}  # noqa: RUF012 - empty until it is judged on top of others
    on_top_of: Policy = Policy()
    lacks_line: bool = False  # it would save, but the client cannot be told to do it


def evaluate(
    context: AdviceContext, changes: Iterable[Change], present: Policy, in_force: Iterable[InForce] = ()
) -> list[Trial]:
    """Every change alone, the greatest saving first. Only those that save get a range."""
    changes = [change for change in changes if change.fits(present)]
    made = {Change(one.field, one.value) for one in in_force}
    central = context.sweep([change.on(present) for change in changes], present, ranges=False)
    rows = dict(zip(changes, central, strict=True))
    saving = [change for change, row in rows.items() if not why_too_little(context, row)]
    rows |= zip(saving, context.sweep([change.on(present) for change in saving], present), strict=True)
    trials = [
        Trial(context, change, row, why_not="it is in force already")
        if change in made
        else _judge(context, change, row)
        for change, row in rows.items()
    ]
    return sorted(trials, key=lambda trial: order(trial.alone))


def choose_settings(
    context: AdviceContext, trials: list[Trial], present: Policy, top: int | None
) -> list[Trial]:
    """The best value of each control, judged on top of those that were taken before it."""
    judged: list[Trial] = []
    for values in by_control(trial for trial in trials if trial.edit and trial.edit.kind == SETTING):
        if len(taken := to_advise(judged)) != top:
            judged.append(_best_on_top(context, values, combine(present, taken), present))
    return judged


def choose_others(context: AdviceContext, trials: list[Trial], present: Policy, block: Policy) -> list[Trial]:
    """The same for changes that no settings file holds. Each is judged on top of the block alone."""
    others = by_control(trial for trial in trials if trial.edit and trial.edit.kind != SETTING)
    return [_best_on_top(context, values, block, present) for values in others]


def to_advise(judged: Iterable[Trial]) -> list[Trial]:
    return [trial for trial in judged if not trial.why_not]


def by_control(trials: Iterable[Trial]) -> list[list[Trial]]:
    controls: dict[object, list[Trial]] = {}
    for trial in trials:
        controls.setdefault(trial.change.control, []).append(trial)
    return list(controls.values())


def combine(policy: Policy, trials: Iterable[Trial]) -> Policy:
    for trial in trials:
        policy = trial.change.on(policy)
    return policy


def on_top(context: AdviceContext, trials: list[Trial], before: Policy, present: Policy) -> list[Trial]:
    """The trials with what they add to `before`, the most first."""
    policies = [trial.change.on(before) for trial in trials]
    added = [trial.alone for trial in trials] if before == present else context.sweep(policies, before)
    found = [trial._replace(added=row, on_top_of=before) for trial, row in zip(trials, added, strict=True)]
    return sorted(found, key=lambda trial: order(trial.added))


def order(row: Row) -> float:
    return float(np.nan_to_num(-round(row["saving_usd"], 9), nan=np.inf))


def why_too_little(context: AdviceContext, row: Row, least_share: float = TIE_SHARE) -> str:
    if not row["feasible"]:
        return "it is infeasible"
    if np.isnan(row["saving_usd"]):
        return "it moves work to or from a model without a price"
    if row["saving_share"] <= -TIE_SHARE:
        return "it costs more"
    if row["saving_share"] < least_share:
        return f"it changes the bill by less than {least_share:.1%}"
    return f"that is under ${LEAST_USD} in all" if is_too_few_dollars(context, row["saving_usd"]) else ""


def is_too_few_dollars(context: AdviceContext, saving_usd: float) -> bool:
    return saving_usd < LEAST_USD and context.coverage.period.days >= FEWEST_DAYS


def _why_unsure(row: Row) -> str:
    if np.isnan(row["saving_low_usd"]):
        return "it is infeasible in part of the range"
    return "" if row["saving_low_usd"] > 0 else f"it loses in part of the range{matters_most(row)}"


def _judge(context: AdviceContext, change: Change, row: Row) -> Trial:
    """A change of model need not be sure, since it is advised as an experiment."""
    why_not = why_too_little(context, row)
    if not why_not and not changes_model(context, change):
        why_not = _why_unsure(row)
    if why_not:
        return Trial(context, change, row, why_not=why_not)
    try:
        return Trial(context, change, row, edit_for(context, change))
    except NoControlError as error:
        return Trial(
            context, change, row, why_not=str(error), lacks_line=not isinstance(error, AlreadySetError)
        )


def _best_on_top(context: AdviceContext, values: list[Trial], before: Policy, present: Policy) -> Trial:
    """The value that surely adds most. If none does, the nearest, with why not."""
    refused = []
    for trial in on_top(context, values, before, present):
        why_not = why_too_little(context, trial.added) or _why_unsure(trial.added)
        if not why_not and _line_holds(context, trial.change, before):
            return trial
        why_not = why_not or "more agents would need the subagents' window"
        refused.append(trial._replace(why_not=f"on top of the settings {why_not}"))
    return refused[0]


def _line_holds(context: AdviceContext, change: Change, before: Policy) -> bool:
    """A policy's subagent window is for every subagent, but the line goes in the files of only some."""
    if change.field != "subagent_compact_window" or not context.client.settings:
        return True
    edited = context.roles_with_other_compactions(Policy(), change.policy)
    return set(context.roles_with_other_compactions(before, change.on(before))) <= set(edited)
