"""Bash rules against a command that has been split into its parts."""

from collections.abc import Sequence

from .filters import is_filter
from .rules import Rule
from .shell import Word
from .wrappers import Parts


def _raw_text(words: list[Word]) -> str:
    return " ".join(word.raw for word in words)


def _unquoted_text(words: list[Word]) -> str:
    return " ".join(word.text for word in words)


def covers_whole(rules: Sequence[Rule], parts: Parts) -> bool:
    """Whether a rule grants every command, or spells out this very one."""
    return any(rule.specifier in ("", parts.command) for rule in rules)


def first_uncovered(rules: Sequence[Rule], parts: Parts, *, filters_pass: bool = False) -> str | None:
    """The first part of the command that no rule grants."""
    if covers_whole(rules, parts):
        return None
    if parts.found.opaque:
        return parts.command
    for words in parts.needed:
        if filters_pass and not parts.found.reads and is_filter(words):
            continue
        spellings = [_raw_text(words)]
        # Unquoted, `"git status"` would pass for `git status`, and `ls $X` for `ls '$X'`.
        if all(word.is_literal and word.text.split() == [word.text] for word in words):
            spellings.append(_unquoted_text(words))
        if not any(rule.matches_command(line) for rule in rules for line in spellings):
            return spellings[0]
    return None


def first_matching(rules: Sequence[Rule], parts: Parts) -> Rule | None:
    """A deny or ask rule that applies to any part, however that is spelled."""
    lines = [parts.command, *map(_raw_text, parts.seen), *map(_unquoted_text, parts.seen)] if rules else []
    return next((rule for rule in rules if any(map(rule.matches_command, lines))), None)


def first_uncertain(rules: Sequence[Rule], parts: Parts) -> Rule | None:
    """A deny or ask rule that may turn out to apply once bash has expanded the command."""
    unsure = {words[0].text for words in parts.seen if any(word.expands for word in words)}
    return next(
        (rule for rule in rules if parts.found.opaque or any(map(rule.matches_program, unsure))), None
    )
