import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from subagent_lab.simulation import studies
from tests.advice import closed_forms as forms

teaching = sl.Workload.teaching
READ_PRICES = st.sampled_from([0.1, 0.05])


@settings(max_examples=6)
@given(st.integers(3, 30), READ_PRICES, st.integers(2_000, 15_000), st.integers(5_000, 30_000))
def test_the_fork_break_even_follows_the_closed_form(n, r, system, reread):
    # Without a brief, the formula and the replay leave out the same things.
    simulated = forms.simulated_fork_limit(n, r, system, brief=0, reread=reread)
    assert simulated == pytest.approx(forms.fork_limit(n, r, system, brief=0, reread=reread), rel=0.001)


@settings(max_examples=6)
@given(st.integers(3, 15), READ_PRICES, st.integers(0, 10))
def test_the_delegation_break_even_follows_the_closed_form(n, r, later):
    assert forms.simulated_delegation_limit(n, r, later) == pytest.approx(
        forms.delegation_limit(n, r, later), rel=0.001
    )


def test_delegating_pays_from_the_job_size_found_and_not_a_step_sooner():
    found = studies.delegation_break_even(between=(1, 60))
    for steps, cheaper in ((found.value - 1, 0), (found.value, 1)):
        costs = sl.sweep(teaching(steps=steps), strategy=["inline", "independent"])["cost_usd"]
        assert costs.idxmin() == cheaper
    assert f"{found.value} or more steps" in found.verdict
    assert found.matters_most == "rereading"
    assert found.ends[0] < found.value < found.ends[1]


@pytest.mark.parametrize(("remedy", "last"), [("1h", 3_600), ("keep_alive", 15 * 240 + 300)])
def test_a_longer_cache_pays_from_expiry_until_it_runs_out_too(remedy, last):
    found = studies.pause_break_even(remedy=remedy, step_seconds=0)
    [(start, end)] = found.wins
    assert start == found.value == 300
    assert end == pytest.approx(last, abs=3)


def test_no_break_even_is_said_plainly():
    never = studies.pause_break_even(later_steps=0)
    always = studies.fork_break_even(rereading="200k", between=("10k", "50k"))
    assert (never.value, never.wins) == (None, ())
    assert never.verdict.startswith("There is no break-even: the one-hour cache is never cheaper")
    assert (always.value, always.wins) == (None, ((10_000, 50_000),))
    assert "always cheaper" in always.verdict
    assert studies.best_window(teaching(steps=1)).value is None


def test_the_end_of_the_context_is_no_break_even():
    shape = {"model": "claude-haiku-4-5", "steps": 1, "subtasks": 1, "rereading": "100k", "ranges": False}
    assert studies.fork_break_even(between=("10k", "1M"), **shape).value is None
    assert "Neither" in studies.fork_break_even(between=("300k", "1M"), **shape).verdict


def test_the_best_window_beats_the_usual_ones(history):
    found = studies.best_window(history)
    cost = sl.sweep(history, compact_window=found.value)["total_usd"][0]
    assert found.value >= 100_000
    assert cost <= studies.window_curve(history, ranges=False).frame["total_usd"].min() * 1.002


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: studies.fork_break_even(between=(5, 1)), "smaller and a larger"),
        (lambda: studies.fork_break_even(brief=-1), "brief"),
        (lambda: studies.delegation_break_even(vary="colour"), "steps"),
        (lambda: studies.pause_break_even(remedy="2h"), "1h"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(sl.LabError, match=message):
        call()
