"""The columns of a workload, each with the value that it has when nothing is said.

Sizes are in the tokens of the step's own model. Work is held as delegated, whatever its default strategy.
"""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ledger.arrays import NO_TIME, Columns, text
from ..policy import DEFAULT_WINDOW
from .dtypes import AS_RECORDED, NONE

LARGEST_WINDOW = 1_000_000

# A request. An agent's steps lie together, in order.
STEPS = {
    "slot": 0,  # row in `Workload.slots`
    "growth": 0.0,  # of the prompt since the step before, without any compaction; in a first step, the prompt
    "output": 0.0,
    "unlogged_output": 0.0,
    "uncached": 0.0,
    "ttl": 300.0,
    "gap": 0.0,  # seconds since the response before ended, or since the last report that it waited for
    "seconds": 0.0,
    "restated_tokens": 0.0,  # what a compaction restates at this step, beyond the agent's base
    "ends_turn": False,  # it calls no tool
    "reread": 0.0,  # the part of the growth that the agent's parent had read already
    "only_rereads": False,  # it asks for nothing else
    "inline_reread": 0.0,  # the same two, counting also what earlier siblings had read
    "only_inline_rereads": False,
    "logged": True,
    "writes_unreported": False,  # its log counts what an automatic cache wrote as plain input
    "cache_unknown": False,  # its log does not say what was cached
    "web_searches": 0,
    "user_prompt": 0,  # the ledger's `prompt`
    "branch": "",
    # What the record shows
    "request": NONE,  # its row in the ledger
    "prompt": 0.0,
    "compaction": 0,  # row in COMPACTIONS of one that came just before
    "restarts": False,  # most of the context was dropped, as by a rewind
    # Cache reads that the rules do not explain
    "extra_read_on_hit": 0.0,  # read this much more on a hit
    "forced_miss": False,  # missed although the entry was alive
    "read_on_miss": float(NONE),  # read this much on a miss
    "ttl_overrun": 0.0,  # the entry outlived its TTL by this long
    "read_recorded": False,  # the four above hold its read, so the cache's mean share does not apply
    "warm_opening": 0.0,  # what its agent's first request read from other sessions; 0 on a recorded miss
}

# A main agent or a subtask. A session's agents lie together, parents before their children.
AGENTS = {
    "session": 0,
    "agent": "",
    "role": "",
    "kind": "",  # main, or how it ran: inline, fork, independent or workflow
    "first": 0,
    "end": 0,  # one past its last step
    "parent": NONE,
    "dispatch": NONE,  # the parent's step that hands it out
    "join": NONE,  # the parent's step that first holds its report
    "waits": False,  # that step waits for it
    "idle_turn": NONE,  # a step of the parent that exists only because it ran in the background
    "background": False,
    "movable": False,  # another strategy can be tried on it
    "by_call": True,  # the parent writes its brief in a tool call; else the task hands it out
    "inherits": False,  # it ran on its parent's model
    "prefix_key": 0,  # the same for agents with one system prompt
    "system": 0.0,  # the system prompt and tools, which have a cache entry of their own
    "base": 0.0,  # what a compaction leaves besides the summary and the kept tokens
    "opening_guessed": False,  # it never ran as an independent agent
    "fork_overhead": 0.0,  # what it adds to its parent's prompt as a fork, besides the brief
    "brief": 0.0,
    "given": 0.0,  # input of its own in the first prompt, which it has under every strategy
    "report": 0.0,
    "recalled": 0.0,  # what its parent must read for itself unless it ran inline
    "reread": 0.0,  # what it would have to read as an independent agent, beyond its steps
    "window": float(DEFAULT_WINDOW),  # at the default reserve
    "own_window": math.inf,  # one that its agent file sets
    "context_limit": math.inf,  # the context of a model, if that and no setting made `window` so small
    "set_window": float(AS_RECORDED),  # the setting, which is what holds on another model
}

SESSIONS = {
    "session": "",
    "client": "lab",
    "person": "",
    "project": "",
    "started": NO_TIME,
    "keep_alive": False,
    "concurrency": math.inf,
}

# A recorded compaction. Row 0 stands for none.
COMPACTIONS = {
    "tokenizer": 1.0,
    "manual": False,
    "before": 0.0,
    "after": 0.0,
    "summary": 0.0,
    "unlogged_output": 0.0,
    "seconds": 0.0,  # from the call to the next request
    "request": NONE,  # the call's row in the ledger
    "logged": False,
    "has_usage": False,  # the call is logged, or the ledger estimates it. That gives the next three
    "added": 0.0,  # its prompt less the one before
    "unread": float(NONE),
    "written": 0.0,
    "missed": False,  # by the rules its entry had expired, so what it read does not depend on that
}


class ModelSlot(NamedTuple):
    """What decides the model and prices of a step. `role` is "main" for whoever must use main's model."""

    model: str
    role: str
    follows_main: bool = True
    main_model: str = ""  # what the main agent was on when a subagent started
    speed: str = ""
    geo: str = ""
    tier: str = ""
    priced_on: dt.date | None = None
    own_model: str = ""  # what work that ran on its parent's model gets as an independent agent


def table(columns: Mapping[str, Any], size: int, **given: Any) -> Columns:
    """`size` rows with these columns. A column that is not given has its blank value."""
    return Columns({name: _column(given.get(name, blank), blank, size) for name, blank in columns.items()})


def table_of_rows(columns: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> Columns:
    used = set().union(*rows)
    return table(
        columns, len(rows), **{name: [row.get(name, columns[name]) for row in rows] for name in used}
    )


def as_declared(values: Any, blank: Any) -> Any:
    """A whole column in the type of its blank value. It is copied only if its type changes."""
    if isinstance(blank, str):
        return text(values) if isinstance(values, list | np.ndarray) else values
    return np.asarray(values, np.asarray(blank).dtype)


def _column(values: Any, blank: Any, size: int) -> Any:
    if not isinstance(blank, str):
        return np.full(size, values, np.asarray(blank).dtype)
    return text([values])[np.zeros(size, np.int64)] if isinstance(values, str) else as_declared(values, blank)
