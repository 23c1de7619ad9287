"""JSON as people save it."""

import json
import re
from typing import Any

from ..errors import LabError
from ..files import MAX_YAML_DEPTH
from .diagnostics import Diagnostic, client_warning

# Strings come first in both, so that nothing inside one is touched. An unclosed one runs to the line's end.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|(?://|#)[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])")


def parse_json(text: str, where: str, diagnostics: list[Diagnostic]) -> Any:
    """Comments and trailing commas are read past, with a diagnostic. A key given twice is an error."""
    bare = _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
    _check_depth(bare, where)
    try:
        parsed = json.loads(bare, object_pairs_hook=_once_each) if bare.strip() else {}
    except json.JSONDecodeError as error:
        raise LabError(f"{where}, line {error.lineno}: not valid JSON ({error.msg.lower()}).") from None
    except ValueError as error:
        raise LabError(f"{where}: {error}") from None
    if bare != text:
        diagnostics.append(
            client_warning(where, "JSON has no comments or trailing commas. Claude Code may skip the file.")
        )
    return parsed


def _blank(match: re.Match[str]) -> str:
    return match[1] or " " + "\n" * match[0].count("\n")


def _check_depth(text: str, where: str) -> None:
    depth = 0
    for match in _BRACKET.finditer(text):
        if match[1]:
            depth += 1
        elif match[2]:
            depth -= 1
        if depth > MAX_YAML_DEPTH:
            raise LabError(f"{where} nests deeper than the limit of {MAX_YAML_DEPTH} levels.")


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping and mapping[key] != value:
            raise LabError(f"{key!r} is given twice.")
        mapping[key] = value
    return mapping
