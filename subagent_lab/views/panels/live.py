"""The live panel. Each control is one call on the Run; one thread keeps the figures fresh until it ends."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import ipywidgets as w

from ...agents.values import MODES
from ...errors import LabError
from ...ledger import MAIN
from ...runtime.agent import ENDED, AgentState
from ...runtime.approvals import PermissionRequest
from ...runtime.run import Run
from ...text.markup import grid_row
from ...text.notebook import after_each_cell
from ..widget import KeyedColumn, Panel, column, html, row, show
from . import run_html
from .feed import Feed
from .subshell import Subshell

REFRESH_SECONDS = 0.2
ENTER_SECONDS = 0.5  # how long after Enter the text can still be on its way
DOUBLE_CLICK_SECONDS = 0.6  # an answered request stays this long, or a second click would allow the next

_PANELS: "WeakValueDictionary[int, LivePanel]" = WeakValueDictionary()  # by id: a panel keeps its run alive


def live_panel(run: Run) -> "LivePanel | run_html.RunSummary":
    """The panel of a run that is going on, or a static summary of one that has ended."""
    if not isinstance(run, Run):
        raise LabError(f"The live panel shows a run, as sl.start returns it, not {type(run).__name__}.")
    if run.done:
        return run_html.RunSummary(run)
    panel = _PANELS.get(id(run))
    if panel is None or panel.comm is None:
        panel = _PANELS[id(run)] = LivePanel(run)
    return panel


class LivePanel(Panel):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self.add_class("sl-live")
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._opened: str | None = None
        self._entered: float | None = None  # when Enter was pressed on a message that is not yet sent
        self._shows_end = False
        self._mode_shown = run.mode
        self._steady_until = 0.0

        self._headline, self._left_out, self._result, self._notes = html(), html(), html(), html()
        self._rows, self._questions = KeyedColumn(), KeyedColumn()
        self._log, self._chat = Feed("run.log(agent)", "sl-log"), Feed("run.conversation", "sl-chat")
        self._mode = w.Dropdown(options=MODES, value=self._mode_shown, description="Permissions")
        self._mode.observe(self.as_callback(self._switch_mode), "value")
        self._message = self._message_box()
        finish = self.button("Finish", run.finish, "Take no more messages, and deny whatever would ask")
        self._sending = row([self._message, self.button("Send", self._tell_main)], "sl-bar")
        self._steering = row([self._mode, finish], "sl-bar")
        self._talk = column([self._chat, self._sending])
        headings = row([html(grid_row(run_html.HEADINGS, "sl-agent sl-faint"), "sl-grow")], "sl-headings")
        self.arrange(
            *(self._headline, headings, self._rows, self._left_out, self._questions, self._log),
            *(row([self._talk, self._result], "sl-sides"), self.error, self._steering, self._notes),
        )
        self._subshell = Subshell()
        self._subshell.serve(self._sending, self._steering)
        after_each_cell(self._catch_up)
        self.refresh()
        threading.Thread(target=self._follow, name="subagent-lab-panel", daemon=True).start()

    def open_agent(self, agent: str | None) -> None:
        """Follow an agent's task, tool calls and output, or nobody's."""
        if agent is not None:
            self.run.log(agent)  # refuses an unknown name
        self._opened = agent
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            run, is_over = self.run, self.run.done
            agents = run.agents
            shown = {agent.agent: agent for agent in run_html.shown_agents(agents, self._opened)}
            self._headline.value = run_html.headline(run, agents)
            self._rows.keep(shown, self._row)
            for name, agent in shown.items():
                self._fill(self._rows.made[name], agent, is_over)
            self._left_out.value = run_html.more_agents_note(agents, [*shown.values()])
            if is_over or time.monotonic() > self._steady_until:
                pending = {request.id: request for request in run.pending}
                self._questions.keep(pending, self._question)
            self._show_texts()
            if run.mode != self._mode_shown:
                self._mode.value = self._mode_shown = run.mode
            show(self._steering, not is_over)
            self.update_snapshot()
            self._shows_end = is_over

    def close(self) -> None:
        """Remove the panel. The run goes on."""
        with self._lock:
            self._closed.set()
            super().close()

    def snapshot(self) -> dict[str, Any]:
        return run_html.RunSummary(self.run)._repr_mimebundle_()

    def _follow(self) -> None:
        while not self._shows_end and not self._closed.wait(REFRESH_SECONDS):
            self._send_if_entered(ENTER_SECONDS)
            self._catch_up()
        self._subshell.close()

    def _catch_up(self) -> None:
        if not self._shows_end:
            with self.showing_errors():
                self.refresh()

    def _message_box(self) -> Any:
        """The text comes whole, on leaving the box or just after Enter. Key by key, it would lag.

        If it has not changed since the user last left the box, only the Enter comes.
        """
        box = w.Text(placeholder="Message to the main agent", continuous_update=False)
        box.on_msg(lambda *_: setattr(self, "_entered", time.monotonic()))
        box.observe(lambda _: self._send_if_entered(0), "value")
        return box.add_class("sl-grow")

    def _send_if_entered(self, seconds_ago: float) -> None:
        with self._lock:
            if self._entered is not None and time.monotonic() - self._entered >= seconds_ago:
                self._entered = None
                if self._message.value:
                    self.as_callback(self._tell_main)()

    def _row(self, agent: AgentState) -> Any:
        name = agent.agent
        stops = "Stop the whole run" if name == MAIN else f"Stop {name}"
        buttons = [
            self.button("Open", partial(self._toggle, name), f"Follow {name}"),
            self.button(
                "Background", partial(self.run.background, name), f"Go on without waiting for {name}"
            ),
            self.button("Stop", partial(self.run.stop, name), stops),
        ]
        self._subshell.serve(*buttons)
        return row([html("", "sl-grow"), *buttons], "sl-row")

    def _fill(self, line: Any, agent: AgentState, is_over: bool) -> None:
        figures, opener, background, stop = line.children
        is_opened = agent.agent == self._opened
        figures.value = grid_row(run_html.cells(agent), "sl-agent sl-opened" if is_opened else "sl-agent")
        opener.description = "Close" if is_opened else "Open"
        stop.disabled = is_over or agent.state in ENDED
        background.disabled = stop.disabled or agent.background or agent.agent == MAIN

    def _question(self, request: PermissionRequest) -> Any:
        def answer(verdict: Callable[[PermissionRequest], None]) -> None:
            self._steady_until = time.monotonic() + DOUBLE_CLICK_SECONDS
            allow.disabled = deny.disabled = True
            verdict(request)

        allow = self.button("Allow", partial(answer, self.run.allow), "Allow this one call", "primary")
        deny = self.button("Deny", partial(answer, self.run.deny))
        self._subshell.serve(allow, deny)
        return row([html(run_html.question(request), "sl-grow"), allow, deny], "sl-question")

    def _toggle(self, agent: str) -> None:
        self.open_agent(None if agent == self._opened else agent)

    def _show_texts(self) -> None:
        run, opened = self.run, self._opened
        self._log.follow(run_html.title(f"Log of {opened}"), run.log(opened) if opened else [])
        self._chat.follow(run_html.title("Conversation"), said := run_html.chat(run))
        self._result.value = run_html.answer_and_check(run)
        self._notes.value = run_html.notes(run)
        show(self._sending, run.takes_messages)
        show(self._talk, run.takes_messages or bool(said))
        show(self._result, bool(self._result.value))

    def _switch_mode(self) -> None:
        with self._lock:
            if self._mode.value != self.run.mode:
                self.run.set_mode(self._mode.value)

    def _tell_main(self) -> None:
        with self._lock:
            self._entered = None
            self.run.send(self._message.value)
            self._message.value = ""
