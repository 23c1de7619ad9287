"""An experiment's folder: its results, and all that passes between it and its workers.

    experiment.json     what is being compared
    runs/ID.reserved    a share of the budget is set aside; nothing has been sent
    runs/ID.started     a worker has claimed it: the same line, then a line for each billed request
    runs/ID.json        how it ended
    runs/ID.evidence    its messages and its check's output, as JSON
    runs/ID.patch       what it changed in its workspace
    runs/TOKEN.go       workers may spend while this file exists and the process that made it is alive

Each step is one rename, so a crash at any moment leaves one of these states.
"""

import os
import shutil
import socket
import sqlite3
import tempfile
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import uuid4

import msgspec
import psutil

from ..errors import LabError
from ..files import atomic_write
from ..paths import PathLike, typed_path
from .attempt import FORMAT, Attempt
from .design import Design
from .evidence import Evidence
from .migration import upgrade_attempt

T = TypeVar("T")

MANIFEST = "experiment.json"
SILENCE_SECONDS = 20.0  # after which a worker on another machine takes the starting process for dead
_TEXT_FILES = "*.evidence\n*.patch\n*.patch.files*\n"  # kept out of git, and so out of any run's copy
_OWN_NAMES = ("runs", ".lock", ".lock-journal", ".gitignore", ".DS_Store")


def is_store(path: PathLike) -> bool:
    """Whether this is the folder of a saved experiment."""
    folder = typed_path(path)
    return (folder / MANIFEST).is_file() and (folder / "runs").is_dir()


class Store:
    def __init__(self, folder: PathLike, *, kept: bool = True) -> None:
        self.kept = kept
        self.folder = typed_path(folder).resolve()
        self._runs = self.folder / "runs"
        self._token = uuid4().hex
        self._owner = (socket.gethostname(), os.getpid())
        self._last_heartbeat = (0, 0.0)  # the permit's time stamp, and when this process first saw it

    @classmethod
    def temporary(cls) -> Self:
        """A store that lasts as long as this object, so that a result without a store can show its runs."""
        store = cls(tempfile.mkdtemp(prefix="subagent-lab-"), kept=False)
        weakref.finalize(store, _remove, store.folder, os.getpid())
        return store

    def design(self) -> Design:
        if not is_store(self.folder):
            raise LabError(f"{self.folder} holds no saved experiment.")
        if _read(self.folder / MANIFEST, _Version).format > FORMAT:
            raise LabError(f"{self.folder} was saved by a newer subagent-lab. Upgrade to open it.")
        return _read(self.folder / MANIFEST, Design)

    def attempts(self) -> list[Attempt]:
        """Every attempt that began, in the order in which they were handed out."""
        names = {path.stem for path in self._runs.glob("*.*") if path.suffix in (".json", ".started")}
        found = (self.attempt(name) for name in names if not name.startswith("."))
        return sorted(filter(None, found), key=lambda attempt: attempt.order)

    def attempt(self, name: str) -> Attempt | None:
        """How an attempt stands, or None if no worker ever claimed it."""
        try:
            log = (self._runs / f"{name}.started").read_bytes()
        except FileNotFoundError:
            log = b""
        if (ended := self._runs / f"{name}.json").exists():
            return upgrade_attempt(_read(ended, Attempt))
        if not log:
            return None
        first, *requests = log.split(b"\n")[:-1]  # a crash can leave half a line
        attempt = msgspec.json.decode(first, type=Attempt)
        rows = []
        for line in requests:
            with suppress(msgspec.DecodeError):  # as can a full disk; the whole share counts as spent anyway
                rows.append(msgspec.json.decode(line))
        attempt.recover(rows)
        return attempt

    def hide_from(self, workspaces: Iterable[object]) -> None:
        """Keep the store out of the copies of a workspace that it lies in."""
        if any(isinstance(root, Path) and self.folder.is_relative_to(root.resolve()) for root in workspaces):
            self._create()
            if not (rules := self.folder / ".gitignore").exists():
                rules.write_text("*\n")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the store, so that no second process pays for the same runs. Workers go on only meanwhile."""
        self._create()
        # SQLite's lock, unlike flock, is not kept alive by forked workers that outlive a killed parent.
        with closing(sqlite3.connect(self.folder / ".lock", timeout=0)) as lock:
            try:
                lock.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise LabError(f"The store {self.folder} cannot be written: {error}.") from None
                raise LabError(f"Another process is running the experiment in {self.folder}.") from None
            for stale in [*self._runs.glob("*.go"), *self._runs.glob("*.reserved")]:
                stale.unlink(missing_ok=True)
            self._permit.touch()
            try:
                yield
            finally:
                self.halt()

    def save_design(self, design: Design) -> None:
        self._write(self.folder / MANIFEST, msgspec.json.format(msgspec.json.encode(design), indent=1))
        if not (rules := self._runs / ".gitignore").exists():
            rules.write_text(_TEXT_FILES)

    def heartbeat(self) -> None:
        """Show workers on other machines that this process is alive."""
        with suppress(FileNotFoundError):
            os.utime(self._permit)

    def halt(self) -> None:
        """Tell every worker to stop."""
        self._permit.unlink(missing_ok=True)

    @property
    def halted(self) -> bool:
        """Whether workers must stop. A process that is killed outright cannot say so, so they look."""
        with suppress(OSError, psutil.NoSuchProcess):
            if self._owner_is_alive(self._permit.stat().st_mtime_ns):
                return False
        with suppress(OSError):
            self.halt()
        return True

    def _owner_is_alive(self, stamp: int) -> bool:
        host, pid = self._owner
        if host == socket.gethostname():
            return pid == os.getpid() or psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        if stamp != self._last_heartbeat[0]:
            self._last_heartbeat = (stamp, time.monotonic())
        return time.monotonic() - self._last_heartbeat[1] < SILENCE_SECONDS

    def reserve(self, attempt: Attempt) -> None:
        self._write(self._file(attempt, "reserved"), msgspec.json.encode(attempt))

    def release(self, attempt: Attempt) -> None:
        """Take back a reservation, unless a worker has claimed it."""
        self._file(attempt, "reserved").unlink(missing_ok=True)

    def claim(self, attempt: Attempt) -> bool:
        """True once only. Dask sends a dead worker's job to another, which must not pay for it again."""
        if not self._runs.is_dir():
            raise LabError(f"A worker cannot see {self.folder}. Pass store= a folder that all workers share.")
        with suppress(FileNotFoundError):
            if not self.halted:
                self._file(attempt, "reserved").rename(self._file(attempt, "started"))
                return True
        return False

    def log(self, attempt: Attempt, request: dict[str, Any]) -> None:
        with self._file(attempt, "started").open("r+b") as log:  # fails, and so ends a run, once abandoned
            log.seek(0, os.SEEK_END)
            log.write(msgspec.json.encode(request, enc_hook=str) + b"\n")

    def finish(self, attempt: Attempt) -> None:
        self._write(self._file(attempt, "json"), msgspec.json.encode(attempt))
        self.abandon(attempt)

    def save_text(self, path: Path, content: bytes) -> None:
        """It does not wait for the disk: that would slow a short run, and no spending depends on it."""
        with _replacing_unsynced(path) as scratch:
            scratch.touch(0o600)
            scratch.write_bytes(content)

    def evidence(self, attempt: Attempt) -> Evidence | None:
        path = self.evidence_of(attempt)
        return _read(path, Evidence) if path.is_file() else None

    def evidence_of(self, attempt: Attempt) -> Path:
        return self._file(attempt, "evidence")

    def patch_of(self, attempt: Attempt) -> Path:
        return self._file(attempt, "patch")

    def abandon(self, attempt: Attempt) -> None:
        self._file(attempt, "started").unlink(missing_ok=True)

    @property
    def _permit(self) -> Path:
        return self._runs / f"{self._token}.go"

    def _file(self, attempt: Attempt, state: str) -> Path:
        return self._runs / f"{attempt.name}.{state}"

    def _write(self, path: Path, content: bytes) -> None:
        with atomic_write(path) if self.kept else _replacing_unsynced(path) as scratch:
            scratch.write_bytes(content + b"\n")

    def _create(self) -> None:
        others = [path for path in self.folder.glob("*") if path.name not in _OWN_NAMES]
        is_foreign = any(path.suffix != ".tmp" for path in others) or any(self._runs.glob("*"))
        if self.folder.is_file() or (is_foreign and not is_store(self.folder)):
            raise LabError(f"{self.folder} is in use for something else. Give the store a folder of its own.")
        try:
            self._runs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LabError(f"The store {self.folder} cannot be written: {error.strerror}.") from None
        with suppress(PermissionError):  # another's folder, or a disk without permissions
            self._runs.chmod(0o700)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker has a copy of the object
        shutil.rmtree(folder, ignore_errors=True)


class _Version(msgspec.Struct):
    format: int


@contextmanager
def _replacing_unsynced(path: Path) -> Iterator[Path]:
    """A temporary store need not outlive a power cut, and waiting for the disk would double a short run."""
    scratch = path.with_suffix(f"{path.suffix}.tmp")
    yield scratch
    scratch.replace(path)


def _read(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise LabError(f"{path} is damaged: {error}.") from None
