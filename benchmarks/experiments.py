"""1,000 emulated runs on one worker and on two. With `coverage`, how often the intervals hold the truth."""

import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np
from common import isolate, median_seconds
from scipy import stats

import subagent_lab as sl
from subagent_lab.experiments.intervals import difference_interval, mean_interval

RUNS = 1000
DRAWS = 20_000
NOISES = (("normal", 0.1), ("normal", 0.3), ("lognormal", 0.6), ("lognormal", 1.0))


def speed():
    arms, used = ["fork", "independent"], {}

    def job(pool, name):
        began = time.process_time()
        result = sl.compare("review", arms, repeats=RUNS // len(arms), executor=pool, progress=False)
        assert result.summary["successes"].sum() == RUNS and result.verdict
        used[name] = time.process_time() - began

    spawn = get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as one, ProcessPoolExecutor(2, spawn) as two:
        for pool in (one, two):  # a worker's imports are not what is measured
            sl.compare("review", arms, repeats=10, executor=pool, progress=False)
        seconds = median_seconds({1: lambda: job(one, 1), 2: lambda: job(two, 2)}, repeats=1)
    for workers, taken in seconds.items():
        print(
            f"{RUNS:,} runs, {workers} worker(s): {taken:.1f} s ({used[workers]:.1f} s of CPU in the parent)"
        )
    print(f"two workers are {seconds[1] / seconds[2]:.2f} times as fast as one (goal: 1.7)")


def covered(intervals, truth):
    return f"{np.mean([low <= truth <= high for *_, low, high in intervals]):.1%}"


def plain_t(samples):
    low, high = stats.ttest_1samp(samples, 0, axis=1).confidence_interval()
    return zip(low, high, strict=True)


def coverage():
    print(f"Coverage of 95% intervals over {DRAWS:,} draws, with a plain t interval's in brackets")
    print("| Noise | Repeats | Mean | Difference, equal arms | 30% cheaper | 70% cheaper |")
    for noise, spread in NOISES:
        for repeats in (5, 20):
            z = np.random.default_rng(repeats).standard_normal((2, DRAWS, repeats))
            baseline, arm = 1 + spread * z if noise == "normal" else np.exp(spread * z - spread**2 / 2)
            cells = [f"{covered(map(mean_interval, baseline), 1)} ({covered(plain_t(baseline), 1)})"]
            for scale in (1, 0.7, 0.3):
                ours = covered(map(difference_interval, scale * arm, baseline), scale - 1)
                cells.append(f"{ours} ({covered(plain_t(scale * arm - baseline), scale - 1)})")
            print(f"| {noise}, {spread} | {repeats} | {' | '.join(cells)} |")


@dataclass(frozen=True)
class NoisyReply:
    """1,000 output tokens, or 1,300 at high effort, with normal noise of 20%."""

    seed: int = 0

    def seeded(self, seed):
        return NoisyReply(seed)

    def __call__(self, request):
        size = (1300 if request.effort == "high" else 1000) * random.Random(self.seed).gauss(1, 0.2)
        return sl.Reply("Done.", output_tokens=max(round(size), 10))


def scripted_coverage(experiments=718):
    """Through the whole runtime: one long experiment, cut into short ones."""
    arms = {"usual": sl.Policy("inline", effort="medium"), "long": sl.Policy("inline", effort="high")}
    task = sl.Task("Answer.", script=NoisyReply())
    result = sl.compare(task, arms, repeats=20 * experiments, progress=False)
    truth = sl.Catalog.of().cost("sonnet", sl.Usage(output_tokens=300))
    for repeats in (5, 20):
        usual, long = result.runs["cost_usd"].to_numpy().reshape(2, -1, repeats)
        share = covered(map(difference_interval, long, usual), truth)
        print(f"{len(usual):,} scripted experiments of {repeats} repeats: {share} cover the true difference")


if __name__ == "__main__":
    isolate()
    for job in (coverage, scripted_coverage) if sys.argv[1:] == ["coverage"] else (speed,):
        job()
