"""Which of a folder's files belong to a workspace, and why the others do not."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..errors import LabError
from .ignoring import Ignores
from .secrecy import is_secret_name

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
MAX_FILE_BYTES = 100_000_000
MAX_DEPTH = 100

SECRET = "secret"
IGNORED = "git-ignored"
HISTORY = "version history"
GENERATED = "generated"
OUTSIDE = "link to outside"
SPECIAL = "not a regular file"
TOO_LARGE = f"over {MAX_FILE_BYTES // 10**6} MB"
UNREADABLE = "unreadable"

HISTORY_NAMES = frozenset({".git", ".hg", ".svn"})
_CACHE_NAMES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".ipynb_checkpoints"})


class Entry(NamedTuple):
    name: str  # relative to the root, with forward slashes
    item: os.DirEntry[str]
    left_out: str  # the reason, or ""


def _reason(item: os.DirEntry[str], root: Path, ignores: Ignores) -> str:
    is_folder = item.is_dir(follow_symlinks=False)
    if item.name.lower() in HISTORY_NAMES:
        return HISTORY
    if is_secret_name(item.name):
        return SECRET
    if item.name in _CACHE_NAMES or item.name.endswith(".pyc"):
        return GENERATED
    if ignores.hide(item.path, is_folder=is_folder):
        return IGNORED
    # Resolving also catches a Windows junction, which passes for a plain folder.
    if (is_folder or item.is_symlink()) and not Path(os.path.realpath(item)).is_relative_to(root):
        return OUTSIDE
    if item.is_symlink():
        return ""
    if is_folder:
        if not os.access(item, os.R_OK | os.X_OK):
            return UNREADABLE
        return GENERATED if Path(item, "pyvenv.cfg").exists() else ""
    if not item.is_file():
        return SPECIAL
    return "" if os.access(item, os.R_OK) else UNREADABLE


def walk(root: Path, start: Path | None = None, *, deep: bool = True) -> Iterator[Entry]:
    """Everything under `start`, by name. Links are not followed, and a folder that is left out is not entered."""
    start = start or root
    prefix = "".join(f"{part}/" for part in start.relative_to(root).parts)
    return _walk(root, start, prefix, Ignores.above(start), deep)


def _walk(root: Path, folder: Path, prefix: str, ignores: Ignores, deep: bool) -> Iterator[Entry]:
    if prefix.count("/") > MAX_DEPTH:
        raise LabError(f"{root} nests folders deeper than the limit of {MAX_DEPTH}.")
    ignores = ignores.adding(folder / ".gitignore", folder)
    for item in sorted(os.scandir(folder), key=lambda item: item.name):
        entry = Entry(prefix + item.name, item, _reason(item, root, ignores))
        yield entry
        if deep and not entry.left_out and item.is_dir(follow_symlinks=False):
            yield from _walk(root, Path(item), f"{entry.name}/", ignores, deep)


@dataclass
class Listing:
    """A folder's workspace, by relative name, within the limits."""

    root: Path
    folders: list[str] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)  # name -> permission bits
    links: dict[str, str] = field(default_factory=dict)  # name -> target, relative to the link
    left_out: dict[str, str] = field(default_factory=dict)  # name -> reason

    @classmethod
    def of(cls, root: Path) -> "Listing":
        listing, size = cls(root), 0
        for count, (name, item, reason) in enumerate(walk(root), 1):
            if reason:
                listing.left_out[name] = reason
            elif item.is_symlink():
                listing.links[name] = os.path.relpath(os.path.realpath(item), Path(item).parent)
            elif item.is_dir():
                listing.folders.append(name)
            elif (status := item.stat()).st_size > MAX_FILE_BYTES:
                listing.left_out[name] = TOO_LARGE
            else:
                listing.files[name] = status.st_mode & 0o777
                size += status.st_size
            if count > MAX_FILES or size > MAX_BYTES:
                limit = f"{MAX_FILES:,} files" if count > MAX_FILES else f"{MAX_BYTES // 10**9} GB"
                raise LabError(
                    f"{root} is over the limit of {limit} for a workspace. "
                    "Choose a smaller folder, or list what the task does not need in its .gitignore."
                )
        return listing

    def read(self, name: str) -> bytes:
        with open(f"{self.root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs more than the read
            return file.readall()
