"""Estimates of what was billed but is not in Claude Code's transcripts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ....ledger.arrays import Columns, conform
from ....ledger.columns import TOKENS
from ...frames import FrameRow, Frames
from ...links import LinkedAgent
from ...missing_runs import MissingRuns, usage_of
from ...rows import Report
from ...unlogged import PRICING, estimate_compactions, pricing_of
from .placeholders import OUTPUT_RANGE
from .side_calls import side_calls

_UNKNOWN_MODEL = {"low_factor": 0.2, "high_factor": 5.0}  # Opus costs about five times what Haiku does


class Unlogged:
    def __init__(self, frames: Frames) -> None:
        self.frames, self.requests, self.agents = frames, frames.requests, frames.agents
        self._missing = MissingRuns(frames)
        self._final_output: dict[int, int] = {}  # by row: placeholders whose count a parent's result gives

    def table(self) -> Columns:
        closing = conform("unlogged", list(self._closing_requests()))
        compactions = conform("unlogged", estimate_compactions(self.frames))
        known = [closing, compactions, conform("unlogged", self._placeholders())]
        excess = side_calls(self.requests, known)
        others = _within_totals(self._missing.rows(), excess, self.requests.catalog.resolve)
        rows = Columns.join(*known, conform("unlogged", others))
        return rows.take(np.argsort(rows["time"], kind="stable"))

    def _placeholders(self) -> dict[str, Any]:
        table = self.requests.table
        known, final = list(self._final_output), list(self._final_output.values())
        missing = (table["expected_output"] - table["output_tokens"]) * table["placeholder"]
        missing[known] = final - table["output_tokens"][known]
        low, high = (np.full(table.size, factor) for factor in OUTPUT_RANGE)
        low[known] = high[known] = 1
        columns = table.select("session", "agent", "time", "message_id", *PRICING)
        columns = columns.assign(output_tokens=missing, low_factor=low, high_factor=high).take(missing > 0)
        return {**columns, "reason": "placeholder_output"}

    def _closing_requests(self) -> Iterator[FrameRow]:
        """A subagent's result holds the usage of its last request, which progress copies never show."""
        context, read = self.requests["context_tokens"], self.requests["cache_read_tokens"]
        for number, agent in enumerate(self.agents.all):
            if not (agent.reports and agent.agent_key):
                continue
            reports = {usage_of(report): report for report in agent.reports if report.output_tokens}
            for usage, report in reports.items():
                own = np.asarray(self.requests.of(number), int)
                same = own[(context[own] == usage.context_tokens) & (read[own] == usage.cache_read_tokens)]
                if not len(same):
                    yield self._closing_request(number, agent, report)
                elif usage.output_tokens > self.requests["output_tokens"][same[-1]]:
                    self._final_output[same[-1]] = usage.output_tokens

    def _closing_request(self, number: int, agent: LinkedAgent, report: Report) -> FrameRow:
        row: FrameRow = {"session": agent.session, "agent": agent.agent, "time": report.time}
        row |= usage_of(report)._asdict() | {
            "reason": "closing_request",
            "low_factor": 1.0,
            "high_factor": 1.0,
        }
        if (last := self.requests.around(number, report.time)[0]) is not None:
            return row | pricing_of(self.requests, last)
        model, is_guess = self._missing.model(agent, self.frames.spawners[number])
        return row | {"model": model} | (_UNKNOWN_MODEL if is_guess else {})


def _within_totals(
    runs: list[FrameRow], excess: list[FrameRow], resolve: Callable[[str], str]
) -> list[FrameRow]:
    """Where the client's running total exceeds all else, the runs without a transcript share that excess.

    It takes the place of their estimate, up to the estimate's high end. What is left stays as side calls.
    """
    by_session, shared, replaced = defaultdict(list), [], set()
    for run in runs:
        by_session[run["session"]].append(run)
    for extra in excess:
        counted = [run for run in by_session[extra["session"]] if run["time"] <= extra["time"]]
        takers = [run for run in counted if resolve(run["model"]) == extra["model"] or run["is_guess"]]
        room = [sum(run[name] for name in TOKENS) * run["high_factor"] for run in takers]
        whole, left = max(sum(room), sum(extra[name] for name in TOKENS)), dict(extra)
        for run, taken in zip(takers, np.cumsum(room), strict=True):
            tokens = {name: round(extra[name] * taken / whole) - extra[name] + left[name] for name in TOKENS}
            left |= {name: left[name] - count for name, count in tokens.items()}
            shared.append(run | tokens | {"model": extra["model"], "low_factor": 1.0, "high_factor": 1.0})
            replaced.add(id(run))
        if any(left[name] for name in TOKENS):
            shared.append(left)
    return [*(run for run in runs if id(run) not in replaced), *shared]
