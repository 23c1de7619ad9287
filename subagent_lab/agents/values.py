"""Single values of agent files and settings, as people type them."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import LabError, unknown
from ..files import plain_name
from ..policy import EFFORTS
from ..units import parse_tokens

MODES = ("plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions")  # strictest first
SMALLEST_CLAUDE_WINDOW = 100_000
LARGEST_CLAUDE_WINDOW = 1_000_000


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise LabError(f"{what} must be text, not {type(value).__name__}.")
    return value.strip()


def one_line(value: object, what: str) -> str:
    line = unicodedata.normalize("NFKC", text(value, what))
    if not line or len(line) > 200 or not line.isprintable():
        raise LabError(f"{what} must be one line of 1 to 200 characters.")
    return line


def model(value: object, what: str) -> str:
    return one_line(one_line(value, what).rstrip(".,;"), what)


def several(value: Any) -> list[Any]:
    """One item, a collection of them or nothing, as a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return [] if value is None or value == {} else [value]


def one_of(value: object, what: str, choices: Iterable[str]) -> str:
    spelled = {plain_name(choice): choice for choice in choices}
    if plain_name(value) not in spelled:
        raise unknown(what, value, spelled.values())
    return spelled[plain_name(value)]


def mode(value: object, what: str) -> str:
    return "default" if plain_name(value) == "manual" else one_of(value, what, MODES)


def effort(value: object, what: str) -> str:
    return one_of(value, what, EFFORTS)


def cache_ttl(value: object, what: str) -> str:
    return one_of(value, what, ("5m", "1h"))


def switch(value: object, what: str) -> bool:
    if plain_name(value) not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise LabError(f"{what} must be true or false, not {str(value)[:40]!r}.")
    return plain_name(value) in ("1", "true", "yes", "on")


def whole_number(value: object, what: str, least: int = 1) -> int:
    try:
        if (number := parse_tokens(value, what)) >= least:
            return number
    except LabError:
        pass
    raise LabError(f"{what} must be a whole number from {least} up, not {str(value)[:40]!r}.")


def claude_window(value: object, what: str) -> int:
    tokens = parse_tokens(value, what)
    if tokens < SMALLEST_CLAUDE_WINDOW:
        raise LabError(f"{what} must be at least {SMALLEST_CLAUDE_WINDOW:,} tokens, not {value!r}.")
    return tokens
