"""Programs that run other programs: what a command line amounts to once they are opened."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from .shell import KEYWORDS, MAX_NESTING, Split, Word, split

# These change only how long or how eagerly a program runs, so they need no grant of their own.
_HARMLESS = {
    "timeout": r"(?:-[sk] ?\w+ |--[a-z-]+=\w+ |--foreground |--preserve-status )*[\d.]+[smhd]? ",
    "time": r"(?:-p )?",
    "nice": r"(?:-n ?-?\d+ )?",
    "nohup": "",
    "stdbuf": r"(?:-[ioe] ?\w+ )+",
}
# These need a grant, and so does what they run.
_RUNNING = {
    "env": r"(?:-i |-u \w+ )*",
    "xargs": r"(?:-[0rt] |-[nPL] ?\d+ |-I ?\S+ )*",
    "sudo": r"(?:-[nEH] |-u \w+ )*",
    "doas": "",
    "command": r"(?:-p )?",
    "builtin": "",
    "exec": "",
    "setsid": r"(?:-[fw] )*",
    "busybox": "",
}
_SHELLS = frozenset(["bash", "sh", "dash", "zsh", "ksh"])
_HIDING = frozenset(
    ["trap", "alias", "watch", "flock", "ionice", "taskset", "chroot", "su", "parallel", "strace"]
)
_FIND_ACTIONS = frozenset(["-exec", "-execdir", "-ok", "-okdir"])
# Given a name such as 'a[$(command)]', these run the command.
_EVALUATING = frozenset(
    ["printf", "test", "[", "read", "declare", "typeset", "local", "let", "unset", "wait"]
)
MAX_WORDS = 20_000  # over all the layers of one command, which nesting could otherwise multiply
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")


@dataclass
class Parts:
    """`needed` must each be allowed. `seen` adds the other spellings that a deny or ask rule should catch."""

    command: str
    found: Split
    needed: list[list[Word]] = field(default_factory=list)
    seen: list[list[Word]] = field(default_factory=list)
    words_left: int = MAX_WORDS


def parts_of(command: str) -> Parts:
    parts = Parts(command.strip(" \t\n"), split(command))
    for words in parts.found.commands:  # grows as shells are opened
        _open(words, parts, 0)
    return parts


def _after_options(words: list[Word], options: str) -> list[Word] | None:
    """What follows a wrapper's options, or None if they are not the ones that we know."""
    line = "".join(
        f"{word.text} " if word.is_literal and " " not in word.text else "\0 " for word in words[1:]
    )
    match = re.match(options, line)
    if match is None or "\0" in match[0]:
        return None
    rest = words[1 + match[0].count(" ") :]
    return None if rest and rest[0].text.startswith("-") else rest


def _open(words: list[Word], parts: Parts, depth: int) -> None:
    if not words:
        return
    parts.words_left -= len(words)
    if depth > MAX_NESTING or parts.words_left < 0:
        parts.found.opaque = True
        return
    first = words[0]
    program = PurePosixPath(first.text).name
    parts.seen += [words, [Word(program, program), *words[1:]]]
    if _ASSIGNMENT.match(first.raw):
        # `PATH=. pytest` is not `pytest`, so the rule must cover the assignment too.
        rest, before = words[1:], len(parts.needed)
        _open(rest, parts, depth + 1)
        parts.needed[before:] = [words, *(needed for needed in parts.needed[before:] if needed is not rest)]
        return
    if not first.is_literal or program in _HIDING or first.raw in KEYWORDS:
        parts.found.opaque = True
    if program in _EVALUATING and any("[" in word.text and re.search(r"[$`]", word.text) for word in words):
        parts.found.opaque = True
    if first.text not in _HARMLESS:
        parts.needed.append(words)
    for wrapped in _inner_commands(program, words, parts):
        _open(wrapped, parts, depth + 1)


def _inner_commands(program: str, words: list[Word], parts: Parts) -> Iterable[list[Word]]:
    found = parts.found
    if program in _HARMLESS or program in _RUNNING:
        if program == "command" and [word.text for word in words[1:2]] in (["-v"], ["-V"]):
            return []
        rest = _after_options(words, (_HARMLESS | _RUNNING)[program])
        if not rest:
            parts.needed.append(words)
        found.opaque |= rest is None
        if rest and program == "xargs":
            rest = [*rest, Word("...", "...", expands=True)]  # its input adds arguments
        return [rest or []]
    if program == "find":
        starts = [at + 1 for at, word in enumerate(words) if word.text in _FIND_ACTIONS]
        found.opaque |= any(word.expands for word in words)
        return (_find_action(words[start:]) for start in starts if parts.words_left >= 0)
    if program == "eval" or program in _SHELLS:
        script = _script(program, words[1:])
        if script is None or not all(word.is_literal for word in script):
            found.opaque = True
        elif script:
            split(" ".join(word.text for word in script), found, depth=1)
    return []


def _find_action(words: list[Word]) -> list[Word]:
    end = next((at for at, word in enumerate(words) if word.text in (";", "+")), len(words))
    return [Word(word.text, word.raw, word.expands or "{}" in word.text, word.globs) for word in words[:end]]


def _script(program: str, arguments: list[Word]) -> list[Word] | None:
    """The words that a shell reads as commands: none if it runs a file, None if we cannot tell."""
    if program == "eval":
        return arguments
    if arguments and re.fullmatch(r"-[eux]*c", arguments[0].text):
        return None if arguments[1:2] and arguments[1].text.startswith(("-", "+")) else arguments[1:2]
    rest = arguments[1:] if arguments and re.fullmatch(r"-[euxn]+", arguments[0].text) else arguments
    runs_a_file = rest and rest[0].is_literal and not rest[0].text.startswith(("-", "+", "/dev/"))
    return [] if runs_a_file else None
