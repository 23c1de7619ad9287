"""The data of a workload. Builders return it, and the replay reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..catalog import Catalog
from ..ledger import MAIN
from ..ledger.arrays import Columns
from .assumptions import Assumptions, Range
from .clients import ClientColumn
from .dtypes import Array
from .workload_columns import ModelSlot


@dataclass(frozen=True, eq=False, repr=False)
class WorkloadTables:
    """`workload_columns.py` declares the tables.

    `untouched` holds the requests and estimates that no policy changes, such as side calls. `by_project`
    has the assumptions for which `sessions` holds each project's own values, in columns such as
    `kept_tokens_low`. Those apply until the assumption is given another range.
    """

    steps: Columns
    agents: Columns
    sessions: Columns
    compactions: Columns
    slots: tuple[ModelSlot, ...]
    catalog: Catalog
    assumptions: Assumptions
    untouched: Mapping[str, Columns] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    by_project: Mapping[str, Range] = field(default_factory=dict)
    is_recorded: bool = False  # so its baseline is known, and rests on no assumption
    shares: Array = None  # of each session's dollars, where only a part of the work counts: see `part_of`
    kept_steps: int = 2_000_000  # in `layouts`; beyond this many, the oldest are dropped
    layouts: dict[Any, Any] = field(default_factory=dict, init=False)
    strategies: dict[Any, Any] = field(default_factory=dict, init=False)
    # `Replayer.constant`, by prices
    constants: dict[Any, dict[str, float]] = field(default_factory=dict, init=False)

    @property
    def counted_agents(self) -> Array:
        """Marks the agents whose sessions are replayed."""
        if self.shares is None:
            return np.ones(self.agents.size, bool)
        return self.shares[self.agents["session"]] > 0

    @property
    def subtasks(self) -> Array:
        """Marks the agents on which another strategy can be tried."""
        return self.agents["movable"] & self.counted_agents

    @cached_property
    def roles(self) -> list[str]:
        """The roles of its subtasks, which a policy's maps may name."""
        return sorted(self.agents["role"][self.kinds != MAIN].unique())

    @cached_property
    def kinds(self) -> Array:
        """How each agent runs when no strategy is set."""
        return np.array(self.agents["kind"].tolist())

    @cached_property
    def has_forks(self) -> bool:
        return bool((self.kinds == "fork").any())

    @cached_property
    def models(self) -> Array:
        """The model of each step."""
        return np.array([slot.model for slot in self.slots], object)[self.steps["slot"]]

    @cached_property
    def recorded_models(self) -> list[str]:
        return list(dict.fromkeys(slot.model for slot in self.slots))

    @cached_property
    def tokenizers(self) -> Array:
        """Each slot's tokens for one of the catalog's reference tokenizer."""
        return np.array([getattr(self.catalog.find(slot.model), "tokenizer", 1.0) for slot in self.slots])

    @cached_property
    def idle_assumptions(self) -> set[str]:
        """Those that touch no step, under any policy."""
        columns = {"warm_opening": "warm_opening", "unknown_cache": "cache_unknown"}
        return {name for name, column in columns.items() if not self.steps[column].any()}

    @cached_property
    def clients(self) -> ClientColumn:
        """Each agent's client."""
        return ClientColumn.of(self.sessions["client"]).take(self.agents["session"])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"layouts": {}, "strategies": {}, "constants": {}}
