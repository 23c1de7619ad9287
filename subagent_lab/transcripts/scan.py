"""One transcript as rows. It knows nothing of other files; `requests` and `threads` join them."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b
from math import isnan, nan
from typing import Any
from zlib import crc32

import msgspec

from . import content, rows
from .layout import Place, place_of
from .lines import Lines
from .records import (
    AgentInput,
    AgentMeta,
    Attachment,
    Block,
    Counts,
    FileInput,
    Message,
    Outcome,
    Record,
    Sent,
)
from .rows import Row, Sighting, Thread

_LAUNCHERS = ("Agent", "Task", "Workflow")
_FILE_TOOLS = ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "NotebookRead")
_PASSES_ON_TOP = {"advisor_message": "side", "compaction": "compaction"}  # billed beside the outer figures

Found = dict[type[Row], list[Any]]


def scan(files: Iterable[tuple[str, str]]) -> rows.Packed:
    """The rows of these transcripts, each given as its path and whose it is."""
    found: Found = defaultdict(list)
    for path, person in files:
        place = place_of(path)
        summary = rows.File(place.name)
        found[rows.File].append(summary)
        try:
            with open(path, "rb") as file:  # noqa: PTH123 (workers start sooner without pathlib)
                lines = Lines(file)
                Scan(place, person, found).read(lines)
                summary.size = file.tell()
        except OSError as error:
            summary.error = error.strerror or "unreadable"
            continue
        if lines.unreadable:
            summary.unreadable_lines, summary.first_unreadable = len(lines.unreadable), lines.unreadable[0]
    return rows.pack(found)


class Scan:
    def __init__(self, place: Place, person: str, found: Found) -> None:
        self.place, self.person, self.found = place, person, found
        self.session = ""  # of the latest response: progress lines can name an older one
        self.time = nan
        self.threads: dict[tuple[str, str], Thread] = {}
        self.sidechains: dict[str | None, str] = {}  # uuid -> agent, where lines name none
        self.requests: dict[str, tuple[Sighting, int]] = {}
        self.seen: set[str | None] = set()
        self.calls: dict[str | None, rows.ToolResult] = {}
        self.sent: dict[str | None, Sent] = {}  # uuid -> the call whose chain it is in

    def read(self, lines: Lines) -> None:
        for records in lines:
            for record in records:
                kind = record.type
                if kind == "progress":
                    if record.data and type(record.data.message) is Record:
                        self._progress(record, record.data.message, record.data.agentId)
                elif self.place.holds_calls:
                    self._model_call(record)
                elif kind == "assistant":
                    self.session = record.sessionId or self.session
                    self._assistant(record, self._thread_of(record))
                elif kind == "user":
                    self._user(record, self._thread_of(record))
                elif kind == "attachment" or kind == "system":
                    self._event(record, self._thread_of(record))
                elif kind == "cost-state":
                    self._cost_state(record, self._thread_of(record))
                elif kind == "fork-context-ref":
                    self.place = self.place._replace(is_fork=True)

    def _thread_of(self, record: Record) -> Thread:
        agent = self.place.agent
        if not agent:
            agent = self._sidechain(record) if record.isSidechain else "main"
        return self._thread(record, record.sessionId, agent)

    def _sidechain(self, record: Record) -> str:
        """The oldest clients interleave subagents without naming them; each is the tree under one root."""
        agent = record.agentId or self.sidechains.get(record.parentUuid)
        agent = agent or f"sidechain-{(record.uuid or '')[:13]}"
        if record.uuid:
            self.sidechains[record.uuid] = agent
        return agent

    def _thread(self, record: Record, session: str | None, agent: str) -> Thread:
        key = (session or self.session or self.place.folder or self.place.stem, agent)
        thread = self.threads.get(key) or self._new_thread(*key)
        if record.timestamp:
            self.time = time = record.timestamp.timestamp()
            if not thread.ended >= time:
                thread.ended = time
                if thread.started != thread.started:
                    thread.started = time
        if not thread.project and record.cwd:
            thread.project, thread.branch = record.cwd, record.gitBranch or ""
            thread.version = record.version or ""
        return thread

    def _new_thread(self, session: str, agent: str) -> Thread:
        place = self.place
        digest = blake2b(f"{place.name}/{session}/{agent}".encode(errors="replace"), digest_size=7).digest()
        thread = Thread(int.from_bytes(digest), session, agent, place.folder, self.person)
        thread.depth = int(agent != "main")
        if place.agent:
            _describe(thread, place)
        self.threads[session, agent] = thread
        self.found[Thread].append(thread)
        return thread

    def _progress(self, record: Record, inner: Record, agent: str | None) -> None:
        """A subagent's line, copied into its parent's file."""
        inner.timestamp = inner.timestamp or record.timestamp
        inner.gitBranch = record.gitBranch
        agent = agent or record.parentToolUseID or "unknown"
        thread = self._thread(inner, self.session or record.sessionId, agent)
        thread.launch = thread.launch or record.parentToolUseID or ""
        if inner.type == "assistant":
            self._assistant(inner, thread)
        elif inner.type == "user":
            self._user(inner, thread)

    def _assistant(self, record: Record, thread: Thread) -> None:
        message = record.message
        if type(message) is not Message or message.usage is None:
            return
        if message.model == "<synthetic>":  # written by the client, never sent
            if record.error:
                thread.status = "failed"
            return
        key = message.id or record.requestId or record.uuid
        key = key or f"{thread.session}/{self.time}/{sum(message.usage.tokens()[:4])}"
        request = self._request(key, record, thread, message, "turn")
        if record.requestSessionId and record.requestSessionId != thread.session:
            thread.copied, thread.origin = thread.copied + 1, record.requestSessionId
        if thread.depth:
            thread.role = thread.role or record.attributionAgent or ""
            if thread.status == "failed":
                thread.status = ""
        if record.uuid and record.uuid in self.seen:
            return
        self.seen.add(record.uuid)
        blocks = message.content
        if type(blocks) is not list:
            request.text_size += len(blocks or "")
            return
        for block in blocks:
            if block.type == "tool_use":
                self._call(block, request, thread)
            elif block.type == "text":
                request.text_size += len(block.text)
            else:
                request.thinking_size += len(block.thinking)
                request.signature_size += len(block.signature)
        thread.closing_size = 0 if request.calls else request.text_size

    def _request(self, key: str, record: Record, thread: Thread, message: Message, purpose: str) -> Sighting:
        """Each line of a response repeats its usage. The line with the most tokens has the final count."""
        usage = message.usage
        assert usage is not None
        tokens = usage.tokens()
        total = sum(tokens)
        request, most = self.requests.get(key) or (None, -1)
        if request is None:
            request = Sighting(
                thread.thread, key, record.requestId or "", self.time, record.gitBranch or "", purpose
            )
            self.found[Sighting].append(request)
        elif not thread.depth:
            request.thread = thread.thread
        if total >= most:
            self.requests[key] = (request, total)
            request.model = message.model or "unknown"
            (
                request.input_tokens,
                request.cache_write_5m_tokens,
                request.cache_write_1h_tokens,
                request.cache_read_tokens,
                request.output_tokens,
            ) = tokens
            request.speed = "fast" if usage.speed == "fast" else ""
            request.geo = "us" if usage.inference_geo == "us" else ""
            request.service_tier = "" if usage.service_tier == "standard" else usage.service_tier or ""
            if usage.server_tool_use:
                request.web_searches = usage.server_tool_use.web_search_requests or 0
        if message.stop_reason:
            request.stop_reason = message.stop_reason
            if message.stop_reason == "refusal" and not request.output_tokens:
                request.refusal = (message.stop_details and message.stop_details.category) or "unspecified"
        if message.diagnostics and message.diagnostics.cache_miss_reason:
            request.miss_diagnosis = message.diagnostics.cache_miss_reason.type or ""
        for number, extra in enumerate(usage.iterations or ()):
            if extra.type in _PASSES_ON_TOP:
                counts = {name: getattr(extra, name) for name in Counts.__struct_fields__}
                own = msgspec.structs.replace(usage, iterations=None, server_tool_use=None, **counts)
                if extra.type == "advisor_message":
                    own.speed = None
                response = Message(extra.model or message.model, stop_reason="end_turn", usage=own)
                self._request(f"{key}/{number}", record, thread, response, _PASSES_ON_TOP[extra.type])
        return request

    def _call(self, block: Block, request: Sighting, thread: Thread) -> None:
        request.calls += 1
        request.call_size += len(block.input)
        call = rows.ToolResult(thread.thread, block.id or "", request.message_id, block.name or "")
        self.calls[block.id] = call
        if block.name in _FILE_TOOLS:
            if named := content.decoded(block.input, FileInput):
                call.path = named.file_path or named.notebook_path
        elif block.name in _LAUNCHERS:
            asked = content.decoded(block.input, AgentInput) or AgentInput()
            launch = rows.Launch(thread.thread, call.call, request.message_id, self.time)
            launch.role, launch.name, launch.model = (
                asked.subagent_type or "",
                asked.name or "",
                asked.model or "",
            )
            launch.background = asked.run_in_background is True
            launch.brief_size, launch.brief_hash = _brief(asked.prompt or "")
            self.found[rows.Launch].append(launch)

    def _user(self, record: Record, thread: Thread) -> None:
        if type(record.message) is not Message:
            return
        blocks = record.message.content
        if type(blocks) is list and blocks and blocks[0].type == "tool_result":
            for block in blocks:
                if block.type == "tool_result":
                    self._result(block, record.toolUseResult, thread)
            return
        text = content.text_of(blocks)
        if record.isCompactSummary:
            latest = (row for row in reversed(self.found[rows.Compaction]) if row.thread == thread.thread)
            compaction = next(latest, None)
            if compaction is None or compaction.summary_size:  # the oldest clients write no boundary
                if not any(request.thread == thread.thread for request, _ in self.requests.values()):
                    return
                compaction = rows.Compaction(thread.thread, record.uuid or str(self.time), self.time)
                self.found[rows.Compaction].append(compaction)
            compaction.summary_size = len(text)
        elif thread.depth and not thread.brief_size:
            thread.brief_size, thread.brief_hash = _brief(text)
            if text == "Warmup":
                thread.role = text
        else:
            self._notifications(text, thread)

    def _result(self, block: Block, outcome: object, thread: Thread) -> None:
        call = self.calls.pop(block.tool_use_id, None)
        if call is None:
            return
        call.time, call.size, call.is_error = (
            self.time,
            content.result_size(block.content),
            bool(block.is_error),
        )
        self.found[rows.ToolResult].append(call)
        if call.name in _LAUNCHERS:
            self.found[rows.Report].append(_report(call, outcome))
        elif type(outcome) is Outcome and outcome.task and not isinstance(task := outcome.task, str):
            if task.task_type == "local_agent" and task.status != "running":  # collected with TaskOutput
                report = rows.Report(thread.thread, "", str(task.task_id), self.time, str(task.status))
                report.size = content.result_size(task.output)
                self.found[rows.Report].append(report)

    def _notifications(self, text: str, thread: Thread) -> None:
        if "-notification>" in text or "<teammate-message" in text:
            for agent, call, status, size in content.notifications(text):
                self.found[rows.Report].append(
                    rows.Report(thread.thread, call, agent, self.time, status, size=size)
                )

    def _event(self, record: Record, thread: Thread) -> None:
        if record.attachment:
            if record.attachment.type == "queued_command":
                self._notifications(content.text_of(record.attachment.prompt), thread)
        elif record.subtype == "compact_boundary":
            compaction = rows.Compaction(thread.thread, record.uuid or str(self.time), self.time)
            if facts := record.compactMetadata:
                compaction.trigger, compaction.before_tokens = facts.trigger or "", facts.preTokens or 0
            self.found[rows.Compaction].append(compaction)
        elif record.subtype == "api_error":
            status = record.error.get("status") if isinstance(record.error, dict) else None
            retry = rows.Retry(
                thread.thread, record.uuid or str(self.time), self.time, record.retryAttempt or 0
            )
            retry.error = content.error_type(record.error)
            retry.http_status = status if status in range(600) and isinstance(status, int) else 0
            retry.delay_seconds = nan if record.retryInMs is None else record.retryInMs / 1000
            self.found[rows.Retry].append(retry)

    def _cost_state(self, record: Record, thread: Thread) -> None:
        for model, used in (record.modelUsage or {}).items():
            written = used.cacheCreationInputTokens or 0
            one_hour = min(used.cacheCreationEphemeral1hInputTokens or 0, written)
            tokens = (
                used.inputTokens,
                written - one_hour,
                one_hour,
                used.cacheReadInputTokens,
                used.outputTokens,
            )
            if not isnan(self.time):
                state = rows.CostState(
                    thread.thread, self.time, record.startTime or 0, model, *(count or 0 for count in tokens)
                )
                self.found[rows.CostState].append(state)

    def _model_call(self, record: Record) -> None:
        """Chains of simultaneous calls interleave, so `came` finds its `sent` through `parentUuid`."""
        attachment = record.attachment or Attachment()
        sent = attachment.sent or self.sent.get(record.parentUuid) or Sent()
        if record.uuid:
            self.sent[record.uuid] = sent
        if (came := attachment.came) and came.usage:
            runs = [run for run in (sent.history and sent.history.runs) or () if run.agentId != "model-calls"]
            thread = self._thread(record, record.sessionId, (runs[-1].agentId or "main") if runs else "")
            record.requestId = came.requestId
            response = Message(sent.model, stop_reason=came.stop_reason, usage=came.usage)
            purpose = "compaction" if attachment.source == "compact" else "side"
            self._request(came.requestId or record.uuid or str(self.time), record, thread, response, purpose)


def _brief(text: str) -> tuple[int, int]:
    return len(text), crc32(text.encode(errors="replace"))


def _report(call: rows.ToolResult, outcome: object) -> rows.Report:
    report = rows.Report(call.thread, call.call, "", call.time, "failed" if call.is_error else "completed")
    report.size = call.size
    if isinstance(outcome, Outcome):
        report.agent = str(outcome.agentId or outcome.runId or "")
        report.status = str(outcome.status or report.status)
        report.role, report.model = str(outcome.agentType or ""), str(outcome.resolvedModel or "")
        report.size = content.result_size(outcome.content) or call.size
        (
            report.input_tokens,
            report.cache_write_5m_tokens,
            report.cache_write_1h_tokens,
            report.cache_read_tokens,
            report.output_tokens,
        ) = (content.decoded(outcome.usage, Counts) or Counts()).tokens()
    return report


def _describe(thread: Thread, place: Place) -> None:
    """What a subagent's folder and meta file say of it."""
    meta = content.decoded(msgspec.Raw(place.meta()), AgentMeta) or AgentMeta()
    thread.role, thread.parent = meta.agentType or "", meta.parentAgentId or ""
    thread.launch = place.workflow or meta.toolUseId or ""
    thread.depth = meta.spawnDepth or 1
    thread.background = meta.requestShape == "background"
    thread.status = "stopped" if meta.stoppedByUser else "completed" if meta.finished else ""
    if place.workflow or meta.inWorkflowRun:
        thread.kind = "workflow"
    elif place.is_fork or meta.isFork:
        thread.kind = "fork"
