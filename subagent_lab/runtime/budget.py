"""One budget for a whole run. The most that a request can cost is set aside before it is sent."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ..catalog import Rates, Usage
from ..text.words import format_usd
from .errors import OverBudgetError

SMALLEST_REPLY = 1024  # near the end of the budget, `max_tokens` shrinks no further than this
FEWEST_SHARES = 3  # even a lone request leaves room for others, and for itself should its stream be lost


class UnaffordableError(Exception):
    """A reply has begun at higher rates than were reserved for, and must be dropped at once."""


class ReplyLimits(NamedTuple):
    """Three values for `max_tokens`."""

    least: int  # with less than this left, the run is over budget
    wanted: int  # the request waits for others to end, rather than take less
    most: int


class Quote(NamedTuple):
    """The rates that a request is expected to pay, and the highest that it might, if that is still open."""

    rates: Rates | None
    highest: Rates | None = None


@dataclass(eq=False)
class Reservation:
    usage: Usage
    usd: float
    is_provisional: bool  # nobody knows yet which model answers, so no other request may start

    @property
    def max_tokens(self) -> int:
        return int(self.usage.output_tokens)

    @property
    def tokens(self) -> int:
        return int(sum(self.usage))


class Budget:
    """`usd` limits the priced requests, and `tokens` the prompts and output of all requests."""

    def __init__(self, usd: float | None, tokens: int | None) -> None:
        self.usd, self.tokens = usd, tokens
        self.used_usd, self.used_tokens = 0.0, 0  # with what cut streams may have cost
        self.made_wait = False
        self._held: list[Reservation] = []
        self._changed = asyncio.Event()
        self._callers = 0
        self._lost_replies = 0

    @contextmanager
    def share(self) -> Iterator[None]:
        """Counts the caller among those who share what is left, from before its request has to wait."""
        self._callers += 1
        try:
            yield
        finally:
            self._callers -= 1

    async def reserve(self, prompt: Usage, limits: ReplyLimits, quote: Callable[[], Quote]) -> Reservation:
        """The reply gets an equal share of what is left, within `limits`. A wait may change the quote."""
        if self.usd is not None or self.tokens is not None:
            await asyncio.sleep(0)  # so that agents which start together are all counted
        while True:
            if not any(held.is_provisional for held in self._held):
                rates, highest = quote()
                affordable = self._affordable_output(prompt, rates, self._held)
                if affordable >= limits.wanted or not self._held:
                    break
                self.made_wait = True
            self._changed.clear()
            await self._changed.wait()
        if affordable < limits.least:
            raise OverBudgetError(self._shortfall(prompt._replace(output_tokens=limits.least), rates))
        # A lost reply uses up its whole reservation, so each one makes later reservations smaller.
        shares = max(FEWEST_SHARES, self._callers) * 4 ** min(self._lost_replies, 10)
        share = self._affordable_output(prompt, rates, [], self._callers) / shares
        output = min(limits.most, affordable, max(limits.wanted, share))
        is_provisional = self.usd is not None and highest is not None
        if is_provisional:  # with less than is wanted, ordinary replies would be cut and paid for twice
            output = min(output, max(limits.wanted, self._affordable_output(prompt, highest, self._held)))
        usage = prompt._replace(output_tokens=int(output))
        self._held.append(Reservation(usage, rates.cost(usage) if rates else 0.0, is_provisional))
        return self._held[-1]

    def confirm(self, reservation: Reservation, rates: Rates | None) -> None:
        """The response has begun, and has shown its rates. Raises if the rest of it cannot be paid for."""
        reservation.is_provisional = False
        self._changed.set()
        if rates is None or (usd := rates.cost(reservation.usage)) <= reservation.usd:
            return
        reservation.usd = usd
        if self.usd is not None and self.used_usd + sum(held.usd for held in self._held) > self.usd:
            # The server writes on until it sees the connection close.
            written = min(reservation.max_tokens, SMALLEST_REPLY)
            reservation.usd = rates.cost(reservation.usage._replace(output_tokens=written))
            raise UnaffordableError

    def settle(self, reservation: Reservation, usd: float, tokens: int) -> None:
        self._held.remove(reservation)
        self.used_usd += usd
        self.used_tokens += tokens
        self._changed.set()

    def forfeit(self, reservation: Reservation) -> None:
        """What a cut, dropped or uncounted request cost is unknown, so its whole reservation stays spent."""
        self._lost_replies += 1
        self.settle(reservation, reservation.usd, reservation.tokens)

    def _affordable_output(
        self, prompt: Usage, rates: Rates | None, held: list[Reservation], prompts: int = 1
    ) -> float:
        """Output tokens that can be paid for after `held` and so many such prompts. It may be negative."""
        most = math.inf
        if self.tokens is not None:
            most = self.tokens - self.used_tokens - sum(one.tokens for one in held) - prompts * sum(prompt)
        if self.usd is not None and rates:
            left = self.usd - self.used_usd - sum(one.usd for one in held) - prompts * rates.cost(prompt)
            each = rates.parts(prompt._replace(output_tokens=1))[3]
            most = min(most, left / each if each else math.copysign(math.inf, left))
        return most

    def _shortfall(self, least: Usage, rates: Rates | None) -> str:
        if self.tokens is not None and self.used_tokens + sum(least) > self.tokens:
            limit, left = f"{self.tokens:,} tokens", f"{self.tokens - self.used_tokens:,}"
            needed, option = f"{sum(least):,}", "budget_tokens (--budget-tokens)"
        else:
            assert self.usd is not None and rates
            limit, left = format_usd(self.usd), format_usd(max(0, self.usd - self.used_usd))
            needed, option = format_usd(rates.cost(least)), "budget_usd (--budget-usd)"
        shortfall = f"The budget of {limit} has {left} left, and the next request could take {needed}."
        return f"{shortfall} Raise {option}."
