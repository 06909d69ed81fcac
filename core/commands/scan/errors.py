"""`despur scan` for complaints: ranks the terms that drive a model's errors on some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Task
from despur.core.corpus.texts import Texts
from despur.core.display import counted, listed, unbound
from despur.core.errors import InputError
from despur.core.files.options import Input, ReadOptions
from despur.core.find.blame import BlamedTerm, ErrorGroup
from despur.core.repair.fix.records import Cause
from despur.core.workspace.given_rows import live_model
from despur.core.workspace.project import Project
from despur.core.workspace.rows.further_files import ScoringOptions, read_further

from .causes import cause_among
from .command import ScanRequest
from .neighbours import text_of
from .suspects import errors_in, suspects_in

# The time for explaining the rows of each kind of error.
_SECONDS = 30
# The terms that are listed for each kind of error, by default.
_DEFAULT_TOP = 15


@dataclass(frozen=True)
class Trace:
    """The terms that weigh most for some errors, with the training rows that taught them."""

    causes: list[BlamedTerm]
    note: str
    texts: dict[int, str]
    """The text of each of those training rows, by its number from 1."""
    cause: Cause | None = None
    """What of it holds up when the rows are edited."""

    def to_json(self) -> dict[str, Any]:
        """Return the terms as the candidates of a ranking, each with its errors and the rows that taught it."""
        candidates = [
            cause.candidate.to_json()
            | {
                "errors": cause.errors,
                "fixed": cause.fixed,
                "against": cause.against,
                "members": list(cause.members),
                "taught_by": [{"row": row, "text": self.texts[row]} for row in cause.taught_by],
            }
            for cause in self.causes
        ]
        return {"method": "errors", "candidates": candidates, "note": self.note}


def trace_errors(project: Project, request: ScanRequest) -> Trace:
    """Find the terms behind the errors of a request. Rows without labels are all taken to be wrong."""
    model_id = project.models.resolve(request.model)
    project = project.with_new_labels(model_id)
    corpus = project.workspace.corpus
    rows, task = _rows_of(project, request)
    kinds = errors_in(project, rows, task, model_id)
    if not kinds:
        return Trace([], "The model gets none of these rows wrong.", {})

    suspects_by_kind = suspects_in(project, rows, task, model_id, request.top or _DEFAULT_TOP, _SECONDS)
    suspects = [_as_the_user_spells_it(suspect) for of_kind in suspects_by_kind for suspect in of_kind]
    texts = {row: text_of(corpus.rows, row - 1) for suspect in suspects for row in suspect.taught_by}
    cause = cause_among(project, rows, task, model_id) if project.models.get(model_id).reads_new_text else None
    return Trace(suspects, _note_on(kinds, corpus.classes), texts, cause)


def _rows_of(project: Project, request: ScanRequest) -> tuple[Rows, Task | None]:
    """Return the rows of the request's file or its sentences, and their labels if they have any."""
    workspace = project.workspace
    if request.errors:
        scoring = ScoringOptions(ReadOptions(request.text, request.label, label_map=request.label_map), are_errors=True)
        file = read_further(workspace, Input(request.errors), scoring, needs_labels=False, model=live_model(project))
        return file.rows, file.task
    fields = workspace.corpus.texts.fields
    if len(request.error) % len(fields):
        raise InputError(f"Give one text for each field ({listed(fields)}).")
    return Rows.of(Texts.of(request.error, fields), workspace.settings.tokenizer), None


def _as_the_user_spells_it(suspect: BlamedTerm) -> BlamedTerm:
    return replace(suspect, candidate=replace(suspect.candidate, term=unbound(suspect.candidate.term)))


def _note_on(kinds: Sequence[ErrorGroup], labels: Sequence[str]) -> str:
    """Say how many rows are wrong, and what the model takes them for."""
    wrong_count = len(np.unique(np.concatenate([errors.rows for errors in kinds])))
    clauses = []
    for errors in kinds:
        relation = "not as" if errors.is_missed else "as"
        clauses.append(f"{len(errors.rows):,} {relation} {labels[errors.label]}")
    return f"From {counted(wrong_count, 'wrong row')}, which the model takes: {listed(clauses)}."
