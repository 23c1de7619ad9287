import re
import shutil

import pytest
from nbformat.v4 import new_code_cell

import subagent_lab as sl
from notebooks._refresh import NOTEBOOKS, WIDGET_VIEW, execute, read
from tests.runtime.server import emulated, serving

COURSE = NOTEBOOKS[0].parent
HISTORY, LIVE = COURSE / "07-your-own-history.ipynb", COURSE / "08-your-own-agents.ipynb"
LESSON = COURSE / "03-tokens-and-money.ipynb"
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells(notebook, kind):
    return [cell for cell in notebook.cells if cell.cell_type == kind]


def outputs(notebook):
    return [output for cell in cells(notebook, "code") for output in cell.outputs]


def words(notebook):
    shown = (output.get("data", {}) for output in outputs(notebook))
    printed = [output.get("text", "") for output in outputs(notebook)]
    return "\n".join([*printed, *(data[kind] for data in shown for kind in data if kind.startswith("text/"))])


def kinds_of_output(notebook):
    return [[sorted(one.get("data", ["stream"])) for one in cell.outputs] for cell in cells(notebook, "code")]


def complaints(notebook):
    return [one for one in outputs(notebook) if one.output_type == "error" or one.get("name") == "stderr"]


def keyed(address):
    return {"ANTHROPIC_API_KEY": "not-a-key", "ANTHROPIC_BASE_URL": address, "NO_PROXY": "127.0.0.1"}


@each_notebook
def test_it_runs_as_committed_and_sends_nothing_even_with_a_key(path, tmp_path):
    sent = []
    with serving(lambda body: (sent.append(body), (400, []))[1]) as address:
        ran = execute(read(path), tmp_path, keyed(address))
    assert not sent
    assert not complaints(ran)
    assert kinds_of_output(ran) == kinds_of_output(read(path)), "run notebooks/_refresh.py"
    assert not [file for file in tmp_path.iterdir() if not file.name.startswith(".")]


@each_notebook
def test_its_outputs_are_committed_and_need_no_kernel(path):
    notebook = read(path)
    counts = [cell.execution_count for cell in cells(notebook, "code")]
    assert counts == list(range(1, len(counts) + 1))
    assert any("image/png" in output.get("data", ()) for output in outputs(notebook))
    assert not complaints(notebook)
    assert WIDGET_VIEW not in path.read_text(encoding="utf-8")
    assert not any(cell.metadata for cell in notebook.cells)
    assert not re.search(r"(?<![\w<])/(tmp|home|root|work|Users|var)/|[A-Z]:\\", words(notebook))


@each_notebook
def test_it_asks_a_question_types_in_no_dollars_and_ends_with_exercises(path):
    prose = [cell.source for cell in cells(read(path), "markdown")]
    question = prose[0].splitlines()[0].removeprefix("# ")
    assert question.endswith("?")
    assert f"{question}]({path.name})" in (COURSE / "README.md").read_text(encoding="utf-8")
    assert not re.search(r"\$|\d ?%", "".join(prose))
    assert all((COURSE / link).is_file() for link in re.findall(r"\]\((.+?)\)", "".join(prose)))
    assert prose[-1].startswith("## Exercises")


def test_the_course_is_small():
    assert len(NOTEBOOKS) == 8
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 3_000_000


def test_the_committed_history_is_the_sample():
    assert "this is the synthetic sample" in words(read(HISTORY))


@pytest.mark.parametrize("is_small", [False, True], ids=["all of it", "one short session"])
def test_a_real_history_is_used_where_there_is_one(is_small, shared_data, tmp_path):
    source, projects = shared_data / "transcripts", tmp_path / ".claude" / "projects"
    projects.mkdir(parents=True)
    if is_small:
        shutil.copy(smallest_session(source), projects)
    else:
        (projects / "all").symlink_to(source)
    ran = execute(read(HISTORY), tmp_path)
    assert not complaints(ran)
    assert "This is your own history." in words(ran)
    assert repr(sl.load(projects)) in words(ran)


def smallest_session(folder):
    files = sorted(folder.rglob("*.jsonl"), key=lambda file: file.stat().st_size)
    return next(file for file in files if b'"output_tokens"' in file.read_bytes() and sl.load(file).cost_usd)


def test_the_edit_goes_live_and_a_second_run_pays_nothing(tmp_path):
    notebook = read(LIVE)
    notebook.cells = [cell for cell in cells(notebook, "code") if not re.search(r"\brun\b", cell.source)]
    (switch,) = [cell for cell in notebook.cells if "LIVE = False" in cell.source]
    switch.source = switch.source.replace("LIVE = False", "LIVE = True")
    counted = "print('requests:', len(result.ledger.requests), *set(result.summary.basis))"
    notebook.cells += [new_code_cell(switch.source), new_code_cell(counted)]
    provider = sl.Emulator(lambda request: "I cannot tell.")
    with serving(emulated(provider)) as address:
        ran = execute(notebook, tmp_path, keyed(address))
    assert provider.billed
    assert f"requests: {len(provider.billed)} measured" in words(ran)


def test_the_lesson_finds_what_its_plan_says():
    cell = dict(enumerate((cell.source for cell in cells(read(LESSON), "code")), 1))
    assert len(cell) == 10 and 'cache_ttl="off"' in cell[9]
    names = {}
    exec("\n".join([cell[1], cell[3], cell[4], f"explorer = {cell[10]}"]), names)
    saved, explorer = names["saved"], names["explorer"]
    assert saved(5).cost_usd < 0 < saved(5).tokens
    assert explorer.set(steps=5).verdict.startswith("inline is cheapest")
    assert explorer.set(parent_context="300k").verdict.startswith("independent is cheapest")
    assert saved(40).cost_usd < saved(30).cost_usd < saved(40, keep_alive=True).cost_usd
    explorer.close()
