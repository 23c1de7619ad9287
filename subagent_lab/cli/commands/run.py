"""`subagent-lab run`: one task under one policy."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ... import signals
from ...errors import LabError, LabWarning
from ...files import atomic_write
from ...paths import typed_path, unused_path
from ...policy import FIELDS, Policy
from ...text.words import format_usd, short
from .. import options
from ..output import say, show

if TYPE_CHECKING:
    from ...runtime.run import Run
    from ...workspace.task import Task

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
EXIT_FAILED, EXIT_BUDGET = 1, 3
DEFAULT_PATCH = Path("changes.patch")
SAVING_SHARE = 0.25  # the most of its time that a live run spends on saving as it goes


@click.command(epilog="TASK: A bundled task, a task file, a folder, or a prompt.")
@click.argument("task", default="three-modules")
@click.option("--workspace", type=click.Path(path_type=Path), help="The folder that a prompt is about.")
@click.option("--allow", multiple=True, help="A grant, such as 'Bash(pytest *)'.")
@options.policy()
@options.configuration
@click.option("--permission-mode", help="Such as acceptEdits or plan.")
@options.spending
@options.limits
@click.option("--save", type=click.Path(path_type=Path), help="Save the ledger here, as Parquet.")
@click.option("--patch", type=click.Path(path_type=Path), help="Save the agents' changes here, as a diff.")
@options.formats
def command(
    task: str,
    workspace: Path | None,
    allow: tuple[str, ...],
    live: bool,
    save: Path | None,
    patch: Path | None,
    json: bool,
    csv: bool,
    **settings: Any,
) -> None:
    """Run one task.

    Exit code: 0 done, 1 not done or not saved, 2 bad input, 3 out of budget, 128 + N after signal N.
    """
    from ... import launch

    settings = options.typed_options(**settings)
    policy = Policy(**{name: settings.pop(name) for name in FIELDS if name in settings})
    chosen = _task(task, workspace, allow)
    _check_writable(*filter(None, (save, patch)))
    if not live:  # its notes repeat them at the end, and a live run should warn before it spends
        warnings.simplefilter("ignore", LabWarning)
    run = launch.start(chosen, policy, client=launch.live_client() if live else None, **settings)
    run.finish()
    files, received = _Files(run, save, patch, live=live), []

    def stop(number: int) -> None:
        received.append(number)
        run.stop()

    with signals.handle_signals(stop):
        try:
            _follow(run, files, received)
        finally:  # before anything is printed, since the terminal or pipe may be gone
            run.stop()
            problems = files.save_finally()
    if received:
        with suppress(OSError):
            _print(run, files, problems, json=json, csv=csv)
        raise SystemExit(128 + received[0])
    _print(run, files, problems, json=json, csv=csv)
    if run.status == "budget":
        raise SystemExit(EXIT_BUDGET)
    raise SystemExit(0 if run.succeeded and not problems else EXIT_FAILED)


class _Files:
    """The ledger and the patch. A live run writes them as it goes, since SIGKILL cannot be caught."""

    def __init__(self, run: "Run", ledger: Path | None, patch: Path | None, *, live: bool) -> None:
        self._run, self._ledger, self._live = run, ledger, live
        self._patch, self.patch_note = patch, ""
        self._progress, self._due = (0, 0), 0.0

    def save_if_due(self) -> None:
        run, began = self._run, time.monotonic()
        if not self._live or began < self._due or not run.spent_tokens:
            return
        progress = (run.spent_tokens, sum(len(run.log(agent.agent)) for agent in run.agents))
        if progress != self._progress:
            if not self._try(self._save_ledger) + self._try(self._save_patch_so_far):
                self._progress = progress
            self._due = began + (time.monotonic() - began) / SAVING_SHARE

    def save_finally(self) -> list[str]:
        """What went wrong. The copy is deleted only once its changes are safe."""
        return self._try(self._save_changes) + self._try(self._save_ledger)

    def _save_ledger(self) -> None:
        if self._ledger:
            self._run.ledger.save(self._ledger)

    def _save_patch_so_far(self) -> None:
        changes = self._run.diff()
        if changes and self._patch is None:
            self._patch = unused_path(DEFAULT_PATCH)
        if self._patch:
            with atomic_write(self._patch) as scratch:
                scratch.write_bytes(changes.encode())

    def _save_changes(self) -> None:
        """Unlike the patch so far, this also copies the files that a patch cannot carry."""
        if self._patch or (self._live and self._run.diff()):
            self.patch_note = self._run.save_changes(self._patch or unused_path(DEFAULT_PATCH))

    @staticmethod
    def _try(save: Callable[[], None]) -> list[str]:
        try:
            save()
        except (LabError, OSError) as error:
            return [f"Error: {error}"]
        return []


def _task(text: str, workspace: Path | None, allow: tuple[str, ...]) -> "Task":
    from ...datasets.tasks import task_named
    from ...workspace.task import Task

    # Unlike pathlib, os.path takes a long prompt without raising.
    is_path = os.path.lexists(typed_path(text)) or text.endswith((".yaml", ".yml"))
    is_prompt = len(text.split()) != 1 and not is_path
    task = Task(text, workspace=workspace or ".") if is_prompt else task_named(text)
    return replace(task, allow=(*task.allow, *allow), workspace=workspace or task.workspace)


def _check_writable(*paths: Path) -> None:
    """Before the run, so that what was paid for is not lost afterwards."""
    targets = [typed_path(path).resolve() for path in paths]
    if len(set(targets)) < len(targets):
        raise LabError("--save and --patch need a file each.")
    for target in targets:
        if target.is_dir():
            raise LabError(f"{target} is a folder. Give the name of a file.")
        folder = next(parent for parent in target.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise LabError(f"Cannot write {target}: {folder} is not a folder that you can write to.")


def _follow(run: "Run", files: _Files, received: list[int]) -> None:
    """Show the running cost until the run ends, or until a signal has had time to stop it."""
    from tqdm import tqdm

    from ...runtime.run import STOP_SECONDS

    with tqdm(bar_format="{desc}", leave=False, disable=None) as status_line:
        while not received and not run.wait(0.2).done:
            working = sum(agent.state == "running" for agent in run.agents)
            status_line.set_description_str(f"{_format_spend(run)}, {working} working ({run.basis})")
            files.save_if_due()
    run.wait(STOP_SECONDS)


def _format_spend(run: "Run") -> str:
    if run.budget_tokens is not None:
        return f"{run.spent_tokens:,} of {run.budget_tokens:,} tokens"
    return format_usd(run.spent_usd) + ("" if run.budget_usd is None else f" of {format_usd(run.budget_usd)}")


def _print(run: "Run", files: _Files, problems: list[str], *, json: bool, csv: bool) -> None:
    """A run that is not done says so first, before an answer that may claim otherwise."""
    for problem in problems:
        say(problem, aside=True)
    ledger, outcome = run.ledger, run.outcome.capitalize()
    session = ledger.sessions.iloc[0]
    unpriced = f", {ledger.unpriced_requests} requests unpriced" if ledger.unpriced_requests else ""
    opening = (
        [] if run.succeeded else [f"{outcome}. {run.reason or short(run.check_output, 500)}".strip(), ""]
    )
    closing = [
        "",
        f"{outcome}: {format_usd(ledger.cost_usd)} ({run.basis}, {ledger.catalog.source}{unpriced}), "
        f"{session['seconds']:,.0f} s elapsed, {session['agent_minutes']:,.1f} agent-minutes.",
        *(note for note in run.notes if note != run.reason),
    ]
    show(ledger.agents, json=json, csv=csv, columns=COLUMNS, before=[*opening, run.answer, ""], after=closing)
    if files.patch_note:
        say(files.patch_note, aside=True)
