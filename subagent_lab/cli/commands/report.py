"""`subagent-lab report`"""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...errors import LabError
from ...transcripts.sources import from_arguments
from .. import options
from ..output import say


def command(
    paths: Annotated[
        list[str] | None,
        Argument(
            help="A saved experiment, or histories, each as PATH or PERSON=PATH. Default: your history."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A .html or .md file. Default: subagent-lab-report.html, or the next free name.",
        ),
    ] = None,
    anonymize: Annotated[
        bool, Option("--anonymize", "--anonymise", help="Replace project, branch, person and agent names.")
    ] = False,
    title: Annotated[str | None, Option(help="The report's heading.")] = None,
    since: options.Since = None,
    until: options.Until = None,
    tz: options.Zone = None,
    project: options.Filter = None,
    session: options.Filter = None,
    person: options.Filter = None,
    sample: options.Sample = False,
    prices: options.Prices = None,
) -> None:
    """Write a report to mail: what a history or an experiment cost, and what would be cheaper."""
    gc.set_threshold(100_000)  # frequent collections would search the large libraries again and again
    from ... import datasets
    from ...views.report import report

    if sample and paths:
        raise LabError("Choose one of --sample and a path.")
    written = report(
        datasets.history() if sample else from_arguments(paths),
        output,
        anonymize=anonymize,
        title=title,
        since=since,
        until=until,
        tz=tz,
        prices=prices,
        **options.given(project=project, session=session, person=person),
    )
    say(f"Wrote {written}")
