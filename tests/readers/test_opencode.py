import json
import sqlite3
from contextlib import closing

import pytest

import subagent_lab as sl
from tests.readers.logs import START, counts, opencode_database, opencode_reply, subagents, write

TASK = {
    "type": "tool",
    "tool": "task",
    "callID": "call_0",
    "state": {
        "status": "completed",
        "input": {"prompt": "x" * 329, "subagent_type": "explore"},
        "output": "y" * 32,
        "metadata": {"sessionId": "ses_b"},
        "time": {"start": (START + 2) * 1000, "end": (START + 9) * 1000},
    },
}
SESSIONS = [("ses_a", None, 0, "1.18.0"), ("ses_b", "ses_a", 2, "1.18.0")]
MESSAGES = [
    ("msg_0", "ses_a", {"role": "user", "time": {"created": START * 1000}, "summary": {"diffs": []}}),
    ("msg_1", "ses_a", opencode_reply(1, 1000, 0, 10)),
    ("msg_2", "ses_b", opencode_reply(3, 500, 0, 5, agent="explore")),
    ("msg_3", "ses_a", opencode_reply(10, 100, 1000, 20, 7)),
    ("msg_4", "ses_a", opencode_reply(11, 0, 0, 0)),
]
PARTS = [("msg_0", {"type": "text", "text": "Look"}), ("msg_1", TASK)]
BILLED = [[1000, 0, 0, 10], [500, 0, 0, 5], [100, 0, 1000, 27]]


def info(name, parent, seconds, version):
    return {"id": name, "parentID": parent, "version": version, "time": {"created": (START + seconds) * 1000}}


def as_database(folder):
    opencode_database(folder / "opencode-beta.db", SESSIONS, MESSAGES, PARTS)


def as_exports(folder):
    for session in SESSIONS:
        messages = [
            {"info": {"id": name, **data}, "parts": [part for owner, part in PARTS if owner == name]}
            for name, owner, data in MESSAGES
            if owner == session[0]
        ]
        folder.mkdir(parents=True, exist_ok=True)
        text = json.dumps({"info": info(*session), "messages": messages}, indent=2)
        (folder / f"{session[0]}.json").write_text(f"Exporting session: {session[0]}\n{text}")


def as_files(folder):
    for session in SESSIONS:
        write(folder / "storage/session/project" / f"{session[0]}.json", info(*session))
    for name, session, data in MESSAGES:
        write(folder / "storage/message" / session / f"{name}.json", data)
    for name, part in PARTS:
        write(folder / "storage/part" / name / "prt_1.json", part)


@pytest.mark.parametrize("formats", [[as_database], [as_exports], [as_files], [as_database, as_files]])
def test_every_format_gives_the_same_ledger(formats, home):
    for save in formats:
        save(home / ".local/share/opencode")
    ledger = sl.load()
    assert counts(ledger) == BILLED
    assert subagents(ledger, "session", "agent", "role", "status", "brief_tokens", "report_tokens") == [
        ["ses_a", "ses_b", "explore", "completed", 100, 10]
    ]
    assert (list(ledger.tools.name), list(ledger.requests.prompt)) == (["task"], [1, 1, 1])
    assert [note for note in sl.load(home).notes if not note.startswith("Counted once")] == []


@pytest.mark.parametrize(
    ("version", "total", "model", "output"),
    [
        ("1.0.200", None, "gpt-5", 20),
        ("1.0.200", None, "gemini-2.5-pro", 27),
        ("1.3.13", 120, "gpt-5", 20),
        ("1.3.13", 127, "gpt-5", 27),
        ("1.4.1", 127, "gpt-5", 27),
        ("2.0.3", None, "gpt-5", 27),
    ],
)
def test_reasoning_is_counted_once(tmp_path, version, total, model, output):
    messages = [("m", "s", opencode_reply(1, 100, 0, 20, 7, total, modelID=model))]
    assert counts(opencode_database(tmp_path / "copy.sqlite", [("s", None, 0, version)], messages)) == [
        [100, 0, 0, output]
    ]


def test_a_fork_s_copies_stay_with_the_original(tmp_path):
    copies = [(f"copy_{name}", "ses_0", data) for name, session, data in MESSAGES[:2]]
    messages = [*copies, *MESSAGES, ("own", "ses_0", opencode_reply(61, 7, 0, 1))]
    sessions = [("ses_0", None, 60, "1.18.0"), *SESSIONS]
    ledger = sl.load(
        opencode_database(tmp_path / "opencode.db", sessions, messages, [*PARTS, ("copy_msg_1", TASK)])
    )
    assert counts(ledger) == [*BILLED, [7, 0, 0, 1]]
    assert list(ledger.requests.session) == ["ses_a"] * 3 + ["ses_0"]
    assert (len(ledger.tools), subagents(ledger, "session")) == (1, [["ses_a"]])


def test_a_summary_is_the_logged_request_of_its_compaction(tmp_path):
    messages = [
        *MESSAGES,
        ("ask", "ses_a", {"role": "user", "time": {"created": (START + 20) * 1000}}),
        ("sum", "ses_a", opencode_reply(21, 1200, 0, 300, summary=True, parentID="ask")),
        ("next", "ses_a", opencode_reply(30, 400, 0, 1)),
    ]
    parts = [*PARTS, ("ask", {"type": "compaction", "auto": True})]
    ledger = sl.load(opencode_database(tmp_path / "opencode.db", SESSIONS, messages, parts))
    columns = ["trigger", "before_tokens", "after_tokens", "summary_tokens"]
    assert ledger.compactions[columns].to_numpy().tolist() == [["auto", 1100, 400, 300]]
    assert ledger.unlogged.empty


def test_version_2_adds_to_the_tables_that_it_has_copied(tmp_path):
    path = opencode_database(tmp_path / "opencode.db", SESSIONS, MESSAGES, PARTS)

    def reply(*usage, **more):
        data = opencode_reply(*usage)
        return {"time": data["time"], "tokens": data["tokens"], "model": {"id": "gpt-5.4"}, **more}

    tool = {
        "type": "tool",
        "name": "read",
        "state": {"status": "completed", "content": [{"text": "z" * 285}]},
    }
    rows = [
        ("msg_1", "ses_a", "assistant", reply(1, 1000, 0, 10)),
        ("new_1", "ses_a", "assistant", reply(20, 30, 0, 3, content=[tool])),
        ("new_2", "ses_a", "compaction", reply(25, 40, 0, 4, reason="manual", summary="Short")),
        ("copy", "ses_fork", "assistant", reply(20, 30, 0, 3, content=[tool])),
        ("new_3", "ses_fork", "assistant", reply(70, 50, 0, 5)),
    ]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE session_v2 (id, parent_id, fork_session_id, time_created)")
        database.execute(
            "INSERT INTO session_v2 VALUES ('ses_fork', NULL, 'ses_a', ?)", [(START + 60) * 1000]
        )
        database.execute("CREATE TABLE session_message (id, session_id, type, data)")
        database.executemany(
            "INSERT INTO session_message VALUES (?,?,?,?)", [(*row[:3], json.dumps(row[3])) for row in rows]
        )
    ledger = sl.load(tmp_path)
    assert counts(ledger) == [*BILLED, [30, 0, 0, 3], [40, 0, 0, 4], [50, 0, 0, 5]]
    assert list(ledger.requests.session[3:]) == ["ses_a", "ses_a", "ses_fork"]
    assert (list(ledger.tools.name), list(ledger.compactions.trigger)) == (["task", "read"], ["manual"])
    assert set(ledger.requests.model) == {"gpt-5.4"}


def test_a_database_is_read_while_in_use_and_left_as_it_was(tmp_path):
    path = opencode_database(tmp_path / "opencode.db", SESSIONS, MESSAGES, PARTS)
    before = path.read_bytes()
    assert counts(tmp_path) == BILLED
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    insert = "INSERT INTO message VALUES (?, 'ses_a', ?)"
    with closing(sqlite3.connect(path)) as client:
        with client:
            client.execute(insert, ("committed", json.dumps(opencode_reply(20, 1, 0, 1))))
        client.execute(insert, ("under way", json.dumps(opencode_reply(21, 2, 0, 2))))
        assert counts(tmp_path) == [*BILLED, [1, 0, 0, 1]]
        client.commit()
        assert counts(tmp_path) == [*BILLED, [1, 0, 0, 1], [2, 0, 0, 2]]


def test_an_output_below_zero_is_made_up_by_the_reasoning(tmp_path):
    messages = [("m", "ses_a", opencode_reply(1, 100, 0, -3, 50))]
    assert counts(opencode_database(tmp_path / "opencode.db", SESSIONS, messages)) == [[100, 0, 0, 47]]


@pytest.mark.parametrize("last_step_ends", [True, False])
def test_each_step_of_a_message_is_a_request(tmp_path, last_step_ends):
    steps = [opencode_reply(1, 1000, 0, 10), opencode_reply(1, 50, 1000, 20), opencode_reply(1, 9, 1050, 30)]
    first, second, third = ({"type": "step-finish", "tokens": step["tokens"]} for step in steps)
    start, read = {"type": "step-start"}, TASK | {"tool": "read"}
    parts = [start, first, start, read, second, start, *([third] if last_step_ends else [])]
    message = ("m", "ses_a", steps[2 if last_step_ends else 1])
    ledger = sl.load(
        opencode_database(tmp_path / "a.db", SESSIONS, [message], [("m", each) for each in parts])
    )
    billed = [[1000, 0, 0, 10], [50, 0, 1000, 20], [9, 0, 1050, 30]]
    assert counts(ledger) == billed[: 3 if last_step_ends else 2]
    assert list(ledger.tools.message_id) == [ledger.requests.message_id[1]]
