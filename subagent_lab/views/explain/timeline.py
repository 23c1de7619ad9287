"""One agent's context, request by request, with what entered it and what went wrong.

It is HTML, since Matplotlib would take half the time that a zoom has, and its marks have no tooltips.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ...ledger import MAIN
from ...ledger.arrays import Array, Columns, index_in, take_or_blank
from ...ledger.context import target_of
from ...text.markup import remarks, tag, text
from ...text.words import count_of, format_tokens, format_usd, join_text, short
from ..flame.names import Names, beginning
from ..flame.tree import Box, Tree

BIG_RESULT_TOKENS = 2_000
MOST_MARKS = {"prompt": 150, "big result": 12, "compaction": 60, "cache miss": 40}
MOST_LISTED = 5
_SLOTS = 600  # the line has at most this many steps


class Mark(NamedTuple):
    kind: str
    request: int  # from 0
    words: str
    cost_usd: float = 0


class Timeline(NamedTuple):
    title: str
    tokens: Array  # of each request's prompt
    is_zoomed: Array  # marks the requests of the prompt that is zoomed to
    marks: list[Mark]  # those of that prompt first, and then the most expensive
    remark: str


class Timelines:
    """What all timelines of a ledger need is worked out once."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._tables = tree, tree.ledger.tables
        tables, index = self._tables, self._tables.agent_index
        self._sequence = sequence = tables.sequence
        big = tables.tools.take(tables.tools["result_tokens"] >= BIG_RESULT_TOKENS)
        caller = take_or_blank(sequence.position, index.request_of(big), -1)
        self._results = big.assign(at=caller, target=target_of(big))
        self._misses = tables.misses_with_triggers
        self._misses = self._misses.assign(at=sequence.position[self._misses["request"]])
        whole = tables.whole.agent_index
        self._agent_of_row = index_in(whole.keys, index.keys)[whole.of_request[tree.rows["request"]]]
        self._is_main = np.asarray(tables.agents["agent"] == MAIN)
        self._session_of = tables.agents["session"].factorize()[0]
        self._requests = np.bincount(sequence.agent, minlength=index.count)

    def agent_for(self, box: Box) -> int | None:
        """The main agent of the box's most expensive session, or else that session's most expensive agent."""
        if not self._requests.any():
            return None
        dollars = self._tree.rows["cost_usd"][box.rows]
        paid = np.bincount(self._agent_of_row[box.rows], dollars, len(self._requests)) * (self._requests > 0)
        weights = paid if len(box.rows) else self._requests  # without prices, the longest
        if not weights.any():
            return None
        weights = weights * (self._session_of == np.bincount(self._session_of, weights).argmax())
        mains = weights * self._is_main
        return int((mains if mains.any() else weights).argmax())

    def session(self, agent: int) -> str:
        return str(self._tables.agents["session"][agent])

    def of(self, box: Box, names: Names) -> Timeline | None:
        if (agent := self.agent_for(box)) is None:
            return None
        sequence, session = self._sequence, self.session(agent)
        first, end = np.searchsorted(sequence.agent, [agent, agent + 1])
        prompts = self._tables.requests["prompt"][sequence.rows[first:end]]
        is_zoomed = prompts == box.fixed.get("prompt")
        found = sorted(
            self._marks(first, end, prompts, session, names),
            key=lambda mark: (not is_zoomed[mark.request], -mark.cost_usd),
        )
        rank = {kind: count() for kind in MOST_MARKS}
        marks = [mark for mark in found if next(rank[mark.kind]) < MOST_MARKS[mark.kind]]
        said = []
        if "session" not in box.fixed and box.cost_usd > 0 and self._session_of.any():
            said.append("This is the most expensive session of those in the graph.")
        if len(marks) < len(found):
            said.append(f"{len(marks):,} of {len(found):,} marks are drawn.")
        return Timeline(
            f"{names.agent(self._tables.agents['role'][agent])} · {beginning(names.session(session), 70)}",
            sequence.context[first:end],
            is_zoomed,
            marks,
            " ".join(said),
        )

    def _marks(self, first: int, end: int, prompts: Array, session: str, names: Names) -> Iterator[Mark]:
        context = self._sequence.context[first:end]
        for at in np.flatnonzero((np.diff(prompts, prepend=0) != 0) & (prompts > 0)).tolist():
            yield Mark("prompt", at, names.prompt(session, int(prompts[at])))
        for at in np.flatnonzero(self._sequence.after_compaction[first:end]).tolist():
            sizes = f"{format_tokens(context[at - 1])} to {format_tokens(context[at])}"
            yield Mark("compaction", at - 1, f"Compaction from {sizes} tokens")

        def own(rows: Columns, *columns: str) -> Iterator[tuple[Any, ...]]:
            chosen = np.flatnonzero((rows["at"] >= first) & (rows["at"] < end))
            return zip(*(rows[name][chosen].tolist() for name in ("at", *columns)), strict=True)

        for at, tool, target, tokens, usd in own(
            self._results, "name", "target", "result_tokens", "cost_usd"
        ):
            source = join_text(short(tool) or "Result", short(names.target(session, target), 60))
            held_by = min(at + 1, end - 1) - first
            yield Mark(
                "big result", held_by, f"{source} ({format_tokens(tokens)} tokens)", float(np.nan_to_num(usd))
            )
        for at, cause, trigger, usd in own(self._misses, "cause", "trigger", "lost_usd"):
            words = f"Cache miss: {cause} (after: {trigger})" if trigger else f"Cache miss: {cause}"
            yield Mark("cache miss", at - first, words, float(np.nan_to_num(usd)))


def timeline_html(timeline: Timeline | None) -> str:
    if timeline is None:
        return remarks("No request here holds a conversation, so there is no context to follow.")
    tokens, size = timeline.tokens, len(timeline.tokens)
    peak = max(int(tokens.max()), 1)
    layers = [_area(tokens / peak)]
    if len(zoomed := np.flatnonzero(timeline.is_zoomed)):
        place = f"left:{zoomed[0] / size:.2%};width:{(zoomed[-1] + 1 - zoomed[0]) / size:.2%}"
        layers.append(tag("span", "sl-zoomed", style=place))
    for mark in timeline.marks:
        place = f"left:{mark.request / size:.2%}"
        if mark.kind != "prompt":
            place = f"left:{(mark.request + 0.5) / size:.2%};bottom:{tokens[mark.request] / peak:.1%}"
        layers.append(tag("span", _classes(mark.kind), style=place, title=_sentence(mark)))
    kinds = [kind for kind in MOST_MARKS if any(mark.kind == kind for mark in timeline.marks)]
    keys = [tag("span", "sl-key", tag("span", _classes(kind)), kind) for kind in kinds]
    listed = [mark for mark in timeline.marks if mark.cost_usd > 0]
    return "".join(
        [
            tag("div", "sl-title", text(timeline.title)),
            remarks(f"Context, up to {format_tokens(peak)} tokens"),
            tag("div", "sl-timeline", *layers),
            tag("div", "sl-axis sl-faint", tag("span", "", "First request"), " ", count_of(size, "request")),
            tag("div", "sl-keys sl-faint", " ".join(keys)),
            *(
                tag("div", "sl-listed", tag("span", _classes(mark.kind)), text(_sentence(mark)))
                for mark in listed[:MOST_LISTED]
            ),
            remarks(timeline.remark),
        ]
    )


def _classes(kind: str) -> str:
    return f"sl-mark sl-{kind.replace(' ', '-')}"


def _sentence(mark: Mark) -> str:
    sentence = f"Request {mark.request + 1:,}: {mark.words}"
    return f"{sentence}, {format_usd(mark.cost_usd)}" if mark.cost_usd else sentence


def _area(heights: Array) -> str:
    """A step for each request, or for the largest of several."""
    starts = np.unique(np.linspace(0, len(heights), _SLOTS, endpoint=False).astype(int))
    tops, ends = 100 * (1 - np.maximum.reduceat(heights, starts)), [*starts[1:].tolist(), len(heights)]
    steps = "".join(f"V{top:.1f}H{end}" for top, end in zip(tops.tolist(), ends, strict=True))
    frame = {"viewBox": f"0 0 {len(heights)} 100", "preserveAspectRatio": "none"}
    return tag("svg", "", tag("path", "", d=f"M0 100{steps}V100"), **frame)
