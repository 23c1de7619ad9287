"""Reading a response, streamed or whole, and what it is billed for.

The SDK's own accumulator is not used: it drops `iterations`, and takes a stream that just ends for a reply.
"""

from typing import Any, NamedTuple

import msgspec

from ...catalog import Usage
from ..conversation import Block, estimated_tokens, text_size

_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "compaction_delta": "content",
    "input_json_delta": "partial_json",
}
_WHOLE = ("end_turn", "tool_use", "stop_sequence")
_PURPOSES = {"compaction": "compaction", "advisor_message": "side"}


class UnreadableError(Exception):
    """An event has not the shape that the API documents. The SDK checks nothing of the kind."""


class BilledCall(NamedTuple):
    """One billed model call within a response."""

    purpose: str  # "" for the reply itself
    model: str
    usage: Usage


class Response:
    def __init__(self) -> None:
        self.id = self.request_id = ""
        self.stop_reason = ""  # set only once the whole reply has been read
        self.content: list[Block] = []
        self.billed_calls: list[BilledCall] = []
        self.reported: dict[str, Any] = {}  # the API's own usage object
        self.thinking_tokens: int | None = None  # a part of the output
        self.is_estimated = False
        self.broken_calls: set[str] = set()  # tool calls whose arguments were cut off
        self._message: dict[str, Any] = {}
        self._blocks: dict[int, Block] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._received_bytes = 0
        self._output_counted = False

    def add(self, event: dict[str, Any]) -> None:
        try:
            self._add(event)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise UnreadableError from error

    def estimate_missing(self, prompt_tokens: int, tokenizer: float) -> None:
        """A cut stream never gives its output count, and some gateways give no counts at all."""
        usage = self.billed_calls[-1].usage
        if not any(one.usage.context_tokens for one in self.billed_calls):
            usage, self.is_estimated = usage._replace(input_tokens=prompt_tokens), True
        if not (self.stop_reason and self._output_counted):
            output = max(usage.output_tokens, estimated_tokens(self._received_bytes, tokenizer))
            usage, self.is_estimated = usage._replace(output_tokens=output), True
        self.billed_calls[-1] = self.billed_calls[-1]._replace(usage=usage)

    def has_used(self, max_tokens: int) -> bool:
        """Whether this limit cut the reply off, and not a lower one of the server's own."""
        is_near = self.is_estimated or self.usage.output_tokens > 0.9 * max_tokens
        return self.stop_reason == "max_tokens" and bool(is_near)

    @property
    def began(self) -> bool:
        return bool(self.billed_calls)

    @property
    def usage(self) -> Usage:
        """Of the reply itself, whose prompt is the context."""
        return next(
            (one for one in reversed(self.billed_calls) if not one.purpose), self.billed_calls[-1]
        ).usage

    @property
    def is_cached(self) -> bool:
        """False for a prompt under the model's minimum, which the API leaves uncached without a word."""
        return bool(self.usage.context_tokens > self.usage.input_tokens)

    @property
    def cut_off(self) -> str:
        """The stop reason of a reply that the model did not get to finish, or ""."""
        return "" if self.stop_reason in _WHOLE else self.stop_reason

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
        return self.refusal_details[0]

    @property
    def refusal_details(self) -> tuple[str, str]:
        """The category and the explanation, whenever in the reply the refusal came."""
        given = self._message.get("stop_details")
        details = given if isinstance(given, dict) else {}
        return (
            f"{details.get('category') or 'unspecified'!s:.40}",
            f"{details.get('explanation') or ''!s:.500}",
        )

    def _add(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                    piece = event["delta"].get(field) or ""
                    self._pieces.setdefault((event["index"], field), []).append(piece)
                    self._received_bytes += text_size(piece)
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._begin(event["message"])
            case "message_delta":
                self._update(event["delta"], event.get("usage") or {})
            case "message":
                self._begin(event)
                self._update(event, event.get("usage") or {})

    def _begin(self, message: dict[str, Any]) -> None:
        self._message, self.id = message, str(message.get("id") or "")
        self._blocks = dict(enumerate(message.get("content") or []))
        self._count(message.get("usage") or {})

    def _update(self, delta: dict[str, Any], usage: dict[str, Any]) -> None:
        self._message = self._message | _without_nulls(delta)
        self._count(usage)
        self._output_counted |= usage.get("output_tokens") is not None
        if stop_reason := delta.get("stop_reason"):
            self._assemble()
            self.stop_reason = str(stop_reason)
            last = next(reversed(self._blocks.values()), {})
            if self.cut_off and last.get("type") == "tool_use":
                self.broken_calls.add(last["id"])  # even if its arguments so far are valid JSON

    def _count(self, usage: dict[str, Any]) -> None:
        """Counts are cumulative. The top level leaves out compaction and advisor calls; `iterations` not."""
        reported = self.reported | _without_nulls(usage)
        self.billed_calls = [
            BilledCall(
                _PURPOSES.get(entry.get("type"), ""),
                str(entry.get("model") or self._message.get("model") or ""),
                _usage(entry, reported.get("cache_creation") or {}),
            )
            for entry in reported.get("iterations") or [reported]
        ]
        self.reported = reported
        thinking = (reported.get("output_tokens_details") or {}).get("thinking_tokens")
        self.thinking_tokens = None if thinking is None else _tokens(thinking)

    def _assemble(self) -> None:
        for (index, field), pieces in self._pieces.items():
            block, joined = self._blocks[index], _whole_characters("".join(pieces))
            if field != "partial_json":
                block[field] = (block.get(field) or "") + joined
            elif joined:
                try:
                    block["input"] = msgspec.json.decode(joined, type=dict)
                except msgspec.DecodeError:
                    self.broken_calls.add(block["id"])
        self._pieces.clear()
        self.content = [block for block in self._blocks.values() if _can_be_sent_back(block)]
        # The API takes no assistant turn that ends in thinking, as a cut one may.
        while self.content and self.content[-1]["type"] in ("thinking", "redacted_thinking"):
            self.content.pop()
        for call in self.calls:
            call.update(id=str(call["id"]), name=str(call["name"]), input=dict(call.get("input") or {}))


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """A null means "unchanged"."""
    return {key: value for key, value in fields.items() if value is not None}


def _whole_characters(text: str) -> str:
    """Joins a surrogate pair that came in two events, and replaces half a pair, which cannot be sent back."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _can_be_sent_back(block: Block) -> bool:
    if block["type"] == "text":
        return bool((block.get("text") or "").strip())
    return block["type"] != "thinking" or bool(block.get("signature"))


def _usage(counts: dict[str, Any], first_split: dict[str, Any]) -> Usage:
    """The split by lifetime comes only with a stream's first event, so the total is what counts."""
    split = counts.get("cache_creation") or {}
    total = counts.get("cache_creation_input_tokens")
    written = sum(map(_tokens, split.values())) if total is None else _tokens(total)
    one_hour = min(written, _tokens((split or first_split).get("ephemeral_1h_input_tokens")))
    return Usage(
        _tokens(counts.get("input_tokens")),
        written - one_hour,
        one_hour,
        _tokens(counts.get("cache_read_input_tokens")),
        _tokens(counts.get("output_tokens")),
    )


def _tokens(count: Any) -> int:
    return max(0, int(count or 0))
