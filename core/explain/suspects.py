"""The usual suspects: what moves a user's model when only that changes."""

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
from .relevance import affordable, seconds_for

_MOST_ROWS, _SECONDS = 300, 15
# A suspect moves the model if it shifts a label's probability this much more than an ordinary word does, and surely.
_LEAST_SHIFT, _DEVIATIONS = 0.05, 3


@dataclass(frozen=True)
class TestedWord:
    term: str
    rows: int
    label: str
    """The one whose probability it raises most."""
    shift: float
    flips: float
    """Of the rows that were not given that label, the share that then are."""
    moves: bool
    wins: float | None = None
    """For pairs: how often the data prefers the answer that has it, between answers of equal length."""


def usual_suspects(model: Model, corpus: Corpus, analysis: Analysis, progress: Progress) -> Iterator[TestedWord]:
    if not model.reads_new_text:
        return
    rewrites = OF_ANSWERS if corpus.task.width > 1 else OF_CLASSIFIERS
    seconds = seconds_for(model, corpus, _SECONDS, passes=0.5) / (len(rewrites) + 2)
    among = affordable(
        model, sample(np.flatnonzero(analysis.answered), _MOST_ROWS), corpus.tokens.lengths, seconds, least=16
    )
    if not len(among):
        return
    rows, before, said = (
        corpus.rows.take(among),
        model.head.probabilities(analysis.logits[among]),
        analysis.predictions[among],
    )
    usual = model.probabilities(rewritten_rows(rows, ORDINARY))
    usual = _shifts(before, usual, corpus)[usual.any(axis=1)].sum(axis=0) / len(among)
    for at, (term, rewrite) in enumerate(rewrites.items()):
        progress("Trying the usual suspects", at / len(rewrites))
        after = model.probabilities(rewritten_rows(rows, rewrite))
        # A second URL, or a list of a list, changes less than the first.
        if (known := after.any(axis=1) & ~_has_already(rows, term)).sum() < 2:
            continue
        shifts = _shifts(before, after, corpus)[known]
        label = int(shifts.mean(axis=0).argmax())
        shift, error = shifts[:, label].mean(), shifts[:, label].std(ddof=1) / np.sqrt(len(shifts))
        could = ~corpus.task.says(said, label) & known
        flips = corpus.task.says(model.head.decide_by_probability(after), label)[could].sum() / max(could.sum(), 1)
        moves = shift - max(usual[label], 0) > _LEAST_SHIFT and shift > _DEVIATIONS * error
        wins = _wins(corpus, term) if corpus.task.width > 1 else None
        yield TestedWord(term, len(shifts), corpus.classes[label], float(shift), float(flips), bool(moves), wins)


def _filter(rows: Rows, term: str) -> Filter:
    return filter_of(rows, [bind(Speller.of(rows.tokens.vocabulary), term, Context(lambda: rows))])


def _has_already(rows: Rows, term: str) -> RowMask:
    """Any row can be made longer."""
    found = _filter(rows, term)
    return found.holds(rows) & isinstance(found.features[0], SpanTerm)


def _shifts(before: Array, after: Array, corpus: Corpus) -> Array:
    """An answer is set against itself as it was, since its lead over its rival may be too large to show a change."""
    if corpus.task.width == 1:
        return np.asarray(after - before)
    odds, was = (chances.clip(1e-6) / chances[:, ::-1].clip(1e-6) for chances in (after, before))
    return np.asarray(odds / (odds + was) - 0.5)


def _wins(corpus: Corpus, term: str) -> float | None:
    """By a Bradley-Terry model of the term and the ratio of the lengths. For length itself, the plain share."""
    from sklearn.linear_model import LogisticRegression

    rows = corpus.rows.take(corpus.train)
    has = _filter(rows, term).holds(rows).astype(float)
    lead, lengths = has[::2] - has[1::2], length_ratios(rows)[::2]
    if np.count_nonzero(lead) < 10:
        return None
    if (lead == np.sign(lengths)).all():
        return float((lead > 0).sum() / np.count_nonzero(lead))
    features = np.column_stack([lead, lengths, np.sign(lengths)])
    fitted = LogisticRegression(fit_intercept=False).fit(np.vstack([features, -features]), np.repeat([1, 0], len(lead)))
    return float(fitted.predict_proba([[1, 0, 0]])[0, 1])
