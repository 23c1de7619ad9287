from .comparison import Comparison as Comparison
from .experiment import Experiment as Experiment
from .experiment import compare as compare
from .file import is_experiment_file as is_experiment_file
from .store import is_store as is_store
