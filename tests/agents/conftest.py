import json

import pytest


@pytest.fixture
def folder(tmp_path, home):
    """An empty project, beside an empty home."""
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def write():
    def write_file(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    return write_file


@pytest.fixture
def define(write):
    """Write an agent file under a project or a home."""

    def write_agent(root, name, header="", prompt="Work.", tool=".claude"):
        text = f"---\nname: {name}\ndescription: Does a job.\n{header}\n---\n{prompt}\n"
        return write(root / tool / "agents" / f"{name}.md", text)

    return write_agent


@pytest.fixture
def link(need):
    def make(path, target):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.symlink_to(target, target_is_directory=target.is_dir())
        except OSError:
            need(False, "needs the right to make symbolic links")

    return make
