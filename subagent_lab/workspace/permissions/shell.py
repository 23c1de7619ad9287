"""Splitting a bash command into the programs it runs and the files it redirects.

It knows the everyday part of bash. Anything else makes the result `opaque`, which no narrow rule allows.
"""

import re
from dataclasses import dataclass, field

MAX_NESTING = 20

KEYWORDS = frozenset(["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"])
_UNREADABLE_KEYWORDS = frozenset(["case", "esac", "function", "coproc", "select", "[[", "]]"])
_REDIRECTION = re.compile(r"[0-9]*(<<<|<<-|<<|<>|<&|>&|>>|>\||<(?!\()|>(?!\())|(&>>?)")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[0-9@*#?$!-]|\{(?:[A-Za-z_]\w*|[0-9@*#?$!-])\})", re.ASCII)
_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_DELIMITER = re.compile(r"""(['"]?)([\w.-]+)\1(?=[ \t\n;&|<>]|\Z)""")


class _Opaque(Exception):
    pass


@dataclass
class Word:
    text: str = ""  # without quotes
    raw: str = ""  # as typed
    expands: bool = False  # a variable, substitution or brace list decides what it will be
    globs: bool = False
    follows_pipe: bool = False

    @property
    def is_literal(self) -> bool:
        return not (self.expands or self.globs)


@dataclass
class Split:
    commands: list[list[Word]] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    opaque: bool = False


def split(command: str, found: Split | None = None, depth: int = 0) -> Split:
    """The simple commands in `command`, those in substitutions and subshells included."""
    found = found or Split()
    try:
        _Parser(command, found, depth).commands(closed=False)
    except _Opaque:
        found.opaque = True
    return found


class _Parser:
    def __init__(self, text: str, found: Split, depth: int) -> None:
        self.text, self.found, self.depth = text, found, depth
        self.at = 0
        self.documents: list[tuple[str, bool, bool]] = []  # delimiter, quoted, tabs stripped

    def ahead(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def skip_blanks(self) -> None:
        while self.ahead(" ", "\t", "\\\n"):
            self.at += 2 if self.ahead("\\") else 1

    def commands(self, closed: bool) -> None:
        """Read to the end of the text or, if `closed`, to the closing bracket."""
        self.depth += 1
        if self.depth > MAX_NESTING or (closed and (self.documents or self.ahead("("))):
            raise _Opaque
        words: list[Word] = []
        follows_pipe = False
        while True:
            self.skip_blanks()
            if self.at >= len(self.text) or self.ahead(")"):
                if closed != self.ahead(")") or self.documents:
                    raise _Opaque
                self.at += 1
                self.depth -= 1
                return
            if self.ahead("#"):
                end = self.text.find("\n", self.at)
                self.at = len(self.text) if end < 0 else end
            elif redirection := _REDIRECTION.match(self.text, self.at):
                self.at = redirection.end()
                self.redirection(redirection[1] or redirection[2])
            elif self.ahead(";", "&", "|", "\n"):
                if words or not self.ahead("\n"):
                    follows_pipe = self.ahead("|") and not self.ahead("||")
                words = []
                self.at += 2 if self.ahead("||", "|&") else 1
                if self.text[self.at - 1] == "\n":
                    self.skip_documents()
            elif self.ahead("("):
                if words:
                    raise _Opaque  # a function definition or an array
                self.at += 1
                self.commands(closed=True)
            else:
                word = self.word()
                word.follows_pipe = follows_pipe and not words
                self.add(word, words)

    def add(self, word: Word, words: list[Word]) -> None:
        if not words:
            if word.raw in _UNREADABLE_KEYWORDS:
                raise _Opaque
            if word.raw in KEYWORDS:
                return
            self.found.commands.append(words)
        words.append(word)

    def redirection(self, operator: str) -> None:
        self.skip_blanks()
        if operator in ("<<", "<<-"):
            delimiter = _DELIMITER.match(self.text, self.at)
            if delimiter is None:
                raise _Opaque
            self.at = delimiter.end()
            self.documents.append((delimiter[2], bool(delimiter[1]), operator == "<<-"))
            return
        target = self.word()
        if not target.raw or target.raw.startswith("#") or (operator.endswith("&") and target.expands):
            raise _Opaque
        if operator.endswith("&") and target.raw.startswith("-") and target.raw != "-":
            raise _Opaque  # bash ends the redirection at the dash
        if operator == "<<<" or (operator.endswith("&") and re.fullmatch(r"[0-9]+|-", target.raw)):
            return
        if operator == ">&" and target.raw != target.text:
            raise _Opaque  # bash expands this target twice
        (self.found.reads if operator in ("<", "<&") else self.found.writes).append(target)

    def skip_documents(self) -> None:
        for delimiter, quoted, strips in self.documents:
            last_line = re.compile(("^\t*" if strips else "^") + re.escape(delimiter) + "$", re.MULTILINE)
            end = last_line.search(self.text, self.at)
            if end is None or (not quoted and re.search(r"[$`\\]", self.text[self.at : end.start()])):
                raise _Opaque
            self.at = end.end()
        self.documents = []

    def word(self) -> Word:
        word, start = Word(), self.at
        while self.at < len(self.text):
            if plain := _PLAIN.match(self.text, self.at):
                word.globs |= re.search(r"[*?\[~]", plain[0]) is not None and plain[0] != "["
                word.expands |= "{" in plain[0] and plain[0] not in ("{", "{}")
                word.text += plain[0]
                self.at = plain.end()
            elif self.ahead("'"):
                word.text += self.up_to("'")
            elif self.ahead('"'):
                self.double_quoted(word)
            elif self.ahead("\\\n"):
                raise _Opaque  # it can join the halves of an operator or a keyword
            elif self.ahead("\\"):
                word.text += self.text[self.at + 1 : self.at + 2]
                self.at += 2
            elif self.ahead("$'", '$"'):
                raise _Opaque
            elif self.ahead("$", "`", "<(", ">("):
                self.expansion(word)
            else:
                break
        word.raw = self.text[start : self.at]
        word.expands |= word.raw.startswith("{") and word.raw not in ("{", "{}")
        return word

    def up_to(self, quote: str) -> str:
        end = self.text.find(quote, self.at + 1)
        if end < 0:
            raise _Opaque
        inside, self.at = self.text[self.at + 1 : end], end + 1
        return inside

    def double_quoted(self, word: Word) -> None:
        self.at += 1
        while not self.ahead('"'):
            if self.at >= len(self.text):
                raise _Opaque
            if self.ahead("$", "`"):
                self.expansion(word)
            elif self.ahead("\\\n"):
                self.at += 2
            else:
                if self.ahead('\\"', "\\$", "\\`", "\\\\"):
                    self.at += 1
                word.text += self.text[self.at]
                self.at += 1
        self.at += 1

    def expansion(self, word: Word) -> None:
        start = self.at
        if self.ahead("$(", "<(", ">("):
            self.at += 2
            self.commands(closed=True)
        elif self.ahead("`"):
            inside = self.up_to("`")
            if "\\" in inside:
                raise _Opaque
            split(inside, self.found, self.depth)
        elif variable := _VARIABLE.match(self.text, self.at):
            self.at = variable.end()
        elif self.ahead("${", "$[", "$\\\n"):
            raise _Opaque  # subscripts and arithmetic can run commands
        else:
            self.at += 1
        word.expands |= self.at > start + 1
        word.text += self.text[start : self.at]
