"""Whether a progress bar has anyone to show itself to."""

import sys


def is_watched() -> bool:
    """True in a terminal or a notebook, and false where standard error is a log or a pipe."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
