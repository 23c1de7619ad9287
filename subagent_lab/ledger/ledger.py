"""The ledger: one frame a grain, whether the work was run, loaded or simulated."""

import hashlib
import html
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from ..catalog import Catalog, Prices
from ..units import format_usd
from . import totals
from .columns import RECORDED, conform

Facts = pd.DataFrame | Mapping[str, Any] | list[Any] | None


def hash_path(path: str) -> str:
    """What the ledger keeps of a file's path: enough to see that two agents read the same file."""
    return hashlib.blake2b(path.encode(errors="replace"), digest_size=8).hexdigest()


class Ledger:
    """What each request, agent and session cost. It holds no prompt or file text.

    `facts` maps a frame's name to its recorded columns or rows, or to a function that returns them when
    they are first needed. `notes` say what a reader should know, such as what was merged or assumed.
    """

    def __init__(
        self,
        facts: Mapping[str, Facts | Callable[[], Facts]] | None = None,
        *,
        prices: Prices = None,
        notes: Iterable[str] = (),
    ) -> None:
        self.catalog = Catalog.of(prices)
        self.notes = tuple(notes)
        self._sources = dict(facts or {})
        self._facts: dict[str, pd.DataFrame] = {}

    @classmethod
    def concat(cls, ledgers: Iterable["Ledger"]) -> "Ledger":
        """Ledgers of different sessions as one, at the first one's prices."""
        parts = list(ledgers) or [cls()]
        return cls(
            {name: lambda name=name: pd.concat([part.facts(name) for part in parts]) for name in RECORDED},
            prices=parts[0].catalog,
            notes=dict.fromkeys(note for part in parts for note in part.notes),
        )

    def facts(self, name: str) -> pd.DataFrame:
        """The recorded columns of a frame, without prices or totals."""
        if name not in self._facts:
            source = self._sources.get(name)
            self._facts[name] = conform(name, source() if callable(source) else source, derived=False)
            self._sources.pop(name, None)
        return self._facts[name]

    @cached_property
    def requests(self) -> pd.DataFrame:
        return conform("requests", totals.priced_requests(self.facts("requests"), self.catalog), derived=True)

    @cached_property
    def agents(self) -> pd.DataFrame:
        return conform("agents", totals.agent_totals(self.facts("agents"), self.requests), derived=True)

    @cached_property
    def sessions(self) -> pd.DataFrame:
        return conform("sessions", totals.session_totals(self.facts("sessions"), self.agents), derived=True)

    @cached_property
    def compactions(self) -> pd.DataFrame:
        rows = totals.compaction_costs(self.facts("compactions"), self.requests)
        return conform("compactions", rows, derived=True)

    @property
    def retries(self) -> pd.DataFrame:
        return self.facts("retries")

    @property
    def cost_usd(self) -> float:
        """The sum of the priced requests, or NaN if there are requests and none has a price."""
        return float(self.requests["cost_usd"].sum(min_count=1 if len(self.requests) else 0))

    @property
    def unpriced_requests(self) -> int:
        return int(self.requests["cost_usd"].isna().sum())

    @property
    def basis(self) -> str:
        """How the figures came about, such as "measured" or "emulated and estimated"."""
        return " and ".join(self.requests["basis"].value_counts().index) or "empty"

    def __repr__(self) -> str:
        unpriced = f", {self.unpriced_requests:,} unpriced" if self.unpriced_requests else ""
        return (
            f"<Ledger: {format_usd(self.cost_usd)} ({self.basis}, {self.catalog.source}), "
            f"{len(self.requests):,} requests{unpriced}>"
        )

    def _repr_html_(self) -> str:
        return html.escape(repr(self))

    def __getstate__(self) -> dict[str, Any]:
        facts = {name: self.facts(name) for name in RECORDED}
        return {"catalog": self.catalog, "notes": self.notes, "_sources": {}, "_facts": facts}
