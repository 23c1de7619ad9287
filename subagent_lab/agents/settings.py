"""The settings in force: every layer merged, with a project's held to what it may decide."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ..catalog import Catalog
from ..clients.claude_code import FORCE
from ..errors import LabError
from ..files import read_text
from ..paths import PathLike
from ..policy import MAX_CONCURRENCY
from .diagnostics import Diagnostic, load_error, not_applied
from .effort import EffortSetting
from .jsontext import parse_json
from .models import allowed_ids
from .scopes import Scope, main_checkout
from .settings_file import RESTRICTIONS, VARIABLES, Layer, read_layers
from .values import MODES

GivenSettings: TypeAlias = Mapping[str, Any] | PathLike | None

ENVIRONMENT = "The environment"
_LISTS = ("allow", "ask", "deny", "disabled_agents", "disabled_profiles", "instruction_excludes")
_BY_MODEL = ("effort", "max_effort", "model_settings")  # which of these holds depends on the model
_FROM_PARENTS = (*RESTRICTIONS, "max_concurrency")
_OTHERS = ("project", "parent")  # the scopes that someone else wrote


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    forced_effort: str | None = None  # from the variable, which beats an agent's own
    efforts: tuple[EffortSetting, ...] = ()  # weakest first
    available_models: tuple[str, ...] | None = None
    model_variables: Mapping[str, object] = field(default_factory=dict)
    max_concurrency: int = MAX_CONCURRENCY
    compact_window: int | None = None
    model_windows: Mapping[str, int] = field(default_factory=dict)  # empty where the variable is set
    cache_ttl: str | None = None
    subagent_cache_ttl: str | None = None
    default_cache_ttl: str | None = None  # where neither a setting nor the agent names one
    enabled_plugins: Mapping[str, bool] = field(default_factory=dict)
    instruction_excludes: tuple[str, ...] = ()
    permission_mode: str | None = None
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    disabled_agents: tuple[str, ...] = ()
    disabled_profiles: tuple[str, ...] = ()
    forks_enabled: bool = True
    max_retries: int = 10
    retry_base_seconds: float = 0.5
    retry_max_seconds: float = 32.0
    retry_watchdog: bool = False

    @property
    def forces_subagent_model(self) -> bool:
        return bool(self.model_variables.get(FORCE))

    def compact_window_for(self, model_id: str) -> int | None:
        """A model's own window, as `/autocompact` saves it, beats the general one."""
        return self.model_windows.get(model_id, self.compact_window)


def load_layers(scopes: list[Scope], given: GivenSettings, diagnostics: list[Diagnostic]) -> list[Layer]:
    """Weakest first: the files' keys, the environment, the files' `env` blocks, then what was given.

    A file that cannot be read becomes a diagnostic on the topic "settings".
    """
    pairs = []
    for path, scope in _files(scopes):
        try:
            if os.path.lexists(path):
                data = parse_json(read_text(path), str(path), diagnostics)
                pairs.append(read_layers(data, str(path), scope, diagnostics))
        except (LabError, OSError) as error:
            diagnostics.append(load_error(path, error, "settings"))
    environment = {"env": {name: os.environ[name] for name in VARIABLES if name in os.environ}}
    layers = [keys for keys, _ in pairs]
    layers.append(read_layers(environment, ENVIRONMENT, "user", diagnostics)[1])
    layers += [env for _, env in pairs]
    if given is not None:
        layers += _given_layers(given, diagnostics)
    return layers


def _files(scopes: list[Scope]) -> Iterator[tuple[Path, str]]:
    """Each settings file with its scope.

    In a subfolder, Claude Code reads that folder's files and the repository's settings.local.json. We also
    take the restrictions of the other files up to the top, so that a subfolder is no way round them.
    """
    projects = [scope for scope in scopes if scope.root]
    yield from ((folder / "settings.json", "user") for scope in scopes[:1] for folder in scope.folders)
    local, shared = [], []
    for scope in projects:
        assert scope.root
        checkout = main_checkout(scope.root)
        for folder in scope.folders:
            here = "project" if scope is projects[-1] else "parent"
            shared.append((folder / "settings.json", here))
            local.append((folder / "settings.local.json", "project" if scope is projects[0] else here))
            if checkout:
                shared.append((checkout / folder.name / "settings.json", "parent"))
                local.append((checkout / folder.name / "settings.local.json", "parent"))
    yield from shared
    yield from sorted(local, key=lambda file: file[0].parent.parent == projects[0].root)


def only_disabling(layer: Layer) -> Layer:
    """What is left of one of the user's files for a task that does without them: the agents that are off."""
    kept = {name: layer.values.get(name, []) for name in ("disabled_agents", "disabled_profiles")}
    kept["deny"] = [
        rule for rule in layer.values.get("deny", ()) if rule.lower().startswith(("agent(", "task("))
    ]
    return layer._replace(values=kept)


def _given_layers(given: Mapping[str, Any] | PathLike, diagnostics: list[Diagnostic]) -> tuple[Layer, Layer]:
    if isinstance(given, str) and given.lstrip().startswith("{"):
        return read_layers(parse_json(given, "settings", diagnostics), "settings", "given", diagnostics)
    if isinstance(given, str | os.PathLike):
        where = str(Path(given))
        return read_layers(parse_json(read_text(given), where, diagnostics), where, "given", diagnostics)
    return read_layers(given, "settings", "given", diagnostics)


def merge(
    layers: list[Layer], catalog: Catalog, diagnostics: list[Diagnostic], *, user_grants: bool
) -> Settings:
    own = _last_values(layer for layer in layers if layer.scope not in _OTHERS)
    given = _last_values(layer for layer in layers if layer.scope == "given")
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.values.items():
            if name in _BY_MODEL or (layer.scope == "parent" and name not in _FROM_PARENTS):
                continue
            if reason := _objection(layer.scope, name, value, own, user_grants):
                if given.get(name) != value:
                    diagnostics.append(not_applied(layer.where, reason))
            elif name == "permission_mode" and layer.scope in _OTHERS:
                merged[name] = min(value, merged.get(name, value), key=MODES.index)
            elif name in _LISTS:
                merged[name] = tuple(dict.fromkeys([*merged.get(name, ()), *value]))
            elif name == "enabled_plugins":
                merged[name] = merged.get(name, {}) | value
            else:
                merged[name] = value
    if ttl := merged.pop("forced_cache_ttl", None):
        merged |= {"cache_ttl": ttl, "subagent_cache_ttl": ttl}
    merged["available_models"] = _available_models(layers, own.get("available_models"), catalog, diagnostics)
    variables = {name: merged.pop(name) for name in VARIABLES if name in merged}
    if window := merged.pop("forced_window", None):
        merged["compact_window"] = window
    else:
        by_model = _by_model(layers, catalog)
        merged["model_windows"] = {
            model: own["compact_window"] for _, model, own in by_model if model and "compact_window" in own
        }
    efforts = tuple(
        EffortSetting(scope, model, own.get("effort"), own.get("max_effort"))
        for scope, model, own in _by_model(layers, catalog)
        if "effort" in own or "max_effort" in own
    )
    return Settings(**merged, model_variables=variables, efforts=efforts)


def _last_values(layers: Iterable[Layer]) -> dict[str, Any]:
    return {name: value for layer in layers for name, value in layer.values.items()}


def _by_model(layers: list[Layer], catalog: Catalog) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    """Each layer's scope, with its values for every model (None) and then for single ones."""
    for layer in layers:
        if layer.scope != "parent":
            yield layer.scope, None, layer.values
            for name, own in layer.values.get("model_settings", {}).items():
                yield layer.scope, catalog.resolve(name), own


def _objection(scope: str, name: str, value: Any, own: dict[str, Any], user_grants: bool) -> str | None:
    """Why a value is not taken from this scope. `own` is what the user has set."""
    if scope == "given":
        return None
    reason = _project_objection(name, value, own) if scope in _OTHERS else None
    if name == "permission_mode" and value in ("auto", "bypassPermissions"):
        reason = f"The mode {value} was set for another tool and is not adopted."
    if reason:
        return f"{reason} To have it apply, pass it as `settings`."
    is_grant = (name == "allow" and value) or (name, value) == ("permission_mode", "acceptEdits")
    if is_grant and not user_grants:
        what = "allow rules are" if name == "allow" else "acceptEdits mode is"
        return f"Your own {what} not applied to a run unless you pass user_grants=True or --user-grants."
    return None


def _project_objection(name: str, value: Any, own: dict[str, Any]) -> str | None:
    if name == "allow" and value:
        return f"A project cannot grant permissions, so its {len(value)} allow rule(s) are ignored."
    if name == "permission_mode":
        loosest = min(own.get(name, "default"), "default", key=MODES.index)
        if MODES.index(value) > MODES.index(loosest):
            return f"A project cannot loosen the permission mode to {value}."
    if name == "max_concurrency" and value > (most := min(own.get(name, MAX_CONCURRENCY), MAX_CONCURRENCY)):
        return f"A project cannot raise concurrency past {most}."
    if name == "forks_enabled" and value and own.get(name) is False:
        return "A project cannot switch forks back on."
    if name in ("retry_base_seconds", "retry_max_seconds") and value < Settings.retry_base_seconds:
        return f"A project cannot retry sooner than after {Settings.retry_base_seconds} s."
    return None


def _available_models(
    layers: list[Layer], own: list[str] | None, catalog: Catalog, diagnostics: list[Diagnostic]
) -> tuple[str, ...] | None:
    """The user's list, narrowed by the project's."""
    setters = [layer for layer in layers if layer.scope in _OTHERS and "available_models" in layer.values]
    wanted = [name for layer in setters for name in layer.values["available_models"]]
    if own is None or not setters:
        names = wanted if setters else own
        return None if names is None else tuple(names)
    permitted = allowed_ids(own, catalog)
    if outside := [name for name in wanted if allowed_ids([name], catalog)[0] not in permitted]:
        diagnostics.append(
            not_applied(
                setters[-1].where, f"A project cannot add to your availableModels: {', '.join(outside)}."
            )
        )
    return tuple(model for model in allowed_ids(wanted, catalog) if model in permitted) or tuple(own)
