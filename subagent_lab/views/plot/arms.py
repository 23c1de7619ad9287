"""What a plot was given, as labelled ledgers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from ...errors import LabError
from ...ledger import Ledger
from ...ledger.display import counted


class Arm(NamedTuple):
    label: str
    ledger: Ledger
    runs: int = 1  # its dollars are shown divided by this


def arms_of(x: Any) -> list[Arm]:
    """An arm for each entry of a mapping, each policy of a comparison, or each among a ledger's sessions."""
    if isinstance(x, Mapping):
        return [Arm(str(label), _ledger_of(value)) for label, value in x.items()] or [Arm("", Ledger())]
    ledger = _ledger_of(x)
    sessions = ledger.book.sessions
    if isinstance(table := getattr(x, "runs", None), pd.DataFrame):  # a comparison: agree with its summary
        table = table[table["in_summary"]]
        runs = {label: table.loc[table["label"] == label, "session"] for label in x.policies}
        return [
            Arm(label, ledger.select(session=own[own.isin(sessions["session"])]), max(len(own), 1))
            for label, own in runs.items()
        ]
    labels = sessions["policy"].unique().tolist()
    if len(labels) > 1:
        return [Arm(label, ledger.select(policy=label)) for label in labels]
    return [Arm("".join(labels), ledger)]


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
    if dollars and (unpriced := sum(ledger.unpriced_requests for ledger in ledgers)):
        sentences.append(f"Leaves out {counted(unpriced, 'request')} without a price")
    return " ".join(f"{sentence}." for sentence in (*sentences, *remarks) if sentence)
