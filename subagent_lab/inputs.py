"""Checking every value that a person types, in Python, in a file or on the command line.

Each function takes the value and a name for it, which the error uses.
"""

import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from .errors import LabError, unknown

MAX_TOKENS = 10**12
MAX_SECONDS = 10**8

_COUNT = re.compile(r"(\d{1,3}(?:[,_ \u00a0\u202f]\d{3})+|\d+(?:\.\d+)?(?:e\+?\d{1,2})?)\s*([km]?)")
_SCALE = {"": 1, "k": 1_000, "m": 1_000_000}
_TIME_UNIT = re.compile(r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)$")
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")

_Amount = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=MAX_SECONDS)]


def invalid(value: object, what: str, expected: str) -> LabError:
    return LabError(f"{what} must be {expected}, not {value!r:.60}.")


def convert(value: object, kind: Any, what: str) -> Any:
    """`value` as `kind`, which is any type that msgspec knows."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise LabError(f"{what}: {error}.") from None


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise LabError(f"{what} must be text, not {type(value).__name__}.")
    return value.strip()


def one_line(value: object, what: str) -> str:
    line = unicodedata.normalize("NFKC", text(value, what))
    if not line or len(line) > 200 or not line.isprintable():
        raise LabError(f"{what} must be one line of 1 to 200 characters.")
    return line


def several(value: Any) -> list[Any]:
    """One item, a collection of them or nothing, as a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return [] if value is None or value == {} else [value]


def one_of(value: object, what: str, choices: Iterable[str]) -> str:
    spelled = {plain_name(choice): choice for choice in choices}
    word = "off" if value is False else plain_name(value)  # YAML reads `off` as false
    if word not in spelled:
        raise unknown(what, value, spelled.values())
    return spelled[word]


def switch(value: object, what: str) -> bool:
    word = str(value).strip().lower()
    if word not in _YES + _NO:
        raise invalid(value, what, "true or false")
    return word in _YES


def parse_tokens(value: object, what: str) -> int:
    """150000, "150,000", "150k", "1.5e5" or "1M" as a whole number of tokens."""
    if type(value) is int and 0 <= value <= MAX_TOKENS:  # a sweep checks thousands of these
        return value
    written = str(value).strip().lower()
    match = _COUNT.fullmatch(written)
    # "150.000" is 150 to some people and 150,000 to others.
    if match and not (isinstance(value, str) and re.fullmatch(r"\d+\.\d{3}", written)):
        count = float(re.sub(r"[,_\s]", "", match[1])) * _SCALE[match[2]]
        if count <= MAX_TOKENS and math.isclose(count, round(count), abs_tol=1e-6):
            return round(count)
    raise invalid(value, what, "a whole number of tokens, such as 150000 or '150k'")


def whole_number(value: object, what: str, least: int = 1, most: int = MAX_TOKENS) -> int:
    try:
        if least <= (count := parse_tokens(value, what)) <= most:
            return count
    except LabError:
        pass
    raise invalid(
        value, what, f"a whole number from {least} {'up' if most == MAX_TOKENS else f'to {most:,}'}"
    )


def dollars(value: object, what: str) -> float:
    try:
        return msgspec.convert(float(str(value).strip().removeprefix("$")), _Amount)
    except ValueError:
        raise invalid(value, what, "dollars from 0 up, written like 2 or 0.50") from None


def seconds(value: object, what: str) -> float:
    """A number of seconds, or text such as "90s", "6m" or "1.5h"."""
    written = str(value).strip().lower()
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", written):
        raise invalid(value, what, "a time that cannot be read as thousands, such as 1200 or 1.2")
    unit = _TIME_UNIT.search(written)
    try:
        length = float(written[: unit.start()]) * _SECONDS[unit[0][0]] if unit else float(written)
        return msgspec.convert(length, _Seconds)
    except ValueError:
        raise invalid(value, what, "a time of 0 or more, such as 90, '6m' or '1.5h'") from None


def plain_name(name: object) -> str:
    """A name without its letter case and separators: `Compact-Window` equals `compact_window`."""
    return _plain(str(name))


@lru_cache(maxsize=1024)  # a long workload has the same few keys in every step
def _plain(name: str) -> str:
    return "".join(name.split()).replace("_", "").replace("-", "").lower()


def known_fields(given: object, names: Iterable[str], where: str) -> dict[str, Any]:
    """A typed mapping with its keys spelled as in `names`. Any other key is an error."""
    spelled = {plain_name(name): name for name in names}
    if not isinstance(given, Mapping):
        raise LabError(f"{where} must be a mapping with keys such as {', '.join([*spelled.values()][:4])}.")
    fields: dict[str, Any] = {}
    for key, value in given.items():
        name = spelled.get(plain_name(key))
        if name is None:
            raise LabError(f"{where}: {unknown('key', key, spelled.values())}")
        if name in fields:
            raise LabError(f"{where}: {name!r} is given twice.")
        fields[name] = value
    return fields


class Fields:
    """The values of a typed mapping, with errors that say where they are."""

    def __init__(self, given: object, names: Iterable[str], where: str) -> None:
        self.where = where
        self._given = {
            key: value for key, value in known_fields(given, names, where).items() if value is not None
        }

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def get(self, name: str, default: Any = None) -> Any:
        return self._given.get(name, default)

    def tokens(self, name: str, default: int = 0) -> int:
        return parse_tokens(self.get(name), f"{self.where}: {name}") if name in self else default

    def seconds(self, name: str, default: float = 0) -> float:
        return seconds(self.get(name), f"{self.where}: {name}") if name in self else float(default)

    def count(self, name: str, default: int, least: int, most: int) -> int:
        return whole_number(self.get(name), f"{self.where}: {name}", least, most) if name in self else default

    def flag(self, name: str) -> bool:
        return name in self and switch(self.get(name), f"{self.where}: {name}")

    def choice(self, name: str, default: str, choices: Iterable[str]) -> str:
        try:
            return one_of(self.get(name), name, choices) if name in self else default
        except LabError as error:
            raise LabError(f"{self.where}: {error}") from None

    def items(self, name: str) -> list[Any]:
        given = self.get(name, [])
        return list(given) if isinstance(given, list | tuple) else [given]
