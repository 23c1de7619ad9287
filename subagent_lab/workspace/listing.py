"""Which of a folder's files belong to a workspace, and why the others do not."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..errors import LabError
from ..privacy.ignore import HISTORY, HISTORY_NAMES, IGNORED, Ignores, tracked_files
from ..privacy.secrets import SECRET, is_secret_entry

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
MAX_FILE_BYTES = 100_000_000
MAX_DEPTH = 100
NAMES_IN_NOTE = 5

CACHE = "cache"
ENVIRONMENT = "virtual environment"
OUTSIDE = "link to outside"
SPECIAL = "not a regular file"
TOO_LARGE = f"over {MAX_FILE_BYTES // 10**6} MB"
UNREADABLE = "unreadable"

# The last is the scratch file of an edit that another agent is making.
CACHE_NAME = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff)_cache|\.ipynb_checkpoints|.*\.pyc|\..*\.\w{32}\.tmp"
)

Keeps = Callable[[str], bool]  # whether a name stays even if git's rules ignore it


class WalkEntry(NamedTuple):
    name: str  # relative to the root, with forward slashes
    item: os.DirEntry[str]
    left_out: str  # the reason, or ""


def resolved_inside(root: Path, path: str) -> Path | None:
    """Where a path really leads, or None if that is outside `root`."""
    typed = str(root / path)
    real = os.path.realpath(typed)
    # At a loop of links, realpath gives up and leaves the rest of the path unresolved.
    if real != typed and os.path.realpath(real) != real:
        return None
    resolved = Path(real)
    return resolved if resolved.is_relative_to(root) else None


def _reason(name: str, item: os.DirEntry[str], root: Path, ignored: bool) -> str:
    if item.name.lower() in HISTORY_NAMES:
        return HISTORY
    leads_to_folder = os.path.isdir(item) if item.is_symlink() else item.is_dir()  # noqa: PTH112 - never raises
    if is_secret_entry(name, item.name, is_folder=leads_to_folder):
        return SECRET
    if CACHE_NAME.fullmatch(item.name):
        return CACHE
    if ignored:
        return IGNORED
    if item.is_file(follow_symlinks=False):
        return ""
    may_be_link = item.is_symlink() or os.name == "nt"  # a junction passes for a plain folder
    if may_be_link and resolved_inside(root, item.path) is None:
        return OUTSIDE
    if item.is_symlink():
        return ""
    if not item.is_dir():
        return SPECIAL
    if not os.access(item, os.R_OK | os.X_OK):
        return UNREADABLE
    return ENVIRONMENT if os.path.lexists(f"{item.path}/pyvenv.cfg") else ""


def walk(root: Path, start: Path, keeps: Keeps, *, deep: bool = True) -> Iterator[WalkEntry]:
    """Everything under `start`, by name, without following links or entering what is left out."""

    def visit(folder: str, prefix: str, ignores: Ignores, all_ignored: bool) -> Iterator[WalkEntry]:
        if prefix.count("/") > MAX_DEPTH:
            raise LabError(f"{root} nests folders deeper than the limit of {MAX_DEPTH}.")
        items = {item.name: item for item in os.scandir(folder)}
        if ".gitignore" in items or ".git" in items:
            ignores = ignores.for_folder(Path(folder))
        for base_name, item in sorted(items.items()):
            name, is_folder = prefix + base_name, item.is_dir(follow_symlinks=False)
            kept = keeps(name)
            ignored = (is_folder or not kept) and (
                all_ignored or ignores.hide(item.path, is_folder=is_folder)
            )
            reason = _reason(name, item, root, ignored and not kept)
            yield WalkEntry(name, item, reason)
            if deep and is_folder and not reason:
                yield from visit(item.path, f"{name}/", ignores, ignored)

    prefix = "".join(f"{part}/" for part in start.relative_to(root).parts)
    return visit(str(start), prefix, Ignores.above(start, root), all_ignored=False)


@dataclass
class Listing:
    """A folder's workspace, by relative name, within the limits."""

    root: Path
    folders: list[str] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)  # name -> permission bits
    links: dict[str, str] = field(default_factory=dict)  # name -> target, relative to the link
    left_out: dict[str, str] = field(default_factory=dict)  # name -> reason

    @classmethod
    def of(cls, root: Path, keeps: Keeps | None = None) -> "Listing":
        listing, size = cls(root), 0
        for count, (name, item, reason) in enumerate(
            walk(root, root, keeps or tracked_files(root).__contains__), 1
        ):
            if reason:
                listing.left_out[name] = reason
            elif item.is_symlink():
                listing.links[name] = os.path.relpath(os.path.realpath(item), Path(item).parent)
            elif item.is_dir():
                listing.folders.append(name)
            elif not os.access(item, os.R_OK):
                listing.left_out[name] = UNREADABLE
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
        return read_bytes(f"{self.root}/{name}")


def some_names(names: list[str]) -> str:
    shown = ", ".join(name if name.isprintable() else ascii(name) for name in names[:NAMES_IN_NOTE])
    return shown + (f" and {len(names) - NAMES_IN_NOTE:,} more" if len(names) > NAMES_IN_NOTE else "")


def read_bytes(path: str) -> bytes:
    """Nothing, for a file over the limit. A Path and a file object would cost more than a small read."""
    file = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        size = os.fstat(file).st_size
        content = b""
        while len(content) < size <= MAX_FILE_BYTES and (more := os.read(file, size)):
            content += more
        return content
    finally:
        os.close(file)
