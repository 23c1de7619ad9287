"""Which values became more common than chance would make them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...simulation.dtypes import Array
from .setups import ANY_ROLE

ERROR_RATE = 0.02  # of finding any change where there is none
SETTING = ["client", "field", "role"]
FEW_SESSIONS = 4  # on each side, for one person's or project's complete switch to count without a test


class SettingGroup(NamedTuple):
    """The rows of one setting, for everyone or for one person or project."""

    rows: Array
    uses: Array  # by row and value: whether the row has that value
    is_everyone: bool


def setting_groups(setups: pd.DataFrame) -> Iterator[SettingGroup]:
    """Each group in which there is more than one value."""
    values = setups["value"].map(str).factorize()[0]
    for by in ([], *([name] for name in ("person", "project") if setups[name].nunique() > 1)):
        for rows in setups.groupby([*SETTING, *by], sort=False).indices.values():
            if len(present := np.unique(values[rows])) > 1:
                yield SettingGroup(rows, values[rows, None] == present, not by)


def is_complete_switch(group: SettingGroup, is_later: Array, sessions: tuple[int, int]) -> bool:
    """Whether all had one value before and all another after. This holds for two runs too, untested."""
    counts = np.array([(~is_later).sum(), is_later.sum()])
    is_enough = 2 * counts >= sessions if group.is_everyone else counts >= FEW_SESSIONS
    is_switch = group.uses.shape[1] == 2 and (group.uses[:, 0] == is_later).mean() in (0, 1)
    return bool(is_switch and is_enough.all())


def find_adoptions(before: pd.DataFrame, after: pd.DataFrame) -> Array:
    """For each row of `after`, whether its value is a new habit. Fisher's exact test counts sessions."""
    from scipy.special import gammaln

    setups = pd.concat([before, after], ignore_index=True)
    sessions = before["session"].nunique(), after["session"].nunique()
    found, tests = np.zeros(len(setups), bool), []
    log_factorials = gammaln(np.arange(sum(sessions) + 1) + 1)
    for group in setting_groups(setups):
        is_later = group.rows >= len(before)
        found[group.rows] |= is_complete_switch(group, is_later, sessions)
        for uses in group.uses.T:
            chances = _chances(log_factorials, len(uses), int(uses.sum()), int(is_later.sum()))
            not_later = min(uses.sum(), is_later.sum()) - (uses & is_later).sum()
            tests.append((chances[0], chances[: not_later + 1].sum(), group.rows[uses]))
    # Tarone's correction: a test with too few sessions ever to pass takes no share of the error rate.
    smallest = np.array([test[0] for test in tests])
    count = next(k for k in range(1, len(tests) + 2) if (smallest <= ERROR_RATE / k).sum() <= k)
    for _, chance, rows in tests:
        found[rows] |= chance <= ERROR_RATE / count

    # What a session's subagents adopted as a whole, each of its roles with that value adopted.
    key = pd.MultiIndex.from_arrays([after["session"], after["field"], after["value"].map(str)])
    later = found[len(before) :]
    return np.asarray(later | key.isin(key[later & (after["role"] == ANY_ROLE).to_numpy()]))


def _chances(log_factorials: Array, sessions: int, users: int, later: int) -> Array:
    """The chance of each number of a value's users among the later sessions, the largest number first."""

    def ways(n: int, k: Array) -> Array:
        return log_factorials[n] - log_factorials[k] - log_factorials[n - k]

    both = np.arange(min(users, later), max(users + later - sessions, 0) - 1, -1)
    return np.exp(ways(users, both) + ways(sessions - users, later - both) - ways(sessions, later))
