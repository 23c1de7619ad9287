"""One chat as rows. A message is written again whenever it changes, and was billed even if it was rewound."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from ...log_file import LogFile
from ...rows import Compaction, Input, Launch, LoggedAgent, LoggedRequest, Report, ToolResult
from ..values import (
    Count,
    checksum,
    decode_or_note,
    json_size,
    read_conversation,
    repair_as,
    set_target,
    text_at,
)

_DELEGATING_TOOLS = ("invoke_agent", "delegate_to_agent")
_STATUSES = {"success": "completed", "error": "failed", "cancelled": "stopped"}
_UUID_LENGTH = 36


class Tokens(Struct, gc=False):
    input: Count  # with the cache
    output: Count  # without thoughts
    cached: Count | None = None
    tool: Count = 0
    thoughts: Count = 0


class Call(Struct, gc=False, rename="camel"):
    name: str = ""
    args: Any = None
    result: Any = None
    status: str = ""
    timestamp: str = ""
    agent_id: str | None = None


class Record(Struct, gc=False, rename="camel"):
    """A header, a message or an update."""

    session_id: str = ""
    kind: str = ""
    summary: str | None = None
    messages: "list[Record] | None" = None
    update: "Record | None" = field(name="$set", default=None)
    rewind_to: str = field(name="$rewindTo", default="")
    id: str = ""
    timestamp: str = ""
    type: str = ""
    content: Any = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[Call] | None = None

    def __post_init__(self) -> None:
        if self.tokens and not self.id:
            raise ValueError("Without its id, a message cannot be told from its own repeats.")


def read_chat(log: LogFile, parent: str, project: str) -> None:
    """`parent` is the session in whose folder the file is, if it is in one."""
    records = list(_records(log))
    header = records[0] if records else Record()
    own_name = header.session_id or log.name.rpartition("/")[2].partition(".")[0]
    is_subagent = parent or header.kind == "subagent"
    agent = log.agent(parent or own_name, own_name) if is_subagent else log.agent(own_name)
    agent.project = project
    for message in _latest_messages(log, agent, records):
        is_unique = len(message.id) == _UUID_LENGTH
        name = message.id if is_unique else f"{agent.session}/{agent.agent}/{message.id}"
        if message.tokens:
            _add_request(log, agent, name, message, message.tokens)
        elif message.type == "user":
            _add_input(log, agent, name, message)


def _latest_messages(log: LogFile, agent: LoggedAgent, records: list[Record]) -> Iterable[Record]:
    """Each message as it was last written. Rewinds and compactions are added to the log on the way."""
    messages: dict[str, Record] = {}
    time = ""
    for record in records:
        record = record.update or record
        agent.title = record.summary or agent.title
        if record.rewind_to and time:
            log.add(Input(agent.agent_key, f"{record.rewind_to}/rewind", time, "event", "rewind"))
        elif record.messages and _is_compression(record.messages, messages):
            summary = next(new for new in record.messages if new.id not in messages)
            size = len(_text(summary.content))
            log.add(Compaction(agent.agent_key, summary.id, summary.timestamp, summary_size=size))
            continue
        for message in record.messages or [record]:
            if message.id and (message.tokens or message.id not in messages or not record.messages):
                messages[message.id] = _with_earlier(message, messages.get(message.id))
                time = max(time, message.timestamp)
    return messages.values()


def _records(log: LogFile) -> Iterable[Record]:
    if ".jsonl" in log.name.lower():
        return log.json_lines(Record, repair_as(Record))
    header, messages = read_conversation(log)
    return filter(None, (decode_or_note(log, data, Record, n) for n, data in enumerate([header, *messages])))


def _is_compression(history: list[Record], known: dict[str, Record]) -> bool:
    """No record marks one. The history is set anew, and after any opening context it has a summary."""
    billed = [name for name, message in known.items() if message.tokens]
    new = [message for message in history if message.id not in known]
    is_dropped = bool(billed) and all(message.id != billed[0] for message in history)
    return is_dropped and bool(new) and new[0].type == "user" and not any(message.tokens for message in new)


def _with_earlier(message: Record, earlier: Record | None) -> Record:
    if earlier:
        message.timestamp, message.model = earlier.timestamp, message.model or earlier.model
        message.tokens = message.tokens or earlier.tokens
        message.tool_calls = message.tool_calls or earlier.tool_calls
    return message


def _text(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    return "".join(
        part if isinstance(part, str) else text_at(part, "text")
        for part in parts
        if not (isinstance(part, dict) and part.get("thought"))
    )


def _add_input(log: LogFile, agent: LoggedAgent, name: str, message: Record) -> None:
    text = _text(message.content)  # a tool's result is also written as a user's message, without text
    if text.startswith("<session_context>"):
        log.add(Input(agent.agent_key, name, message.timestamp, "injected", "context", len(text)))
    elif text:
        log.add(Input(agent.agent_key, name, message.timestamp, size=len(text), text=text))
        agent.brief_size, agent.brief_hash = agent.brief_size or len(text), agent.brief_hash or checksum(text)


def _add_request(log: LogFile, agent: LoggedAgent, name: str, message: Record, tokens: Tokens) -> None:
    if not tokens.input + tokens.tool + tokens.output + tokens.thoughts:
        return
    key, calls, time = agent.agent_key, message.tool_calls or [], message.timestamp
    request = LoggedRequest(
        key,
        name,
        time=time,
        model=message.model or "",
        input_tokens=max(tokens.input + tokens.tool - (tokens.cached or 0), 0),
        cache_read_tokens=tokens.cached or 0,
        output_tokens=tokens.output + tokens.thoughts,
        thinking_tokens=tokens.thoughts,
        stop_reason="tool_use" if calls else "end_turn",
        text_size=len(_text(message.content)),
        calls=len(calls),
        cache_unknown=tokens.cached is None,
    )
    log.add(request)
    for number, call in enumerate(calls):
        result = ToolResult(key, f"{name}/{number}", name, call.name, "", call.timestamp or time)
        result.size, result.is_error = json_size(call.result), call.status == "error"
        result.call_size = json_size(call.args)
        request.call_size += result.call_size
        set_target(result, call.args)
        log.add(result)
        if call.agent_id or call.name in _DELEGATING_TOOLS:
            brief = text_at(call.args, "prompt", "objective")
            role = text_at(call.args, "agent_name") or call.name
            log.add(
                Launch(key, result.call, name, time, role, brief_size=len(brief), brief_hash=checksum(brief))
            )
            status = _STATUSES.get(call.status, "")
            log.add(Report(key, result.call, call.agent_id or "", result.time, status, size=result.size))
