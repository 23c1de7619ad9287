import datetime as dt
import json
import pickle
import shlex

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from tests.advice.histories import fields, in_claude_code, job, long_sessions, total, why_not, words


@pytest.fixture(scope="module")
def advice(history):
    return sl.advise(history)


def check_figures(work, advice):
    """Each figure is what the simulator gives for that row's policy."""
    present = total(work, advice.present_policy)
    block = present - total(work, advice.combined_policy)
    assert advice.baseline_usd == pytest.approx(total(work), rel=1e-4)
    assert advice.loc[advice["combined"], "added_usd"].sum() == pytest.approx(block, rel=1e-3)
    for row in advice[~advice["change"].str.startswith("Delegate")].itertuples():
        assert row.added_low_usd <= row.added_usd <= row.added_high_usd
        assert row.changes_model or row.added_low_usd > 0
        alone = advice.present_policy.replace(**row.policy.to_dict())
        assert row.saving_usd == pytest.approx(present - total(work, alone), rel=1e-3)


def test_one_block_that_keeps_the_models_comes_first_and_its_parts_add_up(history, advice):
    check_figures(history, advice)
    assert advice["combined"].tolist()[:2] == [True, True]
    assert advice["changes_model"].is_monotonic_increasing and advice["changes_model"].any()
    assert advice.combined_policy.model is advice.combined_policy.subagent_model is None
    said = words(advice)
    block = " ".join(json.dumps(advice.settings, indent=2).split())
    assert said.count(block) == 1 and said.index(block) < said.index("experiments to run")
    settings = sl.Project.load(None, settings=advice.settings).settings
    assert (settings.compact_window, settings.cache_ttl) == (advice.combined_policy.compact_window, "1h")


def test_dollars_a_month_are_for_30_days_of_the_work(history, advice):
    days = history.requests["time"].dt.date
    months = ((days.max() - days.min()).days + 1) / 30
    advice = sl.advise(history, tz="UTC", keep_models=True)
    assert advice["monthly_usd"].tolist() == pytest.approx((advice["added_usd"] / months).tolist())
    assert f"${advice['together_usd'].max() / months:,.2f} a month" in advice.verdict


def test_one_old_session_does_not_thin_out_the_monthly_figures():
    days = [f"2026-11-{day:02}" for day in range(1, 30, 2)]
    assert sl.advise(long_sessions(days), tz="UTC").months == 29 / 30
    assert sl.advise(long_sessions(["2025-01-01", *days]), tz="UTC").months == 698 / 30  # it holds 6%
    stray = long_sessions(["2025-01-01"], steps=2)
    assert sl.advise(sl.Ledger.concat([stray, long_sessions(days)]), tz="UTC").months == 29 / 30


def test_a_few_days_get_no_monthly_figure_and_a_warning():
    advice = sl.advise(long_sessions(["2026-11-01", "2026-11-03"]), tz="UTC")
    assert advice["monthly_usd"].isna().all() and len(advice)
    assert "2 sessions over 3 days, which is little to judge by" in words(advice)
    assert "a month" not in advice.verdict


@pytest.mark.parametrize("options", [{"days": "all"}, {"keep_models": True}, {"top": 3}])
def test_options_leave_things_out_and_do_not_change_the_message(history, advice, options):
    other = sl.advise(history, **options)
    assert (other.headline, other.verdict, other.settings) == (
        advice.headline,
        advice.verdict,
        advice.settings,
    )
    pd.testing.assert_frame_equal(other.to_frame(), advice.to_frame().head(len(other)))
    assert len(other) == options.get("top", len(other))
    assert other["changes_model"].any() != ("keep_models" in options)


@settings(max_examples=5)
@given(st.integers(0, 1_000))
def test_what_keeps_the_models_wins_at_each_end_of_each_assumption(seed):
    work = sl.Workload.sample(seed, sessions=4, model="opus")
    advice = sl.advise(work, keep_models=True)
    check_figures(work, advice)
    for name, ends in work.assumptions.ends.items():
        for end in ends if len(advice) else ():
            rows = sl.sweep(work, list(advice["policy"]), assumptions=work.assumptions.at(name, end))
            assert (rows["saving_usd"] > 0).all()


def as_configured(row, roles, folder):
    """The policy that comes of a line, as the readers of Claude Code's files see it."""
    main = "the-main-model"
    agents = []
    for role in roles:
        if role not in ("Explore", "Plan", "general-purpose", "fork"):
            line = (
                row.line if "frontmatter" in row.where and role in row.where.replace(",", "").split() else ""
            )
            (path := folder / f"{role}.md").write_text(
                f"---\nname: {role}\ndescription: d\n{line}\n---\nWork."
            )
            agents.append(sl.read_agent(path))
    given = json.loads(row.line) if row.where.endswith("settings.json") else None
    project = sl.Project.load(None, agents=agents, settings=given)
    assert not project.problems
    models = {
        role: project.subagent_model(
            project.agent(role), kind="independent", main_model=main, policy=sl.Policy()
        ).model
        for role in roles
        if role != "fork"
    }
    windows = {agent.compact_window for agent in agents} - {None}
    return sl.Policy(
        model=project.main_model(sl.Policy()).model if "model" in (given or {}) else None,
        subagent_model={role: model for role, model in models.items() if model != main} or None,
        compact_window=project.settings.compact_window,
        subagent_compact_window=windows.pop() if windows else None,
        cache_ttl=project.settings.cache_ttl,
        subagent_cache_ttl=project.settings.subagent_cache_ttl,
    )


def test_each_line_read_back_gives_the_policy_that_was_simulated(history, tmp_path):
    ledgers = [
        history,
        in_claude_code(job("log-reader", 100, 3_000), job("Explore", 50, model="haiku")),
        in_claude_code(job("general-purpose"), job("Explore", cache_ttl="1h"), later=10, pause=600),
    ]
    seen = set()
    for ledger in ledgers:
        advice = sl.advise(ledger, assumptions={"steps": 1})
        for row in advice[advice["where"].str.contains("settings.json|frontmatter")].itertuples():
            policy = as_configured(row, sl.Workload.of(ledger).roles, tmp_path)
            assert total(ledger, policy) == pytest.approx(total(ledger, row.policy)), row.line
            seen |= {(name, "frontmatter" in row.where) for name in row.policy.to_dict()}
    assert {name for name, _ in seen} >= {"model", "subagent_model", "compact_window", "cache_ttl"}
    assert ("subagent_model", True) in seen


def test_claude_code_gets_no_keep_alive_and_no_window_that_it_would_ignore():
    tried = sl.advise(in_claude_code(job("dev"), pause=400)).considered["policy"]
    assert not any(policy.keep_alive for policy in tried)
    windows = {policy.compact_window or policy.subagent_compact_window for policy in tried} - {None}
    assert (min(windows), max(windows)) == (100_000, 1_000_000)
    assert max(policy.subagent_compact_window or 0 for policy in tried) == 400_000


def test_work_in_the_lab_gets_a_policy_to_paste():
    advice = sl.advise(sl.datasets.workload("coffee-breaks"))
    assert sl.Policy(keep_alive=True) in advice.considered["policy"].tolist()
    assert [eval(line, {"Policy": sl.Policy}) for line in advice["line"]] == list(advice["policy"])


@pytest.mark.parametrize("role", ["Explore", "plugin:reader", "unknown", "a\nb: c"])
def test_an_agent_without_a_file_gets_no_frontmatter(role):
    advice = sl.advise(in_claude_code(job(role, 100, 3_000), job("dev", 2)))
    assert not advice["where"].str.contains(role, regex=False).any()
    assert "subagent_compact_window" not in fields(advice)
    assert "compact_window" in fields(advice)
    assert not advice["line"].str.contains("\n").any()


def test_a_model_chosen_by_the_call_is_not_advised_away_in_frontmatter():
    plain = in_claude_code(job("dev"), job("Explore", model="haiku"))
    facts = {name: plain.facts(name) for name in ("requests", "agents", "sessions")}
    facts["agents"].loc[facts["agents"]["role"] == "dev", "model_asked"] = "opus"
    assert sl.advise(plain)["where"].str.contains("named dev").any()
    assert not sl.advise(sl.Ledger(facts))["line"].str.startswith("model:").any()


@pytest.mark.parametrize("reviewer", ["code-reviewer", "hawkeye", "kit:review:security", "Auditor"])
def test_a_reviewer_is_never_forked_or_inlined(reviewer):
    def strategies(role):
        ledger = in_claude_code(job(role, 2), parent=5_000)
        return [policy.strategy for policy in sl.advise(ledger)["policy"] if policy.strategy]

    assert strategies("helper") == [{"helper": "inline"}]
    assert strategies(reviewer) == []


@pytest.mark.parametrize(("role", "strategy"), [("fork", "fork"), ("general-purpose", "inline")])
def test_work_on_its_parents_model_gets_a_cheaper_one_only_as_an_independent_agent(role, strategy):
    steps = [{"add": 60_000, "subtasks": job(role, 30, strategy=strategy)}, {"add": 1_000}]
    work = sl.Workload.written({"client": "claude-code", "model": "opus", "steps": steps})
    advice = sl.advise(work)
    check_figures(work, advice)
    moved = sl.Policy({role: "independent"}, subagent_model={role: "claude-sonnet-5-6"})
    assert [policy for policy in advice.considered["policy"] if policy.subagent_model] == [moved]
    [row] = advice[advice["policy"] == moved].itertuples()
    assert row.line.endswith('a fresh general-purpose agent with model "sonnet" instead.')
    assert "Quality is untested" in row.caveat
    assert "--subagent-model claude-opus-5-6 --subagent-model claude-sonnet-5-6" in row.test_command
    assert moved not in list(sl.advise(work, keep_models=True).considered["policy"])


def test_a_change_of_model_is_an_experiment_with_its_range_and_break_even(history, advice):
    row = advice[advice["policy"] == sl.Policy(model="claude-sonnet-5-6")].iloc[0]
    both = advice.combined_policy.replace(model="claude-sonnet-5-6")
    [swept] = sl.sweep(history, [both], baseline=advice.combined_policy, ranges=True).itertuples()
    assert (row["kind"], row["combined"]) == ("experiment", False)
    assert row["added_low_usd"] == pytest.approx(swept.saving_low_usd) and swept.saving_low_usd < 0
    assert f"pays unless it takes {swept.break_even_steps:.1f} times the requests" in words(advice)
    assert "Quality is untested" in row["caveat"]
    assert (advice["test_command"] != "").equals(advice["changes_model"])


def test_the_requests_that_a_model_moves_include_the_subagents_that_follow_it():
    advice = sl.advise(in_claude_code(job("dev", 10)))
    [evidence] = advice.loc[advice["policy"] == sl.Policy(model="claude-sonnet-5-6"), "evidence"]
    assert evidence.startswith("It moves 17 requests: 6 of the main agent, and 11 of subagents that follow")


def test_a_real_history_is_tested_on_a_task_from_one_of_its_sessions(real, shared_data, cli, tmp_path):
    row = next(sl.advise(real, paths=[str(shared_data / "transcripts")]).query("changes_model").itertuples())
    write, compare = (shlex.split(command)[1:] for command in (row.task_command, row.test_command))
    assert cli(*write, cwd=tmp_path).returncode == 0
    assert (tmp_path / compare[1]).is_file()
    first_prompt_usd = real.prompts.query("session == @write[1] and prompt == 1")["cost_usd"].item()
    each, whole = (float(compare[compare.index(name) + 1]) for name in ("--run-budget-usd", "--budget-usd"))
    assert each >= 3 * first_prompt_usd and whole == 20 * each


def test_work_without_logs_is_tested_on_a_bundled_task_with_a_budget_that_fits(advice, cli):
    command = advice["test_command"].iloc[-1]
    assert "--runner claude-code" in command and not advice["task_command"].any()
    offline = shlex.split(command.replace("--runner claude-code", "").replace("--live", "--estimate --json"))
    arms = pd.DataFrame(json.loads(cli(*offline[1:]).stdout))
    assert len(arms) == 2 and not arms["cut_short"].any()
    assert 3 * arms["cost_usd"].sum() < float(offline[offline.index("--budget-usd") + 1])


def test_the_main_agent_is_not_sent_to_the_smallest_model():
    assert not any(policy.model for policy in sl.advise(in_claude_code(model="sonnet")).considered["policy"])


def test_a_model_that_needs_data_retention_gives_way_to_its_equal_that_does_not():
    advice = sl.advise(in_claude_code(model="claude-opus-4-8"), settings={"model": "claude-opus-4-8"})
    assert sl.Policy(model="claude-opus-5-5") in advice.considered["policy"].tolist()
    assert "claude-opus-5-6" not in repr(advice) + advice.considered.to_csv()


def test_a_retired_model_is_never_named_even_at_old_prices():
    old = "claude-sonnet-4-5-20250929"
    prices = {"aliases": {"haiku": "claude-3-5-haiku-20241022"}}
    advice = sl.advise(in_claude_code(job("dev"), model=old), prices=prices, prices_on="2026-01-01")
    said = repr(advice) + advice.to_csv() + advice.considered.to_csv()
    assert "is on retired models" in words(advice)
    assert old not in said
    assert "claude-3-5-haiku" not in said


def test_a_window_that_wins_only_in_part_of_the_range_is_not_advised():
    work = sl.datasets.workload("long-session")
    sure, unsure = (
        sl.advise(work, assumptions={"rework_tokens": 0, "kept_tokens": (0, 0, most)}) for most in (0, "45k")
    )
    window = sure["policy"][0].compact_window
    assert why_not(unsure, compact_window=window).startswith("it loses in part of the range")
    assert unsure["policy"][0].compact_window > window


def test_where_nothing_helps_it_says_so():
    advice = sl.advise(in_claude_code(model="sonnet"))
    assert advice.empty
    assert "saving_usd" in advice
    assert advice.verdict.startswith("Nothing is worth changing")
    assert "Nothing is worth changing" in repr(advice) and "verify" not in repr(advice)
    assert advice.combined_policy == sl.Policy()


def test_the_whole_history_counts_unless_asked(real):
    advice = sl.advise(real, tz="UTC", keep_models=True)
    check_figures(real, advice)
    assert f"is ${real.bill.total_usd:,.2f}: $531.26 logged" in advice.headline
    assert advice.baseline_usd == pytest.approx(real.cost_usd + real.unlogged_usd, rel=0.005)
    assert advice.settings == {"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "150000"}}
    last = real.requests["time"].max().date()
    recent = sl.advise(real, days=30, tz="UTC", keep_models=True)
    assert f"from {last - dt.timedelta(29)} to {last}" in recent.headline
    assert recent.recorded_usd == real.select(since=last - dt.timedelta(29), tz="UTC").cost_usd
    assert "These dates hold 1% of the history's cost" in recent.headline
    february = sl.advise(real, since="2026-02-01", until="2026-02-28", tz="UTC", keep_models=True)
    assert february.recorded_usd == pytest.approx(240.36, abs=0.01)


def test_the_starting_context_is_priced_by_the_thousand_tokens():
    advice = sl.advise(in_claude_code(model="sonnet", later=99))
    # One write at $2.50 a million, and 99 reads at $0.10.
    assert advice.trim_opening_usd == pytest.approx(0.0025 + 99 * 0.0001)
    assert "starts with 80k tokens" in words(advice)


def test_long_breaks_in_a_large_context_get_the_advice_to_compact_first():
    steps = [{}, {"add": 50_000}, {"add": 100, "repeat": 8, "pause": 7_200}]
    ledger = sl.simulate(sl.Workload.written({"client": "claude-code", "system": 5_000, "steps": steps}))
    advice = sl.advise(ledger, keep_models=True)
    [row] = advice[advice["kind"] == "habit"].itertuples()
    assert (row.line, row.policy, row.combined) == ("/compact", sl.Policy(compact_before_break=3_600), False)


def test_stretches_of_reading_are_priced_as_delegation_prices_them(real):
    considered = sl.advise(real, keep_models=True, settings={"subagentPromptCacheTtl": "1h"}).considered
    [saving] = considered.loc[considered["change"].str.startswith("Delegate"), "saving_usd"]
    work = sl.Workload.from_ledger(real, stretches=True)
    assert saving == pytest.approx(
        sl.sweep(work, [{"strategy": {"read-only-stretch": "independent"}}]).saving_usd[0]
    )


def test_the_sessions_window_is_not_said_to_lift_an_agents_own(shared_data):
    advice = sl.advise(sl.load(shared_data / "client-scenarios" / "subagent-compaction"), keep_models=True)
    assert "compact_window" not in fields(advice)
    assert advice["line"][0] == "autoCompactWindow: 400000"
    assert "log-analyzer" in advice["where"][0]


def test_advice_is_a_frame_that_shows_names_as_text():
    advice = sl.advise(in_claude_code(job("dev"), job("Explore")))
    assert isinstance(advice, pd.DataFrame)
    assert type(advice.head(1)) is pd.DataFrame
    assert repr(pickle.loads(pickle.dumps(advice))) == repr(advice)
    advice.headline = "<script>"
    assert "&lt;script&gt;" in advice._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": 0}, "days must be"),
        ({"days": "a month"}, "days must be"),
        ({"top": 0}, "top must be"),
        ({"since": "2030-01-01"}, "No request falls on these dates"),
    ],
)
def test_bad_options_are_named(history, options, message):
    with pytest.raises(sl.LabError, match=message):
        sl.advise(history, **options)


def test_work_without_a_cost_gets_an_error():
    with pytest.raises(sl.LabError, match="no request"):
        sl.advise(sl.Ledger())
    row = {"session": "s", "agent": "main", "time": "2026-01-01", "model": "own", "input_tokens": 10}
    with pytest.raises(sl.LabError, match="without a price"):
        sl.advise(sl.Ledger({"requests": [row, row | {"time": "2026-01-02"}]}))


def test_the_command_prints_the_same_advice(history, cli, tmp_path):
    history.save(tmp_path / "saved.parquet")
    expected = sl.advise(history.select(project="storefront"), top=2)
    arguments = "advise", tmp_path / "saved.parquet", "--project", "storefront", "--top", "2"
    rows = json.loads(cli(*arguments, "--json").stdout)
    assert [row["saving_usd"] for row in rows] == pytest.approx(list(expected["saving_usd"]))
    assert [sl.Policy.of(row["policy"]) for row in rows] == list(expected["policy"])
    assert cli(*arguments).stdout == repr(expected) + "\n"
    assert expected["where"][0] == "the project's .claude/settings.json"


def test_a_saving_of_under_a_dollar_in_months_of_work_is_not_mentioned(shared_data):
    advice = sl.advise(sl.load(shared_data / "clients" / "opencode"))
    assert "Nothing is worth changing" in words(advice) and "Not advised" not in words(advice)


def test_advice_to_cache_says_that_the_work_did_not_cache():
    uncached = sl.run("review", sl.Policy("inline", cache_ttl="off")).ledger
    count = len(uncached.requests)
    assert f"{count} of {count} requests did not use the cache at all" in words(sl.advise(uncached))
