"""One agent loop, and the delegation, compaction, retries, budget and permissions round it."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from .run import Run as Run
    from .task import Subtask as Subtask
    from .task import Task as Task
else:  # a Run needs the SDK, which takes a second to import, and a Task does not
    __getattr__, __all__ = on_first_use(__name__, {"run": "Run", "task": "Subtask Task"})
