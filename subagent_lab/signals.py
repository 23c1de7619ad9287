"""Catching the signals that would end the process at once, so that what was paid for can be saved first."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGBREAK")
_ENDING = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def handle_signals(handler: Callable[[int], object]) -> AbstractContextManager[None]:
    """Call `handler` with the number of any such signal.

    A signal that is ignored, as under `nohup`, or that has a handler already is left alone.
    """
    return _replace_handlers(lambda present: present in (signal.SIG_DFL, signal.default_int_handler), handler)


@contextmanager
def postpone_signals() -> Iterator[None]:
    """The handlers of these signals are called only when the block has ended."""
    received: list[int] = []
    try:
        with _replace_handlers(callable, received.append):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


@contextmanager
def _replace_handlers(
    is_replaced: Callable[[object], bool], handler: Callable[[int], object]
) -> Iterator[None]:
    """Outside the main thread Python cannot set a handler, so nothing changes there."""
    is_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda received, _: handler(received))
        for number in _ENDING
        if is_main and is_replaced(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, before in previous.items():
            signal.signal(number, before)


def as_interrupt() -> AbstractContextManager[None]:
    """Raise KeyboardInterrupt on the first such signal. After that, only Ctrl-C cuts the saving short."""
    received: list[int] = []

    def interrupt(number: int) -> None:
        received.append(number)
        if len(received) == 1 or number == signal.SIGINT:
            raise KeyboardInterrupt

    return handle_signals(interrupt)
