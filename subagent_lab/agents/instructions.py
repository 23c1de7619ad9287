"""The text that a project adds to a prompt: CLAUDE.md with its imports, and skills."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from .. import inputs
from ..errors import LabError
from ..files import read_text
from ..paths import claude_home
from .agent import Agent
from .diagnostics import Diagnostic, load_error, not_applied
from .frontmatter import parse_frontmatter
from .scopes import Scope, folders_below_home, is_markdown, markdown_files

MAX_IMPORT_DEPTH = 4
MAX_CHARS = 2_000_000  # of CLAUDE.md and its imports together

_IMPORT = re.compile(r"^ *```(?s:.*?)(?:^ *```|\Z)|`[^`\n]*`|(?<!\S)@([\w~./-]{1,300})", re.MULTILINE)
_COMMENT = re.compile(r"(^ *```.*?(?:^ *```|\Z))|^ {0,3}<!--(?:(?!<!--).)*?-->", re.MULTILINE | re.DOTALL)
_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")


def project_memory(scopes: list[Scope], excludes: Sequence[str], diagnostics: list[Diagnostic]) -> str:
    """The instruction files that Claude Code starts with, in its order, each followed by its imports.

    `excludes` is the `claudeMdExcludes` setting.
    """
    roots = [scope.root for scope in scopes if scope.root]
    has_claude_md = any(os.path.lexists(root / name) for root in roots for name in _CLAUDE_FILES)
    reader = _Reader(roots[-1] if roots else None, excludes, diagnostics)
    texts, size = [], 0
    for scope in scopes:
        for path in _memory_files(scope, has_claude_md, diagnostics):
            for text in reader.with_imports(path, scope) if scope.admits(path, diagnostics) else ():
                if (size := size + len(text)) > MAX_CHARS:
                    raise LabError(f"{path} and its imports pass the limit of {MAX_CHARS:,} characters.")
                texts.append(text)
    for folder in [*folders_below_home(roots[0])][1:] if roots else ():
        if os.path.lexists(path := folder / "CLAUDE.md"):
            message = "Not sent: it is outside the project. Claude Code would send it."
            diagnostics.append(not_applied(path, message))
    return "\n\n".join(filter(None, texts))


def _memory_files(scope: Scope, has_claude_md: bool, diagnostics: list[Diagnostic]) -> list[Path]:
    claude = scope.root / ".claude" if scope.root else claude_home()
    try:
        paths = [claude / "CLAUDE.md", *markdown_files(claude / "rules", diagnostics)]
    except LabError as error:
        diagnostics.append(load_error(claude / "rules", error, "folder"))
        paths = [claude / "CLAUDE.md"]
    if scope.root:
        paths = [scope.root / "CLAUDE.md", *paths, scope.root / "CLAUDE.local.md"]
        if not has_claude_md:
            paths += [scope.root / "AGENTS.md", claude / "AGENTS.md"]
    return [path for path in paths if os.path.lexists(path)]


class _Reader:
    """Reads each instruction file once."""

    def __init__(
        self, workspace: Path | None, excludes: Sequence[str], diagnostics: list[Diagnostic]
    ) -> None:
        self._workspace = Scope("project", root=workspace)
        self._excludes, self._diagnostics = excludes, diagnostics
        self._seen: set[str] = set()

    def with_imports(self, path: Path, scope: Scope, depth: int = 0) -> Iterator[str]:
        real = os.path.realpath(path)
        if real in self._seen or self._is_excluded(path) or self._is_excluded(Path(real)):
            return
        self._seen.add(real)
        text = self._text(path)
        yield text
        for name in dict.fromkeys(match[1].rstrip(".") for match in _IMPORT.finditer(text) if match[1]):
            target = Path.home() / name[2:] if name.startswith("~/") else path.parent / name
            if os.path.isfile(target):  # noqa: PTH113 - never raises; most such words are not files
                reason = (
                    "imports nest too deep" if depth == MAX_IMPORT_DEPTH else self._refusal(target, scope)
                )
            elif is_markdown(target):
                reason = "there is no such file"
            else:
                continue
            if reason:
                self._diagnostics.append(not_applied(path, f"@{name} is not imported: {reason}."))
            else:
                yield from self.with_imports(target, scope, depth + 1)

    def _refusal(self, target: Path, scope: Scope) -> str | None:
        """A project imports only from the workspace, whose rules also hold for what the user imports."""
        root = self._workspace.root
        is_inside = root is not None and Path(os.path.realpath(target)).is_relative_to(root)
        return (self._workspace if is_inside or scope.root else scope).refusal(target)

    def _is_excluded(self, path: Path) -> bool:
        patterns = {form for pattern in self._excludes for form in (pattern, pattern.replace("/**/", "/"))}
        return any(fnmatchcase(path.as_posix(), pattern) for pattern in patterns)

    def _text(self, path: Path) -> str:
        """Without its header and its block comments, which Claude Code does not send either."""
        try:
            text = read_text(path).strip()
            header = parse_frontmatter(text, str(path)) if text.startswith("---") else None
        except (LabError, OSError) as error:
            self._diagnostics.append(load_error(path, error))
            return ""
        if header and inputs.several(header.fields.get("paths")) not in ([], ["**"]):
            self._diagnostics.append(not_applied(path, "A rule for certain paths is not loaded.", "note"))
            return ""
        return _COMMENT.sub(lambda match: match[1] or "", header.body if header else text).strip()


def skill_texts(agent: Agent, scopes: list[Scope], diagnostics: list[Diagnostic]) -> list[str]:
    """The body of each skill that the agent names."""
    usable = [scope for scope in scopes if _may_use(agent, scope)]
    texts = []
    for name in dict.fromkeys(agent.skills):
        path = _find_skill(name.rpartition(":")[2] if agent.scope == "plugin" else name, usable, diagnostics)
        if path is None:
            is_foreign = agent.scope in ("project", "plugin")
            among = f"the {agent.scope}'s skills" if is_foreign else "your skills or the project's"
            diagnostics.append(not_applied(agent.source, f"The skill {name[:80]!r} is not among {among}."))
            continue
        try:
            text = read_text(path)
            document = parse_frontmatter(text, str(path))
            texts.append(f"# Skill: {name}\n\n{document.body if document else text.strip()}")
        except (LabError, OSError) as error:
            diagnostics.append(load_error(path, error))
    return texts


def _may_use(agent: Agent, scope: Scope) -> bool:
    """A project's or a plugin's agent gets only the skills that came with it."""
    if "plugin" in (agent.scope, scope.name):
        return scope.name == agent.scope and Path(agent.source).is_relative_to(scope.folders[0])
    return agent.scope != "project" or scope.name == "project"


def _find_skill(name: str, scopes: list[Scope], diagnostics: list[Diagnostic]) -> Path | None:
    if re.fullmatch(r"\w[\w .-]{0,99}", name):
        for scope in scopes:
            for folder in reversed(scope.folders):
                path = folder / "skills" / name / "SKILL.md"
                if os.path.lexists(path) and scope.admits(path, diagnostics):
                    return path
    return None
