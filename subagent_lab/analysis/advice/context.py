"""Who did the work, on which models, and what each policy would make of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...ledger import MAIN, Ledger
from ...ledger.arrays import release_memory, text
from ...policy import Policy
from ...simulation.assumptions import Values
from ...simulation.dtypes import BILL, COMPACTION, Array
from ...simulation.studies.study import Study
from ...simulation.sweep import Sweeper, Totals
from ...simulation.workload import Workload
from .configuration import Configuration
from .coverage import Coverage

KEPT_STEPS = 200_000

Row = dict[Any, Any]  # of a sweep, or of `spend`


class CachingStudy(Study):
    """Advice sets many policies against a few baselines, and asks again for those that it keeps."""

    def __init__(self, source: Any, **terms: Any) -> None:
        # A copy has layouts of its own. Few are needed twice, and none once the advice is given.
        super().__init__(replace(Workload.of(source), kept_steps=KEPT_STEPS), **terms)
        self._known: dict[tuple[Any, ...], Any] = {}

    def release_layouts(self) -> None:
        self.workload.layouts.clear()
        release_memory()

    def bills_at(
        self, policies: Sequence[Policy], values: Sequence[Values], *, by_session: bool = False
    ) -> Array:
        if by_session:
            return super().bills_at(policies, values, by_session=True)
        keys = list(map(self.bills_key, policies, values))
        if new := {key: n for n, key in enumerate(keys) if key not in self._known}:
            bills = super().bills_at([policies[n] for n in new.values()], [values[n] for n in new.values()])
            self._known.update(zip(new, bills, strict=True))
        return np.array([self._known[key] for key in keys], BILL)


class AdviceContext:
    """One client's work."""

    def __init__(self, coverage: Coverage, study: CachingStudy, configuration: Configuration) -> None:
        self.coverage, self.configuration = coverage, configuration
        self.study, self.client = study, study.client
        self._movable: dict[str | None, pd.DataFrame] = {}
        [self.unchanged] = _rows(Sweeper(study, Policy()).savings([Policy()], ranges=False))

    def sweep(self, policies: list[Policy], baseline: Policy, *, ranges: bool = True) -> list[Row]:
        """Whatever the baseline, a share is of the whole bill."""
        if not policies:
            return []
        totals = Sweeper(self.study, baseline).savings(policies, ranges)
        return _rows(totals | {"saving_share": totals["saving_usd"] / self.unchanged["total_usd"]})

    def break_even_steps(self, policy: Policy, baseline: Policy) -> float:
        sweeper = Sweeper(self.study, baseline)
        return float(sweeper.break_evens([policy], sweeper.savings([policy], ranges=False))[0])

    @property
    def is_history(self) -> bool:
        """Whether logs of a person's real sessions stand behind the work, so that commands can read them."""
        ledger = self.coverage.ledger
        is_made_up = ledger is None or "measured" not in ledger.basis or self.coverage.synthetic_notes
        return self.client.interactive and not is_made_up

    def saved_by_session(self, before: Policy, after: Policy) -> Array:
        """Unlogged dollars count. Sessions with nothing to replay are left out."""
        values = self.study.assumptions.central
        totals = self.study.total_usd(self.study.bills([before, after], values, by_session=True), values)
        return np.asarray(totals[:, 0] - totals[:, 1])

    @cached_property
    def only_project(self) -> str | None:
        """Clones and worktrees of a repository are one project."""
        ledger = self.coverage.ledger
        projects = set((ledger.by("project") if ledger else self.study.workload.sessions)["project"])
        return str(projects.pop()) if len(projects) == 1 else None

    @cached_property
    def spend(self) -> list[Row]:
        """The baseline by role, kind and model."""
        study, keys = self.study, ["role", "kind", "model"]
        rows, agents = study.play(Policy()).rows, study.workload.agents
        dollars = pd.Series(study.row_usd(rows)).groupby([rows["agent"], rows["model"]]).sum()
        agent, model = (dollars.index.get_level_values(n).to_numpy(np.int64) for n in (0, 1))
        replayed = agents.select("role", "kind").take(agent).frame()
        replayed["model"] = text([priced.model for priced in study.assignment.priced_models])[model]
        untouched = Ledger(study.untouched_rows(), prices=study.catalog).by(*keys)
        parts = [
            replayed.assign(total_usd=dollars.to_numpy()),
            untouched[keys].assign(total_usd=untouched[["cost_usd", "unlogged_usd"]].sum(axis=1)),
        ]
        spend = pd.concat(parts).groupby(keys)["total_usd"].sum()
        return spend.sort_values(ascending=False, kind="stable").reset_index().to_dict("records")

    @cached_property
    def subtasks(self) -> pd.DataFrame:
        rows = self.study.workload.to_frame()
        return rows[rows["kind"] != MAIN]

    @cached_property
    def roles(self) -> list[str]:
        """The roles of subtasks, the most expensive first."""
        spenders = _by_cost(self.spend, "role")
        return [role for role in dict.fromkeys([*spenders, *self.kinds]) if role in self.kinds]

    @cached_property
    def kinds(self) -> dict[str, set[str]]:
        """How each role ran."""
        kinds = self.subtasks.groupby("role")["kind"].unique()
        return {str(role): set(ran_as) for role, ran_as in kinds.items()}

    def movable(self, role: str | None) -> pd.DataFrame:
        """The runs of that role on which another strategy can be tried."""
        if role not in self._movable:
            self._movable[role] = self.subtasks[(self.subtasks["role"] == role) & self.subtasks["movable"]]
        return self._movable[role]

    def spend_of(self, field: str, role: str | None) -> list[Row]:
        """The part of `spend` whose model that field of a policy chooses."""
        if field == "model":
            return [row for row in self.spend if row["kind"] == MAIN]
        roles = self.roles if role is None else [role]
        return [row for row in self.spend if row["kind"] not in (MAIN, "fork") and row["role"] in roles]

    def models_of(self, field: str, role: str | None) -> list[str]:
        """The models in that part, the most expensive first."""
        return _by_cost(self.spend_of(field, role), "model")

    def is_retired(self, name: str) -> bool:
        model = self.study.catalog.find(name)
        return bool(model and model.is_retired(self.study.today))

    @cached_property
    def given_models_by_call(self) -> set[str]:
        """The roles for which a call named the model, which beats an agent's file."""
        if self.coverage.ledger is None:
            return set()
        agents = self.coverage.ledger.tables.agents
        return set(agents["role"][(agents["model_asked"] != "") & (agents["kind"] != "fork")].unique())

    def roles_with_other_compactions(self, before: Policy, after: Policy) -> list[str]:
        """The roles of the subagents whose compactions differ between the two."""

        def summary_calls(policy: Policy) -> Counter[tuple[str, float]]:
            workload, rows = self.study.workload, self.study.play(policy).rows
            calls = rows.compress((rows["purpose"] == COMPACTION) & (workload.kinds[rows["agent"]] != MAIN))
            prompts = calls["uncached"] + calls["write_5m"] + calls["write_1h"] + calls["read"]
            return Counter(zip(workload.agents["role"][calls["agent"]].tolist(), prompts, strict=True))

        old, new = summary_calls(before), summary_calls(after)
        return sorted({role for role, _ in (old - new) + (new - old)})


def _rows(totals: Totals) -> list[Row]:
    columns = (column.tolist() for column in totals.values())
    return [dict(zip(totals, row, strict=True)) for row in zip(*columns, strict=True)]


def _by_cost(spend: list[Row], column: str) -> list[str]:
    dollars: dict[str, float] = defaultdict(float)
    for row in spend:
        dollars[row[column]] += row["total_usd"]
    return sorted(dollars, key=lambda name: -dollars[name])
