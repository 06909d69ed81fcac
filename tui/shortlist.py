"""Which candidates the list shows, and in what order."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from despur.core.find.candidates import Candidate
from despur.core.find.registry import DEFAULT
from despur.core.find.suggest.belief import PLAINLY_GENUINE, Suggestion

SUSPECTS = "suspects"
ORDERS: dict[str, Callable[["Candidate"], Any] | None] = {
    SUSPECTS: None,
    "rank": None,
    "rows": lambda entry: -entry.rows,
    "share of the label": lambda entry: -(entry.label_share or 0),
    "label": lambda entry: entry.label,
    "term": lambda entry: entry.term,
}


@dataclass
class Shortlist:
    method: str = "default"
    sigma: float | None = None
    cell: str | None = None
    label: str | None = None
    search: str = ""
    order: str = SUSPECTS
    hide_judged: bool = False
    ranked: "Sequence[Candidate]" = ()
    added: "list[Candidate]" = field(default_factory=list)
    suggestions: "dict[str, Suggestion]" = field(default_factory=dict)
    """Best first."""
    suspects: "dict[str, Candidate]" = field(default_factory=dict)
    """The same terms, with their figures."""
    unfolded: bool = False

    @property
    def is_suggested(self) -> bool:
        return bool(self.suggestions and self.suspects) and (self.order, self.method) == (
            SUSPECTS,
            DEFAULT,
        )

    def plainly_genuine(self, judged: Container[str]) -> list[str]:
        found = self.suggestions.values() if self.is_suggested else ()
        return [own.term for own in found if own.spurious < PLAINLY_GENUINE and own.term not in judged]

    def everything(self) -> "list[Candidate]":
        first = {entry.term: entry for entry in self.added}
        if self.is_suggested:
            suspects = [self.suspects[term] for term in self.suggestions if term in self.suspects]
            first |= {
                own.term: own
                for own in (*(own for own in self.ranked[:9] if own.new), *suspects)
                if own.term not in first
            }
        members = {
            term
            for own in first.values()
            if own.term in self.suspects and own.term.startswith("<set:")
            for term in own.also
        }
        return [
            *first.values(),
            *(entry for entry in self.ranked if entry.term not in first and entry.term not in members),
        ]

    def visible(self, judged: Container[str]) -> "list[Candidate]":
        shown, wanted = self.everything(), self.search.strip().casefold()
        if self.label is not None:
            shown = [entry for entry in shown if entry.label == self.label]
        if wanted:
            shown = [
                entry
                for entry in shown
                if wanted in entry.term.casefold() or wanted in "\n".join(entry.also).casefold()
            ]
            shown.sort(key=lambda entry: (entry.term != wanted, wanted not in entry.term))
        elif not self.unfolded and (folded := set(self.plainly_genuine(judged)) - {own.term for own in self.added}):
            shown = [entry for entry in shown if entry.term not in folded]
        if self.hide_judged:
            shown = [entry for entry in shown if entry.term not in judged]
        return shown if (key := ORDERS[self.order]) is None else sorted(shown, key=key)

    def describe(self) -> str:
        parts = [
            "suspects first" if self.is_suggested else f"{self.method} ranking",
            self.sigma is not None and f"{self.sigma:g}σ",
            self.cell and f"cell {self.cell}",
            self.label and f"label {self.label}",
            self.search and f"/{self.search}",
            self.order not in ("rank", SUSPECTS) and f"by {self.order}",
            self.hide_judged and "judged hidden",
        ]
        return " · ".join(str(part) for part in parts if part)
