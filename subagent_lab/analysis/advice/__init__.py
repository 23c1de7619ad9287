"""What to change, from a replay of work that really happened.

The steps are: `coverage` (which work, by client), `configuration` and `present` (what is in force already),
`candidates` (what could differ), `edits` (how the client is told), `ranking` and `levers` (what is worth it),
and then `text`, `message` and `result`.
"""

from .advise import advise
from .result import Advice

__all__ = ["Advice", "advise"]
