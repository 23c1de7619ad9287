"""One trace as a session. An agent's span under a tool's span is a subagent."""

from collections import defaultdict
from math import nan

from ...log_file import LogFile
from ...rows import Compaction, Launch, LoggedAgent, LoggedRequest, Report, ToolResult
from ..values import text_at
from .spans import Span
from .usage import Usage

_MODEL = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "embedding.model_name",
    "ai.model.id",
)
_OPERATION = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind")
_AGENT_NAME = ("gen_ai.agent.name", "agent.name", "graph.node.id")
_TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_SERVICE_TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
_PRICED_TIERS = ("batch", "flex", "priority", "fast", "ultrafast", "scale")
_KINDS = {"execute_tool": "tool", "invoke_agent": "agent", "embeddings": "embedding", "ai.toolCall": "tool"}


class Trace:
    def __init__(self, log: LogFile, name: str, spans: dict[str, Span]) -> None:
        self._log, self._name, self._spans = log, name, spans
        self._agents: dict[str, LoggedAgent] = {}  # by span
        self._started_by: dict[str, list[Span]] = defaultdict(list)  # the subagents' spans, by the tool's
        # By agent: its latest request, and whether that prompt was a compacted one, with its size.
        self._latest: dict[int, Span] = {}
        self._compacted: dict[int, tuple[bool, int]] = {}

    def read(self) -> None:
        """A span that wraps others repeats their usage or adds it up, so only the innermost counts."""
        with_usage = {span.id for span in self._spans.values() if span.usage}
        wrappers: set[str] = set()
        for name in with_usage:
            while (name := self._spans[name].parent) in self._spans and name not in wrappers:
                wrappers.add(name)
        if not (requests := with_usage - wrappers):
            return
        self._main = self._log.agent(self._name)
        self._find_subagents(wrappers | requests)
        for span in sorted(self._spans.values(), key=lambda span: span.start):
            agent = self._agents.get(span.id, self._main)
            agent.project = agent.project or span.service
            if span.usage and span.id in requests:
                self._add_request(span, span.usage, agent.agent_key)
            elif _kind(span) == "tool":
                self._add_tool(span, agent.agent_key)

    def _find_subagents(self, spending: set[str]) -> None:
        children = defaultdict(list)
        for span in self._spans.values():
            children[span.parent if span.parent in self._spans else ""].append(span)
        waiting = [(span, self._main, "") for span in children[""]]
        while waiting:
            span, agent, tool = waiting.pop()
            if _kind(span) == "tool":
                tool = span.id
            elif tool and _kind(span) == "agent" and span.id in spending:
                parent, agent = agent, self._log.agent(self._name, span.id)
                agent.parent, agent.depth, agent.launch = parent.agent, parent.depth + 1, self._id(span)
                agent.role = text_at(span.attributes, *_AGENT_NAME) or span.name
                agent.started, agent.ended = span.start, span.end
                self._started_by[tool].append(span)
                tool = ""
            self._agents[span.id] = agent
            waiting += [(child, agent, tool) for child in children[span.id]]

    def _id(self, span: Span) -> str:
        return f"{self._name}/{span.id}"

    def _add_request(self, span: Span, usage: Usage, key: int) -> None:
        request = LoggedRequest(
            key,
            self._id(span),
            time=span.start,
            purpose="side" if _kind(span) == "embedding" else "turn",
            model=text_at(span.attributes, *_MODEL),
            input_tokens=usage.uncached,
            cache_write_5m_tokens=usage.written,
            cache_read_tokens=usage.read or 0,
            output_tokens=usage.output,
            thinking_tokens=nan if usage.reasoning is None else usage.reasoning,
            service_tier=tier if (tier := text_at(span.attributes, *_SERVICE_TIER)) in _PRICED_TIERS else "",
            cache_unknown=usage.read is None and not usage.written,
        )
        self._log.add(request)
        if request.purpose == "turn":
            # Every prompt after a compaction can carry the mark, so the next shows as a smaller prompt.
            was_compacted, before = self._compacted.get(key, (False, 0))
            is_compacted = span.attributes.get("gen_ai.conversation.compacted") in (True, "true")
            if is_compacted and before and (not was_compacted or usage.prompt < before):
                last = self._latest[key]
                time = last.end if last.start < last.end < span.start else last.start
                self._log.add(Compaction(key, self._id(span), time))
            self._latest[key], self._compacted[key] = span, (is_compacted, usage.prompt)

    def _add_tool(self, span: Span, key: int) -> None:
        caller = self._id(self._latest[key]) if key in self._latest else ""
        name, size = text_at(span.attributes, *_TOOL_NAME) or span.name, span.result_size
        result = ToolResult(key, self._id(span), caller, name, "", span.end, size, span.failed)
        result.call_size = span.arguments_size
        self._log.add(result)
        for child in self._started_by[span.id]:
            call, status = self._id(child), "failed" if child.failed else "completed"
            self._log.add(Launch(key, call, caller, span.start, brief_size=span.arguments_size))
            self._log.add(Report(key, call, child.id, span.end, status, size=size))


def _kind(span: Span) -> str:
    operation = text_at(span.attributes, *_OPERATION).lower() or span.name.partition(" ")[0]
    return _KINDS.get(operation, "tool" if "gen_ai.tool.name" in span.attributes else operation)
