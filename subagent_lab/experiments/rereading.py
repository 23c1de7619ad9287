"""How far an emulated result rests on what the script has independent subagents read again."""

import pandas as pd

from ..ledger import MAIN, Ledger
from ..units import format_tokens, format_usd


def rereading_margin(arms: pd.DataFrame, runs: pd.DataFrame, ledger: Ledger) -> str:
    """What change in rereading would change the winner among `arms`, or "" where that does not arise.

    It scales what the files that both the main agent and a subagent read cost that subagent to carry.
    """
    alone = ledger.agents.loc[ledger.agents["kind"] == "independent", ["session", "agent"]]
    has_alone = arms.index.isin(runs.loc[runs["session"].isin(alone["session"]), "label"])
    if has_alone.all() or not has_alone.any() or arms["cost_usd"].isna().any():
        return ""
    label, rival = (str(arms.loc[side, "cost_usd"].idxmin()) for side in (has_alone, ~has_alone))
    gap = float(arms["cost_usd"][label] - arms["cost_usd"][rival])
    sessions = runs.loc[runs["label"] == label, "session"]
    own = ledger.tools.merge(alone[alone["session"].isin(sessions)])
    again = _read_again(own, ledger.tools)
    tokens, carried = (
        float(own.loc[again, name].sum()) / len(sessions) for name in ("result_tokens", "cost_usd")
    )
    if not carried:
        return _without_rereading(label, rival, gap, own)
    turns = _turn_cost(own, again, ledger.requests) / len(sessions)
    now = f"In {label}, subagents reread {format_tokens(tokens)} tokens that the main agent also read."
    if gap < carried:
        change = f"{-gap / carried:.0%} more" if gap < 0 else f"{gap / carried:.0%} less"
        amount = format_tokens(tokens * (1 - gap / carried))
        return (
            f"{now} With about {change} rereading ({amount} tokens), {rival if gap < 0 else label} would win."
        )
    if gap < carried + turns:
        return f"{now} It would win only with next to no rereading, and no turns spent on it."
    return (
        f"{now} That costs about {format_usd(carried + turns)} of the {format_usd(gap)} by which it trails "
        f"{rival}, so {rival} would win even with no rereading."
    )


def _read_again(own: pd.DataFrame, tools: pd.DataFrame) -> "pd.Series[bool]":
    def is_read(rows: pd.DataFrame) -> "pd.Series[bool]":
        return (rows["name"] == "Read") & ~rows["is_error"]

    known = tools[is_read(tools) & (tools["agent"] == MAIN)].groupby(["session", "path_hash"])["time"].min()
    first_read = own.join(known.rename("known"), on=["session", "path_hash"])["known"]
    return is_read(own) & (first_read <= own["time"])


def _turn_cost(own: pd.DataFrame, again: "pd.Series[bool]", requests: pd.DataFrame) -> float:
    """A turn that only reread would go too. What it wrote to the cache, the next turn would write."""
    only = again.groupby([own["session"], own["message_id"]]).all()
    turns = requests.merge(only[only].index.to_frame(index=False))
    return float((turns["cache_read_usd"] + turns["output_usd"]).sum())


def _without_rereading(label: str, rival: str, gap: float, own: pd.DataFrame) -> str:
    now = f"In {label}, subagents reread nothing that the main agent had read"
    if gap >= 0:
        return f"{now}, and any rereading would only put it further behind {rival}."
    if not own["cost_usd"].sum():
        return f"{now}. Rereading that cost {format_usd(-gap)} a run would let {rival} win."
    tokens = -gap * own["result_tokens"].sum() / own["cost_usd"].sum()
    return f"{now}. If they reread about {format_tokens(tokens)} tokens in all, {rival} would win."
