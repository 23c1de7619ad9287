import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from subagent_lab.agents import TOOL_NAMES
from subagent_lab.workspace.tools import TOOLS, use

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, pipes and modes")
shared_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def calls_on(path):
    return [
        ("Read", {"file_path": path}),
        ("Edit", {"file_path": path, "old_string": "hidden", "new_string": "x"}),
        ("Write", {"file_path": path, "content": "x"}),
        ("Grep", {"pattern": "hidden", "path": path}),
        ("Glob", {"pattern": "*", "path": path}),
        ("LS", {"path": path}),
    ]


def test_every_tool_and_argument_is_described():
    assert tuple(TOOLS) == TOOL_NAMES
    for name, tool in TOOLS.items():
        definition = json.loads(json.dumps(tool.definition))
        assert definition["name"] == name and definition["description"]
        assert all(argument["description"] for argument in definition["input_schema"]["properties"].values())


@posix_only
@pytest.mark.parametrize("copy", [True, False])
def test_no_tool_leaves_the_workspace(bench, folder, copy):
    outside = folder({"private.txt": "hidden"}, "project-outside")
    lab = bench(folder({"sub/a.txt": "x"}), copy=copy, mode="bypassPermissions")
    (lab.root / "file").symlink_to(outside / "private.txt")
    (lab.root / "dir").symlink_to(outside)
    (lab.root / "dangling").symlink_to(outside / "new.txt")
    (lab.root / "loop").symlink_to("loop")
    climb = os.path.relpath(outside / "private.txt", lab.root)
    paths = [
        climb,
        f"sub/../{climb}",
        str(outside),
        "file",
        "dir",
        "dir/new.txt",
        "dangling",
        "loop/../file",
        "~/x",
    ]
    for tool, arguments in (call for path in paths for call in calls_on(path)):
        assert "outside the workspace" in lab.error(tool, **arguments)
        assert lab.verdict(tool, **arguments) == "deny"
    assert lab.text("Grep", pattern="hidden") == "No matches."
    assert lab.text("Glob", pattern="**/*") == "sub/a.txt"
    assert "outside" in lab.error("Glob", pattern="../*")
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("private.txt", "hidden")]


@posix_only
def test_in_place_the_tools_refuse_secrets(bench, folder, private_key):
    files = {
        ".env": "hidden",
        ".ssh/config": "hidden",
        "deploy": private_key + "hidden",
        ".git/config": "hidden",
    }
    lab = bench(folder(files), copy=False)
    (lab.root / "alias").symlink_to(".env")
    for tool, arguments in (call for path in [*files, "alias"] for call in calls_on(path)):
        assert "do not touch" in lab.error(tool, **arguments)
    assert lab.text("Grep", pattern="hidden") == "No matches."


def test_a_key_inside_a_source_file_is_hidden_and_cannot_be_overwritten_by_its_mask(bench, private_key):
    key = "sk-ant-" + "a1B2" * 12
    lab = bench({"app.py": f'KEY = "{key}"\nPEM = """\n{private_key}"""\nname = "risk-ant-{"x" * 30}"\n'})
    shown = lab.text("Read", file_path="app.py")
    assert 'KEY = "[secret hidden]"' in shown and "risk-ant-xxx" in shown
    seen = [shown, lab.text("Read", file_path="app.py", offset=5), lab.text("Grep", pattern=".")]
    assert not re.search("a1B2|QUJD", "".join([*seen, lab.text("Bash", command="cat app.py")]))
    assert "not shown" in lab.error("Write", file_path="app.py", content=shown)
    lab.text("Edit", file_path="app.py", old_string="name", new_string="title")
    assert key in (lab.root / "app.py").read_text()


@posix_only
def test_a_pipe_does_not_block(bench):
    lab = bench()
    os.mkfifo(lab.root / "pipe")
    for tool, arguments in calls_on("pipe"):
        assert lab.use(tool, **arguments).is_error
    assert lab.text("Grep", pattern="x") == "No matches."


def test_read_numbers_lines_whatever_the_line_ends(bench, folder):
    lab = bench(folder({"a.txt": "\ufeffone\r\ntwo\x0cstill\r\nthree", "empty": "", "image": b"\x89\0"}))
    result = lab.use("Read", file_path=str(lab.root / "a.txt"))
    assert (result.text, result.path) == ("1\tone\n2\ttwo\x0cstill\n3\tthree", "a.txt")
    assert lab.text("Read", file_path="a.txt", offset="2", limit=1, allow_large=None) == "2\ttwo\x0cstill"
    assert "only 3 lines" in lab.error("Read", file_path="a.txt", offset=4)
    assert "empty" in lab.text("Read", file_path="empty")
    assert "not UTF-8 text" in lab.error("Read", file_path="image")
    assert lab.error("Read", file_path="missing.txt").endswith(": missing.txt")


def test_a_long_file_comes_in_parts_that_add_up(bench):
    lines = [f"line {number} " + "x" * (number % 150) for number in range(5000)]
    lab, read, offset = bench({"log": "\n".join(lines)}), [], 1
    while offset:
        text = lab.text("Read", file_path="log", offset=offset)
        assert len(text) < 101_000
        read += re.findall(r"(?m)^\d+\t(.*)", text)
        offset = (more := re.search(r"offset=(\d+)", text)) and int(more[1])
    assert read == lines


def test_allow_large_reads_a_whole_file_if_the_context_has_room(bench):
    files = {"log": "0123456789\n" * 20_000, "wide": "x" * 9_000}
    roomy, tight = bench(files, room_tokens=200_000), bench(files, room_tokens=50_000)
    assert roomy.text("Read", file_path="log", allow_large=True).endswith("\n20000\t0123456789")
    assert "no room" in tight.error("Read", file_path="log", allow_large=True)
    assert len(roomy.text("Read", file_path="wide")) < 2_100
    assert len(roomy.text("Read", file_path="wide", allow_large=True)) == 9_002


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc\n", b"a\nB\nB\nc\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc", b"\xef\xbb\xbfa\r\nB\r\nB\r\nc"),
        (b"caf\xe9\na\r\nb\r\nc\r\n", b"caf\xe9\na\r\nB\r\nB\r\nc\r\n"),
    ],
)
def test_edit_keeps_line_ends_the_bom_and_stray_bytes(bench, folder, before, after):
    lab = bench(folder({"f": before}))
    assert lab.use("Edit", file_path="f", old_string="a\nb\n", new_string="a\nB\nB\n").path == "f"
    assert (lab.root / "f").read_bytes() == after


def test_edit_needs_one_match_or_replace_all(bench):
    lab = bench({"f": "x.y x.y xzy"})
    assert "2 times" in lab.error("Edit", file_path="f", old_string="x.y", new_string="z")
    assert "not in f" in lab.error("Edit", file_path="f", old_string="q", new_string="z")
    assert "empty" in lab.error("Edit", file_path="f", old_string="", new_string="z")
    lab.text("Edit", file_path="f", old_string="x.y", new_string=r"\1", replace_all=True)
    assert (lab.root / "f").read_text() == r"\1 \1 xzy"


def test_parallel_edits_of_one_file_all_land(bench):
    lab = bench({"f": "".join(f"<{number}>\n" for number in range(40))})

    def edit(number):
        lab.text("Edit", file_path="f", old_string=f"<{number}>", new_string=f"[{number}]")
        return lab.text("Read", file_path="f").count("\n"), lab.text("LS")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(edit, range(40))) == {(39, "f")}
    assert (lab.root / "f").read_text() == "".join(f"[{number}]\n" for number in range(40))


@posix_only
def test_write_makes_folders_and_keeps_an_old_files_form(bench, folder):
    source = folder({"run.sh": "\ufeffa\r\n"})
    (source / "run.sh").chmod(0o755)
    lab = bench(source)
    assert lab.text("Write", file_path="new/deep/f", content="x\n") == "Created new/deep/f."
    lab.text("Write", file_path="run.sh", content="b\nc\n")
    assert (lab.root / "run.sh").read_bytes() == "\ufeffb\r\nc\r\n".encode()
    assert os.access(lab.root / "run.sh", os.X_OK)
    assert "folder" in lab.error("Write", file_path="new", content="")


def test_grep_glob_and_ls(bench, folder):
    files = {
        "a.py": "\ufeffimport os\r\nx = 1\r\n",
        "src/b.py": "\nimport re",
        "src/c.ts": "IMPORT",
        "bin": b"import\0",
    }
    lab = bench(folder(files | {".gitignore": "*.log", "src/x.log": "import"}), copy=False)
    assert lab.text("Grep", pattern=r"^import \w+$") == "a.py:1:import os\nsrc/b.py:2:import re"
    assert lab.text("Grep", pattern="(?i)import", path="src", glob="!*.py") == "src/c.ts:1:IMPORT"
    assert lab.text("Grep", pattern="import", path="src") == "src/b.py:2:import re"
    assert lab.text("Grep", pattern=r"os\s+x") == "No matches."
    assert lab.text("Glob", pattern="*.py") == "a.py\nsrc/b.py"
    assert lab.text("Glob", pattern="./*.py") == "a.py"
    assert lab.text("Glob", pattern="src/**/*.{py,ts}") == "src/b.py\nsrc/c.ts"
    assert lab.text("Glob", pattern="[!b].*", path="src") == "src/c.ts"
    assert lab.text("LS") == ".gitignore\na.py\nbin\nsrc/"
    assert lab.text("LS", path="src") == "b.py\nc.ts"


@shared_fixtures
@given(
    text=st.text("abé \n", max_size=40),
    pattern=st.sampled_from(["a", "^$", "b*", "é$", "^a.b", "[^a]", "a|b "]),
)
def test_grep_agrees_with_a_search_of_each_line(bench, text, pattern):
    lines = enumerate(text.splitlines(), 1)
    expected = [f"f:{number}:{line}" for number, line in lines if re.search(pattern, line)]
    assert bench({"f": text}).text("Grep", pattern=pattern) == ("\n".join(expected) or "No matches.")


def test_no_pattern_hangs_a_search(bench):
    lab = bench({"a" * 200: "a" * 100_000 + "!", ".gitignore": "*a" * 30 + "b"})
    assert lab.text("Grep", pattern="^(a+)+$") == "No matches."
    assert lab.text("Glob", pattern="*a" * 30 + "b") == "No files match."
    for pattern in ("(", "(?<=a)b", "((a{1000}){1000}){1000}"):
        assert "not valid" in lab.error("Grep", pattern=pattern)


def test_search_output_is_bounded(bench):
    lab = bench(
        {f"f{number:04}": "hit\n" for number in range(1100)} | {"a": "x" * 9000 + "needle" + "x" * 9000}
    )
    assert lab.text("Grep", pattern="hit").count("\n") == 500
    assert lab.text("LS").count("\n") == lab.text("Glob", pattern="*").count("\n") == 1000
    wide = lab.text("Grep", pattern="needle")
    assert "needle" in wide and len(wide) < 600


_value = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.lists(st.integers(), max_size=1),
    st.text("af./\\*[{(\0\n", max_size=6),
    st.sampled_from(["f", "\ud800", "\udc80", "x" * 5000]),
)


@pytest.mark.parametrize("tool", ["Read", "Grep", "Glob", "LS", "Edit", "Write", "Unknown"])
@shared_fixtures
@given(data=st.data())
def test_any_arguments_give_a_result_that_can_be_sent(bench, tool, data):
    lab = bench({"f": "a\n"})
    keys = TOOLS[tool].definition["input_schema"]["properties"] if tool in TOOLS else ["x"]
    arguments = data.draw(st.fixed_dictionaries(dict.fromkeys(keys, _value | st.just(None))) | _value)
    assert lab.permissions.decide(tool, arguments).verdict in ("allow", "ask", "deny")
    result = use(tool, arguments, lab.context)
    assert 0 < len(result.text.encode()) < 5_000
    assert str(lab.root) not in result.text
