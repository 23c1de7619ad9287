"""The frames that a run, a history and a simulation all end in."""

from .columns import FRAMES, MAIN, PARTS, THREAD, TOKENS
from .days import time_zone
from .grouping import VIEWS
from .ledger import Ledger, hash_path
from .misses import CAUSES

__all__ = [
    "CAUSES",
    "FRAMES",
    "MAIN",
    "PARTS",
    "THREAD",
    "TOKENS",
    "VIEWS",
    "Ledger",
    "hash_path",
    "time_zone",
]
