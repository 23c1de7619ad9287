from .run import Run as Run
from .task import Subtask as Subtask
from .task import Task as Task
