"""One policy's replay as a ledger."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..catalog import Day, Prices
from ..ledger import MAIN, Ledger
from ..ledger.table import Table, conform, join, pick, text, where
from ..policy import Policy
from .assumptions import Assumptions
from .records import COMPACTION, NONE, PURPOSES, TURN, USAGE, Array
from .replaying import Infeasible, Played, Replayer


def simulate(
    source: Any,
    policy: Policy | Mapping[str, Any] | str | None = None,
    *,
    assumptions: Assumptions | Mapping[str, Any] | None = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> Ledger:
    """What the work in `source` (a Ledger, a Workload, a run) would cost under `policy`, request by request.

    Compare the result with `simulate(source)`, which is at the same prices, not with the recorded bill.
    Raises `Infeasible`, a LabError, if the policy cannot be carried out.
    """
    replayer, chosen = Replayer(source, assumptions, prices, prices_on), Policy.of(policy)
    played = replayer.play(chosen, replayer.assumptions.central)
    if obstacle := replayer.obstacle(chosen, played.bill):
        raise Infeasible(f"The policy ({chosen.label}) is infeasible. {obstacle}")
    notes = [
        f"Simulated under {chosen.label}, at the prices of {replayer.day}. It says nothing of quality.",
        *replayer.warn_of_idle_choices([chosen]),
        *replayer.workload.notes,
    ]
    return Ledger(Frames(replayer, played, chosen).sources(), prices=replayer.catalog, notes=notes)


class Frames:
    """The kernel's rows as a ledger's frames, each made when it is first needed."""

    def __init__(self, replayer: Replayer, played: Played, policy: Policy) -> None:
        self._replayer, self._workload, self._policy = replayer, replayer.workload, policy
        self._rows, self._arrangement = played.rows, played.arrangement
        self._session = self._workload.threads["session"][self._rows["thread"]]
        self._is_turn = self._rows["purpose"] == TURN
        self._is_logged = self._workload.steps["logged"][self._rows["step"]] | ~self._is_turn

    def sources(self) -> dict[str, Any]:
        return {
            "requests": lambda: self._with_untouched(
                "requests", self.calls.take(self._in_order(self._is_logged))
            ),
            "unlogged": lambda: self._with_untouched("unlogged", self._unlogged()),
            "agents": self._agents,
            "sessions": self._sessions,
            "compactions": self._compactions,
        }

    @cached_property
    def calls(self) -> Table:
        """Every row of the replay, logged or not."""
        rows, workload = self._rows, self._workload
        steps, thread = workload.steps, rows["thread"]
        choices = self._replayer.seating.choices
        modifiers = {"model": "model", "speed": "speed", "geo": "geo", "service_tier": "tier"}
        stop = np.where(self._is_turn, np.where(steps["ends_turn"][rows["step"]], 0, 1), 0)
        return Table(
            {name: workload.sessions[name][self._session] for name in ("session", "person", "project")},
            agent=workload.threads["agent"][thread],
            role=workload.threads["role"][thread],
            kind=text(self._arrangement.kinds)[thread],
            purpose=text(PURPOSES)[rows["purpose"]],
            time=self._time(self._session, rows["time"]),
            seconds=rows["seconds"].copy(),
            basis=text(["simulated"])[np.zeros(len(rows), np.int64)],
            message_id=_numbered(len(rows)),
            stop_reason=text(["end_turn", "tool_use"])[stop],
            branch=steps["branch"][rows["step"]],
            web_searches=steps["web_searches"][rows["step"]] * self._is_turn,
            prices_on=np.array([choice.day for choice in choices], "datetime64[us]")[rows["model"]],
            **{
                name: text([getattr(c, field) for c in choices])[rows["model"]]
                for name, field in modifiers.items()
            },
            **{name: rows[field].astype(np.int64) for name, field in USAGE.items()},
        )

    def _in_order(self, chosen: Array) -> Array:
        at = np.flatnonzero(chosen)
        return at[np.argsort(self.calls["time"][at], kind="stable")]

    def _time(self, session: Array, seconds: Array) -> Array:
        return np.asarray(
            self._workload.sessions["started"][session] + np.round(seconds * 1e6).astype("m8[us]")
        )

    def _with_untouched(self, name: str, rows: Table) -> Table:
        if (untouched := self._replayer.untouched().get(name)) is None:
            return rows
        if name == "requests":
            untouched = untouched.plus(basis=text(["simulated"] * untouched.size))
        parts = [conform(name, rows), conform(name, untouched)]
        both = Table({column: join([part[column] for part in parts]) for column in parts[0]})
        return both.take(np.argsort(both["time"], kind="stable"))

    def _unlogged(self) -> Table:
        """Requests that the logs lack, and the rest of the output of those that they have."""
        hidden = self._rows["unlogged_output"].astype(np.int64)
        at = self._in_order(~self._is_logged | (hidden > 0))
        calls, whole = self.calls.take(at), ~self._is_logged[at]
        factor = self._replayer.assumptions.ranges["unlogged"]
        tokens = {name: calls[name] * whole for name in USAGE}
        tokens["output_tokens"] += hidden[at]
        return calls.plus(
            **{name: np.round(count * factor.central) for name, count in tokens.items()},
            reason=text(["placeholder_output", "closing_request"])[whole.astype(np.int64)],
            low_factor=np.full(len(at), factor.low / (factor.central or 1)),
            high_factor=np.full(len(at), factor.high / (factor.central or 1)),
        )

    def _agents(self) -> Table:
        threads, rows, calls = self._workload.threads, self._rows, self.calls
        started, ended = np.full(threads.size, np.inf), np.zeros(threads.size)
        np.minimum.at(started, rows["thread"], rows["time"])
        np.maximum.at(ended, rows["thread"], rows["time"] + rows["seconds"])
        turns = np.flatnonzero(self._is_turn)
        row_of = np.full(self._workload.steps.size + 1, NONE)
        row_of[rows["step"][turns]] = turns
        at = np.flatnonzero(self._arrangement.kinds != "inline")
        own, parent = threads.take(at), self._arrangement.chats["parent"][at]
        is_child = own["kind"] != MAIN
        chosen = [
            self._policy.compact_window,
            self._policy.subagent_compact_window or self._policy.compact_window,
        ]
        main, sub = (own["window"] if one is None else np.inf if one == "off" else one for one in chosen)
        window = np.where(is_child, sub, main)
        return Table(
            session=self._workload.sessions["session"][own["session"]],
            agent=own["agent"],
            parent=where(is_child & (parent == NONE), MAIN, pick(threads["agent"], parent)),
            kind=text(self._arrangement.kinds[at]),
            role=own["role"],
            status=text(["completed"] * len(at)),
            started=self._time(own["session"], started[at]),
            ended=self._time(own["session"], ended[at]),
            brief_tokens=np.where(is_child, self._arrangement.briefs[at], np.nan),
            report_tokens=np.where(is_child, own["report"], np.nan),
            background=own["background"],
            spawned_by=pick(calls["message_id"], row_of[own["dispatch"]]),
            reported=pick(calls["time"], row_of[own["join"]]),
            compact_window=np.where(np.isinf(window), np.nan, window),
        )

    def _sessions(self) -> Table:
        sessions = self._workload.sessions
        return sessions.plus(policy=text([self._policy.label] * sessions.size))

    def _compactions(self) -> Table:
        at = np.flatnonzero(self._rows["purpose"] == COMPACTION)
        rows, calls = self._rows, self.calls.take(at)
        prompt = rows["uncached"] + rows["write_5m"] + rows["write_1h"] + rows["read"]
        recorded = self._workload.steps["compaction"][rows["step"][at]]
        return calls.plus(
            time=self.calls["time"][at + 1],
            trigger=text(["auto", "manual"])[self._workload.compactions["manual"][recorded].astype(np.int64)],
            before_tokens=prompt[at],
            after_tokens=prompt[at + 1],
            summary_tokens=rows["output"][at],
        )


def _numbered(count: int) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    numbers = pa.array(np.arange(count)).cast(pa.large_string())
    return text(pc.utf8_replace_slice(numbers, 0, 0, "simulated-"))
