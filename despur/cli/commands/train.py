"""The view of `despur train`."""

from dataclasses import replace

from despur.cli.session import Answer, Session
from despur.core.commands.train import TrainRequest, train
from despur.core.report.model_figures import model_lines


def run(session: Session, request: TrainRequest) -> Answer:
    """Train the model, and show how well it does."""
    project = session.open(request)
    model = train(project, replace(request, budget=session.options.budget))
    return Answer({"model": model}, lambda: model_lines(model, project.row_count))
