"""How the program that holds the conversation behaves, as far as that changes a bill."""

import math
from typing import NamedTuple

from ..policy import MAX_CONCURRENCY


class Client(NamedTuple):
    """Sizes are in tokens."""

    siblings_share: bool  # children that begin alike wait for the first to write what they have in common
    fork_sees_reply: bool  # a fork gets its parent's whole reply, not just its own call
    fork_rules: int  # what a fork is told besides its brief
    report_frame: int  # the wrapping round a report
    instruction: int  # the request for a summary
    drops_last_round: bool  # that request reads the cache only up to the round before the last
    summary_call_writes: bool  # it writes what is new to the cache, as the API's own compaction does
    caps_subagent_window: bool  # a subagent's window is never larger than the session's
    uncached: int  # what follows the last cache breakpoint
    concurrency: float


CLIENTS = {
    "lab": Client(True, True, 95, 20, 80, False, False, False, 3, MAX_CONCURRENCY),
    # Observed on version 2.1.358.
    "claude-code": Client(False, False, 330, 80, 1_400, True, False, True, 3, 64),
    # A program that adds nothing of its own, as the closed forms assume.
    "api": Client(True, True, 0, 0, 0, False, True, False, 0, math.inf),
}
