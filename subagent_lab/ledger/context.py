"""What each request's prompt gained, item by item.

A request's token counts say exactly how much its context grew. A log says what arrived meanwhile, but mostly
in characters. So the estimated items are scaled to fit the measured growth.
"""

import numpy as np

from .agent_index import AgentIndex, RequestSequence, latest_marked
from .arrays import Array, Columns, add_prefix, concat, index_in, ratio, take_or_blank, text
from .columns import CONTEXT_PARTS
from .misses import prefix_sources

SYSTEM, INSTRUCTIONS, SUMMARY, INJECTED, USER, THINKING, REPLIES, CALLS, RESULTS, OTHER, MISS, SIDE = range(
    len(CONTEXT_PARTS)
)
_SOURCES = {"instructions": INSTRUCTIONS, "summary": SUMMARY}
_FIXED_TARGETS = ("", "brief", "inherited", "kept beside the summary")
_BRIEF, _INHERITED, _KEPT = 1, 2, 3
_MOST_STRETCH = 1.5  # growth beyond this multiple of the estimates is something that the log does not show
_CALL_TOKENS = 20  # so that a call without arguments has a share
_FORK_DEPTH = 3


class Context:
    """`items` has a row for each thing that was generated or entered a context. Its columns:

    `at` is the position in the sequence of the first request that held it, and `made_at` that of the request
    that generated it; either can be -1. `tokens` is its size in the context, and `output_share` its share of
    that output. `part`, `tool` and `target` are places in CONTEXT_PARTS, `tools` and `targets`. `result` is
    its row in the ledger's tool results, or -1.
    """

    def __init__(
        self, sequence: RequestSequence, index: AgentIndex, agents: Columns, frames: dict[str, Columns]
    ) -> None:
        self.sequence, self.index, self._agents = sequence, index, agents
        self._sources = prefix_sources(sequence, index, agents)
        self.size, self._previous = len(sequence.rows), np.roll(sequence.context, 1)
        # A context that halves was cleared or rewound, whether or not a compaction was logged.
        self.restarts = (
            sequence.is_first | sequence.after_compaction | (2 * sequence.context < self._previous)
        )
        self.start = latest_marked(self.restarts)
        self._turns = np.flatnonzero(self.restarts | ~sequence.has("purpose", "keep_alive"))

        tools, prompts, inputs = frames["tools"], frames["prompts"], frames["inputs"]
        inputs = inputs.take(np.asarray(inputs["source"] != "event"))
        tool, self.tools = concat([text([""]), tools["name"]]).factorize()
        targets = [
            text(_FIXED_TARGETS),
            target_of(tools),
            add_prefix("file:", inputs["path_hash"], inputs["what"]),
        ]
        target, self.targets = concat(targets).factorize()
        _, of_tools, of_inputs = np.split(target, np.cumsum([len(_FIXED_TARGETS), tools.size]))
        caller = take_or_blank(sequence.position, index.request_near(tools), -1)
        called = {"tool": tool[1:], "target": of_tools}
        parts = take_or_blank(
            np.array([*_SOURCES.values()]), index_in(inputs["source"], text([*_SOURCES])), INJECTED
        )
        self.items = Columns.join(
            *self._outputs(caller, tools["call_tokens"], called),
            _items(
                self._next_requests(caller),
                RESULTS,
                tools["result_tokens"],
                result=np.arange(tools.size),
                **called,
            ),
            _items(self._first_since(prompts), USER, prompts["tokens"]),
            _items(self._first_since(inputs), parts, inputs["tokens"], target=of_inputs),
            self._briefs(),
            self._summaries(frames["compactions"]),
        )
        self.new = self._new_tokens()
        unexplained = self._fit()
        self.items = Columns.join(self.items, self._unlisted_parts(unexplained), *self._openings(unexplained))

    def _next_requests(self, positions: Array) -> Array:
        """The next request that continues each one's context, or -1."""
        following = np.append(self._turns, -1)[np.searchsorted(self._turns, positions, "right")]
        return np.where((positions < 0) | take_or_blank(self.restarts, following, True), -1, following)

    def _first_since(self, rows: Columns) -> Array:
        among = self.sequence.holds & (self.index.requests["purpose"] != "keep_alive")
        return take_or_blank(
            self.sequence.position, self.index.earliest(self.index.of(rows), rows["time"], among), -1
        )

    def _outputs(self, caller: Array, call_tokens: Array, called: dict[str, Array]) -> list[Columns]:
        sequence, made, is_turn = self.sequence, np.arange(self.size), self.sequence.has("purpose", "turn")
        total = np.maximum(sequence["output_tokens"], sequence["estimated_output_tokens"]).astype(float)
        replies, calls = sequence["text_tokens"], sequence["call_tokens"]
        weights = call_tokens + _CALL_TOKENS
        answered = np.bincount(caller + 1, weights, self.size + 1)[1:]
        self._calls_tools = sequence.has("stop_reason", "tool_use") | (answered > 0) | (calls > 0)

        reported, is_split = sequence["thinking_tokens"], replies + calls > 0
        thinking = np.clip(
            np.where(np.isnan(reported), (total - replies - calls) * is_split, reported), 0, total
        )
        calls = (total - thinking) * np.where(is_split, ratio(calls, replies + calls), self._calls_tools)
        thinking, calls = thinking * is_turn, calls * is_turn
        following = np.where(is_turn, self._next_requests(made), -1)
        rest = np.select([is_turn, sequence.has("purpose", "compaction")], [REPLIES, SUMMARY], SIDE)

        def output(at: Array, part: Array, tokens: Array, **labels: Array) -> Columns:
            share = ratio(tokens, take_or_blank(total, at, 0))
            rows = _items(
                take_or_blank(following, at, -1), part, tokens, made_at=at, output_share=share, **labels
            )
            return rows.take(tokens > 1e-9)

        return [
            output(made, THINKING, thinking),
            output(made, rest, total - thinking - calls),
            output(made, CALLS, calls * (answered == 0)),
            output(caller, CALLS, weights * take_or_blank(ratio(calls, answered), caller, 0), **called),
        ]

    def _briefs(self) -> Columns:
        firsts = np.flatnonzero(self.sequence.is_first & ~self.sequence.has("purpose", "compaction"))
        tokens = np.nan_to_num(self._agents["brief_tokens"][self.sequence.agent[firsts]])
        return _items(firsts, USER, tokens, target=_BRIEF).take(tokens > 0)

    def _summaries(self, compactions: Columns) -> Columns:
        """A boundary's time can be off by a request, so a summary goes where the context restarted."""
        after = self._first_since(compactions)
        at = np.where(take_or_blank(self.sequence.after_compaction, after), after, after - 1)
        is_found = (after > 0) & take_or_blank(self.sequence.after_compaction, np.maximum(at, -1))
        return _items(at, SUMMARY, np.nan_to_num(compactions["summary_tokens"])).take(is_found)

    def _sum(self, chosen: Array = True) -> Array:
        """The tokens of the chosen items that each request was the first to hold."""
        return np.bincount(self.items["at"] + 1, self.items["tokens"] * chosen, self.size + 1)[1:]

    def _new_tokens(self) -> Array:
        """Where a context did not grow, old items were dropped, and what was not read may still be new."""
        context = self.sequence.context
        growth, unread = context - self._previous, context - self.sequence["cache_read_tokens"]
        return np.select([self.restarts, growth > 0], [context, growth], np.minimum(self._sum(), unread))

    def _fit(self) -> Array:
        """Scale the items to the new tokens of their requests. Returns the tokens that remain."""
        items, at = self.items, self.items["at"]

        def scale(chosen: Array, factors: Array) -> None:
            items["tokens"] = items["tokens"] * np.where(chosen, take_or_blank(factors, at, 0), 1)

        # Many models drop their thinking when a turn ends.
        droppable = (items["part"] == THINKING) & ~take_or_blank(self._calls_tools, items["made_at"])
        scale(droppable, np.clip(ratio(self.new - self._sum(~droppable), self._sum(droppable)), 0, 1))
        scale(True, np.minimum(ratio(self.new, self._sum()), 1))
        is_estimated = take_or_blank(self.sequence["placeholder"], items["made_at"], True)
        stretch = np.clip(
            ratio(self.new - self._sum(~is_estimated), self._sum(is_estimated)), 1, _MOST_STRETCH
        )
        scale(is_estimated, np.where(self.restarts, 1, stretch))
        return np.maximum(self.new - self._sum(), 0)

    def _unlisted_parts(self, tokens: Array) -> Columns:
        """Where nothing is listed, as in a simulation, how the last response ended says what came."""
        at = np.flatnonzero(~self.restarts & (tokens > 1e-6))
        is_listed = self._sum(self.items["made_at"] < 0)[at] > 0
        last = self._turns[np.searchsorted(self._turns, at) - 1]
        conditions = [is_listed, self._calls_tools[last], self.sequence.has("stop_reason", "end_turn")[last]]
        return _items(at, np.select(conditions, [OTHER, RESULTS, USER], OTHER), tokens[at])

    def _openings(self, tokens: Array) -> list[Columns]:
        """What a context starts with besides its listed items: a system prompt, and what it took over."""
        sequence, at = self.sequence, np.flatnonzero(self.restarts)
        firsts = latest_marked(sequence.is_first)
        root = firsts[at]  # the first request of the line of contexts that each one continues
        for _ in range(_FORK_DEPTH):
            root = np.where(self._sources[root] < 0, root, firsts[self._sources[root]])
        system = np.minimum(tokens[root], tokens[at])
        listed = self._sum(self.items["part"] == INSTRUCTIONS)
        instructions = np.clip(listed[root] - listed[at], 0, tokens[at] - system)
        left, is_summary = tokens[at] - system - instructions, sequence.after_compaction[at]
        found = [
            _items(at, SYSTEM, system),
            _items(at, INSTRUCTIONS, instructions, target=_INHERITED),
            _items(at, SUMMARY, left * is_summary, target=_KEPT),
        ]
        if (takes_over := ~is_summary & (left > 1e-6)).any():
            found.append(self._inherited_parts([self.items, *found], at[takes_over], left[takes_over]))
        return [rows.take(rows["tokens"] > 1e-6) for rows in found]

    def _inherited_parts(self, tables: list[Columns], at: Array, tokens: Array) -> Columns:
        """A fork's or a rewound conversation has the parts of the one that it came from, in proportion."""
        source, parts = self._sources[at], np.arange(SUMMARY, OTHER + 1)
        items = Columns({name: concat([rows[name] for rows in tables]) for name in ("at", "part", "tokens")})
        items = items.take((items["at"] >= 0) & (items["part"] >= SUMMARY))
        cells = (items["at"] + 1) * len(parts) + items["part"] - SUMMARY
        own = np.bincount(cells, items["tokens"], (self.size + 1) * len(parts)).reshape(-1, len(parts))
        taken, so_far = np.zeros((len(at), len(parts))), np.empty(own.shape)
        for _ in range(_FORK_DEPTH):
            so_far[:] = own
            so_far[at + 1] += taken
            so_far.cumsum(axis=0, out=so_far)
            held = np.round(so_far[source + 1] - so_far[self.start[source]], 2)
            held[:, -1] += held.sum(axis=1) <= 0
            taken = held * (tokens / held.sum(axis=1))[:, None]
        return _items(np.repeat(at, len(parts)), np.tile(parts, len(at)), taken.ravel(), target=_INHERITED)


def target_of(tools: Columns) -> Array:
    """Each call's file or command, as `file:` or `command:` and its hash."""
    return add_prefix("file:", tools["path_hash"], add_prefix("command:", tools["command_hash"], ""))


def _items(at: Array, part: Array, tokens: Array, output_share: Array = 0.0, **places: Array) -> Columns:
    """There are several items to a request, so their whole numbers are kept narrow."""
    places = {"at": at, "made_at": -1, "tool": 0, "target": 0, "result": -1, **places}
    return Columns.of_numbers(
        **{name: np.asarray(values, np.int32) for name, values in places.items()},
        part=np.asarray(part, np.int8),
        tokens=np.asarray(tokens, float),
        output_share=output_share,
    )
