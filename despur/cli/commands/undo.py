"""The view of `despur undo`."""

from despur.cli.session import Answer, Session
from despur.core.commands.undo import UndoRequest, undo
from despur.core.display import listed


def run(session: Session, request: UndoRequest) -> Answer:
    """Take back the last change, and say what it was."""
    terms = undo(session.open(request))
    line = f"Took back the last change to: {listed(terms)}." if terms else "There is nothing to undo."
    return Answer({"undone": terms}, lambda: [line])
