"""What each later session would have run with, had nothing changed.

A value that was already in use is credited only with its rise. So a session is shared out between its own
value and those that became less common, which gives the later work the earlier mix of set-ups.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...policy import DEFAULT_WINDOW, FIELDS, Policy
from ...simulation.dtypes import Array
from ...simulation.model_assignment import INHERIT
from .changes import SETTING
from .setups import ANY_ROLE, UNSEEN_FIELDS

SHARES = 20  # each session is shared out in this many equal parts
FEWEST_IN_PROJECT = 3  # earlier sessions, for a project to be compared with itself
NEARLY_ALL = 0.9
_BY_ROLE = ("strategy", "subagent_model")

MOVE = ["session", "client", "field", "role", "before", "after", "requests"]

Setting = tuple[str, str]  # a field and a role
Mixes = dict[tuple[Any, ...], dict[Any, float]]  # each value's share of the requests


class Part(NamedTuple):
    """A share of a later session, and the earlier values that it would have had."""

    session: int
    share: float
    moved: dict[Setting, Any]
    causes: dict[Setting, str]  # the field whose change each difference belongs to
    window: Any


class Replay(NamedTuple):
    """A share of a later session, and the policy that puts its earlier values back."""

    session: int
    policy: Policy
    share: float


class EarlierSetups(NamedTuple):
    parts: list[Part]
    changes: dict[str, tuple[Any, Any]]
    moves: pd.DataFrame  # MOVE, for each later session and setting that changed

    def replays(self, fields: Collection[str]) -> list[Replay]:
        """What undoes the changes of these fields. Equal policies are one object, to be replayed together."""
        numbers: dict[Policy, int] = {}

        @cache
        def number_of(moved: tuple[tuple[Setting, Any], ...], window: Any) -> int:
            return numbers.setdefault(_policy(moved, window), len(numbers))

        shares: dict[tuple[int, int], float] = defaultdict(float)
        for part in self.parts:
            if moved := tuple(item for item in part.moved.items() if part.causes[item[0]] in fields):
                shares[part.session, number_of(moved, part.window)] += part.share
        policies = list(numbers)
        return [Replay(session, policies[number], share) for (session, number), share in shares.items()]


def earlier_setups(
    before: pd.DataFrame,
    after: pd.DataFrame,
    is_adopted: Array,
    same_session: Array,
    unset_windows: set[float],
) -> EarlierSetups:
    """`same_session` has, for each later session, the earlier one that it is a replay of, or -1.

    `unset_windows` are those that a session has when nobody chose one.
    """
    was, now = _mixes(before, FEWEST_IN_PROJECT), _mixes(after)
    keys = zip(before["session"], before["field"], before["role"], strict=True)
    own = dict(zip(keys, before["value"], strict=True))
    share_out = cache(partial(_share_out, was, now))
    parts, moves = [], []
    for session, rows in _by_session(after, is_adopted).items():
        values, shared_out = {(row.field, row.role): row.value for row in rows}, {}
        for row in rows:
            if same_session[session] >= 0:
                if row.may_change and (key := (same_session[session], row.field, row.role)) in own:
                    shared_out[row.field, row.role] = [own[key]] * SHARES
            elif row.is_adopted:
                shared_out[row.field, row.role] = share_out(
                    row.client, row.field, row.role, row.person, row.project, row.value
                )
        requests = {(row.field, row.role): row.requests for row in rows}
        for drawn, count in Counter(zip(*shared_out.values(), strict=True)).items():
            moved = _resolve(dict(zip(shared_out, drawn, strict=True)), values)
            causes = {key: _cause(key, moved, values, unset_windows) for key in moved}
            moves += [
                (session, rows[0].client, *key, value, values[key], count * requests[key])
                for key, value in moved.items()
                if causes[key] == key[0]
            ]
            window = values.get(("compact_window", ANY_ROLE))
            parts.append(Part(session, count / SHARES, moved, causes, window))
    frame = pd.DataFrame(moves, columns=MOVE, dtype=object)
    return EarlierSetups(parts, _changes(frame, after), frame)


def _by_session(after: pd.DataFrame, is_adopted: Array) -> dict[int, list[Any]]:
    sessions = defaultdict(list)
    may_change = after["field"].isin(after.loc[is_adopted, "field"])
    for row in after.assign(is_adopted=is_adopted, may_change=may_change).itertuples():
        sessions[row.session].append(row)
    return sessions  # type: ignore[return-value]


def _mixes(setups: pd.DataFrame, fewest: int = 0) -> Mixes:
    """By setting, person and project, where None stands for all. A project needs `fewest` sessions."""
    totals: dict[tuple[Any, ...], Counter[Any]] = defaultdict(Counter)
    sessions = Counter[tuple[Any, ...]]()
    columns = [*SETTING, "person", "project", "value", "requests"]
    for *setting, person, project, value, requests in setups[columns].to_numpy(object):
        for who in ((person, project), (person, None), (None, None)):
            totals[*setting, *who][value] += requests
            sessions[*setting, *who] += 1
    return {
        key: {value: count / mix.total() for value, count in mix.items()}
        for key, mix in totals.items()
        if key[-1] is None or sessions[key] >= fewest
    }


def _share_out(
    was: Mixes, now: Mixes, client: str, field: str, role: str, person: str, project: str, later: Any
) -> list[Any]:
    """The earlier value of each part, from the closest earlier work: its project, its person or everyone."""
    groups = (person, project), (person, None), (None, None)
    keys = [(client, field, name, *who) for name in (role, ANY_ROLE) for who in groups]
    key = next(key for key in keys if key in was)
    old, new = was[key], now[keys[0] if key == keys[0] else keys[1]]
    fallen = {value: share - new.get(value, 0) for value, share in old.items() if share > new.get(value, 0)}
    rise = max(1 - old.get(later, 0) / new[later], 0)  # the share of its use that is new
    values = sorted(fallen, key=lambda value: -fallen[value])
    bounds = np.cumsum([rise * fallen[value] / sum(fallen.values()) for value in values])
    return [[*values, later][n] for n in np.searchsorted(bounds, (np.arange(SHARES) + 0.5) / SHARES)]


def _resolve(drawn: dict[Setting, Any], values: dict[Setting, Any]) -> dict[Setting, Any]:
    """The settings that differ. A strategy moves for the whole session if it can, and a model by role."""
    moved = {key: value for key, value in drawn.items() if value != values[key]}
    whole = ("strategy", ANY_ROLE) in moved
    return {
        (field, role): value
        for (field, role), value in moved.items()
        if (field, role) != ("subagent_model", ANY_ROLE)
        and not (field == "strategy" and whole and role != ANY_ROLE)
    }


def _cause(
    setting: Setting, moved: dict[Setting, Any], values: dict[Setting, Any], unset_windows: set[float]
) -> str:
    """The field that a difference belongs to. One that comes with another is no change of its own."""
    (field, role), old, new = setting, moved[setting], values[setting]
    main = values.get(("model", ANY_ROLE))
    was_main = moved.get(("model", ANY_ROLE), main)
    if field == "compact_window":
        return "model" if was_main != main and {old, new} <= unset_windows else field
    if field != "subagent_model":
        return field
    is_same_model = (was_main if old == INHERIT else old) == (main if new == INHERIT else new)
    if values["strategy", role] != "independent":
        return "strategy"
    return "model" if is_same_model else field


def _policy(moved: tuple[tuple[Setting, Any], ...], window: Any) -> Policy:
    fields: dict[str, Any] = {}
    for (field, role), value in moved:
        if field in _BY_ROLE:
            fields.setdefault(field, {})[role] = value
        elif field not in UNSEEN_FIELDS:
            fields[field] = value
    if fields.get("subagent_compact_window") == INHERIT:
        fields["subagent_compact_window"] = fields.get("compact_window", window or DEFAULT_WINDOW)
    strategy = Policy(strategy=fields.get("strategy"))
    models = fields.get("subagent_model", {})  # only an independent agent has a model of its own
    own = {
        role: model for role, model in models.items() if strategy.strategy_for(role) in (None, "independent")
    }
    return Policy.of(fields | {"subagent_model": own or None})


def _changes(moves: pd.DataFrame, after: pd.DataFrame) -> dict[str, tuple[Any, Any]]:
    """Each field's largest move. Where roles differ, its values are maps by role, as in a Policy."""
    largest: dict[str, dict[str, tuple[Any, Any]]] = defaultdict(dict)
    sizes = Counter[tuple[Any, ...]]()
    for _, *move, requests in moves.to_numpy():
        sizes[*move] += requests
    for (_, field, role, old, new), _ in sizes.most_common():
        largest[field].setdefault(role, (old, new))
    changes = {}
    for field in filter(largest.__contains__, FIELDS):
        roles = largest[field]
        old, new = roles.get(ANY_ROLE) or next(iter(roles.values()))
        later = after.loc[(after["field"] == field) & (after["role"] != ANY_ROLE), "value"]
        if ANY_ROLE in roles or (later == new).mean() >= NEARLY_ALL:
            changes[field] = old, new
        else:
            changes[field] = tuple({role: pair[end] for role, pair in roles.items()} for end in (0, 1))  # type: ignore[assignment]
    return changes


def count_moves(moves: pd.DataFrame, sessions: Counter[str], before: pd.DataFrame) -> pd.DataFrame:
    """A row for each client, field and later value. `sessions` counts the later sessions of each client."""
    earlier_users = _sessions_by_value(before)

    def commonest_first(rows: pd.DataFrame, name: str) -> list[Any]:
        totals = rows.groupby(name, sort=False)["requests"].sum()
        return totals.sort_values(ascending=False, kind="stable").index.tolist()

    rows = [
        (
            client,
            field,
            tuple(commonest_first(own, "before")),
            own["after"].iloc[0],
            tuple(role for role in commonest_first(own, "role") if role != ANY_ROLE),
            own["session"].nunique(),
            sessions[str(client)],
            len(earlier_users.get((client, field, value), ())),
        )
        for (client, field, value), own in moves.groupby(["client", "field", moves["after"].map(str)])
    ]
    counts = ["sessions", "client_sessions", "earlier_sessions"]
    columns = ["client", "field", "before", "after", "roles", *counts]
    frame = pd.DataFrame(rows, columns=columns, dtype=object).astype(dict.fromkeys(counts, int))
    order = np.lexsort((-frame["sessions"], frame["field"].map(list(FIELDS).index)))
    return frame.take(order).reset_index(drop=True)


def rare_values(before: pd.DataFrame, after: pd.DataFrame, moves: pd.DataFrame, bills: Array) -> pd.DataFrame:
    """The values that are new to a client, but in too few sessions to count as a change.

    `after` has the later set-ups that are no new habit, and `bills` the cost of each later session.
    """
    known = _sessions_by_value(before)
    fields = {(client, field) for client, field, _ in known}
    counted = {*known, *zip(moves["client"], moves["field"], moves["after"].map(str), strict=True)}
    values = dict(zip(after["value"].map(str), after["value"], strict=True))
    rows = [
        (client, field, values[value], len(sessions), bills[sessions].sum())
        for (client, field, value), sessions in _sessions_by_value(after).items()
        if (client, field) in fields and (client, field, value) not in counted
    ]
    frame = pd.DataFrame(rows, columns=["client", "field", "value", "sessions", "bill_usd"], dtype=object)
    frame = frame.astype({"sessions": int, "bill_usd": float})
    return frame.sort_values("bill_usd", ascending=False, kind="stable", ignore_index=True)


def _sessions_by_value(setups: pd.DataFrame) -> dict[Any, Array]:
    """By client, field and value as text, the sessions that had it as a whole."""
    own = setups[setups["role"] == ANY_ROLE]
    return own.groupby(["client", "field", own["value"].map(str)])["session"].unique().to_dict()
