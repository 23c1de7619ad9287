"""One run of a task through Claude Code. It has what an experiment needs of a `Run`."""

import math
import subprocess
import tempfile
import threading
import time
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from ..catalog import Catalog, Usage
from ..clock import in_daemon_thread
from ..emulator import Emulator
from ..errors import LabError
from ..ledger import MAIN, Ledger
from ..paths import PathLike, claude_home
from ..policy import Policy
from ..runtime.options import Options
from ..runtime.outcome import Outcome, of_error
from ..text.words import count_of, format_usd
from ..workspace.check import run_check
from ..workspace.copy import remove_tree
from ..workspace.task import Task
from . import launcher
from .configuration import Configuration
from .messages import Message
from .output import Output
from .player import Player
from .sign_in import own_sign_in
from .transcript import Transcript

POLL_SECONDS = 0.1
AGREEMENT = 0.005  # the share by which the client's own total may differ from ours without a note

_STOPPED = Outcome("stopped", "The run was stopped.")
_OVER_BUDGET = Outcome("budget", "Claude Code used up the run's budget, and was stopped.")


class ClientRun:
    """Making one checks all that can be checked. Nothing is sent before `start`."""

    waited_for_budget = False

    def __init__(self, task: Task, policy: Policy, *, live: bool = False, **options: Any) -> None:
        self.task, self.policy, self.basis = task, policy, "measured" if live else "emulated"
        self._options = given = Options(**options)
        self._program = launcher.find_claude()
        self._catalog = Catalog.of(given.prices)
        if not live and task.script is None:
            raise LabError(
                "This task has no script for the emulator. Give it one (script='reader' reads the files "
                "that it names), or go live with live=True or --live."
            )
        if live and not given.budget_usd:
            raise LabError("A live run needs a budget in dollars.")
        self._workspace = task.open_workspace()
        self._project = task.project(
            self._workspace.source or self._workspace.root,
            agents=given.agents,
            settings=given.settings,
            conventions=given.conventions,
            prices=self._catalog,
            user_grants=given.user_grants,
        )
        self._configuration = Configuration(task, policy, given, self._project)
        self._models = self._models_asked()
        self.concurrency = self._configuration.concurrency
        self.status, self.reason, self.fault = Outcome("running")
        self.passed: bool | None = None
        self.score: float | None = None
        self.answer = self.check_output = self.client_version = ""
        self.ledger = Ledger(prices=self._catalog)
        self.client_usd: float | None = None  # the total that the client itself printed
        self.charged_usd, self.charged_tokens = 0.0, 0
        self.notes = [self._workspace.note, *self._project.problems]
        if configured := ", ".join(self._project.configured):
            self.notes.append(f"Configured, where the policy does not say otherwise: {configured}.")
        self._stopping = threading.Event()
        self._logged: set[str] = set()
        self._messages: dict[str, list[Message]] = {}

    def start(self) -> Self:
        self._finished = in_daemon_thread(self._execute)
        return self

    @property
    def done(self) -> bool:
        return self._finished.done()

    @property
    def succeeded(self) -> bool:
        return self.status == "completed" and (self.task.check is None or self.passed is True)

    def finish(self) -> None:
        """Nobody can answer this run's questions in any case."""

    def wait(self, timeout: float | None = None) -> Self:
        if wait([self._finished], timeout).done:
            self._finished.result()
        return self

    def stop(self) -> None:
        self._stopping.set()

    def transcript(self, agent: str = MAIN) -> list[Message]:
        return self._messages.get(agent, [])

    def diff(self) -> str:
        return self._workspace.diff()

    def save_changes(self, path: PathLike) -> str:
        return self._workspace.save_changes(path)

    def close(self) -> None:
        """Stop the client if it is still going, and delete the copy of the workspace."""
        self.stop()
        if hasattr(self, "_finished"):
            wait([self._finished])
        self._workspace.close()

    def _execute(self) -> None:
        scratch = Path(tempfile.mkdtemp(prefix="subagent-lab-")).resolve()
        try:
            outcome = self._run_client(scratch) or self._judge()
        except Exception as error:
            outcome = of_error(error)
        finally:
            remove_tree(scratch)
        self.notes = list(dict.fromkeys(filter(None, [*self.notes, *self._configuration.notes])))
        self.status, self.reason, self.fault = outcome

    def _run_client(self, scratch: Path) -> Outcome | None:
        """How it failed, or None if the work came to its end."""
        options, session_id = self._options, str(uuid4())
        facts = {
            "session": options.session or session_id,
            "project": self.task.name,
            "person": "",
            "branch": "",
            "policy": self.policy.label,
            "basis": self.basis,
        }
        day = {"prices_on": self._catalog.day(options.prices_on)} if options.prices_on else {}
        with ExitStack() as stack:
            if self.basis == "measured":
                (where, sign_in), config = own_sign_in(), claude_home()
            else:
                where = stack.enter_context(launcher.offline(self._emulator(), scratch))
                sign_in, config = {}, scratch / ".claude"
            transcript = Transcript(config, session_id, self._catalog, facts | day)
            arguments = self._configuration.write(scratch, self._workspace, sign_in, where.variables)
            arguments += ["--session-id", session_id]
            where = where._replace(variables={**where.variables, **self._configuration.variables(scratch)})
            prompt, folder = self._configuration.plan.prompt, self._workspace.root
            try:
                with launcher.start(self._program, prompt, arguments, folder, where, scratch) as process:
                    cut_short = self._watch(process, transcript)
            finally:  # whatever went wrong, what was billed is kept
                self.ledger = transcript.ledger()
                output = Output(scratch)
                self._settle(output)
                self._messages = transcript.messages(self.ledger)
        # With subagents in the background, the client reports success though the budget stopped them.
        failure, is_over = output.failure(), (self.client_usd or 0) >= (options.budget_usd or math.inf)
        if cut_short or output.is_over_budget or (is_over and failure):
            return cut_short or _OVER_BUDGET
        return failure or self._deviation()

    def _emulator(self) -> Emulator:
        options = self._options
        return Emulator(
            Player(Emulator(self.task.script).script, self._configuration.plan),
            prices=self._catalog,
            prices_on=options.prices_on,
            salt=options.session or "",
            any_model=options.budget_tokens is not None,
        )

    def _watch(self, process: "subprocess.Popen[bytes]", transcript: Transcript) -> Outcome | None:
        """Wait for the client. It knows neither our prices nor a budget in tokens, so we stop it too."""
        options, next_look = self._options, 0.0
        is_limited = options.budget_usd is not None or options.budget_tokens is not None
        while not self._stopping.is_set():
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
                return None
            if is_limited and (began := time.monotonic()) >= next_look and transcript.has_grown():
                ledger = transcript.ledger(tools=False)
                self._log(ledger)
                amounts = zip(_usage(ledger), (options.budget_usd, options.budget_tokens), strict=True)
                if any(limit is not None and used >= limit for used, limit in amounts):
                    return _OVER_BUDGET
                next_look = began + 3 * (time.monotonic() - began)  # a long transcript takes longer to read
        return _STOPPED

    def _log(self, ledger: Ledger) -> None:
        """Hand on each new request, so that it is known even if this process is killed."""
        rows: Any = ledger.facts("requests").assign(cost_usd=ledger.tables.requests["cost_usd"])
        for row in rows.astype(object).where(rows.notna(), None).to_dict("records"):
            if self._options.on_request and row["message_id"] not in self._logged:
                self._logged.add(row["message_id"])
                self._options.on_request(row)

    def _settle(self, output: Output) -> None:
        self.answer, self.client_usd, self.client_version = output.answer, output.total_usd, output.version
        logged, self.charged_tokens = _usage(self.ledger)
        self.charged_usd = cost = logged + self.ledger.unlogged_usd
        requests = self.ledger.requests
        if self.client_usd is None and output.version and requests.empty:
            # It began and was stopped before any reply, so nothing shows the size of its first request.
            self.charged_usd = (self._options.budget_usd or 0.0) if self.basis == "measured" else 0.0
        elif (self.client_usd is None or output.is_over_budget) and not requests.empty:
            # The client logs nothing of a request that it drops, so each counts as the largest so far.
            self.charged_usd += output.agents_at_work * float(requests["cost_usd"].fillna(0).max())
            self.charged_tokens += output.agents_at_work * int(requests["context_tokens"].max())
        if self.client_usd is not None and not self._catalog.overrides:
            self.charged_usd = max(self.charged_usd, self.client_usd)
            if not math.isclose(cost, self.client_usd, rel_tol=AGREEMENT):
                self.notes.append(
                    f"Claude Code's own total for {self._options.session} is {format_usd(self.client_usd)}, "
                    f"and its transcript comes to {format_usd(cost)}."
                )
        if output.denied_calls:
            self.notes.append("Claude Code denied some tool calls. A command needs a rule in `allow`.")

    def _models_asked(self) -> dict[str, str]:
        """The id of each model that the policy names. Without a budget in tokens, each must have a price."""
        policy, subagents = self.policy, self.policy.subagent_model
        names = [policy.model, *([subagents] if isinstance(subagents, str) else (subagents or {}).values())]
        if policy.model and (warning := self._project.main_model(policy).warning):
            raise LabError(warning)
        for name in names if self._options.budget_tokens is None else ():
            if name and name.lower() != "inherit":
                self._catalog.require(self._project.main_model(Policy(model=name)).model)
        return {name: self._project.main_model(Policy(model=name)).model for name in names if name}

    def _deviation(self) -> Outcome | None:
        """A run that was not what its policy says must not count for that policy."""
        agents = self.ledger.agents
        if self.ledger.requests.empty:
            return Outcome("failed", "Claude Code left no transcript that could be read.", "client")
        others = agents[agents["agent"] != MAIN]
        if how := self._configuration.plan.deviation(zip(others["kind"], others["role"], strict=True)):
            return Outcome("failed", f"The model did not follow the strategy. {how}")
        for kind, role, used in zip(agents["kind"], agents["role"], agents["model"], strict=True):
            asked = self.policy.subagent_model_for(role) if kind == "independent" else self.policy.model
            if asked and not self._is_model(asked, used):
                return Outcome(
                    "failed", f"The policy asks for {asked}, and Claude Code ran {role} on {used}."
                )
        return None

    def _is_model(self, asked: str, used: str) -> bool:
        """Another version of the client may take an alias for another model of the family."""
        wanted, found = self._catalog.find(self._models[asked]), self._catalog.find(used)
        return not (wanted and found) or wanted.id == found.id or asked.lower() == found.family

    def _judge(self) -> Outcome:
        result = run_check(self.task, self._workspace, self.answer, self._stopping)
        self.passed, self.score, self.check_output = result.passed, result.score, result.output
        if result.could_not_run:
            raise OSError(result.output)
        if self.task.check is not None and result.passed is None:
            if self._stopping.is_set():
                return _STOPPED
            self.notes.append("The check gave no verdict, so the work is not judged.")
        if result.restored:
            self.notes.append(
                f"The check ignored the run's changes to {count_of(len(result.restored), 'test file')}."
            )
        return Outcome("completed")


def _usage(ledger: Ledger) -> tuple[float, int]:
    requests = ledger.requests
    return float(requests["cost_usd"].sum()), int(requests[list(Usage._fields)].to_numpy().sum())
