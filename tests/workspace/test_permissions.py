import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subagent_lab import LabError
from subagent_lab.workspace.copy import Workspace
from subagent_lab.workspace.permissions import Permissions

FILES = {"src/a.py": "word", "private/deep/b.txt": "word", "notes.txt": "word"}


@pytest.mark.parametrize(
    ("mode", "verdicts"),
    [
        ("default", "allow ask ask allow"),
        ("manual", "allow ask ask allow"),
        ("acceptEdits", "allow allow ask allow"),
        ("auto", "allow allow ask allow"),
        ("plan", "allow deny deny deny"),
        ("dont-ask", "allow deny deny allow"),
        ("bypassPermissions", "allow allow allow allow"),
    ],
)
def test_modes(bench, mode, verdicts):
    lab = bench(FILES, allow=["Bash(pytest *)"])
    lab.permissions.mode = mode
    files = [lab.verdict(tool, file_path="notes.txt") for tool in ("Read", "Edit")]
    assert files + [lab.verdict("Bash", command=command) for command in ("ls", "pytest")] == verdicts.split()


def test_an_unknown_mode_or_a_malformed_rule_is_refused(bench):
    with pytest.raises(LabError, match="permission mode"):
        bench(mode="yolo")
    with pytest.raises(LabError, match="Tool\\(specifier\\)"):
        bench(deny=["Bash(rm *"])


@pytest.mark.parametrize(
    ("run", "own", "verdict"),
    [
        ("default", "bypassPermissions", "ask"),
        ("plan", "acceptEdits", "deny"),
        ("default", "dontAsk", "deny"),
        ("acceptEdits", "default", "allow"),
        ("bypassPermissions", "plan", "deny"),
    ],
)
def test_an_agents_own_mode_never_widens_the_runs(bench, run, own, verdict):
    assert bench(mode=run).permissions.decide("Write", {"file_path": "a"}, mode=own).verdict == verdict


def test_deny_beats_ask_beats_allow_even_when_permissions_are_bypassed(bench):
    rules = {"allow": ["Bash(git push origin)"], "ask": ["Bash(git *)"], "deny": ["Bash(git push *)"]}
    lab = bench(mode="bypassPermissions", **rules)
    assert [lab.verdict("Bash", command=command) for command in ("git push origin", "git log")] == [
        "deny",
        "ask",
    ]


def test_a_bare_deny_hides_the_tool(bench):
    permissions = bench(deny=["edit", "Bash(rm *)", "WebFetch(domain:example.com)"]).permissions
    assert [tool for tool in ("Read", "Edit", "Write", "Bash") if permissions.hides(tool)] == [
        "Edit",
        "Write",
    ]


def test_rules_on_launches(bench):
    lab = bench(ask=["Agent(Explore)"], deny=["Agent(model:opus)"])
    assert lab.verdict("Agent", subagent_type="Explore") == "ask"
    assert lab.verdict("Agent", subagent_type="Explore", model="opus") == "deny"
    assert lab.verdict("Agent", subagent_type="Plan") == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "ls",
        "ls  -l 'a b' \"$HOME\" *.py",
        "pytest -q 2>&1 | ls",
        "ls && pytest; ls\npytest &",
        "pytest -k 'a or b; rm x' # && rm x",
        'ls "$(pytest -q)" `ls` <(ls)',
        "(ls; { pytest; }) >/dev/null",
        "if ls; then pytest; fi",
        "timeout -k 5 30 nice -n 5 pytest \\\n -q",
        "ls <<'END'\n$(rm x)\nEND",
        "ls < notes.txt > out/list.txt",
        "ls | xargs -n 1 pytest",
        "bash -c 'ls && pytest'",
        "find . -exec ls {} \\;",
        "make clean && make all",
        "git log --oneline main",
    ],
)
def test_a_command_is_allowed_if_each_part_is(bench, command):
    assert granting(bench).verdict("Bash", command=command) == "allow"


def granting(bench):
    programs = [
        "ls:*",
        "pytest *",
        "xargs *",
        "bash *",
        "find *",
        "env *",
        "printf *",
        "cd *",
        "git log * main",
    ]
    return bench(
        FILES, allow=[*(f"Bash({one})" for one in programs), "Bash(make clean && make all)", "Edit(out/**)"]
    )


HIDDEN_RM = [
    "ls && rm x",
    "ls;rm x",
    "ls | rm x",
    "ls & rm x",
    "ls\nrm x",
    "ls # it's\nrm x",
    "ls a#b; rm x",
    "ls $(rm x)",
    'ls "`rm x`"',
    "ls >(rm x)",
    "ls \\\\; rm x",
    "(rm x)",
    "! rm x",
    "A=$(rm x) ls",
    "A=1 rm x",
    "r''m x",
    "\\rm x",
    "/bin/rm x",
    "timeout 5 rm x",
    "env A=1 rm x",
    "sudo -u me rm x",
    "ls | xargs rm",
    "find . -exec rm {} +",
    "bash -c 'ls; rm x'",
    "eval 'rm x'",
    "for f in a; do rm $f; done",
    "ls <<END\ntext\nEND\nrm x",
]
UNREADABLE = [
    "ls <<END\n$(rm x)\nEND",
    "ls ${A:-$(rm x)}",
    "ls $(( $(rm x) ))",
    "ls $'\\''; rm x #'",
    "ls() { rm x; }; ls",
    "$A x",
    "{rm,x}",
    "ls | bash",
    "env -S 'rm x'",
    "printf -v 'a[$(rm x)]' 1",
    "time { rm x; }",
    "ls 'open",
    "$(" * 5000,
    "eval " * 3000 + "rm x",
    "find -exec " * 1000,
]


@pytest.mark.parametrize("command", HIDDEN_RM)
def test_a_part_is_found_wherever_it_hides(bench, command):
    assert granting(bench).verdict("Bash", command=command) == "ask"
    assert bench(allow=["Bash"], deny=["Bash(rm *)"]).verdict("Bash", command=command) == "deny"


@pytest.mark.parametrize("command", UNREADABLE, ids=lambda command: command[:30])
def test_what_cannot_be_read_needs_a_blanket_grant_and_no_deny_rule(bench, command):
    assert granting(bench).verdict("Bash", command=command) == "ask"
    assert bench(allow=["Bash"], deny=["Bash(rm *)"]).verdict("Bash", command=command) != "allow"
    assert bench(allow=["Bash"]).verdict("Bash", command=command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "lsof",
        "./ls",
        "'ls -l'",
        "PATH=. ls",
        "make clean",
        "ls > notes.txt",
        "ls &>> ../x",
        "ls >&notes.txt",
        "ls > $A",
        "ls < ../x",
        "cd src && ls > out/x",
    ],
)
def test_a_grant_covers_no_other_program_and_no_file(bench, command):
    assert granting(bench).verdict("Bash", command=command) == "ask"


def test_an_agents_commands_narrow_and_never_grant(bench):
    def verdict(command, **rules):
        return (
            bench(**rules)
            .permissions.decide("Bash", {"command": command}, only_commands=["Bash(git *)"])
            .verdict
        )

    assert verdict("git log") == "ask"
    assert verdict("git log", allow=["Bash"]) == "allow"
    assert verdict("git log; ls", allow=["Bash"]) == "deny"


@pytest.mark.parametrize(
    "pattern",
    [
        "private",
        "private/",
        "./private/**",
        "/private/*",
        "b.txt",
        "**/deep/**",
        "PRIVATE/**",
        "/{source}/private/**",
        "~/project/private",
    ],
)
def test_a_read_deny_rule_binds_every_way_to_the_file(bench, folder, monkeypatch, pattern):
    source = folder(FILES)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(source.parent))
    rule = f"Read({pattern.format(source=source.as_posix())})"
    lab = bench(source, mode="bypassPermissions", deny=[rule])
    for tool in ("Read", "Edit"):
        assert lab.verdict(tool, file_path="src/../private/deep/b.txt") == "deny"
    assert lab.verdict("Grep", path="private/deep/b.txt") == "deny"
    assert lab.verdict("Bash", command="cat private/deep/b.txt") == "deny"
    assert lab.text("Grep", pattern="word") == "notes.txt:1:word\nsrc/a.py:1:word"
    assert lab.text("Glob", pattern="*.txt") == "notes.txt"
    assert "b.txt" not in lab.text("LS", path="private/deep")
    assert lab.verdict("Read", file_path="notes.txt") == lab.verdict("Grep") == "allow"


def test_a_search_passes_over_what_it_has_not_asked_for(bench):
    lab = bench(FILES, ask=["Read(private/)"])
    assert "private" not in lab.text("Grep", pattern="word")
    assert lab.verdict("Grep", path="private") == "ask"
    assert lab.text("Grep", pattern="word", path="private") == "private/deep/b.txt:1:word"


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_path_rules_bind_the_resolved_path(bench):
    lab = bench(FILES, allow=["Edit(src/**)"], deny=["Read(private/**)"])
    (lab.root / "src/notes").symlink_to("../notes.txt")
    (lab.root / "src/door").symlink_to("../private")
    assert lab.verdict("Write", file_path="src/new.py") == "allow"
    assert lab.verdict("Write", file_path="src/notes") == lab.verdict("Write", file_path="src/../x") == "ask"
    assert lab.verdict("Read", file_path="src/door/deep/b.txt") == "deny"


def test_in_place_secrets_and_agent_settings_are_guarded(bench, folder):
    lab = bench(folder({".env": ""}), copy=False, mode="acceptEdits", allow=["Bash(cat *)"])
    assert lab.verdict("Bash", command="cat .env") == lab.verdict("Bash", command="cat < .env") == "deny"
    assert lab.verdict("Write", file_path=".claude/settings.json") == "ask"


@pytest.mark.parametrize(
    "rule",
    [
        *("Read(private/**)", "Read(./private/**)", "Read(private/deep/*.txt)", "read(Private/)"),
        *("Read(/svc/private/**)", "Read(svc//private/./deep)", "Read(../svc/private/**)"),
        *("Read(/project/svc/private)", "Read(project/svc/private/**)", "Read({source}/private/**)"),
    ],
)
def test_a_deny_rule_holds_at_any_depth_from_any_settings_folder_and_against_writing(bench, folder, rule):
    source = folder({"svc/private/deep/b.txt": "word", "svc/open.txt": "word"}) / "svc"
    (source.parents[1] / ".git").mkdir()
    deny = [rule.format(source=source.as_posix())]
    for opened, prefix in ((source, ""), (source.parent, "svc/")):
        if prefix and ".." in rule:
            continue
        lab = bench(opened, mode="bypassPermissions", deny=deny)
        for tool in ("Read", "Edit", "Write"):
            assert lab.verdict(tool, file_path=f"{prefix}private/deep/b.txt") == "deny"
            assert lab.verdict(tool, file_path=f"{prefix}open.txt") == "allow"
        for command in (f"cat {prefix}private/*/*", f"cd {prefix}private && cat deep/b.txt"):
            assert lab.verdict("Bash", command=command) == "deny"
        assert lab.text("Grep", pattern="word") == f"{prefix}open.txt:1:word"


def test_an_allow_rule_is_not_read_at_any_depth(bench):
    assert bench(allow=["Edit(src/**)"]).verdict("Write", file_path="other/src/a.py") == "ask"


@pytest.mark.parametrize(
    ("rule", "tool", "arguments"),
    [
        ("Agent(model:*)", "Agent", {"model": "haiku"}),
        ("Task(run_in_background : true)", "Agent", {"run_in_background": True}),
        ("Agent(review-*)", "Agent", {"subagent_type": "review-api"}),
        ("Bash(timeout:9*)", "Bash", {"command": "ls", "timeout": 9000}),
        ("Bash(npm run deploy:*)", "Bash", {"command": "npm run deploy:site"}),
        ("Write(app/[id]/**)", "Edit", {"file_path": "app/[id]/page.js"}),
    ],
)
def test_a_deny_rule_matches_by_parameter_wildcard_or_literal_name(bench, rule, tool, arguments):
    lab = bench(mode="bypassPermissions", deny=[rule])
    assert (lab.verdict(tool, **arguments), lab.verdict(tool)) == ("deny", "allow")


@pytest.mark.parametrize(
    "rule",
    [
        *(r"Read(src\private\**)", "Read(**/*.{txt,csv})", "Read(a/**, b/**)", "Read(a/** b/**)"),
        *("Read(src/private:*)", "Read('src/private/**')", 'Edit("a")', "Read($HOME/a)", "Read(C:/a)"),
        *("Read(file_path:a)", "Read(a) Read(b)", "Read([z-a])", "Raed(a)", "ReadFile", ".env", "rm"),
        *("Bash('rm *')", "Bash(rm:*, curl:*)", "Bash(command:rm *)", "Agent(a, b)", "Agent(model=opus)"),
        *("Read(!private/**)", "Read(a.txt # private)"),
    ],
)
def test_a_restriction_that_cannot_be_read_for_certain_is_refused(bench, rule):
    for verdict in ("deny", "ask"):
        with pytest.raises(LabError, match=r"for certain|malformed"):
            bench(**{verdict: [rule]})


def test_everyday_restrictions_are_accepted(bench):
    rules = ["Read(My Notes/**)", "Read(app/(shop)/**)", "Bash(curl * | sh)", "Bash(:(){ :|:& };:)", "mcp__*"]
    permissions = bench(deny=[*rules, "NotebookEdit(*.ipynb)", "AskUserQuestion", "Gr*"]).permissions
    assert [tool for tool in ("Read", "Grep", "Bash") if permissions.hides(tool)] == ["Grep"]


@pytest.mark.parametrize(
    "rest",
    [
        "2>&1 | tail -30",
        "|& head -n 5",
        "| grep -A 3 -E 'a|b' | sort -rn | uniq -c |\n wc -l",
        "| sed -n 1,9p",
    ],
)
def test_a_filter_in_a_pipe_needs_no_grant(bench, rest):
    assert granting(bench).verdict("Bash", command=f"pytest {rest}") == "allow"
    denying = bench(
        allow=["Bash(pytest *)"], deny=[f"Bash({one} *)" for one in ("tail", "head", "wc", "sed")]
    )
    assert denying.verdict("Bash", command=f"pytest {rest}") == "deny"


@pytest.mark.parametrize(
    "rest",
    [
        *("| tail ~/diary.txt", "| tail -3 notes.txt", "| cat - ../x", "| cat < notes.txt", "| cat -- -n"),
        *(
            "| grep -r a",
            "| grep -f x",
            "| grep a x",
            "| grep x -e a",
            "| grep *",
            "| grep $A",
            "| grep {a,x}",
        ),
        *("| sort -o x", "| sort --compress-program=x", "| wc --files0-from=-", "| uniq - x", "| tee x"),
        *("| sed 'r x'", "| sed -n 1p x", "| xargs cat", "| ./tail", "| A=1 tail", "| tail > x", "|| cat"),
    ],
)
def test_a_filter_opens_no_file_and_runs_no_program(bench, rest):
    assert granting(bench).verdict("Bash", command=f"pytest {rest}") == "ask"


_PROGRAMS = ["ok", "ok", "ok a", "bad", "A=1", "eval", "time", "!", "> f", "2>&1", "# c", "\\", "'", '"', "`"]
_JOINS = [" ", " ", "", ";", "\n", " && ", "|", "&", "\\\n", "#", "$"]
_WRAPS = [
    "$(%)",
    "`%`",
    "'%'",
    '"%"',
    "(%)",
    "{ %; }",
    "<(%)",
    "${A:-%}",
    "$'%'",
    "<<E\n%\nE\n",
    "<<'E'\n%\nE\n",
    "ok %",
]
commands = st.recursive(
    st.sampled_from(_PROGRAMS),
    lambda inner: (
        st.tuples(inner, st.sampled_from(_JOINS), inner).map("".join)
        | st.builds(lambda wrap, text: wrap.replace("%", text), st.sampled_from(_WRAPS), inner)
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def empty_workspace():
    with Workspace.open() as workspace:
        yield workspace


@settings(max_examples=300)
@given(command=commands.map("ok {}".format))
def test_bash_itself_runs_nothing_that_the_rules_forbid(empty_workspace, need, command):
    def allows(**rules):
        return Permissions(empty_workspace, **rules).decide("Bash", {"command": command}).verdict == "allow"

    need(bash := shutil.which("bash"), "needs bash")
    only_ok = allows(allow=["Bash(ok *)", "Bash(eval *)"])
    if only_ok or allows(allow=["Bash"], deny=["Bash(bad *)"]):
        stand_ins = "PATH=nowhere; exec 9>&1; ok() { :; }; bad() { echo RAN >&9; }\n"
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 60}
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run([bash, "-c", stand_ins + command], cwd=folder, **options)
            assert b"RAN" not in done.stdout
            assert not (only_ok and any(Path(folder).iterdir()))


@pytest.mark.parametrize("verdict", ["ask", "deny"])
def test_a_rule_on_all_reading_does_not_lift_one_on_a_path(bench, verdict):
    rules = {"ask": [], "deny": ["Read(private/**)"]}
    rules[verdict].insert(0, "Read")
    lab = bench(FILES, mode="bypassPermissions", **rules)
    assert lab.verdict("Bash", command="cat private/deep/b.txt") == "deny"
    assert lab.verdict("Write", file_path="private/new.txt") == "deny"
    assert lab.verdict("Bash", command="cat notes.txt") == "allow"
    assert lab.verdict("Write", file_path="notes.txt") == "allow"


@pytest.mark.parametrize("verdict", ["ask", "deny"])
@pytest.mark.parametrize("folder", ["private", "private/deep/", "link", "{root}/private", "src/../private"])
def test_a_rule_covers_a_folder_however_a_command_names_it(bench, verdict, folder):
    lab = bench(FILES, allow=["Bash(grep *)"], **{verdict: ["Read(/private/**)"]})
    (lab.root / "link").symlink_to("private")
    assert lab.verdict("Bash", command=f"grep -r word {folder.format(root=lab.root.as_posix())}") == verdict
    assert lab.verdict("Bash", command="grep -r word src") == "allow"


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
@pytest.mark.parametrize(
    "command",
    ["cd src && echo x > a.py", "echo x > sr?/a.py", "echo x > src/$NAME", "cat < priv*/deep/b.txt"],
)
def test_a_deny_rule_covers_a_redirection_after_a_cd_or_with_a_wildcard(bench, mode, command):
    lab = bench(FILES, mode=mode, deny=["Edit(/src/**)", "Read(/private/**)"])
    assert lab.verdict("Bash", command=command) == "deny"


@pytest.mark.parametrize("rule", ["Bash(* --force *)", "Bash(gi* --force *)", "Bash(git push --force:*)"])
def test_a_variable_may_hide_a_denied_command_even_if_the_rule_names_no_program(bench, rule):
    lab = bench(allow=["Bash(git *)"], deny=[rule])
    assert lab.verdict("Bash", command="git push $FLAG origin") == "ask"
    assert lab.verdict("Bash", command="git push origin") == "allow"
