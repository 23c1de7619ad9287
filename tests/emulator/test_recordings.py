"""The emulator against request sequences recorded from the real API."""

import json

import anthropic
import pytest

from tests.emulator.api import Api, user


def cached(usage):
    """Tokens read and written by the first model call: with compaction, the call that saw the prompt."""
    first = (usage.get("iterations") or [usage])[0]
    return first.get("cache_read_input_tokens") or 0, first.get("cache_creation_input_tokens") or 0


def prefixes_read(usages):
    """For each request, which earlier request cached the prefix that it reads, and whether it writes."""
    ends = [sum(cached(usage)) for usage in usages]
    return [(ends.index(read) if read else None, written > 0) for read, written in map(cached, usages)]


@pytest.fixture(scope="module")
def replays(shared_data):
    replays = {}
    for path in sorted((shared_data / "cache-recordings").glob("*.json")):
        sequence = json.loads(path.read_text(encoding="utf-8"))
        if sequence["warm_start"] is False:
            api, emulated = Api(), []
            for request in sequence["requests"]:
                body = {key: value for key, value in request["body"].items() if key != "temperature"}
                send = api.stream if body.pop("stream", False) else api.send
                response = send(*body.pop("messages"), **body | {"max_tokens": min(body["max_tokens"], 4096)})
                assert response.model == sequence["model"]
                emulated.append(response.usage.to_dict())
            replays[path.stem] = ([request["usage"] for request in sequence["requests"]], emulated)
    return replays


def test_every_cold_sequence_reads_the_recorded_prefix(replays):
    assert len(replays) == 52
    recorded = {name: prefixes_read(real) for name, (real, _) in replays.items()}
    assert {name: prefixes_read(emulated) for name, (_, emulated) in replays.items()} == recorded


def test_the_shares_read_and_written_for_each_ttl_are_close(replays):
    def shares(usage):
        usage = (usage.get("iterations") or [usage])[0]
        read, written = cached(usage)
        hour = usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens", 0)
        return [part / (read + written + usage["input_tokens"]) for part in (read, hour, written - hour)]

    for name, (real, emulated) in replays.items():
        for recorded, ours in zip(real, emulated, strict=True):
            assert shares(ours) == pytest.approx(shares(recorded), abs=0.08), name


@pytest.mark.parametrize(
    ("sample", "fields"),
    [
        ("error-404-model", {"model": "claude-nonexistent-rig-test"}),
        ("error-400-tool-schema", {"tools": [{"name": "a", "input_schema": {}}]}),
    ],
)
def test_errors_read_as_recorded(shared_data, sample, fields):
    recorded = json.loads((shared_data / "cache-recordings" / "wire" / f"{sample}.json").read_text())
    with pytest.raises(anthropic.APIStatusError) as caught:
        Api().send(user("Hello"), **fields)
    assert caught.value.body["error"] == recorded["error"]
