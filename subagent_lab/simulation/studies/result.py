"""How a study's answer reads and shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...text.display import Displayable
from ...text.document import Aside, Document, Points, Table, Verdict, table
from ...text.words import count_of, format_usd
from ..assumptions import STEPS_LIMITS
from ..break_even_steps import break_even_words
from .study import ROUNDING_USD

MAX_ROWS = 30
AT_CENTRAL = "At the central assumptions"  # opens a verdict whose winner was not tested across their range
ASSUMPTION_NAMES = {
    "rereading": "how much a fresh agent rereads",
    "fork_brief": "the size of a fork's brief",
    "opening": "the size of a fresh agent's system prompt",
    "tokenizer": "the difference between tokenizers",
    "summary_tokens": "the size of a summary",
    "kept_tokens": "what a compaction keeps",
    "rework_tokens": "rework after a compaction",
    "unlogged": "spend that the logs lack",
    "forks_renew_parent": "whether forks keep their parent's cache alive",
    "warm_opening": "whether other sessions keep the opening in the cache",
    "unknown_cache": "cache use that the logs do not give",
    "steps": "how many requests another model takes",
}


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Displayable):
    """`frame` has the figures, `verdict` says what they mean, and `caption` where they came from."""

    frame: pd.DataFrame
    verdict: str
    caption: str

    shown: ClassVar[tuple[str, ...]] = ("total_usd", "saving_usd", "saving_low_usd", "saving_high_usd")

    def _table(self) -> Table:
        frame = self.frame.head(MAX_ROWS)
        columns = {} if "label" in self.shown else {str(frame.index.name or ""): map(str, frame.index)}
        for name in filter(frame.__contains__, self.shown):
            shown = _usd if name.endswith("_usd") else _whole if frame[name].dtype.kind == "f" else str
            columns[name] = map(format_multiple if name.endswith("_steps") else shown, frame[name].tolist())
        return table("", columns)

    def document(self) -> Document:
        rows = self.frame.head(MAX_ROWS)
        names = rows["label"] if "label" in self.shown else rows.index
        reasons = [f"{name}: {why}" for name, why in zip(names, rows.get("reason", ()), strict=False) if why]
        return Document([Verdict(self.verdict), self._table(), Points(reasons), Aside(self.caption)])


def _usd(dollars: float) -> str:
    return "" if pd.isna(dollars) else format_usd(dollars)


def format_multiple(multiple: float) -> str:
    least, most = STEPS_LIMITS
    if pd.isna(multiple):
        return ""
    return f"over {most}" if multiple > most else f"under {least}" if multiple < least else f"{multiple:.2f}"


def _whole(number: float) -> str:
    return "" if pd.isna(number) else f"{number:,.0f}"


def cheapest(arms: pd.DataFrame) -> Any:
    """The label of the cheapest row, the first among equals, or None if none has a cost."""
    totals = arms["total_usd"].to_numpy()
    if np.isnan(totals).all():
        return None
    return arms.index[int(np.argmax(totals <= np.nanmin(totals) + ROUNDING_USD))]


def matters_most(row: Mapping[Any, Any] | pd.Series) -> str:
    name = row["matters_most"]
    return f" (what matters most is {ASSUMPTION_NAMES[name]})" if name else ""


def steps_break_even(row: Mapping[Any, Any] | pd.Series) -> str:
    """A clause such as "pays unless it takes 2.6 times the requests", or "" if no model changes."""
    return break_even_words(row.get("break_even_steps", float("nan")))


def sentence(clauses: list[str]) -> str:
    return "; ".join(clauses) + "."


def unpriced_note(arms: pd.DataFrame) -> str:
    """What a caption must add about the dollars in these rows."""
    said = " Totals include an estimate of unlogged spend." if arms["unlogged_usd"].max() > 0 else ""
    if unpriced := int(arms["unpriced_requests"].min()):
        said += f" They leave out {count_of(unpriced, 'request')} without a price."
    return said
