"""The terms that weigh most for a model's errors, by its own relevance."""

from dataclasses import replace

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Task
from despur.core.explain.relevance import affordable
from despur.core.find.blame import BlamedTerm, Errors, blame, kinds_of_error
from despur.core.workspace.project import Project

_KINDS = 4
_LEAST_SECONDS_IF_SERVED = 10


def errors_in(project: Project, rows: Rows, task: Task | None, name: str) -> list[Errors]:
    """Return the wrong rows by kind, the commonest first."""
    model = project.models.get(name)
    logits = model.logits(rows)
    return kinds_of_error(logits, model.head.decide(logits), task)


def suspects_in(
    project: Project, rows: Rows, task: Task | None, name: str, most: int, seconds: float
) -> list[list[BlamedTerm]]:
    """Return at most so many terms for each of the commonest kinds of error."""
    workspace, model = project.workspace, project.models.get(name)
    method = project.models.method_of(name)
    judged = workspace.bound([*project.spurious_terms(), *(f"<set:{name}>" for name in workspace.verdicts.sets())])
    seconds = max(seconds, _LEAST_SECONDS_IF_SERVED) if model.budget else seconds
    suspects = []
    for errors in errors_in(project, rows, task, name)[:_KINDS]:
        explained = affordable(model, errors.rows, rows.tokens.lengths, seconds, method)
        suspects.append(blame(workspace.corpus, model, rows, replace(errors, rows=explained), method, judged, most))
    return suspects
