import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from subagent_lab.experiments import intervals

DRAWS = 2500
costs = st.lists(st.floats(0.001, 100), min_size=2, max_size=12)


def draw(noise, spread, shape, seed):
    """Costs whose true mean is 1."""
    z = np.random.default_rng(seed).standard_normal(shape)
    return 1 + spread * z if noise == "normal" else np.exp(spread * z - spread**2 / 2)


def coverage(found, truth):
    return np.mean([one.low <= truth <= one.high for one in found])


@pytest.mark.parametrize("repeats", [5, 20])
@pytest.mark.parametrize(
    ("noise", "spread", "least", "most"),
    [("normal", 0.2, 0.93, 0.97), ("lognormal", 0.6, 0.93, 0.97), ("lognormal", 1.0, 0.92, 0.98)],
)
def test_intervals_cover_the_truth(noise, spread, least, most, repeats):
    baseline, arm = draw(noise, spread, (2, DRAWS, repeats), seed=repeats)
    assert least <= coverage(map(intervals.mean_interval, baseline), 1) <= most
    assert least <= coverage(map(intervals.difference_interval, 0.7 * arm, baseline), -0.3) <= most


def test_tasks_of_very_different_size_keep_the_coverage():
    scale, tasks = np.repeat([1, 3, 20], 5), np.repeat([0, 1, 2], 5)
    baseline, arm = scale * draw("normal", 0.2, (2, DRAWS, 15), seed=1)
    found = [intervals.difference_interval(0.7 * a, b, tasks) for a, b in zip(arm, baseline, strict=True)]
    assert 0.93 <= coverage(found, -0.3 * 8) <= 0.97


def test_each_task_weighs_the_same():
    assert intervals.mean_interval([1, 1, 1, 5], ["a", "a", "a", "b"]).value == 3


@given(costs, st.integers(0, 100))
def test_excluding_zero_is_the_paired_t_test(ours, seed):
    theirs = np.mean(ours) * draw("lognormal", 0.5, len(ours), seed)
    found = intervals.difference_interval(ours, theirs)
    assert found.low <= found.value <= found.high
    assert found.excludes_zero == (stats.ttest_rel(ours, theirs).pvalue < 0.05)
    swapped = intervals.difference_interval(theirs, ours)
    assert (swapped.low, swapped.high) == pytest.approx((-found.high, -found.low))


@pytest.mark.parametrize("values", [[0.1], [0.1, 0.1, 0.1], [0, 0], []])
def test_no_spread_gives_no_interval(values):
    assert math.isnan(intervals.mean_interval(values).low)


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (3, 5), (20, 20)])
def test_success_rates_get_wilsons_interval(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert intervals.rate_interval(successes, trials)[1:] == pytest.approx(tuple(expected), abs=1e-9)


def test_cost_per_success_covers_the_truth():
    successes = np.random.default_rng(2).binomial(20, 0.7, DRAWS)
    found = [
        intervals.ratio_interval(intervals.mean_interval(runs), intervals.rate_interval(count, 20))
        for runs, count in zip(draw("lognormal", 0.6, (DRAWS, 20), seed=3), successes, strict=True)
    ]
    assert 0.93 <= coverage(found, 1 / 0.7) <= 0.98


def test_the_advised_repeats_tell_about_four_times_in_five():
    spread, gap = 0.3 * math.sqrt(2), 0.2
    half = stats.t.ppf(0.975, 4) * spread / math.sqrt(5)
    repeats = intervals.repeats_to_tell(intervals.Interval(gap, gap - half, gap + half), 5)
    baseline, arm = draw("normal", 0.3, (2, 1000, repeats), seed=4)
    told = [found.excludes_zero for found in map(intervals.difference_interval, arm + gap, baseline)]
    assert 0.76 <= np.mean(told) <= 0.85
