"""Cache diagnostics: where a request parted from the earlier one that it names."""

from typing import NamedTuple

from .blocks import Json
from .body import Body, Part
from .prompt import Prompt
from .rules import Settings

REMEMBERED_REQUESTS = 5_000


class _Seen(NamedTuple):
    model: tuple[str, bool]
    tools: int
    system: int
    message_count: int
    messages: int
    last_key: int
    tokens: int


class Diagnostics:
    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}

    def of(
        self, message_id: str, body: Body, settings: Settings, prompt: Prompt, read_tokens: int
    ) -> Json | None:
        """The response's `diagnostics`: None where nothing was asked or nothing diverged."""
        if settings.diagnostics is None:
            return None
        previous_id = settings.diagnostics.get("previous_message_id")
        before = self._seen.get(str(previous_id))
        now = self._seen[message_id] = _Seen(
            (prompt.model.id, settings.speed == "fast"),
            _identity([body.tools]),
            _identity([body.system]),
            len(body.messages),
            _identity(body.messages),
            prompt.keys[-1],
            prompt.tokens[-1],
        )
        if len(self._seen) > REMEMBERED_REQUESTS:
            del self._seen[next(iter(self._seen))]
        if previous_id is None or (before and before.last_key in prompt.keys):
            return None
        if before is None:
            return {"cache_miss_reason": {"type": "previous_message_not_found"}}
        now = now._replace(messages=_identity(body.messages[: before.message_count]))
        for part in ("model", "tools", "system", "messages"):
            if getattr(now, part) != getattr(before, part):
                missed = max(0, before.tokens - read_tokens)
                return {"cache_miss_reason": {"type": f"{part}_changed", "cache_missed_input_tokens": missed}}
        return {"cache_miss_reason": {"type": "unavailable"}}  # a setting changed, such as effort


def _identity(parts: list[Part]) -> int:
    return hash(tuple(block.identity for part in parts for block in part.blocks))
