"""One agent at work. Main, fork and independent agents differ only in the conversation they start with."""

import asyncio
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import prompt_tags
from ..agents import Agent, ModelChoice
from ..catalog import Model
from ..policy import TTL_SECONDS
from .conversation import Block, Conversation, text_block

PARTIAL = ("max_turns", "cut_off")  # it reported, but did not get to finish
ENDED = ("completed", *PARTIAL, "failed", "stopped")
LOGGED_CHARACTERS = 20_000  # of one entry: the log outlives compactions, so it must not hold whole files


class Entry(NamedTuple):
    """One line of `Run.log` or of `Run.conversation`, which list the kinds."""

    kind: str
    text: str


class IntendedAgent(NamedTuple):
    """The agent for which inline or forked work stands in, and its own model, if it has one."""

    role: str = ""
    model: str = ""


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
class RunningAgent:
    id: str
    kind: str
    role: str
    conversation: Conversation
    choice: ModelChoice
    catalog_model: Model | None  # None for a model that the catalog lacks
    ttl: str
    window: float
    brief: str
    definition: Agent | None = None  # whose tools, mode and turn limit apply
    opening: list[Block] = field(default_factory=list)  # what a compaction keeps before the summary
    assignment: list[Block] = field(default_factory=list)  # and after it
    sibling_key: Hashable = None  # equal for agents whose first requests share a prefix
    spawned_by: str = ""
    prompt_number: int = 1  # which of the user's prompts it serves: the task, or a later message
    background: bool = False
    intended: IntendedAgent = field(default_factory=IntendedAgent)

    state: str = "queued"
    report: str = ""
    fault: str = ""  # "network", if that is why it failed
    files_changed: set[str] = field(default_factory=set)
    inbox: "list[Block | RunningAgent]" = field(default_factory=list)  # messages, and children that ended
    log: list[Entry] = field(default_factory=list)
    chat: list[Entry] = field(default_factory=list)  # what passed between the user and the main agent
    owes_reply: bool = False  # it has read a message, and said nothing since
    transcript: list[Block] = field(default_factory=list)  # the messages of its answered requests
    released: asyncio.Event = field(default_factory=asyncio.Event)  # it ended, or went to the background
    task: "asyncio.Task[None] | None" = None

    started: float = math.nan
    ended: float = math.nan
    reported: float = math.nan
    last_sent: float = math.nan
    cached_for: ModelChoice | None = None  # None if its last request left nothing in the cache
    cut_off: str = ""  # the stop reason of its last reply, if that reply was not whole
    last_message_id: str = ""
    context_tokens: int = 0
    requests: int = 0
    prompt_tokens: int = 0
    read_tokens: int = 0
    cost_usd: float = 0.0

    @property
    def tokenizer(self) -> float:
        return self.catalog_model.tokenizer if self.catalog_model else 1.0

    @property
    def usable_window(self) -> float:
        """With compaction off, it is the API's refusal that compacts."""
        if self.catalog_model is None or self.window == math.inf:
            return self.window
        return min(self.window, self.catalog_model.context)

    @property
    def next_prompt_tokens(self) -> int:
        return self.conversation.estimated_tokens(self.tokenizer)

    @property
    def is_over(self) -> bool:
        return self.state in ENDED

    def is_cached(self, now: float) -> bool:
        """Whether repeating its last request would be a cache read."""
        last, same = self.cached_for, (self.choice.model, self.choice.effort)
        is_fresh = now <= self.last_sent + TTL_SECONDS[self.ttl]
        return is_fresh and last is not None and (last.model, last.effort) == same

    def note(self, kind: str, text: str) -> None:
        self.log.append(Entry(kind, text[:LOGGED_CHARACTERS]))

    def record(self, conversation: Conversation, reply: list[Block], purpose: str) -> None:
        """Add to the transcript what the request that was just answered had new, and its reply."""
        system = [] if self.transcript else [{"role": "system", "content": [conversation.system]}]
        messages = [*system, *conversation.unsent, {"role": "assistant", "content": reply}]
        self.transcript += [
            one | {"message_id": self.last_message_id, "purpose": purpose} for one in messages
        ]

    def whole_transcript(self) -> list[Block]:
        """With a last message that got no reply, and so belongs to no request."""
        return [
            *self.transcript,
            *(one | {"message_id": "", "purpose": ""} for one in self.conversation.unsent),
        ]

    def deliver_report(self, now: float) -> str:
        """The report as the parent gets it. The files come from the tool log, not from the child's word."""
        self.reported = now
        files = f"\nFiles changed: {', '.join(sorted(self.files_changed))}" if self.files_changed else ""
        return prompt_tags.wrap_in_tag(
            prompt_tags.REPORT, f"{self.id} ({self.role}) {self.state}.\n{self.report}{files}"
        )

    def take_inbox(self, now: float) -> list[Block]:
        """The user's messages join the assignment, so that a compaction keeps them word for word."""
        items, self.inbox = self.inbox, []
        messages = [item for item in items if not isinstance(item, RunningAgent)]
        self.assignment = [*self.assignment, *messages]
        self.owes_reply |= bool(messages)
        return [
            text_block(item.deliver_report(now)) if isinstance(item, RunningAgent) else item for item in items
        ]

    def snapshot(self) -> AgentState:
        return AgentState(
            agent=self.id,
            kind=self.kind,
            role=self.role,
            model=self.catalog_model.id if self.catalog_model else self.choice.model,
            state=self.state,
            background=self.background,
            context_tokens=self.context_tokens,
            window=self.usable_window,
            cached_share=self.read_tokens / self.prompt_tokens if self.prompt_tokens else 0.0,
            cost_usd=self.cost_usd,
            requests=self.requests,
            task=self.brief,
        )
