"""Wide input and narrow output: more logs than the default compact window holds, and a few ids to find."""

import re
from collections.abc import Iterator

from ... import prompt_tags
from ...emulator import Call, Request, Result
from ...emulator.reply import Answer
from ...emulator.scripts.routine import Routine, format_notes, reads, unless_known
from ...workspace.task import Task
from ..folder import DATASETS, task_files

SERVICES = ("checkout", "payments", "search", "shipping")
HOURS = 8
_JOB = r"job-\d+"


def log_triage() -> Task:
    return Task(
        "Find the jobs in logs/ that failed and never succeeded afterwards. README.md explains the logs. "
        "Answer with the ids of those jobs, and mention no other job.",
        workspace=task_files("log-triage"),
        check=names_the_lost_jobs,
        subtasks=[f"Go through logs/{service}/ and report the ids of its lost jobs." for service in SERVICES],
        name="log-triage",
        script=Triager(),
    )


def names_the_lost_jobs(answer: str) -> bool:
    lost = (DATASETS / "tasks" / "log-triage-answer.txt").read_text("utf-8").split()
    return set(re.findall(_JOB, answer)) == set(lost)


class Triager(Routine):
    assumes = (
        "The script has each agent read the file list and the README unless they are in its context, then "
        "every log of its service in full, one a turn, where a live model may search instead; a summary "
        "loses no finding, so nothing is read twice after a compaction."
    )

    def steps(self, request: Request) -> Iterator[Answer]:
        kind, text = request.assignment
        if kind == prompt_tags.CONCLUDE:
            lost = re.findall(_JOB, format_notes(self.notes(request)))
            yield f"Lost jobs: {', '.join(sorted(lost)) or 'none reported'}."
        yield from unless_known(request, [Call("Glob", pattern="logs/**"), *reads(["README.md"])])
        if kind == prompt_tags.ORIENTATION:
            yield "Each service has a folder of hourly logs. A lost job has an ERROR line and none after it."
        services = [service for service in SERVICES if service in text] or SERVICES
        paths = [f"logs/{service}/{hour:02d}.log" for service in services for hour in range(HOURS)]
        yield from unless_known(request, reads(paths), at_a_time=1)
        yield f"I read each log in full.\n{format_notes(self.notes(request), paths)}"

    def note(self, result: Result) -> str:
        if not result.target.endswith(".log") or result.is_error:
            return super().note(result)
        failed = re.findall(f"ERROR ({_JOB})", result.text)
        lost = [job for job in failed if result.text.count(job) == 1]
        return f"{len(failed)} failed; lost: {', '.join(lost) or 'none'}"
