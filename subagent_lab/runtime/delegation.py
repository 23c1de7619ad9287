"""The tools with which the main agent delegates by its own choice."""

import asyncio

from ..agents import Project
from ..clients.profile import GENERAL
from ..errors import LabError, unknown
from ..policy import Policy
from ..workspace.task import Subtask
from ..workspace.tools import ToolResult
from .agent import RunningAgent
from .agent_factory import AgentFactory
from .approvals import Approvals
from .conversation import Block
from .subagents import SubagentPool

WATCHED_ENTRIES = 8


class Delegation:
    def __init__(
        self,
        policy: Policy,
        project: Project,
        factory: AgentFactory,
        pool: SubagentPool,
        approvals: Approvals,
    ) -> None:
        self._policy, self._project, self._factory = policy, project, factory
        self._pool, self._approvals = pool, approvals

    async def act(self, caller: RunningAgent, call: Block) -> ToolResult | RunningAgent:
        """The child that a call started, or else its result. A refusal is an error result."""
        try:
            if caller is not self._pool.main:
                raise LabError("A subagent cannot start or operate other agents. Do the work yourself.")
            if not any(tool["name"] == "Agent" for tool in caller.conversation.tools):
                raise LabError("There is no delegating in this run. Do the work yourself.")
            if call["name"] == "AgentControl":
                return ToolResult(await self._control(call["input"]))
            if refusal := await self._approvals.refusal(caller, "Agent", call["input"]):
                raise LabError(refusal)
            return self._launch(call["input"])
        except LabError as refused:
            return ToolResult(str(refused), is_error=True)

    def _launch(self, arguments: Block) -> RunningAgent:
        prompt, name, model, profile = (
            str(arguments.get(key) or "").strip() for key in ("prompt", "subagent_type", "model", "profile")
        )
        if not prompt:
            raise LabError("The prompt is missing.")
        if len(self._pool.active) >= self._pool.limit:
            names = ", ".join(self._pool.active)
            raise LabError(
                f"The limit of {self._pool.limit} subagents is reached. Wait, or stop one of: {names}."
            )
        wants_fork = name.lower() == "fork"
        agent = None if wants_fork else name or None
        insisted = self._policy.strategy_for("fork" if wants_fork else agent or GENERAL)
        kind = insisted or ("fork" if wants_fork else "independent")
        if kind == "inline":
            raise LabError("The user wants this kind of work done inline. Do it yourself.")
        if kind == "fork" and not (insisted or self._project.settings.forks_enabled):
            raise LabError("Forks are turned off. Name an agent instead.")
        subtask = Subtask(prompt, agent, model or None, profile or None)
        resolved = self._factory.resolve(subtask, kind)
        definition = resolved.definition
        asked = arguments.get("run_in_background")  # a null means that it was left out
        background = bool(definition and definition.background) if asked is None else asked is True
        if background:
            self._factory.require_allowed(subtask, definition.name if definition else "fork", background=True)
        # An agent that was meant to be a fork had no full brief written for it.
        child = self._pool.start(self._factory.new_subagent(resolved, with_task=wants_fork))
        if background:
            self._pool.background(child)
        return child

    async def _control(self, arguments: Block) -> str:
        child, action = self._pool.find(str(arguments.get("agent"))), arguments.get("action")
        if child is self._pool.main:
            raise LabError("That is you.")
        if action == "watch":
            latest = [f"{entry.kind}: {entry.text[:300]}" for entry in child.log[-WATCHED_ENTRIES:]]
            return "\n".join([f"{child.id} is {child.state}.", *latest])
        if action not in ("background", "stop"):
            raise unknown("action", action, ("watch", "background", "stop"))
        if child.is_over:
            return f"{child.id} has already ended."
        if action == "background":
            self._pool.background(child)
            return f"{child.id} is in the background."
        self._pool.stop(child)
        assert child.task
        await asyncio.wait([child.task])  # so that the next call finds its place free
        return f"{child.id} is stopped."
