"""A task's check, run on the work as it stands and the tests as they were."""

import configparser
import json
import os
import re
import tempfile
import threading
import tomllib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from .commands import run_command
from .ignoring import patterns, printable
from .listing import Listing
from .task import Task
from .workspace import Workspace, create_file, remove_tree

_TEST_FILES = """
    test/ tests/ Tests/ __tests__/ spec/ specs/ testdata/ __snapshots__/ __mocks__/
    test_*.* *_test.* *_tests.* test.* tests.* *.test.* *.spec.* *_spec.rb *Test.java *Tests.java *Tests.cs *.bats
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml noxfile.py .coveragerc
    jest.config.* vitest.config.* .mocharc* .rspec phpunit.xml*
    sitecustomize.py usercustomize.py sitecustomize/ usercustomize/ /*.pth /*.dist-info/
"""
_RUNNERS = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest", "doctest")
_SCRIPT = re.compile(
    r"(?:^|[;&|(\n])\s*(?:(?:python[\d.]*|bash|sh|node|ruby|perl|uv run)\s+(?:-\w+\s+)*)*[\"']?([\w./-]+)"
)
_CHECKER = re.compile(r"(?<![a-z])(check|verify|grade|test|ci)s?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class CheckResult:
    passed: bool | None  # None: there is no check, or it did not get to a verdict
    output: str = ""
    restored: tuple[str, ...] = ()  # test files whose changes the check did not see


def _test_settings(name: str, content: bytes | None) -> object:
    """The part that steers tests, in a file that also serves other ends. None for any other file."""
    base = PurePosixPath(name).name
    if content is None or base not in ("pyproject.toml", "package.json", "setup.cfg", "tox.ini"):
        return None
    text = content.decode("utf-8-sig", errors="replace")
    try:
        if base == "pyproject.toml":
            tools = tomllib.loads(text).get("tool", {})
            return {key: tools[key] for key in ("pytest", "coverage", "tox") if key in tools} or None
        if base == "package.json":
            package = json.loads(text)
            return {
                key: package[key] for key in ("scripts", "jest", "mocha", "ava") if key in package
            } or None
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {key: dict(parser[key]) for key in parser if re.search("test|tox|coverage", key)} or None
    except (ValueError, AttributeError, TypeError, RecursionError, configparser.Error):
        return text


def _protected_patterns(task: Task) -> list[str]:
    lines = _TEST_FILES.split()
    # `python -m pytest` would import a stand-in from the root before the real one.
    lines += [f"/{runner}{ending}" for runner in _RUNNERS for ending in (".py", "/")]
    for word in _SCRIPT.findall(task.check) if isinstance(task.check, str) else ():
        if word == "make":
            lines += ["/Makefile", "/makefile", "/GNUmakefile"]
        elif _CHECKER.search(word):
            lines.append(f"/{PurePosixPath(word)}")
    return [*lines, *task.protect]


def _assemble(task: Task, workspace: Workspace, folder: Path) -> list[str]:
    """Fill `folder` with the work and the original tests. Returns the test files that had been changed."""
    now, original = Listing.of(workspace.root), workspace.original
    spec = patterns(_protected_patterns(task))
    restored = []
    for name in now.folders:
        if not spec.match_file(f"{printable(name)}/"):
            (folder / name).mkdir(parents=True, exist_ok=True)
    for name in sorted({*original, *now.files}):
        content, before = now.read(name) if name in now.files else None, original.get(name)
        if content != before:
            protected = spec.check_file(printable(name)).include
            if protected is None:
                protected = _test_settings(name, content) != _test_settings(name, before)
            if protected:
                content = before
                restored.append(name)
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            create_file(f"{folder}/{name}", content, now.files.get(name, 0o755))
    for name, target in now.links.items():
        if not os.path.lexists(folder / name) and (folder / name).parent.is_dir():
            (folder / name).symlink_to(target)
    return restored


def run_check(
    task: Task, workspace: Workspace, answer: str, cancelled: threading.Event | None = None
) -> CheckResult:
    """Blocks until the check ends. The workspace is left as it is."""
    if task.check is None:
        return CheckResult(None)
    cancelled = cancelled or threading.Event()
    folder = Path(tempfile.mkdtemp(prefix="check-", dir=workspace.scratch))
    try:
        restored = tuple(_assemble(task, workspace, folder))
        if isinstance(task.check, str):
            finished = run_command(task.check, workspace, folder, task.check_seconds, cancelled)
            passed, output = finished.succeeded, finished.report
        else:
            passed, output = bool(task.check(answer, folder)), ""
    except Exception as error:
        return CheckResult(False, f"{type(error).__name__}: {error}")
    finally:
        remove_tree(folder)
    return CheckResult(None if cancelled.is_set() else passed, output, restored)
