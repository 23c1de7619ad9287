"""A task's setup: run once in a copy of its own, and then copied into the workspace of every run."""

import hashlib
import os
import re
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path

from ..errors import LabError
from ..privacy.ignore import repository_of
from . import virtualenv
from .commands import run_command
from .copy import Workspace, remove_tree
from .git import git
from .listing import ENVIRONMENT, Listing
from .prepared import prepared_folder

SETUP_SECONDS = 3600

# Where packages come from, but never where they go. No model sees these: only the setup gets them.
_DOWNLOAD_VARIABLE = re.compile(
    r"(PIP|UV)_(\w*INDEX\w*|FIND_LINKS|\w+_HOST|(CLIENT_)?CERT|CONFIG_FILE|CACHE_DIR|\w*TIMEOUT|NATIVE_TLS"
    r"|NO_BUILD_ISOLATION|NO_DEPS|OFFLINE|CONSTRAINT|DISABLE_PIP_VERSION_CHECK)"
    r"|\w+_PROXY|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|NPM_CONFIG_(REGISTRY|CAFILE)|GOPROXY",
    re.IGNORECASE,
)


def set_up(workspace: Workspace, command: str, clone: tuple[Path, str] | None = None) -> None:
    """Give a fresh copy the result of `command`, which runs only if it has not yet for these files.

    `clone` is the repository and the commit that the files are from.
    """
    root, original = workspace.root, workspace.original
    files = {name: hashlib.sha256(repr(original.version(name)).encode()).hexdigest() for name in original}
    key = ["setup", command, sys.prefix, sys.version, root.name, files, workspace.links]
    top = prepared_folder(key, lambda top: _run(command, workspace, top / root.name, clone))
    prepared = top / root.name
    listing = Listing.of(prepared, keeps=lambda name: not workspace.is_new_packages(name))
    environments = [name for name, reason in listing.left_out.items() if reason == ENVIRONMENT]

    def names_to_skip(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name).relative_to(prepared).as_posix() in environments]

    remove_tree(root)
    shutil.copytree(prepared, root, symlinks=True, ignore=names_to_skip if environments else None)
    for name, target in listing.links.items():  # an absolute one would lead into the shared folder
        (root / name).unlink()
        (root / name).symlink_to(target, (prepared / name).is_dir())
    for name in (virtualenv.NAME, *(f"{root.name}/{name}" for name in environments)):
        virtualenv.relocate(name, top, root.parent)
    workspace.prepared, workspace.links = listing, workspace.links | listing.links


def _run(command: str, workspace: Workspace, folder: Path, clone: tuple[Path, str] | None) -> None:
    shutil.copytree(workspace.root, folder, symlinks=True)
    environment = folder.parent / virtualenv.NAME
    virtualenv.create(environment)
    if workspace.source and (top := repository_of(workspace.source)):
        _add_history(folder, *(clone or (top, "HEAD")))
    variables = {name: value for name, value in os.environ.items() if _DOWNLOAD_VARIABLE.fullmatch(name)}
    finished = run_command(
        f"set -e; {command}", workspace, folder, SETUP_SECONDS, threading.Event(), variables
    )
    if not finished.succeeded:
        raise LabError(f"The setup `{command:.200}` failed, so nothing was run.\n{finished.report[-2000:]}")
    remove_tree(folder / ".git")


def _add_history(folder: Path, repository: Path, commit: str) -> None:
    """One commit with the latest tag, since many packages take their version from git when they are built."""
    with suppress(LabError):
        git(folder, "init", "--quiet", "--template=")
        git(folder, "add", "--all")
        author = ("-c", "user.name=setup", "-c", "user.email=setup@localhost")
        git(folder, *author, "commit", "--quiet", "--no-gpg-sign", "--allow-empty", "--message=Setup")
        tag = git(repository, "describe", "--tags", "--abbrev=0", commit)
        git(folder, "update-ref", f"refs/tags/{tag}", "HEAD")
