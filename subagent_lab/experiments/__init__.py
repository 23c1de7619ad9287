"""Tasks run under several policies, with repeats, intervals, one budget and a store."""

from .comparison import Comparison
from .experiment import Experiment, compare
from .file import is_experiment_file
from .store import is_store

__all__ = ["Comparison", "Experiment", "compare", "is_experiment_file", "is_store"]
