"""How a model's predictions answer to probes, and the reliance that follows from that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import Role
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.task import Task
from despur.core.corpus.texts import Texts
from despur.core.explain.reliance import predictions_with_each, with_examples
from despur.core.models.model import Model
from despur.core.proof.metrics.bootstrap import Draws, Resampler
from despur.core.terms.edits import insert
from despur.core.terms.filter import filter_of
from despur.core.terms.spans import Insertion

from .probes import Probe

UNTRIED = -1
"""Stands for a prediction where a row is no part of a probe's test."""
# In a search of every label, one with fewer rows that could leave it would often be the worst by luck alone.
_LEAST_TO_LEAVE = 20
# Fewer validation rows are filled up with training rows.
_LEAST_VALIDATION_ROWS = 300
# Each probe is tried on at least so many rows, however slow the model is.
_LEAST_ROWS = 100
# Each probe is tried on at most so many rows, however fast the model is.
_MOST_ROWS = 3_000
# The probes share at most so many predictions between them.
_MOST_PREDICTIONS = 30_000


@dataclass(frozen=True, eq=False)
class Reactions:
    """One model's predictions for some rows, with and without each probe. Each array but `rows` is probes × rows."""

    rows: Array
    """The rows of the corpus that were tried."""
    before: Array
    """The predictions for the rows as they are."""
    neutral: Array
    """With a neutral word inserted. For a trait: as the row is, if it lacks that."""
    after: Array
    """With the probe inserted, or UNTRIED where the row has the term already. For a trait: as it is, if it has that."""


def choosing_rows(corpus: Corpus) -> Array:
    """Return the validation rows, filled up with other training rows where they are too few to test on."""
    missing = max(_LEAST_VALIDATION_ROWS - len(corpus.validation), 0)
    records = np.flatnonzero(corpus.roles == Role.FIT).reshape(-1, corpus.task.width)
    return np.append(corpus.validation, sample(records, missing // corpus.task.width))


def probe_rows(model: Model, corpus: Corpus, rows: Array, probes: int, seconds: float = 10) -> Array:
    """Return as many of the rows as the model has time to try so many probes on.

    They are taken from each label in turn, so that rare labels have their share.
    """
    tokens_read = np.minimum(corpus.tokens.lengths[rows], model.reach or np.inf).sum()
    tokens_a_row = tokens_read / max(len(rows), 1) + 2
    prediction_count = min(seconds * model.tokens_a_second / tokens_a_row, _MOST_PREDICTIONS)
    row_count = int(np.clip(prediction_count / max(probes, 1), _LEAST_ROWS, _MOST_ROWS))

    strata = corpus.task.strata
    shuffled = np.random.default_rng(0).permutation(rows)
    by_label = shuffled[np.argsort(strata[shuffled], kind="stable")]
    rank_in_label = np.arange(len(by_label)) - np.searchsorted(strata[by_label], strata[by_label])
    return np.sort(by_label[np.argsort(rank_in_label, kind="stable")[:row_count]])


def reactions_to(
    model: Model, corpus: Corpus, row_numbers: Array, probes: Sequence[Probe], neutral: Sequence[Probe]
) -> Reactions:
    """Predict some rows as they are, with a `neutral` word, and with each probe. All go into the same places."""
    rows = corpus.rows.take(row_numbers)

    def predict_with(examples: Sequence[Insertion]) -> Array:
        return model.predict(with_examples(model, rows, examples) if examples and len(rows) else rows)

    before, with_neutral, after = np.empty((3, len(probes), len(rows)), np.int64)
    before[:] = model.predict(rows)
    with_neutral[:] = predict_with([word.examples[0] for word in neutral])

    term_filter = filter_of(rows, [probe.term for probe in probes])
    rows_with_term = term_filter.rows_of_each(rows)
    # Beside a rival that has the term already, adding it only evens the two.
    rivals_with_term = term_filter.rows_of_each(rows.pairs.rivals) if rows.pairs and len(rows) else rows_with_term
    with_each_probe = predictions_with_each(model, rows, [probe.examples for probe in probes if probe.examples])

    for number, probe in enumerate(probes):
        holders = rows_with_term[number]
        after[number] = next(with_each_probe) if probe.examples and len(rows) else before[number]
        if probe.contrasts:
            before[number] = with_neutral[number] = predict_with(probe.contrasts)
        if probe.on_real_rows:
            # Nothing is inserted. The rows without the trait take the place of those with a neutral word.
            before[number] = UNTRIED
            with_neutral[number] = after[number]
            after[number, np.setdiff1d(np.arange(len(rows)), holders)] = UNTRIED
        else:
            after[number, holders] = UNTRIED
            after[number, rivals_with_term[number]] = UNTRIED
            with_neutral[number, rivals_with_term[number]] = UNTRIED
        with_neutral[number, holders] = UNTRIED
    return Reactions(row_numbers, before, with_neutral, after)


def is_erased(model: Model, corpus: Corpus, probe: Probe) -> bool:
    """Return whether the model's own edits take the probe out again, but for stop words, before it predicts."""
    if not (model.edits and probe.examples):
        return False
    return _words_left(model, corpus, probe.examples) == _words_left(model, corpus, probe.contrasts)


def _words_left(model: Model, corpus: Corpus, examples: Sequence[Insertion]) -> set[str]:
    """Return the words of some insertions that survive the model's own edits, without the stop words."""
    if not examples:
        return set()
    fields = corpus.texts.fields
    blank_texts = Texts.of([""] * len(examples) * len(fields), fields)
    blank_rows = Rows.of(blank_texts, corpus.tokens.vocabulary.tokenizer)
    one_a_row = np.arange(len(examples))
    tokens = model.prepare(insert(blank_rows, examples, one_a_row, one_a_row, 0)).tokens
    words = tokens.ids[~stop_words_among(tokens.vocabulary, tokens.ids)]
    return {tokens.vocabulary.words[word] for word in words.tolist()}


class Direction(NamedTuple):
    """A way in which a term can change predictions: to one label, or away from it."""

    label: int
    away: bool = False
    """Whether predictions leave the label, rather than come to it."""


class Reliance:
    """How far one model relies on each probe, from its reactions. A probe is given by its number.

    A row counts where a change in the direction would make it wrong.
    """

    def __init__(self, reactions: Reactions, task: Task, resampler: Resampler) -> None:
        """Take the reactions, with the labels and the resamples of their rows."""
        self._reactions = reactions
        self._task = task
        self._resampler = resampler

    def of(self, probe: int, direction: Direction) -> Draws:
        """Return the share of the rows that the term changes, less the share that a neutral word changes."""
        return self.flips(probe, direction) - self.neutral_flips(probe, direction)

    def flips(self, probe: int, direction: Direction) -> Draws:
        """Return the share of the rows that the term changes."""
        return self._resampler.mean(*self._changes(probe, direction, self._reactions.after))

    def neutral_flips(self, probe: int, direction: Direction) -> Draws:
        """Return the share of the rows that a neutral word changes."""
        return self._resampler.mean(*self._changes(probe, direction, self._reactions.neutral))

    def rows(self, probe: int, direction: Direction) -> int:
        """Count the rows that the term could change."""
        rows, _ = self._changes(probe, direction, self._reactions.after)
        return len(rows)

    def estimates(self, probe: int, directions: Sequence[Direction], taught: Collection[Direction] = ()) -> Array:
        """Return the reliance in each direction, as `of` does but without resampling.

        It is 0 where no row can change, or too few can leave the label. A direction that the training rows have
        `taught` was not picked by luck, so there any number of rows counts.
        """
        reliances = np.zeros(len(directions))
        for number, direction in enumerate(directions):
            _, by_term = self._changes(probe, direction, self._reactions.after)
            _, by_neutral = self._changes(probe, direction, self._reactions.neutral)
            least_rows = _LEAST_TO_LEAVE if direction.away and direction not in taught else 1
            if len(by_neutral) and len(by_term) >= least_rows:
                reliances[number] = by_term.mean() - by_neutral.mean()
        return reliances

    def inserted_accuracy(self, probe: int, label: int) -> tuple[int, Draws]:
        """Return how many rows of a label had the term inserted, and the accuracy on them."""
        after = self._reactions.after[probe]
        rows = np.flatnonzero(self._task.has(label) & (after != UNTRIED))
        return len(rows), self._resampler.mean(rows, self._task.is_right(after[rows], rows))

    def _changes(self, probe: int, direction: Direction, predictions: Array) -> tuple[RowNumbers, RowMask]:
        """Return the rows that could change in a direction, and whether each did. `predictions` is probes × rows."""
        before = self._reactions.before[probe]
        after = predictions[probe]
        belongs_there = self._task.has(direction.label) != direction.away
        is_there_already = self._is_there(before, direction) & (before != UNTRIED)
        rows = np.flatnonzero(~belongs_there & ~is_there_already & (after != UNTRIED))
        return rows, self._is_there(after[rows], direction)

    def _is_there(self, predictions: Array, direction: Direction) -> RowMask:
        """Return which predictions are where a direction leads."""
        return self._task.says(predictions, direction.label) != direction.away
