"""Delegation: a frame with a row for each subagent run, which reads as a short report."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from ...policy import is_reviewer
from ...text.display import Displayable
from ...text.document import Aside, Block, Document, Points, Section, Table, Text, Verdict, table
from ...text.words import (
    count_of,
    format_tokens,
    format_usd,
    format_usd_column,
    format_usd_ranges,
    join_text,
    short,
    short_id,
    whole,
)
from .reasons import on_parent_misses
from .savings import CANNOT_TELL, COSTS_MORE, DOUBTS, NOT_JUDGED, SAME, SAVES, WITHOUT_MISSES

COLUMNS = {
    "session": "Id of the session or run",
    "agent": "Id of the subagent",
    "parent": "Agent that started it",
    "role": "Its agent type",
    "kind": "`fork`, `independent` or `workflow`",
    "model": "Model of its last request of work",
    "started": "When it started",
    "requests": "Number of its billed requests",
    "in_sight": "False if its transcript is gone, or holds no request",
    "cost_usd": "Cost of its own logged requests",
    "unlogged_usd": "Estimate of its spend that the logs lack",
    "inline_usd": "The two costs plus the saving; below zero if inline work would bring a compaction forward",
    "saving_usd": "The bill with this run done inline, less the bill as it was; empty if it is not judged",
    "saving_low_usd": "Low end of the saving",
    "saving_high_usd": "High end of the saving",
    "verdict": "`saves`, `costs more`, `cannot tell` (the range spans zero), `no difference` or `not judged`",
    "matters_most": "The assumption that moves the saving most",
    "reason": "Why, in words",
}
SAVING = ("saving_usd", "saving_low_usd", "saving_high_usd", "verdict", "matters_most")
CANDIDATES = ("session", "role", "started", "requests", "context_tokens", "added_tokens", *SAVING)
MAX_ROLES, MAX_RUNS = 12, 3


class Delegation(Displayable, pd.DataFrame):
    """A row for each subagent run. A part of it, such as `head()`, is a plain frame.

    `by_role` has the totals of each agent type, `together` the saving of all runs at once, and
    `not_delegated` the work that a subagent could have done.
    """

    _metadata = ["by_role", "together", "sessions_left_out", "basis", "prices_on", "find_not_delegated"]  # noqa: RUF012

    by_role: pd.DataFrame
    together: dict[Any, Any]
    sessions_left_out: int
    basis: str
    prices_on: dt.date
    find_not_delegated: Callable[[], pd.DataFrame]

    @cached_property
    def not_delegated(self) -> pd.DataFrame:
        """Work that a main agent did itself, with what an independent agent would have saved."""
        return self.find_not_delegated()

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    @property
    def headline(self) -> str:
        """What delegating saved in all, and which runs that covers."""
        return headline(self, self[self["saving_usd"].notna()], self.together)

    def document(self) -> Document:
        if self.empty and self.not_delegated.empty:
            return Document([Verdict(self.headline)])
        blocks: list[Block] = [Verdict(self.headline)]
        if not self.empty:
            ranked = self.to_frame().sort_values("saving_usd", ascending=False, kind="stable")
            best, worst = ranked[ranked["saving_usd"] > 0], ranked[ranked["saving_usd"] < 0][::-1]
            blocks.append(self._roles())
            blocks += [
                _runs(title, runs.head(MAX_RUNS))
                for title, runs in (("Runs that saved most", best), ("Runs that lost most", worst))
                if len(runs)
            ]
        unjudged = self.loc[self["verdict"] == NOT_JUDGED, "reason"].value_counts()
        if len(unjudged):
            points = [f"{count_of(count, 'run')}: {reason}" for reason, count in unjudged.items()]
            blocks.append(Section("Runs that are not judged", [Points(points)]))
        basis = (
            f"The logged total is {self.basis}. Savings are simulated, at the prices of {self.prices_on}, "
            "and say nothing of quality or speed."
        )
        aside = Aside(join_text(basis, *self.caveats()))
        return Document([*blocks, *_not_delegated(self.not_delegated), aside])

    def _roles(self) -> Table:
        roles = self.by_role.head(MAX_ROLES)
        columns = {
            "Agent type": [short(role, 26) for role in roles["role"]],
            "Runs": map(whole, roles["runs"]),
            "Cost": format_usd_column(
                roles["cost_usd"].mask(roles["runs"] == roles["out_of_sight"], 0) + roles["unlogged_usd"]
            ),
            "Judged": map(whole, roles["judged"]),
            "Their cost": format_usd_column(roles["judged_usd"]),
            **_saving_columns(roles),
        }
        more = len(self.by_role) - len(roles)
        caption = join_text(
            "Costs include estimates for what the logs lack.",
            "The saving is of the judged runs alone, so set it against their cost. Below zero, it is a loss.",
            f"Not listed: {count_of(more, 'cheaper type')}." if more else "",
        )
        return table("By agent type", columns, caption)

    def caveats(self) -> Iterator[str]:
        """Sentences on what the savings leave out."""
        doubted = self.by_role[self.by_role["verdict"].isin([COSTS_MORE, CANNOT_TELL])]
        if any(map(is_reviewer, doubted["role"])):
            yield "A reviewer's worth is its fresh view, which inline work would lose."
        if len(self) > 1:
            yield "Each run is judged alone, so single savings need not add up to the totals."
        if left_out := self.sessions_left_out:
            yield f"The total leaves out {count_of(left_out, 'session')} whose work would not all fit inline."


def headline(runs: pd.DataFrame, judged: pd.DataFrame, together: Mapping[Any, Any]) -> str:
    if runs.empty:
        return "No subagent ran."
    hidden, counts = int((~runs["in_sight"]).sum()), count_of(len(runs), "subagent run")
    others = len(runs) - len(judged) - hidden
    causes = [
        f"the logs hold no request of {count_of(hidden, 'run')}" if hidden else "",
        f"{count_of(others, 'run')} cannot be replayed inline" if others else "",
    ]
    why = ", and ".join(filter(None, causes))
    if judged.empty:
        return f"No saving can be simulated for the {counts}: {why}."
    misses = on_parent_misses(together["saving_usd"], together[WITHOUT_MISSES], "the parents'")
    if not why:
        return join_text(_together(together, counts), misses)
    own, spent = (format_usd(rows["cost_usd"].sum() + rows["unlogged_usd"].sum()) for rows in (judged, runs))
    estimates = ", with estimates for what the logs lack" if runs["unlogged_usd"].any() else ""
    return join_text(
        _together(together, f"{len(judged):,} of {counts}"),
        misses,
        f"The judged runs cost {own} of the {spent} spent on subagents{estimates}.",
        f"The others are not judged, because {why}.",
    )


def with_range(row: Mapping[Any, Any], sign: int = 1) -> str:
    """A saving and its range. With a sign of -1, as a loss, which is only for a range wholly below zero."""
    ends = sorted(sign * row[f"saving_{end}_usd"] for end in ("low", "high"))
    low, high = map(format_usd, ends)
    return format_usd(sign * row["saving_usd"]) + (f" ({low} to {high})" if low != high else "")


def _together(total: Mapping[Any, Any], runs: str) -> str:
    if total["verdict"] == SAVES:
        return f"Delegating saved a simulated {with_range(total)} against working inline, over {runs}."
    if total["verdict"] == COSTS_MORE:
        return f"Delegating cost a simulated {with_range(total, -1)} more than working inline, over {runs}."
    if total["verdict"] == SAME:
        return f"In simulation, delegating cost the same as working inline, over {runs}."
    if total["verdict"] == NOT_JUDGED:
        return f"The work of {runs} would not all have fitted inline, so there is no total."
    doubt = DOUBTS.get(total["matters_most"])
    return join_text(
        f"We cannot tell whether delegating paid: the simulated saving is {with_range(total)}, over {runs}.",
        f"What matters most is {doubt}." if doubt else "",
    )


def _saving_columns(rows: pd.DataFrame) -> dict[str, list[str]]:
    savings = format_usd_column(rows["saving_usd"])
    return {
        "Saving": [
            "" if verdict == NOT_JUDGED else cell
            for cell, verdict in zip(savings, rows["verdict"], strict=True)
        ],
        "Range": format_usd_ranges(rows["saving_low_usd"], rows["saving_high_usd"]),
        "Verdict": rows["verdict"].tolist(),
    }


def _where(rows: pd.DataFrame) -> list[str]:
    times = ["" if pd.isna(time) else f"{time:%Y-%m-%d %H:%M}" for time in rows["started"]]
    return [
        join_text(short_id(session), time and f"({time} UTC)")
        for session, time in zip(rows["session"], times, strict=True)
    ]


def _runs(title: str, runs: pd.DataFrame) -> Section:
    points = [
        f"{short(run['role'])} in {place} cost {format_usd(run['cost_usd'] + run['unlogged_usd'])}, with a "
        f"saving of {with_range(run)}. {run['reason']}"
        for run, place in zip(runs.to_dict("records"), _where(runs), strict=True)
    ]
    return Section(title, [Points(points)])


def _not_delegated(rows: pd.DataFrame) -> list[Block]:
    if rows.empty:
        return []
    sure, total = rows[rows["verdict"] == SAVES], rows.attrs["together"]
    summary = join_text(
        f"Main agents did {count_of(len(rows), 'job')} themselves that a subagent could have done.",
        f"For {len(sure):,}, delegating saves across the whole range."
        if len(sure)
        else "For none does delegating save across the whole range.",
        f"Delegating all of them gives a saving of {with_range(total)}."
        if total["verdict"] != NOT_JUDGED
        else "",
    )
    if sure.empty:
        return [Text(summary)]
    best = sure.head(MAX_RUNS)
    columns = {
        "Session": _where(best),
        "Requests": list(map(whole, best["requests"])),
        "Tokens": list(map(format_tokens, best["added_tokens"])),
        **_saving_columns(best),
    }
    del columns["Verdict"]
    return [Text(summary), table("Work that should have been delegated", columns)]
