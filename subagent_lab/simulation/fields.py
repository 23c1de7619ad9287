"""Reading the values of a typed mapping, with errors that say where they are."""

import math
import re
from collections.abc import Iterable
from typing import Any

from ..errors import LabError, unknown
from ..files import known_fields, plain_name
from ..units import parse_tokens

MAX_SECONDS = 10**8
_TIME_UNIT = re.compile(r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)$")
_SECONDS = {"s": 1, "m": 60, "h": 3600}


class Fields:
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
        """A number of seconds, or text such as "90s", "6m" or "1.5h"."""
        typed = str(self.get(name, default)).strip().lower()
        unit = _TIME_UNIT.search(typed)
        seconds = _number(typed[: unit.start()]) * _SECONDS[unit[0][0]] if unit else _number(typed)
        if not 0 <= seconds <= MAX_SECONDS:
            raise self._bad(name, "a time of 0 or more, such as 90, '6m' or '1.5h'")
        return seconds

    def count(self, name: str, default: int, least: int, most: int) -> int:
        count = _number(str(self.get(name, default)))
        if not (least <= count <= most and count.is_integer()):
            raise self._bad(name, f"a whole number from {least} to {most:,}")
        return int(count)

    def flag(self, name: str) -> bool:
        word = str(self.get(name, False)).strip().lower()
        if word not in ("true", "yes", "false", "no"):
            raise self._bad(name, "true or false")
        return word in ("true", "yes")

    def choice(self, name: str, default: str, choices: Iterable[str]) -> str:
        if name not in self:
            return default
        typed, spelled = self.get(name), {plain_name(choice): choice for choice in choices}
        word = "off" if typed is False else plain_name(typed)  # YAML reads `off` as false
        if word not in spelled:
            raise LabError(f"{self.where}: {unknown(name, typed, spelled.values())}")
        return spelled[word]

    def items(self, name: str) -> list[Any]:
        given = self.get(name, [])
        return list(given) if isinstance(given, list | tuple) else [given]

    def _bad(self, name: str, expected: str) -> LabError:
        return LabError(f"{self.where}: {name} must be {expected}, not {self.get(name)!r:.60}.")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
