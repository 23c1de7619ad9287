"""The decision on one tool call. Deny beats ask, and ask beats allow."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ...errors import LabError, unknown
from ...files import plain_name
from ..workspace import Workspace
from .rules import Rule
from .shell import Word
from .wrappers import Parts, parts_of

MODES = ("plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions")  # strictest first
MAX_COMMAND_CHARACTERS = 100_000

_ACCEPTS_EDITS = ("acceptEdits", "auto", "bypassPermissions")
_READERS = ("Read", "Grep", "Glob", "LS")
_WRITERS = ("Edit", "Write")
_CONFIGURATION = frozenset([".claude", ".veai"])
_DEVICES = frozenset(["/dev/null", "/dev/stdout", "/dev/stderr"])
_ORDER = ("allow", "ask", "deny")


@dataclass(frozen=True)
class Decision:
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""


_ALLOW = Decision("allow")


def permission_mode(name: object) -> str:
    """A mode's name as MODES spells it."""
    spelled = {plain_name(mode): mode for mode in MODES} | {"manual": "default"}
    if plain_name(name) not in spelled:
        raise unknown("permission mode", name, MODES)
    return spelled[plain_name(name)]


def _strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=lambda decision: _ORDER.index(decision.verdict), default=_ALLOW)


def _covers(rules: Iterable[Rule], words: list[Word]) -> bool:
    spellings = [" ".join(word.raw for word in words)]
    # Without its quotes, `"git status"` would pass for `git status`.
    if not any(" " in word.text for word in words):
        spellings.append(_line(words))
    return any(rule.matches_command(line) for rule in rules for line in spellings)


def _line(words: list[Word]) -> str:
    return " ".join(word.text for word in words)


def _uncovered(rules: Sequence[Rule], command: str, parts: Parts) -> str | None:
    """The first part of a command that no rule covers."""
    if _covers_whole(rules, command):
        return None
    if parts.found.opaque:
        return command
    return next((_line(words) for words in parts.needed if not _covers(rules, words)), None)


def _covers_whole(rules: Sequence[Rule], command: str) -> bool:
    return any(rule.specifier in ("", command.strip()) for rule in rules)


class Permissions:
    """One run's mode and rules. Children share it, so they follow the mode as it changes."""

    def __init__(
        self,
        workspace: Workspace,
        mode: str | None = "default",
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
    ) -> None:
        self.mode = mode or "default"
        self._workspace = workspace
        self._roots = [root for root in (workspace.root, workspace.source) if root]
        self._rules: dict[tuple[str, str], list[Rule]] = {}
        for verdict, texts in (("allow", allow), ("ask", ask), ("deny", deny)):
            for rule in map(Rule.parse, texts):
                for tool in rule.tools:
                    self._rules.setdefault((verdict, tool), []).append(rule)

    @property
    def mode(self) -> str:
        return self._mode

    @mode.setter
    def mode(self, name: str) -> None:
        self._mode = permission_mode(name)

    def hides(self, tool: str) -> bool:
        """Whether the whole tool is denied, so that the model need not be told of it."""
        return any(not rule.specifier for rule in self._on("deny", tool))

    def conceals(self, tool: str, name: str, searched: str) -> bool:
        """Whether a search of the folder `searched` must pass over `name`. A folder's name ends in a slash."""
        if self._path_rule("deny", tool, [name]):
            return True
        asks = self._path_rule("ask", tool, [name])
        return asks is not None and not asks.matches_path(searched, self._roots, any_case=True)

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
        elif mode == "plan" and tool in (*_WRITERS, "Bash"):
            decision = Decision("deny", f"Plan mode is read-only, so {tool} is not allowed.")
        elif tool == "Bash":
            decision = self._command(str(arguments.get("command", "")), mode, only_commands)
        elif tool in _READERS + _WRITERS:
            path = arguments.get("file_path" if tool in ("Read", *_WRITERS) else "path")
            decision = self._file(tool, str(path or "."), mode)
        else:
            decision = self._launch(tool, arguments)
        if decision.verdict == "ask" and mode == "dontAsk":
            return Decision("deny", f"{decision.reason} The mode dontAsk denies whatever would ask.")
        return decision

    def _mode_for(self, own: str | None) -> str:
        own = permission_mode(own) if own else self.mode
        if self.mode in _ACCEPTS_EDITS and own != "plan":
            return self.mode
        return min(self.mode, own, key=MODES.index)

    def _on(self, verdict: str, tool: str) -> list[Rule]:
        return self._rules.get((verdict, tool), [])

    def _path_rule(self, verdict: str, tool: str, names: Sequence[str]) -> Rule | None:
        # A refusal must hold on disks that ignore letter case.
        for rule in self._on(verdict, tool):
            if any(rule.matches_path(name, self._roots, any_case=verdict != "allow") for name in names):
                return rule
        return None

    def _names(self, path: str) -> list[str]:
        """The path as it resolves, then as it was typed, both relative to the workspace."""
        workspace = self._workspace
        real, typed = workspace.locate(path), Path(os.path.normpath(workspace.root / path))
        ending = "/" if os.path.isdir(real) else ""  # noqa: PTH112 - Path.is_dir raises on a name too long
        inside = [place for place in (real, typed) if place.is_relative_to(workspace.root)]
        return ["" if place == workspace.root else workspace.name_of(place) + ending for place in inside]

    def _file(self, tool: str, path: str, mode: str) -> Decision:
        try:
            names = self._names(path)
            return self._file_by_rules(tool, path, names, mode)
        except LabError as error:
            return Decision("deny", str(error))

    def _file_by_rules(self, tool: str, path: str, names: list[str], mode: str) -> Decision:
        # An edit shows whether some text is in a file, so it is a way to read it.
        unreadable = self._path_rule("deny", "Read", names) if tool == "Edit" else None
        if rule := self._path_rule("deny", tool, names) or unreadable:
            return Decision("deny", f"The rule {rule.text} denies {path}.")
        if rule := self._path_rule("ask", tool, names):
            return Decision("ask", f"The rule {rule.text} asks before {tool} on {path}.")
        if tool in _READERS or mode == "bypassPermissions":
            return _ALLOW
        if self._workspace.in_place and _CONFIGURATION.intersection(names[0].lower().split("/")):
            return Decision("ask", f"{path} configures the project's agents, and this is not a copy.")
        if mode in _ACCEPTS_EDITS or self._path_rule("allow", tool, names[:1]):
            return _ALLOW
        return Decision("ask", f"No rule allows {tool} on {path}.")

    def _launch(self, tool: str, arguments: Mapping[str, Any]) -> Decision:
        names = (
            "",
            str(arguments.get("subagent_type") or "general-purpose"),
            f"model:{arguments.get('model')}",
        )
        for verdict in ("deny", "ask"):
            for rule in self._on(verdict, tool):
                if rule.specifier.lower() in map(str.lower, names):
                    return Decision(verdict, f"The {verdict} rule {rule.text} applies.")
        return _ALLOW

    def _command(self, command: str, mode: str, only_commands: Sequence[str]) -> Decision:
        if len(command) > MAX_COMMAND_CHARACTERS or "\0" in command:
            return Decision(
                "deny", f"A command must be text of at most {MAX_COMMAND_CHARACTERS:,} characters."
            )
        parts = parts_of(command)
        decisions = [self._restriction("deny", command, parts), self._restriction("ask", command, parts)]
        own = [Rule.parse(rule if rule.startswith("Bash(") else f"Bash({rule})") for rule in only_commands]
        if own and (part := _uncovered(own, command, parts)) is not None:
            allowed = ", ".join(rule.specifier for rule in own)
            decisions.append(Decision("deny", f"This agent may run only {allowed}, and not `{part:.200}`."))
        allow = self._on("allow", "Bash")
        trusted = mode == "bypassPermissions" or _covers_whole(allow, command)
        if not trusted and (part := _uncovered(allow, command, parts)) is not None:
            decisions.append(Decision("ask", f"No rule allows the command `{part:.200}`."))
        return _strictest([*decisions, *self._files_of(parts, mode, trusted)])

    def _restriction(self, verdict: Literal["ask", "deny"], command: str, parts: Parts) -> Decision:
        rules = self._on(verdict, "Bash")
        lines = [
            command.strip(),
            *map(_line, parts.seen),
            *(" ".join(word.raw for word in words) for words in parts.seen),
        ]
        for rule in rules:
            if any(map(rule.matches_command, lines)):
                return Decision(verdict, f"The {verdict} rule {rule.text} applies to `{command:.200}`.")
        unsure = {words[0].text for words in parts.seen if any(word.expands for word in words)}
        for rule in rules:
            if parts.found.opaque or rule.program in unsure:
                return Decision("ask", f"It cannot be told whether {rule.text} applies to `{command:.200}`.")
        return _ALLOW

    def _files_of(self, parts: Parts, mode: str, trusted: bool) -> Iterable[Decision]:
        """A redirection is a read or a write like any other, and no argument may name a forbidden file."""
        root, found = self._workspace.root, parts.found
        moves = any(words[0].text in ("cd", "pushd", "popd") for words in parts.seen)
        for tool, targets in (("Read", found.reads), ("Write", found.writes)):
            for target in targets:
                if target.text in _DEVICES:
                    continue
                if target.is_literal and self._is_inside(target.text):
                    yield self._file(tool, target.text, "bypassPermissions" if trusted else mode)
                if not trusted and (moves or not target.is_literal or not self._is_inside(target.text)):
                    yield Decision(
                        "ask", f"The redirection to {target.text:.200} may lead outside the workspace."
                    )
        for path in dict.fromkeys(word.text for words in parts.found.commands for word in words[1:]):
            if os.path.isfile(root / path) and self._is_inside(path):  # noqa: PTH113 - Path.is_file can raise
                yield self._file("Read", path, mode)

    def _is_inside(self, path: str) -> bool:
        return Path(os.path.realpath(self._workspace.root / path)).is_relative_to(self._workspace.root)
