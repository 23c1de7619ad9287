"""One permission rule: `Tool` or `Tool(specifier)`."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from ...agents.deny_rules import check_restriction, rule_against_agent
from ...agents.toolnames import TOOL_NAMES, is_other_tool, parse_rule, restricts_task_tool, split_tools
from ...errors import LabError
from ...patterns import Patterns
from ...privacy.ignore import repository_of

READERS = ("Read", "Grep", "Glob", "LS")
WRITERS = ("Edit", "Write")

_BINDS: dict[str, tuple[str, ...]] = {tool: (tool,) for tool in (*TOOL_NAMES, "Agent")} | {
    "Read": READERS,
    "Edit": WRITERS,
    "task": ("Agent",),
    "agent": ("Agent",),
}


@dataclass(frozen=True)
class Rule:
    text: str
    tools: tuple[str, ...]  # none, for a tool that the lab lacks
    specifier: str  # "" for the whole tool
    restricts: bool = False  # a deny or ask rule is read widely, and an allow rule narrowly

    @classmethod
    def parse(cls, text: str, *, restricts: bool = False) -> "Rule":
        if restricts:
            check_restriction(text)
        parsed = parse_rule(text)
        if parsed is None:
            raise LabError(
                f"The rule {text!r:.100} must read Tool or Tool(specifier), as in 'Bash(pytest *)'."
            )
        name, specifier = parsed[0], parsed[1] or ""
        tools = _BINDS.get(name, ()) or _BINDS.get(name.lower(), ())
        if name == "*" or (restricts and "*" in name):
            tools = tuple(tool for tool in (*TOOL_NAMES, "Agent") if _wildcard(name.lower(), tool.lower()))
        elif restricts and specifier and name == "Write":
            tools = WRITERS
        return cls(text.strip(), tools, specifier, restricts)

    def matches_program(self, name: str) -> bool:
        return _wildcard(self._command.partition(" ")[0].removesuffix(":*"), name)

    @cached_property
    def _command(self) -> str:
        return " ".join(re.sub(r":\*$", " *", self.specifier).split())

    def matches_command(self, command: str) -> bool:
        """`ls *` and `ls:*` match `ls` and `ls -l`, but not `lsof`."""
        patterns = [self._command or "*"]
        if self.restricts and ":*" in self._command:
            patterns.append(self._command.replace(":*", "*"))
        elif self.restricts and self.specifier.endswith(":*"):  # `npm run test:*` also means `test:unit`
            patterns.append(self.specifier)
        return any(
            _wildcard(pattern, command) or (pattern.endswith(" *") and _wildcard(pattern[:-2], command))
            for pattern in patterns
        )

    def among_task_tools(self, tools: Sequence[str]) -> list[str]:
        """Those that it is about. A restriction on one must be on the whole tool or on a parameter."""
        named = [tool for tool in tools if restricts_task_tool(self.text, tool)]
        if named and self.restricts and self.specifier and not re.match(r"\w+\s*:", self.specifier):
            raise LabError(
                f"The rule {self.text!r:.100} cannot be read for certain. Name the tool alone, or with a "
                f"parameter, as in mcp__task__{named[0]}(name:value)."
            )
        return named

    def matches_parameter(self, arguments: Mapping[str, object]) -> bool:
        """`Agent(model:*)` matches a call that sets `model` to anything."""
        name, colon, pattern = (part.strip().lower() for part in self.specifier.partition(":"))
        value = arguments.get(name)
        return bool(colon) and value not in (None, "") and _wildcard(pattern, str(value).strip().lower())

    def matches_agent(self, name: str) -> bool:
        return rule_against_agent([f"Agent({self.specifier})"], name.strip()) is not None

    def matches_path(self, name: str, places: Sequence[Path], roots: Sequence[Path] = ()) -> bool:
        """`name` is relative to the workspace, which is at each of `places`. A folder's ends in a slash.

        A restriction is also read from each of `roots`, the folders above whose settings apply.
        """
        if not self.specifier:
            return True
        absolute = [f"{_rootless(place)}/{name}" for place in places]
        if self.specifier.startswith(("//", "~")):
            return self._matches(absolute)
        if not self.restricts:
            return self._matches([name])
        roots = [*places, *roots]
        if steps := self.specifier.count("../"):
            roots += [above for root in roots for above in root.parents[:steps]]
        tops = {f"{_rootless(root)}/".lstrip("/") for root in roots}
        names = {path.removeprefix(top) for path in absolute for top in tops if path.startswith(top)}
        # Many people write an absolute path with one slash.
        is_absolute = self.specifier.startswith(tuple(f"/{top}" for top in tops if top))
        return self._matches([name, *names, *(absolute if is_absolute else [])])

    def _matches(self, names: Iterable[str]) -> bool:
        return any(self._paths.nearest_verdict(unicodedata.normalize("NFC", name)) for name in names)

    @cached_property
    def _paths(self) -> Patterns:
        pattern = unicodedata.normalize("NFC", self.specifier)
        is_relative = not pattern.startswith(("/", "~/")) and pattern != "~"
        if pattern == "~" or pattern.startswith("~/"):
            pattern = f"/{_rootless(Path.home())}{pattern[1:]}"
        elif pattern.startswith(("//", "./")):
            pattern = pattern[1:]
        elif pattern.startswith(("#", "!")):
            pattern = f"\\{pattern}"
        if not self.restricts:
            return Patterns(["**" if pattern in (".", "/") else pattern])
        # Claude Code drops a closing /**, so the rule covers the folder itself, and at any depth.
        pattern = posixpath.normpath(f"/{pattern.lstrip('/')}").removesuffix("/**").rstrip("/") or "/**"
        pattern = f"**{pattern}" if is_relative else pattern
        # Brackets may be part of a name, as in app/[id], and a disk may ignore letter case.
        return Patterns([pattern, re.sub(r"(?<!\\)\[", r"\\[", pattern)], any_case=True)


def settings_folders(folder: Path) -> list[Path]:
    """The folders above `folder`, up to its repository's top, whose settings may hold deny rules."""
    top = repository_of(folder) or folder
    return [above for above in folder.parents if above.is_relative_to(top)]


@lru_cache(maxsize=256)  # a search asks for the same few folders at every file
def _rootless(path: Path) -> str:
    """`/home/me` as `home/me`, and `C:\\Users` as `c/Users`."""
    return "/".join([*filter(None, [path.drive.rstrip(":").lower()]), *path.parts[1:]])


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


def grants(typed: Iterable[str], task_tools: Sequence[str] = ()) -> tuple[str, ...]:
    """A task's allow rules, one to a string. A rule that could never apply is a mistake, and is refused."""
    rules = split_tools(list(typed), "allow")
    for rule in rules:
        if (
            rule not in task_tools
            and not Rule.parse(rule).tools
            and not is_other_tool(rule.partition("(")[0].strip())
        ):
            raise LabError(
                f"The rule {rule!r:.100} names no tool. To allow a command, write 'Bash(pytest *)'."
            )
    return tuple(rules)
