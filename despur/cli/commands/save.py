"""The view of `despur save`."""

from despur.cli.session import Answer, Session
from despur.core.commands.save import SaveRequest, save


def run(session: Session, request: SaveRequest) -> Answer:
    """Save the model, and say which it was."""
    model_id = save(session.open(request), request)
    return Answer.of_receipt({"model": model_id, "path": str(request.folder)}, f"Saved {model_id} in {request.folder}.")
