"""One rollout as rows."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

from ...log_file import LogFile
from ...rows import Compaction, Input, Launch, LoggedRequest, ToolResult
from ..values import Block, checksum, decode, json_size, repair_as, size_of, text_of
from .copies import Copies, sorts_by_time
from .records import Line, LineType, Payload, Target, WrappedOutput
from .requests import Requests
from .subagents import Subagents, agent_of

_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_FAILED = re.compile(r"code(?:(?<=exited with code)|(?<=Exit code):) -?[1-9]")  # a fixed start is quick
_INSTRUCTIONS = ("# AGENTS.md", "<user_instructions", "<skill")
_SETTINGS = ("turn_context", "thread_settings_applied")
_ENCRYPTION_BYTES = 650  # what Codex itself takes off when it estimates the size of encrypted text


def read_thread(log: LogFile) -> None:
    lines = log.json_lines(Line, _repair)
    first = next(lines, Line())
    header = first.payload if first.payload and first.type == "session_meta" else Payload()
    thread, copies = Thread(log, header, first.timestamp), Copies(header, first.timestamp)
    for line in chain([first], lines):
        if (payload := line.payload) is None:
            continue
        kind = payload.type or line.type
        if copies.may_remain and copies.include(line, payload) and kind not in _SETTINGS:
            thread.requests.skip(payload)
        elif handle := _HANDLERS.get(kind):
            handle(thread, payload, line.timestamp)
    thread.finish()


def _repair(text: str) -> tuple[list[Line], bool]:
    """A kind of line that we do not use may give a field's name another meaning, and is not damaged."""
    line = decode(text, LineType)
    if line and line.type != "session_meta" and (line.payload.type or line.type) not in _HANDLERS:
        return [], True
    return repair_as(Line, '{"timestamp"')(text)


class Thread:
    def __init__(self, log: LogFile, header: Payload, time: str) -> None:
        self.log, self.agent = log, agent_of(log, header)
        self.agent.started = self.agent.ended = time
        self.key = self.agent.agent_key
        self.requests = Requests(self.key, bool(header.history_base))
        self.subagents = Subagents(log, self.key)
        self._results: dict[str, ToolResult] = {}  # by call, from when it is made
        self._callers: list[tuple[ToolResult | Launch, LoggedRequest]] = []
        self._inputs: dict[str, Input] = {}
        self._last_message: tuple[str, str] = ("", "")  # the id and text of the latest user message
        self._last_reply = self._effort = ""
        self._compactions: list[tuple[Compaction, str]] = []  # with its turn
        self._summary_requests: set[str] = set()
        self._prompted_turns: set[str] = set()

    def finish(self) -> None:
        for row, request in self._callers:
            row.message_id = request.message_id
        for request in self.requests.billed:
            if request.message_id in self._summary_requests:
                request.purpose = "compaction"
        for compaction, turn in self._compactions:  # the user's own command is a turn without a prompt
            is_manual = self.agent.depth == 0 and turn not in self._prompted_turns
            compaction.trigger = "manual" if is_manual else "auto"
            self.log.add(compaction)
        results = [result for result in self._results.values() if result.time]
        # Adding each with `log.add` is slow, so only the latest extends the agent.
        tables: list[list[Any]] = [self.requests.billed, list(self._inputs.values()), results]
        for rows in filter(None, tables):
            self.log.rows[type(rows[0])] += rows[:-1]
            self.log.add(rows[-1])
        self.agent.closing_size = len(self._last_reply) if self.agent.status == "completed" else 0

    def start_turn(self, payload: Payload, time: str) -> None:
        self.requests.turn, self.agent.status = payload.turn_id or time, ""
        self.requests.restart()

    def end_turn(self, payload: Payload, time: str) -> None:
        self.agent.status = "stopped" if payload.type == "turn_aborted" else "completed"

    def take_title(self, payload: Payload, time: str) -> None:
        self.agent.title = payload.thread_name or ""

    def take_context(self, payload: Payload, time: str) -> None:
        requests, effort = self.requests, str(payload.effort or "")
        requests.model, requests.turn = payload.model or requests.model, payload.turn_id or requests.turn
        if requests.billed and effort != self._effort:
            self.add_input("event", "effort change", "", time)
        self._effort = effort

    def take_settings(self, payload: Payload, time: str) -> None:
        if settings := payload.thread_settings:
            self.requests.service_tier = settings.service_tier or ""
            self.requests.model = self.requests.model or settings.model or ""

    def take_message(self, payload: Payload, time: str) -> None:
        text = text_of(payload.content)
        if payload.role == "assistant":
            self.requests.response(time).text_size += len(text)
            self._last_reply = text
        elif text.startswith("<subagent_notification>"):
            self.subagents.take_notification(text, time)
        elif text.startswith(_INSTRUCTIONS):
            self.add_input("instructions", "skill" if text.startswith("<skill") else "AGENTS.md", text, time)
        elif payload.role == "user":
            self._last_message = self.add_input("injected", "context", text, time).id, text
        else:
            self.add_input("injected", "developer message", text, time)

    def take_prompt(self, payload: Payload, time: str) -> None:
        """Only an event tells what the user typed from the other messages that have the user's role."""
        if payload.item is None:
            text = decode(payload.message, str) or ""
        elif payload.item.type == "UserMessage":
            text = text_of(decode(payload.item.content, list[Block]))
        else:
            return
        if text in self._last_message[1]:
            self._inputs.pop(self._last_message[0], None)
        self.add_input("prompt", "", text, time).text = text
        self.agent.brief_size = self.agent.brief_size or len(text)
        self._prompted_turns.add(self.requests.turn)

    def add_input(self, kind: str, name: str, text: str, time: str) -> Input:
        turn = self.requests.turn
        key = f"{turn if sorts_by_time(turn) else time}/{kind}/{checksum(text or name)}"
        row = self._inputs[key] = Input(self.key, key, time, kind, name, len(text))
        return row

    def take_call(self, payload: Payload, time: str) -> None:
        request, call, name = self.requests.response(time), payload.call_id or "", payload.name or ""
        given = payload.arguments or payload.input
        result = self._results[call] = ToolResult(self.key, call, name=name, call_size=json_size(given))
        request.calls += 1
        request.call_size += result.call_size
        self._callers.append((result, request))
        if name == "spawn_agent":
            self._callers.append((self.subagents.launch(call, decode(given, dict), time), request))
        elif self.log.wants_tools and payload.arguments and (target := decode(given, Target)):
            result.command = target.cmd or _command_line(target.command) or target.query
            result.path = target.path
        elif name == "apply_patch" and (patched := _PATCHED_FILE.search(str(given))):
            result.path = patched[1]

    def take_output(self, payload: Payload, time: str) -> None:
        if result := self._results.get(payload.call_id or ""):
            output = payload.output.content if isinstance(payload.output, WrappedOutput) else payload.output
            result.time, result.size = time, size_of(output)
            if result.name in ("spawn_agent", "wait_agent", "wait"):
                self.subagents.take_result(result.name, result.call, text_of(output), time)
            elif isinstance(output, str) and _FAILED.search(output, 0, 120):
                result.is_error = True

    def take_outcome(self, payload: Payload, time: str) -> None:
        if result := self._results.get(payload.call_id or ""):
            result.is_error = bool(payload.exit_code) or payload.success is False

    def take_subagent_start(self, payload: Payload, time: str) -> None:
        call, thread = payload.call_id or payload.event_id, payload.new_thread_id or payload.agent_thread_id
        self.subagents.start(call, thread, payload.agent_path, time)

    def take_agent_message(self, payload: Payload, time: str) -> None:
        """Without an author, it is an event that repeats the assistant's message."""
        if payload.author:
            text = text_of(payload.content)
            if "FINAL_ANSWER" in text[:40]:
                self.subagents.report(payload.author, "completed", len(text), time)
            else:
                self.add_input("injected", "agent message", text, time)

    def take_compaction(self, payload: Payload, time: str) -> None:
        summary = decode(payload.message, str) or ""
        for request in reversed(self.requests.billed[-3:]):
            # Where the client summarises by an ordinary request, the summary ends with that reply.
            if request.text_size == len(self._last_reply) > 0 and summary.endswith(self._last_reply):
                self._summary_requests.add(request.message_id)
                break
        if payload.compaction_response_id:  # its usage record can come before or after
            self._summary_requests.add(payload.compaction_response_id)
        encrypted = sum(len(item.encrypted_content or "") for item in payload.replacement_history or ())
        size = len(summary) or max(encrypted * 3 // 4 - _ENCRYPTION_BYTES, 0)
        billed, turn = self.requests.billed, self.requests.turn
        name = f"{billed[-1].message_id if billed else ''}/{turn or time}"
        self._compactions.append((Compaction(self.key, name, time, summary_size=size), turn))


def _command_line(command: str | list[str]) -> str:
    """Older clients give a list of words, mostly `bash -lc` and the line."""
    if isinstance(command, str):
        return command
    return " ".join(command[2:] if command[1:2] == ["-lc"] else command)


# By the kind of line. Each takes the thread, the line's payload and its time.
_HANDLERS: dict[str, Callable[[Thread, Payload, str], object]] = {
    "task_started": Thread.start_turn,
    "task_complete": Thread.end_turn,
    "turn_aborted": Thread.end_turn,
    "turn_context": Thread.take_context,
    "thread_settings_applied": Thread.take_settings,
    "thread_name_updated": Thread.take_title,
    "thread_rolled_back": lambda thread, _, time: thread.add_input("event", "rewind", "", time),
    "token_count": lambda thread, payload, time: thread.requests.take_count(payload, time),
    "token_usage_record": lambda thread, payload, time: thread.requests.take_record(payload, time),
    "reasoning": lambda thread, _, time: thread.requests.response(time),
    "message": Thread.take_message,
    "user_message": Thread.take_prompt,
    "item_completed": Thread.take_prompt,
    "agent_message": Thread.take_agent_message,
    "function_call": Thread.take_call,
    "custom_tool_call": Thread.take_call,
    "function_call_output": Thread.take_output,
    "custom_tool_call_output": Thread.take_output,
    "exec_command_end": Thread.take_outcome,
    "patch_apply_end": Thread.take_outcome,
    "collab_agent_spawn_end": Thread.take_subagent_start,
    "sub_agent_activity": Thread.take_subagent_start,
    "compacted": Thread.take_compaction,
}
