"""Signs that an agent file restricts its tools in a way that we did not read.

An agent without `tools` gets every tool, so a restriction that is misspelt or misplaced would be lifted
without a word. Such an agent does not run.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from itertools import pairwise

from .toolnames import TOOL_NAMES, is_lab_tool

RESTRICTING_KEYS = ("tools", "disallowedTools", "permissionMode", "readonly")

_KEYS = {key.lower(): key for key in RESTRICTING_KEYS}
_DENIES = r"den[iy]|disallow|forbid|block|exclu|prohibit|bann?ed|without|except"
_RESTRICTS = re.compile(
    rf"tool|perm(?:s|i)|allow|{_DENIES}|restrict|read(?:only|write)|capabilit|privileg|sandbox|whitelist"
    r"|access(?!ib)|rights|mutat|^(?:can|no|disable|enable)?(?:writ(?:e|es|able)|edits?|modify|bash|shell)$"
)
_READ_ONLY = re.compile(r"read\W?only|\bno (?:writ|edit)|^\W*(?:plan|ro|deny|denied)\W*$", re.IGNORECASE)
_YES_OR_NO = re.compile(r"\W*(?:true|false|yes|no|on|off|none|[01])\W*", re.IGNORECASE)
_LABEL_KEYS = ("name", "description", "category", "tags", "keywords", "skills", "tasktypes", "color")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\u200b-\u200f\u2060\ufeff\xad]")
_ASSIGNMENT = re.compile(r"(?<!\w)(\w{1,40}(?:[ -]\w{1,20})?)[\"'*`\]\s]{0,6}[:=](?=(.{0,300}))")
_LINE_START = re.compile(r"[\W\d_]{0,200}+(\w{1,40}(?:-\w{1,20})*+)(.{0,300})")
_MOST_KEYS = 500  # compared by spelling, which is slow


def is_restricting_key(key: str, value: object, *, lists_tools: bool) -> bool:
    """Whether a key that we do not know may have been meant to take tools away."""
    if not lists_tools or _letters(key) != "capabilities":  # beside `tools`, that key holds a job list
        if _names_restriction(key):
            return True
    elif any(is_lab_tool(word) for word in _leaves(value)):
        return True
    if isinstance(value, Mapping):
        pairs = list(value.items())[:_MOST_KEYS]
        return any(is_restricting_key(str(name), item, lists_tools=lists_tools) for name, item in pairs)
    if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        return any(is_restricting_key("", item, lists_tools=lists_tools) for item in value[:_MOST_KEYS])
    text = ", ".join(_leaves(value))
    return _letters(key) not in _LABEL_KEYS and (
        _is_tool_list(text) or (len(text) < 30 and bool(_READ_ONLY.search(text)))
    )


def unread_header_line(rows: Mapping[int, str], skip: Collection[int], read: Collection[str]) -> int | None:
    """The first header line that looks like a restriction.

    `read` are the restricting keys that were read, and `skip` the lines of their values.
    """
    lines = [(number, _visible(row)) for number, row in rows.items() if row.strip(" -")]
    pairs = [pair for pair in pairwise([*lines, (0, "")]) if pair[0][0] not in skip]
    candidates = [(number, row, below) for (number, row), (_, below) in pairs]
    candidates += [  # a line break may have cut a key in two
        (number, row + below.lstrip(), "")
        for (number, row), (next_number, below) in pairs
        if next_number not in skip and ":" not in row
    ]
    return next((number for number, row, below in candidates if _is_unread(row, below, read)), None)


def _is_unread(row: str, below: str, read: Collection[str]) -> bool:
    opening = _LINE_START.match(row)
    if opening is None:
        return False
    is_comment, is_label = row.lstrip().startswith("#"), _letters(opening[1]) in _LABEL_KEYS
    for key in _assigned_keys(row, below):
        meant = _meant(key)
        is_mention = meant in read and (is_comment or key != opening[1])
        if not is_mention and (meant or "tools" not in read) and _names_restriction(key):
            return True
    if "tools" in read and (is_comment or is_label):
        return False
    has_value = not is_label or row.count(":") >= 2  # a label's own value restricts nothing
    if has_value and _is_tool_list(re.split("[:=]", row)[-1], exact=True):
        return True
    return not is_label and _is_unmarked_restriction(opening[1], opening[2], below)


def unread_body_line(rows: Mapping[int, str], read: Collection[str]) -> int | None:
    """The first line outside the header, and outside code blocks, that looks like a line of the header."""
    in_code = False
    for (number, row), (_, below) in pairwise([*rows.items(), (0, "")]):
        if row.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code and (opening := _LINE_START.match(row := _visible(row))):
            found = _ASSIGNMENT.match(row, opening.start(1))
            key, value = (found[1], found[2].strip("*_ ") or below) if found else ("", "")
            if _RESTRICTS.search(_letters(key)) and _is_restriction(key, value):
                meant = _meant(key)
                if meant not in read and (meant or "tools" not in read):
                    return number
    return None


def _assigned_keys(row: str, below: str) -> Iterator[str]:
    """The keys, of one word or two, of each `key: value` or `key = value` whose value may restrict."""
    for found in _ASSIGNMENT.finditer(row[:20_000]):
        value = found[2].strip("*_ |>") or below if found[2].strip() != "*" else "*"
        if _may_restrict(value):
            yield from dict.fromkeys([found[1].split()[-1], found[1]])


def _is_unmarked_restriction(word: str, rest: str, below: str) -> bool:
    """Such as `tools Read, Grep`, where the colon is missing."""
    value = rest if _letters(rest) else below
    is_short = _is_tool_list(value) or len(re.findall(r"\w+", value)) == 1
    return is_short and ":" not in rest and _is_restriction(word, value)


def _is_restriction(key: str, value: str) -> bool:
    return _may_restrict(value) and _names_restriction(key)


def _may_restrict(value: str) -> bool:
    words = re.findall(r"[^\W\d_]+", value[:300])
    return bool(
        any(word in TOOL_NAMES for word in words[:6])
        or (words and is_lab_tool(words[0]) and (len(words) == 1 or is_lab_tool(words[1])))
        or _READ_ONLY.search(value[:40])
        or _YES_OR_NO.fullmatch(value)
        or value.replace(" ", "").startswith(("[]", "mcp__"))
    )


def _is_tool_list(text: str, *, exact: bool = False) -> bool:
    words = re.findall(r"\w+", re.sub(r"\([^()]*\)", "", text[:300]))
    is_tool = (lambda word: word in TOOL_NAMES) if exact and len(words) == 1 else is_lab_tool
    return bool(words) and all(map(is_tool, words))


def _names_restriction(key: str) -> bool:
    return bool(_RESTRICTS.search(_letters(key)) or _meant(key))


def _meant(key: str) -> str | None:
    """The restricting key that this one is a spelling of."""
    letters = _letters(key)[:40]
    if re.search(_DENIES, letters) and "tool" in letters:
        return "disallowedTools"
    if letters in ("allowedtools", "allowtools", "availabletools"):
        return "tools"
    ends = [name for name in _KEYS if letters.endswith(name)]
    close = get_close_matches(letters, _KEYS, n=1, cutoff=0.78) or ends
    return _KEYS[close[0]] if close else None


def _leaves(value: object) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def _visible(text: str) -> str:
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]", "", _visible(text)).lower()
