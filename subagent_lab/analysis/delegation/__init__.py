"""What did delegating save?

savings (each subtask replayed the other way) -> reasons (in words) -> delegation (the rows) -> result.
"""

from .delegation import brief_delegation, delegation, delegation_headline, most_expensive, not_delegated
from .result import Delegation

__all__ = [
    "Delegation",
    "brief_delegation",
    "delegation",
    "delegation_headline",
    "most_expensive",
    "not_delegated",
]
