"""The compiled replay loop behind `simulate`, `sweep` and `backtest`. Importing it imports numba."""

from .loop import replay

__all__ = ["replay"]
