"""The recorded columns of the ledger's frames other than `requests` and `unlogged`."""

from collections import defaultdict
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..ledger import MAIN
from . import estimates
from .facts import as_times, best_of_each, group_numbers
from .requests import Requests
from .rows import Compaction, Retry, ToolResult
from .threads import Agent

_STATUSES = {"killed": "stopped", "error": "failed"}
_SUMMARY_SECONDS = 600  # a summarising call ends no longer than this before its compaction


class Frames:
    def __init__(self, requests: Requests) -> None:
        self.requests, self.threads = requests, requests.threads

    def agents(self) -> pd.DataFrame:
        parents = {(agent.session, agent.parent) for agent in self.threads.agents if agent.call}
        rows = [
            self._agent(number, agent)
            for number, agent in enumerate(self.threads.agents)
            if len(self.requests.of(number)) or agent.call or (agent.session, agent.agent) in parents
        ]
        return frame_of(rows, "started", "ended", "reported")

    def _agent(self, number: int, agent: Agent) -> dict[str, Any]:
        requests, own = self.requests, self.requests.of(number)
        row = {
            name: getattr(agent, name) for name in ("session", "agent", "kind", "role", "started", "ended")
        }
        if number in requests.with_copies and len(own):  # its first lines are its ancestor's
            row["started"] = agent.call.time if agent.call else requests.values("unix_time")[own[0]]
        if agent.agent == MAIN:
            return row
        parent = self.threads.numbers.get((agent.session, agent.parent), -1)
        before, _ = requests.around(parent, agent.call.time if agent.call else agent.started)
        reader = before if before is not None else own[0] if len(own) else None
        tokenizer = 1.0 if reader is None else requests.values("tokenizer")[reader]
        # A result that names no agent has the client's own wording round the report.
        sizes = [report.size for report in agent.reports if report.agent == agent.agent]
        sizes += [agent.closing_size, *(report.size for report in agent.reports if report.status != "failed")]
        brief = (agent.call and agent.call.brief_size) or agent.brief_size
        ended_as = [report.status for report in agent.reports if report.status]
        finished = len(own) and requests.values("stop_reason")[own[-1]] == "end_turn"
        status = agent.status if agent.status in ("stopped", "failed") or not ended_as else ended_as[-1]
        return row | {
            "parent": agent.parent,
            "model_asked": agent.call.model if agent.call else "",
            "status": _STATUSES.get(status, status) or ("completed" if finished else "unknown"),
            "brief_tokens": np.ceil(estimates.tokens(brief or nan, tokenizer)),
            "report_tokens": np.ceil(estimates.tokens(next(filter(None, sizes), nan), tokenizer)),
            "background": agent.background,
            "spawned_by": agent.call.message_id if agent.call else self._message_id(before),
            "reported": agent.reports[0].time if agent.reports else nan,
        }

    def sessions(self) -> list[dict[str, Any]]:
        return [
            {name: getattr(first, name) for name in ("session", "person", "project", "branch")}
            | {"client": "claude-code", "client_version": first.version}
            for first in self.threads.sessions.values()
        ]

    @cached_property
    def compaction_rows(self) -> list[dict[str, Any]]:
        """With `previous`: the place in `requests` of the last turn before each."""
        calls = defaultdict(list)
        for place in np.flatnonzero(self.requests.frame["purpose"] == "compaction"):
            caller = self.threads.agents[self.requests.values("owner")[place]]
            served = caller.parent if caller.purpose == "compaction" else caller.agent
            calls[caller.session, served].append(int(place))
        return [
            self._compaction(compaction, calls[session, self.threads.owner(compaction).agent])
            for session, compactions in self.threads.compactions.items()
            for compaction in compactions
        ]

    def _compaction(self, compaction: Compaction, calls: list[int]) -> dict[str, Any]:
        agent, values = self.threads.owner(compaction), self.requests.values
        before, after = self.requests.around(
            self.threads.numbers[agent.session, agent.agent], compaction.time
        )
        near = [
            call for call in calls if -5 <= compaction.time - values("unix_time")[call] <= _SUMMARY_SECONDS
        ]
        call = min(near, key=lambda call: abs(compaction.time - values("unix_time")[call]), default=None)
        if call is not None:
            calls.remove(call)
        if call is not None and not values("placeholder")[call]:
            summary = values("output_tokens")[call]
        else:
            known = before if before is not None else after
            tokenizer = 1.0 if known is None else values("tokenizer")[known]
            summary = np.ceil(estimates.tokens(compaction.summary_size or nan, tokenizer))
        return {
            "session": agent.session,
            "agent": agent.agent,
            "time": compaction.time,
            "trigger": compaction.trigger,
            "before_tokens": compaction.before_tokens
            or (0 if before is None else values("context_tokens")[before]),
            "after_tokens": nan if after is None else values("context_tokens")[after],
            "summary_tokens": summary,
            "message_id": self._message_id(call),
            "previous": before,
        }

    def compactions(self) -> pd.DataFrame:
        return frame_of(sorted(self.compaction_rows, key=lambda row: row["time"]), "time")

    def tools(self) -> pd.DataFrame:
        """A result belongs to the agent whose request called the tool, whichever files show it."""
        table, requests = self.threads.facts.table(ToolResult), self.requests.frame
        groups, count = group_numbers(table["call"])
        table = table.take(best_of_each(groups, count, -self.threads.owners(table)))
        table = table.sort_by([("time", "ascending"), ("call", "ascending")])
        caller = pc.index_in(table["message_id"], requests["message_id"].array.__arrow_array__())  # type: ignore[attr-defined]
        table = table.filter(caller.is_valid())
        callers = (
            requests[["session", "agent", "tokenizer"]].take(caller.drop_null().to_numpy()).reset_index()
        )
        rows: pd.DataFrame = table.select(["message_id", "name", "is_error"]).to_pandas()
        return rows.assign(
            session=callers["session"],
            agent=callers["agent"],
            time=as_times(table["time"].to_numpy()).to_pandas(),
            path_hash=table["path"].to_pandas(),
            result_tokens=np.ceil(estimates.tokens(table["size"].to_numpy(), callers["tokenizer"])),
        )

    def retries(self) -> pd.DataFrame:
        rows = [
            {
                name: getattr(retry, name)
                for name in ("time", "attempt", "error", "http_status", "delay_seconds")
            }
            | {name: getattr(self.threads.owner(retry), name) for name in ("session", "agent")}
            for retry in self.threads.once(self.threads.facts.rows(Retry), "id")
        ]
        return frame_of(rows, "time")

    def _message_id(self, place: int | None) -> str:
        return "" if place is None else str(self.requests.values("message_id")[place])


def frame_of(rows: list[dict[str, Any]], *times: str) -> pd.DataFrame:
    """Rows as a frame, with the named columns turned from Unix seconds into times."""
    frame = pd.DataFrame(rows)
    return frame.assign(**{name: as_times(frame[name]).to_pandas() for name in times if name in frame})
