"""A set of labelled rows on which models are compared, with its slices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, argsort_descending
from despur.core.corpus.labels import Categories
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Task
from despur.core.terms.filter import filter_of

from .bootstrap import Draws, Resampler, difference, mean_value, z_for_comparisons
from .figures import Figures, ScoredAnswers
from .records import BY_TERM, Weakness

LEAST_GROUP = 20
"""A smaller group is shown, but never counts as the worst."""
MOST_SLICES = 50
"""At most so many values of one column, or so many terms, get a slice each."""
# A model with a lower AUC is called near chance, however many rows show it.
_NEAR_CHANCE_AUC = 0.6


@dataclass(frozen=True)
class RowSlice:
    """The rows that share a term, or a value of a column."""

    name: str
    by: str
    """The name of the column, or BY_TERM."""
    rows: Array


def column_parts(columns: Mapping[str, Categories], rows: Array) -> list[RowSlice]:
    """Slice some rows by the values of each column. A column's largest slice comes first."""
    slices = []
    for name, column in columns.items():
        codes = column.codes[rows]
        slice_count = min(len(np.unique(codes)), MOST_SLICES)
        for code in argsort_descending(np.bincount(codes))[:slice_count].tolist():
            slices.append(RowSlice(column.names[code] or "(empty)", name, rows[codes == code]))
    return slices


def term_parts(all_rows: Rows, terms: Sequence[str], rows: Array) -> list[RowSlice]:
    """Return a slice for each term: those of `rows` that have it. They are numbered as in `all_rows`."""
    rows_by_term = filter_of(all_rows, terms).rows_of_each(all_rows)
    return [
        RowSlice(term, BY_TERM, np.intersect1d(term_rows, rows))
        for term, term_rows in zip(terms, rows_by_term, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class ScoredSet:
    """The labels of some rows, and the resamples that every model's figures on them share."""

    name: str
    task: Task
    positive: int
    """The label that recall and false alarms are of."""
    resampler: Resampler
    rows: Array
    """The rows of the task that are scored."""

    @classmethod
    def of(cls, name: str, task: Task, positive: int, groups: Array, rows: Array) -> Self:
        """Make a set with resamples of its own, over the groups of near-duplicates."""
        return cls(name, task, positive, Resampler(groups), rows)

    def scored(self, probabilities: Array, reference: Array | None = None) -> ScoredAnswers:
        """Return one model's answers, ready to give figures.

        `reference` is the probabilities of the model whose recall is to be equalled, if that is another.
        """
        scored_reference = None
        if reference is not None and reference is not probabilities:
            scored_reference = self.scored(reference)
        return ScoredAnswers(self.task, probabilities, self.positive, self.resampler, self.rows, scored_reference)

    def weakness(self, seeds: Sequence[Figures]) -> Weakness | None:
        """Return how a model fails to show skill on these rows, from its figures under each seed.

        It is None for a model that has shown some, and for rows of one label, where none can be shown.
        """
        auc = mean_value([seed["auc"] for seed in seeds])
        if auc is None:
            return None
        commonest_label = int(self.task.sizes(self.rows).argmax())
        always_commonest = np.full(len(self.rows), self.task.saying(commonest_label))
        commonest_accuracy = self.resampler.mean(self.rows, self.task.is_right(always_commonest, self.rows))

        near_chance = auc < _NEAR_CHANCE_AUC or not beats(seeds, "auc", Draws.exactly(0.5))
        like_commonest = not beats(seeds, "accuracy", commonest_accuracy)
        if not (near_chance or like_commonest):
            return None
        return Weakness(
            rows=self.name,
            near_chance=near_chance,
            like_commonest=like_commonest,
            auc=auc,
            accuracy=mean_value([seed["accuracy"] for seed in seeds]) or 0.0,
            commonest=self.task.names[commonest_label],
            commonest_share=commonest_accuracy.value or 0.0,
        )


def beats(seeds: Sequence[Figures], metric: str, level: Draws) -> bool:
    """Return whether a model's metric is above a level by more than its 95% interval."""
    excess = difference([seed[metric] for seed in seeds], [level] * len(seeds), z_for_comparisons(1))
    return excess is not None and excess.interval[0] > 0
