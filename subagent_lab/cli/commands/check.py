"""`subagent-lab check`: the checklist before agents run unattended."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .. import options
from ..output import say, show
from .agents import short_path


def command(
    folder: Annotated[Path, Argument(help="The project's folder.")] = Path(),
    strict: Annotated[bool, Option("--strict", help="Exit with 1 on a warning too.")] = False,
    budget_usd: options.BudgetUsd = None,
    model: options.Model = None,
    subagent_model: options.SubagentModel = None,
    compact_window: options.CompactWindow = None,
    agents: options.Agents = None,
    settings: options.Settings = None,
    conventions: options.Conventions = "claude-code",
    prices: options.Prices = None,
    json: options.Json = False,
    csv: options.Csv = False,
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
        raise Exit(1)
