"""Tool names and rules, as Claude Code and Veai spell them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from ..errors import LabError
from ..inputs import plain_name

TOOL_NAMES = ("Read", "Grep", "Glob", "LS", "Edit", "Write", "Bash")
WRITING_TOOLS = ("Edit", "Write", "Bash")

_VEAI = {tool.lower(): tool for tool in TOOL_NAMES} | {"find": "Glob"}
_SPELLINGS = _VEAI | {"multiedit": "Edit"}
_FUNCTION = re.compile(r"[a-z][\w-]*", re.ASCII)
# Claude Code's other tools. A list may name them, and nothing follows from it here.
_OTHER_TOOLS = frozenset(
    """agent task taskcreate taskget tasklist taskoutput taskstop taskupdate teamcreate teamdelete listagents
    sendmessage sendusermessage senduserfile workflow skill slashcommand toolsearch webfetch websearch
    notebookedit notebookread todoread todowrite askuserquestion enterplanmode exitplanmode enterworktree
    exitworktree bashoutput killbash killshell powershell monitor lsp croncreate crondelete cronlist
    schedulewakeup remotetrigger pushnotification reportfindings artifact listmcpresourcestool
    readmcpresourcetool waitformcpservers cd readmcpresourcedirtool""".split()  # noqa: SIM905
)
_MCP_TOOL = re.compile(r"mcp__[\w*.-]*")
_ONE_NAME = re.compile(r"[\w@][\w./:*@-]*|\*")
_NEGATION = re.compile(
    r"(?:all|any|everything)?(?:tools)?(?:except|but|without|minus|excluding)\w*|none|never|no|not|readonly"
    r"|(?:no|not|non|deny|exclude|never)(?:write|edit|bash)\w*"
)
_WORD = re.compile(r"[^\s;()]+(?:\([^()]*\))?")
_RULE = re.compile(r"([^\s()]+)\s*(?:\((.*)\))?", re.DOTALL)


def split_names(given: object, what: str) -> list[str]:
    """A list of names, or a string of them with commas outside parentheses."""
    items: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str) for item in items):
        raise LabError(f"{what} must be a list of names, or names with commas between them.")
    return [name for item in items for name in _split_at_commas(item.replace("\xa0", " "))]


def _split_at_commas(text: str) -> list[str]:
    cuts, depth = [-1], 0
    for mark in re.finditer(r"[(),\n]", text):
        if mark[0] in "()":
            depth = max(0, depth + (1 if mark[0] == "(" else -1))
        elif depth == 0:
            cuts.append(mark.start())
    names = (text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True))
    return [bare for name in names if (bare := name.strip().strip("\"'`“”\u2018\u2019"))]


def split_tools(given: object, what: str) -> list[str]:
    return split_entries(split_names(given, what))


def split_entries(entries: Iterable[str]) -> list[str]:
    """Entries with `Read Grep` and `Read; Grep` taken apart. Prose stays whole."""
    return [tool for entry in entries for tool in (_tool_words(entry) or [entry])]


def _tool_words(entry: str) -> list[str]:
    words = _WORD.findall(entry)
    is_whole = re.sub(r"[\s;]", "", "".join(words)) == re.sub(r"[\s;]", "", entry)
    return words if is_whole and all(map(_is_known_tool, words)) else []


def is_lab_tool(name: str) -> bool:
    return name.lower() in _SPELLINGS


def is_other_tool(name: str) -> bool:
    """Whether it is a tool of Claude Code or of an MCP server."""
    return name.lower() in _OTHER_TOOLS or bool(_MCP_TOOL.fullmatch(name))


def _is_known_tool(entry: str) -> bool:
    name = entry.partition("(")[0].strip()
    return is_lab_tool(name) or is_other_tool(name) or name == "*"


def tool_list(value: object, what: str, *, denies: bool = False) -> list[str]:
    """The entries of `tools`, or with `denies` of `disallowedTools`. One that is in doubt is an error.

    An unknown name grants nothing, so `tools` may have one. In `disallowedTools` it may be a misspelling.
    """
    entries = split_names(value, what)
    names = split_entries(entries)
    if not denies and "*" in names and any(map(is_lab_tool, names)):
        raise LabError(f"{what} has both * and single tools. Write one or the other.")
    for entry in names:
        if entry.count("(") > entry.count(")"):  # it has swallowed the names after it
            raise LabError(f"{what} has an unclosed bracket in {entry[:80]!r}.")
        name, specifier = parse_rule(entry) or ("", None)
        if denies:
            is_known = bool(name) and _is_known_tool(name) and ") " not in (specifier or "")
            is_certain = is_known or may_be_task_tool(entry)
        else:
            words = [plain_name(name), plain_name(specifier or "")]
            is_certain = bool(_ONE_NAME.fullmatch(name)) and not any(map(_NEGATION.fullmatch, words))
        if not is_certain:
            raise LabError(
                f"{what} has {entry[:80]!r}, which is not the name of a tool. "
                "Write only names, with commas between them, as in 'Read, Grep'."
            )
    return entries


def may_be_task_tool(entry: str) -> bool:
    """Whether it is named like a Python function, and not like a misspelling of one of the lab's tools."""
    is_misspelt = get_close_matches(entry, _SPELLINGS, n=1, cutoff=0.75)
    return bool(_FUNCTION.fullmatch(entry)) and not (_is_known_tool(entry) or is_misspelt)


def names_task_tool(entry: str, tool: str) -> bool:
    """By its name alone, or with a server before it, as Claude Code names an MCP tool."""
    return tool.lower() in (entry.lower(), re.sub(r"^mcp__.+?__", "", entry.lower()))


def restricts_task_tool(entry: str, tool: str) -> bool:
    """As `names_task_tool`, but also by a wildcard, or by the server `task`, which stands for all of them."""
    name, tool = entry.partition("(")[0].strip().lower(), tool.lower()
    if name == "mcp__task" or fnmatchcase(f"mcp__task__{tool}", name):
        return True
    # `mcp__other__*` is about the tools of that server, which a task's are not known to be.
    bare = re.sub(r"^mcp__.+?__", "", name)
    return bare != "*" and fnmatchcase(tool, bare)


def parse_rule(rule: str) -> tuple[str, str | None] | None:
    """`bash(git *)` as ("Bash", "git *"). None if the text is no rule."""
    match = _RULE.fullmatch(rule.strip())
    if match is None:
        return None
    specifier = (match[2] or "").strip()
    return _SPELLINGS.get(match[1].lower(), match[1]), None if specifier in ("", "*") else specifier


def granted_tool(entry: str) -> str | None:
    """The tool that an entry of `tools` gives. Only Bash can be narrowed, so `Edit(docs/*)` gives none."""
    tool, specifier = parse_rule(entry) or (entry, None)
    return tool if tool in TOOL_NAMES and (specifier is None or tool == "Bash") else None


def withheld_tools(entries: Iterable[str]) -> set[str]:
    """The tools that `disallowedTools` takes away. An entry with a specifier takes its whole tool."""
    names = {entry.partition("(")[0].strip().lower() for entry in split_entries(entries)}
    return set(TOOL_NAMES) if "*" in names else {_SPELLINGS[name] for name in names if name in _SPELLINGS}


def claude_spelling(entry: str) -> str:
    name, bracket, rest = entry.partition("(")
    return _VEAI.get(name.lower(), name) + bracket + rest
