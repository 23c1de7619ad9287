"""Did a change pay?

`setups` reads what each session ran with, `dates` finds when that changed, and `changes` tests what is new.
`earlier` works out what the later sessions would have run with, and `saving` replays them that way. `checks`
tests whether the work itself stayed the same, and `result` puts it all in words.
"""

from .before_after import before_after
from .result import BeforeAfter

__all__ = ["BeforeAfter", "before_after"]
