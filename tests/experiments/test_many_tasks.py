"""The usual design of a study: many tasks, run once or a few times."""

import random
from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

import subagent_lab as sl
from tests.experiments.scripts import HIGH, MEDIUM, Noisy, single_task, split_task

ARMS = {"usual": MEDIUM, "long": HIGH}


def tasks(count, *, longer=1, success=1.0, seed=0):
    """Each task has a size and each arm its own luck with it, which repeats do not change."""

    def task(number):
        def script(request):
            size = random.Random(f"{seed} {number}").lognormvariate(0, 0.4)
            luck = random.Random(f"{seed} {number} {request.effort}")
            tokens = 700 * size * luck.lognormvariate(0, 0.2) * (longer if request.effort == "high" else 1)
            return sl.Reply("done" if luck.random() < success else "wrong", output_tokens=round(tokens))

        return single_task(script, f"task {number}")

    return [task(number) for number in range(count)]


@pytest.fixture(scope="module")
def study():
    return sl.compare(tasks(12, longer=2), ARMS)


def test_tasks_run_once_get_intervals_paired_by_task(study):
    costs = study.runs.pivot(index="task", columns="label", values="cost_usd")
    arm, paired = (
        study.summary.loc["long"],
        stats.ttest_rel(costs["long"], costs["usual"]).confidence_interval(),
    )
    assert arm["difference_low_usd"] == pytest.approx(paired.low, rel=0.02)
    assert arm["difference_high_usd"] >= paired.high
    assert arm.filter(regex="(cost|success).*_(low|high)").notna().all()
    assert (study.winner, arm["interval"], arm["distinguishable"]) == ("usual", "95%", True)


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_winner_and_the_verdict_says_what_would_settle_it(seed):
    result = sl.compare(tasks(12, success=0.8, seed=seed), ARMS)
    assert result.winner is None
    assert "not distinguishable at 12 tasks" in result.verdict and "would settle" in result.verdict


def test_repeats_do_not_pass_for_more_tasks():
    once, often = (sl.compare(tasks(4), ARMS, repeats=repeats) for repeats in (1, 4))
    columns = ["difference_low_usd", "difference_high_usd", "tasks_to_tell"]
    pd.testing.assert_frame_equal(once.summary[columns], often.summary[columns], rtol=0.01)
    assert often.winner is None


def test_the_table_has_the_same_cells_in_every_format(study):
    frame = study.table()
    assert list(frame.columns) == ["Runs", "Success", "Cost", "Cost per success", "Difference in cost"]
    assert frame.loc["usual", "Success"] == "100% (76% to 100%)"
    assert frame.loc["long", "Cost"].startswith(f"${study.summary.loc['long', 'cost_usd']:.4f} ($")
    for text in (study.table("markdown"), study.table("LaTeX")):
        plain = text.replace("\\", "")
        assert all(cell in plain for cell in frame.to_numpy().ravel())
        assert "Emulated means of a run, over 12 tasks" in plain
    with pytest.raises(sl.LabError, match="Did you mean 'latex'"):
        study.table("tex")


def test_a_label_stays_text_in_the_table():
    result = sl.compare(single_task(Noisy()), {r"[a|b] & \input{x}_50%": MEDIUM})
    assert r"{[}a\textbar{}b] \& \textbackslash{}input\{x\}\_50\% & 1 &" in result.table("latex")
    assert r"\[a\|b\]" in result.table("markdown")
    names = ['a--b "c" `d`', "x\n\x00y"]
    latex = sl.compare(single_task(Noisy()), dict.fromkeys(names, MEDIUM)).table("latex")
    assert r'a-{}-b \texttt{"}c\texttt{"} \textasciigrave{}d' in latex and "\nx y & 1 &" in latex


def test_a_saving_has_a_minus_sign_in_latex():
    assert r"& $-$\$0.0" in sl.compare(single_task(Noisy()), [HIGH, MEDIUM]).table("latex")


def test_the_estimate_says_what_the_budget_can_detect():
    def estimate(repeats, budget):
        task = single_task(Noisy(spread=0))
        return sl.Experiment(task, ARMS, repeats=repeats, budget_usd=budget, run_budget_usd=0.5).estimate()

    one, few, many = estimate(1, 9), estimate(10, 9), estimate(100, 9)
    assert "unlikely to detect any difference" in one.headline
    assert f"can detect a saving of about {few.detectable_share:.0%} or more, assuming" in few.headline
    assert few.detectable_share > many.detectable_share > 0
    with pytest.raises(sl.LabError, match=r"pays for only about \d+ of the runs.*can detect a saving"):
        estimate(100, 0.6)


def test_a_cheap_arm_that_fails_more_is_not_said_to_be_a_few_runs_from_winning():
    def task(number):
        def script(request):
            is_long = request.effort == "high"
            answer = "done" if is_long or number > 2 else "wrong"
            return sl.Reply(answer, output_tokens=(4000 if is_long else 500) + number)

        return single_task(script, f"task {number}")

    verdict = sl.compare([task(number) for number in range(12)], ARMS).verdict
    assert "not distinguishable in success" in verdict and "(41 tasks in all)" in verdict


def test_without_a_budget_the_estimate_shows_what_one_is_needed():
    estimate = sl.Experiment(split_task(), repeats=2000).estimate()
    assert estimate.total_usd > 100 and "Raise budget_usd" in repr(estimate)


def test_recorded_work_is_sent_to_sweep(study):
    for recorded in (study.ledger, study.ledger.requests, study, [study.ledger]):
        with pytest.raises(sl.LabError, match=r"sl\.sweep\(ledger"):
            sl.compare(recorded)


def test_a_certain_difference_too_small_to_count_is_a_tie_and_asks_for_no_more_runs():
    def task(number):
        def script(request):
            extra = 5 + number % 3 if request.effort == "high" else 0
            return sl.Reply("done", output_tokens=5000 + 100 * number + extra)

        return single_task(script, f"task {number}")

    result = sl.compare([task(number) for number in range(12)], ARMS)
    assert result.summary["difference_low_usd"]["long"] > 0 and result.winner is None
    assert result.verdict.startswith("usual and long tie at about $0.06") and "more run" not in result.verdict


def test_tasks_without_a_check_do_not_raise_the_success_rate(tmp_path):
    checked = [single_task(lambda request, said=said: said, said) for said in ("done", "wrong")]
    result = sl.compare([*checked, *(replace(task, check=None) for task in tasks(6))], ARMS)
    alone = sl.compare(checked, ARMS).summary
    columns = [name for name in alone if "success_" in name]
    pd.testing.assert_frame_equal(result.summary[columns], alone[columns])
    assert result.summary.loc["usual", ["runs", "checked_runs", "success_rate"]].tolist() == [8, 2, 0.5]
    for text in (result.verdict, result.table("markdown")):
        assert "No check judged 6 of the 8 tasks" in text
    sl.report(result, tmp_path / "report.md")
    assert "7 of 8 passed or had no check" in (tmp_path / "report.md").read_text("utf-8")
