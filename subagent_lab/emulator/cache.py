"""The prompt cache: what a request reads and writes, and how long entries live.

An entry is written at a breakpoint, for the whole prefix, and can be read once the response has begun. It
lasts from the start of its last use. Where Anthropic's documentation is silent, we assume that a read renews
only the entry that it hits and the request's own breakpoints, that a breakpoint inside what was read is free,
that a one-hour marker does not extend a live five-minute entry, and that nothing is evicted early.
"""

from bisect import bisect_left
from typing import NamedTuple

from ..catalog import Usage
from ..policy import TTL_SECONDS
from .prompt import Prompt

LOOK_BACK = 20  # positions that a breakpoint tests, its own included


class _Entry(NamedTuple):
    expires: float
    ttl: int
    readable_from: float


class PromptCache:
    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._sweep_at = 1024

    def read(self, prompt: Prompt, now: float) -> Usage:
        """The input side of the bill for a request that arrives `now`. The entry read is renewed."""
        breakpoints = _long_enough(prompt)
        hit = max((self._look_back(prompt, block, now) for block in breakpoints), default=-1)
        read = 0
        if hit >= 0:
            read = prompt.tokens[hit]
            self._keep(prompt.keys[hit], 0, now, now)
        hour = max(
            [read, *(prompt.tokens[block] for block, ttl in breakpoints.items() if ttl == TTL_SECONDS["1h"])]
        )
        cached = max([hour, *(prompt.tokens[block] for block in breakpoints)])
        return Usage(prompt.size - cached, cached - hour, hour - read, read)

    def write(self, prompt: Prompt, arrived: float, began: float) -> None:
        """Others can read the entries once the response `began`. Their time runs from when it `arrived`."""
        for block, ttl in _long_enough(prompt).items():
            self._keep(prompt.keys[block], ttl, arrived, began)
        if len(self._entries) > self._sweep_at:
            self._entries = {key: entry for key, entry in self._entries.items() if entry.expires > arrived}
            self._sweep_at = 1024 + 2 * len(self._entries)

    def _look_back(self, prompt: Prompt, breakpoint: int, now: float) -> int:
        first = bisect_left(prompt.positions, prompt.positions[breakpoint] - LOOK_BACK + 1)
        return next(
            (block for block in range(breakpoint, first - 1, -1) if self._readable(prompt.keys[block], now)),
            -1,
        )

    def _readable(self, key: int, now: float) -> bool:
        entry = self._entries.get(key)
        return entry is not None and entry.readable_from <= now < entry.expires

    def _keep(self, key: int, ttl: int, now: float, readable_from: float) -> None:
        """A live entry keeps its own TTL, whatever the marker asks for."""
        if (live := self._entries.get(key)) and live.expires > now:
            expires = max(live.expires, now + live.ttl)
            self._entries[key] = _Entry(expires, live.ttl, min(live.readable_from, readable_from))
        else:
            self._entries[key] = _Entry(now + ttl, ttl, readable_from)


def _long_enough(prompt: Prompt) -> dict[int, int]:
    return {
        block: ttl
        for block, ttl in prompt.breakpoints.items()
        if prompt.tokens[block] >= prompt.model.min_cache
    }
