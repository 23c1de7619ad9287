"""What scale.py times: inputs of any size, and the jobs on each."""

import asyncio
import io
import json
import subprocess
import sys
import tempfile
from collections import namedtuple
from functools import partial
from operator import attrgetter
from pathlib import Path

from common import corpus
from matplotlib import pyplot

import subagent_lab as sl
from subagent_lab import datasets, studies

Group = namedtuple("Group", "title sizes make jobs")
MEGABYTES = (5, 500, 5000)
ARMS = ["inline", "fork", "independent"]


def kept(make):
    """For an input on disk: the first job that needs it makes it, and the others share it."""

    def path_for(size):
        path = Path(tempfile.gettempdir()) / f"{make.__name__}-{size}"
        if not path.exists():
            make(size, path)
        return path

    return path_for


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def transcripts(megabytes):
    folder = corpus(megabytes, seed=1)
    for path in folder.rglob("*.jsonl"):
        path.read_bytes()  # into the page cache, or the first job alone waits for the disk
    return folder


@kept
def archived(megabytes, path):
    sl.archive(transcripts(megabytes), path, progress=False)


@kept
def saved(megabytes, folder):
    folder.mkdir()
    sl.load(archived(megabytes), progress=False).save(folder / "ledger.parquet")


def history(megabytes):
    return sl.Ledger.read(saved(megabytes) / "ledger.parquet")


def explorer(megabytes):
    return sl.explore(history(megabytes)).wait()


def wide_session(subtasks):
    return sl.Workload.teaching(subtasks=subtasks, brief=20, report=20)


def written(steps):
    session = {"steps": [{"add": 300 + step % 700, "output": 100} for step in range(steps)]}
    write(Path("work.yaml"), json.dumps(session, indent=1))
    return session


def policies(count):
    return [sl.Policy(ARMS[number % 3], compact_window=100_000 + 50 * number) for number in range(count)]


def split_task(subtasks):
    for number in range(20):
        write(Path(f"notes/{number}.md"), f"Note {number} says little.\n" * 40)
    prompts = [f"Job {number}: read {number % 20}.md" for number in range(subtasks)]
    task = {"prompt": "Study the notes.", "workspace": "notes", "script": "reader", "subtasks": prompts}
    write(Path("task.yaml"), json.dumps(task, indent=1))
    return sl.Task.load("task.yaml")


def open_run(subtasks):
    task = split_task(subtasks)
    run = sl.workflow("notes")
    assert all(job.result() for job in run.launch_all(task.subtasks))
    return run


def long_task(turns):
    calls = (sl.Call("Read", file_path=f"{turn % 20}.md") for turn in range(turns))
    split_task(0)
    return sl.Task("Read on.", workspace="notes", script=lambda _: next(calls, "Done."))


@kept
def repository(files, root):
    for number in range(files):
        write(root / f"src/p{number % 30}/q{number % 700}/m{number}.py", f"value = {number}\n" * 200)


@kept
def project(agents, root):
    subprocess.run(["git", "init", "--quiet", root], check=True)
    write(root / ".gitignore", "".join(f"*.ext{number}\n" for number in range(100)))
    for number in range(agents):
        head = f"name: agent-{number}\ndescription: Reviews part {number}.\ntools: Read, Grep\nmodel: haiku"
        write(root / f".claude/agents/agent-{number}.md", f"---\n{head}\n---\n" + "Look closely.\n" * 100)


def experiment(runs):
    split_task(1)
    design = {"tasks": ["task.yaml"], "policies": ARMS[1:], "repeats": runs // 2}
    write(Path("study.yaml"), json.dumps(design))
    return sl.Experiment.load("study.yaml")


@kept
def store(runs, path):
    sl.compare(split_task(1), ARMS[1:], repeats=runs // 2, store=path, progress=False)


def price_table(models):
    lines = (f"  model-{number}: {{input: 1, output: 5, read: 0.1}}\n" for number in range(models))
    write(Path("prices.yaml"), "models:\n" + "".join(lines))


def task_table(rows):
    tasks = ({"name": f"task-{n}", "prompt": f"Mend bug {n}. " * 50, "check": "pytest"} for n in range(rows))
    write(Path("tasks.jsonl"), "\n".join(map(json.dumps, tasks)))


def first_session(folder):
    return max(folder.glob("projects/*/*-*-*.jsonl"), key=lambda path: path.stat().st_size).stem


def record(task):
    recording = sl.record(sl.Emulator(task.script))
    completed(sl.run(task, "fork", client=recording.client))
    return shown(recording)


def command(*words):
    line = [sys.executable, "-m", "subagent_lab", *words]
    done = subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stderr


def shown(result):
    """What a notebook asks of the last value of a cell."""
    return [getattr(result, name, str)() for name in ("__repr__", "_repr_html_", "_repr_mimebundle_")]


def draw(name, given):
    getattr(sl.plot, name)(given).figure.savefig(io.BytesIO())
    pyplot.close()


def plots(*names):
    return {f"plot.{name}": partial(draw, name) for name in names}


def completed(run):
    assert run.status == "completed", run.reason
    return run.ledger.cost_usd


def fan_out(task):
    with sl.workflow("notes") as run:
        run.launch_all(task.subtasks)
    completed(run)


def warm_up():
    """Import and compile, as the first cells of a notebook do."""
    sample = datasets.history()
    sl.report(sample, Path(tempfile.mkdtemp()) / "report.html")
    draw("cost", sample)
    for name in dir(sl):
        getattr(sl, name)


FRAMES = "requests agents sessions compactions retries tools misses unlogged breakdown prompts inputs profile"
TOTALS = ("cost_usd", "unlogged_usd", "unpriced_requests", "basis", "bill", "subagent_bill")
ON_WORK = "side_by_side window_curve model_costs frontier best_window break_even_map typical_shape"
BREAK_EVENS = "fork_break_even delegation_break_even pause_break_even"
OF_EXPERIMENTS = ("differences", "success")
TABS = ("context", "window", "models", "break_even")

ON_TRANSCRIPTS = {
    "load": lambda folder: sl.load(folder, progress=False, cache=False).requests,
    "explain: with labels": lambda folder: shown(sl.explain(sl.load(folder, progress=False))),
    "task_from_session": lambda folder: sl.task_from_session(first_session(folder), source=folder),
    "subagent-lab task": lambda folder: command("task", first_session(folder), folder),
    "subagent-lab explain": partial(command, "explain"),
    "archive": lambda folder: sl.archive(folder, "archive", progress=False),
    "subagent-lab cost": partial(command, "cost"),
    "subagent-lab archive": lambda folder: command("archive", folder, "--to", "archive"),
}
ON_ARCHIVE = {
    "load: an archive": lambda folder: sl.load(folder, progress=False).requests,
    "subagent-lab cost: by agent, as JSON": partial(command, "cost", "--by", "agent", "--json"),
    "subagent-lab advise": partial(command, "advise"),
    "subagent-lab report": partial(command, "report"),
    "subagent-lab verify": partial(command, "verify"),
    "subagent-lab sweep": partial(command, "sweep", "--compact-window", "150k", "--compact-window", "200k"),
}
ON_HISTORY = {
    **{f"Ledger.{name}": attrgetter(name) for name in FRAMES.split()},
    ", ".join(f"Ledger.{name}" for name in TOTALS): attrgetter(*TOTALS),
    "Ledger: shown": shown,
    "Ledger.facts": lambda x: x.facts("requests"),
    "Ledger.by: day and model": lambda x: x.by("day", "model"),
    "Ledger.select": lambda x: x.select(kind="main", since="2026-01-01").tools,
    "Ledger.priced": lambda x: x.priced({"models": {"opus": {"input": 3}}}).cost_usd,
    "Ledger.anonymized": lambda x: x.anonymized().requests,
    "Ledger.concat": lambda x: sl.Ledger.concat([x, sl.simulate(wide_session(3))]).requests,
    "Ledger.save, Ledger.read": lambda x: (x.save("x.parquet"), sl.Ledger.read("x.parquet").requests),
    "Workload.from_ledger": sl.Workload.from_ledger,
    "Workload.from_ledger: stretches": partial(sl.Workload.from_ledger, stretches=True),
    "simulate": lambda x: sl.simulate(x, "fork").requests,
    "sweep: 30 policies, with ranges": lambda x: sl.sweep(x, policies(30), ranges=True),
    "backtest": sl.backtest,
    "advise, Advice: all dates": lambda x: shown(sl.advise(x, days="all")),
    **{f"studies.{name}": getattr(studies, name) for name in f"{ON_WORK} {BREAK_EVENS}".split()},
    "delegation, Delegation": lambda x: shown(sl.delegation(x)),
    "before_after, BeforeAfter": lambda x: shown(sl.before_after(x, at="2026-03-01")),
    "explain": lambda x: shown(sl.explain(x)),
    "load: a frame": lambda x: sl.load(x.facts("requests")).requests,
    **plots(*(name for name in sl.plot.__all__ if name not in OF_EXPERIMENTS)),
    "report": sl.report,
    "explore": lambda x: shown(sl.explore(x)),
}
ON_EXPLORER = {
    "explore: a new window, with ranges": lambda x: x.set(compact_window="175k"),
    "explore: new dates": lambda x: x.set(since="2026-01-01"),
    "explore: the four other tabs": lambda x: [x.set(tab=tab) for tab in TABS],
}
ON_WIDE_SESSION = {
    "Workload.teaching": wide_session,
    "studies.break_even": lambda n: studies.break_even(wide_session, "fork", "inline", (1, n)),
    "explore: one session": lambda n: sl.explore(wide_session(n)).set(tab="context"),
    "plot.context: one session": lambda n: draw("context", sl.simulate(wide_session(n))),
    "plot.timeline: one session": lambda n: draw("timeline", sl.simulate(wide_session(n))),
}
ON_WRITTEN = {
    "Workload.written": sl.Workload.written,
    "Workload.load": lambda _: sl.Workload.load("work.yaml"),
}
ON_SEEDS = {"Workload.sample": lambda n: sl.Workload.sample(1, sessions=n)}
ON_POLICIES = {
    "Policy": policies,
    "sweep: 20 sessions": lambda n: sl.sweep(sl.Workload.sample(1, sessions=20), policies(n)),
    "plot.frontier: a sweep": lambda n: draw("frontier", sl.sweep(wide_session(3), policies(n))),
}
ON_SUBTASKS = {
    "Task.load": lambda _: sl.Task.load("task.yaml"),
    "run: inline": lambda task: completed(sl.run(task, "inline")),
    "start: forks": lambda task: completed(sl.start(task, "fork").wait()),
    "arun: independent": lambda task: completed(asyncio.run(sl.arun(task, "independent"))),
    "workflow": fan_out,
    "record, Recording": record,
    "turns": lambda task: shown(sl.turns(sl.run(task, "fork"))),
    "running, stop_all": lambda task: (sl.start(task, "fork"), sl.running(), sl.stop_all()),
    "subagent-lab run": lambda _: command("run", "task.yaml", "--strategy", "fork"),
}
ON_OPEN_RUN = {
    "live_panel, Run.agents, Run.ledger": lambda run: (shown(sl.live_panel(run)), run.ledger.agents),
}
ON_TURNS = {"run, Emulator": lambda task: completed(sl.run(task, client=sl.Emulator(task.script)))}
ON_FILES = {
    "datasets.survey, Task.fingerprint": lambda root: datasets.survey(root).fingerprint(),
    "run, Run.diff": lambda root: sl.run(sl.Task("Read src/", root, script="reader")).diff(),
    "subagent-lab compare: a survey": partial(command, "compare"),
}
ON_AGENTS = {
    "read_agent, Agent.save": lambda root: [sl.read_agent(path).save("copy") for path in root.rglob("*.md")],
    "Project.load, resolve_model": lambda root: [
        sl.resolve_model("opus", agent) for agent in sl.Project.load(root).available()
    ],
    "list_agents": sl.list_agents,
    "disable, enable": lambda root: (sl.disable("agent-1", root), sl.enable("agent-1", root)),
    "check": sl.check,
    "agents_panel": lambda root: shown(sl.agents_panel(root)),
    "run: with these agents": lambda root: completed(sl.run(sl.Task("Look.", root, script="reader"))),
    "subagent-lab agents": partial(command, "agents"),
    "subagent-lab check": partial(command, "check"),
}
ON_EXPERIMENT = {
    "Experiment.estimate": lambda x: x.estimate(),
    "compare, Experiment.run": lambda x: x.run(progress=False).verdict,
}
ON_STORE = {
    "Comparison.open: shown": lambda path: shown(sl.Comparison.open(path)),
    "Comparison.anonymized": lambda path: sl.Comparison.open(path).anonymized().ledger.requests,
    **{
        f"plot.{name}": lambda path, name=name: draw(name, sl.Comparison.open(path))
        for name in OF_EXPERIMENTS
    },
    "report: an experiment": lambda path: sl.report(sl.Comparison.open(path)),
    "subagent-lab compare: a store": partial(command, "compare"),
}
ON_TABLE = {"load_tasks": lambda _: sl.load_tasks("tasks.jsonl")}
ON_PRICES = {"Catalog.of": lambda _: sl.Catalog.of("prices.yaml").cost("model-1", sl.Usage(1000))}
BUNDLED = {
    "datasets.task: all": lambda _: [datasets.task(name) for name in datasets.TASKS],
    "datasets.workload: all": lambda _: [datasets.workload(name) for name in datasets.WORKLOADS],
    "datasets.history": lambda _: datasets.history(seed=1).requests,
    "explore: the teaching workload": lambda _: shown(sl.explore()),
    "subagent-lab compare: the default": lambda _: command("compare"),
    "subagent-lab notebooks": lambda _: command("notebooks", "--no-open"),
}
GROUPS = [
    Group("MB of transcripts", MEGABYTES, transcripts, ON_TRANSCRIPTS),
    Group("The archive of so many MB", MEGABYTES, archived, ON_ARCHIVE),
    Group("The ledger of so many MB, just read", MEGABYTES, history, ON_HISTORY),
    Group("An open explorer of so many MB", MEGABYTES, explorer, ON_EXPLORER),
    Group("Subtasks of a workload", (3, 200, 2000), int, ON_WIDE_SESSION),
    Group("Steps of a workload", (10, 3000, 30_000), written, ON_WRITTEN),
    Group("Sessions", (1, 100, 1000), int, ON_SEEDS),
    Group("Policies", (6, 1000, 10_000), int, ON_POLICIES),
    Group("Subtasks of an emulated run", (3, 30, 300), split_task, ON_SUBTASKS),
    Group("Agents of an open run", (3, 30, 300), open_run, ON_OPEN_RUN),
    Group("Turns of an emulated run", (10, 100, 1000), long_task, ON_TURNS),
    Group("Files in the workspace", (10, 500, 5000), repository, ON_FILES),
    Group("Agent files", (5, 200, 2000), project, ON_AGENTS),
    Group("Emulated runs", (4, 30, 300), experiment, ON_EXPERIMENT),
    Group("Runs in a store", (4, 30, 300), store, ON_STORE),
    Group("Rows in a table of tasks", (10, 500, 5000), task_table, ON_TABLE),
    Group("Models in a price table", (2, 500, 5000), price_table, ON_PRICES),
    Group("Bundled, of one size", (1,), int, BUNDLED),
]
