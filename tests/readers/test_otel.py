import json

import pytest

import subagent_lab as sl
from tests.readers.logs import START, at, counts, subagents, write

AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "researcher"}
TOOL = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "ask",
    "gen_ai.tool.call.result": "y" * 329,
}


def chat(prompt, output=10, **usage):
    usage = {"input_tokens": prompt, "output_tokens": output, **usage}
    return {
        "gen_ai.response.model": "gpt-5.4",
        **{f"gen_ai.usage.{key}": value for key, value in usage.items()},
    }


def span(number, parent, attributes):
    kinds = {int: "intValue", str: "stringValue", bool: "boolValue"}
    return {
        "traceId": "dHJhY2U=",
        "spanId": f"s{number}",
        "parentSpanId": f"s{parent}",
        "startTimeUnixNano": str((START + number) * 10**9),
        "endTimeUnixNano": (START + number + 1) * 10**9,
        "attributes": [
            {"key": key, "value": {kinds[type(value)]: value}} for key, value in attributes.items()
        ],
    }


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


@pytest.mark.parametrize(
    "attributes",
    [
        chat(1000, **{"cache_read.input_tokens": 600, "cache_creation.input_tokens": 300}),
        chat("1000", "10", **{"cache_read.input_tokens": "600", "cache_write.input_tokens": "300"}),
        chat(1000, cache_read_input_tokens=600, cache_creation_input_tokens=300),
        chat(100, cache_read_input_tokens=600, cache_creation_input_tokens=300),
        chat(1000, **{"input_tokens.cached": 600, "input_tokens.cache_write": 300}),
        {
            "ai.model.id": "gpt-5.4",
            "ai.usage.inputTokens": 1000,
            "ai.usage.outputTokens": 10,
            "ai.usage.inputTokenDetails.cacheReadTokens": 600,
            "ai.usage.inputTokenDetails.cacheWriteTokens": 300,
        },
        {
            "llm.model_name": "gpt-5.4",
            "llm.token_count.prompt": 1000,
            "llm.token_count.completion": 10,
            "llm.token_count.prompt_details.cache_read": 600,
            "llm.token_count.prompt_details.cache_write": 300,
        },
    ],
)
def test_each_emitter_s_names(tmp_path, attributes):
    ledger = sl.load(write(tmp_path / "trace.jsonl", otlp(span(1, 0, attributes))))
    assert counts(ledger) == [[100, 300, 600, 10]]
    assert ledger.requests[["model", "basis", "client"]].to_numpy().tolist() == [
        ["gpt-5.4", "measured", "otel"]
    ]


def test_a_total_shows_that_the_input_leaves_out_the_cache(tmp_path):
    spans = [
        span(n, 0, chat(1000, cache_read_input_tokens=600, total_tokens=t)) for n, t in [(1, 1010), (2, 1610)]
    ]
    assert counts(write(tmp_path / "trace.jsonl", otlp(*spans))) == [[400, 0, 600, 10], [1000, 0, 600, 10]]


def test_cache_use_that_is_not_given_is_unknown(tmp_path):
    write(tmp_path / "trace.jsonl", otlp(span(1, 0, chat(9000)), span(2, 0, chat(9100))))
    ledger = sl.load(tmp_path)
    assert (list(ledger.requests.cache_unknown), len(ledger.misses)) == ([True, True], 0)
    assert "Cache use is unknown for 2 requests" in ledger.notes[0]


ONE, TWO = span(1, 0, chat(100)), span(2, 0, chat(200))
PRINTED = [
    {
        "name": "chat",
        "context": {"trace_id": "0x1", "span_id": f"0x{n}"},
        "start_time": at(n),
        "attributes": chat(n * 100),
    }
    for n in (1, 2)
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(otlp(ONE, TWO), indent=2),
        "\n".join(map(json.dumps, (otlp(TWO), otlp(ONE), otlp(ONE)))),
        json.dumps({"batches": [{"instrumentationLibrarySpans": [{"spans": [ONE, TWO]}]}]}),
        json.dumps({"trace": otlp(ONE, TWO)}),
        json.dumps([ONE, TWO], indent=1),
        "\n".join(json.dumps(each, indent=4) for each in PRINTED),
    ],
)
def test_each_envelope(tmp_path, text):
    (tmp_path / "export.json").write_text(text)
    ledger = sl.load(tmp_path)
    assert counts(ledger) == [[100, 0, 0, 10], [200, 0, 0, 10]]
    assert [time.timestamp() - START for time in ledger.requests.time] == [1, 2]


def test_wrappers_are_skipped_and_an_agent_under_a_tool_is_a_subagent(tmp_path):
    spans = [
        span(1, 0, AGENT | chat(3500) | {"gen_ai.aggregated_usage.input_tokens": 3500}),
        span(2, 1, chat(1000)),
        span(3, 2, chat(1000)),
        span(4, 1, TOOL),
        span(5, 4, AGENT),
        span(6, 5, chat(500)),
        span(7, 1, chat(1200)),
        span(8, 1, chat(300) | {"gen_ai.conversation.compacted": True}),
        span(9, 1, chat(500) | {"gen_ai.conversation.compacted": True}),
    ]
    ledger = sl.load(write(tmp_path / "trace.jsonl", [otlp(each) for each in reversed(spans)]))
    assert list(ledger.requests.input_tokens) == [1000, 500, 1200, 300, 500]
    caller = ledger.requests.message_id[0]
    assert subagents(ledger, "agent", "role", "requests", "spawned_by", "report_tokens") == [
        ["s5", "researcher", 1, caller, 100]
    ]
    assert ledger.tools[["name", "message_id"]].to_numpy().tolist() == [["ask", caller]]
    assert ledger.compactions[["before_tokens", "after_tokens"]].to_numpy().tolist() == [[1200, 300]]
