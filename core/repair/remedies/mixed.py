"""The remedy `mixed`: applies each term's own remedy, or else the one that suits its kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from despur.core.terms.sets import TermSet
from despur.core.terms.term import SpanTerm, Term

from .registry import ADD
from .repair import Added, RemedyInput, Repair, remedy_named
from .substitutes import names_groups


def repair(inputs: RemedyInput) -> Repair:
    """Apply each remedy of the plan to its terms, and append the user's rows if there are any."""
    terms_by_remedy: dict[str, list[str]] = {}
    for term, remedy in plan_for(inputs).items():
        terms_by_remedy.setdefault(remedy, []).append(term)
    repairs = [
        remedy_named(remedy).repair(replace(inputs, terms=tuple(terms))) for remedy, terms in terms_by_remedy.items()
    ]
    if inputs.new_rows:
        repairs.append(remedy_named(ADD).repair(inputs))
    return _combined(repairs)


def plan_for(inputs: RemedyInput) -> dict[str, str]:
    """Return the name of the remedy for each term: the one that the user named, or else a default."""
    return {
        spelling: inputs.plan.get(spelling) or _default_remedy(spelling, term, inputs)
        for spelling, term in zip(inputs.terms, inputs.term_filter.terms, strict=True)
    }


def _default_remedy(spelling: str, term: Term, inputs: RemedyInput) -> str:
    """Return the name of the remedy that suits a term."""
    # An edit would also take the term from the labels that it is genuine for.
    if spelling in inputs.labels:
        return "reweight"
    # A group's name is needed to see what is said of it, so it is not deleted.
    if isinstance(term, TermSet) and names_groups(term) and inputs.rows.pairs is None:
        return "swap"
    # A word or a footer can be taken out of a text, but a trait such as its length cannot.
    return "delete" if isinstance(term, SpanTerm) else "reweight"


def _combined(repairs: Sequence[Repair]) -> Repair:
    """Merge repairs of the same rows: multiply their weights, and join their edits. Only the last may add new rows."""
    input_edits = tuple(edit for part in repairs if part.edits_input for edit in part.edits)
    training_edits = tuple(edit for part in repairs if not part.edits_input for edit in part.edits)
    added = Added(
        cells=[cell for part in repairs for cell in part.added.cells],
        origins=[origin for part in repairs for origin in part.added.origins],
        task=repairs[-1].added.task,
    )
    return Repair(
        weights=np.prod([part.weights for part in repairs], axis=0),
        edits=input_edits,
        edits_input=bool(input_edits),
        warnings=[warning for part in repairs for warning in part.warnings],
        added=added,
        later_edits=training_edits,
    )
