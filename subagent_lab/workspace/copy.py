"""The folder that a run works in: by default a copy, without ignored files and secrets."""

import os
import shutil
import stat
import tempfile
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Self

from ..errors import LabError
from ..paths import PathLike, typed_path
from ..privacy.ignore import HISTORY_NAMES, IGNORED
from ..privacy.secrets import SECRET, holds_key, is_key_file, is_secret
from ..utf8 import is_plain_text, valid_utf8
from .changes import Snapshot, TrackedFolder
from .listing import Listing, resolved_inside, some_names
from .patch import LINK, Changes, Version

Source = PathLike | Mapping[str, str] | None


def existing_folder(path: PathLike) -> Path:
    folder = Path(os.path.realpath(typed_path(path)))
    if not folder.is_dir():
        problem = "is a file, not a folder" if folder.exists() else "does not exist"
        raise LabError(f"The workspace folder {path} {problem}.")
    return folder


def checked_files(files: Mapping[str, str]) -> dict[str, str]:
    """A workspace given as text, with plain relative names."""
    checked: dict[str, str] = {}
    for given, text in files.items():
        path = PureWindowsPath(str(given))  # splits on both kinds of slash
        if path.anchor or not path.parts or ".." in path.parts or not is_plain_text(str(path)):
            raise LabError(f"The workspace file {given!r} needs a relative path inside the workspace.")
        if not isinstance(text, str):
            raise LabError(f"The workspace file {given!r} needs text as its content, not {text!r:.40}.")
        if path.as_posix() in checked:
            raise LabError(f"The workspace file {given!r} is given twice.")
        checked[path.as_posix()] = text
    return checked


def create_file(path: str, content: bytes, mode: int = 0o644) -> None:
    """Write a file that does not exist yet, so never through a link."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode | 0o600)) as file:
        file.write(content)


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # a command made something read-only
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


def _discard(scratch: Path, original: Snapshot, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked worker, which shares the folder
        original.close()
        remove_tree(scratch)


class Workspace(TrackedFolder):
    """Make one with `Workspace.open`. A copy is deleted when it is closed or collected, but see `keep`."""

    def __init__(self, source: Path | None, in_place: bool) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="subagent-lab-")).resolve()
        # The copy keeps the folder's name, which a package at its root is imported by.
        root = (
            source
            if source and in_place
            else self.scratch / "copy" / ((source and source.name) or "workspace")
        )
        super().__init__(root, source, in_place)
        self.places = [self.root]  # the absolute paths that a rule may know it by
        self.applies_to = None if in_place else source  # the folder that a patch is for
        self.writing = threading.Lock()  # held from reading a file to replacing it
        self._is_closed = self._save_failed = False
        self._owner = os.getpid()
        self._discard = weakref.finalize(self, _discard, self.scratch, self.original, self._owner)

    @classmethod
    def open(cls, source: Source = None, copy: bool = True) -> Self:
        """A folder, a mapping of relative path to text, or None for an empty workspace."""
        if source is None or isinstance(source, Mapping):
            workspace = cls(None, in_place=False)
        else:
            folder = existing_folder(source)
            workspace = cls(folder, in_place=not copy)
            workspace.places += [folder, typed_path(source).absolute()]
        try:
            if workspace.source:
                workspace._take_folder(Listing.of(workspace.source))
            else:
                workspace._take_texts(checked_files(source if isinstance(source, Mapping) else {}))
        except BaseException as error:
            workspace.close()
            if isinstance(error, OSError):
                raise LabError(f"Cannot prepare the workspace: {error}") from None
            raise
        return workspace

    def _take_folder(self, listing: Listing) -> None:
        self.left_out, self.links = listing.left_out, listing.links
        for name in self.links:
            self.original.links[name] = Version(LINK, os.fsencode((listing.root / name).readlink()))
        if not self.in_place:
            for name in ("", *listing.folders):
                (self.root / name).mkdir(parents=True)
            for name, target in listing.links.items():
                (self.root / name).symlink_to(target, (listing.root / name).is_dir())
        for name, mode in listing.files.items():
            self._take(name, listing.read(name), mode)

    def _take_texts(self, files: Mapping[str, str]) -> None:
        self.root.mkdir(parents=True)
        for name, text in files.items():
            if is_secret(name):
                self.left_out[name] = SECRET
            else:
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                self._take(name, valid_utf8(text).encode(), 0o755 if text.startswith("#!") else 0o644)

    def _take(self, name: str, content: bytes, mode: int) -> None:
        if is_key_file(content):
            self.left_out[name] = SECRET
            return
        self.original.add(name, content, mode)
        if not self.in_place:
            create_file(f"{self.root}/{name}", content, mode)

    @property
    def note(self) -> str:
        """One sentence on what was left out, or ""."""
        groups: dict[str, list[str]] = {SECRET: []}
        for name, reason in self.left_out.items():
            groups.setdefault(reason, []).append(name)
        if self.in_place:
            groups = {reason: groups.get(reason, []) for reason in (SECRET, IGNORED)}
        parts = [f"{some_names(names)} ({reason})" for reason, names in groups.items() if names]
        if self.in_place:
            refused = f"; the file tools refuse {'; '.join(parts)}" if parts else ""
            return f"The run works in {self.root} itself, not on a copy{refused}."
        return f"The copy leaves out {'; '.join(parts)}." if parts else ""

    def locate(self, path: str) -> Path:
        """Where a tool's path really leads. LabError if that is outside the workspace or a secret."""
        if not is_plain_text(path):
            raise LabError("A path must be plain text.")
        real = resolved_inside(self.root, path)
        if real is None or path.startswith("~/"):
            raise LabError(f"{path} is outside the workspace. Give a path relative to the workspace's root.")
        parts = real.relative_to(self.root).parts
        if any(part.lower() in HISTORY_NAMES for part in parts):
            raise LabError(f"{path} belongs to the version history, which the tools do not touch.")
        name = "/".join(parts)
        if is_secret(name, is_folder=os.path.isdir(real)) or holds_key(real):  # noqa: PTH112 - never raises
            raise LabError(f"{path} may hold secrets, so the tools do not touch it.")
        is_users = self.in_place and name not in self.written and os.path.lexists(real)
        if is_users and self.why_left_out(name) == IGNORED:
            raise LabError(f"{path} is git-ignored, so the tools do not touch it.")
        return real

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def diff(self) -> str:
        """What has changed since the start, as an exact patch for `git apply`."""
        return self._changes().patch

    def save_changes(self, path: PathLike) -> str:
        """Save the patch, and beside it what a patch cannot carry. Returns a sentence on where they are."""
        self._save_failed = True  # until the last byte is written, however this ends
        try:
            changes = self._changes()
            note = changes.save(path, self.applies_to)
            if changes.others and not self.in_place:
                note += f"\n{changes.save_others(self.root, beside=path)}"
        except BaseException as error:
            self.keep()
            if isinstance(error, OSError | LabError) and not self._is_closed:
                raise LabError(
                    f"The changes could not be saved, and remain in {self.root}. {error}"
                ) from None
            raise
        self._save_failed = False
        return note

    def _changes(self) -> Changes:
        if self._is_closed:
            raise LabError("The workspace is closed. Take the diff before closing it.")
        return self.changes()

    def keep(self) -> None:
        """Leave the copy on disk when this is collected or the process ends. `close` still deletes it."""
        self._discard.detach()

    def close(self) -> None:
        """Delete the copy, unless the last attempt to save its changes failed."""
        if not self._save_failed:
            self._is_closed = True
            self._discard.detach()
            _discard(self.scratch, self.original, self._owner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
