"""The frames that a run, a history and a simulation all end in."""

from .columns import FRAMES, MAIN, THREAD
from .ledger import Ledger, hash_path

__all__ = ["FRAMES", "MAIN", "THREAD", "Ledger", "hash_path"]
