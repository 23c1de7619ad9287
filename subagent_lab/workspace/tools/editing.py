"""The Edit and Write tools."""

import codecs
import os
import re
from pathlib import Path
from typing import Annotated

from ...errors import LabError
from ...files import atomic_write
from ...privacy.secrets import MASK
from ...text.words import count_of
from ..listing import MAX_FILE_BYTES
from .tool import Arguments, ToolContext, ToolResult, about, is_binary, read_file


def _with_line_ends(text: bytes, like: bytes) -> bytes:
    """`text` with the line ends that most of `like` has."""
    ending = b"\r\n" if like.count(b"\r\n") * 2 > like.count(b"\n") else b"\n"
    return text.replace(b"\r\n", b"\n").replace(b"\n", ending)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LabError(f"The file would be larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")


def _save(path: Path, content: bytes, before: bytes) -> None:
    _check_size(len(content))
    if before and content.count(MASK.encode()) > before.count(MASK.encode()):
        raise LabError(
            f"{MASK} stands for a key that you were not shown. Use Edit, and leave that text alone."
        )
    if path.exists() and not os.access(path, os.W_OK):
        raise LabError(f"{path} is read-only.")
    with atomic_write(path) as scratch:  # a reader in another agent sees the old file or the new, never half
        scratch.write_bytes(content)
    if path.suffix == ".py":  # Python would trust a .pyc if the size and the second are unchanged
        for compiled in path.parent.glob("__pycache__/*.pyc"):
            if compiled.name.startswith(f"{path.stem}.") and not compiled.parent.is_symlink():
                compiled.unlink(missing_ok=True)


class Edit(Arguments):
    """Replace exact text in a file. Read the file first, and copy old_string with its indentation but
    without the line numbers. It must occur exactly once unless replace_all is set, so include enough of the
    lines around it. The file keeps its line ends."""

    file_path: Annotated[str, about("Path relative to the workspace's root.")]
    old_string: Annotated[str, about("The text to replace.")]
    new_string: Annotated[str, about("The text to put in its place.")]
    replace_all: Annotated[bool, about("Replace every occurrence.")] = False

    def run(self, context: ToolContext) -> ToolResult:
        if not self.old_string:
            raise LabError("old_string is empty. To create a file, use Write.")
        if self.old_string == self.new_string:
            raise LabError("old_string and new_string are the same, so there is nothing to change.")
        with context.workspace.writing:
            path = context.workspace.locate(self.file_path)
            name = context.workspace.name_of(path)
            before = read_file(path, name)
            if is_binary(before):
                raise LabError(f"{name} is not UTF-8 text.")
            after, count = self._replace(before, name)
            _save(path, after, before)
            context.workspace.written.add(name)
        return ToolResult(f"Edited {name}: {count_of(count, 'replacement')}.", path=name)

    def _replace(self, content: bytes, name: str) -> tuple[bytes, int]:
        # Working on bytes leaves the BOM, stray bytes and the other lines' ends exactly as they were.
        lines = self.old_string.encode().replace(b"\r\n", b"\n").split(b"\n")
        old = re.compile(rb"\r?\n".join(map(re.escape, lines)))
        new = _with_line_ends(self.new_string.encode(), content)
        count = sum(1 for _ in old.finditer(content))
        if count == 0:
            raise LabError(f"old_string is not in {name}. Read the file again, and copy the text exactly.")
        if count > 1 and not self.replace_all:
            raise LabError(
                f"old_string occurs {count} times in {name}. Include more lines, or set replace_all."
            )
        _check_size(count * len(new))
        return old.sub(lambda _: new, content), count


class Write(Arguments):
    """Create a file, and any folders above it, or replace a whole file. To change a part of a file, use
    Edit, which costs fewer tokens."""

    file_path: Annotated[str, about("Path relative to the workspace's root.")]
    content: Annotated[str, about("The file's whole text.")]

    def run(self, context: ToolContext) -> ToolResult:
        with context.workspace.writing:
            path = context.workspace.locate(self.file_path)
            name = context.workspace.name_of(path)
            existed = path.exists()
            before = read_file(path, name) if existed else b""
            content = self.content.encode()
            if b"\n" in before:
                content = _with_line_ends(content, before)
            if before.startswith(codecs.BOM_UTF8):
                content = codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8)
            _save(path, content, before)
            context.workspace.written.add(name)
        return ToolResult(f"{'Replaced' if existed else 'Created'} {name}.", path=name)
