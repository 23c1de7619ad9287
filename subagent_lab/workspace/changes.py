"""A workspace's files as they were at the start, and everything that has changed since."""

import filecmp
import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from ..privacy.ignore import HISTORY_NAMES, IGNORED, with_folders
from ..privacy.secrets import holds_key, is_secret
from .listing import CACHE_NAME, MAX_DEPTH, MAX_FILE_BYTES, Listing, read_bytes, resolved_inside
from .patch import LINK, Changes, Version, file_mode


class Snapshot:
    """Files and links by name, packed in one unnamed file: quick to write, and out of a command's way."""

    def __init__(self) -> None:
        self._pack = tempfile.TemporaryFile()  # noqa: SIM115 - open until close()
        self._places: dict[str, tuple[int, int, str]] = {}
        self.links: dict[str, Version] = {}
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def add(self, name: str, content: bytes, mode: int) -> None:
        self._places[name] = (self._pack.tell(), len(content), file_mode(mode))
        self._pack.write(content)

    def get(self, name: str) -> bytes | None:
        if name not in self._places:
            return None
        start, size, _ = self._places[name]
        with self._lock:
            self._pack.seek(start)
            content = self._pack.read(size)
            self._pack.seek(0, os.SEEK_END)
        return content

    def version(self, name: str) -> Version | None:
        content = self.get(name)
        return self.links.get(name) if content is None else Version(self._places[name][2], content)

    def close(self) -> None:
        self._pack.close()


def read_version(path: str) -> Version | None:
    """A link or a regular file within the size limit. None for anything else."""
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        return Version(LINK, os.fsencode(Path(path).readlink()))
    if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES and os.access(path, os.R_OK):
        return Version(file_mode(status.st_mode), read_bytes(path))
    return None


def entries(root: Path, known: set[str], skips: Callable[[str], bool]) -> Iterator[tuple[str, bool]]:
    """Each file and link, whatever git ignores, and whether a patch is the way to keep it.

    Caches are passed over, and installed packages and repositories are not entered, unless `known` has them.
    """
    kept = with_folders(known)

    def visit(folder: str, prefix: str) -> Iterator[tuple[str, bool]]:
        for item in sorted(os.scandir(folder), key=lambda item: item.name):
            name = prefix + item.name
            if name not in kept and (skips(name) or CACHE_NAME.fullmatch(item.name)):
                continue
            if item.is_symlink() or item.is_file():
                yield name, True
            elif item.is_dir():
                is_installed = item.name == "node_modules" or os.path.lexists(f"{item.path}/pyvenv.cfg")
                is_bulk = name not in kept and (is_installed or item.name.lower() in HISTORY_NAMES)
                if is_bulk or name.count("/") > MAX_DEPTH or not os.access(item, os.R_OK | os.X_OK):
                    yield name, False
                else:
                    yield from visit(item.path, f"{name}/")

    return visit(str(root), "")


class TrackedFolder:
    """A folder that knows what it held at the start. `source` is the user's folder that it stands for."""

    def __init__(self, root: Path, source: Path | None, in_place: bool) -> None:
        self.root, self.source, self.in_place = root, source, in_place
        self.links: dict[str, str] = {}  # as they were at the start
        self.left_out: dict[str, str] = {}  # relative path -> reason
        self.original = Snapshot()  # before any setup, so that a patch applies to the source
        self.prepared: Listing | None = None  # the shared folder with the result of the task's setup
        self.written: set[str] = set()  # by the Edit and Write tools

    @cached_property
    def _first_names(self) -> frozenset[str]:
        return with_folders([*self.original, *self.links])

    def had(self, name: str) -> bool:
        """Whether a file or folder was there at the start, and so stays whatever .gitignore comes to say."""
        return name in self._first_names

    def is_new_packages(self, name: str) -> bool:
        """Whether it is a folder of Node packages that a setup or a run has installed."""
        return name.endswith("node_modules") and not self.had(name)

    def at_start(self, name: str) -> bytes | None:
        """A file as the agents found it."""
        if self.prepared is None:
            return self.original.get(name)
        return self.prepared.read(name) if name in self.prepared.files else None

    def why_left_out(self, name: str) -> str:
        """Why the name, or a folder above it, was left out at the start, or ""."""
        return next((self.left_out[part] for part in with_folders([name]) if part in self.left_out), "")

    def changes(self) -> Changes:
        changes, gone = Changes(), {*self.original, *self.links}
        for name, fits in entries(self.root, gone | self.written, self._is_users_own):
            gone.discard(name)
            if self._is_from_setup(name):
                continue
            after = read_version(f"{self.root}/{name}") if fits else None
            if after is None or self._would_overwrite(name):
                changes.others.append(name)
            elif name not in self.links or after != Version(LINK, os.fsencode(self.links[name])):
                changes.add(name, self.original.version(name) or self._ignored_original(name), after)
        unread = tuple(f"{name}/" for name in changes.others)
        for name in sorted(gone):
            if not name.startswith(unread) and not self._is_from_setup(name):
                changes.add(name, self.original.version(name), None)
        return changes

    def _is_from_setup(self, name: str) -> bool:
        """Whether it is still as the setup left it, so that it is no work of the agents."""
        if self.prepared is None:
            return False
        before, now = self.prepared.root / name, self.root / name
        if before.is_symlink() or now.is_symlink():
            return before.is_symlink() and now.is_symlink() and before.readlink() == now.readlink()
        if before.is_file() and now.is_file():
            return filecmp.cmp(before, now)
        return (before.exists(), before.is_dir()) == (now.exists(), now.is_dir())

    def _is_users_own(self, name: str) -> bool:
        """In the user's folder, what was left out has no earlier version to compare with."""
        return self.in_place and (bool(self.why_left_out(name)) or is_secret(name, is_folder=True))

    def _would_overwrite(self, name: str) -> bool:
        """Whether a new file stands where the source has something that the agent never saw."""
        reason = self.why_left_out(name)
        if self.in_place or not self.source or not reason:
            return False
        if reason != IGNORED or resolved_inside(self.source, name) != self.source / name:
            return True
        if not os.path.lexists(self.source / name):
            return any((self.source / above).is_file() for above in with_folders([name]))
        return is_secret(name) or holds_key(self.source / name) or self._ignored_original(name) is None

    def _ignored_original(self, name: str) -> Version | None:
        """A git-ignored file of the source, such as an earlier build's output, that the agent made anew."""
        if self.source and not self.in_place and self.why_left_out(name) and (self.source / name).is_file():
            return read_version(f"{self.source}/{name}")
        return None
