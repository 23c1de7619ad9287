"""What a new client, cache scheme or policy field gets without a change to the simulator."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from subagent_lab.clients import PROFILES, ClientProfile, ClientSettings
from subagent_lab.policy import FIELDS
from tests.simulation.bills import agent_requests, bare, usage

LONG_SESSION = agent_requests(range(20_000, 380_000, 2_000))


def history_of(*clients):
    requests = [row | {"session": client} for client in clients for row in LONG_SESSION]
    return sl.Ledger({"requests": requests, "sessions": [{"session": c, "client": c} for c in clients]})


def test_an_unknown_client_keeps_its_name_and_gets_no_other_clients_lines():
    ledger = history_of("toy")
    assert sl.simulate(ledger).sessions.client.tolist() == ["toy"]
    assert sl.simulate(ledger).cost_usd == pytest.approx(ledger.cost_usd)
    advice = sl.advise(ledger, keep_models=True)
    assert advice.line[0].startswith("Policy(compact_window=")
    assert "no profile of toy" in " ".join(advice.notes)
    assert "Claude Code" not in str(advice)


def test_one_profile_gives_a_client_its_own_advice(monkeypatch):
    entries = {"compact_window": lambda window: {"limit": window}}
    own = ClientSettings(version="1", user_folder="~/.toy/", file="toy.json", entries=entries)
    monkeypatch.setitem(PROFILES, "toy", ClientProfile("toy", "Toy", windows=(120_000,), settings=own))
    advice = sl.advise(history_of("toy", "lab"))
    assert advice.settings_by_client == {"toy": {"limit": 120000}, "lab": {}}
    assert advice["where"][0].endswith("toy.json")
    on_opus = sl.advise(sl.simulate(history_of("toy"), model="opus"), assumptions={"steps": 1}).considered
    assert "no setting of Toy is known for model" in on_opus.why_not.tolist()


def test_a_workload_still_pickles_after_a_replay():
    work = sl.Workload.teaching(client="claude-code")
    assert sl.simulate(work).cost_usd == sl.simulate(pickle.loads(pickle.dumps(work))).cost_usd


def test_the_cache_lives_as_long_as_the_catalog_says():
    model = {"input": 2, "output": 10, "read": 0.2, "cache": "ours"}
    prices = {
        "caches": {"ours": {"lifetime_seconds": "10m", "write_factor": 1.5}},
        "models": {"local": model},
    }
    steps = [{"add": 10_000}, {"pause": "9m"}, {"pause": "11m"}]
    work = sl.Workload.written({"client": "api", "model": "local", "steps": steps}, prices=prices)
    assert usage(work) == usage(work, cache_ttl="1h") == [(0, 10_000), (10_000, 0), (0, 10_000)]
    assert usage(bare(steps))[1] == (0, 10_000)


def test_a_field_that_the_simulator_does_not_know_is_an_error(tmp_path):
    package = shutil.copytree(
        Path(sl.__file__).parent, tmp_path / "subagent_lab", ignore=shutil.ignore_patterns("__pycache__")
    )
    policy = (package / "policy.py").read_text("utf-8")
    declared = '    trim: int | None = _field("Trim", "Tokens.", parse_tokens)\n    def __post_init__'
    (package / "policy.py").write_text(policy.replace("    def __post_init__", declared), "utf-8")
    code = "import subagent_lab as sl; sl.sweep(sl.Workload.teaching(), trim=['1k', '2k'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True)
    assert b"The simulator does not know what trim changes" in done.stderr


PAUSED = sl.Workload.written(
    {"client": "claude-code", "system": "10k", "steps": [{"add": "9k", "repeat": 40, "pause": "2h"}]}
)
VALUES = {name: [None, *field.choices[-8:]] for name, field in FIELDS.items() if field.to_number}


def test_the_subagents_cache_reaches_a_main_agents_summary_in_a_sweep_too():
    base = sl.Policy(cache_ttl="1h", compact_window="150k")
    together = sl.sweep(PAUSED, base, subagent_cache_ttl=["5m", "1h"]).cost_usd.tolist()
    alone = [sl.simulate(PAUSED, base, subagent_cache_ttl=ttl).cost_usd for ttl in ("5m", "1h")]
    assert together == pytest.approx(alone)
    assert alone[0] < alone[1]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.fixed_dictionaries({name: st.sampled_from(values) for name, values in VALUES.items()}))
def test_no_field_reuses_a_bill_that_it_changes(base):
    for name, values in VALUES.items():
        policies = [base | {name: value} for value in values[:3]]
        alone = [sl.sweep(PAUSED, [policy], baseline=policy).cost_usd[0] for policy in policies]
        assert sl.sweep(PAUSED, policies).cost_usd.tolist() == pytest.approx(alone, nan_ok=True)


def test_simulate_takes_a_policys_fields_by_name():
    work = sl.Workload.teaching()
    named = sl.simulate(work, "fork", model="opus").cost_usd
    assert named == sl.simulate(work, sl.Policy(strategy="fork", model="opus")).cost_usd
    assert named != sl.simulate(work, "fork").cost_usd
    with pytest.raises(sl.LabError, match="Did you mean 'model'"):
        sl.simulate(work, modle="opus")


def test_the_sweep_command_gives_the_librarys_figures(cli, tmp_path):
    ledger = history_of("claude-code")
    ledger.save(tmp_path / "saved.parquet")
    options = tmp_path / "saved.parquet", "--compact-window", "150k", "--compact-window", "20k"
    rows = json.loads(cli("sweep", *options, "--json").stdout)
    expected = sl.sweep(ledger, compact_window="150k", ranges=True).iloc[0]
    assert [row["label"] for row in rows] == ["baseline", "compact_window=150k", "compact_window=20k"]
    assert rows[1]["saving_low_usd"] == pytest.approx(expected.saving_low_usd)
    assert "compact_window=20k: A compact window of 20k is too small" in cli("sweep", *options).stdout
    assert "Give the values to try" in cli("sweep", options[0]).stderr


@pytest.mark.parametrize(
    ("option", "typed", "values"),
    [
        ("compact_window", "150k,300k", ["150k", "300k"]),
        ("compact_window", "150000,300000", ["150k", "300k"]),
        ("compact_window", "150000,300k", ["150k", "300k"]),
        ("subagent_compact_window", "150,000, 300,000", ["150k", "300k"]),
        ("compact_reserve", "20,000", ["20k"]),
        ("cache_ttl", "5m,1h", ["5m", "1h"]),
    ],
)
def test_a_comma_lists_values_unless_it_separates_thousands(cli, tmp_path, option, typed, values):
    history_of("claude-code").save(tmp_path / "saved.parquet")
    done = cli("sweep", tmp_path / "saved.parquet", f"--{option.replace('_', '-')}", typed, "--json")
    labels = [row["label"] for row in json.loads(done.stdout)]
    assert labels == ["baseline", *(sl.Policy(**{option: value}).label for value in values)]


def test_another_providers_model_can_be_simulated():
    steps = [{"add": 10_000}, {"pause": "20m"}]
    assert [read > 0 for read, _ in usage(bare(steps), model="gpt-5.4")] == [False, True]
    assert [read > 0 for read, _ in usage(bare(steps))] == [False, False]
