"""Which model, at which prices, takes each step under a policy."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..catalog import CacheScheme, Catalog, Model
from ..errors import LabError
from ..ledger import MAIN
from ..policy import Policy
from .assumptions import Values
from .dtypes import MAX_READ_SHARES, MODEL, Array
from .model_steps import step_factors
from .workload_columns import LARGEST_WINDOW, ModelSlot
from .workload_tables import WorkloadTables

INHERIT = "inherit"


class PricedModel(NamedTuple):
    model: str
    speed: str
    geo: str
    tier: str
    day: dt.date | None
    recorded: bool  # the step really ran on this model


class ModelAssignment:
    """`day` is the date of the prices, or None for each step's own."""

    def __init__(self, workload: WorkloadTables, catalog: Catalog, day: dt.date | None) -> None:
        self._slots, self._catalog, self._day = workload.slots, catalog, day
        self.main_slots = np.array([slot.role == MAIN for slot in self._slots])
        peaks = np.zeros(len(self._slots))
        np.maximum.at(peaks, workload.steps["slot"], workload.steps["prompt"])
        self._peaks = {self._slots[slot].model: peaks[slot] for slot in np.argsort(peaks)}
        self._indexes: dict[PricedModel, int] = {}
        self._known: dict[tuple[str | None, str], list[int]] = {}
        self._named: dict[str, str] = {}
        self._caches: dict[tuple[str, bool], int] = {}
        self._models = np.zeros(0, MODEL)
        self._recorded = workload.recorded_models
        # Beside priced work, work without a price keeps its model. Else a saving could not be told.
        unpriced = {name for name in self._recorded if catalog.find(name) is None}
        self._fixed = unpriced if len(unpriced) < len(self._recorded) else set()

    @property
    def priced_models(self) -> list[PricedModel]:
        return list(self._indexes)

    def rows(self, policies: Sequence[Policy]) -> Array:
        """For each policy and slot, its row in `models`."""
        return np.array([self._assign(policy) for policy in policies], np.uint32)

    def _assign(self, policy: Policy) -> list[int]:
        key = (policy.model, str(policy.subagent_model))
        if key not in self._known:
            for name in _names(policy):
                self._named[name] = self._catalog.require(name, self._day).id
            models = (self._priced_model(slot, policy) for slot in self._slots)
            self._known[key] = [self._indexes.setdefault(priced, len(self._indexes)) for priced in models]
        return self._known[key]

    def models(self, values: Values) -> Array:
        """The kernel's record of every model that has been assigned so far."""
        if len(self._models) < len(self._indexes):
            self._models = np.zeros(len(self._indexes), MODEL)
            for priced, index in self._indexes.items():
                self._fill(self._models[index], priced)
        models = self._models.copy()
        models["scale"] **= values.tokenizer
        return models

    def step_factors(self, values: Values) -> Array:
        """By a step's recorded model, and the row in `models` of the one that takes it."""
        names = tuple(priced.model for priced in self._indexes)
        return step_factors(tuple(self._recorded), names, self._catalog, values.steps)

    def _fill(self, record: Any, priced: PricedModel) -> None:
        name, speed, geo, tier, day, recorded = priced
        model, scheme = self._catalog.find(name, day), self._catalog.cache(name, day)
        rates = self._catalog.rates(name, day, speed=speed, geo=geo, tier=tier)
        record["index"], record["recorded"] = self._indexes[priced], recorded
        record["rates"], record["unpriced"] = rates or 0, rates is None
        record["scale"] = model.tokenizer if model else 1
        record["min_cache"] = model.min_cache if model else 0
        record["context"] = self._context(model) if model else math.inf
        record["cache"] = self._caches.setdefault((name, speed == "fast"), len(self._caches))
        record["identity"] = [*self._recorded, name].index(name)
        record["automatic"] = scheme.automatic or model is None
        record["bills_writes"] = scheme.bills_writes or bool(rates and rates.write_5m != rates.input)
        _fill_cache(record, scheme)

    def _context(self, model: Model) -> float:
        """A model that has since lost its long context keeps it, if the work was seen to use it."""
        seen = self._peaks.get(model.id, 0)
        return model.context if seen <= model.context else max(seen, LARGEST_WINDOW)

    def retirement_note(self, policy: Policy) -> str:
        """A sentence if the policy names a model that can no longer be used, else ""."""
        for name in _names(policy):
            model = self._catalog.require(self._named[name])
            if self._day and model.is_retired(self._day):
                return (
                    f"{model.id} was retired on {model.retired}. Set prices_on to an earlier date to try it."
                )
        return ""

    def _priced_model(self, slot: ModelSlot, policy: Policy) -> PricedModel:
        own = None if slot.role == MAIN else policy.subagent_model_for(slot.role)
        if slot.model in self._fixed:
            model = slot.model
        elif own and own.lower() == INHERIT:
            model = self._named[policy.model] if policy.model else slot.main_model or slot.model
        else:
            name = own or (policy.model if slot.follows_main and not slot.own_model else None)
            model = self._named[name] if name else slot.own_model or slot.model
        recorded, day = model == slot.model, self._day or slot.priced_on
        speed = slot.speed if recorded or self._catalog.rates(model, day, speed=slot.speed) else ""
        return PricedModel(model, speed, slot.geo, slot.tier, day, recorded)


def _fill_cache(record: Any, scheme: CacheScheme) -> None:
    """An entry lives for as long as any share of it is read."""
    shares = sorted(scheme.read_shares) or [(scheme.lifetime_seconds, 1.0)]
    if len(shares) > MAX_READ_SHARES:
        raise LabError(f"The cache {scheme.name} has more than {MAX_READ_SHARES} read_shares.")
    record["lifetime"], record["block"] = shares[-1][0], scheme.block_tokens
    record["long_lifetime"] = max(scheme.long_lifetime_seconds or 0, record["lifetime"])
    record["share_seconds"][: len(shares)], record["shares"][: len(shares)] = zip(*shares, strict=True)
    record["share_seconds"][len(shares) - 1] = math.inf


def _names(policy: Policy) -> list[str]:
    named = policy.subagent_model
    names = list(named.values()) if isinstance(named, Mapping) else [named]
    return [name for name in (policy.model, *(one for one in names if str(one).lower() != INHERIT)) if name]
