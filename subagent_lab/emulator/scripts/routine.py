"""A base for scripts that work through steps, skip what their context already holds, and keep notes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import PurePosixPath
from textwrap import shorten

from ..reply import Answer, Call, Reply
from ..request import Request, Result
from .summary import summarize

_NOTE = re.compile(r"^- `(.+)`: (.*)$", re.MULTILINE)
FIRST_LINE_CHARACTERS = 80
NOTES_CHARACTERS = 16_000
NOTES_IN_REPLY = 10
GOING_ON = "I got your message. I am a script, so I go on with the same steps."


class Routine(ABC):
    assumes: str

    @abstractmethod
    def steps(self, request: Request) -> Iterator[Answer]:
        """The replies still needed, in order. Only the first is given: the next request asks anew."""

    def __call__(self, request: Request) -> Answer:
        if not (message := request.message):
            return next(self.steps(request))
        if request.assignment.kind == "prompt" and not request.has_results:
            return self.reply(request, message)
        step = Reply.of(next(self.steps(request)))  # the message came in the middle of the work
        return replace(step, text=f"{GOING_ON}\n{step.text}".strip())

    def reply(self, request: Request, message: str) -> Answer:
        """To a message that comes after the answer: its notes on the files that the message names."""
        notes, words = self.notes(request), set(re.findall(r"[\w-]+", message.lower()))
        named = [subject for subject in notes if PurePosixPath(subject.lower()).stem in words]
        heard = f'You wrote "{shorten(message, 80, placeholder="…")}".'
        if named:
            return f"{heard} My notes on that:\n{format_notes(notes, named[:NOTES_IN_REPLY])}"
        return (
            f"{heard} I am a script, so I can only give my notes on a file that you name. "
            "A run with client= has a real model, which can act on it."
        )

    def note(self, result: Result) -> str:
        """What is worth keeping of a tool's result, on one line."""
        lines = result.text.rstrip().split("\n")
        if result.name != "Read" or result.is_error:
            return lines[-1]
        first = " ".join(lines[0].split()[1:])[:FIRST_LINE_CHARACTERS]
        return f"read {len(lines)} line(s), beginning {first!r}"

    def notes(self, request: Request) -> dict[str, str]:
        """What the agent knows, by file or command: from its summary, reports and own results."""
        own = {result.target: self.note(result) for result in request.history}
        return _notes_in(request.summary, *request.reports) | own

    def summarize(self, request: Request) -> str:
        """The latest notes, as many as a summary has room for."""
        lines = format_notes(self.notes(request)).split("\n")
        fitting = sum(size <= NOTES_CHARACTERS for size in accumulate(map(len, reversed(lines))))
        return summarize(request, lines[len(lines) - fitting :])


def format_notes(notes: Mapping[str, str], subjects: Iterable[str] | None = None) -> str:
    """Notes as lines of a report, in the form that `Routine.notes` reads back."""
    chosen = notes if subjects is None else [subject for subject in subjects if subject in notes]
    # A subject is anyone's file name, so the last separator on a line must be the real one.
    return "\n".join(f"- `{subject}`: {notes[subject].replace('`: ', '` : ')}" for subject in chosen)


def unless_known(request: Request, calls: Iterable[Call], *, at_a_time: int = 100) -> Iterator[list[Call]]:
    """The calls whose results are neither in context nor in its summary. None is made twice."""
    known = {result.target for result in request.history} | _notes_in(request.summary).keys()
    if needed := [
        call for call in calls if call.target not in known and not request.did(call.name, call.target)
    ]:
        yield needed[:at_a_time]


def once(request: Request, call: Call) -> Iterator[Call]:
    """The call, unless it has been made for this assignment."""
    if not request.did(call.name, call.target):
        yield call


def reads(paths: Iterable[str]) -> list[Call]:
    return [Call("Read", file_path=path) for path in paths]


def _notes_in(*texts: str) -> dict[str, str]:
    return dict(_NOTE.findall("\n".join(texts)))
