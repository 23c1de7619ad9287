"""The set-up that is in force now. Advice takes no credit for what it already saves."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...ledger import MAIN, Ledger
from ...policy import COMPACT_RESERVE, Policy
from ...text.ranking import TIE_SHARE
from .context import AdviceContext

FIELDS = ("compact_window", "cache_ttl", "subagent_cache_ttl")
LATEST_SESSIONS = 3  # that must agree, to show a setting
NEAR = 0.1  # how far from its trigger a compaction may come


class InForce(NamedTuple):
    field: str
    value: Any
    source: str  # settings, sessions (the latest ones show it) or default
    saving_usd: float  # against the record; 0 if it saves nothing, and the replay then keeps the record


def find_present(context: AdviceContext) -> tuple[Policy, list[InForce]]:
    """The policy that savings are set against. It takes only values that lower the bill."""
    policy, found = Policy(), []
    for field in FIELDS:
        for source, value in _values(context, field):
            if value is None:
                continue
            [row] = context.sweep([policy.replace(**{field: value})], policy, ranges=False)
            saves = row["saving_share"] >= TIE_SHARE
            found.append(InForce(field, value, source, row["saving_usd"] if saves else 0))
            policy = policy.replace(**{field: value}) if saves else policy
            break
    return policy, found


def _values(context: AdviceContext, field: str) -> Iterator[tuple[str, Any]]:
    """The surest evidence first."""
    if settings := context.configuration.settings:
        if field == "compact_window":
            yield "settings", settings.compact_window_for(_latest_model(context))
        else:
            yield "settings", getattr(settings, field) or settings.default_cache_ttl
    if not context.client.interactive or (ledger := context.coverage.ledger) is None:
        return
    if field == "compact_window":
        yield "sessions", _latest_window(ledger, context.client.windows)
    elif field == "cache_ttl":
        yield "sessions", _latest_lifetime(ledger)
    default = context.client.settings and context.client.settings.defaults.get(field)
    if default and is_left_to_default(context, Policy.of({field: default})):
        yield "default", default


def is_left_to_default(context: AdviceContext, default: Policy) -> bool:
    """If a default would have saved on the present version too, a setting of the user's overrides it."""
    if not context.client.settings or (ledger := context.coverage.ledger) is None:
        return False
    present = _version(context.client.settings.version)
    versions = ledger.sessions["client_version"]
    is_old = versions.isin([version for version in versions.unique() if () < _version(version) < present])
    is_new = ~np.asarray(context.study.workload.sessions["session"].isin(ledger.sessions["session"][is_old]))
    if not is_new.any():
        return True
    saved = context.saved_by_session(Policy(), default)[is_new].sum()
    return bool(saved <= TIE_SHARE * ledger.sessions["cost_usd"][~is_old].sum())


def _latest_model(context: AdviceContext) -> str:
    workload = context.study.workload
    latest = np.argmax(workload.sessions["started"])
    main = np.flatnonzero(workload.agents["session"] == latest)[0]
    return str(workload.models[workload.agents["end"][main] - 1])


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


def _latest_window(ledger: Ledger, windows: tuple[int, ...]) -> int | None:
    """The window at which the latest sessions compacted, if no main agent has outgrown it since."""
    done = ledger.compactions
    done = done[(done["trigger"] == "auto") & (done["agent"] == MAIN)].sort_values("time")
    latest = done.drop_duplicates("session", keep="last").tail(LATEST_SESSIONS)
    if len(latest) < LATEST_SESSIONS or not windows:
        return None
    fired = latest["before_tokens"]
    window = min(windows, key=lambda size: abs(size - COMPACT_RESERVE - fired.min()))
    requests, trigger = ledger.requests, window - COMPACT_RESERVE
    is_since = (requests["time"] >= latest["time"].min()) & (requests["kind"] == MAIN)
    agree = abs(fired.min() / trigger - 1) <= NEAR and requests["context_tokens"][is_since].max() <= window
    return window if agree else None


def _latest_lifetime(ledger: Ledger) -> str | None:
    """The lifetime that the main agents of every person's latest sessions wrote with, if they agree."""
    requests = ledger.requests
    is_turn = (requests["kind"] == MAIN) & (requests["purpose"] == "turn")
    columns = {"5m": "cache_write_5m_tokens", "1h": "cache_write_1h_tokens"}
    turns = requests[["person", "session", *columns.values()]][is_turn]
    written = turns.groupby(["person", "session"], sort=False).sum()
    latest = written[written.any(axis=1)].groupby("person").tail(LATEST_SESSIONS)
    used = [ttl for ttl, column in columns.items() if latest[column].any()]
    return used[0] if len(used) == 1 and len(latest) >= LATEST_SESSIONS else None
