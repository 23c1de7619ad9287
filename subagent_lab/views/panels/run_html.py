"""A run as plain HTML: the live panel's pieces, and the summary of a run that has ended."""

import math
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from ...ledger import MAIN
from ...runtime.agent import ENDED, AgentState, Entry
from ...runtime.approvals import PermissionRequest
from ...runtime.result import VERDICTS
from ...runtime.run import Run
from ...text.markup import meter, remarks, static, table, tag, text
from ...text.words import count_of, format_tokens, format_usd, short
from ..colours import COLOURS

MAX_ROWS = 24
MAX_ENTRIES = 100
MAX_CHECK_CHARACTERS = 20_000
MAX_ENTRY_CHARACTERS = 2_000
MAX_ANSWER_CHARACTERS = 20_000
MAX_NOTES = 8
HEADINGS = ("Agent", "Kind", "Model", "State", "Context / window", "Cached", "Cost")
_ENTRY_NAMES = {
    "message": "you",
    "reply": "main",
    "answer": "main",
    "text": "says",
    "call": "calls",
    "result": "gets",
}
NOT_ENDED = "The run had not ended when this was shown or saved, so its cost may have grown since."


class RunSummary:
    """Makes no widget, so it shows wherever HTML does."""

    def __init__(self, run: Run) -> None:
        self.run, self._log = run, ""

    def open_agent(self, agent: str | None) -> None:
        """Show this agent's task, tool calls and output the next time that the summary is displayed."""
        self._log = (
            ""
            if agent is None
            else title(f"Log of {agent}") + _box(self.run.log(agent), "run.log(agent)", "sl-log")
        )

    def refresh(self) -> None:
        """Like `close`, it does nothing: code for the live panel must also work once the run has ended."""

    def close(self) -> None:
        pass

    def _repr_html_(self) -> str:
        run, agents = self.run, self.run.agents
        shown = shown_agents(agents)
        rows = tag("div", "sl-agents", table(HEADINGS, map(cells, shown)))
        said = chat(run)
        talk = (
            tag("div", "", title("Conversation"), _box(said, "run.conversation", "sl-chat")) if said else ""
        )
        result = tag("div", "", found) if (found := answer_and_check(run)) else ""
        return static(
            headline(run, agents),
            remarks("" if run.done else NOT_ENDED),
            rows,
            more_agents_note(agents, shown),
            self._log,
            tag("div", "sl-sides", talk, result),
            notes(run),
        )

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __repr__(self) -> str:
        return repr(self.run)


def shown_agents(agents: list[AgentState], opened: str | None = None) -> list[AgentState]:
    """In order of launch. Of too many, it keeps those at work, then the queued, then the most expensive."""

    def rank(agent: AgentState) -> tuple[bool, bool, bool, float]:
        has_ended = agent.state in ENDED
        cost = agent.cost_usd if has_ended and not math.isnan(agent.cost_usd) else 0
        return agent.agent not in (MAIN, opened), has_ended, agent.state == "queued", -cost

    kept = {agent.agent for agent in sorted(agents, key=rank)[:MAX_ROWS]}
    return [agent for agent in agents if agent.agent in kept]


def more_agents_note(agents: Sequence[AgentState], shown: Sequence[AgentState]) -> str:
    others = len(agents) - len(shown)
    return remarks(f"And {count_of(others, 'more agent')}: see run.agents.") if others else ""


def headline(run: Run, agents: Sequence[AgentState]) -> str:
    state = "failed" if run.status == "completed" and not run.succeeded else run.status
    name = tag("b", "", text(short(run.task.name, 60)))
    status = tag("span", f"sl-state sl-{state}", run.outcome)
    reason = tag("div", "", text(run.reason, 1_000)) if run.reason else ""
    return tag("div", "sl-headline", tag("span", "", name, " ", status), " ", _spending(run, agents)) + reason


def _spending(run: Run, agents: Sequence[AgentState]) -> str:
    spent = format_usd(run.spent_usd)
    if any(math.isnan(agent.cost_usd) for agent in agents):
        spent = f"{spent} + unpriced requests" if run.spent_usd else "unpriced"
    parts = [tag("b", "sl-total", spent)]
    if run.budget_usd is not None:
        parts += [f"of {format_usd(run.budget_usd)}", meter(run.charged_usd / (run.budget_usd or 1))]
        if (held := run.charged_usd - run.spent_usd) > 1e-9:
            parts.append(f"({format_usd(held)} more held for cut requests)")
    if run.budget_tokens is not None:
        parts.append(f"{format_tokens(run.charged_tokens)} of {format_tokens(run.budget_tokens)} tokens")
        parts.append(meter(run.charged_tokens / (run.budget_tokens or 1)))
    return tag("span", "", " ".join([*parts, tag("span", "sl-faint", run.basis)]))


def cells(agent: AgentState) -> list[str]:
    """One for each of HEADINGS."""
    name = agent.agent if agent.role in agent.agent else f"{agent.agent} · {agent.role}"
    dot = tag("span", "sl-dot", style=f"background:{COLOURS.get(agent.kind, 'currentColor')}")
    is_behind = agent.background and agent.state not in ENDED
    window = format_tokens(agent.window) if math.isfinite(agent.window) else "off"
    context = f"{format_tokens(agent.context_tokens)} / {window}"
    return [
        tag("span", "", text(short(name, 48)), title=short(f"{name}: {agent.task[:400]}", 400)),
        dot + agent.kind,
        tag("span", "", text(agent.model.removeprefix("claude-")), title=agent.model),
        tag("span", f"sl-state sl-{agent.state}", agent.state + (" (bg)" if is_behind else "")),
        f"{meter(agent.context_tokens / agent.window)} {tag('span', 'sl-figure', context)}",
        f"{agent.cached_share:.0%}",
        format_usd(agent.cost_usd),
    ]


def chat(run: Run) -> list[Entry]:
    """The conversation from the user's first message on. An answer before that has a box of its own."""
    return list(dropwhile(lambda entry: entry.kind != "message", run.conversation))


def answer_and_check(run: Run) -> str:
    """Long texts scroll in their boxes."""
    answers = [entry.text for entry in run.conversation if entry.kind == "answer"]
    if not answers:
        return _check(run) if run.done else ""
    more = "The rest is in run.conversation." if len(answers[-1]) > MAX_ANSWER_CHARACTERS else ""
    answer = tag("div", "sl-answer", text(answers[-1], MAX_ANSWER_CHARACTERS))
    return title("Answer to the task") + answer + remarks(more) + _check(run)


def _check(run: Run) -> str:
    if run.task.check is None:
        return ""
    if not run.done:
        verdict, state = "runs after Finish" if run.takes_messages else "to come", "waiting"
    else:
        verdict = VERDICTS[run.passed].removeprefix("check ")
        state = {True: "completed", False: "failed", None: "waiting"}[run.passed]
    heading = title("Check", tag("span", f"sl-state sl-{state}", verdict))
    if not (output := run.check_output.strip()):
        return heading
    more = "The start is in run.check_output." if len(output) > MAX_CHECK_CHARACTERS else ""
    box = tag("div", "sl-check", tag("pre", "", text(output[-MAX_CHECK_CHARACTERS:]))) + remarks(more)
    return heading + (
        tag("details", "", tag("summary", "sl-faint", "Its output"), box) if run.passed else box
    )


def notes(run: Run) -> str:
    found = [note for note in run.notes if note != run.reason]
    more = f"And {len(found) - MAX_NOTES:,} more in run.notes." if len(found) > MAX_NOTES else ""
    return remarks(*found[:MAX_NOTES], more)


def title(words: str, badge: str = "") -> str:
    return tag("div", "sl-title", tag("b", "", text(words, 100)), " ", badge)


def latest(entries: Sequence[Entry], source: str) -> str:
    """The first entry and the latest ones. `source` is the Python that has them all."""
    if (skipped := len(entries) - MAX_ENTRIES) > 0:
        entries = [entries[0], Entry("event", f"{skipped:,} more in {source}"), *entries[skipped + 1 :]]
    return "".join(map(_entry, entries))


def _box(entries: Sequence[Entry], source: str, css_class: str) -> str:
    return tag("div", f"sl-feed {css_class}", tag("div", "", latest(entries, source)))


def _entry(entry: Entry) -> str:
    kind, words = entry.kind, entry.text.strip()
    is_chat = kind in ("message", "reply", "answer")
    body = tag("span", "", text(words, MAX_ANSWER_CHARACTERS if is_chat else MAX_ENTRY_CHARACTERS))
    if kind == "result" and (len(words) > 300 or words.count("\n") > 2):
        opening = short(words[:70].partition("\n")[0], 70)
        body = tag("details", "", tag("summary", "", text(f"{opening} …")), body)
    return tag(
        "div", f"sl-entry sl-entry-{kind}", tag("b", "sl-faint", _ENTRY_NAMES.get(kind, kind)), " ", body
    )


def question(request: PermissionRequest) -> str:
    """Every argument in full, since Allow covers all of it."""
    arguments = [
        tag("div", "sl-entry", tag("span", "sl-faint", text(name)), tag("code", "", text(value)))
        for name, value in request.arguments.items()
        if name != "description"
    ]
    who = f"{tag('b', '', text(request.agent))} ({text(request.role, 80)})"
    asks = tag(
        "div", "", f"{who} asks to use {tag('b', '', text(request.tool))}: {text(request.purpose, 300)}"
    )
    written = "\n".join(map(str, request.arguments.values()))
    scroll = (
        "Scroll to read all that you would allow." if len(written) > 500 or written.count("\n") > 8 else ""
    )
    return asks + tag("div", "sl-arguments", *arguments) + remarks(scroll, request.reason)
