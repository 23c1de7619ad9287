"""The choices under study. One Policy drives both a run and a simulation."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple, Self

from .errors import LabError
from .inputs import invalid, known_fields, one_of, parse_tokens, seconds, switch, whole_number
from .text.words import format_tokens

STRATEGIES = ("inline", "fork", "independent")
CACHE_TTLS = ("5m", "1h", "off")
TTL_SECONDS = {"5m": 300, "1h": 3600, "off": 0}
EFFORTS = ("low", "medium", "high", "xhigh", "max")
WINDOWS = tuple(1000 * k for k in (50, 60, 70, 85, 100, 125, 150, 175, 200, 250, 300, 400, 500, 700, 1000))

DEFAULT_MODEL = "sonnet"
DEFAULT_WINDOW = 400_000  # with the reserve below, what Claude Code uses when nothing is set
COMPACT_RESERVE = 33_000
MAX_CONCURRENCY = 20
KEEP_ALIVE_MARGIN_SECONDS = 60  # a ping goes out this long before the cache would expire
KEEP_ALIVE_MAX_PINGS = 15  # in one pause: an hour on the five-minute cache, so a night away costs little

SMALLEST_TYPED_WINDOW = 1_000  # below it, "150" was surely meant as thousands
SHORTEST_BREAK_SECONDS = 60


Check = Callable[[Any, str], Any]


class PolicyField(NamedTuple):
    """One field's declaration. Command options, the explorer's controls and the kernel's columns follow."""

    title: str  # beside its control
    help: str  # of its command option
    check: Check  # takes a typed value and the field's name, and returns the clean value
    choices: tuple[Any, ...] = ()  # what the explorer offers; without any, the field has no control
    names_model: bool = False  # the choices are the catalog's current models
    subagents_only: bool = False  # it cannot change the bill of a session that has no subagents
    replay_only: bool = False  # a run cannot apply it
    to_number: Callable[[Any], float] | None = None  # gives the simulator's kernel a column for it


def _field(title: str, help: str, check: Check, default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"declared": PolicyField(title, help, check, **more)})


def _by_role(check: Check) -> Check:
    def check_each(value: object, name: str) -> Any:
        if isinstance(value, Mapping):
            if len({str(role).lower() for role in value}) < len(value):
                raise LabError(f"{name} names a role twice, in different letter case.")
            return {str(role): check(value[role], name) for role in sorted(value, key=str)}
        return check(value, name)

    return check_each


def _model(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise invalid(value, name, "an alias or id, such as 'sonnet'")
    return value.strip()


def _window(value: object, name: str) -> int | str:
    if value is False or str(value).strip().lower() == "off":  # YAML reads `off` as false
        return "off"
    tokens = parse_tokens(value, name)
    if tokens < SMALLEST_TYPED_WINDOW:
        raise LabError(f"{name} is in tokens, and {value!r} is too few. Write it as 150000, '150k' or 'off'.")
    return tokens


def _pause(value: object, name: str) -> int:
    if (length := round(seconds(value, name))) < SHORTEST_BREAK_SECONDS:
        raise invalid(value, name, "a minute or more, such as 3600 or '1h'")
    return length


_WINDOW: dict[str, Any] = {
    "check": _window,
    "choices": (*WINDOWS, "off"),
    "to_number": lambda window: math.inf if window == "off" else window,
}
_TTL: dict[str, Any] = {
    "check": partial(one_of, choices=CACHE_TTLS),
    "choices": CACHE_TTLS,
    "to_number": TTL_SECONDS.get,
}


@dataclass(frozen=True, repr=False)
class Policy:
    """How work is split, on which models, and how its context is kept.

    A field left `None` means "as recorded" in a replay and "as configured" in a run.
    Windows are held as a number of tokens or "off". In a map, "*" stands for every other role.
    """

    strategy: str | Mapping[str, str] | None = _field(
        "Strategy",
        "inline, fork or independent.",
        _by_role(partial(one_of, choices=STRATEGIES)),
        choices=STRATEGIES,
    )
    model: str | None = _field(
        "Main model", "The main agent's model: an alias or an id.", _model, names_model=True
    )
    subagent_model: str | Mapping[str, str] | None = _field(
        "Subagent model",
        "The model of independent subagents.",
        _by_role(_model),
        names_model=True,
        subagents_only=True,
    )
    compact_window: int | str | None = _field("Main window", "Tokens, such as 150k, or off.", **_WINDOW)
    subagent_compact_window: int | str | None = _field(
        "Subagent window", "The subagents' window: tokens, or off.", subagents_only=True, **_WINDOW
    )
    compact_reserve: int = _field(
        "Reserve",
        "Tokens below the window at which to compact.",
        parse_tokens,
        COMPACT_RESERVE,
        to_number=float,
    )
    cache_ttl: str | None = _field("Main cache", "5m, 1h or off.", **_TTL)
    subagent_cache_ttl: str | None = _field(
        "Subagent cache", "The subagents' cache: 5m, 1h or off.", subagents_only=True, **_TTL
    )
    keep_alive: bool | None = _field(
        "Keep alive",
        "Renew the cache during pauses: on or off.",
        switch,
        choices=(True, False),
        to_number=float,
    )
    effort: str | None = _field(
        "Effort", "low, medium, high, xhigh or max.", partial(one_of, choices=EFFORTS)
    )
    max_concurrency: int | None = _field(
        "Concurrency", "The most subagents at once.", whole_number, subagents_only=True, to_number=float
    )
    trim_opening: int | None = _field(
        "Trim the opening",
        "Tokens to take out of every agent's starting context (what-ifs only).",
        parse_tokens,
        replay_only=True,
        to_number=float,
    )
    compact_before_break: int | None = _field(
        "Compact before a break",
        "The main agent compacts before each pause at least this long, such as 1h (what-ifs only).",
        _pause,
        replay_only=True,
        to_number=float,
    )

    def __post_init__(self) -> None:
        for name, declared in FIELDS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, declared.check(value, name))
        if self.compact_reserve is None:
            object.__setattr__(self, "compact_reserve", COMPACT_RESERVE)
        if isinstance(self.subagent_model, Mapping):
            roles = [
                role for role in self.subagent_model if role != "*" or not isinstance(self.strategy, Mapping)
            ]
            forks_with_model = any(self.strategy_for(role) == "fork" for role in roles)
        else:
            choices = self.strategy.values() if isinstance(self.strategy, Mapping) else ()
            forks_with_model = self.strategy_for("*") == "fork" and set(choices) <= {"fork"}
        if self.subagent_model is not None and forks_with_model:
            raise LabError("A fork runs on its parent's model, so it cannot take a subagent_model.")

    @classmethod
    def of(cls, given: "Policy | Mapping[str, Any] | str | None") -> "Policy":
        """A Policy from a Policy, a typed mapping, a strategy's name or nothing."""
        if isinstance(given, Policy):
            return given
        if given is None or isinstance(given, str):
            return cls(strategy=given)
        return cls(**known_fields(given, FIELDS, "A policy"))

    def require_runnable(self) -> None:
        """Refuse the fields that a run would ignore."""
        for name in self.to_dict():
            if FIELDS[name].replay_only:
                raise LabError(f"A run cannot apply {name}. Use it with simulate or sweep.")

    def strategy_for(self, role: str) -> str | None:
        return _for_role(self.strategy, role)

    def subagent_model_for(self, role: str) -> str | None:
        return _for_role(self.subagent_model, role)

    @property
    def ttl_for_subagents(self) -> str | None:
        """A longer `cache_ttl` is the main agent's alone, as in Claude Code, but "off" covers everyone."""
        return self.subagent_cache_ttl or ("off" if self.cache_ttl == "off" else None)

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        """The fields that are set."""
        return {name: value for name, value in vars(self).items() if value != getattr(Policy, name)}

    @property
    def label(self) -> str:
        """A short name that differs whenever the policies do, such as "fork, model=opus"."""
        shown = {name: _show(value) for name, value in self.to_dict().items()}
        if self.compact_before_break:
            shown["compact_before_break"] = f"{self.compact_before_break / 60:g}m"
        parts = [value if name == "strategy" else f"{name}={value}" for name, value in shown.items()]
        return ", ".join(parts) or "baseline"

    def __repr__(self) -> str:
        return f"Policy({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"

    def __hash__(self) -> int:
        return hash(repr(self))


FIELDS: dict[str, PolicyField] = {one.name: one.metadata["declared"] for one in fields(Policy)}


def is_reviewer(role: str) -> bool:
    """Whether a role's name says that its worth is a fresh view, which a fork or inline work would lose."""
    return bool(re.search(r"(?<!p)review|audit|critic|verifier|hawkeye", role, re.IGNORECASE))


def _show(value: object) -> str:
    if isinstance(value, Mapping):
        return " ".join(f"{role}:{choice}" for role, choice in value.items())
    if isinstance(value, int) and not isinstance(value, bool):
        short = format_tokens(value)
        return short if parse_tokens(short, "") == value else str(value)
    return str(value)


def _for_role(setting: str | Mapping[str, str] | None, role: str) -> str | None:
    if isinstance(setting, Mapping):
        by_role = {name.lower(): value for name, value in setting.items()}
        return by_role.get(role.lower(), by_role.get("*"))
    return setting
