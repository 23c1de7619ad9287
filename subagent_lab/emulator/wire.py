"""Responses in the API's own shapes: a message, and the same message as server-sent events."""

from collections.abc import Iterator

import msgspec

from ..catalog import Usage
from .blocks import Json
from .generation import Generation
from .prompt import Prompt
from .rules import Settings

_KNOWN_AT_THE_END = ("output_tokens_details", "iterations")
_BLANKS: Json = {"text": "", "thinking": "", "signature": "", "input": {}, "content": None}


def message(
    message_id: str, prompt: Prompt, settings: Settings, made: Generation, calls: list[Usage], summary: str
) -> Json:
    """With a `summary`, the first of the `calls` made it. The top level of `usage` leaves that out."""
    usage = _usage_fields(calls[-1]) | {
        "output_tokens_details": {"thinking_tokens": made.thinking_tokens},
        "service_tier": "standard",
        "speed": settings.speed or "standard",
        "inference_geo": settings.inference_geo or "global",
    }
    if summary:
        kinds = ("compaction", "message")
        usage["iterations"] = [
            {"type": kind, **_usage_fields(call)} for kind, call in zip(kinds, calls, strict=True)
        ]
    return {
        "id": message_id,
        "type": "message",
        "role": "assistant",
        "model": prompt.model.id,
        "content": [{"type": "compaction", "content": summary}, *made.content] if summary else made.content,
        "stop_reason": made.stop_reason,
        "stop_sequence": made.stop_sequence,
        "usage": usage,
        **({"input_transformations": prompt.dropped} if prompt.dropped else {}),
    }


def _usage_fields(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "cache_creation_input_tokens": usage.cache_write_5m_tokens + usage.cache_write_1h_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write_5m_tokens,
            "ephemeral_1h_input_tokens": usage.cache_write_1h_tokens,
        },
        "output_tokens": usage.output_tokens,
    }


def event(fields: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (fields["type"].encode(), msgspec.json.encode(fields))


def opening_event(message: Json) -> bytes:
    usage = {key: value for key, value in message["usage"].items() if key not in _KNOWN_AT_THE_END}
    usage["output_tokens"] = min(1, usage["output_tokens"])
    empty: Json = {**message, "content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    return event({"type": "message_start", "message": empty})


def content_events(message: Json) -> list[bytes]:
    events = [event({"type": "ping"})]
    for index, block in enumerate(message["content"]):
        blank = {key: _BLANKS.get(key, value) for key, value in block.items()}
        events.append(event({"type": "content_block_start", "index": index, "content_block": blank}))
        events += [
            event({"type": "content_block_delta", "index": index, "delta": delta}) for delta in _deltas(block)
        ]
        events.append(event({"type": "content_block_stop", "index": index}))
    return events


def closing_events(message: Json) -> list[bytes]:
    usage = {
        key: value
        for key, value in message["usage"].items()
        if key.endswith("_tokens") or key in _KNOWN_AT_THE_END
    }
    delta = {"stop_reason": message["stop_reason"], "stop_sequence": message["stop_sequence"]}
    return [event({"type": "message_delta", "delta": delta, "usage": usage}), event({"type": "message_stop"})]


def _deltas(block: Json) -> Iterator[Json]:
    match block["type"]:
        case "text":
            yield from ({"type": "text_delta", "text": half} for half in _halves(block["text"]))
        case "tool_use":
            arguments = msgspec.json.encode(block["input"]).decode() if block["input"] else ""
            yield from ({"type": "input_json_delta", "partial_json": half} for half in _halves(arguments))
        case "compaction":
            yield {"type": "compaction_delta", "content": block["content"]}
        case "thinking":
            if block["thinking"]:
                yield {"type": "thinking_delta", "thinking": block["thinking"]}
            yield {"type": "signature_delta", "signature": block["signature"]}


def _halves(text: str) -> list[str]:
    """Two pieces are enough to make a reader join them, and more would only cost time."""
    middle = len(text) // 2
    return [text[:middle], text[middle:]] if middle else [text]
