"""What a project, dates and a session pick from a history, found without making a ledger of them."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...ledger import Ledger
from ...ledger.arrays import Array, index_in, ratio
from ...ledger.bill import Bill, bill_of
from ...ledger.days import Period
from ...ledger.display import basis_with_dollars
from ...ledger.labels import Labels
from ...simulation import Workload
from ...simulation.excerpts import part_of

Work = tuple[tuple[str, Any], ...]  # arguments of Workload.teaching, or of Ledger.select


class Part(NamedTuple):
    bill: Bill
    dollars: Array  # by session of the workload: logged and unlogged
    shares: Array  # likewise: how much of the session is in the part


class _Rows:
    """Requests or estimates, with their labels as numbers."""

    def __init__(self, ledger: Ledger, frame: str, sessions: Array) -> None:
        labels = Labels(ledger.tables, frame)
        self._time = labels["time"]
        self._codes = {name: labels[name].factorize() for name in ("project", "client", "session")}
        codes, names = self._codes["session"]
        self.session = index_in(names, sessions)[codes]  # -1 for one with nothing to replay
        self.dollars = np.nan_to_num(getattr(ledger.tables, frame)["cost_usd"])

    def values(self, name: str) -> list[str]:
        """Those with something to replay, the most expensive first."""
        codes, names = self._codes[name]
        has_work, dollars = (np.bincount(codes, weights) for weights in (self.session >= 0, self.dollars))
        return [names[n] for n in np.argsort(-dollars, kind="stable") if has_work[n] and names[n]]

    def marks(self, chosen: dict[str, Any]) -> Array:
        marks = _in_dates(self._time, chosen)
        for name in chosen.keys() & self._codes.keys():
            codes, names = self._codes[name]
            marks &= np.asarray(names == chosen[name])[codes]
        return marks


class History:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.workload = ledger, Workload.of(ledger)
        self.sessions, self.basis = self.workload.sessions, basis_with_dollars(ledger.tables)
        self._rows = [_Rows(ledger, frame, self.sessions["session"]) for frame in ("requests", "unlogged")]
        self.values = self._rows[0].values
        self._whole = self._by_session([np.ones(len(rows.session), bool) for rows in self._rows])
        self.part = lru_cache(8)(self._part)

    def _by_session(self, marks: list[Array]) -> tuple[Array, Array]:
        """Dollars, and requests."""
        size = self.sessions.size + 1
        sessions = [rows.session[chosen] + 1 for rows, chosen in zip(self._rows, marks, strict=True)]
        dollars = sum(
            np.bincount(session, rows.dollars[chosen], size)[1:]
            for session, rows, chosen in zip(sessions, self._rows, marks, strict=True)
        )
        return dollars, np.bincount(sessions[0], minlength=size)[1:]

    def _part(self, work: Work) -> Part:
        marks = [rows.marks(dict(work)) for rows in self._rows]
        dollars, requests = self._by_session(marks)
        shares = np.where(dollars > 0, ratio(dollars, self._whole[0]), ratio(requests, self._whole[1]))
        return Part(bill_of(self.ledger.tables, *marks), dollars, shares * (requests > 0))

    def provisional(self, work: Work) -> Workload:
        """A session that the selection cuts is replayed whole, and counts by the share of its bill."""
        shares = self.part(work).shares
        sessions = self.sessions["session"][shares > 0]
        untouched = {
            name: rows.take(_in_dates(rows["time"], dict(work)) & (index_in(rows["session"], sessions) >= 0))
            for name, rows in self.workload.untouched.items()
        }
        return part_of(self.workload, shares, untouched)


def _in_dates(times: Array, chosen: dict[str, Any]) -> Array:
    if "since" in chosen or "until" in chosen:
        return Period(chosen.get("since"), chosen.get("until"), None).holds(times)
    return np.ones(len(times), bool)
