"""What a plot was given, as labelled ledgers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from ...errors import LabError
from ...ledger import Ledger
from ...ledger.display import basis_with_dollars
from ...text.ranking import MOST_NAMED
from ...text.words import count_of, format_usd, list_of, short


class Arm(NamedTuple):
    label: str
    ledger: Ledger
    runs: pd.DataFrame | None = None  # those of a comparison's summary
    is_cut: bool = False  # a run ended before its work did, so the dollars are a lower bound

    def weighted_parts(self) -> list[tuple[Ledger, float]]:
        """Parts whose weighted dollars add up to the mean of a run, each task weighing the same."""
        if self.runs is None or self.runs.empty:
            return [(self.ledger, 1)]
        shares = self.runs.groupby("task")["task"].transform("size") * self.runs["task"].nunique()
        return [(_of_runs(self.ledger, self.runs[shares == share]), 1 / share) for share in shares.unique()]


def arms_of(x: Any) -> list[Arm]:
    """An arm for each entry of a mapping, each policy of a comparison, or each among a ledger's sessions."""
    if isinstance(x, Mapping):
        return [
            Arm(str(label), _ledger_of(value), is_cut=getattr(value, "status", "completed") != "completed")
            for label, value in x.items()
        ] or [Arm("", Ledger())]
    ledger = _ledger_of(x)
    if isinstance(table := getattr(x, "summarized", None), pd.DataFrame):  # a comparison
        runs = {label: table[table["label"] == label] for label in x.policies}
        return [
            Arm(label, _of_runs(ledger, own), own, bool((own["status"] != "completed").any()))
            for label, own in runs.items()
        ]
    labels = ledger.tables.sessions["policy"].unique().tolist()
    if len(labels) > 1:
        return [Arm(label, ledger.select(policy=label)) for label in labels]
    return [Arm("".join(labels), ledger)]


def _of_runs(ledger: Ledger, runs: pd.DataFrame) -> Ledger:
    return ledger.select(session=runs["session"][runs["session"].isin(ledger.tables.sessions["session"])])


def _ledger_of(x: Any) -> Ledger:
    ledger = getattr(x, "ledger", x)
    if not isinstance(ledger, Ledger):
        raise LabError(
            f"A plot needs a ledger, a run, a comparison or a mapping of them, not {type(x).__name__}."
        )
    return ledger


def caption(arms: list[Arm], *remarks: str, dollars: bool = True) -> str:
    """The basis of the figures, their prices, and what the plot leaves out."""
    ledgers = [arm.ledger for arm in arms]
    bases = [word for ledger in ledgers for word in ledger.basis.split(" and ") if word != "empty"]
    sentences = [" and ".join(dict.fromkeys(bases)).capitalize()]
    if dollars and bases:
        sentences[0] += ", at " + " and ".join(dict.fromkeys(ledger.catalog.source for ledger in ledgers))
    if dollars:
        sentences += _mixed_bases(arms)
    if dollars and (unpriced := sum(ledger.unpriced_requests for ledger in ledgers)):
        sentences.append(f"Leaves out {count_of(unpriced, 'request')} without a price")
    if cut := [arm.label for arm in arms if arm.is_cut]:
        sentences.append(f"A run was cut short in {list_of(cut, most=MOST_NAMED)}")
    return " ".join(f"{sentence}." for sentence in (*sentences, *remarks) if sentence)


def _mixed_bases(arms: list[Arm]) -> list[str]:
    """The dollars of each basis, for the arms that have several."""
    return [
        f"Logged{f' in {short(arm.label)}' if len(arms) > 1 else ''}: {basis_with_dollars(arm.ledger.tables)}"
        for arm in [arm for arm in arms if " and " in arm.ledger.basis][:MOST_NAMED]
    ]


def bill_remark(arms: list[Arm]) -> str:
    """The two figures of a single ledger's bill and their sum, or "" if all of it is logged."""
    if len(arms) > 1 or arms[0].runs is not None or not (bill := arms[0].ledger.bill).unlogged_usd > 0:
        return ""
    logged, unlogged, total = map(format_usd, (bill.logged_usd, bill.unlogged_usd, bill.total_usd))
    return f"The bill is {total}: {logged} logged and an estimated {unlogged} unlogged"


def budget_waits(arms: list[Arm], shown: list[Ledger]) -> str:
    """A remark for a plot over time, if the budget stretched a session that it shows."""
    labels = [
        arm.label
        for arm, ledger in zip(arms, shown, strict=True)
        if arm.runs is not None
        and (arm.runs["waited"] & arm.runs["session"].isin(ledger.tables.sessions["session"])).any()
    ]
    return f"The budget made requests take turns in {list_of(labels, most=MOST_NAMED)}" if labels else ""
