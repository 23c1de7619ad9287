"""What the client's own running total shows beyond the logged requests and the other estimates."""

from bisect import bisect_left
from collections import defaultdict
from math import inf, isnan
from typing import Any

import numpy as np
import pandas as pd

from ....catalog import Usage
from ....ledger import MAIN, TOKENS
from ....ledger.arrays import Columns
from ...agents import Agents
from ...frames import FrameRow
from ...links import LinkedAgent
from ...requests import Requests
from ...rows import RunningTotal

States = dict[float, list[RunningTotal]]  # of one session: by time, a row for each model
Starts = dict[tuple[str, str], list[float]]  # by person and project: when sessions began, in order


def side_calls(requests: Requests, estimates: list[Columns]) -> list[FrameRow]:
    agents, resolve = requests.agents, requests.catalog.resolve
    states: dict[str, States] = defaultdict(lambda: defaultdict(list))
    begun: dict[float, set[str]] = defaultdict(set)
    unique = {
        (agents.owner(row).session, row.time, row.model): row for row in agents.rows.objects(RunningTotal)
    }
    for (session, time, _), state in unique.items():
        states[session][time].append(state)
        begun[state.began].add(session)

    left: dict[tuple[str, str], Any] = defaultdict(lambda: np.zeros(len(TOKENS), np.int64))
    anchors, until, starts = {}, {}, _starts_without_a_total(agents, states)
    for session, by_time in states.items():
        time, main = max(by_time), agents.numbers.get((session, MAIN))
        relatives = begun[began] - {session} if (began := by_time[time][0].began) else set()
        inherited = _inherited_total(requests, main, states, relatives)
        if inherited == [] and began and _follows_another(agents.sessions[session], began / 1000, starts):
            continue
        last, resumed = requests.around(main, time)
        if inherited is not None and last is not None:
            anchors[session] = {"session": session, "time": time, "message_id": requests.message_id(last)}
            until[session] = inf if resumed is None else requests["time"][resumed]  # that run left no total
            for sign, totals in ((1, by_time[time]), (-1, inherited)):
                for state in totals:
                    left[session, resolve(state.model)] += [sign * getattr(state, name) for name in TOKENS]
    if not anchors:
        return []

    columns = ["session", "model", "time", *TOKENS]
    estimated = Columns.join(*(rows.select(*columns) for rows in estimates))
    seconds = (estimated["time"] - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    known = pd.concat([table.frame(columns) for table in (requests.table, estimated.assign(time=seconds))])
    known = known[known["time"].fillna(0) < known["session"].map(until)]
    for session, model, *tokens in known.groupby(columns[:2], as_index=False)[list(TOKENS)].sum().to_numpy():
        left[session, resolve(model)] -= tokens
    row = {"agent": MAIN, "reason": "side_calls", "low_factor": 1.0, "high_factor": 1.0}
    return [
        row | anchors[session] | {"model": model} | usage._asdict()
        for (session, model), tokens in sorted(left.items())
        if any(usage := _excess(Usage(*tokens)))
    ]


def _inherited_total(
    requests: Requests, main: int | None, states: dict[str, States], relatives: set[str]
) -> list[RunningTotal] | None:
    """The total that a branched session started from, or None where that cannot be told."""
    own = requests.of(main)
    if main is None or not own:
        return None
    agent, first = requests.agents.all[main], requests["time"][own[0]]
    origins = [agent.origin] if agent.origin else relatives
    if earlier := [(time, name) for name in origins for time in states.get(name, ()) if time < first]:
        time, name = max(earlier)
        return states[name][time]
    return None if agent.origin or main in requests.with_copies else []


def _starts_without_a_total(agents: Agents, states: dict[str, States]) -> Starts:
    starts = defaultdict(list)
    for session, first in agents.sessions.items():
        if session not in states and not isnan(first.started):
            starts[first.person, first.project].append(first.started)
    return {place: sorted(times) for place, times in starts.items()}


def _follows_another(first: LinkedAgent, began: float, starts: Starts) -> bool:
    """A total can run on past `/clear`. It then holds an unknown part of an earlier session's spend."""
    times = starts.get((first.person, first.project), [])
    return bisect_left(times, began) < bisect_left(times, first.started)


def _excess(left: Usage) -> Usage:
    written = max(left.cache_write_5m_tokens + left.cache_write_1h_tokens, 0)  # a total may lack the split
    one_hour = min(max(left.cache_write_1h_tokens, 0), written)
    left = left._replace(cache_write_5m_tokens=written - one_hour, cache_write_1h_tokens=one_hour)
    return Usage._make(max(count, 0) for count in left)
