"""`subagent-lab run`: one task under one policy."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...errors import Interrupted, LabError, LabWarning
from ...files import replacing
from ...policy import Policy
from ...units import format_usd
from .. import options
from ..output import require_one_format, say, show

if TYPE_CHECKING:
    from ...runtime import Run, Task

COLUMNS = {
    "agent": "agent",
    "kind": "kind",
    "model": "model",
    "status": "status",
    "requests": "requests",
    "peak_context_tokens": "peak context",
    "seconds": "seconds",
    "cost_usd": "cost",
}
EXIT_FAILED, EXIT_BUDGET, EXIT_INTERRUPTED = 1, 3, 130


@click.command(epilog="TASK: A bundled task, a task file, a folder, or a prompt.")
@click.argument("task", default="three-modules")
@click.option("--workspace", type=click.Path(path_type=Path), help="The folder that a prompt is about.")
@click.option("--allow", multiple=True, help="A grant, such as 'Bash(pytest *)'.")
@click.option("--strategy", help="inline, fork or independent.")
@options.model
@options.subagent_model
@options.compact_window
@options.cache_ttl
@options.agents
@options.settings
@options.conventions
@click.option("--permission-mode", help="Such as acceptEdits or plan.")
@options.live
@options.budget_usd
@options.budget_tokens
@options.prices
@click.option("--save", type=click.Path(path_type=Path), help="Save the ledger here, as Parquet.")
@click.option("--patch", type=click.Path(path_type=Path), help="Save the agents' changes here, as a diff.")
@options.json
@options.csv
def command(
    task: str,
    workspace: Path | None,
    allow: tuple[str, ...],
    strategy: str | None,
    model: str | None,
    subagent_model: str | None,
    compact_window: str | None,
    cache_ttl: str | None,
    agents: str | None,
    settings: Path | None,
    conventions: str,
    permission_mode: str | None,
    live: bool,
    budget_usd: float | None,
    budget_tokens: int | None,
    prices: Path | None,
    save: Path | None,
    patch: Path | None,
    json: bool,
    csv: bool,
) -> None:
    """Run one task. Exit code: 0 done, 1 failed or check failed, 2 bad input, 3 out of budget."""
    from ... import launch

    require_one_format(json=json, csv=csv)
    policy = Policy(strategy, model, subagent_model, compact_window, cache_ttl=cache_ttl)
    chosen = _task(task, workspace, allow)
    for path in filter(None, (save, patch)):
        _check_writable(path)
    if not live:  # its notes repeat them at the end, and a live run should warn before it spends
        warnings.simplefilter("ignore", LabWarning)
    run = launch.start(
        chosen,
        policy,
        client=launch.live_client() if live else None,
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
        prices=prices,
        agents=agents or (),
        settings=settings,
        conventions=conventions,
        permission_mode=permission_mode,
    )
    interrupted = _follow(run)
    if live and not patch and run.diff():
        patch = _unused(Path("changes.patch"))  # work that was paid for must outlive the copy
    show(run.ledger.agents, json=json, csv=csv, columns=COLUMNS, before=[run.answer, ""], after=_closing(run))
    if save:
        run.ledger.save(save)
    if patch:
        with replacing(patch) as scratch:
            scratch.write_bytes(run.diff().encode(errors="replace"))
        say(f"The changes are in {patch}.", aside=True)
    run.close()
    failed = run.status != "completed" or run.passed is False
    raise SystemExit(
        EXIT_INTERRUPTED if interrupted else EXIT_BUDGET if run.status == "budget" else EXIT_FAILED * failed
    )


def _task(text: str, workspace: Path | None, allow: tuple[str, ...]) -> "Task":
    from dataclasses import replace
    from os.path import isdir, isfile  # unlike pathlib's, these take a long prompt without raising

    from ... import datasets
    from ...runtime import Task

    if isfile(text):  # noqa: PTH113
        task = Task.load(text)
    elif isdir(text) and text not in datasets.TASKS:  # noqa: PTH112
        task = datasets.survey(text)
    elif len(text.split()) == 1 or text.endswith((".yaml", ".yml")):
        if Path(text).suffix or "/" in text:
            raise LabError(f"No such file or folder: {text}")
        task = datasets.task(text)
    else:
        task = Task(text, workspace=workspace or ".")
    return replace(task, allow=(*task.allow, *allow), workspace=workspace or task.workspace)


def _check_writable(path: Path) -> None:
    """Before the run, so that what was paid for is not lost afterwards."""
    target = path.expanduser().absolute()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir():
        raise LabError(f"{target} is a folder. Give the name of a file.")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise LabError(f"Cannot write {target}: {folder} is not a folder that you can write to.")


def _follow(run: "Run") -> bool:
    """Show the running cost until the end. True if the user interrupted."""
    from rich.console import Console

    run.finish()
    try:
        with Console(stderr=True).status("") as status_line:
            while not run.wait(0.2).done:
                working = sum(agent.state == "running" for agent in run.agents)
                status_line.update(f"{_spent(run)}, {working} working ({run.basis})")
    except KeyboardInterrupt as interrupt:
        if not isinstance(interrupt, Interrupted):
            run.stop()
            run.wait()
        return True
    return False


def _spent(run: "Run") -> str:
    if run.budget_tokens is not None:
        return f"{run.spent_tokens:,} of {run.budget_tokens:,} tokens"
    return format_usd(run.spent_usd) + ("" if run.budget_usd is None else f" of {format_usd(run.budget_usd)}")


def _closing(run: "Run") -> list[str]:
    ledger = run.ledger
    session = ledger.sessions.iloc[0]
    check = {None: "", True: ", check passed", False: ", check failed"}[run.passed]
    unpriced = f", {ledger.unpriced_requests} requests unpriced" if ledger.unpriced_requests else ""
    return [
        "",
        f"{run.status.capitalize()}{check}: {format_usd(ledger.cost_usd)} "
        f"({run.basis}, {ledger.catalog.source}{unpriced}), "
        f"{session['seconds']:,.0f} s elapsed, {session['agent_minutes']:,.1f} agent-minutes.",
        *run.notes,
    ]


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in range(2, 1_000_000))
    return next(candidate for group in ([path], numbered) for candidate in group if not candidate.exists())
