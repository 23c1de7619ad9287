"""The decision on one tool call. Deny beats ask, and ask beats allow."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ...agents import values
from ...clients.profile import GENERAL
from ...errors import LabError
from ...utf8 import is_plain_text
from ..copy import Workspace
from ..listing import resolved_inside
from .command_paths import argument_words, changes_folder, paths_inside
from .command_rules import covers_whole, first_matching, first_uncertain, first_uncovered
from .rules import READERS, WRITERS, Rule, settings_folders
from .wrappers import Parts, parts_of

MAX_COMMAND_CHARACTERS = 100_000

_ACCEPTS_EDITS = ("acceptEdits", "auto", "bypassPermissions")
_CONFIGURATION = frozenset([".claude", ".veai"])
_DEVICES = frozenset(["/dev/null", "/dev/stdout", "/dev/stderr"])
_ORDER = ("allow", "ask", "deny")


@dataclass(frozen=True)
class Decision:
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""


_ALLOW = Decision("allow")


def _strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=lambda decision: _ORDER.index(decision.verdict), default=_ALLOW)


class Permissions:
    """One run's mode and rules. Children share it, so they follow the mode as it changes."""

    def __init__(
        self,
        workspace: Workspace,
        mode: str | None = "default",
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
        task_tools: Sequence[str] = (),
    ) -> None:
        self._roots = [root for place in workspace.places[1:] for root in settings_folders(place)]
        self.mode = mode or "default"
        self._workspace, self._task_tools = workspace, task_tools
        self._rules: dict[tuple[str, str], list[Rule]] = {}
        for verdict, texts in (("allow", allow), ("ask", ask), ("deny", deny)):
            for rule in (Rule.parse(text, restricts=verdict != "allow") for text in texts):
                for tool in (*rule.tools, *rule.among_task_tools(task_tools)):
                    self._rules.setdefault((verdict, tool), []).append(rule)

    @property
    def mode(self) -> str:
        return self._mode

    @mode.setter
    def mode(self, name: str) -> None:
        self._mode = values.mode(name, "permission mode")

    def hides(self, tool: str) -> bool:
        """Whether the whole tool is denied, so that the model need not be told of it."""
        return any(not rule.specifier for rule in self._on("deny", tool))

    def restricts(self, tool: str) -> bool:
        """Whether any deny or ask rule is about the tool."""
        return bool(self._on("deny", tool) or self._on("ask", tool))

    def conceals(self, tool: str, name: str, searched: str) -> bool:
        """Whether a search of the folder `searched` must pass over `name`. Folders end in a slash."""
        if self._path_rule("deny", tool, [name]):
            return True
        asks = self._path_rule("ask", tool, [name])
        return asks is not None and not self._path_rule("ask", tool, [searched])  # else it has been asked

    def decide(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        mode: str | None = None,
        only_commands: Sequence[str] = (),
    ) -> Decision:
        """`mode` is an agent's own, and `only_commands` the Bash specifiers that it is limited to."""
        mode = self._mode_for(mode)
        arguments = arguments if isinstance(arguments, Mapping) else {}
        if self.hides(tool):
            decision = Decision("deny", f"A deny rule forbids {tool}.")
        elif mode == "plan" and tool in (*WRITERS, "Bash", *self._task_tools):
            decision = Decision("deny", f"Plan mode is read-only, so {tool} is not allowed.")
        elif tool == "Bash":
            decision = self._command(str(arguments.get("command", "")), mode, only_commands)
        elif tool in READERS + WRITERS:
            path = arguments.get("file_path" if tool in ("Read", *WRITERS) else "path")
            decision = self._file(tool, str(path or "."), mode)
        elif tool in self._task_tools and any(not rule.specifier for rule in self._on("ask", tool)):
            decision = Decision("ask", f"A rule asks before {tool}.")
        else:
            decision = _ALLOW
        decision = _strictest([decision, self._by_parameters(tool, arguments)])
        if decision.verdict == "ask" and mode == "dontAsk":
            return Decision("deny", f"{decision.reason} The mode dontAsk denies whatever would ask.")
        return decision

    def _mode_for(self, own: str | None) -> str:
        own = values.mode(own, "permission mode") if own else self.mode
        if self.mode in _ACCEPTS_EDITS and own != "plan":
            return self.mode
        return min(self.mode, own, key=values.MODES.index)

    def _on(self, verdict: str, tool: str) -> list[Rule]:
        return self._rules.get((verdict, tool), [])

    def _path_rule(self, verdict: str, tool: str, names: Sequence[str]) -> Rule | None:
        return self._first_on_path(self._on(verdict, tool), names)

    def _unreadable(self, verdict: str, names: Sequence[str]) -> Rule | None:
        """A Read rule with a path also binds other tools. A bare `Read` is about the reading tools alone."""
        return self._first_on_path([rule for rule in self._on(verdict, "Read") if rule.specifier], names)

    def _first_on_path(self, rules: list[Rule], names: Sequence[str]) -> Rule | None:
        for rule in rules:
            if any(rule.matches_path(name, self._workspace.places, self._roots) for name in names):
                return rule
        return None

    def _names(self, path: str, real: Path) -> list[str]:
        """The path as it resolves, which is `real`, then as it was typed, both relative to the workspace."""
        workspace = self._workspace
        typed = Path(os.path.normpath(workspace.root / path))
        ending = "/" if os.path.isdir(real) else ""  # noqa: PTH112 - Path.is_dir raises on a name too long
        inside = [real, typed] if typed != real and typed.is_relative_to(workspace.root) else [real]
        return ["" if place == workspace.root else workspace.name_of(place) + ending for place in inside]

    def _file(self, tool: str, path: str, mode: str) -> Decision:
        try:
            return self._file_by_rules(tool, path, self._names(path, self._workspace.locate(path)), mode)
        except LabError as error:
            return Decision("deny", str(error))

    def _file_by_rules(self, tool: str, path: str, names: list[str], mode: str) -> Decision:
        unreadable = self._unreadable("deny", names) if tool in WRITERS else None  # as in Claude Code
        if rule := self._path_rule("deny", tool, names) or unreadable:
            return Decision("deny", f"The rule {rule.text} denies {path}.")
        if rule := self._path_rule("ask", tool, names):
            return Decision("ask", f"The rule {rule.text} asks before {tool} on {path}.")
        if tool in READERS or mode == "bypassPermissions":
            return _ALLOW
        if self._workspace.in_place and _CONFIGURATION.intersection(names[0].lower().split("/")):
            return Decision("ask", f"{path} configures the project's agents, and this is not a copy.")
        if mode in _ACCEPTS_EDITS or self._path_rule("allow", tool, names[:1]):
            return _ALLOW
        return Decision("ask", f"No rule allows {tool} on {path}.")

    def _by_parameters(self, tool: str, arguments: Mapping[str, Any]) -> Decision:
        """Rules such as Agent(Explore), Agent(model:opus) and Bash(timeout:*)."""
        agent = str(arguments.get("subagent_type") or GENERAL)
        for verdict in ("deny", "ask"):
            for rule in self._on(verdict, tool):
                if rule.matches_parameter(arguments) or (tool == "Agent" and rule.matches_agent(agent)):
                    return Decision(verdict, f"The {verdict} rule {rule.text} applies.")
        return _ALLOW

    def _command(self, command: str, mode: str, only_commands: Sequence[str]) -> Decision:
        if len(command) > MAX_COMMAND_CHARACTERS or not is_plain_text(command):
            return Decision("deny", f"A command must be text of up to {MAX_COMMAND_CHARACTERS:,} characters.")
        parts = parts_of(command)
        allow, ask, deny = (self._on(verdict, "Bash") for verdict in _ORDER)
        if rule := first_matching(deny, parts):
            return Decision("deny", f"The rule {rule.text} denies `{command:.200}`.")
        if only_commands and (part := first_uncovered([*map(Rule.parse, only_commands)], parts)) is not None:
            return Decision("deny", f"This agent may run only {', '.join(only_commands)}, not `{part:.200}`.")
        trusted = mode == "bypassPermissions" or covers_whole(allow, parts)
        decision = _ALLOW
        if rule := first_matching(ask, parts):
            decision = Decision("ask", f"The rule {rule.text} asks before `{command:.200}`.")
        elif rule := first_uncertain(deny + ask, parts):
            decision = Decision("ask", f"It cannot be told whether {rule.text} applies to `{command:.200}`.")
        elif not trusted and (part := first_uncovered(allow, parts, filters_pass=True)) is not None:
            granted = f" Allowed: {', '.join(rule.text for rule in allow):.500}." if allow else ""
            decision = Decision("ask", f"No rule allows `{part:.200}`.{granted}")
        return _strictest([decision, *self._files_of(parts, mode, trusted)])

    def _files_of(self, parts: Parts, mode: str, trusted: bool) -> Iterator[Decision]:
        """A redirection is a read or a write like any other, and no argument may name a forbidden file."""
        root, found, moves = self._workspace.root, parts.found, changes_folder(parts)
        for tool, targets in (("Read", found.reads), ("Write", found.writes)):
            files = [target for target in targets if target.text not in _DEVICES]
            for path, _ in paths_inside(files, parts, root):
                yield self._file(tool, path, "bypassPermissions" if trusted else mode)
            for target in () if trusted else files:
                if moves or not (target.is_literal and resolved_inside(root, target.text)):
                    yield Decision("ask", f"The redirection to {target.text:.200} may leave the workspace.")
        for path, real in paths_inside(argument_words(parts), parts, root):
            if real != root and os.path.exists(real):  # noqa: PTH110 - Path.exists raises on a name too long
                yield self._argument(path, real)

    def _argument(self, path: str, real: Path) -> Decision:
        """The decision on a file or folder that a command names."""
        try:
            names = self._names(path, real if real.is_dir() else self._workspace.locate(path))
        except LabError as error:
            return Decision("deny", str(error))
        if rule := self._unreadable("deny", names):
            return Decision("deny", f"The rule {rule.text} denies {path}.")
        if rule := self._unreadable("ask", names):
            return Decision("ask", f"The rule {rule.text} asks before a command on {path}.")
        return _ALLOW
