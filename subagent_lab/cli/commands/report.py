"""`subagent-lab report`"""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...errors import LabError
from ...transcripts.sources import from_arguments
from .. import options
from ..output import say

Filter = Annotated[list[str] | None, Option(help="Only these. Can be repeated.")]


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
    since: Annotated[str | None, Option(help="First day or time, such as 2026-10-07.")] = None,
    until: Annotated[str | None, Option(help="Last day or time, included.")] = None,
    tz: Annotated[
        str | None, Option("--tz", "--timezone", help="Such as UTC. Default: this computer's.")
    ] = None,
    project: Filter = None,
    session: Filter = None,
    person: Filter = None,
    sample: Annotated[bool, Option("--sample", help="Use the synthetic sample history.")] = False,
    prices: options.Prices = None,
) -> None:
    """Write a report to mail: what a history or an experiment cost, and what would be cheaper."""
    gc.set_threshold(100_000)  # frequent collections would search the large libraries again and again
    from ... import datasets
    from ...views.report import report

    if sample and paths:
        raise LabError("Choose one of --sample and a path.")
    given = {"project": project, "session": session, "person": person}
    filters = {name: names for name, names in given.items() if names}
    written = report(
        datasets.history() if sample else from_arguments(paths),
        output,
        anonymize=anonymize,
        title=title,
        since=since,
        until=until,
        tz=tz,
        prices=prices,
        **filters,
    )
    say(f"Wrote {written}")
