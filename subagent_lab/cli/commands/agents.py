"""`subagent-lab agents`: list, enable and disable."""

import os
from pathlib import Path
from typing import Any

import click

from ...errors import LabError
from ...paths import typed_path
from .. import options
from ..output import say, show

_SHOWN = {"name": "name", "type": "type", "origin": "source", "state": "state", "model": "model"}


@click.command(epilog="WORDS: A project's folder, or `enable NAME [FOLDER]`, or `disable NAME [FOLDER]`.")
@click.argument("words", nargs=-1)
@click.option("--profile", is_flag=True, help="Enable or disable a profile.")
@options.policy("model", "subagent-model")
@options.configuration
@options.formats
def command(
    words: tuple[str, ...],
    profile: bool,
    model: str | None,
    subagent_model: str | None,
    json: bool,
    csv: bool,
    **configuration: Any,
) -> None:
    """List agents and profiles with their source, state and real model, or enable or disable one."""
    from ...agents import disable, enable, list_agents
    from ...policy import Policy

    match words or ["."]:
        case [("enable" | "disable") as action, name, *rest] if len(rest) < 2:
            folder = rest[0] if rest else "."
            (enable if action == "enable" else disable)(name, folder, profile=profile)
            say(f"{name} is {action}d in the lab. Claude Code's and Veai's files are unchanged.", aside=True)
        case [folder] if folder not in ("enable", "disable"):
            pass
        case _:
            raise LabError(
                "Write `agents [FOLDER]`, `agents enable NAME [FOLDER]` or `agents disable NAME [FOLDER]`."
            )

    policy = Policy(model=model, subagent_model=subagent_model)
    table = list_agents(folder, policy, **options.typed_options(**configuration))
    after = [f"Warning: {problem}" for problem in table.attrs["problems"]]
    if warned := int((table.warnings != "").sum()):
        after.append(f"Agents that come with warnings: {warned}. `subagent-lab check` shows them.")
    if not (json or csv):
        table["origin"] = [short_path(source, folder) for source in table.source]
        reasons = table.model_reason.where(table.state == "enabled", table.state_reason)
        table["why"] = [short_path(reason, folder) for reason in reasons]
    show(table, json=json, csv=csv, columns=_SHOWN | {"why": "why"}, after=after)


def short_path(text: str, folder: str | Path) -> str:
    """Paths in a text, from the project's folder or from home."""
    for base, short in ((typed_path(folder).resolve(), ""), (Path.home(), "~/")):
        if base.name:
            text = text.replace(f"{base}{os.sep}", short)
    return text
