"""What a run has done so far. It can be read from any thread while the run goes on."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

from ..ledger import MAIN, Ledger
from .agent import AgentState, Entry
from .execution import Execution

VERDICTS = {True: "check passed", False: "check failed", None: "not judged"}


class RunResult:
    def __init__(self, execution: Execution) -> None:
        self.task, self.policy, self.basis = execution.task, execution.policy, execution.recorder.basis
        self.budget_usd, self.budget_tokens = execution.budget.usd, execution.budget.tokens
        self.assumes = execution.assumes
        self._execution = execution
        self._finished: Future[None] = Future()
        self._finished.set_running_or_notify_cancel()  # so that no cancelled `await` can mark it done
        self._final_ledger: Ledger | None = None

    @property
    def status(self) -> str:
        """running, completed, budget, stopped or failed."""
        return self._execution.outcome.status

    @property
    def reason(self) -> str:
        """Why the run has that status."""
        return self._execution.outcome.reason

    @property
    def fault(self) -> str:
        """account, network or disk, if the run failed through a fault of one of them. Otherwise empty."""
        return self._execution.outcome.fault

    @property
    def succeeded(self) -> bool:
        """Whether the run completed, and passed its check if it has one."""
        return self.status == "completed" and (self.task.check is None or self.passed is True)

    @property
    def outcome(self) -> str:
        """The status and the verdict in words, such as "completed, check passed" or "stopped, not judged"."""
        if self.task.check is None or self.status == "running":
            return self.status
        score = "" if self.score is None else f", score {self.score:g}"
        return f"{self.status}, {VERDICTS[self.passed]}{score}"

    @property
    def answer(self) -> str:
        """The main agent's last reply. If the task has a check, a reply to `send` does not replace it."""
        return self._execution.driver.answer

    @property
    def reply(self) -> str:
        """The main agent's last reply, to the task or to a message."""
        return self._execution.driver.reply

    @property
    def conversation(self) -> list[Entry]:
        """What you and the main agent said, in order. A `kind` is message, reply, or answer (to the task)."""
        return self._execution.pool.main.chat.copy()

    @property
    def passed(self) -> bool | None:
        """The verdict of the task's check, or None if it has none or the work was not judged."""
        return self._execution.passed

    @property
    def score(self) -> float | None:
        """The value of the `Score` that the check returned, or None."""
        return self._execution.score

    @property
    def check_output(self) -> str:
        """What the check printed, or why it gave no verdict."""
        return self._execution.check_output

    @property
    def done(self) -> bool:
        return self._finished.done()

    @property
    def ledger(self) -> Ledger:
        """The bill so far."""
        if self._final_ledger is not None:
            return self._final_ledger
        is_final = self.done
        ledger = self._execution.recorder.ledger(self._execution.pool.agents)
        self._final_ledger = ledger if is_final else None
        return ledger

    @property
    def notes(self) -> tuple[str, ...]:
        """What else you should know, such as the files that were left out of the copy."""
        return tuple(self._execution.recorder.notes)

    @property
    def spent_usd(self) -> float:
        """What the billed requests have cost so far."""
        return self._execution.recorder.spent_usd

    @property
    def spent_tokens(self) -> int:
        return self._execution.recorder.spent_tokens

    @property
    def charged_usd(self) -> float:
        """What counts against the budget: `spent_usd`, and the most that any cut request can have cost."""
        return self._execution.budget.used_usd

    @property
    def charged_tokens(self) -> int:
        return self._execution.budget.used_tokens

    @property
    def waited_for_budget(self) -> bool:
        """Whether a request waited for others to settle, which stretches the elapsed time."""
        return self._execution.budget.made_wait

    @property
    def agents(self) -> list[AgentState]:
        return [agent.snapshot() for agent in list(self._execution.pool.agents.values())]

    @property
    def workspace(self) -> Path:
        """Where the agents worked. A copy with a live run's unsaved changes lasts until `close`."""
        return self._execution.workspace.root

    def diff(self) -> str:
        """The agents' changes, as a patch."""
        return self._execution.workspace.diff()

    def log(self, agent: str = MAIN) -> list[Entry]:
        """What an agent did, in order. A `kind` is task, message, text, call, result or event."""
        return self._execution.pool.find(agent).log.copy()

    def messages(self, agent: str = MAIN) -> list[dict[str, Any]]:
        """The agent's context as it stands: after a compaction, from the summary on."""
        return self._execution.pool.find(agent).conversation.messages.copy()

    def transcript(self, agent: str = MAIN) -> list[dict[str, Any]]:
        """Every message of the agent, across compactions and without what a fork inherited.

        Each has `role`, `content`, and the `message_id` and `purpose` of the request that first billed it.
        """
        return self._execution.pool.find(agent).whole_transcript()
