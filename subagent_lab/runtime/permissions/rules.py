"""One permission rule: `Tool` or `Tool(specifier)`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from ...errors import LabError
from ...files import plain_name
from ..ignoring import patterns, printable

# The tools that a rule on each name binds.
_BINDS = {
    "read": ("Read", "Grep", "Glob", "LS"),
    "grep": ("Grep",),
    "glob": ("Glob",),
    "find": ("Glob",),
    "ls": ("LS",),
    "edit": ("Edit", "Write"),
    "multiedit": ("Edit",),
    "write": ("Write",),
    "bash": ("Bash",),
    "agent": ("Agent",),
    "task": ("Agent",),
    "*": ("Read", "Grep", "Glob", "LS", "Edit", "Write", "Bash", "Agent"),
}
_RULE = re.compile(r"([\w*.:-]+)\s*(?:\((.*)\))?", re.DOTALL)
_FOREIGN = re.compile(r"mcp__.*|Web(Fetch|Search)|Notebook(Edit|Read)|Skill|TodoWrite")


@dataclass(frozen=True)
class Rule:
    text: str
    tools: tuple[str, ...]  # none, for a tool that the lab lacks
    specifier: str  # "" for the whole tool

    @classmethod
    def parse(cls, text: str) -> "Rule":
        match = _RULE.fullmatch(text.strip())
        if match is None:
            raise LabError(
                f"The rule {text!r:.100} must read Tool or Tool(specifier), such as 'Bash(pytest *)'."
            )
        specifier = match[2].strip() if match[2] else ""
        return cls(text.strip(), _BINDS.get(plain_name(match[1]), ()), "" if specifier == "*" else specifier)

    @property
    def program(self) -> str:
        return self._command.partition(" ")[0]

    @cached_property
    def _command(self) -> str:
        return " ".join(re.sub(r":\*$", " *", self.specifier).split())

    def matches_command(self, command: str) -> bool:
        """`ls *` and `ls:*` match `ls` and `ls -l`, but not `lsof`."""
        pattern = self._command or "*"
        return _wildcard(pattern, command) or (pattern.endswith(" *") and _wildcard(pattern[:-2], command))

    def matches_path(self, name: str, roots: Iterable[Path], *, any_case: bool = False) -> bool:
        """`name` is relative to the workspace, which stands at each of `roots`. A folder's ends in a slash."""
        if not self.specifier:
            return True
        names = [name]
        if self.specifier.startswith(("//", "~/")):
            names = [f"{root.as_posix().lstrip('/').replace(':', '', 1)}/{name}" for root in roots]
        spec = self._paths[any_case]
        return any(spec.match_file(printable(name.lower() if any_case else name)) for name in names)

    @cached_property
    def _paths(self) -> tuple[GitIgnoreSpec, GitIgnoreSpec]:
        pattern = self.specifier
        if pattern.startswith("~/"):
            pattern = f"/{Path.home().resolve().as_posix().lstrip('/').replace(':', '', 1)}{pattern[1:]}"
        elif pattern.startswith(("//", "./")):
            pattern = pattern[1:]
        elif pattern.startswith(("#", "!")):
            pattern = f"\\{pattern}"
        pattern = "**" if pattern in (".", "/") else pattern
        try:
            return patterns([pattern]), patterns([pattern.lower()])
        except ValueError:
            raise LabError(f"The rule {self.text!r} has a malformed path pattern.") from None


def _wildcard(pattern: str, text: str) -> bool:
    """Whether `text` fits a pattern in which only `*` is special. Linear, however many stars there are."""
    first, *rest = pattern.split("*")
    if not rest:
        return text == pattern
    *middle, last = rest
    position, end = len(first), len(text) - len(last)
    if position > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        position = text.find(piece, position, end)
        if position < 0:
            return False
        position += len(piece)
    return True


def grants(typed: Iterable[str]) -> tuple[str, ...]:
    """A task's allow rules, one to a string. A rule that could never apply is a mistake, and is refused."""
    rules: list[str] = []
    for line in typed:
        depth = start = 0
        for position, character in enumerate(f"{line},"):
            depth += {"(": 1, ")": -1}.get(character, 0)
            if character == "," and (depth == 0 or position == len(line)):
                rules += filter(None, [line[start:position].strip()])
                start = position + 1
    for rule in rules:
        if not Rule.parse(rule).tools and not _FOREIGN.match(rule):
            raise LabError(
                f"The rule {rule!r:.100} names no tool. To allow a command, write 'Bash(pytest *)'."
            )
    return tuple(rules)
