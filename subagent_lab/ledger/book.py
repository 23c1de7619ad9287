"""A ledger's tables, each worked out once, when it is first needed."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..catalog import Catalog
from ..catalog.frames import cost_of_missing
from . import totals
from .carrying import Carrying, carrying
from .columns import RECORDED
from .misses import find_misses
from .table import Array, Facts, Table, conform
from .threads import Chain, Threads

Sources = Mapping[str, Facts | Callable[[], Facts]]


class Book:
    def __init__(self, sources: Sources, catalog: Catalog) -> None:
        self.catalog = catalog
        # A selection records its misses, since the requests that explain them may be left out.
        self.recorded = (*RECORDED, "misses") if "misses" in sources else RECORDED
        self._sources = dict(sources)
        self._facts: dict[str, Table] = {}

    def facts(self, name: str) -> Table:
        if name not in self._facts:
            source = self._sources.get(name) if name in self.recorded else self.misses
            if name in self._facts:  # another thread got there first, and has dropped the source
                return self._facts[name]
            self._facts[name] = conform(name, source() if callable(source) else source)
            self._sources.pop(name, None)
        return self._facts[name]

    @cached_property
    def requests(self) -> Table:
        return totals.priced_requests(self.facts("requests"), self.catalog)

    @cached_property
    def threads(self) -> Threads:
        return Threads(self.requests, self.facts("agents"))

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.threads, self.facts("compactions"))

    @cached_property
    def agents(self) -> Table:
        """In the order of `threads`."""
        return totals.agent_totals(self.facts("agents"), self.threads)

    @cached_property
    def sessions(self) -> Table:
        return totals.session_totals(self.facts("sessions"), self.agents, self.threads)

    @cached_property
    def compactions(self) -> Table:
        return totals.compaction_costs(self.facts("compactions"), self.threads)

    @property
    def retries(self) -> Table:
        return self.facts("retries")

    @cached_property
    def unlogged(self) -> Table:
        return totals.priced_unlogged(self.facts("unlogged"), self.threads, self.catalog)

    @cached_property
    def misses(self) -> Table:
        """With the column `request`, the row in `requests` of each."""
        misses = self._find_misses()
        missed = self.requests.take(misses["request"])
        return misses.plus(
            model=missed["model"], lost_usd=cost_of_missing(missed, misses["tokens"], self.catalog)
        )

    def _find_misses(self) -> Table:
        if "misses" not in self.recorded:
            return find_misses(self.chain, self.threads, self.agents, self.facts("sessions"))
        request = self.threads.request_near(self.facts("misses"))
        return self.facts("misses").plus(request=request).take(request >= 0)

    @cached_property
    def carrying(self) -> Carrying:
        return self.carried_by(np.ones(self.requests.size, bool))

    def carried_by(self, counted: Array) -> Carrying:
        return carrying(self.chain, self.threads, self.facts("tools"), counted)

    @cached_property
    def tools(self) -> Table:
        requests, dollars, _ = self.carrying
        return self.facts("tools").plus(carried_requests=requests, cost_usd=dollars)

    def __reduce__(self) -> tuple[Any, ...]:
        return Book, ({name: self.facts(name) for name in self.recorded}, self.catalog)
