"""Plots of a ledger, a run, a comparison or a mapping from labels to any of them.

Each takes `ax=None` and returns the Axes. It computes a plain object first, whose `draw` does the rest.

For a comparison with several runs an arm, bars show the mean of a run, with each task weighing the same.
`context` and `timeline` count time from the start of each session, and cut any pause of all its agents to ten
minutes. `context` dots a wait of over 10 seconds, or of over a minute in a log.

For the numbers behind a plot, see these modules of `subagent_lab.views.plot`: `spending` has `cost_bars`,
`role_bars`, `tool_bars` and `miss_bars`; `volumes` has `day_columns` and `token_columns`; `contexts` has
`context_lines`; and `timelines` has `timeline_spans`.
"""

from .comparisons import differences, success
from .contexts import context
from .curves import frontier, window
from .flames import flame
from .spending import cost, misses, roles, tools
from .timelines import timeline
from .volumes import daily, tokens
from .whatifs import models, strategies
from .winners import break_even

__all__ = [
    "break_even",
    "context",
    "cost",
    "daily",
    "differences",
    "flame",
    "frontier",
    "misses",
    "models",
    "roles",
    "strategies",
    "success",
    "timeline",
    "tokens",
    "tools",
    "window",
]
