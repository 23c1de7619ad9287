import pytest

from subagent_lab import Catalog, LabError

NEW = {"input": 2, "output": 8, "read": 0.2}


def test_claude_models_have_explicit_breakpoints_and_paid_writes():
    catalog = Catalog.of()
    assert {model.cache.name for model in catalog.models.values()} == {"anthropic"}
    cache = catalog.cache("sonnet")
    assert (cache.automatic, cache.bills_writes) == (False, True)
    assert (cache.lifetime_seconds, cache.long_lifetime_seconds) == (300, 3600)
    assert cache.read_shares == ()


@pytest.mark.parametrize(
    ("name", "entry", "writes"),
    [
        ("local", {}, (2, 2)),
        ("claude-sonnet-9", {}, (2.5, 4)),
        ("local", {"cache": "Anthropic"}, (2.5, 4)),
        ("local", {"write_5m": 3}, (3, 2)),
        ("local", {"cache": "openai-paid-writes"}, (2.5, 2.5)),
    ],
)
def test_a_write_costs_more_only_where_the_scheme_or_the_table_says_so(name, entry, writes):
    assert Catalog.of({"models": {name: NEW | entry}}).rates(name)[1:3] == writes


def test_a_table_that_was_saved_without_schemes_keeps_its_write_prices():
    assert Catalog.from_saved({"models": {"local": NEW}}, "saved").rates("local")[1:3] == (2.5, 4)


def test_a_new_scheme_is_one_entry():
    scheme = {"lifetime_seconds": "10m", "write_factor": 1.5, "min_tokens": "2k", "block_tokens": 64}
    catalog = Catalog.of({"caches": {"ours": scheme}, "models": {"local": NEW | {"cache": "ours"}}})
    model = catalog.require("local")
    assert (model.cache.lifetime_seconds, model.cache.block_tokens, model.min_cache) == (600, 64, 2000)
    assert catalog.rates("local").write_5m == 3


def test_an_unknown_scheme_is_an_error():
    with pytest.raises(LabError, match=r"local.*Did you mean 'openai'"):
        Catalog.of({"models": {"local": NEW | {"cache": "opnai"}}})


def test_the_share_that_is_read_falls_with_the_pause_where_hits_are_not_guaranteed():
    cache = Catalog.of().caches["openai"]
    assert cache.read_shares == ((300, 0.982), (1800, 0.39), (3600, 0.08))


def test_models_whose_cache_differs_from_their_maker_s_others():
    catalog = Catalog.of()
    assert [catalog.cache(name).read_shares[1] for name in ("gpt-5.4", "gpt-5.5")] == [
        (1800, 0.39),
        (1800, 0.82),
    ]
    names = ("gemini-2.5-pro", "gemini-3.5-flash", "gemini-3.8-flash")
    assert [catalog.require(name).min_cache for name in names] == [2048, 17_000, 4096]


def test_four_models_had_their_long_context_only_on_request():
    short = {name: m.default_context for name, m in Catalog.of().models.items() if m.default_context}
    names = ["claude-opus-4-6", "claude-sonnet-4-6", "claude-opus-4-7", "claude-opus-4-8"]
    assert short == dict.fromkeys(names, 200_000)
