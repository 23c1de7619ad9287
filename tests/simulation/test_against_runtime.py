"""The same work through the real loop on the emulator, and through the simulator."""

import itertools

import pytest

import subagent_lab as sl
from tests.simulation.twins import STRATEGIES, Step, Twins, policies


@pytest.mark.parametrize("seed", range(3))
def test_a_seeded_workload_costs_what_its_run_costs(seed, tmp_path):
    """Each seed takes a third of the policies, and the benchmark runs them all on more seeds."""
    twins = Twins(seed, tmp_path)
    workload = twins.workload()
    for policy in itertools.islice(policies(seed), seed % 3, None, 3):
        run, simulated = sl.run(twins.task, policy), sl.simulate(workload, policy)
        assert run.status == "completed"
        assert simulated.cost_usd == pytest.approx(run.ledger.cost_usd, rel=0.01), policy
        assert (
            simulated.requests.purpose.value_counts().to_dict()
            == run.ledger.requests.purpose.value_counts().to_dict()
        )
        for column in ("seconds", "agent_minutes"):
            assert simulated.sessions[column][0] == pytest.approx(
                run.ledger.sessions[column][0], rel=0.02, abs=0.1
            )
        assert sl.simulate(run).cost_usd == pytest.approx(run.ledger.cost_usd, rel=0.001), policy


@pytest.mark.parametrize("apart", [0.5, 1.0, 1.3, 1.8, 2.5])
def test_a_write_can_be_read_once_its_response_has_begun(apart, tmp_path):
    """Two subagents miss their expired system prompt. The second had waited for the first at their start."""
    twins = Twins(0, tmp_path)
    assert len(twins.briefs) == 4
    for brief, seconds in zip(twins.briefs, [400, 399 + apart, 5, 5], strict=True):
        twins.plans[brief] = [Step("1.txt", 100, seconds), Step("", 100, 5)]
    ledgers = sl.run(twins.task, "independent").ledger, sl.simulate(twins.workload(), "independent")
    run, simulated = (one.requests.query("agent != 'main'").cache_read_tokens for one in ledgers)
    assert (simulated == 0).sum() == (run == 0).sum() == (3 if apart < 1.3 else 2)


@pytest.mark.parametrize("seed", [115, 133, 145])
def test_a_queued_fork_keeps_what_it_shares_warm_for_an_earlier_one(seed, tmp_path):
    twins, policy = Twins(seed, tmp_path), sl.Policy("fork", max_concurrency=2)
    expected = sl.run(twins.task, policy).ledger.cost_usd
    assert sl.simulate(twins.workload(), policy).cost_usd == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("seed", "choices"),
    [
        # A sibling kept the system prompt alive on the five-minute cache, so no fork wrote it for an hour.
        (100, {"strategy": "fork", "subagent_cache_ttl": "1h"}),
        # A fork wrote its parent's prompt again for an hour, and the parent falls back on it.
        (136, {"strategy": "fork", "subagent_cache_ttl": "1h"}),
        # A compaction call reads what a queued sibling kept alive.
        (115, {"strategy": "fork", "compact_window": "12k", "max_concurrency": 2}),
        # After compacting, an independent agent still reaches the opening that siblings share.
        (102, {"strategy": "independent", "compact_window": "20k"}),
        # A prompt is exactly as large as the trigger, but the lab's estimate of it is not.
        (116, {"strategy": "inline", "compact_window": "20k"}),
    ],
)
def test_every_request_reads_what_it_reads_in_a_run(seed, choices, tmp_path):
    twins, policy = Twins(seed, tmp_path), sl.Policy(compact_reserve=2000, **choices)
    ledgers = sl.run(twins.task, policy).ledger, sl.simulate(twins.workload(), policy)
    run, simulated = (sorted(ledger.requests.cache_read_tokens) for ledger in ledgers)
    assert simulated == pytest.approx(run, abs=20)


@pytest.mark.parametrize(("model", "pings"), [("haiku-4-5", 0), ("sonnet", 2)])
def test_a_prompt_too_short_to_be_cached_is_not_pinged(model, pings, tmp_path):
    twins, policy = Twins(0, tmp_path), sl.Policy("independent", model=model, keep_alive=True)
    for name in twins.plans:
        twins.plans[name] = [Step("", 100, 500 if name in twins.briefs else 5)]
    for ledger in sl.run(twins.task, policy).ledger, sl.simulate(twins.workload(), policy):
        assert (ledger.requests.purpose == "keep_alive").sum() == pings


def test_an_inline_jobs_last_thinking_is_no_part_of_its_report():
    inline, forked = (sl.run(sl.datasets.task("review"), strategy) for strategy in ("inline", "fork"))
    assert sl.simulate(inline, "fork").cost_usd == pytest.approx(forked.ledger.cost_usd, rel=0.01)
    assert sl.simulate(inline).cost_usd == pytest.approx(inline.ledger.cost_usd)


@pytest.mark.parametrize("name", ["log-triage", "one-liner", "review", "three-modules"])
def test_the_range_from_an_independent_run_holds_the_other_strategies(name):
    """To within the 1% that is allowed for bookkeeping."""
    runs = [sl.run(sl.datasets.task(name), strategy) for strategy in STRATEGIES]
    for run, row in zip(runs, sl.sweep(runs[-1], STRATEGIES, ranges=True).itertuples(), strict=True):
        assert 0.99 * row.cost_low_usd < run.ledger.cost_usd < 1.01 * row.cost_high_usd, row.label


@pytest.mark.parametrize("seed", [0, 3])
def test_one_runs_ledger_predicts_the_other_strategies(seed, tmp_path):
    task = Twins(seed, tmp_path, rereads=True).task
    runs = {strategy: sl.run(task, strategy) for strategy in STRATEGIES}
    actual = [run.ledger.cost_usd for run in runs.values()]
    assert sl.sweep(runs["independent"], STRATEGIES).cost_usd.tolist() == pytest.approx(actual, rel=0.01)
    for strategy in ("inline", "fork"):  # these cannot show what an independent agent would read again
        frame = sl.sweep(runs[strategy], STRATEGIES, ranges=True)
        assert frame.cost_usd.tolist()[:2] == pytest.approx(actual[:2], rel=0.01)
        assert frame.cost_low_usd[2] < actual[2] < frame.cost_high_usd[2]


@pytest.mark.parametrize(
    "change",
    [
        {"cache_ttl": "1h"},
        {"cache_ttl": "off"},
        {"keep_alive": True},
        {"model": "opus"},
        {"subagent_model": "haiku"},
    ],
)
def test_one_runs_ledger_predicts_other_settings(change, tmp_path):
    task, policy = Twins(0, tmp_path).task, sl.Policy(strategy="independent", **change)
    predicted = sl.simulate(sl.run(task, "independent"), policy)
    assert predicted.cost_usd == pytest.approx(sl.run(task, policy).ledger.cost_usd, rel=0.01)


def test_a_queue_in_the_record_is_undone(tmp_path):
    task = Twins(0, tmp_path).task
    queued, free = (sl.run(task, {"strategy": "fork", "max_concurrency": limit}).ledger for limit in (1, 20))
    seconds = sl.sweep(queued, max_concurrency=[None, 20]).seconds.tolist()
    assert seconds == pytest.approx([queued.sessions.seconds[0], free.sessions.seconds[0]], rel=0.01)
