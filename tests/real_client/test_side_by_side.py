"""With the same settings and agent files, a run sends what Claude Code sends."""

import json
import re
import subprocess
from typing import NamedTuple

import pytest

import subagent_lab as sl
from subagent_lab.catalog import Catalog
from subagent_lab.emulator import Call
from tests.real_client.offline import run_offline

pytestmark = pytest.mark.filterwarnings("ignore::subagent_lab.errors.LabWarning")

USER, PROJECT, LOCAL = (
    "home/.claude/settings.json",
    "repo/.claude/settings.json",
    "repo/.claude/settings.local.json",
)
PLUGINS = "home/.claude/plugins"
PLUGIN = f"{PLUGINS}/cache/shop/kit/1.0.0"
OWN_TTL = "experimental:\n  cacheTtl: "


class Setup(NamedTuple):
    files: dict = {}  # noqa: RUF012
    header: str = ""  # of the subagent's file
    variables: dict = {}  # noqa: RUF012
    folder: str = "repo"
    agent: str = "scout"


def user(header="", variables=None, **settings):
    return Setup({USER: {"model": "sonnet", **settings}}, header, variables or {})


def marked(*names):
    return {name: f"MARK_{number}" for number, name in enumerate(names)}


def plugin(manifest):
    install = {"scope": "user", "installPath": f"$TOP/{PLUGIN}", "version": "1.0.0"}
    shop = {
        "source": {"source": "github", "repo": "example/shop"},
        "installLocation": f"$TOP/{PLUGINS}/marketplaces/shop",
        "lastUpdated": "2027-01-01T00:00:00Z",
    }
    listing = {"name": "shop", "owner": {"name": "shop"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    return {
        USER: {"model": "sonnet", "enabledPlugins": {"kit@shop": True}},
        f"{PLUGINS}/installed_plugins.json": {"version": 2, "plugins": {"kit@shop": [install]}},
        f"{PLUGINS}/known_marketplaces.json": {"shop": shop},
        f"{PLUGINS}/marketplaces/shop/.claude-plugin/marketplace.json": listing,
        f"{PLUGIN}/.claude-plugin/plugin.json": manifest,
        f"{PLUGIN}/agents/team/a.md": "---\ndescription: Looks.\nmodel: haiku\neffort: low\n---\nMARK_a",
        f"{PLUGIN}/more/b.md": "---\nname: c\ndescription: Looks.\nmodel: opus\nskills: s\n---\nLook.",
        f"{PLUGIN}/skills/s/SKILL.md": "---\nname: s\ndescription: Helps.\n---\nMARK_skill",
    }


def efforts(**by_model):
    return {name.replace("_", "-"): {"effortLevel": level} for name, level in by_model.items()}


IN_A_FOLDER = ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/r.md", "CLAUDE.local.md", "AGENTS.md")
SETUPS = {
    "best": user("model: best", model="best"),
    "opusplan": user("model: haiku", model="opusplan"),
    "alias of the main model's family": user("model: sonnet", model="claude-sonnet-4-6"),
    "model variables": user(
        "model: haiku",
        {
            "ANTHROPIC_MODEL": "opus",
            "ANTHROPIC_DEFAULT_OPUS_MODEL": "claude-opus-4-8",
            "ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-haiku-4-5",
        },
    ),
    "subagent variable": user("", {"CLAUDE_CODE_SUBAGENT_MODEL": "haiku"}),
    "allowed by prefix": user(
        "model: claude-sonnet-4-6", model="claude-opus-5-5", availableModels=["claude-opus-5", "sonnet-4"]
    ),
    "version narrows family": user("model: opus", availableModels=["sonnet", "opus", "claude-opus-4-6"]),
    "blocked model": user("model: claude-opus-5-5", availableModels=["sonnet", "claude-opus-4-6"]),
    "default effort": user("model: claude-opus-4-7", model="fable"),
    "default effort of 5.5": user("model: claude-fable-5-1", model="claude-sonnet-5-5"),
    "user effort": user("model: claude-opus-5", effortLevel="low"),
    "effort by model": user("model: opus", modelSettings=efforts(claude_sonnet_5_6="low", opus="xhigh")),
    "effort not inherited": user("model: opus", modelSettings=efforts(sonnet="low")),
    "project effort": Setup(
        {
            USER: {"model": "sonnet", "modelSettings": efforts(sonnet="low")},
            PROJECT: {"effortLevel": "xhigh"},
        },
        "effort: high",
    ),
    "max is no setting": Setup({PROJECT: {"model": "sonnet", "effortLevel": "max"}}, "effort: max"),
    "effort variable": user("effort: max", {"CLAUDE_CODE_EFFORT_LEVEL": "low"}),
    "effort auto": user("effort: max", {"CLAUDE_CODE_EFFORT_LEVEL": "auto"}),
    "effort cap": user("effort: max", maxEffortLevel="low"),
    "effort that the model lacks": user("model: claude-opus-4-6\neffort: xhigh"),
    "main lifetime": user(promptCacheTtl="1h"),
    "subagent lifetime": user(OWN_TTL + "5m", subagentPromptCacheTtl="1h"),
    "own lifetime": user(OWN_TTL + "1h"),
    "lifetime variables": user(
        OWN_TTL + "1h",
        {"CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL": "5m", "CLAUDE_CODE_PROMPT_CACHE_TTL": "1h"},
        promptCacheTtl="5m",
    ),
    "one hour unless own": user(OWN_TTL + "5m", {"ENABLE_PROMPT_CACHING_1H": "1"}),
    "one hour unless set": user("", {"ENABLE_PROMPT_CACHING_1H": "1"}, promptCacheTtl="5m"),
    "five minutes forced": user(OWN_TTL + "1h", {"FORCE_PROMPT_CACHING_5M": "1"}, promptCacheTtl="1h"),
    "AGENTS.md": Setup(marked("repo/AGENTS.md", "repo/.claude/AGENTS.md", "home/.claude/CLAUDE.md")),
    "CLAUDE.md above AGENTS.md": Setup(marked("repo/CLAUDE.md", "repo/svc/AGENTS.md"), folder="repo/svc"),
    "omitClaudeMd": Setup(marked("repo/CLAUDE.md"), "omitClaudeMd: true"),
    "comments and imports": Setup(
        {
            "repo/CLAUDE.md": "---\na: MARK_a\n---\n<!--MARK_b-->\n\nMARK_c @1.md\n```\n<!-- MARK_d -->\n```",
            **{f"repo/{number}.md": f"MARK_{number} @{number + 1}.md" for number in range(1, 7)},
        }
    ),
    "import from above": Setup(
        {"repo/CLAUDE.md": "MARK_a @a.md @svc/b.md", **marked("repo/a.md", "repo/svc/b.md")},
        folder="repo/svc",
    ),
    "rules": Setup(
        {
            USER: {"model": "sonnet", "claudeMdExcludes": ["**/rules/a.md"]},
            **marked("repo/.claude/rules/a.md", "home/.claude/rules/b.md"),
            "repo/.claude/rules/c.md": "---\npaths: '**'\n---\nMARK_c",
            "repo/.claude/rules/d.md": "---\npaths: src/*\n---\nMARK_d",
        }
    ),
    "subfolder": Setup(
        {
            **marked(*(f"{folder}/{name}" for folder in ("repo", "repo/svc") for name in IN_A_FOLDER)),
            PROJECT: {"model": "haiku", "promptCacheTtl": "1h"},
            LOCAL: {"effortLevel": "low"},
            "repo/svc/.claude/settings.local.json": {"effortLevel": "high"},
            "repo/.claude/agents/scout.md": "---\nname: scout\ndescription: Looks.\nmodel: opus\n---\nLook.",
        },
        folder="repo/svc",
    ),
    "plugin": Setup(plugin({"name": "box"}), agent="box:team:a"),
    "plugin that lists its agents": Setup(plugin({"name": "kit", "agents": ["./more/b.md"]}), agent="kit:c"),
}


def create(setup, top):
    scout = f"---\nname: scout\ndescription: Looks.\n{setup.header}\n---\nLook."
    for name, content in {
        USER: {"model": "sonnet"},
        "home/.claude/agents/scout.md": scout,
        **setup.files,
    }.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text.replace("$TOP", top.as_posix()))
    (top / setup.folder).mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "-q", top / "repo"], check=True)


def what_counts(body):
    """The model, the reasoning level in effect, the cache lifetime, and the instructions in their order."""
    model, text = Catalog.of().require(body["model"]), json.dumps(body)
    effort = body.get("output_config", {}).get("effort") or model.default_effort
    return model.id, effort, "1h" if '"ttl": "1h"' in text else "5m", re.findall(r"MARK_\w+", text)


def sent_by_the_client(claude, setup, top):
    launch = {"description": "Look", "prompt": "Find it.", "run_in_background": False}
    replies = iter([Call("Agent", subagent_type=setup.agent, **launch), "Found.", "Done."])
    emulator = sl.Emulator(lambda request: next(replies))
    places = {"folder": top / setup.folder, "home": top / "home"}
    done = run_offline(claude, "Look round.", emulator=emulator, variables=setup.variables, **places)
    assert (done.returncode, len(emulator.bodies)) == (0, 3), done.stdout  # main, the subagent, main again
    return emulator.bodies[:2]


def sent_by_the_lab(setup, top):
    emulator = sl.Emulator()
    task = sl.Task("Look round.", top / setup.folder, subtasks=[sl.Subtask("Find it.", agent=setup.agent)])
    assert sl.run(task, sl.Policy("independent"), client=emulator).status == "completed"
    return emulator.bodies[:2]


@pytest.mark.parametrize("name", SETUPS)
def test_the_main_agent_and_a_subagent_send_what_claude_code_sends(claude, home, monkeypatch, name):
    setup, top = SETUPS[name], home.parent
    create(setup, top)
    for variable, value in setup.variables.items():
        monkeypatch.setenv(variable, value)
    ours = [*map(what_counts, sent_by_the_lab(setup, top))]
    assert ours == [*map(what_counts, sent_by_the_client(claude, setup, top))]
