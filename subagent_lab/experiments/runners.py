"""What carries out an experiment's runs: the lab's own agent, or the user's Claude Code."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from .. import launch
from ..catalog import Usage
from ..emulator import Emulator
from ..errors import LabError
from ..ledger import Ledger
from ..policy import Policy
from ..real_client.run import ClientRun
from ..runtime.run import Run
from ..text.words import count_of, format_usd
from ..workspace.task import Task
from .design import LAB

Start = Callable[[], Run | ClientRun]  # nothing is sent until it is called


class LabRunner:
    """The lab's own agent, through an SDK client."""

    def choose_client(self, client: Any, *, live: bool, share_cache: bool) -> Any:
        if live and client is not None and not launch.is_live(client):
            raise LabError("live=True contradicts a client that is an emulator. Leave one of them out.")
        return launch.live_client if live and client is None else client

    def check(self, task: Task, policy: Policy, *, needs_script: bool, **options: Any) -> None:
        """Start a run with no money. No script plays, so no tool runs, and only a setup needs a copy."""
        client = None if needs_script and task.script is None else Emulator()  # None is then refused
        nothing = {"budget_usd": 0, "budget_tokens": None if options["budget_tokens"] is None else 0}
        launch.run(
            replace(task, check=None, copy=bool(task.setup)), policy, client=client, **options | nothing
        ).close()

    def prepare(self, task: Task, policy: Policy, *, live: bool, **options: Any) -> Start:
        return launch.prepare(task, policy, **options)

    def overshoot(self, expected: Ledger, arms: Iterable[tuple[Task, Policy]], **options: Any) -> str:
        """How far a live run could pass its budget. This runner sends no request that it could not pay."""
        return ""


class ClaudeCodeRunner(LabRunner):
    def choose_client(self, client: Any, *, live: bool, share_cache: bool) -> None:
        if client is not None:
            raise LabError("Claude Code signs in by itself. Leave out client=, and pass live=True to spend.")
        if share_cache:
            raise LabError("share_cache is for the lab's own runner. Claude Code decides what runs share.")

    def check(self, task: Task, policy: Policy, *, needs_script: bool, **options: Any) -> None:
        _make_run(task, policy, task.script if needs_script else "reader", options)

    def prepare(self, task: Task, policy: Policy, *, live: bool, **options: Any) -> Start:
        options.pop("client", None)
        return ClientRun(task, policy, live=live, **options).start

    def overshoot(self, expected: Ledger, arms: Iterable[tuple[Task, Policy]], **options: Any) -> str:
        agents = 1 + max(_make_run(task, policy, "reader", options).concurrency for task, policy in arms)
        requests, catalog = expected.requests, expected.catalog
        models = list(filter(None, map(catalog.find, set(requests["model"]))))
        largest = [
            catalog.cost(model.id, Usage(0, 0, model.context - model.max_output, 0, model.max_output))
            for model in models
        ]
        warning = (
            "Claude Code is stopped only once a response has passed the budget, so a run can go over it by "
            f"one request for each of its agents at work, which is at most {count_of(agents, 'request')}."
        )
        if not largest or math.isnan(usual := requests["cost_usd"].max()):
            return warning
        return (
            f"{warning} That is {format_usd(agents * usual)} at the size of the largest expected, and "
            f"{format_usd(agents * max(largest))} if each has a full context and the longest reply."
        )


def _make_run(task: Task, policy: Policy, script: Any, options: dict[str, Any]) -> ClientRun:
    """A run that is only made, which refuses whatever the client could not follow."""
    run = ClientRun(replace(task, copy=bool(task.setup), script=script), policy, **options)
    run.close()
    return run


RUNNERS = {LAB: LabRunner(), "claude-code": ClaudeCodeRunner()}
