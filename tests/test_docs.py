"""The docs' examples run and print what the page shows, and every link to or from a page leads somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import subagent_lab as sl
from docs import _reference
from subagent_lab.cli import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *MANUAL]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "datasets" / "README.md", ROOT / "notebooks" / "README.md"]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page, language):
    """A block marked `py` is not run, since it would spend money or needs the reader's own files."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def shown_outputs(page):
    """The text blocks that directly follow a Python example."""
    return re.findall(r"^```python\n[^`]*```\n\n```text\n([^`]*)```", page.read_text("utf-8"), re.MULTILINE)


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each_page([page for page in PAGES if blocks(page, "python")])
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, home):
    folder = tmp_path / "empty"
    folder.mkdir()
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    done = subprocess.run([sys.executable, tmp_path / "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for shown in shown_outputs(page):
        assert " ".join(shown.replace("...", "").split()) in " ".join(done.stdout.split())


@each_page(PAGES)
def test_the_commands_and_their_options_exist(page):
    lines = re.findall(r"^(?:uv run )?subagent-lab (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    for line in lines + re.findall(r"`subagent-lab ([^`]*)`", page.read_text("utf-8")):
        name, *words = shlex.split(line, comments=True)
        command = app.get_command(click.Context(app), name)
        assert command, line
        options = {flag for one in command.params for flag in one.opts + one.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= options, line


def test_the_task_file_in_the_manual_loads(tmp_path):
    (tmp_path / "my-package").mkdir()
    (tmp_path / "tasks").mkdir()
    author = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "First"], ["tag", "v1.2"]):
        subprocess.run(["git", *author, *command], cwd=tmp_path / "my-package", check=True)
    (tmp_path / "tasks" / "fix.yaml").write_text(blocks(ROOT / "docs" / "tasks.md", "yaml")[0], "utf-8")
    task = sl.Task.load(tmp_path / "tasks" / "fix.yaml")
    assert (task.name, task.check, task.subtasks[1].agent) == ("fix", "pytest -q", "workhorse")


@each_page(PAGES + OTHER_PAGES)
def test_links_and_named_tests_exist(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchors(target).count(anchor) == 1, f"{path}#{anchor}"
    assert [path for path in re.findall(r" (tests/[\w/]+\.py)", text) if not (ROOT / path).exists()] == []


def test_the_pages_that_code_and_notebooks_point_to_exist():
    files = [*(ROOT / "subagent_lab").rglob("*.py"), *(ROOT / "subagent_lab").rglob("*.yaml")]
    files += [*(ROOT / "benchmarks").glob("*.py"), *(ROOT / "notebooks").glob("*.ipynb")]
    named = {name for file in files for name in re.findall(r"\bdocs/([\w-]+\.md)", file.read_text("utf-8"))}
    assert named and named <= {page.name for page in MANUAL}


def test_the_readme_lists_every_page():
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in README.read_text("utf-8")] == []


def test_the_reference_is_what_the_code_generates():
    assert _reference.PAGE.read_text("utf-8") == _reference.page(), "run docs/_reference.py"
    assert [name for name in sl.__all__ if not getattr(sl, name).__doc__] == []


def test_the_readme_shows_what_compare_prints(cli):
    assert cli("compare").stdout.startswith(blocks(README, "text")[0])


def test_the_study_in_the_manual_is_under_thirty_lines():
    assert len(blocks(ROOT / "docs" / "experiments.md", "python")[-1].splitlines()) < 30
