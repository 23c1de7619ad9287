"""The agents behind the files: one for each run, however many files show it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from math import inf, isnan
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..ledger import MAIN
from .links import LinkedAgent, Links, when
from .row_tables import RowTables, as_objects
from .rows import Compaction, Launch, Report, Retry

Event = TypeVar("Event", Launch, Report, Compaction, Retry)

_FIRST_KNOWN = (  # of several copies of an agent, the first that has such a field gives it
    "person project branch version origin kind role parent launch brief_size brief_hash teammate name"
)


class Agents:
    """`all` has ancestors first: a row that several agents show belongs to the first of them.

    `pending` and `classify` are the reader's.
    """

    def __init__(
        self, rows: RowTables, pending: tuple[str, ...], classify: Callable[[LinkedAgent], None]
    ) -> None:
        self.rows = rows
        copies: list[LinkedAgent] = as_objects(rows.agents, LinkedAgent)
        keys = [copy.agent_key for copy in copies]
        names = _names(copies)
        self.logs: dict[str, list[str]] = {}
        for copy in copies:
            self.logs.setdefault(copy.session, []).append(copy.log)
        merged: dict[tuple[str, str], LinkedAgent] = {}
        for name, copy in zip(names, copies, strict=True):
            if (known := merged.setdefault(name, copy)) != copy:  # an archive repeats most
                _merge(known, copy)
        self.all = _ancestors_first(merged.values())
        numbers = {(agent.session, agent.agent): number for number, agent in enumerate(self.all)}
        self._by_key = {key: numbers[name] for key, name in zip(keys, names, strict=True)}
        links = Links(self.once(rows.objects(Launch), "call"), rows.objects(Report), self.owner, pending)
        teammates = {agent.teammate for agent in self.all}
        for agent in links.link([agent for agent in self.all if agent.agent not in (MAIN, "")]):
            if agent.agent not in teammates:
                numbers[agent.session, agent.agent] = len(self.all)
                self.all.append(agent)
        self.numbers = numbers
        sessions = self.sessions = {agent.session: agent for agent in reversed(self.all)}
        for agent in self.all:
            first = sessions[agent.session]
            agent.person, agent.project = first.person, first.project or agent.project
            _complete(agent, pending, classify)

    def owner(self, row: Any) -> LinkedAgent:
        return self.all[self._by_key[row.agent_key]]

    def owners(self, table: pa.Table) -> Any:
        """The number of each row's agent."""
        places = pc.index_in(table["agent_key"], pa.array(list(self._by_key), pa.int64()))
        return np.array(list(self._by_key.values()), int)[places.to_numpy()]

    def column(self, name: str) -> pa.Array:
        """A text field of every agent."""
        return pa.array(map(attrgetter(name), self.all), pa.large_string(), size=len(self.all))

    def once(self, events: Iterable[Event], key: str) -> list[Event]:
        """Each event once, as the agent that it belongs to last showed it, in order of time."""
        claims = sorted(events, key=lambda event: -self._by_key[event.agent_key])
        return sorted({getattr(event, key): event for event in claims}.values(), key=when)

    @cached_property
    def compactions(self) -> dict[str, list[Compaction]]:
        """By session, in order of time."""
        by_session = defaultdict(list)
        for compaction in self.once(self.rows.objects(Compaction), "id"):
            by_session[self.owner(compaction).session].append(compaction)
        return dict(by_session)


def _names(copies: list[LinkedAgent]) -> list[tuple[str, str]]:
    """A subagent's lines can name a session from before a resume. Its folder names the right one."""
    sessions = {copy.session for copy in copies if copy.agent == MAIN}
    for copy in copies:
        if copy.folder in sessions:
            copy.session = copy.folder
    _find_root_sessions(copies, sessions)
    return [(copy.session, copy.agent) for copy in copies]


def _find_root_sessions(copies: list[LinkedAgent], sessions: set[str]) -> None:
    """A nested subagent's own file may name only its parent, which is itself a subagent."""
    subagents = {copy.agent: copy.session for copy in copies if copy.agent not in (MAIN, "")}
    for copy in copies:
        passed = {copy.agent}
        while copy.session in subagents and copy.session not in sessions and copy.session not in passed:
            passed.add(copy.session)
            copy.parent, copy.depth = copy.parent or copy.session, max(copy.depth, len(passed))
            copy.session = subagents[copy.session]


def _merge(known: LinkedAgent, copy: LinkedAgent) -> None:
    for name in _FIRST_KNOWN.split():
        setattr(known, name, getattr(known, name) or getattr(copy, name))
    if not copy.ended < known.ended:
        known.status = copy.status or known.status
        known.closing_size = copy.closing_size or known.closing_size
    known.started = copy.started if isnan(known.started) else min(known.started, copy.started)
    known.ended = copy.ended if isnan(known.ended) else max(known.ended, copy.ended)
    known.depth, known.copied = max(known.depth, copy.depth), max(known.copied, copy.copied)
    known.background |= copy.background


def _ancestors_first(agents: Iterable[LinkedAgent]) -> list[LinkedAgent]:
    """Main before subagents, parents before forks, and a session before its branches."""

    def age(agent: LinkedAgent) -> tuple[Any, ...]:
        times = (inf, inf) if isnan(agent.started + agent.ended) else (agent.started, agent.ended)
        return agent.depth, agent.copied, times, agent.session, agent.agent

    by_age, sessions = sorted(agents, key=age), dict[str, int]()
    for agent in by_age:
        sessions.setdefault(agent.session, len(sessions))
    return sorted(by_age, key=lambda agent: (agent.depth, sessions[agent.session]))


def _complete(agent: LinkedAgent, pending: tuple[str, ...], classify: Callable[[LinkedAgent], None]) -> None:
    """Fill in what an agent's launch and reports say of it."""
    if agent.agent == MAIN:
        agent.kind = agent.role = MAIN
        return
    if agent.call:
        reported = next((report.role for report in agent.reports if report.role), "")
        agent.kind = agent.kind or agent.call.kind
        agent.model = next((report.model for report in agent.reports if report.model), "")
        agent.role = agent.role or reported or agent.call.role
        agent.background |= agent.call.background or any(report.status in pending for report in agent.reports)
    agent.reports = tuple(report for report in agent.reports if report.status not in pending)
    ended_as = [report.status for report in agent.reports if report.status]
    if ended_as and agent.status not in ("stopped", "failed"):
        agent.status = ended_as[-1]
    classify(agent)
    agent.parent = agent.parent or MAIN
    agent.role, agent.kind = agent.role or "unknown", agent.kind or "independent"
