"""Each model's own cache scheme, each client's traits, and what a log does not give."""

import pytest

import subagent_lab as sl
from subagent_lab.clients import PROFILES, ClientProfile
from tests.simulation.bills import agent_requests, bare, ledger, usage

TOKENS = ["input_tokens", "cache_write_5m_tokens", "cache_read_tokens"]


def test_an_automatic_cache_reads_a_share_in_blocks_and_bills_no_writes():
    steps = [{"add": 100_000}, *({"pause": pause} for pause in ("1m", "10m", "45m", "2h"))]
    requests = sl.simulate(bare(steps, model="gpt-5.4")).requests
    assert requests.cache_read_tokens.tolist() == [0, 767 * 128, 304 * 128, 62 * 128, 0]
    assert (requests.input_tokens + requests.cache_read_tokens == 100_000).all()


def test_a_cache_that_bills_writes_has_them():
    assert usage(bare([{"add": 10_000}, {"add": 500}], model="gpt-6.2-sol")) == [(0, 10_000), (10_000, 500)]


def without_writes(model, reads):
    rows = agent_requests([20_000, 30_000, 40_000], model=model)
    return ledger(
        [
            row | dict(zip(TOKENS, (prompt - read, 0, read), strict=True))
            for row, prompt, read in zip(rows, (20_000, 30_000, 40_000), reads, strict=True)
        ]
    )


@pytest.mark.parametrize("model", ["gpt-5.4", "gpt-6.2-sol", "gemini-3.8-flash", "mystery"])
@pytest.mark.parametrize("reads", [(0, 19_968, 29_952), (0, 0, 0), (3_456, 3_456, 24_000)])
def test_a_log_without_writes_replays_to_the_token(model, reads):
    source = without_writes(model, reads)
    assert sl.simulate(source).requests[TOKENS].values.tolist() == source.requests[TOKENS].values.tolist()


def test_work_from_an_automatic_cache_leaves_its_misses_and_pays_for_writes_on_claude():
    assert usage(without_writes("gpt-5.4", (0, 3_456, 0)), model="sonnet-4-6")[1] == (19_997, 10_000)


def test_a_fork_misses_its_parents_cache_where_the_client_does(monkeypatch):
    first_reads = []
    for shares in (True, False):
        monkeypatch.setitem(PROFILES, "toy", ClientProfile("toy", "Toy", forks_share_cache=shares))
        work = sl.Workload.teaching(client="toy", subtasks=2, system=3_000, parent_context=50_000)
        forks = sl.simulate(work, "fork").requests.query("kind == 'fork'")
        first_reads.append(forks.groupby("agent").cache_read_tokens.first().tolist())
    assert min(first_reads[0]) >= 50_000
    assert first_reads[1] == [3_000, 3_000]


def test_unknown_cache_use_is_not_taken_for_caching_off():
    facts = without_writes("claude-sonnet-5-6", (0, 0, 0)).facts("requests")
    unknown, off = (ledger(facts.assign(cache_unknown=flag)) for flag in (True, False))
    assert sl.sweep(off, cache_ttl="5m").saving_usd[0] > 0
    baseline, cached = sl.sweep(unknown, cache_ttl=[None, "5m"], ranges=True).itertuples()
    assert cached.saving_usd == cached.saving_high_usd == 0
    assert baseline.cost_usd == baseline.cost_high_usd == pytest.approx(unknown.cost_usd)
    assert baseline.cost_low_usd == pytest.approx(sl.simulate(off, cache_ttl="5m").cost_usd)


@pytest.mark.parametrize(
    ("client", "error"),
    [("codex", -0.019), ("opencode", -0.041), ("pi", 0.082), ("gemini", -0.052), ("otel", -0.079)],
)
def test_another_clients_bill_from_the_cache_rules_alone(shared_data, client, error):
    """docs/validation.md has these figures."""
    history = sl.load(shared_data / "clients" / client, progress=False)
    total = sl.backtest(history)[["recorded_usd", "replayed_usd", "rules_only_usd"]].sum()
    assert total.replayed_usd == pytest.approx(history.cost_usd, rel=0.001)
    assert total.rules_only_usd / total.recorded_usd - 1 == pytest.approx(error, abs=0.005)
    frame = sl.sweep(history, [{"model": "sonnet"}, {"compact_window": "150k"}], ranges=True)
    assert (frame.saving_low_usd <= frame.saving_high_usd).all()


@pytest.mark.parametrize(
    ("client", "policy"), [("pi", {"compact_window": 100_000}), ("gemini", {"model": "gemini-2.5-flash"})]
)
def test_a_saving_hardly_depends_on_the_share_of_hits_that_the_rules_expect(shared_data, client, policy):
    def saving(shares):
        caches = {name: {"read_shares": shares} for name in ("openai", "openai-30-minutes", "google")}
        ledger = sl.load(shared_data / "clients" / client, prices={"caches": caches})
        return sl.simulate(ledger, sl.Policy()).cost_usd - sl.simulate(ledger, sl.Policy(**policy)).cost_usd

    assert saving([[300, 0.8], [3600, 0.2]]) == pytest.approx(saving([[3600, 1.0]]), rel=0.04)
