"""The checklist to go through before agents run unattended."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .. import inputs
from ..catalog import Prices
from ..clients.claude_code import FORCE, SUBAGENT_MODEL
from ..errors import LabError
from ..files import read_text
from ..paths import PathLike
from ..policy import DEFAULT_WINDOW, Policy, is_reviewer
from ..text.words import format_tokens, format_usd
from .agent import Agent
from .diagnostics import Diagnostic, Level, client_warning, not_applied
from .discovery import GivenAgents
from .listing import launch_kind
from .models import ModelChoice, unavailability
from .profile import Profile
from .project import Project, kind_of
from .settings import GivenSettings
from .toolnames import WRITING_TOOLS

if TYPE_CHECKING:
    import pandas as pd

LEVELS = ("error", "warning", "note", "ok")
SHORT_JOB_TURNS = 20  # an agent held to this many turns seldom fills a window

_SAYS_READ_ONLY = re.compile(
    r"(?:^|[.,;:(]\s?|\b(?:an?|is|are|strictly) )read[- ]only\b"
    r"(?! (?:replica|mode|propert|field|file|user|role|view))"
    r"|^(?:reviews|audits)\b(?!.*\b(?:fix|edit|writ|updat|appl|refactor|improv|implement))"
    r"|\b(?:never|not|n't) (?:edits?|modif(?:y|ies)|writes?|changes?) (?:any(?:thing| files?)|files|code)\b",
    re.IGNORECASE,
)
_CLAUDE_MODEL = re.compile(r"(?:inherit|best|opus|sonnet|haiku|fable|\S*claude-\S+)(?:\[1m\])?")

_SCRIPT_PLACES = (
    *("*.sh", "scripts/*", "bin/*", "Makefile", "justfile", "package.json", "Jenkinsfile"),
    *(".github/workflows/*", ".gitlab-ci.yml", ".circleci/config.yml"),
)
_CLAUDE = re.compile(r"(?<![\w.-])claude\s")
_PRINT_MODE = re.compile(r"\s(-p|--print)\b")
_COMMAND = re.compile(r"(?:\\\n|[^\n])++")  # a line, with those that continue it


def check(
    folder: PathLike | None = ".",
    policy: Policy | None = None,
    *,
    budget_usd: float | None = None,
    agents: GivenAgents = (),
    settings: GivenSettings = None,
    conventions: str = "claude-code",
    prices: Prices = None,
) -> "pd.DataFrame":
    """A row for each finding, worst first: level (error, warning, note, ok), topic, agent, where, message.

    `budget_usd` is the budget that you mean to run with.
    """
    import pandas as pd

    policy = Policy.of(policy)
    project = Project(
        folder, agents=agents, settings=settings, conventions=conventions, prices=prices, user_grants=True
    )
    rows = [("", diagnostic) for diagnostic in (*project.diagnostics, *_budget(project, budget_usd))]
    rows += [("", diagnostic) for diagnostic in _stale_names(project)]
    try:
        main = project.main_model(policy)
    except LabError as error:
        rows.append(("main", Diagnostic("error", "model", "main", str(error))))
    else:
        rows += [("main", diagnostic) for diagnostic in _real_model(project, main, "main")]
        for agent in project.in_force(Agent):
            rows += [(agent.name, diagnostic) for diagnostic in _on_agent(project, agent, main.model, policy)]
        for profile in project.profiles.values():
            rows += [("", diagnostic) for diagnostic in _on_profile(project, profile, main.model)]
    rows.sort(key=lambda row: LEVELS.index(row[1].level))
    records = [(found.level, found.topic, name, *found.parts()) for name, found in rows]
    return pd.DataFrame(records, columns=["level", "topic", "agent", "where", "message"], dtype="str")


def _budget(project: Project, budget_usd: float | None) -> Iterator[Diagnostic]:
    if project.root:
        yield from _unbudgeted_calls(project.root)
    if budget_usd is None:
        message = "No budget was given. Claude Code has none unless it is started with --max-budget-usd."
        yield Diagnostic("warning", "budget", "this check", message)
    elif dollars := inputs.dollars(budget_usd, "budget_usd"):
        yield Diagnostic("ok", "budget", "this check", f"The budget is {format_usd(dollars)}.")
    else:
        raise inputs.invalid(budget_usd, "budget_usd", "a number of dollars above zero")
    if project.settings.retry_watchdog:
        yield Diagnostic(
            "note", "budget", "settings", "The watchdog is on, so an overload is retried without end."
        )


def _unbudgeted_calls(root: Path) -> Iterator[Diagnostic]:
    for path in sorted({path for place in _SCRIPT_PLACES for path in root.glob(place) if path.is_file()}):
        try:
            text = read_text(path)
        except LabError:
            yield not_applied(
                path, "Not searched for calls without a budget: it is not a small text file.", "note"
            )
            continue
        line, position = 1, 0
        for command in _COMMAND.finditer(text):
            line += text.count("\n", position, command.start())
            position = command.start()
            if _lacks_budget(command[0]):
                message = "`claude -p` runs here without --max-budget-usd, so nothing limits its spending."
                yield Diagnostic("warning", "budget", f"{path}, line {line}", message)


def _lacks_budget(command: str) -> bool:
    call = _CLAUDE.search(command)
    if call is None or command.lstrip().startswith("#") or "--max-budget-usd" in command:
        return False
    return bool(_PRINT_MODE.search(command, call.start()))


def _stale_names(project: Project) -> Iterator[Diagnostic]:
    """A misspelt name disables nothing."""
    settings = project.settings
    known = {(kind_of(found), found.name.lower()) for found in project.definitions}
    for kind, names in (("agent", settings.disabled_agents), ("profile", settings.disabled_profiles)):
        for name in names:
            if (kind, name.lower()) not in known:
                yield Diagnostic(
                    "warning", "settings", f"disabled{kind.title()}s", f"No {kind} is named {name!r}."
                )
    if settings.forces_subagent_model and SUBAGENT_MODEL not in settings.model_variables:
        message = f"{FORCE} is on without {SUBAGENT_MODEL}, so every subagent gets the main model."
        yield Diagnostic("warning", "model", "settings", message)


def _real_model(project: Project, choice: ModelChoice, where: str) -> Iterator[Diagnostic]:
    if why := unavailability(choice.model, project.catalog):
        yield Diagnostic("error", "model", where, f"Its model, {choice.model} ({choice.reason}), {why}.")
    else:
        message = f"Runs on {choice.model} ({choice.reason.partition(';')[0]}). {choice.warning}".strip()
        yield Diagnostic("warning" if choice.warning else "ok", "model", where, message)


def _on_profile(project: Project, profile: Profile, main: str) -> Iterator[Diagnostic]:
    yield from profile.diagnostics
    try:
        project.subagent_model(None, main_model=main, profile=profile)
    except LabError as error:
        yield Diagnostic("error", "model", profile.source, str(error))


def _on_agent(project: Project, agent: Agent, main: str, policy: Policy) -> Iterator[Diagnostic]:
    state, cause = project.state(agent)
    if state != "enabled":
        level: Level = "error" if state == "unusable" else "note"
        yield Diagnostic(level, "state", agent.source, agent.refusal or f"It is {state} {cause}.")
        return
    yield from project.diagnostics_on(agent)
    try:
        choice = project.subagent_model(
            agent, kind=launch_kind(agent, policy), main_model=main, policy=policy
        )
    except LabError as error:
        yield Diagnostic("error", "model", agent.source, str(error))
    else:
        yield from _real_model(project, choice, agent.source)
        if agent.model and agent.scope != "built-in" and choice.asked != agent.model:
            yield Diagnostic(
                "warning", "model", agent.source, f"Its own `model: {agent.model}` has no effect."
            )
    if agent.scope != "built-in":
        yield from _write_tools(agent)
        yield from _window(project, agent, policy)
        if ".veai" not in Path(agent.source).parts:
            yield from _as_claude_code_sees_it(project, agent)


def _write_tools(agent: Agent) -> Iterator[Diagnostic]:
    writers = [tool for tool in agent.usable_tools if tool in WRITING_TOOLS]
    if writers and (is_reviewer(agent.name) or _SAYS_READ_ONLY.search(agent.description)):
        cause = " (no `tools` means every tool)" if agent.tools is None else ""
        message = f"It reads as a read-only agent, yet it can write with {', '.join(writers)}{cause}."
        yield Diagnostic("warning", "write tools", agent.source, message)


def _window(project: Project, agent: Agent, policy: Policy) -> Iterator[Diagnostic]:
    session = project.compact_window(policy)
    own = policy.subagent_compact_window or agent.compact_window
    is_set = own or policy.compact_window or project.settings.compact_window or session != DEFAULT_WINDOW
    is_short = agent.max_turns is not None and agent.max_turns <= SHORT_JOB_TURNS
    if (own or session) == "off":
        yield Diagnostic(
            "warning", "compact window", agent.source, "Compaction is off, so a long job can overflow."
        )
    elif isinstance(session, str):
        return
    elif isinstance(own, int) and own > session:
        message = (
            f"Claude Code holds its window of {format_tokens(own)} to the session's {format_tokens(session)}."
        )
        yield client_warning(agent.source, message)
    elif not (is_set or is_short):
        message = (
            f"No autoCompactWindow: a long job carries up to the default {format_tokens(session)} tokens."
        )
        yield Diagnostic("warning", "compact window", agent.source, message)


def _as_claude_code_sees_it(project: Project, agent: Agent) -> Iterator[Diagnostic]:
    if agent.bash_rules and "Bash" in agent.usable_tools:
        yield client_warning(
            agent.source,
            f"The lab holds it to {', '.join(agent.bash_rules)}, but Claude Code is reported to give all of "
            "Bash to such an agent (seen on version 2.1.270). Add deny rules, or leave Bash out.",
        )
    stated = {diagnostic.message for diagnostic in agent.diagnostics}
    yield from (client_warning(agent.source, reason) for reason in agent.objections() if reason not in stated)
    if (
        agent.model
        and not _CLAUDE_MODEL.fullmatch(agent.model)
        and (model := project.catalog.find(agent.model))
    ):
        yield client_warning(
            agent.source, f"{agent.model!r} is neither an alias nor an id. Write {model.id}."
        )
