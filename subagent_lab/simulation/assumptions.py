"""What logs cannot tell, each with a low, a central and a high value."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self, TypeAlias

import pandas as pd

from ..errors import LabError, unknown
from ..inputs import known_fields, parse_tokens
from ..text.display import Displayable
from ..text.document import Document, Table

MAX_FACTOR = 100
STEPS_LIMITS = (0.1, 10)
_LIMITS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("fork_brief", "forks_renew_parent", "warm_opening", "unknown_cache"), (0, 1)),
    "tokenizer": (0, 3),
    "steps": STEPS_LIMITS,
}
ENOUGH = 5  # observations, for a ledger's own figure to replace the public one


class Range(NamedTuple):
    """An assumption's low, central and high value, and where they come from."""

    low: float
    central: float
    high: float
    source: str = "given"


Steps: TypeAlias = float | tuple[tuple[str, float], ...]  # for every change of model, or for each kind


class Values(NamedTuple):
    """One value for each assumption: what a single replay runs on."""

    rereading: float
    fork_brief: float
    opening: float
    tokenizer: float
    summary_tokens: float
    kept_tokens: float
    rework_tokens: float
    unlogged: float
    forks_renew_parent: float
    warm_opening: float
    unknown_cache: float
    steps: Steps


MEANINGS = {
    "rereading": "What an independent agent reads that its parent had, as a multiple of the estimate",
    "fork_brief": "A fork's brief as a share of an independent agent's",
    "opening": "A fresh agent's first prompt where none was recorded, as a multiple of the estimate",
    "tokenizer": "How much of the catalog's difference between tokenizers holds for this text",
    "summary_tokens": "Output of a compaction call",
    "kept_tokens": "What the next prompt holds besides the agent's opening and the summary",
    "rework_tokens": "What is read again after each compaction",
    "unlogged": "Spend that the logs lack, as a multiple of the estimate",
    "forks_renew_parent": "1 if a fork's requests keep its parent's cache entry alive",
    "warm_opening": "How often other sessions keep an opening in the cache, if a session found it there",
    "unknown_cache": "Where a log does not say what was cached, the share of what the rules give",
    "steps": "The requests that another model takes for the same work, as a multiple of those recorded",
}
ARROW = " -> "  # between the two models in a key of `steps`

Given: TypeAlias = Range | Sequence[float | str] | float | str | None


@dataclass(frozen=True, repr=False)
class Assumptions(Displayable):
    """What logs cannot tell. A field is one value, `(low, central, high)`, or None for the work's own range.

    `steps=1` says that another model takes the same steps. `steps` also takes a mapping from changes of
    model, such as "opus -> sonnet" or "cheaper", to their own values.
    """

    rereading: Given = None
    fork_brief: Given = None
    opening: Given = None
    tokenizer: Given = None
    summary_tokens: Given = None
    kept_tokens: Given = None
    rework_tokens: Given = None
    unlogged: Given = None
    forks_renew_parent: Given = None
    warm_opening: Given = None
    unknown_cache: Given = None
    steps: Given | Mapping[str, Given] = None

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            if given is not None:
                object.__setattr__(self, name, _steps(given) if name == "steps" else _range(given, name))

    def __hash__(self) -> int:
        return hash(repr(self))

    @classmethod
    def of(cls, given: "Assumptions | Mapping[str, Any] | None") -> "Assumptions":
        if isinstance(given, Assumptions):
            return given
        return cls(**known_fields(given or {}, [field.name for field in fields(cls)], "Assumptions"))

    @property
    def ranges(self) -> dict[str, Range]:
        """The fields that are set to one range."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Range)}

    @property
    def steps_by_change(self) -> dict[str, Range]:
        """The range of `steps` for each change of model that has one."""
        given: Any = self.steps or {}
        return dict.fromkeys(PUBLISHED_STEPS, given) if isinstance(given, Range) else dict(given)

    def over(self, others: "Assumptions") -> Self:
        """These, and `others` for what these leave open."""
        merged = copy(self)  # both are checked already
        vars(merged).update(others.ranges | self.ranges)
        if not isinstance(self.steps, Range):
            vars(merged)["steps"] = (
                self.steps and others.steps_by_change | self.steps_by_change
            ) or others.steps
        return merged

    @property
    def central(self) -> Values:
        return self._values("central")

    @property
    def ends(self) -> dict[str, tuple[Any, Any]]:
        """The low and the high value of each assumption that has two, as `Values` holds them."""
        ends = zip(Values._fields, self._values("low"), self._values("high"), strict=True)
        return {name: (low, high) for name, low, high in ends if low != high}

    def at(self, name: str, value: Any) -> "Assumptions":
        """These, with one of them fixed at a value from `ends`."""
        return Assumptions.of({name: dict(value) if isinstance(value, tuple) else value}).over(self)

    def _values(self, end: str) -> Values:
        whole = self.over(DEFAULTS)
        steps = tuple((change, getattr(one, end)) for change, one in whole.steps_by_change.items())
        values: dict[str, Any] = {name: getattr(one, end) for name, one in whole.ranges.items()}
        return Values(**{"steps": steps, **values})

    def to_frame(self) -> pd.DataFrame:
        whole = self.over(DEFAULTS)
        rows = {name: (*one, MEANINGS[name]) for name, one in whole.ranges.items()}
        if "steps" not in rows:
            rows |= {f"steps, {key}": (*one, MEANINGS["steps"]) for key, one in whole.steps_by_change.items()}
        frame = pd.DataFrame.from_dict(rows, orient="index", columns=[*Range._fields, "meaning"])
        return frame.rename_axis("assumption")

    def __repr__(self) -> str:
        shown = [f"{name}={_format_range(one)}" for name, one in self.ranges.items()]
        if isinstance(self.steps, Mapping):
            changes = (f"{change!r}: {_format_range(one)}" for change, one in self.steps_by_change.items())
            shown.append(f"steps={{{', '.join(changes)}}}")
        return f"Assumptions({', '.join(shown)})"

    def document(self) -> Document:
        rows = [
            [name, *(f"{value:,g}" for value in values), source, meaning]
            for name, *values, source, meaning in self.to_frame().itertuples()
        ]
        return Document([Table(["assumption", *Range._fields, "meaning"], rows, left=(0, 4, 5))])


Assumed: TypeAlias = Assumptions | Mapping[str, Any] | None


def _format_range(one: Range) -> str:
    return f"({one.low:g}, {one.central:g}, {one.high:g})"


def _steps(given: Any) -> Range | dict[str, Range]:
    if not isinstance(given, Mapping) or given.keys() & set(Range._fields):
        return _range(given, "steps")
    for change in given:
        if change not in PUBLISHED_STEPS and str(change).count(ARROW.strip()) != 1:
            raise unknown("change of model", change, [*PUBLISHED_STEPS, f"opus{ARROW}sonnet"])
    return {change: _range(one, "steps") for change, one in given.items()}


def _range(given: Any, name: str) -> Range:
    if isinstance(given, Mapping):
        ends = known_fields(given, Range._fields[:3], name)
        given = [ends.get(end, ends.get("central")) for end in Range._fields[:3]]
    typed, source = (given[:3], given.source) if isinstance(given, Range) else (given, "given")
    values = [_value(one, name) for one in (typed if isinstance(typed, list | tuple) else [typed] * 3)]
    if len(values) != 3 or values != sorted(values):
        raise LabError(f"{name} takes one value, or low, central and high in that order, not {given!r}.")
    return Range(values[0], values[1], values[2], source)


def _value(given: Any, name: str) -> float:
    if name.endswith("_tokens"):
        return parse_tokens(
            round(given) if isinstance(given, float) and math.isfinite(given) else given, name
        )
    try:
        value = float(given)
    except (TypeError, ValueError):
        value = math.nan
    least, most = _LIMITS.get(name, (0, MAX_FACTOR))
    if not least <= value <= most:
        raise LabError(f"{name} must be a number from {least} to {most}, not {given!r}.")
    return value


def _and_back(there: str, back: str, one: Range) -> dict[str, Range]:
    inverse = (round(1 / value, 2) for value in (one.high, one.central, one.low))
    return {there: one, back: Range._make([*inverse, f"the inverse of '{there}'"])}


# docs/validation.md has the runs. A central value is the geometric mean of their ratios of requests.
PUBLISHED_STEPS = {
    **_and_back("cheaper", "more expensive", Range(0.9, 1.4, 3, "fitted on three published Claude pairs")),
    **_and_back(
        "newer", "older", Range(0.8, 1.2, 2, "fitted on three published pairs of Claude generations")
    ),
    **_and_back(
        "cheaper, not Claude",
        "more expensive, not Claude",
        Range(0.9, 2.4, 4.6, "fitted on three published GPT pairs"),
    ),
    "other": Range(0.33, 1, 3, "judged, for another maker's model or one without a price"),
}
# A script or a written workload takes the same steps on any model. A real model may not, so the range stays.
SCRIPTED_STEPS = {
    change: one._replace(central=1, source=f"1 for scripted or written work; the range is {one.source}")
    for change, one in PUBLISHED_STEPS.items()
}

_PUBLIC = "measured on 202 public Claude Code sessions, and rounded"
DEFAULTS = Assumptions(
    rereading=Range(0, 1, 3, "judged"),
    fork_brief=Range(0.3, 1, 1, "judged"),
    opening=Range(0.35, 1, 1.35, _PUBLIC),
    tokenizer=Range(0.5, 1, 1.2, "judged; the provider says about 30% more tokens from Opus 4.7 on"),
    summary_tokens=Range(2_200, 4_000, 5_200, _PUBLIC),
    kept_tokens=Range(1_500, 7_000, 15_000, _PUBLIC),
    rework_tokens=Range(0, 9_000, 18_000, _PUBLIC),
    unlogged=Range(1, 1, 1, "the ledger's own range"),
    forks_renew_parent=Range(0, 0, 1, "not documented by the provider"),
    warm_opening=Range(0, 0.5, 1, "measured on 20 expiries of the one-hour cache in public sessions"),
    unknown_cache=Range(
        0, 0, 1, "the ledger prices such prompts as plain input, which is the most they cost"
    ),
    steps=PUBLISHED_STEPS,
)
# For work that was written out or run in the lab, where a compaction keeps nothing but the task.
UNMEASURED = Assumptions(
    summary_tokens=Range(500, 4_000, 6_000, "judged"),
    kept_tokens=Range(0, 0, 16_000, "judged"),
    rework_tokens=Range(0, 0, 16_000, "judged"),
).over(DEFAULTS)
