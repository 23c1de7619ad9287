import gc
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subagent_lab import LabError
from subagent_lab.privacy import PrivateFiles
from subagent_lab.workspace import listing
from subagent_lab.workspace.copy import Workspace

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, pipes and modes")


def names(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def git(need):
    need(shutil.which("git"), "needs git")

    def run(root, *arguments, **options):
        done = subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, **options)
        return done.stdout.decode()

    return run


def test_the_copy_leaves_out_ignored_files_and_secrets_and_says_so(folder, private_key):
    source = folder(
        {
            ".gitignore": "\ufeff*.log\r\nbuild/\r\n[z-a]\r\n",
            "app.py": "",
            "run.log": "",
            "build/out.txt": "",
            "sub/.gitignore": "!keep.log\n/local.txt\n",
            "sub/keep.log": "",
            "sub/local.txt": "",
            "sub/deeper/local.txt": "",
            ".git/config": "",
            ".env": "",
            "sub/.ENV.production": "",
            "tls/server.pem": "",
            ".aws/config": "",
            "deploy": private_key,
            "cloud.json": '{"private_key": "-----BEGIN"}',
            "env/pyvenv.cfg": "",
            "__pycache__/app.cpython-311.pyc": "",
        }
    )
    with Workspace.open(source) as workspace:
        kept = [".gitignore", "app.py", "sub/.gitignore", "sub/deeper/local.txt", "sub/keep.log"]
        assert names(workspace.root) == kept
        assert workspace.left_out["deploy"] == workspace.left_out["cloud.json"] == "secret"
        assert workspace.note.startswith("The copy leaves out .aws, .env, sub/.ENV.production,")
        assert "and 1 more (secret)" in workspace.note
        assert "build, run.log, sub/local.txt (git-ignored)" in workspace.note
        assert workspace.diff() == ""


def test_a_subfolder_follows_its_repository_and_keeps_tracked_files(folder, git, home):
    files = ["dump.sql", "notes.mine", "scratch", "app.py", "data/fixture.csv", "data/customers.csv"]
    source = folder({".gitignore": "*.sql\ndata/\n"} | {f"pkg/{name}": "x" for name in files})
    git(source, "init", "-q")
    git(source, "add", "-f", "pkg/data/fixture.csv")
    (source / ".git/info/exclude").write_text("scratch\n")
    (home / ".config/git").mkdir(parents=True)
    (home / ".config/git/ignore").write_text("*.mine\n")
    with Workspace.open(source / "pkg") as workspace:
        assert names(workspace.root) == ["app.py", "data/fixture.csv"]
    with Workspace.open(source) as workspace:
        assert names(workspace.root) == [".gitignore", "pkg/app.py", "pkg/data/fixture.csv"]
        assert workspace.diff() == ""
    with Workspace.open(source / "pkg/data") as chosen_on_purpose:
        assert names(chosen_on_purpose.root) == ["customers.csv", "fixture.csv"]


def test_a_worktree_and_a_nested_repository_have_their_own_excludes(folder, git, tmp_path):
    main = folder({"a.py": ""})
    git(main, "init", "-q")
    git(main, "add", ".")
    git(main, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "a")
    git(main, "config", "core.ignorecase", "true")
    git(main, "worktree", "add", "-q", "../tree")
    tree = folder({"Mine.txt": "", "inner/b.py": "", "inner/deep/theirs.txt": "", "theirs.txt": ""}, "tree")
    git(tree / "inner", "init", "-q")
    (main / ".git/info/exclude").write_text("mine.txt\n")
    (tree / "inner/.git/info/exclude").write_text("theirs.txt\n")
    with Workspace.open(tree) as workspace:
        assert names(workspace.root) == ["a.py", "inner/b.py", "theirs.txt"]
    asked = ["a.py", "Mine.txt", "inner/deep/theirs.txt", "inner/.git/config"]
    assert [PrivateFiles(tree).reason(tree / name) for name in asked] == [
        "",
        "git-ignored",
        "git-ignored",
        "version history",
    ]


def test_files_named_like_secrets_are_left_out_and_code_stays(bench, folder):
    secret = """secrets/db_password.txt secrets/prod/k secret.yaml secrets.prod.yaml credentials.yml
        env.production token.json auth.json me_accessKeys.csv terraform.tfvars.json .docker/config.json
        .s3cfg .bash_history app.env.local github_token.txt serviceAccountKey.json Passwords.md
        id_rsa.bak db-creds.ini .netrc.bak fish_history recovery-codes.txt .Renviron""".split()  # noqa: SIM905
    ordinary = """auth.py auth/views.py token.go secrets/__init__.py tokenizer.json docs/auth.md
        secrets-scanner.md password_reset.txt environment.yml src/env.ts keyboard.json
        docker/Dockerfile AUTHORS 002_foreign_key.sql key.svg""".split()  # noqa: SIM905
    source = folder(dict.fromkeys(secret + ordinary, "x"))
    assert names(bench(source).root) == sorted(ordinary)
    assert [name for name in secret + ordinary if PrivateFiles(source).reason(source / name)] == secret
    in_place = bench(source, copy=False)
    assert [name for name in secret + ordinary if in_place.use("Read", file_path=name).is_error] == secret


def test_in_place_the_tools_refuse_ignored_files_but_for_their_own(bench, folder):
    lab = bench(folder({".gitignore": "out/\n", "out/old.txt": "private"}), copy=False)
    assert "git-ignored" in lab.error("Read", file_path="out/old.txt")
    assert "git-ignored" in lab.error("Grep", pattern="p", path="out")
    lab.text("Write", file_path="out/new.txt", content="mine")
    assert "mine" in lab.text("Read", file_path="out/new.txt")


_piece = st.sampled_from(["a", "b", "c", "*", "**", "*.py", "*.log", "x.*", "[ab]", "[!a]", "?"])
_pattern = st.tuples(
    st.sampled_from(["", "", "!", "/", "!/"]),
    st.lists(_piece, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "", "/", " "]),
).map("".join)


@pytest.fixture(scope="module")
def repository(tmp_path_factory, git):
    root = tmp_path_factory.mktemp("repository")
    for place in ["", "a", "b", "a/a", "a/b", "a/b/a"]:
        (root / place).mkdir(exist_ok=True)
        for name in ["x.py", "y.log", "c"]:
            (root / place / name).touch()
    git(root, "init", "-q")
    return root


@given(outer=st.lists(_pattern, max_size=4), inner=st.lists(_pattern, max_size=2))
def test_the_copy_holds_what_git_would_add(repository, git, outer, inner):
    (repository / ".gitignore").write_text("\n".join(outer))
    (repository / "a/.gitignore").write_text("\n".join(inner))
    with Workspace.open(repository) as workspace:
        assert names(workspace.root) == sorted(
            git(repository, "ls-files", "-o", "--exclude-standard").split()
        )


@posix_only
def test_links_bring_nothing_in_and_special_files_do_not_block(folder):
    outside = folder({"private.txt": "outside"}, "outside")
    source = folder({"real.txt": "inside", ".env": "KEY=1", "run.sh": ""})
    (source / "run.sh").chmod(0o755)
    (source / "file").symlink_to(outside / "private.txt")
    (source / "dir").symlink_to("../outside")
    (source / "absolute").symlink_to(source / "real.txt")
    (source / "settings").symlink_to(".env")
    (source / "loop").symlink_to("loop")
    os.mkfifo(source / "pipe")
    with Workspace.open(source) as workspace:
        assert names(workspace.root) == ["absolute", "real.txt", "run.sh"]
        assert workspace.left_out["file"] == workspace.left_out["dir"] == "link to outside"
        assert workspace.left_out["pipe"] == "not a regular file"
        assert os.access(workspace.root / "run.sh", os.X_OK)
        (workspace.root / "absolute").write_text("changed")
        assert (workspace.root / "real.txt").read_text() == "changed"
    assert (source / "real.txt").read_text() == "inside"


def test_the_diff_is_a_patch_against_the_start(folder, git):
    source = folder({"a.txt": "one\r\ntwo\r\n", "b.txt": "no end", "gone.txt": "x\n", "user.txt": "1\n"})
    with Workspace.open(source) as workspace:
        (workspace.root / "a.txt").write_bytes(b"one\r\n2\r\n")
        (workspace.root / "b.txt").write_bytes(b"no end\nstill none")
        (workspace.root / "gone.txt").unlink()
        (workspace.root / ".gitignore").write_bytes(b"*.txt\n")
        (workspace.root / "empty").touch()
        (source / "user.txt").write_text("the user goes on working\n")
        assert "user.txt" not in workspace.diff()
        git(source, "apply", input=workspace.diff().encode())
        assert names(source) == names(workspace.root)
        for name in ("a.txt", "b.txt"):
            assert (source / name).read_bytes() == (workspace.root / name).read_bytes()


def test_a_copy_goes_when_closed_or_collected_and_the_real_folder_stays(folder):
    source = folder({"a.txt": "x", ".env": ""})
    workspace = Workspace.open(source)
    root = workspace.root
    del workspace
    gc.collect()
    assert not root.exists()
    with Workspace.open(source, copy=False) as in_place:
        assert in_place.root == source.resolve()
        assert "refuse .env" in in_place.note
        (source / "a.txt").write_text("y")
        assert "+y" in in_place.diff()
    assert names(source) == [".env", "a.txt"]
    with pytest.raises(LabError, match="closed"):
        in_place.diff()


def test_a_workspace_from_text_or_from_nothing():
    with Workspace.open({"src\\a.py": "é\r\n", ".env": "KEY=1"}) as workspace:
        assert names(workspace.root) == ["src/a.py"]
        assert (workspace.root / "src/a.py").read_bytes() == "é\r\n".encode()
        assert workspace.note == "The copy leaves out .env (secret)."
    with Workspace.open(None) as empty:
        assert (list(empty.root.iterdir()), empty.note) == ([], "")


@pytest.mark.parametrize(
    "files",
    [{"../a": ""}, {"/a": ""}, {"C:/a": ""}, {"": ""}, {"a": 1}, {"a": "", "./a": ""}, {"a": "", "a/b": ""}],
)
def test_bad_file_names_are_refused(files):
    with pytest.raises(LabError, match="workspace"):
        Workspace.open(files)


def test_a_missing_folder_or_a_file_is_named(folder):
    source = folder({"a.txt": ""})
    with pytest.raises(LabError, match="nowhere does not exist"):
        Workspace.open(source / "nowhere")
    with pytest.raises(LabError, match="is a file"):
        Workspace.open(source / "a.txt")


def test_limits(folder, monkeypatch):
    source = folder({"small": "x", "large": "x" * 100, "other": "x"})
    monkeypatch.setattr(listing, "MAX_FILE_BYTES", 10)
    with Workspace.open(source) as workspace:
        assert list(workspace.left_out) == ["large"]
    monkeypatch.setattr(listing, "MAX_FILES", 2)
    with pytest.raises(LabError, match="limit of 2 files"):
        Workspace.open(source)
