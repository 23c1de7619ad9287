"""Whether the cheapest policy stays the cheapest across the range of the assumptions."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from ...policy import Policy
from ...text.ranking import TIE_SHARE
from ...text.words import list_of
from ..sweep import Sweeper
from .result import cheapest, matters_most, ranking
from .study import Study


class Ranked(NamedTuple):
    clauses: list[str]
    rivals: tuple[str, ...] = ()  # that beat the cheapest somewhere in the range, the widest margin first
    is_sure: bool = False


def rank_across_range(study: Study, policies: Mapping[str, Policy], arms: pd.DataFrame) -> Ranked:
    """`arms` are rows of a sweep, under their names in `policies`. Without ranges, no winner is sure.

    An assumption moves every arm, so overlapping ranges prove nothing. Each is set against the winner.
    """
    winner = cheapest(arms)
    others = [name for name in arms.index if name != winner]
    if winner is None or not others or "cost_high_usd" not in arms:
        return Ranked(ranking(arms, is_sure=False))
    savings = Sweeper(study, policies[winner]).savings([policies[name] for name in others], ranges=True)
    gaps = pd.DataFrame({name: savings[name] for name in ("saving_high_usd", "matters_most")}, index=others)
    ahead = gaps[gaps["saving_high_usd"] > TIE_SHARE * arms["total_usd"][winner]]
    rivals = tuple(ahead.sort_values("saving_high_usd", ascending=False).index)
    is_sure = not rivals and bool(pd.notna(arms["cost_high_usd"][winner]))
    if is_sure:
        clause = "no other is cheaper anywhere in the range of the assumptions"
    elif rivals:
        clause = f"within the range of the assumptions the winner changes to {list_of(rivals, 'or')}"
        clause += matters_most(ahead.loc[rivals[0]].to_dict())
    else:
        clause = f"{winner} is infeasible in part of the range of the assumptions"
    return Ranked([*ranking(arms, is_sure), clause], rivals, is_sure)
