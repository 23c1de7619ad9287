"""The sentence and the cards above the picture. They are HTML, so they follow the notebook's theme."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...ledger.bill import Bill
from ...policy import DEFAULT_WINDOW
from ...simulation import Assumptions
from ...simulation.studies import SideBySide
from ...simulation.studies.result import steps_break_even
from ...simulation.studies.strategies import YOURS
from ...text.document import rows_of
from ...text.markup import classes, remarks, tag, text
from ...text.ranking import TIE_SHARE
from ...text.words import capital, count_of, format_tokens, format_usd, short_sentences
from ..colours import COLOURS
from ..plot.whatifs import total_ranges
from .scenario import Scenario, Subject
from .work import SHAPE, describe

_ABOUT = {
    "inline": "Nothing to hand over, but all it reads stays in the context",
    "fork": "Starts warm, but each step pays for the parent's context",
    "independent": "Small context, but starts cold and must read again",
    YOURS: "Your settings, with each agent run as it was",
}
PROVISIONAL = "Provisional: worked out from whole sessions. The figures of this selection follow."


@dataclass(frozen=True, eq=False)
class Pin:
    scenario: Scenario
    row: pd.DataFrame  # that of its outlined card

    @staticmethod
    def of(subject: Subject, scenario: Scenario) -> "Pin":
        rows = subject.rows(scenario, False)
        return Pin(scenario, rows.frame.loc[[rows.name_of(scenario.policy)]])

    def is_other_history(self, scenario: Scenario) -> bool:
        """Whether the project, the dates or the session have changed since it was pinned."""
        return any(name not in SHAPE for name, _ in set(self.scenario.work) ^ set(scenario.work))


def verdict(found: SideBySide, scenario: Scenario) -> str:
    """Who wins and why in full size, and the other clauses after it."""
    lead, _, rest = found.verdict.partition("; ")
    lead = lead if not rest else f"{lead}."
    mark = tag("b", "", "Provisional. ") if scenario.is_provisional else ""
    return tag("div", "sl-verdict", mark, text(capital(lead)), remarks(short_sentences(rest)))


def cards(subject: Subject, found: SideBySide, scenario: Scenario) -> str:
    rows = dict(zip(found.frame.index, rows_of(found.frame), strict=True))
    chosen = found.rows.name_of(scenario.policy)
    about = _ABOUT | {"baseline": _baseline(subject)}
    if isinstance(scenario.policy.strategy, Mapping):
        about[YOURS] = "Your settings, with a strategy for each role"
    if model := scenario.policy.subagent_model:  # which may be all of its lead, and only this card has it
        named = model if isinstance(model, str) else "models chosen by role"
        about["independent"] = f"On {named}. {about['independent']}"
    badges = _badges(found)
    return tag(
        "div",
        "sl-cards",
        *(
            _card(name, rows[name], span, about[name], name == chosen, badges.get(name, ""))
            for name, span in zip(rows, total_ranges(found.frame), strict=True)
        ),
    )


def _badges(found: SideBySide) -> dict[str, str]:
    """The winner and its ties are called cheapest only once the range shows that no other can win."""
    if not found.winner:
        return {}
    totals = found.rows.strategies["total_usd"]
    best = totals[found.winner]
    wins = [str(name) for name, total in totals.items() if total - best <= TIE_SHARE * total]
    return dict.fromkeys(wins, "cheapest" if found.is_sure else "may be cheapest")


def _baseline(subject: Subject) -> str:
    if subject.is_teaching:
        return (
            f"Independent agents on {subject.whole.models[0]}, with a {format_tokens(DEFAULT_WINDOW)} window"
        )
    return f"With the {'recorded' if subject.ledger else 'written'} strategies, models and windows"


def _card(name: str, row: dict[str, Any], span: Any, about: str, is_chosen: bool, badge: str) -> str:
    total = row["total_usd"]
    change = "" if name == "baseline" or math.isnan(row["saving_share"]) else _change(-row["saving_share"])
    dot = tag("span", "sl-dot", style=f"background:{COLOURS.get(name, 'currentColor')}")
    dollars = format_usd(total) if row["feasible"] else "infeasible"
    return tag(
        "div",
        classes("sl-card", {"sl-wide": name == YOURS, "sl-chosen": is_chosen, "sl-wins": bool(badge)}),
        tag("div", "", dot, tag("b", "", name), " ", badge and tag("span", "sl-badge", badge)),
        tag("div", "", tag("b", "sl-total", dollars), " ", change),
        tag("div", "sl-faint", _range(row, *span)),
        tag("div", "sl-faint sl-about", text(row["reason"] if math.isnan(total) else about, 300)),
        *(tag("div", "sl-about", text(line)) for line in _conditions(row) if not math.isnan(total)),
    )


def _conditions(row: dict[str, Any]) -> list[str]:
    """What a card's figure rests on, beyond the assumptions that all share."""
    lines = []
    if row["model"] or row["subagent_model"]:
        if not math.isnan(row["assumed_steps"]):
            lines.append(f"The new model is assumed to take {row['assumed_steps']:.2g} times the requests.")
        if pays := steps_break_even(row):
            lines.append(f"It {pays}.")
    if count := row["unfit_sessions"]:
        kept = "keeps its" if count == 1 else "keep their"
        lines.append(f"{count_of(count, 'session')} cannot fit, and {kept} own window or model.")
    return lines


def _range(row: dict[str, Any], low: float, high: float) -> str:
    if math.isnan(row["total_usd"]):
        return "&nbsp;"
    if "cost_low_usd" not in row:
        return "range follows"
    if math.isnan(high):
        return f"{format_usd(low)} to infeasible"
    ends = format_usd(low), format_usd(high)
    return "&nbsp;" if ends[0] == ends[1] else " to ".join(ends)


def _change(share: float) -> str:
    return f"{share:+.0%}" if abs(share) >= TIE_SHARE else "same"


def reference(subject: Subject, found: SideBySide, scenario: Scenario, pin: Pin | None) -> str:
    """What the cards can be set against: the recorded bill, and the pinned scenario."""
    lines = [f"{found.caption} Percentages are against the baseline."]
    if subject.ledger and (bill := subject.bill(scenario)):
        baseline = math.nan if scenario.is_provisional else found.frame["total_usd"]["baseline"]
        lines.insert(0, _bill_line(bill, subject.basis(scenario), baseline))
    if pin:
        lines.append(_pin_line(pin, found, scenario))
    return remarks(*lines)


def _bill_line(bill: Bill, basis: str, baseline: float) -> str:
    line, basis = f"Recorded bill: {format_usd(bill.total_usd)}", f" ({basis})" if basis else ""
    if bill.unlogged_usd > 0:
        low, high = format_usd(bill.unlogged_low_usd), format_usd(bill.unlogged_high_usd)
        line += (
            f", of which {format_usd(bill.logged_usd)} is logged{basis} and an estimated "
            f"{format_usd(bill.unlogged_usd)} ({low} to {high}) is not."
        )
    else:
        line += f"{basis}."
    if not math.isnan(baseline) and format_usd(baseline) != format_usd(bill.total_usd):
        line += f" The baseline replays it at the prices below, and gets {format_usd(baseline)}."
    return line


def _pin_line(pin: Pin, found: SideBySide, scenario: Scenario) -> str:
    (pinned,) = rows_of(pin.row)
    was, now = pinned["total_usd"], found.frame["total_usd"][found.rows.name_of(scenario.policy)]
    dollars = format_usd(was) if pinned["feasible"] else "infeasible"
    line = f"Pinned: {dollars} for {settings(pin.scenario, unlike=scenario)}."
    if pin.is_other_history(scenario):
        return f"{line} That is another part of the history, so the two are not compared."
    if not now * was > 0:
        return line
    if pin.scenario.work != scenario.work:
        return f"{line} Now {format_usd(now)}, for work of another size."
    return f"{line} Now {format_usd(now)} ({_change(now / was - 1)})."


def settings(scenario: Scenario, unlike: Scenario | None = None) -> str:
    """A scenario under the names of its controls. With `unlike`, the work that both share is left out."""
    own, other = dict(scenario.work), dict(unlike.work if unlike else ())
    work = [describe(name, own.get(name)) for name in own | other if own.get(name) != other.get(name)]
    said = [scenario.policy.label, *work]
    if scenario.assumptions != (unlike.assumptions if unlike else Assumptions()):
        said.append("other assumptions" if unlike else "your own assumptions")
    return ", ".join(said)
