"""Claude Code's files as a ledger.

sources (find the files) -> reading (in parallel) -> records, scan (one file's rows) -> facts (all rows)
-> threads, requests, events, unlogged (the ledger's frames). An archive stores the facts.

Worker processes import this package, so it loads pandas only when a ledger is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .archiving import archive
    from .loading import load

__all__ = ["archive", "load"]

_HOMES = {"archive": "archiving", "load": "loading"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
