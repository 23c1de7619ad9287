"""Agent files, profiles, skills and settings, and which model each agent really gets."""

from .agent import Agent
from .agent_file import read_agent
from .checklist import check
from .listing import disable, enable, list_agents
from .models import ModelChoice, resolve_model
from .profile import Profile
from .project import Project
from .settings import Settings
from .toolnames import TOOL_NAMES

__all__ = [
    "TOOL_NAMES",
    "Agent",
    "ModelChoice",
    "Profile",
    "Project",
    "Settings",
    "check",
    "disable",
    "enable",
    "list_agents",
    "read_agent",
    "resolve_model",
]
