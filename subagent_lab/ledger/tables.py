"""A ledger's tables, each worked out once, when it is first needed."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..catalog import Catalog
from ..catalog.frames import cost_of_missing
from ..errors import LabError
from . import totals
from .agent_index import AgentIndex, RequestSequence
from .arrays import Array, Columns, FrameData, conform, editable, release_memory, text
from .columns import RECORDED, TOKENS
from .context import Context
from .misses import find_misses
from .profile import Profile
from .projects import project_labels
from .triggers import find_triggers

RecordedFrames = Mapping[str, FrameData | Callable[[], FrameData]]

_PRICED_BY = (
    "model",
    "time",
    "prices_on",
    "speed",
    "geo",
    "service_tier",
    "refusal",
    "web_searches",
    *TOKENS,
)


class LedgerTables:
    def __init__(self, recorded: RecordedFrames, catalog: Catalog) -> None:
        self.catalog = catalog
        # A selection records its misses, since the requests that explain them may be left out.
        self.recorded_names = (*RECORDED, "misses") if "misses" in recorded else RECORDED
        self._pending = dict(recorded)
        self._recorded: dict[str, Columns] = {}
        self._originals: dict[str, pd.DataFrame] = {}

    def editable(self, name: str, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """A frame of these tables' arrays, whose edits cannot reach them.

        Pandas copies on write only while the original frame lives. So it is kept here, since a selection can
        use these tables long after their own ledger is gone.
        """
        if name not in self._originals:
            self._originals.setdefault(name, make())
        return editable(self._originals[name])

    def recorded(self, name: str) -> Columns:
        if name not in self._recorded:
            source = self._pending.get(name) if name in self.recorded_names else self.misses_with_triggers
            if name in self._recorded:  # another thread got there first, and has dropped the source
                return self._recorded[name]
            self._recorded[name] = conform(name, source() if callable(source) else source)
            self._pending.pop(name, None)
        return self._recorded[name]

    @cached_property
    def requests(self) -> Columns:
        return totals.price_requests(self.recorded("requests"), self.recorded("sessions"), self.catalog)

    @cached_property
    def agent_index(self) -> AgentIndex:
        return AgentIndex(self.requests, self.recorded("agents"))

    @cached_property
    def sequence(self) -> RequestSequence:
        return RequestSequence(self.agent_index, self.recorded("compactions"))

    @cached_property
    def agents(self) -> Columns:
        """In the order of the agent index."""
        return totals.agent_totals(self.recorded("agents"), self.agent_index)

    @cached_property
    def sessions(self) -> Columns:
        return totals.session_totals(self.recorded("sessions"), self.agents, self.agent_index)

    @cached_property
    def compactions(self) -> Columns:
        return totals.compaction_costs(self.recorded("compactions"), self.agent_index)

    @property
    def retries(self) -> Columns:
        return self.recorded("retries")

    @cached_property
    def prompts(self) -> Columns:
        return totals.prompt_totals(self.recorded("prompts"), self.requests)

    @property
    def inputs(self) -> Columns:
        return self.recorded("inputs")

    @cached_property
    def unlogged(self) -> Columns:
        return totals.price_unlogged(self.recorded("unlogged"), self.agent_index, self.catalog)

    @cached_property
    def misses(self) -> Columns:
        """With the column `request`, the row in `requests` of each."""
        misses = self._find_misses()
        missed = self.requests.select(*_PRICED_BY).take(misses["request"])
        return misses.assign(
            model=missed["model"], lost_usd=cost_of_missing(missed, misses["tokens"], self.catalog)
        )

    def _find_misses(self) -> Columns:
        if "misses" not in self.recorded_names:
            return find_misses(
                self.sequence, self.agent_index, self.agents, self.recorded("sessions"), self.catalog
            )
        request = self.agent_index.request_near(self.recorded("misses"))
        return self.recorded("misses").assign(request=request).take(request >= 0)

    @cached_property
    def misses_with_triggers(self) -> Columns:
        """Apart from `misses`, since this is slower."""
        if "misses" in self.recorded_names:
            return self.misses
        frames = {name: self.recorded(name) for name in ("inputs", "retries", "prompts")}
        try:
            frames["tools"] = self.recorded("tools")
        except LabError:  # loaded with tools=False
            frames["tools"] = conform("tools", None)
        return self.misses.assign(trigger=find_triggers(self.misses, self.sequence, self.agent_index, frames))

    @cached_property
    def context(self) -> Context:
        frames = {name: self.recorded(name) for name in ("tools", "prompts", "inputs", "compactions")}
        context = Context(self.sequence, self.agent_index, self.agents, frames)
        release_memory()
        return context

    @cached_property
    def profile(self) -> Profile:
        return Profile(self.context, self.misses, np.ones(self.requests.size, bool))

    @cached_property
    def tools(self) -> Columns:
        tools = self.recorded("tools")
        return tools.assign(**self.profile.of_results(tools.size))

    @cached_property
    def projects(self) -> dict[str, str]:
        """What each working folder is grouped and selected as."""
        frames = self.whole.recorded("requests"), self.whole.recorded("sessions")
        return project_labels(folder for rows in frames for folder in rows["project"].unique().tolist())

    def project_of(self, folders: Array) -> Array:
        codes, distinct = folders.factorize()
        return text([self.projects.get(folder, folder) for folder in distinct.tolist()])[codes]

    @property
    def whole(self) -> "LedgerTables":
        """The tables that these were selected from, or else these."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return LedgerTables, ({name: self.recorded(name) for name in self.recorded_names}, self.catalog)
