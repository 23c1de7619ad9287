"""Tasks run under several policies, with repeats, intervals, one budget and a store."""

from ..lazy import on_first_use

# Reading a store needs no SDK, which takes seconds to import.
__getattr__, __dir__, __all__ = on_first_use(__name__, __file__)
