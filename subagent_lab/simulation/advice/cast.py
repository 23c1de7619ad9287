"""Who did the work, on which models, and what each policy would make of it."""

import datetime as dt
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from ...catalog import Model
from ...ledger import MAIN, Ledger
from ...policy import Policy
from ..simulating import simulate
from ..studies.models import current_models
from ..studies.study import Study
from .scope import Scope


class Cast:
    def __init__(self, scope: Scope, study: Study) -> None:
        self.scope, self.study = scope, study
        self._ledgers: dict[Policy, Ledger] = {}
        self._sessions: dict[Policy, pd.Series[float]] = {}
        # Prices of an earlier date do not bring a model back.
        self._today: dt.date = max(study.day, study.catalog.date)

    def ledger(self, policy: Policy) -> Ledger:
        if policy not in self._ledgers:
            self._ledgers[policy] = simulate(self.study.workload, policy, **self.study.terms)
        return self._ledgers[policy]

    def by_session(self, policy: Policy) -> "pd.Series[float]":
        """Each session's dollars, unlogged ones included."""
        if policy not in self._sessions:
            book = self.ledger(policy).book
            rows = pd.concat(one.frame(["session", "cost_usd"]) for one in (book.requests, book.unlogged))
            self._sessions[policy] = rows.groupby("session")["cost_usd"].sum()
        return self._sessions[policy]

    @cached_property
    def spend(self) -> pd.DataFrame:
        """The baseline by role, kind and model, the dearest first."""
        rows = self.ledger(Policy()).by("role", "kind", "model")
        rows["total_usd"] = rows["cost_usd"].fillna(0) + rows["unlogged_usd"].fillna(0)
        return rows.sort_values("total_usd", ascending=False, kind="stable")

    @cached_property
    def subtasks(self) -> pd.DataFrame:
        rows = self.study.workload.to_frame()
        return rows[rows["kind"] != MAIN]

    @cached_property
    def roles(self) -> list[str]:
        """The roles of subtasks, the dearest first."""
        dollars = self.spend.groupby("role")["total_usd"].sum()
        return sorted(self.study.workload.roles, key=lambda role: -dollars.get(role, 0))

    def kinds(self, role: str) -> set[str]:
        return set(self.subtasks.loc[self.subtasks["role"] == role, "kind"])

    def spend_of(self, field: str, role: str | None) -> pd.DataFrame:
        """The part of `spend` whose model that field of a policy chooses."""
        if field == "model":
            return self.spend[self.spend["kind"] == MAIN]
        roles = self.roles if role is None else [role]
        return self.spend[~self.spend["kind"].isin([MAIN, "fork"]) & self.spend["role"].isin(roles)]

    def usual_model(self, field: str, role: str | None) -> Model | None:
        """The one on which most was spent."""
        dollars = self.spend_of(field, role).groupby("model")["total_usd"].sum()
        return self.study.catalog.find(str(dollars.idxmax()), self.study.day) if len(dollars) else None

    @cached_property
    def ladder(self) -> list[Model]:
        """The current model of each family, the dearest first."""
        catalog = self.study.catalog
        models = [catalog.require(alias, self.study.day) for alias in current_models(catalog, self._today)]
        return list({model.id: model for model in models}.values())

    def is_retired(self, name: str) -> bool:
        model = self.study.catalog.find(name)
        return bool(model and model.retired and model.retired <= self._today)

    def named(self, models: Iterable[str]) -> list[str]:
        """A retired model goes unnamed, so that no one copies it out of the advice."""
        find = self.study.catalog.require
        return list(
            dict.fromkeys(f"a retired {find(m).family} model" if self.is_retired(m) else m for m in models)
        )

    @cached_property
    def given_models_by_call(self) -> set[str]:
        """The roles for which a call named the model, which beats an agent's file."""
        if self.scope.ledger is None:
            return set()
        agents = self.scope.ledger.agents
        return set(agents.loc[(agents["model_asked"] != "") & (agents["kind"] != "fork"), "role"])

    def compacting_otherwise(self, before: Policy, after: Policy) -> list[str]:
        """The roles of the subagents whose compactions differ between the two."""

        def summarised(policy: Policy) -> "pd.Series[int]":
            calls = self.ledger(policy).book.requests
            chosen = np.asarray(calls["purpose"] == "compaction") & np.asarray(calls["kind"] != MAIN)
            return (
                calls.take(chosen).frame(["role", "context_tokens"]).groupby("role")["context_tokens"].sum()
            )

        difference = summarised(after).sub(summarised(before), fill_value=0)
        return [str(role) for role in difference.index[difference != 0]]
