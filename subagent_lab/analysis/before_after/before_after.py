"""Earlier and later work compared: what changed, what that saved, and whether the work stayed the same."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...errors import LabError
from ...inputs import one_of, several
from ...ledger import Ledger, time_zone
from ...ledger.arrays import index_in, take_or_blank
from ...ledger.days import Moment, Period, Zone, local, parse_moment
from ...ledger.display import basis_with_dollars
from ...policy import FIELDS
from ...simulation.assumptions import Assumed
from ...simulation.dtypes import NONE, Array
from ...text.words import count_of, list_of
from ..delegation.result import SAVING
from ..whatifs import recorded_ledger
from .changes import find_adoptions
from .checks import checks_of
from .dates import change_times
from .earlier import count_moves, earlier_setups, rare_values
from .result import BeforeAfter, settings_named
from .saving import Savings
from .setups import setups_of, unset_windows
from .side import Side


def before_after(
    before: Any,
    after: Any = None,
    *,
    at: Moment = None,
    fields: str | Iterable[str] | None = None,
    tz: Zone = None,
    assumptions: Assumed = None,
) -> BeforeAfter:
    """What changed between two ledgers or runs, and what that saved on the later work.

    Given one ledger, it compares the sessions that started before `at` with the rest. The date can also be
    the second argument. Without one, it takes the time at which the set-up changed most clearly. `fields`
    names the settings to judge, such as "cache_ttl"; the others stay as they were in the later work.

    A value counts as changed if more sessions use it than chance explains, among everyone or for one person
    or project, or if all sessions had one value before and all have another. A session is compared only with
    earlier ones of its own client. A value that was in use already is credited only with its rise. Sessions
    that stopped delegating cannot be replayed with subagents, so delegating is taken to change their cost by
    the same share as it did before.

    `checks` covers the sessions with a user prompt of one client: of those that changed, the one with the
    largest later bill. Its intervals are 99%, over sessions. It says "too little data" with fewer than five
    sessions on a side, or when an interval for a prompt runs from under half of the estimate to over twice
    it.
    """
    asked = _fields(fields)
    if after is not None and at is not None:
        raise LabError("Give either two ledgers, or one ledger and the date at which to split it.")
    if isinstance(after, str | dt.date):
        after, at = None, after
    if after is None:
        return _split(recorded_ledger(before), at, asked, tz, assumptions)
    earlier, later = Side(recorded_ledger(before), "earlier"), Side(recorded_ledger(after), "later")
    if later.ledger.catalog.overrides != earlier.ledger.catalog.overrides:  # a discount is no change of work
        earlier = Side(earlier.ledger.priced(later.ledger.catalog), "earlier")
    was, now = setups_of([earlier.workload_with_setups, later.workload_with_setups])
    unset = unset_windows([earlier.workload, later.workload])
    is_adopted = find_adoptions(was, now)
    setups = earlier_setups(was, now, is_adopted, _same_sessions(earlier, later), unset)
    savings = Savings(earlier, later, assumptions)
    changes = {field: pair for field, pair in setups.changes.items() if field in (asked or FIELDS)}
    moves = setups.moves[setups.moves["field"].isin(changes)]
    unjudged = tuple(field for field in setups.changes if field not in changes)
    whole = savings.of(setups.replays(FIELDS))  # the checks allow for every change, judged or not
    saving = savings.of(setups.replays(changes)) if unjudged else whole
    each = {
        field: (savings.of(setups.replays([field])) if len(changes) > 1 else saving).usd for field in changes
    }
    central, low, high = map(float, saving.usd)
    earlier_clients, clients = (
        Counter(side.ledger.tables.sessions["client"].tolist()) for side in (earlier, later)
    )
    client = _client_to_check(earlier, later, set(moves["client"]))
    rare = rare_values(was, now[~is_adopted], setups.moves, later.total_usd)
    return BeforeAfter(
        changes=changes,
        moves=count_moves(moves, clients, was),
        rare_values=rare[rare["field"].isin(asked or FIELDS)].reset_index(drop=True),
        saving_usd=central,
        saving_low_usd=low,
        saving_high_usd=high,
        by_field=pd.DataFrame(list(each.values()), pd.Index(list(each), name="field"), list(SAVING[:3])),
        matters_most=saving.matters_most,
        bill_usd=later.ledger.bill.total_usd,
        unlogged_usd=later.ledger.bill.unlogged_usd,
        adoption=_adoption(later, moves, np.where(np.isnan(central), np.nan, saving.session_usd)),
        checks=checks_of(earlier, later, whole, client),
        checked_client=client if len(earlier_clients | clients) > 1 else None,
        checked_usd=float(later.total_usd[later.clients == client].sum()),
        sessions=(earlier_clients.total(), clients.total()),
        basis=basis_with_dollars(later.ledger.tables),
        sessions_left_out=saving.left_out,
        sessions_no_longer_delegating=saving.from_earlier_work,
        sessions_on_new_clients=sum(count for name, count in clients.items() if name not in earlier_clients),
        fields=asked,
        unjudged_fields=unjudged,
    )


def _fields(given: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = [name.strip() for one in several(given) for name in str(one).split(",")]
    if not names:
        raise LabError("fields must name at least one setting, such as 'cache_ttl'.")
    return tuple(dict.fromkeys(one_of(name, "field", FIELDS) for name in names))


def _client_to_check(before: Side, after: Side, changed: set[str]) -> str:
    """Of the clients on both sides, the one with the largest later bill. One that changed comes first."""
    bills, earlier = pd.Series(after.total_usd).groupby(after.clients).sum(), set(before.clients)
    return str(max(bills.index, key=lambda name: (name in changed, name in earlier, bills[name])))


def _same_sessions(before: Side, after: Side) -> Array:
    """For each later session, the earlier one with its id and start, as in a simulation of a ledger."""
    same = index_in(after.sessions["session"], before.sessions["session"])
    return np.where(take_or_blank(before.sessions["started"], same) == after.sessions["started"], same, NONE)


def _adoption(later: Side, moves: pd.DataFrame, saving_usd: Array) -> pd.DataFrame:
    """It counts all the ledger's sessions, also those with only side calls, which no replay has."""
    tables = later.ledger.tables
    number = index_in(tables.sessions["session"], later.sessions["session"])
    by_field = {field: np.isin(number, own.tolist()) for field, own in moves.groupby("field")["session"]}
    rows = pd.DataFrame(
        {
            "person": tables.sessions["person"],
            "project": tables.project_of(tables.sessions["project"]),
            "sessions": 1,
            "adopted": np.isin(number, moves["session"].tolist()),
            **by_field,
            "bill_usd": later.bills(tables.sessions),
            "saving_usd": np.where(number == NONE, 0, saving_usd[number]),
        }
    )
    totals = rows.groupby(["person", "project"], as_index=False).sum(min_count=1)
    return totals.sort_values("bill_usd", ascending=False, kind="stable", ignore_index=True)


def _split(
    ledger: Ledger, at: Moment, fields: tuple[str, ...] | None, tz: Zone, assumptions: Assumed
) -> BeforeAfter:
    """Sessions stay whole, since a setting usually takes effect when one starts."""
    zone, sessions = time_zone(tz), ledger.tables.sessions
    history, others = Side(ledger, "recorded"), []
    started = sessions["started"].copy()
    started[index_in(history.sessions["session"], sessions["session"])] = history.sessions["started"]
    is_suggested = at is None
    if is_suggested:
        moments = [
            _shortest(time, history.sessions["started"], zone)
            for time in change_times(history, fields or FIELDS)
        ]
        if not moments:
            raise LabError(
                f"No date stands out: no clear change of {settings_named(fields)} shows over "
                f"{count_of(sessions.size, 'session')}. Give the date of your change (at=, or --at)."
            )
        at, *others = moments
    is_later = Period(parse_moment(at, "at"), None, zone).holds(started)
    if is_later.all() or not is_later.any():
        times = np.sort(history.sessions["started"])[[0, -1]]
        days = np.unique(local(times, zone).astype("datetime64[D]"))
        raise LabError(
            f"No session started {'before' if is_later.all() else 'on or after'} {at}, so there is nothing "
            f"to compare. The sessions started {'on' if len(days) == 1 else 'between'} {list_of(days)}."
        )
    sides = (ledger.select(session=sessions["session"][chosen].tolist()) for chosen in (~is_later, is_later))
    result = before_after(*sides, fields=fields, assumptions=assumptions)
    return replace(result, at=str(at), is_suggested=is_suggested, other_dates=tuple(sorted(others)))


def _shortest(time: np.datetime64, started: Array, zone: dt.tzinfo) -> str:
    """The day, or else the time, that splits the sessions where `time` does."""
    last_before, first_after = local(np.array([started[started < time].max(), time]), zone)
    unit = next(
        (unit for unit in ("D", "m", "s") if first_after.astype(f"datetime64[{unit}]") > last_before), "us"
    )
    return str(first_after.astype(f"datetime64[{unit}]")).replace("T", " ")
