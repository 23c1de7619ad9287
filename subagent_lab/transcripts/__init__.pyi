from .archiving import Archived as Archived
from .archiving import archive as archive
from .loading import load as load
