"""Sweeps, their ranges, and what must hold for any work and any policy."""

import itertools
import multiprocessing
import pickle
import sys

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from subagent_lab.simulation import Infeasible
from subagent_lab.simulation.dtypes import SUMS
from subagent_lab.simulation.replay import Replayer

pytestmark = pytest.mark.filterwarnings("ignore::subagent_lab.errors.LabWarning")

# Shrinking one of these nested examples takes minutes.
quick = settings(max_examples=40, phases=[Phase.generate])

ROLES = st.sampled_from(["a", "b"])
STRATEGY = st.sampled_from(["inline", "fork", "independent"])
STEP = st.fixed_dictionaries(
    {
        "add": st.integers(0, 30_000),
        "output": st.integers(0, 2000),
        "pause": st.sampled_from([0, 0, 0, 400, 4000]),
    }
)


def steps(subtasks):
    handing_out = st.builds(
        lambda step, jobs: step | {"subtasks": jobs}, STEP, st.lists(subtasks, max_size=3)
    )
    return st.builds(lambda some, last: [*some, last], st.lists(STEP | handing_out, max_size=4), STEP)


def subtask(own_steps):
    sizes = {name: st.integers(1, 4000) for name in ("brief", "report", "system", "rereading")}
    return st.fixed_dictionaries({"role": ROLES, "background": st.booleans(), "steps": own_steps, **sizes})


SESSION = st.fixed_dictionaries(
    {
        "steps": steps(subtask(steps(subtask(st.lists(STEP, min_size=1, max_size=2))))),
        "system": st.integers(1000, 20_000),
        "client": st.sampled_from(["lab", "claude-code", "api"]),
        "fixed_split": st.booleans(),
    }
)
WORKLOAD = st.lists(SESSION, min_size=1, max_size=2).map(sl.Workload.written)
POLICY = st.builds(
    sl.Policy,
    strategy=st.none() | STRATEGY | st.dictionaries(ROLES, STRATEGY),
    model=st.sampled_from([None, "haiku", "haiku-4-5"]),
    compact_window=st.sampled_from([None, "off", "80k", "120k"]),
    cache_ttl=st.sampled_from([None, "1h", "off"]),
    keep_alive=st.sampled_from([None, True]),
    max_concurrency=st.sampled_from([None, 1]),
)


@quick
@given(WORKLOAD, POLICY)
def test_simulate_and_sweep_agree(workload, policy):
    row = sl.sweep(workload, [policy]).iloc[0]
    if not row.feasible:
        with pytest.raises(Infeasible):
            sl.simulate(workload, policy)
        return
    ledger = sl.simulate(workload, policy)
    assert (ledger.requests.filter(like="_tokens").fillna(0) >= 0).all(axis=None)
    for part in ("cost_usd", "input_usd", "cache_write_usd", "cache_read_usd", "output_usd"):
        assert row[part] == pytest.approx(ledger.requests[part].sum())
    assert (row.requests, row.compactions) == (len(ledger.requests), len(ledger.compactions))
    assert row.peak_context_tokens == ledger.requests.context_tokens.max()
    assert row.seconds == pytest.approx(ledger.sessions.seconds.sum())
    assert row.agent_minutes == pytest.approx(ledger.sessions.agent_minutes.sum())


@quick
@given(WORKLOAD, POLICY)
def test_a_simulated_ledger_replays_to_itself(workload, policy):
    if sl.sweep(workload, [policy]).feasible[0]:
        ledger = sl.simulate(workload, policy)
        assert sl.simulate(ledger).cost_usd == pytest.approx(ledger.cost_usd, rel=0.01)


def test_a_policy_costs_the_same_in_a_grid_as_alone(history):
    """Neighbours in a grid reuse each other's sessions."""
    grid = sl.sweep(
        history,
        strategy=[None, "inline"],
        compact_window=[None, "150k", "190k", "300k", "1M", "off"],
        subagent_compact_window=[None, "100k"],
        subagent_model=[None, "haiku"],
        subagent_cache_ttl=[None, "1h"],
    )
    for _, row in grid.iterrows():
        alone = sl.sweep(history, [row[list(vars(sl.Policy()))].to_dict()]).iloc[0]
        assert (row.label, row.reason, row.requests) == (alone.label, alone.reason, alone.requests)
        assert row.total_usd == pytest.approx(alone.total_usd, nan_ok=True)


def assert_same_together_as_alone(workload, policies):
    replayer = Replayer(workload)
    central, ends = replayer.assumptions.central, replayer.assumptions.ends
    tried = [central, *(central._replace(**{name: end}) for name in ends for end in ends[name])]
    pairs = list(itertools.product(policies, tried))
    together = replayer.bills_at(*zip(*pairs, strict=True))
    for (policy, values), bill in zip(pairs, together, strict=True):
        assert bill[list(SUMS)] == replayer.bills([policy], values)[0][list(SUMS)]


@settings(quick, max_examples=15)
@given(WORKLOAD, st.lists(POLICY, min_size=2, max_size=4))
def test_a_bill_is_reused_only_where_no_changed_assumption_touches_it(workload, policies):
    assert_same_together_as_alone(workload, policies)


def test_real_bills_are_reused_only_where_nothing_that_changed_touches_them(history):
    workload = sl.Workload.of(history)
    by_role = [sl.Policy(subagent_model={role: "haiku"}) for role in workload.roles[:4]]
    fields = {"compact_window": "150k", "cache_ttl": "5m", "model": "sonnet", "strategy": "fork"}
    others = [sl.Policy(**{name: value}) for name, value in fields.items()]
    assert_same_together_as_alone(workload, [sl.Policy(), *by_role, *others])


@settings(quick, max_examples=15)
@given(WORKLOAD, POLICY)
def test_the_central_figure_lies_in_its_range(workload, policy):
    row = sl.sweep(workload, [policy], ranges=True).iloc[0]
    for name in ("cost", "saving"):
        assert not row[f"{name}_low_usd"] > row[f"{name}_usd"]
        assert not row[f"{name}_high_usd"] < row[f"{name}_usd"]


def test_a_range_covers_the_worst_assumptions_together():
    work, policy = sl.Workload.teaching(later_steps=150), sl.Policy(compact_window="150k")
    row = sl.sweep(work, [policy], ranges=True).iloc[0]
    worst = {name: one.high for name, one in work.assumptions.ranges.items() if name.endswith("_tokens")}
    assert row.saving_low_usd == pytest.approx(sl.sweep(work, [policy], assumptions=worst).saving_usd[0])
    assert row.matters_most in worst


def test_the_assumption_that_matters_most_is_named():
    frame = sl.sweep(sl.Workload.teaching(rereading="30k"), ["fork", {"cache_ttl": "off"}, {}], ranges=True)
    assert frame.matters_most.tolist() == ["rereading", "rereading", ""]


@pytest.mark.parametrize(
    "rest", [{"compact_window": "100k"}, {"strategy": "inline", "compact_window": "150k"}]
)
def test_a_policys_cost_has_one_range_against_any_baseline(rest):
    work, policies = sl.Workload.teaching(parent_context="150k"), [rest, rest | {"model": "haiku"}]
    ends = ["cost_low_usd", "cost_high_usd", "total_low_usd", "total_high_usd"]
    usual, other = (sl.sweep(work, policies, ranges=True, baseline=one)[ends] for one in (None, rest))
    assert other.to_numpy() == pytest.approx(usual.to_numpy())
    assert (other["total_low_usd"] < other["total_high_usd"]).all()


def test_a_policy_that_is_infeasible_within_the_range_has_no_worst_case():
    row = sl.sweep(sl.Workload.teaching(), compact_window="60k", ranges=True).iloc[0]
    assert row.feasible
    assert row[["cost_high_usd", "saving_low_usd"]].isna().all()


def test_savings_can_be_against_another_policy():
    frame = sl.sweep(sl.Workload.teaching(), ["inline", "fork"], baseline="inline", ranges=True)
    assert frame.saving_usd.tolist() == pytest.approx([0, frame.total_usd[0] - frame.total_usd[1]])


def test_a_grid_leaves_out_forks_with_a_subagent_model():
    frame = sl.sweep(sl.Workload.teaching(), strategy=["fork", "independent"], subagent_model=[None, "haiku"])
    assert frame.label.tolist() == ["fork", "independent", "independent, subagent_model=haiku"]


def test_a_workload_survives_pickling():
    work = sl.Workload.sample(3)
    assert (
        sl.simulate(pickle.loads(pickle.dumps(work)), "fork").cost_usd == sl.simulate(work, "fork").cost_usd
    )


def large_sweep(_=None):
    return sl.sweep(
        sl.Workload.teaching(later_steps=10_000), compact_window=range(100_000, 500_000, 1000)
    ).cost_usd.sum()


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_threaded_sweep_works_again_in_a_forked_worker():
    expected = large_sweep()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(large_sweep).get(timeout=120) == expected


@pytest.mark.parametrize("recorded", ["inline", "fork", "independent"])
def test_a_workload_that_was_used_before_gives_what_a_fresh_one_does(recorded):
    used = sl.Workload.from_ledger(sl.run(sl.datasets.task("review"), recorded))
    strategies = [None, "inline", "fork", "independent"]
    for assumed in ({}, {"rereading": 0}, {"fork_brief": 0.3}, {"opening": 0.5}, {"tokenizer": 0}):
        again, fresh = (sl.sweep(work, strategies, assumptions=assumed) for work in (used, used.assuming()))
        assert again.cost_usd.tolist() == fresh.cost_usd.tolist()
