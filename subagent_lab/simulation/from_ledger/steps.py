"""A ledger's requests as steps: agent by agent, in time order."""

from functools import cached_property

import numpy as np

from ...catalog import Catalog
from ...errors import LabError
from ...ledger import MAIN, Ledger
from ...ledger.agent_index import latest_marked
from ...ledger.arrays import Columns, concat, conform, index_in, pair_key, take_or_blank, text, where
from ...ledger.columns import TOKENS
from ...policy import TTL_SECONDS
from ...text.words import list_of
from .. import workload_columns
from ..clients import ClientColumn
from ..dtypes import NONE, Array

SECOND = np.timedelta64(1_000_000, "us")
_FROM_LEDGER = (
    *TOKENS,
    *("time", "seconds", "stop_reason", "web_searches", "branch", "system_tokens", "tools_tokens"),
    *("thinking_tokens", "model", "speed", "geo", "service_tier", "prices_on", "cache_unknown", "prompt"),
)
_NOT_TURNS = {
    "side": "side calls (such as warm-ups)",
    "compaction": "compaction calls",
    "keep_alive": "keep-alive pings",
}


def nothing_to_replay(ledger: Ledger) -> str:
    """Why the ledger has no workload, or "" if it has one."""
    requests = ledger.tables.requests
    if _is_turn(requests).any():
        return ""
    if not requests.size:
        return "The ledger holds no requests to replay."
    found = {_NOT_TURNS.get(purpose, "refused or empty requests") for purpose in requests["purpose"].tolist()}
    return f"There is no conversation to replay: the ledger holds only {list_of(sorted(found))}."


def _is_turn(requests: Columns) -> Array:
    is_turn = np.asarray((requests["purpose"] == "turn") | (requests["purpose"] == ""))
    return np.asarray(is_turn & (requests["refusal"] == "") & (requests["context_tokens"] > 0))


class WorkloadBuilder:
    """The tables of a workload while they are being filled, with the ledger's columns beside their own.

    `used` marks the rows of `requests` and `unlogged` that the replay makes again. The rest stay as they are.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.tables = tables = ledger.tables
        requests, unlogged = tables.requests, tables.unlogged
        if reason := nothing_to_replay(ledger):
            raise LabError(reason)
        is_turn = _is_turn(requests)
        is_closing = (unlogged["reason"] == "closing_request") & (tables.agent_index.of(unlogged) >= 0)
        self.used = {"requests": is_turn | (requests["purpose"] == "keep_alive"), "unlogged": is_closing}
        self._order(is_turn, is_closing)
        self.steps |= workload_columns.table(workload_columns.STEPS, self.steps.size, **self._columns())

    def _order(self, is_turn: Array, is_closing: Array) -> None:
        tables, recorded = self.tables, self.tables.agents
        closings = conform("requests", tables.unlogged.take(is_closing))

        def column(name: str) -> Array:
            return concat([tables.requests[name], closings[name]])

        request = np.append(np.arange(len(is_turn)), np.full(closings.size, NONE))
        at = np.flatnonzero(np.append(is_turn, np.ones(closings.size, bool)))
        owner = np.append(tables.agent_index.of_request, tables.agent_index.of(closings))[at]
        time = _fill_times(column("time")[at], tables.catalog)
        session, names = recorded["session"].factorize()
        began = np.full(recorded.size, time.max())
        np.minimum.at(began, owner, time)
        is_main = (recorded["kind"] == MAIN) | (recorded["agent"] == MAIN)
        rank = np.argsort(np.lexsort((began, ~is_main, session)))
        order = np.lexsort((time, request[at] == NONE, rank[owner]))
        at, owner, time = at[order], owner[order], time[order]
        first = np.flatnonzero(np.diff(owner, prepend=NONE))
        used, session = np.unique(session[owner[first]], return_inverse=True)
        started = np.full(len(used), time.max())
        np.minimum.at(started, session, time[first])
        sessions = tables.sessions.take(index_in(names[used], tables.sessions["session"]))
        self.sessions = sessions.assign(started=started)
        self._clients = ClientColumn.of(sessions["client"])
        self.row_of_agent = np.full(recorded.size + 1, NONE)
        self.row_of_agent[owner[first]] = np.arange(len(first))
        agent = self.row_of_agent[owner]
        own = recorded.take(owner[first])
        kind = np.where(
            np.isin(own["kind"].tolist(), ["fork", "workflow"]), own["kind"].tolist(), "independent"
        )
        self.agents = own.assign(
            session=session,
            session_name=own["session"],
            parent_name=own["parent"],
            kind=text(np.where(is_main[owner[first]], MAIN, kind)),
            role=where(is_main[owner[first]], MAIN, where(own["role"] == "", "unknown", own["role"])),
            first=first,
            end=np.append(first[1:], len(order)),
        )
        steps = Columns({name: column(name)[at] for name in _FROM_LEDGER})
        self.steps = steps.assign(agent=agent, time=time, request=request[at])

    def _columns(self) -> dict[str, Array]:
        steps, is_first = self.steps, self.is_first
        steps["at"] = (
            steps["time"] - self.sessions["started"][self.agents["session"][steps["agent"]]]
        ) / SECOND
        steps["until"] = steps["at"] + np.nan_to_num(steps["seconds"])
        prompt = np.sum([steps[name] for name in TOKENS[:4]], axis=0, dtype=float)
        before = np.where(is_first, 0, np.rint(np.roll(prompt / self.tokenizer, 1) * self.tokenizer))
        ttl, unreported = self._ttls(prompt)
        is_cached = (
            (ttl > 0) & (prompt >= self.of_model("min_cache", 0)) & ~unreported & ~steps["cache_unknown"]
        )
        calls_tool = np.bincount(self.tool_steps + 1, minlength=steps.size + 1)[1:] > 0
        return {
            "prompt": prompt,
            "growth": prompt - before,
            # An earlier message has changed. An automatic cache needs no breakpoint to read up to there.
            "forced_miss": prompt < before / np.where(self.has_automatic_cache, 2, 1),
            "restarts": prompt < before / 2,
            "output": steps["output_tokens"],
            "unlogged_output": self._unlogged_output(),
            "uncached": np.where(
                is_cached, steps["input_tokens"], self.of_client("uncached")[steps["agent"]]
            ),
            "ttl": ttl,
            "cache_unknown": steps["cache_unknown"],
            "user_prompt": steps["prompt"],
            "writes_unreported": unreported,
            "gap": steps["at"] - np.where(is_first, 0, np.roll(steps["until"], 1)),
            "seconds": steps["until"] - steps["at"],
            "ends_turn": (steps["stop_reason"] != "tool_use") & ~calls_tool,
            "request": steps["request"],
            "logged": steps["request"] != NONE,
            "web_searches": steps["web_searches"],
            "branch": steps["branch"],
        }

    def _ttls(self, prompt: Array) -> tuple[Array, Array]:
        """Each step's TTL, and whether its log counts writes as plain input.

        The TTL is that of the agent's latest write, or of its first. An agent that never used the cache has
        none, unless the cache is automatic or its use is unknown.
        """
        steps, first = self.steps, self.agents["first"]
        short, long = steps["cache_write_5m_tokens"], steps["cache_write_1h_tokens"]
        wrote, agent = short + long > 0, steps["agent"]
        first_write = np.minimum.reduceat(np.where(wrote, np.arange(steps.size), steps.size), first)
        source = np.maximum(latest_marked(wrote), first_write[agent])
        is_long = np.append(long > short, False)[source]
        used = np.logical_or.reduceat(wrote | (steps["cache_read_tokens"] > 0), first)
        could = np.logical_or.reduceat(prompt - 10 >= self.of_model("min_cache", 0), first)
        ttl = np.where(is_long, TTL_SECONDS["1h"], TTL_SECONDS["5m"])
        automatic, is_known = self.has_automatic_cache, self.of_model("context", 0) > 0
        unreported = (automatic | (used[agent] & ~is_known)) & (first_write == steps.size)[agent]
        return np.where((could & ~used)[agent] & ~automatic & ~steps["cache_unknown"], 0, ttl), unreported

    def _unlogged_output(self) -> Array:
        unlogged = self.tables.unlogged
        step = self.step_of_request[self.tables.agent_index.request_of(unlogged)]
        adds = np.asarray(unlogged["reason"] == "placeholder_output") & (step != NONE)
        self.used["unlogged"] = self.used["unlogged"] | adds
        return np.bincount(step[adds], unlogged["output_tokens"][adds], self.steps.size)

    @property
    def is_first(self) -> Array:
        return np.asarray(np.diff(self.steps["agent"], prepend=NONE) != 0)

    @cached_property
    def step_of_request(self) -> Array:
        """It has one more place, so that NONE gives NONE."""
        step = np.full(self.tables.requests.size + 1, NONE)
        step[self.steps["request"]] = np.arange(self.steps.size)
        step[NONE] = NONE
        return step

    @cached_property
    def tool_steps(self) -> Array:
        """For each row of `tools`, the step that called it."""
        return np.asarray(
            self.step_of_request[self.tables.agent_index.request_of(self.tables.recorded("tools"))]
        )

    @cached_property
    def tokenizer(self) -> Array:
        return self.of_model("tokenizer", 1.0)

    @property
    def has_automatic_cache(self) -> Array:
        """By step."""
        codes, names = self.steps["model"].factorize()
        return np.asarray(np.array([self.tables.catalog.cache(name).automatic for name in names])[codes])

    @cached_property
    def projects(self) -> Array:
        """By session, a number for its person, folder and client.

        What is measured is measured for each apart, so that histories cost the same together as apart.
        """
        return np.asarray(self.sessions.key("person", "project", "client").factorize()[0])

    def of_model(self, name: str, unknown: float) -> Array:
        """By step."""
        codes, names = self.steps["model"].factorize()
        values = [getattr(self.tables.catalog.find(model), name, None) for model in names]
        return np.array([unknown if value is None else value for value in values])[codes]

    def of_request(self, name: str, steps: Array) -> Array:
        """A column of the ledger's requests, for those steps."""
        return take_or_blank(self.tables.requests[name], self.steps["request"][steps])

    @property
    def clients(self) -> ClientColumn:
        """By agent."""
        return self._clients.take(self.agents["session"])

    def of_client(self, name: str) -> Array:
        """A field of the client's profile, by agent."""
        return self.clients.trait(name)

    @cached_property
    def tool_clients(self) -> ClientColumn:
        """For each row of `tools`, its client. A call that no step made gets any."""
        return self.clients.take(self.steps["agent"][self.tool_steps])

    @property
    def shows_reads(self) -> Array:
        """By agent, whether its project has tool calls of which we know which ones read."""
        knows = np.array([bool(profile.tools.read_only) for profile in self._clients.profiles])
        has_calls = np.isin(self.projects, self.projects[self._tool_sessions])
        return np.asarray((knows[self._clients.codes] & has_calls)[self.agents["session"]])

    @cached_property
    def _tool_sessions(self) -> Array:
        return np.asarray(
            self.agents["session"][self.steps["agent"][self.tool_steps[self.tool_steps != NONE]]]
        )

    def agents_named(self, session: Array, agent: Array) -> Array:
        return np.asarray(
            self.row_of_agent[self.tables.agent_index.of(Columns(session=session, agent=agent))]
        )

    def next_step(self, agents: Array, times: Array) -> Array:
        """Each agent's first step at or after its time, or one past its last."""
        places = pair_key(self.steps["agent"], self.steps["time"])
        found = np.searchsorted(places, pair_key(agents, times))
        return np.where(np.isnat(times), take_or_blank(self.agents["end"], agents), found)


def _fill_times(times: Array, catalog: Catalog) -> Array:
    """A request without a time is taken to follow the one before it at once."""
    known = ~np.isnat(times)
    if not known.any():
        return np.full(len(times), np.datetime64(catalog.date, "us"))
    return np.asarray(times[np.maximum(latest_marked(known), known.argmax())])
