"""A script's reply as content blocks, counted and cut to `max_tokens`."""

from typing import NamedTuple

from .blocks import Json, digest, size_of
from .prompt import Prompt
from .reply import Reply
from .rules import Settings
from .signatures import Signature
from .tokens import characters_in, pad, tokens_in

THINKING_TOKENS = 40  # in a reply that declares no size, at any effort


class Generation(NamedTuple):
    content: list[Json]
    stop_reason: str
    tokens: int
    thinking_tokens: int = 0
    stop_sequence: str | None = None


def generate(reply: Reply, prompt: Prompt, settings: Settings, max_tokens: int) -> Generation:
    model = prompt.model
    limit = min(max_tokens, model.context - prompt.size)
    thinking = settings.thinking_on(model)
    thought = 0
    if thinking.type in ("adaptive", "enabled"):
        unless_declared = THINKING_TOKENS if reply.output_tokens is None else 0
        thought = unless_declared if reply.thinking_tokens is None else reply.thinking_tokens

    calls: list[Json] = [
        {"type": "tool_use", "id": f"toolu_{digest(prompt.conversation, place):014x}", "name": call.name}
        | {"input": call.arguments}
        for place, call in enumerate(reply.calls)
    ]
    text = reply.text
    if reply.output_tokens is not None:
        rest = (
            reply.output_tokens - thought - sum(tokens_in(size_of(call), model.tokenizer) for call in calls)
        )
        text = pad(text, characters_in(min(rest, limit + 1), model.tokenizer))
    stops = [stop for stop in settings.stop_sequences or () if stop and stop in text]
    stop = min(stops, key=text.index, default=None)
    if stop:
        text, calls = text[: text.index(stop)], []

    content: list[Json] = []
    if kept := min(thought, limit):
        shown = (
            "Thinking it over." if thinking.display == "summarized" or "enabled" not in model.rejects else ""
        )
        signature = Signature(model.id, kept, prompt.conversation).as_text(shown)
        content.append({"type": "thinking", "thinking": shown, "signature": signature})
    used = thought
    said: list[Json] = [{"type": "text", "text": text}] if text else []
    for block in said + calls:
        room, used = limit - used, used + tokens_in(size_of(block), model.tokenizer)
        if room > 0:
            content.append(block if used <= limit else _cut(block, characters_in(room, model.tokenizer)))
    if used > limit:
        return Generation(
            content, "max_tokens" if limit == max_tokens else "model_context_window_exceeded", limit, kept
        )
    reason = "tool_use" if calls else "end_turn"
    return Generation(content, reply.stop_reason or ("stop_sequence" if stop else reason), used, kept, stop)


def _cut(block: Json, size: int) -> Json:
    if block["type"] == "text":
        return {**block, "text": block["text"].encode()[:size].decode(errors="ignore")}
    return {**block, "input": {}}
