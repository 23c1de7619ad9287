"""Experiments through the real Claude Code, with the emulator behind it."""

import json
import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest

import subagent_lab as sl
from subagent_lab.emulator import Call, Reply
from subagent_lab.errors import LabError
from subagent_lab.real_client.launcher import without_network

pytestmark = pytest.mark.usefixtures("on_path")


def compare(task, policies=None, **options):
    return sl.compare(task, policies, runner="claude-code", **options)


def kinds(result, label):
    agents = result.ledger.agents
    return sorted(agents.loc[agents["session"].str.contains(f" / {label} / ", regex=False), "kind"])


def test_the_command_passes_its_checks_and_its_dollars_are_the_clients_own(cli, tmp_path):
    done = cli("compare", "three-modules", "--runner", "claude-code", "--store", tmp_path / "store")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "run by Claude Code (emulated)" in done.stdout and done.stdout.count("passed") == 3
    result = sl.Experiment.open(tmp_path / "store")
    runs = result.runs.set_index("label")
    assert runs["cost_usd"].tolist() == pytest.approx(runs["client_usd"].tolist(), rel=1e-9)
    assert runs["seconds"].isna().all()
    assert kinds(result, "inline") == ["main"]
    assert kinds(result, "fork") == ["fork"] * 3 + ["main"]
    assert kinds(result, "independent") == ["independent"] * 3 + ["main"]
    assert result.ledger.basis == "emulated"
    sessions = result.ledger.sessions
    assert set(sessions["policy"]) == set(runs.index) and set(sessions["project"]) == {"three-modules"}
    assert set(sessions["client"]) == {"claude-code"}
    assert result.provenance["versions"][0]["claude-code"] == "2.1.358"

    for label in runs.index:
        run = result.run(label)
        assert "\n+" in run.diff() and "OK" in run.check_output
        assert run.transcript()[0]["role"] == "system" and "Edit result" in run._repr_html_()
        for agent, own in run.ledger.requests.groupby("agent"):
            replies = [one["message_id"] for one in run.transcript(agent) if one["role"] == "assistant"]
            assert replies == list(own["message_id"])

    # Forks read their parent's context. Siblings that start together read no more than the first does.
    first = result.ledger.agents.groupby("kind")["first_cached_share"]
    assert first.min()["fork"] > 0.9 and first.std()["independent"] < 0.005


@pytest.mark.parametrize("name", ["one-liner", "review", "log-triage"])
def test_each_bundled_task_passes_under_each_strategy(name):
    result = compare(name)
    assert result.runs["success"].tolist() == [True] * 3, result.notes
    assert result.runs["cost_usd"].tolist() == pytest.approx(result.runs["client_usd"].tolist(), rel=1e-9)
    assert result.runs["compactions"].tolist() == [name == "log-triage", 0, 0]


def test_the_policy_becomes_the_clients_settings_and_subagents_go_on_after_a_compaction():
    policy = sl.Policy(
        "independent", model="sonnet", subagent_model="haiku", compact_window="100k", cache_ttl="1h"
    )
    result = compare("log-triage", [policy])
    assert result.runs["success"].all(), result.notes
    by_kind = result.ledger.requests.groupby("kind")
    assert by_kind["model"].agg(set).to_dict() == {
        "main": {"claude-sonnet-5-6"},
        "independent": {"claude-haiku-5-5"},
    }
    assert (by_kind["cache_write_1h_tokens"].sum() > 0).to_dict() == {"main": True, "independent": False}
    assert result.ledger.compactions["agent"].nunique() == 4


def test_a_role_gets_its_own_model_and_keeps_to_its_tools():
    seen = {}

    def script(request):
        seen[request.assignment.kind] = (request.model.id, sorted(request.tools))
        return "Fine."

    task = sl.Task("Check.", {}, subtasks=[sl.Subtask("Look.", agent="hawkeye")], script=script)
    assert compare(task, [sl.Policy("independent", subagent_model={"hawkeye": "haiku"})]).runs["done"].all()
    model, tools = seen["subtask"]
    assert model == "claude-haiku-5-5" and "Read" in tools and not {"Edit", "Write", "Bash"} & set(tools)


def test_the_policys_model_for_a_role_beats_the_subtasks_as_in_the_labs_own_runner():
    subtask = sl.Subtask("Look.", agent="hawkeye", model="opus")
    task = sl.Task("Check.", {}, subtasks=[subtask], script=lambda request: "Fine.")
    arms = [sl.Policy("independent", subagent_model={"hawkeye": "haiku"})]
    for result in (compare(task, arms), sl.compare(task, arms)):
        assert result.runs["done"].all(), result.notes
        assert result.ledger.agents.set_index("role")["model"]["hawkeye"] == "claude-haiku-5-5"


def forks_once(request):
    if request.assignment.text == "Look." or request.turn:
        return "Done."
    return Call("Agent", subagent_type="fork", prompt="Look.")


def test_an_arm_whose_strategy_the_model_did_not_follow_is_not_done():
    result = compare(sl.Task("Work.", {}, check=lambda answer: True, script=forks_once))
    runs = result.runs.set_index("label")
    assert runs["success"].to_dict() == {"inline": False, "fork": True, "independent": False}
    assert runs["reason"]["inline"] == (
        "The model did not follow the strategy. It was asked for inline, and started 1 fork."
    )
    assert result.winner in (None, "fork") and result.verdict.startswith("Not done")
    alone = compare(sl.Task("Work.", {}, script=lambda request: "Done."), ["fork"])
    assert alone.runs["reason"][0].endswith("It was asked for fork, and started no subagent.")


@pytest.mark.parametrize(
    ("answer", "status"),
    [(Reply(fault="no_credit"), "fault"), (Reply(fault="server_error"), "fault"), (None, "failed")],
)
def test_a_failed_subagent_fails_the_run_and_a_fault_is_not_the_arms(answer, status):
    def script(request):
        return answer if request.assignment.kind == "subtask" else "Done."  # None is a 400

    task = sl.Task("Work.", {}, check=lambda answer: True, subtasks=["Look."], script=script)
    result = compare(task, ["independent"], max_retries=0)
    assert result.runs["status"].tolist() == [status], result.notes
    assert result.runs["passed"].isna().all() and result.remaining == (status == "fault")


def test_a_failed_check_is_a_failure_and_no_verdict_is_no_pass():
    for verdict, done in [(False, True), ("yes", False)]:
        task = sl.Task("Work.", {}, check=partial(lambda given, answer: given, verdict), script="reader")
        assert compare(task, ["inline"]).runs[["done", "success"]].to_numpy().tolist() == [[done, False]]


@pytest.mark.parametrize(
    ("policy", "options", "words"),
    [
        ({"keep_alive": True}, {}, "keep_alive=True"),
        ({"compact_window": "50k"}, {}, "from 100k to 1M"),
        ({"compact_window": "off"}, {}, "compact_window=off"),
        ({"cache_ttl": "off"}, {}, "cache_ttl=off"),
        ({"compact_reserve": 5000}, {}, "compact_reserve"),
        ({"max_concurrency": 2}, {}, "max_concurrency=2"),
        ({"strategy": "fork", "subagent_compact_window": "150k"}, {}, "only for an agent of your own"),
        ({"subagent_model": {"general-purpose": "haiku"}}, {}, "only for an agent of your own"),
        ({"model": "sonet"}, {}, "sonet"),
        ({}, {"conventions": "veai"}, "Veai"),
        ({}, {"permission_mode": "bypassPermissions"}, "permission mode"),
        ({}, {"share_cache": True}, "share_cache"),
        ({}, {"client": sl.Emulator()}, "signs in by itself"),
        ({"strategy": "fork"}, {"settings": {"permissions": {"deny": ["Agent(fork)"]}}}, "forks off"),
    ],
)
def test_what_the_client_cannot_follow_is_refused_before_any_run(policy, options, words, tmp_path):
    with pytest.raises(LabError, match=words):
        compare("one-liner", ["inline", sl.Policy(**policy)], store=tmp_path / "store", **options)
    assert not (tmp_path / "store").exists()


def test_a_tasks_system_prompt_setup_and_score_are_carried_and_its_tools_are_refused():
    def script(request):
        if not request.turn:
            return Call("Read", file_path="made.txt")
        return f"{'Be brief.' in request.system} {request.effort} {request.files['made.txt']}"

    def check(answer):
        return sl.Score(0.75, passed=answer.split() == ["True", "low", "ready"])

    task = sl.Task("Look.", {}, check, script=script, system="Be brief.", setup="echo ready > made.txt")
    result = compare(task, [sl.Policy("inline", effort="low")])
    assert result.runs[["success", "score"]].to_numpy().tolist() == [[True, 0.75]], result.answers

    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    with pytest.raises(LabError, match="a task's `tools`"):
        compare(sl.Task("Add.", {}, script=script, tools=[add]))


def test_a_missing_claude_gets_one_line(cli, on_path, monkeypatch):
    on_path.unlink()
    monkeypatch.setenv("PATH", str(on_path.parent))
    done = cli("compare", "one-liner", "--runner", "claude-code")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "Claude Code was not found" in done.stderr


def test_a_client_that_does_not_start_counts_against_no_arm(on_path):
    on_path.unlink()
    on_path.write_text("#!/bin/sh\necho \"error: unknown option '--restricted'\" >&2; exit 1")
    on_path.chmod(0o755)
    result = compare("one-liner")
    assert set(result.runs["status"]) == {"fault"} and "unknown option '--restricted'" in str(result)


def test_the_runner_is_part_of_a_stores_identity(tmp_path):
    compare("one-liner", ["inline"], store=tmp_path / "store")
    assert len(compare("one-liner", ["inline"], store=tmp_path / "store").attempts) == 1
    with pytest.raises(LabError, match="its runner is claude-code, not lab"):
        sl.compare("one-liner", ["inline"], store=tmp_path / "store")


def test_it_works_offline_without_unshare(on_path, tmp_path):
    """As on macOS. Here the whole command is cut off from the network instead."""
    (on_path.parent / "bash").symlink_to(shutil.which("bash"))
    command = "-m subagent_lab compare one-liner --strategy fork --runner claude-code --json"
    wrapper = [*without_network(), "unused", shutil.which("env"), f"PATH={on_path.parent}", sys.executable]
    done = subprocess.run([*wrapper, *shlex.split(command)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0]["successes"] == 1
