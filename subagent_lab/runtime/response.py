"""Reading a response, streamed or whole, and what it is billed for.

The SDK's own accumulator is not used: it drops `iterations`, and takes a stream that just ends for a reply.
"""

from typing import Any, NamedTuple

import msgspec

from ..catalog import Usage
from .conversation import Block

_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "compaction_delta": "content",
    "input_json_delta": "partial_json",
}


class Pass(NamedTuple):
    """One billed model call within a response."""

    purpose: str  # "" for the reply itself
    model: str
    usage: Usage


class Response:
    def __init__(self) -> None:
        self.id = self.model = self.request_id = self.stop_reason = ""
        self.began = False
        self.message: dict[str, Any] = {}
        self.usage: dict[str, Any] = {}
        self.received_chars = 0
        self.broken_calls: set[str] = set()  # tool calls whose arguments were cut off
        self._blocks: dict[int, Block] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self.content: list[Block] = []

    def add(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                    piece = event["delta"].get(field) or ""
                    self._pieces.setdefault((event["index"], field), []).append(piece)
                    self.received_chars += len(piece)
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._begin(event["message"])
            case "message_delta":
                # Counts are cumulative, and a null means "unchanged".
                self.usage |= {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                self.message |= event["delta"]
                self._end()
            case "message":
                self._begin(event)
                self._end()

    @property
    def text(self) -> str:
        return "\n".join(block["text"] for block in self.content if block["type"] == "text").strip()

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.content if block["type"] == "tool_use"]

    @property
    def refusal(self) -> str:
        """The category of a refusal that came before any output."""
        if self.stop_reason != "refusal" or self._blocks:
            return ""
        return (self.message.get("stop_details") or {}).get("category") or "unspecified"

    def passes(self) -> list[Pass]:
        """The top-level usage leaves out compaction and advisor calls, so `iterations` replaces it."""
        split = self.usage.get("cache_creation")
        purposes = {"compaction": "compaction", "advisor_message": "side"}
        return [
            Pass(
                purposes.get(entry.get("type", ""), ""),
                entry.get("model") or self.model,
                _usage(entry, split),
            )
            for entry in self.usage.get("iterations") or [self.usage]
        ]

    @property
    def last_usage(self) -> Usage:
        passes = self.passes()
        return next((one for one in reversed(passes) if not one.purpose), passes[-1]).usage

    def _begin(self, message: dict[str, Any]) -> None:
        self.began, self.message = True, message
        self.id, self.model = message.get("id") or "", message.get("model") or ""
        self.usage = dict(message.get("usage") or {})
        self._blocks = dict(enumerate(message.get("content") or []))

    def _end(self) -> None:
        self.stop_reason = self.message.get("stop_reason") or ""
        for (index, field), pieces in self._pieces.items():
            block, joined = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + joined
            elif joined:
                try:
                    block["input"] = msgspec.json.decode(joined, type=dict)
                except msgspec.DecodeError:
                    self.broken_calls.add(block["id"])
        self._pieces.clear()
        self.content = [block for block in self._blocks.values() if _can_be_sent_back(block)]


def _can_be_sent_back(block: Block) -> bool:
    if block["type"] == "text":
        return bool(block["text"].strip())
    return block["type"] != "thinking" or bool(block.get("signature"))


def _usage(counts: dict[str, Any], split: dict[str, Any] | None) -> Usage:
    written = counts.get("cache_creation_input_tokens") or 0
    one_hour = min(
        written, (counts.get("cache_creation") or split or {}).get("ephemeral_1h_input_tokens") or 0
    )
    return Usage(
        counts.get("input_tokens") or 0,
        written - one_hour,
        one_hour,
        counts.get("cache_read_input_tokens") or 0,
        counts.get("output_tokens") or 0,
    )
