"""The kernel against one published sweep of bills, and against formulas worked out by hand.

The formulas are in input-token equivalents: a write is 1.25, output 5 and a read `r`.
"""

import math

import numpy as np
import pytest

import subagent_lab as sl
from tests.simulation.bills import bare, cost, usage

W, OUT = 1.25, 5
READ = {"sonnet-5": 0.1, "sonnet": 0.05, "fable": 0.025}


def in_inputs(dollars, model):
    return dollars * 1e6 / sl.Catalog.of().require(model).input


def test_the_providers_four_haiku_bills():
    """Anthropic, "Optimizing for cost and intelligence": 45 requests that each add 10,000 tokens."""
    steps = [{"add": 10_000, "output": 1, "repeat": 45}]
    work = bare(steps, model="haiku", system=5000, assumptions={"summary_tokens": 400})
    frame = sl.sweep(work, compact_window=["off", "150k", "90k", "50k"], compact_reserve=0)
    assert frame.cost_usd.tolist() == pytest.approx([0.729, 0.272, 0.082, 0.075], rel=0.06)
    assert frame.compactions.tolist() == [0, 3, 5, 9]


@pytest.mark.parametrize("model", READ)
def test_the_best_trigger(model):
    r, after, system, growth, summary = READ[model], 30_000, 20_000, 2000, 4000
    assumed = {"summary_tokens": summary, "kept_tokens": after - system - summary}
    work = bare([{"add": growth, "repeat": 20_000}], model=model, system=system, assumptions=assumed)
    frame = sl.sweep(work, compact_window=range(40_000, 200_000, 2000), compact_reserve=0)
    fixed = OUT * summary + W * (after - system) + r * after
    best = after + math.sqrt(2 * growth * fixed / r)
    assert frame.compact_window[frame.cost_usd.idxmin()] == pytest.approx(best, abs=2000)


@pytest.mark.parametrize(("n", "system"), [(3, 0), (10, 0), (30, 0), (3, 15_000), (30, 15_000)])
def test_fork_against_independent(n, system):
    r, parent, brief, reread = 0.1, 80_000, 1000, 20_000
    job = {
        "system": system,
        "brief": brief,
        "rereading": reread,
        "steps": [{}, {"add": 2000, "repeat": n - 1}],
    }
    work = bare([{"add": parent, "subtasks": job}, {}], model="sonnet-5", assumptions={"fork_brief": 0})
    saving = cost(work, strategy="independent") - cost(work, strategy="fork")
    by_formula = (W + (n - 1) * r) * (system + brief + reread) + OUT * brief - n * r * parent
    assert in_inputs(saving, "sonnet-5") == pytest.approx(by_formula + W * brief)  # the parent carries it too


@pytest.mark.parametrize(
    ("model", "n", "later"), [("sonnet-5", 3, 0), ("sonnet-5", 10, 29), ("sonnet", 30, 5)]
)
def test_inline_against_delegating(model, n, later):
    r, parent, opening, brief, report, growth = READ[model], 100_000, 36_000, 1000, 1000, 2000
    work = sl.Workload.teaching(
        **{"parent_context": parent, "subtasks": 1, "steps": n, "later_steps": later, "step_tokens": growth},
        **{"brief": brief, "report": report, "system": 15_000, "rereading": 20_000, "output": 0},
        **{"model": model, "client": "api"},
    )
    saving = cost(work, strategy="inline") - cost(work, strategy="independent")
    gain = (n - 1) * r * parent + later * r * (n * growth - brief - report)
    loss = (W + n * r) * opening + (OUT + W) * (brief + report)
    assert in_inputs(saving, model) == pytest.approx(gain - loss)


@pytest.mark.parametrize("model", READ)
def test_what_an_hour_an_expiry_and_a_ping_add(model):
    r, paused = READ[model], (10, 25)
    steps = [{"add": 2000, "pause": 360 * (n in paused)} for n in range(40)]
    steady, work = (bare(given, model=model, system=3000) for given in ([{"add": 2000, "repeat": 40}], steps))
    written = sum(tokens for _, tokens in usage(steady))
    cached = sum(3000 + 2000 * n for n in paused)
    extra = np.array([cost(work, cache_ttl="1h"), cost(work), cost(work, keep_alive=True)]) - cost(steady)
    assert in_inputs(extra, model) == pytest.approx([0.75 * written, (W - r) * cached, r * cached])


def test_siblings_read_only_what_they_have_in_common():
    def first_requests(**job):
        return usage(
            bare([{"add": 600, "subtasks": {"count": 4, "system": 6076, "steps": [{}], **job}}, {}]), "gen"
        )

    assert first_requests(shared=5298) == [(0, 11_374)] + [(11_374, 0)] * 3
    assert first_requests(brief=5303)[1:] == [(6076, 5303)] * 3


@pytest.mark.parametrize(
    ("before", "change", "dollars"),
    [
        ("5m", {}, 0.020),
        ("5m", {"cache_ttl": "1h"}, 0.80),
        ("1h", {"cache_ttl": "5m"}, 0.020),
        ("5m", {"still_cached": 0}, 0.50),
        ("5m", {"still_cached": "20k"}, 0.41),
    ],
)
def test_switching_and_breaking_the_cache(before, change, dollars):
    work = bare([{"add": 80_500}, change], model="opus-5-5", system=20_000, cache_ttl=before)
    assert sl.simulate(work).requests.cost_usd[1] == pytest.approx(dollars, rel=0.02)
