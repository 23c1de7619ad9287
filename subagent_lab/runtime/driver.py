"""What the main agent does in a run: the task, its subtasks, and then any reports and messages that come."""

import asyncio
import re

from ..clients.profile import GENERAL
from ..policy import Policy
from ..workspace.task import Subtask, Task
from . import prompts
from .agent import Entry, IntendedAgent, RunningAgent
from .agent_factory import AgentFactory, ResolvedSubtask
from .context import ContextManager
from .conversation import Block, text_block
from .errors import TurnLimitError
from .loop import AgentLoop
from .recorder import Recorder
from .subagents import SubagentPool

_CHOSEN = re.compile(r"strategy\W+(inline|fork|independent)\W*$", re.IGNORECASE)


class TaskDriver:
    def __init__(
        self,
        task: Task,
        policy: Policy,
        factory: AgentFactory,
        pool: SubagentPool,
        loop: AgentLoop,
        context: ContextManager,
        recorder: Recorder,
    ) -> None:
        self.answer = ""  # to the task
        self.answer_cut_off = ""  # the stop reason, if the answer is not whole
        self.reply = ""  # the latest, which may be to a message
        self.subtask_agents: list[RunningAgent] = []
        self.inline_states: list[str] = []  # how each inline subtask ended
        self.takes_messages = False
        self.main_starts = True  # false where Python code does all the launching
        self._task, self._policy, self._factory, self._pool = task, policy, factory, pool
        self._loop, self._context, self._recorder, self._main = loop, context, recorder, factory.main
        for subtask in task.subtasks:  # so that a launch that would fail is refused before anything is spent
            self._resolve(subtask, None)
        recorder.prompt(self._main, task.prompt)

    async def run(self) -> None:
        main, pool = self._main, self._pool
        if self.main_starts:
            main.note("task", self._task.prompt)
            main.conversation.add_user(main.opening)
            self._take_answer(await (self._run_subtasks() if self._task.subtasks else self._loop.work(main)))
            self._tell_user("answer")
        awaited = set(pool.agents)  # the subagents whose reports the task's answer may still depend on
        while main.inbox or pool.active or self.takes_messages:
            if main.inbox:
                has_report = any(isinstance(item, RunningAgent) and item.id in awaited for item in main.inbox)
                self.reply = await self._loop.work(main)
                self._tell_user("answer" if has_report or not self.answer else "reply")
                # A check is about the task, so the reply to "Thanks!" must not become what it judges.
                if has_report or self._task.check is None or not self.answer:
                    self._take_answer(self.reply)
                    awaited = set(pool.agents)
            else:
                main.state = "waiting" if pool.active else "idle"
                pool.news.clear()
                await self._context.keep_warm(main, pool.news.wait())

    def send(self, text: str) -> None:
        if self._main.state == "idle":  # what it was last asked is done, so no compaction need keep that
            self._main.assignment = []
        self._main.note("message", text)
        self._main.chat.append(Entry("message", text))
        self._recorder.prompt(self._main, text)
        self._main.inbox.append(text_block(text))
        self._pool.news.set()

    def close_chat(self) -> None:
        self.takes_messages = False
        self._pool.news.set()

    def _tell_user(self, kind: str) -> None:
        """Put the latest reply in the chat once: the loop has added it if it came just after a message."""
        chat = self._main.chat
        earlier = chat[:-1] if chat[-1:] == [("reply", self.reply)] else chat
        self._main.chat = [*earlier, Entry(kind, self.reply)]

    def _take_answer(self, reply: str) -> None:
        self.answer = self.reply = reply
        self.answer_cut_off = self._main.cut_off

    async def _run_subtasks(self) -> str:
        """Orientation, the subtasks as the policy says, and a conclusion: the same steps in every arm."""
        main, subtasks = self._main, await self._orient()
        children = self.subtask_agents = [
            self._pool.start(self._factory.new_subagent(subtask, with_task=True))
            for subtask in subtasks
            if subtask.kind != "inline"
        ]
        for subtask in subtasks:
            if subtask.kind == "inline":
                await self._do_inline(subtask)
        main.state = "waiting"
        await self._context.keep_warm(main, asyncio.gather(*(child.released.wait() for child in children)))
        now = self._recorder.clock.now()
        main.conversation.add_user(
            text_block(one.deliver_report(now)) for one in children if not one.background
        )
        return await self._assign([text_block(prompts.CONCLUDE)])

    async def _orient(self) -> list[ResolvedSubtask]:
        """The main agent looks round, and may choose the strategy where the policy does not."""
        given = self._task.subtasks
        is_open = any(self._policy.strategy_for(one.agent or GENERAL) is None for one in given)
        found = await self._assign([prompts.orientation([one.prompt for one in given], main_chooses=is_open)])
        chosen = self._chosen_strategy(found) if is_open else None
        subtasks = [self._resolve(subtask, chosen) for subtask in given]
        if is_open and not chosen:
            kinds = " and ".join(sorted({subtask.kind for subtask in subtasks}))
            self._recorder.note(f"No strategy was set, so the subtasks ran by the default: {kinds}.")
        return subtasks

    def _chosen_strategy(self, reply: str) -> str | None:
        if (line := _CHOSEN.search(reply)) is None:
            return None
        strategy = line[1].lower()
        if strategy == "fork" and not self._factory.forks_enabled:
            self._recorder.note("The main agent chose the strategy fork, but forks are turned off.")
            return None
        self._recorder.note(f"The main agent chose the strategy {strategy}.")
        return strategy

    async def _do_inline(self, subtask: ResolvedSubtask) -> None:
        self._main.note("task", subtask.prompt)
        self._main.definition, self._main.intended = subtask.definition, subtask.intended
        try:
            await self._assign(self._factory.assignment(subtask))
            self.inline_states.append("cut_off" if self._main.cut_off else "completed")
        except TurnLimitError:
            self.inline_states.append("max_turns")
        finally:
            self._main.definition, self._main.intended = None, IntendedAgent()

    async def _assign(self, blocks: list[Block]) -> str:
        self._main.assignment = blocks
        self._main.conversation.add_user(blocks)
        return await self._loop.work(self._main)

    def _resolve(self, subtask: Subtask, chosen: str | None) -> ResolvedSubtask:
        insisted = self._policy.strategy_for(subtask.agent or GENERAL)
        return self._factory.resolve(subtask, insisted or chosen or self._factory.default_kind(subtask))
