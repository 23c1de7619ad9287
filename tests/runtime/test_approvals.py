import pytest

import subagent_lab as sl
from tests.runtime.helpers import in_steps, launch, results, states, until

ECHO = sl.Call("Bash", command="echo ran > out.txt", description="To leave a mark")
WRITE = sl.Call("Write", file_path="out.txt", content="x")


def marked(run):
    return (run.workspace / "out.txt").exists()


def test_unattended_whatever_would_ask_is_denied():
    run = sl.run(in_steps([ECHO]))
    assert "nobody is here" in results(run)[0] and not marked(run)
    assert marked(sl.run(in_steps([ECHO], allow=["Bash(echo *)"])))


@pytest.mark.parametrize("allowed", [True, False])
def test_a_childs_request_reaches_the_run_saying_who_asks_and_why(allowed):
    run = sl.start(in_steps([launch("workhorse")], [ECHO]))
    (request,) = until(lambda: run.pending)
    assert (request.agent, request.tool, request.purpose) == ("workhorse-1", "Bash", "To leave a mark")
    assert "echo ran" in request.summary and "No rule allows" in request.reason
    assert states(run)["workhorse-1"] == "asking"
    (run.allow if allowed else run.deny)(request)
    assert marked(run.wait()) == allowed


@pytest.mark.parametrize(("mode", "writes"), [("acceptEdits", True), ("plan", False)])
def test_a_waiting_child_follows_a_change_of_mode(mode, writes):
    run = sl.start(in_steps([launch()], [WRITE]), permission_mode="default")
    until(lambda: run.pending)
    run.set_mode(mode)
    assert marked(run.wait(60)) == writes
    assert run.done


def test_waiting_for_a_run_never_hangs_on_a_question():
    run = sl.start(in_steps([ECHO]))
    until(lambda: run.pending)
    assert run.wait().status == "completed" and not marked(run)


@pytest.mark.parametrize("strategy", ["inline", "fork", "independent"])
def test_a_read_only_role_cannot_write_under_any_strategy(strategy):
    task = in_steps(["Looked."], [[WRITE, ECHO]], subtasks=[sl.Subtask("Review", "hawkeye")])
    run = sl.run(task, strategy, permission_mode="bypassPermissions")
    assert run.ledger.tools.is_error.tolist() == [True, True]
    assert not marked(run)


def test_an_ask_rule_covers_launches():
    run = sl.run(
        in_steps([[launch("Explore"), launch()]]), settings={"permissions": {"ask": ["Agent(Explore)"]}}
    )
    assert set(run.ledger.agents.role) == {"main", "fork"}


def test_the_original_folder_is_untouched_and_in_place_edits_need_a_grant(tmp_path):
    run = sl.run(in_steps([WRITE], workspace=tmp_path))
    assert marked(run) and "out.txt" in run.diff()
    sl.run(in_steps([WRITE], workspace=tmp_path, copy=False))
    assert list(tmp_path.iterdir()) == []
