import asyncio

import anthropic
import pytest

import subagent_lab as sl
from tests.emulator.api import Api, text, user

TURN = user(text(1000, ttl="5m"))


def long_reply(request):
    return sl.Reply(output_tokens=600)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("rate_limit", anthropic.RateLimitError),
        ("server_error", anthropic.InternalServerError),
        ("timeout", anthropic.GatewayTimeoutError),
        ("overloaded", anthropic.OverloadedError),
        ("unreachable", anthropic.APIConnectionError),
        ("reset", anthropic.APIConnectionError),
    ],
)
def test_a_request_that_fails_before_its_response_bills_and_caches_nothing(fault, error):
    api = Api(faults=sl.Faults(at={1: fault}))
    with pytest.raises(error):
        api.send(TURN)
    assert api.emulator.billed == []
    assert api.split(TURN) == (0, 0, 1000)


def test_a_rate_limit_says_when_to_retry_and_a_spend_cap_lasts():
    api = Api(faults=sl.Faults(at={1: "rate_limit", 2: "spend_cap"}, retry_after=17))
    with pytest.raises(anthropic.RateLimitError) as limited:
        api.send(TURN)
    assert limited.value.response.headers["retry-after"] == "17"
    for _ in range(2):
        with pytest.raises(anthropic.EnforcedSpendLimitReachedError) as capped:
            api.send(TURN)
        assert "retry-after" not in capped.value.response.headers


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("stream_error", anthropic.APIStatusError),
        ("reset", anthropic.APIConnectionError),
        ("stream_end", None),
    ],
)
def test_a_cut_stream_is_billed_so_far_and_has_written_the_cache(fault, error):
    api = Api(long_reply, faults=sl.Faults(at={1: fault}))
    if error:
        with pytest.raises(error):
            api.stream(TURN)
    else:
        assert api.stream(TURN).stop_reason is None
    assert api.split(TURN) == (1000, 0, 0)
    assert [(bill.cut, bill.usage.output_tokens) for bill in api.emulator.billed] == [
        (True, 300),
        (False, 600),
    ]


@pytest.mark.parametrize(("patience", "bills"), [(0.5, []), (3.05, [(True, 120)]), (20, [(False, 600)])])
def test_a_request_that_the_client_gives_up_is_billed_until_then(patience, bills):
    api = Api(long_reply)

    async def read():
        async with api.open_stream(TURN) as stream:
            await stream.until_done()

    async def impatient():
        await asyncio.wait([asyncio.create_task(read())], timeout=patience)

    api.emulator.clock.submit(impatient()).result()
    assert [(bill.cut, bill.usage.output_tokens) for bill in api.emulator.billed] == bills


def test_rates_are_seeded():
    def failures(seed):
        api = Api(faults=sl.Faults(overloaded=0.3, seed=seed))

        async def many():
            return await asyncio.gather(*(api.create(user("Hi")) for _ in range(200)), return_exceptions=True)

        return [isinstance(outcome, anthropic.OverloadedError) for outcome in asyncio.run(many())]

    first = failures(1)
    assert first == failures(1) != failures(2)
    assert 40 < sum(first) < 80


def test_a_script_can_fail_a_request():
    api = Api(lambda request: sl.Reply("Fine.", fault="overloaded" if "bad" in request.text else None))
    assert api.send(user("good")).stop_reason == "end_turn"
    with pytest.raises(anthropic.OverloadedError):
        api.send(user("bad"))
