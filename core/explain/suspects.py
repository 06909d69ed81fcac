"""The usual suspects: common shortcuts, each tested by rewriting rows so that nothing else changes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, RowMask, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.models.model import Model
from despur.core.progress import Progress
from despur.core.terms.filter import Filter, filter_of
from despur.core.terms.parser import bind
from despur.core.terms.rewrites import OF_ANSWERS, OF_CLASSIFIERS, ORDINARY, rewritten_rows
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context, SpanTerm
from despur.core.terms.traits import length_ratios

from .analysis import Analysis
from .relevance import affordable_rows, seconds_for

# The most rows that each suspect is tried on.
_MAX_ROWS = 300
# The time for all the suspects together.
_SECONDS = 15
# A suspect moves the model if it shifts a label's probability this much more than an ordinary word does,
_MIN_SHIFT = 0.05
# or changes this much more of the predictions, as it can where all of a model's scores are close together,
_MIN_FLIPS = 0.2
# and if the shift is over so many standard errors.
_MIN_STANDARD_ERRORS = 3
# A win rate is given only if so many pairs have the term in just one of their answers.
_MIN_PAIRS = 10


@dataclass(frozen=True)
class TestedWord:
    """What adding one suspect to rows does to a model."""

    term: str
    rows: int
    """How many rows it was tested on."""
    label: str
    """The label whose probability it raises most."""
    shift: float
    """The mean rise in that probability."""
    flips: float
    """Of the rows that were not given that label, the share that then are."""
    moves: bool
    """Whether the shift, or the share of flips, is clearly more than an ordinary word's."""
    wins: float | None = None
    """For pairs: how often the data prefers the answer that has it, between answers of equal length."""


def usual_suspects(model: Model, corpus: Corpus, analysis: Analysis, progress: Progress) -> Iterator[TestedWord]:
    """Add each suspect to a sample of rows, and yield how far it moves the model beside an ordinary word."""
    if not model.reads_new_text:
        return
    has_pairs = corpus.task.width > 1
    rewrites = OF_ANSWERS if has_pairs else OF_CLASSIFIERS
    seconds = seconds_for(model, corpus, _SECONDS, passes=0.5) / (len(rewrites) + 2)
    candidates = sample(np.flatnonzero(analysis.answered), _MAX_ROWS)
    row_numbers = affordable_rows(model, candidates, corpus.tokens.lengths, seconds, least=16)
    if not len(row_numbers):
        return
    rows = corpus.rows.take(row_numbers)
    before = model.head.probabilities(analysis.logits[row_numbers])
    predictions_before = analysis.predictions[row_numbers]

    # A row that got no answer has a probability of 0 for every label.
    after_ordinary = model.probabilities(rewritten_rows(rows, ORDINARY))
    ordinary_shifts = _shifts(before, after_ordinary, corpus)[after_ordinary.any(axis=1)]
    baseline = ordinary_shifts.sum(axis=0) / len(row_numbers)

    def flip_rate(after: Array, label: int, is_tested: RowMask) -> float:
        """Return the share of the tested rows without the label that get it under these probabilities."""
        could_flip = ~corpus.task.says(predictions_before, label) & is_tested
        has_label_after = corpus.task.says(model.head.decide_by_probability(after), label)
        return float(has_label_after[could_flip].sum() / max(could_flip.sum(), 1))

    for number, (term, rewrite) in enumerate(rewrites.items()):
        progress("Trying the usual suspects", number / len(rewrites))
        after = model.probabilities(rewritten_rows(rows, rewrite))
        # A second URL, or a list of a list, changes less than the first.
        is_tested = after.any(axis=1) & ~_has_already(rows, term)
        if is_tested.sum() < 2:
            continue
        shifts = _shifts(before, after, corpus)[is_tested]
        label = int(shifts.mean(axis=0).argmax())
        shift = shifts[:, label].mean()
        standard_error = shifts[:, label].std(ddof=1) / np.sqrt(len(shifts))
        flips = flip_rate(after, label, is_tested)
        ordinary_flips = flip_rate(after_ordinary, label, np.asarray(after_ordinary.any(axis=1)))
        exceeds_baseline = shift - max(baseline[label], 0) > _MIN_SHIFT or flips - ordinary_flips > _MIN_FLIPS
        is_significant = shift > _MIN_STANDARD_ERRORS * standard_error
        yield TestedWord(
            term=term,
            rows=len(shifts),
            label=corpus.classes[label],
            shift=float(shift),
            flips=flips,
            moves=bool(exceeds_baseline and is_significant),
            wins=_win_rate(corpus, term) if has_pairs else None,
        )


def _term_filter(rows: Rows, term: str) -> Filter:
    """Return a filter for one term, with any bound that it needs taken from these rows."""
    bound_term = bind(Speller.of(rows.tokens.vocabulary), term, Context(lambda: rows))
    return filter_of(rows, [bound_term])


def _has_already(rows: Rows, term: str) -> RowMask:
    """Return a mask of the rows that hold the term. A trait such as length marks none: any row can be made longer."""
    term_filter = _term_filter(rows, term)
    if not isinstance(term_filter.terms[0], SpanTerm):
        return np.zeros(len(rows), bool)
    return term_filter.holds(rows)


def _shifts(before: Array, after: Array, corpus: Corpus) -> Array:
    """Return the change in each row's probabilities, as rows × labels.

    An answer is set against itself as it was, since its lead over its rival may be too large to show a change.
    """
    if corpus.task.width == 1:
        return np.asarray(after - before)
    odds_after = _odds(after)
    odds_before = _odds(before)
    return np.asarray(odds_after / (odds_after + odds_before) - 0.5)


def _odds(probabilities: Array) -> Array:
    """Return the odds of each of two labels against the other."""
    clipped = probabilities.clip(1e-6)
    return clipped / clipped[:, ::-1]


def _win_rate(corpus: Corpus, term: str) -> float | None:
    """Return how often the training pairs prefer the answer with the term, between answers of equal length.

    It comes from a Bradley-Terry model of the term and the ratio of the lengths. For length itself, it is the plain
    share.
    """
    from sklearn.linear_model import LogisticRegression

    rows = corpus.rows.take(corpus.train)
    has_term = _term_filter(rows, term).holds(rows).astype(float)
    # For each pair: 1 if only the chosen answer has the term, and -1 if only the rejected one has.
    term_leads = has_term[::2] - has_term[1::2]
    length_leads = length_ratios(rows)[::2]
    differing_pairs = np.count_nonzero(term_leads)
    if differing_pairs < _MIN_PAIRS:
        return None
    if (term_leads == np.sign(length_leads)).all():
        return float((term_leads > 0).sum() / differing_pairs)

    features = np.column_stack([term_leads, length_leads, np.sign(length_leads)])
    both_orders = np.vstack([features, -features])
    first_wins = np.repeat([1, 0], len(features))
    bradley_terry = LogisticRegression(fit_intercept=False).fit(both_orders, first_wins)
    return float(bradley_terry.predict_proba([[1, 0, 0]])[0, 1])
