"""The API's own compaction at a threshold. The lab's runtime compacts by itself, and does not use this."""

from dataclasses import replace

from .. import prompt_tags
from ..catalog import Model
from .body import Body, Part, read_message
from .refusal import Refusal
from .rules import Settings, is_from_4_6

DEFAULT_TRIGGER = 150_000
SMALLEST_TRIGGER = 50_000
_KEEP_THINKING = {"type": "clear_thinking_20251015", "keep": "all"}  # Claude Code sends it. It clears nothing


def trigger_tokens(settings: Settings, model: Model) -> float:
    """The prompt size from which the request asks to be compacted."""
    asked = (settings.context_management or {}).get("edits") or []
    edits = [edit for edit in asked if edit != _KEEP_THINKING]
    if not edits:
        return float("inf")
    if len(edits) > 1 or edits[0].get("type") != "compact_20260112" or edits[0].get("pause_after_compaction"):
        raise Refusal("context_management: the emulator has only compact_20260112, without a pause.")
    trigger = int((edits[0].get("trigger") or {}).get("value", DEFAULT_TRIGGER))
    if trigger < SMALLEST_TRIGGER or not is_from_4_6(model):
        raise Refusal(f"Compaction needs a model from 4.6 on, and a trigger of {SMALLEST_TRIGGER} or more.")
    return trigger


def summary_message(summary: str) -> Part:
    return read_message({"role": "user", "content": prompt_tags.wrap_in_tag(prompt_tags.SUMMARY, summary)})


def since_compaction(body: Body) -> Body:
    """The body without all that comes before its last compaction block, which always opens a reply."""
    for index in reversed(range(len(body.messages))):
        message = body.messages[index]
        if (
            message.blocks
            and message.blocks[0].type == "compaction"
            and message.blocks[0].content.get("content")
        ):
            summary = summary_message(message.blocks[0].content["content"])
            marked = summary._replace(blocks=(summary.blocks[0]._replace(ttl=message.blocks[0].ttl),))
            rest = [message._replace(blocks=message.blocks[1:])] if message.blocks[1:] else []
            return replace(body, messages=[marked, *rest, *body.messages[index + 1 :]])
    return body
