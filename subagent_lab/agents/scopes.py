"""Where the user's, a plugin's and a project's files are, and which of them may reach a prompt."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import LabError
from ..paths import claude_home
from ..privacy import PrivateFiles
from ..privacy.secrets import SECRET, holds_key, is_secret
from .conventions import Conventions
from .diagnostics import Diagnostic, not_applied

MAX_FILES = 5_000  # looked at below one folder


@dataclass(frozen=True)
class Scope:
    name: str  # user, plugin, project or given
    folders: tuple[Path, ...] = ()  # each tool's folder, weakest first
    root: Path | None = None  # what its files may not lead out of; the user's own may lead anywhere
    _private: dict[Path, PrivateFiles] = field(default_factory=dict, init=False, compare=False, repr=False)

    def refusal(self, path: Path) -> str | None:
        """Why this file's text must stay out of prompts, wherever its links lead."""
        real = Path(os.path.realpath(path))
        if self.root and not real.is_relative_to(self.root):
            return f"it leads outside the {self.name}"
        if self.root and not is_markdown(real):
            return f"only Markdown from a {self.name} goes into a prompt"
        if self.name == "project" and self.root:
            reason = self._private_in(self.root).reason(path)
        else:
            reason = self._why_private_elsewhere(path, real)
        return f"it is left out ({reason})" if reason else None

    def _why_private_elsewhere(self, path: Path, real: Path) -> str:
        """Git has no say in a tool's own folder, which a repository of dotfiles often ignores whole."""
        own = next((top for top in self.folders if Path(os.path.normpath(path)).is_relative_to(top)), None)
        tops = [top.resolve() for top in (*self.folders, Path.home())]
        top = next((top for top in tops if real.is_relative_to(top)), Path(real.anchor))
        if is_secret(real.relative_to(top).as_posix()) or holds_key(real):
            return SECRET
        return "" if own or self.name == "given" else self._private_in(real.parent).reason(real)

    def _private_in(self, folder: Path) -> PrivateFiles:
        if folder not in self._private:
            self._private[folder] = PrivateFiles(folder)
        return self._private[folder]

    def admits(self, path: Path, diagnostics: list[Diagnostic]) -> bool:
        if reason := self.refusal(path):
            diagnostics.append(not_applied(path, f"Not sent: {reason}."))
        return reason is None


def markdown_files(folder: Path, diagnostics: list[Diagnostic]) -> list[Path]:
    """Every Markdown file at any depth, by name. A folder that cannot be listed whole is a LabError."""
    files: list[Path] = []
    entered, seen = set(), 0
    for parent, children, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        real = os.path.realpath(parent)
        if real in entered:
            children.clear()
            continue
        entered.add(real)
        children.sort()
        if (seen := seen + len(children) + len(names)) > MAX_FILES:
            raise LabError(f"{folder} holds more than the limit of {MAX_FILES:,} files, so none was read.")
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if is_markdown(path):
                files.append(path)
            else:
                diagnostics.append(not_applied(path, "Not read: it is not a .md file.", "note"))
    return files


def _refuse_unreadable(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise LabError(f"Cannot read {error.filename}: {error.strerror}.")


def is_markdown(path: Path) -> bool:
    return path.suffix.lower() in (".md", ".markdown")


def find_scopes(root: Path | None, conventions: Conventions) -> list[Scope]:
    """The user's scope, then one for each folder from the top of the repository down to `root`."""
    order = sorted((".claude", ".veai"), key=lambda name: name == conventions.folder)
    homes = {".claude": claude_home(), ".veai": Path.home() / ".veai"}
    return [
        Scope("user", tuple(homes[name] for name in order)),
        *(Scope("project", tuple(top / name for name in order), top) for top in _project_folders(root)),
    ]


def folders_below_home(root: Path) -> Iterator[Path]:
    """`root` and the folders above it. The home folder's files are the user's, not a project's."""
    home = Path.home().resolve()
    for folder in (root, *root.parents):
        if folder == home:
            return
        yield folder


def _project_folders(root: Path | None) -> list[Path]:
    folders = [*folders_below_home(root)][::-1] if root else []
    # The outermost repository, since its deny rules also cover a submodule.
    top = next((n for n, folder in enumerate(folders) if os.path.lexists(folder / ".git")), -1)
    return folders[top:]


def main_checkout(folder: Path) -> Path | None:
    """The repository that a git worktree belongs to."""
    try:
        link = (folder / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
    except (OSError, ValueError):
        return None
    record = (folder / link).resolve()
    return record.parents[2] if record.parts[-3:-1] == (".git", "worktrees") else None
