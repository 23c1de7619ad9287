"""The later work under the earlier set-up, less its bill."""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from ...policy import Policy
from ...simulation.assumptions import Assumed
from ...simulation.dtypes import Array
from ...simulation.excerpts import session_agents
from ...simulation.replay import Replayer
from ..whatifs import Case, WhatIfs
from .earlier import Replay
from .side import Side

MIX = "earlier_mix"  # beside the names of the assumptions
STANDARD_ERRORS = 2
_INLINE = Policy(strategy="inline")
_SMALLEST_MARGIN_USD = 1e-6  # a margin is a square root, which magnifies rounding errors


class Saving(NamedTuple):
    usd: Array  # central, low and high; NaN if nothing that changed can be priced
    matters_most: str
    session_usd: Array  # by later session, as is the next
    session_requests: Array  # how many more it would have made
    left_out: int  # sessions that cannot be replayed under their earlier set-up
    from_earlier_work: int  # sessions that no longer delegate


class Savings:
    """Prices several ways of undoing a change, and works out once what they share."""

    def __init__(self, before: Side, after: Side, assumptions: Assumed) -> None:
        self._after = after
        self._replayer = Replayer(after.workload, assumptions, at_own_dates=True)
        self._agents = session_agents(after.workload)
        self._has_subtasks = np.array([after.workload.agents["movable"][own].any() for own in self._agents])
        self._delegated_share = cache(lambda client: _delegated_share(before, client, assumptions))
        earlier, later = Counter(before.clients), Counter(after.clients)
        # The earlier sessions are a sample too, and the fewer they are, the more variance they add.
        self._variance_factor = [1 + later[client] / max(earlier[client], 1) for client in after.clients]

    def of(self, replays: list[Replay]) -> Saving:
        after = self._after
        priced, unpriced_sessions = _by_price(replays, after)
        cases = [Case(0, self._agents[one.session], one.policy, weight=one.share) for one in priced]
        found = WhatIfs(self._replayer, cases, 1)
        usd = np.concatenate(found.extra_usd[:3])  # first, since the central bills then come with it
        session = np.array([one.session for one in priced], np.int64)
        weight = np.array([one.share for one in priced]) * found.possible

        def by_session(values: Array) -> Array:
            return np.bincount(session, weight * values, after.sessions.size)

        # Work that was never split cannot be replayed as delegated. It is taken to gain as earlier work did.
        is_unsplit = (
            np.array([bool(one.policy.strategy) for one in priced], bool) & ~self._has_subtasks[session]
        )
        extra, variance = found.case_usd, np.zeros(after.sessions.size)
        for client in set(after.clients[session[is_unsplit]]):
            shares, deviation = self._delegated_share(client)
            bills = after.total_usd[session] * (is_unsplit & (after.clients[session] == client))
            usd, extra = usd + (weight @ bills) * shares, extra + bills * shares[0]
            variance += by_session((bills * deviation) ** 2)

        # Where the earlier set-ups were mixed, chance decided which of them a session got.
        variance += np.maximum(by_session(extra**2) - by_session(extra) ** 2, 0)
        margin = STANDARD_ERRORS * np.sqrt(variance @ self._variance_factor)
        is_mix = margin > (usd[2] - usd[1]) / 2 + _SMALLEST_MARGIN_USD
        usd = usd[0] + np.array([0, -1, 1]) * np.hypot(usd - usd[0], margin)

        is_replayed = any(share and one.policy != Policy() for one, share in zip(priced, weight, strict=True))
        return Saving(
            usd if is_replayed or not replays else np.full(3, np.nan),
            MIX if is_mix else str(found.extra_usd.matters_most[0]),
            by_session(extra),
            by_session(found.changed["requests"] - found.recorded["requests"]),
            len(unpriced_sessions | set(session[~found.possible])),
            len(set(session[is_unsplit])),
        )


def _by_price(replays: list[Replay], after: Side) -> tuple[list[Replay], set[int]]:
    """The replays whose models all have a price, and the sessions of the others."""
    policies = {id(one.policy): one.policy for one in replays}  # a Policy is slow to hash
    unpriced = {key for key, policy in policies.items() if not _is_priced(policy, after)}
    priced = [one for one in replays if id(one.policy) not in unpriced]
    return priced, {one.session for one in replays if id(one.policy) in unpriced}


def _is_priced(policy: Policy, after: Side) -> bool:
    by_role = policy.subagent_model if isinstance(policy.subagent_model, dict) else {}
    models = {policy.model, *by_role.values()} - {None, "inherit"}
    return all(after.workload.catalog.find(str(model)) for model in models)


def _delegated_share(before: Side, client: str, assumptions: Assumed) -> tuple[Array, float]:
    """How much more a client's earlier sessions that delegated cost than they would inline, as a share.

    Returns its central, low and high values, and its standard deviation from session to session.
    """
    work, replayer = before.workload, Replayer(before.workload, assumptions, at_own_dates=True)
    delegating = [
        agents
        for agents, own in zip(session_agents(work), before.clients, strict=True)
        if own == client and work.agents["movable"][agents].any()
    ]
    found = WhatIfs(replayer, [Case(0, agents, _INLINE) for agents in delegating], 1)
    bills = replayer.total_usd(found.recorded, replayer.assumptions.central)[found.possible]
    if not bills.any():
        return np.full(3, np.nan), np.nan
    central, low, high = np.concatenate(found.extra_usd[:3])
    shares = bills.sum() / (bills.sum() + np.array([central, high, low])) - 1
    inline = bills + found.case_usd[found.possible]
    return shares, float(np.sqrt(((bills - inline * (1 + shares[0])) ** 2).sum() / (inline**2).sum()))
