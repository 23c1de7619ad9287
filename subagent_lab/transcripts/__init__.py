"""Claude Code's files as a ledger.

    sources                      find the files
    reading, worker              share them between processes
    lines, records               one file as typed records
    scan, responses, events      those as `rows`, without any text
    facts                        all files' rows as tables; an archive (`store`, `index`) keeps these
    threads, links, requests     who started whom, and each request once
    frames, unlogged, history    the ledger

Worker processes import this package, so it loads pandas only when a ledger is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .archiving import Archived, archive
    from .loading import load

__all__ = ["Archived", "archive", "load"]

_HOMES = {"Archived": "archiving", "archive": "archiving", "load": "loading"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
