"""One budget for a whole experiment, handed out in shares."""

import math
from collections.abc import Iterable
from typing import Any

from .attempt import Attempt, Money


def default_share(budget: Money, runs: int) -> Money:
    """Well above an even split, since runs vary, and well below the whole, since a lost share stays spent."""
    part = 1 / math.sqrt(runs)
    return Money(budget.usd and budget.usd * part, budget.tokens and math.ceil(budget.tokens * part))


def total(amounts: Iterable[Money]) -> Money:
    parts = list(amounts)
    return Money(math.fsum(part.usd or 0 for part in parts), sum(part.tokens or 0 for part in parts))


class Budget:
    def __init__(self, limit: Money, share: Money, earlier: Iterable[Attempt]) -> None:
        self._limit = limit
        self._share = share
        self.spent = total(attempt.charged for attempt in earlier)

    def charge(self, attempt: Attempt) -> None:
        self.spent = total([self.spent, attempt.charged])

    def offer(self, reserved: list[Money]) -> Money | None:
        """The next run's share. It is less than a whole one only when no other run can give any back."""
        used = total([self.spent, *reserved])
        share = Money(*map(_within, self._share, self._limit, used))
        is_empty = any(amount is not None and amount <= 1e-12 for amount in share)
        return None if is_empty or (reserved and self._share.exceeds(share)) else share


def _within(share: Any, limit: Any, used: Any) -> Any:
    return share if limit is None else min(share, limit - used)
