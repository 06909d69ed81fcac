"""What a detector is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from despur.core.arrays import RowNumbers, mean_of
from despur.core.corpus.corpus import Corpus
from despur.core.errors import Message

DEFAULT_SIGMA = 3.0
DEPTH = 1_000


@dataclass(frozen=True)
class Query:
    method: str
    sigma: float = DEFAULT_SIGMA
    cell: tuple[int, int] | None = None
    """The true and the predicted label."""
    depth: int = DEPTH
    """How many candidates to rank, at least."""


@dataclass(slots=True)
class Candidate:
    term: str
    label: str
    score: float
    rows: int
    """Training rows that hold the term."""
    significant: bool
    also: list[str] = field(default_factory=list)
    label_share: float | None = None
    """Of those rows, the share with the label."""
    distinct: int | None = None
    """Those rows, with near-duplicates counted once."""
    new: bool = False
    """Whether it took a filtered term's place in the last trial."""
    why: str = ""
    """It is listed, in a few words."""

    @classmethod
    def of(cls, corpus: Corpus, term: str, holders: RowNumbers, label: int | None = None) -> Self:
        """Any term, without a score."""
        rows = corpus.in_training(holders)
        label, distinct = corpus.leaning(rows) if label is None else label, len(np.unique(corpus.groups[rows]))
        return cls(
            term, corpus.classes[label], 0.0, len(rows), False, [], mean_of(corpus.task.has(label, rows)), distinct
        )

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}


@dataclass
class Ranking:
    method: str
    candidates: list[Candidate]
    note: Message | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["method"], [Candidate(**candidate) for candidate in stored["candidates"]], stored["note"])

    def to_json(self) -> dict[str, Any]:
        return {"method": self.method, "candidates": [entry.to_json() for entry in self.candidates], "note": self.note}
