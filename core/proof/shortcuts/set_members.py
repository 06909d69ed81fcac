"""Picks the members of a set of terms that are worth a test of their own.

A set's reliance is the mean of its members', and one strong member among many would not show in it.
"""

from collections.abc import Sequence

import numpy as np

from despur.core.arrays import argsort_descending, sample
from despur.core.corpus.corpus import Corpus
from despur.core.explain.reliance import with_examples
from despur.core.models.model import Model
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.phrase import Phrase
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Insertion
from despur.core.terms.stem import Stem
from despur.core.terms.word_lists import NAMES

# At most so many members are picked because their training rows lean to a label.
_MOST_BY_DATA = 5
# That takes a p-value below this.
_SIGNIFICANCE = 0.05
# So many more are picked because they move a pretrained model most.
_MOST_BY_MODEL = 3
# The model is tried on at most so many members.
_MOST_SCREENED = 300
# Each of those is inserted into so many short rows.
_SCREENING_ROWS = 6


def suspect_members(corpus: Corpus, spelling: str, model: Model | None) -> list[str]:
    """Return the members of a set that the data or the model make most suspect. Any other term has none."""
    term = term_of(corpus.rows, spelling)
    if not isinstance(term, TermSet) or term.name == NAMES or len(term.terms) < 2:
        return []
    members = [term.speller.with_field(member, term.field) for member in term.terms]
    suspects = _leaning_members(corpus, members)
    if model is not None and model.pretrained:
        literal_members = [member for member in members if isinstance(term_of(corpus.rows, member), Phrase | Stem)]
        suspects += _moving_members(corpus, literal_members[:_MOST_SCREENED], model)
    return list(dict.fromkeys(suspects))


def _leaning_members(corpus: Corpus, members: Sequence[str]) -> list[str]:
    """Return the members whose training rows lean most surely to a label."""
    p_values = np.ones(len(members))
    for number, rows in enumerate(filter_of(corpus.rows, members).rows_of_each(corpus.rows)):
        training_rows = corpus.in_training(rows)
        if len(training_rows):
            p_values[number] = corpus.tails(corpus.one_per_group(training_rows)).min()
    surest = np.argsort(p_values, kind="stable")[:_MOST_BY_DATA]
    return [members[number] for number in surest if p_values[number] < _SIGNIFICANCE]


def _moving_members(corpus: Corpus, members: Sequence[str], model: Model) -> list[str]:
    """Return the members that move the logits furthest from where the median member does.

    A model that came trained has biases that the training rows never taught.
    """
    lengths = corpus.tokens.lengths
    short_rows = corpus.train[lengths[corpus.train] <= np.median(lengths)]
    rows = corpus.rows.take(sample(short_rows, _SCREENING_ROWS))
    terms = filter_of(rows, members).terms
    examples = [Insertion(term.invented, term.field) for term in terms]  # type: ignore[attr-defined]
    if not (examples and len(rows)):
        return []
    mean_logits = np.array([model.logits(with_examples(model, rows, [example])).mean(axis=0) for example in examples])
    distances = np.abs(mean_logits - np.median(mean_logits, axis=0)).max(axis=1)
    return [members[number] for number in argsort_descending(distances)[:_MOST_BY_MODEL]]
