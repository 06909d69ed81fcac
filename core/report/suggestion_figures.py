"""Suggestions and concepts as tables."""

from collections.abc import Sequence

from despur.core.display import listed, percent, shortened
from despur.core.find.suggest.belief import Suggestion
from despur.core.find.suggest.concepts import Concept

from .figures import Cell, Sheet


def suggestion_sheet(suggestions: Sequence[Suggestion], title: str = "Most worth judging") -> Sheet:
    """Return a table of terms, each with how likely it is to be spurious and why."""
    rows = [
        [
            Cell(shortened(suggestion.term, 34), "strong"),
            shortened(suggestion.label, 16),
            f"{suggestion.rows:,}",
            Cell(percent(suggestion.spurious, 0), "bad" if suggestion.spurious >= 0.5 else "faint"),
            suggestion.reason,
        ]
        for suggestion in suggestions
    ]
    return Sheet(title, ["Term", "Label", ">Rows", ">Spurious", "Why"], rows, "A suggestion is no verdict.")


def concept_sheet(concepts: Sequence[Concept]) -> Sheet:
    """Return a table of the proposed sets and their members."""
    rows = [
        [Cell(f"<set:{concept.name}>", "strong"), shortened(concept.label, 16), listed(concept.terms, 10)]
        for concept in concepts
    ]
    return Sheet("Concepts", ["Set", "Label", "Members"], rows, "Marking a set judges all its members.")
