"""Tests of what a replay takes as fixed: the work for each user prompt, and rereading after a compaction.

Each measure is a total divided by a count. Sessions are the independent units, so its error comes from
leaving out one session at a time (the jackknife).
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...ledger import MAIN
from ...simulation.dtypes import Array
from ...simulation.from_ledger.compactions import undo_compactions
from ...simulation.from_ledger.rereading import Reads
from ...simulation.from_ledger.steps import WorkloadBuilder
from .saving import Saving
from .side import Side

CONFIDENCE = 0.99  # of each of three intervals, so that together they seldom exclude "no change" by chance
FEWEST_SESSIONS = 5  # on each side
WIDEST_FACTOR = 2  # an interval wider than from half the estimate to twice it is no sign that nothing changed
REQUESTS, DOLLARS, REREADING = "requests a prompt", "dollars a prompt", "tokens reread a compaction"
HIGHER, LOWER, NO_SIGN, TOO_FEW = "higher", "lower", "no clear change", "too little data"
SHUFFLES, _AT_ONCE = 1_000, 50
_NO_DIFFERENCE = 1e-6  # in any measure's unit: what is left when a replay repeats the same work


class Ratio(NamedTuple):
    """One measure on one side."""

    totals: Array  # by session, as is the next
    counts: Array

    def where_counted(self) -> "Ratio":
        return Ratio(self.totals[self.counts > 0], self.counts[self.counts > 0])

    @property
    def mean(self) -> float:
        counted = self.where_counted()
        return float(counted.totals.sum() / counted.counts.sum()) if len(counted.counts) else np.nan


def checks_of(before: Side, after: Side, saving: Saving, client: str) -> pd.DataFrame:
    """A row for each measure. It tests `replayed`, the later work under the earlier set-up.

    Clients differ in every measure, so only the sessions of one count.
    """
    sides = (before, after)
    are_logged = all(_logs_prompts(side, client) for side in sides)
    prompts = [_prompts(side, are_logged) * (side.clients == client) for side in sides]
    requests = [side.total(side.ledger.tables.requests) for side in sides]
    rows = {}
    for name, totals, extra in (
        (REQUESTS, requests, saving.session_requests),
        (DOLLARS, [side.total_usd for side in sides], saving.session_usd),
    ):
        earlier, later = map(Ratio, totals, prompts)
        rows[name] = _row(earlier, later, Ratio(later.totals + extra, later.counts), by_ratio=True)
    earlier, later = (_reread_ratio(side, client) for side in sides)
    rows[REREADING] = _row(earlier, later, later, by_ratio=False)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("measure")


def _logs_prompts(side: Side, client: str) -> bool:
    requests = side.ledger.tables.requests
    return bool(side.total(requests, requests["prompt"])[side.clients == client].any())


def _prompts(side: Side, are_logged: bool) -> Array:
    """If a side lacks prompts, both count the main agent's answers. A run of a task is one prompt."""
    work, requests = side.workload, side.ledger.tables.requests
    if are_logged:
        is_first = (
            ~pd.DataFrame({name: requests[name] for name in ("session", "prompt")}).duplicated().to_numpy()
        )
        return side.total(requests, is_first & (requests["prompt"] > 0))
    answers = np.add.reduceat(work.steps["ends_turn"].astype(int), work.agents["first"])
    counts = np.where(work.clients.trait("interactive"), np.maximum(answers, 1), 1) * (work.kinds == MAIN)
    return np.bincount(work.agents["session"], counts)


def _reread_ratio(side: Side, client: str) -> Ratio:
    if not side.workload.steps["compaction"].any():
        return Ratio(np.zeros(0), np.zeros(0))
    builder = WorkloadBuilder(side.ledger)
    undo_compactions(builder)
    at = np.flatnonzero(builder.steps["compaction"])
    tokens = Reads(builder).rework()[builder.steps["compaction"][at] - 1]
    session = builder.agents["session"][builder.steps["agent"][at]]
    names_files = np.array([bool(profile.tools.read_file) for profile in builder.clients.profiles])
    shows = (builder.shows_reads & names_files[builder.clients.codes])[builder.steps["agent"][at]]
    shows = shows & (side.clients[session] == client)
    return Ratio(np.bincount(session, tokens * shows), np.bincount(session, shows))


def _row(earlier: Ratio, later: Ratio, replayed: Ratio, *, by_ratio: bool) -> dict[str, Any]:
    sides = earlier.where_counted(), replayed.where_counted()
    sizes = [len(side.counts) for side in sides]
    difference, low, high, finding = replayed.mean - earlier.mean, np.nan, np.nan, TOO_FEW
    if min(sizes) >= FEWEST_SESSIONS:
        half = _half_width(sides, by_ratio)
        if by_ratio:  # costs are skewed, and their logarithms much less so
            low, high = (replayed.mean * np.exp(end) - earlier.mean for end in (-half, half))
        else:
            low, high = difference - half, difference + half
        is_informative = half <= (np.log(WIDEST_FACTOR) if by_ratio else np.inf)
        if low > _NO_DIFFERENCE:
            finding = HIGHER
        elif high < -_NO_DIFFERENCE:
            finding = LOWER
        elif is_informative:
            finding = NO_SIGN
    return {
        "before": earlier.mean,
        "after": later.mean,
        "replayed": replayed.mean,
        "difference": difference,
        "low": low,
        "high": high,
        "sessions_before": sizes[0],
        "sessions_after": sizes[1],
        "finding": finding,
    }


@np.errstate(all="ignore")
def _half_width(sides: tuple[Ratio, Ratio], by_ratio: bool) -> float:
    """Of the interval for the difference between two means, or between their logarithms.

    Where a few sessions hold most of the work, chance gives larger differences than Student's t allows.
    Dealing the sessions out at random shows how large, and the wider of the two is taken.
    """
    from scipy.special import stdtrit

    pooled, size = np.hstack(sides), len(sides[0].counts)
    _, variances = _compare(pooled, size, by_ratio)
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / [len(side.counts) - 1 for side in sides]).sum()
    rng, chance = np.random.default_rng(0), []
    for _ in range(SHUFFLES // _AT_ONCE):
        order = rng.permuted(np.tile(np.arange(pooled.shape[1]), (_AT_ONCE, 1)), axis=1)
        difference, spread = _compare(pooled[:, order], size, by_ratio)
        chance.append(np.abs(difference) / np.sqrt(spread.sum(axis=0)))
    shuffled = np.quantile(np.nan_to_num(chance), CONFIDENCE, method="higher")
    return float(max(stdtrit(freedom, (1 + CONFIDENCE) / 2), shuffled) * np.sqrt(variances.sum()))


def _compare(pooled: Array, size: int, by_ratio: bool) -> tuple[Array, Array]:
    """The difference between the first `size` sessions and the rest, and the variance of each side."""
    scale = np.log if by_ratio else np.asarray
    means, variances = [], []
    for totals, counts in np.split(pooled, [size], axis=-1):
        total, count = totals.sum(-1, keepdims=True), counts.sum(-1, keepdims=True)
        means.append(scale(total / count)[..., 0])
        variances.append((counts.shape[-1] - 1) * scale((total - totals) / (count - counts)).var(-1))
    return means[1] - means[0], np.array(variances)
