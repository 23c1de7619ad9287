"""The explorer: controls on the left; the verdict, the cards and one picture on the right."""

import threading
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any, Self

import ipywidgets as w
import pandas as pd

from ...catalog import Day, Prices
from ...errors import unknown
from ...policy import Policy
from ...simulation import Assumptions
from ...simulation.replay import before_job
from ...text.markup import remarks, static, stylesheet, tag, text
from ...text.words import join_text
from ..style import background
from ..widget import Panel, column, error_line, html, row, show, with_classes, with_titles
from . import cards, code
from .canvas import Canvas
from .controls import Controls
from .debouncer import Debouncer
from .scenario import Scenario, Subject
from .tabs import TABS, View

LARGE_STEPS = 100_000  # beyond this, a cell that shows the explorer does not wait for the ranges

Guard = Callable[[], AbstractContextManager[Any]]


def explore(
    x: Any = None,
    policy: Policy | Mapping[str, Any] | str | None = None,
    *,
    assumptions: Assumptions | Mapping[str, Any] | None = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> "Explorer":
    """What a ledger, a run or a workload would cost under other policies. With nothing, a teaching workload.

    `policy` and `assumptions` set the controls at first.

    The result's `set` takes any field of a policy, the work's controls, `assumptions`, or a `tab`: "cost",
    "context", "window", "models" or "break_even". A value need not be on a slider. `policy` and `assumptions`
    are what the controls say, and `code` and `frontmatter` what "Copy as code" shows. Copied code may fetch
    the work from the open explorer, so in a script replace that line with your own `sl.load(...)`.

    Just after a change of selection the figures say "Provisional": a session that the dates cut is replayed
    whole, and counts by its share of the bill. `set`, `frame` and `verdict` wait for the final figures.
    """
    first = Policy.of("independent" if x is None and policy is None else policy)
    return Explorer(Subject(x, prices, prices_on), first, Assumptions.of(assumptions))


class Explorer(Panel):
    def __init__(self, subject: Subject, policy: Policy, assumptions: Assumptions) -> None:
        super().__init__()
        self._subject, self._controls = subject, Controls(subject, policy, assumptions)
        self._pin: cards.Pin | None = None
        self._sentence = self._settings = ""  # for the snapshot
        self._canvases: dict[str, Canvas] = {}
        self._cached_picture = lru_cache(32)(self._draw)
        self._debouncer = Debouncer(self._update_quickly, self._update_thoroughly)
        self._drawing = threading.Lock()
        self._reading = threading.RLock()  # the controls, so that several changes are seen as one

        is_light = sum(background()) > 1.5  # a dark theme inverts such a picture
        self._picture_classes = "sl-picture sl-light" if is_light else "sl-picture"
        self.picture = with_classes(w.Image(format="png"), *self._picture_classes.split())
        self.summary, self._remark, self._code = html(), html(), html()
        self._tabs = with_titles(w.Tab([column([]) for _ in TABS]), *(tab.title for tab in TABS.values()))
        self._varies_subagents = w.Checkbox(indent=False)
        self._shows_code = w.ToggleButton(description="Copy as code")
        self._pin_button = self.button("Pin", lambda: self._set_pin(not self._pin), "Keep it to compare with")
        actions = row([self._pin_button, self._shows_code, self._varies_subagents], "sl-bar")
        results = [self.summary, self.error, self._tabs, self.picture, self._remark, actions, self._code]
        layout = row([self._controls.box, column(results, "sl-results")], "sl-explorer")
        self.arrange(html(_style(), "sl-hidden"), layout)

        self.controls = self._controls.widgets
        self._controls.scenario()  # fills the lists, before a change of theirs counts as a move
        for widget in (*self.controls.values(), self._varies_subagents, self._shows_code):
            widget.observe(lambda _: self._debouncer.ask(), "value")
        self._tabs.observe(lambda _: self._debouncer.ask(), "selected_index")
        self._debouncer.ask()
        self._wait_to_show()

    @property
    def policy(self) -> Policy:
        return self._exact().policy

    @property
    def assumptions(self) -> Assumptions:
        return self._scenario().assumptions

    @property
    def frame(self) -> pd.DataFrame:
        """The cards' figures: a row of a sweep for the baseline and each strategy."""
        return self.wait()._subject.side_by_side(self._exact(), True).frame.copy()

    @property
    def verdict(self) -> str:
        return self.wait()._subject.side_by_side(self._exact(), True).verdict

    @property
    def code(self) -> str:
        return code.python(self._subject, self._exact())

    @property
    def frontmatter(self) -> str:
        scenario = self._exact()
        return code.frontmatter(scenario.policy, self._subject.clients(scenario.work))

    @property
    def png(self) -> bytes:
        return bytes(self.wait().picture.value)

    def set(self, *, tab: str | None = None, **changes: Any) -> Self:
        """Move controls by name, or give `assumptions=`. Returns once the picture is drawn."""
        if tab is not None and tab not in TABS:
            raise unknown("tab", tab, TABS)
        with self._reading:
            self._controls.set(**changes)
            if tab is not None:
                self._tabs.selected_index = list(TABS).index(tab)
        self._debouncer.ask()
        return self.wait()

    def pin(self, is_pinned: bool = True) -> Self:
        """Keep the present scenario in view, to compare later ones with."""
        self._set_pin(is_pinned)
        return self.wait()

    def wait(self) -> Self:
        """Block until the widget shows the controls' last values."""
        self._debouncer.wait()
        return self

    def __repr__(self) -> str:
        return f"<Explorer: {self._sentence}>"

    def snapshot(self) -> dict[str, Any]:
        png = b64encode(self.picture.value).decode()
        picture = (
            png and f'<img class="{self._picture_classes}" src="data:image/png;base64,{png}" alt="Plot">'
        )
        parts = self._settings, self.summary.value, self.error.value, picture, self._remark.value
        page = static(_style(), tag("div", "sl-results", *parts))
        return {"text/plain": repr(self), "text/html": page} | ({"image/png": png} if png else {})

    def _ipython_display_(self, **options: Any) -> None:
        self._wait_to_show()
        super()._ipython_display_(**options)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        self._wait_to_show()
        return super()._repr_mimebundle_(**options)

    def _wait_to_show(self) -> None:
        self._debouncer.wait(thorough=self._subject.whole.steps.size <= LARGE_STEPS)

    def _set_pin(self, is_pinned: bool) -> None:
        self._pin = cards.Pin.of(self._subject, self._exact()) if is_pinned else None
        self._pin_button.description = "Unpin" if is_pinned else "Pin"
        self._debouncer.ask()

    def _scenario(self) -> Scenario:
        with self._reading:
            return self._controls.scenario()

    def _exact(self) -> Scenario:
        """Read again once the selection is built, since that can show a control to be idle."""
        while (scenario := self._scenario()).is_provisional:
            self._subject.prepare(scenario.work)
            before_job.get()()
        return scenario

    def _update_quickly(self) -> None:
        """During a drag the picture does not wait for the cards."""
        with self._replacing_figures_on_error(nullcontext):
            view = self._view_asked_for()
            self._show_picture(view, nullcontext)
            self._show_cards(view, nullcontext)

    def _update_thoroughly(self) -> None:
        """When the controls rest: a selection's exact figures, and then the ranges."""
        guard = self._debouncer.if_newest
        before_job.set(self._debouncer.check)
        with self._replacing_figures_on_error(guard):
            self._exact()
            view = self._view_asked_for()
            self._show_picture(view, guard)
            self._show_cards(view, guard)
            with guard():
                self.update_snapshot()
            self._show_cards(view._replace(ranges=True), guard)
            self._show_picture(view._replace(ranges=TABS[view.tab].refines), guard)
        with guard():
            self.update_snapshot()

    @contextmanager
    def _replacing_figures_on_error(self, guard: Guard) -> Iterator[None]:
        """Dollars that belong to other settings must not stay in view."""
        try:
            yield
        except Exception as failure:
            with guard():
                self.summary.value = self._remark.value = self._code.value = self._settings = ""
                self.picture.value, self._sentence, self.error.value = b"", str(failure), error_line(failure)
                show(self.picture, False)

    def _view_asked_for(self) -> View:
        scenario, tab = self._scenario(), list(TABS)[self._tabs.selected_index or 0]
        field = TABS[tab].varies
        can_vary = bool(field) and not self.controls[f"subagent_{field}"].disabled
        show(self._varies_subagents, can_vary)
        self._varies_subagents.description = f"Vary the subagents' {field.replace('_', ' ')} instead"
        return View(scenario, tab, can_vary and self._varies_subagents.value, self._pin)

    def _show_picture(self, view: View, guard: Guard) -> None:
        picture, remark = self._cached_picture(view)
        with guard():
            self.picture.value, self._remark.value, self.error.value = picture, remark, ""
            show(self.picture, True)

    def _show_cards(self, view: View, guard: Guard) -> None:
        subject, scenario = self._subject, view.scenario
        found = subject.side_by_side(scenario, view.ranges)
        summary = (
            cards.verdict(found, scenario)
            + cards.cards(subject, found, scenario)
            + cards.reference(subject, found, scenario, view.pin)
        )
        snippets = []
        if self._shows_code.value:
            clients = subject.clients(scenario.work)
            snippets = [code.python(subject, scenario), code.frontmatter(scenario.policy, clients)]
        with guard():
            mark = "Provisional." if scenario.is_provisional else ""
            self._sentence = join_text(mark, found.verdict, found.caption)
            self._settings = remarks(f"The explorer as it was last set: {cards.settings(scenario)}.")
            self.summary.value = summary
            self._code.value = "".join(
                tag("pre", "sl-code", text(one), title="Click to select") for one in snippets
            )

    def _draw(self, view: View) -> tuple[bytes, str]:
        tab = TABS[view.tab]
        plot, remark = tab.compute(self._subject, view)
        with self._drawing:
            if view.tab not in self._canvases:
                self._canvases[view.tab] = Canvas(*tab.margins)
            picture = self._canvases[view.tab].png(plot)
        caveat = cards.PROVISIONAL if view.scenario.is_provisional else ""
        return picture, remarks(caveat, *remark.splitlines())


def _style() -> str:
    return stylesheet("explorer/explorer.css")
