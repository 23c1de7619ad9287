"""One run from start to end: the main agent's course, and how the run closes whatever happens."""

import asyncio
import re
import threading
from collections.abc import Callable
from typing import Any

from ..agents import Project
from ..catalog import Catalog
from ..clock import Clock
from ..policy import Policy
from . import prompts
from .approvals import Approvals
from .budget import Budget
from .casting import GENERAL, Casting, Part
from .checking import run_check
from .conversation import Block, text_block
from .crew import Crew
from .delegation import Delegation
from .gateway import Gateway
from .loop import AgentLoop, TurnLimitError
from .options import Options
from .permissions import Permissions
from .recorder import Recorder
from .stopping import AgentFailedError, OverBudgetError
from .task import Subtask, Task
from .toolbox import Toolbox
from .workspace import Workspace

_CHOSEN = re.compile(r"strategy\W+(inline|fork|independent)\W*$", re.IGNORECASE)


class Session:
    """Making one checks all that can be checked, so that a mistake is raised before anything is spent."""

    def __init__(
        self,
        task: Task,
        policy: Policy,
        options: Options,
        client: Any,
        clock: Clock,
        basis: str,
        *,
        attended: bool,
    ) -> None:
        self.task, self.policy, self.clock = task, policy, clock
        self.status, self.reason, self.answer = "running", "", ""
        self.passed: bool | None = None
        self.check_output = ""
        self.takes_messages = options.chat
        self.main_starts = True  # false where Python code does all the launching
        self._ending: asyncio.Future[BaseException | None]
        self._cancel_check = threading.Event()

        catalog = Catalog.of(options.prices)
        self.workspace = Workspace.open(task.workspace, copy=task.copy)
        project = Project.load(
            self.workspace.source or self.workspace.root,
            agents=[*task.agents, *_listed(options.agents)],
            settings=options.settings,
            conventions=options.conventions,
            prices=catalog,
        )
        settings = project.settings
        # An edit to a copy can harm nothing, so there it needs no answer.
        mode = (
            options.permission_mode or settings.permission_mode or ("acceptEdits" if task.copy else "default")
        )
        rules = Permissions(
            self.workspace, mode, allow=(*settings.allow, *task.allow), ask=settings.ask, deny=settings.deny
        )
        self.approvals = Approvals(
            rules, attended=attended, agent_sets_mode=project.conventions.agent_sets_mode
        )
        self.budget = Budget(options.budget_usd, options.budget_tokens)
        facts = {"session": options.session, "project": task.name, "policy": policy.label}
        prices_on = None if options.prices_on is None else catalog.day(options.prices_on)
        self.recorder = Recorder(facts, basis, clock, catalog, prices_on, options.on_request)
        for note in (self.workspace.note, *project.problems):
            self.recorder.note(note)

        self._toolbox = Toolbox(self.workspace, self.approvals, clock, policy.compact_reserve)
        self.casting = Casting(
            *(task, policy, project, self._toolbox, self.recorder),
            has_token_budget=options.budget_tokens is not None,
            cache_salt=options.cache_salt,
        )
        self.main = self.casting.main
        limit = policy.max_concurrency or settings.max_concurrency
        self.crew = Crew(self.main, limit, clock, lambda child: self._loop.work(child), self.end)
        gateway = Gateway(client, self.budget, self.recorder, settings, options.max_tokens)
        delegate = Delegation(policy, project, self.casting, self.crew, self.approvals).act
        self._loop: AgentLoop = AgentLoop(
            policy, gateway, self._toolbox, self.recorder, delegate, project.conventions.reminders
        )
        self._forks_by_default = settings.forks_enabled and policy.subagent_model is None
        for subtask in task.subtasks:
            self._part(subtask, None)

    async def conduct(self, on_start: Callable[[], None]) -> None:
        self._ending = asyncio.get_running_loop().create_future()
        self.main.started = self.clock.now()
        course = asyncio.create_task(self._course())
        course.add_done_callback(
            lambda _: self.end(asyncio.CancelledError() if course.cancelled() else course.exception())
        )
        on_start()
        cause = await self._ending
        course.cancel()
        await asyncio.gather(self.crew.stop_all(), course, return_exceptions=True)
        self.main.ended = self.clock.now()
        await self.clock.work(self._toolbox.wait_until_idle, 0)
        if self.task.check is not None:
            self.passed = cause is None and await self._check()
            if cause is None and self._cancel_check.is_set():
                cause = asyncio.CancelledError()
        status, self.reason = _status(cause)
        self.main.state = "stopped" if status == "budget" else status
        for thread in self.crew.threads.values():
            if thread is not self.main and thread.state == "failed":
                self.recorder.note(f"{thread.id} failed. {thread.report}")
        self.recorder.note(self.reason)
        self.status = status

    @property
    def is_ending(self) -> bool:
        return self._ending.done()

    def end(self, cause: BaseException | None) -> None:
        """End the run. The first cause stands."""
        if not self._ending.done():
            self._ending.set_result(cause)
        elif isinstance(cause, asyncio.CancelledError):  # stopped during the check
            self._cancel_check.set()

    def tell(self, text: str) -> None:
        self.main.note("task", text)
        self.main.inbox.append(text_block(text))
        self.crew.news.set()

    def close_chat(self) -> None:
        self.takes_messages = False
        self.approvals.leave()
        self.crew.news.set()

    async def _course(self) -> None:
        main = self.main
        if self.main_starts:
            main.note("task", self.task.prompt)
            main.conversation.add_user(main.opening)
            if self.task.subtasks:
                await self._hand_out(self.task.subtasks)
            else:
                self.answer = await self._loop.work(main)
        while main.inbox or self.crew.active or self.takes_messages:
            if main.inbox:
                self.answer = await self._loop.work(main)
            else:
                main.state = "waiting" if self.crew.active else "idle"
                self.crew.news.clear()
                await self._loop.kept_warm(main, self.crew.news.wait())

    async def _hand_out(self, subtasks: tuple[Subtask, ...]) -> None:
        """Bearings, the subtasks as the policy says, and a conclusion: the same course in every arm."""
        main = self.main
        main_chooses = any(self.policy.strategy_for(one.agent or GENERAL) is None for one in subtasks)
        found = await self._assign(
            [prompts.bearings([one.prompt for one in subtasks], main_chooses=main_chooses)]
        )
        chosen = _CHOSEN.search(found) if main_chooses else None
        parts = [self._part(subtask, chosen and chosen[1].lower()) for subtask in subtasks]
        if main_chooses:
            who = (
                "The main agent chose" if chosen else "Neither the policy nor the main agent chose, so it was"
            )
            self.recorder.note(f"{who}: {', '.join(dict.fromkeys(part.kind for part in parts))}.")
        children = [
            self.crew.start(self.casting.child(part, with_task=True))
            for part in parts
            if part.kind != "inline"
        ]
        for part in parts:
            if part.kind == "inline":
                await self._do_inline(part)
        main.state = "waiting"
        await self._loop.kept_warm(main, asyncio.gather(*(child.released.wait() for child in children)))
        reports = [text_block(child.hand_in(self.clock.now())) for child in children if not child.background]
        main.conversation.add_user(reports)
        self.answer = await self._assign([text_block(prompts.CONCLUDE)])

    async def _do_inline(self, part: Part) -> None:
        self.main.note("task", part.prompt)
        self.main.rules = part.agent
        try:
            await self._assign(self.casting.assignment(part))
        except TurnLimitError:
            self.recorder.note("An inline subtask reached its turn limit.")
        finally:
            self.main.rules = None

    async def _assign(self, blocks: list[Block]) -> str:
        self.main.assignment = blocks
        self.main.conversation.add_user(blocks)
        return await self._loop.work(self.main)

    def _part(self, subtask: Subtask, chosen: str | None) -> Part:
        is_plain = self._forks_by_default and not (subtask.agent or subtask.model or subtask.profile)
        fallback = chosen or ("fork" if is_plain else "independent")
        return self.casting.part(subtask, self.policy.strategy_for(subtask.agent or GENERAL) or fallback)

    async def _check(self) -> bool:
        result = await self.clock.work(
            lambda: run_check(self.task, self.workspace, self.answer, self._cancel_check), 0
        )
        self.check_output = result.output
        if result.passed is None:
            self.recorder.note("The check could not be run, which counts as not passed. See check_output.")
        if result.restored:
            self.recorder.note(f"The check ignored the run's changes to {len(result.restored)} test file(s).")
        return bool(result.passed)


def _status(cause: BaseException | None) -> tuple[str, str]:
    if cause is None:
        return "completed", ""
    if isinstance(cause, asyncio.CancelledError):
        return "stopped", "The run was stopped."
    if isinstance(cause, OverBudgetError):
        return "budget", str(cause)
    if isinstance(cause, AgentFailedError):
        return "failed", f"The main agent failed. {cause}"
    return "failed", f"{type(cause).__name__}: {cause}"


def _listed(agents: Any) -> list[Any]:
    return list(agents) if isinstance(agents, list | tuple) else [agents] if agents else []
