"""The most expensive parts, prompts, files and commands, as one frame and as tables."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...ledger import Ledger
from ...ledger.arrays import Array
from ...text.document import Table, table
from ...text.words import capital, count_of, format_tokens, format_usd_column, percent, short, short_id
from .names import Names, beginning
from .tree import Tree

COLUMNS = {
    "kind": "str",  # part, prompt, file or command
    "label": "str",
    "session": "str",  # where it cost most
    "title": "str",
    "sessions": "int64",
    "prompt": "Int64",
    "tool": "str",
    "target": "str",
    "tokens": "int64",
    "carried_usd": "float64",
    "cost_usd": "float64",
    "cost_share": "float64",  # of the logged bill
}
_CAPTIONS = {
    "part": "Carrying is what later requests paid for holding it in their context.",
    "prompt": "A prompt pays for what it added to the context, even after the next prompt has come.",
    "file": "A file pays for the calls that named it and for their results.",
    "command": "Search patterns and web addresses count as commands.",
}


def rankings(ledger: Ledger, top: int, *, labels: bool) -> pd.DataFrame:
    """Every part, and the `top` prompts, files and commands."""
    tree = Tree(ledger)
    names, profile = Names(tree), tree.rows
    (sessions, _), (targets, values) = tree.codes("session"), tree.codes("target")
    prompts = sessions * (profile["prompt"].max(initial=0) + 1) + profile["prompt"]
    keys = {"part": tree.codes("part")[0], "prompt": np.where(profile["prompt"] > 0, prompts, -1)}
    for kind in ("file", "command"):
        is_one = np.array([value.startswith(f"{kind}:") for value in values], bool)
        keys[kind] = np.where(is_one[targets], targets, -1)

    def row(kind: str, rows: Array) -> dict[str, Any]:
        sums = {name: profile[name][rows].sum() for name in ("tokens", "carried_usd", "cost_usd")}
        found = {"kind": kind, "sessions": len(np.unique(sessions[rows])), **sums}
        found["cost_share"] = sums["cost_usd"] / ledger.cost_usd
        if kind == "part":
            return found | {"label": profile["part"][rows[0]]}
        session = tree.codes("session")[1][np.bincount(sessions[rows], profile["cost_usd"][rows]).argmax()]
        if labels:
            names.read([session])
        found |= {"session": session, "title": names.session(session)}
        if kind == "prompt":
            prompt = int(profile["prompt"][rows[0]])
            return found | {"label": names.prompt(session, prompt), "prompt": prompt}
        target = profile["target"][rows[0]]
        return found | {
            "label": names.target(session, target),
            "target": target,
            "tool": profile["tool"][rows[0]],
        }

    rows = [
        row(kind, own)
        for kind, key in keys.items()
        for own in _most_expensive(key, profile["cost_usd"], None if kind == "part" else top)
    ]
    blanks = {name: "" for name, dtype in COLUMNS.items() if dtype == "str"}
    return pd.DataFrame([blanks | one for one in rows], columns=list(COLUMNS)).astype(COLUMNS)


def _most_expensive(key: Array, dollars: Array, top: int | None) -> Iterator[Array]:
    """The rows of each of the most expensive keys. Those with a key of -1 are left out."""
    rows = np.flatnonzero(key >= 0)
    groups = pd.factorize(key[rows])[0]
    ordered, starts = rows[np.argsort(groups, kind="stable")], np.append(0, np.cumsum(np.bincount(groups)))
    for group in np.argsort(-np.bincount(groups, dollars[rows]), kind="stable")[:top]:
        yield ordered[starts[group] : starts[group + 1]]


def ranking_table(ranked: pd.DataFrame, kind: str, width: int) -> Table:
    """The rows of one kind, with labels cut to `width`. Their details name the session."""
    rows = ranked[ranked["kind"] == kind]
    cut = short if kind == "file" else beginning
    columns: dict[str, Iterable[str]] = {
        kind.capitalize(): [capital(one) if kind == "part" else cut(one, width) for one in rows["label"]],
        "Cost": format_usd_column(rows["cost_usd"]),
        "Of logged": map(percent, rows["cost_share"]),
        "Carrying": format_usd_column(rows["carried_usd"]) if kind == "part" else [],
        "Tokens": map(format_tokens, rows["tokens"]),
    }
    if kind == "part":
        return table("By part", columns, _CAPTIONS[kind])
    places = [_place(row, width * 2 // 3) for row in rows.to_dict("records")]
    return table(f"The most expensive {kind}s", columns, _CAPTIONS[kind], places)


def _place(row: dict[Any, Any], width: int) -> str:
    known_by, title = short_id(row["session"]), beginning(row["title"], width)
    place = title if known_by in title else f"{known_by} {title}"
    return f"{place}, and {count_of(row['sessions'] - 1, 'more session')}" if row["sessions"] > 1 else place
