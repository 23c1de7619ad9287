"""Rows for what happens now and then: launches, reports, compactions, retries and the client's totals."""

import re
from collections.abc import Iterator
from math import nan

from msgspec import Raw

from ...rows import (
    Compaction,
    Launch,
    LoggedAgent,
    LoggedRequest,
    Report,
    Retry,
    Row,
    RunningTotal,
    ToolResult,
)
from ..values import checksum, decode
from . import content
from .layout import Place
from .records import AgentInput, AgentMeta, Block, Counts, Outcome, Record
from .responses import Passes

_NOTIFICATION = re.compile(r"<(?:task|agent)-notification>")
_TEAMMATE = re.compile(r'<teammate-message teammate_id="([^"]{1,200})"')


def launch(call: Block, request: LoggedRequest, time: str) -> Launch:
    asked = decode(call.input, AgentInput) or AgentInput()
    brief = asked.prompt or ""
    return Launch(
        request.agent_key,
        call.id or "",
        request.message_id,
        time,
        role=asked.subagent_type or "",
        name=asked.name or "",
        model=asked.model or "",
        background=asked.run_in_background is True,
        brief_size=len(brief),
        brief_hash=checksum(brief),
        kind="workflow" if call.name == "Workflow" else "",
    )


def of_result(result: ToolResult, details: Raw) -> Iterator[Report]:
    outcome = decode(details, Outcome) or Outcome()
    if result.name != "TaskOutput":
        yield Report(
            result.agent_key,
            result.call,
            outcome.agentId or outcome.runId or outcome.teammate_id or "",
            result.time,
            outcome.status or ("failed" if result.is_error else "completed"),
            outcome.agentType or "",
            outcome.resolvedModel or "",
            content.text_size(outcome.content) or result.size,
            *(outcome.usage or Counts()).tokens(),
            final_tokens=outcome.totalTokens or 0,
            tool_uses=-1 if outcome.totalToolUseCount is None else outcome.totalToolUseCount,
        )
    elif (task := outcome.task) and task.task_type == "local_agent" and task.status != "running":
        yield Report(
            result.agent_key, "", task.task_id, result.time, task.status, size=content.text_size(task.output)
        )


def of_text(text: str, agent_key: int, time: str) -> Iterator[Report]:
    """News from background agents and teammates, which arrives as tagged text."""
    if "-notification>" not in text and "<teammate-message" not in text:
        return
    for body in _NOTIFICATION.split(text)[1:]:
        agent = _tag(body, "task-id") or _tag(body, "agent-id")
        report = body.partition("<result>")[2].rpartition("</result>")[0]
        usage = body.rpartition("</result>")[2]
        yield Report(
            agent_key,
            _tag(body, "tool-use-id"),
            agent,
            time,
            _tag(body, "status"),
            size=len(report),
            final_tokens=_count(usage, "subagent_tokens|total_tokens", 0),
            tool_uses=_count(usage, "tool_uses", -1),
            agent_count=_count(usage, "agent_count", 0),
        )
    parts = _TEAMMATE.split(text)
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        yield Report(
            agent_key, "", name, time, "completed", size=len(body.partition("</teammate-message>")[0])
        )


def _tag(body: str, name: str) -> str:
    match = re.search(rf"<{name}>([\w-]{{1,100}})</{name}>", body)
    return match[1] if match else ""


def _count(usage: str, names: str, otherwise: int) -> int:
    match = re.search(rf"\b(?:{names})(?:>|: )(\d{{1,12}})\b", usage)
    return int(match[1]) if match else otherwise


def of_record(record: Record, agent_key: int, time: str, passes: Passes) -> Iterator[Row]:
    """The client takes the sum of its last response's passes, `passes`, for the size of the context."""
    if record.subtype == "compact_boundary":
        compaction = Compaction(agent_key, record.uuid or time, time)
        if details := record.compactMetadata:
            before = details.preTokens or details.pre_tokens or 0
            compaction.trigger = details.trigger or ""
            compaction.before_tokens = before - passes.earlier if before >= passes.total else before
        yield compaction
    elif record.subtype == "api_error":
        yield _retry(record, agent_key, time)
    elif record.modelUsage and time:
        for model, used in record.modelUsage.items():
            yield RunningTotal(agent_key, time, record.startTime or 0, model, *used.tokens())


def _retry(record: Record, agent_key: int, time: str) -> Retry:
    error = bytes(record.error)[:2000].decode(errors="replace")  # clients nest and quote it in several ways
    name, status = re.search(r"\b[a-z_]{1,40}_error\b", error), re.search(r'"status":\s*(\d{3})\b', error)
    return Retry(
        agent_key,
        record.uuid or time,
        time,
        attempt=record.retryAttempt or 0,
        error=name[0] if name else "unknown",
        http_status=int(status[1]) if status else 0,
        delay_seconds=nan if record.retryInMs is None else record.retryInMs / 1000,
    )


def describe(owner: LoggedAgent, place: Place) -> None:
    """Fill in what a subagent's folder and meta file say of it."""
    meta = decode(place.meta(), AgentMeta) or AgentMeta()
    owner.role, owner.parent = meta.customAgentType or meta.agentType or "", meta.parentAgentId or ""
    owner.name = (meta.agentType or "") if meta.customAgentType else ""
    owner.launch = place.workflow or meta.toolUseId or ""
    owner.depth = meta.spawnDepth or 1
    owner.background = meta.requestShape == "background"
    owner.status = "stopped" if meta.stoppedByUser else "completed" if meta.finished else ""
    if place.workflow or meta.inWorkflowRun:
        owner.kind = "workflow"
    elif place.is_fork or meta.isFork:
        owner.kind = "fork"
