"""A ledger's subagent runs, each set against the same work done inline."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...catalog import Day
from ...ledger import AGENT_KEY, Ledger
from ...ledger.arrays import Columns, index_in, take_or_blank
from ...ledger.display import basis_with_dollars
from ...ledger.totals import is_subagent
from ...policy import Policy
from ...simulation import Workload, nothing_to_replay
from ...simulation.assumptions import Assumed
from ...simulation.dtypes import NONE, Array
from ...simulation.replay import Replayer
from ..whatifs import recorded_ledger
from . import reasons
from .result import CANDIDATES, COLUMNS, SAVING, Delegation, headline
from .savings import NOT_JUDGED, WITHOUT_MISSES, Savings, savings_of

_NO_SAVING: dict[str, Any] = dict.fromkeys(SAVING[:3], np.nan) | {"verdict": NOT_JUDGED, "matters_most": ""}
_NO_TOTAL = _NO_SAVING | {WITHOUT_MISSES: np.nan}


def delegation(source: Any, *, assumptions: Assumed = None, prices_on: Day = None) -> Delegation:
    """What each subagent run in `source` (a Ledger, a run) cost, and saved against doing its work inline.

    A saving is simulated with everything else left as it was. So the savings of single runs need not add up
    to `by_role` or `together`, which move many runs at once.

    A run that moves inline leaves its own subagents delegated. In a session with more than 24 runs, each is
    replayed with only the runs near it, and the totals use them all. The saving in `by_role` covers only the
    judged runs, so set it against their cost, `judged_usd`.
    """
    return _delegation(recorded_ledger(source), None, assumptions, prices_on)


def brief_delegation(ledger: Ledger, count: int) -> Delegation:
    """The same totals in less time: only the `count` most expensive runs get a range and a verdict."""
    return _delegation(ledger, count, None, None)


def most_expensive(runs: pd.DataFrame, count: int) -> pd.DataFrame:
    """Of the runs that are in sight, with their unlogged spend."""
    dollars = (runs["cost_usd"] + runs["unlogged_usd"])[runs["in_sight"]]
    return runs.loc[dollars.sort_values(ascending=False, kind="stable").index[:count]]


def _delegation(ledger: Ledger, count: int | None, assumptions: Assumed, prices_on: Day) -> Delegation:
    runs, savings = _runs(ledger), None
    if not nothing_to_replay(ledger):
        in_full = runs.index if count is None else most_expensive(runs, count).index
        replayer = Replayer(Workload.of(ledger), assumptions, prices_on=prices_on)
        savings = _judge(runs, ledger, replayer, in_full.to_numpy())
    runs["inline_usd"] = runs["cost_usd"] + runs["unlogged_usd"] + runs["saving_usd"]
    result = Delegation(runs[list(COLUMNS)])
    result.by_role = _by_role(runs, savings)
    result.together = _NO_TOTAL if savings is None else savings.together[list(_NO_TOTAL)].to_dict()
    result.sessions_left_out = savings.left_out if savings else 0
    result.basis, result.prices_on = basis_with_dollars(ledger.tables), ledger.catalog.day(prices_on)
    result.find_not_delegated = partial(not_delegated, ledger, assumptions=assumptions, prices_on=prices_on)
    return result


def delegation_headline(ledger: Ledger) -> str:
    """The `headline` of `delegation(ledger)`, without the time that judging each run takes."""
    runs = _runs(ledger)
    if nothing_to_replay(ledger) or not runs["in_sight"].any():
        return headline(runs, runs[:0], _NO_TOTAL)
    replayer = Replayer(Workload.of(ledger))
    chosen = _replayable(replayer, is_inline=False)
    together = savings_of(replayer, chosen, "inline", only_together=True).together
    rows = _rows_in(runs, _names(replayer))[chosen]
    return headline(runs, runs.iloc[rows], together.to_dict())


def not_delegated(source: Any, *, assumptions: Assumed = None, prices_on: Day = None) -> pd.DataFrame:
    """Work that a main agent did itself and could have handed to an independent agent, the best saving first.

    A row is five or more read-only requests in a row, or a subtask of an inline run. `attrs["together"]` has
    the saving of delegating all of it, which is what a standing instruction would do.
    """
    ledger = recorded_ledger(source)
    if nothing_to_replay(ledger):
        return _candidates(pd.DataFrame(columns=CANDIDATES), _NO_SAVING)
    workload = Workload.from_ledger(ledger, stretches=True)
    replayer, agents = Replayer(workload, assumptions, prices_on=prices_on), workload.agents
    chosen = _replayable(replayer, is_inline=True)
    savings, own = savings_of(replayer, chosen, "independent"), agents.take(chosen)
    start = np.where(own["by_call"], own["dispatch"], own["first"])
    growth = (
        np.add.reduceat(workload.steps["growth"], agents["first"]) - workload.steps["growth"][agents["first"]]
    )
    rows = Columns(
        session=workload.sessions["session"][own["session"]],
        role=own["role"],
        started=take_or_blank(ledger.tables.requests["time"], workload.steps["request"][start]),
        requests=own["end"] - own["first"] - own["by_call"],
        context_tokens=workload.steps["prompt"][start].astype(np.int64),
        added_tokens=growth[chosen].astype(np.int64),
    ).frame()
    rows[list(SAVING)] = savings.each[list(SAVING)].reset_index(drop=True)
    rows = rows.sort_values("saving_usd", ascending=False, kind="stable", ignore_index=True)
    return _candidates(rows, savings.together[list(_NO_SAVING)].to_dict())


def _candidates(rows: pd.DataFrame, together: dict[Any, Any]) -> pd.DataFrame:
    rows = rows[list(CANDIDATES)]
    rows.attrs = {"together": together}
    return rows


def _runs(ledger: Ledger) -> pd.DataFrame:
    """Every subagent run, as yet without a saving."""
    runs = ledger.agents[
        np.asarray(is_subagent(Columns(kind=ledger.agents["kind"], agent=ledger.agents["agent"])))
    ].reset_index(drop=True)
    in_sight = runs["requests"] > 0
    return runs.assign(
        role=runs["role"].where(runs["role"] != "", "unknown"),
        in_sight=in_sight,
        unlogged_usd=runs["unlogged_usd"].fillna(0),
        reason=np.where(in_sight, reasons.NO_PARENT, reasons.OUT_OF_SIGHT),
        **_NO_SAVING,
    )


def _judge(runs: pd.DataFrame, ledger: Ledger, replayer: Replayer, in_full: Array) -> Savings:
    """Fills in the runs that can be replayed inline, and says of the others why not."""
    workload, misses = replayer.workload, ledger.tables.misses
    agents, names = workload.agents, _names(replayer)
    row = _rows_in(runs, names)
    is_run = (row != NONE) & take_or_blank(runs["in_sight"].to_numpy(), row)
    is_linked = is_run & (agents["parent"] != NONE)
    was_named = take_or_blank(ledger.tables.agents["spawned_by"], ledger.tables.agent_index.of(names)) != ""
    runs.loc[row[is_linked & was_named & ~agents["movable"]], "reason"] = reasons.LIVES_ON
    runs.loc[row[is_linked & ~_is_priced(replayer)], "reason"] = reasons.UNPRICED

    chosen = _replayable(replayer, is_inline=False)
    savings = savings_of(replayer, chosen, "inline", in_full=np.isin(row[chosen], in_full))
    expired = misses["request"][np.asarray(misses["cause"] == "expired")]
    judged = savings.each.join(reasons.facts_of(replayer, chosen, expired))
    judged["reason"] = [reasons.reason(run) if run.verdict else "" for run in judged.itertuples()]
    for name in (*SAVING, "reason") if len(chosen) else ():
        runs.loc[row[chosen], name] = judged[name].to_numpy()
    # A fork in a run is known to the simulator by its subtask's role.
    runs.loc[row[is_run], "role"] = np.asarray(agents["role"][is_run])
    return savings


def _names(replayer: Replayer) -> Columns:
    work = replayer.workload
    return Columns(session=work.sessions["session"][work.agents["session"]], agent=work.agents["agent"])


def _rows_in(runs: pd.DataFrame, names: Columns) -> Array:
    keys = Columns({name: runs[name].array for name in AGENT_KEY}).key(*AGENT_KEY)
    return index_in(names.key(*AGENT_KEY), keys)


def _replayable(replayer: Replayer, *, is_inline: bool) -> Array:
    """The subtasks, done inline or else by a subagent, that can be priced under another strategy."""
    work = replayer.workload
    return np.flatnonzero(
        work.agents["movable"] & ((work.kinds == "inline") == is_inline) & _is_priced(replayer)
    )


def _is_priced(replayer: Replayer) -> Array:
    """By agent: whether its own requests, and the one that started it, have a price."""
    slots, work = replayer.assignment.rows([Policy()])[0], replayer.workload
    unpriced = replayer.assignment.models(replayer.assumptions.central)["unpriced"][slots][work.steps["slot"]]
    own = np.logical_or.reduceat(unpriced, work.agents["first"])
    return np.asarray(~own & ~take_or_blank(unpriced, work.agents["dispatch"]))


def _by_role(runs: pd.DataFrame, savings: Savings | None) -> pd.DataFrame:
    counts = runs.assign(runs=1, judged=runs["saving_usd"].notna(), out_of_sight=~runs["in_sight"])
    counts["judged_usd"] = (runs["cost_usd"] + runs["unlogged_usd"]).where(counts["judged"], 0)
    names = ["runs", "judged", "out_of_sight", "cost_usd", "unlogged_usd", "judged_usd"]
    roles = counts.groupby("role")[names].sum(min_count=1)
    roles = roles.assign(**_NO_SAVING) if savings is None else roles.join(savings.by_role[list(SAVING)])
    roles = roles.fillna({"verdict": NOT_JUDGED, "matters_most": ""})
    spend = roles["cost_usd"].fillna(0) + roles["unlogged_usd"]
    return roles.iloc[np.argsort(-spend.to_numpy(), kind="stable")].reset_index()
