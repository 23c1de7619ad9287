"""A task's check, run on the work as it stands and the tests as they were."""

import asyncio
import errno
import inspect
import os
import re
import shlex
import tempfile
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..clock import in_daemon_thread
from ..errors import LabError
from ..privacy.ignore import IGNORED
from . import virtualenv
from .commands import run_command, wait_for
from .copy import Workspace, create_file, remove_tree
from .listing import ENVIRONMENT, OUTSIDE, TOO_LARGE, Listing, some_names
from .named_tests import Tests
from .protection import Protection
from .score import Score, ScoreError, as_verdict
from .task import Task

_LENT = (IGNORED, ENVIRONMENT, TOO_LARGE, OUTSIDE)  # dependencies and data: linked, not copied
# The exit code of `pytest | tail` is that of tail, which would pass any work.
_ENDS_IN_FILTER = re.compile(r"(?<!\|)\|&?\s*(?:tail|head|tee|cat|sed|sort|uniq|cut)\b[^|)]*(?:$|[;&\n])")
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@dataclass(frozen=True)
class CheckResult:
    passed: bool | None  # None is not judged: there is no check, or it gave no verdict
    output: str = ""
    restored: tuple[str, ...] = ()  # test files whose changes the check did not see
    could_not_run: bool = False  # a fault of the machine, which says nothing of the work
    score: float | None = None


def run_check(
    task: Task, workspace: Workspace, answer: str, cancelled: threading.Event | None = None
) -> CheckResult:
    """Blocks until the check ends. It runs in a copy of its own, so the workspace is left as it is."""
    if task.check is None:
        return CheckResult(None)
    cancelled = cancelled or threading.Event()
    scratch = None
    try:
        scratch = Path(tempfile.mkdtemp(prefix="subagent-lab-")).resolve()
        result = _judge(task, workspace, answer, scratch / workspace.root.name, cancelled)
    except (OSError, LabError) as error:
        return CheckResult(None, f"The check could not run: {error}", could_not_run=_is_machine_fault(error))
    finally:
        if scratch:
            remove_tree(scratch)
    return replace(result, passed=None, score=None) if cancelled.is_set() else result


def _judge(
    task: Task, workspace: Workspace, answer: str, folder: Path, cancelled: threading.Event
) -> CheckResult:
    check, seconds = task.check, task.check_seconds
    if isinstance(check, Tests):
        protection = Protection(task, check.command, check.patched_files(folder.parent))
        restored = _assemble(protection, workspace, folder)
        result = _run_tests(check, workspace, folder, seconds, cancelled)
    elif isinstance(check, str):
        restored = _assemble(Protection(task, check), workspace, folder)
        command = f"set -o pipefail; {check}" if _ENDS_IN_FILTER.search(check) else check
        finished = run_command(command, workspace, folder, seconds, cancelled)
        result = CheckResult(finished.succeeded, finished.report)
    else:
        assert check is not None
        needs_files = _takes_a_folder(check)
        restored = _assemble(Protection(task, ""), workspace, folder) if needs_files else ()
        call = partial(check, answer, folder) if needs_files else partial(check, answer)
        result = _call(call, folder, seconds, cancelled)
    return replace(result, restored=restored)


def _run_tests(
    tests: Tests, workspace: Workspace, folder: Path, seconds: float, cancelled: threading.Event
) -> CheckResult:
    tests.apply(folder)
    log = folder.with_name(f"{folder.name}.log")  # all of the output, of which a command keeps only the ends
    command = f"({tests.command_in(folder)}\n) 2>&1 | tee {shlex.quote(log.as_posix())}"
    finished = run_command(command, workspace, folder, seconds, cancelled)
    with log.open(encoding="utf-8", errors="replace") as lines:
        missing = tests.not_passed(lines)
    summary = f"{len(tests.names) - len(missing):,} of {len(tests.names):,} named tests passed."
    summary += f" Not passed: {some_names(missing)}." if missing else ""
    return CheckResult(not missing and not finished.cut_short, f"{summary}\n{finished.report}")


def _takes_a_folder(check: Callable[..., object]) -> bool:
    with suppress(TypeError, ValueError):
        inspect.signature(check).bind("answer", "folder")
        return True
    return False


def _assemble(protection: Protection, workspace: Workspace, folder: Path) -> tuple[str, ...]:
    """Fill `folder` with the work and the original tests. Returns the test files that had been changed."""
    original = workspace.prepared.files if workspace.prepared else workspace.original
    left_alone = workspace.left_out if workspace.in_place else {}
    # Whatever the run made counts, ignored by git or not: the check may be about a build's output.
    now = Listing.of(
        workspace.root, keeps=lambda name: name not in left_alone and not workspace.is_new_packages(name)
    )
    restored = []
    for name in ("", *now.folders):
        (folder / name).mkdir()
    for name in {*original, *now.files}:
        content, before = now.read(name) if name in now.files else None, workspace.at_start(name)
        if content != before and protection.rejects(name, before, content):
            content = before
            restored.append(name)
        if content is not None:
            if name not in now.files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            create_file(f"{folder}/{name}", content, now.files.get(name, 0o755))
    lent = {name: str(workspace.root / name) for name, reason in now.left_out.items() if reason in _LENT}
    links = now.links | lent
    for name, target in (links | workspace.links).items():
        if name not in left_alone and links.get(name) != workspace.links.get(name):
            if protection.rejects_link(name):
                restored.append(name)
                target = workspace.links.get(name, "")
            else:
                target = links.get(name, "")
        if target and not os.path.lexists(folder / name) and (folder / name).parent.is_dir():
            (folder / name).symlink_to(target)
    if workspace.prepared:  # afresh, since the run may have changed its own
        virtualenv.relocate(virtualenv.NAME, workspace.prepared.root.parent, folder.parent)
    return tuple(sorted(set(restored)))


def _is_machine_fault(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _MACHINE_FAULTS


async def _await_result(result: Awaitable[object]) -> object:
    return await result


def _run_to_end(check: Callable[[], object]) -> object:
    result = check()
    while inspect.isawaitable(result):
        result = asyncio.run(_await_result(result))
    return result


def _call(
    check: Callable[[], object], folder: Path, seconds: float, cancelled: threading.Event
) -> CheckResult:
    job = in_daemon_thread(partial(_run_to_end, check))
    if not wait_for(job, seconds, cancelled):
        return CheckResult(False, f"The check gave no answer within {seconds:g} seconds.")
    if error := job.exception():  # a missing file or a failed assert means that the work is not done
        if _is_machine_fault(error) or isinstance(error, ScoreError):
            raise error
        return CheckResult(False, f"{type(error).__name__}: {error}".replace(f"{folder}{os.sep}", ""))
    result = job.result()
    if isinstance(result, Score):
        return CheckResult(result.passed, score=result.value)
    if (verdict := as_verdict(result)) is not None:
        return CheckResult(verdict)
    return CheckResult(
        None,
        f"The check must return True or False, not {result!r:.200}. The run is not judged. "
        "For a number, return sl.Score(number).",
    )
