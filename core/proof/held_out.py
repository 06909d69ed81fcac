"""Picks the rows of the corpus that are evidence of each label's recall."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from despur.core.arrays import RowNumbers, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.terms.edits import insert
from despur.core.terms.filter import filter_of

from .evidence import EvalSet, Kind
from .recalls import ENOUGH_ROWS
from .shortcuts.probes import Probe

HELD_OUT_ROWS = "held-out rows"
SCATTERED_ROWS = "held-out rows with the terms spread evenly"
# A random sample is filled up until each label has this many rows.
_ROWS_A_LABEL = 300
# With many labels, each gets only its share of this total.
_MOST_ROWS = 6_000
# A term goes in among so many first tokens, which every model reads.
_FIRST_TOKENS = 40


def corpus_rows(corpus: Corpus, rows: RowNumbers, name: str, kind: Kind) -> EvalSet:
    """Return some rows of the corpus as a set."""
    # Both answers of a pair are in the group of the first.
    width = corpus.task.width
    groups = np.repeat(corpus.groups[rows][::width], width)
    return EvalSet.of(name, kind, corpus.task.take(rows), groups, corpus.rows.take(rows))


def sample_of_records(corpus: Corpus, rows: RowNumbers, most: int) -> RowNumbers:
    """Return at most so many of the rows, as whole records."""
    records = rows.reshape(-1, corpus.task.width)
    return sample(records, most // corpus.task.width).ravel()


def with_every_label(corpus: Corpus, sampled: RowNumbers, test: RowNumbers, validation: RowNumbers) -> RowNumbers:
    """Fill a sample of the test rows up with more of the rare labels.

    A label that the test rows have too few of also gets its validation rows, from which no candidate learns.
    """
    task = corpus.task
    if task.width > 1:
        has_enough_pairs = len(sampled) >= ENOUGH_ROWS * task.width
        return sampled if has_enough_pairs else np.union1d(sampled, validation)

    wanted = min(_ROWS_A_LABEL, max(_MOST_ROWS // len(task.classes), ENOUGH_ROWS))
    parts = [sampled]
    for label in range(len(task.classes)):
        with_label = test[task.has(label, test)]
        missing = max(wanted - int(task.has(label, sampled).sum()), 0)
        parts.append(sample(np.setdiff1d(with_label, sampled), missing))
        if len(with_label) < ENOUGH_ROWS:
            parts.append(sample(validation[task.has(label, validation)], wanted))
    return np.unique(np.concatenate(parts))


def free_rows(corpus: Corpus, rows: RowNumbers, terms: Sequence[str]) -> RowNumbers:
    """Return the whole records that have no term which can be edited. Those with one share the shortcut."""
    texts = corpus.rows.take(rows)
    has_term = np.zeros(len(rows), bool)
    has_term[filter_of(texts, terms).spans(texts).rows] = True
    partners = corpus.task.take(rows).partners(np.arange(len(rows)))
    return rows[~(has_term | has_term[partners])]


def with_terms_scattered(corpus: Corpus, rows: RowNumbers, probes: Sequence[Probe]) -> EvalSet:
    """Return rows without a spurious term as a set, with the terms put into as many of every label as the corpus has.

    The verdicts say that the terms tell nothing of the label, and in these rows that is so. On the corpus's own rows
    the end of a shortcut would count as a loss, of just the rows that were right only by it. A term that leans to no
    label is spread evenly as it is.
    """
    insertable = [probe for probe in probes if probe.examples and probe.leans]
    free = free_rows(corpus, rows, [probe.term for probe in insertable])
    held_out = corpus_rows(corpus, free, SCATTERED_ROWS, Kind.HELD_OUT)
    if not insertable or not len(free):
        return replace(held_out, name=HELD_OUT_ROWS)
    scattered = _scatter(corpus, held_out.rows, insertable)
    return EvalSet.of(held_out.name, held_out.kind, held_out.task, held_out.groups, scattered)


def _scatter(corpus: Corpus, rows: Rows, probes: Sequence[Probe]) -> Rows:
    """Insert the probes into random rows, each about as often as the training rows have its term."""
    training = corpus.rows.take(corpus.train)
    rows_by_term = filter_of(training, [probe.term for probe in probes]).rows_of_each(training)
    share_with_a_term = len(np.unique(np.concatenate(rows_by_term))) / len(training)

    examples = [example for probe in probes for example in probe.examples]
    weights_by_term = [
        np.full(len(probe.examples), max(len(term_rows), 1) / len(probe.examples))
        for probe, term_rows in zip(probes, rows_by_term, strict=True)
    ]
    weights = np.concatenate(weights_by_term)

    rng = np.random.default_rng(0)
    targets = np.flatnonzero(rng.random(len(rows)) < share_with_a_term)
    choices = rng.choice(len(examples), len(targets), p=weights / weights.sum())
    return insert(rows, examples, targets, choices, 0, _FIRST_TOKENS)
