"""The calls that a client made, each linked to the call whose conversation it carries on."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from ..ledger import hash_path
from ..runtime.conversation import PARTS
from .prompt import (
    Block,
    Change,
    Head,
    Json,
    blocks_of,
    message_blocks,
    reply_identity,
    shared_count,
    size_of,
    text_of,
)
from .quotes import MAX_ALIKE, Quotes

_PATH_ARGUMENTS = ("file_path", "path", "filename", "file")
_COMMAND_ARGUMENTS = ("command", "cmd", "pattern", "query", "url")


@dataclass(eq=False)
class NamedAgent:
    """One `with recording.agent(name):` block."""

    name: str
    outer: "NamedAgent | None"


class ToolUse(NamedTuple):
    name: str
    size: int
    path_hash: str
    command_hash: str


class Arrival(NamedTuple):
    """A user's block that this call is the first to send."""

    size: int
    tool: ToolUse | None  # the call that it answers
    is_error: bool
    quoted: list["Call"]  # earlier calls whose closing reply it holds


@dataclass(eq=False, slots=True)
class Call:
    number: int
    time: float
    named: NamedAgent | None
    head: Head
    is_ping: bool  # it asks for no reply, so it only keeps the cache warm
    key: int = 0  # of its messages
    is_thread: bool = False  # the server is to hold its conversation
    source: "Call | None" = None
    kept: int = 0  # message blocks that it has in common with its source
    added: list[Block] = field(default_factory=list)  # the others
    sizes: Counter[str] = field(default_factory=Counter)  # by part
    change: Change | None = None
    arrivals: list[Arrival] = field(default_factory=list)
    launch: "tuple[Call, str] | None" = None  # the call, and its tool, whose argument is this one's prompt

    ended: float = math.nan
    is_whole: bool = False  # its reply came, and was not cut off
    is_followed: bool = False
    tool_uses: dict[int, ToolUse] = field(default_factory=dict)  # by the hash of their ids
    reply_size: int = 0
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))  # by frame

    @property
    def prompt_size(self) -> int:
        return self.head.size + self.sizes.total()

    def blocks(self) -> list[Block]:
        pieces, wanted, call = [], self.kept + len(self.added), self
        while wanted:
            pieces.append(call.added[: max(0, wanted - call.kept)])
            wanted, call = min(wanted, call.kept), call.source or call
        return [block for piece in reversed(pieces) for block in piece]


class CallLog:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._heads: dict[Head, Head] = {}  # so that each is held once
        self._by_messages: dict[int, Call] = {}
        self._by_reply: dict[object, deque[Call]] = defaultdict(lambda: deque(maxlen=MAX_ALIKE))
        self._threads: dict[str, tuple[Call, list[Block]]] = {}  # by response id, with the reply's blocks
        self._failed: dict[tuple[int, Head], Call] = {}
        self._closing_replies: Quotes[Call] = Quotes()
        self._tool_arguments: Quotes[tuple[Call, str]] = Quotes()
        self._latest_start: dict[object, Call] = {}  # by model and tools

    def begin(self, body: Json, time: float, named: NamedAgent | None) -> Call:
        """The call for a request. One that repeats a failed request is the same call."""
        head, messages, held = Head.of(body), body["messages"], []
        previous_id = (body.get("thread") or {}).get("previous_message_id", "")
        source, reply = self._threads.get(previous_id, (None, []))
        if source:  # the server holds the conversation, and only what is new is sent
            head = head._replace(tools=source.head.tools, system=source.head.system)
            held = source.blocks() + reply
            messages = [*[{}] * (held[-1].message + 1), *messages]
        blocks = held + message_blocks(messages, held[-1].message + 1 if held else 0)
        keys, sizes = [0], dict.fromkeys(PARTS, 0)  # `keys[n]` stands for the first n blocks
        for block in blocks:
            keys.append(hash((keys[-1], block.identity)))
            if block.part == "summary":  # the API drops what stands before its own summary
                sizes = dict.fromkeys(PARTS, 0)
            sizes[block.part] += block.size
        if call := self._failed.pop((keys[-1], head), None):
            call.ended = math.nan
            return call

        is_ping = body.get("max_tokens") == 0
        call = Call(len(self.calls), time, named, self._heads.setdefault(head, head), is_ping, keys[-1])
        call.is_thread, call.sizes = "thread" in body, Counter(sizes)
        source, seen = (source, len(held)) if source else self._find_source(call, messages, blocks, keys)
        if source:
            edited = self._follow(call, source, blocks, keys)
        else:
            edited, call.change = [], self._change_at_start(call)
        call.added = blocks[call.kept :]
        for block in dict.fromkeys([*edited, *blocks[seen:]]):
            if messages[block.message].get("role") == "user":
                given = blocks_of(messages[block.message]["content"])[block.place]
                self._add_arrival(call, given, block, blocks)
        self.calls.append(call)
        return call

    def fail(self, call: Call) -> None:
        self._failed[call.key, call.head] = call

    def finish(self, call: Call, response_id: str, content: list[Json]) -> None:
        """Remember a reply, so that the prompts that hold it can be traced to this call."""
        if call.is_ping:
            return
        self._by_messages[call.key] = call
        identity, is_unique = reply_identity(content)
        for key in ((call.key, identity), identity if is_unique else (id(call.head), identity)):
            self._by_reply[key].append(call)
        if call.is_thread:
            reply = message_blocks([{"role": "assistant", "content": content}], 0)
            number = call.blocks()[-1].message + 1
            reply = [msgspec.structs.replace(block, message=number) for block in reply]
            self._threads[response_id] = call, reply
        for block in content:
            if block["type"] == "tool_use":
                arguments = {name: value for name, value in block["input"].items() if isinstance(value, str)}
                targets = (_hash_first(arguments, names) for names in (_PATH_ARGUMENTS, _COMMAND_ARGUMENTS))
                call.tool_uses[hash(block["id"])] = ToolUse(block["name"], size_of(block), *targets)
                self._tool_arguments.add(max(arguments.values(), key=len, default=""), (call, block["name"]))
        text = "\n".join(map(text_of, content))
        call.reply_size = len(text)
        if not call.tool_uses:
            self._closing_replies.add(text, call)

    def _find_source(
        self, call: Call, messages: list[Json], blocks: list[Block], keys: list[int]
    ) -> tuple[Call | None, int]:
        """The call whose prompt or reply stands latest in these blocks, and how many of them it has seen."""
        after_last_reply = 0
        for count in range(len(blocks), 0, -1):
            block = blocks[count - 1]
            # The very same prompt, sent again, is another try and does not carry on the first.
            earlier = self._by_messages.get(keys[count]) if count < len(blocks) or call.is_ping else None
            if earlier and call.head.is_same_agent(earlier.head):
                return earlier, count
            if messages[block.message]["role"] != "assistant" and block.part != "summary":
                continue
            after_last_reply = after_last_reply or count
            if block.place == 0:
                identity, _ = reply_identity(blocks_of(messages[block.message]["content"]))
                for key in ((keys[count - 1], identity), identity, (id(call.head), identity)):
                    if found := self._by_reply.get(key):
                        return next((one for one in reversed(found) if not one.is_followed), found[-1]), count
        return None, after_last_reply

    def _follow(self, call: Call, source: Call, blocks: list[Block], keys: list[int]) -> list[Block]:
        """If the history was edited, the blocks of text that were put into it."""
        call.source, call.kept = source, source.kept + len(source.added)
        source.is_followed |= not call.is_ping
        call.change = call.head.change_from(source.head)
        if call.kept < len(keys) and keys[call.kept] == source.key:
            return []
        before = source.blocks()
        call.kept = shared_count(blocks, before)
        place = f"messages[{before[call.kept].message}].content[{before[call.kept].place}]"
        call.change = call.change or Change("messages_changed", place)
        known = {block.identity for block in before}
        return [block for block in blocks if block.part == "history" and block.identity not in known]

    def _change_at_start(self, call: Call) -> Change | None:
        """A system prompt that changes and keeps its length has a date or an id in it."""
        alike = call.head.model, call.head.tools
        before, self._latest_start[alike] = self._latest_start.get(alike), call
        if before is None or call.sizes.total() > call.head.size / 10:
            return None
        sizes = [sum(block.size for block in one.head.system) for one in (before, call)]
        change = call.head.change_from(before.head)
        is_edited = change and change.diagnosis == "system_changed" and math.isclose(*sizes, rel_tol=0.01)
        return change if is_edited else None

    def _add_arrival(self, call: Call, given: Json, block: Block, blocks: list[Block]) -> None:
        def fit(earlier: Call) -> float:
            """Of equal replies, a summary is that of the conversation with most in common with this one."""
            if earlier is call.source or earlier.is_followed:
                return 0
            common = {one.identity for one in blocks} & {one.identity for one in earlier.blocks()}
            return 1 + len(common) + earlier.number / call.number

        text = text_of(given)
        if call.source is None and call.launch is None:
            launches = self._tool_arguments.take(text, lambda launch: not launch[0].is_followed)
            call.launch = max(launches, key=lambda launch: launch[0].number, default=None)
        tool = call.source.tool_uses.get(hash(given.get("tool_use_id"))) if call.source else None
        quoted = self._closing_replies.take(text, fit)
        call.arrivals.append(Arrival(block.size, tool, bool(given.get("is_error")), quoted))


def _hash_first(arguments: dict[str, str], names: tuple[str, ...]) -> str:
    return next((hash_path(arguments[name]) for name in names if name in arguments), "")
