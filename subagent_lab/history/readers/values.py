"""What the readers share: checked numbers, lenient decoding, and the sizes and targets of tool calls."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar
from zlib import crc32

import msgspec

from ..lines import DECODE_ERRORS
from ..log_file import LogFile, iso_time
from ..rows import ToolResult

T = TypeVar("T")

# A number outside these ranges makes its line unreadable, so that it never reaches a bill.
Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]  # of the tokens in one request
Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=9e12)]

IMAGE_SIZE = 4_000  # an image costs up to about 1,600 tokens, however many bytes it has

_TEXT_TYPES = (str, bytes, msgspec.Raw)
_PATHS = ("filePath", "file_path", "absolute_path", "path")
_COMMANDS = ("cmd", "command", "pattern", "query", "url")


class Block(msgspec.Struct, gc=False):
    """A part of a message's content."""

    type: str = ""
    text: str | None = None


def decode(data: Any, kind: type[T]) -> T | None:
    """JSON as `kind`, or None if it is something else."""
    if not (data and isinstance(data, _TEXT_TYPES)):
        return None
    try:
        return msgspec.json.decode(data, type=kind, strict=False)
    except msgspec.ValidationError:
        return None
    except DECODE_ERRORS:
        pass
    import json

    try:  # JavaScript cuts text in mid-character, which only Python's own decoder accepts
        text = data if isinstance(data, str) else bytes(data).decode(errors="replace")
        value = json.loads(text, parse_constant=lambda _: None)
        valid = json.dumps(value, ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(valid, type=kind, strict=False)
    except DECODE_ERRORS:
        return None


def decode_or_note(log: LogFile, data: Any, kind: type[T], number: int) -> T | None:
    if (record := decode(data, kind)) is None:
        log.unreadable_lines.append(number)
    return record


def read_conversation(log: LogFile) -> tuple[bytes, list[bytes]]:
    """One JSON document, as its other fields and its `messages`. One that is cut off gives its whole ones."""
    with log.open() as file:
        text = file.read()
    text = text[max(text.find(b"{"), 0) :]  # an export can have a line of text before it
    if (document := decode(text, dict)) is None:
        from pydantic_core import from_json

        try:
            document = from_json(text.decode(errors="replace"), allow_partial=True)
            del document["messages"][-1:]
        except (ValueError, LookupError, TypeError):
            raise OSError("its JSON is damaged") from None
        log.unreadable_lines.append(text.count(b"\n") + 1)
    if not isinstance(messages := document.pop("messages", []), list):
        raise OSError("its messages are not a list")
    return msgspec.json.encode(document), list(map(msgspec.json.encode, messages))


def repair_as(kind: type[T], opening: str = "") -> Callable[[str], tuple[list[T], bool]]:
    """For `LogFile.json_lines`. `opening` is how a record begins, to find one after a line that was cut."""

    def repair(line: str) -> tuple[list[T], bool]:
        line = line.strip("\ufeff\0 \r")
        if (whole := decode(line, kind)) is not None:
            return [whole], True
        start = line.rfind(opening) if opening else 0
        appended = decode(line[start:], kind) if start > 0 else None
        return [] if appended is None else [appended], not line

    return repair


def time_of(milliseconds: float | None) -> str:
    return iso_time(milliseconds / 1000) if milliseconds else ""


def checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def text_of(content: Any) -> str:
    """Of a string or a list of blocks."""
    return "".join([block.text or "" for block in content]) if isinstance(content, list) else content or ""


def size_of(content: Any) -> int:
    if isinstance(content, list):
        return sum([IMAGE_SIZE if "image" in block.type else len(block.text or "") for block in content])
    return len(content or "")


def json_size(value: Any) -> int:
    return len(value if isinstance(value, str) else msgspec.json.encode(value)) if value else 0


def text_at(mapping: Any, *keys: str) -> str:
    """The first of these keys that holds text, in what may or may not be a dict."""
    if isinstance(mapping, dict):
        for key in keys:
            if (value := mapping.get(key)) and isinstance(value, str):
                return value
    return ""


def set_target(result: ToolResult, arguments: Any) -> None:
    """Fill in what a tool was run on. The path of a search is a folder, so its pattern stands instead."""
    result.command = text_at(arguments, *_COMMANDS)
    result.path = "" if result.command else text_at(arguments, *_PATHS)
