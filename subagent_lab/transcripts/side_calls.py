"""What the client's own running total shows beyond the logged requests and the other estimates."""

from collections import defaultdict
from math import ceil, inf
from typing import Any

import numpy as np

from ..ledger.columns import MAIN, TOKENS
from ..ledger.table import Table
from .frames import Row
from .requests import Requests
from .rows import CostState

States = dict[float, list[CostState]]  # of one session: by time, a row for each model


def side_calls(requests: Requests, estimated: Table) -> list[Row]:
    threads = requests.threads
    states: dict[str, States] = defaultdict(lambda: defaultdict(list))
    unique = {(threads.owner(row).session, row.time, row.model): row for row in threads.facts.rows(CostState)}
    for (session, time, _), state in sorted(unique.items()):
        states[session][time].append(state)
    if not states:
        return []
    seconds = (estimated["time"] - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    spent = [_by_session(requests.table), _by_session(estimated.plus(time=seconds))]
    lineages = defaultdict(list)
    for session, by_time in states.items():
        lineages[by_time[max(by_time)][0].began].append(session)

    rows = []
    for session, by_time in states.items():
        time, main = max(by_time), threads.numbers.get((session, MAIN))
        relatives = lineages[began] if (began := by_time[time][0].began) else []
        inherited = _inherited(requests, main, states, [name for name in relatives if name != session])
        last, resumed = requests.around(main, time)
        if inherited is None or last is None:
            continue
        until = inf if resumed is None else requests["time"][resumed]  # a later run left no total
        left: dict[str, Any] = defaultdict(lambda: np.zeros(len(TOKENS), np.int64))
        for sign, totals in ((1, by_time[time]), (-1, inherited)):
            for state in totals:
                left[requests.catalog.resolve(state.model)] += [
                    sign * getattr(state, name) for name in TOKENS
                ]
        for tables in spent:
            for model, when, tokens in tables.get(session, ()):
                if not when >= until:
                    left[requests.catalog.resolve(model)] -= tokens
        anchor = {"session": session, "agent": MAIN, "time": time, "message_id": requests["message_id"][last]}
        rows += [anchor | row for model, tokens in left.items() for row in _calls(requests, model, tokens)]
    return rows


def _inherited(
    requests: Requests, main: int | None, states: dict[str, States], relatives: list[str]
) -> list[CostState] | None:
    """The total that a branched session started from, or None where that cannot be told."""
    own = requests.of(main)
    if main is None or not len(own):
        return None
    agent, first = requests.threads.agents[main], requests["time"][own[0]]
    origins = [agent.origin] if agent.origin else relatives
    earlier = [(time, name) for name in origins for time in states.get(name, ()) if time < first]
    if earlier:
        time, name = max(earlier)
        return states[name][time]
    return None if agent.origin or main in requests.with_copies else []


def _by_session(table: Table) -> dict[str, list[tuple[str, float, Any]]]:
    rows = defaultdict(list)
    tokens = np.column_stack([table[name] for name in TOKENS])
    for session, *row in zip(
        table["session"].tolist(), table["model"].tolist(), table["time"], tokens, strict=True
    ):
        rows[session].append(tuple(row))
    return rows


def _calls(requests: Requests, model: str, tokens: Any) -> list[Row]:
    """The sum of many short prompts must not be priced as one long prompt, so it is cut up."""
    written = max(tokens[1] + tokens[2], 0)  # a total may not say which writes were one-hour
    one_hour = min(max(tokens[2], 0), written)
    tokens = np.maximum([tokens[0], written - one_hour, one_hour, *tokens[3:]], 0)
    found = requests.catalog.find(model)
    limit = found.long_prompt.above if found and found.long_prompt else 0
    count = min(ceil(2 * tokens[:4].sum() / limit), 1000) or 1 if limit else 1
    shares = np.diff([tokens * part // count for part in range(count + 1)], axis=0)
    row = {"reason": "side_calls", "model": model, "low_factor": 1.0, "high_factor": 1.0}
    return [row | dict(zip(TOKENS, share, strict=True)) for share in shares if share.any()]
