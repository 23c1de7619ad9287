"""`subagent-lab archive`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...transcripts.archiving import archive
from ...transcripts.sources import from_arguments
from ..output import say


def command(
    paths: Annotated[
        list[str] | None,
        Argument(help="Folders or files, each as PATH or PERSON=PATH. Default: your history."),
    ] = None,
    to: Annotated[Path | None, Option(help="The archive's folder. Default: ~/.subagent-lab/archive.")] = None,
) -> None:
    """Keep Claude Code's history beyond its 30 days. Only changed files are read."""
    done = archive(from_arguments(paths), to)
    say(
        f"{done.path} holds {done.requests:,} requests, {done.new_requests:,} of them new. "
        f"Files read: {done.files_read:,}; unchanged: {done.files_unchanged:,}."
    )
    for note in done.notes:
        say(note)
