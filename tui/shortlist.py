"""Which candidates the list shows, and in what order."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from despur.core.find.candidates import Candidate
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.find.suggest.belief import PLAINLY_GENUINE, Suggestion

SUSPECTS_FIRST = "suspects"
# The sort key of each order. Those without a key keep the order of `Shortlist.unfiltered`.
ORDERS: dict[str, Callable[[Candidate], Any] | None] = {
    SUSPECTS_FIRST: None,
    "rank": None,
    "rows": lambda candidate: -candidate.rows,
    "share of the label": lambda candidate: -(candidate.label_share or 0),
    "label": lambda candidate: candidate.label,
    "term": lambda candidate: candidate.term,
}

# A term that took a shortcut's place in the last trial goes before the suspects, if it is ranked among this many.
_TOP_RANKS_FOR_NEW_TERMS = 9


@dataclass
class Shortlist:
    """The candidates of the Candidates screen, with the user's choices of ranking, filters and order."""

    method: str = DEFAULT_METHOD
    sigma: float | None = None
    cell: str | None = None
    """The cell of the confusion matrix that relevance is pooled in, as TRUE:PREDICTED."""
    label: str | None = None
    search: str = ""
    order: str = SUSPECTS_FIRST
    hides_judged: bool = False
    shows_plainly_genuine: bool = False
    ranked: Sequence[Candidate] = ()
    """The ranking that `method` gives."""
    added: list[Candidate] = field(default_factory=list)
    """Terms that the user typed or asked for. They lead the list."""
    suggestions: dict[str, Suggestion] = field(default_factory=dict)
    """What `despur suggest` makes of each term, the one most worth judging first."""
    suspects: dict[str, Candidate] = field(default_factory=dict)
    """The terms of `suggestions`, with their figures."""

    @property
    def is_suggested(self) -> bool:
        """Whether the suggestions decide the order."""
        return (
            bool(self.suggestions and self.suspects) and self.order == SUSPECTS_FIRST and self.method == DEFAULT_METHOD
        )

    def plainly_genuine(self, judged: Container[str]) -> list[str]:
        """Return the unjudged terms that the suggestions find very unlikely to be spurious."""
        if not self.is_suggested:
            return []
        return [
            suggestion.term
            for suggestion in self.suggestions.values()
            if suggestion.spurious < PLAINLY_GENUINE and suggestion.term not in judged
        ]

    def unfiltered(self) -> list[Candidate]:
        """Return the leading candidates, and then the rest of the ranking. A suspect set stands for its members."""
        leading = self._leading()
        covered = set(leading)
        for term, candidate in leading.items():
            if term in self.suspects and term.startswith("<set:"):
                covered.update(candidate.also)
        rest = [candidate for candidate in self.ranked if candidate.term not in covered]
        return [*leading.values(), *rest]

    def visible(self, judged: Container[str]) -> list[Candidate]:
        """Return the candidates that pass the filters, in the chosen order."""
        candidates = self.unfiltered()
        if self.label is not None:
            candidates = [candidate for candidate in candidates if candidate.label == self.label]

        query = self.search.strip().casefold()
        if query:
            candidates = _search(candidates, query)
        elif not self.shows_plainly_genuine:
            folded = set(self.plainly_genuine(judged)) - {candidate.term for candidate in self.added}
            if folded:
                candidates = [candidate for candidate in candidates if candidate.term not in folded]

        if self.hides_judged:
            candidates = [candidate for candidate in candidates if candidate.term not in judged]
        sort_key = ORDERS[self.order]
        return candidates if sort_key is None else sorted(candidates, key=sort_key)

    def describe(self) -> str:
        """Return the ranking and the filters in force, for the status line."""
        parts = ["suspects first" if self.is_suggested else f"{self.method} ranking"]
        if self.sigma is not None:
            parts.append(f"{self.sigma:g}σ")
        if self.cell:
            parts.append(f"cell {self.cell}")
        if self.label:
            parts.append(f"label {self.label}")
        if self.search:
            parts.append(f"/{self.search}")
        if self.order not in ("rank", SUSPECTS_FIRST):
            parts.append(f"by {self.order}")
        if self.hides_judged:
            parts.append("judged hidden")
        return " · ".join(parts)

    def _leading(self) -> dict[str, Candidate]:
        """Return what goes before the ranking, by term: the added candidates, the new ones, and the suspects.

        A candidate is new if it took the place of a filtered term in the last trial.
        """
        added = {candidate.term: candidate for candidate in self.added}
        if not self.is_suggested:
            return added
        new = [candidate for candidate in self.ranked[:_TOP_RANKS_FOR_NEW_TERMS] if candidate.new]
        suspects = [self.suspects[term] for term in self.suggestions if term in self.suspects]
        return added | {candidate.term: candidate for candidate in (*new, *suspects) if candidate.term not in added}


def _search(candidates: Sequence[Candidate], query: str) -> list[Candidate]:
    """Return the candidates that hold the query: an exact match, then those in the term, then in a folded term."""
    hits = [
        candidate
        for candidate in candidates
        if query in candidate.term.casefold() or query in "\n".join(candidate.also).casefold()
    ]
    return sorted(hits, key=lambda candidate: (candidate.term != query, query not in candidate.term))
