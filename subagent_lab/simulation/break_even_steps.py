"""How many requests another model can take before a change to it stops paying."""

import math
from collections.abc import Sequence

import numpy as np

from ..policy import Policy
from .assumptions import STEPS_LIMITS
from .dtypes import Array
from .replay import Replayer

MAX_ROUNDS = 8
PRECISION = 0.01  # of the multiple
USUAL_POWER = 1.4  # a bill grows faster than its requests, since they lengthen the context


def break_even_steps(replayer: Replayer, policies: Sequence[Policy], baseline: Policy) -> Array:
    """For each policy, the multiple of the recorded requests at which it costs what `baseline` does.

    It is inf if the policy pays at any multiple that can be assumed, and 0 if it pays at none.
    """
    values = replayer.assumptions.central
    fixed = replayer.total_usd(replayer.bills([baseline], values), values)[0]
    searches = [_SecantSearch() for _ in policies]
    for _ in range(MAX_ROUNDS):
        if not (rows := [n for n, search in enumerate(searches) if not search.is_done]):
            break
        tried = [values._replace(steps=math.exp(searches[n].guess)) for n in rows]
        bills = replayer.bills_at([policies[n] for n in rows], tried)
        costs = np.where(bills["failed_sessions"], np.inf, replayer.total_usd(bills, values))
        for n, cost in zip(rows, costs.tolist(), strict=True):
            searches[n].add(math.log(max(cost, 1e-12) / max(fixed, 1e-12)))
    return np.exp([search.guess for search in searches])


class _SecantSearch:
    """The secant method, kept within the bounds found so far. Multiples and costs are logarithms."""

    def __init__(self) -> None:
        self.guess, self.is_done = 0.0, False
        self._pays, self._loses = -math.inf, math.inf
        self._last: tuple[float, float] | None = None

    def add(self, excess: float) -> None:
        """`excess` is the cost at `guess` over the baseline's."""
        tried, (least, most) = self.guess, map(math.log, STEPS_LIMITS)
        self._pays, self._loses = (tried, self._loses) if excess < 0 else (self._pays, tried)
        if self._pays >= most or self._loses <= least:
            self.guess, self.is_done = math.copysign(math.inf, tried), True
            return
        slope = (excess - self._last[1]) / (tried - self._last[0]) if self._last else USUAL_POWER
        guess = tried - excess / (slope if 1e-3 < slope < math.inf else 1e-3)
        if not self._pays <= guess <= self._loses or math.isinf(guess):
            guess = (max(self._pays, least) + min(self._loses, most)) / 2
        self.guess = min(max(guess, least), most)
        self.is_done = abs(self.guess - tried) < PRECISION and (self._last is not None or excess == 0)
        self.is_done |= self.guess == tried
        self._last = tried, excess


def break_even_words(multiple: float) -> str:
    """A clause such as "pays unless it takes 2.6 times the requests", or "" for NaN."""
    least, most = STEPS_LIMITS
    if math.isnan(multiple):
        return ""
    if multiple > most:
        return f"pays even if it takes {most} times the requests"
    if multiple < least:
        return f"does not pay even if it takes {least} times the requests"
    if multiple > 1:
        return f"pays unless it takes {multiple:.{1 if multiple >= 1.2 else 2}f} times the requests"
    return f"pays only if it takes under {multiple:.2f} times the requests"
