"""One agent loop, and the delegation, compaction, retries, budget and permissions round it."""

from ..lazy import on_first_use

__getattr__, __dir__, __all__ = on_first_use(__name__, __file__)  # a Run needs the SDK, and a Task does not
