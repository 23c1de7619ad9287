"""One agent's context: it only ever grows, so that each request can read the one before from the cache."""

import math
from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import Any

import msgspec

from .. import prompt_tags
from ..catalog import Usage
from ..utf8 import valid_utf8

Block = dict[str, Any]
Position = tuple[int, int]  # of a message, and of a block in it

PARTS = ("system", "tools", "history", "tool_result", "summary")
BYTES_PER_TOKEN = 4  # before a model's own tokenizer factor


def text_block(text: str) -> Block:
    return {"type": "text", "text": valid_utf8(text)}


def result_block(call_id: str, text: str, is_error: bool = False) -> Block:
    block: Block = {"type": "tool_result", "tool_use_id": call_id, "content": text_block(text)["text"]}
    return block | {"is_error": True} if is_error else block


def byte_size(value: object) -> int:
    return len(msgspec.json.encode(value))


def text_size(text: str) -> int:
    return len(text.encode(errors="replace"))


def estimated_tokens(size: int, tokenizer: float) -> int:
    return round(size * tokenizer / BYTES_PER_TOKEN)


class Conversation:
    def __init__(self, tools: list[Block], system: str) -> None:
        self.tools = tools
        self.system = text_block(system)
        self.restart()

    def restart(self) -> None:
        """Forget the messages. The tools and system prompt stay, and with them their cache entry."""
        self.messages: list[Block] = []  # never changed in place: forks share them
        self._encoded: list[msgspec.Raw] = []  # the first of them as JSON, so that each is encoded once
        self.sent = 0  # messages in the last request that was answered
        self.shared_end: Position | None = None  # where what siblings have in common ends
        self.bytes = Counter({"system": byte_size(self.system), "tools": byte_size(self.tools)})
        self._counted = 0  # tokens, as the API counted them: the last prompt and its reply
        self._counted_by = 1.0  # that model's tokenizer factor
        self.uncounted_bytes = self.bytes.total()

    def add_user(self, blocks: Iterable[Block]) -> None:
        content = list(blocks)
        if not content:
            return
        self.uncounted_bytes += self._measure(content)
        if self.awaits_reply:
            content = self.messages.pop()["content"] + content
        self.messages.append({"role": "user", "content": content})

    def add_reply(self, content: list[Block], usage: Usage, tokenizer: float) -> None:
        self.sent, self.shared_end = len(self.messages), None
        self._counted, self._counted_by, self.uncounted_bytes = usage.context_tokens, tokenizer, 0
        if content:  # the API takes no empty turn
            self.messages.append({"role": "assistant", "content": content})
            self._counted += usage.output_tokens
            self._measure(content)

    def branch(self, *, with_reply: bool = True) -> "Conversation":
        """A copy to append to, which ends at the last answered request or at its reply."""
        other, unsent = self.copy(), self.messages[self.sent :]
        end = self.sent + (with_reply and any(message["role"] == "assistant" for message in unsent))
        other.messages, other.shared_end = self.messages[:end], None
        for message in self.messages[end:]:
            other._measure(message["content"], sign=-1)
        other.uncounted_bytes = 0 if self.sent else other.bytes.total()
        return other

    def rewind(self, size: int) -> "Conversation":
        """A copy that ends at an earlier request, `size` bytes or more back, or else at the first."""
        other = self.branch(with_reply=False)
        limit = other.bytes.total() - size
        while len(other.messages) > 1 and (
            other.bytes.total() > limit or other.messages[-1]["role"] != "user"
        ):
            other._measure(other.messages.pop()["content"], sign=-1)
        other.sent = len(other.messages)
        del other._encoded[other.sent - 1 :]
        other._counted = self._counted * other.bytes.total() // self.branch().bytes.total()
        return other

    def copy(self) -> "Conversation":
        other = copy(self)
        other.messages, other._encoded = self.messages.copy(), self._encoded.copy()
        other.bytes = self.bytes.copy()
        return other

    def mark_shared(self) -> None:
        self.shared_end = self._end(len(self.messages))

    @property
    def awaits_reply(self) -> bool:
        return len(self.messages) > self.sent and self.messages[-1]["role"] == "user"

    @property
    def unsent(self) -> list[Block]:
        return [message for message in self.messages[self.sent :] if message["role"] == "user"]

    @property
    def open_calls(self) -> list[Block]:
        last = self.messages[-1]["content"] if self.messages else []
        return [block for block in last if block["type"] == "tool_use"]

    def counted_tokens(self, tokenizer: float) -> int:
        """After a model switch, the same text may count for more."""
        return math.ceil(self._counted * max(1.0, tokenizer / self._counted_by))

    def estimated_tokens(self, tokenizer: float) -> int:
        return self.counted_tokens(tokenizer) + estimated_tokens(self.uncounted_bytes, tokenizer)

    def shares(self) -> dict[str, float]:
        total = self.bytes.total()
        return {part: self.bytes[part] / total for part in PARTS}

    def prompt(self, ttl: str, *, write: bool = True) -> Block:
        """The request's tools, system and messages, with at most four cache breakpoints.

        One stays where the previous request ended, since the cache looks back only 20 blocks from a
        breakpoint. Without `write`, what is new goes unmarked: nothing will ever read it. The messages
        before those breakpoints come as JSON already.
        """
        settled = self.messages[len(self._encoded) : max(0, self.sent - 1)]
        self._encoded += [msgspec.Raw(msgspec.json.encode(message)) for message in settled]
        system = self.system
        messages: list[Any] = [*self._encoded, *self.messages[len(self._encoded) :]]
        if ttl != "off":
            marker = {"cache_control": {"type": "ephemeral"} | ({"ttl": ttl} if ttl != "5m" else {})}
            new = (self.shared_end, self._end(len(messages))) if write else ()
            for index, place in filter(None, (self._end(self.sent), *new)):
                content = messages[index]["content"].copy()
                content[place] = content[place] | marker
                messages[index] = messages[index] | {"content": content}
            system = system | marker
        return ({"tools": self.tools} if self.tools else {}) | {"system": [system], "messages": messages}

    def _end(self, count: int) -> Position | None:
        return (count - 1, len(self.messages[count - 1]["content"]) - 1) if count else None

    def _measure(self, content: list[Block], sign: int = 1) -> int:
        before = self.bytes.total()
        for block in content:
            if block["type"] == "tool_result":
                part = "tool_result"
            else:
                part = (
                    "summary" if block.get("text", "").startswith(f"<{prompt_tags.SUMMARY}>") else "history"
                )
            self.bytes[part] += sign * byte_size(block)
        return self.bytes.total() - before
