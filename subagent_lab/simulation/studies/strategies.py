"""Inline, fork and independent, side by side."""

from dataclasses import dataclass, replace
from statistics import mode
from typing import Any, NamedTuple

import pandas as pd

from ...catalog import Day, Prices
from ...policy import STRATEGIES, Policy
from ...text.ranking import TIE_SHARE
from ...text.words import format_usd
from ..assumptions import Assumed
from ..break_even_steps import break_even_words
from ..sweep import Sweeper
from ..workload import Workload, ledger_of
from .models import ladder_from
from .result import StudyResult, cheapest, sentence, steps_break_even, unpriced_note
from .rivals import Ranked, rank_across_range
from .study import Chosen, Study

BASELINE = "baseline"
NO_SUBTASK = "No subtask here could move, so the strategy makes no difference"
YOURS = "your policy"  # the row of a policy that is none of the four


class StrategyRows(NamedTuple):
    """Policies by name, and the row of a sweep for each: the figures of `side_by_side`, without a verdict."""

    policies: dict[str, Policy]
    frame: pd.DataFrame

    @property
    def has_strategies(self) -> bool:
        """Without subtasks, the three are one policy."""
        return self.policies.get("inline") != self.policies.get("fork")

    @property
    def strategies(self) -> pd.DataFrame:
        """The rows that follow the baseline's."""
        return self.frame.iloc[1 : 1 + len(STRATEGIES)]

    @property
    def winner(self) -> str | None:
        return cheapest(self.strategies) if self.has_strategies else None

    def name_of(self, policy: Policy) -> str:
        return next(name for name, one in self.policies.items() if one == policy)

    def distinct(self) -> "StrategyRows":
        """Where the strategies are one policy, it is named as the user's."""
        if self.has_strategies or "independent" not in self.policies:
            return self
        policies = {BASELINE: Policy()}
        if (policy := self.policies["independent"]) != Policy():
            policies[YOURS] = policy
        frame = self.frame.loc[[BASELINE, "independent"][: len(policies)]].set_axis(list(policies))
        return StrategyRows(policies, frame)


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(StudyResult):
    """`rivals` are the strategies that beat `winner` somewhere in the range of the assumptions.

    `is_sure` says that `winner` is feasible and has no rival across that range.
    `recorded_usd` is the ledger's bill, logged and unlogged, at the prices of its own dates. It is no arm.
    """

    policies: dict[str, Policy]
    winner: str | None
    rivals: tuple[str, ...]
    recorded_usd: float | None = None
    is_sure: bool = False

    @property
    def rows(self) -> StrategyRows:
        return StrategyRows(self.policies, self.frame)


def side_by_side(
    source: Any,
    policy: Chosen = None,
    *,
    ranges: bool = True,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> SideBySide:
    """The baseline, and each strategy under the rest of `policy`. Only `independent` takes subagent_model."""
    study, chosen = Study(source, assumptions, prices, prices_on), Policy.of(policy)
    found = judge_strategies(study, chosen, strategy_rows(study, chosen, ranges))
    if isinstance(source, Workload):
        return found
    return replace(found, recorded_usd=ledger_of(source).bill.total_usd)


def strategy_rows(study: Study, chosen: Policy, ranges: bool, *, with_chosen: bool = False) -> StrategyRows:
    """`with_chosen` adds a row for the policy itself, unless it is one of the four."""
    policies = {BASELINE: Policy(), **{name: study.under(chosen, name) for name in STRATEGIES}}
    if with_chosen and chosen not in policies.values():
        policies[YOURS] = chosen
    return StrategyRows(
        policies, study.sweep(list(policies.values()), ranges=ranges).set_axis(list(policies))
    )


def judge_strategies(study: Study, chosen: Policy, rows: StrategyRows) -> SideBySide:
    """The verdict on these rows, which takes further replays."""
    (policies, frame), winner = rows, rows.winner
    ranges = "saving_low_usd" in frame
    clauses, rivals, is_sure = (
        rank_across_range(study, policies, rows.strategies) if study.has_subtasks else Ranked([NO_SUBTASK])
    )
    best: Any = frame.loc[winner or "independent"]
    clauses += _against_baseline("it" if winner else "the policy", best, frame.iloc[0])
    if (chosen.model or chosen.subagent_model) and (pays := steps_break_even(best)):
        clauses.append(f"against the baseline, its change of model {pays}")
    if winner and chosen.subagent_model is None:
        clauses += _on_a_cheaper_model(study, policies["independent"], policies[winner], ranges)
    caption = f"{study.caption} The baseline is the work unchanged.{unpriced_note(frame)}"
    return SideBySide(frame, sentence(clauses), caption, policies, winner, rivals, is_sure=is_sure)


def _against_baseline(subject: str, best: Any, baseline: Any) -> list[str]:
    saving, total = best["saving_usd"], baseline["total_usd"]
    if not abs(saving) > TIE_SHARE * total:
        return []
    if saving < 0:
        return [f"the baseline is cheaper still, at {format_usd(total)}"]
    return [f"against the baseline {subject} saves {format_usd(saving)} ({best['saving_share']:.0%})"]


def _on_a_cheaper_model(study: Study, independent: Policy, winner: Policy, ranges: bool) -> list[str]:
    """Only an independent agent can leave its parent's model, which often saves more than any strategy."""
    agents = study.workload.agents
    parents = independent.model or mode(study.workload.models[agents["dispatch"][study.workload.subtasks]])
    for model in ladder_from(study, parents)[1:]:
        policy = independent.replace(subagent_model=model.id)
        sweeper = Sweeper(study, winner)
        row = sweeper.totals([policy], study.assumptions.central)
        if (share := row["saving_share"][0]) >= TIE_SHARE:
            cost = f"{format_usd(row['total_usd'][0])}, {share:.0%} less than the cheapest of these"
            pays = break_even_words(sweeper.break_evens([policy], row)[0]) if ranges else ""
            clauses = [f"independent agents on {model.id} would cost {cost}, if they do the work as well"]
            return [*clauses, f"that model {pays}"] if pays else clauses
    return []
