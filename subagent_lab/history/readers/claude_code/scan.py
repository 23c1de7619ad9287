"""One transcript as rows. It knows nothing of other files; the rows of all files are joined later.

Nearly all of a load's time is spent here and in decoding, so common lines take the shortest path.
"""

import os
from collections.abc import Iterable

from ...log_file import LogFile, iso_time
from ...rows import Compaction, LoggedAgent, LoggedRequest, Row, ToolResult
from ..values import IMAGE_SIZE, checksum
from . import content, events
from .inputs import InputScan
from .layout import place_of
from .records import Attachment, Block, Message, Record, Sent, StreamRecord
from .repair import repair_line
from .responses import Responses

_FILE_TOOLS = frozenset(("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "NotebookRead"))
_WITH_TARGET = _FILE_TOOLS | {"Bash", "PowerShell", "Grep", "Glob", "WebFetch", "WebSearch", "Skill"}
_LAUNCHERS = frozenset(("Agent", "Task", "Workflow"))
_REPORTERS = _LAUNCHERS | {"TaskOutput"}
_RECENT_COMPACTIONS = 20  # other agents' can come between a boundary and its summary


class Scan:
    def __init__(self, log: LogFile) -> None:
        self.log, self.place, self.with_tools = log, place_of(log.path), log.wants_tools
        log.name = self.place.name
        self.responses = Responses(log.rows[LoggedRequest])
        self.results = log.rows[ToolResult]
        self.time = ""  # the latest seen, for lines without one
        self.agents: dict[tuple[str, str], LoggedAgent] = {}
        self.current = LoggedAgent(0, "\n")  # the file's own agent, as of its latest line
        self.sidechains: dict[str | None, str] = {}  # uuid -> agent, where lines name none
        self.measured: set[str | None] = set()  # a resume can write a line again
        self.calls: dict[str | None, ToolResult] = {}  # those that have no result yet
        self.inputs = InputScan(log)
        self.stream_time = 0.0  # of the latest line of a stream
        self.effort: object = None
        self.sent: dict[str | None, Sent] = {}  # uuid -> the call that the line belongs to

    def read(self) -> None:
        if self._is_stream():
            for line in self.log.json_lines(StreamRecord):
                self._stream_line(line)
            return
        records = self.log.json_lines(Record, repair_line)
        if self.place.holds_calls:
            for record in records:
                self._model_call(record)
            return
        for record in records:
            kind = record.type
            if kind == "assistant":
                self._assistant(record, self._owner_of(record))
            elif kind == "progress":
                if record.data and type(record.data.message) is Record:
                    self._progress(record, record.data.message, record.data.agentId)
            elif kind == "user":
                self._user(record, self._owner_of(record))
            elif kind == "attachment" or kind == "system" or kind == "cost-state":
                self._event(record, self._owner_of(record))
            elif kind == "fork-context-ref":
                self.place = self.place._replace(is_fork=True)

    def _is_stream(self) -> bool:
        """A stream's first line can be longer than `head`, with its session named at the end."""
        return (
            b'"sessionId"' not in self.log.head
            and not self.log.contains(rb'"parentUuid"')
            and self.log.contains(rb'"session_id"')
        )

    def _add(self, found: Iterable[Row]) -> None:
        for row in found:
            self.log.rows[type(row)].append(row)

    def _event(self, record: Record, owner: LoggedAgent) -> None:
        if (attached := record.attachment) and attached.type == "queued_command":
            text = content.text_of(attached.prompt)
            self.inputs.message(record, owner, self.time, text, len(text))
            self._add(events.of_text(text, owner.agent_key, self.time))
        elif attached:
            self.inputs.attachment(record, attached, owner, self.time)
        elif record.subtype == "microcompact_boundary":
            self.inputs.add(record, owner, self.time, "event", "old tool results cleared")
        elif record.subtype in ("compact_boundary", "api_error") or record.modelUsage:
            self._add(events.of_record(record, owner.agent_key, self.time, self.responses.passes(owner)))

    def _stream_line(self, record: StreamRecord) -> None:
        """A stream names a subagent by the call that started it. Its lines seldom have a time."""
        self.stream_time = (self.stream_time or os.stat(self.log.path).st_mtime) + 0.001  # noqa: PTH116
        self.time = record.timestamp = record.timestamp or record.audit_time or iso_time(self.stream_time)
        record.compactMetadata = record.compact_metadata
        record.toolUseResult, call = record.tool_use_result, record.parent_tool_use_id
        owner = self._agent(record.session_id, call or "main", record)
        owner.launch, owner.ended = call or "", self.time
        owner.copied = int(bool(call))  # so that its own transcript comes first, if that is there too
        if record.type == "assistant":
            if request := self._assistant(record, owner):
                request.early_output = True
        elif record.type == "user":
            self._user(record, owner)
        elif record.type in ("system", "result"):
            self._event(record, owner)

    def _owner_of(self, record: Record) -> LoggedAgent:
        owner = self.current
        if record.isSidechain and not self.place.agent:
            owner = self._agent(record.sessionId, self._sidechain(record), record)
        elif record.sessionId != owner.session or not owner.project:
            owner = self.current = self._agent(record.sessionId, self.place.agent or "main", record)
        if time := record.timestamp:
            self.time = time
            if time > owner.ended:
                owner.ended = time
        return owner

    def _sidechain(self, record: Record) -> str:
        """The oldest clients interleave subagents without naming them; each is the tree under one root."""
        agent = record.agentId or self.sidechains.get(record.parentUuid)
        agent = agent or f"sidechain-{(record.uuid or '')[:13]}"
        if record.uuid:
            self.sidechains[record.uuid] = agent
        return agent

    def _agent(self, session: str | None, agent: str, record: Record) -> LoggedAgent:
        place = self.place
        session = session or (self.current.session if self.current.agent_key else place.folder or place.stem)
        if (owner := self.agents.get((session, agent))) is None:
            owner = self.agents[session, agent] = self.log.agent(session, agent)
            owner.folder = place.folder
            if place.agent:
                events.describe(owner, place)
        if not owner.started:
            owner.started = record.timestamp or ""
        if not owner.project and record.cwd:
            owner.project, owner.branch, owner.version = (
                record.cwd,
                record.gitBranch or "",
                record.version or "",
            )
            if record.teamName and record.agentName and agent == "main":
                owner.teammate = f"{record.agentName}@{record.teamName}"
        return owner

    def _progress(self, record: Record, inner: Record, agent: str | None) -> None:
        """A subagent's line, copied into its parent's file. It can name the session from before a resume."""
        inner.timestamp = self.time = inner.timestamp or record.timestamp or self.time
        inner.gitBranch = record.gitBranch
        session = None if self.current.agent_key else record.sessionId
        owner = self._agent(session, agent or record.parentToolUseID or "unknown", inner)
        owner.ended = max(owner.ended, self.time)
        if not owner.launch:
            owner.launch = record.parentToolUseID or ""
        if inner.type == "assistant":
            self._assistant(inner, owner)
        elif inner.type == "user":
            self._user(inner, owner)

    def _assistant(self, record: Record, owner: LoggedAgent) -> LoggedRequest | None:
        message = record.message
        if type(message) is not Message or (usage := message.usage) is None:
            return None
        if message.model == "<synthetic>":  # written by the client, never sent
            if record.error:
                owner.status = "failed"
            return None
        key = message.id
        if not (key and record.requestId):
            key = self.responses.key_for(record, message, usage, owner, self.time)
        request = self.responses.add(key, record, message, usage, owner, self.time)
        origin = record.forkedFrom.sessionId if record.forkedFrom else record.requestSessionId
        if origin and origin != owner.session:
            owner.copied, owner.origin = owner.copied + 1, origin
        if record.uuid in self.measured and record.uuid:
            return request
        self.measured.add(record.uuid)
        if record.effort != self.effort:
            self.effort = record.effort
            self.inputs.setting(record, owner, request.time, "effort change", record.effort)
        if type(message.content) is list:
            for block in message.content:
                if block.type == "tool_use":
                    request.calls += 1
                    request.call_size += len(block.input)
                    if self.with_tools or block.name in _REPORTERS:
                        self._call(block, request)
                elif block.type == "text":
                    request.text_size += len(block.text)
                else:
                    request.thinking_size += len(block.thinking)
                    request.signature_size += len(block.signature)
        else:
            request.text_size += len(message.content or "")
        if owner.depth:
            owner.closing_size = 0 if request.calls else request.text_size
            if not owner.role:
                owner.role = record.attributionAgent or ""
            if owner.status == "failed":  # it was continued
                owner.status = ""
        return request

    def _call(self, block: Block, request: LoggedRequest) -> None:
        name = block.name or ""
        path, command = content.target(block.input) if name in _WITH_TARGET else ("", "")
        self.calls[block.id] = ToolResult(
            0, block.id or "", request.message_id, name, path, "", 0, False, command, len(block.input)
        )
        if name in _LAUNCHERS and block.id:
            self._add([events.launch(block, request, self.time)])

    def _user(self, record: Record, owner: LoggedAgent) -> None:
        if type(record.message) is not Message:
            return
        blocks = record.message.content
        if type(blocks) is not list or not blocks or blocks[0].type != "tool_result":
            self._prompt(record, blocks, owner)
            return
        for block in blocks:
            if block.type == "tool_result" and (result := self.calls.pop(block.tool_use_id, None)):
                size = len(block.content)
                result.size = content.text_size(block.content) if size > IMAGE_SIZE else size
                result.agent_key, result.time, result.is_error = (
                    owner.agent_key,
                    self.time,
                    block.is_error is True,
                )
                result.call = result.call or f"{result.message_id}/{self.time}"
                self.results.append(result)
                if result.name in _REPORTERS:
                    self._add(events.of_result(result, record.toolUseResult))
            elif block.type == "text" and not owner.depth:  # in a fork, this is the brief
                self.inputs.add(record, owner, self.time, "injected", "reminder", len(block.text))

    def _prompt(self, record: Record, blocks: list[Block] | str | None, owner: LoggedAgent) -> None:
        text = content.text_of(blocks)
        self.responses.end_turn()
        if record.isCompactSummary:
            self._summary(record, len(text), owner)
        elif owner.depth and not owner.brief_size:
            owner.brief_size, owner.brief_hash = len(text), checksum(text)
            if text == "Warmup":
                owner.role = text
        else:
            self._add(events.of_text(text, owner.agent_key, self.time))
            if size := len(text) + content.image_size(blocks):
                self.inputs.message(record, owner, self.time, text, size)

    def _summary(self, record: Record, size: int, owner: LoggedAgent) -> None:
        recent = self.log.rows[Compaction][-_RECENT_COMPACTIONS:]
        latest = next((row for row in reversed(recent) if row.agent_key == owner.agent_key), None)
        if latest and not latest.summary_size:
            latest.summary_size = size
        elif self.responses and not (latest and latest.time >= self.time):  # old clients write no boundary
            self._add([Compaction(owner.agent_key, record.uuid or self.time, self.time, summary_size=size)])
        elif not self.responses:  # of a session that this one continues
            self.inputs.add(record, owner, self.time, "summary", "earlier session", size)

    def _model_call(self, record: Record) -> None:
        """The lines of simultaneous calls interleave, so `came` finds its `sent` through `parentUuid`."""
        attachment = record.attachment or Attachment()
        sent = attachment.sent or self.sent.get(record.parentUuid) or Sent()
        if record.uuid:
            self.sent[record.uuid] = sent
        if (came := attachment.came) and came.usage:
            runs = [run for run in (sent.history and sent.history.runs) or () if run.agentId != "model-calls"]
            owner = self._agent(record.sessionId, (runs[-1].agentId or "main") if runs else "", record)
            owner.ended = time = record.timestamp or ""
            record.requestId = came.requestId
            response = Message(sent.model, stop_reason=came.stop_reason)
            request = self.responses.add(
                came.requestId or record.uuid or time, record, response, came.usage, owner, time
            )
            request.purpose = "compaction" if attachment.source == "compact" else "side"
