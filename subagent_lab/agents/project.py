"""Everything that is configured for one folder: agents, profiles, settings and instructions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

from ..catalog import Catalog, Prices
from ..errors import LabError, unknown
from ..paths import PathLike, typed_path
from ..policy import DEFAULT_WINDOW, Policy
from .agent import Agent
from .conventions import Conventions
from .deny_rules import rule_against_agent, rule_against_model
from .diagnostics import Diagnostic, not_applied
from .discovery import EVERY_NAME, Definition, GivenAgents, Unloaded, discover, find_plugins
from .effort import cap_effort, client_default_effort, configured_effort
from .instructions import project_memory, skill_texts
from .models import ModelChoice, fit_effort, resolve_main_model, resolve_model
from .profile import Profile
from .scopes import Scope, find_scopes
from .settings import GivenSettings, load_layers, merge, only_disabling
from .switches import switches_for

_Kind = TypeVar("_Kind", Agent, Profile)
_ON_THE_BILL = (
    "model",
    "compact_window",
    "cache_ttl",
    "subagent_cache_ttl",
    "default_cache_ttl",
    "permission_mode",
)


def kind_of(definition: Definition) -> str:
    return "agent" if isinstance(definition, Agent) else "profile"


class Project:
    """The agents, settings and instructions that apply to a run in a folder.

    Built-ins come first, then the user's files, the folder's, and `agents` and `settings`: the later wins.
    Without `user_settings`, all that is kept of the user's files is which agents are off. Only with
    `user_grants` do the user's allow rules and acceptEdits mode apply.

    Effort comes from the policy, the profile, `CLAUDE_CODE_EFFORT_LEVEL`, the agent, and then `modelSettings`
    or `effortLevel`. As in Claude Code, `maxEffortLevel` caps the last three, and models from 5.5 on ignore
    an `effortLevel` in your user settings.

    The cache lifetime comes from the policy, `FORCE_PROMPT_CACHING_5M`, `CLAUDE_CODE_PROMPT_CACHE_TTL` or
    `CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL`, `promptCacheTtl` or `subagentPromptCacheTtl`, the agent, and then
    `ENABLE_PROMPT_CACHING_1H`. Otherwise it is five minutes.

    It also reads the keys `permissions`, `autoCompactWindow` (also under `modelSettings`), `claudeMdExcludes`
    and `enabledPlugins`; Veai's `subagents.maxConcurrency`, `disabledAgents` and `disabledProfiles`; and
    these `CLAUDE_CODE_` variables: `AUTO_COMPACT_WINDOW`, `MAX_CONCURRENT_SUBAGENTS`, `FORK_SUBAGENT`,
    `MAX_RETRIES`, `RETRY_WATCHDOG`, `OVERLOADED_RETRY_BASE_DELAY_MS` and `OVERLOADED_RETRY_MAX_DELAY_MS`.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        agents: GivenAgents = (),
        settings: GivenSettings = None,
        conventions: Conventions | str = "claude-code",
        prices: Prices = None,
        user_settings: bool = True,
        user_grants: bool = False,
        task_tools: Sequence[str] = (),
    ) -> None:
        self.root = None if folder is None else typed_path(folder).resolve()
        if self.root is not None and not self.root.is_dir():
            raise LabError(f"No such folder: {folder}")
        self.conventions = Conventions.of(conventions)
        self.catalog = Catalog.of(prices)
        self.diagnostics: list[Diagnostic] = []
        scopes = find_scopes(self.root, self.conventions)
        self._layers = load_layers(scopes, settings, self.diagnostics)
        if not user_settings:
            self._leave_out(scopes.pop(0))
        self.settings = merge(self._layers, self.catalog, self.diagnostics, user_grants=user_grants)
        if rule_against_agent(self.settings.deny, "fork"):
            self.settings = replace(self.settings, forks_enabled=False)
        self._switches = switches_for(self.root)
        enabled = self.settings.enabled_plugins if user_settings else {}
        plugins = list(find_plugins(enabled, self.root, self.diagnostics))
        self._scopes = [*scopes, *(plugin.scope for plugin in plugins)]
        discovered = discover(plugins, scopes, agents, self.diagnostics)
        if task_tools:
            discovered = [
                replace(found, task_tools=task_tools) if isinstance(found, Agent) else found
                for found in discovered
            ]
        self.definitions = [found for found in discovered if not isinstance(found, Unloaded)]
        self._in_force = _by_name(discovered)
        self._memory = project_memory(scopes, self.settings.instruction_excludes, self.diagnostics)
        self._skills: dict[tuple[str, ...], tuple[list[str], list[Diagnostic]]] = {}

    def _leave_out(self, user: Scope) -> None:
        files = {str(folder / "settings.json") for folder in user.folders}
        self._layers = [only_disabling(layer) if layer.where in files else layer for layer in self._layers]
        self.diagnostics[:] = [
            found for found in self.diagnostics if found.where not in files or found.level == "error"
        ]

    @classmethod
    def load(cls, folder: PathLike | None = None, **options: Any) -> Self:
        """The constructor for a run: a settings file that cannot be read is an error, not a diagnostic."""
        project = cls(folder, **options)
        for diagnostic in project.diagnostics:
            if (diagnostic.level, diagnostic.topic) == ("error", "settings"):
                raise LabError(f"{diagnostic} Nothing runs until it is mended, since it may hold deny rules.")
        return project

    @property
    def problems(self) -> list[str]:
        """Broken files and ignored settings. What concerns one agent is in `warnings(agent)`."""
        return [str(diagnostic) for diagnostic in self.diagnostics if diagnostic.level != "note"]

    @property
    def configured(self) -> list[str]:
        """The settings from files and variables that change a bill, so that no figure hides them."""
        values = {name: getattr(self.settings, name) for name in _ON_THE_BILL}
        values["effort"] = self.settings.forced_effort or ", ".join(
            f"{setting.effort} for {setting.model}" if setting.model else setting.effort
            for setting in self.settings.efforts
            if setting.effort and (setting.model or setting.scope != "user")
        )
        values |= {f"compact_window for {model}": size for model, size in self.settings.model_windows.items()}
        values.update(self.settings.model_variables)
        return [f"{name} {value}" for name, value in values.items() if value]

    def state(self, definition: Definition) -> tuple[str, str]:
        """One of enabled, overridden, denied, disabled and unusable, with the cause."""
        kind, name = key = kind_of(definition), definition.name.lower()
        if (winner := self._in_force[key]) is not definition:
            failure = ", which did not load" if isinstance(winner, Unloaded) else ""
            return "overridden", f"by {winner.source}{failure}"
        if kind == "agent" and (rule := rule_against_agent(self.settings.deny, name)):
            return "denied", f"by the rule {rule}"
        if self._switches.get(key) is False:
            return "disabled", "by `subagent-lab agents disable`"
        for layer in self._layers:
            is_listed = name in map(str.lower, layer.values.get(f"disabled_{kind}s", ()))
            if is_listed and (layer.scope == "given" or key not in self._switches):
                return "disabled", f"by disabled{kind.title()}s in {layer.where}"
        if isinstance(definition, Agent) and definition.refusal:
            return "unusable", f"because of {definition.refusal.removesuffix('.')}"
        if isinstance(definition, Agent) and definition.tools != [] and not definition.usable_tools:
            lacking = ", ".join(definition.missing_tools)
            return (
                "unusable",
                f"since the lab lacks {lacking}" if lacking else "since every tool is disallowed",
            )
        return "enabled", ""

    def in_force(self, kind: type[_Kind]) -> list[_Kind]:
        """The definition that wins each name, whatever its state."""
        return [found for found in self._in_force.values() if isinstance(found, kind)]

    def find(self, kind: type[_Kind], name: str) -> _Kind:
        """By name in any letter case, whatever its state."""
        word = kind.__name__.lower()
        found = self._in_force.get((word, str(name).strip().lower()))
        if isinstance(found, kind):
            return found
        if isinstance(found, Unloaded):
            raise LabError(f"The {word} {name!r} did not load. {found.reason}")
        raise unknown(word, name, [other.name for other in self.in_force(kind)] or ["(there are none)"])

    def _find_enabled(self, kind: type[_Kind], name: str) -> _Kind:
        found = self.find(kind, name)
        state, cause = self.state(found)
        if state != "enabled":
            raise LabError(f"The {kind_of(found)} {found.name!r} is {state} {cause}.")
        return found

    def available(self) -> list[Agent]:
        return [agent for agent in self.in_force(Agent) if self.state(agent)[0] == "enabled"]

    def agent(self, name: str) -> Agent:
        return self._find_enabled(Agent, name)

    @property
    def profiles(self) -> dict[str, Profile]:
        """The enabled ones, by name."""
        return {found.name: found for found in self.in_force(Profile) if self.state(found)[0] == "enabled"}

    def instructions(self, agent: Agent | None = None) -> str:
        """An agent's prompt, its skills and CLAUDE.md. For the main agent (None), only CLAUDE.md."""
        if agent is None:
            return self._memory
        parts = [agent.prompt, *self._skills_of(agent)[0], "" if agent.omit_claude_md else self._memory]
        return "\n\n".join(filter(None, parts))

    def _skills_of(self, agent: Agent) -> tuple[list[str], list[Diagnostic]]:
        key = (agent.scope, agent.source, *agent.skills)
        if key not in self._skills:
            diagnostics: list[Diagnostic] = []
            self._skills[key] = skill_texts(agent, self._scopes, diagnostics), diagnostics
        return self._skills[key]

    def diagnostics_on(self, agent: Agent) -> Iterator[Diagnostic]:
        yield from agent.diagnostics
        yield from self._skills_of(agent)[1]
        if agent.missing_tools:
            message = f"{agent.name} runs without tools that the lab lacks: {', '.join(agent.missing_tools)}."
            yield Diagnostic("warning", "missing tools", agent.source, message)
        if agent.loses_bash:
            message = (
                f"{agent.name} is read-only, so it gets no Bash here. In Claude Code it can still write."
            )
            yield Diagnostic("warning", "write tools", agent.source, message)
        if agent.permission_mode and not self.conventions.agent_sets_mode:
            yield not_applied(
                agent.source, "Under Veai's conventions an agent follows the main agent's mode."
            )
        elif agent.permission_mode in ("acceptEdits", "auto", "bypassPermissions"):
            yield not_applied(
                agent.source, f"An agent cannot loosen the permission mode to {agent.permission_mode}."
            )

    def warnings(self, agent: Agent) -> list[str]:
        """How this agent runs otherwise than written, such as without a tool or a skill."""
        return [str(diagnostic) for diagnostic in self.diagnostics_on(agent) if diagnostic.level != "note"]

    def main_model(self, policy: Policy | None = None) -> ModelChoice:
        policy, settings = Policy.of(policy), self.settings
        choice = resolve_main_model(
            policy,
            settings.model,
            settings.available_models,
            settings.model_variables,
            self.conventions,
            self.catalog,
        )
        return self._with_effort(choice, policy.effort, None)

    def _with_effort(self, choice: ModelChoice, chosen: str | None, own: str | None) -> ModelChoice:
        """`chosen` is the policy's or the profile's level, and `own` the agent's."""
        model, settings = self.catalog.find(choice.model), self.settings
        if chosen:
            return fit_effort(choice, chosen, self.catalog)
        default = None if self.conventions.profiles_only else client_default_effort(model)
        effort = settings.forced_effort or own or configured_effort(model, settings.efforts) or default
        effort = cap_effort(None if effort == "auto" else effort, model, settings.efforts)
        return fit_effort(choice, effort, self.catalog)

    def compact_window(self, policy: Policy) -> int | str:
        """The main agent's window, which its subagents inherit."""
        model = self.catalog.resolve(self.main_model(policy).model)
        return policy.compact_window or self.settings.compact_window_for(model) or DEFAULT_WINDOW

    def cache_ttl(self, policy: Policy | None = None) -> str:
        """The main agent's cache lifetime."""
        settings = self.settings
        return Policy.of(policy).cache_ttl or settings.cache_ttl or settings.default_cache_ttl or "5m"

    def subagent_cache_ttl(self, agent: Agent | None, policy: Policy | None = None) -> str:
        """As in Claude Code, the setting or variable for subagents beats an agent's own."""
        settings, own = self.settings, agent.cache_ttl if agent else None
        chosen = Policy.of(policy).ttl_for_subagents or settings.subagent_cache_ttl
        return chosen or own or settings.default_cache_ttl or "5m"

    def subagent_model(
        self,
        agent: Agent | None,
        *,
        kind: str = "independent",
        main_model: str,
        policy: Policy | None = None,
        call_model: str | None = None,
        profile: Profile | str | None = None,
    ) -> ModelChoice:
        """`resolve_model` with this project's settings. A LabError means that the launch fails."""
        policy = Policy.of(policy)
        if isinstance(profile, str):
            profile = self._find_enabled(Profile, profile) if profile else None
        choice = resolve_model(
            main_model,
            agent and replace(agent, effort=None),  # the level is chosen below, once the model is known
            kind=kind,
            call_model=call_model,
            profile=profile and replace(profile, effort=None),
            policy=policy.replace(effort=None),
            variables=self.settings.model_variables,
            available=self.settings.available_models,
            conventions=self.conventions,
            prices=self.catalog,
        )
        if rule := rule_against_model(self.settings.deny, choice, call_model, self.catalog):
            raise LabError(f"A subagent on {choice.model} is denied by the rule {rule}.")
        if kind == "fork":
            return self._with_effort(choice, policy.effort, None)
        chosen = policy.effort or (profile.effort if profile else None)
        return self._with_effort(choice, chosen, agent.effort if agent else None)

    def __repr__(self) -> str:
        counts = (
            f"{len(self.available())} agents, {len(self.profiles)} profiles, {len(self.problems)} problems"
        )
        return f"<Project {self.root or '(no folder)'}: {counts}>"


def _by_name(discovered: list[Definition | Unloaded]) -> dict[tuple[str, str], Definition | Unloaded]:
    """What holds each kind and lower-case name. The last one wins, even if it did not load."""
    holders: dict[tuple[str, str], Definition | Unloaded] = {}
    for found in discovered:
        if not isinstance(found, Unloaded):
            holders[kind_of(found), found.name.lower()] = found
        elif EVERY_NAME in found.names:
            holders |= {key: found for key in holders if key[0] == found.kind}
        else:
            holders |= {(found.kind, name): found for name in found.names}
    return holders
