"""Handing runs out, to an executor or to this thread, for as long as the budget lasts."""

import math
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any

from ..errors import LabError
from ..progress import is_watched
from ..text.display import progress_stream
from ..text.words import format_usd
from .attempt import FORMAT, Attempt, Cell, Money, total
from .design import Design
from .store import Store
from .worker import STOP_SECONDS, RunSpec, work

MOST_IN_FLIGHT = 256
MOST_LOSSES = 2  # of one run in one call of `run`: it may be what kills its worker
MOST_FAULTS = 3  # in a row: the account, the network or the disk is not about to recover
REDRAW_SECONDS = 0.25

OUT_OF_MONEY = "The budget ran out."


def default_share(budget: Money, runs: int) -> Money:
    """Well above an even split, since runs vary, and well below the whole, since a lost share stays spent."""
    part = 1 / math.sqrt(runs)
    return Money(budget.usd and budget.usd * part, budget.tokens and math.ceil(budget.tokens * part))


class BudgetShares:
    """One budget for a whole experiment, handed out in shares."""

    def __init__(self, limit: Money, share: Money, earlier: Iterable[Attempt]) -> None:
        self._limit = limit
        self._share = share
        self.spent = total(attempt.charged for attempt in earlier)

    def charge(self, attempt: Attempt) -> None:
        self.spent = total([self.spent, attempt.charged])

    def offer(self, reserved: list[Money]) -> Money | None:
        """The next run's share. It is less than a whole one only when no other run can give any back."""
        used = total([self.spent, *reserved])
        share = Money(*map(_within, self._share, self._limit, used))
        is_empty = any(amount is not None and amount <= 1e-12 for amount in share)
        return None if is_empty or (reserved and self._share.exceeds(share)) else share


def _within(share: Any, limit: Any, used: Any) -> Any:
    return share if limit is None else min(share, limit - used)


class Dispatcher:
    def __init__(
        self,
        design: Design,
        store: Store,
        executor: Executor | None,
        spec_for: Callable[[Attempt], RunSpec],
    ) -> None:
        self._design, self._store, self._executor, self._spec_for = design, store, executor, spec_for
        self.attempts = store.attempts()
        self.budget = BudgetShares(design.budget, design.share, self.attempts)
        self.queue = deque(design.unfinished_cells(self.attempts))
        self._numbers = {attempt.cell: attempt.number for attempt in self.attempts}
        self._order = max((attempt.order for attempt in self.attempts), default=0)
        self._running: dict[str, Attempt] = {}
        self._futures: dict[str, Future[None]] = {}
        self._ended: SimpleQueue[str] = SimpleQueue()
        self._losses: Counter[Cell] = Counter()
        self._faults = 0
        self.obstacle = ""
        self.remaining = len(self.queue)

    def run(self) -> None:
        """Raises KeyboardInterrupt, or a worker's error, only once every run has stopped and been saved."""
        try:
            while self._submit_all():
                self._collect()
            self.obstacle = self.obstacle or (OUT_OF_MONEY if self.queue else "")
        except OSError as error:
            self.obstacle = f"A file could not be read or written ({error})."
        finally:
            self._store.halt()
            self._stop_workers()

    def spent_usd(self) -> float:
        """With what the runs in flight have logged. Another thread may ask."""
        settled = self.budget.spent.usd or 0
        running = filter(None, map(self._store.attempt, list(self._running)))
        return settled + sum(attempt.spent_usd for attempt in running)

    def _submit_all(self) -> bool:
        """Whether any run is now in flight."""
        room = MOST_IN_FLIGHT if self._executor else 1
        while self.queue and len(self._running) < room and not self.obstacle:
            share = self.budget.offer([attempt.share for attempt in self._running.values()])
            if share is None:
                break
            self._submit(self.queue.popleft(), share)
        return bool(self._running)

    def _submit(self, cell: Cell, share: Money) -> None:
        self._numbers[cell] = self._numbers.get(cell, 0) + 1
        self._order += 1
        attempt = Attempt(
            format=FORMAT, cell=cell, number=self._numbers[cell], order=self._order, share=share
        )
        name = attempt.name
        self._running[name] = attempt
        self._store.reserve(attempt)
        future: Future[None] = Future()
        if self._executor is None:
            work(self._spec_for(attempt))
            future.set_result(None)
        else:
            try:
                future = self._executor.submit(work, self._spec_for(attempt))
            except BrokenExecutor as error:
                future.set_exception(error)
        self._futures[name] = future
        future.add_done_callback(lambda _: self._ended.put(name))

    def _collect(self) -> None:
        self._store.heartbeat()
        try:
            name = self._ended.get(timeout=0.2)  # an endless wait cannot be interrupted on Windows
        except Empty:
            return
        future, planned = self._futures[name], self._running[name]
        error = CancelledError() if future.cancelled() else future.exception()
        attempt = self._settle(name)
        if isinstance(error, BrokenExecutor | CancelledError):
            self.obstacle = f"The executor stopped working ({type(error).__name__})."
        elif isinstance(error, KeyboardInterrupt) or (self._store.halted and not self.obstacle):
            raise KeyboardInterrupt
        elif isinstance(error, OSError) or (attempt is None and isinstance(error, LabError)):
            raise error
        elif attempt is None:
            why = f"{type(error).__name__}: {error}"
            raise LabError(f"The run {planned.session} could not start. {why}") from error
        if attempt:
            self._react_to(attempt)

    def _settle(self, name: str) -> Attempt | None:
        self._store.release(self._running[name])
        if attempt := self._store.attempt(name):
            self.budget.charge(attempt)
            self.attempts.append(attempt)
        del self._running[name]
        self._futures.pop(name, None)
        return attempt

    def _react_to(self, attempt: Attempt) -> None:
        self.remaining -= attempt.is_final(self._design.share)
        is_fault = attempt.status == "fault" or (attempt.never_began and self._design.basis == "measured")
        self._faults = self._faults + 1 if is_fault else 0
        if self._faults >= MOST_FAULTS:
            self.obstacle = (
                f"It stopped after {MOST_FAULTS} runs in a row could not be made. {attempt.reason}"
            )
        elif attempt.status == "budget" and self._design.share.exceeds(attempt.share):
            self.obstacle = OUT_OF_MONEY
        elif attempt.status == "lost":
            self._losses[attempt.cell] += 1
            if self._losses[attempt.cell] < MOST_LOSSES:
                self.queue.appendleft(attempt.cell)

    def _stop_workers(self) -> None:
        """Wait for the workers to save their stopped runs. What is unsaved after that counts as lost."""
        for attempt in self._running.values():
            self._store.release(attempt)
        deadline = time.monotonic() + STOP_SECONDS
        for name in list(self._running):
            future = self._futures.get(name)
            while future and not future.done() and self._is_unsaved(name) and time.monotonic() < deadline:
                time.sleep(0.02)
            self._settle(name)
            if future:
                future.cancel()

    def _is_unsaved(self, name: str) -> bool:
        attempt = self._store.attempt(name)
        return attempt is not None and attempt.status == "lost"


@contextmanager
def progress_bar(design: Design, dispatcher: Dispatcher, *, wanted: bool) -> Iterator[None]:
    """Shown in a terminal or a notebook, and never written to a log."""
    if not (wanted and is_watched()):
        yield
        return
    from tqdm import tqdm

    limit = "" if design.budget.usd is None else f" of {format_usd(design.budget.usd)}"
    kind = "spent" if design.basis == "measured" else "emulated"
    runs, ended = len(design.cells()), threading.Event()

    def draw() -> None:
        bar.n = runs - dispatcher.remaining
        bar.set_description_str(f"{format_usd(dispatcher.spent_usd())}{limit} {kind}")

    def redraw() -> None:
        draw()
        while not ended.wait(REDRAW_SECONDS):
            draw()

    layout, stream = "{desc} |{bar}| {n}/{total} runs, {elapsed}", progress_stream()
    is_kept = stream is not sys.stderr  # a saved notebook shows how it ended
    with tqdm(total=runs, bar_format=layout, leave=is_kept, file=stream, ncols=80) as bar:
        drawing = threading.Thread(target=redraw, daemon=True)
        drawing.start()
        try:
            yield
        finally:
            ended.set()
            drawing.join()
            draw()
