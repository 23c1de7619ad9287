import json

import pyarrow as pa
import pytest

import subagent_lab as sl
from tests.readers.logs import Rollout, counts, spawned_by, subagents, write

FIRST, SECOND, OWN = [1000, 0, 0, 10], [176, 0, 1024, 20], [1300, 0, 0, 30]


@pytest.fixture
def parent():
    return Rollout(0).turn().request(1000, 0, 10).request(1200, 1024, 20)


def test_a_count_is_a_request_only_if_the_total_moved(parent, tmp_path):
    parent.event("token_count", info=parent.info).event("token_count", info=None)
    parent.add("session_meta", id="a-later-copy")
    ledger = sl.load(parent.save(tmp_path))
    assert counts(ledger) == [FIRST, SECOND]
    assert ledger.sessions[["session", "client", "project"]].to_numpy().tolist() == [
        [parent.id, "codex", "/work"]
    ]


def test_cache_writes_are_inside_the_input(tmp_path):
    thread = Rollout(0).turn(model="gpt-5.6-sol").request(5000, 1000, 10, written=3000)
    assert counts(thread.save(tmp_path)) == [[1000, 3000, 1000, 10]]


@pytest.mark.parametrize("marker", ["turn id", "ordinal", "pause"])
def test_a_fork_does_not_pay_for_its_copy_even_without_its_parent(parent, tmp_path, marker):
    header = {"subagent_history_start_ordinal": len(parent.lines) + 1} if marker == "ordinal" else {}
    fork = Rollout(60, parent, source=spawned_by(parent), **header or {"forked_from_id": parent.id})
    fork.turn().event("token_count", info=parent.info).request(1300, 0, 30)
    for number, line in enumerate(fork.lines):
        fork.lines[number] = line | {"ordinal": number}
        if marker != "turn id":
            line["payload"].pop("turn_id", None)
    ledger = sl.load(fork.save(tmp_path))
    assert counts(ledger) == [OWN]
    assert subagents(ledger, "session", "kind", "role") == [[parent.id, "fork", "explorer"]]


@pytest.mark.parametrize("keeps_times", [True, False])
def test_a_copy_that_no_header_declares_is_counted_once(parent, tmp_path, keeps_times):
    fork = Rollout(60, parent)
    if keeps_times:
        fork.lines[1:] = parent.lines
    parent.save(tmp_path), fork.turn().request(1300, 0, 30).save(tmp_path)
    ledger = sl.load(tmp_path)
    assert counts(ledger) == [FIRST, SECOND, OWN]
    assert list(ledger.requests.session) == [parent.id, parent.id, fork.id]


def test_siblings_with_equal_usage_are_both_billed(parent, tmp_path):
    for began in (60, 61):
        fork = Rollout(began, parent, forked_from_id=parent.id, source=spawned_by(parent))
        fork.turn().request(1300, 0, 30).save(tmp_path)
    assert counts(tmp_path) == [OWN, OWN]


def test_a_thread_that_points_into_another_file_does_not_pay_for_its_last_count(parent, tmp_path):
    fork = Rollout(60, forked_from_id=parent.id, history_base={"thread_id": parent.id})
    fork.total = parent.total
    fork.turn().event("token_count", info=parent.info).request(1300, 0, 30)
    assert counts(fork.save(tmp_path)) == [OWN]


def test_a_usage_record_and_its_count_are_one_request_and_the_summary_is_billed(parent, tmp_path):
    parent.turn().request(1300, 0, 30, response="resp_1")
    parent.now += 20
    parent.record("resp_2", 1400, 1280, 500).add("compacted", message="", compaction_response_id="resp_2")
    parent.event("token_count", info=parent.info).request(600, 0, 5, response="resp_3")
    ledger = sl.load(parent.save(tmp_path))
    assert counts(ledger) == [FIRST, SECOND, OWN, [120, 0, 1280, 500], [600, 0, 0, 5]]
    assert list(ledger.requests.purpose) == ["turn", "turn", "turn", "compaction", "turn"]
    columns = ["trigger", "before_tokens", "after_tokens", "summary_tokens", "message_id"]
    assert ledger.compactions[columns].to_numpy().tolist() == [["auto", 1300, 600, 500, "resp_2"]]
    assert ledger.unlogged.empty


def test_an_unlogged_summary_is_estimated_and_a_logged_one_is_not(parent, tmp_path):
    parent.turn(prompt=None).add("compacted", message="")
    ledger = sl.load(parent.save(tmp_path))
    assert (list(ledger.compactions.trigger), list(ledger.unlogged.reason)) == (["manual"], ["compaction"])
    parent.lines.pop()
    parent.request(1300, 0, 30).add("compacted", message="Here is the summary:\nDone")
    ledger = sl.load(parent.save(tmp_path))
    assert (ledger.requests.purpose.iloc[-1], len(ledger.unlogged)) == ("compaction", 0)


def test_the_priority_tier_costs_twice_until_it_is_turned_off(tmp_path):
    thread = Rollout(0).turn()
    for tier in ("default", "priority", None):
        thread.event("thread_settings_applied", thread_settings={"service_tier": tier}).request(100_000, 0, 0)
    assert list(sl.load(thread.save(tmp_path)).requests.cost_usd) == pytest.approx([0.25, 0.5, 0.25])


def test_own_history_has_archived_and_compressed_rollouts_once(parent, home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(codex := home / "elsewhere"))
    path = parent.save(codex)
    parent.save(codex, "archived_sessions")
    Rollout(60).turn().request(1300, 0, 30).save(codex, "archived_sessions")
    path.with_suffix(".jsonl.zst").write_bytes(pa.compress(path.read_bytes(), "zstd", asbytes=True))
    path.unlink()
    write(codex / "history.jsonl", {"text": "a prompt"})
    for ledger in (sl.load(), sl.load(codex)):
        assert counts(ledger) == [FIRST, SECOND, OWN]
        assert [note for note in ledger.notes if not note.startswith("Counted once")] == []
    assert counts(path.with_suffix(".jsonl.zst")) == [FIRST, SECOND]


@pytest.mark.parametrize("version", [1, 2])
def test_a_subagent_is_tied_to_its_call_and_its_report(tmp_path, version):
    parent = Rollout(0).turn()
    child = Rollout(10, source=spawned_by(parent, agent_path="/root/look" if version == 2 else None))
    started = {"agent_id": child.id} if version == 1 else {"task_name": "/root/look"}
    parent.call("spawn_agent", "c1", json.dumps(started), message="x" * 329, model="gpt-5.4-mini")
    parent.call("spawn_agent", "c2", "agent thread limit reached", message="no room").request(1000, 0, 10)
    child.turn().request(1300, 0, 30).event("task_complete").save(tmp_path, "sessions/2026/09/22")
    Rollout(20, source=spawned_by(child)).turn().request(7, 0, 1).save(tmp_path)
    parent.now = 40
    if version == 1:
        parent.call("wait_agent", "c3", json.dumps({"status": {child.id: {"completed": "Done"}}}))
    else:
        parent.item(
            "agent_message", author="/root/look", content=[{"text": "Message Type: FINAL_ANSWER\nDone"}]
        )
    ledger = sl.load(parent.request(1200, 1024, 20).save(tmp_path))
    assert subagents(ledger, "session", "parent", "kind", "model_asked", "status") == [
        [parent.id, "main", "independent", "gpt-5.4-mini", "completed"],
        [parent.id, child.id, "independent", "", "completed"],
    ]
    run = ledger.agents.set_index("agent").loc[child.id]
    assert (run.spawned_by, run.brief_tokens) == (ledger.requests.message_id[0], 100)
    assert (run.reported - run.started).total_seconds() == 30


def test_prompts_and_tools_keep_no_text(tmp_path):
    thread = Rollout(0).say("user", "# AGENTS.md instructions\nsecret").turn("secret one")
    thread.call("exec_command", "c1", "Process exited with code 2\nsecret", cmd="secret").request(1000, 0, 10)
    thread.turn("secret two").call("exec_command", "c2", cmd="secret").request(1200, 1024, 20)
    ledger = sl.load(thread.save(tmp_path))
    assert list(ledger.requests.prompt) == [1, 2]
    assert list(ledger.tools.is_error) == [True, False]
    assert list(ledger.tools.message_id) == list(ledger.requests.message_id)
    assert ledger.tools.command_hash.nunique() == 1
    assert not any("secret" in ledger.facts(name).to_csv() for name in ledger.tables.recorded_names)


def test_a_turn_s_id_overrules_a_pause_and_an_ordinal(parent, tmp_path):
    parent.lines.insert(1, parent.lines[3])
    fork = Rollout(60, parent, forked_from_id=parent.id)
    fork.lines[0]["timestamp"] = parent.lines[0]["timestamp"]
    fork.lines[1] = fork.lines[0]
    assert counts(fork.turn().request(1300, 0, 30).save(tmp_path)) == [OWN]
    fork.lines[0]["payload"]["subagent_history_start_ordinal"] = len(fork.lines)
    fork.lines = [line | {"ordinal": number} for number, line in enumerate(fork.lines)]
    assert counts(fork.save(tmp_path)) == [OWN]


def test_a_count_with_only_the_running_total_gives_the_increase(parent, tmp_path):
    for line in parent.lines:
        line["payload"].get("info", {}).pop("last_token_usage", None)
    assert counts(parent.event("token_count", info=parent.info).save(tmp_path)) == [FIRST, SECOND]


@pytest.mark.parametrize("is_declared", [True, False])
def test_lines_that_name_their_thread_tell_a_copy_from_a_fork_s_own_work(tmp_path, is_declared):
    parent = Rollout(0)
    parent.event("thread_settings_applied", thread_id=parent.id).request(1000, 0, 10)
    fork = Rollout(60, parent, source=spawned_by(parent), forked_from_id=parent.id if is_declared else None)
    fork.event("thread_settings_applied", thread_id=fork.id).request(1300, 0, 30)
    for line in fork.lines:
        line["timestamp"] = fork.lines[0]["timestamp"]
    assert counts(fork.save(tmp_path)) == [OWN]


def test_a_summary_s_usage_record_may_follow_its_compaction(parent, tmp_path):
    parent.add("compacted", message="", compaction_response_id="resp_2").record("resp_2", 1400, 1280, 500)
    ledger = sl.load(parent.save(tmp_path))
    assert (list(ledger.requests.purpose), len(ledger.unlogged)) == (["turn", "turn", "compaction"], 0)


def test_a_long_thread_s_total_may_be_billions(parent, tmp_path):
    parent.total = [5 * 10**9, 4 * 10**9, 10**6]
    assert counts(parent.request(1300, 0, 30).save(tmp_path)) == [FIRST, SECOND, OWN]


def test_a_new_kind_of_line_is_no_damage(parent, tmp_path):
    parent.event("later_invention", model={"slug": "x"}, usage=3).add("later_record", id=7)
    ledger = sl.load(parent.save(tmp_path))
    assert (counts(ledger), ledger.notes) == ([FIRST, SECOND], ())
