"""Runs turn by turn, with each turn's cost beside it. It is plain HTML, so a saved notebook keeps it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import LabError, unknown
from ..inputs import whole_number
from ..ledger.display import basis_with_dollars, unlogged_line
from ..text.as_text import as_text
from ..text.document import Document, Table, Text, Verdict
from ..text.markup import NO_FORMULAS, stylesheet, tag, text
from ..text.words import count_of, format_tokens, format_usd, format_usd_column, join_text, percent, short

MOST_TURNS = 100  # of one run in one view
MOST_PARTS = 12  # of one turn
MOST_CHARACTERS = 200_000  # of one run's messages in one view
LONGEST_PART = 8_000
LINE = 110  # characters of a part that show before it is opened

_VERDICTS = {True: "check passed", False: "check failed"}


class Part(NamedTuple):
    """One block of a message."""

    label: str
    text: str
    is_reply: bool = False


class Turn(NamedTuple):
    number: str  # empty for input that no request answered
    parts: list[Part]
    cache_read: str = ""
    cost: str = ""


class RunTurns(NamedTuple):
    title: str
    summary: str
    agents: list[tuple[str, list[Turn]]]  # each under its heading
    ending: list[Part]  # the check's output and the diff
    note: str


class Turns:
    """One run turn by turn, or two side by side."""

    def __init__(self, runs: list[RunTurns]) -> None:
        self._runs = runs

    def __repr__(self) -> str:
        return "\n\n".join(as_text(_document(run)) for run in self._runs)

    def _repr_html_(self) -> str:
        # The layout is inline, since a notebook that is not trusted loses its style sheet.
        side = "float:left;width:48%;margin-right:2%;overflow:auto" if len(self._runs) > 1 else ""
        sides = (tag("div", "", _html(run), style=side) for run in self._runs)
        classes = " ".join(["sl-turns", *NO_FORMULAS])
        return tag("div", classes, stylesheet("runs.css"), *sides, style="overflow:auto")


def turns(run: Any, other: Any = None, *, agent: str | None = None, start: int = 1) -> Turns:
    """A run's messages turn by turn, with each turn's cost and cache reads, or two runs side by side.

    Each is a `Run`, or from `Comparison.run`. It shows 100 turns from `start`, of one `agent` or all.
    """
    first = whole_number(start, "start")
    return Turns([_read(one, agent, first) for one in ([run] if other is None else [run, other])])


def _read(run: Any, agent: str | None, start: int) -> RunTurns:
    if not hasattr(run, "transcript"):
        raise LabError(f"turns needs a run, such as result.run('fork'), not a {type(run).__name__}.")
    ledger = run.ledger
    agents = {row["agent"]: row for row in ledger.agents.to_dict("records")}
    if agent is not None and agent not in agents:
        raise unknown("agent", agent, list(agents))
    chosen = list(agents) if agent is None else [agent]
    requests = ledger.requests[ledger.requests["agent"].isin(chosen)]
    requests = requests.sort_values("agent", key=lambda ids: ids.map(chosen.index), kind="stable")
    if start > max(len(requests), 1):
        raise LabError(f"start is {start:,}, and the run has {count_of(len(requests), 'turn')}.")
    shown = requests.assign(number=range(1, len(requests) + 1)).iloc[start - 1 : start - 1 + MOST_TURNS]
    shown = shown.assign(cost=format_usd_column(shown["cost_usd"]))
    names = list(dict.fromkeys(shown["agent"])) or chosen[:1]
    try:
        transcripts, note = {name: run.transcript(name) for name in names}, ""
        ending = [Part("check output", run.check_output)]
    except LabError as error:
        transcripts, ending, note = {}, [], str(error)
    try:
        ending.append(Part("diff", run.diff()))
    except LabError as error:
        note = note or str(error)
    sections = []
    for name in names:
        parts, own = _parts_by_request(transcripts.get(name, [])), shown[shown["agent"] == name]
        rows = [_turn(request, parts[request["message_id"]]) for request in own.to_dict("records")]
        is_at_end = own.empty or own.index[-1] == requests.index[requests["agent"] == name][-1]
        if is_at_end and parts[""]:
            rows.append(Turn("", parts[""]))
        sections.append((_heading(agents[name]), rows))
    if len(shown) < len(requests):
        last = start + len(shown) - 1
        more = f"For the next ones, use turns(run, start={last + 1})." if last < len(requests) else ""
        note = join_text(f"These are turns {start:,} to {last:,} of {len(requests):,}.", more, note)
    title = "".join(ledger.sessions["session"]) or getattr(run, "name", "")
    return RunTurns(title, _summary(run), sections, [part for part in ending if part.text], note)


def _summary(run: Any) -> str:
    ledger, score = run.ledger, "" if run.score is None else f"score {run.score:g}"
    outcome = ", ".join(filter(None, [run.status, _VERDICTS.get(run.passed), score]))
    cost = f"{format_usd(ledger.cost_usd)} ({basis_with_dollars(ledger.tables)})"
    line = f"{outcome}: {cost} in {count_of(len(ledger.requests), 'turn')}"
    if ledger.unpriced_requests:
        line += f", {ledger.unpriced_requests:,} of them without a price"
    return join_text(f"{line}.", unlogged_line(ledger.bill), run.reason[:500])


def _heading(agent: dict[Any, Any]) -> str:
    who = dict.fromkeys(short(agent[name]) for name in ("agent", "kind", "role", "model") if agent[name])
    return " · ".join([*who, count_of(agent["requests"], "turn"), format_usd(agent["cost_usd"])])


def _turn(request: dict[Any, Any], parts: list[Part]) -> Turn:
    if request["purpose"] != "turn":
        parts = [Part(request["purpose"].replace("_", "-") + " request", "", is_reply=True), *parts]
    read, context = request["cache_read_tokens"], request["context_tokens"]
    cached = f"{format_tokens(read)} ({percent(read / max(context, 1))})"
    return Turn(f"{request['number']:,}", parts, cached, request["cost"])


def _parts_by_request(messages: list[dict[str, Any]]) -> dict[str, list[Part]]:
    parts: dict[str, list[Part]] = defaultdict(list)
    tools: dict[str, str] = {}
    for message in messages:
        for block in message["content"]:
            kind, is_reply = block["type"], message["role"] == "assistant"
            if kind == "tool_use":
                label = tools[block["id"]] = block["name"]
                words = _arguments(block["input"])
            elif kind == "tool_result":
                label = tools.get(block["tool_use_id"], "tool")
                label += " error" if block.get("is_error") else " result"
                words = _content(block.get("content", "")) or "(empty)"
            else:
                label = message["role"] if kind == "text" else kind.replace("_", " ")
                words = block.get("text") or block.get("thinking") or ""
            if words or "thinking" not in kind:
                parts[message["message_id"]].append(Part(label, words, is_reply))
    return parts


def _arguments(arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return str(arguments)
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value)}"
        for name, value in arguments.items()
    )


def _content(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or f"[{block['type']}]" for block in content)


def _some(parts: list[Part]) -> list[Part]:
    """The first and the last, so that the reply always shows."""
    if len(parts) <= MOST_PARTS:
        return parts
    half = MOST_PARTS // 2
    more = Part(f"{len(parts) - MOST_PARTS + 1:,} more", "in run.transcript(agent)")
    return [*parts[: half - 1], more, *parts[-half:]]


def _document(run: RunTurns) -> Document:
    def rows(own: list[Turn]) -> Iterator[list[str]]:
        for turn in own:
            replies = "; ".join(f"{one.label} {one.text[:LINE]}" for one in turn.parts if one.is_reply)
            yield [turn.number, short(replies or "(no reply)", 64), turn.cache_read, turn.cost]

    head = ["Turn", "Reply", "Cache read", "Cost"]
    tables = [Table(head, list(rows(own)), heading, left=(1,)) for heading, own in run.agents]
    return Document([Verdict(run.summary), *tables, Text(run.note)], run.title)


def _html(run: RunTurns) -> str:
    sizes = [len(one.text) for _, own in run.agents for turn in own for one in _some(turn.parts)]
    limit = LONGEST_PART
    while limit > LINE and sum(min(size, limit) for size in sizes) > MOST_CHARACTERS:
        limit = limit * 3 // 4

    def turn_html(turn: Turn) -> str:
        figures = turn.cost and f"cache read {text(turn.cache_read)} · {tag('b', '', text(turn.cost))}"
        name = f"Turn {turn.number}" if turn.number else "Not answered"
        head = tag(
            "div", "figures", name, tag("span", "", figures, style="float:right"), style="overflow:hidden"
        )
        parts = (_part_html(one, limit) for one in _some(turn.parts))
        return tag("div", "turn", head, *parts, style="margin-top:6px")

    blocks = [tag("p", "", tag("strong", "", text(run.title, 300))), tag("p", "", text(run.summary))]
    blocks += [_part_html(part, LONGEST_PART) for part in run.ending]
    if run.note:
        blocks.append(tag("p", "faint", text(run.note)))
    for heading, own in run.agents:
        summary = tag("summary", "agent", text(heading))
        blocks.append(tag("details", "", summary, *map(turn_html, own), open="open"))
    return "".join(blocks)


def _part_html(part: Part, limit: int) -> str:
    label, words = tag("b" if part.is_reply else "i", "", text(part.label, 80)), part.text.strip()
    line, classes = " ".join(words[: 4 * LINE].split()), "" if part.is_reply else "faint"
    opening = f"{label} {text(line[:LINE])}…" if len(line) > LINE else f"{label} {text(line)}"
    if len(words) <= LINE and "\n" not in words:
        return tag("div", classes, opening)
    if len(words) > limit:  # the end of an output often says what went wrong
        half = limit // 2
        words = f"{words[:half]}\n… {len(words) - 2 * half:,} characters left out …\n{words[-half:]}"
    return tag("details", "", tag("summary", classes, opening), tag("pre", "", text(words)))
