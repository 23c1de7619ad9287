"""`subagent-lab sweep`"""

from pathlib import Path
from typing import Any

import click

from ...errors import LabError
from ...policy import FIELDS
from .. import options
from ..output import show

_COLUMNS = {
    "label": "policy",
    "total_usd": "cost",
    "saving_usd": "saving",
    "saving_share": "share",
    "saving_low_usd": "at least",
    "saving_high_usd": "at most",
    "compactions": "compactions",
}


@click.command(epilog=options.PATHS)
@options.paths
@options.policy(*FIELDS, multiple=True)
@click.option("--ranges/--no-ranges", default=True, help="Give each saving its range, which takes longer.")
@options.selection
@options.history
@options.sample
@options.prices
@options.prices_on
@options.formats
def command(
    ranges: bool, prices: Path | None, prices_on: str | None, json: bool, csv: bool, **given: Any
) -> None:
    """What your history would have cost under other policies. Repeat an option to try several values."""
    grid = options.pop_policy_grid(given)
    if not grid:
        raise LabError("Give the values to try, such as --compact-window 150k --compact-window 300k.")
    ledger = options.chosen_history(prices=prices, **given)

    import pandas as pd

    from ...simulation import Workload, sweep
    from ...simulation.studies.result import steps_break_even, unpriced_note

    terms: dict[str, Any] = {"ranges": ranges, "prices_on": prices_on}
    baseline = sweep(ledger, **terms)
    rows = pd.concat([baseline, sweep(ledger, **terms, **grid)], ignore_index=True)
    notes = [
        "",
        *(f"{label}: {reason}" for label, reason in rows[["label", "reason"]].to_numpy() if reason),
        *(
            f"{row['label']}: another model is taken to need {row['assumed_steps']:.2g} times the requests."
            + (f" It {pays}." if (pays := steps_break_even(row)) else "")
            for row in rows[rows["assumed_steps"].notna() & rows["feasible"]].to_dict("records")
        ),
        *(Workload.of(ledger).notes if "strategy" in grid else ()),
        f"Simulated, at {baseline.attrs['prices']} of {baseline.attrs['prices_on']}. "
        f"The baseline is the work unchanged.{unpriced_note(rows)}",
        "This says nothing of quality.",
    ]
    if not (json or csv):  # an infeasible policy has only its reason, which is in the notes
        rows = rows[rows["feasible"]]
    columns = {name: title for name, title in _COLUMNS.items() if name in rows}
    show(rows, json=json, csv=csv, columns=columns, after=notes)
