import io
import json
from functools import reduce

import anthropic
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from tests.readers.logs import START, counts

# Each is a prompt of 1,000 tokens, 600 of them read from the cache, and an output of 50.
USAGE = {
    "ours": {"input_tokens": 400, "cache_read_tokens": 600, "output_tokens": 50},
    "anthropic": anthropic.types.Usage(
        input_tokens=400, cache_read_input_tokens=600, output_tokens=50
    ).model_dump(),
    "chat": {
        "prompt_tokens": 1000,
        "completion_tokens": 50,
        "total_tokens": 1050,
        "prompt_tokens_details": {"cached_tokens": 600, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 20, "accepted_prediction_tokens": 3},
    },
    "chat without reasoning in the output": {
        "prompt_tokens": 1000,
        "completion_tokens": 30,
        "total_tokens": 1050,
        "prompt_tokens_details": {"cached_tokens": 600},
        "completion_tokens_details": {"reasoning_tokens": 20},
    },
    "responses": {
        "input_tokens": 1000,
        "input_tokens_details": {"cached_tokens": 600},
        "output_tokens": 50,
        "output_tokens_details": {"reasoning_tokens": 20},
    },
    "gemini": {
        "promptTokenCount": 990,
        "toolUsePromptTokenCount": 10,
        "cachedContentTokenCount": 600,
        "candidatesTokenCount": 30,
        "thoughtsTokenCount": 20,
        "totalTokenCount": 1050,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 990}],
    },
    "otel": {
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.cache_read.input_tokens": 600,
        "gen_ai.usage.output_tokens": 50,
    },
    "bedrock": {"inputTokens": 400, "cacheReadInputTokens": 600, "outputTokens": 50, "totalTokens": 1050},
    "langchain": {"input_tokens": 1000, "output_tokens": 50, "input_token_details": {"cache_read": 600}},
    "litellm": {
        "prompt_tokens": 1000,
        "completion_tokens": 50,
        "cache_read_input_tokens": 600,
        "prompt_tokens_details": {"cached_tokens": 600},
    },
}
ROW = {"model": "claude-sonnet-4-5", "time": "2026-09-21 14:00"}
SHAPES = {
    "columns": lambda usage: pd.DataFrame([ROW | usage]),
    "nested": lambda usage: pd.DataFrame([ROW | {"usage": usage}]),
    "flattened": lambda usage: pd.json_normalize([{"response": ROW | {"usage": usage}}]),
    "csv": lambda usage: pd.read_csv(io.StringIO(pd.json_normalize([ROW | usage], sep="_").to_csv())),
    "json text": lambda usage: pd.DataFrame([ROW | {"usageMetadata": json.dumps(usage)}]),
    "arrow": lambda usage: pa.Table.from_pylist([ROW | {"usage": usage}]),
}


def load(**columns):
    return sl.load(pd.DataFrame([ROW | USAGE["ours"] | columns]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("provider", USAGE)
def test_each_provider_s_names_give_the_same_bill(provider, shape):
    ledger = sl.load(SHAPES[shape](USAGE[provider]))
    assert counts(ledger) == [[400, 0, 600, 50]]
    assert (ledger.cost_usd, ledger.notes) == (pytest.approx((400 * 3 + 600 * 0.3 + 50 * 15) / 1e6), ())


def test_providers_can_be_mixed_in_one_frame():
    ledger = sl.load(pd.DataFrame([ROW | {"usage": usage} for usage in (*USAGE.values(), None)]))
    assert counts(ledger) == [[400, 0, 600, 50]] * len(USAGE)
    assert ledger.notes == ("Skipped 1 row of the frame without usage.",)


def test_writes_keep_their_lifetimes():
    split = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
    base = {"input_tokens": 1, "output_tokens": 1}
    usages = [
        anthropic.types.Usage(**base, cache_creation_input_tokens=300, cache_creation=split),
        base | {"cacheWriteInputTokens": 300, "cacheDetails": [{"ttl": "1h", "inputTokens": 200}]},
    ]
    requests = sl.load(pd.DataFrame([ROW | {"usage": usage} for usage in usages])).requests
    assert (
        requests[["cache_write_5m_tokens", "cache_write_1h_tokens"]].to_numpy().tolist() == [[100, 200]] * 2
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cache_write_tokens": 5}, "not understood: cache_write_tokens"),
        ({"Tokens Out": 0}, "not understood: Tokens Out"),
        ({"cacheWrite": 5}, "not understood: cacheWrite"),
        ({"usage": "{'input_tokens': 5}"}, "not understood: usage"),
        ({"usage": {"prompt_tokens_details": {"audio_tokens": 5}}}, "audio_tokens"),
        ({"usage": {"iterations": [{"type": "compaction", "input_tokens": 5}]}}, "iterations"),
        ({"input_tokens": "1.234"}, "row 0 of the frame, input_tokens is not a count: '1.234'"),
        ({"input_tokens": "12.000"}, "not a count: '12.000'"),
        ({"input_tokens": 50_000_000, "model": "gpt-5.4"}, "Give one row for each request"),
        ({"cacheDetails": [{"ttl": "1h", "inputTokens": None}]}, "cacheDetails"),
        ({"usage": reduce(lambda inner, _: {"a": inner}, range(2000), 1)}, "usage nests"),
        ({"web_searches": -1}, "web_searches is not a count"),
        ({"input_tokens": -1}, "not a count"),
        ({"input_tokens": None}, "input tokens is missing"),
        ({"output_tokens": None}, "output tokens is missing"),
        ({"completion_tokens": 51}, "disagrees"),
        ({"cached_tokens": 600}, "more tokens are cached than the prompt has"),
        ({"model": None}, "model is missing"),
        ({"time": "01/02/2027"}, "the time is not like"),
    ],
)
def test_what_is_not_understood_is_an_error(columns, message):
    with pytest.raises(sl.LabError, match=message):
        load(**columns)


def test_a_frame_without_counts_is_an_error():
    with pytest.raises(sl.LabError, match="no token counts"):
        sl.load(pd.DataFrame([ROW]))


CSV = "Time,Model,Input Tokens,Cache read tokens,Output Tokens\n2026-09-21 14:00,gpt-5.4,12000,600,50\n"


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n") + ",,,,\r\n\r\n",
        "Usage by model\n\n" + CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace("12000", '"12,000"'),
    ],
)
def test_a_csv_file_as_people_save_it(tmp_path, text):
    (path := tmp_path / "usage.csv").write_bytes(text.encode())
    ledger = sl.load({"ann": path})
    assert (counts(ledger), ledger.notes) == ([[12000, 0, 600, 50]], ())
    assert list(ledger.requests.person) == ["ann"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        (CSV.replace("12000", "12,000"), "Expected 5 fields in line 2"),
        ("Title\n" + CSV + "\n,gpt-5.4,many,0,1\n", "usage.csv: In row 5 .* Input Tokens is not a count"),
    ],
)
def test_a_csv_file_that_is_unclear_is_an_error(tmp_path, text, message):
    (path := tmp_path / "usage.csv").write_text(text)
    with pytest.raises(sl.LabError, match=message):
        sl.load(path)


CELLS = st.sampled_from(
    [
        None,
        -1,
        1.5,
        10**30,
        float("inf"),
        True,
        "",
        "x",
        "\ud800",
        [],
        [1],
        [{}],
        {},
        {"a": 1},
        pd.Timestamp(0),
    ]
)
NAMES = (
    "time model project prices_on session agent parent kind role "
    "id purpose basis speed service_tier web_searches seconds client"
)


@settings(max_examples=40)
@given(column=st.sampled_from([*NAMES.split(), *USAGE["ours"]]), value=CELLS)
def test_a_wrong_cell_is_an_error_or_changes_no_count(column, value):
    rows = [ROW | USAGE["ours"], ROW | USAGE["ours"] | {column: value}]
    try:
        ledger = sl.load(pd.DataFrame(rows, dtype=object))
    except sl.LabError:
        return
    if not ledger.requests.cache_unknown.any():
        assert counts(ledger) == [[400, 0, 600, 50]] * 2
    assert ledger.sessions.cost_usd.sum() == pytest.approx(ledger.cost_usd)
    assert 0 < ledger.cost_usd < 1


def test_cache_use_that_is_not_given_is_unknown():
    ledger = load(cache_read_tokens=None)
    assert ledger.requests[["cache_unknown", "basis"]].to_numpy().tolist() == [[True, "estimated"]]
    assert "Cache use is unknown" in ledger.notes[0]


@pytest.mark.parametrize("time", [START, START * 1000, str(START * 10**9), "2026-09-21T16:13:20+02:00"])
def test_times(time):
    assert load(time=None, created=time).requests.time[0].timestamp() == START


def test_other_columns_keep_no_text_and_change_no_price():
    ledger = load(
        prompt="a secret", refusal="I keep a secret.", max_tokens=9, cache_hit=True, role="assistant"
    )
    assert (ledger.cost_usd, list(ledger.requests.role)) == (load().cost_usd, ["main"])
    assert "secret" not in ledger.requests.to_csv()


def test_agents_sessions_and_repeated_ids():
    rows = [("a", None, "m1", 1), ("a", None, "m1", 50), ("a", "critic", "m2", 7), ("b", None, "m1", 9)]
    frame = pd.DataFrame(rows, columns=["conversation_id", "agent_name", "id", "output_tokens"])
    ledger = sl.load(frame.assign(**ROW, input_tokens=10))
    assert list(ledger.requests.output_tokens) == [50, 7, 9]
    assert sorted(ledger.agents[["session", "kind", "role"]].to_numpy().tolist()) == [
        ["a", "independent", "critic"],
        ["a", "main", "main"],
        ["b", "main", "main"],
    ]


def test_a_ledger_s_requests_load_as_they_were(shared_data):
    ledger = sl.load(shared_data / "clients")
    for frame in (ledger.requests, pd.read_csv(io.StringIO(ledger.requests.to_csv()))):
        again = sl.load(frame)
        pd.testing.assert_frame_equal(again.requests, ledger.requests)
