"""Two more ways to read a replay: against any policy, and session by session."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...policy import Policy
from ..arranging import arranged
from ..assumptions import Values
from ..plans import plans_of
from ..records import Array
from ..replaying import Replayer, _replay
from ..sweeping import Totals, _Sweeper
from ..sweeping import sweep as plain_sweep


class _Against(_Sweeper):
    def __init__(self, replayer: Replayer, baseline: Policy) -> None:
        super().__init__(replayer)
        self._other = baseline

    def totals(self, policies: Sequence[Policy], values: Values) -> Totals:
        rows = super().totals([self._other, *policies], values)
        rows["saving_usd"] = rows["saving_usd"] - rows["saving_usd"][0]
        rows["saving_share"] = rows["saving_usd"] / (rows["total_usd"][0] or np.nan)
        return {name: column[1:] for name, column in rows.items()}


def sweep(
    source: Any, policies: Sequence[Policy], *, ranges: bool, baseline: Policy | None, **terms: Any
) -> pd.DataFrame:
    if baseline in (None, Policy()):
        return plain_sweep(source, policies, ranges=ranges, **terms)
    replayer = Replayer(source, **terms)
    sweeper = _Against(replayer, Policy.of(baseline))
    totals = sweeper.totals(policies, replayer.assumptions.central)
    ends = sweeper.ranges(policies, totals) if ranges else {}
    return plain_sweep(source, policies, **terms).assign(**totals, **ends)


def session_bills(replayer: Replayer, policies: Sequence[Policy], values: Values) -> Array:
    seats = np.array([replayer.seating.seats(policy) for policy in policies], np.uint32)
    plans, models, columns = plans_of(policies, values), replayer.seating.models(values), []
    for n, policy in enumerate(policies):
        whole = arranged(replayer.workload, policy, values)
        alone = (
            whole._replace(work=whole.work._replace(sessions=one)) for one in whole.work.sessions[:, None]
        )
        columns.append(
            np.concatenate([_replay(one, models, plans[n : n + 1], seats[n : n + 1], 0)[0] for one in alone])
        )
    return np.stack(columns, axis=1)
