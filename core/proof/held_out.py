"""Picks the rows of the corpus that are evidence of each label's recall."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from despur.core.arrays import RowNumbers, sample
from despur.core.corpus.corpus import Corpus
from despur.core.terms.edits import insert
from despur.core.terms.filter import filter_of

from .evidence import EvalSet, Kind
from .recalls import ENOUGH_ROWS
from .shortcuts.probes import Probe

HELD_OUT_ROWS = "held-out rows"
SCATTERED_ROWS = "held-out rows with the terms spread evenly"
# A random sample is filled up until each label has this many rows, as far as a total allows.
_ROWS_A_LABEL, _MOST_ROWS = 300, 6_000
# A term goes in among so many first tokens, which every model reads.
_FIRST_TOKENS = 40


def corpus_rows(corpus: Corpus, rows: RowNumbers, name: str, kind: Kind) -> EvalSet:
    """Return some rows of the corpus as a set."""
    return EvalSet.of(name, kind, corpus.task.take(rows), _groups(corpus, rows), corpus.rows.take(rows))


def sample_of_records(corpus: Corpus, among: RowNumbers, most: int) -> RowNumbers:
    """Return at most so many of the rows, as whole records."""
    return sample(among.reshape(-1, corpus.task.width), most // corpus.task.width).ravel()


def with_every_label(corpus: Corpus, sampled: RowNumbers, test: RowNumbers, validation: RowNumbers) -> RowNumbers:
    """Fill a sample of the test rows up with more of the rare labels.

    A label that the test rows have too few of also gets its validation rows, from which no candidate learns.
    """
    task, parts = corpus.task, [sampled]
    if task.width > 1:
        return sampled if len(sampled) >= ENOUGH_ROWS * task.width else np.union1d(sampled, validation)
    wanted = min(_ROWS_A_LABEL, max(_MOST_ROWS // len(task.classes), ENOUGH_ROWS))
    for label in range(len(task.classes)):
        with_label = test[task.has(label, test)]
        missing = max(wanted - int(task.has(label, sampled).sum()), 0)
        parts.append(sample(np.setdiff1d(with_label, sampled), missing))
        if len(with_label) < ENOUGH_ROWS:
            parts.append(sample(validation[task.has(label, validation)], wanted))
    return np.unique(np.concatenate(parts))


def free_rows(corpus: Corpus, among: RowNumbers, terms: Sequence[str]) -> RowNumbers:
    """Return the whole records that have no term which can be edited. Those with one share the shortcut."""
    rows, task = corpus.rows.take(among), corpus.task.take(among)
    holds = np.zeros(len(among), bool)
    holds[filter_of(rows, terms).spans(rows).rows] = True
    return among[~(holds | holds[task.partners(np.arange(len(among)))])]


def with_terms_scattered(corpus: Corpus, among: RowNumbers, probes: Sequence[Probe]) -> EvalSet:
    """Return rows without a spurious term as a set, with the terms put into as many of every label as the corpus has.

    The verdicts say that the terms tell nothing of the label, and in these rows that is so. On the corpus's own rows
    the end of a shortcut would count as a loss, of just the rows that were right only by it. A term that leans to no
    label is spread evenly as it is.
    """
    insertable = [probe for probe in probes if probe.examples and probe.leans]
    free = free_rows(corpus, among, [probe.term for probe in insertable])
    rows = corpus_rows(corpus, free, SCATTERED_ROWS, Kind.HELD_OUT)
    if not insertable or not len(free):
        return replace(rows, name=HELD_OUT_ROWS)
    training = corpus.rows.take(corpus.train)
    holders = filter_of(training, [probe.term for probe in insertable]).rows_of_each(training)
    counts = np.array([max(len(with_term), 1) for with_term in holders])
    share = len(np.unique(np.concatenate(holders))) / len(training)

    rng = np.random.default_rng(0)
    targets = np.flatnonzero(rng.random(len(free)) < share)
    examples = [example for probe in insertable for example in probe.examples]
    chances = np.concatenate(
        [
            np.full(len(probe.examples), count / len(probe.examples))
            for probe, count in zip(insertable, counts, strict=True)
        ]
    )
    choices = rng.choice(len(examples), len(targets), p=chances / chances.sum())
    scattered = insert(rows.rows, examples, targets, choices, 0, _FIRST_TOKENS)
    return EvalSet.of(rows.name, rows.kind, rows.task, rows.groups, scattered)


def _groups(corpus: Corpus, rows: RowNumbers) -> RowNumbers:
    """Both answers of a pair are in the group of the first."""
    return np.repeat(corpus.groups[rows][:: corpus.task.width], corpus.task.width)
