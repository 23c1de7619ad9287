"""Estimating what a subagent spent when its transcript is gone, from what its parent logged.

A report gives the size of the run's last request and its number of tool uses. The context grows to that size,
so nearly all of it is written once and about half of it is read for each tool use. The tests fit these
numbers again on runs whose requests are logged, and docs/validation.md states the errors.
"""

from collections import Counter, defaultdict
from functools import cached_property
from operator import attrgetter, mul

import numpy as np

from ..catalog import Usage
from ..ledger.columns import TOKENS
from .frames import FrameRow, Frames
from .links import LinkedAgent
from .rows import Report

WEIGHTS = (0.93, 0.53, 238.0)  # tokens written, read and put out, for each of `features`
RANGE = (0.55, 1.55)  # holds nine runs in ten
_WIDE_RANGE = (0.2, 2.5)  # where the size of the run is not reported
_GUESSED_MODEL = (0.2, 2.0)  # a parent's model is seldom cheaper than its subagent's, and often costs more
_USUAL_FINAL_TOKENS = 57_000
_TOKENS_PER_TOOL_USE = 3_500

_tokens_of = attrgetter(*TOKENS)


def features(final_tokens: float, tool_uses: float) -> tuple[float, float, float]:
    return final_tokens, final_tokens * tool_uses, tool_uses + 1


def usage_of(report: Report) -> Usage:
    return Usage._make(_tokens_of(report))


class MissingRuns:
    def __init__(self, frames: Frames) -> None:
        self._frames, self._requests, self._agents = frames, frames.requests, frames.agents

    def rows(self) -> list[FrameRow]:
        """Rows of `ledger.unlogged`, with `is_guess` for a model that the log does not name."""
        agents = zip(self._agents.all, self._frames.spawners, strict=True)
        return [self._row(agent, spawner) for agent, spawner in agents if not agent.agent_key]

    def _row(self, agent: LinkedAgent, spawner: int | None) -> FrameRow:
        model, is_guess = self.model(agent, spawner)
        report = next((report for report in reversed(agent.reports) if report.final_tokens), Report(0))
        inherited = 0
        if agent.kind == "fork" and spawner is not None:
            inherited = self._requests["context_tokens"][spawner]
        count = max(report.agent_count, 1)
        own = max(report.final_tokens / count - inherited, 0) if report.final_tokens else self._usual_size
        tool_uses = report.tool_uses / count if report.tool_uses >= 0 else own / _TOKENS_PER_TOOL_USE
        written, read, output = map(mul, WEIGHTS, features(own, tool_uses))
        last = usage_of(report)
        usage = Usage(0, written, 0, read + inherited * (tool_uses + 1), output)
        if last.cache_write_1h_tokens:
            usage = usage._replace(cache_write_5m_tokens=0, cache_write_1h_tokens=written)
        if not self._requests.catalog.cache(model).bills_writes:
            usage = Usage(written, 0, 0, *usage[3:])
        if report.tool_uses == 0 and any(last):  # its last request was its only one
            usage = last
        limits = RANGE if report.final_tokens and report.tool_uses >= 0 else _WIDE_RANGE
        low, high = map(mul, limits, _GUESSED_MODEL if is_guess else (1, 1))
        return {
            "session": agent.session,
            "agent": agent.agent,
            "time": agent.started,
            "model": model,
            "message_id": self._requests.message_id(spawner),
            "reason": "missing_transcript",
            "low_factor": low,
            "high_factor": high,
            "is_guess": is_guess,
            **dict(zip(TOKENS, map(round, map(max, usage, last)), strict=True)),
        }

    def model(self, agent: LinkedAgent, spawner: int | None) -> tuple[str, bool]:
        """The model of a subagent without requests, and whether that is a guess."""
        asked = agent.call.model if agent.call else ""
        parents = "unknown" if spawner is None else self._requests["model"][spawner]
        if agent.model or agent.kind == "fork":
            return agent.model or parents, False
        if asked and self._requests.catalog.find(asked):
            return parents if asked in parents else self._usual_models.get((agent.role, asked), asked), False
        return self._usual_models.get((agent.role, asked), parents), True

    @cached_property
    def _usual_models(self) -> dict[tuple[str, str], str]:
        """What a role, asked for with a given model, mostly ran on where that was not its parent's model."""
        seen: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for number, agent in enumerate(self._agents.all):
            if agent.call and (own := self._requests.of(number)):
                spawner, model = self._frames.spawners[number], self._requests["model"][own[0]]
                inherited = spawner is not None and self._requests["model"][spawner] == model
                seen[agent.role, agent.call.model]["" if inherited else model] += 1
        return {key: model for key, models in seen.items() if (model := models.most_common(1)[0][0])}

    @cached_property
    def _usual_size(self) -> float:
        """The mean last prompt of this history's independent subagents, or else of the public ones."""
        runs = [
            self._requests.of(number)
            for number, agent in enumerate(self._agents.all)
            if agent.call and agent.kind == "independent"
        ]
        sizes = [self._requests["context_tokens"][own[-1]] for own in runs if own]
        return float(np.mean(sizes)) if sizes else _USUAL_FINAL_TOKENS
