"""The work that advice is about: which dates, and each client's part of it."""

import datetime as dt
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...clients import profile_of
from ...errors import LabError
from ...ledger import Ledger, time_zone
from ...ledger.days import Moment, Zone, day_count, start_of_last_days
from ...simulation.workload import Workload, ledger_of
from ...text.words import format_usd

MONTH_DAYS = 30
STRAY_SHARE = 0.02
FEWEST_DAYS = 7  # from which to give dollars a month


class CoveredPeriod(NamedTuple):
    first: dt.date | None = None
    last: dt.date | None = None
    days: int = 0
    stray_days: int = 0  # at the start, which hold next to nothing and would thin out the monthly figures

    @property
    def months(self) -> float:
        """NaN if the work is too short to say what a month of it costs."""
        days = self.days - self.stray_days
        return days / MONTH_DAYS if days >= FEWEST_DAYS else math.nan

    @property
    def is_monthly(self) -> bool:
        return math.isfinite(self.months)

    def figure(self, dollars: float) -> str:
        """For a month, where the work is long enough. Cents are as exact as a simulation gets."""
        scaled = dollars / self.months if self.is_monthly else dollars
        sign = "-" if scaled < 0 else ""
        return f"{sign}${abs(scaled):,.2f}" if abs(scaled) >= 0.01 else format_usd(scaled)

    def amount(self, dollars: float) -> str:
        return f"{self.figure(dollars)} a month" if self.is_monthly else self.figure(dollars)


@dataclass
class Coverage:
    work: Workload | Ledger
    zone: dt.tzinfo = dt.UTC
    since: dt.date | None = None  # of the last days that were asked for, which may begin with idle ones
    share: float = 1.0  # of the history's logged cost

    @cached_property
    def period(self) -> CoveredPeriod:
        if self.ledger is None or not (dates := _dates(self.ledger, self.zone)):
            return CoveredPeriod()
        first, last = self.since or dates[0], dates[1]
        days, stray = (last - first).days + 1, (_start_of_most(self.ledger, self.zone) - first).days
        return CoveredPeriod(first, last, days, stray if stray > max(MONTH_DAYS, days / 2) else 0)

    @property
    def ledger(self) -> Ledger | None:
        return self.work if isinstance(self.work, Ledger) else None

    @property
    def sessions(self) -> int:
        if isinstance(self.work, Workload):
            return self.work.sessions.size
        return int((self.work.tables.sessions["requests"] > 0).sum())

    @property
    def synthetic_notes(self) -> list[str]:
        return [note for note in self.work.notes if "synthetic" in note[:12].lower()]

    def by_client(self) -> dict[str, "Coverage"]:
        """The most expensive first, and the lab's runs last. A setting reaches only its own client."""
        if isinstance(self.work, Workload):
            clients = self.work.clients.profiles
            if len(clients) > 1 and (own := [one.title for one in clients if not one.takes_policy]):
                raise LabError(f"This workload mixes {own[0]} with another client. Advise on each alone.")
            return {clients[0].name: self}
        sessions = self.work.sessions[self.work.sessions["requests"] > 0]
        groups = sorted(
            sessions.groupby("client"),
            key=lambda one: (profile_of(str(one[0])).takes_policy, -one[1]["cost_usd"].sum()),
        )
        if len(groups) == 1:
            return {str(groups[0][0]): self}
        return {
            str(name): replace(self, work=self.work.select(session=own["session"])) for name, own in groups
        }


def coverage_of(source: Any, days: int | str | None, since: Moment, until: Moment, tz: Zone) -> Coverage:
    count, has_dates = day_count(days, "days"), since is not None or until is not None
    if isinstance(source, Workload):
        if has_dates:
            raise LabError(
                "A workload is advised on as a whole. Choose dates on the ledger that it came from."
            )
        return Coverage(source)
    whole, zone = ledger_of(source), time_zone(tz)
    if not whole.tables.requests.size:
        raise LabError("There is no request to advise on.")
    if not (dates := _dates(whole, zone)):
        return Coverage(whole)
    ledger = whole.select(since=since, until=until, tz=zone) if has_dates else whole
    if not _dates(ledger, zone):
        raise LabError(f"No request falls on these dates. The history runs from {dates[0]} to {dates[1]}.")
    first = start_of_last_days(ledger.tables.requests["time"], count, zone) if since is None else None
    if first:
        ledger = ledger.select(since=first, tz=zone)
    return Coverage(ledger, zone, first, ledger.cost_usd / (whole.cost_usd or math.nan))


def _start_of_most(ledger: Ledger, zone: dt.tzinfo) -> dt.date:
    """The day before which the work holds at most `STRAY_SHARE` of the cost."""
    requests = ledger.requests[["time", "cost_usd"]].dropna(subset="time").sort_values("time")
    spent = requests["cost_usd"].fillna(0).cumsum()
    time: pd.Timestamp = requests["time"].iloc[int(np.argmax(spent > STRAY_SHARE * spent.iloc[-1]))]
    return time.tz_convert(zone).date()


def _dates(ledger: Ledger, zone: dt.tzinfo) -> tuple[dt.date, dt.date] | None:
    times = pd.DatetimeIndex(ledger.tables.requests["time"], tz="UTC").dropna()
    return (times.min().tz_convert(zone).date(), times.max().tz_convert(zone).date()) if len(times) else None
