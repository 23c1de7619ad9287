"""The errors that a user can act on. The command line prints each as one line."""

from collections.abc import Iterable
from typing import Any, ClassVar


class LabError(ValueError):
    """Bad input or a refused request. The message names the cause and, where it can, the fix."""


class NoHistoryError(LabError):
    """No history is where it was looked for."""


class LabWarning(UserWarning):
    """Something was read or done in another way than it was written."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or a kernel interrupt, raised once spending has stopped, so that a caller's loop stops too.

    `result` is the run or comparison so far. A notebook that did not catch it finds it in `Interrupted.last`.
    """

    last: ClassVar[Any] = None

    def __init__(self, result: Any) -> None:
        super().__init__("Spending has stopped. The ledger so far is in subagent_lab.Interrupted.last.ledger")
        self.result = Interrupted.last = result

    @property
    def ledger(self) -> Any:
        return self.result.ledger


def unknown(what: str, value: object, choices: Iterable[str]) -> LabError:
    """An error for a name that is not among `choices`, with the nearest one as a hint."""
    from difflib import get_close_matches  # slow to import

    names = list(choices)
    close = get_close_matches(str(value)[:100].lower(), names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
    return LabError(f"Unknown {what} {str(value)[:100]!r}. {hint}")
