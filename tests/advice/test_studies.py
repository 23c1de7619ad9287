import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from subagent_lab.simulation import studies
from subagent_lab.simulation.assumptions import DEFAULTS
from subagent_lab.text.words import list_of

STRATEGIES = ["inline", "fork", "independent"]
teaching = sl.Workload.teaching


def test_side_by_side_holds_what_simulate_gives():
    work, policy = teaching(), sl.Policy(strategy="independent", model="opus", subagent_model="haiku")
    found = studies.side_by_side(work, policy)
    assert list(found.frame.index) == ["baseline", *STRATEGIES]
    assert found.policies["fork"] == sl.Policy(strategy="fork", model="opus")
    assert found.policies["independent"] == policy
    for label, arm in found.policies.items():
        assert found.frame["cost_usd"][label] == pytest.approx(sl.simulate(work, arm).cost_usd)
    assert found.recorded_usd is None


def test_the_sentence_says_when_the_winner_changes_within_the_range():
    found = studies.side_by_side(teaching())
    assert (found.winner, found.rivals[0]) == ("independent", "fork")
    assert found.verdict.startswith("independent may be cheapest")
    assert "the winner changes to fork" in found.verdict
    assert "rereads" in found.verdict
    most = teaching().assumptions.ranges["rereading"].high
    assert (
        studies.side_by_side(teaching(), assumptions={"rereading": most, "fork_brief": 0.3}).winner == "fork"
    )


def test_the_sentence_names_a_cheaper_model_where_that_beats_every_strategy():
    work = sl.datasets.workload("shared-context")
    cost = sl.simulate(work, sl.Policy("independent", subagent_model="haiku")).cost_usd
    assert (
        f"independent agents on claude-haiku-5-5 would cost ${cost:.4f}" in studies.side_by_side(work).verdict
    )
    for policy in ({"subagent_model": "sonnet"}, {"model": "haiku"}):
        assert "would cost" not in studies.side_by_side(work, policy).verdict


def test_overlapping_ranges_alone_do_not_unseat_a_winner():
    work = teaching(parent_context="250k", steps=20, later_steps=200)
    found = studies.side_by_side(
        work, {"compact_window": "300k"}, assumptions={"rework_tokens": (0, 0, "200k")}
    )
    assert found.frame["cost_high_usd"]["independent"] > found.frame["cost_low_usd"]["fork"]
    assert (found.winner, found.rivals) == ("independent", ())
    assert found.verdict.startswith("independent is cheapest")
    assert "no other is cheaper anywhere" in found.verdict


@pytest.mark.parametrize("study", [studies.side_by_side, studies.model_costs])
def test_without_ranges_no_winner_is_sure(study):
    work = teaching(parent_context="300k", steps=5)
    assert " is cheapest" in study(work).verdict
    assert " may be cheapest" in study(work, ranges=False).verdict


@settings(max_examples=10)
@given(st.integers(0, 1_000), st.sampled_from([studies.side_by_side, studies.model_costs]))
def test_what_is_called_cheapest_wins_at_each_end_of_every_assumption(seed, study):
    work = sl.Workload.sample(seed)
    winner, is_sure, _ = study(work).verdict.partition(" is cheapest")
    assume(is_sure)
    whole = work.assumptions.over(DEFAULTS)
    for name, ends in whole.ends.items():
        for end in ends:
            totals = study(work, ranges=False, assumptions=whole.at(name, end)).frame["total_usd"]
            assert totals[winner] <= 1.01 * totals.drop("baseline", errors="ignore").min()


def test_a_model_with_a_narrow_lead_on_real_work_is_not_called_cheapest(shared_data):
    found = studies.model_costs(sl.load(shared_data / "clients", client="codex"))
    assert found.frame["saving_low_usd"]["gpt-5.6-terra"] < 0
    assert found.verdict.startswith("gpt-5.6-terra may be cheapest")
    assert "the winner changes to unchanged" in found.verdict


def test_an_infeasible_strategy_is_named_and_never_wins():
    policy = sl.Policy(model="claude-haiku-4-5", compact_window="off")
    found = studies.side_by_side(teaching(parent_context="220k", steps=30), policy)
    assert found.winner == "independent"
    assert "inline and fork are infeasible" in found.verdict


def test_work_without_subtasks_has_no_winner_and_no_warning(recwarn):
    found = studies.side_by_side(teaching(subtasks=0), {"cache_ttl": "1h"})
    assert found.winner is None
    assert found.verdict.startswith("No subtask here could move")
    assert "the baseline is cheaper" in found.verdict
    assert not recwarn.list


def test_a_real_history_is_ranked_with_its_unlogged_spend(real):
    found = studies.side_by_side(real)
    assert found.recorded_usd == real.bill.total_usd
    assert f"${found.frame['total_usd'][found.winner]:,.2f}" in found.verdict
    assert "unlogged" in found.caption


def test_unpriced_requests_that_every_arm_shares_do_not_stop_the_ranking():
    prices = {"models": {"own-model": {"input": 1, "output": 5, "read": 0.1}}}
    sessions = [{"teaching": {}}, {"model": "own-model", "steps": {"add": 5_000}}]
    ledger = sl.simulate(sl.Workload.written(sessions, prices=prices)).priced(None)
    found = studies.side_by_side(ledger)
    assert found.winner in STRATEGIES
    assert "cheapest" in found.verdict
    assert "1 request without a price" in found.caption


def test_the_window_curve_marks_the_best_and_the_infeasible():
    work = sl.datasets.workload("long-session")
    found = studies.window_curve(work, windows=["1M", "40k", "100k", 200_000])
    assert list(found.frame.index) == [40_000, 100_000, 200_000, 1_000_000]
    assert list(found.frame["feasible"]) == [False, True, True, True]
    assert found.best == 100_000
    assert found.verdict.startswith("At the central assumptions, the cheapest window is 100k")
    saving = sl.simulate(work).cost_usd - sl.simulate(work, {"compact_window": "100k"}).cost_usd
    assert found.frame["saving_usd"][100_000] == pytest.approx(saving)


def test_where_the_best_window_can_lose_the_curve_names_one_that_cannot():
    assumed = {"kept_tokens": (0, 0, "30k"), "rework_tokens": 0}
    found = studies.window_curve(sl.datasets.workload("long-session"), assumptions=assumed)
    sure = found.frame[found.frame["saving_low_usd"] > 0]
    assert found.best not in sure.index
    assert f"; {sure['total_usd'].idxmin() // 1000}k saves at least" in found.verdict


def test_a_curve_is_set_against_the_same_policy_without_a_window():
    work = sl.datasets.workload("long-session")
    found = studies.window_curve(work, {"model": "opus", "compact_window": "100k"}, windows=["400k"])
    assert found.reference_usd == pytest.approx(sl.simulate(work, {"model": "opus"}).cost_usd)
    assert found.frame[["saving_low_usd", "saving_high_usd"]].abs().max().max() < 1e-9
    assert found.best is None
    assert found.verdict.startswith("At the central assumptions, none of these windows")
    assert "can save" not in found.verdict


def test_a_window_that_saves_only_in_part_of_the_range_is_named(shared_data):
    found = studies.window_curve(sl.load(shared_data / "transcripts"), windows=["100k"])
    row = found.frame.iloc[0]
    assert found.best is None and row["saving_usd"] < 0 < row["saving_high_usd"]
    assert f"100k can save ${row['saving_high_usd']:.2f} (what matters most is" in found.verdict


def test_a_claude_code_history_gets_only_windows_that_it_accepts(history):
    windows = studies.window_curve(history, ranges=False).frame.index
    assert (windows.min(), windows.max()) == (100_000, 1_000_000)


def test_model_costs_leave_out_a_retired_model():
    prices = {"aliases": {"old": "claude-sonnet-4-5-20250929"}}
    found = studies.model_costs(teaching(), of="subagent_model", prices=prices)
    assert list(found.frame.index) == ["unchanged", "fable", "opus", "sonnet", "haiku"]
    expected = sl.simulate(teaching(), {"subagent_model": "haiku"}).cost_usd
    assert found.frame["cost_usd"]["haiku"] == pytest.approx(expected)
    assert "untested" in found.verdict


@settings(max_examples=10)
@given(st.integers(0, 1_000))
def test_the_frontier_is_exactly_what_nothing_beats(seed):
    grid = {"strategy": STRATEGIES, "max_concurrency": [1, 3], "compact_window": ["40k", "100k", "400k"]}
    frame = studies.frontier(sl.sweep(sl.Workload.sample(seed), **grid)).frame
    points = list(zip(frame["total_usd"].round(9), frame["seconds"].round(3), strict=True))
    unbeaten = {
        one
        for one in points
        if not np.isnan(one[0]) and not any(o != one and o[0] <= one[0] and o[1] <= one[1] for o in points)
    }
    assert [one for one, on in zip(points, frame["on_frontier"], strict=True) if on] == sorted(unbeaten)


def test_each_point_of_the_map_is_that_teaching_workload():
    shape, policy = {"subtasks": 2, "model": "claude-haiku-4-5"}, {"cache_ttl": "1h"}
    found = studies.break_even_map(None, policy, points=(4, 3), **shape)
    for row in found.frame.to_dict("records"):
        work = teaching(parent_context=row["parent_context"], steps=row["steps"], **shape)
        rows = sl.sweep(work, policy, strategy=STRATEGIES)
        costs = rows["cost_usd"]
        assert [row[f"{name}_usd"] for name in STRATEGIES] == pytest.approx(list(costs), nan_ok=True)
        assert row["winner_compacts"] == (costs.notna().any() and rows["compactions"][costs.idxmin()] > 0)
        assert row["winner"] == ("infeasible" if costs.isna().all() else STRATEGIES[costs.idxmin()])
    assert "infeasible" in set(found.frame["winner"])


def test_the_map_reaches_the_marked_point():
    frame = studies.break_even_map(parent_context="600k", steps=100, points=(3, 3)).frame
    assert frame["parent_context"].max() >= 600_000
    assert frame["steps"].max() >= 100


def test_the_typical_shape_of_a_teaching_workload_is_its_arguments():
    shape = {"parent_context": 80_000, "subtasks": 2, "steps": 7, "step_tokens": 3_000, "brief": 300}
    shape |= {"report": 900, "rereading": 4_000, "system": 9_000, "output": 150, "later_steps": 11}
    assert studies.typical_shape(teaching(**shape)).items() >= shape.items()


def test_findings_show_names_as_text():
    rows = sl.sweep(teaching(), ["fork"]).assign(label="<script>")
    assert "<script>" not in studies.frontier(rows)._repr_html_()
    assert "Simulated" in repr(studies.side_by_side(teaching()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: studies.window_curve(teaching(), windows=[]), "one size or more"),
        (lambda: studies.window_curve(teaching(), windows=["off"]), "one size or more"),
        (lambda: studies.window_curve(teaching(), of="window"), "compact_window"),
        (lambda: studies.model_costs(teaching(), models=["gpt"]), "Unknown model"),
        (lambda: studies.model_costs(teaching(), "fork", of="subagent_model"), "parent's model"),
        (lambda: studies.break_even_map(points=(100, 100)), "at most"),
        (lambda: studies.break_even_map(steps=-1), "steps"),
        (lambda: studies.break_even_map(stepz=3), "steps"),
        (lambda: studies.frontier(teaching().to_frame()), "frame of a sweep"),
        (lambda: studies.side_by_side("a path"), "Expected a Ledger"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(sl.LabError, match=message):
        call()


def test_a_list_of_names_quotes_a_comma_that_is_not_in_a_number():
    assert list_of(["fork, 150k", "$1,200", "inline"], "or") == '"fork, 150k", $1,200 or inline'
    assert list_of("abcdef", most=4) == "a, b, c and 3 more"
