"""When the set-up changed, found from the order in which sessions started."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ...simulation.dtypes import Array
from .changes import ERROR_RATE, SettingGroup, is_complete_switch, setting_groups
from .setups import setups_of
from .side import Side

INDEPENDENT_CUTS = 30  # neighbouring cuts are nearly the same test, so the error rate is shared by this many
MOST_DATES = 8


def change_times(history: Side, fields: Collection[str]) -> list[np.datetime64]:
    """The start of the first session after each change, the clearest change first."""
    (setups,) = setups_of([history.workload_with_setups])
    setups["started"] = history.sessions["started"][setups["session"]]
    times: list[np.datetime64] = []
    periods = [setups[setups["field"].isin(fields)].sort_values("started", kind="stable")]
    while periods and len(times) < MOST_DATES:
        period = periods.pop(0)
        if (time := _clearest_cut(period, is_whole=not times)) is not None:
            times.append(time)
            periods += [period[period["started"] < time], period[period["started"] >= time]]
    return times


def _clearest_cut(setups: pd.DataFrame, *, is_whole: bool) -> np.datetime64 | None:
    from scipy.special import chdtri

    started, found = setups["started"].to_numpy(), list(setting_groups(setups))
    starts = setups.drop_duplicates("session")["started"].to_numpy()
    enough = chdtri(1, ERROR_RATE / INDEPENDENT_CUTS / max(sum(group.uses.shape[1] for group in found), 1))
    cuts = []
    for group in found:
        times = started[group.rows]
        evidence = _evidence(group) * (np.diff(times) > np.timedelta64(0))
        time = times[evidence.argmax() + 1]
        sessions = int((starts < time).sum()), int((starts >= time).sum())
        is_switch = is_whole and group.is_everyone and is_complete_switch(group, times >= time, sessions)
        if evidence.max() > enough or (evidence.max() > 0 and is_switch):
            cuts.append((evidence.max(), time))
    return max(cuts)[1] if cuts else None


def _evidence(group: SettingGroup) -> Array:
    """For a cut between each two rows: the G statistic of the value whose share differs most across it."""
    from scipy.special import xlogy

    def fit(users: Array, sessions: Array) -> Array:
        return xlogy(users, users / sessions) + xlogy(sessions - users, 1 - users / sessions)

    size, users = len(group.rows), group.uses.sum(axis=0)
    early, sessions = group.uses.cumsum(axis=0)[:-1], np.arange(1, size)[:, None]
    return 2 * (fit(early, sessions) + fit(users - early, size - sessions) - fit(users, size)).max(axis=1)
