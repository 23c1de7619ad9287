"""The table of agents and profiles, and switching them on and off."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..catalog import Prices
from ..errors import LabError
from ..paths import PathLike
from ..policy import Policy
from .agent import Agent
from .discovery import Definition, GivenAgents
from .profile import Profile
from .project import Project, kind_of
from .settings import GivenSettings
from .switches import EVERYWHERE, set_switches

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = {
    **dict.fromkeys(("type", "name", "scope", "source", "state", "state_reason"), "str"),
    **dict.fromkeys(("model", "model_asked", "model_reason", "effort", "tools", "missing_tools"), "str"),
    "read_only": "bool",
    "compact_window": "Int64",
    "max_turns": "Int64",
    "description": "str",
    "warnings": "str",
}


def list_agents(
    folder: PathLike | None = ".",
    policy: Policy | None = None,
    *,
    agents: GivenAgents = (),
    settings: GivenSettings = None,
    conventions: str = "claude-code",
    prices: Prices = None,
) -> "pd.DataFrame":
    """A row for each agent and profile: its source, its state, the model that it really gets, and why.

    A file that did not load has the state "broken". `attrs["problems"]` is `Project.problems`.
    """
    import pandas as pd

    policy = Policy.of(policy)
    project = Project(
        folder, agents=agents, settings=settings, conventions=conventions, prices=prices, user_grants=True
    )
    main = project.main_model(policy).model
    definitions = sorted(project.definitions, key=kind_of)
    rows = [_row(project, definition, main, policy) for definition in definitions]
    for diagnostic in project.diagnostics:
        if diagnostic.level == "error" and diagnostic.topic in ("agent file", "profile file"):
            path = Path(diagnostic.where)
            identity = {"type": diagnostic.topic.split()[0], "name": path.stem, "source": diagnostic.where}
            rows.append({**identity, "state": "broken", "state_reason": diagnostic.message})
    blank = {name: {"str": "", "bool": False}.get(dtype) for name, dtype in COLUMNS.items()}
    frame = pd.DataFrame([blank | row for row in rows], columns=list(COLUMNS)).astype(COLUMNS)
    frame.attrs["problems"] = project.problems
    return frame


def _row(project: Project, definition: Definition, main: str, policy: Policy) -> dict[str, Any]:
    agent, profile = (definition, None) if isinstance(definition, Agent) else (None, definition)
    state, cause = project.state(definition)
    row: dict[str, Any] = {"type": kind_of(definition), "state": state, "state_reason": cause}
    row |= {name: getattr(definition, name) for name in ("name", "scope", "source", "description")}
    warnings = (
        project.warnings(agent) if agent else [str(diagnostic) for diagnostic in definition.diagnostics]
    )
    try:
        choice = project.subagent_model(
            agent, kind=launch_kind(agent, policy), main_model=main, policy=policy, profile=profile
        )
    except LabError as error:
        if state == "enabled":
            row |= {"state": "unusable", "state_reason": str(error)}
    else:
        row |= {"model": choice.model, "model_asked": choice.asked, "model_reason": choice.reason}
        row["effort"] = choice.effort or ""
        warnings += filter(None, [choice.warning])
    if agent:
        row |= {"tools": ", ".join(agent.usable_tools), "missing_tools": ", ".join(agent.missing_tools)}
        row |= {"read_only": agent.read_only, "max_turns": agent.max_turns}
        window = policy.subagent_compact_window or agent.compact_window or project.compact_window(policy)
        row["compact_window"] = None if window == "off" else window
    return row | {"warnings": "\n".join(warnings)}


def launch_kind(agent: Agent | None, policy: Policy) -> str:
    """Inline work, like a fork's, runs on the main agent's model."""
    return "fork" if agent and policy.strategy_for(agent.name) in ("fork", "inline") else "independent"


def disable(name: str, folder: PathLike | None = ".", *, profile: bool = False) -> "pd.DataFrame":
    """Stop the lab from launching an agent, or a profile, of this name. Returns `list_agents(folder)`.

    A project's own definition is disabled in that project, any other everywhere.
    """
    project = Project(folder)
    found = _find(project, name, profile)
    here = str(project.root)
    place = here if found.scope == "project" else EVERYWHERE
    set_switches(kind_of(found), found.name, {here: None, place: False})
    return list_agents(folder)


def enable(name: str, folder: PathLike | None = ".", *, profile: bool = False) -> "pd.DataFrame":
    """Undo `disable`. For this project it also overrides `disabledAgents`, but never a deny rule."""
    project = Project(folder)
    found = _find(project, name, profile)
    state, cause = project.state(found)
    if state == "denied":
        raise LabError(f"{found.name} is denied {cause}. Take that rule out of your settings.")
    settings = project.settings
    listed = settings.disabled_agents if isinstance(found, Agent) else settings.disabled_profiles
    overrides = found.name.lower() in map(str.lower, listed)
    set_switches(kind_of(found), found.name, {EVERYWHERE: None, str(project.root): overrides or None})
    return list_agents(folder)


def _find(project: Project, name: str, is_profile: bool) -> Definition:
    return project.find(Profile, name) if is_profile else project.find(Agent, name)
