"""Setting an agent up: its model, window and cache lifetime, and the conversation that it starts with."""

import math
import warnings
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from ..agents import Agent, ModelChoice, Project
from ..catalog import Model
from ..clients.profile import GENERAL
from ..errors import LabError, LabWarning
from ..ledger import MAIN
from ..policy import Policy
from ..privacy.secrets import mask_keys
from ..text.words import format_tokens
from ..workspace.permissions import Permissions
from ..workspace.task import Subtask, Task
from . import prompts
from .agent import IntendedAgent, RunningAgent
from .conversation import Block, Conversation, result_block, text_block
from .options import Options
from .recorder import Recorder
from .toolbox import Toolbox

KEEP_CONTEXT = ("fork", "inline")


class ResolvedSubtask(NamedTuple):
    """A subtask with everything looked up. Making one raises whatever would fail its launch."""

    prompt: str
    kind: str
    definition: Agent | None  # None for a fork or inline subtask without a role
    choice: ModelChoice
    intended: IntendedAgent


class AgentFactory:
    def __init__(
        self,
        task: Task,
        policy: Policy,
        options: Options,
        project: Project,
        toolbox: Toolbox,
        permissions: Permissions,
        recorder: Recorder,
    ) -> None:
        self._task, self._policy, self._options, self._project = task, policy, options, project
        self._toolbox, self._permissions, self._recorder = toolbox, permissions, recorder
        self.forks_enabled = project.settings.forks_enabled
        self._names: Counter[str] = Counter()
        self.main = self._main()
        recorder.instructions(self.main, project.instructions(None))

    def default_kind(self, subtask: Subtask) -> str:
        """A fork, unless something is asked for that only an independent agent can have."""
        is_special = subtask.agent or subtask.model or subtask.profile or self._policy.subagent_model
        return "fork" if self.forks_enabled and not is_special else "independent"

    def resolve(self, subtask: Subtask, kind: str) -> ResolvedSubtask:
        name = subtask.agent or (None if kind in KEEP_CONTEXT else GENERAL)
        agent = self._project.agent(name) if name else None
        for warning in self._project.warnings(agent) if agent else ():
            self._warn(warning, saved_as=f"{name} did not run quite as its file defines it.")
        if kind in KEEP_CONTEXT and agent and (agent.model or "inherit").lower() != "inherit":
            self._recorder.note(
                f"{agent.name} names the model {agent.model}, which it gets only as an independent agent. "
                "Inline or as a fork, it runs on the main agent's."
            )
        intended = self._intended_agent(subtask, agent) if kind in KEEP_CONTEXT else IntendedAgent()
        if kind == "inline":
            if subtask.model or subtask.profile:
                self._recorder.note("An inline subtask runs on the main agent's model, not on its own.")
            return ResolvedSubtask(subtask.prompt, kind, agent, self.main.choice, intended)
        if name:
            self.require_allowed(subtask, name, background=False)
        if kind == "fork":  # whichever role it has
            self.require_allowed(subtask, "fork", background=False)
        choice = self._model(subtask, agent, kind)
        self._catalog_model(choice)
        self._window(self._policy.subagent_compact_window or (agent and agent.compact_window) or math.inf)
        return ResolvedSubtask(subtask.prompt, kind, agent, choice, intended)

    def require_allowed(self, subtask: Subtask, role: str, *, background: bool) -> None:
        """Deny rules hold for every launch, whether the model, the task or Python code asks for it."""
        call = {"subagent_type": role, "model": subtask.model, "run_in_background": background}
        decision = self._permissions.decide("Agent", {key: value for key, value in call.items() if value})
        if decision.verdict == "deny":
            raise LabError(f"The subagent {role} may not be started. {decision.reason}")

    def assignment(self, resolved: ResolvedSubtask) -> list[Block]:
        """An agent that keeps its parent's system prompt gets its role as a message."""
        if (
            resolved.kind not in KEEP_CONTEXT
            or resolved.definition is None
            or resolved.definition.name == GENERAL
        ):
            return prompts.subtask(resolved.prompt)
        # Its parent's system prompt has CLAUDE.md already.
        return prompts.subtask(
            resolved.prompt,
            mask_keys(self._project.instructions(replace(resolved.definition, omit_claude_md=True))),
        )

    def new_subagent(self, resolved: ResolvedSubtask, *, with_task: bool) -> RunningAgent:
        """`with_task` tells an independent agent the whole task, where no model wrote it a brief."""
        main, agent, choice = self.main, resolved.definition, resolved.choice
        role = agent.name if agent else "fork"
        if resolved.kind == "fork":
            mid_turn = self._project.conventions.fork_mid_turn
            conversation = main.conversation.branch(with_reply=mid_turn or not main.conversation.open_calls)
            placeholders = [result_block(call["id"], prompts.OPEN_CALL) for call in conversation.open_calls]
            opening, rules = main.opening, [text_block(prompts.FORK_RULES)]
            # Before its first reply, or just after a compaction, all that the parent knows is still unsent.
            unsent = main.conversation.messages[0]["content"] if main.conversation.messages else opening
            shared = [*placeholders, *([] if conversation.messages else unsent), *rules]
            key: Hashable = (main.last_message_id, len(conversation.messages))
            choice = choice._replace(model=main.choice.model, effort=main.choice.effort)
        else:
            assert agent
            conversation = self._conversation(agent.usable_tools, [], self._project.instructions(agent))
            opening = shared = [text_block(prompts.CHILD_RULES), *(main.opening if with_task else [])]
            rules, key = [], (role, with_task)
        assignment = self.assignment(resolved)
        conversation.add_user(shared)
        conversation.mark_shared()
        conversation.add_user(assignment)
        self._names[role] += 1
        window = self._policy.subagent_compact_window or (agent and agent.compact_window) or main.window
        child = RunningAgent(
            id=f"{role}-{self._names[role]}",
            kind=resolved.kind,
            role=role,
            conversation=conversation,
            choice=choice,
            catalog_model=self._catalog_model(choice),
            ttl=self._project.subagent_cache_ttl(agent, self._policy),
            window=self._window(window),
            brief=resolved.prompt,
            definition=agent,
            opening=opening,
            assignment=[*rules, *assignment],
            sibling_key=key,
            spawned_by=main.last_message_id,
            prompt_number=main.prompt_number,
            intended=resolved.intended,
        )
        if agent and resolved.kind != "fork":
            self._recorder.instructions(child, self._project.instructions(replace(agent, prompt="")))
        return child

    def main_model(self, name: str) -> tuple[ModelChoice, Model | None]:
        choice = self._project.main_model(self._policy.replace(model=name))
        return choice, self._catalog_model(choice)

    def switch_main(self, choice: ModelChoice, catalog_model: Model | None) -> None:
        main = self.main
        self._recorder.note(
            f"The main agent's model was switched from {main.choice.model} to {choice.model}."
        )
        main.choice, main.catalog_model = choice, catalog_model

    def _model(self, subtask: Subtask, agent: Agent | None, kind: str) -> ModelChoice:
        return self._project.subagent_model(
            agent,
            kind=kind,
            main_model=self.main.choice.model,
            policy=self._policy,
            call_model=subtask.model,
            profile=subtask.profile,
        )

    def _intended_agent(self, subtask: Subtask, agent: Agent | None) -> IntendedAgent:
        """What a replay needs in order to run this subtask as an independent agent."""
        role = agent.name if agent else GENERAL
        try:
            own = self._model(subtask, agent or self._project.agent(GENERAL), "independent")
        except LabError:  # a launch that would be refused must not stop this one
            return IntendedAgent(role)
        inherits = own.asked.lower() == "inherit" and self._model_id(own) == self._model_id(self.main.choice)
        return IntendedAgent(role, "" if inherits else self._model_id(own))

    def _model_id(self, choice: ModelChoice) -> str:
        return self._recorder.catalog.resolve(choice.model)

    def _main(self) -> RunningAgent:
        policy, project = self._policy, self._project
        choice = project.main_model(policy)
        catalog_model = self._catalog_model(choice)
        self._window(policy.subagent_compact_window or math.inf)
        for name in _named_models(policy):
            self._catalog_model(ModelChoice(name, name, "policy"))
        delegates = not self._task.subtasks and policy.strategy != "inline" and self._toolbox.offers("Agent")
        delegation = prompts.delegation_tools(project, policy.strategy) if delegates else []
        system = "\n\n".join(
            filter(None, [prompts.MAIN_SYSTEM, self._task.system, project.instructions(None)])
        )
        return RunningAgent(
            id=MAIN,
            kind=MAIN,
            role=MAIN,
            conversation=self._conversation(self._toolbox.names, delegation, system),
            choice=choice,
            catalog_model=catalog_model,
            ttl=project.cache_ttl(policy),
            window=self._window(project.compact_window(policy)),
            brief=self._task.prompt,
            opening=[text_block(self._task.prompt)],
        )

    def _conversation(self, names: tuple[str, ...], extra: list[Block], system: str) -> Conversation:
        tools = [*self._toolbox.definitions(names), *extra]
        system = mask_keys(system).strip() or "You are a subagent."
        if salt := self._options.cache_salt:  # the tools have no breakpoint, so they are never cached alone
            system = f"{system}\n\nRun {salt}."
        return Conversation(tools, system)

    def _catalog_model(self, choice: ModelChoice) -> Model | None:
        self._warn(choice.warning)
        catalog, day = self._recorder.catalog, self._recorder.price_day()
        try:
            return catalog.require(choice.model, day)
        except LabError as error:
            if self._options.budget_tokens is not None:
                return None
            raise LabError(f"{error} A model without a price needs a budget in tokens.") from None

    def _window(self, window: float | str) -> float:
        tokens, reserve = math.inf if isinstance(window, str) else window, self._policy.compact_reserve
        if tokens <= reserve:
            raise LabError(
                f"A compact window of {format_tokens(tokens)} is too small: compaction fires at the window "
                f"less compact_reserve, which is {format_tokens(reserve)}."
            )
        return tokens

    def _warn(self, text: str | None, saved_as: str | None = None) -> None:
        if text and text not in self._recorder.notes:
            self._recorder.note(text, saved_as=saved_as)
            warnings.warn(text, LabWarning, stacklevel=2)


def _named_models(policy: Policy) -> list[str]:
    named = policy.subagent_model
    names = [named] if isinstance(named, str) else list((named or {}).values())
    return [name for name in names if name.lower() != "inherit"]
