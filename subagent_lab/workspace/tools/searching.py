"""The Grep, Glob and LS tools."""

import codecs
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from ...errors import LabError
from ...patterns import glob_matcher, line_regex
from ...privacy.secrets import is_key_file, mask_keys
from ..listing import read_bytes, walk
from .tool import Arguments, ToolContext, ToolResult, about, is_binary, read_file

MAX_MATCHES = 500
MAX_NAMES = 1_000
MAX_CHARACTERS = 40_000
MAX_MATCH_CHARACTERS = 500
MAX_SECONDS = 60


def _folder_name(context: ToolContext, folder: Path) -> str:
    return "" if folder == context.workspace.root else f"{context.workspace.name_of(folder)}/"


def _files(
    context: ToolContext, tool: str, folder: Path, glob: str
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """The files under `folder` that the agent may see."""
    searched = _folder_name(context, folder)
    fits, excludes = glob_matcher(re.sub(r"^!?(\.(?=/))?", "", glob)), glob.startswith("!")
    is_restricted = context.permissions.restricts(tool)
    deadline = time.monotonic() + MAX_SECONDS
    for name, item, left_out in walk(context.workspace.root, folder, context.workspace.had):
        if context.cancelled.is_set() or time.monotonic() > deadline:
            raise LabError("The search was stopped before its end. Narrow it with path.")
        if left_out or not item.is_file(follow_symlinks=False):
            continue
        if glob:
            is_named = fits(name) or (searched != "" and fits(name.removeprefix(searched)))
            if is_named == excludes:
                continue
        if not (is_restricted and context.permissions.conceals(tool, name, searched)):
            yield name, item


def _limit_lines(lines: Iterable[str], most: int, nothing: str) -> ToolResult:
    shown: list[str] = []
    size = 0
    for line in lines:
        size += len(line) + 1
        if len(shown) == most or size > MAX_CHARACTERS:
            shown.append(f"[Only the first {len(shown)} are shown. Narrow the search to see the rest.]")
            break
        shown.append(line)
    return ToolResult("\n".join(shown) or nothing)


def _matching_lines(pattern: Any, name: str, content: bytes) -> Iterator[str]:
    if is_binary(content):
        return
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\r" in content:  # many times quicker than a replace that finds nothing
        content = content.replace(b"\r\n", b"\n")
    if not pattern.search(content) or is_key_file(content):
        return
    # Masking comes first, or a match on a part of a key would give it away.
    content = mask_keys(content.decode(errors="replace")).encode()
    position, number = 0, 1
    while position < len(content) and (match := pattern.search(content, position)):
        start = content.rfind(b"\n", 0, match.start()) + 1
        if start == len(content):
            return
        end = content.find(b"\n", match.start())
        end = len(content) if end < 0 else end
        number += content.count(b"\n", position, start)
        line = content[start:end].decode()
        if len(line) > MAX_MATCH_CHARACTERS:
            left = max(
                0, len(content[start : match.start()].decode(errors="ignore")) - MAX_MATCH_CHARACTERS // 2
            )
            line = f"{line[left : left + MAX_MATCH_CHARACTERS]} [line cut]"
        yield f"{name}:{number}:{line}"
        position, number = end + 1, number + 1


class Grep(Arguments):
    """Search the text of files, line by line. Returns up to 500 lines as path:number:text. Binary and
    git-ignored files are passed over."""

    pattern: Annotated[
        str,
        about("Regular expression, without look-around or back-references. Start with (?i) to ignore case."),
    ]
    path: Annotated[str, about("File or folder to search, relative to the workspace's root.")] = "."
    glob: Annotated[str, about("Search only files that match, such as *.py or src/**/*.{js,ts}.")] = ""

    def run(self, context: ToolContext) -> ToolResult:
        pattern = line_regex(self.pattern)
        lines = (
            line
            for name, content in self._contents(context)
            for line in _matching_lines(pattern, name, content)
        )
        return _limit_lines(lines, MAX_MATCHES, "No matches.")

    def _contents(self, context: ToolContext) -> Iterator[tuple[str, bytes]]:
        path = context.workspace.locate(self.path)
        if not path.is_dir():
            name = context.workspace.name_of(path)
            yield name, read_file(path, name)
            return
        for name, item in _files(context, "Grep", path, self.glob):
            try:
                yield name, read_bytes(item.path)
            except (FileNotFoundError, PermissionError):  # another agent may just have removed it
                continue


class Glob(Arguments):
    """Find files by name. Returns up to 1,000 paths, sorted. Git-ignored files are passed over."""

    pattern: Annotated[
        str, about("Such as src/**/*.{js,ts}. Without a slash, as in *.py, it matches at any depth.")
    ]
    path: Annotated[str, about("Folder to search, relative to the workspace's root.")] = "."

    def run(self, context: ToolContext) -> ToolResult:
        pattern = self.pattern.removeprefix(f"{context.workspace.root.as_posix()}/")
        if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
            raise LabError(f"{pattern} is outside the workspace. Give a pattern relative to its root.")
        files = _files(context, "Glob", context.workspace.locate(self.path), pattern)
        return _limit_lines((name for name, _ in files), MAX_NAMES, "No files match.")


class LS(Arguments):
    """List one folder, sorted. A folder's name ends in a slash. To see deeper, use Glob."""

    path: Annotated[str, about("Folder relative to the workspace's root.")] = "."

    def run(self, context: ToolContext) -> ToolResult:
        folder = context.workspace.locate(self.path)
        searched = _folder_name(context, folder)
        names = [
            f"{item.name}/" if item.is_dir(follow_symlinks=False) else item.name
            for _, item, left_out in walk(context.workspace.root, folder, context.workspace.had, deep=False)
            if not left_out
        ]
        shown = (name for name in names if not context.permissions.conceals("LS", searched + name, searched))
        return _limit_lines(shown, MAX_NAMES, "(The folder is empty.)")
