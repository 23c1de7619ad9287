"""Finding agents, forks and compactions in the links between calls.

Calls that carry on one conversation are one agent. Where a conversation divides, the branch that lasts
longest is the agent, and the others are its forks. A conversation that starts afresh is a subagent if
something ties it to a parent, and otherwise a session of its own.
"""

from bisect import bisect
from collections import Counter
from dataclasses import dataclass, field

from ..clients.profile import GENERAL
from ..ledger import MAIN
from .calls import Arrival, Call


@dataclass(eq=False)
class FoundAgent:
    calls: list[Call] = field(default_factory=list)
    kind: str = MAIN
    id: str = MAIN
    role: str = ""
    parent: "FoundAgent | None" = None
    spawned_by: Call | None = None
    report: tuple[Call, Arrival] | None = None  # where its parent first sent it on
    summaries: set[Call] = field(default_factory=set)

    def call_before(self, other: Call) -> Call:
        return self.calls[bisect(self.calls, other.number, key=lambda call: call.number) - 1]

    @property
    def root(self) -> "FoundAgent":
        agent = self
        while agent.parent:
            agent = agent.parent
        return agent


def find_agents(calls: list[Call]) -> list[FoundAgent]:
    """`calls` are in the order in which they began, and so are the agents."""
    summaries = _find_summaries(calls)
    sources = {call: call.source for call in calls}
    for summary, (before, after) in summaries.items():
        sources[summary], sources[after] = before, summary
    agent_of = _divide(calls, sources)
    for summary in summaries:
        agent_of[summary].summaries.add(summary)
    agents = list(dict.fromkeys(agent_of[call] for call in calls))
    _link_reports(calls, agent_of)
    _link_launches(agents, agent_of, calls)
    _name(agents)
    return agents


def _find_summaries(calls: list[Call]) -> dict[Call, tuple[Call, Call]]:
    """Each summary, with the agent's calls before and after it.

    A summary is a closing reply that a shorter prompt of the same agent holds in place of its history.
    """
    found: dict[Call, tuple[Call, Call]] = {}
    latest: dict[object, Call] = {}  # by tools and system prompt
    for call in calls:
        prompt = call.head.tools, call.head.system
        for summary in (one for arrival in call.arrivals if not arrival.tool for one in arrival.quoted):
            # The agent may have asked for it within its conversation, or sent that to a summarising agent.
            before = summary.source or call.source or latest.get(prompt)
            replaced = summary if summary.source else before
            if before is None or replaced is None or before.number >= summary.number or summary.is_followed:
                continue
            lost_history = (
                call.change is not None if call.source else summary.source or not before.is_followed
            )
            is_shorter = call.sizes.total() < replaced.sizes.total()
            if lost_history and is_shorter and call.head.is_same_agent(before.head) and not call.launch:
                found[summary] = before, call
                break
        if call.source:
            latest[prompt] = call
    return found


def _divide(calls: list[Call], sources: dict[Call, Call | None]) -> dict[Call, FoundAgent]:
    last = {call: call.number for call in calls}  # of all that descends from it
    successor: dict[Call, Call] = {}
    for call in reversed(calls):
        if (source := sources[call]) and not call.is_ping:
            last[source] = max(last[source], last[call])
            keeps_name = call.named is None or (source.named and source.named.name == call.named.name)
            if keeps_name and last[call] > last[successor.setdefault(source, call)]:
                successor[source] = call

    agent_of: dict[Call, FoundAgent] = {}
    for call in calls:
        if (source := sources[call]) is None:
            agent = FoundAgent()
        elif call.is_ping or successor.get(source) is call or not (call.is_whole or call.is_followed):
            agent = agent_of[source]  # a reply that was cut off and dropped makes no fork
        else:
            agent = FoundAgent(kind="fork", parent=agent_of[source], spawned_by=source)
        agent.calls.append(call)
        agent_of[call] = agent
    return agent_of


def _link_reports(calls: list[Call], agent_of: dict[Call, FoundAgent]) -> None:
    """An agent whose closing reply reaches an older agent worked for that one."""
    for call in calls:
        reader = agent_of[call]
        for arrival in call.arrivals:
            for child in (agent_of[one] for one in arrival.quoted):
                if reader.calls[0].number < child.calls[0].number and child.parent in (None, reader):
                    child.parent, child.report = reader, (call, arrival)
                    child.role = arrival.tool.name if arrival.tool and child.kind != "fork" else ""


def _link_launches(agents: list[FoundAgent], agent_of: dict[Call, FoundAgent], calls: list[Call]) -> None:
    waiting = _calls_waiting_for_tools(calls, agent_of)
    first_by_name: dict[object, FoundAgent] = {}
    for agent in agents:
        first = agent.calls[0]
        first_by_name.setdefault(first.named, agent)
        if agent.kind == "fork":
            continue
        if agent.parent is None and first.launch:
            agent.parent, agent.role = agent_of[first.launch[0]], first.launch[1]
        if agent.parent is None and first.named and first.named.outer:
            agent.parent = first_by_name.get(first.named.outer)
        if agent.parent is None:
            others = [one for one in waiting[agent] if first.named or not first.head.is_same_agent(one.head)]
            agent.parent = agent_of[others[0]] if len(others) == len(waiting[agent]) == 1 else None
        if agent.parent:
            agent.kind = "independent"
            agent.spawned_by = agent.parent.call_before(first)


def _calls_waiting_for_tools(
    calls: list[Call], agent_of: dict[Call, FoundAgent]
) -> dict[FoundAgent, list[Call]]:
    """For each agent, the calls whose tools ran from before it began until after it ended."""
    answered = {call.source: call.number for call in calls if call.source and call.source.tool_uses}
    found, waiting = {}, list[Call]()
    for call in calls:
        waiting = [one for one in waiting if answered[one] > call.number]
        if (agent := agent_of[call]) not in found:
            end = agent.calls[-1].number
            found[agent] = [one for one in waiting if one.ended <= call.time and answered[one] > end]
        if call in answered:
            waiting.append(call)
    return found


def _name(agents: list[FoundAgent]) -> None:
    counts: Counter[tuple[FoundAgent, str]] = Counter()
    for agent in agents:
        named = agent.calls[0].named
        is_named = named and not (agent.parent and agent.parent.calls[0].named is named)
        default = GENERAL if agent.kind == "independent" else agent.kind
        agent.role = named.name if named and is_named else agent.role or default
        if agent.parent:
            counts[agent.root, agent.role] += 1
            count = counts[agent.root, agent.role]
            is_bare = is_named and count == 1 and agent.role != MAIN
            agent.id = agent.role if is_bare else f"{agent.role}-{count}"
