"""Each line that advice can print takes effect in Claude Code, and the bill is then as predicted.

A script plays the model, so the bills are emulated. It does the same reads under every set-up.
"""

import json
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

import pytest

import subagent_lab as sl
from subagent_lab.analysis.advice.advise import client_contexts
from subagent_lab.analysis.advice.candidates import Change
from subagent_lab.analysis.advice.coverage import Coverage
from subagent_lab.analysis.advice.edits import edit_for
from subagent_lab.clients.claude_code import SETTINGS
from subagent_lab.clients.settings import merge_entries
from subagent_lab.emulator import Call, Reply
from subagent_lab.emulator.blocks import as_blocks
from tests.real_client.offline import run_offline

pytestmark = pytest.mark.filterwarnings("ignore::subagent_lab.errors.LabWarning")

TOLERANCE = 0.03
SONNET, OPUS, HAIKU = "claude-sonnet-5-6", "claude-opus-5-5", "claude-haiku-5-5"
SUMMARY_TOKENS = 2_000
AS_SCRIPTED = {"steps": 1, "rereading": 0, "rework_tokens": 0, "summary_tokens": SUMMARY_TOKENS}
READS = {"before": 8, "a": 16, "b": 3, "c": 3, "after": 16}  # of about 4,500 tokens each
GENERAL = "general-purpose"
WORKFLOW = 'export const meta = {{name: "job", description: "Read."}}\nreturn await agent("{}")'


class Job:
    """The main agent reads, hands out three subtasks to `agent` one after another, and reads again."""

    def __init__(self, agent):
        def reads(part):
            return [Call("Read", file_path=f"{part}{n}.txt") for n in range(READS[part])]

        def launch(part):
            brief = f"JOB-{part} Read your files."
            if agent == "workflow":
                return Call("Workflow", script=WORKFLOW.format(brief))
            return Call(
                "Agent", subagent_type=agent, description="Read", prompt=brief, run_in_background=False
            )

        work = [call for part in "abc" for call in (reads(part) if agent == "inline" else [launch(part)])]
        self._calls = {part: iter(reads(part)) for part in "abc"}
        self._calls["main"] = iter([*reads("before"), *work, *reads("after")])

    def __call__(self, request):
        own = (as_blocks(message["content"]) for message in request.messages if message["role"] == "user")
        texts = [block["text"] for blocks in own for block in blocks if block["type"] == "text"]
        job = re.findall(r"JOB-(\w+)", " ".join(texts))[-1]
        if "TEXT ONLY" in texts[-1]:
            return Reply(f"<summary>JOB-{job} {'so far ' * 860}</summary>", output_tokens=SUMMARY_TOKENS)
        return next(self._calls[job], "Done.")


class Played(NamedTuple):
    ledger: sl.Ledger
    bill_usd: float  # by the client's own count
    first_request: str

    def of(self, is_main):
        turns = self.ledger.requests.query("purpose == 'turn'")
        return turns[(turns["kind"] == "main") == is_main]


@pytest.fixture(scope="module")
def play(claude, tmp_path_factory):
    @cache
    def run(agent, files):
        top = tmp_path_factory.mktemp("job")
        lines = "".join(f"line {n:03} of a file that the job reads once\n" for n in range(300))
        texts = {f"repo/{part}{n}.txt": lines for part, count in READS.items() for n in range(count)}
        for name, text in (texts | json.loads(files)).items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(text if isinstance(text, str) else json.dumps(text))
        emulator, options = sl.Emulator(Job(agent)), ["--output-format", "json", "--allowedTools", "Workflow"]
        done = run_offline(
            claude, "JOB-main", options, folder=top / "repo", home=top / "home", emulator=emulator
        )
        assert done.returncode == 0, done.stdout + done.stderr
        ledger = sl.load(top / "home/.claude", progress=False, cache=False)
        assert (
            Counter(ledger.tools["name"])["Read"] == sum(READS.values())
            and not ledger.tools["is_error"].any()
        )
        return Played(ledger, json.loads(done.stdout)["total_cost_usd"], json.dumps(emulator.bodies[0]))

    return lambda agent, files: run(agent, json.dumps(files, sort_keys=True))


USER = "home/.claude/settings.json"
SCOUT = "home/.claude/agents/scout.md"


def set_up(**settings):
    return {USER: {"model": SONNET, **settings}, SCOUT: "---\nname: scout\ndescription: Reads.\n---\nRead."}


def advised(played, change, files):
    """The files after pasting the line that advice would print for this change, where it says."""
    [context], _ = client_contexts(Coverage(played.ledger), files[USER])
    edit = edit_for(context, change)
    if "frontmatter" in edit.where:
        return files | {SCOUT: files[SCOUT].replace("\n---", f"\n{edit.line}\n---")}
    path = edit.where.replace("the project's ", "repo/").replace("~", "home")
    is_json = path.endswith(".json")
    return files | {
        path: merge_entries([files.get(path, {}), json.loads(edit.line)]) if is_json else edit.line
    }


def predicted(played, policy):
    return sl.sweep(played.ledger, [policy], assumptions=AS_SCRIPTED)["total_usd"][0]


def has_effect(change, played):
    field, value = change[:2]
    turns = played.of(is_main=not field.startswith("subagent"))
    if field.endswith("model"):
        return set(turns["model"]) == {value}
    if field.endswith("ttl"):
        return turns[f"cache_write_{'1h' if value == '5m' else '5m'}_tokens"].sum() == 0
    return value - 45_000 < turns["context_tokens"].max() <= value - 33_000 + 2_000


ONE_HOUR = {"promptCacheTtl": "1h", "subagentPromptCacheTtl": "1h"}
FOR_ALL = {
    "window of 100k": (Change("compact_window", 100_000), {}),
    "window of 150k": (Change("compact_window", 150_000), {}),
    "main cache of 1h": (Change("cache_ttl", "1h"), {}),
    "main cache of 5m": (Change("cache_ttl", "5m"), ONE_HOUR),
    "subagent cache of 1h": (Change("subagent_cache_ttl", "1h"), {}),
    "subagent cache of 5m": (Change("subagent_cache_ttl", "5m"), ONE_HOUR),
    "main model": (Change("model", OPUS), {}),
}
CASES = {f"{name}, {agent}": (agent, *case) for name, case in FOR_ALL.items() for agent in (GENERAL, "fork")}
CASES |= {
    "model for all subagents": (GENERAL, Change("subagent_model", HAIKU), {}),
    "model for general-purpose": (GENERAL, Change("subagent_model", HAIKU, GENERAL), {}),
    "model for workflows": ("workflow", Change("subagent_model", HAIKU, "workflow-subagent"), {}),
    "model in an agent file": ("scout", Change("subagent_model", HAIKU, "scout"), {}),
    "window in an agent file": ("scout", Change("subagent_compact_window", 100_000), {}),
    "window after /autocompact": (
        GENERAL,
        Change("compact_window", 100_000),
        {"modelSettings": {SONNET: {"autoCompactWindow": 500_000}}},
    ),
    "window with compaction off": (
        GENERAL,
        Change("compact_window", 100_000),
        {"autoCompactEnabled": False, "env": {"DISABLE_AUTO_COMPACT": "1"}},
    ),
    "window with /compact off": (
        GENERAL,
        Change("compact_window", 100_000),
        {"env": {"DISABLE_COMPACT": "1"}},
    ),
    "cache of 1h with 5m forced": (
        GENERAL,
        Change("cache_ttl", "1h"),
        {"env": {"FORCE_PROMPT_CACHING_5M": "1"}},
    ),
    "model with the variable set": (GENERAL, Change("model", OPUS), {"env": {"ANTHROPIC_MODEL": SONNET}}),
}


def test_every_setting_that_advice_says_we_have_seen_work_is_tried_here():
    assert {change.field for _, change, _ in CASES.values()} == SETTINGS.seen_working


@pytest.mark.parametrize("name", CASES)
def test_the_line_takes_effect_and_the_bill_is_as_predicted(play, name):
    agent, change, settings = CASES[name]
    # Only a cache lifetime changes the bill before the line is pasted, so the other cases share one run.
    files = set_up(**settings)
    before = play(agent, files if settings == ONE_HOUR else set_up())
    after = play(agent, advised(before, change, files))
    assert not has_effect(change, before)
    assert has_effect(change, after)
    assert predicted(before, change.policy) == pytest.approx(after.bill_usd, rel=TOLERANCE)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][::2] == (GENERAL, {})])
def test_a_fork_run_predicts_the_bill_of_independent_agents_under_the_line(play, name):
    change = CASES[name][1]
    after = play(GENERAL, advised(play(GENERAL, set_up()), change, set_up()))
    policy = change._replace(role=None).on(sl.Policy("independent"))
    assert predicted(play("fork", set_up()), policy) == pytest.approx(after.bill_usd, rel=TOLERANCE)


@pytest.mark.parametrize(
    ("was", "strategy"), [(GENERAL, "fork"), (GENERAL, "inline"), ("fork", "independent"), ("fork", "inline")]
)
def test_an_instruction_reaches_the_model_and_if_followed_the_bill_is_as_predicted(play, was, strategy):
    files, change = set_up() | {"repo/AGENTS.md": "Mind the tests."}, Change("strategy", strategy, was)
    before = play(was, files)
    after = play(GENERAL if strategy == "independent" else strategy, advised(before, change, files))
    assert "Where you would start" in after.first_request
    assert "Mind the tests." in after.first_request
    assert predicted(before, change.policy) == pytest.approx(after.bill_usd, rel=TOLERANCE)


@pytest.mark.parametrize("agent", [GENERAL, "fork"])
def test_the_whole_block_saves_what_the_advice_says(play, agent):
    files = set_up(**ONE_HOUR)
    before = play(agent, files)
    advice = sl.advise(before.ledger, settings=files[USER], assumptions=AS_SCRIPTED)
    assert advice["combined"].sum() >= 2
    after = play(agent, files | {USER: merge_entries([files[USER], advice.settings])})
    bill = advice.baseline_usd - advice["together_usd"].max()
    assert bill == pytest.approx(after.bill_usd, rel=TOLERANCE)


@pytest.mark.parametrize("name", [name for name in CASES if name.partition(",")[0] in FOR_ALL])
def test_verify_finds_the_change_and_what_it_saved(play, name):
    agent, change, settings = CASES[name]
    before = play(agent, set_up(**settings))
    after = play(agent, advised(before, change, set_up(**settings)))
    assert after.ledger.bill.total_usd == pytest.approx(after.bill_usd, abs=1e-6)
    found = sl.before_after(before.ledger, after.ledger, assumptions=AS_SCRIPTED)
    assert {field: pair[1] for field, pair in found.changes.items()} == {change.field: change.value}
    assert found.saving_usd == pytest.approx(before.bill_usd - after.bill_usd, abs=TOLERANCE * after.bill_usd)
