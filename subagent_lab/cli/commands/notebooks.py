"""`subagent-lab notebooks`"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click

from ...datasets.folder import bundled_folder
from ...errors import LabError
from ...files import atomic_write
from ...paths import typed_path
from ..output import say


@click.command(epilog="FOLDER: Where the course goes.")
@click.argument("folder", type=click.Path(path_type=Path), default=Path("subagent-lab-course"))
@click.option("--open/--no-open", "open_lab", default=True, help="Open JupyterLab there.")
def command(folder: Path, open_lab: bool) -> None:
    """Copy the course to a folder and open it in JupyterLab. A file that is there already is kept."""
    folder = typed_path(folder).resolve()
    if folder.exists() and not folder.is_dir():
        raise LabError(f"{folder} is a file. Give the name of a folder.")
    course = _course()
    missing = [name for name in course if not os.path.lexists(folder / name)]
    for name in missing:
        with atomic_write(folder / name) as scratch:
            shutil.copyfile(course[name], scratch)
    say(f"Copied {len(missing)} of the course's {len(course)} files to {folder}.")
    if len(missing) < len(course):
        say("The others were there already, and are as you left them. Delete one to get a fresh copy.")
    if open_lab:
        _open_jupyterlab(folder)


def _course() -> dict[Path, Path]:
    """Each file by its name in the course."""
    home = bundled_folder("notebooks")
    files = {path.relative_to(home): path for path in sorted(home.rglob("*")) if path.is_file()}
    course = {name: path for name, path in files.items() if not any(p[0] in "._" for p in name.parts)}
    if not course:
        raise LabError("This installation lacks the course. Install subagent-lab again.")
    return course


def _open_jupyterlab(folder: Path) -> None:
    """With this Python, so that its kernel has the package, and with no option that touches its login."""
    # -P: a jupyterlab.py or random.py in the current folder must not be run in its place.
    launch = [sys.executable, "-P", "-m", "jupyterlab", str(folder)]
    if os.name == "nt":
        raise SystemExit(subprocess.call(launch))
    sys.stdout.flush()
    os.execv(sys.executable, launch)  # so that Ctrl-C and other signals reach JupyterLab itself
