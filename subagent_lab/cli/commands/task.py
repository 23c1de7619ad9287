"""`subagent-lab task`: a task file from one of your sessions."""

import shlex
from pathlib import Path
from typing import Any

import click

from .. import options
from ..output import say


@click.command(epilog=f"SESSION: Its id, or the start of it.\n\n{options.PATHS}")
@click.argument("session")
@options.paths
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    default="task.yaml",
    show_default=True,
    help="The file to write. One that exists is never replaced.",
)
@options.history
def command(session: str, paths: tuple[str, ...], output: Path, **settings: Any) -> None:
    """Write a task file from a session: its first prompt, and its repository at that time."""
    from ...datasets.tasks.from_session import task_from_session

    ledger = options.load_history(paths, **options.typed_options(**settings))
    file = task_from_session(session, output, source=ledger)
    say(f"Wrote {file}. Read it, and fill in `check` and `allow`. Then:")
    say(f"  subagent-lab compare {shlex.quote(str(file))} --live --budget-usd 5")
