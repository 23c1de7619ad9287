import pickle

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from subagent_lab.analysis.delegation import brief_delegation, delegation_headline, most_expensive, savings
from tests.simulation.bills import agent_requests, child, ledger, tool

FIGURES = ["saving_usd", "saving_low_usd", "saving_high_usd"]


def inline_less_recorded(source, strategy="inline", **terms):
    return sl.simulate(source, strategy=strategy, **terms).bill.total_usd - sl.simulate(source).bill.total_usd


def one_run(parent=100_000, steps=10, later=5, model="claude-sonnet-5-6", wait=0, **frames):
    """A parent hands out a job whose every step adds 2,000 tokens."""
    back = 20 + 10 * steps + wait
    after = {
        n + 1: {"time": pd.Timestamp("2026-12-01", tz="UTC") + pd.Timedelta(seconds=back + 10 * n)}
        for n in range(later)
    }
    main = agent_requests([parent, *(parent + 300 * (n + 1) for n in range(later))], changes=after)
    job = agent_requests([10_000 + 2_000 * n for n in range(steps)], agent="job-1", start=10, model=model)
    return ledger(main + job, agents=[child("job-1", "main:0", back - 1)], **frames)


def test_it_is_a_frame_with_a_row_for_each_run(real):
    found, agents = sl.delegation(real()), real().agents.query("kind != 'main'")
    assert isinstance(found, pd.DataFrame) and found["agent"].tolist() == agents["agent"].tolist()
    assert found["cost_usd"].sum() == pytest.approx(real().subagent_bill.bill.logged_usd)
    judged = found.dropna(subset="saving_usd")
    assert (judged["saving_low_usd"] <= judged["saving_usd"]).all()
    assert (judged["saving_usd"] <= judged["saving_high_usd"]).all()
    assert judged["inline_usd"].tolist() == pytest.approx(
        judged.eval("cost_usd + unlogged_usd + saving_usd").tolist()
    )
    spans_zero = (judged["saving_low_usd"] < 0) & (judged["saving_high_usd"] > 0)
    assert spans_zero.any() and set(judged.loc[spans_zero, "verdict"]) == {"cannot tell"}
    assert found["reason"].str.endswith(".").all()
    assert pickle.loads(pickle.dumps(found)).headline == found.headline == delegation_headline(real())


def test_totals_are_what_the_simulator_gives(real):
    found = sl.delegation(real())
    assert found.together["saving_usd"] == pytest.approx(inline_less_recorded(real()))
    for role in found.by_role.dropna(subset="saving_usd").head(4).itertuples():
        assert role.saving_usd == pytest.approx(inline_less_recorded(real(), {role.role: "inline"}))


def test_single_savings_need_not_add_up(ran):
    """Inline, each job also carries what the jobs before it read."""
    found = sl.delegation(ran("log-triage", "fork"))
    true = ran("log-triage", "inline").cost_usd - ran("log-triage", "fork").cost_usd
    assert found["saving_usd"].sum() < 0.2 * true
    assert found.together["saving_usd"] == pytest.approx(true, rel=0.01)


def test_a_run_among_others_is_judged_with_them_in_place(real):
    judged = sl.delegation(real()).dropna(subset="saving_usd")
    in_company = judged[judged.duplicated("session", keep=False)]
    alone_in_role = in_company.drop_duplicates(["session", "role"], keep=False)
    assert len(alone_in_role) >= 5
    for run in alone_in_role.head(5).itertuples():
        policy = sl.Policy(strategy={run.role: "inline"})
        changed, recorded = (sl.simulate(real(), one).select(session=run.session) for one in (policy, None))
        assert run.saving_usd == pytest.approx(changed.bill.total_usd - recorded.bill.total_usd)


def test_runs_whose_files_are_gone_are_counted_and_not_judged(real):
    found, (_, runs, in_sight) = sl.delegation(real()), real().subagent_bill
    hidden = found[~found["in_sight"]]
    assert len(hidden) == runs - in_sight == found.by_role["out_of_sight"].sum() > 0
    assert hidden["saving_usd"].isna().all() and f"no request of {len(hidden)} runs" in found.headline
    assert "unpriced" not in str(found)


@pytest.mark.parametrize("task", sl.datasets.TASKS)
@pytest.mark.parametrize("strategy", ["fork", "independent"])
def test_the_saving_agrees_with_really_running_inline(ran, task, strategy):
    inline, delegated = ran(task, "inline"), ran(task, strategy)
    true, together = inline.cost_usd - delegated.cost_usd, sl.delegation(delegated).together
    slack = 0.01 * inline.cost_usd
    assert together["saving_low_usd"] - slack <= true <= together["saving_high_usd"] + slack


@pytest.mark.parametrize(
    ("folder", "runs"),
    [
        ("client-scenarios/nested", 3),
        ("client-scenarios/nested-forks", 4),
        ("clients/opencode", 2),
        ("clients/codex", 2),
    ],
)
def test_nesting_forks_and_other_clients(real, folder, runs):
    found = sl.delegation(real(folder))
    assert found["saving_usd"].count() == runs
    assert found.together["saving_usd"] == pytest.approx(inline_less_recorded(real(folder)))


def test_a_loss_that_rests_on_when_the_parent_compacts_is_no_verdict(real):
    found = sl.delegation(real("clients/codex"))
    worst = found.loc[found["saving_usd"].idxmin()]
    assert worst["saving_usd"] < -worst["cost_usd"] and worst["verdict"] == "cannot tell"
    assert "put off its parent's compaction" in worst["reason"]
    assert "6 runs: It was given more work after its report" in str(found)
    assert f"with a saving of -${-worst['saving_usd']:.2f} (-$" in " ".join(str(found).split())


def test_a_saving_stands_beside_the_cost_of_the_runs_that_it_covers(real):
    found = sl.delegation(real("clients/codex"))
    judged = found.dropna(subset="saving_usd")
    role = found.by_role.set_index("role").loc["explorer"]
    assert role["judged_usd"] == pytest.approx(judged.eval("cost_usd + unlogged_usd").sum())
    assert role["judged_usd"] < 0.1 * role["cost_usd"]
    spent = real("clients/codex").subagent_bill[0].total_usd
    assert f"cost ${role['judged_usd']:.2f} of the ${spent:.2f} spent on subagents" in found.headline


def test_a_saving_that_comes_from_the_parents_cache_misses_says_so():
    sound = one_run(parent=12_000, steps=4, later=12)
    rows = sound.facts("requests")
    is_main = rows["agent"] == "main"
    rows.loc[is_main, "cache_write_5m_tokens"] += rows["cache_read_tokens"]
    rows.loc[is_main, "cache_read_tokens"] = 0
    missing, sound = sl.delegation(ledger(rows, agents=[child("job-1", "main:0", 59)])), sl.delegation(sound)
    without = missing.together["saving_without_misses_usd"]
    assert without == pytest.approx(sound.together["saving_usd"]) and missing["verdict"][0] == "saves"
    assert "comes from its parent's cache misses" in missing["reason"][0]
    assert "comes from the parents' cache misses" in missing.headline and "misses" not in str(sound)


def test_a_loss_larger_than_the_runs_cost_is_no_verdict_on_the_run(real):
    runs = sl.delegation(real()).query("inline_usd < -0.1").sort_values("inline_usd")
    assert set(runs["verdict"]) == {"cannot tell"}
    assert runs["reason"].iloc[0].startswith("It put off its parent's compaction")


def test_a_long_job_under_a_large_parent_saves_and_a_short_one_does_not():
    long, short = (sl.delegation(one_run(*sizes)).iloc[0] for sizes in ((150_000, 20), (12_000, 2)))
    assert (long["verdict"], short["verdict"]) == ("saves", "costs more")
    assert long["reason"].startswith("Its 20 requests started from 10k tokens instead of its parent's 150k")
    assert short["reason"].startswith("It needed its own starting context of 10k tokens")


def test_another_model_may_take_other_steps():
    work = one_run(model="claude-haiku-5-5")
    open_, same = (sl.delegation(work, assumptions=given).iloc[0] for given in (None, {"steps": 1}))
    assert open_["matters_most"] == "steps" and "cheaper than its parent's" in open_["reason"]
    assert open_["saving_low_usd"] < 0.8 * same["saving_low_usd"]
    assert same["saving_usd"] == pytest.approx(inline_less_recorded(work, assumptions={"steps": 1}))


def test_inline_work_from_another_model_leaves_its_parent_its_window(real):
    session = real().select(session="1284c080")  # it compacted twice at 200k, on a model that allows 1M
    assert len(sl.simulate(session, "inline").compactions) == len(session.compactions) == 2
    assert sl.delegation(session).together["saving_usd"] < 3


def test_a_compaction_that_inline_work_would_force_is_in_the_saving():
    work = one_run(parent=360_000, later=2)
    run = sl.delegation(work).iloc[0]
    assert len(sl.simulate(work, "inline").compactions) == 1
    assert run["saving_usd"] == pytest.approx(inline_less_recorded(work)) and "compaction" in run["reason"]


def test_a_model_without_a_price_is_not_judged():
    found = sl.delegation(one_run(model="local-llama"))
    assert found["verdict"].tolist() == ["not judged"] and "without a price" in found["reason"][0]
    assert found.headline.endswith("simulated for the 1 subagent run: 1 run cannot be replayed inline.")


@pytest.mark.parametrize("work", [sl.Ledger(), ledger(agent_requests([5_000, 6_000]))])
def test_work_without_subagents(work):
    found = sl.delegation(work)
    assert found.empty and found.not_delegated.empty and str(found).strip() == "No subagent ran."
    assert found["saving_usd"].sum() == 0


def test_a_long_read_only_stretch_should_have_been_delegated():
    prompts = [150_000 + 8_000 * min(n, 12) + 200 * n for n in range(80)]
    calls = [tool(f"main:{n}", "Grep" if 0 < n < 12 else "Bash", 7_900 - n) for n in range(79)]
    work = ledger(agent_requests(prompts), tools=calls)
    (stretch,) = sl.delegation(work).not_delegated.itertuples()
    assert (stretch.requests, stretch.verdict) == (11, "saves")
    assert stretch.saving_usd == pytest.approx(
        -inline_less_recorded(sl.Workload.from_ledger(work, stretches=True), "independent")
    )


def test_a_session_with_many_runs_is_judged_in_parts_with_the_same_result(monkeypatch):
    jobs = [
        {"subtasks": [{"steps": [{"add": 3_000, "seconds": 40, "repeat": 2 + n % 9}]}]} for n in range(40)
    ]
    work = sl.simulate(sl.Workload.written({"steps": [{"add": 60_000}, *jobs, {"add": 100}]}))
    in_parts = sl.delegation(work)
    monkeypatch.setattr(savings, "RUNS_AT_ONCE", 100)
    assert in_parts["saving_usd"].count() == 40
    pd.testing.assert_frame_equal(in_parts[FIGURES], sl.delegation(work)[FIGURES], rtol=0.01)


@settings(max_examples=15)
@given(st.integers(11_000, 300_000), st.integers(2, 30), st.integers(1, 20), st.sampled_from([0, 600]))
def test_an_only_run_saves_what_the_simulator_says(parent, steps, later, wait):
    work = one_run(parent, steps, later, wait=wait)
    found = sl.delegation(work)
    expected = pytest.approx(inline_less_recorded(work), abs=1e-9)
    assert (
        found["saving_usd"][0] == found.by_role["saving_usd"][0] == found.together["saving_usd"] == expected
    )


def test_names_stay_text_in_a_notebook():
    rows = one_run().facts("requests").replace({"role": {"job": "<script>"}})
    html = sl.delegation(ledger(rows, agents=[child("job-1", "main:0", 119)]))._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html


def test_a_brief_delegation_has_the_same_totals_and_most_expensive_runs(real):
    whole, brief = sl.delegation(real()), brief_delegation(real(), 8)
    assert (brief.headline, brief.together) == (whole.headline, whole.together)
    pd.testing.assert_frame_equal(brief.by_role, whole.by_role)
    pd.testing.assert_frame_equal(most_expensive(brief.to_frame(), 8), most_expensive(whole.to_frame(), 8))
    pd.testing.assert_series_equal(brief["saving_usd"], whole["saving_usd"])


def test_a_sweep_of_strategies_names_as_many_fixed_runs_as_are_not_judged(real, shared_data, cli):
    unjudged = sl.delegation(real("clients/codex"))["saving_usd"].isna().sum()
    done = cli("sweep", shared_data / "clients/codex", "--strategy", "inline", "--no-ranges")
    assert f"{unjudged} subagent runs keep their strategy" in done.stdout
