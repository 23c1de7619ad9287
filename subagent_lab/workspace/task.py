"""A task: work for a model, from Python or from a YAML file."""

import dataclasses
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..agents import Project
from ..errors import LabError
from ..files import read_yaml
from ..inputs import invalid, known_fields, plain_name, seconds, several, switch
from ..paths import PathLike, typed_path
from ..patterns import Patterns
from .copy import Workspace, checked_files, existing_folder
from .fingerprint import content_digest, digest
from .named_tests import Tests
from .permissions.rules import grants
from .repository import Repository
from .score import Score
from .setup_step import set_up
from .tools.task_tool import TaskTool

# A function takes the answer and, if it needs the files, their folder.
Check = str | Tests | Callable[..., bool | Score | Awaitable[bool | Score]]

CHECK_SECONDS = 600
MAX_SUBTASKS = 1_000


def _text(value: object, what: str) -> str:
    if isinstance(value, Mapping):
        raise LabError(f"{what} must be text. In YAML, put quotes round text that holds ': '.")
    if not isinstance(value, str) or not value.strip():
        raise LabError(f"{what} must be text that is not empty, not {value!r:.60}.")
    return value


def _items(value: object) -> list[Any]:
    """Without the empty rows that a YAML list may have."""
    return [item for item in several(value) if item is not None]


def _is_path(agent: object) -> bool:
    return isinstance(agent, os.PathLike) or (isinstance(agent, str) and not agent.lstrip().startswith("{"))


def _absolute(path: Any, base: PathLike = ".") -> Path:
    return (Path(base) / typed_path(path)).absolute()


@dataclass(frozen=True)
class Subtask:
    """A part of a task, with the agent, model or profile to use if it is delegated."""

    prompt: str
    agent: str | None = None
    model: str | None = None
    profile: str | None = None

    def __post_init__(self) -> None:
        _text(self.prompt, "A subtask's prompt")
        for name in ("agent", "model", "profile"):
            if getattr(self, name) is not None:
                _text(getattr(self, name), f"A subtask's {name}")

    @classmethod
    def of(cls, given: object, where: str = "A subtask") -> "Subtask":
        if isinstance(given, Subtask):
            return given
        if not isinstance(given, Mapping):
            return cls(_text(given, where))
        if not any(str(key).strip().lower() == "prompt" for key in given):
            raise LabError(f"{where} has no prompt. In YAML, put quotes round text that holds ': '.")
        return cls(**known_fields(given, [field.name for field in dataclasses.fields(cls)], where))


@dataclass(frozen=True, init=False)
class Task:
    """What to do, where, and how to tell that it is done.

    docs/tasks.md shows each field in use. Some details:

    - A `workspace` that is a `repo` at a `commit` can also name a `folder` in it. The agents get neither its
      submodules nor its history, and the deny rules that your clone has today still apply.
    - `user_settings=False` leaves out the agents, settings and CLAUDE.md of your home folder.
    - `setup` runs again when the command or the workspace's files change. Its result is kept in
      ~/.subagent-lab/prepared, and removed after a week without use when a new one is made. Its environment
      also sees the lab's packages, such as pytest, so pin any whose version matters.
    - A result of one of `tools` that is not text is sent as JSON, and an exception as an error. A rule names
      such a tool as `mcp__task__NAME`, and plan mode denies them all. An agent with any limit on its tools
      gets only those that it names.
    - For an MCP server, give `tools` what `anthropic.lib.tools.mcp.async_mcp_tool` returns, and use `sl.arun`
      where the session is open. Its event loop must keep running, so compare with `await
      asyncio.to_thread(sl.compare, task)`. Only the text of a result is passed on.
    - `system` is added to the main agent's system prompt. Forks inherit it, and independent agents do not.
    """

    prompt: str
    workspace: Path | Repository | dict[str, str] | None = field(hash=False, repr=False)
    check: Check | None
    allow: tuple[str, ...]
    subtasks: tuple[Subtask, ...]
    name: str
    script: Any = field(hash=False, repr=False)
    copy: bool
    agents: tuple[Any, ...] = field(hash=False, repr=False)
    protect: tuple[str, ...]
    check_seconds: float
    user_settings: bool
    tools: tuple[TaskTool, ...]
    system: str | None
    setup: str | None

    def __init__(
        self,
        prompt: str,
        workspace: PathLike | Repository | Mapping[str, Any] | None = None,
        check: Check | None = None,
        allow: str | Sequence[str] = (),
        subtasks: Sequence[str | Subtask | Mapping[str, str]] = (),
        name: str | None = None,
        script: Any = None,
        copy: bool = True,
        agents: Any = (),
        protect: str | Sequence[str] = (),
        check_seconds: float = CHECK_SECONDS,
        user_settings: bool = True,
        tools: Any = (),
        system: str | None = None,
        setup: str | Sequence[str] | None = None,
    ) -> None:
        _text(prompt, "The prompt")
        place, own_tools = _workspace(workspace), _tools(tools)
        vars(self).update(
            prompt=prompt,
            workspace=place,
            check=_check(check),
            allow=grants(
                [_text(rule, "A rule in allow") for rule in _items(allow)], [tool.name for tool in own_tools]
            ),
            subtasks=_subtasks(subtasks),
            name=_default_name(place) if name is None else _text(name, "The name").strip(),
            script=script if script is None or callable(script) else _text(script, "The script").strip(),
            copy=switch(copy, "copy"),
            agents=tuple(_absolute(agent) if _is_path(agent) else agent for agent in _items(agents)),
            protect=_protect(protect),
            check_seconds=_time_limit(check_seconds),
            user_settings=switch(user_settings, "user_settings"),
            tools=own_tools,
            system=None if system in (None, "") else _text(system, "The system prompt"),
            setup=_setup(setup),
        )
        if self.setup and not self.copy:
            raise LabError("A setup never runs in your own folder. Leave out copy=False, or run it yourself.")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """A task file. Relative paths in it are relative to the file, and its name is the default name."""
        file = _absolute(path)
        return cls.of(read_yaml(file), file.parent, where=str(path), name=file.stem)

    @classmethod
    def of(
        cls, given: object, base_folder: PathLike = ".", *, where: str = "The task", name: str | None = None
    ) -> Self:
        """A task from a task file's keys."""
        typed = known_fields(given, [field.name for field in dataclasses.fields(cls)], where)
        fields = {"name": name} | {key: value for key, value in typed.items() if value is not None}
        if "prompt" not in fields:
            raise LabError(f"{where} has no prompt.")
        try:
            return cls(**_from_yaml(fields, base_folder))
        except LabError as error:
            raise LabError(f"{where}: {error}") from None

    def project(self, folder: PathLike | None, *, agents: Any = (), **options: Any) -> Project:
        """What is configured for this task in `folder`. `agents` come on top of the task's own."""
        given = [*self.agents, *_items(agents)]
        names = [tool.name for tool in self.tools]
        return Project.load(
            folder, agents=given, user_settings=self.user_settings, task_tools=names, **options
        )

    def restrictions_today(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The ask and deny rules of the user's own clone, which hold for an old commit too."""
        local = self.workspace.local_folder if isinstance(self.workspace, Repository) else None
        if local is None:
            return (), ()
        settings = self.project(next(one for one in (local, *local.parents) if one.is_dir())).settings
        return settings.ask, settings.deny

    def open_workspace(self) -> Workspace:
        """A fresh workspace, with the result of the setup in it. Close it afterwards."""
        source, clone = self.workspace, None
        if isinstance(source, Repository):
            workspace = Workspace.open(source.checkout())
            workspace.applies_to = None  # the user's clone may be at any commit
            workspace.left_out.pop(".git", None)
            workspace.places += filter(None, [source.local_folder])
            clone = (source.repo, source.commit) if isinstance(source.repo, Path) else None
        else:
            workspace = Workspace.open(source, copy=self.copy)
        try:
            if self.setup:
                set_up(workspace, self.setup, clone)
            if isinstance(self.check, Tests) and not workspace.in_place:
                self.check.apply(workspace.root, "--check")  # now, and not after the work is paid for
        except BaseException:
            workspace.close()
            raise
        return workspace

    def fingerprint(self) -> str:
        """Changes with whatever could change a run's result, and not with the name or the folder's place."""
        parts = {name: value for name, value in vars(self).items() if name != "name"}
        parts["tools"] = [(tool.definition, tool.function) for tool in self.tools]
        for name in ("tools", "system", "setup"):  # so that a task without them keeps its saved runs
            if not parts[name]:
                del parts[name]
        if isinstance(self.workspace, Repository):
            parts["workspace"] = [self.workspace.commit, self.workspace.folder]
        if isinstance(self.workspace, Path):
            parts["workspace"] = content_digest(existing_folder(self.workspace))
        parts["agents"] = [
            content_digest(agent) if isinstance(agent, Path) and agent.exists() else agent
            for agent in self.agents
        ]
        return digest(parts)


def _from_yaml(fields: dict[str, Any], base: PathLike) -> dict[str, Any]:
    def path(typed: Any) -> Path:
        return _absolute(str(typed).replace("\\", "/"), base)  # a file typed on Windows works everywhere

    for key in ("name", "workspace"):  # YAML reads 2026 and 2026-10-07 as a number and a date
        if not isinstance(fields.get(key), Mapping | list | bool | None):
            fields[key] = str(fields[key])
    if isinstance(fields.get("workspace"), str):
        fields["workspace"] = existing_folder(path(_text(fields["workspace"], "The workspace")))
    elif isinstance(fields.get("workspace"), Mapping) and Repository.is_meant(fields["workspace"]):
        fields["workspace"] = Repository.of(fields["workspace"], base)
    fields["tools"] = [
        str(path(tool)) if isinstance(tool, str) and ".py:" in tool else tool
        for tool in _items(fields.get("tools"))
    ]
    fields["agents"] = [path(agent) if _is_path(agent) else agent for agent in _items(fields.get("agents"))]
    return fields


def _workspace(given: object) -> Path | Repository | dict[str, str] | None:
    if isinstance(given, Repository | None):
        return given
    if isinstance(given, Mapping):
        return Repository.of(given) if Repository.is_meant(given) else checked_files(given)
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.strip()):
        return _absolute(given)
    raise LabError(f"The workspace must be a folder or a mapping of file names to text, not {given!r:.60}.")


def _check(given: Any) -> Check | None:
    if isinstance(given, Mapping) and "tests" in map(plain_name, given):
        fields = known_fields(given, ("tests", "patch", "command"), "The check")
        return Tests(fields["tests"], fields.get("patch") or "", fields.get("command") or "")
    return given if isinstance(given, Tests | None) or callable(given) else _text(given, "The check")


def _tools(given: object) -> tuple[TaskTool, ...]:
    tools = tuple(tool if isinstance(tool, TaskTool) else TaskTool(tool) for tool in _items(given))
    names = [tool.name.lower() for tool in tools]
    if twice := [name for name in names if names.count(name) > 1]:
        raise LabError(f"Two tools are named {twice[0]!r}.")
    return tools


def _setup(given: object) -> str | None:
    """Each command of a list must succeed, and so must each line of one."""
    return "\n".join(_text(command, "The setup").strip() for command in _items(given or None)) or None


def _time_limit(given: object) -> float:
    limit = seconds(given, "check_seconds")
    if not limit:
        raise invalid(given, "check_seconds", "a time above zero")
    # The fingerprint tells 600 from 600.0, so a float stays one only if it was given as one.
    return int(limit) if limit.is_integer() and not isinstance(given, float) else limit


def _subtasks(given: object) -> tuple[Subtask, ...]:
    items = _items(given)
    if len(items) > MAX_SUBTASKS:
        raise LabError(f"{len(items):,} subtasks are more than the limit of {MAX_SUBTASKS:,}.")
    return tuple(Subtask.of(item, f"Subtask {number}") for number, item in enumerate(items, 1))


def _protect(given: object) -> tuple[str, ...]:
    lines = tuple(_text(line, "A pattern in protect") for line in _items(given))
    Patterns(lines)  # refuses a malformed one now, not after the money is spent
    return lines


def _default_name(workspace: object) -> str:
    """The name goes into ledgers and reports, so it takes nothing from the prompt."""
    return (isinstance(workspace, Path | Repository) and workspace.name) or "task"
