"""`subagent-lab report`"""

import gc
from pathlib import Path

import click

from ...errors import LabError
from ...transcripts.sources import from_arguments
from .. import options
from ..output import say


@click.command(
    epilog="PATHS: A saved experiment, or histories, each as PATH or PERSON=PATH. Default: your history."
)
@click.argument("paths", nargs=-1)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="A .html or .md file. Default: subagent-lab-report.html, or the next free name.",
)
@click.option(
    "--anonymize", "--anonymise", is_flag=True, help="Replace project, branch, person and agent names."
)
@click.option("--title", help="The report's heading.")
@options.since
@options.until
@options.tz
@options.project
@options.session
@options.person
@options.sample
@options.prices
def command(
    paths: tuple[str, ...],
    output: Path | None,
    anonymize: bool,
    title: str | None,
    since: str | None,
    until: str | None,
    tz: str | None,
    project: tuple[str, ...],
    session: tuple[str, ...],
    person: tuple[str, ...],
    sample: bool,
    prices: Path | None,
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
