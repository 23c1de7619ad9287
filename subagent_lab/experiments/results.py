"""The figures of an experiment, finished or not."""

from functools import cached_property
from typing import Any

import pandas as pd
from msgspec.structs import replace

from ..catalog import Catalog
from ..ledger import Ledger
from ..policy import Policy
from ..simulation.assumptions import Assumed, Assumptions
from ..text.ranking import MOST_NAMED
from ..text.words import count_of, format_usd, join_text, list_of, quoted_name
from .arm_statistics import arm_table, arms_of, difference_table
from .attempt import Attempt, Cell, ledger_of, total
from .design import Design
from .run_table import run_table
from .sensitivity import rereading_margin
from .simulator_check import predict_costs
from .store import Store
from .winner import Finding, describe_failures, judge


class Results:
    """All that a `Comparison` holds, apart from the ways to open and show it."""

    def __init__(
        self, design: Design, attempts: list[Attempt], catalog: Catalog, store: Store | None, reason: str = ""
    ) -> None:
        self._design, self._catalog, self._reason = design, catalog, reason
        self._attempts = sorted(attempts, key=lambda attempt: attempt.order)
        self._results = design.results(attempts)
        self._store, self.store = store, store.folder if store and store.kept else None
        self.name, self.basis, self.baseline = design.name, design.basis, design.baseline
        self.tasks, self.repeats, self.budget_usd = list(design.tasks), design.repeats, design.budget.usd
        self.runner, self.unit = design.runner, design.unit
        self.policies = {label: Policy.of(fields) for label, fields in design.arms.items()}

    @cached_property
    def ledger(self) -> Ledger:
        """Everything that was billed, with a session for each attempt, those cut off included."""
        return ledger_of(self._attempts, self._catalog)

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """`runs`, and the attempts that were cut off and run again, in the order in which they began."""
        return run_table(self._attempts, self.ledger, self._design)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each task, arm and repeat that has begun, however it ended.

        `cost_usd` includes `unlogged_usd`, the estimated spend that the logs lack.
        """
        places = {label: place for place, label in enumerate(self.policies)}
        rows = self.attempts[self.attempts["session"].isin([one.session for one in self._results.values()])]
        rows = rows.sort_values(
            ["task", "label", "repeat"], key=lambda by: by.map(places) if by.name == "label" else by
        )
        own = rows[_counts_for_its_arm(rows)]
        # An arm that has yet to reach an expensive task would pass for a cheap one.
        is_shared = own.groupby("task")["label"].transform("nunique") == own["label"].nunique()
        in_summary = rows.index.isin(own.index[is_shared | (not is_shared.any())])
        return rows.assign(in_summary=in_summary).reset_index(drop=True)

    @cached_property
    def summarized(self) -> pd.DataFrame:
        """The runs that the summary rests on."""
        return self.runs[self.runs["in_summary"]]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each arm, indexed by its label.

        Success rates and costs per success count only the tasks that have a check: the `checked_runs`.
        """
        arms = _arm_table(self.summarized, self._design)
        if self.basis == "measured":
            arms = arms.join(predict_costs(self.runs, self.ledger, self.policies, None))
        return arms

    @cached_property
    def by_task(self) -> pd.DataFrame:
        """The summary of each task by itself, indexed by task and label."""
        runs = self.runs[_counts_for_its_arm(self.runs)]
        rows = runs.groupby("task").indices
        tables = {
            name: _arm_table(runs.iloc[rows.get(name, [])], replace(self._design, tasks={name: task}))
            for name, task in self._design.tasks.items()
        }
        return pd.concat(tables, names=["task"])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each other arm's cost minus the baseline's: by task, or by repeat if there is one task."""
        return difference_table(arms_of(self.summarized, self._design), self._design)

    def predicted(self, assumptions: Assumed = None) -> pd.DataFrame:
        """What the simulator expects each arm to cost, given one arm's work, beside what it did cost."""
        given = Assumptions.of(assumptions)
        if self.basis == "emulated":  # a script takes the same steps on any model
            given = given.over(Assumptions(steps=1))
        costs = _arm_table(self.summarized, self._design)[["cost_usd"]]
        return costs.join(predict_costs(self.runs, self.ledger, self.policies, given))

    @cached_property
    def models(self) -> dict[str, list[str]]:
        """The models that each arm ran on. An agent file can choose one that its label does not show."""
        used = self.ledger.requests[["session", "model"]].merge(self.runs[["session", "label"]])
        return {str(label): sorted(set(own["model"])) for label, own in used.groupby("label")}

    @property
    def verdict(self) -> str:
        """The finding in words, after any runs that are not done."""
        return join_text(self.not_done, self.finding)

    @property
    def finding(self) -> str:
        """Which arm won and why, and whether it ran on other models than the rest."""
        winner, text = self._finding
        text = join_text(text, self.unchecked)
        own = self.models.get(winner or "")
        others = [label for label in self.policies if self.models.get(label, own) != own]
        if not (own and others):
            return text
        theirs = sorted({model for label in others for model in self.models[label]})
        return (
            f"{text} The models differ: {quoted_name(winner)} ran on {list_of(own)}, and "
            f"{list_of(others, most=MOST_NAMED)} on {list_of(theirs, most=MOST_NAMED)}."
        )

    @property
    def unchecked(self) -> str:
        """What the result cannot say because tasks have no check. Empty if that changes nothing."""
        lacking = sum(not task.checked for task in self._design.tasks.values())
        if 0 < lacking < len(self.tasks):
            return (
                f"No check judged {lacking:,} of the {len(self.tasks):,} tasks, so success rates and costs "
                "per success leave those out."
            )
        if lacking and self.basis == "measured":
            return "No check judged the work, so this compares cost alone, not quality."
        return ""

    @cached_property
    def not_done(self) -> str:
        """Which runs ended without a result, or have still to be made. Empty if there are none."""
        runs = self.runs
        own = runs[runs["finished"] | (runs["status"] == "failed")]
        left = f"Not finished: {count_of(self.remaining, 'run')}." if self.remaining else ""
        if faults := int((runs["status"] == "fault").sum()):
            left += (
                f" The account, network or disk failed in {faults:,} of them, which counts against no arm."
            )
        not_done = "" if own["done"].all() else f"Not done: {describe_failures(own, ~own['done'])}."
        return join_text(not_done, left)

    @property
    def winner(self) -> str | None:
        """The winning arm's label; None if the arms tie, cannot be told apart, or all failed."""
        return self._finding.winner

    @property
    def answers(self) -> dict[Cell, str]:
        """Each run's final answer, by (task, label, repeat)."""
        return {cell: attempt.answer for cell, attempt in self._results.items()}

    @cached_property
    def remaining(self) -> int:
        """The runs that resuming would make."""
        return len(self._design.unfinished_cells(self._attempts))

    @property
    def charged_usd(self) -> float:
        """What counts against the budget: the ledger, and the most that cut-off runs can have cost."""
        return total(attempt.charged for attempt in self._attempts).usd or 0.0

    @property
    def assumes(self) -> list[str]:
        """What the scripts of an emulated experiment assume about the model."""
        return list(dict.fromkeys(task.assumes for task in self._design.tasks.values() if task.assumes))

    @cached_property
    def rereading(self) -> str:
        """For an emulated experiment, how much more or less rereading would change the winner."""
        if self.basis != "emulated" or self.summary["cost_bound"].any():
            return ""
        share = self.summary["successes"] / self.summary["runs"]
        best = self.summary[(share == share.max()) & (share > 0)]
        return rereading_margin(best, self.summarized, self.ledger, self._design)

    @property
    def provenance(self) -> dict[str, Any]:
        """What a reader needs to repeat it."""
        versions = {tuple(attempt.versions.items()): None for attempt in self._attempts if attempt.versions}
        return {
            "runner": self.runner,
            "seed": self._design.seed,
            "share_cache": self._design.share_cache,
            "versions": [dict(one) for one in versions],
            "models": sorted(self.ledger.requests["model"].unique()),
            "price_source": self._catalog.source,
            "prices_on": self._design.prices_on,
            "prices": {name: price for attempt in self._attempts for name, price in attempt.prices.items()},
        }

    @cached_property
    def notes(self) -> list[str]:
        """What is unfinished or was cut off, why runs failed, and what the runs themselves noted."""
        failed = self.runs[self.runs["reason"] != ""].drop_duplicates(["label", "status"])
        reasons = [f"{list_of(own['label'])}: {why}" for why, own in failed.groupby("reason", sort=False)]
        said = ("Emulated:", *self.assumes)
        noted = [note for one in self._results.values() for note in one.notes if not note.startswith(said)]
        notes = [
            self._on_unfinished(),
            self._on_cut_off(),
            *reasons,
            self._on_budget(),
            *self._design.notes,
            *noted,
        ]
        return list(dict.fromkeys(filter(None, notes)))

    @cached_property
    def _finding(self) -> Finding:
        return judge(self.summarized, self._design)

    def _on_unfinished(self) -> str:
        if not self.remaining:
            return ""
        left = f"{self.remaining:,} of {count_of(len(self._design.cells()), 'run')} did not finish."
        resume = "To resume, run it again with the same store." if self.store else ""
        return f"{self._reason} {left} {resume}".strip()

    def _on_budget(self) -> str:
        if not (self.runs["finished"] & (self.runs["status"] == "budget")).any():
            return ""
        return "Each run gets a share of the budget. To give it more, raise the budget or the run budget."

    def _on_cut_off(self) -> str:
        cut = self.attempts[~self.attempts["finished"] | ~self.attempts["session"].isin(self.runs["session"])]
        if not cut["charged_usd"].sum():
            return ""
        logged = (cut["cost_usd"] - cut["unlogged_usd"]).sum()
        said = f"{count_of(len(cut), 'attempt')} cut off, with {format_usd(logged)} logged."
        if self._design.budget.usd is None:
            return said
        return (
            f"{said} The budget is charged {format_usd(cut['charged_usd'].sum())}, since a request that was "
            "cut off counts as the most that it could have cost."
        )


def _arm_table(runs: pd.DataFrame, design: Design) -> pd.DataFrame:
    return arm_table(arms_of(runs, design), design)


def _counts_for_its_arm(runs: pd.DataFrame) -> "pd.Series[bool]":
    """A run that resuming would make again counts only while its task and arm have no result.

    One that the account, the network or the disk ended never counts.
    """
    has_result = runs.groupby(["task", "label"])["finished"].transform("any")
    return runs["finished"] | ~(has_result | (runs["status"] == "fault"))
