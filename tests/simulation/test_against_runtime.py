"""The same work through the real loop on the emulator, and through the simulator."""

import itertools

import pytest

import subagent_lab as sl
from tests.simulation.twins import STRATEGIES, Twins, policies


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
