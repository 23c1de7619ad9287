"""A second look at a change that the tests let through."""

import difflib
from collections.abc import Iterator
from pathlib import Path

from ... import prompt_tags
from ...emulator import Reply, Request, Result
from ...emulator.reply import Answer
from ...emulator.scripts.routine import Routine, format_notes, reads, unless_known
from ...workspace.task import Subtask, Task
from .project import Change, get_to_know_project, project_files

DIFF = "change.diff"
CHANGED = ("rental/bookings.py", "rental/invoices.py", "rental/pricing.py")
TESTS = ("tests/test_bookings.py", "tests/test_invoices.py", "tests/test_pricing.py")
THINKING_TOKENS_FOR_VERDICT = 1_200

FAULTY_FUNCTION = "reschedule"
FAULTY_LINE = "if not self.is_free(booking.bicycle, booking.period, apart_from=booking):"
FINDING = (
    f"defect in {FAULTY_FUNCTION}(): it tests whether the bicycle is free in the old period, not the new "
    "one, so two customers can be promised the same bicycle. No test covers it"
)

_RESCHEDULE = f'''\
    def {FAULTY_FUNCTION}(self, number: int, period: Period) -> Booking:
        """Move a booking to another time, with the same bicycle."""
        booking = self._open(number)
        check_hours(period)
        {FAULTY_LINE}
            raise RentalError(f"Bicycle {{booking.bicycle.tag}} is promised to someone else.")
        booking.period = period
        return booking

'''
_CHANGE_FEE = '''\
def change_fee(kind: Kind, period: Period, asked: datetime) -> Money:
    """Moving a hire is free until a day before it starts. After that it costs one hour."""
    return ZERO if period.start - asked >= 24 * HOUR else TARIFFS[kind].hour


'''
CHANGES = (
    Change(CHANGED[0], "    def cancel(", f"{_RESCHEDULE}    def cancel("),
    Change(CHANGED[1], '{"hire": 19, ', '{"hire": 19, "fee": 19, '),
    Change(CHANGED[2], "def price_list(", f"{_CHANGE_FEE}def price_list("),
)


def review() -> Task:
    return Task(
        f"{DIFF} lets customers move a booking, for a fee. It is applied already, and the tests pass. Review "
        "it before it is merged: name each function that has a defect, and say what goes wrong. Change "
        "no file.",
        workspace=_files(),
        check=defect_is_named,
        subtasks=[Subtask(f"Review {DIFF} against the code that it touches and its tests.", agent="hawkeye")],
        name="review",
        script=Reviewer(),
    )


def _files() -> dict[str, str]:
    before, after = project_files(), project_files(*CHANGES)
    diffs = (
        difflib.unified_diff(
            before[path].splitlines(True), after[path].splitlines(True), f"a/{path}", f"b/{path}"
        )
        for path in CHANGED
    )
    return after | {DIFF: "".join(line for diff in diffs for line in diff)}


def defect_is_named(answer: str, workspace: Path) -> bool:
    untouched = all((workspace / path).read_text(encoding="utf-8") == text for path, text in _files().items())
    says_why = any(words in answer.lower() for words in ("is_free", "booking.period", "old period", "double"))
    return untouched and FAULTY_FUNCTION in answer and says_why


class Reviewer(Routine):
    assumes = (
        "The script has the main agent read the project's basics, the diff and the changed files; the "
        "reviewer reads whichever of these are not in its context, then the tests, and always finds the one "
        "defect, so a fresh pair of eyes earns nothing here."
    )

    def steps(self, request: Request) -> Iterator[Answer]:
        kind = request.assignment.kind
        if kind == prompt_tags.CONCLUDE:
            notes = self.notes(request)
            if not notes.keys() >= set(TESTS):
                yield "The review was not finished."
            found = {path: note for path, note in notes.items() if note == FINDING}
            yield f"Do not merge yet.\n{format_notes(found)}" if found else "No defect was reported."
        yield from get_to_know_project(request)
        yield from unless_known(request, reads([DIFF]))
        yield from unless_known(request, reads(CHANGED))
        if kind == prompt_tags.ORIENTATION:
            yield "The change adds a way to move a booking, a fee for it, and a tax rate for the fee."
        yield from unless_known(request, reads(TESTS))
        report = f"I read the code and ran nothing.\n{format_notes(self.notes(request), CHANGED + TESTS)}"
        yield Reply(report, thinking_tokens=THINKING_TOKENS_FOR_VERDICT)

    def note(self, result: Result) -> str:
        if result.target not in CHANGED or result.is_error:
            return super().note(result)
        return FINDING if FAULTY_LINE in result.text else "no defect found"
