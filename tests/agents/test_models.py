import pytest
from hypothesis import given
from hypothesis import strategies as st

import subagent_lab as sl

SONNET, OPUS, HAIKU, FABLE = "claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5", "claude-fable-5-2"
VARIABLE = "CLAUDE_CODE_SUBAGENT_MODEL"
FORCE = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"
WORKFLOW = "CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL"


def resolve(frontmatter=None, **options):
    return sl.resolve_model("sonnet", sl.Agent("a", model=frontmatter), **options)


def test_call_then_frontmatter_then_variable_then_main():
    variables = {VARIABLE: "haiku"}
    assert resolve("opus", call_model="fable", variables=variables)[:3] == (
        FABLE,
        "fable",
        "call, over frontmatter",
    )
    assert resolve("opus", variables=variables)[:3] == (OPUS, "opus", "frontmatter")
    assert resolve(variables=variables)[:3] == (HAIKU, "haiku", VARIABLE)
    assert resolve()[:3] == (SONNET, "inherit", "main model")
    assert resolve("Inherit", variables=variables).model == SONNET
    assert resolve("an-unknown-id").model == "an-unknown-id"


def test_force_beats_call_frontmatter_and_the_workflow_variable():
    asked = {"call_model": "fable", "kind": "workflow"}
    assert (
        resolve("opus", variables={VARIABLE: "haiku", FORCE: "1", WORKFLOW: "opus"}, **asked).model == HAIKU
    )
    assert resolve("opus", variables={FORCE: "1"}, **asked).model == SONNET
    assert resolve("opus", variables={VARIABLE: "haiku", FORCE: "0"}, **asked).model == FABLE


def test_the_workflow_variable_moves_workflow_agents_only():
    options = {"call_model": "opus", "variables": {WORKFLOW: "haiku"}}
    assert (resolve(kind="workflow", **options).model, resolve(**options).model) == (HAIKU, OPUS)


def test_a_fork_keeps_its_parents_model_and_effort_even_under_force():
    profile, variables = sl.Profile("deep", "opus", "max"), {VARIABLE: "haiku", FORCE: "1"}
    choice = resolve("opus", kind="fork", profile=profile, variables=variables, main_effort="low")
    assert (choice.model, choice.effort) == (SONNET, "low")
    assert "'deep' was not used" in choice.warning


def test_a_set_policy_beats_frontmatter_and_variables(home):
    policy = sl.Policy(model="fable", subagent_model={"a": "haiku"}, effort="low")
    agent = sl.Agent("a", model="opus", effort="max")
    project = sl.Project.load(settings={"model": "opus", "env": {VARIABLE: "opus", FORCE: "1"}})
    choice = project.subagent_model(agent, main_model="sonnet", policy=policy)
    assert (choice.model, choice.effort, project.main_model(policy).model) == (HAIKU, "low", FABLE)
    assert project.main_model(sl.Policy())[:3] == (OPUS, "opus", "settings")


def test_a_blocked_model_is_swapped_with_a_warning():
    choice = resolve("opus", available=["sonnet", "haiku"])
    assert (choice.model, choice.asked) == (SONNET, "opus")
    assert "availableModels" in choice.reason and SONNET in choice.warning
    assert (
        resolve("opus", available=["sonnet", "claude-opus-4-8", "claude-opus-5-5"]).model == "claude-opus-5-5"
    )
    assert resolve("claude-opus-4-8", available=["sonnet", "opus"])[::4] == ("claude-opus-4-8", "")


def test_the_main_model_is_held_to_the_allowlist(home):
    project = sl.Project.load(settings={"availableModels": ["haiku"]})
    assert project.main_model()[::4] == (HAIKU, "")
    assert "opus is not in availableModels" in project.main_model(sl.Policy(model="opus")).warning


def test_veai_chooses_by_profile_only_and_never_substitutes():
    options = {"call_model": "fable", "variables": {VARIABLE: "haiku", FORCE: "1"}, "conventions": "veai"}
    assert resolve("opus", **options).model == SONNET
    assert resolve("opus", profile=sl.Profile("quick", "haiku"), **options).model == HAIKU
    with pytest.raises(sl.LabError, match="not in availableModels"):
        resolve(policy=sl.Policy(subagent_model="opus"), available=["sonnet"], conventions="veai")


def test_explore_and_plan_run_on_the_main_model_and_explore_stops_at_opus(home):
    project = sl.Project.load(settings={"env": {VARIABLE: "haiku"}})
    models = [
        project.subagent_model(project.agent(name), main_model=main).model
        for name in ("Explore", "Plan")
        for main in ("sonnet", "fable")
    ]
    assert models == [SONNET, OPUS, SONNET, FABLE]


@pytest.mark.parametrize(("model", "effort"), [("claude-haiku-4-5", None), ("claude-sonnet-4-6", "high")])
def test_a_reasoning_level_that_the_model_lacks_is_not_sent(model, effort):
    choice = sl.resolve_model("sonnet", sl.Agent("a", model=model, effort="xhigh"))
    assert choice.effort == effort and "xhigh" in choice.warning


NAMES = st.sampled_from([None, "opus", "haiku", "fable", "inherit", "claude-opus-4-8", "other-1"])


@given(NAMES, NAMES, NAMES, NAMES, st.booleans(), st.sampled_from(["fork", "independent", "workflow"]))
def test_nothing_escapes_the_allowlist(frontmatter, call, variable, chosen, force, kind):
    variables = {VARIABLE: variable, WORKFLOW: variable, FORCE: force}
    options = {
        "call_model": call,
        "variables": variables,
        "policy": sl.Policy(subagent_model=chosen),
        "kind": kind,
    }
    choice = resolve(frontmatter, available=[SONNET, HAIKU], **options)
    assert choice.model in (SONNET, HAIKU)
    assert choice.warning or choice == resolve(frontmatter, **options)
