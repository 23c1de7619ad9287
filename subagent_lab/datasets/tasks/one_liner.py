"""A job of one step, where any delegation is overhead."""

from collections.abc import Iterator
from pathlib import Path

from ... import prompt_tags
from ...emulator import Call, Request
from ...emulator.reply import Answer
from ...emulator.scripts.routine import Routine, format_notes, once
from ...workspace.task import Task
from .project import Change, project_files

BUMP = Change("rental/__init__.py", '"1.4.2"', '"1.4.3"')


def one_liner() -> Task:
    return Task(
        f"Raise the version in {BUMP.path} from {BUMP.before} to {BUMP.after}. Change nothing else.",
        workspace=project_files(),
        check=version_is_raised,
        subtasks=[f"In {BUMP.path}, replace {BUMP.before} with {BUMP.after}."],
        name="one-liner",
        script=Bumper(),
    )


def version_is_raised(answer: str, workspace: Path) -> bool:
    return (workspace / BUMP.path).read_text(encoding="utf-8") == project_files(BUMP)[BUMP.path]


class Bumper(Routine):
    assumes = (
        "The script makes the one edit without reading anything first; every model takes the same steps."
    )

    def steps(self, request: Request) -> Iterator[Answer]:
        if request.assignment.kind == prompt_tags.ORIENTATION:
            yield "The task names the file and the text, so there is nothing to look up."
        if request.assignment.kind != prompt_tags.CONCLUDE:
            yield from once(
                request, Call("Edit", file_path=BUMP.path, old_string=BUMP.before, new_string=BUMP.after)
            )
        yield format_notes(self.notes(request), [BUMP.path]) or "No edit was reported."
