"""Gathering agents and profiles, weakest first: built-in, plugins', the user's, the project's, given."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from .. import inputs
from ..errors import LabError
from ..files import read_text
from ..paths import PathLike, claude_home, typed_path
from .agent import Agent
from .agent_file import agent_in_file, agents_in_mapping, require_agent
from .diagnostics import Diagnostic, client_warning, load_error, not_applied
from .frontmatter import MAX_HEADER_CHARS
from .jsontext import parse_json
from .profile import Profile, profile_in_file
from .scopes import Scope, markdown_files

Definition: TypeAlias = Agent | Profile
_Given: TypeAlias = Agent | Profile | PathLike | Mapping[str, Any]
GivenAgents: TypeAlias = _Given | Iterable[_Given] | None

_BUILT_IN = ("general-purpose", "Explore", "Plan", "workhorse", "hawkeye", "retriever")
_NAME_LINE = re.compile(r"^[^\w\n]*name[^\w\n]+(\w[\w.-]*(?: [\w.-]+)*)", re.IGNORECASE | re.MULTILINE)
EVERY_NAME = "*"


class Unloaded(NamedTuple):
    """A file that did not load. It keeps its names, since a weaker namesake may have more tools."""

    kind: str  # agent or profile
    names: tuple[str, ...]  # in lower case
    source: str
    reason: str


class Plugin(NamedTuple):
    name: str
    scope: Scope
    agent_paths: list[Path]  # files or folders


class _Install(msgspec.Struct, rename="camel"):
    install_path: str
    project_path: str | None = None  # set where it is installed for one project


class _Installed(msgspec.Struct):
    plugins: dict[str, list[_Install] | _Install] = {}


class _Manifest(msgspec.Struct):
    name: str = ""
    agents: list[str] | str = "agents"


@cache
def _built_in_agents() -> tuple[Agent, ...]:
    paths = [Path(__file__).with_name("built_in") / f"{name}.md" for name in _BUILT_IN]
    return tuple(replace(require_agent(path), source="built-in", scope="built-in") for path in paths)


def discover(
    plugins: Iterable[Plugin], scopes: list[Scope], given: GivenAgents, diagnostics: list[Diagnostic]
) -> list[Definition | Unloaded]:
    found: list[Definition | Unloaded] = list(_built_in_agents())
    for plugin in plugins:
        for path in plugin.agent_paths:
            found += (_in_plugin(agent, plugin, path) for agent in _under(path, plugin.scope, diagnostics))
    for scope in scopes:
        for folder in scope.folders:
            found += _under(folder / "agents", scope, diagnostics)
            if folder.name == ".veai":
                found += _under(folder / "models", scope, diagnostics, "profile")
    return [*found, *_load_given(given, diagnostics)]


def _in_plugin(found: Definition | Unloaded, plugin: Plugin, folder: Path) -> Definition | Unloaded:
    """Claude Code calls a plugin's agent plugin:subfolder:name."""
    prefix = ":".join([plugin.name, *Path(found.source).relative_to(folder).parts[:-1], ""])
    if isinstance(found, Unloaded):
        names = (prefix.lower() + name for name in found.names)
        return found._replace(names=tuple(names))
    return replace(found, name=prefix + found.name)


def _under(
    folder: Path, scope: Scope, diagnostics: list[Diagnostic], kind: str = "agent"
) -> list[Definition | Unloaded]:
    """What the files of one folder define. A plugin may name a single file instead."""
    try:
        paths = [folder] if os.path.isfile(folder) else markdown_files(folder, diagnostics)  # noqa: PTH113
    except LabError as error:
        diagnostics.append(load_error(folder, error, "folder"))
        return [Unloaded(kind, (EVERY_NAME,), str(folder), str(error))]
    passed_over: list[Unloaded] = []
    loaded: list[Definition] = []
    failed: list[Unloaded] = []
    sources: dict[str, str] = {}
    for path in paths:
        found = _in_file(path, scope, kind)
        if isinstance(found, Diagnostic):
            diagnostics.append(found)
            unloaded = Unloaded(kind, _names_in(path), str(path), str(found))
            (failed if found.level == "error" else passed_over).append(unloaded)
            continue
        if earlier := sources.get(found.name.lower()):
            message = f"{found.name!r} is also defined in {earlier}. Claude Code may pick either."
            diagnostics.append(client_warning(path, message))
        sources[found.name.lower()] = str(path)
        loaded.append(found)
    # Notes that are named like an agent beside them do not stop that agent.
    return [*passed_over, *loaded, *failed]


def _in_file(path: Path, scope: Scope, kind: str) -> Definition | Diagnostic:
    if reason := scope.refusal(path):
        return not_applied(path, f"Not loaded: {reason}. To use it anyway, pass it as `agents`.")
    try:
        definition = (agent_in_file if kind == "agent" else profile_in_file)(path, scope.name)
    except (LabError, OSError) as error:
        return load_error(path, error, f"{kind} file")
    is_expected = path.stem.upper() in ("README", "CLAUDE", "AGENTS", "LICENSE")
    return definition or not_applied(
        f"{path}, line 1", "Not loaded: it does not open with ---.", "note" if is_expected else "warning"
    )


def _names_in(path: Path) -> tuple[str, ...]:
    """The names that a file which did not load may have been meant to define."""
    names = [path.stem, path.name.partition(".")[0]]
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                text = file.read(MAX_HEADER_CHARS).replace(b"\0", b"").decode(errors="replace")
            names += _NAME_LINE.findall(text.replace("\r", "\n"))[:1]
    return tuple(dict.fromkeys(name.lower() for name in names))


def _load_given(given: GivenAgents, diagnostics: list[Diagnostic]) -> Iterator[Definition | Unloaded]:
    if isinstance(given, Agent | Profile):
        yield given
    elif isinstance(given, Mapping):
        yield from agents_in_mapping(given, "agents")
    elif isinstance(given, str) and given.lstrip().startswith("{"):
        yield from agents_in_mapping(parse_json(given, "agents", diagnostics), "agents")
    elif isinstance(given, str | os.PathLike):
        path = typed_path(given)
        if path.is_dir():
            yield from _under(path, Scope("given"), diagnostics)
        elif path.suffix.lower() == ".json":
            yield from agents_in_mapping(parse_json(read_text(path), str(path), diagnostics), str(path))
        else:
            yield require_agent(path)
    elif isinstance(given, Iterable) and not isinstance(given, bytes):
        for item in given:
            yield from _load_given(item, diagnostics)
    elif given is not None:
        raise LabError(
            f"agents takes Agents, Profiles, paths, JSON text or a mapping, not {type(given).__name__}."
        )


def find_plugins(
    enabled: Mapping[str, bool], root: Path | None, diagnostics: list[Diagnostic]
) -> Iterator[Plugin]:
    """`enabled` is the `enabledPlugins` setting, whose keys have the form name@marketplace."""
    if not any(enabled.values()):
        return
    installed = _read_json(claude_home() / "plugins" / "installed_plugins.json", _Installed, diagnostics)
    for key, installs in installed.plugins.items() if installed else ():
        usable = [install for install in inputs.several(installs) if _applies(install, root)]
        if not (usable and enabled.get(key)):
            continue
        nearest = max(usable, key=lambda install: len(install.project_path or ""))
        folder = Path(os.path.realpath(nearest.install_path))
        if manifest := _read_json(folder / ".claude-plugin" / "plugin.json", _Manifest, diagnostics):
            paths = [folder / name for name in inputs.several(manifest.agents)]
            yield Plugin(manifest.name or key.partition("@")[0], Scope("plugin", (folder,), folder), paths)


def _applies(install: _Install, root: Path | None) -> bool:
    project = install.project_path
    return project is None or (root is not None and root.is_relative_to(os.path.realpath(project)))


def _read_json(path: Path, kind: type, diagnostics: list[Diagnostic]) -> Any:
    try:
        data = parse_json(read_text(path), str(path), diagnostics) if os.path.lexists(path) else {}
        return inputs.convert(data, kind, str(path))
    except LabError as error:
        diagnostics.append(load_error(path, error, "plugin"))
        return None
