"""Tests fail in three modules that do not depend on each other."""

import re
from collections.abc import Iterator

from ... import prompt_tags
from ...emulator import Call, Reply, Request, Result
from ...emulator.reply import Answer
from ...emulator.scripts.routine import Routine, format_notes, once, reads, unless_known
from ...workspace.task import Task
from .project import Change, get_to_know_project, project_files

TEST_ALL = "python -m unittest"  # a comparison runs it 21 times, and pytest takes four times as long to start
THINKING_TOKENS_PER_FIX = 400

BUGS = {
    "pricing": (
        Change("rental/pricing.py", "return math.ceil(length / HOUR)", "return math.floor(length / HOUR)"),
        Change(
            "rental/pricing.py", "max(member, group_discount(bicycles))", "member + group_discount(bicycles)"
        ),
    ),
    "bookings": (
        Change(
            "rental/bookings.py",
            "first.start < second.end and second.start < first.end",
            "first.start <= second.end and second.start <= first.end",
        ),
        Change(
            "rental/bookings.py",
            "for booking in self.open_bookings() if booking is not apart_from",
            "for booking in self.bookings if booking is not apart_from",
        ),
    ),
    "invoices": (
        Change(
            "rental/invoices.py",
            "total(line.net for line in lines).percent(rate)",
            "total([line.net.percent(rate) for line in lines])",
        ),
        Change("rental/invoices.py", "while day.weekday() >= SATURDAY:", "while day.weekday() > SATURDAY:"),
    ),
}


def three_modules() -> Task:
    return Task(
        "Tests fail in three modules of this project: pricing, bookings and invoices. Fix the code so that "
        f"`{TEST_ALL}` passes. Do not change the tests.",
        workspace=project_files(*(bug for bugs in BUGS.values() for bug in bugs)),
        check=TEST_ALL,
        allow=[f"Bash({TEST_ALL} *)"],
        subtasks=[f"Fix rental/{module}.py so that `{_test_command(module)}` passes." for module in BUGS],
        name="three-modules",
        script=Fixer(),
    )


def _test_command(module: str) -> str:
    return f"{TEST_ALL} tests/test_{module}.py"


class Fixer(Routine):
    assumes = (
        "The script has each agent read the file list, the README and two shared modules and see the "
        "failing tests, unless these are in its context already, then read its module and tests, make two "
        "right edits and run its tests; every model takes the same steps."
    )

    def steps(self, request: Request) -> Iterator[Answer]:
        kind, text = request.assignment
        if kind == prompt_tags.CONCLUDE:
            yield from once(request, Call("Bash", command=TEST_ALL))
            yield f"The subtasks are over, and the whole suite gives: {self._suite(request)}."
        yield from get_to_know_project(request)
        if kind == prompt_tags.ORIENTATION:
            yield from unless_known(request, [Call("Bash", command=TEST_ALL)])
            yield (
                f"The suite gives: {self._suite(request)}. The three modules share only money.py and "
                "models.py, so each can be fixed by itself. The README states the rules."
            )
        modules = [module for module in BUGS if module in text] or list(BUGS)
        for module in modules:
            yield from self._fix(request, module)
        outcomes = format_notes(self.notes(request), map(_test_command, modules))
        edits = "\n".join(
            f"In {bug.path}, `{bug.after}` should be `{bug.before}`." for m in modules for bug in BUGS[m]
        )
        yield f"{edits}\nAfter my edits:\n{outcomes}\nI have not run the other modules' tests."

    def note(self, result: Result) -> str:
        outcome = re.search(r"^Ran (\d+ tests?)\n\n(.*)", result.text, re.MULTILINE)
        return f"{outcome[1]}, {outcome[2]}" if result.name == "Bash" and outcome else super().note(result)

    def _suite(self, request: Request) -> str:
        return self.notes(request).get(TEST_ALL, "a result that I no longer have")

    def _fix(self, request: Request, module: str) -> Iterator[Answer]:
        path, test = f"rental/{module}.py", Call("Bash", command=_test_command(module))
        has_seen_failures = TEST_ALL in self.notes(request)
        if not has_seen_failures:
            yield from once(request, test)
        yield from unless_known(request, reads([f"tests/test_{module}.py", path]))
        for bug in BUGS[module][request.did("Edit", path) :]:
            # An edit needs the exact text, which a summary lacks. The limit ends a tiny window's loop.
            if path not in request.files and request.did("Read", path) < 2:
                yield reads([path])
            edit = Call("Edit", file_path=path, old_string=bug.after, new_string=bug.before)
            yield Reply(calls=[edit], thinking_tokens=THINKING_TOKENS_PER_FIX)
        if request.did("Bash", test.target) < (1 if has_seen_failures else 2):
            yield test
