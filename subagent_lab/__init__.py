"""What does delegating to a subagent cost, and what would be cheaper?

Public names load their modules on first use, so that `import subagent_lab` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULES = {"datasets": "datasets", "plot": "views.plot"}
_NAMES = {
    "agents": "Agent Profile Project read_agent list_agents enable disable check resolve_model",
    "catalog": "Catalog Usage",
    "emulator": "Emulator Reply Call Faults Speed",
    "errors": "LabError LabWarning Interrupted",
    "experiments": "Experiment Comparison compare",
    "launch": "run start arun workflow",
    "ledger": "Ledger",
    "policy": "Policy",
    "runtime": "Run Task Subtask",
    "simulation": "Workload Assumptions simulate sweep backtest advise",
    "transcripts": "load archive",
    "views.explorer": "explore",
    "views.panels": "agents_panel live_panel",
    "views.report": "report",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

__all__ = sorted([*_MODULES, *_HOMES])

if TYPE_CHECKING:
    pass


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{_MODULES[name]}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
