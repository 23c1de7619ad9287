"""A damaged log gives the right total, or a message that names the file."""

import json
import random
import sqlite3
from contextlib import closing
from copy import deepcopy
from functools import partial, reduce
from operator import getitem

import pyarrow as pa
import pytest

import subagent_lab as sl
from tests.readers import test_gemini as gemini
from tests.readers import test_opencode as opencode
from tests.readers import test_otel as otel
from tests.readers import test_pi as pi
from tests.readers.logs import COUNTS, Rollout, counts, opencode_database

TRIES = 40
DEEP = "deep"
WRONG = [None, -(10**14), 10**30, 1.5, 1e308, True, "", "x", "\ud800", [], [1], [None], {}, {"a": 1}, DEEP]


def codex_lines():
    thread = (
        Rollout(0).turn().call("spawn_agent", "c1", '{"agent_id": "a"}', message="Look").request(1000, 0, 10)
    )
    thread.call("wait_agent", "c2", '{"status": {"a": {"completed": "Done"}}}').call("shell", "c3", cmd="ls")
    return thread.add("compacted", message="Short").request(1200, 1024, 20).lines


def pi_lines():
    run = {"agent": "scout", "task": "Find it", "exitCode": 0}
    result = {"role": "toolResult", "toolCallId": "c", "toolName": "subagent", "details": {"results": [run]}}
    call = pi.reply(3, pi.usage(1100, 11), {"type": "toolCall", "id": "c", "arguments": {"task": "Find it"}})
    summary = pi.entry(6, "compaction", summary="Short", tokensBefore=1300)
    return [pi.header(0, "a"), *pi.ASKED, call, pi.entry(4, message=result), summary]


def gemini_lines():
    call = {"name": "invoke_agent", "args": {"prompt": "Go"}, "result": ["Done"], "status": "success"}
    replaced = {"$set": {"messages": [gemini.asked(3)]}}
    return [gemini.header(), gemini.asked(1), gemini.reply(2, 900, 400, toolCalls=[call]), replaced]


def opencode_lines():
    messages = [
        {"info": {"id": name, **data}, "parts": [part for owner, part in opencode.PARTS if owner == name]}
        for name, _, data in opencode.MESSAGES[:3]
    ]
    return [{"info": opencode.info(*opencode.SESSIONS[0]), "messages": messages}]


def otel_lines():
    spans = [(1, 0, otel.chat(1000, cache_read_input_tokens=600)), (2, 0, otel.TOOL), (3, 2, otel.AGENT)]
    return [otel.otlp(otel.span(*each)) for each in [*spans, (4, 3, otel.chat(500))]]


LOGS = {
    "rollout-2026-09-21T00-00-00-a.jsonl": codex_lines,
    f"{pi.NAME}a.jsonl": pi_lines,
    gemini.FILE: gemini_lines,
    "export.json": opencode_lines,
    "trace.jsonl": otel_lines,
}


def places(value, above=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, each in inner:
        yield (*above, key)
        yield from places(each, (*above, key))


def with_value(lines, place, value):
    lines = deepcopy(lines)
    reduce(getitem, place[:-1], lines)[place[-1]] = value
    return lines


def as_text(lines, depth=0):
    text = "".join(json.dumps(line) + "\n" for line in lines)
    return text.replace(f'"{DEEP}"', '{"spans":' * depth + "1" + "}" * depth)


def outcome(path):
    """The tokens, and whether the user is told of damage."""
    try:
        ledger = sl.load(path, cache=False)
    except sl.LabError as error:
        assert path.name in str(error)
        return None, True
    assert ledger.profile.cost_usd.sum() == pytest.approx(ledger.requests.cost_usd.sum())
    assert ledger.unlogged.cost_usd.sum() >= 0
    return ledger.requests[COUNTS].sum().tolist(), any(
        path.name in note or "No requests" in note for note in ledger.notes
    )


def is_valid_without_usage(lines, place, value):
    """Whether the change leaves a record that a client could write: one that is empty, or of another kind."""
    is_renamed = place[-1] in ("type", "key") and isinstance(value, str)
    is_another_object = value in ({"a": 1}, DEEP) and isinstance(reduce(getitem, place, lines), dict | list)
    return value in (None, {}, []) or is_renamed or is_another_object


@pytest.mark.parametrize("name", LOGS)
def test_a_wrong_value_changes_no_total_without_a_note(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    lines, chance = LOGS[name](), random.Random(0)
    path.write_text(as_text(lines))
    right, is_noted = outcome(path)
    assert sum(right) > 0 and not is_noted
    changes = [(place, value) for place in places(lines) for value in WRONG]
    for place, value in chance.sample(changes, TRIES):
        path.write_text(as_text(with_value(lines, place, value), chance.choice([300, 900, 950, 5000])))
        tokens, is_noted = outcome(path)
        assert tokens == right or is_noted or is_valid_without_usage(lines, place, value), (place, value)


@pytest.mark.parametrize("name", LOGS)
def test_a_count_that_is_no_count_is_noted(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    lines = LOGS[name]()
    place = next(place for place in places(lines) if reduce(getitem, place, lines) == 10)  # an output
    for value in (None, -(10**14), 10**12, 10**30, 1.5, "ten"):
        path.write_text(as_text(with_value(lines, place, value)))
        assert outcome(path)[1], value


def test_a_compressed_rollout_that_is_cut_or_changed_is_named(tmp_path):
    text = as_text(codex_lines()).encode()
    whole = b"".join(pa.compress(part, "zstd", asbytes=True) for part in (text[:900], text[900:]))
    (path := tmp_path / "rollout-2026-09-21T00-00-00-a.jsonl.zst").write_bytes(whole)
    assert outcome(path) == ([1176, 0, 1024, 30], False)
    for damaged in (whole[:3], whole[:200], whole[:-1], whole[20:], whole + b"junk", text):
        path.write_bytes(damaged)
        assert outcome(path)[1]


def test_a_database_that_is_cut_or_locked_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, timeout=0))
    path = opencode_database(tmp_path / "opencode.db", opencode.SESSIONS, opencode.MESSAGES, opencode.PARTS)
    whole = path.read_bytes()
    for size in (10, 100, 4096, 5000, len(whole) - 4096):
        path.write_bytes(whole[:size])
        assert outcome(path)[1]
    path.write_bytes(whole)
    with closing(sqlite3.connect(path)) as client:
        client.executescript("PRAGMA journal_mode=DELETE; BEGIN EXCLUSIVE")
        with pytest.raises(sl.LabError, match="database is locked"):
            sl.load(path)
    assert counts(path) == opencode.BILLED  # the failure was not cached
