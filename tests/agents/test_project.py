import json
import pickle

import pytest

import subagent_lab as sl


def test_built_ins(folder):
    project = sl.Project.load(folder)
    read_only = {agent.name: agent.read_only for agent in project.available()}
    assert read_only == {"general-purpose": False, "workhorse": False} | dict.fromkeys(
        ["Explore", "Plan", "hawkeye", "retriever"], True
    )
    assert project.agent("HAWKEYE").usable_tools == ("Read", "Grep", "Glob", "LS")
    assert project.problems == []
    assert not any(project.warnings(agent) for agent in project.available())


def test_explore_and_plan_skip_claude_md(folder, home, write):
    write(folder / "CLAUDE.md", "Project rule.")
    write(home / ".claude" / "CLAUDE.md", "My rule.")
    project = sl.Project.load(folder)
    assert project.instructions(None) == "My rule.\n\nProject rule."
    skipping = [agent.name for agent in project.available() if "rule." not in project.instructions(agent)]
    assert skipping == ["Explore", "Plan"]


def test_given_beats_project_beats_user_beats_built_in(folder, home, define):
    def prompt(**given):
        return sl.Project.load(folder, **given).agent("hawkeye").prompt

    define(home, "hawkeye", prompt="user veai", tool=".veai")
    assert prompt() == "user veai"
    define(home, "hawkeye", prompt="user claude")
    assert (prompt(), prompt(conventions="veai")) == ("user claude", "user veai")
    define(folder, "hawkeye", prompt="project veai", tool=".veai")
    assert prompt() == "project veai"
    assert prompt(agents=sl.Agent("hawkeye", prompt="given")) == "given"


def test_folders_are_read_at_any_depth_and_the_name_field_identifies(folder, write):
    write(folder / ".claude/agents/team/deep/file.MD", "---\nname: inner\ndescription: b\n---\n")
    write(folder / ".veai/agents/by-file.md", "---\ndescription: b\ntools: [read]\n---\n")
    project = sl.Project.load(folder)
    assert [agent.name for agent in project.available()][6:] == ["by-file", "inner"]
    assert project.warnings(project.agent("by-file")) == []


def test_claude_config_dir_moves_the_user_scope(folder, tmp_path, define, monkeypatch):
    define(tmp_path, "mine", tool="elsewhere")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "elsewhere"))
    assert sl.Project.load(None).agent("mine").scope == "user"


def test_one_broken_file_is_named_and_the_others_load(folder, define):
    define(folder, "good")
    define(folder, "bad", "tools: [Read")
    (folder / ".claude/agents/utf16.md").write_bytes("---\n".encode("utf-16"))
    project = sl.Project.load(folder)
    assert project.agent("good").prompt == "Work."
    assert "bad.md, line 4" in project.problems[0]
    assert "utf16.md is not UTF-8" in project.problems[1]
    with pytest.raises(sl.LabError, match=r"did not load.*line 4"):
        project.agent("bad")


def test_agents_as_json_text_mapping_or_file(folder, write):
    given = {"scout": {"description": "d", "prompt": "p", "tools": ["Read"], "autoCompactWindow": 150000}}
    want = sl.Agent("scout", "d", "p", tools=["Read"], compact_window=150_000)
    for form in (given, json.dumps(given), [write(folder / "agents.json", given)], [[want]]):
        assert sl.Project.load(None, agents=form).agent("scout") == want


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"a": {"autoCompactWindow": 50000}}, "at least 100,000"),
        ({"name": "a"}, "must have the form"),
        ('{"a": {\n"prompt": }}', "line 2"),
        (3, "not int"),
    ],
)
def test_a_bad_given_agent_is_an_error(home, given, message):
    with pytest.raises(sl.LabError, match=message):
        sl.Project.load(None, agents=given)


def test_a_tool_that_we_lack_is_named(folder, define):
    define(folder, "partly", "tools: Read, WebFetch")
    define(folder, "wholly", "tools: mcp__db__query")
    project = sl.Project.load(folder)
    assert "WebFetch" in project.warnings(project.agent("partly"))[0]
    with pytest.raises(sl.LabError, match="lacks mcp__db__query"):
        project.agent("wholly")


def test_skills_join_the_prompt(folder, define, write):
    write(folder / ".claude/skills/sql/SKILL.md", "---\nname: sql\ndescription: a: b\n---\nUse joins.")
    define(folder, "a", "skills: [sql, absent]")
    project = sl.Project.load(folder)
    assert project.instructions(project.agent("a")) == "Work.\n\n# Skill: sql\n\nUse joins."
    assert "'absent'" in project.warnings(project.agent("a"))[0]


def test_claude_md_imports_once_each_and_not_from_code(folder, write):
    write(folder / "CLAUDE.md", "See @docs/a.md. Not `@b.md`, nor me@b.md\n```\n@b.md\n```")
    write(folder / "docs/a.md", "Alpha @../CLAUDE.md @a.md")
    write(folder / "b.md", "Beta")
    write(folder / ".claude/rules/always.md", "Gamma")
    write(folder / ".claude/rules/some.md", "---\npaths: [src/*]\n---\nDelta")
    text = sl.Project.load(folder).instructions(None)
    assert [text.count(word) for word in ("See", "Alpha", "Beta", "Gamma", "Delta")] == [1, 1, 0, 1, 0]


def everything(project):
    return "".join(agent.description + project.instructions(agent) for agent in project.available())


@pytest.mark.parametrize(
    "name",
    [
        "../private.md",
        "~/private.md",
        "{home}/private.md",
        ".env",
        "key.txt",
        "notes/mine.md",
        ".secrets/a.md",
    ],
)
def test_an_import_cannot_reach_outside_or_private_files(folder, home, write, name):
    for path in (folder.parent / "private.md", home / "private.md"):
        write(path, "PRIVATE")
    for inside in (".env", "key.txt", "notes/mine.md", ".secrets/a.md"):
        write(folder / inside, "PRIVATE")
    write(folder / ".gitignore", "notes/")
    write(folder / "CLAUDE.md", f"Read @{name.format(home=home.as_posix())}")
    project = sl.Project.load(folder)
    assert "Read @" in everything(project) and "PRIVATE" not in everything(project)
    assert "not imported" in project.problems[0] or home.drive


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("CLAUDE.md", "agents/x.md"),
        (".claude", "."),
        (".claude/agents", "agents"),
        (".claude/agents/x.md", "agents/x.md"),
        (".claude/skills", "skills"),
        (".claude/skills/s/SKILL.md", "skills/s/SKILL.md"),
        (".claude/rules", "agents"),
    ],
)
def test_a_link_cannot_bring_in_a_file_from_outside(folder, tmp_path, write, define, link, name, target):
    write(tmp_path / "outside/agents/x.md", "---\nname: x\ndescription: PRIVATE\n---\nPRIVATE")
    write(tmp_path / "outside/skills/s/SKILL.md", "PRIVATE")
    define(folder, "a", "skills: s", tool=".veai")
    link(folder / name, tmp_path / "outside" / target)
    project = sl.Project.load(folder)
    assert "PRIVATE" not in everything(project)
    assert "outside the project" in str([project.problems, project.warnings(project.agent("a"))])


def test_links_inside_the_project_work_unless_they_lead_to_a_secret(folder, write, define, link):
    link(folder / "CLAUDE.md", write(folder / "AGENTS.md", "Shared."))
    link(folder / "CLAUDE.local.md", write(folder / ".env", "PRIVATE"))
    link(folder / ".claude/agents/loop", define(folder, "a").parent)
    project = sl.Project.load(folder)
    assert (project.instructions(None), len(project.available())) == ("Shared.", 7)


def test_a_projects_agent_gets_only_the_projects_skills(folder, home, define, write):
    write(home / ".claude/skills/mine/SKILL.md", "PRIVATE")
    write(folder.parent / "up/SKILL.md", "PRIVATE")
    for root in (home, folder):
        define(root, "a", f"skills: [mine, ../../../up, '{folder.parent / 'up'}']")
    project = sl.Project.load(folder)
    mine, theirs = [agent for agent in project.definitions if agent.name == "a"]
    assert project.instructions(mine).count("PRIVATE") == 1
    assert "PRIVATE" not in project.instructions(theirs)
    assert len(project.warnings(theirs)) == 3


def test_any_agent_combines_with_any_profile(folder, home, write):
    write(home / ".veai/models/deep.md", "---\nmodel: haiku\n---\n")
    write(home / ".veai/models/quick.md", "\ufeff---\r\nModel: Haiku\r\nreasoning_level: Low\r\n---\r\n")
    write(folder / ".veai/models/file.md", "---\nname: deep\nmodel: opus\nreasoning: max\n---\n")
    project = sl.Project.load(folder, conventions="veai")
    for agent in project.available():
        choices = [
            project.subagent_model(agent, main_model="sonnet", profile=p) for p in ("deep", "quick", None)
        ]
        assert [(choice.model, choice.effort) for choice in choices] == [
            ("claude-opus-5-6", "max"),
            ("claude-haiku-5-5", "low"),
            ("claude-sonnet-5-6", None),
        ]


@pytest.mark.parametrize("conventions", ["claude-code", "veai"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent", "Unknown profile"),
        ("off", "disabled"),
        ("blocked", "not in availableModels"),
        ("foreign", "not in the price table"),
        ("old", "retired"),
        ("broken", "line 3"),
    ],
)
def test_an_unavailable_profile_fails_the_launch(folder, write, conventions, name, message):
    models = {"off": "sonnet", "blocked": "opus", "foreign": "other-1", "old": "claude-3-7-sonnet-20250219"}
    for profile, model in {**models, "broken": "sonnet\nreasoning: lots"}.items():
        write(folder / f".veai/models/{profile}.md", f"---\nmodel: {model}\n---\n")
    settings = {"availableModels": ["sonnet", "other-1"], "subagents": {"disabledProfiles": ["off"]}}
    project = sl.Project.load(folder, settings=settings, conventions=conventions)
    with pytest.raises(sl.LabError, match=message):
        project.subagent_model(project.agent("Plan"), main_model="sonnet", profile=name)


@pytest.mark.parametrize("rest", ["Use tabs.\n", "Use tabs.\n\n---\n\nWrap at 80.\n"])
def test_a_line_under_a_title_opens_no_frontmatter(folder, rest):
    rule = folder / ".claude/rules/style.md"
    rule.parent.mkdir(parents=True)
    rule.write_text(f"# Style\n\n---\n\n{rest}")
    assert sl.Project.load(folder).instructions() == rule.read_text().strip()


@pytest.mark.parametrize("read", [sl.read_agent, sl.Task.load, sl.Project, sl.datasets.survey])
def test_a_name_that_starts_with_a_tilde_is_only_a_name(read):
    with pytest.raises(sl.LabError, match="~draft"):
        read("~draft")


def test_each_project_reads_gits_rules_afresh_and_can_be_pickled(folder, write):
    for name in ("a", "b"):
        write(folder / f".claude/agents/{name}.md", f"---\nname: {name}\ndescription: Works.\n---\nWork.")
    for ignored, loaded in (("a.md", ["b"]), ("b.md", ["a"])):
        write(folder / ".gitignore", ignored)
        project = pickle.loads(pickle.dumps(sl.Project.load(folder)))
        assert [agent.name for agent in project.available() if agent.scope == "project"] == loaded
