"""How far an emulated result rests on what the script has independent subagents read again."""

import pandas as pd

from ..ledger import MAIN, Ledger
from ..simulation.dtypes import NONE
from ..simulation.from_ledger.rereading import subjects
from ..text.ranking import TIE_SHARE
from ..text.words import format_tokens, format_usd, list_of
from .arm_statistics import Pairing, arms_of
from .design import Design


def rereading_margin(arms: pd.DataFrame, runs: pd.DataFrame, ledger: Ledger, design: Design) -> str:
    """What change in rereading would change the winner among `arms`, or "" where that does not arise.

    It scales what a subagent paid to carry the tool results that the main agent had already seen.
    """
    independent = ledger.agents.loc[ledger.agents["kind"] == "independent", ["session", "agent"]]
    has_independent = arms.index.isin(runs.loc[runs["session"].isin(independent["session"]), "label"])
    if has_independent.all() or not has_independent.any() or arms["cost_usd"].isna().any():
        return ""
    label, rival = (str(arms.loc[side, "cost_usd"].idxmin()) for side in (has_independent, ~has_independent))
    gap = float(arms["cost_usd"][label] - arms["cost_usd"][rival])
    sides = arms_of(runs, design)
    if abs(gap) <= TIE_SHARE * arms["cost_usd"][rival] or not Pairing(sides[label], sides[rival]).tells_apart:
        return ""
    sessions = runs.loc[runs["label"] == label, "session"]
    tools = ledger.tools.assign(subject=subjects(ledger.tables.tools))
    subagents = independent[independent["session"].isin(sessions)]
    own = tools.merge(subagents)
    others = arms.loc[~has_independent, "cost_usd"]
    label, rival = list_of([label]), list_of(others.index[others - others[rival] <= TIE_SHARE * others])
    again = _read_again(own, tools)
    tokens, carried = (
        float(own.loc[again, name].sum()) / len(sessions) for name in ("result_tokens", "cost_usd")
    )
    seen = tools[tools["agent"] == MAIN].groupby("session")["result_tokens"].sum()
    most = float(seen.reindex(subagents["session"]).sum()) / len(sessions)
    amount = f"{format_tokens(tokens)} tokens" if tokens else "nothing"
    now = f"In {label}, subagents reread {amount} that the main agent had seen."
    if gap < 0:
        return f"{now} {_with_more(label, rival, -gap, tokens, most, own[again] if carried else own)}"
    if not carried:
        return f"{now} Any rereading would only put it further behind {rival}."
    if gap < carried:
        left = format_tokens(tokens * (1 - gap / carried))
        return f"{now} With about {gap / carried:.0%} less rereading ({left} tokens), {label} would win."
    whole = carried + _turn_cost(own, again, ledger.requests) / len(sessions)
    if gap < whole:
        return f"{now} It would win only with next to no rereading, and no turns spent on it."
    return (
        f"{now} With the turns it takes, that is about {format_usd(whole)} of the {format_usd(gap)} by which "
        f"it trails {rival}, so {rival} would win even with no rereading."
    )


def _with_more(label: str, rival: str, lead: float, tokens: float, most: float, like: pd.DataFrame) -> str:
    """More rereading is priced like the results in `like`, up to `most`: all there is to reread."""
    if not like["cost_usd"].sum():
        return f"Rereading that cost {format_usd(lead)} a run would let {rival} win."
    needed = tokens + lead * like["result_tokens"].sum() / like["cost_usd"].sum()
    if needed > most:
        return f"{label} would win even if each reread all that the main agent saw."
    if not tokens:
        return f"If they reread about {format_tokens(needed)} tokens in all, {rival} would win."
    more = needed / tokens - 1
    return f"With about {more:.0%} more rereading ({format_tokens(needed)} tokens), {rival} would win."


def _read_again(own: pd.DataFrame, tools: pd.DataFrame) -> "pd.Series[bool]":
    """The results that the main agent had got before."""
    key = ["session", "subject"]
    main = tools[(tools["agent"] == MAIN) & (tools["subject"] != NONE)]
    first_seen = main.groupby(key)["time"].min().reindex(pd.MultiIndex.from_frame(own[key]))
    return first_seen.set_axis(own.index) <= own["time"]


def _turn_cost(own: pd.DataFrame, again: "pd.Series[bool]", requests: pd.DataFrame) -> float:
    """A turn that only reread would go too. What it wrote to the cache, the next turn would write."""
    only = again.groupby([own["session"], own["message_id"]]).all()
    turns = requests.merge(only[only].index.to_frame(index=False))
    return float((turns["cache_read_usd"] + turns["output_usd"]).sum())
