"""A row for each attempt at a run, with what it cost."""

import numpy as np
import pandas as pd

from ..ledger import MAIN, Ledger
from .attempt import Attempt
from .design import LAB, Design

LOGGED_PARTS = ("input_usd", "cache_write_usd", "cache_read_usd", "output_usd")
PARTS = (*LOGGED_PARTS, "unlogged_usd")  # they add up to `cost_usd`
_DTYPES = {
    "task": "str",
    "label": "str",
    "repeat": "int64",
    "session": "str",
    "order": "int64",
    "status": "str",
    "reason": "str",
    "passed": "boolean",
    "done": "bool",
    "success": "bool",
    "finished": "bool",
    "charged_usd": "float64",
    "waited": "bool",
}


def run_table(attempts: list[Attempt], ledger: Ledger, design: Design) -> pd.DataFrame:
    runs = pd.DataFrame([_outcome(one, design) for one in attempts], columns=list(_DTYPES)).astype(_DTYPES)
    figures = _figures(ledger, runs["session"])
    if any(one.score is not None for one in attempts):
        runs["score"] = pd.Series([one.score for one in attempts], dtype="float64")
    if design.runner != LAB:
        runs["client_usd"] = pd.Series([one.client_usd for one in attempts], dtype="float64")
        if design.basis == "emulated":  # the transcript has real times, and a script answers at once
            figures[["seconds", "agent_minutes"]] = np.nan
    return pd.concat([runs, figures], axis=1)


def _outcome(attempt: Attempt, design: Design) -> dict[str, object]:
    lacks_verdict = design.tasks[attempt.cell.task].checked and attempt.passed is None
    is_done = attempt.status == "completed" and not lacks_verdict
    return {
        **attempt.cell._asdict(),
        "session": attempt.session,
        "order": attempt.order,
        "status": attempt.status,
        "reason": attempt.reason,
        "passed": attempt.passed,
        "done": is_done,
        "success": is_done and attempt.passed is not False,
        "finished": attempt.is_final(design.share),
        "charged_usd": attempt.charged.usd,
        "waited": attempt.waited,
    }


def _figures(ledger: Ledger, sessions: "pd.Series[str]") -> pd.DataFrame:
    requests = ledger.requests
    dollars = ["cost_usd", *LOGGED_PARTS]
    counts = ["requests", "unpriced_requests", "subagents", "peak_context_tokens"]
    sums = requests.groupby("session")[[*dollars, "cache_read_tokens", "context_tokens"]].sum()
    totals = ledger.sessions.set_index("session")[["seconds", "agent_minutes", *counts]]
    main = requests[requests["agent"] == MAIN]
    figures = sums[dollars].join(totals, how="outer")
    figures = figures.assign(
        peak_main_context_tokens=main.groupby("session")["context_tokens"].max(),
        compactions=ledger.facts("compactions").groupby("session").size(),
        cached_share=sums["cache_read_tokens"] / sums["context_tokens"],
    )
    figures = figures.reindex(sessions).fillna(0)
    figures = figures.astype(dict.fromkeys([*counts, "peak_main_context_tokens", "compactions"], int))
    # A client may not log its compaction calls. Leaving them out would favour the arm that compacts most.
    unlogged = ledger.unlogged.groupby("session")["cost_usd"].sum()
    figures["unlogged_usd"] = unlogged.reindex(figures.index, fill_value=0.0)
    figures["cost_usd"] += figures["unlogged_usd"]
    # A part of a run's cost would pass for the whole, and let an unpriced model look cheap.
    figures.loc[figures["unpriced_requests"] > 0, ["cost_usd", *PARTS]] = np.nan
    return figures.reset_index(drop=True)
