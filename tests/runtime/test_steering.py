"""What happens when the user, or the end of the process, comes between a run's steps."""

import asyncio
import subprocess
import sys
import threading

import pytest

import subagent_lab as sl
from tests.runtime.helpers import in_steps, launch, results, states, until
from tests.runtime.server import call, events, serving, streamed
from tests.runtime.test_budget import billed_usd
from tests.runtime.test_compaction import PAGES


def held_back(script):
    """The script, and an event that it waits for, so that it can use the run that plays it."""
    begun = threading.Event()
    return lambda request: begun.wait() and script(request), begun


def test_a_switch_to_a_dearer_model_while_a_request_waits_keeps_the_budget():
    def script(request):
        if request.assignment.kind == "subtask":
            asyncio.get_running_loop().call_later(5, run.set_model, "fable")
            return sl.Reply("Report.", seconds=60)
        first = not request.history
        calls = [launch(run_in_background=True), sl.Call("LS")]
        return calls if first else sl.Reply("Done.", output_tokens=8000)

    script, begun = held_back(script)
    emulator = sl.Emulator(script)
    run = sl.start(sl.Task("Go"), client=emulator, budget_usd=0.15)
    # The child reserves first, and the main agent's second request waits for it.
    begun.set()
    run.wait()
    assert any("switched" in note for note in run.notes)
    assert billed_usd(emulator) <= 0.15


def test_no_ping_writes_a_cache_for_a_model_that_was_only_chosen():
    def script(request):
        if request.assignment.kind == "subtask":
            run.set_model("opus")
            return sl.Reply("Report.", seconds=900)
        return "Done."

    script, begun = held_back(script)
    run = sl.start(sl.Task("Go", subtasks=["a"], script=script), sl.Policy("fork", keep_alive=True))
    begun.set()
    assert run.wait().ledger.requests.purpose.tolist() == ["turn"] * 3


def test_a_stopped_childs_place_is_free_for_the_next_call():
    stop = sl.Call("AgentControl", agent="fork-1", action="stop")
    task = in_steps([launch(run_in_background=True), [stop, launch()]], [sl.Reply("Report.", seconds=99)])
    assert "fork-2 (fork) completed" in results(sl.run(task, sl.Policy(max_concurrency=1)))[2]


def test_a_compaction_keeps_the_users_latest_message():
    def script(request):
        if request.assignment.text != "Read ten pages." or request.turn == 10:
            return f"Did: {request.assignment.text}"
        return sl.Call("Read", file_path=f"page{request.turn}.txt")

    run = sl.start(sl.Task("Wait", PAGES, script=script), sl.Policy(compact_window="100k"), chat=True)
    until(lambda: states(run) == {"main": "idle"})
    run.send("Read ten pages.")
    assert run.wait().answer == "Did: Read ten pages." and len(run.ledger.compactions) == 1


def test_a_message_is_refused_once_the_check_has_begun():
    checking, release = threading.Event(), threading.Event()
    run = sl.start(in_steps([], check=lambda *_: checking.set() or release.wait(60)))
    assert checking.wait(60)
    try:
        with pytest.raises(sl.LabError, match="has ended"):
            run.send("One more thing.")
    finally:
        release.set()
    assert run.wait().passed


def test_a_message_that_a_stop_overtook_is_noted():
    run = sl.start(in_steps([sl.Reply("Slowly.", seconds=600)]), pace=1)
    until(lambda: states(run) == {"main": "running"})
    run.send("One more thing.")
    run.stop()
    assert "The run ended before the main agent got 1 message(s)." in run.wait().notes


def test_cancelling_a_job_stops_its_agent():
    with sl.workflow(in_steps([], [sl.Reply("Report.", seconds=20)]), pace=1) as run:
        job = run.launch("Look")
        until(lambda: job.agent)
        job.cancel()
    assert states(run)[job.agent] == "stopped"


def test_launch_all_does_not_start_an_agent_for_each_letter():
    with sl.workflow(in_steps([])) as run, pytest.raises(sl.LabError, match="list of subtasks"):
        run.launch_all("Look round")


def test_a_workflow_on_a_folder_runs_offline(tmp_path):
    (tmp_path / "a.md").write_text("Apples.")
    with sl.workflow(tmp_path) as run:
        assert "Apples." in run.launch("Read a.md").result()


def test_an_agent_that_runs_out_of_max_tokens_is_said_to():
    run = sl.run(in_steps([sl.Reply("Late.", thinking_tokens=500)] * 3), max_tokens=100)
    assert run.status == "failed" and "max_tokens" in run.reason


def test_the_log_does_not_keep_whole_files():
    run = sl.run(in_steps([sl.Call("Read", file_path="big.txt")]))
    assert len(results(run)[0]) == 20_000 < len(run.messages()[2]["content"][0]["content"])


LEAVING = """
import pathlib, sys, time, anthropic, subagent_lab as sl
client = anthropic.AsyncAnthropic(api_key="not-a-key", base_url=sys.argv[1])
run = sl.start(sl.Task("Go", allow=["Bash"]), client=client)
while not (run.workspace / "begun").exists():
    time.sleep(0.01)
"""


def test_a_run_stops_when_python_exits():
    sleeping = streamed(events(call("Bash", command="touch begun; sleep 500", timeout=600), stop="tool_use"))
    asked = []
    with serving(lambda body: asked.append(body) or sleeping) as address:
        done = subprocess.run([sys.executable, "-c", LEAVING, address], capture_output=True, timeout=40)
    assert (done.returncode, done.stderr, len(asked)) == (0, b"", 1)
