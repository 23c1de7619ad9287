import json

import pytest

import subagent_lab as sl
from tests.runtime.helpers import FILES, in_steps, launch, play, states, survey, unmarked, until


def firsts(run, kind):
    requests = run.ledger.requests
    return requests[requests.kind == kind].groupby("agent").head(1)


def test_a_fork_repeats_its_parents_request_exactly_and_reads_it():
    run, emulator = play(survey(), sl.Policy("fork", effort="high"))
    parent, *forks = (unmarked(body) for body in emulator.bodies[1:5])
    for fork in forks:
        repeated = fork | {"messages": fork["messages"][: len(parent["messages"])]}
        assert json.dumps(repeated) == json.dumps(parent)
    prefix = run.ledger.requests.context_tokens[1]
    assert (firsts(run, "fork").cache_read_tokens >= prefix - 3).all()


@pytest.mark.parametrize("strategy", ["inline", "fork", "independent"])
def test_every_turn_reads_all_that_the_one_before_cached(strategy):
    requests = sl.run(survey(), strategy).ledger.requests
    cached = (requests.cache_read_tokens + requests.cache_write_5m_tokens).groupby(requests.agent).shift()
    assert cached.notna().sum() >= 8
    assert (requests.cache_read_tokens == cached)[cached.notna()].all()


def test_a_conclusion_after_forty_reports_reads_the_bearings():
    run = sl.run(survey([f"part {number}" for number in range(40)]), "fork")
    main = run.ledger.requests.query("kind == 'main'")
    assert main.cache_read_tokens.iloc[-1] == main.context_tokens.iloc[-2] - 3


@pytest.mark.parametrize("kind", ["fork", "independent"])
def test_only_one_sibling_writes_what_they_share(kind):
    first, *others = firsts(sl.run(survey(), kind), kind).itertuples()
    for other in others:
        assert other.cache_read_tokens > first.cache_read_tokens
        assert other.cache_write_5m_tokens < 20
        assert (other.time - first.time).total_seconds() < first.seconds, (
            "they wait only for its response to begin"
        )


def test_an_independent_agent_starts_without_its_parents_history():
    run = sl.run(survey(), "independent")
    assert firsts(run, "independent").context_tokens.max() < 4_000
    assert run.ledger.tools.query("name == 'Read'").agent.nunique() == 4
    assert "plain words" not in json.dumps(run.messages()[3:]), "the parent gets only reports"


def test_after_a_model_switch_a_fork_pays_the_write():
    run = sl.start(survey(()), chat=True)
    until(lambda: states(run) == {"main": "idle"})
    run.launch("warm", kind="fork").result()
    run.set_model("opus")
    run.launch("cold", kind="fork").result()
    warm, cold = firsts(run.wait(), "fork").itertuples()
    assert warm.cache_read_tokens > 0.95 * warm.context_tokens
    assert (cold.model, cold.cache_read_tokens) == ("claude-opus-5-6", 0)
    assert cold.cache_write_5m_tokens > 0.99 * cold.context_tokens
    assert any("switched" in note for note in run.notes)


@pytest.mark.parametrize(("conventions", "has_open_call"), [("claude-code", True), ("veai", False)])
def test_where_a_fork_branches_off(conventions, has_open_call):
    run, emulator = play(in_steps([[sl.Call("LS", path="."), launch()]]), conventions=conventions)
    assert ("tool_use" in json.dumps(emulator.bodies[1]["messages"])) == has_open_call
    assert firsts(run, "fork").cache_read_tokens.item() >= run.ledger.requests.context_tokens[0] - 3


def test_cache_lifetimes_are_the_policys():
    requests = sl.run(survey(), sl.Policy("fork", cache_ttl="1h")).ledger.requests
    written = requests.groupby("kind")[["cache_write_5m_tokens", "cache_write_1h_tokens"]].sum() > 0
    assert written.to_numpy().tolist() == [[True, False], [False, True]]
    off = sl.run(survey(), sl.Policy("fork", cache_ttl="off")).ledger.requests
    assert (off.input_tokens == off.context_tokens).all()


def test_keep_alive_holds_the_parents_cache_while_it_waits():
    slow = in_steps([launch("Explore")], child=[sl.Reply("Report.", seconds=1000)])
    cold, warm = (sl.run(slow, sl.Policy(keep_alive=on)).ledger.requests for on in (False, True))
    assert cold.cache_read_tokens.iloc[-1] == 0
    assert warm.cache_read_tokens.iloc[-1] == warm.cache_write_5m_tokens[0]
    assert warm.query("purpose == 'keep_alive'").output_tokens.tolist() == [0] * 4


@pytest.mark.parametrize(("model", "pings"), [("claude-haiku-4-5", 0), ("sonnet", 4)])
def test_keep_alive_leaves_alone_a_prompt_too_short_to_be_cached(model, pings):
    slow = in_steps([launch("Explore")], child=[sl.Reply("Report.", seconds=1000)])
    requests = sl.run(slow, sl.Policy(model=model, keep_alive=True)).ledger.requests
    assert 512 < requests.context_tokens[0] < 4096, "between the two models' minimums"
    assert (requests.purpose == "keep_alive").sum() == pings


def test_salted_runs_share_no_cache():
    task = survey()
    client = sl.Emulator(task.script).client()
    reads = [sl.run(task, "inline", client=client, cache_salt=salt).ledger.requests for salt in "aba"]
    assert [requests.cache_read_tokens[0] > 0 for requests in reads] == [False, False, True]


def test_the_parts_of_each_context_add_up():
    requests = sl.run(survey(), "fork").ledger.requests
    parts = requests[[f"{part}_tokens" for part in ("system", "tools", "history", "tool_result", "summary")]]
    assert parts.sum(axis=1).tolist() == pytest.approx(requests.context_tokens.tolist())
    assert parts.tool_result_tokens[0] == 0
    assert parts.tool_result_tokens[1] > 0.7 * requests.context_tokens[1]


def test_what_the_prompt_names_is_read_once_by_forks_and_again_by_independent_agents():
    task = sl.Task("Start with big.txt", FILES, subtasks=["Check big.txt"] * 2, script="reader")
    tools = {strategy: sl.run(task, strategy).ledger.tools for strategy in ("fork", "independent")}
    assert tools["fork"].query("name == 'Read'").agent.tolist() == ["main"]
    assert tools["independent"].query("name == 'Read'").agent.nunique() == 3
