"""Subtasks that ran inline, cut out of their main agent so that a policy can delegate them."""

from itertools import pairwise

import numpy as np

from ...clients.profile import GENERAL
from ...errors import LabError
from ...ledger import MAIN
from ...ledger.arrays import Columns, concat, text, where
from ...policy import TTL_SECONDS
from ..dtypes import NONE, Array
from .first_prompts import guess_openings
from .rereading import READ_ONLY
from .steps import WorkloadBuilder

STRETCH = "read-only-stretch"
SHORTEST_STRETCH = 5
# Medians of public Claude Code sessions.
BRIEF_TOKENS = 240
REPORT_TOKENS = 1_280
_LINKS = ("dispatch", "join", "idle_turn")


def cut_out_subtasks(builder: WorkloadBuilder) -> None:
    """In a run under `strategy="inline"`, a reply that ends a turn ends the orientation or a subtask."""
    agents, steps = builder.agents, builder.steps
    policies = builder.sessions["policy"].tolist()
    inline = np.array(["inline" in policy for policy in policies])[agents["session"]]
    inline &= ~builder.of_client("interactive")
    jobs, is_linked = [], _is_linked(builder)
    for main in np.flatnonzero(inline & np.asarray(agents["kind"] == MAIN)):
        own = slice(agents["first"][main], agents["end"][main])
        ends = own.start + np.flatnonzero(steps["ends_turn"][own])
        # With a fixed split, nothing is handed out or reported between orientation and conclusion.
        if len(ends) > 2 and not is_linked[ends[0] + 1 : ends[-2] + 1].any():
            jobs += [(ends[0], start + 1, end + 1, ends[-2] + 1) for start, end in pairwise(ends[:-1])]
    if not jobs:
        return
    dispatch, first, end, joined = np.array(jobs).T
    said_before, thinking = steps["output"][first - 1], np.nan_to_num(steps["thinking_tokens"][end - 1])
    report = steps["output"][end - 1] - thinking  # a parent gets the text alone
    frame = builder.of_client("report_frame")[steps["agent"][dispatch]]
    np.add.at(steps["growth"], joined, said_before - thinking + frame)
    sizes = {"brief": steps["growth"][first] - said_before, "report": report}
    role = builder.of_request("subtask_role", first)
    _cut(
        builder,
        first,
        end,
        where(role == "", GENERAL, role),
        by_call=False,
        dispatch=dispatch,
        join=joined,
        **sizes,
    )


def cut_out_stretches(builder: WorkloadBuilder, shortest: bool | int, edited_later: Array) -> None:
    """A stretch's first request hands it out, and the request after its last takes the report.

    A file must be read before it is edited, so the parent of a delegated stretch reads those files itself.
    """
    if not isinstance(shortest, int) or shortest < 1:
        raise LabError(f"stretches must be True, False or a number of requests, not {shortest!r}.")
    edges = np.flatnonzero(np.diff(_only_reads(builder), prepend=False, append=False))
    start, end = edges[::2], edges[1::2]
    is_long = end - start >= (SHORTEST_STRETCH if shortest is True else shortest)
    start, end = start[is_long], end[is_long]
    if not len(start):
        return
    recalled = np.diff(np.append(0, np.cumsum(edited_later))[[start, end]], axis=0)[0]
    # Delegated, a stretch has two more requests: copies of its first and of the one after it.
    copies = np.ones(builder.steps.size, np.int64)
    copies[start] = copies[end] = 2
    place = np.cumsum(copies) - 1
    _renumber(builder, np.repeat(np.arange(builder.steps.size), copies), place)
    steps, first, joined = builder.steps, place[start], place[end]
    dispatch, closing = first - 1, joined - 1
    frame = builder.of_client("report_frame")[steps["agent"][dispatch]]
    steps["output"][dispatch], steps["output"][closing] = BRIEF_TOKENS, REPORT_TOKENS
    steps["unlogged_output"][dispatch] = steps["unlogged_output"][closing] = 0
    steps["growth"][joined] = BRIEF_TOKENS + REPORT_TOKENS + frame + recalled
    steps["gap"][first] = steps["gap"][joined] = 0
    steps["ends_turn"][closing] = True
    for name, blank in (("compaction", 0), ("web_searches", 0), ("request", NONE)):
        steps[name][first] = steps[name][closing] = blank
    sizes = {"brief": np.full(len(first), BRIEF_TOKENS), "report": np.full(len(first), REPORT_TOKENS)}
    _cut(
        builder,
        first,
        joined,
        text([STRETCH] * len(first)),
        by_call=True,
        dispatch=dispatch,
        join=joined,
        recalled=recalled,
        **sizes,
    )


def _is_linked(builder: WorkloadBuilder) -> Array:
    return np.isin(np.arange(builder.steps.size), [builder.agents[link] for link in _LINKS])


def _only_reads(builder: WorkloadBuilder) -> Array:
    """Steps of a main agent that only look at things, and that the next step plainly follows on from."""
    steps, agents, called_by = builder.steps, builder.agents, builder.tool_steps + 1
    reads = builder.tool_clients.is_among(builder.tables.recorded("tools")["name"], READ_ONLY)
    calls, others = (np.bincount(called_by, marks, steps.size + 1)[1:] for marks in (None, ~reads))
    is_linked = _is_linked(builder)
    same_model = np.asarray(steps["model"] == steps["model"][np.roll(np.arange(steps.size), 1)])
    is_plain = ~is_linked & (steps["compaction"] == 0) & (steps["growth"] >= 0)
    follows = is_plain & ~builder.is_first & same_model & (steps["ttl"] == np.roll(steps["ttl"], 1))
    in_main = np.asarray(agents["kind"] == MAIN)[steps["agent"]]
    in_main &= builder.of_model("context", 0) > 0  # without a price, delegating could not be judged
    return np.asarray(in_main & (calls > 0) & (others == 0) & ~is_linked & np.roll(follows, -1))


def _cut(
    builder: WorkloadBuilder, first: Array, end: Array, role: Array, *, by_call: bool, **columns: Array
) -> None:
    """Make each span of steps an inline child of the agent that it is in."""
    old, steps, count = builder.agents, builder.steps, len(first)
    parent = steps["agent"][first]
    seen = steps["output"][columns["dispatch"]] * builder.of_client("fork_sees_reply")[parent]
    new = old.take(parent).assign(
        **columns,
        agent=text(
            [f"{name}-at-{step}" for name, step in zip(role, first - old["first"][parent], strict=True)]
        ),
        role=role,
        kind=text(["inline"] * count),
        parent=parent,
        by_call=np.full(count, by_call),
        prefix_key=old["prefix_key"].max() + 1 + role.factorize()[0],
        fork_overhead=seen + builder.of_client("fork_rules")[parent],
        **{name: np.ones(count, bool) for name in ("waits", "movable", "inherits")},
    )
    for n, (start, stop) in enumerate(zip(first, end, strict=True)):
        steps["agent"][start:stop] = old.size + n
        steps["ttl"][start:stop] = np.minimum(steps["ttl"][start:stop], TTL_SECONDS["5m"])
    agents = Columns({name: concat([old[name], new[name]]) for name in old})
    order = np.argsort(agents["session"], kind="stable")
    rank = np.append(np.argsort(order), NONE)
    builder.agents = agents.take(order).assign(parent=rank[agents["parent"][order]])
    steps["agent"] = rank[steps["agent"]]
    by_agent = np.argsort(steps["agent"], kind="stable")
    _renumber(builder, by_agent, np.argsort(by_agent))
    guess_openings(builder, rank[old.size : -1])


def _renumber(builder: WorkloadBuilder, taken: Array, place: Array) -> None:
    """The steps become those at `taken`; `place` is where each old one then is."""
    for name, column in builder.steps.items():  # one at a time, so that no two copies of them all are held
        builder.steps[name] = column[taken]
    bounds = np.searchsorted(builder.steps["agent"], np.arange(builder.agents.size + 1))
    links = {link: np.append(place, NONE)[builder.agents[link]] for link in _LINKS}
    builder.agents = builder.agents.assign(first=bounds[:-1], end=bounds[1:], **links)
