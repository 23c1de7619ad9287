"""`subagent-lab archive`"""

from pathlib import Path

import click

from ...history.archive import archive
from ...history.sources import from_arguments
from ..output import say


@click.command(epilog="PATHS: Folders or files, each as PATH or PERSON=PATH. Default: your history.")
@click.argument("paths", nargs=-1)
@click.option(
    "--to", type=click.Path(path_type=Path), help="The archive's folder. Default: ~/.subagent-lab/archive."
)
# Not `options.client`, since importing that module would slow the check of an unchanged archive.
@click.option("--client", multiple=True, help="Only this client, such as codex. Can be repeated.")
def command(paths: tuple[str, ...], to: Path | None, client: tuple[str, ...]) -> None:
    """Keep your history after the client has deleted its logs. Only changed files are read."""
    done = archive(from_arguments(paths), to, client=client)
    say(done.summary)
    for note in done.notes:
        say(note)
