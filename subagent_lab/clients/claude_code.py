"""Claude Code, as observed on version 2.1.358."""

from ..policy import DEFAULT_WINDOW, WINDOWS
from .profile import GENERAL, ClientProfile, ToolNames
from .settings import ClientSettings

SMALLEST_WINDOW = 100_000

SUBAGENT_MODEL = "CLAUDE_CODE_SUBAGENT_MODEL"
FORCE = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"
WORKFLOW_MODEL = "CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL"

TOOLS = ToolNames(
    read_file=("Read",),
    read_only=("Read", "Grep", "Glob", "LS", "WebFetch", "WebSearch", "NotebookRead"),
    editing=("Edit", "MultiEdit", "Write"),
)

_PUBLIC_NAMES = (
    "general-purpose Explore Plan claude statusline-setup claude-code-guide compact Warmup workflow-subagent "
    "Agent AgentControl AskUserQuestion Bash BashOutput Edit EnterPlanMode ExitPlanMode Glob Grep KillShell "
    "LS MultiEdit NotebookEdit Read SendMessage Skill Task TaskCreate TaskGet TaskList TaskOutput TaskStop "
    "TaskUpdate TodoWrite ToolSearch WebFetch WebSearch Workflow Write"
)
_IS_DEFAULT = "this is the default already, and the line saves nothing more."
_NOT_FORCED = {"env": {"FORCE_PROMPT_CACHING_5M": "0"}}

SETTINGS = ClientSettings(
    version="2.1.358",
    user_folder="~/.claude/",
    project_folder=".claude/",
    file="settings.json",
    entries={
        "model": lambda model: {"model": model},
        "subagent_model": lambda model: {"env": {SUBAGENT_MODEL: model, FORCE: "1"}},
        # Not the key autoCompactWindow, which loses to the value that /autocompact saves for a model.
        "compact_window": lambda window: {"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(window)}},
        "cache_ttl": lambda ttl: {"env": {"CLAUDE_CODE_PROMPT_CACHE_TTL": ttl}},
        "subagent_cache_ttl": lambda ttl: {"env": {"CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL": ttl}},
        "effort": lambda level: {"env": {"CLAUDE_CODE_EFFORT_LEVEL": level}},
    },
    seen_working=frozenset(
        {
            "model",
            "subagent_model",
            "compact_window",
            "subagent_compact_window",
            "cache_ttl",
            "subagent_cache_ttl",
        }
    ),
    caveats={
        ("compact_window", None): "The line also overrides /autocompact.",
        ("cache_ttl", "5m"): f"With an API key {_IS_DEFAULT}",
        ("cache_ttl", "1h"): f"On a subscription {_IS_DEFAULT}",
    },
    defaults={"compact_window": DEFAULT_WINDOW, "subagent_cache_ttl": "5m"},
    picks_newest_model=True,
    forces_subagent_model=True,
    folder_variable="CLAUDE_CONFIG_DIR",
    local_file="settings.local.json",
    user_only=frozenset({WORKFLOW_MODEL, "DISABLE_COMPACT"}),
    read_by_lab=True,
    overrides={
        "model": lambda model: {"env": {"ANTHROPIC_MODEL": model}},
        "compact_window": lambda _: {
            "autoCompactEnabled": True,
            "env": {"DISABLE_AUTO_COMPACT": "0", "DISABLE_COMPACT": "0"},
        },
        "cache_ttl": lambda ttl: _NOT_FORCED if ttl == "1h" else {},
        "subagent_cache_ttl": lambda ttl: _NOT_FORCED if ttl == "1h" else {},
    },
    agent_keys={"subagent_model": "model", "subagent_compact_window": "autoCompactWindow"},
    agent_cache_key=("experimental", "cacheTtl"),
    workflow_model=lambda model: {"env": {WORKFLOW_MODEL: model}},
    general_model=lambda model: {"env": {SUBAGENT_MODEL: model}},
    ignore_general_model=frozenset({"explore", "plan"}),
    instructions_file="CLAUDE.md",
    project_instructions_file=".claude/rules/delegation.md",  # a new CLAUDE.md would switch AGENTS.md off
    how_to_fork='start a fork (subagent_type "fork")',
    context_command="/context",
    runner="claude-code",
)

PROFILE = ClientProfile(
    "claude-code",
    "Claude Code",
    tools=TOOLS,
    public_names=frozenset(_PUBLIC_NAMES.split()),
    uncached=3,
    siblings_share=False,
    fork_sees_reply=False,
    fork_rules=330,
    report_frame=80,
    concurrency=64,
    nesting_limit=3,
    built_in_roles=frozenset(
        {GENERAL, "explore", "plan", "fork", "claude", "claude-code-guide", "statusline-setup"}
    ),
    unnamed_roles=frozenset({"", "unknown", "compact", "warmup", "workflow-subagent"}),
    default_window=DEFAULT_WINDOW,
    windows=tuple(window for window in WINDOWS if window >= SMALLEST_WINDOW),
    fixed_reserve=True,
    caps_subagent_window=True,
    unlogged_agent_windows=True,
    uses_default_context=True,
    instruction=1_400,
    summary_call_writes=False,
    summarises_aside=True,
    settings=SETTINGS,
)
