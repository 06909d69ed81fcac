"""Applies each term's own remedy. One that has none gets that which suits its kind."""

from dataclasses import replace

import numpy as np

from despur.core.terms.sets import TermSet
from despur.core.terms.term import SpanTerm, Term

from .registry import ADD
from .repair import Added, RemedyInput, Repair, remedy_named
from .substitutes import names_groups


def plan_for(given: RemedyInput) -> dict[str, str]:
    pairs = zip(given.terms, given.features.features, strict=True)
    return {
        term: given.plan.get(term) or ("reweight" if term in given.labels else _by_kind(feature, given))
        for term, feature in pairs
    }


def _by_kind(feature: Term, given: RemedyInput) -> str:
    """A group's name is needed to see what is said of it. A footer is needed for nothing, and a length cannot go."""
    if isinstance(feature, TermSet) and names_groups(feature) and given.rows.pairs is None:
        return "swap"
    return "delete" if isinstance(feature, SpanTerm) else "reweight"


def repair(given: RemedyInput) -> Repair:
    plan, parts = plan_for(given), []
    for name in dict.fromkeys(plan.values()):
        parts.append(
            remedy_named(name).repair(replace(given, terms=tuple(term for term in plan if plan[term] == name)))
        )
    parts += [remedy_named(ADD).repair(given)] if given.new_rows else []
    return Repair(
        np.prod([part.weights for part in parts], axis=0),
        edits := tuple(edit for part in parts if part.edits_input for edit in part.edits),
        bool(edits),
        [warning for part in parts for warning in part.warnings],
        Added(
            [cell for part in parts for cell in part.added.cells],
            [origin for part in parts for origin in part.added.origins],
            parts[-1].added.task,
        ),
        tuple(edit for part in parts if not part.edits_input for edit in part.edits),
    )
