"""Changes of model. Another model takes other steps, so each is an experiment to run, not a line to paste."""

import math
import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ...catalog.names import is_claude
from ...ledger import MAIN
from ...policy import Policy
from .candidates import Change, ladder
from .context import AdviceContext, Row
from .present import is_left_to_default
from .ranking import Trial, by_control, on_top, order, why_too_little

LEAST_SHARE = 0.02  # of the bill, since an experiment costs money too
REPEATS = 10  # with fewer, noise would hide the saving that a cheaper family is expected to give
BUDGET_FACTOR = 3  # a run may cost this many times what the recorded prompt did
RECENT_PROMPTS = 20
FEWEST_REQUESTS = 5  # for a prompt to be real work
LEAST_RUN_BUDGET_USD = 2
BUNDLED_TASK, BUNDLED_TASK_USD = "three-modules", 1  # emulated on the most expensive model, and rounded up


def without_default_upgrades(context: AdviceContext, trials: list[Trial]) -> list[Trial]:
    why_not = "the newest model of a family comes by default"
    return [
        trial._replace(edit=None, why_not=why_not)
        if trial.edit and _is_default(context, trial.change)
        else trial
        for trial in trials
    ]


def choose_experiments(
    context: AdviceContext, trials: list[Trial], present: Policy, block: Policy, most: int
) -> list[Trial]:
    """For each control, the model that adds most to the block, past what a default upgrade would."""
    best = []
    for values in by_control(trials):
        tried = [one for one in values if one.edit and one.change.fits(block)]
        upgrades = [one.change.on(block) for one in values if tried and _is_default(context, one.change)]
        baseline, default_usd = _with_upgrade(context, block, upgrades)
        rows = context.sweep([one.change.on(block) for one in tried], baseline, ranges=False)
        found = sorted(zip(tried, rows, strict=True), key=lambda pair: order(pair[1]))
        best += [
            _Experiment(trial, row, baseline, default_usd)
            for trial, row in found
            if not why_too_little(context, row, LEAST_SHARE)
        ][:1]
    chosen: list[_Experiment] = []
    for one in sorted(best, key=lambda one: (order(one.central), one.trial.change.role is None)):
        if not any(one.trial.change.excludes(other.trial.change) for other in chosen):
            chosen.append(one)
    return [_with_range(context, one, present, block) for one in chosen[:most]]


class _Experiment(NamedTuple):
    trial: Trial
    central: Row  # against `baseline`
    baseline: Policy  # the block, with any default upgrade that saves
    default_usd: float  # what that upgrade saves


def _with_upgrade(context: AdviceContext, block: Policy, upgrades: list[Policy]) -> tuple[Policy, float]:
    for upgraded, row in zip(upgrades, context.sweep(upgrades, block, ranges=False), strict=True):
        if row["saving_usd"] > 0:
            return upgraded, row["saving_usd"]
    return block, 0.0


def _with_range(context: AdviceContext, experiment: _Experiment, present: Policy, block: Policy) -> Trial:
    """The range is against the block. As a baseline, the upgrade's steps would vary too, and hide it."""
    [trial] = on_top(context, [experiment.trial], block, present)
    added = trial.added | {name: experiment.central[name] for name in ("saving_usd", "saving_share")}
    added |= {name: added[name] - experiment.default_usd for name in ("saving_low_usd", "saving_high_usd")}
    steps = context.break_even_steps(trial.change.on(block), experiment.baseline)
    return trial._replace(added=added | {"default_usd": experiment.default_usd, "break_even_steps": steps})


def _is_default(context: AdviceContext, change: Change) -> bool:
    """Whether this is the family's newest model, and the user would get it without doing anything."""
    usual = context.models_of(change.field, change.role)[:1] if change.field.endswith("model") else []
    if not usual or ladder(context, usual[0])[0].id != change.value:
        return False
    settings, configured = context.client.settings, context.configuration.settings
    is_pinned = configured and change.field == "model" and re.search(r"-\d", configured.model or "")
    follows_newest = settings and settings.picks_newest_model and not is_pinned
    return context.is_retired(usual[0]) or bool(follows_newest and is_left_to_default(context, change.policy))


def trial_commands(context: AdviceContext, change: Change, paths: Sequence[str]) -> tuple[str, str]:
    """The command that writes a task from a session, and the one that runs it on both models.

    Both are empty where the lab cannot run the models. Work that no log stands behind gets a bundled task.
    """
    field, value, role, model = change
    if field == "strategy":
        usual = context.movable(role)["model"].mode()[0]
    else:
        usual = context.models_of(field, role)[0]
    if not is_claude(usual):
        return "", ""
    if field == "strategy" and not model:
        kind = context.movable(role).query("kind != @value")["kind"].mode()[0]
        arms = ["--strategy", "independent" if kind == "workflow" else kind, "--strategy", value]
    else:
        newest, new = ladder(context, usual)[0].id, model or value
        is_replaced = context.is_retired(usual) or _is_default(context, Change(field, newest, role))
        flag = "--model" if field == "model" else "--subagent-model"
        old = newest if is_replaced and new != newest else usual
        # A run that is asked to delegate and does not is not done, and a main model's test needs no subagent.
        arms = ["--strategy", "any" if field == "model" else "independent", flag, old, flag, new]
    settings = context.client.settings
    arms += ["--runner", settings.runner] if settings and settings.runner else []
    arms += ["--repeats", str(REPEATS)]
    session, cost_usd = _typical_session(context, change) or ("", BUNDLED_TASK_USD)
    task = f"task-{re.sub(r'[^0-9A-Za-z]', '', session)[-8:]}.yaml" if session else BUNDLED_TASK
    each = max(math.ceil(BUDGET_FACTOR * cost_usd), LEAST_RUN_BUDGET_USD)
    budget = ["--run-budget-usd", str(each), "--budget-usd", str(each * 2 * REPEATS)]
    return (
        shlex.join(["subagent-lab", "task", session, *paths, "--output", task]) if session else "",
        shlex.join(["subagent-lab", "compare", task, *arms, *budget, "--live"]),
    )


def _typical_session(context: AdviceContext, change: Change) -> tuple[str, float] | None:
    """A recent session whose first prompt gave that agent work, and what the prompt cost: the median one."""
    ledger = context.coverage.ledger
    if ledger is None or not context.is_history:
        return None
    first = ledger.requests[["session", "kind", "role", "cost_usd"]][ledger.requests["prompt"] == 1]
    if change.role:
        moved = first[first["role"] == change.role]
    else:
        moved = first[(first["kind"] == MAIN) == (change.field == "model")]
    counts = moved.groupby("session", sort=False).size()
    counts = counts[[any(ledger.logs.get(session, ())) for session in counts.index.tolist()]]
    folders = ledger.sessions.set_index("session")["project"]
    here = {folder for folder in folders.unique() if os.path.isdir(folder)}  # noqa: PTH112 - never raises
    if (is_here := folders[counts.index].isin(here)).any():  # a task needs its repository
        counts = counts[is_here]
    recent = counts[counts >= min(FEWEST_REQUESTS, counts.max())].index[-RECENT_PROMPTS:]
    costs = first.groupby("session")["cost_usd"].sum()[recent].sort_values()
    return (str(costs.index[len(costs) // 2]), float(costs.iloc[len(costs) // 2])) if len(costs) else None
