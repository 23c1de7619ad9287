"""One subagent's definition, whichever file or code it came from."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from .. import inputs
from ..clients.claude_code import SMALLEST_WINDOW
from ..errors import LabError
from ..files import atomic_write
from ..paths import PathLike, typed_path
from ..policy import SMALLEST_TYPED_WINDOW
from . import values
from .diagnostics import Diagnostic
from .restrictions import unread_body_line, unread_header_line
from .toolnames import (
    TOOL_NAMES,
    WRITING_TOOLS,
    claude_spelling,
    granted_tool,
    may_be_task_tool,
    names_task_tool,
    parse_rule,
    restricts_task_tool,
    split_entries,
    split_names,
    tool_list,
    withheld_tools,
)

# Claude Code's frontmatter keys, and the field that each fills.
FIELD_OF_KEY = {
    "name": "name",
    "description": "description",
    "tools": "tools",
    "disallowedTools": "disallowed_tools",
    "model": "model",
    "autoCompactWindow": "compact_window",
    "maxTurns": "max_turns",
    "effort": "effort",
    "background": "background",
    "permissionMode": "permission_mode",
    "skills": "skills",
    "omitClaudeMd": "omit_claude_md",
}


class _OneLineDumper(yaml.SafeDumper):
    """Escapes line breaks, which YAML would otherwise fold and, for the rarer ones, change."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


@dataclass(frozen=True, repr=False)
class Agent:
    """A role: a prompt, the tools it may use, and how it is run. docs/agents.md explains each field."""

    name: str
    description: str = ""
    prompt: str = ""
    _: KW_ONLY
    tools: Sequence[str] | None = None  # a list, as written; None is every tool
    disallowed_tools: Sequence[str] = ()
    model: str | None = None
    compact_window: int | None = None
    max_turns: int | None = None
    effort: str | None = None
    background: bool = False
    cache_ttl: str | None = None
    permission_mode: str | None = None
    skills: Sequence[str] = ()
    omit_claude_md: bool = False
    extras: Mapping[str, Any] = field(default_factory=dict)  # kept for `save`, and never acted on
    source: str = field(default="Python", compare=False)
    scope: str = field(default="given", compare=False)  # built-in, plugin, user, project or given
    diagnostics: tuple[Diagnostic, ...] = field(default=(), compare=False)
    unread_limit: str = field(default="", compare=False)  # a restriction in its file that we cannot apply
    places: Mapping[str, str] = field(default_factory=dict, compare=False)  # the file and line of each key
    task_tools: Sequence[str] = field(default=(), compare=False)  # the names of the task's own tools

    def __post_init__(self) -> None:
        for name, clean in CLEANERS.items():
            value = getattr(self, name)
            if value is not None or name == "name":
                object.__setattr__(self, name, clean(value, name))
            else:
                object.__setattr__(self, name, getattr(Agent, name))

    @cached_property
    def _entries(self) -> list[str]:
        return ["*"] if self.tools is None else split_entries(self.tools)

    @cached_property
    def _listed_tools(self) -> set[str | None]:
        return set(TOOL_NAMES) if "*" in self._entries else set(map(granted_tool, self._entries))

    @cached_property
    def _denied(self) -> list[str]:
        """What `disallowed_tools` names beside the task's tools."""
        return [entry for entry in split_entries(self.disallowed_tools) if not self._names_task_tool(entry)]

    def _names_task_tool(self, entry: str) -> bool:
        return any(names_task_tool(entry, tool) for tool in self.task_tools)

    @property
    def refusal(self) -> str:
        """Why it must not run, or "" if it may."""
        for name in filter(may_be_task_tool, self._denied):
            place = self.places.get("disallowedTools", self.source)
            return f"{place}: disallowedTools has {name!r}, which is no tool of the lab or of the task."
        return self.unread_limit

    @cached_property
    def usable_tools(self) -> tuple[str, ...]:
        return (*self._lab_tools(), *filter(self._may_use, self.task_tools))

    def _may_use(self, tool: str) -> bool:
        """Nobody knows what a task's tool can change, so an agent with any restriction must name it."""
        denials = split_entries(self.disallowed_tools)
        if self.refusal or any(restricts_task_tool(entry, tool) for entry in denials):
            return False
        is_unrestricted = "*" in self._entries and not self._denied and self.permission_mode != "plan"
        return is_unrestricted or any(names_task_tool(entry, tool) for entry in self._entries)

    def _lab_tools(self) -> tuple[str, ...]:
        withheld = set(TOOL_NAMES) if self.refusal else withheld_tools(self.disallowed_tools)
        if self.permission_mode == "plan" or withheld >= {"Edit", "Write"}:
            withheld |= set(WRITING_TOOLS)  # a command can write too
        return tuple(tool for tool in TOOL_NAMES if tool in self._listed_tools and tool not in withheld)

    @property
    def missing_tools(self) -> tuple[str, ...]:
        """What the agent asks for and the lab lacks, such as MCP and web tools."""
        return tuple(
            entry
            for entry in self._entries
            if entry != "*" and not (granted_tool(entry) or self._names_task_tool(entry))
        )

    @property
    def loses_bash(self) -> bool:
        """Whether Bash is withheld only because the agent is read-only. Claude Code would leave it."""
        return self.read_only and "Bash" in self._listed_tools - withheld_tools(self.disallowed_tools)

    @property
    def read_only(self) -> bool:
        return not set(self.usable_tools) & set(WRITING_TOOLS)

    @cached_property
    def bash_rules(self) -> tuple[str, ...]:
        """The only commands that it may run, as rules such as `Bash(git *)`. Empty if any will do."""
        rules = [parse_rule(entry) for entry in self._entries]
        if ("Bash", None) in rules or ("*", None) in rules:
            return ()
        return tuple(f"Bash({rule[1]})" for rule in rules if rule and rule[0] == "Bash")

    def save(self, path: PathLike) -> Path:
        """Write a Markdown file that Claude Code accepts. In a folder, the file is named after the agent."""
        target = typed_path(path)
        if target.is_dir() or not target.suffix:
            target /= re.sub(r"[^\w-]+", "-", self.name) + ".md"
        if objections := self.objections():
            raise LabError(f"Cannot save {self.name!r}. {objections[0]}")
        header = yaml.dump(
            self._header(), Dumper=_OneLineDumper, sort_keys=False, allow_unicode=True, width=1e9
        )
        with atomic_write(target) as scratch:
            scratch.write_text(f"---\n{header}---\n\n{self.prompt}\n", encoding="utf-8", newline="\n")
        return target

    def objections(self) -> list[str]:
        """Why Claude Code would not take this agent as it stands."""
        reasons = []
        if not self.description:
            reasons.append("Claude Code skips an agent that has no description.")
        if ":" in self.name or self.name.startswith("-"):
            reasons.append("Claude Code skips an agent whose name has a colon or starts with a dash.")
        if self.compact_window and self.compact_window < SMALLEST_WINDOW:
            reasons.append(f"Claude Code ignores a window under {SMALLEST_WINDOW:,} tokens.")
        return reasons

    def _header(self) -> dict[str, Any]:
        header = {key: value for key, name in FIELD_OF_KEY.items() if (value := getattr(self, name))}
        if self.tools is not None:
            header["tools"] = self.tools
        elif self._mentions_tools():
            header["tools"] = ["*"]
        for key in header.keys() & {"tools", "disallowedTools"}:
            header[key] = ", ".join(map(claude_spelling, split_entries(header[key]))) or []
        if self.skills:
            header["skills"] = list(self.skills)
        header |= {key: value for key, value in self.extras.items() if key not in header}
        if self.cache_ttl:
            header["experimental"] = {**header.get("experimental", {}), "cacheTtl": self.cache_ttl}
        return header

    def _mentions_tools(self) -> bool:
        """Whether its text would pass for a misplaced restriction in a file that has no `tools`."""
        rows = dict(enumerate(f"{self.description!r}\n{self.description}\n{self.prompt}".split("\n"), 1))
        return bool(unread_header_line(rows, (), ()) or unread_body_line(rows, ()))

    def __repr__(self) -> str:
        return f"Agent({self.name!r}, tools={self.tools!r}, model={self.model!r}, source={self.source!r})"

    def __hash__(self) -> int:
        return hash((self.name, self.prompt))


def _name(value: object, what: str) -> str:
    name = inputs.one_line(value, what)
    if name.lower() == "fork":
        raise LabError("The name 'fork' is taken: it stands for a fork of the main agent.")
    return name


def _prose(value: object, what: str) -> str:
    return re.sub(r"\r\n?", "\n", inputs.text(value, what))


def _tools(value: object, what: str) -> list[str] | None:
    names = tool_list(value, what)
    return None if names == ["*"] else names


CLEANERS: dict[str, Callable[[Any, str], Any]] = {
    "name": _name,
    "description": _prose,
    "prompt": _prose,
    "tools": _tools,
    "disallowed_tools": lambda value, what: tuple(tool_list(value, what, denies=True)),
    "model": values.model,
    "compact_window": lambda value, what: inputs.whole_number(value, what, SMALLEST_TYPED_WINDOW),
    "max_turns": inputs.whole_number,
    "effort": values.effort,
    "background": inputs.switch,
    "cache_ttl": values.cache_ttl,
    "permission_mode": values.mode,
    "skills": lambda value, what: tuple(split_names(value, what)),
    "omit_claude_md": inputs.switch,
}
