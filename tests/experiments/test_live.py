"""Spending, against a loopback server."""

import os
import random
import signal
import subprocess
import sys
import threading
import time

import anthropic
import httpx2
import pytest

import subagent_lab as sl
from subagent_lab.text.words import format_usd
from subagent_lab.views.plot.spending import cost_bars
from tests.experiments.scripts import HIGH, MEDIUM, Reader, single_task, split_task

TASK = single_task(lambda request: "done")


def saved_text(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file() and path.name != ".lock")


def test_a_live_experiment_has_a_budget_shows_its_cost_first_and_is_kept(provider, home, capsys):
    experiment = sl.Experiment(TASK, [MEDIUM, HIGH], repeats=2)
    estimate = experiment.estimate()
    assert not provider.bodies
    emulated = sl.compare(TASK, [MEDIUM, HIGH], repeats=2).ledger.cost_usd
    assert estimate.total_usd == pytest.approx(emulated)
    for shown in (repr(estimate), estimate._repr_html_()):
        assert f"4 live runs, expected to cost about {format_usd(emulated)}" in shown
    result = experiment.run(client=provider.client(), progress=False)
    assert "4 live runs, expected to cost about $" in capsys.readouterr().err
    assert (result.basis, result.budget_usd) == ("measured", 2)
    assert result.ledger.cost_usd == pytest.approx(8 * provider.request_usd)
    assert len({str(body["system"]) for body in provider.bodies}) == 4
    assert result.store.is_relative_to(home)
    assert sl.Experiment.open(result.store).ledger.cost_usd == result.ledger.cost_usd


def test_earlier_runs_replace_the_emulated_estimate(provider, tmp_path):
    sl.compare(TASK, [MEDIUM], client=provider.client, store=tmp_path / "results")
    estimate = sl.Experiment(TASK, [MEDIUM], repeats=4, store=tmp_path / "results").estimate()
    assert estimate.total_usd == pytest.approx(3 * 2 * provider.request_usd)
    finished = sl.Experiment(TASK, [MEDIUM], store=tmp_path / "results").estimate()
    assert finished.total_usd == 0 and "nothing more to pay" in repr(finished)
    with pytest.raises(sl.LabError, match="its runs are measured"):
        sl.compare(TASK, [MEDIUM], store=tmp_path / "results")


def test_the_estimate_counts_the_runs_that_used_up_their_share(provider, tmp_path):
    settings = {"store": tmp_path / "results", "budget_usd": 5, "run_budget_usd": 0.1}
    sl.compare(TASK, [MEDIUM], client=provider.client, **settings)
    provider.turns = 10**6
    runs = sl.compare(TASK, [MEDIUM], repeats=2, client=provider.client, **settings).runs
    assert list(runs["status"]) == ["completed", "budget"]
    estimate = sl.Experiment(TASK, [MEDIUM], repeats=3, **settings).estimate()
    assert estimate.total_usd == pytest.approx(len(provider.bodies) * provider.request_usd / 2)


@pytest.mark.parametrize(
    "budget",
    [{"run_budget_usd": 0}, {"run_budget_usd": 0.004}, {"budget_usd": 0.01}, {"budget_tokens": 3000}],
)
def test_a_budget_that_would_cut_runs_short_is_refused_before_any_spending(provider, tmp_path, budget):
    experiment = sl.Experiment(TASK, [MEDIUM, HIGH], repeats=4, store=tmp_path / "results", **budget)
    for attempt in (experiment.estimate, lambda: experiment.run(client=provider.client)):
        with pytest.raises(sl.LabError, match=r"would cut 8 runs short.*Raise budget_usd"):
            attempt()
    assert not provider.bodies
    assert not sl.compare(TASK, [MEDIUM], client=provider.client, store=tmp_path / "results").remaining


def test_a_run_that_will_be_made_again_does_not_pass_for_a_cheap_failure(provider, tmp_path):
    sl.compare(TASK, [MEDIUM, HIGH], repeats=2, client=provider.client, store=tmp_path / "results")
    provider.refuses = True
    result = sl.compare(TASK, [MEDIUM, HIGH], repeats=3, client=provider.client, store=tmp_path / "results")
    assert list(result.runs["in_summary"]) == [True, True, False] * 2
    assert list(result.summary["cost_usd"]) == pytest.approx([2 * provider.request_usd] * 2)
    assert list(result.summary["success_rate"]) == [1, 1]
    assert cost_bars(result).notes == [format_usd(2 * provider.request_usd)] * 2


def test_one_budget_covers_every_run(provider):
    provider.turns = 10**6
    result = sl.compare(TASK, [MEDIUM, HIGH], repeats=5, client=provider.client, budget_usd=0.2)
    assert 0.1 < len(provider.bodies) * provider.request_usd <= 0.2
    assert result.ledger.cost_usd == pytest.approx(len(provider.bodies) * provider.request_usd)
    assert result.winner is None


def test_a_wrong_key_stops_early_is_not_saved_and_spoils_no_run(provider, tmp_path):
    experiment = sl.Experiment(TASK, [MEDIUM, HIGH], repeats=3, store=tmp_path / "results")
    provider.refuses = True
    refused = experiment.run(client=provider.client)
    assert (len(provider.bodies), refused.remaining) == (3, 6)
    assert "invalid key" in refused.notes[0]
    assert provider.key not in saved_text(tmp_path)
    provider.refuses = False
    assert experiment.run(client=provider.client).runs["success"].all()


def test_killed_at_random_moments_it_ends_with_each_run_once(provider, start_command, tmp_path):
    provider.turns, provider.delay = 3, 0.01
    arguments, draw = ("--repeats", "4", "--budget-usd", "10", "--run-budget-usd", "0.5"), random.Random(0)
    for _ in range(3):
        with start_command(*arguments) as process:
            provider.wait_for(len(provider.bodies) + draw.randint(2, 8), process)
            time.sleep(draw.uniform(0, 0.01))
            process.kill()
    with start_command(*arguments) as process:
        assert process.wait() == 0
    result = sl.Experiment.open(tmp_path / "results")
    lost = result.attempts[result.attempts["status"] == "lost"]
    assert list(result.runs["status"]) == ["completed"] * 12
    assert len(result.attempts) == 12 + len(lost) > 12
    assert result.charged_usd == pytest.approx(36 * provider.request_usd + 0.5 * len(lost))
    assert 0 <= len(provider.bodies) - len(result.ledger.requests) <= len(lost)  # at most the one in flight


def test_a_run_is_saved_even_if_nobody_reads_its_output(tmp_path, home):
    command = [sys.executable, "-u", "-m", "subagent_lab", "run", "one-liner"]
    saving = ["--save", "run.parquet", "--patch", "run.patch"]
    with subprocess.Popen([*command, *saving], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert sl.load(tmp_path / "run.parquet").cost_usd > 0
    assert "\n+" in (tmp_path / "run.patch").read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_all_spending_and_keeps_the_ledger(provider, start_command, tmp_path, workers):
    provider.turns, provider.delay = 10**6, 0.05
    with start_command("--workers", str(workers), "--budget-usd", "100", "--run-budget-usd", "20") as process:
        while len({str(body["system"]) for body in provider.bodies}) < workers:
            provider.wait_for(len(provider.bodies) + 4, process)
        process.send_signal(signal.SIGINT)  # to this process alone, as a notebook's interrupt may be
        out, error = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "It was interrupted." in out and "Traceback" not in error
    result = sl.Experiment.open(tmp_path / "results")
    assert list(result.runs["status"]) == ["interrupted"] * workers
    assert 0 <= len(provider.bodies) - len(result.ledger.requests) <= len(result.ledger.unlogged)
    assert result.winner is None


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_an_interrupt_raises_with_the_comparison_so_far(tmp_path):
    interrupts = [True]

    def script(request):
        if request.effort == "high" and request.turn and interrupts:
            interrupts.pop()
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.3)
        return sl.Call("LS", path=".") if request.turn < 50 else "done"

    experiment = sl.Experiment(single_task(script), [MEDIUM, HIGH], store=tmp_path)
    with pytest.raises(sl.Interrupted) as stopped:
        experiment.run()
    assert "interrupted" in set(stopped.value.result.runs["status"])
    assert stopped.value.ledger.cost_usd > 0
    resumed = experiment.run()
    assert list(resumed.runs["status"]) == ["completed"] * 2
    assert resumed.ledger.cost_usd > resumed.runs["cost_usd"].sum()
    assert resumed.ledger.bill.total_usd == pytest.approx(resumed.attempts["cost_usd"].sum())


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_an_interrupt_while_a_run_is_starting_keeps_what_it_was_billed(tmp_path, monkeypatch):
    clock, has_billed = type(sl.Emulator().clock), threading.Event()
    submit = clock.submit

    def script(request):
        if request.turn:
            has_billed.set()
        return sl.Call("LS", path=".")

    def interrupted_submit(self, coroutine):
        future = submit(self, coroutine)
        if any(tmp_path.rglob("*.started")):
            assert has_billed.wait(30)
            signal.raise_signal(signal.SIGINT)
        return future

    monkeypatch.setattr(clock, "submit", interrupted_submit)
    with pytest.raises(sl.Interrupted) as stopped:
        sl.compare(single_task(script), [MEDIUM, HIGH], store=tmp_path)
    assert list(stopped.value.result.runs["status"]) == ["interrupted"]
    assert stopped.value.ledger.cost_usd > 0 and not sl.running()
    assert "1 attempt cut off" in str(stopped.value.result) and "budget" not in str(stopped.value.result)


def test_measured_runs_have_the_simulators_prediction_beside_them(home):
    def client():
        """The emulator's answers through a plain client, which the lab takes for a live one."""
        inner = sl.Emulator(Reader(turns=3)).client()._client
        http = httpx2.AsyncClient(transport=inner._transport)
        return anthropic.AsyncAnthropic(api_key="x", base_url="http://127.0.0.1", http_client=http)

    arms = ["inline", "fork", "independent", sl.Policy("fork", model="opus")]
    result = sl.compare(split_task(), arms, client=client, budget_usd=10)
    summary = result.summary
    assert set(summary["predicted_from"]) == {"fork"}
    assert summary.loc["fork", "predicted_usd"] == pytest.approx(summary.loc["fork", "cost_usd"], rel=0.01)
    # The script takes the same steps on any model.
    same_work = result.predicted(sl.Assumptions(steps=1)).drop("independent")
    opus = same_work.loc["fork, model=opus"]
    assert opus["predicted_usd"] == pytest.approx(opus["cost_usd"], rel=0.01)
    assert list(same_work["predicted_usd"]) == pytest.approx(list(same_work["cost_usd"]), rel=0.1)
    assert summary.loc["independent", "predicted_usd"] > 0
    assert "simulated" in repr(result) and "takes other steps" in " ".join(repr(result).split())


def test_the_simulator_knows_that_a_script_takes_the_same_steps_on_any_model():
    arms = [sl.Policy("fork"), *(sl.Policy("fork", model=model) for model in ("opus", "haiku"))]
    found = sl.compare(split_task(script=Reader(turns=3)), arms).predicted()
    assert list(found["predicted_usd"]) == pytest.approx(list(found["cost_usd"]), rel=0.01)


def test_a_budget_that_pays_for_only_some_runs_is_refused_before_any_spending(provider):
    with pytest.raises(sl.LabError, match="pays for only about"):
        sl.compare(TASK, [MEDIUM], repeats=900, client=provider.client, budget_usd=1, run_budget_usd=0.5)
    assert not provider.bodies


def test_a_live_winner_without_a_check_says_that_quality_was_not_judged(provider):
    arms = {model: sl.Policy("inline", model=model) for model in ("haiku", "opus")}
    result = sl.compare(sl.Task("Look."), arms, client=provider.client, repeats=2, budget_usd=20)
    assert result.winner == "haiku"
    assert "No check judged the work, so this compares cost alone, not quality." in result.verdict
