"""Sizes and links in the content of a message. A size is in characters, as near as JSON shows them."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from .records import Block

T = TypeVar("T")

IMAGE_SIZE = 4_000  # an image costs up to about 1,600 tokens, however many bytes it has
_NOTIFICATION = re.compile(r"<(?:task|agent)-notification>")
_TEAMMATE = re.compile(r'<teammate-message teammate_id="([^"]{1,200})"')


def decoded(raw: msgspec.Raw, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(raw, type=kind)
    except (ValueError, msgspec.DecodeError):
        return None


def text_of(content: list[Block] | str | None) -> str:
    if isinstance(content, list):
        return "".join(decoded(block.text, str) or "" for block in content if block.type == "text")
    return content or ""


def result_size(content: msgspec.Raw) -> int:
    if memoryview(content)[:1] != b"[":
        return max(len(content) - 2, 0)
    return sum(
        IMAGE_SIZE if block.type in ("image", "document") else max(len(block.text) - 2, 0)
        for block in decoded(content, list[Block]) or ()
    )


def notifications(text: str) -> Iterator[tuple[str, str, str, int]]:
    """The agent, call, status and report size of each piece of news from a background agent."""
    for body in _NOTIFICATION.split(text)[1:]:
        agent = _tag(body, "task-id") or _tag(body, "agent-id")
        report = body.partition("<result>")[2].rpartition("</result>")[0]
        yield agent, _tag(body, "tool-use-id"), _tag(body, "status"), len(report)
    parts = _TEAMMATE.split(text)
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        yield name, "", "completed", len(body.partition("</teammate-message>")[0])


def _tag(body: str, name: str) -> str:
    match = re.search(rf"<{name}>([\w-]{{1,100}})</{name}>", body)
    return match[1] if match else ""


def error_type(error: Any) -> str:
    """The API's name for a failure, which clients nest and quote in several ways."""
    match = re.search(r"\b[a-z_]{1,40}_error\b", str(error)[:2000])
    return match[0] if match else "unknown"
