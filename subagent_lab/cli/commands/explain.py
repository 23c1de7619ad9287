"""`subagent-lab explain`"""

from typing import Any

import click

from ...inputs import whole_number
from .. import options
from ..output import say, show


@click.command(epilog=options.PATHS)
@options.paths
@click.option("--top", default="10", show_default=True, help="How many prompts, files and commands to list.")
@click.option(
    "--no-labels", "labels", flag_value=False, default=True, help="Print no title, prompt, path or command."
)
@options.days
@options.selection
@options.history
@options.sample
@options.prices
@options.formats
def command(top: str, labels: bool, json: bool, csv: bool, **given: Any) -> None:
    """Where the money went: the parts of the context, and the most expensive prompts, files and commands."""
    count, ledger = whole_number(top, "--top"), options.chosen_history(**given)
    from ...views.flame.rankings import rankings
    from ...views.flame.summary import closing_lines, opening_lines, summary

    ranked = rankings(ledger, count, labels=labels)
    if json or csv:
        show(ranked, json=json, csv=csv, before=opening_lines(ledger), after=closing_lines(ledger))
    else:
        say(summary(ledger, ranked))
