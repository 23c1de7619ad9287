"""A span's token counts, under the names that the conventions and well-known emitters give them."""

from typing import Any

import msgspec

from ..values import Count

# The names under gen_ai.usage., under OpenInference's llm.token_count. and under the AI SDK's ai.usage.
_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "ai.usage.")
_NAMES = {
    "prompt": ("input_tokens prompt_tokens", "prompt", "inputTokens promptTokens"),
    "output": ("output_tokens completion_tokens", "completion", "outputTokens completionTokens"),
    "read": (
        "cache_read.input_tokens cache_read_input_tokens input_tokens.cached details.cache_read_tokens",
        "prompt_details.cache_read",
        "inputTokenDetails.cacheReadTokens cachedInputTokens",
    ),
    "written": (
        "cache_creation.input_tokens cache_write.input_tokens cache_creation_input_tokens "
        "cache_write_input_tokens input_tokens.cache_write details.cache_write_tokens",
        "prompt_details.cache_write",
        "inputTokenDetails.cacheWriteTokens",
    ),
    "reasoning": (
        "reasoning.output_tokens reasoning_tokens output_tokens.reasoning",
        "completion_details.reasoning",
        "reasoningTokens",
    ),
    "total": ("total_tokens", "total", "totalTokens"),
}
_ATTRIBUTES = {
    count: [prefix + name for prefix, names in zip(_PREFIXES, groups, strict=True) for name in names.split()]
    for count, groups in _NAMES.items()
}


class Usage(msgspec.Struct, gc=False):
    prompt: Count
    output: Count = 0  # an embedding has none
    read: Count | None = None
    written: Count = 0
    reasoning: Count | None = None
    total: Count | None = None

    @property
    def uncached(self) -> int:
        """By the conventions the prompt includes the cache, but some emitters pass on Anthropic's count."""
        cached = (self.read or 0) + self.written
        is_apart = cached > self.prompt or self.total == self.prompt + cached + self.output
        return self.prompt if is_apart else self.prompt - cached


def usage_of(attributes: dict[str, Any]) -> Usage | None:
    """None for a span without usage. Raises ValidationError if it has usage that cannot be read."""
    given = {
        count: attributes[name]
        for count, names in _ATTRIBUTES.items()
        for name in reversed(names)  # so that the first name stands
        if name in attributes
    }
    if "prompt" not in given and "output" not in given:
        return None
    usage = msgspec.convert(given, Usage, strict=False)  # an integer may be written as a string
    return usage if usage.prompt or usage.output or usage.read or usage.written else None
