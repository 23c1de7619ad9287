"""Pricing a whole frame of requests at once."""

import datetime as dt

import numpy as np
import pandas as pd

from .catalog import Catalog
from .model import Rates, Usage

_UNPRICED = Rates._make([np.nan] * len(Rates._fields))


def _price_days(
    requests: pd.DataFrame, catalog: Catalog
) -> "np.ndarray[tuple[int], np.dtype[np.datetime64]]":
    when = requests["prices_on"].fillna(requests["time"]).dt.tz_localize(None).to_numpy("datetime64[D]")
    return np.where(np.isnat(when), np.datetime64(catalog.date), when)


def request_rates(requests: pd.DataFrame, catalog: Catalog) -> Rates:
    """Each row's rates, as arrays: NaN where there is no price."""
    starts = [dt.date.min, *catalog.change_dates]
    period = np.searchsorted(np.array(starts, "datetime64[D]"), _price_days(requests, catalog), "right") - 1
    keys = requests[["model", "speed", "geo", "service_tier"]].assign(period=period)
    codes = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy()
    firsts = keys.iloc[np.unique(codes, return_index=True)[1]]
    table = [
        catalog.rates(model, starts[index], speed=speed, geo=geo, tier=tier) or _UNPRICED
        for model, speed, geo, tier, index in firsts.itertuples(index=False)
    ]
    return Rates._make(np.array(table, float).reshape(-1, len(Rates._fields)).T[:, codes])


def request_usage(requests: pd.DataFrame) -> Usage:
    return Usage._make(requests[name].to_numpy() for name in Usage._fields)


def request_costs(requests: pd.DataFrame, catalog: Catalog) -> pd.DataFrame:
    """The dollar columns of `requests`. A row without a price has NaN in each."""
    refusal, billed = requests["refusal"], catalog.billed_refusals
    is_billed = (refusal == "").to_numpy() | (
        refusal.isin(billed.categories).to_numpy()
        & (_price_days(requests, catalog) >= np.datetime64(billed.since))
    )
    parts = [part * is_billed for part in request_rates(requests, catalog).parts(request_usage(requests))]
    searches = requests["web_searches"].to_numpy() * catalog.modifiers.web_search_usd
    parts.append(np.where(np.isnan(parts[0]), np.nan, searches))
    names = ("input_usd", "cache_write_usd", "cache_read_usd", "output_usd", "web_search_usd")
    return pd.DataFrame(
        {"cost_usd": sum(parts), **dict(zip(names, parts, strict=True))}, index=requests.index
    )
