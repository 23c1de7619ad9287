"""Carrying out one attempt, in this process or in another."""

import hashlib
import multiprocessing
import os
import platform
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from .. import __version__
from ..clock import Clock
from ..emulator import Emulator
from ..errors import LabError
from ..policy import Policy
from ..privacy.secrets import mask_keys
from ..real_client.run import ClientRun
from ..runtime.run import Run
from ..signals import as_interrupt, postpone_signals
from ..utf8 import valid_utf8
from ..workspace.task import Task
from .attempt import Attempt
from .evidence import Evidence, map_text
from .runners import RUNNERS, Start
from .store import Store

POLL_SECONDS = 0.05
STOP_SECONDS = 15.0  # how long a run gets to stop and be saved
SHORTEST_KEY = 12  # a local server's stand-in, such as "none", is also a word
NO_EVIDENCE = "With evidence off, the messages, answers and changes of these paid runs are not kept."

_in_progress: set[int] = set()  # the OS threads that have a run to save


@dataclass(frozen=True)
class RunSpec:
    """All that a worker needs. It pickles if the task's script and check and the client's maker do."""

    attempt: Attempt
    task: Task
    policy: Policy
    client: Any
    options: dict[str, Any]
    seed: int
    share_cache: bool
    store: Store
    runner: str
    live: bool
    evidence: bool


def work(spec: RunSpec) -> None:
    """The result goes straight to the store, so that it outlives this process and the one that waits."""
    _in_progress.add(threading.get_ident())
    try:
        with as_interrupt():
            _carry_out(spec)
    finally:
        _in_progress.discard(threading.get_ident())


def prepare_process() -> None:
    """Set up a process of our own pool, which would otherwise wait for ever once its parent is killed."""

    def exit_after_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            while _in_progress:
                time.sleep(POLL_SECONDS)
            os._exit(1)

    # Ctrl-C reaches every process. Only the parent acts on it, and tells the others to stop and save.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_after_parent, daemon=True).start()


def _carry_out(spec: RunSpec) -> None:
    attempt, store = msgspec.structs.replace(spec.attempt), spec.store
    if not store.claim(attempt):
        return
    signals = ExitStack()
    try:
        client = make_client(spec.client)
        start = _prepare(spec, client)
        signals.enter_context(postpone_signals())  # until there is a run to stop and save
        run = start()
    except BaseException:
        store.abandon(attempt)  # a run refuses before it sends anything
        signals.close()
        raise
    try:
        signals.close()
        _wait(run, store)
        _save(attempt, run, client, spec)
    except KeyboardInterrupt:
        store.halt()
        run.stop()
        _save(attempt, run.wait(STOP_SECONDS), client, spec)
    finally:
        run.close()


def make_client(client: Any) -> Any:
    return client() if callable(client) else client


def emulator_of(client: Any) -> Emulator | None:
    return client if isinstance(client, Emulator) else Emulator.behind(client)


def _prepare(spec: RunSpec, client: Any) -> Start:
    attempt, task = spec.attempt, spec.task
    if seeded := getattr(task.script, "seeded", None):
        task = replace(task, script=seeded(int(_digest(spec.seed, attempt.cell), 16)))
    salt = ""
    if client is not None and not spec.share_cache:  # with no client, each run has an emulator to itself
        clock = emulator.clock if (emulator := emulator_of(client)) else Clock()
        salt = _digest(spec.seed, attempt.session, clock.now())
    return RUNNERS[spec.runner].prepare(
        task,
        spec.policy,
        live=spec.live,
        client=client,
        budget_usd=attempt.share.usd,
        budget_tokens=attempt.share.tokens,
        session=attempt.session,
        cache_salt=salt,
        on_request=lambda row: spec.store.log(attempt, row),
        **spec.options,
    )


def _wait(run: Run | ClientRun, store: Store) -> None:
    run.finish()  # nobody is there to answer a question
    while not run.wait(POLL_SECONDS).done:
        if store.halted:
            run.stop()


def _save(attempt: Attempt, run: Run | ClientRun, client: Any, spec: RunSpec) -> None:
    store = spec.store
    key = getattr(client, "api_key", None) or getattr(client, "auth_token", None)
    key = key or os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN") or ""

    def without_key(text: str) -> str:
        text = valid_utf8(text)
        return mask_keys(text.replace(key, "[key]") if len(key) >= SHORTEST_KEY else text)

    attempt.status, attempt.passed, attempt.score = run.status, run.passed, run.score
    attempt.reason = without_key(run.reason)
    if run.status == "stopped":
        store.halt()  # whoever stopped one run does not want the next to start
    if run.fault:
        attempt.status = "fault"
    elif store.halted and not run.succeeded:  # the signal may be what made a command or the check fail
        attempt.status, attempt.reason, attempt.passed = "interrupted", "", None
    attempt.notes = [without_key(note) for note in run.notes if note != run.reason]
    attempt.spent_usd, attempt.spent_tokens = run.charged_usd, run.charged_tokens
    attempt.waited, attempt.versions = run.waited_for_budget, _versions()
    if isinstance(run, ClientRun):
        attempt.client_usd = run.client_usd
        attempt.versions = attempt.versions | {"claude-code": run.client_version}
    attempt.record(run.ledger)
    if spec.evidence:
        attempt.answer = without_key(run.answer)
        attempt.notes += _keep_changes(attempt, run, store) + _keep_messages(attempt, run, store, without_key)
    elif spec.live:
        attempt.notes.append(NO_EVIDENCE)
    store.finish(attempt)


def _keep_changes(attempt: Attempt, run: Run | ClientRun, store: Store) -> list[str]:
    """If what was paid for cannot be saved, the copy stays on disk, and the note says where."""
    patch = store.patch_of(attempt)
    try:
        if run.basis == "measured":
            run.save_changes(patch)
            if patch.stat().st_size:
                patch.chmod(0o600)
            else:
                patch.unlink()
        elif diff := run.diff():
            store.save_text(patch, diff.encode())
    except (LabError, OSError) as error:
        return [str(error)]
    return []


def _keep_messages(
    attempt: Attempt, run: Run | ClientRun, store: Store, clean: Callable[[str], str]
) -> list[str]:
    """A failure here must not lose the run's bill, so it is only a note."""
    agents = attempt.facts.get("agents", {}).get("agent", [])
    try:
        transcripts = {agent: map_text(run.transcript(agent), clean) for agent in agents}
        content = msgspec.json.encode(Evidence(transcripts, clean(run.check_output)))
        store.save_text(store.evidence_of(attempt), content)
    except (LabError, OSError, ValueError) as error:
        return [f"A run's messages could not be saved ({type(error).__name__})."]
    return []


@cache
def _versions() -> dict[str, str]:
    return {
        "subagent-lab": __version__,
        "anthropic": version("anthropic"),
        "python": platform.python_version(),
    }


def _digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=8).hexdigest()
