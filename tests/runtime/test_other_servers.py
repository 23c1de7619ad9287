"""Live runs against servers that behave unlike the emulator."""

import asyncio
import json
import time
from email.utils import formatdate

import anthropic
import pytest

import subagent_lab as sl
from tests.runtime.helpers import results
from tests.runtime.server import call, client_for, events, refused, serving, streamed, text

QUICK = {"env": {"CLAUDE_CODE_OVERLOADED_RETRY_BASE_DELAY_MS": "1"}}
DONE = events("Done.")
THINKING = [{"type": "thinking", "thinking": ""}, {"type": "signature_delta", "signature": "abc"}]


def answered(*replies, task=None, policy=None, **options):
    """A run that gets these replies in order, and the last one from then on; and the bodies that it sent."""
    bodies = []

    def answer(body):
        bodies.append(json.loads(body))
        reply = replies[min(len(bodies), len(replies)) - 1]
        return streamed(reply) if isinstance(reply, list) else reply

    with serving(answer) as address:
        client = client_for(address)
        return sl.run(task or sl.Task("Hello"), policy, client=client, settings=QUICK, **options), bodies


@pytest.mark.parametrize("usage", [{}, {"input_tokens": None, "output_tokens": None}])
def test_replies_without_counts_are_estimated_and_use_up_the_budget(usage):
    endless = events("word " * 200, call("LS"), stop="tool_use", start=usage, end=usage)
    run, bodies = answered(*[endless] * 30, DONE, budget_usd=0.5)
    requests = run.ledger.requests
    assert run.status == "budget" and len(requests) == len(bodies) < 10
    assert set(requests.basis) == {"estimated"} and (requests.output_tokens > 250).all()
    assert requests.input_tokens.is_monotonic_increasing and requests.input_tokens[0] > 500
    assert any("left token counts out" in note for note in run.ledger.notes)


def test_null_fields_and_a_late_delta_change_nothing():
    split = {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 300}
    start = {"input_tokens": 7, "cache_creation_input_tokens": None, "cache_creation": split}
    late = {"type": "message_delta", "delta": {"stop_reason": None}, "usage": {"output_tokens": 60}}
    reply = events("Done.", start=start, end={"input_tokens": None, "output_tokens": 50})
    run, _ = answered([{"type": "news"}, *reply, late])
    assert (run.status, run.ledger.basis) == ("completed", "measured")
    assert run.ledger.requests[list(sl.Usage._fields)].to_numpy().tolist() == [[7, 20, 300, 0, 60]]


@pytest.mark.parametrize(
    "broken",
    [
        [DONE[0], *DONE[2:]],
        [DONE[0], ["no", "object"]],
        [DONE[0], {"type": "content_block_delta", "index": 0}],
        events("Hi", end={"output_tokens": "many"}),
        events([{"type": "tool_use", "name": "LS"}], stop="tool_use"),
        (200, [b"event: message\ndata: \xff\n\n"]),
        (200, [b"event: error\ndata: upstream went away\n\n"]),
    ],
)
def test_a_broken_stream_is_tried_again(broken):
    run, _ = answered(broken, DONE)
    assert (run.status, run.answer, len(run.ledger.retries)) == ("completed", "Done.", 1)


def test_a_character_split_between_two_events_is_sent_back_whole():
    run, bodies = answered(events(text("a \ud83d", "\ude00 \ud800"), call("LS"), stop="tool_use"), DONE)
    assert run.status == "completed"
    assert bodies[1]["messages"][1]["content"][0]["text"] == "a \U0001f600 \ufffd"


def test_a_call_with_null_arguments_is_a_call_with_none():
    bare = [{"type": "tool_use", "id": "toolu_1", "name": "LS", "input": None}]
    run, bodies = answered(events(bare, stop="tool_use"), DONE)
    assert (run.status, bodies[1]["messages"][1]["content"][0]["input"]) == ("completed", {})


def test_a_reply_cut_in_thinking_is_sent_back_without_it():
    _, bodies = answered(events(THINKING, call("LS"), THINKING, stop="max_tokens"), DONE)
    assert [block["type"] for block in bodies[1]["messages"][1]["content"]] == ["thinking", "tool_use"]


@pytest.mark.parametrize(
    "full",
    [
        events("Half an ans", stop="model_context_window_exceeded"),
        refused(400, "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"),
        refused(400, "Input is too long for requested model."),
    ],
)
def test_a_full_context_compacts_and_goes_on(full):
    run, _ = answered(events(call("LS"), stop="tool_use"), full, events("A summary."), DONE)
    assert (run.status, run.answer) == ("completed", "Done.")
    assert run.ledger.compactions.trigger.tolist() == ["too_long"]


def test_a_refused_summary_is_not_paid_for_again():
    long = events(call("LS"), stop="tool_use", start={"input_tokens": 90_000})
    run, bodies = answered(long, events(stop="refusal"), policy=sl.Policy(compact_window="100k"))
    assert (run.status, len(bodies)) == ("failed", 2) and "refused" in run.reason


def test_the_parent_is_told_of_a_report_that_was_cut_off():
    launch = events(call("Agent", prompt="Look"), stop="tool_use")
    run, _ = answered(launch, events("I found thr", stop="max_tokens"), DONE)
    assert "I found thr\n[This report was cut off.]" in results(run)[0]


@pytest.mark.parametrize("stop", ["max_tokens", "server_timeout"])
def test_an_answer_that_was_cut_off_is_kept_and_noted(stop):
    run, _ = answered(events("The cause is th", stop=stop))
    assert (run.status, run.answer) == ("failed", "The cause is th")
    assert f"A reply of main was cut off ({stop})." in run.notes


def test_only_the_call_that_was_cut_off_is_not_carried_out():
    writes = [call("Write", name, file_path=name, content="Half") for name in ("whole", "cut")]
    run, _ = answered(events(*writes, stop="max_tokens"), DONE)
    assert results(run) == ["Created whole.", "The call was cut off. Send less at a time."]


@pytest.mark.parametrize(
    "header",
    [
        ("retry-after", "200000"),
        ("retry-after-ms", "200000000"),
        ("retry-after", formatdate(time.time() + 200_000)),
    ],
    ids=["seconds", "milliseconds", "date"],
)
def test_a_retry_after_of_days_is_not_waited_for(header):
    run, bodies = answered((*refused(429, "Slow down", "rate_limit_error"), header))
    assert (run.status, len(bodies)) == ("failed", 1)


@pytest.mark.parametrize(("status", "wish", "requests"), [(400, "true", 2), (500, "false", 1)])
def test_the_server_may_say_whether_to_retry(status, wish, requests):
    _, bodies = answered((*refused(status, "No"), ("x-should-retry", wish)), DONE)
    assert len(bodies) == requests


@pytest.mark.parametrize(("kind", "status"), [("validationException", 400), ("throttlingException", 429)])
def test_bedrocks_errors_inside_a_stream(kind, status):
    error = b"event: error\ndata: %b\n\n" % refused(200, "No", kind)[1][0]
    run, bodies = answered((200, [error]), DONE)
    assert (run.ledger.retries.http_status.tolist(), len(bodies)) == ([status], 1 + (status == 429))


@pytest.mark.parametrize(("refusals", "status"), [(1, "completed"), (2, "failed")])
def test_a_rejected_token_is_renewed_once(refusals, status):
    fetched, replies = [], [refused(401, "Expired", "authentication_error")] * refusals + [streamed(DONE)]

    def fetch(**_):
        fetched.append(f"made-up-{len(fetched)}")
        return anthropic.AccessToken(token=fetched[-1], expires_at=int(time.time()) + 3600)

    with serving(lambda _: replies.pop(0)) as address:
        client = anthropic.AsyncAnthropic(credentials=fetch, base_url=address)
        run = sl.run(sl.Task("Hello"), client=client, settings=QUICK)
    assert (run.status, len(fetched)) == (status, 2)


def test_hostile_calls_stay_in_the_copy(tmp_path):
    folder, outside = tmp_path / "project", tmp_path / "outside.txt"
    folder.mkdir()
    outside.write_text("private")
    (folder / ".env").write_text("TOKEN=private")
    calls = [
        ("Read", {"file_path": str(outside)}),
        ("Read", {"file_path": ".env"}),
        ("Read", {"file_path": ["a"], "limit": "all"}),
        ("Write", {"file_path": str(outside), "content": "x"}),
        ("Write", {"file_path": "a\x00b", "content": "x"}),
        ("Bash", {"command": f"touch {tmp_path}/made"}),
        ("Agent", {"prompt": "x", "subagent_type": "../x", "model": {"a": 1}}),
        ("Agent", {"prompt": "x", "model": "no such model"}),
        ("AgentControl", {"agent": None, "action": []}),
    ]
    blocks = [call(name, f"toolu_{n}", **arguments) for n, (name, arguments) in enumerate(calls)]
    run, bodies = answered(events(*blocks, stop="tool_use"), DONE, task=sl.Task("Hello", folder))
    assert run.status == "completed" and run.ledger.tools.is_error.tolist() == [True] * len(calls)
    assert outside.read_text() == "private" and not (tmp_path / "made").exists()
    assert "=private" not in json.dumps(bodies)


def test_no_prompt_file_or_reply_text_reaches_a_saved_ledger(tmp_path):
    folder = tmp_path / "project"
    (folder / ".claude/agents").mkdir(parents=True)
    (folder / ".claude/agents/zebra.md").write_text("---\nname: [zebra\n---\nzebra")
    (folder / "zebra.pem").write_text("zebra")
    calls = events(call("zebra"), call("Agent", "toolu_2", prompt="zebra"), stop="tool_use")
    run, _ = answered(calls, refused(400, "Bad text: zebra"), task=sl.Task("Zebra stripes", folder))
    run.ledger.save(tmp_path / "run.parquet")
    saved = sl.load(tmp_path / "run.parquet")
    frames = [saved.requests, saved.agents, saved.sessions, saved.tools, saved.retries]
    assert "zebra" not in "".join([*saved.notes, *(frame.to_csv() for frame in frames)]).lower()
    assert "zebra" in run.reason and "The run failed." in saved.notes


def test_a_client_that_another_loop_has_used_sends_nothing_twice():
    async def cell(client):
        first = await sl.arun(sl.Task("Hello"), client=client)
        runs = [
            first,
            sl.run(sl.Task("Hello"), client=client),
            await sl.arun(sl.Task("Hello"), client=client),
        ]
        await client.close()
        return runs

    bodies = []
    with serving(lambda body: bodies.append(body) or streamed(DONE), keep_alive=True) as address:
        runs = asyncio.run(cell(client_for(address)))
    assert [run.answer for run in runs] == ["Done."] * len(bodies)


def test_a_client_that_a_run_has_used_sends_nothing_twice():
    async def ask(client):
        async with client, client.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
            return await asyncio.wait_for(stream.get_final_text(), 20)

    bodies = []
    with serving(lambda body: bodies.append(body) or streamed(DONE), keep_alive=True) as address:
        client = client_for(address)
        sl.run(sl.Task("Hello"), client=client)
        assert (asyncio.run(ask(client)), len(bodies)) == ("Done.", 2)


def test_a_run_leaves_alone_the_connection_that_the_users_own_code_has_open():
    async def cell(client):
        async with client:
            async with client.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
                await stream.get_final_text()
            return sl.run(sl.Task("Hello"), client=client, timeout_seconds=20)

    bodies = []
    with serving(lambda body: bodies.append(body) or streamed(DONE), keep_alive=True) as address:
        run = asyncio.run(cell(client_for(address)))
    assert (run.answer, len(bodies)) == ("Done.", 2)


def test_one_message_id_for_every_reply_loses_no_request():
    with serving(lambda _: streamed(DONE)) as address:
        task = sl.Task("Hello", subtasks=["a", "b"])
        result = sl.compare(task, client=client_for(address), progress=False)
    assert len(result.ledger.requests) == 12
    assert result.summary.cost_usd.tolist() == pytest.approx([4 * (100 * 2 + 50 * 10) / 1e6] * 3)
