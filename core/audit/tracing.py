"""Starts from a complaint: rows that the model gets wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..corpus.rows import Rows
from ..corpus.texts import Texts
from ..detect.blame import Suspect
from ..display import counted, listed, unbound
from ..errors import InputError
from ..fix.records import Cause
from ..formats.options import Input
from ..services.further_files import Scoring, read_further
from .causes import cause_among
from .given_rows import live_model
from .opening import OpenAudit, with_new_labels
from .suspects import errors_in, suspects_in

_SECONDS, _TOP = 30, 15


@dataclass(frozen=True)
class Trace:
    causes: list[Suspect]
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


def trace(
    audit: OpenAudit,
    what: Path | Sequence[str],
    scoring: Scoring | None = None,
    model: str | None = None,
    top: int | None = None,
) -> Trace:
    """Of a file with labels, the rows that the model gets wrong. Any other rows are taken to be wrong."""
    name = audit.models.resolve(model)
    audit = with_new_labels(audit, name)
    workspace, corpus = audit.workspace, audit.workspace.corpus
    task = None
    if isinstance(what, Path):
        scoring = replace(scoring or Scoring(), are_errors=True)
        file = read_further(workspace, Input(what), scoring, needs_labels=False, model=live_model(audit))
        rows, task = file.rows, file.task
    elif len(what) % len(corpus.texts.fields):
        raise InputError(f"Give one text for each field ({listed(corpus.texts.fields)}).")
    else:
        rows = Rows.of(Texts.of(what, corpus.texts.fields), workspace.settings.tokenizer)

    kinds = errors_in(audit, rows, task, name)
    if not kinds:
        return Trace([], "The model gets none of these rows wrong.", {})
    wrong = len(np.unique(np.concatenate([errors.rows for errors in kinds])))
    answers = (f"{len(it.rows):,} {'not as' if it.is_missed else 'as'} {corpus.classes[it.label]}" for it in kinds)
    suspects = [
        replace(suspect, candidate=replace(suspect.candidate, term=unbound(suspect.candidate.term)))
        for kind in suspects_in(audit, rows, task, name, top or _TOP, _SECONDS)
        for suspect in kind
    ]
    texts = {
        row: " ".join(corpus.texts.take(np.array([row - 1])).cells())
        for suspect in suspects
        for row in suspect.taught_by
    }
    cause = cause_among(audit, rows, task, name) if audit.models.get(name).reads_new_text else None
    return Trace(
        suspects, f"From {counted(wrong, 'wrong row')}, which the model takes: {listed(answers)}.", texts, cause
    )
