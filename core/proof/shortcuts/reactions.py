"""How a model's predictions answer to probes, and the reliance that follows from that."""

from collections.abc import Sequence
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
_LEAST_TO_LEAVE = 20
_LEAST_VALIDATION_ROWS = 300
_LEAST_ROWS, _MOST_ROWS, _ROWS_IN_ALL = 100, 3_000, 30_000


@dataclass(frozen=True, eq=False)
class Reactions:
    """Predicted labels. Each array but `rows` is probes × rows."""

    rows: Array
    """Of the corpus."""
    before: Array
    neutral: Array
    """With a neutral word inserted."""
    after: Array
    """With the probe inserted, or UNTRIED where the row has the term already. For a trait: as it is, if it has that."""


def choosing_rows(corpus: Corpus) -> Array:
    """The validation rows, filled up with other training rows where they are too few to test on."""
    missing = max(_LEAST_VALIDATION_ROWS - len(corpus.validation), 0)
    records = np.flatnonzero(corpus.roles == Role.FIT).reshape(-1, corpus.task.width)
    return np.append(corpus.validation, sample(records, missing // corpus.task.width))


def probe_rows(model: Model, corpus: Corpus, among: Array, probes: int, seconds: float = 10) -> Array:
    """As many of the rows as the model has time for, each label in turn, so that rare labels have their share."""
    cost = np.minimum(corpus.tokens.lengths[among], model.reach or np.inf).sum() / max(len(among), 1) + 2
    tries = min(seconds * model.tokens_a_second / cost, _ROWS_IN_ALL)
    shuffled = np.random.default_rng(0).permutation(among)
    by_label = shuffled[np.argsort(corpus.task.strata[shuffled], kind="stable")]
    turns = np.arange(len(by_label)) - np.searchsorted(corpus.task.strata[by_label], corpus.task.strata[by_label])
    size = int(np.clip(tries / max(probes, 1), _LEAST_ROWS, _MOST_ROWS))
    return np.sort(by_label[np.argsort(turns, kind="stable")[:size]])


def react(model: Model, corpus: Corpus, among: Array, probes: Sequence[Probe], neutral: Sequence[Probe]) -> Reactions:
    """Every probe goes into the same places of the same rows."""
    rows = corpus.rows.take(among)

    def predict(examples: Sequence[Insertion]) -> Array:
        return model.predict(with_examples(model, rows, examples) if examples and len(rows) else rows)

    before, usual, after = np.empty((3, len(probes), len(rows)), np.int64)
    before[:], usual[:] = predict(()), predict([own.examples[0] for own in neutral])
    holders = filter_of(rows, [probe.term for probe in probes]).rows_of_each(rows)
    # Beside a rival that has the term already, adding it only evens the two.
    evened = (
        filter_of(rows, [probe.term for probe in probes]).rows_of_each(rows.pairs.rivals)
        if rows.pairs and len(rows)
        else holders
    )
    inserted = predictions_with_each(model, rows, [probe.examples for probe in probes if probe.examples])
    for at, probe in enumerate(probes):
        after[at] = next(inserted) if probe.examples and len(rows) else before[at]
        if probe.contrasts:
            before[at] = usual[at] = predict(probe.contrasts)
        if probe.on_real_rows:
            before[at], usual[at] = UNTRIED, after[at]
            after[at, np.setdiff1d(np.arange(len(rows)), holders[at])] = UNTRIED
        else:
            after[at, holders[at]] = after[at, evened[at]] = usual[at, evened[at]] = UNTRIED
        usual[at, holders[at]] = UNTRIED
    return Reactions(among, before, usual, after)


def is_erased(model: Model, corpus: Corpus, probe: Probe) -> bool:
    """Whether the model's own edits take the probe out again, but for stop words, before it predicts."""
    return bool(model.edits and probe.examples) and _left(model, corpus, probe.examples) == _left(
        model, corpus, probe.contrasts
    )


def _left(model: Model, corpus: Corpus, examples: Sequence[Insertion]) -> set[str]:
    if not examples:
        return set()
    fields, each = corpus.texts.fields, np.arange(len(examples))
    blank = Rows.of(Texts.of([""] * len(examples) * len(fields), fields), corpus.tokens.vocabulary.tokenizer)
    tokens = model.prepare(insert(blank, examples, each, each, 0)).tokens
    words = tokens.ids[~stop_words_among(tokens.vocabulary, tokens.ids)]
    return {tokens.vocabulary.words[word] for word in words.tolist()}


class Direction(NamedTuple):
    label: int
    away: bool = False
    """Whether predictions leave the label, rather than come to it."""


class Reliance:
    """Of one model, from its reactions. A row counts where a change in that direction would make it wrong."""

    def __init__(self, reactions: Reactions, task: Task, resampler: Resampler) -> None:
        self._reactions, self._task, self._resampler = reactions, task, resampler

    def of(self, probe: int, direction: Direction) -> Draws:
        """The share of those rows that the term changes, less the share that a neutral word changes."""
        return self.flips(probe, direction) - self.neutral_flips(probe, direction)

    def flips(self, probe: int, direction: Direction) -> Draws:
        return self._resampler.mean(*self._changed(probe, direction, self._reactions.after))

    def neutral_flips(self, probe: int, direction: Direction) -> Draws:
        return self._resampler.mean(*self._changed(probe, direction, self._reactions.neutral))

    def rows(self, probe: int, direction: Direction) -> int:
        return len(self._changed(probe, direction, self._reactions.after)[0])

    def estimates(self, probe: int, directions: Sequence[Direction]) -> Array:
        """As `of`, without resampling. It is 0 where no row can change, or too few can leave the label."""
        found = np.zeros(len(directions))
        for at, direction in enumerate(directions):
            turned, usual = (
                self._changed(probe, direction, said)[1] for said in (self._reactions.after, self._reactions.neutral)
            )
            if len(usual) and len(turned) >= (_LEAST_TO_LEAVE if direction.away else 1):
                found[at] = turned.mean() - usual.mean()
        return found

    def inserted_accuracy(self, probe: int, label: int) -> tuple[int, Draws]:
        """The rows of a label with the term inserted: how many there are, and the accuracy on them."""
        after = self._reactions.after[probe]
        rows = np.flatnonzero(self._task.has(label) & (after != UNTRIED))
        return len(rows), self._resampler.mean(rows, self._task.is_right(after[rows], rows))

    def _changed(self, probe: int, direction: Direction, said: Array) -> tuple[RowNumbers, RowMask]:
        """The rows that could change, and whether each did."""
        (label, away), task, before = direction, self._task, self._reactions.before[probe]
        is_there = (task.has(label) ^ away) | ((task.says(before, label) ^ away) & (before != UNTRIED))
        rows = np.flatnonzero(~is_there & (said[probe] != UNTRIED))
        return rows, task.says(said[probe, rows], label) ^ away
