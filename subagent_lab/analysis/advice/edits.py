"""The line that makes a client do what was simulated, and where it goes."""

from functools import reduce
from typing import Any, NamedTuple

from ...agents.models import allowed_ids
from ...clients import ClientSettings
from ...clients.profile import GENERAL
from ...clients.settings import Entries, flat_entries, merge_entries
from ...policy import COMPACT_RESERVE, Policy
from ...simulation.from_ledger.inline_subtasks import STRETCH
from ...text.words import format_tokens, join_text, list_of
from .candidates import LONG_BREAK, PLAIN_NAME, Change
from .context import AdviceContext

FORK = "fork"
PROVIDER = "PROVIDER"  # a ledger does not say through whom a model was reached
NOTABLE_SHARE = 0.1  # of a cost
SETTING, AGENT_FILE, INSTRUCTION, HABIT = "setting", "agent file", "instruction", "habit"


class Edit(NamedTuple):
    kind: str
    where: str
    line: str
    entries: Entries | None = None  # of a settings file
    caveat: str = ""


class NoControlError(Exception):
    """The client cannot be told this. The message says why."""


class AlreadySetError(NoControlError):
    pass


def edit_for(context: AdviceContext, change: Change) -> Edit:
    settings = context.client.settings
    if settings and change == LONG_BREAK:
        where = "the session before you leave, unless you will start afresh, which costs less still"
        return Edit(HABIT, where, settings.compact_command)
    if settings:
        return _Editor(context, settings).edit(change)
    return policy_edit(context, change.policy)


def policy_edit(context: AdviceContext, policy: Policy) -> Edit:
    """For the lab, and for a client whose settings we do not know."""
    if context.client.takes_policy:
        return Edit(SETTING, "the policy that you run with", repr(policy))
    return Edit(SETTING, f"the settings of {context.client.title}, if it has any that do this", repr(policy))


def settings_edit(
    context: AdviceContext, settings: ClientSettings, entries: Entries, indent: int | None
) -> Edit:
    """What was tried on one project is no evidence for the others, so it goes into that project's file."""
    configuration = context.configuration
    stronger = [name for name in configuration.differing_files(entries) if name != configuration.user_file]
    where, caveat = configuration.user_file, ""
    if keys := [path[-1] for path in flat_entries(entries) if path[-1] in settings.user_only]:
        caveat = f"A project's file cannot set {list_of(keys)}, so this reaches all of your projects."
    elif context.only_project is not None and settings.project_folder is not None:
        where = stronger[-1] if stronger else f"the project's {settings.project_folder}{settings.file}"
        if others := stronger[:-1]:  # such as those of the project's other clones
            caveat = f"It has another value in {list_of(others, most=4)} too."
    elif stronger:
        caveat = f"Change it in {list_of(stronger, most=4)} too, since a project's own value wins."
    return Edit(SETTING, where, settings.dumps(entries, indent), entries, caveat)


class _Editor:
    """Writes a change in the terms that a client's profile declares."""

    def __init__(self, context: AdviceContext, settings: ClientSettings) -> None:
        self._context, self._client, self._settings = context, context.client, settings

    def edit(self, change: Change) -> Edit:
        field, value, role, model = change
        settings = self._settings
        if field == "strategy" and settings.instructions_file:
            return self._instruction(str(role), value, model)
        if field.endswith("model"):
            value = self._model_name(value)
        if field == "subagent_model" and role is not None:
            return self._model_of_role(role, value)
        if field == "subagent_model" and not settings.forces_subagent_model:
            self._require_reach()
        if role is None and field in settings.entries:
            return self._setting(settings.entries[field](value), change)
        if field == "compact_window":
            return self._compact_at(value - COMPACT_RESERVE)
        if field == "subagent_compact_window" and field in settings.agent_keys:
            roles = self._context.roles_with_other_compactions(Policy(), change.policy)
            return self._frontmatter(roles, field, value)
        raise self._no_setting(field)

    def _no_setting(self, field: str) -> NoControlError:
        return NoControlError(f"no setting of {self._client.title} is known for {field}")

    def _setting(self, entries: Entries, change: Change | None = None) -> Edit:
        configuration, undone = self._context.configuration, {}
        if change and change.field in self._settings.overrides:
            harmless = flat_entries(self._settings.overrides[change.field](change.value))
            undone = {
                path: value
                for path, value in harmless.items()
                if configuration.value_at(path) not in (None, "", value)
            }
        entries = merge_entries([entries, *(_nest(path, value) for path, value in undone.items())])
        if all(configuration.value_at(path) == value for path, value in flat_entries(entries).items()):
            raise AlreadySetError("your settings have it already")
        edit = settings_edit(self._context, self._settings, entries, None)
        if not undone:
            return edit
        why = f"It also changes your {list_of([path[-1] for path in undone])}, which would override it."
        return edit._replace(caveat=join_text(why, edit.caveat))

    def _compact_at(self, tokens: int) -> Edit:
        """Some clients count from the end of the model's context, so the line holds for one size of it."""
        if not (entries_for := self._settings.compact_at):
            raise self._no_setting("compact_window")
        spend, find = self._context.spend_of("model", None), self._context.study.catalog.find
        least = NOTABLE_SHARE * sum(row["total_usd"] for row in spend)
        in_use = [model for row in spend if row["total_usd"] >= least and (model := find(row["model"]))]
        if not in_use or tokens >= min(model.context for model in in_use):
            raise NoControlError("it is no smaller than the model's context")
        entries = entries_for(tokens, size := in_use[0].context)
        if any(entries_for(tokens, model.context) != entries for model in in_use):
            raise NoControlError("no one line sets it for models whose contexts differ")
        edit = self._setting(entries)
        if entries_for(tokens, 2 * size) == entries:
            return edit
        why = f"The number is for a context of {format_tokens(size)} tokens, and is wrong for any other."
        return edit._replace(caveat=join_text(why, edit.caveat))

    def _model_name(self, name: str) -> str:
        catalog, settings = self._context.study.catalog, self._context.configuration.settings
        allowed = settings.available_models if settings else None
        if allowed is not None and name not in allowed_ids(allowed, catalog):
            raise NoControlError("your settings do not allow that model")
        return f"{PROVIDER}/{name}" if self._settings.names_provider else name

    def _require_reach(self) -> None:
        """A default model does not move the agents that the client starts itself, or that a call gave one."""
        spend, by_call = self._context.spend_of("subagent_model", None), self._context.given_models_by_call
        own = self._client.unnamed_roles - self._settings.moves_own_roles
        missed = [row for row in spend if row["role"] in by_call or row["role"].lower() in own]
        if sum(row["total_usd"] for row in missed) > NOTABLE_SHARE * sum(row["total_usd"] for row in spend):
            raise NoControlError("the setting does not reach the agents whose model is chosen otherwise")

    def _model_of_role(self, role: str, model: str) -> Edit:
        context, settings = self._context, self._settings
        if settings.role_model and role.lower() not in self._client.unnamed_roles:
            return self._setting(settings.role_model(role, model))
        if context.configuration.settings and context.configuration.settings.forces_subagent_model:
            raise NoControlError("your settings force one model on every subagent")
        in_workflows = {name for name in context.roles if "workflow" in context.kinds[name]}
        if settings.workflow_model and in_workflows == {role} and context.kinds[role] == {"workflow"}:
            return self._setting(settings.workflow_model(model))
        if role in context.given_models_by_call or role in in_workflows:
            raise NoControlError(
                "some calls chose this agent's model themselves, which only a model for all overrides"
            )
        reached = {name.lower() for name in context.roles} - settings.ignore_general_model
        if settings.general_model and role == GENERAL and reached == {GENERAL}:
            return self._setting(settings.general_model(model))
        return self._frontmatter([role], "subagent_model", model)

    def _frontmatter(self, roles: list[str], field: str, value: Any) -> Edit:
        if field not in self._settings.agent_keys:
            raise self._no_setting(field)
        if not roles:
            raise NoControlError("no subagent reaches that window")
        for role in roles:
            if not PLAIN_NAME.fullmatch(role):
                raise NoControlError("an agent's name is not one that a file could have")
            if ":" in role:
                raise NoControlError(f"{role} comes from a plugin, whose files are not yours to edit")
            if role.lower() in self._client.built_in_roles | self._client.unnamed_roles or role == STRETCH:
                raise NoControlError(f"{role} has no agent file to edit")
        where = f"the frontmatter of the {'agents' if len(roles) > 1 else 'agent'} named {list_of(roles)}"
        return Edit(AGENT_FILE, where, f"{self._settings.agent_keys[field]}: {value}")

    def _instruction(self, role: str, strategy: str, model: str | None) -> Edit:
        """No setting chooses a strategy, so the main agent is told in words."""
        context, settings = self._context, self._settings
        if role.lower() in self._client.unnamed_roles or "workflow" in context.kinds[role]:
            raise NoControlError(f"the main agent does not launch {role} by name")
        configured = context.configuration.settings
        if strategy == FORK and (not settings.how_to_fork or (configured and not configured.forks_enabled)):
            raise NoControlError(f"forks are off in {self._client.title}, or no way to ask for one is known")
        if model and "subagent_model" not in settings.agent_keys:
            raise self._no_setting("the model of one call")
        if role == STRETCH:
            work = "Where you would read or search for five or more steps in a row"
        else:
            work = f"Where you would start {'a fork' if role == FORK else f'the {role} agent'}"
        general = f"{GENERAL} agent" if GENERAL in self._client.built_in_roles else "subagent"
        fresh = general if role in (FORK, STRETCH) else f"{role} agent"
        # The Agent tool takes a family's name, not an id.
        on_model = f' with model "{context.study.catalog.require(model).family}"' if model else ""
        instead = {
            "inline": "do the work yourself",
            FORK: settings.how_to_fork,
            "independent": f"give the whole task to a fresh {fresh}{on_model}",
        }
        if context.only_project is not None:
            where = f"the project's {settings.project_instructions_file or settings.instructions_file}"
        else:
            where = context.configuration.user_file.removesuffix(settings.file) + settings.instructions_file
        return Edit(INSTRUCTION, where, f"{work}, {instead[strategy]} instead.")


def _nest(path: tuple[str, ...], value: Any) -> Entries:
    return reduce(lambda inner, key: {key: inner}, reversed(path[:-1]), {path[-1]: value})
