"""Controls for the work itself: the teaching workload's shape, or a part of a history."""

from collections.abc import Callable
from functools import cache
from typing import Any

import ipywidgets as w
import numpy as np
import pandas as pd

from ...catalog import parse_date
from ...clients import profile_of
from ...errors import LabError
from ...inputs import Fields
from ...ledger import time_zone
from ...simulation import Workload
from ...simulation.workload import TEACHING
from ...text.markup import remarks
from ...text.words import format_tokens, format_usd, short
from ..widget import html, with_tooltip
from .choice import Choice, thousands
from .history import History, Work
from .scenario import Subject

MAX_SESSIONS = 200  # on offer at a time, the most expensive first
HINT = (
    "A fork beats a fresh agent when the parent's context is small or much must be reread. "
    "Short jobs are cheapest inline."
)

_PARENTS = thousands(12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 100, 125, 150, 175, 200, 250, 300, 350)
_SIZES = thousands(0.1, 0.2, 0.5, 1, 1.5, 2, 3, 5, 8, 12, 20)
_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60)
SHAPE = {
    "parent_context": ("Parent's context", _PARENTS, "Tokens in the conversation when it hands out work"),
    "subtasks": ("Subtasks", _COUNTS[:11], "Jobs that could be handed out"),
    "steps": ("Steps in each", _COUNTS, "Tool calls that one subtask takes"),
    "step_tokens": ("Tokens a step", _SIZES, "What each step adds to the context"),
    "rereading": ("Reread", (0, *_SIZES[3:], 30_000, 50_000, 80_000), "What a fresh agent must read again"),
    "report": ("Report", _SIZES, "Tokens that a subagent hands back"),
    "later_steps": ("Later steps", (0, *_COUNTS, 80, 100), "Steps of the main agent after the subtasks"),
    "pause_seconds": ("Later pauses", (0, 60, 240, 360, 600, 1800, 4200), "Idle time before each later step"),
}
_DATES = {"since": "From", "until": "To"}


class WorkControls:
    """None at all: a workload, or a single session, is explored as it is."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.widgets: dict[str, Any] = {}

    def read(self) -> Work:
        return ()

    def set(self, given: dict[str, Any]) -> None:
        pass


class ShapeControls(WorkControls):
    def __init__(self) -> None:
        self._choices = {
            name: Choice(title, values, _label_of(name), slider=True, tooltip=tip)
            for name, (title, values, tip) in SHAPE.items()
        }
        self.parts = [
            html("The work", "sl-heading"),
            html(remarks(HINT)),
            *(choice.box for choice in self._choices.values()),
        ]
        self.widgets = {name: choice.widget for name, choice in self._choices.items()}
        self.set({name: TEACHING[name] for name in SHAPE})

    def read(self) -> Work:
        return tuple((name, choice.value) for name, choice in self._choices.items())

    def set(self, given: dict[str, Any]) -> None:
        Workload.teaching(**given)  # refuses what is no shape
        fields = Fields(given, SHAPE, "The explorer")
        for name in given:
            value = fields.seconds(name) if "seconds" in name else fields.tokens(name, TEACHING[name])
            self._choices[name].set(value)


class HistoryControls(WorkControls):
    def __init__(self, history: History) -> None:
        self._history, self._zone = history, time_zone()
        self._names = history.sessions["session"].tolist()
        self._places = {name: place for place, name in enumerate(self._names)}
        self._dollars = history.part(()).dollars
        self._day = cache(self._day_of)
        self._choices = {"project": Choice("Project", history.values("project"), _last_folders, unset="all")}
        if len(clients := history.values("client")) > 1:
            self._choices = {"client": Choice("Client", clients, _client_title, unset="all"), **self._choices}
        self._session = Choice("Session", (), self._session_label, unset="all")
        self._days = {
            name: with_tooltip(w.DatePicker(description=title), f"Included. Dates are in {self._zone}")
            for name, title in _DATES.items()
        }
        self._offered_for: Work | None = None
        boxes = [choice.box for choice in self._choices.values()]
        self.parts = [html("History", "sl-heading"), *boxes, *self._days.values(), self._session.box]
        self.widgets = {name: choice.widget for name, choice in self._choices.items()}
        self.widgets |= {**self._days, "session": self._session.widget}

    def read(self) -> Work:
        self._offer_sessions()
        return (*self._scope(), *([("session", self._session.value)] if self._session.value else []))

    def set(self, given: dict[str, Any]) -> None:
        days = {
            name: given[name] and parse_date(given[name], name) for name in given.keys() & self._days.keys()
        }
        names = {name: self._in_full(name, given[name]) for name in given.keys() - self._days.keys()}
        for name, day in days.items():
            self._days[name].value = day
        for name in names.keys() & self._choices.keys():
            self._choices[name].set(names[name])
        if "session" in names:
            self._offer_sessions()
            self._session.set(names["session"])

    def _in_full(self, what: str, typed: Any) -> str | None:
        """As `select` reads it, which takes the start of a session's id or the end of a project's path."""
        if typed is None or typed == "":
            return None
        if not isinstance(typed, str):
            raise LabError(f"The explorer takes one {what}. For several, explore ledger.select({what}=...).")
        ledger = self._history.ledger
        if typed in (self._places if what == "session" else self._history.values(what)):
            return typed
        return str(ledger.select(**{what: typed}).by(what)[what].iloc[0])

    def _scope(self) -> Work:
        return tuple((name, one.value) for name, one in (self._choices | self._days).items() if one.value)

    def _offer_sessions(self) -> None:
        """A chosen session outlasts any dates, since half-typed ones pass through years without work."""
        if (scope := self._scope()) == self._offered_for:
            return
        part, chosen = self._history.part(scope), self._session.value
        ranked = np.argsort(-part.dollars, kind="stable")
        names = [self._names[place] for place in ranked[part.shares[ranked] > 0][:MAX_SESSIONS]]
        if chosen in self._places and chosen not in names:
            undated = self._history.part(tuple(pair for pair in scope if pair[0] not in _DATES))
            if undated.shares[self._places[chosen]]:
                names.append(chosen)
        self._offered_for, self._dollars = scope, part.dollars
        self._session.offer(names)

    def _session_label(self, name: str) -> str:
        """With its bill within the dates."""
        if (place := self._places.get(name)) is None:
            return short(name, 40)
        dollars = format_usd(self._dollars[place]) if self._dollars[place] else "-"
        return f"{dollars} {self._day(place)} {short(name, 40)}"

    def _day_of(self, place: int) -> str:
        started = pd.Timestamp(self._history.sessions["started"][place], tz="UTC")
        return f"{started.astimezone(self._zone):%Y-%m-%d}"


def work_controls(subject: Subject) -> WorkControls:
    if subject.is_teaching:
        return ShapeControls()
    if subject.history is not None and subject.history.sessions.size > 1:
        return HistoryControls(subject.history)
    return WorkControls()


def _client_title(name: str) -> str:
    return profile_of(name).title


def describe(name: str, value: Any) -> str:
    """A setting of the work as its control shows it."""
    if name in SHAPE:
        return f"{SHAPE[name][0].lower()} {_label_of(name)(value)}"
    if name in _DATES:
        return f"{_DATES[name].lower()} {value or 'any date'}"
    return f"{name} {_last_folders(value)}" if value else f"all {name}s"


def _label_of(name: str) -> Callable[[Any], str]:
    return _minutes if "seconds" in name else format_tokens


def _minutes(seconds: float) -> str:
    return f"{seconds / 60:.3g} min"


def _last_folders(project: str) -> str:
    return short("/".join(project.replace("\\", "/").split("/")[-2:]), 50)
