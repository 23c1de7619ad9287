"""The Read tool."""

import io
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

from ...errors import LabError
from ...privacy.secrets import without_key_blocks
from .tool import Arguments, ToolContext, ToolResult, about, is_binary, read_file

MAX_LINES = 2_000
MAX_LINE_CHARACTERS = 2_000
MAX_CHARACTERS = 100_000
MAX_LARGE_TOKENS = 1_000_000
CHARACTERS_PER_TOKEN = 3  # on the cautious side


class Read(Arguments):
    """Read a text file. Each line comes as its number, a tab, and its text. One call returns at most 2,000
    lines and 100,000 characters, and says where to go on. To find something in a long file, use Grep and
    then read only that part."""

    file_path: Annotated[str, about("Path relative to the workspace's root.")]
    offset: Annotated[int, about("Number of the first line to read, from 1.", ge=0, le=10**9)] = 1
    limit: Annotated[int, about("How many lines to read; 0 for as many as fit.", ge=0, le=10**9)] = 0
    allow_large: Annotated[bool, about("Read past the usual limits, if your context has room.")] = False

    def run(self, context: ToolContext) -> ToolResult:
        path = context.workspace.locate(self.file_path)
        name = context.workspace.name_of(path)
        content = read_file(path, name)
        if is_binary(content):
            raise LabError(f"{name} is not UTF-8 text ({len(content):,} bytes).")
        if b"PRIVATE KEY" in content:
            content = without_key_blocks(content.decode(errors="replace")).encode()
        total = content.count(b"\n") + (content[-1:] not in (b"", b"\n"))
        first = max(self.offset, 1)
        if total == 0:
            return ToolResult("(The file is empty.)", path=name)
        if first > total:
            raise LabError(f"{name} has only {total:,} lines, so there is no line {first:,}.")
        last = min(total, first + self.limit - 1) if self.limit else total
        stream = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace", newline="\n")
        lines = self._number_lines(islice(stream, first - 1, last), first, context)
        reached = first + len(lines) - 1
        if reached < last:
            if self.allow_large:
                raise LabError(
                    f"Your context has no room for all of {name}. Read a part with offset and limit."
                )
            lines.append(f"[Lines {first} to {reached} of {total}. Go on with offset={reached + 1}.]")
        return ToolResult("\n".join(lines), path=name)

    def _number_lines(self, lines: Iterable[str], first: int, context: ToolContext) -> list[str]:
        """As many of the lines as the limits let through."""
        room = MAX_CHARACTERS
        if self.allow_large:
            tokens = MAX_LARGE_TOKENS if context.room_tokens is None else context.room_tokens
            room = max(room, min(tokens, MAX_LARGE_TOKENS) * CHARACTERS_PER_TOKEN)
        shown = []
        for number, line in enumerate(lines if self.allow_large else islice(lines, MAX_LINES), first):
            line = line.rstrip("\r\n")
            if len(line) > MAX_LINE_CHARACTERS and not self.allow_large:
                line = f"{line[:MAX_LINE_CHARACTERS]} [line cut; allow_large shows all of it]"
            line = f"{number}\t{line}"
            room -= len(line) + 1
            if room < 0:
                break
            shown.append(line)
        return shown
