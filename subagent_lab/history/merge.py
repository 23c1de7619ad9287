"""Saved ledgers, with or without logs, as one ledger in which nothing is counted twice."""

from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from ..clients import clients_with
from ..ledger import AGENT_KEY, TOKENS, Ledger
from ..text.words import count_of

Mask: TypeAlias = "pd.Series[bool]"

_PROMPT = list(TOKENS[:4])  # the output count may be a placeholder in one copy
_SAME_ROW = {"sessions": ["session"], "agents": AGENT_KEY}


def with_person(ledger: Ledger, person: str) -> Ledger:
    if not person:
        return ledger
    recorded = {name: ledger.facts(name) for name in ledger.tables.recorded_names}
    sessions = recorded["sessions"].merge(recorded["requests"][["session"]].drop_duplicates(), how="outer")
    recorded |= {
        "requests": recorded["requests"].assign(person=person),
        "sessions": sessions.assign(person=person),
    }
    return Ledger(recorded, prices=ledger.catalog, notes=ledger.notes, logs=ledger.logs)


def of_clients(ledger: Ledger, clients: Sequence[str]) -> list[Ledger]:
    """The part of the ledger that is these clients', if it has one. If no client is named, all of it."""
    if not clients or ledger.sessions["client"].isin(clients).all():
        return [ledger]
    sessions = ledger.sessions
    picked = sessions.loc[sessions["client"].isin(clients), "session"].tolist()
    return [ledger.select(session=picked)] if picked else []


def combine(ledgers: Sequence[Ledger]) -> Ledger:
    """Where ledgers overlap, the one that reaches furthest in time stands. The prices are the first one's."""
    if len(ledgers) == 1:
        return ledgers[0]
    whole = Ledger.concat(ledgers)
    parts = sorted(ledgers, key=lambda part: part.facts("requests")["time"].max().value, reverse=True)
    frames = {
        name: pd.concat([part.facts(name).assign(part=n) for n, part in enumerate(parts)], ignore_index=True)
        for name in whole.tables.recorded_names
    }
    requests, sessions = frames["requests"], frames["sessions"]
    is_history = _among(
        requests, sessions[sessions["client"].isin(clients_with("unique_request_ids"))], ["part", "session"]
    )
    is_history &= requests["basis"].isin(["measured", "estimated"])
    is_repeat = _repeats(requests, is_history)
    repeats, fresh = requests[is_repeat], requests[~is_repeat]

    other_runs = ~is_repeat & ~is_history & _in_earlier_part(requests, ["session"])
    namesakes = requests[other_runs]  # such as two simulations of one history, which get a number each
    gone = repeats[~_among(repeats, fresh, ["part", "session"])]
    recorded = {}
    for name, rows in frames.items():
        is_old = is_repeat if name == "requests" else _among(rows, gone, ["part", "session"])
        if name in ("tools", "unlogged", "misses", "compactions"):
            is_old = is_old | _among(rows, repeats, ["part", "session", "message_id"])
        numbered = rows["session"] + " (" + (rows["part"] + 1).astype(rows["session"].dtype) + ")"
        rows = rows.assign(
            session=numbered.where(_among(rows, namesakes, ["part", "session"]), rows["session"])
        )
        if name != "requests":
            is_old = is_old | _in_earlier_part(rows, _SAME_ROW.get(name, [*AGENT_KEY, "time"]))
        recorded[name] = (
            rows[~is_old] if name in _SAME_ROW else rows[~is_old].sort_values("time", kind="stable")
        )
    notes = list(whole.notes)
    if len(repeats):
        notes.append(f"Counted once: {count_of(len(repeats), 'request')} in more than one ledger.")
    return Ledger(recorded, prices=whole.catalog, notes=notes, logs=whole.logs)


def _repeats(requests: pd.DataFrame, is_history: Mask) -> Mask:
    """A history repeats request by request, also when anonymized. A run repeats only as a whole."""
    history, runs = requests[is_history], requests[~is_history]
    by_id = _in_earlier_part(history, ["message_id"])
    by_time = _in_earlier_part(history, ["time", *_PROMPT]) & history["time"].notna()
    same = _in_earlier_part(runs, ["session", "message_id", "time", "model", *TOKENS])
    whole_runs = same.groupby([runs["part"], runs["session"]]).transform("all")
    is_repeat: Mask = pd.concat([by_id | by_time, whole_runs]).sort_index().astype(bool)
    return is_repeat


def _in_earlier_part(rows: pd.DataFrame, key: list[str]) -> Mask:
    return rows["part"] > rows.groupby(key, dropna=False, sort=False)["part"].transform("min")


def _among(rows: pd.DataFrame, others: pd.DataFrame, key: list[str]) -> Mask:
    found = rows[key].merge(others[key].drop_duplicates(), how="left", indicator=True)["_merge"] == "both"
    return found.set_axis(rows.index)
