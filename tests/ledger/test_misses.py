import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ledger.helpers import at, following, ledger_of, random_ledger, request

FIRST = request(0, 0, 50_000)
HOUR = request(0, 0, 0, cache_write_1h_tokens=50_000)
FORKS = [{"session": "s", "agent": name, "parent": "main"} for name in "ab"]


def found(*requests, **frames):
    misses = ledger_of(*requests, **frames).misses
    return list(zip(misses["cause"], misses["tokens"], strict=True))


@pytest.mark.parametrize(
    "requests",
    [
        [FIRST, request(10, 50_000, 900)],
        [FIRST, request(900, 50_400, 500)],
        [FIRST, request(5, 0, 2000, purpose="side"), request(10, 50_000, 900)],
        [request(0, 0, 0, input_tokens=50_000), request(10, 0, 0, input_tokens=51_000)],
        [FIRST, request(1, 0, 9000, "a"), request(2, 8500, 500, "b")],
        [FIRST, request(1, 0, 9000, "a"), request(2, 0, 9000, "b", role="Plan")],
        [FIRST, request(1, 0, 9000, "a"), request(100, 0, 9000, "b")],
        [FIRST, request(1, 0, 50_000, session="another run")],
    ],
)
def test_what_was_not_paid_for_twice_is_no_miss(requests):
    assert found(*requests) == []


@pytest.mark.parametrize(
    ("before", "seconds", "changes", "cause"),
    [
        (FIRST, 301, {}, "expired"),
        (FIRST, 299, {}, "unknown"),
        (HOUR, 3000, {}, "unknown"),
        (HOUR, 3601, {}, "expired"),
        (FIRST, 10, {"model": "sonnet"}, "model switch"),
        (FIRST, 10, {"model": "us.anthropic.claude-opus-5-6"}, "unknown"),
        (FIRST, 10, {"speed": "fast"}, "prefix changed"),
        (FIRST, 10, {"purpose": "compaction"}, "compaction"),
        (FIRST, 900, {"miss_diagnosis": "tools_changed"}, "prefix changed"),
        (FIRST, 10, {"miss_diagnosis": "messages_changed"}, "prefix changed"),
        (FIRST, 10, {"miss_diagnosis": "model_changed"}, "model switch"),
        (FIRST, 900, {"miss_diagnosis": "previous_message_not_found"}, "expired"),
    ],
)
def test_each_cause(before, seconds, changes, cause):
    assert found(before, request(seconds, 10_000, 41_000, **changes)) == [(cause, 40_000)]


def test_the_loss_is_the_write_less_the_read():
    short = ledger_of(FIRST, request(400, 10_000, 41_000)).misses
    long = ledger_of(HOUR, request(4000, 0, 0, cache_write_1h_tokens=30_000, input_tokens=21_000)).misses
    assert short.loc[0, ["lost_usd", "idle_seconds"]].tolist() == pytest.approx([0.04 * (5 - 0.2), 400])
    assert long["lost_usd"].item() == pytest.approx(0.03 * (8 - 0.2) + 0.02 * (4 - 0.2))


def test_a_read_renews_the_lifetime_that_was_written():
    ping = request(3000, 50_000, 0, purpose="keep_alive")
    assert found(HOUR, ping, request(6000, 0, 50_000)) == [("unknown", 50_000)]


def test_a_shorter_prompt_was_edited():
    assert found(FIRST, request(10, 10_000, 30_000)) == [("prefix changed", 30_000)]


@pytest.mark.parametrize("boundary_seconds", [0, 20, 30])
def test_the_request_after_a_compaction_rebuilds_its_context(boundary_seconds):
    boundary = following(FIRST, time=at(boundary_seconds), message_id="")
    later = [request(30, 10_000, 4000), request(40, 10_000, 4500)]
    assert found(FIRST, *later, compactions=[boundary]) == [("compaction", 4000), ("unknown", 4000)]


def test_a_logged_summarising_call_marks_a_compaction_too():
    call = request(10, 50_000, 0, purpose="compaction", input_tokens=900)
    assert found(FIRST, call, request(30, 10_000, 4000)) == [("compaction", 4000)]


def test_a_fork_should_read_its_parents_prefix():
    def forks(seconds, read, **more):
        return [
            request(seconds + n, read, 50_300 - read, name, kind="fork", **more)
            for n, name in enumerate("ab")
        ]

    assert found(FIRST, *forks(10, 50_000), agents=FORKS) == []
    assert found(FIRST, *forks(400, 0), agents=FORKS) == [("expired", 50_000), ("siblings racing", 50_000)]
    assert found(FIRST, forks(10, 0, model="haiku")[0]) == [("model switch", 50_000)]


def test_twins_that_start_together_both_pay_for_all_but_their_briefs():
    briefs = [{"session": "s", "agent": name, "brief_tokens": 500} for name in "ab"]
    twins = request(1, 0, 9000, "a"), request(1.5, 0, 9000, "b")
    assert found(*twins, agents=briefs) == [("siblings racing", 8500)]


def test_a_cold_start_pays_for_what_a_warm_sibling_read():
    starts = request(0, 0, 9000, "a"), request(20, 7000, 2000, "b"), request(1000, 0, 9000, "c")
    assert found(*starts) == [("cold start", 7000)]


def test_the_sessions_of_a_history_share_a_cache():
    sessions = [{"session": name, "client": "claude-code"} for name in "st"]
    assert found(FIRST, request(5000, 0, 52_000, session="t"), sessions=sessions) == [("cold start", 50_000)]


@given(st.integers())
def test_a_miss_is_never_more_than_its_request_paid(seed):
    ledger = random_ledger(seed)
    rows = ledger.misses.merge(ledger.requests, on="message_id", validate="1:1")
    assert rows["tokens"].between(1, rows["context_tokens"] - rows["cache_read_tokens"]).all()
    assert (rows["lost_usd"].between(0, rows["cost_usd"]) | rows["cost_usd"].isna()).all()
