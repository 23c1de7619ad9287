"""A request as the cache sees it: one sequence of blocks, each with a key for the prefix that it ends."""

from ..catalog import Model
from .blocks import THINKING, Block, Json, digest, marker_ttl
from .body import Body, Part
from .refusal import Refusal
from .rules import Settings
from .signatures import read_signature
from .tokens import CLOSING_TOKENS, TOOL_PREAMBLE_TOKENS, tokens_in

MAX_BREAKPOINTS = 4
_COUNTED_AS_ONE = ("tool_use", "tool_result")  # several in a row take one position of the look-back


class Prompt:
    """`keys`, `tokens` (running totals) and `positions` have one entry a block."""

    def __init__(self, body: Body, settings: Settings, model: Model) -> None:
        self.model = model
        self.keys: list[int] = []
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.breakpoints: dict[int, int] = {}  # block -> TTL in seconds
        self.dropped: list[Json] = []
        self.conversation = 0  # what a thinking block is bound to: content alone, free of settings
        self._thinking = settings.thinking_on(model)
        self._position = self._last_markable = -1
        self._last_type = ""

        # A setting enters the key where the cache first depends on it.
        self._key = digest(
            model.id, self._thinking.type, self._thinking.budget_tokens, settings.effort_on(model)
        )
        self._total = TOOL_PREAMBLE_TOKENS if body.tools.blocks else 0
        searches = [tool for tool in body.tools.blocks if tool.type.startswith("web_search")]
        for tool in body.tools.blocks:
            if tool not in searches:
                self._add(tool)
        self._depend_on(settings.speed == "fast", any(message.has_citations for message in body.messages))
        for block in (*searches, *body.system.blocks):
            self._add(block)
        choice = settings.tool_choice or {"type": "auto"}
        self._depend_on(sorted(choice.items()), any(message.has_images for message in body.messages))
        self._add_messages(body.messages)
        self._place_breakpoints(marker_ttl(settings.cache_control))
        self.size = self._total + CLOSING_TOKENS

    def _depend_on(self, *settings: object) -> None:
        self._key = hash((self._key, digest(*settings)))

    def _add(self, block: Block, tokens: int | None = None) -> None:
        kind, identity, size, ttl, _ = block
        if kind not in THINKING:
            self.conversation = hash((self.conversation, identity))
            self._last_markable = len(self.keys)
        if ttl:
            self.breakpoints[len(self.keys)] = ttl
        if kind != self._last_type or kind not in _COUNTED_AS_ONE:
            self._position += 1
        self._last_type = kind
        self._key = hash((self._key, identity))
        self._total += tokens_in(size, self.model.tokenizer) if tokens is None else tokens
        self.keys.append(self._key)
        self.tokens.append(self._total)
        self.positions.append(self._position)

    def _add_messages(self, messages: list[Part]) -> None:
        kept_from = 0
        if not self.model.keeps_thinking:
            plain_turns = (
                i for i, message in enumerate(messages) if message.role == "user" and not message.answers
            )
            kept_from = max(plain_turns, default=0)
        for index, message in enumerate(messages):
            for place, block in enumerate(message.blocks):
                if block.type not in THINKING:
                    self._add(block)
                elif index >= kept_from:
                    self._add_thinking(block, index, place)

    def _add_thinking(self, block: Block, index: int, place: int) -> None:
        signature = read_signature(block.content.get("signature", ""), block.content.get("thinking", ""))
        if signature is None:
            self._add(block)
        elif signature.model != self.model.id:
            pass  # another model cannot read it, and is not billed for it
        elif signature.conversation == self.conversation or not self.model.binds_thinking:
            self._add(block, signature.tokens)
        else:
            path = f"messages.{index}.content.{place}"
            if (self._thinking.block_binding or {}).get("prefix_mismatch_behavior") != "drop_block":
                raise Refusal(
                    f"{path}: Invalid `signature` in `thinking` block. The block is bound to a different "
                    "conversation: the system prompt, the tools or an earlier message has changed."
                )
            self.dropped.append(
                {"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"}
            )

    def _place_breakpoints(self, automatic_ttl: int) -> None:
        if automatic_ttl and self.breakpoints.setdefault(self._last_markable, automatic_ttl) != automatic_ttl:
            raise Refusal("The top-level cache_control and that of the last block have different ttl values.")
        ttls = list(self.breakpoints.values())
        if len(ttls) > MAX_BREAKPOINTS:
            raise Refusal(
                f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. "
                f"Found {len(ttls)}."
            )
        if ttls != sorted(ttls, reverse=True):
            raise Refusal("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")
