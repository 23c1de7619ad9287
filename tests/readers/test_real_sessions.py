"""Public sessions of each client, against totals that were counted independently."""

import json
import random
import shutil
from collections import Counter

import pytest

import subagent_lab as sl
from tests.readers.logs import COUNTS

CLIENTS = ["codex", "opencode", "pi", "gemini", "otel"]
SAMPLES = {
    "codex": "sessions/*/*/*/*01a011e2*",
    "opencode": "opencode.db",
    "pi": "sessions/*/*019e5d03*",
    "gemini": "tmp/*/chats/*6fa49bec*",
    "otel": "pydantic*",
}


@pytest.fixture(scope="module")
def everything(shared_data):
    return sl.load(shared_data / "clients")


def sums(requests):
    names = ("requests", "input", "cache_write", "cache_read", "output")
    return dict(zip(names, [len(requests), *requests[COUNTS].sum()], strict=True))


@pytest.mark.parametrize("client", CLIENTS)
def test_tokens_are_exact(everything, shared_data, client):
    totals = json.loads((shared_data / "clients" / client / "totals.json").read_text())
    ledger = everything.select(client=client)
    requests = ledger.requests
    assert sums(requests) == totals["total"]
    by_model = {ledger.catalog.resolve(model): counts for model, counts in totals["by_model"].items()}
    assert {model: sums(rows) for model, rows in requests.groupby("model")} == by_model
    if totals["subagents"] is not None:
        assert sums(requests.query("kind == 'main'")) == totals["by_kind"]["main"]
        assert len(ledger.agents.query("kind != 'main' and requests > 0")) == totals["subagents"]
    assert len(ledger.compactions) == (totals["compactions"] or (client == "gemini"))


@pytest.mark.parametrize(
    ("client", "without_requests", "without_logs"),
    [("codex", 1, 23), ("opencode", 0, 0), ("pi", 0, 0), ("gemini", 1, 0), ("otel", 0, 0)],
)
def test_a_session_counts_if_it_or_a_subagent_was_billed(
    everything, shared_data, client, without_requests, without_logs
):
    """The independent count is of main agents' logs. Codex's reviews name 23 sessions that have none here."""
    logs = json.loads((shared_data / "clients" / client / "totals.json").read_text())["sessions"]
    ledger = everything.select(client=client)
    assert (ledger.agents.kind == "main").sum() == logs - without_requests
    assert len(ledger.sessions) == logs - without_requests + without_logs


def test_codex_s_forks_and_reviews(everything):
    agents = everything.select(client="codex").agents.query("requests > 0")
    forks = agents.query("kind == 'fork'")
    assert (len(forks), forks.session.nunique(), set(forks.model)) == (8, 1, {"gpt-5.4"})
    assert forks.reported.notna().all() and (forks.model_asked == "gpt-5.4-mini").all()
    assert (agents.role == "review").sum() == 23


@pytest.mark.parametrize("client", CLIENTS)
def test_a_damaged_log_gives_its_readable_part_and_a_note(shared_data, tmp_path, client):
    original = next((folder := shared_data / "clients" / client).glob(SAMPLES[client]))
    (copy := tmp_path / original.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(original, copy)
    whole, data, chance = sl.load(copy).requests, original.read_bytes(), random.Random(0)
    if client != "opencode":
        copy.write_bytes(data + data[:100])
        ledger = sl.load(copy)
        assert sums(ledger.requests) == sums(whole)
        assert any("1 unreadable line" in note for note in ledger.notes)
    for _ in range(8):
        start = chance.randrange(len(data))
        copy.write_bytes(data[:start] + chance.randbytes(200) + data[start + 200 :])
        try:
            assert sl.load(copy).requests.output_tokens.sum() <= whole.output_tokens.sum()
        except sl.LabError as error:
            assert copy.name in str(error)


@pytest.mark.parametrize("client", ["codex", "pi", "gemini", "otel"])
def test_a_log_is_recognised_under_any_name_and_with_sorted_keys(shared_data, tmp_path, client):
    original = next((shared_data / "clients" / client).glob(SAMPLES[client]))
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in original.read_bytes().splitlines()]
    (tmp_path / "full.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    ledger = sl.load(tmp_path)
    assert (sums(ledger.requests), set(ledger.sessions.client)) == (
        sums(sl.load(original).requests),
        {client},
    )


def test_dollars_equal_what_the_clients_logged(everything, shared_data):
    logged = Counter()
    for path in (shared_data / "clients/pi").rglob("*.jsonl"):
        for message in (json.loads(line).get("message", {}) for line in path.read_bytes().splitlines()):
            if "usage" in message:
                logged[message["model"]] += message["usage"]["cost"]["total"]
    del logged["gpt-5.6-sol"]  # its one request came the day after a price cut that pi did not yet know of
    ours = everything.select(client="pi").requests.groupby("model").cost_usd.sum()
    assert ours[list(logged)].to_dict() == pytest.approx(dict(logged))
