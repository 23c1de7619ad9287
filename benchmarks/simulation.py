"""The simulator's speed beside ccusage and kvleak, or its distance from the runtime.

For the second, run it with `--agreement [FIRST_SEED [SEEDS]]`.
"""

import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np
import pandas as pd

import subagent_lab as sl

GRID = {
    "strategy": [None, "inline", "fork", "independent"],
    "model": [None, "haiku", "sonnet", "opus", "fable"],
    "compact_window": range(120_000, 620_000, 20_000),
    "cache_ttl": ["5m", "1h"],
}
# No session can reuse its neighbour's replay here, since every policy differs in its reserve.
UNSHARED = {"compact_window": "200k", "compact_reserve": range(20_000, 30_000, 10)}
UNSHARED_JOB = "sweep, 1,000 policies that share nothing"
TENFOLD = "sweep, 1,000 policies, ten times the requests"

# The window sweep of `kvleak tune`, timed without its reading of the files. It replays main threads only.
KVLEAK = """
import sys, time
from pathlib import Path
from kvleak import cli, policy
from kvleak.advisor import Profile

threads = policy.split(cli.load_all([sys.argv[1]], "auto", None, None))["main"]
profile, times = Profile.from_transcripts(threads, 0, sum(len(thread.steps) for thread in threads)), []
for _ in range(3):
    began = time.perf_counter()
    windows = policy.window_sweep(threads, cli.price_for, profile)
    times.append((time.perf_counter() - began) / len(windows))
Path(sys.argv[2]).write_text(str(sorted(times)[1]))
"""


def speed():
    folder = common.corpus(500)
    ledger = sl.load(folder, progress=False)
    workload = sl.Workload.from_ledger(ledger)
    larger = sl.Workload.from_ledger(sl.Ledger.concat(_renamed(ledger, copy) for copy in range(10)))
    policy = sl.Policy(strategy="fork", compact_window="150k")
    jobs = {
        "ccusage daily": lambda: common.ccusage_daily(folder),
        "from_ledger": lambda: sl.Workload.from_ledger(ledger),
        "sweep, 1,000 policies": lambda: sl.sweep(_fresh(workload), **GRID),
        "the same, if every model takes the same steps": lambda: sl.sweep(workload.assuming(steps=1), **GRID),
        UNSHARED_JOB: lambda: sl.sweep(_fresh(workload), **UNSHARED),
        TENFOLD: lambda: sl.sweep(_fresh(larger), **GRID),
        "sweep, one policy": lambda: sl.sweep(workload, policy),
        "sweep, one policy with a new strategy": lambda: sl.sweep(_fresh(workload), policy),
        "sweep, one policy with ranges": lambda: sl.sweep(_fresh(workload), policy, ranges=True),
        "sweep, another model with ranges and break-even": lambda: sl.sweep(
            workload, model="sonnet", ranges=True
        ),
        "simulate, one policy": lambda: sl.simulate(workload, policy).cost_usd,
        "teaching workload, three strategies": lambda: sl.sweep(sl.Workload.teaching(), GRID["strategy"][1:]),
    }
    seconds = common.median_seconds(jobs)
    print(f"{workload}; the larger one has {larger.steps.size:,} steps")
    for name, taken in seconds.items():
        print(f"{name:48} {taken * 1000:9.1f} ms")
    grid = seconds["sweep, 1,000 policies"]
    print(f"ccusage's one report / 1,000 policies: {seconds['ccusage daily'] / grid:.1f}x")
    print(f"ten times the requests: {seconds[TENFOLD] / grid:.1f}x the time")
    peer, ours = _kvleak_seconds(folder), seconds[UNSHARED_JOB] / 1000
    print(f"a window, with the files read: kvleak {peer * 1000:.1f} ms, ours {ours * 1000:.2f} ms")
    print(f"kvleak / ours, with nothing shared between policies: {peer / ours:.0f}x")


def _fresh(workload):
    """Without the layouts that earlier repeats left behind."""
    return workload.assuming()


def _renamed(ledger, copy):
    frames = {name: ledger.facts(name) for name in ledger.tables.recorded_names}
    return sl.Ledger({name: rows.assign(session=rows.session + f"-{copy}") for name, rows in frames.items()})


def _kvleak_seconds(folder):
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch) / "seconds"
        common.run_bare(
            [common.peer("kvleak").with_name("python"), "-c", KVLEAK, folder / "projects", result]
        )
        return float(result.read_text())


def agreement(first_seed=0, seeds=12):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.simulation.twins import Twins, policies

    rows, began = [], time.perf_counter()
    for seed in range(first_seed, first_seed + seeds):
        with tempfile.TemporaryDirectory() as folder:
            twins = Twins(seed, Path(folder))
            workload = twins.workload()
            for policy in policies(seed):
                error = (
                    sl.simulate(workload, policy).cost_usd / sl.run(twins.task, policy).ledger.cost_usd - 1
                )
                rows.append({"seed": seed, "policy": policy.label, "error": abs(error)})
    errors = pd.DataFrame(rows)
    print(
        f"{len(errors)} runs in {time.perf_counter() - began:.0f} s, {np.sum(errors.error <= 0.01)} within 1%"
    )
    print(f"median {errors.error.median():.3%}, worst {errors.error.max():.3%}")
    print(errors.nlargest(8, "error").to_string(index=False))


if __name__ == "__main__":
    common.isolate()
    agreement(*map(int, sys.argv[2:])) if "--agreement" in sys.argv else speed()
