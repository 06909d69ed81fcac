"""What a detector is asked, and what it answers."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np

from despur.core.arrays import RowNumbers, mean_of
from despur.core.corpus.corpus import Corpus
from despur.core.errors import Message

DEFAULT_SIGMA = 3.0
"""How many standard deviations from the mean make a word's score an outlier."""
DEFAULT_DEPTH = 1_000
"""How many candidates a ranking has, unless more are asked for."""


@dataclass(frozen=True)
class Query:
    """The name of a detector, and its options."""

    method: str
    sigma: float = DEFAULT_SIGMA
    cell: tuple[int, int] | None = None
    """A cell of the confusion matrix: the true and the predicted label."""
    depth: int = DEFAULT_DEPTH
    """How many candidates to rank, at least."""


class ListedFor(StrEnum):
    """What a candidate is listed for."""

    DATA = "data"
    RELIANCE = "reliance"
    """Inserting it changes the model's predictions."""
    ERRORS = "errors"
    """The model is often wrong on its rows."""
    COMPLAINTS = "complaints"
    """It is a cause of the user's complaints."""
    TRIAL = "trial"
    """It took a repaired term's place in the last trial."""


@dataclass(slots=True)
class Candidate:
    """A term that may be a shortcut for a label: one line of a ranking."""

    term: str
    label: str
    score: float
    rows: int
    """Training rows that hold the term."""
    significant: bool
    also: list[str] = field(default_factory=list)
    """The terms that were folded into it, or the members of a set that lean most."""
    label_share: float | None = None
    """Of its training rows, the share with the label."""
    distinct: int | None = None
    """Its training rows, with near-duplicates counted once."""
    new: bool = False
    """Whether it took a filtered term's place in the last trial."""
    why: str = ""
    """Why it is listed, in a few words."""
    listed_for: ListedFor = ListedFor.DATA

    @classmethod
    def of(cls, corpus: Corpus, term: str, holders: RowNumbers, label: int | None = None) -> Self:
        """Make an unscored candidate of any term, from the corpus's rows that hold it.

        Without a `label`, it takes the one that its training rows lean to most.
        """
        rows = corpus.in_training(holders)
        if label is None:
            label = corpus.leaning(rows)
        return cls(
            term=term,
            label=corpus.classes[label],
            score=0.0,
            rows=len(rows),
            significant=False,
            label_share=mean_of(corpus.task.has(label, rows)),
            distinct=len(np.unique(corpus.groups[rows])),
        )

    def to_json(self) -> dict[str, Any]:
        """Return every field by its name."""
        return {name: getattr(self, name) for name in self.__slots__}


@dataclass
class Ranking:
    """A detector's candidates, the best first."""

    method: str
    candidates: list[Candidate]
    note: Message | None = None
    """What the user should know of it, such as why it is empty."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Read what `to_json` gave."""
        return cls(stored["method"], [Candidate(**candidate) for candidate in stored["candidates"]], stored["note"])

    def to_json(self) -> dict[str, Any]:
        """Return the ranking as plain data."""
        candidates = [candidate.to_json() for candidate in self.candidates]
        return {"method": self.method, "candidates": candidates, "note": self.note}
