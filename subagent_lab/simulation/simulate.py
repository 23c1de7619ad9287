"""One policy's replay as a ledger."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..catalog import Day, Prices
from ..inputs import known_fields
from ..ledger import MAIN, Ledger
from ..ledger.arrays import Columns, concat, conform, take_or_blank, text, where
from ..policy import FIELDS, Policy
from .assumptions import Assumed
from .break_even_steps import break_even_steps, break_even_words
from .dtypes import COMPACTION, NONE, PURPOSES, TURN, USAGE, Array
from .replay import Infeasible, Replayer, ReplayResult
from .workload import Workload

_PRICING = {"model": "model", "speed": "speed", "geo": "geo", "service_tier": "tier"}


def simulate(
    source: Any,
    policy: Policy | Mapping[str, Any] | str | None = None,
    *,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
    **fields: Any,
) -> Ledger:
    """What the work in `source` (a Ledger, a Workload, a run) would cost under `policy`, request by request.

    The fields of a policy can also be given by name, as in `simulate(ledger, model="opus")`.
    Compare the result with `simulate(source)`, which is at the same prices, not with the recorded bill.
    Raises `Infeasible`, a LabError, if the policy cannot be carried out.

    A session does not fit a policy if a prompt would overflow its model's context, or a compaction would not
    make room. It then keeps its own window and, if that is not enough, its own models. The policy is
    infeasible if more than half of the sessions do not fit, or if it names a retired model.

    Some of a history stays as it was recorded:

    - An automatic compaction is repeated until you set a window. If it came because the model's context was
      full, it is undone on a model with more room. A manual one is repeated under every window but "off".
    - A subagent that ran on its parent's model, with none asked for, follows `model`. Any other keeps its own
      until `subagent_model` names it.
    - A subagent keeps its strategy if its parent or its requests are missing, or if it went on after its
      report. Beside priced work, work without a price keeps its model and strategy.
    - Rewinds, side calls and the estimates for subagents whose files are gone are the same under every
      policy.
    - An inline subtask that is made independent gets its agent's model, but not its window or cache lifetime.
    """
    chosen = Policy.of(policy).replace(**known_fields(fields, FIELDS, "simulate"))
    replayer = Replayer(Workload.of(source), assumptions, prices, prices_on)
    result = replayer.play(chosen)
    if obstacle := replayer.obstacle(chosen, result.bill):
        raise Infeasible(f"The policy ({chosen.label}) is infeasible. {obstacle}")
    notes = [
        f"Simulated under {chosen.label}, at the prices of {replayer.day}. It says nothing of quality.",
        *filter(None, [_other_steps(replayer, chosen, result.bill), replayer.unfit(result.bill)]),
        *replayer.warn_of_idle_choices([chosen]),
        *replayer.workload.notes,
    ]
    return Ledger(_Frames(replayer, result, chosen).by_name(), prices=replayer.catalog, notes=notes)


def _other_steps(replayer: Replayer, policy: Policy, bill: Any) -> str:
    if not bill["moved_steps"]:
        return ""
    assumed = f"{bill['moved_turns'] / bill['moved_steps']:.2g} times the requests"
    note = f"The work that moves to another model is taken to need {assumed} (the assumption `steps`)."
    if any(replayer.catalog.find(name) for name in replayer.workload.recorded_models):
        note += f" The policy {break_even_words(break_even_steps(replayer, [policy], Policy())[0])}."
    return f"{note} sweep(..., ranges=True) gives the range."


class _Frames:
    """The kernel's rows as a ledger's frames, each made when it is first needed."""

    def __init__(self, replayer: Replayer, result: ReplayResult, policy: Policy) -> None:
        self._replayer, self._workload, self._policy = replayer, replayer.workload, policy
        self._rows, self._layout, self._windows = result.rows, result.layout, result.windows
        self._session = self._workload.agents["session"][self._rows["agent"]]
        self._time = self._moments(self._session, self._rows["time"])
        self._is_turn = self._rows["purpose"] == TURN
        self._is_logged = self._rows["logged"]

    def by_name(self) -> dict[str, Any]:
        return {
            "requests": self._requests,
            "unlogged": self._unlogged_rows,
            "agents": self._agents,
            "sessions": self._sessions,
            "compactions": self._compactions,
        }

    def _calls(self, at: Array) -> Columns:
        rows, workload, is_turn = self._rows[at], self._workload, self._is_turn[at]
        step, agent, model = (rows[name].astype(np.int64) for name in ("step", "agent", "model"))
        priced = self._replayer.assignment.priced_models
        calls_tool = is_turn & ~workload.steps["ends_turn"][step]
        return Columns(
            {name: workload.sessions[name][self._session[at]] for name in ("session", "person", "project")},
            agent=workload.agents["agent"][agent],
            role=workload.agents["role"][agent],
            kind=text(self._layout.kinds)[agent],
            purpose=text(PURPOSES)[rows["purpose"]],
            time=self._time[at],
            seconds=rows["seconds"].copy(),
            message_id=_message_ids(at),
            stop_reason=text(["end_turn", "tool_use"])[calls_tool.astype(np.int64)],
            prompt=workload.steps["user_prompt"][step],
            cache_unknown=workload.steps["cache_unknown"][step]
            & (self._replayer.assumptions.central.unknown_cache == 0),
            branch=workload.steps["branch"][step],
            web_searches=workload.steps["web_searches"][step] * (is_turn & ~rows["is_extra"]),
            prices_on=np.full(len(at), np.datetime64(self._replayer.day, "us")),
            **{name: text([getattr(c, field) for c in priced])[model] for name, field in _PRICING.items()},
            **{name: rows[field].astype(np.int64) for name, field in USAGE.items()},
        )

    def _in_order(self, chosen: Array) -> Array:
        at = np.flatnonzero(chosen)
        return at[np.argsort(self._time[at].view("int64"), kind="stable")]

    def _moments(self, session: Array, seconds: Array) -> Array:
        return np.asarray(
            self._workload.sessions["started"][session] + np.round(seconds * 1e6).astype("m8[us]")
        )

    def _with_untouched(self, name: str, rows: Columns) -> Columns:
        if (untouched := self._replayer.untouched_rows().get(name)) is None:
            return rows
        parts = [rows, conform(name, untouched)]
        return Columns(
            {column: concat([part[column] for part in parts]) for column in rows.keys() & parts[1].keys()}
        )

    def _requests(self) -> dict[str, Any]:
        rows = self._calls(self._in_order(self._is_logged))
        rows["refusal"] = text([""])[np.zeros(rows.size, np.int64)]
        return self._with_untouched("requests", rows) | {"basis": "simulated"}

    def _unlogged_rows(self) -> Columns:
        """Requests that the logs lack, and the rest of the output of those that they have."""
        hidden = self._rows["unlogged_output"].astype(np.int64)
        at = self._in_order(~self._is_logged | (hidden > 0))
        calls, is_whole = self._calls(at), ~self._is_logged[at]
        factor = self._replayer.assumptions.ranges["unlogged"]
        tokens = {name: calls[name] * is_whole for name in USAGE}
        tokens["output_tokens"] += hidden[at]
        rows = calls.assign(
            **{name: np.round(count * factor.central).astype(np.int64) for name, count in tokens.items()},
            reason=text(["placeholder_output", "closing_request", "compaction"])[
                is_whole * (2 - self._is_turn[at])
            ],
            low_factor=np.full(len(at), factor.low / (factor.central or 1)),
            high_factor=np.full(len(at), factor.high / (factor.central or 1)),
        )
        return self._with_untouched("unlogged", rows)

    def _agents(self) -> Columns:
        agents, rows = self._workload.agents, self._rows
        started, ended = np.full(agents.size, np.inf), np.zeros(agents.size)
        np.minimum.at(started, rows["agent"], rows["time"])
        np.maximum.at(ended, rows["agent"], rows["time"] + rows["seconds"])
        row_of = np.full(self._workload.steps.size + 1, NONE)
        row_of[rows["step"][self._is_turn]] = np.flatnonzero(self._is_turn)
        at = np.flatnonzero(self._layout.kinds != "inline")
        own, parent = agents.take(at), self._layout.states["parent"][at]
        is_child, dispatch = own["kind"] != MAIN, row_of[own["dispatch"]]
        return Columns(
            session=self._workload.sessions["session"][own["session"]],
            agent=own["agent"],
            parent=where(is_child & (parent == NONE), MAIN, take_or_blank(agents["agent"], parent)),
            kind=text(self._layout.kinds[at]),
            role=own["role"],
            status=text(["completed"] * len(at)),
            started=self._moments(own["session"], started[at]),
            ended=self._moments(own["session"], ended[at]),
            brief_tokens=np.where(is_child, self._layout.briefs[at], np.nan),
            report_tokens=np.where(is_child, own["report"], np.nan),
            background=own["background"],
            spawned_by=where(dispatch == NONE, "", _message_ids(dispatch)),
            reported=take_or_blank(self._time, row_of[own["join"]]),
            compact_window=np.where(np.isinf(self._windows), np.nan, self._windows)[at],
        )

    def _sessions(self) -> Columns:
        sessions = self._workload.sessions
        return sessions.assign(policy=text([self._policy.label] * sessions.size))

    def _compactions(self) -> Columns:
        """The row after a compaction call is the request that it made room for."""
        at = np.flatnonzero(self._rows["purpose"] == COMPACTION)
        if not len(at):
            return Columns()
        calls, after, workload = self._calls(at), self._calls(at + 1), self._workload
        before, then = (sum(rows[name] for name in list(USAGE)[:4]) for rows in (calls, after))
        step = self._rows["step"][at]
        is_manual = workload.compactions["manual"][workload.steps["compaction"][step]]
        pause = self._rows["time"][at + 1] - self._rows["time"][at]
        is_manual |= pause >= (self._policy.compact_before_break or np.inf)
        return calls.assign(
            time=after["time"],
            message_id=where(~self._is_logged[at], "", calls["message_id"]),
            trigger=text(["auto", "manual"])[is_manual.astype(np.int64)],
            before_tokens=before,
            after_tokens=then,
            summary_tokens=calls["output_tokens"],
        )


def _message_ids(rows: Array) -> Array:
    return text(pc.utf8_replace_slice(pa.array(rows).cast(pa.large_string()), 0, 0, "simulated-"))
