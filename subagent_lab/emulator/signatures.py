"""Thinking signatures. As in the real API, a signature carries the thinking that the reply leaves out."""

from functools import lru_cache
from typing import NamedTuple

from .blocks import digest
from .refusal import Refusal

_MARK = "emulated"


class Signature(NamedTuple):
    model: str
    tokens: int
    conversation: int  # the identity of everything before the block

    def as_text(self, thinking: str) -> str:
        return f"{_MARK}:{self.tokens}:{self.conversation}:{digest(*self, thinking):x}:{self.model}"


@lru_cache(maxsize=8192)
def read_signature(text: str, thinking: str) -> Signature | None:
    """None for one that the real API made, which cannot be checked here."""
    if not text.startswith(_MARK):
        return None
    try:
        _, tokens, conversation, _, model = text.split(":", 4)
        signature = Signature(model, int(tokens), int(conversation))
        if signature.as_text(thinking) == text:
            return signature
    except ValueError:
        pass
    raise Refusal("Invalid `signature` in `thinking` block")
