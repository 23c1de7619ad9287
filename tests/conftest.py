import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CLIENT_VARIABLES = ("ANTHROPIC_", "CLAUDE", "XDG_", "CODEX_", "GEMINI_", "PI_")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A background job or nohup starts with these ignored, and the commands that tests interrupt inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGQUIT"):
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def nothing_can_spend(tmp_path_factory):
    """No keys, an empty home folder, and no connection that leaves this machine."""
    connect = socket.socket.connect

    def loopback_only(self, address):
        if self.family in (socket.AF_INET, socket.AF_INET6):
            assert address[0] in ("localhost", "::1") or address[0].startswith("127."), address
        return connect(self, address)

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(CLIENT_VARIABLES)]:
            patch.delenv(name)
        home = str(tmp_path_factory.mktemp("home"))
        patch.setenv("HOME", home)
        patch.setenv("USERPROFILE", home)
        patch.setenv("MPLBACKEND", "agg")
        patch.setattr(socket.socket, "connect", loopback_only)
        yield


@pytest.fixture(scope="session")
def need():
    """Skip for want of something that CI provides. In CI the same lack is a failure."""

    def require(present, reason):
        if not present:
            (pytest.fail if os.environ.get("SUBAGENT_LAB_NO_SKIPS") else pytest.skip)(reason)

    return require


@pytest.fixture(scope="session")
def shared_data(need):
    need(SHARED_DATA.is_dir(), "needs the real data in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home folder of this test's own, for tests that write there."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run `subagent-lab` as a user would."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "subagent_lab", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run
