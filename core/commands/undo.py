"""`despur undo`: takes back the last change to the verdicts."""

from dataclasses import dataclass
from typing import ClassVar

from despur.core.workspace.project import Project

from .request import Request


@dataclass(frozen=True, kw_only=True)
class UndoRequest(Request):
    """Take back the last change to the verdicts."""

    COMMAND: ClassVar[str] = "undo"


def undo(project: Project) -> list[str]:
    """Take back the last change to the verdicts, and return its terms."""
    return project.workspace.verdicts.undo()
