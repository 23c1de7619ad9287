import re
import shutil

import numpy as np
import pandas as pd
import pytest

import subagent_lab as sl
from subagent_lab.history.parallel import read
from subagent_lab.history.readers.claude_code import placeholders
from subagent_lab.history.readers.claude_code.reader import ClaudeCodeReader
from subagent_lab.history.requests import Requests
from subagent_lab.history.row_tables import RowTables
from subagent_lab.history.sources import Sources

from .writing import MODEL, START, call, prompt, record, reply, result, usage, write


@pytest.fixture(scope="module")
def finished(projects):
    """Requests whose final output count is known, with their publisher as `person`."""
    by_publisher = [{re.sub(r"-\d$", "", folder.name): folder} for folder in sorted(projects.iterdir())]
    rows = RowTables(read(Sources(by_publisher).logs))
    table = Requests(rows, ClaudeCodeReader(), sl.Catalog.of()).table
    return table.take(~table["placeholder"] & (table["output_tokens"] > 0))


def fit(table):
    """Least squares, weighted so that the estimates add up to the true total."""
    features, true = np.column_stack(placeholders.output_features(table)), table["output_tokens"]
    scale = np.ones(len(true))
    for _ in range(10):
        weights = np.linalg.lstsq(features * scale[:, None], true * scale)[0]
        scale = np.maximum(features @ weights, 20) ** -0.5
    return weights


def test_the_output_weights_are_the_fitted_ones(finished):
    print(weights := fit(finished))
    assert np.allclose(weights, placeholders.OUTPUT_WEIGHTS, rtol=0.02)


def test_the_output_estimate_holds_on_projects_it_was_not_fitted_to(finished, monkeypatch):
    parts = []
    for publisher in finished["person"].unique():
        left_out = finished.take(finished["person"] == publisher)
        monkeypatch.setattr(
            placeholders, "OUTPUT_WEIGHTS", fit(finished.take(finished["person"] != publisher))
        )
        parts.append(left_out.assign(estimate=placeholders.expected_output(left_out)).frame())
    rows = pd.concat(parts).assign(error=lambda rows: (rows["estimate"] / rows["output_tokens"] - 1).abs())
    each = rows.groupby("person").agg(
        requests=("error", "size"),
        true=("output_tokens", "sum"),
        estimate=("estimate", "sum"),
        error=("error", "median"),
    )
    ended = rows[rows["stop_reason"] != ""]
    print(each.assign(total_error=each["estimate"] / each["true"] - 1).round(3))
    for part in (rows, ended):
        print(len(part), part["estimate"].sum() / part["output_tokens"].sum() - 1, part["error"].median())
        assert part["estimate"].sum() == pytest.approx(part["output_tokens"].sum(), rel=0.1)
        assert part["error"].median() < 0.15
    assert len(each) == 8 and (each["true"] / each["estimate"]).between(*placeholders.OUTPUT_RANGE).all()


def test_the_compaction_estimate_against_the_calls_that_were_logged(projects, tmp_path):
    without = shutil.ignore_patterns("agent-acompact*")
    shutil.copytree(projects / "-spotter", tmp_path / "p", ignore=without, copy_function=shutil.copyfile)
    whole = sl.load(projects / "-spotter")
    calls = whole.compactions.dropna(subset="cost_usd").set_index("time")
    output = whole.unlogged.groupby("message_id")["cost_usd"].sum()[calls["message_id"]].to_numpy()
    true = calls["cost_usd"] + output
    estimate = (
        sl.load(tmp_path / "p").unlogged.query("reason == 'compaction'").set_index("time").loc[calls.index]
    )
    print((estimate["cost_usd"] / true).round(2).tolist())
    assert true.between(estimate["low_usd"], estimate["high_usd"]).all()
    assert ((estimate["cost_usd"] / true - 1).abs() < 0.15).sum() == 4  # the fifth followed a switch of model


def test_only_a_placeholder_gets_an_estimate_and_it_stays_out_of_the_total(session):
    text = [{"type": "text", "text": "x" * 3000}]
    write(
        session,
        reply("cut", 0, usage(output=2), text, stop=None),
        reply("whole", 1, usage(output=800), text, stop=None),
    )
    ledger = sl.load(session)
    assert ledger.requests[["output_tokens", "placeholder"]].values.tolist() == [[2, True], [800, False]]
    assert ledger.unlogged["message_id"].tolist() == ["cut"]
    assert ledger.unlogged["output_tokens"].item() == pytest.approx(900, rel=0.1)


def delegation(session, last):
    inner = reply(
        "child", 2, usage(5, 900, output=1), [call("t2", "Grep")], model="claude-haiku-4-5", stop=None
    )
    return write(
        session,
        reply("parent", 0, content=[call("t1", "Task", prompt="Look", subagent_type="Explore")]),
        record("progress", 2, parentToolUseID="t1", data={"agentId": "a1", "message": inner}),
        result("t1", "Seen", 9, toolUseResult={"agentId": "a1", "status": "completed", "usage": last}),
    )


def test_a_lost_closing_request_comes_from_the_parents_result(session):
    ledger = sl.load(delegation(session, usage(3, 50, 900, 400)))
    row = ledger.unlogged.query("reason == 'closing_request'").iloc[0]
    assert (row["agent"], row["tokens"], row["model"]) == ("a1", 1353, "claude-haiku-4-5-20251001")
    assert row["low_usd"] == row["high_usd"] and len(ledger.requests) == 2


def test_a_logged_closing_request_gets_only_its_final_output(session):
    unlogged = sl.load(delegation(session, usage(5, 900, output=400))).unlogged
    assert unlogged[["reason", "tokens"]].values.tolist() == [["placeholder_output", 399]]


@pytest.mark.parametrize(("second", "read"), [(60, 100_000), (5000, 0)])
def test_an_unlogged_compaction_reads_the_cache_while_it_lasts(session, second, read):
    boundary = record("system", second, subtype="compact_boundary", compactMetadata={"preTokens": 101_000})
    summary = prompt("s" * 9899, second, isCompactSummary=True)
    row = sl.load(write(session, reply("a", 0, usage(5, 1000, 99_000)), boundary, summary)).unlogged.iloc[0]
    assert (row["cache_read_tokens"], row["output_tokens"], row["tokens"]) == (read, 3000, 106_000)


def total(tokens, session="s1"):
    counts = {f"{MODEL}[1m]": {"inputTokens": tokens, "outputTokens": 100}}
    return {"type": "cost-state", "sessionId": session, "startTime": 1, "modelUsage": counts}


def test_side_calls_are_not_priced_as_one_long_prompt_nor_hidden_by_a_later_run(session):
    write(session, reply("a"), total(1_000_010), reply("killed", 900, usage(500_000)))
    assert sl.load(session).unlogged_usd == pytest.approx(3.0)


@pytest.mark.parametrize(("began", "tokens"), [(-5, []), (30, [1010])])
def test_a_total_that_may_hold_a_cleared_session_is_not_taken_for_side_calls(session, began, tokens):
    write(session, reply("a", 0, usage(1010)))
    state = total(1020, "s2") | {"startTime": (START.timestamp() + began) * 1000}
    write(session.with_name("s2.jsonl"), reply("b", 60, session="s2"), state)
    assert sl.load(session.parent).unlogged["tokens"].tolist() == tokens


def test_a_total_that_runs_on_into_another_session_counts_once(session):
    write(session, reply("a"), total(1010))
    write(session.with_name("s2.jsonl"), reply("b", 60, session="s2"), total(1020, "s2"))
    assert sl.load(session.parent).unlogged[["session", "tokens"]].values.tolist() == [["s1", 1000]]
