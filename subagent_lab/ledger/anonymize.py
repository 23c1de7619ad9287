"""A ledger that can be shared: names and ids become numbers, and the figures stay."""

import hashlib
from collections import Counter
from typing import Any

import numpy as np

from ..catalog import OWN_PRICES, Catalog
from ..clients import PROFILES
from ..policy import is_reviewer
from .arrays import Columns, concat, index_in, text, where
from .columns import FRAMES, MAIN, TEXT
from .tables import LedgerTables
from .totals import under_catalog_ids
from .triggers import TOOL_SUFFIX

_ROLES = "main fork workflow unknown read-only-stretch"  # the ledger's own, beside each client's
_POLICIES = "baseline inline fork independent"

# What each text column is renamed as. Columns that share a name share their numbers, so joins still hold.
_RENAMED = {
    "session": "session",
    "agent": "agent",
    "parent": "agent",
    "message_id": "message",
    "spawned_by": "message",
    "person": "person",
    "project": "project",
    "branch": "branch",
    "policy": "policy",
    "role": "role",
    "name": "tool",
    "path_hash": "file",
    "command_hash": "command",
    "model": "model",
    "model_asked": "model",
    "subtask_role": "role",
    "subtask_model": "model",
}
_SORTED = ("session", "agent", "message")  # ids may break ties in time, so their order is kept
_MARKED = ("session", "message", "person", "project", "file", "command")  # kept apart when ledgers are pooled
# Columns that hold only the words of the API or of the lab. Any other text column is blanked.
_KEPT = (
    "kind purpose basis stop_reason refusal miss_diagnosis speed geo service_tier status client "
    "client_version trigger error reason cause diagnosis source what"
)


def anonymize(tables: LedgerTables) -> tuple[dict[str, Columns], Catalog]:
    recorded = {name: Columns(tables.recorded(name)) for name in tables.recorded_names}
    for name in ("requests", "unlogged"):
        recorded[name] = under_catalog_ids(recorded[name], tables.catalog)
    built_in = Catalog.of()
    of_clients = [name for profile in PROFILES.values() for name in profile.public_names]
    public = {
        "agent": [MAIN],
        "role": [*_ROLES.split(), *of_clients],
        "tool": of_clients,
        "policy": _POLICIES.split(),
        "model": [*built_in.models, *built_in.aliases, "inherit"],
    }
    places: dict[str, list[tuple[Columns, str]]] = {}
    for name, table in recorded.items():
        for column in FRAMES[name]:
            if column.dtype == TEXT and not column.derived and column.name not in _KEPT.split():
                places.setdefault(_RENAMED.get(column.name, ""), []).append((table, column.name))
    models = concat([table[name] for table, name in places["model"]]).unique().tolist()
    public["model"] += filter(Catalog.is_public, models)
    for table, name in places.pop(""):
        table[name] = text([""] * table.size)
    ids = "".join(tables.recorded("requests").key("session", "message_id").tolist())
    mark = hashlib.blake2b(ids.encode(), digest_size=4).hexdigest()
    renamed = {
        noun: _rename(
            columns, f"{noun}-{mark}" if noun in _MARKED else noun, public.get(noun, []), noun in _SORTED
        )
        for noun, columns in places.items()
    }
    _keep_projects(recorded, renamed["project"], tables.projects)
    if "misses" in recorded:  # a trigger can name a tool
        triggers = recorded["misses"]["trigger"]
        is_private = np.array(
            [
                each.endswith(TOOL_SUFFIX) and each.removesuffix(TOOL_SUFFIX) not in of_clients
                for each in triggers.tolist()
            ],
            bool,
        )
        recorded["misses"]["trigger"] = where(is_private, "tool" + TOOL_SUFFIX, triggers)
    return recorded, _catalog(tables.catalog, renamed["model"])


def _keep_projects(recorded: dict[str, Columns], folders: dict[str, str], projects: dict[str, str]) -> None:
    """Folders stay apart, and those of one project end in one name."""
    names, sizes = dict[str, str](), Counter(projects.values())
    joined = {
        new: f"{new}/{names.setdefault(projects[old], new)}"
        for old, new in folders.items()
        if sizes[projects[old]] > 1
    }
    for table in (recorded["requests"], recorded["sessions"]):
        codes, distinct = table["project"].factorize()
        table["project"] = text([joined.get(folder, folder) for folder in distinct.tolist()])[codes]


def _rename(
    places: list[tuple[Columns, str]], noun: str, public: list[str], keep_order: bool
) -> dict[str, str]:
    old = concat([table[name] for table, name in places]).unique()
    old = old[old.argsort()] if keep_order else old
    private = old[index_in(old, text(["", *public])) < 0]
    numbered = [f"{noun}-{number:0{len(str(len(private)))}}" for number in range(1, len(private) + 1)]
    if noun == "role":
        numbered = list(map(_with_traits_of_role, private, numbered))
    old, new = concat([private, old]), concat([text(numbered), old])
    codes = index_in(concat([table[name] for table, name in places]), old)
    for table, name in places:
        table[name], codes = new[codes[: table.size]], codes[table.size :]
    return dict(zip(private.tolist(), numbered, strict=True))


def _with_traits_of_role(role: str, new: str) -> str:
    """Advice must still know a plugin's agent and a reviewer."""
    if ":" in role:
        new = f"plugin:{new}"
    return f"{new}-reviewer" if is_reviewer(role) else new


def _catalog(catalog: Catalog, models: dict[str, str]) -> Catalog:
    """The same prices, without the names of the user's own models and aliases."""
    if not catalog.overrides:
        return catalog
    built_in = Catalog.of()
    names = {model: model for model in catalog.overrides["models"] if Catalog.is_public(model)}
    names |= {model: model for model in built_in.models} | models
    overrides: dict[str, Any] = dict(catalog.overrides)
    overrides["models"] = {
        names[model]: entry for model, entry in overrides["models"].items() if model in names
    }
    overrides["aliases"] = {
        alias: names[model]
        for alias in built_in.aliases.keys() & overrides["aliases"].keys()
        if (model := catalog.resolve(alias)) in names
    }
    return Catalog(overrides, OWN_PRICES)
