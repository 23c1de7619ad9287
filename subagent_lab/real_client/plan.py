"""What Claude Code's model is asked to do under a strategy, and whether it did so."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from .. import prompt_tags
from ..agents import Project
from ..clients.claude_code import SETTINGS
from ..clients.profile import GENERAL
from ..errors import LabError
from ..policy import Policy
from ..privacy.secrets import mask_keys
from ..text.words import count_of
from ..workspace.task import Subtask, Task

CALL_MODELS = ("sonnet", "opus", "haiku", "fable")  # all that the client's Agent tool takes

_NOUNS = {"fork": "fork", "independent": "independent subagent"}
_WITHOUT_SUBTASKS = {
    "inline": "do it yourself, and start no subagent",
    "fork": f"delegate it: {SETTINGS.how_to_fork}, and no other type of subagent",
    "independent": "delegate it to subagents, but never to a fork",
}


class Step(NamedTuple):
    """A subtask, and how it is to be done."""

    strategy: str
    prompt: str
    role: str
    model: str | None = None
    instructions: str = ""  # of its role, for an agent that keeps the main agent's system prompt

    @property
    def subagent_type(self) -> str:
        return "fork" if self.strategy == "fork" else self.role

    @property
    def assignment(self) -> str:
        role = f"For this subtask, work in this role:\n{self.instructions}\n\n" if self.instructions else ""
        return role + prompt_tags.wrap_in_tag(prompt_tags.SUBTASK, self.prompt)


@dataclass(frozen=True)
class Plan:
    """The client has no setting for a strategy, so its prompt asks for one."""

    task: str
    policy: Policy
    delegated: tuple[Step, ...] = ()
    inline: tuple[Step, ...] = ()

    @classmethod
    def of(cls, task: Task, policy: Policy, project: Project) -> Self:
        steps = [_step(subtask, policy, project) for subtask in task.subtasks]
        if not project.settings.forks_enabled and "fork" in (policy.strategy, *(s.strategy for s in steps)):
            raise LabError("Your settings switch forks off, so Claude Code would refuse to start one.")
        inline = tuple(step for step in steps if step.strategy == "inline")
        return cls(task.prompt, policy, tuple(step for step in steps if step.strategy != "inline"), inline)

    @property
    def has_subtasks(self) -> bool:
        return bool(self.delegated or self.inline)

    @property
    def prompt(self) -> str:
        how = self._with_subtasks() if self.has_subtasks else self._without_subtasks()
        return "\n\n".join([self.task, *how])

    def brief(self, step: Step) -> str:
        """The prompt for a subagent. A fork knows the task already."""
        return step.assignment if step.strategy == "fork" else f"{self.task}\n\n{step.assignment}"

    def _without_subtasks(self) -> list[str]:
        strategy = self.policy.strategy
        if strategy is None or isinstance(strategy, str):
            return [f"As for how to do this work, {_WITHOUT_SUBTASKS[strategy]}."] if strategy else []
        return [
            f"Where work would suit {'any other' if role == '*' else f'the {role}'} agent, "
            f"{_WITHOUT_SUBTASKS[choice]}."
            for role, choice in strategy.items()
        ]

    def _with_subtasks(self) -> list[str]:
        parts = ["The work is split into the subtasks below. First look round as far as is useful to all."]
        if self.delegated:
            parts.append(
                "Then start one subagent for each of these, all in one reply and in the foreground. Give "
                "each its subtask word for word, and give any that is not a fork the whole task too."
            )
        for step in self.delegated:
            model = f' with model "{step.model}"' if step.model else ""
            parts.append(f'For subagent_type "{step.subagent_type}"{model}:\n{step.assignment}')
        if self.inline:
            parts += ["Then do these yourself, in order.", *(step.assignment for step in self.inline)]
        others = "no other subagent" if self.delegated else "no subagent"
        return [*parts, f"Start {others}. Last, give the final answer to the task as a whole."]

    def deviation(self, subagents: Iterable[tuple[str, str]]) -> str:
        """How these subagents, each a kind and a role, differ from the strategy. Empty if they do not."""
        started = [(kind, GENERAL if kind == "fork" else role.lower()) for kind, role in subagents]
        if self.has_subtasks:
            asked = [
                (step.strategy, GENERAL if step.strategy == "fork" else step.role.lower())
                for step in self.delegated
            ]
            if Counter(started) == Counter(asked):
                return ""
            return f"It was asked for {_describe(asked)}, and started {_describe(started)}."
        strategy = self.policy.strategy
        may_fork = self.policy.strategy_for(GENERAL) is None or "fork" in (
            [strategy] if isinstance(strategy, str) else (strategy or {}).values()
        )
        is_followed = all(
            may_fork if kind == "fork" else self.policy.strategy_for(role) in (None, "independent")
            for kind, role in started
        )
        if is_followed and (started or self.policy.strategy_for("*") in (None, "inline")):
            return ""
        return f"It was asked for {Policy(strategy).label}, and started {_describe(started)}."


def _step(subtask: Subtask, policy: Policy, project: Project) -> Step:
    is_special = subtask.agent or subtask.model or policy.subagent_model
    default = "fork" if project.settings.forks_enabled and not is_special else "independent"
    strategy = policy.strategy_for(subtask.agent or GENERAL) or default
    if subtask.profile:
        raise LabError(f"Claude Code has no model profiles, and a subtask names {subtask.profile!r}.")
    if strategy == "independent":
        role = project.agent(subtask.agent or GENERAL).name
        # The policy beats a subtask's model, but in the client a call's model would beat the agent's.
        model = None if policy.subagent_model_for(role) else subtask.model
        if model not in (None, *CALL_MODELS):
            raise LabError(f"In Claude Code a subtask's model is one of {', '.join(CALL_MODELS)}.")
        return Step(strategy, subtask.prompt, role, model)
    if (subtask.agent or GENERAL).lower() == GENERAL:
        return Step(strategy, subtask.prompt, GENERAL)
    agent = replace(project.agent(str(subtask.agent)), omit_claude_md=True)
    return Step(strategy, subtask.prompt, agent.name, instructions=mask_keys(project.instructions(agent)))


def _describe(subagents: list[tuple[str, str]]) -> str:
    parts = [
        count_of(number, _NOUNS.get(kind, f"{kind} agent")) + ("" if role == GENERAL else f" ({role})")
        for (kind, role), number in Counter(subagents).items()
    ]
    return " and ".join(parts) or "no subagent"
