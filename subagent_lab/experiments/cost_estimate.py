"""What a live experiment is expected to cost, and what its budget can show."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..catalog import Usage
from ..errors import LabError
from ..inputs import MAX_TOKENS
from ..ledger import Ledger
from ..policy import Policy
from ..text.display import Displayable
from ..text.document import Document, Text, frame_table
from ..text.words import count_of, format_tokens, format_usd, join_text, list_of, quoted_name
from ..workspace.task import Task
from .arm_statistics import level_for
from .attempt import Attempt, Money, ledger_of, total
from .design import Design
from .intervals import detectable_share
from .runners import RUNNERS

STAND_IN_SCRIPT = "reader"
ASSUMED_VARIATION = 0.3  # a guess at a run's standard deviation over its mean, until runs have shown it
FEWEST_PAIRS = 5  # to measure that variation from
MOST_ROWS = 60

EMULATED_STORE = "The store holds emulated runs, which do not count: live runs need a store of their own."

_EARLIER = "measured in its earlier runs"
_SCRIPTED = "emulated with the task's script"
_STAND_IN = "emulated by a stand-in that only reads the files named"


class Estimate(Displayable, pd.DataFrame):
    """A row for each task and arm that has runs to make. A part of it is a plain frame."""

    @property
    def total_usd(self) -> float:
        """NaN if any run is on a model without a price."""
        return float(self["cost_usd"].sum(skipna=False))

    @property
    def detectable_share(self) -> float:
        """The smallest saving that the runs within the budget would show, four times in five. NaN if none."""
        return float(self.attrs["detectable_share"])

    @property
    def headline(self) -> str:
        if self.empty:
            return "Every run has been made, so there is nothing more to pay."
        amount = f"cost about {format_usd(self.total_usd)}"
        if math.isnan(self.total_usd):
            amount = f"use about {format_tokens(self['tokens'].sum())} tokens (unpriced)"
        runs, sources = count_of(int(self["runs"].sum()), "live run"), sorted(set(self["basis"]))
        caution = "" if sources == [_EARLIER] else "A real model may take several times that."
        expected = f"{runs}, expected to {amount}, as {list_of(sources)}."
        return join_text(expected, caution, *self.attrs["remarks"])

    def require_enough_budget(self) -> None:
        if self["cut_short"].any() or self.attrs["cannot_finish"]:
            raise LabError(f"The budget is too small, so nothing was run. {self.headline}")

    def document(self) -> Document:
        more = f"And {len(self) - MOST_ROWS:,} more rows." if len(self) > MOST_ROWS else ""
        rows = pd.DataFrame(self).head(MOST_ROWS).drop(columns="basis")
        tables = [] if self.empty else [frame_table(rows)]
        return Document([*tables, Text(more), Text(self.headline)])


def estimate_of(
    design: Design, attempts: list[Attempt], tasks: dict[str, Task], options: dict[str, Any], note: str = ""
) -> Estimate:
    """Earlier runs count however they ended: those that used up their share are the most expensive."""
    final = [attempt for attempt in attempts if attempt.is_final(design.share)]
    earlier: dict[tuple[str, str], list[Attempt]] = {}
    for attempt in final:
        earlier.setdefault(attempt.cell[:2], []).append(attempt)
    ledgers, arms = [], []
    rows, left = [], Counter(cell[:2] for cell in design.unfinished_cells(attempts))
    for task, label in product(design.tasks, design.arms):
        if not (runs := left[task, label]):
            continue
        arms.append((tasks[task], Policy.of(design.arms[label])))
        if known := earlier.get((task, label)):
            ledger, made, basis = ledger_of(known, options["prices"]), len(known), _EARLIER
            is_cut = all(one.status == "budget" for one in known)
        else:
            ledger, is_cut = _emulate_run(*arms[-1], design, options)
            made, basis = 1, _SCRIPTED if tasks[task].script else _STAND_IN
        ledgers.append(ledger)
        usd = math.nan if ledger.unpriced_requests else ledger.bill.total_usd / made
        tokens = int(ledger.requests[list(Usage._fields)].to_numpy().sum()) // made
        is_cut = is_cut or Money(np.nan_to_num(usd), tokens).exceeds(design.share)
        rows.append((task, label, runs, usd, usd * runs, tokens * runs, basis, is_cut))
    columns = ["task", "label", "runs", "run_usd", "cost_usd", "tokens", "basis", "cut_short"]
    estimate = Estimate(rows, columns=columns)
    spent = total(attempt.charged for attempt in attempts)
    affordable = _affordable_runs(estimate, design, spent)
    share, detection = _detection(estimate, design, final, affordable)
    limits = _cut_short(estimate, design) or join_text(_unaffordable(estimate, affordable), detection)
    options = options | {"budget_tokens": design.share.tokens}
    over = RUNNERS[design.runner].overshoot(Ledger.concat(ledgers), arms, **options) if arms else ""
    estimate.attrs = {
        "detectable_share": share,
        # An experiment that has begun may use up what is left, since it cannot be made smaller.
        "cannot_finish": not final and affordable < estimate["runs"].sum(),
        "remarks": [_budget(design, spent), over, limits, note],
    }
    return estimate


def _emulate_run(task: Task, policy: Policy, design: Design, options: dict[str, Any]) -> tuple[Ledger, bool]:
    """A whole emulated run, and whether a run's share of the budget would have stopped it."""
    scripted = replace(task, script=task.script or STAND_IN_SCRIPT, check=None)

    def emulate(limit: Money) -> tuple[Ledger, bool]:
        limits = {"budget_usd": limit.usd, "budget_tokens": limit.tokens, "session": "estimate"}
        start = RUNNERS[design.runner].prepare(scripted, policy, live=False, **options | limits)
        with closing(start()) as run:
            return run.wait().ledger, run.status == "budget"

    ledger, is_cut = emulate(design.share)
    tokens = None if design.share.tokens is None else MAX_TOKENS  # lets a model without a price run
    if is_cut:
        ledger, _ = emulate(Money(None, tokens))
    return ledger, is_cut


def _budget(design: Design, spent: Money) -> str:
    budget = f"{format_usd(design.budget.usd or 0)} in all"
    if spent.usd:
        budget += f", of which {format_usd(spent.usd)} is spent"
    if design.budget.tokens is not None:
        budget += f", and {format_tokens(design.budget.tokens)} tokens"
    return f"The budget is {budget}, and at most {format_usd(design.share.usd or 0)} for one run."


def _cut_short(estimate: Estimate, design: Design) -> str:
    if (cut := estimate[estimate["cut_short"].astype(bool)]).empty:
        return ""
    worst = cut.sort_values(["run_usd", "tokens"]).iloc[-1]
    size = f"{format_tokens(worst['tokens'] / worst['runs'])} tokens"
    size = size if math.isnan(worst["run_usd"]) else f"{format_usd(worst['run_usd'])} and {size}"
    tokens = "" if design.share.tokens is None else ", or budget_tokens (--budget-tokens)"
    return (
        f"That would cut {count_of(int(cut['runs'].sum()), 'run')} short, and such runs decide nothing: "
        f"{quoted_name(worst['label'])} needs about {size} on {quoted_name(worst['task'])}, and room for one "
        f"more request. Raise budget_usd (--budget-usd) or run_budget_usd (--run-budget-usd){tokens}."
    )


def _affordable_runs(estimate: Estimate, design: Design, spent: Money) -> int:
    needs = (estimate["cost_usd"].sum(), estimate["tokens"].sum())
    shares = [
        max(limit - (used or 0), 0) / need
        for limit, used, need in zip(design.budget, spent, needs, strict=True)
        if limit is not None and need
    ]
    return int(min([1, *shares]) * estimate["runs"].sum() + 1e-9)


def _unaffordable(estimate: Estimate, affordable: int) -> str:
    if affordable >= estimate["runs"].sum():
        return ""
    return f"That pays for only about {affordable:,} of the runs. Raise the budget, or plan fewer runs."


def _detection(
    estimate: Estimate, design: Design, final: list[Attempt], affordable: int
) -> tuple[float, str]:
    if len(design.arms) < 2 or estimate.empty:
        return math.nan, ""
    made = pd.DataFrame(
        [(*one.cell, one.spent_usd) for one in final], columns=["task", "label", "repeat", "usd"]
    )
    variation, source = _variation(made)
    costs = estimate.groupby("task")["run_usd"].mean().combine_first(made.groupby("task")["usd"].mean())
    sizes = costs.reindex(list(design.tasks)).to_numpy(float)
    sizes = sizes if (sizes > 0).all() else np.ones(len(sizes))
    each = (len(final) + affordable) // len(design.arms)  # runs go task by task, one repeat at a time
    if len(sizes) == 1:
        sizes, unit = sizes.repeat(each), "repeat"
    else:
        sizes, unit, variation = sizes[:each], "task", variation / math.sqrt(max(each // len(sizes), 1))
    share = detectable_share(sizes, variation, level_for(len(design.arms)))
    if math.isnan(share):
        return share, f"With {count_of(len(sizes), unit)}, it is unlikely to detect any difference in cost."
    return (
        share,
        f"With {count_of(len(sizes), unit)}, it can detect a saving of about {share:.0%} or more, {source}.",
    )


def _variation(made: pd.DataFrame) -> tuple[float, str]:
    """How much a task's cost varies from run to run, judged by how the ratios between arms vary."""
    paid = made[made["usd"] > 0].astype({"usd": float})
    costs = paid.pivot_table("usd", ["task", "repeat"], "label").dropna().to_numpy()
    if len(costs) < FEWEST_PAIRS or costs.shape[1] < 2:
        return (
            ASSUMED_VARIATION,
            f"assuming that a task's cost varies by {ASSUMED_VARIATION:.0%} between runs",
        )
    variation = math.sqrt(np.expm1(np.log(costs[:, 1:] / costs[:, :1]).var(0, ddof=1).mean() / 2))
    return variation, f"as a task's cost varied by {variation:.0%} between the earlier runs"
