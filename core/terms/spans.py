"""Where terms occur among the tokens of some rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from despur.core.arrays import Array, Positions, RowNumbers, TokenMask, TokenValues, offsets_of, ranges
from despur.core.corpus.tokens import Tokens


@dataclass(frozen=True)
class Spans:
    """Occurrences in order of their starts. Each runs from a token's position to before another's."""

    tokens: Tokens
    starts: Positions
    stops: Positions

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: Array) -> Self:
        """Return some of the occurrences, by their numbers or by a mask."""
        return replace(self, starts=self.starts[chosen], stops=self.stops[chosen])

    @property
    def occurrence_rows(self) -> RowNumbers:
        """The row of each occurrence."""
        return self.tokens.rows_of(self.starts)

    @property
    def rows(self) -> RowNumbers:
        """The rows that have an occurrence, each once and in order."""
        rows = self.occurrence_rows
        return rows[np.diff(rows, prepend=-1) > 0]

    @property
    def positions(self) -> Positions:
        """The positions of the tokens of each occurrence, end to end."""
        return ranges(self.starts, self.stops - self.starts)

    @property
    def covered(self) -> TokenMask:
        """Whether each token is part of an occurrence."""
        marks = np.zeros(len(self.tokens.ids), bool)
        marks[self.positions] = True
        return marks

    def sums(self, values: TokenValues) -> Array:
        """Return the sum of the values over the tokens of each occurrence."""
        lengths = self.stops - self.starts
        return np.add.reduceat(values[self.positions], offsets_of(lengths)[:-1]) if len(self) else values[:0]


@dataclass(frozen=True)
class Insertion:
    """Text that is an occurrence of a term, to be inserted in a row."""

    text: str
    field: int | None = None
    place: float | None = None
    """0 is the start of a text and 1 its end. None is anywhere."""
