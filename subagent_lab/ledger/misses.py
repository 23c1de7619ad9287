"""Finding each prefix that was paid for again, and why.

A request should read all that the one before it read or wrote, and a fork's first request all that its
parent's did. Three sizes are estimates. What siblings share is the most that any of them read at its start.
Where a prompt shrank, all that it did not read counts. Where the API reports a change in an agent's first
request, all that it wrote counts. With caching off, or where the log does not say what was
cached, there are no misses.
"""

from typing import NamedTuple

import numpy as np

from ..catalog import Catalog
from ..clients import clients_with
from .agent_index import AgentIndex, RequestSequence, latest_marked
from .arrays import Array, Columns, index_in, take_or_blank, text
from .columns import MAIN
from .totals import SECOND

CAUSES = (
    "expired",
    "model switch",
    "prefix changed",
    "compaction",
    "cold start",
    "siblings racing",
    "unknown",
)
# An entry can be read once its writer's response begins. No log has that moment, so it is taken to come
# before the response ends and within this many seconds.
RACE_SECONDS = 10
_CHANGES = ("model_changed", "tools_changed", "system_changed", "messages_changed")


class _Siblings(NamedTuple):
    """For each agent's first request, what its siblings show: the agents that start with the same prompt."""

    previous: Array  # position of the first request of the sibling that started just before, or -1
    shared: Array  # tokens that it has in common with its siblings


def find_misses(
    sequence: RequestSequence, index: AgentIndex, agents: Columns, sessions: Columns, catalog: Catalog
) -> Columns:
    """`agents` is in the order of the agent index."""
    read, time = sequence["cache_read_tokens"], sequence["time"]
    cached, slack, lifetime = _cache_entries(sequence, catalog)
    source = prefix_sources(sequence, index, agents)
    sibling, shared = _siblings(sequence, agents, sessions, source)
    since_sibling = (time - take_or_blank(time, sibling)) / SECOND
    is_racing = since_sibling <= np.fmin(sequence["seconds"][sibling], RACE_SECONDS)
    # An agent that reads nothing while its sibling's entry lives had another prompt after all.
    shared = np.where((is_racing & (read[sibling] == 0)) | (since_sibling > lifetime[sibling]), shared, 0)
    # With no earlier request to go by, a change that the API reports cost all that was written.
    shared = np.where(sequence.has("miss_diagnosis", *_CHANGES), cached, shared)
    expected = np.where(source >= 0, np.minimum(cached[source], sequence.context), shared)
    is_miss = (expected > read + slack) & ~sequence["cache_unknown"]

    at = np.flatnonzero(is_miss)
    source, sibling = source[at], sibling[at]
    missed, before = _labels_at(sequence, at), _labels_at(sequence, source)
    idle = np.where(source < 0, since_sibling[at], (time[at] - time[source]) / SECOND)
    diagnosis = missed["miss_diagnosis"]
    rules = [  # the first that holds gives the cause
        (diagnosis == "model_changed", "model switch"),
        ((diagnosis == "tools_changed") | (diagnosis == "system_changed"), "prefix changed"),
        (sequence.after_compaction[at], "compaction"),
        (diagnosis == "messages_changed", "prefix changed"),
        (is_racing[at] & (is_miss[sibling] | (source < 0)), "siblings racing"),
        (source < 0, "cold start"),
        (missed["model"] != before["model"], "model switch"),
        (idle > lifetime[source], "expired"),
        (missed["purpose"] == "compaction", "compaction"),
        (
            ((missed["speed"] == "fast") != (before["speed"] == "fast")) | sequence.shrank[at],
            "prefix changed",
        ),
    ]
    causes = np.select([holds for holds, _ in rules], [CAUSES.index(c) for _, c in rules], len(CAUSES) - 1)
    return missed.assign(
        cause=text(CAUSES)[causes],
        diagnosis=diagnosis,
        idle_seconds=idle,
        tokens=(expected - read)[at],
        time=time[at],
        request=sequence.rows[at],
    ).take(np.argsort(time[at], kind="stable"))


def _labels_at(sequence: RequestSequence, positions: Array) -> Columns:
    names = ("session", "agent", "message_id", "model", "speed", "purpose", "miss_diagnosis")
    return sequence.requests.select(*names).take(sequence.rows[positions])


def prefix_sources(sequence: RequestSequence, index: AgentIndex, agents: Columns) -> Array:
    """The request whose prefix each should have read: the one before it or, for a fork, its parent's."""
    source: Array = np.where(sequence.is_first, -1, np.arange(len(sequence.rows)) - 1)
    inherits = np.flatnonzero(
        sequence.is_first & (sequence.has("kind", "fork") | sequence.has("purpose", "compaction"))
    )
    if len(inherits):
        forks = agents.take(sequence.agent[inherits])
        parents = index.of(forks.assign(agent=text([parent or MAIN for parent in forks["parent"].tolist()])))
        parents[parents == sequence.agent[inherits]] = -1
        named = index.request_of(forks, "spawned_by")
        by_time = index.latest(parents, sequence["time"][inherits], sequence.holds)
        source[inherits] = take_or_blank(sequence.position, np.where(named < 0, by_time, named), -1)
    return source


def _cache_entries(sequence: RequestSequence, catalog: Catalog) -> tuple[Array, Array, Array]:
    """The tokens that each request left cached, by how many a hit may fall short, and their lifetime.

    Where writes are not reported, the whole prompt is cached, if the agent ever reads anything. Such caches
    work in blocks, so a read is seldom exact. The lifetime is that of the agent's latest write.
    """
    codes, models = sequence.requests["model"].factorize()
    schemes = [
        (cache.bills_writes, cache.min_tokens, cache.lifetime_seconds, cache.long_lifetime_seconds or 0)
        for cache in map(catalog.cache, models.tolist())
    ]
    table = np.array(schemes, np.int64).reshape(-1, 4)
    reported, least, seconds, long_seconds = table[codes[sequence.rows]].T
    ever_reads = np.bincount(sequence.agent, sequence["cache_read_tokens"])[sequence.agent] > 0
    is_implicit = (reported == 0) & ever_reads & ~sequence["cache_unknown"]
    cached = sequence.context - sequence["input_tokens"] * ~is_implicit
    short, long = sequence["cache_write_5m_tokens"] > 0, sequence["cache_write_1h_tokens"] > 0
    is_long = (long & ~short)[latest_marked(short | long | sequence.is_first)]
    return cached, least * is_implicit, np.maximum(seconds, long_seconds * is_long)


def _siblings(sequence: RequestSequence, agents: Columns, sessions: Columns, source: Array) -> _Siblings:
    """Siblings have the same parent, role, model, person and project, and use one cache.

    The first of them pays for nothing twice, so it is no miss.
    """
    firsts = np.flatnonzero(sequence.is_first)
    names = ("session", "person", "project", "kind", "role", "model")
    starts = sequence.requests.select(*names).take(sequence.rows[firsts])
    session = index_in(starts["session"], sessions["session"])
    starts["policy"] = take_or_blank(sessions["policy"], session)
    starts["parent"] = agents["parent"][sequence.agent[firsts]]
    client = take_or_blank(sessions["client"], session)
    shares_cache = index_in(client, text(clients_with("sessions_share_cache"))) >= 0
    scope = np.where(shares_cache, -1, starts["session"].factorize()[0])
    alike = starts.key(*names[1:], "policy", "parent").factorize()[0]
    order = np.lexsort((sequence["time"][firsts], source[firsts], scope, alike))
    firsts = firsts[order]
    opens_group = np.diff([alike[order], scope[order], source[firsts]], prepend=-2).any(axis=0)

    read = sequence["cache_read_tokens"][firsts]
    cached = (sequence.context - sequence["input_tokens"])[firsts]
    without_brief = cached - np.nan_to_num(agents["brief_tokens"][sequence.agent[firsts]]).astype(np.int64)
    group = np.cumsum(opens_group) - 1
    most_read = np.zeros(len(firsts), np.int64)
    np.maximum.at(most_read, group, read)
    # What a sibling read is known to be shared. If none read anything, all but the briefs is taken to be.
    shared = np.where(
        most_read[group] > 0, most_read[group], np.minimum(without_brief, np.roll(without_brief, 1))
    )

    siblings = _Siblings(np.full(len(source), -1), np.zeros(len(source), np.int64))
    siblings.previous[firsts] = np.where(opens_group, -1, np.roll(firsts, 1))
    siblings.shared[firsts] = np.where(opens_group | (read > 0), 0, np.minimum(shared, cached))
    return siblings
