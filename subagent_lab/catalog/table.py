"""Reading a price table, and laying one over another."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from ..errors import LabError, unknown
from ..inputs import convert, dollars, known_fields, one_of, parse_tokens, seconds
from .cache import CacheScheme
from .fields import Factor, Price
from .model import LongPrompt, Model
from .names import bare_id, find_id, is_claude
from .other_providers import listed_entry

_PRICES = ("input", "output", "read", "write_5m", "write_1h")
_COUNTS = ("context", "default_context", "max_output", "min_cache", "above", "min_tokens", "block_tokens")
_SECONDS = ("lifetime_seconds", "long_lifetime_seconds")
_DATES = ("released", "retired", "until")


class Modifiers(msgspec.Struct, frozen=True):
    batch: Factor
    us: Factor
    regional: Factor
    web_search_usd: Price


class BilledRefusals(msgspec.Struct, frozen=True):
    since: dt.date
    categories: tuple[str, ...]


class PriceTable(msgspec.Struct, frozen=True):
    date: dt.date
    aliases: dict[str, str]
    modifiers: Modifiers
    billed_refusals: BilledRefusals
    caches: dict[str, CacheScheme]
    models: dict[str, tuple[Model, ...]]  # each model's periods, oldest first

    def spellings(self) -> dict[str, str]:
        """Each bare spelling and its id. An undated name means the newest snapshot."""
        known = {re.sub(r"-\d{8}$", "", bare_id(model_id)): model_id for model_id in sorted(self.models)}
        known |= {bare_id(model_id): model_id for model_id in self.models}
        return known | {alias: find_id(name, known) for alias, name in self.aliases.items()}


def parse_date(value: object, what: str) -> dt.date:
    """A date with its year first. Any other order could be read two ways, so it is refused."""
    if isinstance(value, dt.datetime):
        return (value.astimezone(dt.UTC) if value.tzinfo else value).date()
    if isinstance(value, dt.date):
        return value
    match = re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))", str(value).strip())
    if not match:
        raise LabError(f"{what} must be a whole date, year first, such as 2026-10-07, not {value!r}.")
    try:
        return dt.date(*(int(part) for part in match.groups() if part))
    except ValueError:
        raise LabError(f"{what}: there is no such day as {value!r}, read as year, month, day.") from None


def parse_overrides(table: object, base: PriceTable, where: str, *, is_saved: bool = False) -> dict[str, Any]:
    """A typed price table as plain values, with each model under its id."""
    given = known_fields(table, PriceTable.__struct_fields__, where)
    overrides: dict[str, Any] = {
        name: known_fields(given.get(name) or {}, kind.__struct_fields__, f"{where}, {name}")
        for name, kind in (("modifiers", Modifiers), ("billed_refusals", BilledRefusals))
    }
    if "date" in given:
        overrides["date"] = parse_date(given["date"], f"{where}: date")
    for name, entry in _section(given, "caches", where):
        scheme = _entry(entry, f"{where}, {name}", CacheScheme.__struct_fields__[1:])
        overrides.setdefault("caches", {})[str(name)] = scheme
    ids = base.spellings()
    aliases = overrides["aliases"] = {}
    for alias, name in _section(given, "aliases", where):
        if not isinstance(name, str) or not name.strip():
            raise LabError(f"{where}: the alias {alias!r} must name a model, not {name!r}.")
        aliases[bare_id(str(alias))] = find_id(name, ids)
    ids |= aliases
    models = overrides["models"] = {}
    seen = set()
    for name, entry in _section(given, "models", where):
        model_id = find_id(str(name), ids)
        if bare_id(model_id) in seen:
            raise LabError(f"{where}: the model {model_id!r} is given twice.")
        seen.add(bare_id(model_id))
        entry = models[model_id] = _entry(entry, f"{where}, {name}")
        if "until" in entry:
            raise LabError(f"{where}, {name}: a price with the date `until` belongs under `earlier`.")
        if model_id in base.models:
            continue
        if not is_saved:
            entry = models[model_id] = _complete(model_id, entry)
        if not entry.keys() >= {"input", "output", "read"}:
            hint = unknown("model", name, [*base.aliases, *base.models])
            raise LabError(f"{where}, {name}: a new model needs input, output and read. {hint}")
    for alias, name in aliases.items():
        if name not in base.models and bare_id(name) not in seen and not listed_entry(name):
            raise LabError(
                f"{where}, alias {alias!r}: {unknown('model', name, [*base.aliases, *base.models, *models])}"
            )
    return overrides


def merge_table(base: Mapping[str, Any], overrides: Mapping[str, Any], where: str) -> PriceTable:
    """`overrides`, as `parse_overrides` gives them, laid over the built-in data."""
    entries = {model_id: _entry(entry, model_id) for model_id, entry in base["models"].items()}
    for model_id, entry in overrides.get("models", {}).items():
        entries[model_id] = _override(entries.get(model_id, {}), entry)
    sections = {
        name: base[name] | overrides.get(name, {}) for name in ("aliases", "modifiers", "billed_refusals")
    }
    own_caches = overrides.get("caches", {})
    sections["caches"] = {
        name: {"name": name, **base["caches"].get(name, {}), **own_caches.get(name, {})}
        for name in base["caches"] | own_caches
    }
    date = overrides.get("date", base["date"])
    table: PriceTable = convert({"date": date, "models": {}, **sections}, PriceTable, where)
    for model_id, entry in entries.items():
        table.models[model_id] = periods_of(model_id, entry, table.caches, f"{where}, {model_id}")
    return table


def _complete(model_id: str, entry: dict[str, Any]) -> dict[str, Any]:
    """A model that is not built in, with all that it takes from elsewhere, so that it can be saved."""
    is_explicit = is_claude(model_id) or entry.get("write_1h") is not None
    listed = listed_entry(model_id)
    whole = _override(listed, entry) if listed else entry
    return whole | {"cache": whole.get("cache") or ("anthropic" if is_explicit else "automatic")}


def _section(given: Mapping[str, Any], name: str, where: str) -> Iterable[tuple[Any, Any]]:
    section = given.get(name) or {}
    if not isinstance(section, Mapping):
        raise LabError(f"{where}: {name} must be a mapping from names.")
    return section.items()


def _entry(
    given: object, where: str, names: Iterable[str] = (*Model.__struct_fields__[1:], "earlier")
) -> Any:
    entry = known_fields(given, names, where)
    for key, value in entry.items():
        if value is None:
            continue
        if key in _COUNTS:
            entry[key] = parse_tokens(value, f"{where}: {key}")
        elif key in _SECONDS:
            entry[key] = round(seconds(value, f"{where}: {key}"))
        elif key in _DATES:
            entry[key] = parse_date(value, f"{where}: {key}")
        elif key in _PRICES:
            entry[key] = dollars(value, f"{where}: {key}")
        elif key == "long_prompt":
            entry[key] = _entry(value, f"{where}, long_prompt", LongPrompt.__struct_fields__)
        elif key == "earlier":
            entry[key] = [_entry(period, where) for period in (value if isinstance(value, list) else [value])]
    return entry


def _override(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A user's price holds on every date, and the write prices follow a new input price."""
    new = {"write_5m": None, "write_1h": None, **new} if "input" in new else new
    earlier = [{k: v for k, v in period.items() if k not in new} for period in old.get("earlier", ())]
    return {**old, "earlier": earlier, **new}


def periods_of(
    model_id: str, entry: dict[str, Any], caches: Mapping[str, CacheScheme], where: str
) -> tuple[Model, ...]:
    current = {"id": model_id, **entry, "until": None}
    earlier = current.pop("earlier", None) or []
    if not all(period.get("until") for period in earlier):
        raise LabError(f"{where}: each entry under earlier needs the date `until`.")
    changes: list[dict[str, Any]] = [*sorted(earlier, key=lambda period: period["until"]), {}]
    return tuple(_model(current | change, caches, where) for change in changes)


def _model(entry: dict[str, Any], caches: Mapping[str, CacheScheme], where: str) -> Model:
    """The built-in models name no scheme, and nor do the tables that earlier versions saved in ledgers."""
    try:
        cache = caches[one_of(entry.get("cache") or "anthropic", "cache", caches)]
    except LabError as error:
        raise LabError(f"{where}: {error}") from None
    model: Model = convert({"min_cache": cache.min_tokens, **entry, "cache": cache}, Model, where)
    return model
