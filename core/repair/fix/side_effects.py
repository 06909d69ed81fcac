"""What a fix costs the rows that have the words of its cause, and rightly have the label that those stood for."""

import numpy as np

from despur.core.proof.evidence import EvalSet, Run
from despur.core.proof.round import LabelRecall, Status
from despur.core.terms.filter import filter_of

from .records import Blamed, Fix

# On fewer rows than this, a fall of recall is mostly luck.
_LEAST_ROWS = 20


def loss_with_the_cause(fix: Fix, held_out: EvalSet, live: Run, fixed: Run) -> LabelRecall | None:
    """Return the recall of the blamed label on the rows with the blamed terms, if it falls by over the tolerance.

    A model that stops flagging "women" also misses more abuse of women, which the recall of all rows may hide.
    """
    blamed = [cause for cause in fix.cause if cause.label == fix.cause[0].label and not cause.against]
    if not blamed or held_out.task.width > 1 or blamed[0].label not in held_out.task.names:
        return None
    label = held_out.task.names.index(blamed[0].label)
    terms = [term for cause in blamed for term in _terms_of(cause)]
    rows = np.flatnonzero(filter_of(held_out.rows, terms).holds(held_out.rows) & held_out.task.has(label))
    if len(rows) < _LEAST_ROWS:
        return None

    before = float(held_out.task.says(live[held_out].decisions, label)[rows].mean())
    after = float(held_out.task.says(fixed[held_out].decisions, label)[rows].mean())
    if before - after <= fix.goal.tolerance:
        return None
    return LabelRecall(blamed[0].label, len(rows), held_out.name, before, after, Status.FAILED)


def _terms_of(cause: Blamed) -> list[str]:
    """Return the blamed members of a set, or else the term itself."""
    return cause.members if cause.term.startswith("<set:") else [cause.term]
