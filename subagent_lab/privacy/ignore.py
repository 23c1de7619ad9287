"""Git's ignore rules, for a folder that need not be a repository."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..files import MAX_FILE_BYTES
from ..patterns import Patterns
from .secrets import plain_environment

GIT_SECONDS = 30

IGNORED = "git-ignored"
HISTORY = "version history"
HISTORY_NAMES = frozenset({".git", ".hg", ".svn"})
_GIT_FILES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")


def repository_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def _git(folder: Path, *arguments: str) -> str:
    """What git prints, or "" where it is missing or unwilling."""
    command = ["git", "-c", "core.fsmonitor=false", *arguments]  # that setting would run a program
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=plain_environment() | {name: os.environ[name] for name in _GIT_FILES if name in os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(done.stdout)


def with_folders(names: Iterable[str]) -> frozenset[str]:
    """The names, and every folder above them."""
    found: set[str] = set()
    for name in names:
        while name and name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return frozenset(found)


def tracked_files(folder: Path) -> frozenset[str]:
    """What is committed in `folder`. Git ignores none of it, whatever the patterns say."""
    listed = _git(folder, "ls-files", "-z", "--recurse-submodules") if repository_of(folder) else ""
    return with_folders(listed.split("\0"))


class IgnoredNames:
    """What git ignores under `root`. Each folder's rules are read once, since that may take a call to git."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._in_folder: dict[Path, Ignores] = {}

    def __contains__(self, name: str) -> bool:
        """Whether git ignores this file or folder, or a folder above it."""
        ignores, path = self._above, self._root
        for part in name.split("/"):
            if path not in self._in_folder:
                self._in_folder[path] = ignores.for_folder(path)
            ignores, path = self._in_folder[path], path / part
            if ignores.hide(str(path), is_folder=path.is_dir()):
                return name not in self._tracked
        return False

    @cached_property
    def _above(self) -> "Ignores":
        return Ignores.above(self._root, self._root)

    @cached_property
    def _tracked(self) -> frozenset[str]:
        return tracked_files(self._root)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return IgnoredNames, (self._root,)  # compiled patterns do not pickle


def _git_folder(repository: Path) -> Path:
    """Where info/exclude is. In a worktree or a submodule, .git is a file that points there."""
    folder = repository / ".git"
    if folder.is_file():
        folder = repository / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    shared = folder / "commondir"
    return folder / os.fsdecode(shared.read_bytes()).strip() if shared.is_file() else folder


@dataclass(frozen=True)
class Ignores:
    """The ignore files in force in one folder, nearest first, each with the folder that it is relative to."""

    layers: tuple[tuple[str, Patterns], ...] = ()
    any_case: bool = False

    @classmethod
    def above(cls, folder: Path, root: Path) -> "Ignores":
        """Those in force in `folder`, apart from its own, from the repository's top or else from `root`."""
        ignores, top = cls(), repository_of(root) or root
        for name in folder.relative_to(top).parts:
            ignores = ignores.for_folder(top)
            top /= name
            if root.is_relative_to(top) and ignores.hide(str(top), is_folder=True):
                ignores = cls()  # the user chose an ignored folder, so the repository's rules do not apply
        return ignores

    def for_folder(self, folder: Path) -> "Ignores":
        """With the folder's .gitignore and, at the top of a repository, that repository's other rules."""
        ignores = self
        if (folder / ".git").exists():
            listed = _git(
                folder, "config", "-z", "--path", "--get-regexp", r"^core\.(excludesfile|ignorecase)$"
            )
            config = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
            usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
            ignores = Ignores(
                self.layers, config.get("core.ignorecase", "").lower() in ("true", "yes", "on", "1")
            )
            ignores = ignores._with_file(folder / (config.get("core.excludesfile") or usual), folder)
            ignores = ignores._with_file(_git_folder(folder) / "info/exclude", folder)
        return ignores._with_file(folder / ".gitignore", folder)

    def _with_file(self, file: Path, folder: Path) -> "Ignores":
        if not file.is_file():
            return self
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            patterns = Patterns(
                lines.read(MAX_FILE_BYTES).split("\n"), skip_malformed=True, any_case=self.any_case
            )
        return Ignores(((str(folder).rstrip(os.sep) + os.sep, patterns), *self.layers), self.any_case)

    def hide(self, path: str, *, is_folder: bool) -> bool:
        for base, patterns in self.layers:
            name = path[len(base) :].replace(os.sep, "/")
            verdict = patterns.verdict(f"{name}/" if is_folder else name)
            if verdict is not None:
                return verdict
        return False
