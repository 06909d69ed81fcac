"""A set of labelled rows on which models are compared, with its slices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, best_first
from despur.core.corpus.labels import Categories
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Task
from despur.core.terms.filter import filter_of

from .bootstrap import Draws, Resampler, deviations_for, difference, mean_value
from .figures import Figures, ScoredAnswers
from .records import BY_TERM, Weakness

LEAST_GROUP = 20
"""A smaller group is shown, but never counts as the worst."""
MOST_SLICES = 50
_NEAR_CHANCE = 0.6


@dataclass(frozen=True)
class RowSlice:
    """The rows that share a term, or a value of a column."""

    name: str
    by: str
    rows: Array


def column_parts(columns: Mapping[str, Categories], rows: Array) -> list[RowSlice]:
    """The largest first."""
    return [
        RowSlice(column.names[value] or "(empty)", name, rows[codes == value])
        for name, column in columns.items()
        for codes in [column.codes[rows]]
        for value in best_first(np.bincount(codes))[: min(len(np.unique(codes)), MOST_SLICES)].tolist()
    ]


def term_parts(given: Rows, terms: Sequence[str], rows: Array) -> list[RowSlice]:
    holders = zip(terms, filter_of(given, terms).rows_of_each(given), strict=True)
    return [RowSlice(term, BY_TERM, np.intersect1d(own, rows)) for term, own in holders]


@dataclass(frozen=True, eq=False)
class ScoredSet:
    name: str
    task: Task
    positive: int
    resampler: Resampler
    rows: Array
    """Those that are scored."""

    @classmethod
    def of(cls, name: str, task: Task, positive: int, groups: Array, rows: Array) -> Self:
        return cls(name, task, positive, Resampler(groups), rows)

    def scored(self, chances: Array, reference: Array | None = None) -> ScoredAnswers:
        """`reference` is the probabilities of the model whose recall is to be equalled, if that is another."""
        other = None if reference is None or reference is chances else self.scored(reference)
        return ScoredAnswers(self.task, chances, self.positive, self.resampler, self.rows, other)

    def weakness(self, seeds: Sequence[Figures]) -> Weakness | None:
        """None for a model that has shown some skill, and for rows of one label, where none can be shown."""
        counts, auc = self.task.sizes(self.rows), mean_value([seed["auc"] for seed in seeds])
        if auc is None:
            return None
        commonest = self.resampler.mean(
            self.rows, self.task.is_right(np.full(len(self.rows), self.task.saying(int(counts.argmax()))), self.rows)
        )
        near_chance = auc < _NEAR_CHANCE or not beats(seeds, "auc", Draws.exactly(0.5))
        like_commonest = not beats(seeds, "accuracy", commonest)
        if not (near_chance or like_commonest):
            return None
        accuracy, name = mean_value([seed["accuracy"] for seed in seeds]), self.task.names[int(counts.argmax())]
        return Weakness(self.name, near_chance, like_commonest, auc, accuracy or 0.0, name, commonest.value or 0.0)


def beats(seeds: Sequence[Figures], metric: str, level: Draws) -> bool:
    found = difference([seed[metric] for seed in seeds], [level] * len(seeds), deviations_for(1))
    return found is not None and found.interval[0] > 0
