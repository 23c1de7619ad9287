"""Looking models and rates up by any name, on any date."""

import datetime as dt
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import unknown
from ..files import PathLike, read_yaml
from .model import Model, Rates, Usage
from .names import bare_id, is_platform_spelling, is_regional
from .table import PriceTable, merged_table, parse_date

Prices: TypeAlias = "Catalog | PathLike | Mapping[str, Any] | None"
Day: TypeAlias = dt.date | str | None


class Catalog:
    """Models, aliases and dated prices. `Catalog.of(prices)` lays a user's table over the built-in one."""

    def __init__(self, table: PriceTable, source: str) -> None:
        self.source = source
        self.date = table.date
        self.aliases = table.aliases
        self.modifiers = table.modifiers
        self.billed_refusals = table.billed_refusals
        self._periods = table.models
        self.models = {model_id: periods[-1] for model_id, periods in table.models.items()}
        self.change_dates = sorted({m.until for periods in table.models.values() for m in periods if m.until})
        self._ids = table.spellings()

    @staticmethod
    def of(prices: Prices = None) -> "Catalog":
        if isinstance(prices, Catalog):
            return prices
        if prices is None:
            return _built_in()
        if isinstance(prices, Mapping):
            return Catalog(merged_table(_built_in_data(), prices, "prices"), "your price table")
        table = merged_table(_built_in_data(), read_yaml(prices), str(prices))
        return Catalog(table, f"your price table ({Path(prices).name})")

    def resolve(self, name: str) -> str:
        """The one id under which the ledger lists a model. An unknown name stays as written."""
        if name in self.models:
            return name
        bare = bare_id(name)
        return self._ids.get(bare) or self._ids.get(f"claude-{bare}") or name

    def api_id(self, name: str) -> str:
        """What to send as `model`: an alias resolved, a platform's own spelling untouched."""
        return name.removesuffix("[1m]") if is_platform_spelling(name) else self.resolve(name)

    def day(self, on: Day) -> dt.date:
        """A date as typed, or the catalog's own for None."""
        return self.date if on is None else parse_date(on, "A price date")

    def find(self, name: str, on: Day = None) -> Model | None:
        periods, day = self._periods.get(self.resolve(name), ()), self.day(on)
        return next((model for model in periods if model.until is None or day < model.until), None)

    def require(self, name: str, on: Day = None) -> Model:
        if model := self.find(name, on):
            return model
        close = re.search("claude|-", name)
        raise unknown("model", name, [*self.aliases, *(self.models if close else ())])

    def rates(
        self, name: str, on: Day = None, *, speed: str = "", geo: str = "", tier: str = ""
    ) -> Rates | None:
        """None where there is no price: an unknown model, or fast mode on a model that never had it."""
        model = self.find(name, on)
        if model is None or (speed == "fast" and model.fast is None):
            return None
        factor = model.fast if speed == "fast" and model.fast else 1.0
        if tier == "batch":
            factor *= self.modifiers.batch
        if (geo := "regional" if is_regional(name) else geo) in model.geo_premiums:
            factor *= self.modifiers.us if geo == "us" else self.modifiers.regional
        return model.rates(factor)

    def cost(self, name: str, usage: Usage, on: Day = None, **modifiers: str) -> float:
        """Dollars for one request, or NaN where there is no price."""
        rates = self.rates(name, on, **modifiers)
        return float("nan") if rates is None else float(rates.cost(usage))

    def __repr__(self) -> str:
        return f"<Catalog: {len(self.models)} models, {self.source} as of {self.date}>"


@cache
def _built_in_data() -> Any:
    return read_yaml(Path(__file__).with_name("models.yaml"))


@cache
def _built_in() -> Catalog:
    return Catalog(merged_table(_built_in_data(), {}, "models.yaml"), "API list prices")
