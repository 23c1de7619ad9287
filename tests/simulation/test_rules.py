"""The cost model, one rule at a time."""

import pytest

import subagent_lab as sl
from subagent_lab.simulation import Infeasible
from tests.simulation.bills import bare, cost, usage

ASK = {"add": 1000}


def delegating(job, *, parent=50_000, **keys):
    return bare([{"add": parent, "subtasks": job}, ASK], **keys)


def test_a_request_reads_the_one_before_and_writes_the_rest():
    work = bare([{"add": 5000, "output": 200}, ASK], system=2000)
    assert usage(work) == [(0, 7000), (7000, 1200)]
    assert cost(work) == pytest.approx((8200 * 2.5 + 7000 * 0.1 + 200 * 10) / 1e6)


@pytest.mark.parametrize(
    ("pause", "ttl", "read"),
    [(290, "5m", 5000), (293, "5m", 0), (3590, "1h", 5000), (3593, "1h", 0), (1, "off", 0)],
)
def test_the_ttl_runs_from_the_start_of_the_last_request(pause, ttl, read):
    work = bare([{"add": 5000, "seconds": 8}, {**ASK, "pause": pause}])
    assert usage(work, cache_ttl=ttl)[1][0] == read


def test_a_prompt_below_the_models_minimum_is_not_cached():
    work = bare([{"add": 1500, "repeat": 4}], model="haiku-4-5")
    assert usage(work) == [(0, 0), (0, 0), (0, 4500), (4500, 1500)]


def test_keep_alive_pings_through_a_pause_and_gives_up_after_an_hour():
    def pings(pause):
        return usage(bare([{"add": 5000}, {**ASK, "pause": pause}]), keep_alive=True)[1:]

    assert pings("10m") == [(5000, 0), (5000, 0), (5000, 1000)]
    assert pings("9h") == [(5000, 0)] * 15 + [(0, 6000)]


def test_a_parents_cache_expires_while_it_waits():
    work = delegating({"steps": [{**ASK, "seconds": 100, "repeat": 4}]})
    assert usage(work, "main")[1] == (0, 51_000)
    assert (
        usage(work, "main", cache_ttl="1h")[1] == usage(work, "main", keep_alive=True)[-1] == (50_000, 1000)
    )


def test_a_reply_that_outlasts_the_ttl_leaves_nothing_to_ping_or_to_fork_from():
    work = bare([{"add": 50_000, "seconds": 400, "subtasks": {"steps": [{**ASK, "seconds": 500}]}}, ASK])
    assert [read for read, _ in usage(work, strategy="fork", keep_alive=True)] == [0, 0, 0]


def test_a_forks_compaction_call_does_not_renew_its_parent():
    work = delegating({"steps": [{**ASK, "seconds": 200}, {"add": 30_000, "seconds": 100}]})
    assert usage(work, "main", strategy="fork", compact_window="100k")[1][0] == 0


def test_a_forks_requests_renew_its_parent_only_if_that_is_assumed():
    work = delegating({"strategy": "fork", "steps": [{**ASK, "seconds": 100, "repeat": 4}]})
    assert usage(work, "main")[1][0] == 0
    assert usage(work.assuming(forks_renew_parent=1), "main")[1][0] == 50_000


def test_claude_codes_simultaneous_siblings_each_pay_for_the_system_prompt():
    job = {"count": 3, "system": 8000, "steps": [ASK]}
    assert [read for read, _ in usage(delegating(job, client="claude-code"), "general")] == [0, 0, 0]
    assert [read for read, _ in usage(delegating(job, client="lab"), "general")] == [0, 8000, 8000]


def test_claude_codes_simultaneous_forks_each_pay_for_a_parent_that_has_expired():
    steps = [{"add": 50_000, "seconds": 400, "subtasks": {"count": 3, "steps": [ASK]}}, ASK]
    work = bare(steps, client="claude-code")
    assert [read for read, _ in usage(work, "general", strategy="fork")] == [0, 0, 0]


def test_a_subtasks_own_input_is_there_under_every_strategy():
    work = delegating({"system": 8000, "steps": [{"add": 5000}, ASK, ASK]})
    prompts = [
        sum(usage(work, strategy=name)[n]) for name, n in (("independent", 2), ("fork", 2), ("inline", 1))
    ]
    assert prompts == [14_000, 56_000, 56_000]


@pytest.mark.parametrize("others", [0, 70])
def test_a_later_sibling_keeps_the_system_prompt_warm_for_an_earlier_one(others):
    crowd = {"role": "other", "count": others, "system": 9000, "steps": [ASK]}
    sleeper = {"system": 8000, "steps": [ASK, {**ASK, "pause": 600}]}
    busy = {"system": 8000, "steps": [{**ASK, "seconds": 100, "repeat": 8}]}
    assert usage(delegating([sleeper]), "general-purpose-1")[1][0] == 0
    assert usage(delegating([sleeper, busy, crowd]), "general-purpose-1")[1][0] == 8000


def test_a_parents_pings_keep_only_its_latest_prompt_for_a_queued_fork():
    jobs = {"count": 2, "strategy": "fork", "background": True, "steps": [{**ASK, "seconds": 700}]}
    work = delegating(jobs, client="claude-code")
    reads = [read for read, _ in usage(work, "general", keep_alive=True, max_concurrency=1)]
    assert reads == [49_997, 0]


def test_assumptions_hold_whichever_session_gives_them():
    work = sl.Workload.written([{"steps": ASK, "assumptions": {"rework_tokens": 123}}, {"teaching": {}}])
    assert work.assumptions.central.rework_tokens == 123


@pytest.mark.parametrize(("client", "windows"), [("lab", [200_000, 300_000]), ("claude-code", [200_000] * 2)])
def test_a_simulated_agent_shows_the_window_that_it_had(client, windows):
    work = delegating({"compact_window": "300k", "steps": [ASK]}, client=client)
    assert sl.simulate(work, {"compact_window": "200k"}).agents.compact_window.tolist() == windows


def test_each_background_result_costs_the_parent_one_more_turn():
    waits, goes_on = (sl.Workload.teaching(subtasks=3, background=flag) for flag in (False, True))
    assert len(usage(goes_on, "main")) == len(usage(waits, "main")) + 3
    assert len(usage(goes_on, strategy="inline")) == len(usage(waits, strategy="inline"))


def test_inline_results_are_carried_by_every_later_request():
    work = sl.Workload.teaching(subtasks=2, steps=10, step_tokens=2000, later_steps=0, client="api")
    last = {name: sum(usage(work, "main", strategy=name)[-1]) for name in ("inline", "independent")}
    assert last == {"inline": 50_000 + 2 * 10 * 2000, "independent": 50_000 + 2 * (500 + 1000)}


def test_concurrency_changes_elapsed_time_but_not_agent_work():
    work = sl.Workload.teaching(subtasks=4, steps=4, later_steps=0, step_seconds=10)
    frame = sl.sweep(work, max_concurrency=[4, 2, 1])
    wait = 1 + 17_500 / 20_000  # of those that start together, until the first one's response begins
    assert frame.seconds.tolist() == [70 + wait, 120 + wait, 220]
    children = frame.agent_minutes * 60 - frame.seconds
    assert children.tolist() == pytest.approx([200, 200, 200])  # counted from each first request


def test_compaction_fires_at_the_window_less_the_reserve():
    work = bare([{"add": 10_000, "repeat": 12}], system=5000, assumptions={"summary_tokens": 1000})
    compactions = sl.simulate(work, sl.Policy(compact_window="100k")).compactions
    assert compactions[["before_tokens", "after_tokens"]].to_numpy().tolist() == [[75_000, 6000]]
    assert compactions.cost_usd[0] == pytest.approx((65_000 * 0.1 + 10_000 * 2.5 + 1000 * 10) / 1e6)


def test_a_fork_born_large_compacts_on_its_own_and_so_does_its_parent():
    ledger = sl.simulate(
        sl.Workload.teaching(parent_context="200k", subtasks=2),
        {"strategy": "fork", "compact_window": "150k"},
    )
    calls = ledger.requests[ledger.requests.purpose == "compaction"]
    assert sorted(calls.kind) == ["fork", "fork", "main"]
    assert (calls.cache_read_tokens == 199_997).all()


def test_rework_is_added_after_each_compaction():
    work = bare([{"add": 5000, "repeat": 22}], system=5000)
    ends = [sum(usage(work.assuming(rework_tokens=n), compact_window="100k")[-1]) for n in (0, 6000)]
    assert ends[1] - ends[0] == 6000


def test_the_whole_of_a_long_haiku_prompt_is_at_the_higher_price():
    below, above = (cost(bare([{"add": size}], model="haiku")) for size in (100_000, 100_001))
    assert above / below == pytest.approx(5, rel=1e-4)


def test_another_model_counts_the_same_text_with_its_own_tokenizer():
    work = bare([{"add": 10_000, "output": 1000}], model="sonnet-4-6")
    request = sl.simulate(work, sl.Policy(model="sonnet")).requests.iloc[0]
    assert (request.context_tokens, request.output_tokens) == (13_000, 1300)
    assert usage(work.assuming(tokenizer=0), model="sonnet") == [(0, 10_000)]


def test_a_model_switch_loses_the_cache_unless_the_policy_keeps_one_model():
    work = bare([{"add": 5000}, {**ASK, "model": "opus"}])
    assert usage(work)[1] == (0, 6000)
    assert usage(work, model="opus")[1] == (5000, 1000)


def test_who_follows_the_main_model():
    jobs = [{"role": "heir", "steps": [ASK]}, {"role": "pinned", "model": "haiku", "steps": [ASK]}]
    work = delegating([*jobs, {"role": "twin", "strategy": "fork", "steps": [ASK]}])

    def families(**policy):
        agents = sl.simulate(work, sl.Policy(**policy)).agents.set_index("role")
        return [agents.model[role].split("-")[1] for role in ("heir", "pinned", "twin")]

    assert families(model="opus") == ["opus", "haiku", "opus"]
    assert families(subagent_model="fable") == ["fable", "fable", "sonnet"]
    assert families(subagent_model={"Pinned": "inherit"}) == families(strategy="fork") == ["sonnet"] * 3


def test_a_fork_does_not_fork_and_a_child_of_inline_work_is_mains():
    inner = {"role": "inner", "steps": [ASK, ASK]}
    work = delegating({"role": "outer", "steps": [ASK, {**ASK, "subtasks": inner}, ASK]})
    assert sl.simulate(work, "fork").agents.kind.tolist() == ["main", "fork", "independent"]
    agents = sl.simulate(work, {"strategy": {"outer": "inline", "inner": "fork"}}).agents
    assert agents[["kind", "parent"]].to_numpy().tolist()[1:] == [["fork", "main"]]


def test_a_small_context_caps_the_window():
    work = bare([{"add": 10_000, "repeat": 40}], model="haiku-4-5")
    frame = sl.sweep(work, compact_window=[None, "200k", "1M"])
    assert frame.feasible.all()
    assert frame.cost_usd.nunique() == 1
    assert frame.compactions[0] == 2


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ({"model": "haiku-4-5", "compact_window": "off"}, "overflows the 200k context of claude-haiku-4-5"),
        ({"compact_window": "50k"}, "Compaction fires at 17k tokens, but leaves 24k"),
        ({"compact_window": "57k"}, "Compaction fires at 24k tokens, but leaves 24k"),
        ({"subagent_compact_window": "30k"}, "too small"),
        ({"model": "claude-3-haiku"}, "was retired on 2026-04-20"),
    ],
)
def test_an_infeasible_policy_has_a_reason_and_no_cost(policy, reason):
    work = bare([{"add": 10_000, "repeat": 40}], system=20_000)
    row = sl.sweep(work, [policy], ranges=True).iloc[0]
    assert not row.feasible
    assert reason in row.reason
    assert row.filter(like="_usd").isna().all()
    with pytest.raises(Infeasible, match=reason):
        sl.simulate(work, policy)
