"""One agent loop, and the delegation, compaction, retries, budget and permissions round it."""

from .job import Job
from .options import Options
from .run import Run
from .session import Session
from .task import Subtask, Task

__all__ = ["Job", "Options", "Run", "Session", "Subtask", "Task"]
