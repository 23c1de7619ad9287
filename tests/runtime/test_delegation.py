import asyncio

import pytest

import subagent_lab as sl
from tests.runtime.helpers import in_steps, launch, play, results, states, survey, until

SLOW = [sl.Reply("Slow report.", seconds=100)]


def children(run):
    return run.ledger.agents.query("kind != 'main'")


def test_subagents_run_in_parallel_and_their_minutes_add_up():
    session = sl.run(in_steps([[launch()] * 3], SLOW)).ledger.sessions.iloc[0]
    assert 100 < session.seconds < 115
    assert session.agent_minutes * 60 == pytest.approx(session.seconds + 300, abs=5)


def test_the_model_chooses_a_fork_or_a_named_agent():
    run = sl.run(in_steps([[launch(), launch("Explore"), sl.Call("Agent", prompt="Anything")]]))
    assert children(run).set_index("role").kind.to_dict() == {
        "fork": "fork",
        "Explore": "independent",
        "general-purpose": "independent",
    }
    assert all("Child report." in result for result in results(run))
    assert (children(run).spawned_by == run.ledger.requests.message_id[0]).all()


@pytest.mark.parametrize(
    ("strategy", "kinds"), [("fork", {"fork"}), ("independent", {"independent"}), ("inline", set())]
)
def test_the_user_can_insist_on_a_kind(strategy, kinds):
    run = sl.run(in_steps([[launch(), launch("Explore")]]), strategy)
    assert set(children(run).kind) == kinds


def test_a_strategy_for_each_role():
    task = survey([sl.Subtask("a", "workhorse"), sl.Subtask("b", "hawkeye"), "c"])
    run = sl.run(task, sl.Policy({"workhorse": "fork", "hawkeye": "independent", "*": "inline"}))
    assert children(run).set_index("role").kind.to_dict() == {"workhorse": "fork", "hawkeye": "independent"}


def test_without_a_strategy_the_main_agent_chooses_how_subtasks_are_done():
    run = sl.run(in_steps(["I looked.\nStrategy: independent"], subtasks=["a", "b"]))
    assert children(run).kind.tolist() == ["independent"] * 2
    assert "The main agent chose the strategy independent." in run.notes


@pytest.mark.parametrize(
    "settings", [{"permissions": {"deny": ["Agent(fork)"]}}, {"env": {"CLAUDE_CODE_FORK_SUBAGENT": "0"}}]
)
def test_the_main_agent_cannot_choose_forks_that_are_turned_off(settings):
    run = sl.run(in_steps(["I looked.\nStrategy: fork"], subtasks=["a", "b"]), settings=settings)
    assert children(run).kind.tolist() == ["independent"] * 2
    assert "The main agent chose the strategy fork, but forks are turned off." in run.notes


def test_a_rule_against_forks_holds_for_a_fork_with_a_role():
    task = in_steps([], subtasks=[sl.Subtask("Look", agent="Explore")])
    with pytest.raises(sl.LabError, match=r"Agent\(fork\)"):
        sl.run(task, "fork", settings={"permissions": {"deny": ["Agent(fork)"]}})


def test_a_null_leaves_it_to_the_agent_whether_it_runs_in_the_background():
    agent = sl.Agent("slow", "Works.", "Work.", background=True)
    task = in_steps([launch("slow", run_in_background=None), "Started.", "Got it."], SLOW, agents=agent)
    assert children(sl.run(task)).background.tolist() == [True]


def test_a_report_lists_the_files_from_the_tool_log():
    run = sl.run(
        in_steps([launch()], [sl.Call("Write", file_path="new.txt", content="x"), "I touched nothing."])
    )
    assert "Files changed: new.txt" in results(run)[0]


def test_a_background_result_reaches_the_main_agent_unasked():
    run = sl.run(in_steps([launch(run_in_background=True), "Started.", "Got it."], SLOW))
    assert "background" in results(run)[0]
    assert "Slow report." in run.messages()[-2]["content"][0]["text"]
    assert run.answer == "Got it."
    assert children(run).background.item()


def test_the_user_talks_and_switches_model_while_a_child_works():
    task = in_steps([launch(run_in_background=True), "Started.", "Hello to you."], SLOW)
    run = sl.start(task, pace=20)
    until(lambda: states(run) == {"main": "waiting", "fork-1": "running"})
    run.set_model("opus")
    run.send("Hello?")
    until(lambda: run.answer == "Hello to you.")
    assert states(run)["fork-1"] == "running"
    run.stop("fork-1")
    models = run.wait().ledger.requests.groupby("agent").model.last()
    assert models.to_dict() == {"main": "claude-opus-5-6", "fork-1": "claude-sonnet-5-6"}


def test_the_user_watches_backgrounds_and_stops_children():
    run = sl.start(in_steps([[launch()] * 2, "Went on."], [sl.Reply("Never.", seconds=10_000)]), pace=50)
    until(lambda: states(run).get("fork-2") == "running")
    assert run.log("fork-1")[0] == ("task", "Look round")
    run.stop("fork-1")
    run.background("fork-2")
    until(lambda: run.answer == "Went on.")
    assert states(run) == {"main": "waiting", "fork-1": "stopped", "fork-2": "running"}
    run.stop("fork-2")
    assert run.wait().status == "completed"


def test_the_main_agent_watches_and_stops_a_child():
    control = [sl.Call("AgentControl", agent="fork-1", action=action) for action in ("watch", "stop")]
    run = sl.run(in_steps([launch(run_in_background=True), *control], SLOW))
    assert "fork-1 is running" in results(run)[1]
    assert children(run).status.item() == "stopped"
    assert run.ledger.requests.query("kind == 'fork'").basis.item() == "estimated"


def test_the_21st_launch_is_refused():
    run = sl.run(in_steps([[launch()] * 21], SLOW))
    assert len(children(run)) == 20
    assert "limit of 20" in results(run)[-1]


def test_subtasks_past_the_limit_queue():
    run = sl.run(in_steps(["Looked."], SLOW, subtasks=list("abcde")), sl.Policy("fork", max_concurrency=2))
    assert (children(run).status == "completed").sum() == 5
    assert 300 < run.ledger.sessions.seconds.item() < 320


@pytest.mark.parametrize("kind", ["fork", "general-purpose"])
def test_a_nested_launch_is_refused(kind):
    run = sl.run(in_steps([launch(kind)], [launch()]))
    assert "cannot start" in results(run, f"{kind}-1")[0]
    assert len(children(run)) == 1


@pytest.mark.parametrize(("conventions", "reminders"), [("claude-code", 1), ("veai", 3)])
def test_a_child_without_a_report_is_reminded_and_then_fails(conventions, reminders):
    def script(request):
        return "" if request.assignment.kind == "subtask" else "Done." if request.results else launch()

    run = sl.run(sl.Task("Go", script=script), conventions=conventions)
    assert children(run)[["status", "requests"]].to_numpy().tolist() == [["failed", reminders + 1]]
    assert run.status == "failed"


def test_reaching_max_turns_gives_partial_output():
    agent = sl.Agent("brief", "Stops early", "Look.", max_turns=2)
    run = sl.run(in_steps([launch("brief")], [sl.Reply("So far.", [sl.Call("LS")])] * 9, agents=[agent]))
    assert children(run)[["status", "requests"]].to_numpy().tolist() == [["max_turns", 2]]
    assert "Partial" in results(run)[0] and "So far." in results(run)[0]


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (launch("nobody"), "Unknown agent"),
        (launch("Plan"), "disabled"),
        (launch("Explore", model="gpt-9"), "Unknown model"),
        (launch("Explore", profile="none"), "Unknown profile"),
        (sl.Call("Agent"), "prompt is missing"),
    ],
)
def test_a_launch_that_cannot_be_is_an_error_result(call, why):
    run = sl.run(in_steps([call]), settings={"subagents": {"disabledAgents": ["Plan"]}})
    assert why in results(run)[0]
    assert (run.status, len(children(run))) == ("completed", 0)


def test_a_projects_own_agent_runs_with_its_prompt_tools_and_model(tmp_path):
    (tmp_path / "CLAUDE.md").write_text("House rule.")
    sl.Agent("scout", "Scouts", "Scout well.", tools=["Read", "WebFetch"], model="haiku").save(
        tmp_path / ".claude/agents/scout.md"
    )
    with pytest.warns(sl.LabWarning, match="WebFetch"):
        run, emulator = play(in_steps([[launch("scout"), launch("Explore")]], workspace=tmp_path))
    scout, explore = emulator.bodies[1:3]
    assert (scout["model"], [tool["name"] for tool in scout["tools"]]) == ("claude-haiku-5-5", ["Read"])
    assert (
        scout["system"][0]["text"].startswith("Scout well.") and "House rule." in scout["system"][0]["text"]
    )
    assert "House rule." not in explore["system"][0]["text"]
    assert children(run).set_index("role").model_reason["scout"] == "frontmatter"


def test_a_substituted_model_is_warned_of_and_recorded():
    with pytest.warns(sl.LabWarning, match="availableModels"):
        run = sl.run(in_steps([launch("Explore", model="opus")]), settings={"availableModels": ["sonnet"]})
    assert children(run)[["model_asked", "model"]].to_numpy().tolist() == [["opus", "claude-sonnet-5-6"]]


def test_python_launches_many_agents_on_the_workflow_model():
    settings = {"env": {"CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL": "haiku"}}
    with sl.workflow(survey(()), settings=settings) as run:
        reports = [job.result() for job in run.launch_all(f"job {number}" for number in range(25))]
        run.launch("not a workflow agent", kind="independent").result()
    assert reports == [f"Finished job {number}" for number in range(25)]
    assert run.ledger.requests.groupby("kind").model.agg(set).to_dict() == {
        "workflow": {"claude-haiku-5-5"},
        "independent": {"claude-sonnet-5-6"},
    }


def test_launched_agents_can_be_awaited_and_a_failure_is_raised_by_its_own_job():
    async def main():
        run = sl.workflow(
            sl.Task("Go", script=lambda request: "" if request.assignment.text == "mute" else "Hi")
        )
        outcomes = await asyncio.gather(*run.launch_all(["talk", "mute"]), return_exceptions=True)
        return outcomes, await run

    (report, error), run = asyncio.run(main())
    assert (report, run.status) == ("Hi", "failed")
    assert isinstance(error, sl.LabError) and "without a report" in str(error)


@pytest.mark.parametrize("seconds", [1, 2, 3, 4])
def test_a_report_that_arrives_just_as_the_main_agent_answers_is_not_lost(seconds):
    busy = [sl.Reply(calls=[sl.Call("Nothing")], seconds=1)] * (seconds - 1)
    main = [launch("Explore", run_in_background=True), *busy, sl.Reply("So far.", seconds=1)]
    run = sl.run(in_steps(main, child=[sl.Reply("Report.", seconds=seconds)]))
    assert (run.answer, run.ledger.agents.reported.notna().sum()) == ("Done.", 1)


def test_thinking_is_recorded_as_a_part_of_the_output():
    requests = sl.run(in_steps([sl.Reply("Yes.", thinking_tokens=300, output_tokens=500)])).ledger.requests
    assert (requests.thinking_tokens.item(), requests.output_tokens.item()) == (300, 500)


def test_text_outside_ascii_is_sized_as_it_is_billed():
    task = in_steps([sl.Call("Read", file_path="a.txt")], workspace={"a.txt": "缓存读取的价格\n" * 500})
    ledger = sl.run(task).ledger
    assert ledger.tools.result_tokens[0] == pytest.approx(ledger.requests.context_tokens.diff()[1], rel=0.05)


def test_a_deny_rule_holds_for_subtasks_and_for_agents_that_python_starts():
    settings = {"permissions": {"deny": ["Agent"]}}
    with pytest.raises(sl.LabError, match="may not be started"):
        sl.run(survey(), "fork", settings=settings)
    with sl.workflow(survey(()), settings=settings) as run, pytest.raises(sl.LabError, match="may not be"):
        run.launch("Look", kind="fork")
    assert sl.run(survey(), "inline", settings=settings).succeeded
