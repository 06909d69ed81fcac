"""The parts of an open workspace. Each is imported when it is first used, so that a quick command stays quick."""

from functools import cached_property
from typing import TYPE_CHECKING

from .history import History
from .models import Models
from .workspace import Workspace

if TYPE_CHECKING:
    from .filters import Filter
    from .scans import Scans
    from .trials import Trials
    from .validation import Validation
    from .viewer import Viewer


class Services:
    def __init__(self, workspace: Workspace, history: History, models: Models) -> None:
        self.workspace, self.history, self.models = workspace, history, models

    @cached_property
    def filter(self) -> "Filter":
        from .filters import Filter

        return Filter(self.workspace)

    @cached_property
    def scans(self) -> "Scans":
        from .scans import Scans

        return Scans(self.workspace, self.models, self.history)

    @cached_property
    def trials(self) -> "Trials":
        from .trials import Trials

        return Trials(self.workspace, self.models, self.history)

    @cached_property
    def viewer(self) -> "Viewer":
        from .viewer import Viewer

        return Viewer(self.workspace, self.models)

    @cached_property
    def validation(self) -> "Validation":
        from .validation import Validation

        return Validation(self.workspace, self.models)
