"""Bundled tasks, workloads and a sample history. All of it is synthetic."""

from ..lazy import on_first_use

__getattr__, __all__ = on_first_use(
    __name__, {"tasks": "task survey TASKS", "workloads": "workload WORKLOADS", "sample_history": "history"}
)


def __dir__() -> list[str]:
    return __all__
