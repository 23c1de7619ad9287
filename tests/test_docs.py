"""The docs' Python examples run, page by page, and their links and test names lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import subagent_lab as sl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, home):
    folder = tmp_path / "empty"
    folder.mkdir()
    (tmp_path / "page.py").write_text("\n".join(examples(page)), "utf-8")
    done = subprocess.run([sys.executable, tmp_path / "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text = page.read_text("utf-8")
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+_\w+)`", text) if f"def {name}(" not in tests] == []


def test_every_public_name_and_command_is_in_the_reference():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    commands = [path.stem for path in (ROOT / "subagent_lab/cli/commands").glob("[a-z]*.py")]
    assert [name for name in [*sl.__all__, *commands] if not re.search(f"`{name}[` ]", reference)] == []
    assert all(getattr(sl, name) for name in sl.__all__)


def test_the_readme_shows_what_compare_prints(cli):
    shown = re.search(r"^```text\n(.*?)^```", PAGES[0].read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert cli("compare").stdout.startswith(shown[1])
