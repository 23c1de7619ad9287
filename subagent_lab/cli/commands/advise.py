"""`subagent-lab advise`"""

from pathlib import Path
from typing import Any

import click

from .. import options
from ..output import say, show


@click.command(epilog=options.PATHS)
@options.paths
@options.days
@options.selection
@options.history
@click.option("--top", type=int, help="Only the first changes for each client.")
@click.option("--keep-models", is_flag=True, help="Leave out the experiments with other models.")
@click.option(
    "--settings",
    type=click.Path(path_type=Path),
    help="The client's settings file. Default: this machine's, if the history is its own.",
)
@click.option("--no-settings", is_flag=True, help="Read no settings.")
@options.at_most_one("settings", "no_settings")
@options.sample
@options.prices
@options.prices_on
@options.formats
def command(
    days: str | None,
    top: int | None,
    keep_models: bool,
    prices_on: str | None,
    json: bool,
    csv: bool,
    **given: Any,
) -> None:
    """What to change in your configuration, and what that would have saved."""
    dates = {name: given.pop(name) for name in ("since", "until", "tz")}
    file, unread = given.pop("settings"), given.pop("no_settings")
    is_own = not (given["paths"] or given["sample"])
    settings = file or (False if unread or given["sample"] else is_own or None)
    ledger = options.chosen_history(**given)
    from ...analysis.advice import advise

    chosen = {"settings": settings, "paths": given["paths"], **dates}
    advice = advise(ledger, days=days, top=top, keep_models=keep_models, prices_on=prices_on, **chosen)
    if json or csv:
        policies = [one.to_dict() if json else one.label for one in advice["policy"]]
        table = advice.to_frame().assign(policy=policies)
        show(table, json=json, csv=csv, before=[advice.headline], after=[advice.verdict, *advice.notes])
    else:
        say(str(advice))
