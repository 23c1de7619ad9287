"""The fields that we read, under the names of both OpenCode 1 and OpenCode 2."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from ..values import Block, Count, Milliseconds

# OpenCode subtracts the cache from the input and the reasoning from the output, which can go below zero.
Difference = Annotated[int, Meta(ge=-(10**9), le=10**9)]


class Times(Struct, gc=False):
    created: Milliseconds | None = None
    completed: Milliseconds | None = None
    start: Milliseconds | None = None
    end: Milliseconds | None = None


class Cache(Struct, gc=False):
    read: Count
    write: Count


class Tokens(Struct, gc=False):
    input: Difference
    output: Difference
    reasoning: Count = 0
    total: Count | None = None
    cache: Cache | None = None


class ToolState(Struct, gc=False):
    status: str = ""
    input: Any = None
    output: str | None = None
    content: list[Block] | None = None
    error: Any = None
    metadata: Any = None
    structured: Any = None
    time: Times | None = None


class Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    synthetic: bool = False
    auto: bool | None = None
    tool: str = ""
    name: str = ""
    state: ToolState | None = None
    tokens: Tokens | None = None  # of the step that this part finishes
    time: Times | None = None


class Changes(Struct, gc=False):
    """A user message has the turn's changed files as its summary. They are large, and not needed."""


class Message(Struct, gc=False):
    id: str = ""
    role: str = ""
    type: str = ""
    time: Times = field(default_factory=Times)
    parent: str = field(name="parentID", default="")  # the user's message
    model_id: str = field(name="modelID", default="")
    model: Any = None
    agent: str = ""
    mode: str = ""
    tokens: Tokens | None = None
    finish: str | None = None
    summary: bool | str | Changes | None = None
    # OpenCode 2 has no table of parts.
    text: str = ""
    content: list[Part] = []
    reason: str = ""


class Session(Struct, gc=False):
    id: str
    parent: str | None = field(name="parentID", default=None)
    directory: str | None = None
    title: str | None = None
    version: str | None = None
    time: Times = field(default_factory=Times)
