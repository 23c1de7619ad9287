import asyncio
import random
import signal
import threading

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subagent_lab as sl
from subagent_lab import signals
from tests.runtime.helpers import in_steps, play, survey, until

BUSY = [sl.Reply("Looking.", [sl.Call("LS")], output_tokens=900)] * 30


def billed_usd(emulator):
    return sum(emulator.catalog.cost(bill.model, bill.usage) for bill in emulator.billed)


@given(st.floats(0.001, 0.6), st.integers(1, 8), st.sampled_from(["inline", "fork", "independent"]))
def test_parallel_agents_never_pass_the_budget_and_use_most_of_it(budget, count, strategy):
    task = in_steps(["Looked."], BUSY * 3, subtasks=["part"] * count, workspace=None)
    run, emulator = play(task, strategy, budget_usd=budget)
    assert run.status == "budget" and "budget" in run.reason
    assert run.ledger.cost_usd == pytest.approx(billed_usd(emulator))
    assert run.ledger.cost_usd <= budget
    assert run.ledger.cost_usd > 0.65 * budget - 0.035
    assert "estimated" not in set(run.ledger.requests.basis), "it stops only when nothing is outstanding"


def test_a_budget_in_tokens():
    run = sl.run(survey(), "independent", budget_tokens=100_000)
    assert run.status == "budget" and "100,000 tokens" in run.reason
    assert 0 < run.spent_tokens <= 100_000


def test_a_run_out_of_budget_has_not_passed_its_check():
    run = sl.run(survey(check=lambda answer, folder: True), "fork", budget_usd=0.03)
    assert (run.status, run.passed) == ("budget", None)


@pytest.mark.parametrize("first_seed", range(0, 200, 25))
def test_faults_and_stops_at_random_moments_lose_nothing(first_seed):
    threads, processes = set(threading.enumerate()), set(psutil.Process().children(recursive=True))
    statuses = {chaos(seed) for seed in range(first_seed, first_seed + 25)}
    assert {"stopped", "completed", "account"} <= statuses
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
        assert not thread.is_alive()
    assert set(psutil.Process().children(recursive=True)) <= processes


def chaos(seed):
    dice = random.Random(seed)
    budget, leftovers, started = dice.choice([0.3, 1.0, 5.0]), [], threading.Event()
    steps = [sl.Call("LS"), sl.Call("Bash", command="true") if seed % 10 == 0 else sl.Call("LS")]
    task = in_steps(["Looked."], steps, subtasks=[f"part {n}" for n in range(20)], allow=["Bash(true)"])

    def script(request):
        """Plans the stops on the virtual clock, and notes which tasks are alive."""
        started.wait()
        if not leftovers:
            loop = asyncio.get_running_loop()
            for _ in range(4):
                loop.call_later(
                    dice.uniform(0, 15), lambda: run.stop(dice.choice(run.agents[1:] or run.agents).agent)
                )
            if dice.random() < 0.4:
                loop.call_later(dice.uniform(0, 30), run.stop)
            if seed % 5 == 3:
                loop.call_later(dice.uniform(0, 10), signal.raise_signal, signal.SIGTERM)
            (conducting,) = (job for job in asyncio.all_tasks() if job.get_coro().__name__ == "execute")
            conducting.add_done_callback(lambda _: leftovers.extend(asyncio.all_tasks()))
            leftovers.append(None)
        return task.script(request)

    account = (
        {dice.randint(1, 12): dice.choice(["no_credit", "bad_key", "spend_cap"])} if seed % 3 == 1 else {}
    )
    rates = {"overloaded": 0.3, "stream_error": 0.03, "stream_end": 0.03, "reset": 0.03}
    faults = sl.Faults(**rates, at=account, answers_as="fable" if seed % 4 == 2 else None, seed=seed)
    emulator = sl.Emulator(script, faults=faults)
    run = sl.start(task, dice.choice(["fork", "independent"]), client=emulator, budget_usd=budget)
    with signals.handle_signals(lambda _: run.stop()):  # as the command does
        started.set()
        assert until(lambda: run.wait(0.01).done)
    requests = run.ledger.requests
    assert sorted(requests.message_id) == sorted(bill.message_id for bill in emulator.billed)
    assert max(billed_usd(emulator), run.ledger.cost_usd) <= run.charged_usd + 1e-9 <= budget + 2e-9
    assert {agent.state for agent in run.agents} <= {"completed", "stopped", "failed"}
    assert run.status != "failed" or run.fault, "no fault here is the policy's"
    if run.fault == "account":
        assert account and run.passed is None
    if faults.answers_as and emulator.billed:
        assert any("answered as claude-fable-5-2" in note for note in run.notes)
    assert [job for job in leftovers if job and "athrow" not in repr(job)] == []
    run.close()
    return run.fault or run.status


def test_a_run_says_whether_its_budget_made_it_wait():
    task = in_steps(["Looked."], ["Done."], subtasks=["part"] * 4, workspace=None)
    free, tight = (play(task, "fork", budget_usd=budget)[0] for budget in (None, 0.1))
    assert (free.waited_for_budget, tight.waited_for_budget, tight.status) == (False, True, "completed")


def limits(emulator):
    return [body["max_tokens"] for body in emulator.bodies]


@pytest.mark.parametrize("answers_as", ["opus", "fable", "claude-fable-5"])
@pytest.mark.parametrize("strategy", ["fork", "independent"])
def test_a_server_that_answers_as_a_more_expensive_model_stays_within_the_budget(answers_as, strategy):
    endless = [sl.Reply("Looking.", [sl.Call("LS")], output_tokens=8_000)] * 9
    task = in_steps(["Looked."], endless, subtasks=["part"] * 40, workspace=None)
    policy = sl.Policy(strategy, subagent_model=None if strategy == "fork" else "haiku", max_concurrency=40)
    run, emulator = play(task, policy, faults=sl.Faults(answers_as=answers_as), budget_usd=2)
    assert run.status == "budget" and 1.5 < billed_usd(emulator) <= 2
    assert any(f"answered as {emulator.billed[0].model} when asked for claude-sonnet" in n for n in run.notes)


def test_even_the_first_reply_of_such_a_server_cannot_pass_the_budget():
    task = in_steps([sl.Reply("Long.", output_tokens=60_000)], workspace=None)
    run, emulator = play(task, faults=sl.Faults(answers_as="claude-fable-5"), budget_usd=2)
    assert run.status == "budget" and billed_usd(emulator) <= 2


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("sonnet", {}, 64_000),
        ("sonnet", {"max_tokens": "200k"}, 128_000),
        ("sonnet", {"max_tokens": 500}, 500),
        ("claude-opus-4-1", {}, 32_000),
    ],
)
def test_a_reply_has_room_to_think(model, options, expected):
    _, emulator = play(in_steps(["Done."], workspace=None), sl.Policy(model=model), **options)
    assert limits(emulator) == [expected]


def test_the_default_live_budget_pays_for_long_thinking_at_the_first_attempt():
    task = in_steps([sl.Reply("", [sl.Call("LS")], thinking_tokens=30_000)], workspace=None)
    run, emulator = play(task, budget_usd=2)
    assert (run.status, list(run.ledger.requests.stop_reason)) == ("completed", ["tool_use", "end_turn"])
    assert min(limits(emulator)) > 30_000


def test_that_room_does_not_stop_twelve_subagents_from_working_at_once():
    task = in_steps(["Looked."], [sl.Reply("Done.", seconds=100)], subtasks=["part"] * 12, workspace=None)
    run, emulator = play(task, "fork", budget_usd=2)
    starts = [bill.time for bill in emulator.billed[1:13]]
    assert run.status == "completed" and max(starts) - min(starts) < 100


def test_a_reply_that_the_budget_cut_short_is_asked_for_again_with_more_room():
    task = in_steps([sl.Reply("Worked it out.", thinking_tokens=20_000)], workspace=None)
    run, emulator = play(task, budget_usd=0.5)
    assert (run.status, run.answer) == ("completed", "Worked it out.")
    assert list(run.ledger.requests.stop_reason) == ["max_tokens", "end_turn"]
    assert emulator.bodies[0]["messages"] == emulator.bodies[1]["messages"]
    assert run.ledger.cost_usd == pytest.approx(billed_usd(emulator))


def test_a_reply_that_the_budget_cannot_pay_for_ends_the_run_and_names_the_option():
    task = in_steps([sl.Reply("Worked it out.", thinking_tokens=50_000)], workspace=None)
    run, emulator = play(task, budget_usd=0.3)
    assert (run.status, run.answer) == ("budget", "") and "--budget-usd" in run.reason
    assert billed_usd(emulator) <= 0.3


def test_ten_lost_streams_do_not_use_up_the_default_live_budget():
    faults = sl.Faults(at=dict.fromkeys(range(2, 12), "reset"))
    run, _ = play(in_steps([sl.Call("LS")], workspace=None), faults=faults, budget_usd=2)
    assert (run.status, len(run.ledger.retries)) == ("completed", 10)


def test_an_ordinary_first_reply_is_paid_for_once_under_a_small_budget():
    run, emulator = play(in_steps([sl.Reply("Done.", output_tokens=2_000)], workspace=None), budget_usd=0.05)
    assert (run.status, len(emulator.billed)) == ("completed", 1)


@pytest.mark.parametrize(("output_tokens", "status"), [(2_000, "completed"), (8_000, "budget")])
def test_a_reply_that_begins_at_rates_that_the_budget_cannot_pay_is_dropped(output_tokens, status):
    task = in_steps([sl.Reply("Done.", output_tokens=output_tokens)], workspace=None)
    run, emulator = play(task, faults=sl.Faults(answers_as="fable"), budget_usd=0.3)
    assert (run.status, emulator.billed[0].cut) == (status, True)
    assert billed_usd(emulator) <= run.charged_usd <= 0.3
