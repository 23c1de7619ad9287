from .sample_history import history as history
from .tasks import TASKS as TASKS
from .tasks import survey as survey
from .tasks import task as task
from .workloads import WORKLOADS as WORKLOADS
from .workloads import workload as workload
