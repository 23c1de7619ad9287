"""A task's own tools and system prompt, scores, and the messages that a run keeps."""

import asyncio
import os
import pickle
import sys
import threading
from pathlib import Path

import anthropic
import numpy as np
import pytest

import subagent_lab as sl
from tests.runtime.helpers import in_steps, play, results, survey, until


def lookup(word: str, times: int = 1) -> str:
    """Look a word up.

    Args:
        word: What to look up.
    """
    return word.upper() * times


async def fetch(number: int) -> dict:
    """Fetch a record."""
    await asyncio.sleep(0.01)
    return {"number": number}


@anthropic.beta_tool
def decorated(word: str) -> str:
    """Reverse a word."""
    return word[::-1]


@anthropic.beta_async_tool(cache_control={"type": "ephemeral"})
async def blocks() -> list:
    """Give content blocks."""
    return [{"type": "text", "text": "one"}, {"type": "image", "source": {}}]


def stamp(name: str, workspace: Path) -> None:
    """Write a file."""
    (workspace / name).write_text("stamped")


def test_every_kind_of_tool_is_described_and_called():
    calls = [
        sl.Call("lookup", word="a", times=2),
        sl.Call("fetch", number=3),
        sl.Call("decorated", word="abc"),
        sl.Call("blocks"),
        sl.Call("stamp", name="new.txt", workspace="/elsewhere"),
    ]
    sent = []
    task = in_steps([calls], tools=[lookup, fetch, decorated, blocks, stamp])
    run = sl.run(task, client=sl.Emulator(lambda request: sent.append(request.body) or task.script(request)))
    assert results(run) == ["AA", '{"number":3}', "cba", "one\n[image left out]", "(No output.)"]
    assert "+stamped" in run.diff()
    assert list(run.ledger.tools["name"]) == [call.name for call in calls]
    tools = {tool["name"]: tool for tool in sent[0]["tools"]}
    assert tools["lookup"]["description"] == "Look a word up."
    assert tools["lookup"]["input_schema"]["properties"]["word"]["description"] == "What to look up."
    assert list(tools["stamp"]["input_schema"]["properties"]) == ["name"]
    assert "cache_control" not in tools["blocks"]


def test_what_goes_wrong_in_a_tool_is_a_result_and_keys_are_hidden():
    def broken(how: str) -> str:
        if how == "exit":
            sys.exit(2)
        return {"key": "sk-ant-" + "a" * 30, "long": "x" * 100_010}[how]

    calls = [sl.Call("broken", how=how) for how in ("exit", "other", "key", "long", 5)]
    run = sl.run(in_steps([calls], tools=broken))
    assert results(run)[:3] == ["RuntimeError: It exited with 2.", "KeyError: 'other'", "[secret hidden]"]
    assert run.messages()[2]["content"][3]["content"].endswith("x\n[10 characters left out]")
    assert list(run.ledger.tools["is_error"]) == [True, True, False, False, True] and run.succeeded


def test_a_tool_that_hangs_does_not_hold_a_stopped_run():
    began, released = threading.Event(), threading.Event()

    def hang() -> None:
        began.set()
        released.wait(120)

    run = sl.start(in_steps([sl.Call("hang")], tools=[hang]))
    until(began.is_set)
    run.stop()
    assert run.wait(60).status == "stopped"
    released.set()


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([lambda: ""], "write it with def"),
        ([lookup, lookup], "Two tools are named 'lookup'"),
        ([anthropic.beta_tool(lookup, name="bash")], "is taken"),
        ([{"type": "web_search_20250305", "name": "web_search"}], "must be a function"),
        (["Read"], "tools.py:lookup"),
        (["no_such_module:lookup"], "Cannot load the tool"),
    ],
)
def test_a_bad_tool_is_refused(tools, message):
    with pytest.raises(sl.LabError, match=message):
        sl.Task("Do it", tools=tools)


@pytest.mark.parametrize("strategy", ["inline", "fork", "independent"])
@pytest.mark.parametrize(
    ("header", "gets"),
    [
        ("", ["lookup", "fetch"]),
        ("tools: Read, lookup", ["lookup"]),
        ("tools: mcp__words__lookup", ["lookup"]),
        ("disallowedTools: lookup", ["fetch"]),
        ("tools: Read, Grep", []),
        ("tools: Read, Edit, Write, Bash", []),
        ("disallowedTools: Write", []),
        ("disallowedTools: mcp__*", []),
        ("tools: Read, lookup\ndisallowedTools: mcp__task__*", []),
        ("readonly: true", []),
        ("tools: Read, lookup\ndisallowedTools: lookup", []),
    ],
)
@pytest.mark.filterwarnings("ignore::subagent_lab.LabWarning")
def test_a_restricted_agent_gets_only_the_tools_that_it_names(tmp_path, header, gets, strategy):
    (tmp_path / "a.md").write_text(f"---\nname: a\ndescription: Works.\n{header}\n---\nWork.")
    calls = [sl.Call("lookup", word="a"), sl.Call("fetch", number=1)]
    subtasks = [sl.Subtask("Work", agent="a")]
    task = in_steps([], [calls], tools=[lookup, fetch], agents=tmp_path / "a.md", subtasks=subtasks)
    used = sl.run(task, strategy).ledger.tools
    assert len(used) == 2 and list(used.loc[~used["is_error"], "name"]) == gets


def test_a_denial_that_names_no_tool_of_the_task_stops_the_agent(tmp_path):
    (tmp_path / "a.md").write_text("---\nname: a\ndescription: Works.\ndisallowedTools: lokup\n---\nWork.")
    task = in_steps([], tools=[lookup], agents=tmp_path / "a.md", subtasks=[sl.Subtask("Work", agent="a")])
    with pytest.raises(sl.LabError, match="line 4: disallowedTools has 'lokup'"):
        sl.run(task, "independent")


@pytest.mark.parametrize(
    "options",
    [
        {"permission_mode": "plan"},
        {"settings": {"permissions": {"deny": ["mcp__task__lookup"]}}},
        {"settings": {"permissions": {"deny": ["mcp__task__look*"]}}},
        {"settings": {"permissions": {"deny": ["mcp__task__*"]}}},
        {"settings": {"permissions": {"deny": ["mcp__task"]}}},
        {"settings": {"permissions": {"deny": ["mcp__*"]}}},
        {"settings": {"permissions": {"deny": ["mcp__task__lookup(word:a)"]}}},
        {"settings": {"permissions": {"deny": ["*"]}}},
        {"settings": {"permissions": {"ask": ["mcp__task__lookup"]}}},
    ],
)
def test_plan_mode_and_rules_hold_for_a_tasks_tools(options):
    run = sl.run(in_steps([sl.Call("lookup", word="a")], tools=[lookup]), **options)
    assert results(run)[0].startswith("Denied")


def test_a_rule_on_another_server_leaves_a_tasks_tools_alone():
    task = in_steps([sl.Call("lookup", word="a")], tools=[lookup])
    run = sl.run(task, settings={"permissions": {"deny": ["mcp__other__*", "mcp__other"]}})
    assert run.ledger.tools.is_error.tolist() == [False]


def test_a_rule_on_a_tasks_tool_that_could_never_apply_is_refused():
    with pytest.raises(sl.LabError, match="cannot be read for certain"):
        sl.run(in_steps([], tools=[lookup]), settings={"permissions": {"deny": ["mcp__task__lookup(a)"]}})


def test_forks_keep_the_cache_with_tools_and_a_system_prompt():
    seen = {}
    task = survey(tools=[lookup, fetch], system="Answer in French.")

    def script(request):
        seen[request.assignment.kind] = ("Answer in French." in request.system, "lookup" in request.tools)
        return task.script(request)

    requests = sl.run(task, "fork", client=sl.Emulator(script)).ledger.requests
    parent = requests[requests["agent"] == "main"].iloc[1]
    first = requests[requests["kind"] == "fork"].groupby("agent").first()
    cached = parent["context_tokens"] - parent["input_tokens"]
    assert len(first) == 3 and (first["cache_read_tokens"] >= cached).all()
    assert seen["subtask"] == seen["conclude"] == (True, True)
    sl.run(task, "independent", client=sl.Emulator(script))
    assert seen["subtask"] == (False, True)


def test_a_task_file_names_its_tools_and_they_reach_other_processes(tmp_path):
    (tmp_path / "mine.py").write_text("TWO = 2\ndef double(n: int) -> int:\n    return TWO * n\n")
    (tmp_path / "task.yaml").write_text("prompt: Do it\ntools: [mine.py:double]")
    tools = [*sl.Task.load(tmp_path / "task.yaml").tools, lookup, decorated]
    task = pickle.loads(pickle.dumps(sl.Task("Do it", tools=tools)))
    assert task.fingerprint() == sl.Task("Do it", tools=tools).fingerprint()
    assert results(sl.run(in_steps([sl.Call("double", n=4)], tools=task.tools))) == ["8"]


def test_an_async_tool_runs_on_the_loop_that_awaits_the_run():
    async def main():
        loop = asyncio.get_running_loop()

        async def here() -> bool:
            return asyncio.get_running_loop() is loop

        return await sl.arun(in_steps([sl.Call("here")], tools=[here]))

    assert results(asyncio.run(main())) == ["true"]


MCP_SERVER = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    params = call.get("params") or {}
    results = {
        "initialize": {"protocolVersion": params.get("protocolVersion"), "capabilities": {"tools": {}},
                       "serverInfo": {"name": "words", "version": "1"}},
        "tools/list": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": str(params.get("arguments"))}]},
    }
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": results[call["method"]]}), flush=True)
"""


@pytest.mark.parametrize("maker", ["async_mcp_tool", "mcp_tool"])
def test_an_mcp_servers_tools(need, maker):
    from importlib.util import find_spec

    need(find_spec("mcp"), "needs the mcp package")
    from anthropic.lib.tools import mcp as sdk
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async def main(errors):
        server = StdioServerParameters(command=sys.executable, args=["-c", MCP_SERVER])
        async with stdio_client(server, errors) as streams, ClientSession(*streams) as session:
            await session.initialize()
            tools = [getattr(sdk, maker)(tool, session) for tool in (await session.list_tools()).tools]
            task = in_steps([sl.Call("echo", word="a")], tools=tools)
            with pytest.raises(sl.LabError, match=r"await sl\.arun"):
                sl.run(task)
            return await sl.arun(task), await asyncio.to_thread(sl.run, task)

    with Path(os.devnull).open("w") as errors:
        assert [results(run) for run in asyncio.run(main(errors))] == [["{'word': 'a'}"]] * 2


@pytest.mark.parametrize(
    ("check", "passed", "score"),
    [
        (lambda answer: sl.Score(1), None, 1.0),
        (lambda answer: sl.Score(0.9, passed=False), False, 0.9),
        (lambda answer: sl.Score(np.float32(0), passed=np.True_), True, 0.0),
        (lambda answer: sl.Score(1, passed="no"), None, None),
        (lambda answer: sl.Score(float("nan"), passed=True), None, None),
        (lambda answer: bool(sl.Score(0.1)), None, None),
        (lambda answer: 0.9, None, None),
    ],
)
def test_a_score_is_never_a_pass(check, passed, score):
    run = sl.run(in_steps([], check=check))
    assert (run.passed, run.score, run.succeeded) == (passed, score, passed is True)


def test_new_fields_count_in_the_fingerprint_only_where_they_are_given():
    def other(word: str, times: int = 1) -> str:
        return word

    other.__name__, other.__doc__ = "lookup", lookup.__doc__
    fields = [{}, {"tools": lookup}, {"tools": other}, {"system": "A"}, {"system": "B"}, {"setup": "true"}]
    prints = [sl.Task("Do it", workspace={"a": "b"}, check="true", **one).fingerprint() for one in fields]
    assert len(set(prints)) == len(fields)
    assert prints[0] == "0c46a98eef3cde10308a7e0fe0764b8e"  # as before these fields existed


def test_a_transcript_has_every_message_with_the_request_that_billed_it():
    run, _ = play(survey(), sl.Policy("fork", compact_window=40_000, compact_reserve=31_000))
    requests = run.ledger.requests
    assert "compaction" in set(requests["purpose"])
    for agent, own in requests.groupby("agent"):
        system, *messages = run.transcript(agent)
        assert [one["role"] for one in [system, *messages]] == ["system", *["user", "assistant"] * len(own)]
        billed = [(one["message_id"], one["purpose"]) for one in messages]
        assert billed[::2] == billed[1::2] == list(zip(own["message_id"], own["purpose"], strict=True))
    assert "a line of plain words" in str(run.transcript()) and "plain words" not in str(run.messages())


def test_a_message_that_got_no_reply_belongs_to_no_request():
    [last] = sl.run(in_steps([]), budget_usd=0).transcript()
    assert (last["content"][0]["text"], last["message_id"]) == ("Do it", "")


def test_the_ledger_has_prompts_instructions_and_targets():
    calls = [sl.Call("Grep", pattern="tiny"), sl.Call("Read", file_path="small.txt")]
    task = in_steps(
        [sl.Reply("Looking.", calls)], workspace={"small.txt": "tiny", "CLAUDE.md": "Be brief. " * 40}
    )
    run = sl.start(task, chat=True)
    until(lambda: run.answer)
    run.send("Thanks")
    ledger = run.wait().ledger
    assert list(ledger.requests["prompt"]) == [1, 1, 2] and list(ledger.prompts["requests"]) == [2, 1]
    assert list(ledger.inputs["source"]) == ["instructions"] and ledger.inputs["tokens"].iloc[0] >= 100
    assert list(ledger.tools["command_hash"].fillna("") != "") == [True, False]
    first = ledger.requests.iloc[0]
    assert 0 < first["text_tokens"] < first["call_tokens"]
    assert first[["text_tokens", "call_tokens", "thinking_tokens"]].sum() == first["output_tokens"]
