"""`subagent-lab advise`"""

from typing import Annotated

from typer import Argument, Option

from ...errors import LabError
from ...transcripts.loading import load
from ...transcripts.sources import from_arguments
from .. import options
from ..output import say, show
from .cost import Filter


def command(
    paths: Annotated[
        list[str] | None,
        Argument(help="Transcripts, archives or saved ledgers. Default: your history."),
    ] = None,
    days: Annotated[str, Option(help="How many of the history's last days count, or all.")] = "30",
    since: Annotated[str | None, Option(help="First day or time, in place of --days.")] = None,
    until: Annotated[str | None, Option(help="Last day or time, included.")] = None,
    tz: Annotated[
        str | None, Option("--tz", "--timezone", help="Such as UTC. Default: this computer's.")
    ] = None,
    project: Filter = None,
    session: Filter = None,
    person: Filter = None,
    top: Annotated[int | None, Option(help="Only this many changes, which work together.")] = None,
    keep_models: Annotated[bool, Option("--keep-models", help="Move no work to another model.")] = False,
    sample: Annotated[bool, Option("--sample", help="Use the synthetic sample history.")] = False,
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

    if project or session or person:
        ledger = ledger.select(project=project or None, session=session or None, person=person or None)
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
