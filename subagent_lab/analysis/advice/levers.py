"""What lies outside the settings: the starting context, long breaks, and work that could be delegated."""

from typing import NamedTuple

import numpy as np

from ...ledger import MAIN
from ...policy import Policy
from ...simulation.from_ledger.inline_subtasks import STRETCH
from ...simulation.workload import Workload
from .candidates import Change
from .context import AdviceContext, CachingStudy

TRIM_TOKENS = 1_000
MOST_CONTENTS = 4


class StartingContext(NamedTuple):
    tokens: float  # of the median main agent's first prompt
    saving_usd: float  # for each `TRIM_TOKENS` taken off every agent's
    contents: dict[str, float]  # the median tokens of the largest parts that the logs name


def starting_context(context: AdviceContext, block: Policy) -> StartingContext | None:
    workload = context.study.workload
    openings = workload.steps["growth"][workload.agents["first"][workload.kinds == MAIN]]
    tokens = float(np.median(openings)) if len(openings) else 0
    [row] = context.sweep([block.replace(trim_opening=TRIM_TOKENS)], block, ranges=False)
    if tokens < 2 * TRIM_TOKENS or not row["saving_usd"] > 0:
        return None
    return StartingContext(tokens, row["saving_usd"], _contents(context))


def _contents(context: AdviceContext) -> dict[str, float]:
    """What the client logged as entering a main agent's context before its first request."""
    if (ledger := context.coverage.ledger) is None:
        return {}
    inputs, requests = ledger.inputs, ledger.requests[["session", "agent", "time"]]
    started = requests[requests["agent"] == MAIN].groupby("session")["time"].min()
    inputs = inputs[(inputs["agent"] == MAIN) & (inputs["tokens"] > 0)]
    inputs = inputs[inputs["time"] <= started.reindex(inputs["session"]).array]
    sizes = inputs.groupby(["what", "session"])["tokens"].sum().groupby("what")
    largest = sizes.median()[sizes.sum().nlargest(MOST_CONTENTS).index].sort_values(ascending=False)
    return {str(what): round(size, -2) for what, size in largest.items() if size >= TRIM_TOKENS / 2}


def stretch_delegation(context: AdviceContext) -> tuple[AdviceContext, Change] | None:
    """The same work with its read-only stretches as subtasks, and the change that delegates them."""
    if (ledger := context.coverage.ledger) is None or not context.client.interactive:
        return None
    workload = Workload.from_ledger(ledger, stretches=True)
    if STRETCH not in workload.roles:
        return None
    study = CachingStudy(workload, **context.study.terms)
    change = Change("strategy", "independent", STRETCH)
    return AdviceContext(context.coverage, study, context.configuration), change
