"""Advice: a frame with a row for each change, which reads as one message."""

from typing import Any

import pandas as pd

from ...policy import Policy
from ...text.display import Displayable
from ...text.document import Aside, Block, Document, Text

COLUMNS = {
    "rank": "int64",
    "client": "str",
    "kind": "str",  # setting, agent file, instruction, habit or experiment
    "change": "str",
    "monthly_usd": "float64",  # the next three, for 30 days
    "monthly_low_usd": "float64",
    "monthly_high_usd": "float64",
    "added_usd": "float64",  # on top of the settings above it: what the message gives
    "added_low_usd": "float64",
    "added_high_usd": "float64",
    "break_even_steps": "float64",
    "saving_usd": "float64",  # with no other change
    "saving_low_usd": "float64",
    "saving_high_usd": "float64",
    "saving_share": "float64",
    "saving_tokens": "int64",
    "matters_most": "str",
    "where": "str",
    "line": "str",
    "seen_working": "bool",
    "evidence": "str",
    "caveat": "str",
    "task_command": "str",
    "test_command": "str",
    "changes_model": "bool",
    "combined": "bool",  # it is in the block to paste
    "together_usd": "float64",
    "together_low_usd": "float64",
    "together_high_usd": "float64",
    "policy": "object",
    "since": "str",
    "until": "str",
    "basis": "str",
}


class Advice(Displayable, pd.DataFrame):
    """A row for each advised change. A part of it, such as `head()`, is a plain frame.

    `settings`, `present_policy` and `combined_policy` are those of the client that cost most, and
    `settings_by_client` has every client's block.

    `added_usd` is the saving that the message gives, over all of the work. `saving_usd` is what the change
    saves with no other. `monthly_usd` is `added_usd` scaled from the client's dates to 30 days, and needs a
    week of work. If the first half of the dates holds under 2% of the cost, those days do not count. Each has
    a low and a high column. `considered` has every change that was tried, with `why_not`.
    """

    _metadata = [  # noqa: RUF012
        *("headline", "verdict", "body", "notes", "baseline_usd", "recorded_usd", "months", "considered"),
        *("present_policy", "combined_policy", "settings", "settings_by_client", "trim_opening_usd"),
    ]

    headline: str
    verdict: str
    body: list[Block]  # the message between its headline and its notes
    notes: tuple[str, ...]
    baseline_usd: float
    recorded_usd: float | None
    months: float
    considered: pd.DataFrame
    present_policy: Policy
    combined_policy: Policy
    settings: dict[str, Any]
    settings_by_client: dict[str, dict[str, Any]]
    trim_opening_usd: float  # for each 1,000 tokens less of starting context, over all of the work

    @property
    def best_keeping_models(self) -> dict[Any, Any] | None:
        """The first row that changes no model."""
        return next((row for row in self.to_dict("records") if not row["changes_model"]), None)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    def document(self) -> Document:
        return Document([Text(self.headline), *self.body, Aside(" ".join(self.notes))])
