"""Plots of a ledger, a run, a comparison or a mapping from labels to any of them.

Each takes `ax=None` and returns the Axes. It computes a plain object first, whose `draw` does the rest.
"""

from .contexts import context
from .spending import cost, misses, roles, tools
from .timelines import timeline
from .volumes import daily, tokens

__all__ = ["context", "cost", "daily", "misses", "roles", "timeline", "tokens", "tools"]
