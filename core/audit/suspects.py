"""The terms that weigh most for a model's errors, by its own relevance."""

from dataclasses import replace

from ..corpus.rows import Rows
from ..corpus.task import Task
from ..detect.blame import Errors, Suspect, blame, kinds_of_error
from ..explain.relevance import affordable
from .judging import spurious_terms
from .opening import OpenAudit

_KINDS = 4
_LEAST_SECONDS_IF_SERVED = 10


def errors_in(audit: OpenAudit, rows: Rows, task: Task | None, name: str) -> list[Errors]:
    """Return the wrong rows by kind, the commonest first."""
    model = audit.models.get(name)
    logits = model.logits(rows)
    return kinds_of_error(logits, model.head.decide(logits), task)


def suspects_in(
    audit: OpenAudit, rows: Rows, task: Task | None, name: str, most: int, seconds: float
) -> list[list[Suspect]]:
    """Return at most so many terms for each of the commonest kinds of error."""
    workspace, model = audit.workspace, audit.models.get(name)
    method = audit.models.method_of(name)
    judged = workspace.bound([*spurious_terms(audit), *(f"<set:{name}>" for name in workspace.verdicts.sets())])
    seconds = max(seconds, _LEAST_SECONDS_IF_SERVED) if model.budget else seconds
    suspects = []
    for errors in errors_in(audit, rows, task, name)[:_KINDS]:
        explained = affordable(model, errors.rows, rows.tokens.lengths, seconds, method)
        suspects.append(blame(workspace.corpus, model, rows, replace(errors, rows=explained), method, judged, most))
    return suspects
