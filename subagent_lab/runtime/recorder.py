"""Keeping a run's facts as they happen, and turning them into a ledger."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .. import __version__
from ..catalog import Catalog, Usage
from ..clients.lab import PROFILE
from ..clock import Clock
from ..ledger import MAIN, Ledger, hash_path
from ..ledger.columns import RECORDED
from ..workspace.tools import TOOLS, ToolResult
from .agent import RunningAgent
from .api.billed_rows import BilledRows, moment
from .api.failures import Failure
from .api.request import Request
from .api.response import Response
from .conversation import Block, byte_size, estimated_tokens, text_size

Row = dict[str, Any]

_NO_PARTS = {"text_tokens": 0, "call_tokens": 0}


def _tokens(agent: RunningAgent, text: str) -> int:
    return estimated_tokens(text_size(text), agent.tokenizer)


def _call_tokens(agent: RunningAgent, call: Block) -> int:
    return estimated_tokens(byte_size(call["input"]), agent.tokenizer)


def _output_parts(agent: RunningAgent, response: Response) -> Row:
    """The output that is not thinking, divided between text and tool calls by their sizes."""
    text, calls = _tokens(agent, response.text), sum(_call_tokens(agent, call) for call in response.calls)
    visible = response.usage.output_tokens - (response.thinking_tokens or 0)
    if response.thinking_tokens is None and any("thinking" in block["type"] for block in response.content):
        visible = min(visible, text + calls)
    text = round(visible * text / (text + calls)) if text else 0
    return {"text_tokens": text, "call_tokens": visible - text if calls else 0}


class Recorder:
    def __init__(
        self,
        session: Row,
        basis: str,
        clock: Clock,
        catalog: Catalog,
        prices_on: dt.date | None,
        on_request: Callable[[Row], object] | None,
    ) -> None:
        self.session = session | {"client": PROFILE.name, "client_version": __version__}
        self.basis, self.clock, self.catalog, self.prices_on = basis, clock, catalog, prices_on
        self.notes: dict[str, str] = {}  # each with what a ledger may keep of it
        self.spent_usd, self.spent_tokens = 0.0, 0
        self._on_request = on_request
        self._rows: dict[str, list[Row]] = {name: [] for name in RECORDED}
        self._billed = BilledRows(session["session"], basis, prices_on)
        self._compacted: dict[str, Row] = {}

    def note(self, text: str, *, saved_as: str | None = None) -> None:
        """`saved_as` stands in, in the ledger, for a note that may hold a path or quote the user's text."""
        if text:
            self.notes[text] = saved_as or text

    def price_day(self) -> dt.date:
        return self.prices_on or dt.datetime.fromtimestamp(self.clock.now(), dt.UTC).date()

    def response(self, request: Request, began: float, response: Response) -> list[Row]:
        """A row for each billed call."""
        billed = self._billed.of(response, request.choice.model, request.geo, request.purpose)
        calls = zip(billed, response.billed_calls, strict=True)
        rows = [self._request(request, row, call.usage, began, response) for row, call in calls]
        if response.stop_reason and response.is_estimated:
            self.note("The server left token counts out of some replies, so those rows are estimated.")
        if request.purpose == "turn" and (compaction := self._compacted.pop(request.agent.id, None)):
            compaction["after_tokens"] = response.usage.context_tokens
        return rows

    def announce(self, rows: Iterable[Row]) -> None:
        if self._on_request:
            for row in rows:
                self._on_request(row.copy())

    def add_unanswered(self, request: Request) -> None:
        estimate = self._billed.unanswered_row(request.choice.model, request.estimated_tokens)
        self._add("unlogged", request.agent, **estimate)

    def retry(self, agent: RunningAgent, attempt: int, failure: Failure, delay: float) -> None:
        self._add(
            "retries",
            agent,
            attempt=attempt,
            error=failure.error,
            http_status=failure.status,
            delay_seconds=delay,
        )

    def prompt(self, agent: RunningAgent, text: str) -> None:
        agent.prompt_number = len(self._rows["prompts"]) + 1
        self._add("prompts", agent, prompt=agent.prompt_number, tokens=_tokens(agent, text))

    def instructions(self, agent: RunningAgent, text: str) -> None:
        if text:
            self._add(
                "inputs", agent, source="instructions", what="instruction files", tokens=_tokens(agent, text)
            )

    def tool(self, agent: RunningAgent, call: Block, result: ToolResult) -> None:
        name, arguments = call["name"], call["input"]
        is_offered = any(tool["name"] == name for tool in agent.conversation.tools)
        command = str(arguments.get("command") or arguments.get("pattern") or "")
        self._add(
            "tools",
            agent,
            message_id=agent.last_message_id,
            name=name if is_offered or name in TOOLS else "unknown",  # else the model's text
            is_error=result.is_error,
            result_tokens=_tokens(agent, result.text),
            path_hash=result.path and hash_path(result.path),
            command_hash=command and hash_path(command),
            call_tokens=_call_tokens(agent, call),
        )

    def compaction(self, agent: RunningAgent, trigger: str, before: int, summary: str) -> None:
        sizes = {"before_tokens": before, "summary_tokens": _tokens(agent, summary)}
        row = self._add("compactions", agent, trigger=trigger, message_id=agent.last_message_id, **sizes)
        self._compacted[agent.id] = row

    def ledger(self, agents: Mapping[str, RunningAgent]) -> Ledger:
        """The ledger so far. Safe to call from another thread while the run goes on."""
        facts = {name: [row.copy() for row in rows.copy()] for name, rows in self._rows.items()}
        facts["requests"].sort(key=lambda row: row["time"])
        facts |= {"sessions": [self.session], "agents": [*map(self._agent, list(agents.values()))]}
        return Ledger(facts, prices=self.catalog, notes=dict.fromkeys(list(self.notes.values())))

    def _add(self, frame: str, agent: RunningAgent, **facts: Any) -> Row:
        row = {
            "session": self.session["session"],
            "agent": agent.id,
            "time": moment(self.clock.now()),
            **facts,
        }
        self._rows[frame].append(row)
        return row

    def _request(self, request: Request, billed: Row, usage: Usage, began: float, response: Response) -> Row:
        agent, day, shares = request.agent, self.price_day(), request.conversation.shares()
        rates = {"speed": billed["speed"], "geo": billed["geo"], "tier": billed["service_tier"]}
        cost = self.catalog.cost(billed["model"], usage, day, **rates)
        if not (math.isnan(cost) or self.catalog.bills(response.refusal, day)):
            cost = 0.0
        self._count(agent, usage, cost)
        if request.purpose != "keep_alive":
            agent.last_message_id = billed["message_id"]
        return self._add(
            "requests",
            agent,
            kind=agent.kind,
            role=agent.role,
            prompt=agent.prompt_number,
            time=moment(began),
            seconds=self.clock.now() - began,
            cost_usd=cost,
            project=self.session["project"],
            subtask_role=agent.intended.role,
            subtask_model=agent.intended.model,
            **billed,
            **(
                _output_parts(agent, response)
                if response.stop_reason and usage is response.usage
                else _NO_PARTS
            ),
            **{f"{part}_tokens": share * usage.context_tokens for part, share in shares.items()},
        )

    def _count(self, agent: RunningAgent, usage: Usage, cost: float) -> None:
        agent.requests += 1
        agent.cost_usd += cost
        agent.context_tokens = usage.context_tokens
        agent.prompt_tokens += usage.context_tokens
        agent.read_tokens += usage.cache_read_tokens
        self.spent_usd += 0.0 if math.isnan(cost) else cost
        self.spent_tokens += sum(usage)

    def _agent(self, agent: RunningAgent) -> Row:
        row = {
            "session": self.session["session"],
            "agent": agent.id,
            "kind": agent.kind,
            "role": agent.role,
            "prompt": 1 if agent.id == MAIN else agent.prompt_number,
            "model_asked": agent.choice.asked,
            "model_reason": agent.choice.reason,
            "status": agent.state,
            "started": moment(agent.started),
            "ended": moment(agent.ended),
            "compact_window": agent.window if agent.window < math.inf else None,
        }
        child = {
            "parent": MAIN,
            "brief_tokens": _tokens(agent, agent.brief),
            "report_tokens": _tokens(agent, agent.report),
            "background": agent.background,
            "spawned_by": agent.spawned_by,
            "reported": moment(agent.reported),
        }
        return row if agent.id == MAIN else row | child
