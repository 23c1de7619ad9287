"""`subagent-lab check`: the checklist before agents run unattended."""

from pathlib import Path

import click

from .. import options
from ..output import say, show
from .agents import short_path


@click.command(epilog="FOLDER: The project's folder.")
@click.argument("folder", type=click.Path(path_type=Path), default=Path())
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
@options.budget_usd
@options.model
@options.subagent_model
@options.compact_window
@options.agents
@options.settings
@options.conventions
@options.prices
@options.json
@options.csv
def command(
    folder: Path,
    strict: bool,
    budget_usd: float | None,
    model: str | None,
    subagent_model: str | None,
    compact_window: str | None,
    agents: str | None,
    settings: Path | None,
    conventions: str,
    prices: Path | None,
    json: bool,
    csv: bool,
) -> None:
    """Check a project's agents before they run unattended. Exits with 1 on an error."""
    from ...agents import check
    from ...policy import Policy

    table = check(
        folder,
        Policy(model=model, subagent_model=subagent_model, compact_window=compact_window),
        budget_usd=budget_usd,
        agents=agents,
        settings=settings,
        conventions=conventions,
        prices=prices,
    )
    errors, warnings = (int((table.level == level).sum()) for level in ("error", "warning"))
    summary = f"Errors: {errors}. Warnings: {warnings}."
    if json or csv:
        show(table, json=json, csv=csv, after=[summary])
    else:
        for level, topic, agent, where, message in table.itertuples(index=False):
            subject = (
                agent
                if level == "ok" and agent
                else f"{agent} ({where})"
                if agent not in ("", where)
                else where
            )
            say(short_path(f"{level:<8}{topic:<16}{subject}: {' '.join(message.split())}", folder))
        say(summary)
    if errors or (strict and warnings):
        raise SystemExit(1)
