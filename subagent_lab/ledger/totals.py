"""Requests priced, and added up by agent and by session."""

import pandas as pd

from ..catalog import Catalog, is_regional
from ..catalog.frames import request_costs, request_usage
from .columns import THREAD


def priced_requests(requests: pd.DataFrame, catalog: Catalog) -> pd.DataFrame:
    names = requests["model"].unique()
    if renamed := {name: model_id for name in names if (model_id := catalog.resolve(name)) != name}:
        regional = requests["model"].isin([name for name in names if is_regional(name)])
        requests = requests.assign(
            model=requests["model"].replace(renamed), geo=requests["geo"].mask(regional, "regional")
        )
    costs = request_costs(requests, catalog)
    return pd.concat([requests, costs], axis=1).assign(context_tokens=request_usage(requests).context_tokens)


def agent_totals(agents: pd.DataFrame, requests: pd.DataFrame) -> pd.DataFrame:
    """A row for every agent that was recorded or that made a request."""
    requests = requests.sort_values("time", kind="stable")
    requests = requests.assign(
        ended=requests["time"] + pd.to_timedelta(requests["seconds"].fillna(0), unit="s"),
        cached_share=requests["cache_read_tokens"] / requests["context_tokens"],
        turn_model=requests["model"].where(requests["purpose"] == "turn"),
    )
    threads = requests.groupby(THREAD, sort=False)
    seen = threads.agg(
        kind=("kind", "first"),
        role=("role", "first"),
        started=("time", "min"),
        ended=("ended", "max"),
        model=("turn_model", "last"),
        any_model=("model", "last"),
        requests=("model", "size"),
        priced=("cost_usd", "count"),
        peak_context_tokens=("context_tokens", "max"),
        first_cached_share=("cached_share", "first"),
        cost_usd=("cost_usd", "sum"),
    )
    rows = agents.merge(seen.reset_index(), on=THREAD, how="outer", suffixes=("", "_seen"))
    for name in ("kind", "role", "started", "ended"):
        rows[name] = rows[name].fillna(rows[f"{name}_seen"])
    rows = rows.assign(
        model=rows["model"].fillna(rows["any_model"]),
        seconds=(rows["ended"] - rows["started"]).dt.total_seconds(),
        unpriced_requests=rows["requests"] - rows["priced"],
        cost_usd=rows["cost_usd"].fillna(0).mask(rows["priced"] == 0),
    )
    return rows.sort_values("started", kind="stable")


def session_totals(sessions: pd.DataFrame, agents: pd.DataFrame) -> pd.DataFrame:
    seen = (
        agents.assign(is_subagent=agents["kind"] != "main")
        .groupby("session", sort=False)
        .agg(
            started=("started", "min"),
            ended=("ended", "max"),
            agent_seconds=("seconds", "sum"),
            subagents=("is_subagent", "sum"),
            requests=("requests", "sum"),
            unpriced_requests=("unpriced_requests", "sum"),
            peak_context_tokens=("peak_context_tokens", "max"),
            cost_usd=("cost_usd", "sum"),
        )
    )
    rows = seen.reset_index().merge(sessions, on="session", how="left")
    return rows.assign(
        seconds=(rows["ended"] - rows["started"]).dt.total_seconds(),
        agent_minutes=rows["agent_seconds"] / 60,
        cost_usd=rows["cost_usd"].mask(
            (rows["requests"] > 0) & (rows["requests"] == rows["unpriced_requests"])
        ),
    )


def compaction_costs(compactions: pd.DataFrame, requests: pd.DataFrame) -> pd.DataFrame:
    calls = requests[requests["purpose"] == "compaction"].groupby("message_id")["cost_usd"].sum(min_count=1)
    return compactions.assign(cost_usd=calls.reindex(compactions["message_id"]).to_numpy())
