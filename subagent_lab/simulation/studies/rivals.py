"""Whether the cheapest policy stays the cheapest across the range of the assumptions."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from ...policy import Policy
from ...text.document import rows_of
from ...text.ranking import TIE_SHARE, ranking_clauses
from ...text.words import list_of
from ..sweep import Sweeper
from .result import cheapest, matters_most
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
        return Ranked(_ranking(arms, is_sure=False))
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
    return Ranked([*_ranking(arms, is_sure), clause], rivals, is_sure)


def _ranking(arms: pd.DataFrame, is_sure: bool) -> list[str]:
    """Clauses on which row of a sweep is cheapest. Unlogged spend counts, since a policy changes it too."""
    rows = dict(zip(arms.index, rows_of(arms), strict=True))
    possible = {label: row for label, row in rows.items() if row["feasible"]}
    # Requests that no arm can price are the same in all, so they do not stop a ranking.
    in_all = min((row["unpriced_requests"] for row in possible.values()), default=0)
    for label, row in possible.items():
        row.update(
            label=label, cost_usd=row["total_usd"], unpriced_requests=row["unpriced_requests"] - in_all
        )
    clauses = ranking_clauses(list(possible.values()), is_sure)
    if impossible := [label for label in rows if label not in possible]:
        clauses.append(f"{list_of(impossible)} {'is' if len(impossible) == 1 else 'are'} infeasible")
    return clauses
