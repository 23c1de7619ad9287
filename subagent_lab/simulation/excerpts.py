"""A workload made of parts of another, so that each part can be replayed under a policy of its own."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..ledger.arrays import Columns
from .dtypes import NONE, Array
from .workload_tables import WorkloadTables

_STEP_LINKS = ("dispatch", "join", "idle_turn")

Tables = TypeVar("Tables", bound=WorkloadTables)


def part_of(workload: Tables, shares: Array, untouched: Mapping[str, Columns]) -> Tables:
    """The same work, of which only a share of each session's dollars counts. It is for totals alone.

    Sessions are independent, so it uses the layouts of the whole and takes no time to make.
    """
    part = copy(workload)
    vars(part).update(vars(workload), shares=shares, untouched=untouched, constants={})
    return part


def excerpt(workload: Tables, parts: Sequence[Array]) -> Tables:
    """Each part becomes a session. It lists rows of `agents` from one session, in order, with their parents.

    An agent may be in several parts. The rows that no policy changes are left out.
    """
    rows = np.concatenate(parts)
    session = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    agents = workload.agents.take(rows)
    lengths = agents["end"] - agents["first"]
    end = np.cumsum(lengths)
    shift = end - agents["end"]
    place = session * workload.agents.size
    has_parent = agents["parent"] != NONE
    parent = np.where(has_parent, np.searchsorted(place + rows, place + agents["parent"]), NONE)
    links = {name: np.where(agents[name] == NONE, NONE, agents[name] + shift[parent]) for name in _STEP_LINKS}
    return replace(
        workload,
        steps=workload.steps.take(np.arange(end[-1]) - np.repeat(shift, lengths)),
        agents=agents.assign(session=session, first=end - lengths, end=end, parent=parent, **links),
        sessions=workload.sessions.take(workload.agents["session"][[part[0] for part in parts]]),
        untouched={},
        shares=None,
    )


def session_agents(workload: WorkloadTables) -> list[Array]:
    """For each session, its rows of `agents`."""
    session = workload.agents["session"]
    return np.split(np.arange(len(session)), np.flatnonzero(np.diff(session)) + 1)
