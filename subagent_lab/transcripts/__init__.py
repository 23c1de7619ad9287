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

from ..lazy import on_first_use

__getattr__, __dir__, __all__ = on_first_use(__name__, __file__)
