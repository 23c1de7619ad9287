"""Subagents and workflows whose transcripts are gone."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import subagent_lab as sl
from subagent_lab.cli import app
from subagent_lab.history import missing_runs
from subagent_lab.history.parallel import read
from subagent_lab.history.readers.claude_code.reader import ClaudeCodeReader
from subagent_lab.history.requests import Requests
from subagent_lab.history.row_tables import RowTables
from subagent_lab.history.sources import Sources
from subagent_lab.ledger import AGENT_KEY, TOKENS

from .writing import call, prompt, reply, result, write

PRICES = np.array([1.25, 0.1, 5])  # of a token written, read and put out, as multiples of the input price


def launched(name, tool, outcome, usage):
    notice = f"<task-id>a1</task-id><tool-use-id>t-{name}</tool-use-id><status>completed</status>{usage}"
    return [
        reply(f"m-{name}", 0, content=[call(f"t-{name}", tool, prompt="Look")], session=name),
        result(
            f"t-{name}", "Started", 1, toolUseResult={"status": "async_launched", **outcome}, session=name
        ),
        prompt(f"<task-notification>{notice}</task-notification>", 60, session=name),
    ]


def background(name="s1"):
    outcome = {"agentId": "a1", "resolvedModel": "claude-haiku-4-5"}
    return launched(
        name, "Agent", outcome, "<subagent_tokens>50000</subagent_tokens><tool_uses>10</tool_uses>"
    )


def workflow():
    usage = "<agent_count>3</agent_count><subagent_tokens>90000</subagent_tokens><tool_uses>6</tool_uses>"
    return launched("s1", "Workflow", {"runId": "wf_1"}, usage)


def test_a_run_without_a_file_costs_an_estimate_and_not_zero(session):
    ledger = sl.load(write(session, *background()))
    run, estimate = ledger.agents.iloc[1], 46_500 * 1.25e-6 + 265_000 * 0.1e-6 + 2618 * 5e-6
    assert run["transcript_missing"] and np.isnan(run["cost_usd"])
    assert run["unlogged_usd"] == pytest.approx(estimate)
    assert ledger.bill.total_usd == pytest.approx(ledger.cost_usd + estimate)
    assert ledger.select(kind="independent").bill.total_usd == pytest.approx(estimate)
    assert ledger.subagent_bill[1:] == (1, 0) and "with 0 of 1 run in sight" in str(ledger.document())


@pytest.mark.parametrize("kept", [0, 1, 3])
def test_each_agent_of_a_workflow_has_a_row(session, kept):
    for number in range(kept):
        file = session.with_suffix("") / "subagents" / "workflows" / "wf_1" / f"agent-w{number}.jsonl"
        write(file, reply(f"w{number}", 5, isSidechain=True, agentId=f"w{number}"))
    ledger = sl.load(write(session, *workflow()))
    assert (ledger.agents["kind"] == "workflow").sum() == 3 and ledger.subagent_bill[1:] == (3, kept)
    assert ledger.unlogged.query("agent != 'main'")["cache_write_5m_tokens"].tolist() == [27_900] * (3 - kept)


def test_a_selection_counts_only_its_own_missing_runs(session):
    write(session.with_name("s2.jsonl"), *background("s2"))
    write(session.with_name("s3.jsonl"), reply("alone", session="s3"))
    ledger = sl.load(write(session, *workflow()).parent)
    assert "of 4 subagent runs without" in ledger.notes[-1]
    assert ["of 1 subagent run without" in note for note in ledger.select(session="s2").notes] == [True]
    assert not ledger.select(session="s3").notes


@pytest.mark.parametrize("name", ["plain", "parallel-background", "workflow"])
def test_the_clients_running_total_is_not_added_to_the_estimate(shared_data, tmp_path, name):
    folder, without = shared_data / "client-scenarios" / name, shutil.ignore_patterns("subagents")
    shutil.copytree(folder / "projects", tmp_path / "p", ignore=without, copy_function=shutil.copyfile)
    served = json.loads((folder / "truth.json").read_text())["totals"]["served"]["cost_usd"]
    ledger = sl.load(tmp_path / "p")
    assert ledger.bill.total_usd == pytest.approx(served, rel=0.001)
    assert (ledger.agents.query("agent != 'main'")["unlogged_usd"] > 0).all()


def test_the_estimate_holds_on_projects_it_was_not_fitted_to(projects, history):
    sources = Sources([{re.sub(r"-\d$", "", folder.name): folder} for folder in sorted(projects.iterdir())])
    agents = Requests(RowTables(read(sources.logs)), ClaudeCodeReader(), sl.Catalog.of()).agents.all
    runs = [
        (agent, each) for agent in agents if agent.agent_key for each in agent.reports if each.final_tokens
    ]
    runs = list({(agent.session, agent.agent): (agent, report) for agent, report in runs}.values())
    spent = pd.concat([history.requests, history.unlogged]).groupby(AGENT_KEY)[list(TOKENS)].sum()
    tokens = spent.loc[[(agent.session, agent.agent) for agent, _ in runs]].to_numpy()
    true = np.column_stack([tokens[:, :3].sum(axis=1), tokens[:, 3:]])
    features = np.array([missing_runs.features(each.final_tokens, each.tool_uses) for _, each in runs])
    assert np.allclose(true.sum(axis=0) / features.sum(axis=0), missing_runs.WEIGHTS, rtol=0.02)

    publishers, estimate = np.array([agent.person for agent, _ in runs]), np.zeros(len(runs))
    for name in np.unique(publishers):
        out = publishers == name
        estimate[out] = features[out] * true[~out].sum(axis=0) / features[~out].sum(axis=0) @ PRICES
        print(name, out.sum(), f"{estimate[out].sum() / (true[out] @ PRICES).sum() - 1:+.0%}")
    ratios = pd.Series(true @ PRICES / estimate)
    print(len(runs), (1 / ratios - 1).abs().median(), ratios.between(*missing_runs.RANGE).mean())
    assert (1 / ratios - 1).abs().median() < 0.2 and ratios.between(*missing_runs.RANGE).mean() > 0.89


def test_cost_does_not_show_a_missing_run_as_free(session):
    done = CliRunner().invoke(app, ["cost", str(write(session, *background())), "--by", "role"])
    row = next(line for line in done.stdout.splitlines() if line.startswith("general-purpose"))
    assert row.split() == ["general-purpose", "$0.0977", "$0.0977"]
