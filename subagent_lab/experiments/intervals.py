"""95% intervals for a few skewed costs. docs/experiments.md gives their coverage."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

LEVEL = 0.95
POWER = 0.8  # the chance, aimed for by `repeats_to_tell`, that the next experiment tells two arms apart
APPROXIMATE_BELOW = 10  # repeats

_Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
_LARGEST_LEAN = 2.0  # with two or three repeats the stretch would otherwise grow without bound
_ROUNDING = 1e-9


class Interval(NamedTuple):
    """An estimate. Its ends are NaN where the runs show no spread to judge it by."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def mean_interval(values: ArrayLike, tasks: ArrayLike | None = None) -> Interval:
    """The mean of amounts that cannot be negative, each task weighing the same."""
    value, low, high = difference_interval(values, np.zeros(np.shape(values)), tasks)
    return Interval(value, float(np.maximum(low, 0)), high)


def difference_interval(values: ArrayLike, baseline: ArrayLike, tasks: ArrayLike | None = None) -> Interval:
    """The paired t interval of `values - baseline`, with the end away from zero stretched for skew.

    A few runs usually miss the dear tail, so the dearer arm's mean and its spread both come out low.
    The end nearer zero is untouched, so excluding zero is exactly the paired t test.
    """
    ours, theirs = np.asarray(values, float), np.asarray(baseline, float)
    if not len(ours):
        return Interval(math.nan)
    groups = np.zeros(len(ours), int) if tasks is None else np.unique(tasks, return_inverse=True)[1]
    sizes = np.bincount(groups)
    our_mean, their_mean = (float(np.mean(np.bincount(groups, arm) / sizes)) for arm in (ours, theirs))
    value = our_mean - their_mean
    error, freedom = _standard_error(ours - theirs, groups)
    if not error > _ROUNDING * (our_mean + their_mean):
        return Interval(value)
    half = _t_quantile((1 + LEVEL) / 2, freedom) * error
    # If spread grows with the mean, this follows the skew of the difference: zero between equal arms.
    lean = half * abs(our_mean**3 - their_mean**3) / (our_mean**2 + their_mean**2) ** 2
    stretch = 2 * min(lean, _LARGEST_LEAN)
    far = half * math.expm1(stretch) / stretch if stretch else half
    return (
        Interval(value, value - half, value + far)
        if value > 0
        else Interval(value, value - far, value + half)
    )


def rate_interval(successes: int, trials: int) -> Interval:
    """Wilson's interval."""
    rate = successes / trials
    spread = _Z * math.sqrt(rate * (1 - rate) * trials + _Z**2 / 4)
    low, high = ((successes + _Z**2 / 2 + sign * spread) / (trials + _Z**2) for sign in (-1, 1))
    return Interval(rate, max(low, 0.0), min(high, 1.0))


def rate_is_higher(ours: Interval, theirs: Interval) -> bool:
    """Whether Newcombe's interval for the difference of two rates lies above zero."""
    return ours.value - theirs.value > math.hypot(ours.value - ours.low, theirs.high - theirs.value)


def ratio_interval(cost: Interval, rate: Interval) -> Interval:
    """Cost per success, undefined without a success. The two relative errors add as independent ones do."""
    if not rate.value > 0:
        return Interval(math.nan)
    value = cost.value / rate.value
    if math.isnan(rate.low) or not cost.value > 0:
        return Interval(value)
    cost_low, cost_high = (cost.value, cost.value) if math.isnan(cost.low) else cost[1:]
    down = (
        math.hypot(math.log(cost.value / cost_low), math.log(rate.high / rate.value))
        if cost_low
        else math.inf
    )
    up = math.hypot(math.log(cost_high / cost.value), math.log(rate.value / rate.low))
    return Interval(value, value * math.exp(-down), value * math.exp(up))


def repeats_to_tell(difference: Interval, repeats: int) -> float:
    """About how many repeats would tell two arms apart, if they differ by as much as they seem to."""
    if math.isnan(difference.low) or not difference.value:
        return math.nan
    half = min(difference.value - difference.low, difference.high - difference.value)
    quantile = _t_quantile((1 + LEVEL) / 2, repeats - 1) if repeats > 1 else _Z
    spread = half / quantile * math.sqrt(repeats)
    needed = ((_Z + NormalDist().inv_cdf(POWER)) * spread / difference.value) ** 2 + _Z**2 / 2
    return max(math.ceil(needed), repeats + 1)


def _standard_error(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The error of the mean of the tasks' means, and its degrees of freedom by Welch and Satterthwaite."""
    sizes = np.bincount(groups)
    if sizes.min() < 2:
        return math.nan, math.nan
    deviations = values - (np.bincount(groups, values) / sizes)[groups]
    parts = np.bincount(groups, deviations**2) / (sizes - 1) / sizes / len(sizes) ** 2
    variance = float(parts.sum())
    return math.sqrt(variance), variance**2 / float(np.sum(parts**2 / (sizes - 1)) or math.nan)


def _t_quantile(probability: float, freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and a single emulated run never needs it

    return float(stdtrit(freedom, probability))
