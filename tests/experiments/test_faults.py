"""An arm answers for its own failures and for no others, and nothing spends after its parent has gone."""

import errno
import os
import shutil
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import subagent_lab as sl
from subagent_lab.experiments.store import Store
from tests.experiments.conftest import NO_CREDIT, NO_MODEL
from tests.experiments.scripts import HIGH, MEDIUM, OLD_ARMS, OLD_TASKS, single_task
from tests.report.reading import Page

TASK = sl.Task("Do it", subtasks=["One", "Two"])


def for_haiku(error):
    return lambda body: error if "haiku" in body["model"] else None


def test_an_arm_whose_subtasks_failed_is_not_done_and_says_so_first(provider, tmp_path):
    provider.error_for = for_haiku(NO_MODEL)
    result = sl.compare(TASK, OLD_ARMS, repeats=3, client=provider.client, budget_usd=20)
    assert result.summary["successes"].to_dict() == {"inline": 3, "cheap": 0}
    assert result.winner != "cheap" and result.remaining == 0
    first = "Not done: cheap ended in an error in 3 of 3 runs."
    for text in (repr(result), result.verdict, result.table().attrs["caption"]):
        assert text.startswith(first)
    page = Page(sl.report(result, tmp_path / "report.html")).text
    assert page.index(first) < page.index("$")


def test_the_command_exits_with_1_when_subtasks_failed(provider, start_command, tmp_path):
    provider.error_for = for_haiku(NO_MODEL)
    (tmp_path / "task.yaml").write_text("prompt: Do it\nsubtasks: [One]\n")
    with start_command(
        "--strategy", "independent", "--subagent-model", "haiku", "--max-tokens", "5k"
    ) as process:
        out, _ = process.communicate(timeout=120)
    assert process.returncode == 1 and out.startswith("Not done:")
    assert max(body["max_tokens"] for body in provider.bodies) == 5000


def test_a_check_without_a_verdict_is_no_success():
    task = replace(single_task(lambda request: "done"), check=lambda answer: (False, "wrong"))
    result = sl.compare(task, [MEDIUM, HIGH])
    assert (result.winner, result.summary["successes"].sum()) == (None, 0)
    assert "could not be judged" in result.not_done and "not judged" in repr(result)


@pytest.mark.parametrize("agent", ["sonnet", "haiku"])
@pytest.mark.parametrize(
    "error", [NO_CREDIT, (403, "permission_error", "No."), (529, "overloaded_error", "Busy.")]
)
def test_a_fault_of_the_account_or_network_is_not_the_arms(provider, tmp_path, agent, error):
    errors = [error]
    provider.error_for = lambda body: (
        errors.pop() if errors and agent in body["model"] and len(provider.bodies) > 1 else None
    )
    experiment = sl.Experiment(
        TASK, OLD_ARMS, repeats=2, store=tmp_path / "results", budget_usd=20, max_retries=0
    )
    first = experiment.run(client=provider.client)
    assert (first.remaining, first.summary["runs"].sum(), first.summary["successes"].sum()) == (1, 3, 3)
    assert "counts against no arm" in first.not_done and "Not done" not in first.not_done
    resumed = experiment.run(client=provider.client)
    assert (len(resumed.attempts), resumed.runs["success"].sum(), resumed.not_done) == (5, 4, "")


@pytest.mark.parametrize("step", ["reserve", "log", "finish"])
def test_a_full_disk_is_not_the_arms_fault(tmp_path, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    experiment = sl.Experiment(single_task(lambda request: "done"), [MEDIUM, HIGH], store=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Store, step, full)
        first = experiment.run()
    assert (first.remaining, first.winner) == (2, None)
    assert "No space left" in " ".join(first.notes)
    assert experiment.run().runs["success"].tolist() == [True, True]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("name", "workers", "send"), [("SIGKILL", 2, "kill"), ("SIGTERM", 1, "kill"), ("SIGHUP", 2, "killpg")]
)
def test_a_signal_stops_all_spending_and_saves_the_runs(
    provider, start_command, tmp_path, name, workers, send
):
    provider.turns, provider.delay = 10**6, 0.2
    with start_command("--workers", str(workers), "--budget-usd", "100", "--run-budget-usd", "20") as process:
        while len({str(body["system"]) for body in provider.bodies}) < workers:
            provider.wait_for(len(provider.bodies) + 2, process)
        getattr(os, send)(process.pid, getattr(signal, name))
        sent = len(provider.bodies)
        process.communicate(timeout=60)  # it returns only once the workers, which share its pipes, have gone
    assert len(provider.bodies) <= sent + workers
    result = sl.Experiment.open(tmp_path / "results")
    assert list(result.attempts["status"]) == ["interrupted"] * workers
    assert len(result.ledger.requests) >= sent - workers


def test_a_worker_on_another_machine_stops_when_the_heartbeat_does(tmp_path, monkeypatch):
    store = Store(tmp_path)
    with store.lock():
        monkeypatch.setattr("socket.gethostname", lambda: "another machine")
        monkeypatch.setattr("subagent_lab.experiments.store.SILENCE_SECONDS", 0.05)
        for _ in range(2):
            store.heartbeat()
            assert not store.halted
            time.sleep(0.06)
        assert store.halted


@pytest.fixture
def old_store(tmp_path):
    """Release 0.1 called all four runs completed, though one subagent got a 404 and one had no credit."""
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / "experiment-v1-live", tmp_path / "old")


def test_a_store_of_format_1_resumes_and_pays_only_for_the_run_that_had_no_credit(provider, old_store):
    opened = sl.Experiment.open(old_store)
    assert list(opened.runs["status"]) == ["completed", "fault", "completed", "failed"]
    provider.turns = 1
    for _ in range(2):
        resumed = sl.compare(OLD_TASKS, OLD_ARMS, client=provider.client, store=old_store, budget_usd=5)
        assert list(resumed.runs["status"]) == ["completed", "completed", "completed", "failed"]
        assert len(provider.bodies) == resumed.runs["requests"][1]
    assert any("earlier version" in note for note in resumed.notes)


def test_a_store_of_format_1_refuses_a_task_that_has_changed(provider, old_store):
    tasks = [replace(OLD_TASKS[0], prompt="Do something else"), OLD_TASKS[1]]
    with pytest.raises(sl.LabError, match="content of the task 'plain' has changed"):
        sl.compare(tasks, OLD_ARMS, client=provider.client, store=old_store)
    assert not provider.bodies
