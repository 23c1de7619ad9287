"""From transcripts to their cache misses, beside kvleak's audit."""

from common import corpus, isolate, median_seconds, peer, run_bare

import subagent_lab as sl


def main():
    isolate()
    large = corpus(500)
    audit = [peer("kvleak"), "audit", "--path", large / "projects", "--json"]
    jobs = {"ours": lambda: sl.load(large, progress=False).misses, "kvleak": lambda: run_bare(audit)}
    ours, theirs = median_seconds(jobs, repeats=3).values()
    print(f"Misses in 500 MB: {ours:.2f} s in a kernel, kvleak {theirs:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
