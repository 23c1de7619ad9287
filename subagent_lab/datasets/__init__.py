"""Bundled tasks, workloads and a sample history. All of it is synthetic."""

from ..lazy import on_first_use

__getattr__, __dir__, __all__ = on_first_use(__name__, __file__)
