"""`subagent-lab advise`"""

from pathlib import Path

import click

from ...errors import LabError
from ...transcripts.loading import load
from ...transcripts.sources import from_arguments
from .. import options
from ..output import say, show


@click.command(epilog=options.PATHS)
@options.paths
@click.option(
    "--days",
    default="30",
    show_default=True,
    help="How many of the history's last days count, or all. --since replaces it.",
)
@options.since
@options.until
@options.tz
@options.project
@options.session
@options.person
@click.option("--top", type=int, help="Only this many changes, which work together.")
@click.option("--keep-models", is_flag=True, help="Move no work to another model.")
@options.sample
@options.prices
@click.option("--prices-on", help="Date of the prices. Default: the price table's.")
@options.json
@options.csv
def command(
    paths: tuple[str, ...],
    days: str,
    since: str | None,
    until: str | None,
    tz: str | None,
    project: tuple[str, ...],
    session: tuple[str, ...],
    person: tuple[str, ...],
    top: int | None,
    keep_models: bool,
    sample: bool,
    prices: Path | None,
    prices_on: str | None,
    json: bool,
    csv: bool,
) -> None:
    """What to change in your configuration, and what that would have saved."""
    if sample and paths:
        raise LabError("Give either paths or --sample.")
    if sample:
        from ...datasets.sample_history import history

        ledger = history().priced(prices)
    else:
        ledger = load(from_arguments(paths), prices=prices)
    from ...simulation.advice import advise

    if filters := options.given(project=project, session=session, person=person):
        ledger = ledger.select(**filters)
    advice = advise(
        ledger,
        days=days,
        since=since,
        until=until,
        tz=tz,
        top=top,
        keep_models=keep_models,
        prices_on=prices_on,
    )
    if json or csv:
        table = advice.to_frame().assign(
            policy=[one.to_dict() if json else one.label for one in advice["policy"]]
        )
        show(table, json=json, csv=csv, before=[advice.headline], after=[advice.verdict, *advice.notes])
    else:
        for line in advice.lines():
            say(line)
