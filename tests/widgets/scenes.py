"""Runs for the panel to show. The browser test's notebook imports this too."""

import subagent_lab as sl

FILES = {f"{name}.md": f"Notes on {name}.\n" * 1_500 for name in ("pricing", "bookings", "invoices")}
COMMAND = 'python -c "print(6 * 7)"'


def asks_to_run_a_command(request):
    """Each subtask reads its file, and then waits for leave to run a command."""
    kind, words = request.assignment
    if kind == "bearings":
        return sl.Call("LS", path=".") if request.turn == 0 else "There are three sets of notes."
    if kind != "subtask":
        return f"I was told: {request.text[-200:]}" if kind == "prompt" else "The notes are checked."
    steps = [
        sl.Call("Read", file_path=words.split()[-1]),
        sl.Call("Bash", command=COMMAND, description="Check a sum in the notes"),
    ]
    return steps[request.turn] if request.turn < 2 else f"The command gave: {request.results[-1].text}"


def three_forks(**options):
    subtasks = [f"Check the sums in {name}" for name in FILES]
    task = sl.Task("Check the notes.", FILES, subtasks=subtasks, name="notes", script=asks_to_run_a_command)
    return sl.start(task, "fork", budget_usd=2, **options)
