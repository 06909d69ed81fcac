"""Suggestions and concepts as tables."""

from collections.abc import Sequence

from ..display import listed, percent, shortened
from ..suggest.belief import Suggestion
from ..suggest.concepts import Concept
from .figures import Cell, Sheet


def suggestion_sheet(suggestions: Sequence[Suggestion], title: str = "Most worth judging") -> Sheet:
    rows = [
        [
            Cell(shortened(own.term, 34), "strong"),
            shortened(own.label, 16),
            f"{own.rows:,}",
            Cell(percent(own.spurious, 0), "bad" if own.spurious >= 0.5 else "faint"),
            own.reason,
        ]
        for own in suggestions
    ]
    return Sheet(title, ["Term", "Label", ">Rows", ">Spurious", "Why"], rows, "A suggestion is no verdict.")


def concept_sheet(concepts: Sequence[Concept]) -> Sheet:
    rows = [[Cell(f"<set:{own.name}>", "strong"), shortened(own.label, 16), listed(own.terms, 10)] for own in concepts]
    return Sheet("Concepts", ["Set", "Label", "Members"], rows, "Marking a set judges all its members.")
