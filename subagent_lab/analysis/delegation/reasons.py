"""Why a subagent run saved money or lost it, from what the ledger shows of it."""

from typing import Any

import numpy as np
import pandas as pd

from ...simulation.dtypes import NONE, Array
from ...simulation.replay import Replayer
from ...text.words import capital, count_of, format_tokens, format_usd, join_text
from .savings import CANNOT_TELL, DOUBTS, SAME

OUT_OF_SIGHT = "It is out of sight: its transcript is gone, or holds no request."
NO_PARENT = "The request that started it is not in the ledger."
LIVES_ON = "It was given more work after its report, so it has no one place in its parent's conversation."
UNPRICED = "It or its parent ran on a model without a price."
TOO_LARGE = "Inline, the work would not have fitted in its parent's context."
NOTABLE_TOKENS = 1_000
MOST = 0.5  # of a saving


def facts_of(replayer: Replayer, chosen: Array, expired: Array) -> pd.DataFrame:
    """The sizes behind each chosen agent's saving. `expired` are the requests whose cache had expired."""
    workload = replayer.workload
    steps, own = workload.steps, workload.agents.take(chosen)
    first, dispatch, join = own["first"], own["dispatch"], own["join"]

    def total(values: Array) -> Array:
        return np.add.reduceat(values, workload.agents["first"])[chosen]

    # What enters a context stays until that is compacted or the conversation ends.
    clears = np.union1d(np.flatnonzero((steps["compaction"] > 0) | steps["restarts"]), workload.agents["end"])
    until = clears[np.searchsorted(clears, dispatch, "right")]
    rates = [replayer.catalog.rates(slot.model, replayer.day) for slot in workload.slots]
    price = np.array([rate[0] if rate else np.nan for rate in rates])[steps["slot"]]
    return pd.DataFrame(
        {
            "steps": own["end"] - first,
            "is_fork": workload.kinds[chosen] == "fork",
            "own_model": workload.models[first],
            "parent_model": workload.models[dispatch],
            "price_ratio": price[first] / price[dispatch],
            "opening": steps["prompt"][first],
            "parent_context": steps["prompt"][dispatch],
            "kept_out": total(steps["growth"] - steps["reread"])
            - steps["growth"][first]
            - own["report"]
            - own["brief"],
            "later_requests": np.where(join == NONE, 0, np.maximum(until - join, 0)),
            "reread": total(steps["reread"]),
            "handover": own["brief"] + own["report"],
            "parent_expired": own["waits"] & np.isin(steps["request"][join], expired),
        },
        index=chosen,
    )


def reason(run: Any) -> str:
    """`run` has a run's facts and its saving. The side that weighs more comes first."""
    if np.isnan(run.saving_usd):
        return UNPRICED if run.fits else TOO_LARGE
    if run.verdict == SAME:
        return "It costs the same either way."
    gains, costs = _gains(run), _costs(run)
    first, second = (gains, costs) if run.saving_usd > 0 else (costs, gains)
    doubt = run.verdict == CANNOT_TELL and DOUBTS.get(run.matters_most)
    return join_text(
        on_parent_misses(run.saving_usd, run.saving_without_misses_usd, "its parent's"),
        f"{capital('; '.join(first))}." if first else "",
        f"Against that, {'; '.join(second)}." if second else "",
        f"Which weighs more depends on {doubt}." if doubt else "",
    )


def on_parent_misses(saving_usd: float, without_usd: float, whose: str) -> str:
    """A parent that misses its cache pays again for all that it holds, which makes any subagent look good."""
    if not saving_usd > 0 or not without_usd < MOST * saving_usd:
        return ""
    return (
        f"{'The saving' if without_usd <= 0 else 'Most of the saving'} comes from {whose} cache misses: "
        f"without them it is {format_usd(without_usd)}."
    )


def _gains(run: Any) -> list[str]:
    gains = []
    if run.price_ratio < 1:
        gains.append(f"it ran on {run.own_model}, cheaper than its parent's {run.parent_model}")
    if run.parent_context > run.opening + NOTABLE_TOKENS:
        gains.append(
            f"its {count_of(run.steps, 'request')} started from {format_tokens(run.opening)} tokens "
            f"instead of its parent's {format_tokens(run.parent_context)}"
        )
    if run.kept_out > NOTABLE_TOKENS and run.later_requests:
        gains.append(
            f"it kept {format_tokens(run.kept_out)} tokens out of "
            + count_of(run.later_requests, "later request")
        )
    if run.compactions_avoided > 0 and run.saving_usd > 0:
        gains.append(f"inline work would have forced {count_of(run.compactions_avoided, 'more compaction')}")
    if not gains and run.saving_usd > 0:
        gains.append("it made fewer or cheaper cache writes than its parent would have")
    return gains


def _costs(run: Any) -> list[str]:
    costs = []
    if run.compacts_sooner:
        costs.append("it put off its parent's compaction, so the parent carried a large context for longer")
    if run.price_ratio > 1:
        costs.append(f"it ran on {run.own_model}, more expensive than its parent's {run.parent_model}")
    if run.parent_expired:
        costs.append("its parent's cache expired during the wait")
    if not run.is_fork:
        costs.append(f"it needed its own starting context of {format_tokens(run.opening)} tokens")
    if run.reread > NOTABLE_TOKENS:
        costs.append(f"it reread {format_tokens(run.reread)} tokens that its parent had")
    if run.compactions_avoided < 0:
        costs.append(f"it led to {count_of(-run.compactions_avoided, 'more compaction')}")
    if run.handover > NOTABLE_TOKENS or (not costs and run.saving_usd < 0):
        costs.append(f"the brief and the report took {format_tokens(run.handover)} tokens")
    return costs
