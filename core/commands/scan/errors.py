"""Starts from a complaint: rows that the model gets wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.display import counted, listed, unbound
from despur.core.errors import InputError
from despur.core.files.options import Input, ReadOptions
from despur.core.find.blame import BlamedTerm
from despur.core.repair.fix.records import Cause
from despur.core.workspace.given_rows import live_model
from despur.core.workspace.project import Project
from despur.core.workspace.rows.further_files import ScoringOptions, read_further

from .causes import cause_among
from .command import ScanRequest
from .suspects import errors_in, suspects_in

_SECONDS, _TOP = 30, 15


@dataclass(frozen=True)
class Trace:
    causes: list[BlamedTerm]
    note: str
    texts: dict[int, str]
    """Of the training rows that taught them."""
    cause: Cause | None = None
    """What of it holds up when the rows are edited."""

    def to_json(self) -> dict[str, Any]:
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


def trace(project: Project, request: ScanRequest) -> Trace:
    """Of a file with labels, the rows that the model gets wrong. Any other rows are taken to be wrong."""
    name = project.models.resolve(request.model)
    project = project.with_new_labels(name)
    workspace = project.workspace
    corpus = workspace.corpus
    task = None
    if request.errors:
        scoring = ScoringOptions(ReadOptions(request.text, request.label, label_map=request.label_map), are_errors=True)
        file = read_further(workspace, Input(request.errors), scoring, needs_labels=False, model=live_model(project))
        rows, task = file.rows, file.task
    elif len(request.error) % len(corpus.texts.fields):
        raise InputError(f"Give one text for each field ({listed(corpus.texts.fields)}).")
    else:
        rows = Rows.of(Texts.of(request.error, corpus.texts.fields), workspace.settings.tokenizer)

    kinds = errors_in(project, rows, task, name)
    if not kinds:
        return Trace([], "The model gets none of these rows wrong.", {})
    wrong = len(np.unique(np.concatenate([errors.rows for errors in kinds])))
    answers = (f"{len(it.rows):,} {'not as' if it.is_missed else 'as'} {corpus.classes[it.label]}" for it in kinds)
    suspects = [
        replace(suspect, candidate=replace(suspect.candidate, term=unbound(suspect.candidate.term)))
        for kind in suspects_in(project, rows, task, name, request.top or _TOP, _SECONDS)
        for suspect in kind
    ]
    texts = {
        row: " ".join(corpus.texts.take(np.array([row - 1])).cells())
        for suspect in suspects
        for row in suspect.taught_by
    }
    cause = cause_among(project, rows, task, name) if project.models.get(name).reads_new_text else None
    return Trace(
        suspects, f"From {counted(wrong, 'wrong row')}, which the model takes: {listed(answers)}.", texts, cause
    )
