"""The real client's files, against what its server served."""

import json
import shutil

import pytest

import subagent_lab as sl

from .writing import MODEL, record, reply, usage, write

SCENARIOS = (
    "plain forks nested-forks parallel-background parallel-foreground subagent-compaction main-compaction "
    "resume-fork-session retry nested workflow budget slow-stream interrupted side-calls"
)


@pytest.fixture
def scenario(shared_data):
    def load(name):
        folder = shared_data / "client-scenarios" / name
        return sl.load(folder), json.loads((folder / "truth.json").read_text())

    return load


@pytest.mark.parametrize("name", SCENARIOS.split())
def test_requests_and_agents_match_the_truth(scenario, name):
    ledger, truth = scenario(name)
    logged = [each for each in truth["requests"] if each["in_transcripts"] or each["in_model_calls_record"]]
    requests = ledger.requests.set_index("request_id")
    assert sorted(requests.index) == sorted(each["request_id"] for each in logged)
    for served in logged:
        row = requests.loc[served["request_id"]]
        assert (row["session"], row["agent"]) == (served["session_id"], served["agent_id"] or "main")
        assert row["kind" if row["purpose"] == "turn" else "purpose"] == served["kind"]
        assert row["cost_usd"] == pytest.approx(served["cost_usd"], abs=1e-8)

    agents = ledger.agents.query("kind != 'main'").set_index("agent")
    expected = {each["agent_id"]: each for each in truth["agents"]}
    assert set(agents.index) == set(expected)
    for agent, row in agents.iterrows():
        known = expected[agent]
        assert (row["kind"], row["role"]) == (known["kind"], known["agent_type"])
        assert row["parent"] == (known["parent_agent_id"] or "main")
        assert row["kind"] == "workflow" or row["background"] == known["background"]
        assert requests.set_index("message_id").loc[row["spawned_by"], "agent"] == row["parent"]
        assert row["brief_tokens"] > 0
        if row["status"] == "completed":
            assert row["reported"] >= ledger.requests.query("agent == @agent")["time"].iloc[1]
            assert 5 < row["report_tokens"] < 20

    if name != "interrupted":
        assert ledger.cost_usd + ledger.unlogged_usd == pytest.approx(truth["totals"]["served"]["cost_usd"])
        assert set(ledger.unlogged["reason"]) == ({"side_calls"} if name == "side-calls" else set())


@pytest.mark.parametrize(
    ("name", "statuses"),
    [("retry", ["completed", "failed"]), ("budget", ["stopped", "stopped"]), ("interrupted", ["unknown"])],
)
def test_how_subagents_ended(scenario, name, statuses):
    assert scenario(name)[0].agents.query("kind != 'main'")["status"].tolist() == statuses


def test_retries(scenario):
    retries = scenario("retry")[0].retries
    assert retries["attempt"].tolist() == [1, 2, 1]
    assert retries["delay_seconds"].tolist() == [0.545, 1.206, 0.612]
    assert (set(retries["error"]), set(retries["http_status"])) == ({"overloaded_error"}, {529})


def test_compactions_have_their_calls(scenario):
    ledger, truth = scenario("main-compaction")
    served = [each["cost_usd"] for each in truth["requests"] if each["kind"] == "compaction"]
    assert ledger.compactions["cost_usd"].tolist() == pytest.approx(served)
    assert ledger.compactions["summary_tokens"].tolist() == [907, 909]


def test_a_call_that_names_no_agent_served_the_next_compaction(scenario, shared_data, tmp_path):
    shutil.copytree(
        shared_data / "client-scenarios/subagent-compaction", tmp_path / "copy", copy_function=shutil.copyfile
    )
    calls = next(tmp_path.rglob("calls.jsonl.record"))
    records = [json.loads(each) for each in calls.read_bytes().splitlines()]
    records[0]["attachment"]["sent"]["from"]["runs"] = []
    calls.write_bytes(b"")
    write(calls, *records)
    changed, original = sl.load(tmp_path / "copy"), scenario("subagent-compaction")[0]
    assert changed.requests.equals(original.requests) and changed.agents.equals(original.agents)


@pytest.mark.parametrize("delay", [-0.5, 0, 0.011, 0.2])
def test_the_calls_of_two_forks_that_compact_at_once_are_counted_once(tmp_path, delay):
    """A fork's call names no agent, and the client can log its response after the compaction."""
    folder, calls = tmp_path / "projects/p/s1/subagents", []
    write(tmp_path / "projects/p/s1.jsonl", reply("m1"))
    for agent, second in (("a1", 10), ("a2", 10.3)):
        own = {"agentId": agent, "isSidechain": True}
        compacted = record("system", second, subtype="compact_boundary", **own)
        write(folder / f"agent-{agent}.jsonl", reply(agent, 5, usage(written=90_000), **own), compacted)
        sent = {"type": "model_call", "source": "compact", "sent": {"model": MODEL, "from": {"runs": []}}}
        calls.append(record("attachment", 6, attachment=sent))
        came = {"type": "model_call", "source": "compact", "came": {"usage": usage(read=90_000)}}
        calls.append(record("attachment", second + delay, attachment=came, parentUuid=calls[-1]["uuid"]))
    write(folder / "model-calls/calls.jsonl.record", *calls)
    ledger = sl.load(tmp_path)
    assert sorted(ledger.requests.query("purpose == 'compaction'")["agent"]) == ["a1", "a2"]
    assert ledger.compactions["cost_usd"].notna().tolist() == [True, True] and ledger.unlogged.empty


def test_a_branch_alone_invents_no_side_calls_from_the_total_it_inherited(shared_data):
    branch = sl.load(next(shared_data.glob("client-scenarios/resume-fork-session/projects/*/0a77*.jsonl")))
    assert len(branch.sessions) == 1 and "side_calls" not in set(branch.unlogged["reason"])


def test_a_fork_alone_is_not_its_own_parent(shared_data):
    fork = sl.load(next(shared_data.glob("client-scenarios/forks/projects/*/*/subagents/agent-a0842*.jsonl")))
    assert fork.agents[["kind", "parent"]].values.tolist() == [["fork", "main"]]
