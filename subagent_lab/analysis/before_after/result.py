"""The result of comparing earlier and later work, and how it reads."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...clients import profile_of
from ...ledger.projects import project_name
from ...simulation.studies.result import ASSUMPTION_NAMES
from ...simulation.studies.study import ROUNDING_USD
from ...text.display import Displayable
from ...text.document import Aside, Block, Document, Points, Table, Text, Verdict, table
from ...text.words import (
    capital,
    count_of,
    distinct,
    format_tokens,
    format_usd,
    format_usd_column,
    format_usd_ranges,
    join_text,
    list_of,
    percent,
    short,
    whole,
)
from ..delegation.result import with_range
from .checks import (
    CONFIDENCE,
    DOLLARS,
    FEWEST_SESSIONS,
    HIGHER,
    LOWER,
    REQUESTS,
    REREADING,
    TOO_FEW,
    WIDEST_FACTOR,
)
from .saving import MIX
from .setups import UNSEEN_FIELDS

MAX_ROWS = 10
NOTABLE_SHARE = 0.05  # of the later bill, from which a rare value is named
_DOUBTS = ASSUMPTION_NAMES | {MIX: "which of the earlier set-ups each session would have had"}


@dataclass(frozen=True, eq=False, repr=False)
class BeforeAfter(Displayable):
    """`changes` maps each Policy field that changed to its earlier and its later value.

    Where a field moved in several ways, that is the largest move. `moves` has them all, with a row for each
    client, field and later value. `by_field` has the saving of each field alone. `rare_values` has the values
    that are new but in too few sessions to count as a change, which the saving leaves out.

    `saving_usd` is the later work under the earlier set-up, less its bill, `bill_usd`. `adoption` counts the
    later sessions of each person and project that took up each change. `checks` tests whether the work itself
    changed, and `verdict` says what it all means.
    """

    changes: dict[str, tuple[Any, Any]]
    moves: pd.DataFrame
    rare_values: pd.DataFrame
    saving_usd: float
    saving_low_usd: float
    saving_high_usd: float
    by_field: pd.DataFrame
    matters_most: str
    bill_usd: float
    unlogged_usd: float
    adoption: pd.DataFrame
    checks: pd.DataFrame
    checked_client: str | None  # if there are several
    checked_usd: float
    sessions: tuple[int, int]
    basis: str
    sessions_left_out: int
    sessions_no_longer_delegating: int
    sessions_on_new_clients: int
    fields: tuple[str, ...] | None
    unjudged_fields: tuple[str, ...]
    at: str | None = None
    is_suggested: bool = False
    other_dates: tuple[str, ...] = ()

    @property
    def differs(self) -> bool:
        """Whether it claims any difference, in the set-up or in the work."""
        return bool(self.changes) or bool(self.checks["finding"].isin([HIGHER, LOWER]).any())

    @property
    def verdict(self) -> str:
        return join_text(self._on_saving(), self._on_work())

    def to_frame(self) -> pd.DataFrame:
        """One row, with the changes and each measure's finding in words."""
        figures = ("at", "bill_usd", "saving_usd", "saving_low_usd", "saving_high_usd", "differs", "verdict")
        findings = {str(name).replace(" ", "_"): one for name, one in self.checks["finding"].items()}
        row = {name: getattr(self, name) for name in figures} | {"changes": " ".join(self._change_lines())}
        sessions = dict(zip(("sessions_before", "sessions_after"), self.sessions, strict=True))
        each = {
            f"{field}_{name}": dollars
            for field, saving in self.by_field.iterrows()
            for name, dollars in saving.items()
        }
        return pd.DataFrame([row | sessions | findings | each])

    def _on_saving(self) -> str:
        if not self.changes:
            return f"No change of {settings_named(self.fields)} shows."
        if math.isnan(self.saving_usd):
            return "The set-up changed, but a replay cannot price that change."
        saving, earlier_usd = vars(self), (self.bill_usd + self.saving_usd) or math.nan
        share = f"{percent(abs(self.saving_usd) / earlier_usd)} of what the later work would have cost"
        if self.saving_low_usd > ROUNDING_USD:
            return f"If the work stayed the same, the change saved a simulated {with_range(saving)}, {share}."
        if self.saving_high_usd < -ROUNDING_USD:
            return (
                f"If the work stayed the same, the change lost a simulated {with_range(saving, -1)}, {share}."
            )
        if self.saving_high_usd - self.saving_low_usd <= ROUNDING_USD:
            return "The change made no difference to the cost of the later work."
        doubt = _DOUBTS.get(self.matters_most)
        return join_text(
            f"We cannot tell whether the change paid: the simulated saving is {with_range(saving)}.",
            f"What matters most is {doubt}." if doubt else "",
        )

    def _on_work(self) -> str:
        checks = {str(name): row for name, row in self.checks.to_dict("index").items()}
        differing = [name for name, row in checks.items() if row["finding"] in (HIGHER, LOWER)]
        work = "the work" if self.checked_client is None else f"the work in {_title(self.checked_client)}"
        if differing:
            found = "; ".join(
                f"{name} are {checks[name]['finding']}, {_difference(name, checks[name])}"
                for name in differing
            )
            beyond = "Beyond what the set-up explains," if self._is_replayed else "But"
            return join_text(
                f"{beyond} {work} differs: {found}.",
                self._net(checks[DOLLARS]),
                "The tasks may have changed too.",
            )
        requests = checks[REQUESTS]
        if math.isnan(requests["low"]):
            return (
                f"There is too little data to test {work}: each side needs {FEWEST_SESSIONS} sessions with a "
                f"user prompt, and there are {requests['sessions_before']:,} before and "
                f"{requests['sessions_after']:,} after."
            )
        if requests["finding"] == TOO_FEW:
            return f"There is too little data to tell whether {work} stayed the same: sessions vary too much."
        return (
            f"{capital(work)} shows no clear change: {REQUESTS} moved by {_difference(REQUESTS, requests)}."
        )

    @property
    def _is_replayed(self) -> bool:
        return bool(self.changes or self.unjudged_fields)

    def _net(self, dollars: Mapping[Any, Any]) -> str:
        if not self.changes or self.unjudged_fields or dollars["finding"] not in (HIGHER, LOWER):
            return ""
        net = self.checked_usd * (dollars["before"] / dollars["after"] - 1)
        result = f"{'saved' if net > 0 else 'lost'} an estimated {format_usd(abs(net))}"
        return f"If the change caused that, it {result} in all."

    def document(self) -> Document:
        blocks: list[Block] = [
            Text(self._introduction()),
            Points(self._change_lines()),
            Verdict(self.verdict),
        ]
        if len(self.changes) > 1:
            blocks.append(self._fields_table())
        if self.changes:
            blocks.append(self._adoption_table())
        return Document([*blocks, self._checks_table(), Aside(join_text(*self._notes()))])

    def _introduction(self) -> str:
        when = f" {self.at}" if self.at else ""
        return join_text(
            f"The set-up changed most clearly at {self.at}." if self.is_suggested else "",
            f"It also changed at {list_of(self.other_dates)}." if self.other_dates else "",
            f"{count_of(self.sessions[0], 'session')} before{when}, and {self.sessions[1]:,} after, which "
            f"cost {format_usd(self.bill_usd)}.",
        )

    def _change_lines(self) -> list[str]:
        lines = []
        for field, moves in self.moves.groupby("field", sort=False):
            is_by_role = isinstance(self.changes[str(field)][0], Mapping)
            for move in moves.head(MAX_ROWS).to_dict("records"):
                earlier = list_of(map(_format_value, move["before"]), "or", most=4)
                roles = (
                    f" for {list_of(map(short, move['roles']), most=4)}"
                    if is_by_role and move["roles"]
                    else ""
                )
                later = count_of(move["client_sessions"], "later session") + self._of_client(move["client"])
                line = f"{field} went from {earlier} to {_format_value(move['after'])}{roles}, in "
                line += f"{move['sessions']:,} of {later}."
                if count := move["earlier_sessions"]:
                    line += f" {count_of(count, 'earlier session')} had it too, so only the rise counts."
                lines.append(line)
            if len(moves) > MAX_ROWS:
                lines.append(f"Not listed: {count_of(len(moves) - MAX_ROWS, 'rarer move')} of {field}.")
        if self.unjudged_fields:
            lines.append(f"Also changed, and left out of the saving: {list_of(self.unjudged_fields)}.")
        notable = self.rare_values[self.rare_values["bill_usd"] >= NOTABLE_SHARE * self.bill_usd]
        return lines + [
            f"{rare['field']} {_format_value(rare['value'])} is new in "
            f"{count_of(rare['sessions'], 'later session')}{self._of_client(rare['client'])}, costing "
            f"{format_usd(rare['bill_usd'])}. That is too few to count as a change, so no saving includes it."
            for rare in notable.head(MAX_ROWS).to_dict("records")
        ]

    def _of_client(self, client: str | None) -> str:
        """Nothing, unless there are several clients."""
        return f" of {_title(client)}" if client and self.checked_client else ""

    def _fields_table(self) -> Table:
        rows = self.by_field
        columns = {
            "Field": rows.index.tolist(),
            "Later sessions": [whole(self.adoption[field].sum()) for field in rows.index],
            "Saving": format_usd_column(rows["saving_usd"]),
            "Range": format_usd_ranges(rows["saving_low_usd"], rows["saving_high_usd"]),
        }
        caption = (
            "Each is undone alone, so they need not add up to the total. Below zero, a saving is a loss. "
            "To judge only your own change, name it (fields=, or --field)."
        )
        return table("The saving of each change", columns, caption)

    def _adoption_table(self) -> Table:
        by = "person" if self.adoption["person"].nunique() > 1 else "project"
        totals = self.adoption.groupby(by)[["sessions", "adopted", "bill_usd", "saving_usd"]].sum(min_count=1)
        rows = totals.sort_values("bill_usd", ascending=False).head(MAX_ROWS)
        names = map(project_name, rows.index) if by == "project" else rows.index
        columns = {
            capital(by): distinct((short(name, 30) for name in names), "unnamed"),
            "Later sessions": list(map(whole, rows["sessions"])),
            "Adopted": list(map(whole, rows["adopted"])),
            "Bill": format_usd_column(rows["bill_usd"]),
            "Saving": format_usd_column(rows["saving_usd"]),
        }
        more = len(totals) - len(rows)
        caption = f"Not listed: {count_of(more, f'cheaper {by}')}." if more else ""
        return table("Who adopted it", columns, caption)

    def _checks_table(self) -> Table:
        rows = {str(name): row for name, row in self.checks.to_dict("index").items()}
        shown = ["before", "after", "replayed"] if self._is_replayed else ["before", "after"]
        columns = {
            "Measure": list(map(capital, rows)),
            **{
                capital(column): [_figure(name, row[column]) for name, row in rows.items()]
                for column in shown
            },
            "Difference": [_difference(name, row) for name, row in rows.items()],
            "Finding": [row["finding"] for row in rows.values()],
        }
        replayed = "Replayed is the later work under the earlier set-up. The difference is from Before to it."
        tested = rows[REQUESTS]
        client = self._of_client(self.checked_client)
        caption = join_text(
            replayed if self._is_replayed else "",
            f"Only sessions{client} with a user prompt count here: {tested['sessions_before']:,} of the "
            f"{self.sessions[0]:,} before, and {tested['sessions_after']:,} of the "
            f"{self.sessions[1]:,} after."
            if (tested["sessions_before"], tested["sessions_after"]) != self.sessions
            else "",
            f"Intervals are {CONFIDENCE:.0%}, over sessions.",
        )
        return table("Did the work stay the same?", columns, caption)

    def _notes(self) -> Iterator[str]:
        unlogged = f", plus an estimated {format_usd(self.unlogged_usd)} that the logs lack"
        yield f"The later bill is {self.basis}{unlogged if self.unlogged_usd > 0 else ''}."
        if self.changes:
            yield "The saving is simulated at the same prices, and says nothing of quality."
        if unseen := [field for field in self.changes if field in UNSEEN_FIELDS]:
            yield f"It leaves out the change of {list_of(unseen)}."
        if left_out := self.sessions_left_out:
            yield (
                f"It leaves out {count_of(left_out, 'session')} that would not have fitted the earlier "
                "set-up, or whose model has no price."
            )
        if unsplit := self.sessions_no_longer_delegating:
            yield (
                f"For {count_of(unsplit, 'session')} without subagents, it assumes that delegating would "
                "have changed the cost by the same share as before."
            )
        if new := self.sessions_on_new_clients:
            yield (
                f"No earlier session ran on the client of {count_of(new, 'later session')}, so no change of "
                "set-up can show there."
            )


def settings_named(fields: tuple[str, ...] | None) -> str:
    return list_of(fields or ("model", "window", "cache lifetime", "strategy"), "or")


def _title(client: str) -> str:
    return short(profile_of(client).title)


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return format_tokens(value) if isinstance(value, int) else short(value, 60)


def _figure(measure: str, value: float) -> str:
    if math.isnan(value):
        return ""
    if measure == DOLLARS:
        return format_usd(value)
    return whole(value) if measure == REREADING else f"{value:,.1f}"


def _difference(measure: str, row: Mapping[Any, Any]) -> str:
    """As a share of the earlier figure, except for rereading, which may have been nothing."""

    def cell(name: str) -> str:
        if measure == REREADING:
            return f"{row[name]:+z,.0f}"
        return f"{row[name] / (row['before'] or math.nan):+z.0%}"

    if row["finding"] == TOO_FEW:
        return ""
    low, high = row["before"] + row["low"], row["before"] + row["high"]
    if measure != REREADING and row["finding"] == HIGHER and high > WIDEST_FACTOR**2 * low:
        return f"{cell('difference')} (at least {cell('low')})"  # the other end says nothing
    return f"{cell('difference')} ({cell('low')} to {cell('high')})"
