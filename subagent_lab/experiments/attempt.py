"""One attempt at one run, as it is saved."""

import hashlib
import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..catalog import Prices, Usage
from ..ledger import Ledger
from ..ledger.arrays import arrow
from ..ledger.columns import RECORDED

FORMAT = 2  # of a store, and of each attempt in it


class Cell(NamedTuple):
    """A place in the grid of tasks, arms and repeats."""

    task: str
    label: str
    repeat: int


class Money(NamedTuple):
    """An amount of budget. As a limit, None means none."""

    usd: float | None = None
    tokens: int | None = None

    def exceeds(self, other: "Money") -> bool:
        """Whether this is a higher limit than `other`, in either unit."""
        return any(
            theirs is not None and (ours is None or ours > theirs * (1 + 1e-9))
            for ours, theirs in zip(self, other, strict=True)
        )


def total(amounts: Iterable[Money]) -> Money:
    parts = list(amounts)
    return Money(math.fsum(part.usd or 0 for part in parts), sum(part.tokens or 0 for part in parts))


class Attempt(msgspec.Struct, kw_only=True):
    """Its status is `lost` until its worker gives another.

    That is a Run's status, `interrupted` if it was stopped from outside, or `fault` if the account, the
    network or the disk failed. Those two and `lost` say nothing about the arm, so the run is made again.
    """

    format: int = 1
    cell: Cell
    number: int
    order: int
    share: Money
    status: str = "lost"
    reason: str = "Its process ended before the run did."
    passed: bool | None = None
    score: float | None = None
    answer: str = ""
    waited: bool = False  # a request was held back until others had settled their part of the share
    spent_usd: float = 0.0  # with the most that any cut request can have cost
    spent_tokens: int = 0
    client_usd: float | None = None  # the total that the client itself gave, if it was the runner
    notes: list[str] = []
    versions: dict[str, str] = {}
    prices: dict[str, Any] = {}  # dollars per million tokens by model id, as they stood for this run
    facts: dict[str, dict[str, list[Any]]] = {}  # the ledger's recorded columns, by frame

    @property
    def name(self) -> str:
        """Names the attempt's files, whatever the task and the arm are called."""
        digest = hashlib.blake2b(msgspec.json.encode(self.cell[:2]), digest_size=6).hexdigest()
        return f"{digest}-{self.cell.repeat}-{self.number}"

    @property
    def session(self) -> str:
        again = f" (attempt {self.number})" if self.number > 1 else ""
        return " / ".join(map(str, self.cell)) + again

    @property
    def charged(self) -> Money:
        """What it takes from the budget. Nobody saw a lost run's last requests, so its share stays spent."""
        held = self.share if self.status == "lost" else Money()
        return Money(max(self.spent_usd, held.usd or 0), max(self.spent_tokens, held.tokens or 0))

    @property
    def never_began(self) -> bool:
        """It failed before anything was billed, so making it again costs nothing more."""
        return self.status == "failed" and "requests" not in self.facts

    def is_final(self, share: Money) -> bool:
        """Whether it stands as its cell's result, now that a run may spend `share`."""
        if self.status == "budget":
            return not share.exceeds(self.share)
        return self.status not in ("lost", "interrupted", "fault") and not self.never_began

    def record(self, ledger: Ledger) -> None:
        for name in RECORDED:
            if (table := ledger.tables.recorded(name)).size:
                self.facts[name] = {column: plain_list(values) for column, values in table.items()}
        if requests := self.facts.get("requests"):
            day = requests["prices_on"][0] or requests["time"][0]
            models = [ledger.catalog.find(name, day) for name in sorted(set(requests["model"]))]
            for model in filter(None, models):
                rates = model.rates()._asdict()
                self.prices[model.id] = {
                    name: rate for name, rate in rates.items() if model.long_prompt or "long" not in name
                }

    def recover(self, requests: list[dict[str, Any]]) -> None:
        """Take in the requests that a lost run had logged."""
        if requests:
            self.facts["requests"] = {name: [row.get(name) for row in requests] for name in requests[0]}
        self.spent_usd = sum(row.get("cost_usd") or 0 for row in requests)
        self.spent_tokens = sum(row.get(name) or 0 for row in requests for name in Usage._fields)


def ledger_of(attempts: Iterable[Attempt], prices: Prices) -> Ledger:
    parts = list(attempts)
    return Ledger({name: partial(_columns_of, parts, name) for name in RECORDED}, prices=prices)


def plain_list(values: Any) -> list[Any]:
    listed: list[Any] = values.tolist() if isinstance(values, np.ndarray) else arrow(values).to_pylist()
    return listed


def _columns_of(attempts: list[Attempt], frame: str) -> dict[str, list[Any]]:
    tables = [attempt.facts[frame] for attempt in attempts if frame in attempt.facts]
    return {
        name: [value for table in tables for value in table.get(name) or [None] * len(table["session"])]
        for name in set().union(*tables)
    }
