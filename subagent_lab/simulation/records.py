"""The records that the kernel reads and writes.

Sizes of work are in units of the catalog's reference tokenizer. A model's `scale` turns them into its tokens.
"""

from typing import Any, NamedTuple

import numpy as np

from ..catalog import Rates
from ..ledger.table import Array as Array

TURN, COMPACTION, KEEP_ALIVE = range(3)
PURPOSES = ("turn", "compaction", "keep_alive")
FEASIBLE, OVERFLOW, NO_ROOM = range(3)
AS_RECORDED = -1
NONE = -1  # in place of an index or a size
REMEMBERED_PREFIXES = 64
SUMMARY_TOKENS_PER_SECOND = 60


def _record(*others: Any, numbers: str, indexes: str = "", places: str = "", flags: str = "") -> Any:
    """`places` are indexes that are never NONE, which spares the kernel a test at each use."""
    kinds = {"f8": numbers, "i4": indexes, "u4": places, "?": flags}
    fields = [(name, kind) for kind, names in kinds.items() for name in names.split()]
    return np.dtype([*others, *fields], align=True)


# One request, as in `tables.STEPS`. `source` is its row there.
STEP = _record(
    numbers="growth output unlogged_output uncached gap seconds keeps prompt drift warm grace ttl",
    places="thread seat compaction source",
    flags="opens closes waits logged breaks restarts",
)
# A conversation: what `tables.THREADS` says of it, then its state. `unit` is one of its recorded tokens.
# `cached` tokens can be read until `expires`, and `earlier` is the cache entry before that one.
CHAT = _record(
    numbers="unit system base unshared recorded_window own_window "
    "context cached earlier ttl expires sent answered warm_since readable system_ttl "
    "clock started window trigger rework",
    indexes="parent join system_key sibling_key requests slot",
    places="model",
    flags="is_main is_fork siblings_wait read_earlier",
)
SESSION = _record(
    numbers="instruction concurrency",
    places="first_step end_step",
    flags="only_main keep_alive summarises_aside summary_call_writes caps_subagent_window",
)
RECORDED_COMPACTION = _record(
    numbers="before after summary seconds added unread written", flags="manual logged"
)
# A model at one set of prices. Two with the same `cache` read each other's entries.
MODEL = _record(
    ("rates", "f8", len(Rates._fields)),
    numbers="scale min_cache context",
    places="index cache",
    flags="unpriced recorded",
)
# A policy and its assumptions. Windows, TTLs, concurrency and keep-alive may be AS_RECORDED.
# The last two flags compare it with the plan before it.
PLAN = _record(
    numbers="main_window subagent_window reserve main_ttl subagent_ttl concurrency keep_alive "
    "summary kept rework",
    flags="forks_renew_parent only_widens same_for_main",
)
# A prefix that other conversations can read. Its writer was sent at `since`, and answered from `readable`.
PREFIX = _record(numbers="tokens since readable until ttl", indexes="key", places="cache")
SUMS = (
    *(
        "input_usd",
        "cache_write_usd",
        "cache_read_usd",
        "output_usd",
        "unlogged_usd",
        "seconds",
        "agent_seconds",
    ),
    *("tokens", "requests", "unpriced_requests", "unpriced_turns", "compactions"),
)
FAILURE = ("failure", "failed_step", "failed_model", "failed_tokens", "failed_limit")
BILL = _record(
    numbers=" ".join([*SUMS, *FAILURE, "peak_context_tokens"]),
    indexes="rows prefixes doubts slots",
    flags="filled_window",
)
ROW = _record(
    numbers="time seconds ttl uncached write_5m write_1h read output unlogged_output",
    places="step thread model purpose",
    flags="hit",
)
# The ledger's names for the counts of a ROW.
USAGE = {
    "input_tokens": "uncached",
    "cache_write_5m_tokens": "write_5m",
    "cache_write_1h_tokens": "write_1h",
    "cache_read_tokens": "read",
    "output_tokens": "output",
}


class Work(NamedTuple):
    """A workload arranged for one strategy. The kernel only reads it."""

    steps: Array
    sessions: Array
    compactions: Array


class Scratch(NamedTuple):
    """What the kernel writes as it goes. Each worker has its own."""

    chats: Array
    prefixes: Array
    reports: Array  # by step: when the last report that it waits for is ready
    slots: Array  # when each place for a subagent comes free
    bills: Array  # the session's bill, and a blank one
    rows: Array  # a row a request, as far as there is room


class Replay(NamedTuple):
    """One session under one plan. `seats` holds the model that takes each seat."""

    work: Work
    scratch: Scratch
    models: Array
    session: Any
    plan: Any
    seats: Array
    bill: Any
