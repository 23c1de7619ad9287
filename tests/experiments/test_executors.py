from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest

import subagent_lab as sl
from tests.experiments.scripts import HIGH, MEDIUM, DiesOnce, Noisy, single_task, split_task

TASKS = [split_task(), single_task(Noisy())]


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        yield executor


@pytest.fixture(scope="module")
def dask(need):
    try:
        from distributed import Client
    except ImportError:
        need(False, "needs the dask extra")
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        yield client


@pytest.mark.parametrize("kind", ["pool", "dask"])
def test_workers_give_the_same_results(kind, request):
    here, there = (
        sl.compare(TASKS, ["inline", "fork"], repeats=2, executor=executor)
        for executor in (None, request.getfixturevalue(kind))
    )
    pd.testing.assert_frame_equal(there.runs, here.runs)
    pd.testing.assert_frame_equal(there.ledger.requests, here.ledger.requests)
    assert repr(there) == repr(here)


def test_a_dask_worker_that_dies_loses_no_finished_run_and_its_share_stays_spent(dask, tmp_path):
    task = single_task(DiesOnce(str(tmp_path / "died")))
    result = sl.compare(task, [MEDIUM, HIGH], repeats=3, executor=dask, budget_usd=10, run_budget_usd=1)
    assert list(result.runs["status"]) == ["completed"] * 6
    (lost,) = result.attempts.query("status == 'lost'").itertuples()
    assert (len(result.attempts), lost.requests, lost.charged_usd) == (7, 1, 1)
    assert result.charged_usd == pytest.approx(1 + result.runs["cost_usd"].sum())


def test_a_broken_pool_gives_what_there_is_and_resumes(tmp_path):
    task = single_task(DiesOnce(str(tmp_path / "died")))
    experiment = sl.Experiment(task, [MEDIUM, HIGH], repeats=2, store=tmp_path / "results")
    with ProcessPoolExecutor(1, get_context("spawn")) as doomed:
        broken = experiment.run(executor=doomed)
    assert "The executor stopped working" in broken.notes[0]
    assert experiment.run().attempts["status"].value_counts().to_dict() == {"completed": 4, "lost": 1}


def test_workers_together_keep_to_the_budget_and_save_no_key(provider, pool, tmp_path):
    provider.turns = 10**6
    task, store = single_task(None), tmp_path / "results"
    sl.compare(
        task, [MEDIUM, HIGH], repeats=8, client=provider.client, executor=pool, budget_usd=0.2, store=store
    )
    assert 0.1 < len(provider.bodies) * provider.request_usd <= 0.2
    assert not any(provider.key.encode() in path.read_bytes() for path in store.rglob("*") if path.is_file())


def test_what_cannot_reach_a_worker_is_one_clear_error(pool):
    with pytest.raises(sl.LabError, match="function that makes one"):
        sl.compare(split_task(), client=sl.Emulator().client(), executor=pool)
    with pytest.raises(sl.LabError, match=r"could not start.*pickle"):
        sl.compare(single_task(lambda request: "done"), executor=pool)


def test_threads_can_share_one_client(provider):
    with ThreadPoolExecutor(3) as threads:
        result = sl.compare(
            single_task(None), [MEDIUM], repeats=4, client=provider.client(), executor=threads
        )
    assert result.ledger.cost_usd == pytest.approx(8 * provider.request_usd)
