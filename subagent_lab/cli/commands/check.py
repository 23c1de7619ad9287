"""`subagent-lab check`: the checklist before agents run unattended."""

from pathlib import Path
from typing import Any

import click

from .. import options
from ..output import say, show
from .agents import short_path


@click.command(epilog="FOLDER: The project's folder.")
@click.argument("folder", type=click.Path(path_type=Path), default=Path())
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
@options.budget_usd
@options.policy("model", "subagent-model", "compact-window")
@options.configuration
@options.formats
def command(
    folder: Path,
    strict: bool,
    model: str | None,
    subagent_model: str | None,
    compact_window: str | None,
    json: bool,
    csv: bool,
    **settings: Any,
) -> None:
    """Check a project's agents before they run unattended. Exits with 1 on an error."""
    from ...agents import check
    from ...policy import Policy

    policy = Policy(model=model, subagent_model=subagent_model, compact_window=compact_window)
    table = check(folder, policy, **options.given(**settings))
    errors, warnings = (int((table.level == level).sum()) for level in ("error", "warning"))
    summary = f"Errors: {errors}. Warnings: {warnings}."
    if json or csv:
        show(table, json=json, csv=csv, after=[summary])
    else:
        for level, topic, agent, where, message in table.itertuples(index=False):
            subject = agent or where
            if level != "ok" and subject != where:
                subject += f" ({where})"
            say(short_path(f"{level:<8}{topic:<16}{subject}: {' '.join(message.split())}", folder))
        say(summary)
    if errors or (strict and warnings):
        raise SystemExit(1)
