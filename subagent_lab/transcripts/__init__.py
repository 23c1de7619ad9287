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

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from .archiving import Archived, archive
    from .loading import load

__all__ = ["Archived", "archive", "load"]

__getattr__, _ = on_first_use(__name__, {"archiving": "Archived archive", "loading": "load"})
