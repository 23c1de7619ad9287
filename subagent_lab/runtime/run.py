"""The handle on a run, by which it is steered and ended from any thread."""

import asyncio
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, Self

from ..errors import Interrupted, LabError, unknown
from ..ledger import MAIN
from ..paths import PathLike
from ..workspace.copy import Workspace
from ..workspace.task import Subtask
from .agent_factory import ResolvedSubtask
from .approvals import PermissionRequest
from .execution import Execution
from .outcome import of_error
from .result import RunResult
from .subagents import SubagentFuture

LAUNCH_KINDS = ("workflow", "independent", "fork")
STOP_SECONDS = 10  # how long to wait for a stopped run's tools to end


class Run(RunResult):
    """A run's result and its controls.

    A run fails if one of the task's subtasks fails, reaches its turn limit or is cut off. The other agents
    finish, but the check does not run. A subagent that the model or your code starts fails the run if it
    fails, unless a later one with the same prompt completes. Stopping a subagent yourself is no failure. An
    answer that is cut off fails the run, though the check still judges the work.
    """

    def __init__(self, execution: Execution) -> None:
        super().__init__(execution)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._waiting: list[Callable[[], object]] = []  # commands given before the loop started
        self._lock = threading.RLock()  # a signal handler may call `stop` in the middle of another call
        self._futures: list[SubagentFuture] = []
        self._is_finishing = False
        self._keep_unsaved = weakref.finalize(self, _keep_if_changed, execution.workspace, os.getpid())
        if self.basis == "emulated":  # nothing was paid for
            self._keep_unsaved.detach()

    def save_changes(self, path: PathLike) -> str:
        """Write the agents' changes as a patch for `git apply`. Returns a sentence on where they are."""
        is_final = self.done
        sentence = self._execution.workspace.save_changes(path)
        if is_final:
            self._keep_unsaved.detach()
        return sentence

    # Steering

    def stop(self, agent: str = MAIN) -> None:
        """Stop one subagent, or the whole run."""
        if agent == MAIN:
            self._post(partial(self._execution.end, asyncio.CancelledError()))
        else:
            self._post(partial(self._execution.pool.stop, self._execution.pool.find(agent)))

    def background(self, agent: str) -> None:
        """Stop waiting for a subagent. It goes on working."""
        self._post(partial(self._execution.pool.background, self._execution.pool.find(agent)))

    def send(self, text: str) -> None:
        """A message for the main agent, which gets it with its next request."""
        if not isinstance(text, str) or not text.strip():
            raise LabError("The message must be text that is not empty.")
        self._require_running()
        if self._is_finishing:
            raise LabError("The run takes no more messages after Finish, finish() or wait().")
        self._post(partial(self._execution.driver.send, text))

    @property
    def takes_messages(self) -> bool:
        """Whether `send` would take a message now."""
        return not (self.done or self._execution.is_ending or self._is_finishing)

    def set_model(self, model: str) -> None:
        """Switch the main agent's model from its next request on. Running subagents keep theirs."""
        factory = self._execution.factory
        self._post(partial(factory.switch_main, *factory.main_model(model)))

    @property
    def mode(self) -> str:
        return self._execution.approvals.permissions.mode

    def set_mode(self, mode: str) -> None:
        """Change the permission mode."""
        self._execution.approvals.permissions.mode = mode
        self._post(self._execution.approvals.reconsider)

    @property
    def pending(self) -> list[PermissionRequest]:
        """The requests for permission that wait for an answer."""
        return list(self._execution.approvals.pending.values())

    def allow(self, request: int | PermissionRequest) -> None:
        """Grant one of the `pending` requests."""
        self._answer(request, allowed=True)

    def deny(self, request: int | PermissionRequest) -> None:
        """Refuse one of the `pending` requests."""
        self._answer(request, allowed=False)

    def launch(self, subtask: str | Subtask, *, kind: str = "workflow") -> SubagentFuture:
        """Start one agent, as `launch_all` does."""
        return self.launch_all([subtask], kind=kind)[0]

    def launch_all(
        self, subtasks: Iterable[str | Subtask], *, kind: str = "workflow"
    ) -> list[SubagentFuture]:
        """Start agents that report to Python, not to the main agent. Past the limit they queue."""
        if kind not in LAUNCH_KINDS:
            raise unknown("kind", kind, LAUNCH_KINDS)
        self._require_running()
        if isinstance(subtasks, str | Subtask):
            raise LabError("launch_all takes a list of subtasks. For one, use launch.")
        factory = self._execution.factory
        resolved = [factory.resolve(Subtask.of(one, "A subtask"), kind) for one in subtasks]
        futures = [SubagentFuture() for _ in resolved]
        self._futures += futures
        for future in futures:
            future.add_done_callback(self._stop_if_cancelled)
        self._post(partial(self._start_children, resolved, futures))
        if self.done:
            self._fail_open_futures()
        return futures

    # Ending

    def wait(self, timeout: float | None = None) -> Self:
        """Block until the run ends. Without a timeout nobody is left to answer, so it becomes unattended."""
        if timeout is None:
            self.finish()
        try:
            if timeout is not None:
                wait([self._finished], timeout)
            while timeout is None and not self.done:
                wait([self._finished], 0.1)  # in steps, since on Windows a plain wait ignores Ctrl-C
        except KeyboardInterrupt:
            self.stop()
            wait([self._finished], STOP_SECONDS)
            raise Interrupted(self) from None
        if self.done:
            self._finished.result()
        return self

    def finish(self) -> None:
        """Let the run end once its work is done: no more messages, and whatever would ask is denied."""
        self._is_finishing = True
        self._post(self._execution.detach_user)

    def close(self) -> None:
        """Stop the run if it is still going, and delete its copy of the workspace."""
        self.stop()
        wait([self._finished])
        self._keep_unsaved.detach()
        self._execution.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self.stop()
        self.wait()

    def __await__(self) -> Generator[Any, None, Self]:
        self.finish()
        ended = asyncio.wrap_future(self._finished)
        try:
            yield from asyncio.shield(ended).__await__()
        except asyncio.CancelledError:  # how a kernel interrupts a cell that awaits
            self.stop()
            Interrupted.last = self
            yield from ended.__await__()
            raise
        return self

    def __repr__(self) -> str:
        return f"<Run {self.task.name}: {self.outcome}; {self.ledger!r}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        # By its public name: the views sit above the runtime, and load only in a notebook.
        return import_module("subagent_lab").live_panel(self)._repr_mimebundle_(**options)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(import_module("subagent_lab").live_panel(self))  # type: ignore[no-untyped-call]

    async def execute(self) -> None:
        """Carry the run out on the current event loop. `sl.run`, `sl.start` and `sl.arun` call this."""
        try:
            await self._execution.execute(self._take_commands)
        except BaseException as error:
            self._execution.end(error)
            self._execution.outcome = of_error(error)
            self._finished.set_exception(error)
        else:
            self._finished.set_result(None)
        finally:
            self._fail_open_futures()

    def _take_commands(self) -> None:
        with self._lock:
            self._loop = asyncio.get_running_loop()
            for command in self._waiting:
                self._execution.run_command(command)

    def _post(self, command: Callable[[], object]) -> None:
        with self._lock:
            if self._loop is None:
                self._waiting.append(command)
            elif not self.done:
                with suppress(RuntimeError):  # the loop closed just now
                    self._loop.call_soon_threadsafe(self._execution.run_command, command)

    def _answer(self, request: int | PermissionRequest, *, allowed: bool) -> None:
        request_id = request.id if isinstance(request, PermissionRequest) else request
        self._post(partial(self._execution.approvals.answer, request_id, allowed))

    def _require_running(self) -> None:
        if self.done or self._execution.is_ending:
            raise LabError("The run has ended. Start it with chat=True to keep it open.")

    def _start_children(self, resolved: list[ResolvedSubtask], futures: list[SubagentFuture]) -> None:
        for subtask, future in zip(resolved, futures, strict=True):
            if not (self._execution.is_ending or future.cancelled()):
                child = self._execution.factory.new_subagent(subtask, with_task=True)
                child.background, future.agent = True, child.id
                self._execution.pool.start(child, on_end=partial(future.deliver, child))

    def _stop_if_cancelled(self, future: Any) -> None:
        pool = self._execution.pool
        if future.cancelled():
            self._post(lambda: pool.stop(pool.find(future.agent)) if future.agent else None)

    def _fail_open_futures(self) -> None:
        for future in self._futures:
            future.fail(f"The run ended first. {self.reason}")


def _keep_if_changed(workspace: Workspace, owner: int) -> None:
    """Work that was paid for outlives its Run, and Python, unless it was saved or closed."""
    if os.getpid() == owner and not workspace.in_place:
        with suppress(LabError, OSError):
            if not workspace.diff():
                return
        workspace.keep()
