"""Bundled tasks, workloads and a sample history. All of it is synthetic."""

from importlib import import_module
from typing import Any

_HOMES = {
    **dict.fromkeys(("task", "survey", "TASKS"), "tasks"),
    **dict.fromkeys(("workload", "WORKLOADS"), "workloads"),
    "history": "sample_history",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
