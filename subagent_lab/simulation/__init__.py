"""Any work, replayed under any policy.

written, recorded (a Workload) -> handover, arranging (its steps under a strategy) -> replaying, kernel
(cache, compaction, time and dollars) -> simulating (a ledger), sweeping (totals), backtesting.
"""

from .advice import Advice, advise
from .assumptions import Assumptions, Range
from .backtesting import backtest
from .recorded import nothing_to_replay
from .replaying import Infeasible
from .simulating import simulate
from .sweeping import sweep
from .workload import Workload

__all__ = [
    "Advice",
    "Assumptions",
    "Infeasible",
    "Range",
    "Workload",
    "advise",
    "backtest",
    "nothing_to_replay",
    "simulate",
    "sweep",
]
