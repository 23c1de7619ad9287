"""The recorded columns of the ledger's frames other than `requests` and `unlogged`."""

from collections import defaultdict
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ..ledger.arrays import Array, Columns, index_in, take_or_blank, text, where
from ..ledger.columns import MAIN
from . import estimates
from .inputs import Inputs
from .links import LinkedAgent
from .requests import CALL_DELAY_SECONDS, Requests
from .row_tables import as_columns, best_of_each, group_numbers
from .rows import Compaction, Retry, ToolResult

FrameRow = dict[str, Any]

_CALL_GAP_SECONDS = (-CALL_DELAY_SECONDS, 600)  # from a summarising call's response to its compaction


class Frames:
    def __init__(self, requests: Requests) -> None:
        self.requests, self.agents = requests, requests.agents
        self.inputs = Inputs(requests)

    def agent_rows(self) -> Columns:
        """The agents that made a request, were launched, or launched another."""
        agents, requests = self.agents.all, self.requests
        own = [requests.of(number) for number in range(len(agents))]
        first, last = (np.array([rows[end] if rows else -1 for rows in own], int) for end in (0, -1))
        started = np.array([self._start_time(number, agent) for number, agent in enumerate(agents)], float)
        for number in requests.with_copies:
            if own[number]:  # its first lines are its ancestor's
                call = agents[number].call
                started[number] = call.time if call else requests["time"][first[number]]
        rows = Columns(
            {name: text(self.agents.column(name)) for name in ("session", "agent", "kind", "role")},
            started=started,
            ended=np.array([agent.ended for agent in agents], float),
        )
        subagent = np.where(rows["agent"] == MAIN, -1, np.arange(len(agents)))
        for name, values in self._subagent_columns(first, last).items():
            rows[name] = take_or_blank(values, subagent)
        parents = {(agent.session, agent.parent) for agent in agents if agent.call}
        is_linked = [bool(agent.call) or (agent.session, agent.agent) in parents for agent in agents]
        return rows.take((first >= 0) | np.array(is_linked, bool))

    def _subagent_columns(self, first: Array, last: Array) -> Columns:
        """`first` and `last` are the rows of each agent's requests, or -1."""
        agents, requests = self.agents.all, self.requests.table
        spawner = np.array([-1 if row is None else row for row in self.spawners], int)
        tokenizer = take_or_blank(requests["tokenizer"], np.where(spawner < 0, first, spawner), 1.0)
        briefs = [(agent.call and agent.call.brief_size) or agent.brief_size or nan for agent in agents]
        status = text(self.agents.column("status"))
        has_ended = take_or_blank(requests["stop_reason"], last) == "end_turn"
        is_finished = has_ended | (text(self.agents.column("purpose")) != "turn")
        launched_by = text([agent.call.message_id if agent.call else None for agent in agents])
        return Columns(
            parent=text(self.agents.column("parent")),
            transcript_missing=np.array([not agent.agent_key for agent in agents], bool),
            prompt=self.inputs.of_agents,
            model_asked=text([agent.call.model if agent.call else "" for agent in agents]),
            status=where(status == "", text(["unknown", "completed"])[is_finished.astype(int)], status),
            brief_tokens=estimates.prose_tokens(np.array(briefs, float), tokenizer),
            report_tokens=estimates.prose_tokens(np.array([*map(_report_size, agents)], float), tokenizer),
            background=np.array([agent.background for agent in agents], bool),
            spawned_by=where(launched_by.isna(), take_or_blank(requests["message_id"], spawner), launched_by),
            reported=np.array([agent.reports[0].time if agent.reports else nan for agent in agents], float),
        )

    @cached_property
    def spawners(self) -> list[int | None]:
        """For each agent, the row of its parent's last request before it started."""
        rows: list[int | None] = [None] * len(self.agents.all)
        for number, agent in enumerate(self.agents.all):
            if agent.agent != MAIN:
                parent = self.agents.numbers.get((agent.session, agent.parent))
                time = agent.call.time if agent.call else self._start_time(number, agent)
                rows[number] = self.requests.around(parent, time)[0]
        return rows

    def _start_time(self, number: int, agent: LinkedAgent) -> float:
        """The client's own forks open with a copy of the user's last prompt, which can be far older."""
        if agent.kind == "fork" and agent.purpose != "turn" and (own := self.requests.of(number)):
            return float(self.requests["time"][own[0]])
        return float(agent.started)

    def session_rows(self) -> dict[str, list[str]]:
        firsts = self.agents.sessions.values()
        names = ("session", "person", "project", "branch", "client")
        columns = {name: [getattr(first, name) for first in firsts] for name in names}
        return columns | {"client_version": [first.version for first in firsts]}

    @cached_property
    def compaction_rows(self) -> list[FrameRow]:
        """With `previous` and `next`: the rows of the turns on either side."""
        calls = defaultdict(list)
        for row in np.flatnonzero(self.requests.table["purpose"] == "compaction").tolist():
            caller = self.agents.all[self.requests["owner"][row]]
            calls[caller.session, caller.parent if caller.purpose == "compaction" else caller.agent].append(
                row
            )
        rows = [
            self._compaction(compaction, calls[session, self.agents.owner(compaction).agent])
            for session, compactions in self.agents.compactions.items()
            for compaction in compactions
        ]
        return sorted(rows, key=lambda row: row["time"])

    def _compaction(self, compaction: Compaction, calls: list[int]) -> FrameRow:
        agent, requests = self.agents.owner(compaction), self.requests
        before, after = requests.around(self.agents.numbers[agent.session, agent.agent], compaction.time)
        gaps = {call: compaction.time - requests["time"][call] for call in calls}
        near = [call for call in calls if _CALL_GAP_SECONDS[0] <= gaps[call] <= _CALL_GAP_SECONDS[1]]
        call = min(near, key=lambda call: abs(gaps[call]), default=None)
        summary = estimates.prose_tokens(compaction.summary_size or nan, self._tokenizer(before, after))
        if call is not None:
            calls.remove(call)
            summary = summary if requests["placeholder"][call] else requests["output_tokens"][call]
        last_prompt = 0 if before is None else requests["context_tokens"][before]
        return {
            **_fields(agent, "session", "agent"),
            **_fields(compaction, "time", "trigger"),
            "before_tokens": compaction.before_tokens or last_prompt,
            "after_tokens": nan if after is None else requests["context_tokens"][after],
            "summary_tokens": summary,
            "message_id": requests.message_id(call),
            "previous": before,
            "next": after,
        }

    def tool_rows(self) -> Columns:
        """A result belongs to the agent whose request called the tool, whichever files show it."""
        results, requests = self.agents.rows.table(ToolResult), self.requests.table
        owner = self.agents.owners(results)
        kept = best_of_each(*group_numbers(results["call"]), -owner)
        times = results.select(["time", "call"]).take(kept)
        kept = kept[pc.sort_indices(times, [("time", "ascending"), ("call", "ascending")]).to_numpy()]
        caller = self._callers(text(results["message_id"]), owner)[kept]
        tools, caller = as_columns(results.drop_columns("call").take(kept[caller >= 0])), caller[caller >= 0]
        return tools.assign(
            session=requests["session"][caller],
            agent=requests["agent"][caller],
            path_hash=tools["path"],
            command_hash=tools["command"],
            call_tokens=estimates.prose_tokens(tools["call_size"], requests["tokenizer"][caller]),
            result_tokens=estimates.result_tokens(tools["size"], requests["tokenizer"][caller]),
        )

    def _callers(self, ids: Array, owner: Array) -> Array:
        """The request with each message id, or -1. Where several agents share an id, it is the owner's."""
        requests = self.requests.table
        caller = index_in(ids, requests["message_id"])
        if not self.requests.shares_ids:
            return caller
        asked = Columns(id=ids, owner=text(owner.astype(str)))
        known = Columns(id=requests["message_id"], owner=text(requests["owner"].astype(str)))
        own = index_in(asked.key("id", "owner"), known.key("id", "owner"))
        return np.where(own < 0, caller, own)

    def retry_rows(self) -> list[FrameRow]:
        return [
            _fields(self.agents.owner(retry), "session", "agent")
            | _fields(retry, "time", "attempt", "error", "http_status", "delay_seconds")
            for retry in self.agents.once(self.agents.rows.objects(Retry), "id")
        ]

    def _tokenizer(self, *rows: int | None) -> float:
        return next((float(self.requests["tokenizer"][row]) for row in rows if row is not None), 1.0)


def _report_size(agent: LinkedAgent) -> float:
    """A result that names no agent has the client's own wording round the report, so it comes last."""
    if not agent.reports:
        return agent.closing_size or nan
    named = [report.size for report in agent.reports if report.agent == agent.agent]
    others = [report.size for report in agent.reports if report.status != "failed"]
    return next(filter(None, [*named, agent.closing_size, *others]), nan)


def _fields(source: object, *names: str) -> FrameRow:
    return {name: getattr(source, name) for name in names}
