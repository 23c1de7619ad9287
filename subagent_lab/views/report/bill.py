"""A ledger, with what several sections say of it."""

import datetime as dt
import re
from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from ...ledger import Ledger
from ...ledger.display import basis_with_dollars
from ...ledger.grouping import PERIODS
from ...simulation import nothing_to_replay
from ...text.words import (
    between,
    capital,
    distinct,
    format_usd,
    format_usd_column,
    format_usd_ranges,
    last_folder,
    percent,
)

_PATH = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]")


class Bill:
    def __init__(self, ledger: Ledger, zone: dt.tzinfo, has_labels: bool = False) -> None:
        self.ledger, self.zone, self.has_labels = ledger, zone, has_labels
        self.total_usd, self.has_unlogged = ledger.bill.total_usd, ledger.unlogged_usd > 0
        self.requests: int = ledger.tables.requests.size
        self.has_cost = ledger.cost_usd > 0
        self.why_not_replayed = nothing_to_replay(ledger)
        self.is_replayed = self.has_cost and not self.why_not_replayed
        self.has_clock = "emulated" not in ledger.basis  # the emulator's dates are virtual
        self.prices = f"at {ledger.catalog.source}"
        self.logged_basis = basis_with_dollars(ledger.tables)
        self.basis = f"{capital(self.logged_basis)}, {self.prices}."
        self._views: dict[tuple[str, ...], pd.DataFrame] = {}

    def by(self, *views: str) -> pd.DataFrame:
        """Periods are in the order of time, and other rows in that of the cost that a report shows."""
        if views not in self._views:
            rows = self.ledger.by(*views, tz=self.zone)
            if views[0] not in PERIODS:
                rows = rows.sort_values("total_usd", ascending=False, kind="stable")
            self._views[views] = rows[(rows["requests"] > 0) | (rows["unlogged_usd"] > 0)]
        return self._views[views]

    def names(self, view: str) -> dict[str, str]:
        """What the report calls each project, person or branch. A project goes by its last folder."""
        recorded = self.by(view)[view].tolist()
        shown = map(last_folder, recorded) if view == "project" else recorded
        return dict(zip(recorded, distinct(shown, f"no {view}"), strict=True))

    def column(self, amounts: Iterable[float]) -> list[str]:
        """Every table of a bill of ten dollars or more is in cents."""
        return format_usd_column(amounts, cents=self.total_usd >= 10)

    def ranges(self, lows: Iterable[float], highs: Iterable[float]) -> list[str]:
        return format_usd_ranges(lows, highs, cents=self.total_usd >= 10)

    def share(self, dollars: float) -> str:
        """Of the whole bill, logged and unlogged."""
        return percent(dollars / self.total_usd) if self.has_cost else ""

    def amount(self, dollars: float) -> str:
        share = self.share(dollars)
        return format_usd(dollars) + (f" ({share} of the bill)" if share else "")

    @cached_property
    def period(self) -> str:
        days = [day for day in self.by("day")["day"] if day]
        if not (days and self.has_clock):
            return ""
        return f"{between(days[0], days[-1]) or days[0]} ({self.zone})"


def path_models(ledger: Ledger) -> list[str]:
    """A local server may name its model by the file that holds it."""
    names = ledger.tables.requests["model"].unique().tolist()
    return sorted(filter(_PATH.match, names), key=len, reverse=True)
