"""The records that the kernel reads and writes.

Sizes of work are in units of the catalog's reference tokenizer. A model's `scale` turns them into its tokens.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..catalog import Rates
from ..ledger.arrays import Array as Array
from ..policy import FIELDS

TURN, COMPACTION, KEEP_ALIVE = range(3)
PURPOSES = ("turn", "compaction", "keep_alive")
FEASIBLE, OVERFLOW, NO_ROOM = range(3)
AS_RECORDED = -1
NONE = -1  # in place of an index or a size
NOTHING = 0  # a cache entry that is never written
SUMMARY_TOKENS_PER_SECOND = 60
TOOL_SECONDS = 30  # a longer gap is a pause, which another model neither repeats nor saves
MAX_READ_SHARES = 8


class Input(IntEnum):
    """Bits for what a replay can depend on. If it used none that has changed, its bill is reused."""

    NONE = 0
    ALL = 1  # what every replay uses
    SUBAGENTS = 2  # the fields that only they follow
    WINDOW = 4  # a wider one, which matters only if the context filled the narrower
    SIZES = 8  # ASSUMED_SIZES
    WARM_OPENING = 16
    STEPS = 32
    FORKS_RENEW_PARENT = 64
    UNKNOWN_CACHE = 128


def slot_input(slot: Any) -> Any:
    """The bit for a slot's model, above those of `Input`. Slots that share a bit only lose some reuse."""
    return 256 << slot % 55


def _record(*others: Any, numbers: str, indexes: str = "", places: str = "", flags: str = "") -> Any:
    """`places` are indexes that are never NONE, which spares the kernel a test at each use."""
    kinds = {"f8": numbers, "i4": indexes, "u4": places, "?": flags}
    fields = [(name, kind) for kind, names in kinds.items() for name in names.split()]
    return np.dtype([*others, *fields], align=True)


# One request, as in `workload_columns.STEPS`. `source` is its row there. Once it is answered, its agent
# has handed out `KernelInput.children` up to `handed_out`. A model that needs fewer requests can leave it
# out if it is `optional`.
STEP = _record(
    numbers="growth output unlogged_output uncached gap seconds restated_tokens prompt "
    "extra_read_on_hit read_on_miss ttl_overrun ttl warm_opening",
    places="agent slot compaction source handed_out recorded_model",
    flags="logged forced_miss restarts optional read_recorded writes_unreported cache_unknown",
)
# A conversation: what `workload_columns.AGENTS` says of it. `unit` is one of its recorded tokens.
_AGENT = _record(
    numbers="unit system base unshared recorded_window own_window context_limit set_window usual_growth",
    indexes="index parent join",
    places="first_step end_step first_child system_key sibling_key",
    flags="is_main is_fork siblings_wait",
)
# The same with its state:
#   clock, ready            when its last response ended, and when its wait for reports or for a place did
#   prompt, cached, earlier the cache entry of its last prompt, its tokens, and those of the one before
#   fork_point              the entry of the prompt at which it last forked, or was forked
#   requests                how far back that point lies, or its opening
#   handed_out, launched    how far it has got in `KernelInput.children`; `running` of them have not ended
#   diverged                it has been on a model that would not compact where the record did
#   owed, repeats           requests that another model needs beyond those sent; the next turn is one of them
AGENT_STATE = _record(
    *((name, _AGENT[name]) for name in _AGENT.names),
    numbers="context cached earlier ttl sent clock ready started window trigger rework owed",
    indexes="requests pings running",
    places="step model prompt fork_point handed_out launched",
    flags="read_earlier diverged repeats other_steps",
)
ASSUMED_SIZES = ("summary_tokens", "kept_tokens", "rework_tokens")
SIZES = _record(numbers=" ".join(ASSUMED_SIZES))
SESSION = _record(
    numbers="instruction underestimate concurrency",
    indexes="first_agent end_agent keys",
    flags="keep_alive summarises_aside summary_call_writes caps_subagent_window forks_share_cache",
)
RECORDED_COMPACTION = _record(
    numbers="before after summary unlogged_output seconds added unread written",
    flags="manual has_usage logged missed",
)
# A model at one set of prices. Two with the same `cache` read each other's entries. `identity` is
# its place among the workload's recorded models, or past them.
MODEL = _record(
    ("rates", "f8", len(Rates._fields)),
    ("share_seconds", "f8", MAX_READ_SHARES),
    ("shares", "f8", MAX_READ_SHARES),
    numbers="scale min_cache context lifetime long_lifetime block",
    places="index cache identity",
    flags="unpriced recorded automatic bills_writes",
)
POLICY_NUMBERS = {name: field.to_number for name, field in FIELDS.items() if field.to_number}
# A policy and its assumptions. A field that is not set is AS_RECORDED. `assumed` is its row in
# `AssumedTables`, and `changed` has the inputs in which it differs from the policy before it.
POLICY_ROW = _record(
    ("changed", "i8"),
    numbers=" ".join([*POLICY_NUMBERS, "warm_opening", "unknown_cache", "forks_renew_parent"]),
    places="assumed",
)
# A cached prefix. The response to its writer began at `readable`, and ended at `answered`.
ENTRY = _record(numbers="tokens ttl expires readable answered")
EVENT = _record(numbers="time", places="agent")
DOLLARS = ("input_usd", "cache_write_usd", "cache_read_usd", "output_usd")
COUNTS = ("tokens", "requests", "unpriced_requests", "unpriced_turns", "compactions")
# Recorded steps that another model took, and its turns for them. Sessions that the policy did not fit, those
# of them that needed their own models as well as their own windows, and those that did not fit even so.
OUTCOMES = ("moved_steps", "moved_turns", "unfit_sessions", "unmoved_sessions", "failed_sessions")
SUMS = (*DOLLARS, "unlogged_usd", "seconds", "agent_seconds", *COUNTS, *OUTCOMES)
FAILURE = ("failure", "failed_step", "failed_model", "failed_tokens", "failed_limit")
BILL = _record(
    ("used", "i8"),  # the inputs that the replay depended on
    numbers=" ".join([*SUMS, *FAILURE, "peak_context_tokens"]),
    indexes="rows",
)
ROW = _record(
    numbers="time seconds ttl uncached write_5m write_1h read output unlogged_output",
    places="step agent model purpose",
    flags="hit logged is_extra",
)
# The ledger's names for the counts of a ROW.
USAGE = {
    "input_tokens": "uncached",
    "cache_write_5m_tokens": "write_5m",
    "cache_write_1h_tokens": "write_1h",
    "cache_read_tokens": "read",
    "output_tokens": "output",
}


class KernelInput(NamedTuple):
    """A workload laid out for one strategy. The kernel only reads it."""

    steps: Array  # a conversation's lie together
    children: Array  # agents, by the step that hands them out
    sessions: Array
    compactions: Array


class AssumedTables(NamedTuple):
    """The assumptions that are more than a number. Each has a row for each set of values."""

    sizes: Array  # by session
    step_factors: Array  # by a step's recorded model and the row of the model that takes it


class KernelState(NamedTuple):
    """What the kernel writes as it goes. Each worker has its own."""

    agents: Array
    prompts: Array  # NOTHING, then an entry for each step's prompt
    shared: Array  # entries by key and by a model's `cache`, for one session
    awaited: Array  # by step: how many reports it still waits for
    event_queue: Array
    bills: Array  # the session's bill, a blank one, and that of its first attempt
    policy: Array  # one row: the policy as it is being tried
    extra_step: Array  # one row: a step as another model takes it
    rows: Array  # a row a request, as far as there is room


class Replay(NamedTuple):
    """One session under one policy. `slots` holds each model slot's row in `models`."""

    work: KernelInput
    state: KernelState
    models: Array
    step_factors: Array
    sizes: Any
    session: Any
    policy: Any
    slots: Array
    bill: Any
