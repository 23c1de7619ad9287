import subagent_lab as sl
from tests.readers.logs import at, counts, subagents, write

MAIN, CHILD = "aaaaaaaa-0000-4000-8000-000000000000", "bbbbbbbb-0000-4000-8000-000000000000"
FILE = "tmp/work/chats/session-2026-09-21T00-00-aaaaaaaa.jsonl"


def header(name=MAIN, **more):
    return {"sessionId": name, "projectHash": "0", "startTime": at(0), **more}


def asked(seconds, text="Look"):
    return {"id": f"u{seconds}", "timestamp": at(seconds), "type": "user", "content": [{"text": text}]}


def reply(seconds, prompt, cached=0, **more):
    tokens = {"input": prompt, "cached": cached, "output": 10, "thoughts": 5, "tool": 2}
    return asked(seconds) | {
        "id": f"g{seconds}",
        "type": "gemini",
        "model": "gemini-2.5-pro",
        "tokens": tokens,
        **more,
    }


def test_rewritten_and_rewound_messages_are_billed_once(home):
    first = reply(2, 1000, 400)
    lines = [
        header(),
        asked(1),
        first | {"tokens": None},
        first,
        first,
        asked(3),
        reply(4, 2000),
        {"$rewindTo": "u3"},
    ]
    lines += [{"$set": {"messages": [asked(1), first | {"tokens": None}]}}, asked(5), reply(6, 3000)]
    write(home / ".gemini" / FILE, lines)
    (home / ".gemini/tmp/work/.project_root").write_text("/home/ann/work")
    write(home / ".gemini/tmp/work/logs.json", {"sessionId": MAIN})
    ledger = sl.load()
    assert counts(ledger) == [[602, 0, 400, 15], [2002, 0, 0, 15], [3002, 0, 0, 15]]
    assert (list(ledger.requests.prompt), len(ledger.compactions)) == ([1, 2, 3], 0)
    assert (list(ledger.sessions.project), ledger.notes) == (["/home/ann/work"], ())


def test_a_resumed_document_and_its_lines_are_one_session(tmp_path):
    write((tmp_path / FILE).with_suffix(".json"), header(messages=[asked(1), reply(2, 1000)]))
    assert counts(tmp_path) == [[1002, 0, 0, 15]]
    write(tmp_path / FILE, [header(), asked(1), reply(2, 1000), reply(4, 2000)])
    assert counts(tmp_path) == [[1002, 0, 0, 15], [2002, 0, 0, 15]]


def test_a_compression_is_a_history_that_starts_anew(tmp_path):
    replaced = {"$set": {"messages": [asked(3, "s" * 329), asked(4)]}}
    ledger = sl.load(write(tmp_path / FILE, [header(), asked(1), reply(2, 9000), replaced, reply(5, 500)]))
    columns = ["before_tokens", "after_tokens", "summary_tokens"]
    assert ledger.compactions[columns].to_numpy().tolist() == [[9002, 502, 100]]
    assert (list(ledger.unlogged.reason), list(ledger.requests.prompt)) == (["compaction"], [1, 1])


def test_a_subagent_is_found_in_its_parent_s_folder(tmp_path):
    arguments = {"agent_name": "generalist", "prompt": "Find it"}
    call = {
        "name": "invoke_agent",
        "args": arguments,
        "status": "success",
        "timestamp": at(9),
        "agentId": CHILD,
    }
    write(
        tmp_path / f"tmp/work/chats/{MAIN}/{CHILD}.jsonl",
        [header(CHILD, kind="subagent"), asked(3), reply(4, 500)],
    )
    ledger = sl.load(write(tmp_path / FILE, [header(), asked(1), reply(2, 1000, toolCalls=[call])]))
    assert subagents(ledger, "session", "agent", "role", "status", "requests") == [
        [MAIN, CHILD, "generalist", "completed", 1]
    ]
    assert list(ledger.tools.name) == ["invoke_agent"]


def test_a_document_that_is_cut_off_gives_its_whole_messages(tmp_path):
    path = write(tmp_path / "copy.json", header(messages=[asked(1), reply(2, 1000), reply(3, 123456)]))
    path.write_text(path.read_text().partition("456")[0])
    ledger = sl.load(path)
    assert counts(ledger) == [[1002, 0, 0, 15]]
    assert "1 unreadable line" in ledger.notes[0]


def test_chats_in_the_sandbox_of_macos_are_found(home):
    write(home / ".cache/.gemini" / FILE, [header(), asked(1), reply(2, 1000)])
    assert counts(sl.load()) == [[1002, 0, 0, 15]]
