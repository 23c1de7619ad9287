"""Time each frame of a ledger, and each plot, on a small and a large history.

The transcripts are read beforehand, so this is the ledger's own share. Misses are timed beside kvleak's
audit, both from the transcripts.
"""

import tempfile
import time
from pathlib import Path

from common import corpus, isolate, median_seconds, peer, run_bare
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import subagent_lab as sl

PLOTS = ("cost", "roles", "tools", "misses", "daily", "tokens", "context", "timeline")


def steps(file):
    """In order: each step's time is what it adds to those before it."""
    frames = ("requests", "agents", "sessions", "misses", "tools", "unlogged", "breakdown")
    return {
        **{name: lambda ledger, name=name: getattr(ledger, name) for name in frames},
        "by day": lambda ledger: ledger.by("day"),
        "select": lambda ledger: ledger.select(kind="main", since="2026-01-01").cost_usd,
        "anonymized": lambda ledger: ledger.anonymized(),
        "save": lambda ledger: ledger.save(file),
        "read": lambda ledger: sl.Ledger.read(file).requests,
        **{f"plot.{name}": lambda ledger, name=name: draw(name, ledger) for name in PLOTS},
    }


def draw(name, ledger):
    figure = Figure(figsize=(8, 4.2))
    getattr(sl.plot, name)(ledger, ax=figure.subplots())
    FigureCanvasAgg(figure).draw()


def cpu_milliseconds(source, file, repeats=5):
    facts = {name: source.book.facts(name) for name in source.book.recorded}
    best = {}
    for _ in range(repeats):
        ledger = sl.Ledger(facts)
        for name, step in steps(file).items():
            began = time.process_time()
            step(ledger)
            best[name] = min(best.get(name, float("inf")), 1000 * (time.process_time() - began))
    return best


def main():
    isolate()
    large = corpus(500)
    sources = [
        sl.simulate(sl.Workload.teaching()),
        *(sl.load(at, progress=False) for at in (corpus(5), large)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        columns = [cpu_milliseconds(source, Path(folder) / "ledger.parquet") for source in sources]
    print(f"{'CPU ms; requests:':18}" + "".join(f"{len(source.requests):>10,}" for source in sources))
    for name in columns[0]:
        print(f"{name:18}" + "".join(f"{column[name]:10.1f}" for column in columns))

    audit = [peer("kvleak"), "audit", "--path", large / "projects", "--json"]
    jobs = {"ours": lambda: sl.load(large, progress=False).misses, "kvleak": lambda: run_bare(audit)}
    ours, theirs = median_seconds(jobs, repeats=3).values()
    print(f"Misses in 500 MB: {ours:.2f} s in a kernel, kvleak {theirs:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
