"""`subagent-lab check`: the checklist before agents run unattended."""

from pathlib import Path
from typing import Any

import click

from .. import options
from ..output import show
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
    table = check(folder, policy, **options.typed_options(**settings))
    errors, warnings = (int((table.level == level).sum()) for level in ("error", "warning"))
    summary = f"Errors: {errors}. Warnings: {warnings}."
    if not (json or csv):
        places = zip(table.level, table.agent, table["where"], strict=True)
        table["subject"] = [short_path(_subject(*place), folder) for place in places]
        table["message"] = [short_path(" ".join(text.split()), folder) for text in table.message]
    shown = {name: name for name in ("level", "topic", "subject", "message")}
    show(table, json=json, csv=csv, columns=shown, after=[summary])
    if errors or (strict and warnings):
        raise SystemExit(1)


def _subject(level: str, agent: str, where: str) -> str:
    return f"{agent} ({where})" if agent and agent != where and level != "ok" else agent or where
