"""How far an emulated result rests on what the script has independent subagents read again."""

import pandas as pd

from ..ledger import MAIN, Ledger
from ..units import format_tokens, format_usd
from .verdict import listed

_WRITING = ("Edit", "Write")


def rereading_margin(arms: pd.DataFrame, runs: pd.DataFrame, ledger: Ledger) -> str:
    """What change in rereading would change the winner among `arms`, or "" where that does not arise.

    It scales what a subagent paid to carry the tool results that the main agent had already seen.
    """
    alone = ledger.agents.loc[ledger.agents["kind"] == "independent", ["session", "agent"]]
    has_alone = arms.index.isin(runs.loc[runs["session"].isin(alone["session"]), "label"])
    if has_alone.all() or not has_alone.any() or arms["cost_usd"].isna().any():
        return ""
    label, rival = (str(arms.loc[side, "cost_usd"].idxmin()) for side in (has_alone, ~has_alone))
    gap = float(arms["cost_usd"][label] - arms["cost_usd"][rival])
    sessions = runs.loc[runs["label"] == label, "session"]
    own = ledger.tools.merge(alone[alone["session"].isin(sessions)])
    label, rival = listed([label]), listed([rival])
    again = _read_again(own, ledger.tools)
    tokens, carried = (
        float(own.loc[again, name].sum()) / len(sessions) for name in ("result_tokens", "cost_usd")
    )
    if not carried:
        seen = ledger.tools[(ledger.tools["agent"] == MAIN) & ledger.tools["session"].isin(sessions)]
        readers = alone["session"].isin(sessions).sum() / len(sessions)
        return _without_rereading(
            label, rival, gap, own, readers * seen["result_tokens"].sum() / len(sessions)
        )
    turns = _turn_cost(own, again, ledger.requests) / len(sessions)
    now = f"In {label}, subagents reread {format_tokens(tokens)} tokens that the main agent had seen."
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
    """A file that the main agent had read, or another tool's result of just the size that it had got."""

    def subject(rows: pd.DataFrame) -> list[pd.Series]:
        size = rows["result_tokens"].where(rows["name"] != "Read", 0)
        return [rows["session"], rows["name"], rows["path_hash"], rows["is_error"], size]

    main = tools[(tools["agent"] == MAIN) & ~tools["name"].isin(_WRITING)]
    first_seen = main.groupby(subject(main))["time"].min().reindex(pd.MultiIndex.from_arrays(subject(own)))
    return first_seen.set_axis(own.index) <= own["time"]


def _turn_cost(own: pd.DataFrame, again: "pd.Series[bool]", requests: pd.DataFrame) -> float:
    """A turn that only reread would go too. What it wrote to the cache, the next turn would write."""
    only = again.groupby([own["session"], own["message_id"]]).all()
    turns = requests.merge(only[only].index.to_frame(index=False))
    return float((turns["cache_read_usd"] + turns["output_usd"]).sum())


def _without_rereading(label: str, rival: str, gap: float, own: pd.DataFrame, most_tokens: float) -> str:
    now = f"In {label}, subagents reread nothing that the main agent had seen"
    if gap >= 0:
        return f"{now}, and any rereading would only put it further behind {rival}."
    if not own["cost_usd"].sum():
        return f"{now}. Rereading that cost {format_usd(-gap)} a run would let {rival} win."
    tokens = -gap * own["result_tokens"].sum() / own["cost_usd"].sum()
    if tokens > most_tokens:
        return f"{now}, and it would still win if they reread all of it."
    return f"{now}. If they reread about {format_tokens(tokens)} tokens in all, {rival} would win."
