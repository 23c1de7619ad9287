"""The widget: the bill, the flame graph with a list under it, and the timeline beside them."""

import math
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import ipywidgets as w
import pandas as pd

from ...catalog import Day, Prices
from ...errors import LabError, unknown
from ...inputs import one_of, switch, whole_number
from ...ledger import Ledger, hash_path
from ...ledger.display import headline, subagents_line, unlogged_line
from ...policy import Policy
from ...text.display import in_notebook
from ...text.markup import remarks, static, stylesheet, table, tag, text
from ...text.words import format_usd, format_usd_column, last_folder, percent
from ..flame import graph
from ..flame.names import Names
from ..flame.rankings import rankings
from ..flame.summary import summary
from ..flame.tree import ORDERS, Box, Tree
from ..widget import Panel, column, html, row, with_classes
from .buttons import Buttons
from .timeline import Timelines, timeline_html

LISTED, PRINTED = 8, 10
_LEVELS = ("project", "session", "prompt", "role", "agent", "part", "tool", "target")
_TITLES = {"session": "By session", "part": "By part", "role": "By agent type"}
_USUAL_BOXES = 120
_LETTERS = 80  # across the graph at its narrowest


def explain(
    x: Any = None,
    policy: Policy | Mapping[str, Any] | str | None = None,
    *,
    by: str = "session",
    labels: bool = True,
    save_labels: bool = False,
    assumptions: Any = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> "Explainer":
    """Where the money of a ledger, a run or a comparison went, as a flame graph that zooms on a click.

    A workload is simulated, and so is anything given with a `policy`, `assumptions` or `prices_on`. With
    nothing, it shows a teaching workload. `by` is "session", "part" or "role". `labels` shows your titles,
    prompts, paths and commands; a saved notebook keeps them only with `save_labels`.
    """
    ledger = getattr(x, "ledger", x)
    if not isinstance(ledger, Ledger) or any(one is not None for one in (policy, assumptions, prices_on)):
        from ...simulation import Workload, simulate  # slow to import, and a recorded bill needs none of it

        if x is None:
            x, policy = Workload.teaching(), policy or "independent"
        ledger = simulate(x, policy, assumptions=assumptions, prices=prices, prices_on=prices_on)
    elif prices is not None:
        ledger = ledger.priced(prices)
    return Explainer(
        ledger, one_of(by, "by", ORDERS), switch(labels, "labels"), switch(save_labels, "save_labels")
    )


class Explainer(Panel):
    def __init__(self, ledger: Ledger, by: str, labels: bool, save_labels: bool) -> None:
        super().__init__()
        self.ledger, self._tree = ledger, Tree(ledger)
        self._timelines, self._names, self._reads_labels = Timelines(self._tree), Names(self._tree), labels
        self._saved_names = self._names if save_labels else Names(self._tree)
        self._drawing, self._reader = threading.RLock(), ThreadPoolExecutor(1)
        self._reading: Future[None] | None = None

        self._graph = Buttons("sl-flame", "sl-box", self._click, _USUAL_BOXES)
        self._list = Buttons("sl-list", "sl-line", self._click, LISTED + 1)
        self._order = w.ToggleButtons(options=[(_TITLES[name], name) for name in ORDERS], value=by)
        self._order.observe(self.as_callback(self.zoom), "value")
        self._looks, self._heading, self.timeline = html("", "sl-hidden"), html(), html("", "sl-beside")
        hint = html(remarks("Width is cost. Click a box to zoom in, and one above it to zoom out."))
        left = column([self._graph.widget, self._heading, self._list.widget], "sl-graph")
        self.arrange(
            html(_style(), "sl-hidden"),
            self._looks,
            html(_bill(ledger)),
            row([with_classes(self._order, "sl-order"), hint], "sl-bar"),
            self.error,
            row([left, self.timeline], "sl-explain"),
            html(remarks(graph.caption(ledger))),
        )
        self._show(self._tree.root(by))

    @property
    def cost_usd(self) -> float:
        """The logged cost of what is zoomed to."""
        return self._zoomed.cost_usd if self._zoomed.level else self.ledger.cost_usd

    @property
    def profile(self) -> pd.DataFrame:
        """The rows of `ledger.profile` that are zoomed to."""
        return self.ledger.profile.take(self._zoomed.rows)

    @property
    def frame(self) -> pd.DataFrame:
        """The list under the graph: the most expensive boxes in what is zoomed to, and the others as one."""
        rows = [(box.level, box.value, self._names(box), box.cost_usd) for box in self.wait()._listed]
        return pd.DataFrame(rows, columns=["level", "value", "label", "cost_usd"])

    def zoom(self, *, by: str | None = None, **values: Any) -> Self:
        """Zoom to a `project`, `session`, `prompt`, `role`, `agent`, `part`, `tool` or `target`, or several.

        With none, it shows the whole. A session can be the start of its id, and a target a path or a command.
        """
        for level in values.keys() - set(_LEVELS):
            raise unknown("level", level, _LEVELS)
        by = one_of(by or self._order.value, "by", ORDERS)
        box = self._tree.root(by)
        for level in (level for level in _LEVELS if level in values):
            box = self._tree.within(box, level, self._value_for(level, values[level]))
            if not len(box.rows):
                raise LabError(f"Nothing with a cost here has the {level} {values[level]!r}.")
        self._order.value = by
        self._show(box)
        return self

    def wait(self) -> Self:
        """Block until the labels of what is shown have been read."""
        if self._reading:
            self._reading.result()
        return self

    def __repr__(self) -> str:
        return f"<Explainer: {headline(self.ledger.tables)}>"

    def __str__(self) -> str:
        """What the command prints. A notebook saves what is printed, so there labels need `save_labels`."""
        labels = self._reads_labels and (self._saved_names is self._names or not in_notebook())
        return summary(self.ledger, rankings(self.ledger, PRINTED, labels=labels))

    def snapshot(self) -> dict[str, Any]:
        with self._drawing:
            names = self._saved_names
            flame = graph.Flame(graph.cells(self._placed, names, self.ledger.cost_usd), "")
            listed = table(["Cost", "Share", "What"], (map(text, one) for one in self._lines(names)))
            left = tag(
                "div", "sl-graph", flame.html(), self._list_heading(names), listed if self._listed else ""
            )
            beside = tag("div", "sl-beside", timeline_html(self._timelines.of(self._zoomed, names)))
        parts = (
            _bill(self.ledger),
            tag("div", "sl-explain", left, beside),
            remarks(graph.caption(self.ledger)),
        )
        return {"text/plain": repr(self), "text/html": static(_style(), *parts)}

    def _value_for(self, level: str, given: Any) -> Any:
        if level == "prompt":
            return whole_number(given, "prompt", least=0)
        known, typed = self._tree.codes(level)[1], str(given)
        spellings = typed, f"file:{hash_path(typed)}", f"command:{hash_path(typed)}"
        found = [one for one in spellings if one in known] or [
            one
            for one in known
            if one.lower() == typed.lower()
            or (level == "session" and one.startswith(typed))
            or (level == "project" and last_folder(one) == typed)
        ]
        if len(found) > 1:
            raise LabError(f"The {level} {typed!r} could mean {len(found):,} of them. Give it in full.")
        return found[0] if found else typed

    def _click(self, box: Box) -> None:
        self.as_callback(lambda: self._show(box))()

    def _show(self, box: Box) -> None:
        """A zoom never waits for the logs: the labels that it lacks follow."""
        with self._drawing:
            self._zoomed, self._placed = box, graph.place(self._tree, box)
            self._listed = self._tree.split(box, most=LISTED)
            while len(self._listed) == 1 and (inner := self._tree.split(self._listed[0], most=LISTED)):
                if not math.isclose(sum(one.cost_usd for one in inner), box.cost_usd):
                    break
                self._listed = inner  # a list of one says nothing
            self._draw()
        self.update_snapshot()  # outside the lock, since it has one of its own and then asks for ours
        if self._reads_labels:
            agent = self._timelines.agent_for(box)
            followed = [] if agent is None else [self._timelines.session(agent)]
            if unread := self._names.unread([*self._listed, *(one.box for one in self._placed)], followed):
                self._reading = self._reader.submit(self._add_labels, box, unread)

    def _add_labels(self, box: Box, sessions: list[str]) -> None:
        with self.showing_errors():
            self._names.read(session for session in sessions if self._zoomed is box)
            with self._drawing:
                if self.comm is not None:  # not closed meanwhile
                    self._draw()
            self.update_snapshot()

    def _draw(self) -> None:
        names, cells = self._names, graph.cells(self._placed, self._names, self.ledger.cost_usd)
        flame = graph.Flame(cells, "")
        height = flame.rows * graph.ROW_PIXELS
        looks = self._graph.css(self._name, [cell.css for cell in cells])
        looks += self._list.css(
            self._name, [_bar(box.cost_usd / self._zoomed.cost_usd) for box in self._listed]
        )
        self._looks.value = tag("style", "", looks, f".{self._name} .sl-flame{{height:{height}px}}")
        self._graph.show(
            [one.box for one in self._placed], [(cell.words(_LETTERS), cell.detail) for cell in cells]
        )
        lines = [(f"{cost} · {share} · {name}", name) for cost, share, name in self._lines(names)]
        self._list.show(self._listed, lines)
        self._heading.value = flame.legend() + self._list_heading(names)
        self.timeline.value = timeline_html(self._timelines.of(self._zoomed, names))

    def _lines(self, names: Names) -> list[tuple[str, str, str]]:
        costs = format_usd_column((box.cost_usd for box in self._listed), cents=self._zoomed.cost_usd >= 1)
        return [
            (cost, percent(box.cost_usd / self._zoomed.cost_usd), names(box))
            for cost, box in zip(costs, self._listed, strict=True)
        ]

    def _list_heading(self, names: Names) -> str:
        if not self._placed:
            return remarks("No request has a price, so there are no dollars to divide.")
        rows, zoomed = self._tree.rows, self._zoomed
        carried = format_usd(rows["carried_usd"][zoomed.rows].sum())
        cost = format_usd(zoomed.cost_usd)
        line = f"{cost}, of which later requests paid {carried} for carrying it."
        if self._listed:
            line += f" Shares below are of the {cost}."
        return tag("div", "sl-title", text(names(zoomed))) + remarks(line)


def _bill(ledger: Ledger) -> str:
    total = tag("div", "sl-total", text(headline(ledger.tables)))
    simulated = (note for note in ledger.notes if note.startswith("Simulated under"))
    return total + remarks(
        unlogged_line(ledger.bill), subagents_line(ledger.subagent_bill, ledger.bill), *simulated
    )


def _bar(share: float) -> str:
    return f"background:linear-gradient(90deg,#0173b230 {share:.1%},transparent 0)"


def _style() -> str:
    return stylesheet("flame/flame.css") + stylesheet("explain/explain.css")
