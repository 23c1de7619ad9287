"""Globs and .gitignore patterns, matched by RE2: in linear time, whoever wrote them."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import re2

from .errors import LabError
from .utf8 import valid_utf8

_GLOB_PIECE = re.compile(
    r"""(?P<folders>(?<![^/])\*\*+/) | (?P<inside>(?<![^/])\*\*+\Z) | (?P<name>(?<![^/])\*\Z) | (?P<part>\*+)
    | (?P<one>\?) | (?P<choice>\[[!^]?\]?(?:\[:\w+:\]|[^\]/]){0,200}+\]) | \\?.""",
    re.DOTALL | re.VERBOSE,
)
_WILDCARDS = {"folders": "(?:.*/)?", "inside": ".*[^/]", "name": "[^/]+", "part": "[^/]*", "one": "[^/]"}
_BRACES = {"{": "(?:", ",": "|", "}": ")"}


def _options() -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    return options


def line_regex(pattern: str) -> Any:
    """A regular expression for bytes that never matches across lines."""
    options = _options()
    options.never_nl = True
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "", 1)
        raise LabError(f"The pattern is not valid: {cause:.200}") from None


def glob_matcher(glob: str) -> Callable[[str], bool]:
    """Tells whether a name fits a glob in which `{a,b}` is a choice."""
    globs = re2.Set.FullMatchSet(_options())  # from Python, a set matches quicker than a single pattern
    try:
        globs.Add(_glob_regex(valid_utf8(glob), braces=True))
        globs.Compile()
    except re2.error:
        raise LabError(f"The pattern is not valid: {glob:.200}") from None
    return lambda name: bool(globs.Match(valid_utf8(name).encode()))


def _glob_regex(glob: str, *, braces: bool = False) -> str:
    """Without a slash, a glob matches at any depth. With `braces`, `{a,b}` is a choice."""
    pieces, depth = [], 0
    for match in _GLOB_PIECE.finditer(glob.removeprefix("/") if "/" in glob else f"**/{glob}"):
        piece = match[0]
        if match.lastgroup in _WILDCARDS:
            pieces.append(_WILDCARDS[match.lastgroup])
        elif match.lastgroup == "choice":
            pieces.append(f"[^{piece[2:-1]}/]" if piece[1] in "!^" else piece)
        elif braces and piece in _BRACES and (depth or piece == "{"):
            depth += {"{": 1, ",": 0, "}": -1}[piece]
            pieces.append(_BRACES[piece])
        else:
            pieces.append(re2.escape(piece[-1]))
    return "".join(pieces)


class Patterns:
    """Lines in .gitignore syntax. Names are relative, and a folder's ends in a slash."""

    def __init__(self, lines: Iterable[str], *, skip_malformed: bool = False, any_case: bool = False) -> None:
        options = _options()
        options.case_sensitive = not any_case
        options.dot_nl = True
        options.max_mem = 128 << 20
        self._set = re2.Set.FullMatchSet(options)
        self._selects: list[bool] = []
        for line in lines:
            try:
                self._add(line if line.endswith("\\ ") else line.rstrip(" "))
            except re2.error:
                if not skip_malformed:
                    raise LabError(f"The path pattern {line!r:.100} is malformed.") from None
        try:
            self._set.Compile()
        except re2.error:
            raise LabError(f"{len(self._selects):,} path patterns are too many to use at once.") from None

    def _add(self, line: str) -> None:
        if line and not line.startswith("#"):
            pattern = valid_utf8(line).removeprefix("!")
            self._set.Add(_glob_regex(pattern.removesuffix("/")) + ("/" if pattern.endswith("/") else "/?"))
            self._selects.append(not line.startswith("!"))

    def verdict(self, name: str) -> bool | None:
        """What the last pattern that matches this very name says, or None if none does."""
        matches = self._set.Match(valid_utf8(name))
        return self._selects[max(matches)] if matches else None

    def nearest_verdict(self, name: str) -> bool | None:
        """The verdict on the name, or else on the nearest folder above it."""
        verdict = None
        while name and (verdict := self.verdict(name)) is None:
            name = name[: name.rfind("/", 0, -1) + 1]
        return verdict
