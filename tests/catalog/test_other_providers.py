import datetime as dt
import json
import math
import subprocess
import sys

import genai_prices
import pandas as pd
import pytest
from genai_prices.data_snapshot import get_snapshot

from subagent_lab import Catalog, Usage
from subagent_lab.catalog.frames import request_costs

CATALOG = Catalog.of()
INPUT = Usage(input_tokens=100_000)


def oracle(name, usage, day, **context):
    counts = genai_prices.Usage(
        input_tokens=usage.context_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_5m_tokens,
        output_tokens=usage.output_tokens,
    )
    when = dt.datetime.fromisoformat(f"{day}T12:00Z")
    price = genai_prices.calc_price(counts, name, genai_request_timestamp=when, price_context=context)
    return float(price.total_price)


def test_every_model_that_has_a_price_has_the_packages_price():
    makers = [one for one in get_snapshot().providers if one.model_match and one.id != "anthropic"]
    names = {model.id for maker in makers for model in maker.models if CATALOG.find(model.id)}
    names = {name for name in names if "claude" not in name}
    assert len(names) > 150
    for name in sorted(names):
        for day in ("2026-05-01", "2026-09-01", "2027-01-02"):
            for usage in (Usage(900, 2_000, 0, 50_000, 700), Usage(9_000, 2_000, 0, 300_000, 700)):
                assert CATALOG.cost(name, usage, day) == pytest.approx(oracle(name, usage, day)), (name, day)


@pytest.mark.parametrize("name", ["gpt-5.4", "gpt-5.5", "gpt-5.6-sol", "gemini-4-neon"])
@pytest.mark.parametrize("tier", ["default", "priority", "flex"])
def test_a_service_tier_has_the_packages_price(name, tier):
    usage = Usage(9_000, 0, 0, 50_000, 700)
    expected = oracle(name, usage, "2026-11-25", service_tier=tier)
    assert CATALOG.cost(name, usage, "2026-11-25", tier=tier) == pytest.approx(expected, rel=0.02)


def test_a_tier_is_never_given_the_standard_price_for_want_of_its_own():
    assert math.isnan(CATALOG.cost("gemini-3.8-flash", INPUT, tier="priority"))
    assert CATALOG.cost("gpt-5.5", INPUT, "2026-06-01", tier="priority") == pytest.approx(2.5 * 0.5)
    assert CATALOG.cost("gpt-5.4", INPUT, speed="fast", tier="priority") == pytest.approx(2 * 0.25)


@pytest.mark.parametrize(
    "name",
    [
        "gpt-5.3-codex-spark",
        "codex-auto-review",
        "deepseek-v4-pro",  # priced by the hour of the day
        "kimi-k2.5-free",
        "gpt-oss-120b",
        "deepseek-r1:8b",
        "claude-sonnet-9",
        "",
    ],
)
def test_a_gap_is_unpriced(name):
    assert math.isnan(CATALOG.cost(name, INPUT))


def test_the_models_of_real_sessions(shared_data):
    totals = [json.loads(file.read_text()) for file in (shared_data / "clients").glob("*/totals.json")]
    names = {name for total in totals for name in total["by_model"]}
    assert len(names) == 17
    unpriced = {name for name in names if not CATALOG.find(name)}
    assert unpriced == {"deepseek-v4-flash-free", "ling-2.6-flash-free", "moonshotai/kimi-k2-instruct"}


@pytest.mark.parametrize(
    ("name", "scheme", "minimum", "write"),
    [
        ("gpt-5.4", "openai", 1024, 1),
        ("OpenAI/GPT-5.6-sol", "openai-paid-writes", 1024, 1.25),
        ("models/gemini-2.5-pro", "google", 2048, 1),
        ("gemini-3.8-flash", "google", 4096, 1),
        ("kimi-k2.5", "automatic", 1024, 1),
    ],
)
def test_each_model_has_its_providers_cache_rules(name, scheme, minimum, write):
    model, rates = CATALOG.require(name), CATALOG.rates(name)
    assert (model.cache.name, model.min_cache, rates.write_5m / rates.input) == (scheme, minimum, write)


def test_many_requests_are_priced_by_their_own_day_and_tier():
    rows = [
        ("gpt-5.6-sol", "2026-08-20", "", 0.5),
        ("gpt-5.6-sol", "2026-08-21", "", 0.4),
        ("gpt-5.6-sol", "2026-12-01", "priority", 1.0),
        ("gpt-5.6-sol", "2026-12-01", "unheard-of", math.nan),
        ("claude-sonnet-5-6", "2027-01-01", "priority", 0.2),
        ("claude-sonnet-5-6", "2027-01-01", "batch", 0.1),
    ]
    frame = pd.DataFrame(rows, columns=["model", "time", "service_tier", "expected"])
    frame = frame.assign(**INPUT._asdict(), speed="", geo="", refusal="", web_searches=0, prices_on="NaT")
    assert request_costs(frame, CATALOG)["cost_usd"] == pytest.approx(frame.expected.tolist(), nan_ok=True)


def test_the_users_table_lies_over_them_and_can_be_saved():
    table = {"models": {"gpt-5.6-sol": {"input": 1}}, "aliases": {"codex-auto-review": "gpt-5.4"}}
    own = Catalog.of(table)
    saved = Catalog.from_saved(json.loads(json.dumps(own.overrides, default=str)), "saved")
    for catalog in (own, saved):
        assert catalog.rates("gpt-5.6-sol", "2026-09-01")[:5] == (1, 1.25, 1.25, 0.4, 20)
        assert catalog.rates("codex-auto-review") == CATALOG.rates("gpt-5.4")
    assert CATALOG.rates("gpt-5.6-sol").input == 5


def test_only_a_name_that_the_provider_chose_is_public():
    names = ["gpt-5.4", "gpt-4.1-mini-2025-04-14", "claude-opus-5", "gemini-3.8-flash-acme", "ours"]
    assert [Catalog.is_public(name) for name in names] == [True, True, True, False, False]


def test_the_package_is_imported_only_for_another_providers_model():
    program = """
import sys
from subagent_lab.catalog import Catalog
for name in ("opus", "claude-sonnet-9", "<synthetic>", "inherit", "", "gpt-5.4"):
    Catalog.of().find(name)
    print(int("genai_prices" in sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "000001"
