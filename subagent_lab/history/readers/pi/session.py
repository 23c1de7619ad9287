"""One session's file as rows. Its entries form a tree, and every branch was billed."""

import re
from itertools import chain
from math import nan
from typing import Any

from msgspec import Raw, Struct, field

from ...log_file import LogFile
from ...rows import Compaction, Input, Launch, LoggedAgent, LoggedRequest, Report, ToolResult
from ..values import (
    Count,
    checksum,
    decode,
    json_size,
    repair_as,
    set_target,
    size_of,
    text_at,
    text_of,
)

_SUBAGENT_FILE = r"/\d{4}-\d\d-\d\dT[\d-]+Z_([^/]+)/(.+?)(?:/session)?\.jsonl"
_STOP_REASONS = {"stop": "end_turn", "toolUse": "tool_use", "length": "max_tokens"}
_PURPOSES = {"assistant": "turn", "compaction": "compaction", "cache_warm": "keep_alive"}
_EVENTS = {"thinking_level_change": "effort change", "branch_summary": "rewind"}


class Usage(Struct, gc=False, rename="camel"):
    input: Count  # without the cache
    output: Count  # with reasoning
    cache_read: Count | None = None
    cache_write: Count = 0
    cache_write_1h: Count = field(name="cacheWrite1h", default=0)  # a part of `cache_write`
    reasoning: Count | None = None


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str = ""
    arguments: Any = None


class Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: list[Block] | str | None = None
    model: str = ""
    usage: Usage | None = None
    stop_reason: str = ""
    tool_call_id: str = ""
    tool_name: str = ""
    is_error: bool = False
    details: Raw = Raw()


class Entry(Struct, gc=False, rename="camel"):
    type: str = ""
    id: str = ""
    timestamp: str = ""
    cwd: str = ""
    name: str | None = None
    model_id: str = ""
    model: str = ""
    kind: str = ""
    message: Message | None = None
    usage: Usage | None = None
    summary: str = ""
    tokens_before: Count = 0


class Run(Struct, gc=False, rename="camel"):
    agent: str
    task: str
    model: str | None = None
    exit_code: int | None = None
    session_file: str | None = None


class Details(Struct, gc=False):
    results: list[Run] = []


def read_session(log: LogFile) -> None:
    entries = log.json_lines(Entry, repair_as(Entry))
    if first := next(entries, None):
        session = Session(log, first if first.type == "session" else Entry())
        for entry in chain([first], entries):
            session.add(entry)


class Session:
    def __init__(self, log: LogFile, header: Entry) -> None:
        self.log, self.began, self.model = log, header.timestamp, ""
        self.agent = _agent(log, header)
        self.key = self.agent.agent_key
        self.calls: dict[str, tuple[LoggedRequest, Any]] = {}  # by id: who made it, and its arguments
        self.has_replied = False

    def add(self, entry: Entry) -> None:
        message, time, agent = entry.message or Message(), entry.timestamp, self.agent
        name = f"{time}/{entry.id}"  # a fork copies entries as they are
        if message.role and time < self.began:
            agent.copied, agent.kind = agent.copied + 1, "fork"
        self.model = message.model or entry.model_id or self.model
        usage, runs = message.usage or entry.usage, _runs(message)
        # A tool's usage repeats that of the subagents which have files.
        if usage and not any(run.session_file for run in runs) and not _collects_runs(message):
            self._add_request(entry, message, usage, entry.model or (runs and runs[0].model) or self.model)
        if message.role == "user":
            text = text_of(message.content)
            self.log.add(Input(self.key, name, time, size=size_of(message.content), text=text))
            if time >= self.began and not agent.brief_size:
                agent.brief_size, agent.brief_hash = len(text), checksum(text.removeprefix("Task: "))
        elif message.tool_call_id in self.calls:
            self._add_result(message, runs, time)
        elif entry.type == "compaction":
            self.log.add(Compaction(self.key, name, time, "", entry.tokens_before, len(entry.summary)))
        elif entry.type in _EVENTS and self.has_replied:
            self.log.add(Input(self.key, name, time, "event", _EVENTS[entry.type]))
        elif entry.type == "session_info":
            agent.title = entry.name or ""

    def _add_request(self, entry: Entry, message: Message, usage: Usage, model: str) -> None:
        read, long_write = usage.cache_read or 0, min(usage.cache_write_1h, usage.cache_write)
        if not usage.input + usage.output + read + usage.cache_write:
            return
        request = LoggedRequest(
            self.key,
            f"{entry.timestamp}/{entry.id}/{usage.input}/{usage.output}",  # the first format has no ids
            time=entry.timestamp,
            purpose=_PURPOSES.get(message.role or entry.kind or entry.type, "side"),
            model=model,
            input_tokens=usage.input,
            cache_write_5m_tokens=usage.cache_write - long_write,
            cache_write_1h_tokens=long_write,
            cache_read_tokens=read,
            output_tokens=usage.output,
            thinking_tokens=nan if usage.reasoning is None else usage.reasoning,
            stop_reason=_STOP_REASONS.get(message.stop_reason, ""),
            cache_unknown=usage.cache_read is None,
        )
        self.log.add(request)
        if message.role == "assistant" and isinstance(message.content, list):
            self.has_replied = True
            for block in message.content:
                request.text_size += len(block.text or "")
                request.thinking_size += len(block.thinking or "")
                if block.type == "toolCall":
                    request.calls += 1
                    request.call_size += json_size(block.arguments)
                    self.calls[block.id] = request, block.arguments
            self.agent.closing_size = request.text_size

    def _add_result(self, message: Message, runs: list[Run], time: str) -> None:
        request, arguments = self.calls.pop(message.tool_call_id)
        call, size = f"{request.message_id}/{message.tool_call_id}", size_of(message.content)
        result = ToolResult(self.key, call, request.message_id, message.tool_name, "", time, size)
        result.is_error, result.call_size = message.is_error, json_size(arguments)
        set_target(result, arguments)
        self.log.add(result)
        for number, run in enumerate(runs):  # one call can start several subagents
            launch = Launch(self.key, f"{call}/{number}", request.message_id, request.time, run.agent)
            brief = run.task if len(runs) > 1 else text_at(arguments, "task") or run.task
            launch.brief_size, launch.brief_hash = len(brief), checksum(brief)
            self.log.add(launch)
            child, status = _place(run.session_file or "")[1], "failed" if run.exit_code else "completed"
            self.log.add(Report(self.key, launch.call, child, time, status, size=size // len(runs)))


def _agent(log: LogFile, header: Entry) -> LoggedAgent:
    session, subagent = _place(log.path)
    own_name = header.id or log.name.rpartition("_")[2].partition(".")[0]
    agent = log.agent(session, subagent) if subagent else log.agent(own_name)
    agent.project, agent.depth = header.cwd, agent.depth + subagent.count("/session/")
    agent.parent = subagent.rpartition("/session/")[0]
    return agent


def _place(path: str) -> tuple[str, str]:
    """The session and the name of the subagent whose file this is. Both are empty for any other file."""
    match = re.search(_SUBAGENT_FILE, path.replace("\\", "/"))
    return (match[1], match[2]) if match else ("", "")


def _runs(message: Message) -> list[Run]:
    details = decode(message.details, Details) if message.details else None
    return details.results if details else []


def _collects_runs(message: Message) -> bool:
    """Whether it is the result of waiting for subagents that ran in the background."""
    return message.role == "toolResult" and message.tool_name in ("bg_wait", "subagent_wait")
