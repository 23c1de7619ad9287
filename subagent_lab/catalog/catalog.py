"""Looking models and rates up by any name, on any date."""

import datetime as dt
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import LabError, unknown
from ..files import read_yaml
from ..paths import PathLike
from .cache import CacheScheme
from .model import Model, Rates, Usage
from .names import find_id, is_platform_spelling, is_regional
from .other_providers import is_published_name, listed_entry
from .table import merge_table, parse_date, parse_overrides, periods_of

Prices: TypeAlias = "Catalog | PathLike | Mapping[str, Any] | None"
Day: TypeAlias = dt.date | str | None

OWN_PRICES = "your price table"


class Catalog:
    """Models, aliases and dated prices. `Catalog.of(prices)` lays a user's table over the built-in one."""

    def __init__(self, overrides: Mapping[str, Any], source: str, where: str = "prices") -> None:
        table = merge_table(_built_in_data(), overrides, where)
        self.table = table
        self.overrides = overrides  # what a user laid over the built-in table
        self.source = source
        self.date = table.date
        self.aliases = table.aliases
        self.caches = table.caches
        self.modifiers = table.modifiers
        self.billed_refusals = table.billed_refusals
        self.models = {model_id: periods[-1] for model_id, periods in table.models.items()}
        self.change_dates = sorted({m.until for periods in table.models.values() for m in periods if m.until})
        self._ids = table.spellings()
        self._others: dict[str, tuple[Model, ...]] = {}

    @staticmethod
    def of(prices: Prices = None) -> "Catalog":
        if isinstance(prices, Catalog):
            return prices
        if prices is None:
            return _built_in_catalog()
        if isinstance(prices, Mapping):
            return Catalog(parse_overrides(prices, _built_in_catalog().table, "prices"), OWN_PRICES)
        if not isinstance(prices, str | os.PathLike):
            raise LabError(f"prices must be a file or a mapping, not {type(prices).__name__}.")
        overrides = parse_overrides(read_yaml(prices), _built_in_catalog().table, str(prices))
        return Catalog(overrides, f"{OWN_PRICES} ({Path(prices).name})", str(prices))

    @staticmethod
    def from_saved(table: Mapping[str, Any], source: str) -> "Catalog":
        """The `overrides` that a file kept. Before models named a cache scheme, all had Anthropic's."""
        return Catalog(parse_overrides(table, _built_in_catalog().table, "prices", is_saved=True), source)

    def resolve(self, name: str) -> str:
        """The one id under which the ledger lists a model. An unknown name stays as written."""
        return name if name in self.models else find_id(name, self._ids)

    @staticmethod
    def is_public(name: str) -> bool:
        """Whether a model's name is one that its provider published, and so is safe to share."""
        return name in _built_in_catalog().models or is_published_name(name)

    def api_id(self, name: str) -> str:
        """What to send as `model`: an alias resolved, a platform's own spelling untouched."""
        return re.sub(r"(?i)\[1m]$", "", name.strip()) if is_platform_spelling(name) else self.resolve(name)

    def day(self, on: Day) -> dt.date:
        """A date as typed, or the catalog's own for None."""
        return self.date if on is None else parse_date(on, "A price date")

    def find(self, name: str, on: Day = None) -> Model | None:
        day = self.day(on)
        return next((one for one in self._periods(name) if one.until is None or day < one.until), None)

    def cache(self, name: str, on: Day = None) -> CacheScheme:
        """How a model's prompt cache works. An unknown model is taken to have Anthropic's."""
        model = self.find(name, on)
        return model.cache if model else self.caches["anthropic"]

    def price_changes(self, names: Iterable[str]) -> list[dt.date]:
        """The days on which a price changed, of a model in the table or of one of these, in order."""
        days = {one.until for name in names for one in self._periods(name) if one.until}
        return sorted(days.union(self.change_dates))

    def require(self, name: str, on: Day = None) -> Model:
        if model := self.find(name, on):
            return model
        close = re.search("claude|-", name)
        raise unknown("model", name, [*self.aliases, *(self.models if close else ())])

    def rates(
        self, name: str, on: Day = None, *, speed: str = "", geo: str = "", tier: str = ""
    ) -> Rates | None:
        """None where there is no price: an unknown model, or a speed or tier that the model has none for."""
        model = self.find(name, on)
        if model is None or (factor := model.service_factor(speed, tier, self.modifiers.batch)) is None:
            return None
        if (geo := "regional" if is_regional(name) else geo) in model.geo_premiums:
            factor *= self.modifiers.us if geo == "us" else self.modifiers.regional
        return model.rates(factor)

    def cost(self, name: str, usage: Usage, on: Day = None, **modifiers: str) -> float:
        """Dollars for one request, or NaN where there is no price."""
        rates = self.rates(name, on, **modifiers)
        return float("nan") if rates is None else float(rates.cost(usage))

    def bills(self, refusal: str, on: Day = None) -> bool:
        """Whether a request is billed, given the category of its refusal before any output, or ""."""
        billed = self.billed_refusals
        return not refusal or (refusal in billed.categories and self.day(on) >= billed.since)

    def _periods(self, name: str) -> tuple[Model, ...]:
        """The user's table comes first, then the built-in one, then other providers' list prices."""
        model_id = self.resolve(name)
        if model_id in self.table.models:
            return self.table.models[model_id]
        model_id = model_id.strip().lower()
        if model_id not in self._others and (entry := listed_entry(model_id)):
            self._others[model_id] = periods_of(model_id, entry, self.caches, model_id)
        return self._others.get(model_id, ())

    def __repr__(self) -> str:
        return f"<Catalog: {len(self.models)} models, {self.source} as of {self.date}>"


@cache
def _built_in_data() -> Any:
    return read_yaml(Path(__file__).with_name("models.yaml"))


@cache
def _built_in_catalog() -> Catalog:
    return Catalog({}, "API list prices")
