"""Programs that need no grant after a pipe, as long as they can only read their input and print."""

import re
from getopt import GetoptError, gnu_getopt
from typing import NamedTuple

from .shell import Word


class _Usage(NamedTuple):
    """The options that name no file and run no program, as getopt spells them."""

    short: str
    long: str = ""
    operands: int = 0  # how many come before the first that is a file


_DIGITS = "0123456789"
_GREP = _Usage(
    f"EFPGivwxcnoqshHae:m:A:B:C:{_DIGITS}",
    "ignore-case invert-match count line-number only-matching extended-regexp fixed-strings line-buffered",
    operands=1,
)
_FILTERS = {
    "head": _Usage(f"qn:c:{_DIGITS}", "lines= bytes="),
    "tail": _Usage(f"qn:c:{_DIGITS}", "lines= bytes="),
    "grep": _GREP,
    "egrep": _GREP,
    "fgrep": _GREP,
    "wc": _Usage("lwcm", "lines words bytes chars"),
    "sort": _Usage("bdfghnrsuVk:t:", "reverse unique numeric-sort"),
    "uniq": _Usage("cdiu", "count"),
    "cut": _Usage("sb:c:d:f:"),
    "tr": _Usage("cds", operands=2),
    "cat": _Usage("nsAv"),
    "nl": _Usage("b:"),
    "tac": _Usage(""),
    "sed": _Usage("n", operands=1),
}
_LINE_RANGE = re.compile(r"(\d+|\$)(,(\d+|\$))?[pdq]")  # other sed scripts can read, write and run


def is_filter(words: list[Word]) -> bool:
    program = words[0].raw
    usage = _FILTERS.get(program)
    if usage is None or not words[0].follows_pipe or not all(word.is_literal for word in words):
        return False
    arguments = [word.text for word in words[1:]]
    if arguments[:1] in (["--color=never"], ["--color=auto"]):  # getopt cannot spell an optional value
        del arguments[0]
    try:
        options, operands = gnu_getopt(arguments, usage.short, usage.long.split())
    except GetoptError:
        return False
    if program == "sed" and not all(map(_LINE_RANGE.fullmatch, operands)):
        return False
    has_pattern = any(option == "-e" for option, _ in options)  # then grep's first operand is a file
    return not operands if has_pattern else len(operands) <= usage.operands
