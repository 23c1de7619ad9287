"""One agent at work. Main, fork and independent agents differ only in the conversation they start with."""

import asyncio
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import tags
from ..agents import Agent, ModelChoice
from ..catalog import Model
from .conversation import Block, Conversation, text_block

ENDED = ("completed", "max_turns", "failed", "stopped")


class Entry(NamedTuple):
    """One line of what an agent did. `kind` is task, text, call, result or event."""

    kind: str
    text: str


class AgentState(NamedTuple):
    agent: str
    kind: str
    role: str
    model: str
    state: str  # queued, running, asking, retrying, compacting, waiting, idle, or one of ENDED
    background: bool
    context_tokens: int
    window: float  # infinite when compaction is off
    cached_share: float
    cost_usd: float
    requests: int
    task: str


@dataclass(eq=False)
class Thread:
    id: str
    kind: str
    role: str
    conversation: Conversation
    choice: ModelChoice
    limits: Model | None  # None for a model that the catalog lacks
    ttl: str
    window: float
    brief: str
    rules: Agent | None = None  # whose tools, mode and turn limit apply
    opening: list[Block] = field(default_factory=list)  # what a compaction keeps before the summary
    assignment: list[Block] = field(default_factory=list)  # and after it
    sibling_key: Hashable = None  # equal for agents whose first requests share a prefix
    spawned_by: str = ""
    background: bool = False

    state: str = "queued"
    report: str = ""
    files_changed: set[str] = field(default_factory=set)
    inbox: "list[Block | Thread]" = field(
        default_factory=list
    )  # the user's messages, and children that ended
    log: list[Entry] = field(default_factory=list)
    released: asyncio.Event = field(default_factory=asyncio.Event)  # it ended, or went to the background
    job: "asyncio.Task[None] | None" = None

    started: float = math.nan
    ended: float = math.nan
    reported: float = math.nan
    last_sent: float = math.nan
    last_message_id: str = ""
    context_tokens: int = 0
    requests: int = 0
    prompt_tokens: int = 0
    read_tokens: int = 0
    cost_usd: float = 0.0

    @property
    def tokenizer(self) -> float:
        return self.limits.tokenizer if self.limits else 1.0

    @property
    def usable_window(self) -> float:
        return (
            min(self.window, self.limits.context) if self.limits and self.window < math.inf else self.window
        )

    @property
    def next_prompt_tokens(self) -> int:
        return self.conversation.estimated_tokens(self.tokenizer)

    @property
    def is_over(self) -> bool:
        return self.state in ENDED

    def note(self, kind: str, text: str) -> None:
        self.log.append(Entry(kind, text))

    def hand_in(self, now: float) -> str:
        """The report as the parent gets it. The files come from the tool log, not from the child's word."""
        self.reported = now
        files = f"\nFiles changed: {', '.join(sorted(self.files_changed))}" if self.files_changed else ""
        return tags.tagged(tags.REPORT, f"{self.id} ({self.role}) {self.state}.\n{self.report}{files}")

    def take_inbox(self, now: float) -> list[Block]:
        items, self.inbox = self.inbox, []
        return [text_block(item.hand_in(now)) if isinstance(item, Thread) else item for item in items]

    def snapshot(self) -> AgentState:
        cached_share = self.read_tokens / self.prompt_tokens if self.prompt_tokens else 0.0
        model = self.limits.id if self.limits else self.choice.model
        return AgentState(
            *(self.id, self.kind, self.role, model, self.state, self.background),
            *(
                self.context_tokens,
                self.usable_window,
                cached_share,
                self.cost_usd,
                self.requests,
                self.brief,
            ),
        )
