"""One source of settings, such as a file or the environment, read into plain values."""

import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from .. import inputs
from ..clients.claude_code import FORCE, SMALLEST_WINDOW, SUBAGENT_MODEL, WORKFLOW_MODEL
from ..errors import LabError
from ..inputs import parse_tokens, plain_name
from . import values
from .deny_rules import check_restriction
from .diagnostics import Diagnostic, client_warning, not_applied
from .models import ALIAS_VARIABLES
from .toolnames import parse_rule, split_names, split_tools

MOST_RETRIES = 15
LONGEST_CLAUDE_DELAY_SECONDS = 300


class Layer(NamedTuple):
    where: str
    scope: str  # user, project, given, or parent for a folder of the repository above the workspace
    values: dict[str, Any]  # by the name of a field of Settings, or of a model variable


def _rules(value: Any, what: str) -> list[str]:
    rules = []
    for item in value if isinstance(value, list | tuple) else [value]:
        parts = split_tools(item, what)
        if all(map(parse_rule, parts)):
            rules += parts
        elif parse_rule(item):  # a specifier with a stray bracket
            rules.append(item.strip())
        else:
            raise LabError(f"{what} has {item[:80]!r}, which is not of the form Tool or Tool(specifier).")
    return rules


def _restricting_rules(value: Any, what: str) -> list[str]:
    rules = _rules(value, what)
    for rule in rules:
        check_restriction(rule)
    return rules


def _main_model(value: object, what: str) -> str | None:
    name = values.model(value, what)
    return None if name.lower() == "default" else name


def _effort_variable(value: object, what: str) -> str:
    return "auto" if plain_name(value) in ("auto", "unset") else values.effort(value, what)


def _model_settings(value: object, what: str) -> dict[str, dict[str, Any]]:
    """Each model's own values, by the names of the fields that they fill."""
    fields = {key: _SETTINGS[key] for key in ("effortLevel", "maxEffortLevel", "autoCompactWindow")}
    return {
        model: {
            name: clean(own[key], f"{what}.{model}.{key}")
            for key, (name, clean) in fields.items()
            if key in own
        }
        for model, own in inputs.convert(value, dict[str, dict[str, Any]], what).items()
    }


def _plugins(value: object, what: str) -> dict[str, bool]:
    return {name: bool(on) for name, on in inputs.convert(value, dict[str, bool | list[str]], what).items()}


def _clamped_window(value: object, what: str) -> int:
    return min(max(parse_tokens(value, what), SMALLEST_WINDOW), values.LARGEST_CLAUDE_WINDOW)


def _seconds(milliseconds: object, what: str) -> float:
    return inputs.whole_number(milliseconds, what) / 1000


def _retries(value: object, what: str) -> int:
    return min(inputs.whole_number(value, what, 0), MOST_RETRIES)


def _if_on(result: str) -> Callable[[object, str], str | None]:
    return lambda value, what: result if inputs.switch(value, what) else None


_Table = dict[str, tuple[str, Callable[[Any, str], Any]]]

_SETTINGS: _Table = {
    "model": ("model", _main_model),
    "effortLevel": ("effort", values.effort),
    "maxEffortLevel": ("max_effort", values.effort),
    "modelSettings": ("model_settings", _model_settings),
    "promptCacheTtl": ("cache_ttl", values.cache_ttl),
    "subagentPromptCacheTtl": ("subagent_cache_ttl", values.cache_ttl),
    "enabledPlugins": ("enabled_plugins", _plugins),
    "claudeMdExcludes": ("instruction_excludes", split_names),
    "autoCompactWindow": ("compact_window", values.claude_window),
    "availableModels": ("available_models", split_names),
    "permissions.defaultMode": ("permission_mode", values.mode),
    "permissions.allow": ("allow", _rules),
    "permissions.ask": ("ask", _restricting_rules),
    "permissions.deny": ("deny", _restricting_rules),
    "subagents.maxConcurrency": ("max_concurrency", inputs.whole_number),
    "subagents.disabledAgents": ("disabled_agents", split_names),
    "subagents.disabledProfiles": ("disabled_profiles", split_names),
}
# The only variables that are read. None can redirect a request, reach a key or run a command.
VARIABLES: _Table = {
    SUBAGENT_MODEL: (SUBAGENT_MODEL, values.model),
    FORCE: (FORCE, inputs.switch),
    WORKFLOW_MODEL: (WORKFLOW_MODEL, values.model),
    **{name: (name, values.model) for name in ALIAS_VARIABLES.values()},
    "ANTHROPIC_MODEL": ("model", _main_model),
    "CLAUDE_CODE_EFFORT_LEVEL": ("forced_effort", _effort_variable),
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW": ("forced_window", _clamped_window),
    "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": ("max_concurrency", inputs.whole_number),
    "CLAUDE_CODE_FORK_SUBAGENT": ("forks_enabled", inputs.switch),
    "CLAUDE_CODE_PROMPT_CACHE_TTL": ("cache_ttl", values.cache_ttl),
    "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL": ("subagent_cache_ttl", values.cache_ttl),
    "ENABLE_PROMPT_CACHING_1H": ("default_cache_ttl", _if_on("1h")),
    "FORCE_PROMPT_CACHING_5M": ("forced_cache_ttl", _if_on("5m")),
    "CLAUDE_CODE_MAX_RETRIES": ("max_retries", _retries),
    "CLAUDE_CODE_OVERLOADED_RETRY_BASE_DELAY_MS": ("retry_base_seconds", _seconds),
    "CLAUDE_CODE_OVERLOADED_RETRY_MAX_DELAY_MS": ("retry_max_seconds", _seconds),
    "CLAUDE_CODE_RETRY_WATCHDOG": ("retry_watchdog", inputs.switch),
}
# Going on without one of these would lift a restriction.
RESTRICTIONS = (
    *("deny", "ask", "permission_mode", "available_models"),
    *("disabled_agents", "disabled_profiles", "instruction_excludes"),
)
_GROUPS = ("permissions", "subagents", "env")
# Claude Code's keys that change what a run does or costs, and that the lab does not apply.
_WEIGHTY = (
    *("hooks", "mcpservers", "apikeyhelper", "awsauthrefresh", "awscredentialexport", "sandbox", "automode"),
    *("agent", "modeloverrides", "deniedmodels", "disablepromptcaching"),
)
_RESTRICTING_NAMES = (
    *("permissions", "deny", "ask", "defaultmode", "permissionmode", "subagents"),
    *("availablemodels", "disabledagents", "disabledprofiles"),
)
_RESTRICTING_WORD = re.compile(
    r"^(?:perms?|permission\w{0,5})$|den(?:y|ied)|disallow|forbid|block(?:ed|list|$)|blacklist|ignorepatterns"
)
_RULE_LIKE = re.compile(r"(?:Read|Edit|Write|Bash|Grep|Glob|Agent|Task)(?:\(.*)?", re.DOTALL)


def read_layers(data: object, where: str, scope: str, diagnostics: list[Diagnostic]) -> tuple[Layer, Layer]:
    """A settings mapping as two layers: its own keys, and its `env` block."""
    entries = list(_flatten(data, where))
    keys = [(key, value) for key, value in entries if not key.lower().startswith("env.")]
    env = [(key[4:], value) for key, value in entries if key.lower().startswith("env.")]
    return (
        Layer(where, scope, _read(keys, _SETTINGS, where, scope, diagnostics)),
        Layer(where, scope, _read(env, VARIABLES, where, scope, diagnostics)),
    )


def _flatten(data: object, where: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(data, Mapping):
        raise LabError(f'{where} must be a JSON object, such as {{"permissions": {{"deny": []}}}}.')
    for key, value in data.items():
        if plain_name(key) not in _GROUPS:
            yield str(key), value
        elif isinstance(value, Mapping):
            yield from ((f"{str(key).strip()}.{inner}", item) for inner, item in value.items())
        elif value:
            raise LabError(f"{where}: {key} must be a JSON object.")


def _read(
    entries: list[tuple[str, Any]], table: _Table, where: str, scope: str, diagnostics: list[Diagnostic]
) -> dict[str, Any]:
    spelled = {plain_name(key): key for key in table}
    # Where only the group is missing, as in {"deny": [...]}, the meaning is plain.
    spelled |= {plain_name(key.partition(".")[2]): key for key in table if "." in key}
    read: dict[str, Any] = {}
    unused = []
    for written, value in entries:
        key = spelled.get(plain_name(written))
        if key is None:
            if (table is _SETTINGS or not isinstance(value, str | int)) and _may_restrict(written, value):
                raise LabError(
                    f"{where}: {written[:80]!r} looks like a restriction, but it is not a key that we know."
                    + "".join(f" Did you mean {key!r}?" for key in _keys_like(written))
                )
            unused.append(written[:80])
            continue
        name, clean = table[key]
        if value is None or value == "":
            continue
        if name in read:
            raise LabError(f"{where}: {key} is given twice.")
        try:
            cleaned = clean(value, key)
        except LabError as error:
            if name in RESTRICTIONS or scope == "given":
                raise LabError(f"{where}: {error}") from None
            diagnostics.append(not_applied(where, f"{error} So {key} is ignored."))
            continue
        if (name, cleaned) == ("effort", "max") and scope != "given":
            diagnostics.append(not_applied(where, f"{key} cannot be max. Claude Code ignores it too."))
        elif cleaned is not None:
            read[name] = cleaned
        diagnostics += [client_warning(where, why) for why in _unlike_claude(written, key, value, cleaned)]
    diagnostics += _on_unused(unused, table, where)
    return read


def _may_restrict(key: str, value: object) -> bool:
    """Whether a key that we do not know may be a misspelt or misplaced restriction."""
    group, _, name = plain_name(key[:80]).rpartition(".")
    is_about_more = re.search("allow|mcp|director|^disable.*mode$|plugin|marketplace|models$", name)
    if not value or value is True or plain_name(key) in _WEIGHTY:
        return False
    if get_close_matches(name, _RESTRICTING_NAMES, n=1, cutoff=0.82 if len(name) > 5 else 0.74):
        return True
    if is_about_more and not name.startswith(("disallow", "notallow")):
        return False
    if _RESTRICTING_WORD.search(name) or (group == "permissions" and not get_close_matches(name, ["allow"])):
        return True
    if isinstance(value, Mapping):
        return any(_may_restrict(str(inner), item) for inner, item in value.items())
    return isinstance(value, list | tuple) and any(
        _may_restrict("", item) if isinstance(item, Mapping) else _RULE_LIKE.fullmatch(str(item))
        for item in value
        if not get_close_matches(name, ["allow"])
    )


def _keys_like(key: str) -> list[str]:
    return get_close_matches(key[:80], [*_SETTINGS, *_GROUPS], n=1)


def _unlike_claude(written: str, key: str, value: object, cleaned: Any) -> Iterator[str]:
    if written != key:
        yield f"{written!r} is read as {key!r} here. Claude Code and Veai need that spelling."
    if key == "autoCompactWindow" and isinstance(value, str):
        yield f"Claude Code ignores {key} as text. Write {cleaned}."
    if key.endswith("MAX_DELAY_MS") and cleaned > LONGEST_CLAUDE_DELAY_SECONDS:
        yield f"{key}={value} is honoured here. Claude Code ignores 600000 and keeps 32 s; 300000 works."
    if key.endswith(("COMPACT_WINDOW", "MAX_RETRIES")) and cleaned != parse_tokens(value, key):
        yield f"{key}={value} is out of range and counts as {cleaned}, here and in Claude Code."


def _on_unused(keys: list[str], table: _Table, where: str) -> Iterator[Diagnostic]:
    """Names only: the value of a variable may be a key."""
    weighty, others = [], []
    for number, key in enumerate(keys):
        if number < 200 and (meant := get_close_matches(key, table, n=1, cutoff=0.9)):
            yield client_warning(
                where, f"{key!r} is ignored, here and by Claude Code. Did you mean {meant[0]!r}?"
            )
        elif plain_name(key) in _WEIGHTY or key.startswith(("ANTHROPIC_", "permissions.", "subagents.")):
            weighty.append(key)
        else:
            others.append(key)
    if weighty:
        yield not_applied(where, f"Never run or applied by the lab: {', '.join(weighty)}.")
    if others:
        yield not_applied(where, f"Not used by the lab: {', '.join(others)}.", "note")
