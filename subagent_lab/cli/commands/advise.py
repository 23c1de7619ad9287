"""`subagent-lab advise`"""

from typing import Annotated

from typer import Option

from ...errors import LabError
from ...transcripts.loading import load
from ...transcripts.sources import from_arguments
from .. import options
from ..output import say, show


def command(
    paths: options.Histories = None,
    days: Annotated[
        str, Option(help="How many of the history's last days count, or all. --since replaces it.")
    ] = "30",
    since: options.Since = None,
    until: options.Until = None,
    tz: options.Zone = None,
    project: options.Filter = None,
    session: options.Filter = None,
    person: options.Filter = None,
    top: Annotated[int | None, Option(help="Only this many changes, which work together.")] = None,
    keep_models: Annotated[bool, Option("--keep-models", help="Move no work to another model.")] = False,
    sample: options.Sample = False,
    prices: options.Prices = None,
    prices_on: Annotated[str | None, Option(help="Date of the prices. Default: the price table's.")] = None,
    json: options.Json = False,
    csv: options.Csv = False,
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
