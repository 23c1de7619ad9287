"""`subagent-lab report`"""

from pathlib import Path
from typing import Any

import click

from ...history.sources import from_arguments
from .. import options
from ..output import say


@click.command(
    epilog="PATHS: A saved experiment, or histories, each as PATH or PERSON=PATH. Default: your history."
)
@options.paths
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="A .html or .md file. Default: subagent-lab-report.html, or the next free name.",
)
@click.option(
    "--anonymize", "--anonymise", is_flag=True, help="Replace project, branch, person and agent names."
)
@click.option("--labels", is_flag=True, help="Quote your session titles, prompts, paths and commands.")
@click.option("--title", help="The report's heading.")
@options.history
@options.selection
@options.sample
@options.prices
def command(paths: tuple[str, ...], sample: bool, **settings: Any) -> None:
    """Write a report to mail: what a history or an experiment cost, and what would be cheaper."""
    from ... import datasets
    from ...views.report import report

    options.tune_libraries()
    source = datasets.history() if sample else from_arguments(paths)
    say(f"Wrote {report(source, **options.typed_options(**settings))}")
