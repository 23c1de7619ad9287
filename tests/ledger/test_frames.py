import math
import pickle
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from subagent_lab import LabError, Ledger
from subagent_lab.ledger import FRAMES
from tests.ledger.helpers import OPUS, START, assert_same, at, following, ledger_of, random_ledger, request


@pytest.mark.parametrize("ledger", [Ledger(), Ledger({"requests": [{}, {"model": "x"}]}), random_ledger(1)])
def test_every_frame_has_its_declared_columns_and_types(ledger):
    for name, columns in FRAMES.items():
        found = getattr(ledger, name).dtypes.astype(str).replace("string", "str")  # as pandas 2.2 calls it
        assert list(found.items()) == [(column.name, column.dtype) for column in columns]


def test_a_bare_frame_is_refused_with_the_way_to_give_it():
    frame = pd.DataFrame([request(0, 0, 1000)])
    with pytest.raises(LabError, match=re.escape("sl.Ledger({'requests': frame})")):
        Ledger(frame)
    assert Ledger({"requests": frame}).cost_usd == pytest.approx(0.005)


ROWS = [{"model": OPUS, "time": at(0), "input_tokens": 5}, {"model": OPUS, "time": at(1.5), "role": None}]
SECONDS = START.timestamp() + np.array([0, 1.5])


@pytest.mark.parametrize(
    "facts",
    [
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS).convert_dtypes(),
        pa.Table.from_pylist(ROWS),
        lambda: ROWS,
        {"model": OPUS, "time": SECONDS, "input_tokens": np.array([5, 0], np.int32)},
        {"model": pa.array([OPUS] * 2).dictionary_encode(), "time": list(SECONDS), "input_tokens": [5, None]},
        {
            "model": pd.Categorical(["opus"] * 2),
            "time": ["2026-12-25T00:00+01:00", "2026-12-24 23:00:01.5"],
            "input_tokens": [5, 0],
        },
    ],
)
def test_facts_may_come_in_any_shape(facts):
    assert_same(Ledger({"requests": facts}), Ledger({"requests": ROWS}))


def test_a_misspelt_frame_is_refused():
    with pytest.raises(LabError, match="Did you mean 'requests'"):
        Ledger({"request": ROWS})


def test_a_frame_is_read_only_when_it_is_needed():
    calls = []
    ledger = ledger_of(request(0, 0, 1000), tools=lambda: calls.append("tools"))
    assert (ledger.cost_usd, len(ledger.agents), calls) == (pytest.approx(0.005), 1, [])
    assert (len(ledger.tools), len(ledger.facts("tools")), calls) == (0, 0, ["tools"])


def test_agents_and_sessions_add_up_their_requests():
    ledger = ledger_of(
        request(30, 9000, 3000, "child", seconds=10),
        request(0, 0, 10_000, output_tokens=100, project="shop"),
        request(60, 10_000, 0, purpose="compaction", model="haiku"),
        agents=[
            {"session": "s", "agent": "child", "parent": "main"},
            {"session": "s", "agent": "lost", "kind": "fork"},
        ],
    )
    main, child, lost = ledger.agents.to_dict("records")
    assert (main["model"], main["requests"], main["seconds"], pd.isna(main["parent"])) == (OPUS, 2, 60, True)
    assert (child["role"], child["seconds"], child["first_cached_share"]) == ("Explore", 10, 0.75)
    assert [main["cost_usd"], child["cost_usd"], lost["cost_usd"]] == pytest.approx([0.0521, 0.0168, 0])
    (session,) = ledger.sessions.to_dict("records")
    assert (session["seconds"], session["subagents"], session["peak_context_tokens"]) == (60, 2, 12_000)
    assert [session["agent_minutes"], session["cost_usd"]] == pytest.approx([70 / 60, 0.0689])


def test_a_model_without_a_price_is_never_a_silent_zero():
    local = request(0, 0, 1000, "child", model="qwen3")
    unpriced, mixed = ledger_of(local), ledger_of(local, request(1, 0, 1000))
    for total in (unpriced.agents, unpriced.sessions, unpriced.by("day"), mixed.by("model").tail(1)):
        assert math.isnan(total["cost_usd"].item()) and total["unpriced_requests"].item() == 1
    assert math.isnan(unpriced.cost_usd)
    assert repr(mixed) == "<Ledger: $0.0050 (measured, API list prices), 2 requests, 1 unpriced>"


def test_unlogged_spend_stands_beside_the_bill_with_its_range():
    row = request(0, 0, 1000)
    estimate = following(
        row, reason="compaction", model="opus", output_tokens=1000, low_factor=0.5, high_factor=3
    )
    ledger = ledger_of(row, unlogged=[estimate])
    assert (ledger.cost_usd, ledger.unlogged_usd) == pytest.approx((0.005, 0.02))
    assert ledger.unlogged.loc[0, ["tokens", "low_usd", "high_usd"]].tolist() == pytest.approx(
        [1000, 0.01, 0.06]
    )
    assert "$0.0200 ($0.0100 to $0.0600)" in ledger._repr_html_()


def test_unlogged_spend_is_priced_at_the_tier_of_the_prompts_behind_it():
    long = request(0, 150_000, 0, model="haiku")
    output = following(long, reason="placeholder_output", model="haiku", output_tokens=1_000_000)
    many_short_calls = following(long, reason="side_calls", model="haiku", input_tokens=1_000_000)
    assert ledger_of(long, unlogged=[output, many_short_calls]).unlogged[
        "cost_usd"
    ].tolist() == pytest.approx([2.5, 0.1])


def test_editing_a_frame_does_not_change_the_ledger():
    ledger = random_ledger(2)
    for frame in (
        ledger.requests,
        ledger.facts("requests"),
        ledger.anonymized().requests,
        ledger.priced(None).requests,
    ):
        frame.loc[0, ["cache_read_tokens", "agent", "time"]] = [10**9, "edited", at(0)]
        del frame["model"]
    assert ledger.cost_usd == random_ledger(2).cost_usd
    assert_same(ledger, random_ledger(2), ["agents", "misses", "tools"])


def test_editing_a_frame_does_not_change_a_selection_that_outlives_its_ledger():
    ledger = random_ledger(2)
    frame, ledger = ledger.requests, ledger.select(agent="main")
    frame.loc[:, "cost_usd"] = 0.0
    assert ledger.cost_usd == random_ledger(2).select(agent="main").cost_usd > 0


def test_a_ledger_survives_pickling_splitting_and_joining():
    ledger = random_ledger(5)
    assert_same(pickle.loads(pickle.dumps(ledger)), ledger)
    joined = Ledger.concat(ledger.select(session=name) for name in ledger.sessions["session"])
    assert_same(joined, ledger, ["sessions"])
    assert joined.misses["lost_usd"].sum() == pytest.approx(ledger.misses["lost_usd"].sum())


def test_joining_ledgers_of_different_prices_says_so():
    own = ledger_of(request(0, 0, 1000), prices={"models": {"opus": {"input": 8}}})
    assert own.cost_usd == 2 * own.priced(None).cost_usd
    assert "different prices" in Ledger.concat([own, ledger_of(request(0, 0, 1, session="t"))]).notes[0]


def test_the_notebook_view_is_bounded_and_shows_names_as_text():
    rows = [request(n, 0, 1000, f"a{n}", role=f"<script>{n}</script>") for n in range(500)]
    page = Ledger({"requests": rows}, notes=["<img src=x>"] * 100)._repr_html_()
    assert "&lt;script&gt;" in page and "<script" not in page and "<img" not in page
    assert "492 more" in page and len(page) < 6000
