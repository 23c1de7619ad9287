"""A task and a policy as Claude Code's arguments and settings.

The client reads none of the user's or the project's files, which could hold grants and hooks. It gets what
the lab has read from them instead, so both runners follow the same rules.
"""

import json
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..agents import Agent, Project
from ..agents.values import LARGEST_CLAUDE_WINDOW
from ..clients.claude_code import FORCE, SETTINGS, SMALLEST_WINDOW
from ..clients.settings import Entries, merge_entries
from ..errors import LabError
from ..policy import Policy
from ..privacy.secrets import mask_keys
from ..runtime.options import Options
from ..workspace.commands import environment, find_bash
from ..workspace.copy import Workspace
from ..workspace.listing import some_names
from ..workspace.task import Task
from .plan import Plan
from .restrictions import CLIENT_AGENTS, deny_rules, files_with_keys, path_rule

TOOLS = "Agent,Bash,Edit,Glob,Grep,Read,Write"
MODES = ("default", "acceptEdits", "dontAsk", "plan")

# Any other field of a task is refused when it is set, so that a new one cannot be ignored by mistake.
_TASK_FIELDS = (
    *("prompt", "workspace", "check", "allow", "subtasks", "name", "script", "copy", "agents", "protect"),
    *("check_seconds", "user_settings", "system", "setup"),
)
_WINDOWS = ("compact_window", "subagent_compact_window")


class Configuration:
    """Making one refuses whatever the client could not follow."""

    def __init__(self, task: Task, policy: Policy, options: Options, project: Project) -> None:
        self._task, self._policy, self._options, self._project = task, policy, options, project
        self.notes: list[str] = []
        policy.require_runnable()
        self.plan = Plan.of(task, policy, project)
        self._mode = options.permission_mode or project.settings.permission_mode or "acceptEdits"
        self.concurrency = project.settings.max_concurrency
        if len(self.plan.delegated) > self.concurrency:
            raise _refusal(f"{len(self.plan.delegated)} subtasks", f"it starts {self.concurrency} at most")
        if self.plan.has_subtasks:
            self.concurrency = max(len(self.plan.delegated), 1)
        if self._mode not in MODES:
            raise _refusal(f"the permission mode {self._mode}", "grant what it needs in the task's `allow`")
        if project.conventions.profiles_only:
            raise _refusal("Veai's conventions", "it has its own")
        for name, value in vars(task).items():
            if name not in _TASK_FIELDS and value:
                raise _refusal(f"a task's `{name}`", "leave that out, or use the lab's own runner")
        self._agents = self._own_agents()
        self._entries = merge_entries([self._of_settings(), *self._of_policy()])

    def write(
        self, folder: Path, workspace: Workspace, sign_in: Entries, variables: Iterable[str]
    ) -> list[str]:
        """Write the client's files into `folder`, and return its arguments. Commands lose `variables`."""
        shared = folder / "instructions"  # the client reads a folder that is added as if it were a project
        shared.mkdir()
        if instructions := mask_keys(self._project.instructions(None)):
            (shared / "CLAUDE.md").write_text(instructions, "utf-8")
        agents = {agent.name: _as_json(agent) for agent in self._agents}
        (folder / "agents.json").write_text(json.dumps(agents), "utf-8")
        (folder / "commands.sh").write_text(_for_commands(workspace, variables), "utf-8", newline="\n")
        (folder / "system.txt").write_text(mask_keys(self._task.system or ""), "utf-8")
        settings = merge_entries([sign_in, self._entries, {"disableAllHooks": True}])
        (folder / "settings.json").write_text(json.dumps(settings), "utf-8")

        denied = [*deny_rules(self._task, self._project, workspace), path_rule("Edit", shared)]
        if with_keys := files_with_keys(workspace):
            denied += [path_rule("Read", workspace.root / name) for name in with_keys]
            self.notes.append(f"Claude Code may not read files that hold a key: {some_names(with_keys)}.")
        allowed = [*self._project.settings.allow, *self._task.allow]
        budget = self._options.budget_usd
        # Rules are arguments, since the client ignores a whole settings file if it dislikes one entry.
        return [
            *("--restricted", "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
            *("--settings", str(folder / "settings.json"), "--agents", str(folder / "agents.json")),
            *("--add-dir", str(shared), "--tools", TOOLS),
            *("--permission-mode", self._mode, "--permission-prompts", "none"),
            *("--disallowedTools", *denied),
            *(["--allowedTools", *allowed] if allowed else []),
            *(["--append-system-prompt-file", str(folder / "system.txt")] if self._task.system else []),
            *(["--max-budget-usd", repr(budget)] if budget else []),
            *("--output-format", "stream-json", "--verbose"),
        ]

    def variables(self, folder: Path) -> dict[str, str]:
        """What the client needs in its own environment, once `write` has filled `folder`."""
        seconds = self._options.timeout_seconds
        retries = self._options.max_retries
        variables = {
            "CLAUDE_ENV_FILE": folder / "commands.sh",
            "CLAUDE_CODE_SHELL": find_bash(),
            "CLAUDE_CODE_TMPDIR": folder,
            "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": 1,
            "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": self.concurrency,
            "DISABLE_AUTOUPDATER": 1,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": self._options.max_tokens,
            "CLAUDE_CODE_MAX_RETRIES": self._project.settings.max_retries if retries is None else retries,
            "API_TIMEOUT_MS": seconds and round(seconds * 1000),
        }
        return {name: str(value) for name, value in variables.items() if value is not None}

    def _of_settings(self) -> Entries:
        """The user's and the project's settings that change a bill."""
        project, settings = self._project, self._project.settings
        model = self._policy.model or settings.model
        effort = project.main_model(Policy(model=model or "opus")).effort if settings.efforts else None
        values = {
            "model": settings.model,
            "compact_window": settings.compact_window,
            "cache_ttl": settings.cache_ttl or settings.default_cache_ttl,
            "subagent_cache_ttl": settings.subagent_cache_ttl or settings.default_cache_ttl,
            "effort": settings.forced_effort,
        }
        variables = {
            name: "1" if value is True else value for name, value in settings.model_variables.items()
        }
        if isinstance(self._policy.subagent_model, Mapping):  # it would beat the agents' own models
            variables.pop(FORCE, None)
        others = {"availableModels": settings.available_models, "effortLevel": effort}
        return merge_entries(
            [
                {key: value for key, value in others.items() if value is not None},
                {"env": {name: value for name, value in variables.items() if value}},
                *(_entries(name, value) for name, value in values.items() if value),
            ]
        )

    def _of_policy(self) -> Iterable[Entries]:
        for name, value in self._policy.to_dict().items():
            is_for_agents = name not in SETTINGS.entries or isinstance(value, Mapping)
            if name in _WINDOWS and (value == "off" or not SMALLEST_WINDOW <= value <= LARGEST_CLAUDE_WINDOW):
                raise _refusal(f"{name}={value}", "it takes windows from 100k to 1M")
            if name in SETTINGS.agent_keys and is_for_agents:
                self._set_for_agents(name, value)
            elif name != "strategy":
                yield _entries(name, value)

    def _set_for_agents(self, name: str, value: Any) -> None:
        """A policy field that the client has only as a key of an agent's definition."""
        own = {agent.name.lower() for agent in self._agents}
        roles = {step.subagent_type for step in self.plan.delegated} if self.plan.has_subtasks else {"*"}
        if isinstance(value, Mapping):
            named = {role for role in roles - {"fork", "*"} if self._policy.subagent_model_for(role)}
            roles = named if self.plan.has_subtasks else set(value)
        if others := sorted(role for role in roles if role.lower() not in own):
            which = "every subagent" if others[0] == "*" else others[0]
            raise _refusal(f"{name} for {which}", "it has that setting only for an agent of your own")
        field = name.removeprefix("subagent_")
        for place, agent in enumerate(self._agents):
            if chosen := self._policy.subagent_model_for(agent.name) if isinstance(value, Mapping) else value:
                change: dict[str, Any] = {field: chosen}
                self._agents[place] = replace(agent, **change)

    def _own_agents(self) -> list[Agent]:
        """The client keeps its built-in agents, and gets one of the lab's only if a subtask names it."""
        named = {step.subagent_type for step in self.plan.delegated}
        agents = []
        for agent in self._project.available():
            if agent.scope == "built-in" and (agent.name in CLIENT_AGENTS or agent.name not in named):
                continue
            obstacles = agent.objections()
            if agent.bash_rules:
                obstacles.append("Claude Code would give it every command.")
            if agent.cache_ttl:
                obstacles.append("Claude Code would ignore its cacheTtl.")
            if obstacles and agent.name in named:
                raise LabError(f"The agent {agent.name} cannot run. {obstacles[0]}")
            if obstacles:
                self.notes.append(f"The agent {agent.name} was left out. {obstacles[0]}")
            else:
                prompt = mask_keys(self._project.instructions(replace(agent, omit_claude_md=True)))
                agents.append(replace(agent, prompt=prompt))
        for step in (*self.plan.delegated, *self.plan.inline):
            if step.instructions and self._project.agent(step.role).tools is not None:
                self.notes.append(f"Inline or as a fork, {step.role} has all of the main agent's tools.")
        return agents


def _refusal(what: str, why: str) -> LabError:
    return LabError(f"Claude Code cannot run with {what}: {why}.")


def _entries(name: str, value: Any) -> Entries:
    if name not in SETTINGS.entries or value == "off":
        raise _refusal(f"{name}={value}", "we know of no setting of the client for that")
    return SETTINGS.entries[name](value)


def _as_json(agent: Agent) -> dict[str, Any]:
    """Only keys that the lab has read and checked: no hooks, servers or permission mode."""
    tools = [tool for tool in agent.usable_tools if tool != "LS"]
    keys = {
        "description": agent.description,
        "prompt": agent.prompt or "You are a subagent.",
        "model": agent.model,
        "effort": agent.effort,
        "autoCompactWindow": agent.compact_window,
        "maxTurns": agent.max_turns,
        "omitClaudeMd": agent.omit_claude_md,
        "background": agent.background,
    }
    return {key: value for key, value in keys.items() if value} | {"tools": tools}


def _for_commands(workspace: Workspace, variables: Iterable[str]) -> str:
    """The client reads this before each command, which would otherwise inherit its key."""
    kept = environment(workspace, workspace.root)
    gone = [
        name for name in variables if name.isidentifier() and name not in ("PWD", "SHELLOPTS", "BASHOPTS")
    ]
    exports = [f"{name}={shlex.quote(value)}" for name, value in kept.items() if name.isidentifier()]
    return f"unset {' '.join(gone)} ${{!ANTHROPIC@}} ${{!CLAUDE@}} || true\nexport {' '.join(exports)}\n"
