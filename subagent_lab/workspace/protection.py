"""Which changes a check must not see: those to tests, and to whatever decides how tests run."""

import configparser
import json
import re
import tomllib
from collections.abc import Collection
from pathlib import PurePosixPath

from ..patterns import Patterns
from ..privacy.ignore import with_folders
from .task import Task

_CODE = "py js jsx mjs cjs ts tsx go rb rs sh c cc cpp ex exs php"
_TEST_NAMES = "test tests test_* test-* *_test *_tests *.test *.spec *_spec"
_TEST_FILES = """
    test/ tests/ Tests/ __tests__/ spec/ testdata/ __snapshots__/ __mocks__/
    *Test.java *Tests.java *Test.kt *Test.php *Tests.cs *.bats
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml noxfile.py .coveragerc
    jest.config.* vitest.config.* .mocharc* .rspec phpunit.xml*
    sitecustomize.py usercustomize.py sitecustomize/ usercustomize/ *.dist-info/ *.egg-info/
"""
_RUNNERS = "pytest _pytest pluggy iniconfig unittest doctest"
_SHARED_SETTINGS = ("pyproject.toml", "package.json", "setup.cfg", "tox.ini")

_PROGRAM = re.compile(
    r"(?:^|[;&|(\n]) *(?:(?:\w+=\S*|\S*python[\d.]*|bash|sh|node|ruby|perl|uv run|-\w+) +)*+[\"']?([\w./-]+)"
)
_CHECKER = re.compile(r"(?<![a-z])(check(er)?|verify|grade|test|ci)s?(?![a-z])", re.IGNORECASE)


def _files_of(command: str) -> list[str]:
    """The files that a check command is made of. A script with another name may be the work itself."""
    lines = ["test*.txt"] if "pytest" in command else []  # which pytest runs as doctests
    for program in _PROGRAM.findall(command):
        if program == "make":
            lines += ["/Makefile", "/makefile", "/GNUmakefile"]
        elif _CHECKER.search(program):
            lines += [f"**/{PurePosixPath(program)}", f"/{program}.py"]
    return lines


def _test_settings(name: str, content: bytes | None) -> object:
    """The part of a shared settings file that steers tests."""
    text = (content or b"").decode("utf-8-sig", errors="replace")
    try:
        if name == "pyproject.toml":
            sections = tomllib.loads(text).get("tool", {})
        elif name == "package.json":
            sections = json.loads(text or "{}")
        else:
            parser = configparser.RawConfigParser()
            parser.read_string(text)
            sections = {key: dict(section) for key, section in parser.items()}
        return {
            key: part
            for key, part in sections.items()
            if re.search("test|tox|coverage|scripts|jest|mocha", key)
        }
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return text


class Protection:
    def __init__(self, task: Task, command: str, hidden_tests: Collection[str] = ()) -> None:
        self._hidden_tests = with_folders(hidden_tests)
        lines = _TEST_FILES.split()
        lines += [f"{name}.{extension}" for name in _TEST_NAMES.split() for extension in _CODE.split()]
        # `python -m pytest` would import a stand-in from the root before the real one.
        lines += [f"/{runner}{ending}" for runner in _RUNNERS.split() for ending in (".py", "/")]
        self._usual = Patterns(lines + _files_of(command))
        self._own = Patterns(task.protect)

    def _verdict(self, name: str) -> bool | None:
        if name.rstrip("/") in self._hidden_tests:
            return True
        own = self._own.nearest_verdict(name)
        return self._usual.nearest_verdict(name) if own is None else own

    def rejects(self, name: str, before: bytes | None, after: bytes | None) -> bool:
        verdict, base = self._verdict(name), PurePosixPath(name).name
        if verdict is None and base in _SHARED_SETTINGS:
            return _test_settings(base, before) != _test_settings(base, after)
        return bool(verdict)

    def rejects_link(self, name: str) -> bool:
        """A link can stand for a file or a folder, with any content."""
        return bool(self._verdict(f"{name}/")) or PurePosixPath(name).name in _SHARED_SETTINGS
