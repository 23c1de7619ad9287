"""The agents behind the files, each linked to the call that started it and to its reports."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from math import inf, isnan
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..ledger import MAIN
from .facts import Facts
from .rows import Compaction, Launch, Report, Retry, Thread

Event = TypeVar("Event", Launch, Report, Compaction, Retry)

_LAUNCHED = ("async_launched", "teammate_spawned")
_HOUSEKEEPING = {"acompact": "compaction", "aprompt_suggestion": "side", "aside_question": "side"}
_FIRST_KNOWN = (
    "project",
    "branch",
    "version",
    "kind",
    "role",
    "parent",
    "launch",
    "brief_size",
    "brief_hash",
)


class Agent(Thread, gc=False):
    """All that the files show of one thread."""

    purpose: str = "turn"
    call: Launch | None = None
    reports: tuple[Report, ...] = ()


class Threads:
    """`agents` is in order of claim: a line that several threads show belongs to the first of them."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        copies: list[Agent] = facts.rows(Thread, Agent)
        keys = [copy.thread for copy in copies]
        names = _names(copies)
        merged: dict[tuple[str, str], Agent] = {}
        for name, copy in zip(names, copies, strict=True):
            if (known := merged.setdefault(name, copy)) is not copy:
                _merge(known, copy)
        self.agents = sorted(merged.values(), key=_ancestry)
        self.numbers = {(agent.session, agent.agent): number for number, agent in enumerate(self.agents)}
        self._by_key = {key: self.numbers[name] for key, name in zip(keys, names, strict=True)}
        self._link()
        sessions = self.sessions = {agent.session: agent for agent in reversed(self.agents)}
        for agent in self.agents:
            first = sessions[agent.session]
            agent.person, agent.project = first.person, first.project or agent.project
            _classify(agent)

    def owner(self, row: Any) -> Agent:
        return self.agents[self._by_key[row.thread]]

    def owners(self, table: pa.Table) -> Any:
        """The number of each row's agent."""
        places = pc.index_in(table["thread"], pa.array(list(self._by_key), pa.int64()))
        return np.array(list(self._by_key.values()), int)[places.to_numpy()]

    def column(self, name: str, numbers: Any) -> pa.Array:
        return pa.array([getattr(agent, name) for agent in self.agents], pa.large_string()).take(numbers)

    def once(self, events: Iterable[Event], key: str) -> list[Event]:
        """Each event once, as its first claimant last showed it, in order of time."""
        claims = sorted(events, key=lambda event: -self._by_key[event.thread])
        return sorted({getattr(event, key): event for event in claims}.values(), key=_when)

    @cached_property
    def compactions(self) -> dict[str, list[Compaction]]:
        """By session, in order of time."""
        by_session = defaultdict(list)
        for compaction in self.once(self.facts.rows(Compaction), "id"):
            by_session[self.owner(compaction).session].append(compaction)
        return dict(by_session)

    def _link(self) -> None:
        launches = {launch.call: launch for launch in self.once(self.facts.rows(Launch), "call")}
        news: dict[tuple[str, str], list[Report]] = defaultdict(list)  # by session and agent, or by call
        for report in sorted(self.facts.rows(Report), key=_when):
            asked = launches.get(report.call)
            if asked and self.owner(report).depth > self.owner(asked).depth:
                continue  # a fork's stand-in for the result of its parent's call
            for key in (("", report.call), (self.owner(report).session, report.agent)):
                if key[1]:
                    news[key].append(report)
        by_text: dict[tuple[str, object], list[Launch]] = defaultdict(list)
        for launch in launches.values():
            for text in (launch.brief_hash, launch.name):
                if text:
                    by_text[self.owner(launch).session, text].append(launch)

        taken: set[str] = set()
        subagents = [agent for agent in self.agents if agent.agent not in (MAIN, "")]
        for agent in subagents:
            named = news.get((agent.session, agent.launch if agent.kind == "workflow" else agent.agent), ())
            calls = (agent.launch, *(report.call for report in named))
            if call := next((call for call in calls if call in launches), ""):
                agent.call = launches[call]
                taken.add(call)
        for agent in subagents:
            if agent.call is None:  # the oldest subagents are known by their brief, teammates by their name
                briefed = by_text.get((agent.session, agent.brief_hash), ())
                named_alike = by_text.get((agent.session, agent.role), ())
                free = [launch for launch in briefed if launch.call not in taken]
                earlier = [launch for launch in free or named_alike if not launch.time > agent.started]
                if earlier or free:
                    agent.call = (earlier or free)[-1]
                    taken.add(agent.call.call)
        for call, launch in launches.items():
            if call not in taken and launch.brief_size and (results := news.get(("", call))):
                subagents += self._without_file(launch, results[0])
        for agent in subagents:
            if agent.call and self.owner(agent.call) is agent:  # a fork's copy, with the parent's file gone
                agent.call = None
            if launch_ := agent.call:
                agent.parent = self.owner(launch_).agent
                keys = [("", launch_.call), (agent.session, agent.agent), (agent.session, launch_.name)]
                agent.reports = tuple(
                    sorted((report for key in keys for report in news.get(key, ())), key=_when)
                )

    def _without_file(self, launch: Launch, result: Report) -> list[Agent]:
        """A subagent of which only the call and its result are left."""
        name = (self.owner(launch).session, result.agent or launch.call)
        if name in self.numbers or (result.status == "failed" and not result.agent):
            return []
        ended = launch.time if result.status in _LAUNCHED else result.time
        self.numbers[name] = len(self.agents)
        self.agents.append(Agent(0, *name, started=launch.time, ended=ended, depth=1, call=launch))
        return self.agents[-1:]


def _names(copies: list[Agent]) -> list[tuple[str, str]]:
    """A subagent's lines can name a session from before a resume. Its folder names the right one."""
    sessions = {copy.session for copy in copies if copy.agent == MAIN}
    for copy in copies:
        if copy.folder in sessions:
            copy.session = copy.folder
    return [(copy.session, copy.agent) for copy in copies]


def _merge(known: Agent, copy: Agent) -> None:
    for name in _FIRST_KNOWN:
        setattr(known, name, getattr(known, name) or getattr(copy, name))
    if not copy.ended < known.ended:
        known.status = copy.status or known.status
        known.closing_size = copy.closing_size or known.closing_size
    known.started, known.ended = (
        float(np.fmin(known.started, copy.started)),
        float(np.fmax(known.ended, copy.ended)),
    )
    known.person, known.origin = known.person or copy.person, known.origin or copy.origin
    known.depth, known.copied = max(known.depth, copy.depth), max(known.copied, copy.copied)
    known.background |= copy.background


def _ancestry(agent: Agent) -> tuple[Any, ...]:
    """Main before subagents, parents before forks, and a session before its branches."""
    times = (inf, inf) if isnan(agent.started) else (agent.started, agent.ended)
    return agent.depth, agent.copied, *times, agent.session, agent.agent


def _when(event: Any) -> float:
    return inf if isnan(event.time) else float(event.time)


def _classify(agent: Agent) -> None:
    if agent.agent == MAIN:
        agent.kind = agent.role = MAIN
        return
    agent.parent = agent.parent or MAIN
    prefix = agent.agent.rpartition("-")[0]
    if prefix in _HOUSEKEEPING:  # the client's own calls, made on the main thread's context
        agent.kind, agent.role, agent.purpose = "fork", prefix[1:], _HOUSEKEEPING[prefix]
    elif agent.role == "Warmup" and not agent.call:
        agent.purpose = "side"
    elif agent.call:
        told = next((report.role for report in agent.reports if report.role), "")
        agent.role = agent.role or told or agent.call.role or "general-purpose"
        agent.background |= agent.call.background or any(
            report.status in _LAUNCHED for report in agent.reports
        )
    agent.role = agent.role or "unknown"
    agent.kind = agent.kind or ("fork" if agent.role == "fork" else "independent")
    agent.reports = tuple(report for report in agent.reports if report.status not in _LAUNCHED)
