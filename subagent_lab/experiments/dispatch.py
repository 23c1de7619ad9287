"""Handing runs out, to an executor or to this thread, for as long as the budget lasts."""

import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from queue import Empty, SimpleQueue

from ..errors import LabError
from .attempt import Attempt, Cell, Money
from .budget import Budget
from .design import Design
from .store import Store
from .worker import STOP_SECONDS, Job, work

MOST_IN_FLIGHT = 256
MOST_LOSSES = 2  # of one run in one sitting: it may be what kills its worker
MOST_FALSE_STARTS = 3  # in a row, on a live client: the key or the network is surely wrong

OUT_OF_MONEY = "The budget ran out."


class Dispatcher:
    def __init__(
        self,
        design: Design,
        store: Store,
        executor: Executor | None,
        job_for: Callable[[Attempt], Job],
    ) -> None:
        self._design, self._store, self._executor, self._job_for = design, store, executor, job_for
        self.attempts = store.attempts()
        self.budget = Budget(design.budget, design.share, self.attempts)
        self.queue = deque(design.unfinished(self.attempts))
        self._numbers = {attempt.cell: attempt.number for attempt in self.attempts}
        self._order = max((attempt.order for attempt in self.attempts), default=0)
        self._flying: dict[str, Attempt] = {}
        self._futures: dict[str, Future[None]] = {}
        self._landed: SimpleQueue[str] = SimpleQueue()
        self._losses: Counter[Cell] = Counter()
        self._false_starts = 0
        self.obstacle = ""
        self.remaining = len(self.queue)

    def run(self) -> None:
        """Raises KeyboardInterrupt, or a worker's error, only once every run has stopped and been saved."""
        try:
            while self._submit_all():
                self._land()
            self.obstacle = self.obstacle or (OUT_OF_MONEY if self.queue else "")
        finally:
            self._store.halt()
            self._recall()

    def spent_usd(self) -> float:
        """With what the runs in flight have logged. Another thread may ask."""
        settled = self.budget.spent.usd or 0
        flying = filter(None, map(self._store.attempt, list(self._flying)))
        return settled + sum(attempt.spent_usd for attempt in flying)

    def _submit_all(self) -> bool:
        """Whether any run is now in flight."""
        room = MOST_IN_FLIGHT if self._executor else 1
        while self.queue and len(self._flying) < room and not self.obstacle:
            share = self.budget.offer([attempt.share for attempt in self._flying.values()])
            if share is None:
                break
            self._submit(self.queue.popleft(), share)
        return bool(self._flying)

    def _submit(self, cell: Cell, share: Money) -> None:
        self._numbers[cell] = self._numbers.get(cell, 0) + 1
        self._order += 1
        attempt = Attempt(cell=cell, number=self._numbers[cell], order=self._order, share=share)
        name = attempt.name
        self._flying[name] = attempt
        self._store.reserve(attempt)
        future: Future[None] = Future()
        if self._executor is None:
            work(self._job_for(attempt))
            future.set_result(None)
        else:
            try:
                future = self._executor.submit(work, self._job_for(attempt))
            except BrokenExecutor as error:
                future.set_exception(error)
        self._futures[name] = future
        future.add_done_callback(lambda _: self._landed.put(name))

    def _land(self) -> None:
        try:
            name = self._landed.get(timeout=0.2)  # an endless wait cannot be interrupted on Windows
        except Empty:
            return
        future, planned = self._futures[name], self._flying[name]
        error = CancelledError() if future.cancelled() else future.exception()
        attempt = self._settle(name)
        if isinstance(error, KeyboardInterrupt) or self._store.halted:
            raise KeyboardInterrupt
        if isinstance(error, BrokenExecutor | CancelledError):
            self.obstacle = f"The executor stopped working ({type(error).__name__})."
        elif attempt is None and isinstance(error, LabError):
            raise error
        elif attempt is None:
            why = f"{type(error).__name__}: {error}"
            raise LabError(f"The run {planned.session} could not start. {why}") from error
        if attempt:
            self._follow(attempt)

    def _settle(self, name: str) -> Attempt | None:
        self._store.release(self._flying[name])
        if attempt := self._store.attempt(name):
            self.budget.charge(attempt)
            self.attempts.append(attempt)
        del self._flying[name]
        self._futures.pop(name, None)
        return attempt

    def _follow(self, attempt: Attempt) -> None:
        self.remaining -= attempt.is_final(self._design.share)
        self._false_starts = self._false_starts + 1 if attempt.never_began else 0
        if self._design.basis == "measured" and self._false_starts >= MOST_FALSE_STARTS:
            self.obstacle = f"{MOST_FALSE_STARTS} runs in a row got no reply. {attempt.reason}"
        elif attempt.status == "budget" and self._design.share.exceeds(attempt.share):
            self.obstacle = OUT_OF_MONEY
        elif attempt.status == "lost":
            self._losses[attempt.cell] += 1
            if self._losses[attempt.cell] < MOST_LOSSES:
                self.queue.appendleft(attempt.cell)

    def _recall(self) -> None:
        """Wait for the workers to save their stopped runs. What is still out after that counts as lost."""
        for attempt in self._flying.values():
            self._store.release(attempt)
        deadline = time.monotonic() + STOP_SECONDS
        for name in list(self._flying):
            future = self._futures.get(name)
            while future and not future.done() and self._is_out(name) and time.monotonic() < deadline:
                time.sleep(0.02)
            self._settle(name)
            if future:
                future.cancel()

    def _is_out(self, name: str) -> bool:
        attempt = self._store.attempt(name)
        return attempt is not None and attempt.status == "lost"
