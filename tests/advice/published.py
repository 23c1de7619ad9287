"""What the comparisons with publications and closed forms share."""

from typing import NamedTuple

import subagent_lab as sl

NO_EXTRAS = {"kept_tokens": 0, "rework_tokens": 0}


class Claim(NamedTuple):
    source: str
    what: str
    published: str
    ours: str
    holds: bool


def figure(source, what, published, ours, tolerance, shown="${:.4g}"):
    error = ours / published - 1
    off = f" ({error:+.1%})" if abs(error) >= 0.0005 else ""
    return Claim(source, what, shown.format(published), shown.format(ours) + off, abs(error) <= tolerance)


def direction(source, what, published, ours):
    return Claim(source, what, f"{published:.2f}x", f"{ours:.2f}x", (published > 1) == (ours > 1))


def session(model, *steps, **keys):
    return sl.Workload.written(
        {"client": "api", "model": model, "compact_window": "off", "steps": steps, **keys}
    )


def paused_run(model, pauses, length=None):
    """Runs that grow by 2k a request from 5k, with a pause before each request."""
    length = length or len(pauses)
    steps = [{"add": 2_000 if n % length else 5_000, "pause": pause} for n, pause in enumerate(pauses)]
    runs = [steps[start : start + length] for start in range(0, len(steps), length)]
    return sl.Workload.written([{"client": "api", "model": model, "steps": run} for run in runs])


def cost(work, **policy):
    return sl.sweep(work, sl.Policy(**policy))["total_usd"][0]


def turns(work):
    requests = sl.simulate(work).requests
    return requests[requests["purpose"] == "turn"]
