"""A replay's totals for each session alone, so that one infeasible session does not spoil the rest."""

from collections.abc import Sequence

import numpy as np

from ...policy import Policy
from ..arranging import arranged
from ..assumptions import Values
from ..plans import plans_of
from ..records import Array
from ..replaying import Replayer, _replay


def session_bills(replayer: Replayer, policies: Sequence[Policy], values: Values) -> Array:
    """By session and policy."""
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
