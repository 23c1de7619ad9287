"""How a run ended: its status, the reason, and whether the account, the network or the disk was at fault."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from ..text.words import count_of
from .agent import RunningAgent
from .driver import TaskDriver
from .errors import AgentFailedError, ExternalFaultError, OverBudgetError, cut_off_advice

_PARTIAL_REASONS = {
    "max_turns": "reached its turn limit. Raise maxTurns in its agent definition.",
    "cut_off": "was cut off in its report. Raise max_tokens (--max-tokens).",
}


class Outcome(NamedTuple):
    status: str
    reason: str = ""
    fault: str = ""


def of_error(error: BaseException) -> Outcome:
    if isinstance(error, asyncio.CancelledError):
        return Outcome("stopped", "The run was stopped.")
    if isinstance(error, OverBudgetError):
        return Outcome("budget", str(error))
    if isinstance(error, ExternalFaultError):
        return Outcome("failed", f"A fault of the {error.fault} ended the run. {error}", error.fault)
    if isinstance(error, AgentFailedError):
        return Outcome("failed", f"The main agent failed. {error}")
    if isinstance(error, OSError):
        fault = "network" if isinstance(error, ConnectionError | TimeoutError) else "disk"
        return Outcome(
            "failed", f"A fault of the {fault} ended the run. {type(error).__name__}: {error}", fault
        )
    return Outcome("failed", f"{type(error).__name__}: {error}")


def of_subtasks(driver: TaskDriver, subagents: Iterable[RunningAgent]) -> Outcome | None:
    """A failure, if any subtask was left undone. Stopping a subagent is a choice, and so no failure.

    A task's own subtasks must all be completed. Whoever starts another subagent gets its partial report and
    decides what to do, so only a failure counts, and not if one that started afterwards made up for it.
    """
    subagents = list(subagents)
    undone = [agent for agent in driver.subtask_agents if agent.state not in ("completed", "stopped")]
    given = set(driver.subtask_agents)
    others = [agent for agent in subagents if agent not in given]
    completed = [agent for agent in others if agent.state == "completed"]
    for failed in (agent for agent in others if agent.state == "failed"):
        retries = (one for one in completed if one.brief == failed.brief and one.started >= failed.ended)
        if not any(retries):
            undone.append(failed)
    reasons = [f"{one.id} {_PARTIAL_REASONS.get(one.state) or f'failed. {one.report}'}" for one in undone]
    reasons += [
        f"An inline subtask {_PARTIAL_REASONS[state]}"
        for state in driver.inline_states
        if state != "completed"
    ]
    if not reasons:
        return None
    total = len(subagents) + len(driver.inline_states)
    fault = next((agent.fault for agent in undone if agent.fault), "")
    return Outcome("failed", f"{len(reasons)} of {count_of(total, 'subtask')} failed. {reasons[0]}", fault)


def of_answer(driver: TaskDriver) -> Outcome:
    if driver.answer_cut_off:
        return Outcome("failed", f"The answer was cut off. {cut_off_advice(driver.answer_cut_off)}")
    return Outcome("completed")
