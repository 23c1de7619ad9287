"""The deny rules for Claude Code. It works in a copy, where rules about the original would not match."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ..agents import Project
from ..privacy.ignore import with_folders
from ..privacy.secrets import mask_keys
from ..workspace.copy import Workspace
from ..workspace.permissions.rules import READERS, WRITERS, Rule, settings_folders
from ..workspace.task import Task

CLIENT_AGENTS = ("general-purpose", "Explore", "Plan")  # the lab's built-in agents that the client has too


def deny_rules(task: Task, project: Project, workspace: Workspace) -> list[str]:
    """Nobody is there to answer, so a rule that asks denies too."""
    settings = project.settings
    texts = chain(settings.deny, settings.ask, *task.restrictions_today())
    rules = [Rule.parse(text, restricts=True) for text in texts]
    available = {agent.name.lower() for agent in project.available()}
    denied = [f"Agent({name})" for name in CLIENT_AGENTS if name.lower() not in available]
    if not settings.forks_enabled:
        denied.append("Agent(fork)")
    for rule in rules:
        denied += _in_client_terms(rule, workspace)
    return list(dict.fromkeys(denied))


def files_with_keys(workspace: Workspace) -> list[str]:
    """The lab's own tools hide a key that is pasted into a file. The client's would send it."""
    texts = ((name, (workspace.original.get(name) or b"").decode("latin-1")) for name in workspace.original)
    return [name for name, text in texts if mask_keys(text) != text]


def path_rule(tool: str, path: Path) -> str:
    """A rule for one file or folder. A character that could be misread matches any."""
    name = "/".join([*filter(None, [path.drive.rstrip(":").lower()]), *path.parts[1:]])
    return f"{tool}(//{re.sub(r'[^A-Za-z0-9_./-]+', '*', name)})"


def _in_client_terms(rule: Rule, workspace: Workspace) -> Iterator[str]:
    if not rule.specifier:
        yield from (tool for tool in rule.tools if tool != "LS")
        return
    on_files = {"Read": READERS, "Edit": WRITERS}
    kinds = [kind for kind, tools in on_files.items() if set(tools) & set(rule.tools)]
    yield from (f"{tool}({rule.specifier})" for tool in (*kinds, *{"Bash", "Agent"} & set(rule.tools)))
    above = settings_folders(workspace.source) if workspace.source else []
    files = {*workspace.original, *workspace.links}
    matched: set[str] = set()
    for name in sorted(with_folders(files)) if kinds else ():
        is_covered = not matched.isdisjoint(with_folders([name]))
        if not is_covered and rule.matches_path(
            name if name in files else f"{name}/", workspace.places, above
        ):
            matched.add(name)
            yield from (path_rule(kind, workspace.root / name) for kind in kinds)
