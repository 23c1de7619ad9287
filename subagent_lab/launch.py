"""Starting a run: on the emulator unless a client says otherwise, and never live without a budget."""

import asyncio
import atexit
import os
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary, WeakSet

import anthropic

from .clock import Clock
from .datasets.tasks import task_named
from .emulator import Emulator
from .errors import LabError, LabWarning
from .inputs import invalid, known_fields
from .paths import PathLike, typed_path
from .policy import Policy
from .runtime.execution import Execution
from .runtime.options import Options
from .runtime.run import STOP_SECONDS, Run
from .text.words import format_usd
from .workspace.task import Task

DEFAULT_BUDGET_USD = 2.0

TaskLike = Task | PathLike

_runs: WeakKeyDictionary[Run, int] = WeakKeyDictionary()  # each with the id of its process
_in_background: WeakSet[Run] = WeakSet()  # those that no call is waiting for

_ASYNC_CLIENTS = (
    anthropic.AsyncAnthropic,
    anthropic.AsyncAnthropicBedrock,
    anthropic.AsyncAnthropicBedrockMantle,
    anthropic.AsyncAnthropicVertex,
)


def run(task: TaskLike, policy: Policy | str | None = None, *, client: Any = None, **options: Any) -> Run:
    """Run a task to its end, unattended. `task` may also be a bundled task's name, a task file or a folder.

    Without `client`, the emulator plays the task's script and nothing is spent. With an async SDK client
    the run is live, within `budget_usd` (2 unless given).

    - `budget_tokens` limits all agents together in tokens. A model without a price needs it.
    - `max_tokens` is the longest reply, thinking included (64,000).
    - `max_retries` is how often a failed request is sent again (10). The delay doubles from 0.5 to 32
      seconds, and respects `retry-after` up to an hour. A stalled stream is tried only once more.
    - `timeout_seconds` is how long the server may stay silent (180).
    - `permission_mode` and `user_grants` say what the agents may do without asking.
    - `agents`, `settings` and `conventions` are as for `Project`.
    - `prices` is your own price table, and `prices_on` the date of the prices.
    - `chat=True` keeps the run open for messages, and `pace` is the emulated seconds in one real second.
    - `session` names the run in the ledger, and `cache_salt` is text that keeps its cache apart.
    - `on_request` is called with the row of each billed request.
    """
    _warn_of_others(options)
    return _begin(_prepare(task, policy, client, options, attended=False)).wait()


def start(task: TaskLike, policy: Policy | str | None = None, *, client: Any = None, **options: Any) -> Run:
    """Like `run`, but returns at once. The Run shows as the live panel, and can be steered meanwhile."""
    _warn_of_others(options)
    handle = prepare(task, policy, client=client, **options)()
    _in_background.add(handle)
    return handle


def prepare(task: TaskLike, policy: Any, *, client: Any = None, **options: Any) -> Callable[[], Run]:
    """All of `start` that can refuse or take long. Nothing is sent until the result is called."""
    return partial(_begin, _prepare(task, policy, client, options, attended=True))


async def arun(
    task: TaskLike, policy: Policy | str | None = None, *, client: Any = None, **options: Any
) -> Run:
    """Like `run`, for `await`. A live client is used on the caller's own event loop.

    A client with your own `http_client` must stay on one loop, so use it either here or with `run` and
    `start`, and not with both.
    """
    _warn_of_others(options)
    execution = await asyncio.to_thread(_prepare, task, policy, client, options, attended=False)
    execution.toolbox.loop = asyncio.get_running_loop()
    if execution.recorder.basis == "emulated":
        return await _begin(execution)
    handle = _register(Run(execution))
    executing = asyncio.create_task(handle.execute())
    await handle
    await executing
    return handle


def workflow(
    task: TaskLike | None = None,
    policy: Policy | str | None = None,
    *,
    client: Any = None,
    **options: Any,
) -> Run:
    """An open run in which Python code starts the agents, with `launch`. `task` may be just a folder.

    `launch` and `launch_all` work on any open run, and take `kind="workflow"`, `"independent"` or `"fork"`.
    Each returns jobs, which can be awaited, and have `result()` and `cancel()`.
    """
    _warn_of_others(options)
    if not isinstance(task, Task) and (not isinstance(task, str | os.PathLike) or typed_path(task).is_dir()):
        task = Task("Do the subtask that follows.", workspace=task, name="workflow", script="reader")
    execution = _prepare(task, policy, client, options | {"chat": True}, attended=False)
    execution.driver.main_starts = False
    handle = _begin(execution)
    _in_background.add(handle)
    return handle


def running() -> list[Run]:
    """The runs that are still going in this process or kernel, oldest first."""
    return [handle for handle, pid in list(_runs.items()) if pid == os.getpid() and not handle.done]


def stop_all() -> list[Run]:
    """Stop every run that is still going, and return them, each with its ledger so far."""
    runs = running()
    for handle in runs:
        handle.stop()
    deadline = time.monotonic() + STOP_SECONDS
    for handle in runs:
        with suppress(Exception):  # a run that broke says so in its status
            handle.wait(max(0.0, deadline - time.monotonic()))
    return runs


def live_client() -> anthropic.AsyncAnthropic:
    """A client for the real API, set up from the environment as the SDK does it."""
    try:
        client = anthropic.AsyncAnthropic()
    except anthropic.AnthropicError as error:
        raise LabError(f"The API client could not be set up: {error}") from None
    _with_credentials(client)
    return client


def is_live(client: Any) -> bool:
    """Whether a `client=` argument can spend money."""
    return client is not None and Emulator.behind(_sdk_client(client)) is None


def _sdk_client(given: Any) -> Any:
    made = given() if callable(given) else given
    client = made.client() if isinstance(made, Emulator) else made
    if isinstance(client, _ASYNC_CLIENTS):
        return _with_credentials(client)
    name = type(client).__name__
    instead = f"Async{name}" if hasattr(anthropic, f"Async{name}") else "AsyncAnthropic"
    raise LabError(f"client must be an async client, such as anthropic.{instead}(), not {name}.")


def _with_credentials(client: Any) -> Any:
    if type(client) is anthropic.AsyncAnthropic and not client.credentials:
        headers = {
            name.lower() for name, value in (client.auth_headers | client.default_headers).items() if value
        }
        if not headers & {"authorization", "x-api-key"}:
            raise LabError("A live run needs an API key. Set ANTHROPIC_API_KEY, or run it on the emulator.")
    return client


def _prepare(
    named: TaskLike, policy: Any, client: Any, given: dict[str, Any], *, attended: bool
) -> Execution:
    if not isinstance(named, Task | str | os.PathLike):
        raise invalid(named, "The first argument", "a Task, a bundled task's name, a task file or a folder")
    task = task_named(named)
    _require_free_loop(task)
    policy = Policy.of(policy)
    policy.require_runnable()
    options = known_fields(given, [*(field.name for field in fields(Options)), "pace"], "A run")
    pace = options.pop("pace", None)
    name = options.get("session") or f"{task.name}: {policy.label}"
    client = _sdk_client(_own_emulator(task, name, options) if client is None else client)
    emulator = Emulator.behind(client)
    if emulator is None:
        options["session"] = options.get("session") or f"{name} ({uuid4().hex[:8]})"
        if options.get("budget_usd") is None:
            options["budget_usd"] = DEFAULT_BUDGET_USD
        return Execution(task, policy, Options(**options), client, Clock(), "measured", attended=attended)

    if pace is not None:
        emulator.clock.set_pace(pace)
    if emulator.billed and not options.get("session"):
        name += f" (from request {len(emulator.billed) + 1})"
    options["session"] = name
    options["prices"] = options.get("prices") or emulator.catalog
    options["prices_on"] = options.get("prices_on") or emulator.prices_on
    execution = Execution(
        task, policy, Options(**options), client, emulator.clock, "emulated", attended=attended
    )
    execution.recorder.note("Emulated: a script played the model, so this shows cost and never quality.")
    execution.recorder.note(emulator.assumes)
    execution.assumes = emulator.assumes
    return execution


def _require_free_loop(task: Task) -> None:
    """A call that waits on the thread of an MCP session would keep that session from answering."""
    with suppress(RuntimeError):  # no loop runs on this thread
        if asyncio.get_running_loop() in [tool.mcp_loop for tool in task.tools]:
            raise LabError(
                "MCP tools need their event loop to keep running. Use `await sl.arun(task)`, or "
                "`await asyncio.to_thread(sl.compare, task)`."
            )


def _own_emulator(task: Task, salt: str, options: dict[str, Any]) -> Emulator:
    if task.script is None:
        raise LabError(
            "This task has no script for the emulator. Give it one (script='reader' reads the files "
            "that it names), or go live with client=anthropic.AsyncAnthropic() or --live."
        )
    return Emulator(
        task.script,
        prices=options.get("prices"),
        prices_on=options.get("prices_on"),
        salt=salt,
        any_model=options.get("budget_tokens") is not None,
    )


def _begin(execution: Execution) -> Run:
    handle = _register(Run(execution))
    try:
        execution.clock.submit(handle.execute())
    except KeyboardInterrupt:  # the run may have begun, and its caller will never get it
        handle.stop()
        raise
    return handle


def _register(handle: Run) -> Run:
    _runs[handle] = os.getpid()
    # Registered afresh so that it is called first, before the workspaces are deleted.
    atexit.unregister(stop_all)
    atexit.register(stop_all)
    return handle


def _warn_of_others(options: dict[str, Any]) -> None:
    """Running a cell again drops the only name of its first run. Code that names sessions keeps track."""
    others = [] if options.get("session") else [one for one in running() if one in _in_background]
    if others:
        names = "; ".join(f"{one.task.name}, {format_usd(one.spent_usd)} {one.basis}" for one in others[:3])
        which = "An earlier run is" if len(others) == 1 else f"{len(others)} earlier runs are"
        message = f"{which} still going ({names}). sl.running() lists the runs, and sl.stop_all() stops them."
        caller = traceback.extract_stack(limit=3)[0]
        # Without a registry, Python does not hide the warning when the same line is run again.
        warnings.warn_explicit(message, LabWarning, caller.filename, caller.lineno or 0)
