"""The terms that weigh most for a model's errors, by its own relevance."""

from dataclasses import replace

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Task
from despur.core.explain.relevance import affordable_rows
from despur.core.find.blame import BlamedTerm, ErrorGroup, blame, kinds_of_error
from despur.core.workspace.project import Project

# Only this many kinds of error are explained, the commonest.
_MOST_KINDS = 4
# A model with a budget of calls is given at least this long, whatever the caller asks.
_LEAST_SECONDS_IF_SERVED = 10


def errors_in(project: Project, rows: Rows, task: Task | None, model_id: str) -> list[ErrorGroup]:
    """Return the wrong rows by kind, the commonest first."""
    model = project.models.get(model_id)
    logits = model.logits(rows)
    return kinds_of_error(logits, model.head.decide(logits), task)


def suspects_in(
    project: Project, rows: Rows, task: Task | None, model_id: str, most: int, seconds: float
) -> list[list[BlamedTerm]]:
    """Return up to `most` terms for each of the commonest kinds of error, in about `seconds` a kind."""
    workspace = project.workspace
    model = project.models.get(model_id)
    method = project.models.method_of(model_id)
    user_sets = [f"<set:{name}>" for name in workspace.verdicts.sets()]
    user_terms = workspace.bound([*project.spurious_terms(), *user_sets])
    if model.budget:
        seconds = max(seconds, _LEAST_SECONDS_IF_SERVED)
    suspects = []
    for errors in errors_in(project, rows, task, model_id)[:_MOST_KINDS]:
        explained = replace(errors, rows=affordable_rows(model, errors.rows, rows.tokens.lengths, seconds, method))
        suspects.append(blame(workspace.corpus, model, rows, explained, method, user_terms, most))
    return suspects
