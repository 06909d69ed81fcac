"""Starts from a complaint: rows that the model gets wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..corpus.rows import Rows
from ..corpus.task import Task
from ..corpus.texts import Texts
from ..detect.blame import Cause, blame, kinds_of_error
from ..display import counted, listed, unbound
from ..errors import InputError
from ..explain.relevance import affordable
from ..features.filter import filter_of
from ..features.word_lists import BUILT_IN
from ..fix.records import Blamed
from ..formats.options import Input
from ..services.further_files import Scoring, read_further
from ..workspace.log_lines import SPURIOUS
from .given_rows import live_model
from .judging import spurious_terms, verdicts
from .opening import OpenAudit

_SECONDS, _KINDS = 30, 4
_TRACED_ROWS, _TRACE_SECONDS, _CAUSES = 200, 1.0, 6


@dataclass(frozen=True)
class Trace:
    causes: list[Cause]
    note: str
    texts: dict[int, str]
    """Of the training rows that taught them."""
    blamed: list[Blamed] = field(default_factory=list)
    """The few that are worth a sentence."""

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
    workspace, fields = audit.workspace, audit.workspace.corpus.texts.fields
    if isinstance(what, Path):
        scoring = replace(scoring or Scoring(), are_errors=True)
        file = read_further(workspace, Input(what), scoring, needs_labels=False, model=live_model(audit))
        return trace_rows(audit, file.rows, file.task, model, top or 15)
    if len(what) % len(fields):
        raise InputError(f"Give one text for each field ({listed(fields)}).")
    return trace_rows(audit, Rows.of(Texts.of(what, fields), workspace.settings.tokenizer), None, model, top or 15)


def trace_rows(
    audit: OpenAudit, rows: Rows, task: Task | None, model: str | None, most: int, seconds: float = _SECONDS
) -> Trace:
    corpus, name = audit.workspace.corpus, audit.models.resolve(model)
    loaded, method = audit.models.get(name), audit.models.method_of(name)
    logits = loaded.logits(rows)
    kinds = kinds_of_error(logits, loaded.head.decide(logits), task)
    if not kinds:
        return Trace([], "The model gets none of these rows wrong.", {})
    judged = audit.workspace.bound(
        [*spurious_terms(audit), *(f"<set:{name}>" for name in audit.workspace.verdicts.sets())]
    )
    causes = [
        blame(
            corpus,
            loaded,
            rows,
            replace(
                errors,
                rows=affordable(
                    loaded, errors.rows, rows.tokens.lengths, max(seconds, 10 * bool(loaded.budget)), method
                ),
            ),
            method,
            judged,
            most,
        )
        for errors in kinds[:_KINDS]
    ]
    said = listed(
        f"{len(errors.rows):,} {'not ' * errors.is_missed}as {corpus.classes[errors.label]}" for errors in kinds
    )
    note = (
        f"From {counted(len(np.unique(np.concatenate([errors.rows for errors in kinds]))), 'wrong row')}, "
        f"which the model takes: {said}."
    )
    every = [
        replace(cause, candidate=replace(cause.candidate, term=unbound(cause.candidate.term)))
        for kind in causes
        for cause in kind
    ]
    texts = {
        row: " ".join(corpus.texts.take(np.array([row - 1])).cells()) for cause in every for row in cause.taught_by
    }
    # A rare kind of error would only lengthen the sentence.
    common = [
        kind for kind, errors in zip(causes[:2], kinds, strict=False) if 4 * len(errors.rows) >= len(kinds[0].rows)
    ]
    return Trace(every, note, texts, [_blamed(audit, cause, texts, rows) for kind in common for cause in _chief(kind)])


def _chief(causes: Sequence[Cause]) -> list[Cause]:
    """Those within a third of the strongest. A set stands for its members."""
    causes = [cause for cause in causes if len(cause.members) != 1 or not cause.candidate.term.startswith("<set:")]
    strong = [cause for cause in causes if 3 * cause.candidate.score >= causes[0].candidate.score]
    members = {member for cause in strong for member in cause.members}
    return [cause for cause in strong if cause.candidate.term not in members][
        : 1 if members and strong[0].members else 3
    ]


def _blamed(audit: OpenAudit, cause: Cause, texts: dict[int, str], rows: Rows) -> Blamed:
    """A word that is in a spurious set has that verdict."""
    corpus, entry, judged = audit.workspace.corpus, cause.candidate, verdicts(audit)
    covered = filter_of(rows, audit.workspace.bound(spurious_terms(audit))).covered(rows)
    is_covered = covered[filter_of(rows, [entry.term]).covered(rows)].all()
    verdict = judged[term].verdict if (term := unbound(entry.term)) in judged else SPURIOUS if is_covered else None
    usual = float(corpus.priors[corpus.classes.index(entry.label)])
    facts = cause.errors, entry.rows, entry.label_share, usual, entry.significant, cause.against, list(cause.members)
    sets = [
        f"<set:{name}>" for name, members in (audit.workspace.verdicts.sets() | BUILT_IN).items() if term in members
    ]
    return Blamed(
        term,
        entry.label,
        *facts,
        verdict,
        [texts[row] for row in cause.taught_by] * entry.significant,
        next(iter(sets), None),
    )


def cause_of(audit: OpenAudit, rows: Rows, task: Task) -> list[Blamed]:
    """Of those of the rows that the default model gets wrong."""
    if (
        not len(some := np.arange(min(len(rows), _TRACED_ROWS)))
        or not audit.models.get(audit.models.resolve(None)).reads_new_text
    ):
        return []
    audit.workspace.progress("Finding the cause", None)
    return trace_rows(audit, rows.take(some), task.take(some), None, _CAUSES, _TRACE_SECONDS).blamed
