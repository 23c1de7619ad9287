"""OpenCode's messages as rows. A fork copies messages under new ids, so ours come from times and counts."""

import re
from dataclasses import dataclass

from ...log_file import LogFile
from ...rows import Compaction, Input, Launch, LoggedAgent, LoggedRequest, Report, ToolResult
from ..values import checksum, json_size, set_target, size_of, text_at, time_of
from .records import Cache, Message, Part, Session, Times, Tokens, ToolState

_STOP_REASONS = {"stop": "end_turn", "tool-calls": "tool_use", "length": "max_tokens"}
_STATUSES = {"completed": "completed", "error": "failed"}
_DELEGATING_TOOLS = ("task", "subagent")
# Until then the output included the reasoning. Previews of later versions are numbered 0.0.0.
_BEFORE_1_4 = re.compile(r"0\.[1-9]|1\.[0-3]\.")


@dataclass(slots=True)
class Steps:
    """How far the parts of an assistant's message have got."""

    version: str  # of the client that wrote it
    latest: float  # when its latest part ended, in milliseconds
    count: int = 0  # of the steps before the current one
    finished: Tokens | None = None  # the current step's tokens, once it has them


class Messages:
    def __init__(self, log: LogFile, sessions: list[Session]) -> None:
        self._log, self._sessions = log, {session.id: session for session in sessions}
        self._agents: dict[str, LoggedAgent] = {}  # by session
        # These are by the id of a message.
        self._requests: dict[str, LoggedRequest] = {}
        self._prompts: dict[str, Input] = {}
        self._triggers: dict[str, str] = {}
        self._steps: dict[str, Steps] = {}
        self._compactions: list[tuple[Compaction, str]] = []

    def add(self, session_id: str, name: str, message: Message) -> None:
        if name in self._requests or name in self._prompts:
            return
        session = self._sessions.get(session_id) or Session(session_id)
        agent, created = self._agent(session), message.time.created or 0
        agent.copied += created < (session.time.created or 0)
        role, time = message.role or message.type, time_of(created)
        if role == "user":
            self._prompts[name] = Input(agent.agent_key, time or name, time)
            self.add_part(name, Part("text", message.text))
        elif message.tokens and (request := _request(agent.agent_key, name, message, message.tokens)):
            version = agent.version if message.role else "2"  # only version 1 gives a message a role
            _set_counts(request, message.tokens, version)
            self._requests[name], self._steps[name] = request, Steps(version, created)
            self._log.add(request)
            agent.ended = max(agent.ended, time_of(message.time.completed))
            if role == "compaction" or message.summary is True:
                request.purpose = "compaction"
            else:
                agent.role = agent.role or message.agent or message.mode
            for part in message.content:
                self.add_part(name, part)
        if role == "compaction" or (message.summary is True and name in self._requests):
            size = len(message.summary) if isinstance(message.summary, str) else 0
            compaction = Compaction(agent.agent_key, time or name, time, message.reason, summary_size=size)
            self._compactions.append((compaction, message.parent))

    def add_part(self, name: str, part: Part) -> None:
        if part.type == "compaction":
            self._triggers[name] = {True: "auto", False: "manual", None: ""}[part.auto]
        elif (prompt := self._prompts.get(name)) and part.type == "text":
            prompt.size += len(part.text)
            prompt.text += "" if part.synthetic else part.text
        elif request := self._requests.get(name):
            if part.type in ("step-start", "step-finish"):
                self._add_step(name, part)
            elif part.type == "text":
                request.text_size += len(part.text)
            elif part.type == "reasoning":
                request.thinking_size += len(part.text)
            elif part.state:
                self._add_tool(request, part, part.state)
            if times := (part.state and part.state.time) or part.time:
                self._steps[name].latest = max(self._steps[name].latest, times.end or 0)

    def finish(self) -> None:
        agents = {agent.agent_key: agent for agent in self._agents.values()}
        for prompt in self._prompts.values():
            if prompt.size:
                agents[prompt.agent_key].brief_size = agents[prompt.agent_key].brief_size or prompt.size
                prompt.id += f"/{checksum(prompt.text)}"
                prompt.kind, prompt.name = ("prompt", "") if prompt.text else ("injected", "reminder")
                self._log.add(prompt)
        for compaction, asked_in in self._compactions:
            compaction.trigger = compaction.trigger or self._triggers.get(asked_in, "")
            self._log.add(compaction)

    def _agent(self, session: Session) -> LoggedAgent:
        if session.id not in self._agents:
            names = (session.parent, session.id) if session.parent else (session.id,)
            agent = self._agents[session.id] = self._log.agent(*names)
            agent.project, agent.version = session.directory or "", session.version or ""
            agent.title = session.title or ""
        return self._agents[session.id]

    def _add_step(self, name: str, part: Part) -> None:
        """Each step is a request. A message that has several shows only the last one's tokens."""
        request, steps = self._requests[name], self._steps[name]
        if part.tokens:
            steps.finished = part.tokens
            if steps.count:
                _set_counts(request, part.tokens, steps.version)
                self._log.add(request)
        elif part.type == "step-start" and steps.finished:
            _set_counts(request, steps.finished, steps.version)
            steps.finished, steps.count = None, steps.count + 1
            self._requests[name] = LoggedRequest(
                request.agent_key,
                f"{request.message_id.partition('#')[0]}#{steps.count}",
                time=time_of(steps.latest + steps.count),  # a millisecond more for each keeps them in order
                purpose=request.purpose,
                model=request.model,
                stop_reason=request.stop_reason,
            )
            request.stop_reason = "tool_use"

    def _add_tool(self, request: LoggedRequest, part: Part, state: ToolState) -> None:
        # Some providers' call ids repeat.
        key, call, tool = request.agent_key, f"{request.message_id}/{request.calls}", part.tool or part.name
        times = state.time or part.time or Times()
        began = time_of(times.start or times.created) or request.time
        ended = time_of(times.end or times.completed) or began
        size = size_of(state.output or state.content) or json_size(state.error)
        result = ToolResult(key, call, request.message_id, tool, "", ended, size, state.status == "error")
        result.call_size = json_size(state.input)
        request.calls += 1
        request.call_size += result.call_size
        if state.status in _STATUSES:
            set_target(result, state.input)
            self._log.add(result)
        if tool in _DELEGATING_TOOLS:
            role, brief = text_at(state.input, "subagent_type", "agent"), text_at(state.input, "prompt")
            child = text_at(state.metadata or state.structured, "sessionId", "sessionID")
            self._log.add(Launch(key, call, request.message_id, began, role, brief_size=len(brief)))
            self._log.add(Report(key, call, child, ended, _STATUSES.get(state.status, "running"), size=size))


def _request(key: int, name: str, message: Message, tokens: Tokens) -> LoggedRequest | None:
    read, written = (tokens.cache.read, tokens.cache.write) if tokens.cache else (0, 0)
    if not tokens.input + read + written + tokens.output + tokens.reasoning:
        return None
    model, time = message.model_id or text_at(message.model, "id", "modelID"), time_of(message.time.created)
    return LoggedRequest(
        key,
        f"{time or name}/{model}/{tokens.input}/{read}/{tokens.output}",
        time=time,
        model=model,
        stop_reason=_STOP_REASONS.get(message.finish or "", ""),
    )


def _set_counts(request: LoggedRequest, tokens: Tokens, version: str) -> None:
    cache = tokens.cache or Cache(0, 0)
    if tokens.total is None:  # Google's output never included the reasoning
        is_included = bool(_BEFORE_1_4.match(version)) and "gemini" not in request.model
        is_included &= tokens.reasoning <= tokens.output
    else:
        is_included = tokens.total == tokens.input + cache.read + cache.write + tokens.output
    request.input_tokens = max(tokens.input, 0)
    request.cache_read_tokens, request.cache_write_5m_tokens = cache.read, cache.write
    request.cache_unknown = tokens.cache is None
    request.output_tokens = max(tokens.output if is_included else tokens.output + tokens.reasoning, 0)
    request.thinking_tokens = tokens.reasoning
