"""`subagent-lab verify`"""

from typing import Any

import click

from .. import options
from ..output import say, show


@click.command(epilog=options.PATHS)
@options.paths
@click.option("--at", help="The day or time of the change. Default: when the set-up changed most clearly.")
@click.option(
    "--field",
    "--fields",
    "fields",
    multiple=True,
    help="Judge only this setting, such as cache_ttl; several with commas. Default: all that changed.",
)
@options.days
@options.selection
@options.history
@options.sample
@options.prices
@options.formats
def command(at: str | None, fields: tuple[str, ...], json: bool, csv: bool, **given: Any) -> None:
    """Whether a change of model, window, cache lifetime or strategy paid."""
    ledger = options.chosen_history(**given)
    from ...analysis.before_after import before_after

    result = before_after(ledger, at=at, fields=fields or None, tz=given["tz"])
    if json or csv:
        show(result.to_frame(), json=json, csv=csv)
    else:
        say(str(result))
