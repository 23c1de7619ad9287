import time

import subagent_lab as sl

FILES = {"big.txt": "a line of plain words\n" * 1500, "small.txt": "tiny\n"}


def surveyor(request):
    """Reads big.txt unless it is in context, and looks round twice for each subtask."""
    kind = request.assignment.kind
    if kind != "conclude" and "big.txt" not in request.files:
        return sl.Call("Read", file_path="big.txt")
    if kind == "subtask" and request.turn < 2:
        return sl.Call("LS", path=".")
    return f"Finished {request.assignment.text[:20]}"


def survey(subtasks=("one", "two", "three"), **fields):
    return sl.Task("Survey it", **{"workspace": FILES, "subtasks": subtasks, "script": surveyor} | fields)


def play(task, policy=None, *, faults=None, **options):
    emulator = sl.Emulator(task.script, faults=faults)
    return sl.run(task, policy, client=emulator.client(), **options), emulator


def in_steps(main, child=("Child report.",), **fields):
    """A task whose main agent, and each child, gives these replies in order and then says it is done."""

    def script(request):
        steps = child if request.assignment.kind == "subtask" else main
        turn = request.turn if request.assignment.kind == "subtask" else len(_replies(request))
        return steps[turn] if turn < len(steps) else "Done."

    return sl.Task("Do it", **{"workspace": FILES, "script": script} | fields)


def _replies(request):
    return [message for message in request.messages if message["role"] == "assistant"]


def launch(kind="fork", **arguments):
    return sl.Call("Agent", prompt="Look round", subagent_type=kind, **arguments)


def results(run, agent="main"):
    return [entry.text for entry in run.log(agent) if entry.kind == "result"]


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


def states(run):
    return {agent.agent: agent.state for agent in run.agents}


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
    return [unmarked(item) for item in value] if isinstance(value, list) else value
