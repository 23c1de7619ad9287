import pytest

import subagent_lab as sl
from subagent_lab.prompt_tags import wrap_in_tag
from tests.emulator.api import TOOL, Api, assistant, call, result, user

SMALL_WINDOW = {"compact_window": 12_000, "compact_reserve": 1_000}


def seen(*messages, **fields):
    requests = []
    Api(lambda request: requests.append(request) or "Done.").send(*messages, **fields)
    return requests[0]


def test_a_fork_sees_its_parents_files_but_has_its_own_results():
    failed = result("gone", "No such file") | {"is_error": True}
    edit = call("e") | {"name": "Edit", "input": {"file_path": "a", "old_string": "one", "new_string": "1"}}
    request = seen(
        user("Job", wrap_in_tag("bearings", "Look")),
        assistant("Looking.", call("./a"), call("gone")),
        user(result("./a", "1\tone\n2\t\n3\tthree"), failed, "Rules", wrap_in_tag("subtask", "Fix a")),
        assistant(edit),
        user(result("e", "Edited"), wrap_in_tag("report", "All well")),
        system="Be brief.",
        tools=[TOOL],
    )
    assert request.assignment == ("subtask", "Fix a")
    assert request.files == {"a": "1\n\nthree\n"}
    assert [(one.name, one.target) for one in request.results] == [("Edit", "a")]
    assert [one.is_error for one in request.history] == [False, True, False]
    assert (request.turn, request.did("Edit", "a"), request.did("Read", "a")) == (1, 1, 0)
    assert (request.reports, request.said) == (["All well"], ["Looking."])
    assert (request.system, request.tools, request.effort) == ("Be brief.", ["Read"], "medium")


def test_without_tags_the_assignment_is_the_users_latest_words():
    request = seen(
        user("First"), assistant("Yes."), user("Second"), assistant("Hm."), user(wrap_in_tag("reminder", "?"))
    )
    assert (request.assignment, request.turn) == (("prompt", "Second"), 1)


def six_reads(request):
    if request.assignment.kind in ("subtask", "prompt") and request.turn < 6:
        return sl.Call("Read", file_path=f"{request.turn}.txt")
    return f"{len(request.steps)} steps."


@pytest.mark.parametrize("strategy", ["inline", "fork", "independent"])
@pytest.mark.parametrize("subtasks", [[], ["Read them", "Read them"]])
def test_a_script_of_three_lines_survives_compaction(strategy, subtasks):
    files = {f"{number}.txt": "word word word\n" * 600 for number in range(6)}
    task = sl.Task("Read", workspace=files, subtasks=subtasks, script=six_reads)
    run = sl.run(task, sl.Policy(strategy=strategy, **SMALL_WINDOW))
    assert (run.status, len(run.ledger.tools)) == ("completed", 6 * max(1, len(subtasks)))
    assert len(run.ledger.compactions) >= 2


def test_a_script_may_write_its_own_summary():
    def script(request):
        return "Not this."

    script.summarize = lambda request: "In short."
    assert Api(script).send(user("Job", wrap_in_tag("summarize", "Now"))).content[-1].text == "In short."


PROJECT = {
    "README.md": "About\n",
    "src/auth.py": "a = 1\n",
    "src/deep/db.py": "b = 2\n",
    "app/[id].tsx": "c\n",
    "my notes.txt": "d\n",
    "Makefile": "all:\n",
    **{f"tests/t{number:02d}.py": "assert True\n" * 400 for number in range(30)},
}


def files_read(run, agent):
    blocks = [block for message in run.messages(agent) for block in message["content"]]
    return [block["input"]["file_path"] for block in blocks if block.get("name") == "Read"]


@pytest.mark.parametrize(
    ("subtask", "read"),
    [
        ("Review src/auth.py:12.", ["src/auth.py"]),
        ("Is db.py safe, e.g. with (missing.py)?", ["src/deep/db.py"]),
        ("Look through src", ["src/auth.py", "src/deep/db.py"]),
        ("Open .\\src\\deep\\ and the Makefile", ["src/deep/db.py", "Makefile"]),
        ('See `app/[id].tsx` and "my notes.txt"', ["app/[id].tsx", "my notes.txt"]),
        ("Think hard", []),
    ],
)
def test_the_reader_reads_what_a_subtask_names(subtask, read):
    run = sl.run(sl.Task("Look", workspace=PROJECT, subtasks=[subtask], script="reader"), "inline")
    assert files_read(run, "main") == ["README.md", *read]


@pytest.mark.parametrize(("strategy", "readmes"), [("inline", 1), ("fork", 1), ("independent", 2)])
@pytest.mark.parametrize("window", [{}, SMALL_WINDOW])
def test_the_reader_keeps_to_its_cap_and_rereads_only_outside_its_context(strategy, readmes, window):
    task = sl.Task("Look", workspace=PROJECT, subtasks=["Check tests/ and auth.py"], script="reader")
    run = sl.run(task, sl.Policy(strategy=strategy, **window))
    assert (run.ledger.tools["name"] == "Read").sum() == 20 + readmes
    assert "src/auth.py" in run.answer
    assert bool(len(run.ledger.compactions)) == bool(window)


@pytest.mark.parametrize("strategy", ["inline", "fork", "independent"])
@pytest.mark.parametrize(
    ("tools", "in_folder"),
    [("Read, Grep, Glob", True), ("Read, Glob, LS", True), ("Read, Write, Bash", False)],
)
def test_the_reader_makes_do_with_an_agents_own_tools(strategy, tools, in_folder):
    subtask = sl.Subtask("Review src/deep/db.py and everything in app.", agent="mine")
    mine = {"mine": {"description": "Mine", "prompt": "Review.", "tools": tools}}
    run = sl.run(
        sl.Task("Look", workspace=PROJECT, subtasks=[subtask], script="reader", agents=mine), strategy
    )
    assert "src/deep/db.py" in run.answer
    assert ("app/[id].tsx" in run.answer) == in_folder
