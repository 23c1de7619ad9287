"""Git's ignore rules, for a folder that need not be a repository."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec


def patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    """Patterns in .gitignore syntax. Raises ValueError for one that is malformed."""
    return GitIgnoreSpec.from_lines(lines)


def printable(name: str) -> str:
    """A file name or text without the stray bytes that UTF-8 cannot carry."""
    return name if name.isascii() else name.encode(errors="replace").decode()


def _read_patterns(file: Path) -> GitIgnoreSpec:
    valid = []
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        with suppress(ValueError):  # git skips a malformed line too
            valid += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(valid)


@dataclass(frozen=True)
class Ignores:
    """The ignore files in force in one folder, nearest first, each with the folder it speaks from."""

    layers: tuple[tuple[str, GitIgnoreSpec], ...] = ()

    @classmethod
    def above(cls, folder: Path) -> "Ignores":
        """What the enclosing repository says about `folder`, apart from the folder's own .gitignore."""
        top = next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)
        if top is None:
            return cls()
        ignores = cls().adding(top / ".git/info/exclude", top)
        for name in folder.relative_to(top).parts:
            ignores = ignores.adding(top / ".gitignore", top)
            top /= name
            if ignores.hide(str(top), is_folder=True):
                return cls()  # the user chose an ignored folder, so the repository has no say in it
        return ignores

    def adding(self, file: Path, folder: Path) -> "Ignores":
        if not file.is_file():
            return self
        return Ignores(((str(folder).rstrip(os.sep) + os.sep, _read_patterns(file)), *self.layers))

    def hide(self, path: str, *, is_folder: bool) -> bool:
        for base, spec in self.layers:
            verdict = spec.check_file(printable(path[len(base) :]) + "/" * is_folder).include
            if verdict is not None:
                return verdict
        return False
