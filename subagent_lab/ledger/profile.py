"""Every dollar given to the item of context that caused it.

An item pays for the output that generated it, for its place in the first prompt that held it, and for its
share of each later prompt until the context restarts. What a cache miss cost on top is a part of its own.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from .arrays import Array, Columns, concat, index_in, ratio, release_memory, take_or_blank, text
from .columns import CONTEXT_PARTS
from .context import CALLS, MISS, RESULTS, SIDE, USER, Context
from .totals import count_by, dollars_by

_LABELS = ("part", "tool", "target")
_SUMS = ("tokens", "carried_usd", "cost_usd")
_LEAST_USD = 1e-15  # anything less is a rounding error


class Profile:
    """Only the requests marked in `counted` pay, though all of them shape the context."""

    def __init__(self, context: Context, misses: Columns, counted: Array) -> None:
        self._context, self._counted = context, counted
        sequence, items = context.sequence, context.items
        self._misses = misses.take((counted & sequence.holds)[misses["request"]])
        self._pays = counted[sequence.rows]
        self._set_rates()

        # What a context opens with, the user's text aside, stays whole when later items are dropped.
        at, tokens = items["at"], items["tokens"]
        opens = take_or_blank(context.restarts, at)
        self._is_opening = opens & (items["part"] != USER)
        self._opening = np.bincount(at + 1, tokens * self._is_opening, context.size + 1)[1:]
        old = sequence.context - context.new
        room = pd.Series(np.where(context.restarts, self._opening, old))
        held = room.groupby(context.start).cummin().to_numpy()
        self._opening_usd = np.where(context.restarts, 0, self._cost_up_to(held))
        later_usd = np.where(context.restarts, 0, self._cost_up_to(old) - self._opening_usd)
        carry = _carry_rates(later_usd, np.where(context.restarts, 0, old - held), sequence.context - held)

        new_rate = ratio(self._cost_up_to(sequence.context) - self._cost_up_to(old), context.new)
        entry_usd = tokens * take_or_blank(new_rate, at, 0)
        entry_usd[opens] = self._opening_entries(items.take(opens))
        output_usd = items["output_share"] * take_or_blank(self._paid_usd("output_usd"), items["made_at"], 0)
        self._carried_usd = tokens * ~self._is_opening * take_or_blank(carry, at, 0)
        self._item_usd = output_usd + entry_usd + self._carried_usd

    def _paid_usd(self, column: str) -> Array:
        return np.nan_to_num(self._context.sequence[column]) * self._pays

    def _set_rates(self) -> None:
        """A prompt's front was read from the cache, or would have been without a miss. The rest was not."""
        sequence, size = self._context.sequence, self._context.size
        at, read = sequence.position[self._misses["request"]], sequence["cache_read_tokens"]
        full_usd = self._paid_usd("input_usd") + self._paid_usd("cache_write_usd")
        unlost_usd = full_usd - np.bincount(at, np.nan_to_num(self._misses["lost_usd"]), size)
        self._front = np.minimum(read + np.bincount(at, self._misses["tokens"], size), sequence.context)
        rest = sequence.context - self._front
        rest_usd = np.minimum(ratio(full_usd, sequence.context - read) * rest, unlost_usd) * (rest > 0)
        self._rest_rate = ratio(rest_usd, rest)
        self._front_rate = ratio(self._paid_usd("cache_read_usd") + unlost_usd - rest_usd, self._front)

    def _cost_up_to(self, offset: Array, at: Array = slice(None)) -> Array:
        front = np.minimum(offset, self._front[at])
        return self._front_rate[at] * front + self._rest_rate[at] * (offset - front)

    def _opening_entries(self, items: Columns) -> Array:
        """In a first prompt the order matters, since the system prompt is often cached and the rest not."""
        order = np.lexsort((items["part"], items["at"]))
        at, tokens = items["at"][order], items["tokens"][order]
        ends = pd.Series(tokens).groupby(at).cumsum().to_numpy()
        dollars = np.zeros(len(at))
        dollars[order] = self._cost_up_to(ends, at) - self._cost_up_to(ends - tokens, at)
        return dollars

    def of_results(self, count: int) -> dict[str, Array]:
        """For each of the ledger's tool results, the requests that carried it and what that cost."""
        context, items = self._context, self._context.items
        found = np.flatnonzero((items["result"] >= 0) & (items["at"] >= 0))
        rows, at = items["result"][found], items["at"][found]
        ends = np.append(np.flatnonzero(context.restarts)[1:], context.size)
        last = ends[np.cumsum(context.restarts) - 1][at] - 1

        def while_carried(marks: Array) -> Array:
            so_far = np.cumsum(marks)
            return so_far[last] - so_far[at - 1]

        requests, dollars = np.zeros(count, np.int64), np.zeros(count)
        requests[rows] = while_carried(self._pays)
        has_price = while_carried(self._pays & ~np.isnan(context.sequence["cost_usd"])) > 0
        dollars[rows] = np.where(has_price | (requests[rows] == 0), self._item_usd[found], np.nan)
        return {"carried_requests": requests, "cost_usd": dollars}

    @cached_property
    def rows(self) -> Columns:
        """The rows of `ledger.profile`, the most expensive first.

        `request` is one of each row's requests. It gives the session and agent, which are large as text.
        """
        context, requests = self._context, self._context.sequence.requests
        tools = concat([context.tools, text(["web search"])])
        targets = concat([context.targets, self._misses["cause"].unique()])
        shape = len(targets), len(tools), len(CONTEXT_PARTS)

        def with_one_label(rows: Columns) -> Columns:
            label = np.ravel_multi_index((rows["target"], rows["tool"], rows["part"]), shape)
            is_paid = np.abs(rows["cost_usd"]) > _LEAST_USD
            return rows.select("request", *_SUMS).assign(label=label).take(is_paid)

        served, _ = Columns(agent=context.index.of_request, prompt=requests["prompt"]).groups()
        rows = Columns.join(*map(with_one_label, self._costs()))
        release_memory()
        rows = _add_up(rows, served)
        rows = rows.take(np.argsort(-rows["cost_usd"], kind="stable"))
        target, tool, part = np.unravel_index(rows.pop("label"), shape)
        release_memory()
        return (
            requests.select("prompt")
            .take(rows["request"])
            .assign(
                part=text(CONTEXT_PARTS)[part],
                tool=tools[tool],
                target=targets[target],
                tokens=np.rint(rows["tokens"]).astype(np.int64),
                **rows.select("carried_usd", "cost_usd", "request"),
            )
        )

    def breakdown(self, tools: Columns) -> Columns:
        """The profile by part, with a row for each tool's results. `tools` are the results to count."""
        names, parts = self._context.tools, len(CONTEXT_PARTS)
        count = parts + len(names)  # a row for each part, and then one for each tool
        dollars, is_paid = np.zeros(count), np.zeros(count, bool)
        for rows in self._costs():
            row = np.where(rows["part"] == RESULTS, parts + rows["tool"], rows["part"])
            dollars += np.bincount(row, rows["cost_usd"], count)
            is_paid[row[np.abs(rows["cost_usd"]) > _LEAST_USD]] = True
        dollars[~is_paid] = 0
        called = parts + index_in(tools["name"], names)
        dollars[~is_paid & np.isnan(dollars_by(called, count, tools["cost_usd"]))] = np.nan
        rows = Columns(
            part=text([*CONTEXT_PARTS, *[CONTEXT_PARTS[RESULTS]] * len(names)]),
            tool=concat([text([""] * parts), names]),
            calls=count_by(called, count),
            result_tokens=count_by(called, count, tools["result_tokens"]),
            cost_usd=dollars,
            cost_share=dollars / (np.nansum(dollars) or np.nan),
        )
        rows = rows.take(is_paid | (rows["calls"] > 0))
        return rows.take(np.argsort(-rows["cost_usd"], kind="stable"))

    def _costs(self) -> Iterator[Columns]:
        """Every cost, with its request and labels.

        The causes of misses are numbered after the context's targets, and the web search after its tools.
        """
        context, requests, misses = self._context, self._context.sequence.requests, self._misses
        yield self._item_rows()
        yield self._opening_rows()
        cause = len(context.targets) + misses["cause"].factorize()[0]
        yield _rows(misses["request"], misses["lost_usd"], MISS, target=cause)
        side = np.flatnonzero(self._counted & ~context.sequence.holds)
        yield _rows(side, requests["cost_usd"][side], SIDE)
        searched = np.flatnonzero(self._counted & context.sequence.holds & (requests["web_search_usd"] > 0))
        yield _rows(searched, requests["web_search_usd"][searched], CALLS, tool=len(context.tools))

    def _item_rows(self) -> Columns:
        """An item belongs to the prompt that was being served when it was generated or entered."""
        items = self._context.items
        at = np.where(items["made_at"] < 0, items["at"], items["made_at"])
        tokens = items["tokens"] * take_or_blank(self._pays, items["at"])
        labels = {name: items[name] for name in _LABELS}
        request = take_or_blank(self._context.sequence.rows, at, -1)
        return _rows(request, self._item_usd, tokens=tokens, carried_usd=self._carried_usd, **labels)

    def _opening_rows(self) -> Columns:
        """No prompt caused a context's opening, so each prompt pays for carrying it in its own requests."""
        context, items = self._context, self._context.items.take(self._is_opening)
        changes = context.restarts | (np.diff(context.sequence["prompt"], prepend=-1) != 0)
        run, starts = np.cumsum(changes) - 1, np.flatnonzero(changes)
        run_usd = np.bincount(run, self._opening_usd, len(starts))
        counts = np.bincount(context.start[starts], minlength=context.size)[items["at"]]
        item = np.repeat(np.arange(items.size), counts)
        runs = run[items["at"]][item] + np.arange(len(item)) - (np.cumsum(counts) - counts)[item]
        dollars = run_usd[runs] * ratio(items["tokens"], self._opening[items["at"]])[item]
        labels = {name: items[name][item] for name in _LABELS}
        return _rows(context.sequence.rows[starts[runs]], dollars, carried_usd=dollars, **labels)


def _rows(request: Array, cost_usd: Array, part: Array, **others: Array) -> Columns:
    columns = {"tool": 0, "target": 0, "tokens": 0.0, "carried_usd": 0.0, **others}
    return Columns.of_numbers(request=request, cost_usd=np.nan_to_num(cost_usd), part=part, **columns)


def _add_up(rows: Columns, served: Array) -> Columns:
    """One row for each label and each of the groups that `served` puts the requests in."""
    groups, example = Columns(served=served[rows["request"]], label=rows["label"]).groups()
    sums = {name: dollars_by(groups, len(example), rows[name]) for name in _SUMS}
    return rows.select("request", "label").take(example).assign(**sums)


def _carry_rates(dollars: Array, kept: Array, held: Array) -> Array:
    """What later requests pay for one token that each request holds.

    A request that `kept` some of the tokens that the one before it `held` pays `dollars` for them, so
    rate[i] = (dollars[i + 1] + kept[i + 1] * rate[i + 1]) / held[i]. Each pass doubles how far that reaches.
    """
    rates, factors = (ratio(np.append(values, 0)[1:], held) for values in (dollars, kept))
    reach = 1
    while reach < len(rates) and factors.any():
        rates[:-reach] += factors[:-reach] * rates[reach:]
        factors[:-reach] = factors[:-reach] * factors[reach:]
        reach *= 2
    return rates
