"""The fields that we read from a line of a rollout. The decoder skips the rest."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from ..values import Block, Count

Sum = Annotated[int, Meta(ge=0, le=10**13)]


class Usage(Struct, gc=False):
    input_tokens: Count  # with what was read from the cache or written to it
    output_tokens: Count  # with reasoning
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None


class Total(Usage, gc=False):
    """Of a whole thread, which can be far more than one request."""

    input_tokens: Sum
    output_tokens: Sum
    cached_input_tokens: Sum | None = None
    cache_write_input_tokens: Sum | None = None
    reasoning_output_tokens: Sum | None = None


class Counts(Struct, gc=False):
    last_token_usage: Usage | None = None
    total_token_usage: Total | None = None

    def __post_init__(self) -> None:
        if not (self.last_token_usage or self.total_token_usage):
            raise ValueError("It has no usage.")


class Settings(Struct, gc=False):
    model: str | None = None
    service_tier: str | None = None


class Item(Struct, gc=False):
    type: str = ""
    content: Raw = Raw()
    encrypted_content: str | None = None


class WrappedOutput(Struct, gc=False):
    content: str | None = None


class Payload(Struct, gc=False):
    """The fields of every kind of line, since a kind is named partly outside its payload."""

    type: str = ""
    turn_id: str | None = None
    thread_id: str | None = None  # of the thread that first wrote the line
    # The header
    id: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    git: Any = None
    source: Any = None
    thread_source: Any = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_base: Any = None
    subagent_history_start_ordinal: int | None = None
    agent_role: str | None = None
    # Settings and usage
    model: str | None = None
    effort: Any = None
    thread_settings: Settings | None = None
    thread_name: str | None = None
    info: Counts | None = None
    usage: Usage | None = None
    response_id: str | None = None
    # Messages and tools
    role: str | None = None
    content: list[Block] | str | None = None
    message: Raw = Raw()
    item: Item | None = None
    name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    output: str | list[Block] | WrappedOutput | None = None
    exit_code: Any = None
    success: Any = None
    # Subagents
    new_thread_id: str | None = None
    event_id: str | None = None
    agent_thread_id: str | None = None
    agent_path: str | None = None
    author: str | None = None
    # Compactions
    replacement_history: list[Item] | None = None
    compaction_response_id: str | None = None


class Target(Struct, gc=False):
    """Of a tool call's arguments, those that say what it was run on."""

    cmd: str = ""
    command: str | list[str] = ""
    query: str = ""
    path: str = ""


class Line(Struct, gc=False):
    type: str = ""
    timestamp: str = ""
    ordinal: int | None = None
    payload: Payload | None = None


class PayloadType(Struct, gc=False):
    type: str = ""


class LineType(Struct, gc=False):
    """Enough of a line to tell its kind, whatever its other fields hold."""

    type: str
    payload: PayloadType
