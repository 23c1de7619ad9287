"""Work in the background on which only the newest call of `ask` counts."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ...garbage import pause_collection

REST_SECONDS = 0.2


class Superseded(BaseException):
    """Ends thorough work after a newer call. It is no error, so `except Exception` lets it through."""


class Debouncer:
    """After any number of `ask`s, `quick` runs once more; `thorough` follows if no other comes for a moment.

    Thorough work has a thread of its own, so the next quick work never waits for it. It calls `check` now
    and then, and shows its results under `if_newest`. The threads exist only while there is work.
    """

    def __init__(self, quick: Callable[[], None], thorough: Callable[[], None]) -> None:
        self._quick, self._thorough = quick, thorough
        self._changed, self._one_thorough = threading.Condition(), threading.Lock()
        self._asked = self._shown = self._begun = self._finished = 0  # numbers of calls
        self._is_busy = False
        self._waiters = 0

    def ask(self) -> None:
        with self._changed:
            self._asked += 1
            self._changed.notify_all()
            if not self._is_busy:
                self._is_busy = True
                threading.Thread(target=self._work, name="subagent-lab-explorer", daemon=True).start()

    def wait(self, *, thorough: bool = True) -> None:
        with self._changed:
            self._waiters += thorough
            self._changed.notify_all()
            try:
                self._changed.wait_for(lambda: (self._finished if thorough else self._shown) == self._asked)
            finally:
                self._waiters -= thorough

    def check(self) -> None:
        if self._begun != self._asked:
            raise Superseded

    @contextmanager
    def if_newest(self) -> Iterator[None]:
        with self._changed:
            self.check()
            yield

    def _work(self) -> None:
        number = self._work_quickly()
        with self._one_thorough, suppress(Superseded):
            self._begun = number
            try:
                self.check()
                self._thorough()
            finally:
                with self._changed:
                    self._finished = max(self._finished, number)
                    self._changed.notify_all()

    def _work_quickly(self) -> int:
        """Until the calls rest. The next one then starts another thread."""
        while True:
            number = self._asked
            # A full garbage collection of a notebook's kernel takes longer than a move may.
            with pause_collection():
                self._quick()
            with self._changed:
                self._shown = number
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._asked != self._shown or self._waiters, REST_SECONDS)
                if self._asked == number:
                    self._is_busy = False
                    return number
