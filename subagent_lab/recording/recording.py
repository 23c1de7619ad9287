"""`sl.record`: a client whose requests are recorded, and their ledger so far."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from ..catalog import Catalog, Prices
from ..emulator import Emulator
from ..errors import unknown
from ..inputs import invalid, one_line
from ..ledger import Ledger
from ..runtime.api.billed_rows import BilledRows, endpoint_geo, moment
from ..runtime.api.failures import Failure
from ..runtime.api.response import Response
from ..runtime.conversation import estimated_tokens
from ..text.display import Displayable
from ..text.document import Aside, Document, Text
from ..text.words import count_of
from .agents import find_agents
from .calls import Call, CallLog, NamedAgent
from .middleware import Finish, Watcher
from .prompt import Json, size_of, text_of
from .rows import ledger_rows

if TYPE_CHECKING:
    from ..text.notebook import UpdatedOutput

REDRAW_SECONDS = 0.5


def record(client: Any, *, prices: Prices = None) -> "Recording":
    """Record what your own code spends: hand it `recording.client`, and then read `recording.ledger`.

    `client` is any anthropic client, sync or async, or an Emulator. It is not changed, so requests that are
    sent through it, and not through `recording.client`, are not recorded.

    Requests that carry on one conversation are one agent. Where a conversation divides, the branch that lasts
    longest is that agent, and the others are its forks. A conversation that starts afresh is an independent
    subagent if its closing reply reaches an older agent, if its prompt holds an argument of an open tool
    call, or if it ran wholly within the tool call of the only agent that was waiting for one. Otherwise it is
    a session of its own. A closing reply that then stands in for the agent's history is a compaction.

    Requests pass through unchanged, except for the SDK's own header `x-stainless-raw-response`. An error of
    the recording becomes a note on the ledger, and never reaches your code.
    """
    client = client.client() if isinstance(client, Emulator) else client
    if not hasattr(client, "middleware") or not hasattr(client, "messages"):
        raise invalid(type(client).__name__, "client", "an anthropic client, such as anthropic.Anthropic()")
    return Recording(client, prices)


class Recording(Displayable):
    """The requests sent through `client`, as sizes and hashes. In a notebook it shows its running cost."""

    def __init__(self, client: Any, prices: Prices) -> None:
        emulator = Emulator.behind(client)
        self._catalog = emulator.catalog if emulator and prices is None else Catalog.of(prices)
        self._now = emulator.clock.now if emulator else time.time
        self._name = f"recording-{uuid4().hex[:8]}"
        basis, prices_on = ("emulated", emulator.prices_on) if emulator else ("measured", None)
        self._billed = BilledRows(self._name, basis, prices_on)
        self._log, self._lock = CallLog(), threading.RLock()
        self._current: ContextVar[NamedAgent | None] = ContextVar("agent", default=None)
        self._latest_named: dict[str, NamedAgent] = {}
        self._notes: dict[str, None] = {}
        self._output: UpdatedOutput | None = None
        self._is_outdated, self._redrawing = False, threading.Lock()
        self.client = client.with_options(middleware=[*client.middleware, Watcher(self)])

    @property
    def ledger(self) -> Ledger:
        """What has been answered so far. Agents are found afresh each time, from all that is known."""
        with self._lock:
            calls, notes = self._log.calls, list(self._notes)
            if unanswered := sum(math.isnan(call.ended) for call in calls):
                notes.append(f"Not yet counted: {count_of(unanswered, 'request')} whose reply is still open.")
            frames = ledger_rows(find_agents([call for call in calls if call.rows]), self._name)
        return Ledger(frames, prices=self._catalog, notes=notes)

    @contextmanager
    def agent(self, name: str, *, parent: str | None = None) -> Iterator[None]:
        """Name the agent that starts in this block. One named in a block within it is its subagent.

        A new thread is in no block, so there `parent` names the latest block to count it as within.
        """
        if parent is not None and parent not in self._latest_named:
            raise unknown("parent", parent, self._latest_named)
        outer = self._current.get() if parent is None else self._latest_named[parent]
        named = self._latest_named[name] = NamedAgent(one_line(name, "An agent's name"), outer)
        token = self._current.set(named)
        try:
            yield
        finally:
            self._current.reset(token)

    def document(self) -> Document:
        ledger = self.ledger
        if len(ledger.requests):
            return ledger.document()
        return Document([Text("Nothing is recorded yet. Use recording.client."), *map(Aside, ledger.notes)])

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except Exception as error:
            self._note(f"A request could not be recorded ({type(error).__name__}), so the cost may be low.")

    def begin(self, path: str, body: Json, attempt: int) -> Finish | None:
        if path.endswith("/v1/messages"):
            try:
                call = self._log.begin(body, self._now(), self._current.get())
            except (AttributeError, LookupError, TypeError):  # its reply still has a bill
                self._note("A prompt could not be read, so its request is a session of its own.")
                call = self._log.begin({"model": body.get("model"), "messages": []}, self._now(), None)
            return partial(self._finish, call, self._now(), attempt)
        if path.endswith(("/batches", "/complete", "/events")):
            self._note("Batches, text completions and hosted sessions are not recorded.")
        return None

    def _note(self, text: str) -> None:
        self._notes[text] = None  # each is kept once, in order

    def _finish(
        self, call: Call, began: float, attempt: int, response: Response, failure: Failure | None
    ) -> None:
        call.ended, call.is_whole = self._now(), bool(response.stop_reason) and not response.cut_off
        asked = call.head.model
        tokenizer = model.tokenizer if (model := self._catalog.find(asked)) else 1.0
        prompt_tokens = estimated_tokens(call.prompt_size, tokenizer)
        when = {"time": moment(began)}
        if failure:
            error = {"attempt": attempt, "error": failure.error, "http_status": failure.status}
            call.rows["retries"].append(error | {"time": moment(call.ended)})
        if response.began:
            response.estimate_missing(prompt_tokens, tokenizer)
            for row in self._billed.of(response, asked, endpoint_geo(self.client, asked), ""):
                row |= when | {"seconds": call.ended - began, "model": self._catalog.resolve(row["model"])}
                call.rows["requests"].append(row)
            sizes = {"call": map(size_of, response.calls), "text": map(len, map(text_of, response.content))}
            for part, some in sizes.items():
                call.rows["requests"][-1][f"{part}_tokens"] = estimated_tokens(sum(some), tokenizer)
        elif not (failure and failure.never_served):
            call.rows["unlogged"].append(self._billed.unanswered_row(asked, prompt_tokens) | when)
        if response.stop_reason:
            self._log.finish(call, response.id, response.content)
        else:
            self._log.fail(call)
        self._redraw_soon()

    def _redraw_soon(self) -> None:
        if self._output and not self._is_outdated:
            self._is_outdated = True
            timer = threading.Timer(max(REDRAW_SECONDS, len(self._log.calls) / 1_000), self._redraw)
            timer.daemon = True
            timer.start()

    def _redraw(self) -> None:
        with self._redrawing:  # so that a cell does not end while the timer's redraw is under way
            if self._output and self._is_outdated:
                self._is_outdated = False
                self._output.update()

    def _ipython_display_(self) -> None:
        from ..text.notebook import UpdatedOutput, after_each_cell

        if self._output is None:
            self._output = UpdatedOutput(lambda: {"text/plain": repr(self), "text/html": self._repr_html_()})
            after_each_cell(self._redraw)
        self._output.show()
