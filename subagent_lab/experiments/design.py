"""What an experiment compares, as it is saved beside the results."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ..errors import LabError
from .attempt import FORMAT, Attempt, Cell, Money

LAB = "lab"  # the default runner, and that of every store of format 1


class TaskRecord(msgspec.Struct):
    """A task without its text: `fingerprint` has a digest of each part."""

    checked: bool
    fingerprint: dict[str, str]
    assumes: str = ""
    seeded: bool = False


class Design(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    name: str
    basis: str  # "measured" or "emulated"
    runner: str = LAB
    tasks: dict[str, TaskRecord]
    arms: dict[str, dict[str, Any]]
    baseline: str
    repeats: int
    seed: int
    share_cache: bool
    evidence: bool = True  # whether runs that are made now keep their text
    budget: Money
    share: Money  # the most that one run may spend
    price_source: str
    price_table: dict[str, Any]  # what the user laid over the list prices
    prices_on: str | None
    options: dict[str, str]  # a digest of each setting that all runs share
    notes: list[str] = []

    @property
    def unit(self) -> str:
        """What the statistics count as independent. With several tasks, each task's repeats are averaged."""
        return "task" if len(self.tasks) > 1 else "repeat"

    def cells(self) -> list[Cell]:
        """Repeat by repeat, each task's arms in a seeded order, so that drift affects all arms alike."""
        return [
            Cell(task, label, repeat)
            for repeat in range(1, self.repeats + 1)
            for task in self.tasks
            for label in random.Random(f"{self.seed} {task} {repeat}").sample(
                sorted(self.arms), len(self.arms)
            )
        ]

    def results(self, attempts: list[Attempt]) -> dict[Cell, Attempt]:
        """The attempt that stands for each run so far: the last that is final, or else the last."""
        ranked = sorted(attempts, key=lambda attempt: (attempt.is_final(self.share), attempt.order))
        return {attempt.cell: attempt for attempt in ranked}

    def unfinished_cells(self, attempts: list[Attempt]) -> list[Cell]:
        done = {attempt.cell for attempt in attempts if attempt.is_final(self.share)}
        return [cell for cell in self.cells() if cell not in done]

    def require_same(self, new: "Design", folder: Path) -> None:
        """More repeats, another budget or another baseline may follow. Any other change may not."""
        if change := next(self._changes(new), None):
            raise LabError(
                f"{folder} holds results from another experiment: {change}. Undo that, or choose a new store."
            )

    def _changes(self, new: "Design") -> Iterator[str]:
        if self.runner != new.runner:
            yield f"its runner is {self.runner}, not {new.runner}"
        if self.basis != new.basis:
            yield f"its runs are {self.basis}, and these would be {new.basis}"
        for name, how in _differences(dict.fromkeys(self.tasks), dict.fromkeys(new.tasks)):
            yield f"the task {name!r} {how}"
        for name in self.tasks.keys() & new.tasks.keys():
            for part, how in _differences(self.tasks[name].fingerprint, new.tasks[name].fingerprint):
                yield f"the {part} of the task {name!r} {how}"
        for label, how in _differences(self.arms, new.arms):
            yield f"the policy {label!r} {how}"
        ours, theirs = (
            {"seed": one.seed, "share_cache": one.share_cache, "prices_on": one.prices_on, **one.options}
            for one in (self, new)
        )
        for name, how in _differences(ours, theirs):
            yield f"the setting {name} {how}"
        if new.repeats < self.repeats:
            yield f"it has {self.repeats} repeats, not {new.repeats}"


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        *((name, "is gone") for name in old if name not in new),
        *((name, "is new") for name in new if name not in old),
        *((name, "has changed") for name in old if name in new and old[name] != new[name]),
    ]
