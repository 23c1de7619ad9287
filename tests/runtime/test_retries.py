import pytest

import subagent_lab as sl
from tests.runtime.helpers import in_steps, launch, play, results

HELLO = in_steps(["Hello there, at some length. " * 20])


def failing(fault, times):
    return sl.Faults(at=dict.fromkeys(range(1, times + 1), fault), retry_after=45)


def delays(run):
    return run.ledger.retries.delay_seconds.dropna().tolist()


@pytest.mark.parametrize("fault", ["overloaded", "rate_limit", "server_error", "timeout", "unreachable"])
def test_a_refused_request_is_tried_again_and_costs_nothing(fault):
    run, _ = play(HELLO, faults=failing(fault, 2))
    assert (run.status, len(run.ledger.requests), run.ledger.retries.attempt.tolist()) == (
        "completed",
        1,
        [1, 2],
    )
    assert run.charged_usd == pytest.approx(run.ledger.cost_usd)


@pytest.mark.parametrize("fault", ["stream_error", "stream_end", "reset"])
def test_a_cut_stream_is_an_estimated_row_that_keeps_its_reservation(fault):
    run, emulator = play(HELLO, faults=failing(fault, 1))
    requests = run.ledger.requests
    assert requests.basis.tolist() == ["estimated", "emulated"]
    assert requests.message_id.tolist() == [bill.message_id for bill in emulator.billed]
    assert run.charged_usd > run.ledger.cost_usd + 8000 * 10 / 1e6
    assert run.answer.count("Hello") == 20


def test_delays_double_up_to_32_seconds_and_stop_after_ten_retries():
    run, _ = play(HELLO, faults=failing("overloaded", 99))
    expected = [0.5, 1, 2, 4, 8, 16, 32, 32, 32, 32]
    assert all(least <= delay <= 1.25 * least for least, delay in zip(expected, delays(run), strict=True))
    assert run.status == "failed" and "after 11 attempts" in run.reason


def test_retry_after_is_a_floor():
    assert delays(play(HELLO, faults=failing("rate_limit", 1))[0]) == [45]


def test_the_longest_delay_can_be_lifted():
    settings = {"env": {"CLAUDE_CODE_OVERLOADED_RETRY_MAX_DELAY_MS": "600000"}}
    assert max(delays(play(HELLO, faults=failing("overloaded", 10), settings=settings)[0])) >= 256


@pytest.mark.parametrize(("fault", "status"), [("overloaded", "completed"), ("server_error", "failed")])
def test_the_watchdog_retries_overload_without_end(fault, status):
    run, _ = play(HELLO, faults=failing(fault, 40), settings={"env": {"CLAUDE_CODE_RETRY_WATCHDOG": "1"}})
    assert run.status == status


def test_a_spend_cap_is_final_even_for_the_watchdog():
    run, emulator = play(
        HELLO, faults=failing("spend_cap", 1), settings={"env": {"CLAUDE_CODE_RETRY_WATCHDOG": "1"}}
    )
    assert (run.status, len(emulator.bodies)) == ("failed", 1)
    assert "spend_limit" in run.reason


def test_a_child_that_fails_takes_nobody_down():
    def script(request):
        if request.assignment.kind != "subtask":
            return "Done." if request.results else [launch(), launch("Explore")]
        return sl.Reply("Report.", fault=None if "Agent" in request.tools else "overloaded")

    run = sl.run(sl.Task("Go", script=script))
    assert run.ledger.agents.set_index("role").status.to_dict() == {
        "main": "completed",
        "fork": "completed",
        "Explore": "failed",
    }
    assert "overloaded_error" in results(run)[1]
