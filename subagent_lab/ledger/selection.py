"""Part of a ledger. What was worked out from a request's neighbours stays what it was in the whole."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import LabError, unknown
from ..text.words import list_of
from .arrays import NO_TIME, Array, Columns, index_in, take_or_blank, text
from .columns import FRAMES
from .days import Period
from .labels import Labels
from .profile import Profile
from .projects import project_name
from .tables import LedgerTables
from .totals import count_by, first_cached_shares, prompt_of

FILTERS = (
    "session",
    "person",
    "project",
    "folder",
    "branch",
    "client",
    "policy",
    "agent",
    "kind",
    "role",
    "model",
    "purpose",
)
Choice = str | Iterable[str] | None


class Selection(LedgerTables):
    def __init__(self, tables: LedgerTables, period: Period | None, filters: Mapping[str, Choice]) -> None:
        self._whole: LedgerTables = tables.whole
        self._outer = tables if isinstance(tables, Selection) else None
        self._period = period
        self._filters = [
            _matches(self._whole, name, choice) for name, choice in filters.items() if choice is not None
        ]
        self._masks: dict[str, Array] = {}
        super().__init__({name: partial(self._select_rows, name) for name in FRAMES}, tables.catalog)

    def _mask(self, frame: str) -> Array:
        if frame not in self._masks:
            labels = Labels(self._whole, frame)
            kept = (
                self._outer._mask(frame) if self._outer else np.ones(self._whole.recorded(frame).size, bool)
            )
            if self._period:
                kept = kept & self._period.holds(labels["time"])
            for name, values in self._filters:
                kept = kept & (index_in(labels[name], values) >= 0)
            self._masks[frame] = kept
        return self._masks[frame]

    def _select_rows(self, name: str) -> Columns:
        if name == "misses":
            return self.misses_with_triggers
        rows = self._whole.recorded(name)
        if name == "agents":
            return self._select_agents(rows)
        if name == "sessions":
            return rows.take(index_in(rows["session"], self.agents["session"]) >= 0)
        if name == "prompts":
            return rows.take(np.isin(np.arange(rows.size), prompt_of(self.requests, rows)))
        return rows.take(self._mask(name))

    def _select_agents(self, agents: Columns) -> Columns:
        """Those that spent something here. One that was cut takes its times from the requests that remain."""
        index, unlogged = self._whole.agent_index, self._whole.recorded("unlogged")
        agent = index.of(agents)
        kept = count_by(index.of_request, index.count, self._mask("requests"))[agent]
        is_cut = kept < count_by(index.of_request, index.count)[agent]
        times = {name: np.where(is_cut, NO_TIME, agents[name]) for name in ("started", "ended")}
        return agents.assign(**times).take(
            (kept > 0) | np.isin(agent, index.of(unlogged)[self._mask("unlogged")])
        )

    @cached_property
    def requests(self) -> Columns:
        return self._whole.requests.take(self._mask("requests"))

    @cached_property
    def agents(self) -> Columns:
        index = self._whole.agent_index
        shares = take_or_blank(first_cached_shares(index), index_in(self.agent_index.keys, index.keys))
        return super().agents.assign(first_cached_share=shares)

    @cached_property
    def unlogged(self) -> Columns:
        return self._whole.unlogged.take(self._mask("unlogged"))

    def _find_misses(self) -> Columns:
        misses, kept = self._whole.misses, self._mask("requests")
        return misses.assign(request=(np.cumsum(kept) - 1)[misses["request"]]).take(kept[misses["request"]])

    @cached_property
    def misses_with_triggers(self) -> Columns:
        whole = self.whole.misses_with_triggers
        return self.misses.assign(trigger=whole["trigger"][self._mask("requests")[whole["request"]]])

    @cached_property
    def profile(self) -> Profile:
        return Profile(self._whole.context, self._whole.misses, self._mask("requests"))

    @cached_property
    def tools(self) -> Columns:
        """Also the earlier results that these requests still carried."""
        tools = self._whole.recorded("tools")
        tools = tools.assign(**self.profile.of_results(tools.size))
        return tools.take(self._mask("tools") | (tools["carried_requests"] > 0))

    @property
    def whole(self) -> LedgerTables:
        return self._whole


def _matches(tables: LedgerTables, name: str, choice: Any) -> tuple[str, Array]:
    """The label to compare, and the values that were meant. Matching nothing is an error, not a bill of 0."""
    if name not in FILTERS:
        raise unknown("filter", name, ("since", "until", "tz", *FILTERS))
    label = "folder" if name == "project" else name
    present = Labels(tables, "requests")[label].unique().tolist()
    wanted = [
        str(value)
        for value in (choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice])
    ]
    if not set(wanted) <= set(present):
        others = [Labels(tables, "unlogged")[label], tables.sessions.get(name), tables.agents.get(name)]
        present += [each for labels in others if labels is not None for each in labels.unique().tolist()]
    known = dict.fromkeys(present)
    return label, text([found for value in wanted for found in _match(tables, name, value, known)])


def _match(tables: LedgerTables, name: str, value: str, present: Collection[str]) -> list[str]:
    """Any letter case; a model's family or alias, the start of a session's id, a project's last folders."""
    typed = value.strip().lower()
    if name == "project" and (folders := [each for each in present if project_name(each).lower() == typed]):
        return folders
    if value in present:
        return [value]
    found = [label for label in present if label.lower() == typed]
    if not found and name == "model" and (models := _models(tables, typed, present)):
        return models
    if not found and name in ("session", "client") and typed:
        found = [label for label in present if label.lower().startswith((typed, re.sub("[ _]", "-", typed)))]
    if not found and name in ("project", "folder"):
        found = [label for label in present if _as_path(label).endswith(_as_path(typed))]
    if len(found) == 1:
        return found
    if found:
        meanings = list_of(map(repr, found), "or", most=3)
        raise LabError(f"The {name} {value!r} could mean {meanings}. Give it in full.")
    if named := [label for label in present if label]:
        raise unknown(name, value, named if len(named) <= 20 else [*named[:20], "and more"])
    raise LabError(f"No request here has a {name}, so none has {value!r}.")


def _models(tables: LedgerTables, typed: str, present: Collection[str]) -> list[str]:
    """A word such as "opus" means every model of that family, and not only the newest."""
    family = [model for model in present if typed in re.findall("[a-z]+", model.lower())]
    return family or [model for model in present if model.lower() == tables.catalog.resolve(typed).lower()]


def _as_path(label: str) -> str:
    return re.sub(r"[\\/]+", "/", f"/{label.lower()}/")
