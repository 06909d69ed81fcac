"""The parts of an open workspace, wired together."""

from .filters import Filter
from .history import History
from .models import Models
from .scans import Scans
from .trials import Trials
from .validation import Validation
from .viewer import Viewer
from .workspace import Workspace


class Services:
    def __init__(self, workspace: Workspace, history: History, models: Models) -> None:
        self.workspace, self.history, self.models = workspace, history, models
        self.filter = Filter(workspace)
        self.scans = Scans(workspace, models, history)
        self.trials = Trials(workspace, models, history)
        self.viewer = Viewer(workspace, models)
        self.validation = Validation(workspace, models)
