import re
from dataclasses import replace

import anthropic
import pandas as pd
import pytest

import subagent_lab as sl
from subagent_lab.experiments import intervals
from tests.experiments.scripts import HIGH, LOW, MEDIUM, Noisy, Reader, single_task, split_task

PARTS = ["input_usd", "cache_write_usd", "cache_read_usd", "output_usd"]


@pytest.fixture(scope="module")
def three_ways():
    return sl.compare(split_task())


def test_each_arm_is_the_run_that_sl_run_makes(three_ways):
    assert list(three_ways.summary.index) == ["inline", "fork", "independent"]
    for label, arm in three_ways.summary.iterrows():
        ledger = sl.run(split_task(), label).ledger
        main = ledger.requests[ledger.requests["agent"] == "main"]
        assert arm["cost_usd"] == pytest.approx(ledger.cost_usd) == sum(arm[PARTS])
        assert arm["requests"] == len(ledger.requests)
        assert arm["peak_main_context_tokens"] == main["context_tokens"].max()
        assert arm["seconds"] == pytest.approx(ledger.sessions["seconds"].iloc[0])
    assert three_ways.ledger.cost_usd == pytest.approx(three_ways.runs["cost_usd"].sum())


def test_a_deterministic_arm_gets_no_interval():
    summary = sl.compare(split_task(), ["inline", "independent"], repeats=3).summary
    assert summary.filter(regex="_low|_high").isna().all().all()
    assert set(summary["interval"]) == {"none: deterministic"}
    assert summary.loc["independent", "distinguishable"]


def test_noisy_arms_get_paired_intervals():
    result = sl.compare(single_task(Noisy()), {"usual": MEDIUM, "long": HIGH}, repeats=5)
    usual, long = (result.runs.loc[result.runs["label"] == label, "cost_usd"] for label in ("usual", "long"))
    arm = result.summary.loc["long"]
    assert list(arm[["difference_usd", "difference_low_usd", "difference_high_usd"]]) == pytest.approx(
        intervals.difference_interval(long.to_numpy(), usual.to_numpy())
    )
    assert arm["difference_low_usd"] < 1000 * 10 / 1e6 < arm["difference_high_usd"]
    assert arm["interval"] == "95%, approximate"
    assert result.winner == "usual"


def test_arms_that_do_not_differ_are_not_distinguishable():
    result = sl.compare(single_task(Noisy()), [MEDIUM, MEDIUM], repeats=10)
    arm = result.summary.iloc[1]
    assert (result.winner, arm["distinguishable"], arm["interval"]) == (None, False, "95%")
    assert arm["repeats_to_tell"] > 10
    assert re.search(
        r"not distinguishable at 10 repeats.*About \d+ more runs .* would settle", result.verdict
    )


def test_one_noisy_run_each_decides_nothing():
    result = sl.compare(single_task(Noisy()), [MEDIUM, HIGH])
    assert result.winner is None
    assert "not distinguishable" in result.verdict


def test_a_cheap_arm_that_sometimes_fails_does_not_win():
    result = sl.compare(single_task(Noisy()), {"cheap": LOW, "sound": MEDIUM}, repeats=6)
    cheap = result.summary.loc["cheap"]
    assert 0 < cheap["successes"] < cheap["runs"] == 6
    assert cheap["cost_usd"] < result.summary.loc["sound", "cost_usd"]
    assert cheap["cost_per_success_usd"] == pytest.approx(cheap["cost_usd"] * 6 / cheap["successes"])
    assert result.winner is None
    assert "cheap failed the check" in result.verdict and "more runs" in result.verdict
    more = sl.compare(single_task(Noisy()), {"cheap": LOW, "sound": MEDIUM}, repeats=20)
    assert more.winner == "sound"
    assert "it succeeds more often than cheap" in more.verdict


def test_without_a_success_nothing_wins_and_cost_per_success_is_undefined():
    result = sl.compare(single_task(lambda request: "wrong"), [MEDIUM, HIGH], repeats=2)
    assert result.winner is None
    assert result.summary["cost_per_success_usd"].isna().all()
    assert (result.summary["cost_usd"] > 0).all()


def test_an_arm_that_ends_in_an_error_stays_in_and_does_not_win():
    def script(request):
        if request.effort == "high" and request.turn:
            raise RuntimeError("broken")
        return sl.Call("LS", path=".") if request.turn < 3 else "done"

    result = sl.compare(replace(single_task(script), check=None), {"broken": HIGH, "sound": MEDIUM})
    assert list(result.runs["status"]) == ["failed", "completed"]
    assert result.summary["cost_usd"].idxmin() == "broken"
    assert result.winner == "sound"
    assert result.summary["success_rate"].isna().all()


def test_an_arm_that_fails_at_once_does_not_keep_the_others_from_a_verdict():
    def script(request):
        return {"medium": "done"}[request.effort]

    result = sl.compare(single_task(script), {"broken": HIGH, "sound": MEDIUM})
    assert result.winner == "sound"
    assert "broken ended in an error" in result.verdict


def test_an_arm_that_its_budget_stopped_does_not_win():
    def script(request):
        if request.effort == "high":
            return sl.Call("Read", file_path="notes.txt")
        return sl.Reply("done", output_tokens=2000)

    task = split_task(notes=2000, script=script, subtasks=())
    result = sl.compare(task, {"greedy": HIGH, "sound": MEDIUM}, run_budget_usd=0.05)
    assert list(result.runs["status"]) == ["budget", "completed"]
    assert result.summary["cost_usd"].idxmin() == "greedy"
    assert (result.winner, result.remaining) == (None, 0)


def test_an_unpriced_arm_is_not_cheap():
    policies = {"known": MEDIUM, "other": sl.Policy("inline", model="local-model")}
    result = sl.compare(single_task(lambda request: "done"), policies, budget_tokens="1M")
    assert result.summary["cost_usd"].isna().tolist() == [False, True]
    assert result.winner is None
    assert "unpriced" in repr(result)


def test_each_run_gets_a_fresh_workspace(tmp_path):
    def script(request):
        if not request.turn:
            return sl.Call("Edit", file_path="a.txt", old_string="old", new_string="new")
        return "wrong" if request.results[-1].is_error else "done"

    (tmp_path / "a.txt").write_text("old")
    task = replace(single_task(script), workspace=tmp_path, copy=False, allow=["Edit"])
    free = {"models": {"sonnet": {"input": 0, "output": 0, "read": 0}}}  # no budget holds such a model back
    result = sl.compare(task, [MEDIUM], repeats=3, prices=free)
    assert result.runs["success"].all()
    assert (tmp_path / "a.txt").read_text() == "old"


def test_the_seed_shuffles_arms_within_each_round():
    def order(seed):
        policies = dict.fromkeys("abc", MEDIUM)
        runs = sl.compare(single_task(Noisy()), policies, repeats=3, seed=seed).runs.sort_values("order")
        assert runs["repeat"].is_monotonic_increasing
        return list(runs["label"])

    assert order(1) == order(1) != order(2)


@pytest.mark.parametrize("share_cache", [False, True])
@pytest.mark.parametrize("one_provider", [False, True])
def test_runs_warm_each_others_cache_only_when_asked(share_cache, one_provider):
    client = sl.Emulator(Reader()).client() if one_provider else None
    for _ in range(2):
        result = sl.compare(split_task(), ["inline", "fork"], client=client, share_cache=share_cache)
        mains = result.ledger.agents.query("kind == 'main'")
        assert (
            (mains["first_cached_share"].max() > 0.9)
            if share_cache
            else not mains["first_cached_share"].any()
        )


def test_several_tasks_weigh_the_same():
    result = sl.compare([split_task(), split_task(notes=50)], ["inline", "fork"])
    assert result.tasks == ["split", "split (2)"]
    means = result.by_task["cost_usd"].groupby("label", sort=False).mean()
    pd.testing.assert_series_equal(result.summary["cost_usd"], means)


@pytest.mark.parametrize(("lines", "direction"), [(100, "more"), (1000, "less")])
def test_the_stated_rereading_is_where_the_winner_changes(lines, direction):
    def compared(reread):
        task = split_task(notes=1900, script=Reader(lines=round(reread), turns=12))
        return sl.compare(task, ["fork", "independent"])

    percent = int(re.search(rf"about (\d+)% {direction} rereading", compared(lines).rereading)[1])
    turning_point = lines * (1 + percent / 100 * (1 if direction == "more" else -1))
    assert compared(turning_point * 0.9).summary["cost_usd"].idxmin() == "independent"
    assert compared(turning_point * 1.1).summary["cost_usd"].idxmin() == "fork"


def test_it_says_when_no_rereading_would_change_the_winner(three_ways):
    without = sl.compare(split_task(script=Reader(lines=0)))
    assert f"{three_ways.winner} would win even with no rereading" in three_ways.rereading
    assert without.winner == three_ways.winner
    assert "reread nothing" in without.rereading


def test_rereading_ends_at_what_the_main_agent_saw_and_another_model_is_named():
    arms = {"fork": "fork", "cheap": sl.Policy("independent", subagent_model="haiku")}
    result = sl.compare(split_task(script=Reader(lines=10, turns=12)), arms)
    assert "cheap would win even if each reread all" in result.rereading
    assert sl.compare(split_task(script=Reader(turns=12)), arms).winner == "cheap"
    assert "cheap ran on claude-haiku" in repr(result)


def test_what_is_shown_says_it_is_emulated_and_keeps_names_as_text():
    files = {**split_task().workspace, ".env": "TOKEN=1"}
    result = sl.compare(
        split_task(workspace=files, name="<i>x</i>"), {"<script>": "inline", "a" * 70: "fork"}
    )
    text, page = repr(result), result._repr_html_()
    assert max(map(len, text.splitlines())) <= 100
    for shown in (" ".join(text.split()), page):
        assert "emulated" in shown and Reader.assumes in shown and "leaves out .env" in shown
    assert "<script>" not in page and "<i>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policies": ["fork", "frok"]}, "Unknown strategy 'frok'"),
        ({"policies": ["fork", sl.Policy(model="sonet")]}, "Unknown model 'sonet'"),
        ({"policies": ["fork", sl.Policy(compact_window="20k")]}, "too small"),
        ({"policies": []}, "at least one policy"),
        ({"repeats": 0}, "from 1 up"),
        ({"repeats": 2.5}, "whole number"),
        ({"repeats": 10**6}, "limit of 100,000"),
        ({"budget_usd": float("nan")}, "dollars from 0 up"),
        ({"baseline": "froks"}, "Unknown baseline"),
        ({"repeets": 2}, "Did you mean 'repeats'"),
        ({"executor": 2}, "must be a concurrent.futures.Executor"),
        ({"client": anthropic.Anthropic(api_key="x")}, "async client"),
    ],
)
def test_a_mistake_is_raised_before_any_request(arguments, message):
    emulator = sl.Emulator(Reader())
    with pytest.raises(sl.LabError, match=message):
        sl.compare(split_task(), **{"client": emulator} | arguments)
    assert not emulator.billed


def test_a_task_without_a_script_says_how_to_go_live():
    with pytest.raises(sl.LabError, match="--live"):
        sl.compare(sl.Task("Do it"))


@pytest.mark.parametrize(
    "policy", [sl.Policy("fork", keep_alive=True), {"strategy": "fork", "keep_alive": True}]
)
def test_an_arm_may_be_named_after_a_field_of_a_policy(policy):
    arms = sl.Experiment("one-liner", {"now": "fork", "keep alive": policy}).policies
    assert arms == {"now": sl.Policy("fork"), "keep alive": sl.Policy("fork", keep_alive=True)}
    one = sl.Experiment("one-liner", {"subagent_model": {"Explore": "haiku"}}).policies
    assert list(one.values()) == [sl.Policy(subagent_model={"Explore": "haiku"})]


def test_tasks_that_each_share_a_cache_have_their_own_message_ids():
    twins = [sl.Task("Look.", script="reader", name=name) for name in "ab"]
    assert sl.compare(twins, ["inline"], share_cache=True).ledger.requests["message_id"].is_unique


def test_it_says_when_no_run_reached_the_windows_that_it_compares(three_ways):
    windows = [sl.Policy(compact_window=window) for window in ("100k", "200k")]
    assert "No run compacted" in str(sl.compare("one-liner", windows))
    assert "No run compacted" not in str(three_ways)
    reached = sl.compare("log-triage", [sl.Policy("inline", compact_window=size) for size in ("50k", "200k")])
    assert reached.runs["compactions"].any() and "No run compacted" not in str(reached)


def test_the_savings_that_a_verdict_names_outweigh_the_extra_cost_that_it_names():
    windows = [sl.Policy("inline", compact_window=size) for size in ("100k", "200k")]
    verdict = sl.compare("log-triage", windows).verdict
    less, more = (list(map(float, re.findall(rf"\$([\d.]+) {way} on", verdict))) for way in ("less", "more"))
    assert max(less) < sum(more) < sum(less)
