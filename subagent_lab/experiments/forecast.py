"""What a live experiment is expected to cost, and what the simulator makes of its results."""

import math
import warnings
from collections import Counter
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .. import launch
from ..catalog import Usage
from ..errors import LabError, LabWarning
from ..ledger import Ledger
from ..ledger.display import counted
from ..ledger.verdict import listed
from ..policy import Policy
from ..runtime import Task
from ..units import MAX_TOKENS, format_tokens, format_usd
from .attempt import Attempt, ledger_of
from .design import Design

STAND_IN_SCRIPT = "reader"

_EARLIER = "measured in its earlier runs"
_SCRIPTED = "emulated with the task's script"
_STAND_IN = "emulated by a stand-in that only reads the files named"


def expected(
    design: Design, attempts: list[Attempt], tasks: dict[str, Task], options: dict[str, Any]
) -> pd.DataFrame:
    """A row for each task and arm that has runs to make. Nothing is spent."""
    earlier: dict[tuple[str, str], list[Attempt]] = {}
    for attempt in attempts:
        if attempt.status == "completed" and design.basis == "measured":
            earlier.setdefault(attempt.cell[:2], []).append(attempt)
    rows, left = [], Counter(cell[:2] for cell in design.unfinished(attempts))
    for task, label in product(design.tasks, design.arms):
        if not (runs := left[task, label]):
            continue
        if known := earlier.get((task, label)):
            ledger, made, basis = ledger_of(known, options["prices"]), len(known), _EARLIER
        else:
            ledger, made = _emulated(tasks[task], Policy.of(design.arms[label]), design, options), 1
            basis = _SCRIPTED if tasks[task].script else _STAND_IN
        usd = math.nan if ledger.unpriced_requests else ledger.cost_usd / made
        tokens = int(ledger.requests[list(Usage._fields)].to_numpy().sum()) // made
        rows.append((task, label, runs, usd, usd * runs, tokens * runs, basis))
    return pd.DataFrame(rows, columns=["task", "label", "runs", "run_usd", "cost_usd", "tokens", "basis"])


def _emulated(task: Task, policy: Policy, design: Design, options: dict[str, Any]) -> Ledger:
    rehearsal = replace(task, script=task.script or STAND_IN_SCRIPT, check=None)
    tokens = None if design.share.tokens is None else MAX_TOKENS  # lets a model without a price run
    with launch.run(rehearsal, policy, budget_tokens=tokens, **options) as run:
        return run.ledger


def notice(estimate: pd.DataFrame, design: Design, spent_usd: float) -> str:
    """What is said before any money is spent."""
    usd, limit = float(estimate["cost_usd"].sum(skipna=False)), design.budget.usd or 0
    amount = f"use about {format_tokens(estimate['tokens'].sum())} tokens (unpriced)"
    amount = amount if math.isnan(usd) else f"cost about {format_usd(usd)}"
    sources = set(estimate["basis"])
    caution = "" if sources == {_EARLIER} else " A real model may take several times that."
    budget = f"{format_usd(limit)} in all" + (
        f", of which {format_usd(spent_usd)} is spent" if spent_usd else ""
    )
    if design.budget.tokens is not None:
        budget += f", and {format_tokens(design.budget.tokens)} tokens"
    dearest, share = estimate["run_usd"].max(), design.share.usd or 0
    tight = " That is likely to stop runs early." if usd + spent_usd > limit or dearest > share else ""
    return (
        f"{counted(int(estimate['runs'].sum()), 'live run')}, expected to {amount}, "
        f"as {listed(sorted(sources))}.{caution} The budget is {budget}, "
        f"and at most {format_usd(share)} for one run.{tight}"
    )


def predicted(runs: pd.DataFrame, ledger: Ledger, policies: dict[str, Policy]) -> pd.DataFrame:
    """One arm's recorded work, replayed under every arm's policy.

    An inline run does not show where its subtasks begin, so the work comes from an arm that delegated.
    """
    done = runs[(runs["status"] == "completed") & runs["cost_usd"].notna()]
    whole = [
        label for label, own in done.groupby("label", sort=False) if set(own["task"]) == set(runs["task"])
    ]
    delegated = [label for label in whole if done.loc[done["label"] == label, "subagents"].any()]
    source = min(delegated or whole, key=lambda label: len(policies[str(label)].to_dict()), default=None)
    table = pd.DataFrame({"predicted_usd": math.nan, "predicted_from": source}, index=list(policies))
    if source is None:
        return table
    labels = [label for label, policy in policies.items() if _overrides(policy, policies[str(source)])]
    costs = [
        _replayed(ledger.select(session=list(own["session"])), [policies[label] for label in labels])
        / len(own)
        for _, own in done[done["label"] == source].groupby("task")
    ]
    table.loc[labels, "predicted_usd"] = np.mean(costs, axis=0)
    return table


def _overrides(policy: Policy, recorded: Policy) -> bool:
    """A replay keeps what a policy leaves unset as it was recorded, which is not how that arm ran."""
    unused = {"subagent_model"} if policy.strategy in ("inline", "fork") else set()
    return not recorded.to_dict().keys() - policy.to_dict().keys() - unused


def _replayed(work: Ledger, policies: list[Policy]) -> np.ndarray:
    from ..simulation import sweep  # compiles on first use

    day = work.requests["prices_on"].fillna(work.requests["time"]).max()

    def cost(policy: Policy) -> float:
        try:
            return float(sweep(work, [policy], prices_on=day)["cost_usd"].iloc[0])
        except LabError:  # such as a model without a price, which is no reason to withhold the results
            return math.nan

    with warnings.catch_warnings(action="ignore", category=LabWarning):  # of choices that change nothing
        return np.array([cost(policy) for policy in policies])
