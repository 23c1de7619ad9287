import contextlib
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subagent_lab import Catalog, LabError, Usage

READ = Usage(cache_read_tokens=1_000_000)
LOCAL = {"input": 1, "output": 2, "read": 0.5}


def test_an_override_changes_only_what_it_names():
    catalog = Catalog.of({"models": {"opus": {"input": 2}}})
    assert catalog.rates("claude-opus-5-6")[:5] == (2, 2.5, 4, 0.2, 20)
    assert catalog.rates("sonnet") == Catalog.of().rates("sonnet")
    assert Catalog.of().rates("opus").input == 4
    assert catalog.source == "your price table"


def test_an_own_price_holds_on_every_date_unless_it_is_dated():
    flat = Catalog.of({"models": {"sonnet-5-5": {"read": 0.05}}})
    assert flat.cost("sonnet-5-5", READ, "2026-10-01") == pytest.approx(0.05)
    dated = Catalog.of({"models": {"local": {**LOCAL, "earlier": {"until": "2026/6/1", "read": 0.7}}}})
    assert [dated.cost("local", READ, day) for day in ("2026-05-31", "2026-06-01")] == pytest.approx(
        [0.7, 0.5]
    )


def test_an_alias_may_name_a_model_in_any_spelling():
    catalog = Catalog.of(
        {"aliases": {"Gateway_Big": "opus", "sonnet": "Sonnet 4.6"}, "models": {"sonnet": {"read": 1}}}
    )
    assert catalog.resolve("gateway-big") == "claude-opus-5-6"
    assert catalog.cost("claude-sonnet-4-6", READ) == 1
    assert catalog.cost("claude-sonnet-5-6", READ) == pytest.approx(0.1)


def test_one_version_of_another_makers_model_does_not_price_the_next():
    catalog = Catalog.of({"models": {"deepseek-v3": LOCAL}})
    assert catalog.cost("DeepSeek-V3", READ) == 0.5
    assert math.isnan(catalog.cost("deepseek-v4", READ))


@pytest.mark.parametrize(
    "text",
    [
        "models:\n  opus: {read: 0.5, context: 200000}\n",
        "\ufeffModels:\r\n  Opus:\r\n    Read: $0.50\r\n    Context: 200k\r\n\r\n",
        '{"models": {"opus": {"read": 5e-1, "context": "200,000"}}}',
        "---\n# ours\naliases:\nmodels:\n  claude-opus-5-6:\n    read: '.5'\n    context: 200_000\n",
    ],
)
def test_a_file_reads_the_same_however_it_is_typed(tmp_path, text):
    file = tmp_path / "ours.yaml"
    file.write_bytes(text.encode())
    catalog = Catalog.of(file)
    assert (catalog.cost("opus", READ), catalog.require("opus").context) == (0.5, 200_000)
    assert catalog.source == "your price table (ours.yaml)"


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ({"model": {}}, "Did you mean 'models'"),
        ({"models": {"opus": {"inptu": 1}}}, "Did you mean 'input'"),
        ({"models": {"opus": {"input": -1}}}, "input"),
        ({"models": {"opus": {"input": "1,50"}}}, "input must be dollars.*'1,50'"),
        ({"models": {"opus": {"input": True}}}, "input"),
        ({"models": {"opus": {"input": math.nan}}}, "input"),
        ({"models": {"opus": {"context": 0}}}, "context"),
        ({"models": {"opus": {"geo_premiums": ["eu"]}}}, "geo_premiums"),
        ({"models": {"local": {"input": 1}}}, "local.*output"),
        ({"models": {"opsu": {"input": 1}}}, "Did you mean 'opus'"),
        ({"models": {"opus": {"read": 1}, "claude-opus-5-6": {"read": 2}}}, "given twice"),
        ({"models": {"opus": {"earlier": [{"read": 1}]}}}, "until"),
        ({"models": {"opus": {"until": "2026-12-25", "read": 1}}}, "until"),
        ({"models": ["opus"]}, "mapping"),
        ({"aliases": {"big": "opus."}}, "Did you mean 'opus'"),
        ({"aliases": {"big": None}}, "must name a model"),
        ({"modifiers": {"batch": 0}}, "batch"),
        ({"date": "01/02/2027"}, "year first"),
        ("missing.yaml", "No such file"),
        (3, "file or a mapping"),
    ],
)
def test_a_bad_table_gets_one_line_that_names_the_cause(prices, message):
    with pytest.raises(LabError, match=message) as caught:
        Catalog.of(prices)
    assert "\n" not in str(caught.value)


WORDS = st.sampled_from(
    "models aliases modifiers date billed_refusals since categories opus local input output read earlier "  # noqa: SIM905
    "until long_prompt above input_factor batch context fast rejects 2026-10-07 100k $1".split()
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.floats() | st.integers() | st.dates() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS | st.integers(0, 1), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.dictionaries(WORDS, VALUES, max_size=2), st.sampled_from(["top", "opus", "local"]))
def test_any_table_is_refused_clearly_or_gives_real_prices(typed, place):
    with contextlib.suppress(LabError):
        catalog = Catalog.of(typed if place == "top" else {"models": {place: LOCAL | typed}})
        assert all(0 <= catalog.cost(model, Usage(1, 1, 1, 1, 1)) < math.inf for model in catalog.models)
