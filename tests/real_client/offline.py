"""The real Claude Code with settings of a test's own, and the emulator behind it."""

import subprocess
import tempfile
from pathlib import Path

from subagent_lab.real_client import launcher


def run_offline(program, prompt, arguments=(), *, folder, home, emulator, variables=None, seconds=120):
    """Run `claude -p` to its end. It reads its settings from `home`/.claude, and leaves transcripts there."""
    with tempfile.TemporaryDirectory() as scratch, launcher.offline(emulator, home) as where:
        where = where._replace(variables={**(variables or {}), **where.variables})
        with launcher.start(program, prompt, arguments, folder, where, Path(scratch)) as process:
            process.wait(seconds)
        files = [Path(scratch, name) for name in (launcher.OUTPUT, launcher.ERRORS)]
        output, errors = (file.read_text("utf-8", "replace") for file in files)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)
