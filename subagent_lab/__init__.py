"""What does delegating to a subagent cost, and what would be cheaper?

Public names load their modules on first use, so that `import subagent_lab` is instant.
"""

from .lazy import on_first_use

__version__ = "0.1.0"

__getattr__, __all__ = on_first_use(
    __name__,
    {
        "agents": "Agent Profile Project read_agent list_agents enable disable check resolve_model",
        "catalog": "Catalog Usage",
        "datasets": "",
        "emulator": "Emulator Reply Call Faults Speed",
        "errors": "LabError LabWarning NoHistoryError Interrupted",
        "experiments": "Experiment Comparison compare",
        "launch": "run start arun workflow",
        "ledger": "Ledger",
        "policy": "Policy",
        "runtime": "Run Task Subtask",
        "simulation": "Workload Assumptions Range Infeasible Advice simulate sweep backtest advise",
        "simulation.studies": "",
        "transcripts": "load archive",
        "views.explorer": "explore",
        "views.panels": "agents_panel live_panel",
        "views.plot": "",
        "views.report": "report",
    },
)


def __dir__() -> list[str]:
    return __all__
