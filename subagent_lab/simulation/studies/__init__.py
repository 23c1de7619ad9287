"""Ready-made questions for the simulator. Each answer has its figures and one plain sentence.

A search for a break-even starts from 24 sizes, so it can miss a narrow span. `between=(low, high)` narrows
the search. For the subagents' window or model, give `of="subagent_compact_window"` or `of="subagent_model"`.
"""

from .break_evens import (
    best_window,
    break_even,
    delegation_break_even,
    fork_break_even,
    pause_break_even,
)
from .crossing import BreakEven
from .frontiers import Frontier, frontier
from .maps import BreakEvenMap, break_even_map
from .models import ModelCosts, model_costs
from .shapes import typical_shape
from .strategies import SideBySide, side_by_side
from .windows import WindowCurve, window_curve

__all__ = [
    "BreakEven",
    "BreakEvenMap",
    "Frontier",
    "ModelCosts",
    "SideBySide",
    "WindowCurve",
    "best_window",
    "break_even",
    "break_even_map",
    "delegation_break_even",
    "fork_break_even",
    "frontier",
    "model_costs",
    "pause_break_even",
    "side_by_side",
    "typical_shape",
    "window_curve",
]
