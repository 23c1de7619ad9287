import json
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import subagent_lab as sl
from tests.experiments.scripts import HIGH, MEDIUM, Noisy, Reader, single_task, split_task

ARMS = {"usual": MEDIUM, "long": HIGH}


def test_a_store_reopens_to_the_same_result(tmp_path):
    prices = {"models": {"sonnet": {"input": 7, "output": 70}}}
    result = sl.compare(split_task(), store=tmp_path, prices=prices, seed=4)
    opened = sl.Experiment.open(tmp_path)
    pd.testing.assert_frame_equal(opened.summary, result.summary)
    assert repr(opened) == repr(result)
    assert opened.answers["split", "fork", 1] == "done"
    provenance = opened.provenance
    assert (provenance["seed"], provenance["versions"][0]["subagent-lab"]) == (4, sl.__version__)
    assert provenance["prices"][provenance["models"][0]]["output"] == 70


def test_a_store_of_the_first_release_opens():
    result = sl.Experiment.open(Path(__file__).parents[1] / "fixtures" / "experiment-v1")
    assert result.summary["cost_usd"].to_dict() == pytest.approx(
        {"fork": 0.0250799, "independent": 0.0553413}
    )
    assert list(result.runs["success"]) == [True, True, False, True]
    assert list(result.attempts["status"]) == ["lost", *["completed"] * 4]
    assert (result.ledger.cost_usd, result.charged_usd) == pytest.approx((0.2119005, 0.6608424))
    assert (result.winner, result.remaining, len(result.ledger.requests)) == (None, 0, 30)


def test_a_store_is_shown_without_the_slow_import_of_the_sdk():
    store = Path(__file__).parents[1] / "fixtures" / "experiment-v1"
    command = [sys.executable, "-X", "importtime", "-m", "subagent_lab", "compare", store]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "fork" in done.stdout and "pandas" in done.stderr and "anthropic" not in done.stderr


def test_the_saved_ledger_is_the_runs_own():
    saved = sl.compare(split_task(), ["fork"]).ledger
    own = sl.run(split_task(), "fork", session="split / fork / 1").ledger
    for frame in ("requests", "agents", "sessions", "tools", "misses"):
        pd.testing.assert_frame_equal(getattr(saved, frame), getattr(own, frame))


def test_more_repeats_run_only_what_is_new(tmp_path):
    emulator = sl.Emulator(lambda request: "done")
    for repeats in (2, 2, 3):
        result = sl.compare(single_task(None), ARMS, repeats=repeats, store=tmp_path, client=emulator)
        assert len(emulator.billed) == len(result.runs) == 2 * repeats


def test_an_empty_budget_resumes_to_the_result_of_one_sitting(tmp_path):
    task = single_task(Noisy())
    whole = sl.compare(task, ARMS, repeats=6)
    part = sl.compare(task, ARMS, repeats=6, store=tmp_path, budget_usd=0.15)
    assert 0 < part.remaining < 12
    assert part.ledger.cost_usd <= part.charged_usd <= 0.15
    assert "The budget ran out." in part.notes[0]
    resumed = sl.compare(task, ARMS, repeats=6, store=tmp_path, budget_usd=5)
    assert resumed.remaining == 0
    assert list(resumed.runs["cost_usd"]) == list(whole.runs["cost_usd"])
    assert set(part.runs.loc[part.runs["finished"], "session"]) <= set(resumed.runs["session"])


def test_a_reply_that_the_budget_shortened_is_no_result(tmp_path):
    task = single_task(lambda request: sl.Reply("done", output_tokens=4000))
    part = sl.compare(task, [MEDIUM], budget_usd=0.03, store=tmp_path)
    assert (part.winner, list(part.runs["status"])) == (None, ["budget"])
    assert sl.compare(task, [MEDIUM], budget_usd=1, store=tmp_path).summary["output_usd"].iloc[0] == 0.04


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks": split_task(prompt="Do it better")}, "content of the task 'split' has changed"),
        ({"tasks": split_task(notes=401)}, "content of the task 'split' has changed"),
        ({"tasks": split_task(script=Reader(turns=1))}, "content of the task 'split' has changed"),
        ({"tasks": split_task(name="other")}, "task 'split' is gone"),
        ({"policies": {"arm": "fork"}}, "policy 'arm' has changed"),
        ({"settings": {"effortLevel": "low"}}, "configuration of the task 'split' has changed"),
        ({"prices": {"models": {"sonnet": {"input": 9}}}}, "setting prices has changed"),
        ({"prices_on": "2027-02-01"}, "setting prices_on has changed"),
        ({"seed": 1}, "setting seed has changed"),
    ],
)
def test_results_of_something_else_are_not_mixed_in(tmp_path, change, message):
    same = {"tasks": split_task(), "policies": {"arm": "inline"}, "store": tmp_path}
    first = sl.compare(**same)
    with pytest.raises(sl.LabError, match=message):
        sl.compare(**same | change)
    assert repr(sl.compare(**same)) == repr(first)


def test_a_store_inside_the_workspace_is_no_part_of_the_task(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    task = replace(
        single_task(Noisy()), workspace=tmp_path, check=lambda _, copy: not [*copy.rglob("*.json")]
    )
    for repeats in (1, 2):
        assert sl.compare(task, ARMS, repeats=repeats, store=tmp_path / "results").runs["success"].all()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(sl.LabError, match="folder of its own"):
        sl.compare(split_task(), store=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_two_processes_cannot_pay_for_one_store(tmp_path):
    began, finish = threading.Event(), threading.Event()

    def script(request):
        began.set()
        assert finish.wait(60)
        return "done"

    experiment = sl.Experiment(single_task(script), [MEDIUM], store=tmp_path)
    first = threading.Thread(target=experiment.run)
    first.start()
    assert began.wait(60)
    try:
        with pytest.raises(sl.LabError, match="Another process"):
            experiment.run()
    finally:
        finish.set()
        first.join()
    assert list(sl.Experiment.open(tmp_path).attempts["status"]) == ["completed"]


def test_a_store_that_cannot_be_read_says_why(tmp_path):
    with pytest.raises(sl.LabError, match="no saved experiment"):
        sl.Experiment.open(tmp_path)
    sl.compare(split_task(), ["inline"], store=tmp_path)
    next(tmp_path.glob("runs/*.json")).write_text("{")
    with pytest.raises(sl.LabError, match="is damaged"):
        sl.Experiment.open(tmp_path)
    (tmp_path / "experiment.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(sl.LabError, match="newer"):
        sl.Experiment.open(tmp_path)


def test_spend_that_the_logs_lack_counts_against_its_arm(tmp_path):
    """As when a client does not log its compaction calls."""
    arms = {"short": MEDIUM, "long": HIGH}
    logged = sl.compare(single_task(Noisy(spread=0)), arms, repeats=2, store=tmp_path / "store")
    assert logged.winner == "short" and "unlogged" not in repr(logged)
    for file in (tmp_path / "store" / "runs").glob("*.json"):
        run = json.loads(file.read_text())
        if run["cell"][1] == "short":
            row = {name: run["facts"]["requests"][name] for name in ("session", "agent", "time", "model")}
            run["facts"]["unlogged"] = row | {"reason": ["compaction"], "output_tokens": [5000]}
            file.write_text(json.dumps(run))
    result = sl.Experiment.open(tmp_path / "store")
    assert result.summary["unlogged_usd"].tolist() == pytest.approx([0.05, 0])
    assert result.summary["cost_usd"].tolist() == pytest.approx(logged.summary["cost_usd"] + [0.05, 0])
    assert result.runs["cost_usd"].sum() == pytest.approx(result.ledger.bill.total_usd)
    assert result.winner == "long" and "$0.0500 less on unlogged calls" in result.verdict
    sl.report(result, tmp_path / "report.md")
    assert "plus an estimated" in (tmp_path / "report.md").read_text("utf-8")


def test_a_store_that_cannot_be_made_is_refused_in_plain_words(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(sl.LabError, match="cannot be written"):
        sl.compare("one-liner", store=tmp_path / "file" / "store")


def test_the_prediction_weighs_each_task_the_same_however_many_runs_it_has(tmp_path):
    tasks = [split_task(notes, name=f"task {notes}") for notes in (100, 400, 900)]
    sl.compare(tasks, ["fork"], repeats=2, store=tmp_path / "store")
    for file in (tmp_path / "store" / "runs").glob("*.json"):
        if json.loads(file.read_text())["cell"] == ["task 900", "fork", 2]:
            file.unlink()
    result = sl.Experiment.open(tmp_path / "store")
    by_task = result.runs.groupby("task")["cost_usd"]
    assert by_task.size().tolist() == [2, 2, 1]
    assert result.predicted()["predicted_usd"]["fork"] == pytest.approx(by_task.mean().mean(), rel=1e-3)
