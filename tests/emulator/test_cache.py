"""No recording shows expiry, races or the look-back limit: those tests rest on the documentation."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

import subagent_lab as sl
from tests.emulator.api import MODEL, TOOL, Api, assistant, call, marker, result, text, user


def test_only_a_breakpoint_writes_and_only_a_breakpoint_reads():
    api = Api()
    assert api.split(user(text(1000))) == (0, 0, 0)
    assert api.split(user(text(1000), text(100, ttl="5m"))) == (0, 0, 1100)
    assert api.split(user(text(1000), text(100))) == (0, 0, 0)
    assert api.split(user(text(1000), text(100, "other", ttl="5m"))) == (0, 0, 1100)


def test_a_string_equals_one_block_and_markers_are_not_part_of_the_key():
    api = Api()
    api.send(user(text(1000, ttl="5m")))
    plain = {"role": "user", "content": text(1000)["text"]}
    assert api.split(plain, assistant(text(10)), user(text(20)), cache_control=marker()) == (1000, 0, 30)


def test_the_order_of_keys_counts_only_inside_a_schema():
    api, turn = Api(), user(text(1000, ttl="5m"))
    tool = TOOL | {"input_schema": {"type": "object", "properties": {}}}
    api.send(turn, tools=[tool])
    assert api.split(turn, tools=[dict(reversed(tool.items()))])[0] > 0
    assert api.split(turn, tools=[TOOL | {"input_schema": {"properties": {}, "type": "object"}}])[0] == 0


@pytest.mark.parametrize(("added", "read"), [(19, 1000), (20, 0)])
def test_a_breakpoint_looks_back_nineteen_positions(added, read):
    api = Api()
    api.send(user(text(1000, ttl="5m")))
    assert api.split(user(text(1000), *[text(5)] * added), cache_control=marker())[0] == read


@pytest.mark.parametrize(("texts", "read"), [(17, 1000), (18, 0)])
def test_a_run_of_calls_is_one_position_and_their_results_another(texts, read):
    api, ids = Api(), [f"c{number}" for number in range(30)]
    api.send(user(text(1000, ttl="5m")))
    turns = [user(text(1000)), assistant(*map(call, ids)), user(*map(result, ids), *[text(5)] * texts)]
    assert api.split(*turns, cache_control=marker())[0] == read


def test_the_minimum_counts_the_whole_prefix():
    assert Api().split(user(text(511, ttl="5m"))) == (0, 0, 0)
    assert Api().split(user(text(12, ttl="5m")), system=[text(500)]) == (0, 0, 512)


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
@pytest.mark.parametrize(("late", "read"), [(-1, 1000), (1, 0)])
def test_the_ttl_runs_from_the_start_of_the_request(ttl, seconds, late, read):
    api = Api(lambda request: sl.Reply("Slow.", seconds=200))
    api.send(user(text(1000, ttl=ttl)))
    api.wait(seconds - 200 + late)
    assert api.split(user(text(1000, ttl=ttl)))[0] == read


def test_a_read_by_look_back_renews_the_entry_but_not_shorter_ones():
    api = Api()
    api.send(user(text(600, ttl="5m"), text(400, ttl="5m")))
    for number in range(3):
        api.wait(250)
        assert api.split(user(text(600), text(400), text(10, str(number), ttl="5m")))[0] == 1000
    assert api.split(user(text(600, ttl="5m")))[0] == 0


def test_a_breakpoint_inside_the_prefix_read_makes_a_free_entry():
    api = Api()
    api.send(user(text(600), text(400, ttl="5m")))
    assert api.split(user(text(600, ttl="5m"), text(400, ttl="5m"))) == (1000, 0, 0)
    assert api.split(user(text(600, ttl="5m")))[0] == 600


def test_an_hour_marker_does_not_extend_a_live_short_entry():
    api = Api()
    api.send(user(text(1000, ttl="5m")))
    assert api.split(user(text(1000, ttl="1h"))) == (1000, 0, 0)
    api.wait(301)
    assert api.split(user(text(1000, ttl="1h"))) == (0, 1000, 0)


def test_mixed_ttls_split_the_write():
    api = Api()
    api.send(user(text(600, ttl="1h")))
    turn = user(text(600), text(300, ttl="1h"), text(200, ttl="5m"), text(50))
    assert api.split(turn) == (600, 300, 200)
    assert api.emulator.billed[-1].usage.input_tokens == 53


@pytest.mark.parametrize("virtual", [True, False])
@pytest.mark.parametrize(("staggered", "reads"), [(False, [0] * 8), (True, [0] + [1000] * 7)])
def test_an_entry_is_readable_once_its_response_has_begun(virtual, staggered, reads):
    api, begun = Api(), asyncio.Event()

    async def sibling(number):
        if staggered and number:
            await begun.wait()
        async with api.open_stream(user(text(1000, ttl="5m"), f"Job {number}")) as stream:
            async for _ in stream:
                begun.set()

    async def together():
        await asyncio.gather(*map(sibling, range(8)))

    api.emulator.clock.submit(together()).result() if virtual else asyncio.run(together())
    assert [bill.usage.cache_read_tokens for bill in api.emulator.billed] == reads


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CITED = {"type": "document", "source": {"type": "text", "data": "A"}, "citations": {"enabled": True}}
BIG_TOOL = TOOL | {"description": "word " * 500, "cache_control": marker()}


@pytest.mark.parametrize(
    ("change", "levels_kept"),
    [
        ({"model": "claude-opus-5"}, 0),
        ({"tools": [BIG_TOOL | {"name": "Other"}]}, 0),
        ({"output_config": {"effort": "low"}}, 0),
        ({"system": [text(700, "other", ttl="5m")]}, 1),
        ({"speed": "fast"}, 1),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}, BIG_TOOL]}, 1),
        ({"after": [CITED]}, 1),
        ({"tool_choice": {"type": "none"}}, 2),
        ({"after": [IMAGE]}, 2),
        ({"output_config": {"effort": "medium"}, "thinking": {"type": "adaptive"}}, 3),
        ({"tool_choice": {"type": "auto"}, "after": ["More."]}, 3),
    ],
)
def test_what_a_change_loses(change, levels_kept):
    def send(after=(), **fields):
        base = {"model": "claude-opus-5-6", "tools": [BIG_TOOL], "system": [text(700, ttl="5m")]}
        return api.split(user(text(900, ttl="5m"), *after), **base | fields)

    api = Api()
    whole = send()[2]
    assert send(**change)[0] == [0, whole - 1600, whole - 900, whole][levels_kept]


def test_no_output_warms_the_cache_and_counting_does_not():
    api, turn = Api(), user(text(1000, ttl="5m"))
    counted = asyncio.run(api.client.messages.count_tokens(model=MODEL, messages=[turn]))
    assert (counted.input_tokens, api.emulator.billed) == (1003, [])
    warmed = api.send(turn, max_tokens=0)
    assert (warmed.content, warmed.stop_reason, warmed.usage.output_tokens) == ([], "max_tokens", 0)
    assert warmed.usage.cache_creation_input_tokens == api.split(turn)[0] == 1000


def test_live_entries_outlast_the_clearing_of_expired_ones():
    api = Api(lambda request: sl.Reply("Done.", seconds=10))
    api.send(user(text(600, ttl="1h")))

    async def crowd():
        for number in range(300):
            await api.create(user(*[text(600, str(number), ttl="5m")] * 4))

    asyncio.run(crowd())
    assert api.split(user(text(600, ttl="1h")))[0] == 600


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model": "claude-opus-5-6"}, "model_changed"),
        ({"tools": [TOOL]}, "tools_changed"),
        ({"system": "Be brief."}, "system_changed"),
        ({"first": text(1000, "other")}, "messages_changed"),
        ({"diagnostics": {"previous_message_id": "msg_0"}}, "previous_message_not_found"),
        ({}, None),
    ],
)
def test_diagnostics_name_what_diverged(change, reason):
    api = Api()
    before = api.send(user(text(1000)), diagnostics={})
    fields = {"diagnostics": {"previous_message_id": before.id}, "first": text(1000)} | change
    found = api.send(user(fields.pop("first")), assistant("Yes."), user("More."), **fields).diagnostics
    assert (found and found.cache_miss_reason.type) == reason


@given(st.lists(st.tuples(st.integers(1, 400), st.integers(1, 400), st.booleans()), min_size=1, max_size=5))
def test_a_turn_reads_what_the_one_before_cached_unless_it_expired(turns):
    api, messages, cached = Api(), [user(text(600))], 0
    for reply, question, pause in turns:
        api.wait(301 * pause)
        usage = api.send(*messages, cache_control=marker()).usage
        assert (usage.cache_read_input_tokens, usage.input_tokens) == (0 if pause else cached, 3)
        cached = usage.cache_read_input_tokens + usage.cache_creation_input_tokens
        messages += [assistant(text(reply)), user(text(question))]
    assert cached == 600 + sum(reply + question for reply, question, _ in turns[:-1])
