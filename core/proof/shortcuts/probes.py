"""What is inserted into rows to see whether a model relies on a term."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import ByLabel, Mask, RowNumbers, inverse_index, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.tokenizer import Kind
from despur.core.models.model import Model
from despur.core.terms.filter import examples_of, filter_of
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Insertion, Spans
from despur.core.terms.term import SpanTerm, StyleTerm, Term

from .companions import Companies
from .lookalikes import Lookalikes
from .occurrences import LEAST_FIXED, Occurrences
from .set_members import suspect_members

# A probe holds at most so many occurrences of its term.
_MOST_OCCURRENCES = 60
# The chance that any of the terms is taken to lean to a label when none does.
_FALSE_LEANS = 0.02
# So many neutral words show what a harmless term does to a model.
_NEUTRAL_WORDS = 60
# They are drawn from so many of the commonest words.
_COMMON_WORDS = 2_000
# Each is in so many training rows, unless the corpus is too small for that.
_LEAST_NEUTRAL_ROWS = 10
# A word is neutral if its z-score for every label is at most this.
_NEUTRAL_LEAN = 1.5
# With many labels, few words are near the prior of every one. This share of the most even words is neutral anyway.
_LEAST_NEUTRAL_SHARE = 0.2
# A slower model would take minutes over all the neutral words, so it gets a third of them.
_SLOW_ROWS_A_SECOND = 300


@dataclass(frozen=True)
class Probe:
    """Real occurrences of a term, each with the term's companions in its row.

    The companions stay when a remedy deletes the term, so that the remedy cannot cancel its own test.
    """

    term: str
    examples: tuple[Insertion, ...]
    label: int | None = None
    """The label that its training rows lean to, where they do beyond chance."""
    companions: tuple[str, ...] = ()
    """The words that are inserted with it, the commonest first."""
    tied: tuple[str, ...] = ()
    """The words and marks that come with enough of it to take its place."""
    contrasts: tuple[Insertion, ...] = ()
    """For a way of writing words, such as capitals: the same words written plainly, to compare the examples with."""
    lacks: int | None = None
    """The label that its training rows avoid beyond chance."""
    only_for: tuple[str, ...] = ()
    """The labels that it is spurious for, where the verdict names some."""
    member_of: str | None = None
    """The set that has the verdict, where the term is one of its members."""
    lookalikes: tuple[str, ...] = ()
    """Other spellings that go with the same label and have no verdict."""

    @property
    def leans(self) -> bool:
        """Whether its training rows have some label more often, or less often, than chance allows."""
        return self.label is not None or self.lacks is not None

    @property
    def on_real_rows(self) -> bool:
        """Whether it is a trait that cannot be inserted, so that rows with it are compared with rows without."""
        return not self.examples


def probes_for(
    corpus: Corpus,
    terms: Sequence[str],
    genuine: Sequence[str],
    labels: Mapping[str, Sequence[str]],
    model: Model | None,
) -> tuple[list[Probe], list[Probe]]:
    """Return the probes of the terms, and those of neutral words.

    A term that no training row has gets a probe only for a `model` that came trained, since no other can know it.
    """
    is_pretrained = model is not None and model.pretrained
    rows_by_term = filter_of(corpus.rows, terms).rows_of_each(corpus.rows)
    known_terms = [
        term for term, rows in zip(terms, rows_by_term, strict=True) if is_pretrained or len(corpus.in_training(rows))
    ]
    probes = make_probes(corpus, known_terms, genuine, labels, model)

    neutral = _neutral_probes(corpus, terms)
    is_slow = model is not None and model.tokens_a_second < _SLOW_ROWS_A_SECOND * corpus.tokens.lengths.mean()
    return probes, neutral[::3] if is_slow else neutral


def make_probes(
    corpus: Corpus,
    terms: Sequence[str],
    genuine: Sequence[str] = (),
    labels: Mapping[str, Sequence[str]] | None = None,
    model: Model | None = None,
) -> list[Probe]:
    """Return a probe for each term, and then for the members of its sets that the data or the `model` make suspect.

    A word that was judged genuine is no term's companion. `labels` are those that some terms are spurious for.
    """
    set_of_member = {}
    for spelling in terms:
        for member in suspect_members(corpus, spelling, model):
            if member not in terms:
                set_of_member[member] = spelling

    spellings = [*terms, *set_of_member]
    term_filter = filter_of(corpus.rows, spellings)
    rows_by_term = [corpus.in_training(rows) for rows in term_filter.rows_of_each(corpus.rows)]
    terms_in_training = sum(len(rows) > 0 for rows in rows_by_term)
    maker = _ProbeMaker(corpus, terms, genuine, test_count=terms_in_training * len(corpus.classes))

    probes = []
    spans_by_term = term_filter.spans_of_each(corpus.rows)
    for spelling, term, spans, rows in zip(spellings, term_filter.terms, spans_by_term, rows_by_term, strict=True):
        judged_term = set_of_member.get(spelling, spelling)
        only_for = tuple((labels or {}).get(judged_term, ()))
        probe = maker.probe(spelling, term, spans, rows, only_for)
        probes.append(replace(probe, member_of=set_of_member.get(spelling)))
    return probes


class _ProbeMaker:
    """Makes the probes of one list of terms, which share their counts and their allowance for a false lean."""

    def __init__(self, corpus: Corpus, terms: Sequence[str], genuine: Sequence[str], test_count: int) -> None:
        self._corpus = corpus
        self._test_count = test_count
        self._is_genuine = filter_of(corpus.rows, genuine).covered(corpus.rows)
        self._companies = Companies(corpus)
        self._lookalikes = Lookalikes(corpus, [*terms, *genuine])

    def probe(self, spelling: str, term: Term, spans: Spans, rows: RowNumbers, only_for: tuple[str, ...]) -> Probe:
        """Return the probe of one term, from its spans in the corpus and its training rows."""
        corpus = self._corpus
        # Adding this mask to p-values rules out the labels that the term is not spurious for.
        is_barred = ~np.isin(corpus.classes, only_for or corpus.classes)
        if isinstance(term, SpanTerm) and term.is_contiguous:
            probe = self._from_occurrences(spelling, term, spans, is_barred)
        else:
            label = self._significant_label(corpus.tails(corpus.one_per_group(rows)) + is_barred)
            probe = Probe(spelling, tuple(examples_of(corpus.rows, spelling)), label)
        return replace(
            probe,
            lacks=self._avoided_label(rows, is_barred),
            only_for=only_for,
            lookalikes=self._lookalikes.of(term, probe.label),
        )

    def _from_occurrences(self, spelling: str, term: SpanTerm, spans: Spans, is_barred: Mask) -> Probe:
        """Return a probe of real occurrences with their companions, or an invented one if training has none."""
        corpus = self._corpus
        rows = corpus.in_training(spans.rows)
        if not len(rows):
            return Probe(spelling, (Insertion(term.invented, term.field),))

        distinct = corpus.one_per_group(rows)
        # A long footer makes near-duplicates of its rows, and must still be seen to be fixed.
        source_rows = distinct if len(distinct) >= 2 * LEAST_FIXED else rows
        p_values = corpus.tails(source_rows) + is_barred
        label = int(p_values.argmin())

        first_spans = np.searchsorted(spans.occurrence_rows, sample(source_rows, _MOST_OCCURRENCES))
        occurrences = Occurrences.of(corpus, spans.take(first_spans), self._companies.of(rows, label), self._is_genuine)
        examples = occurrences.insertions()
        contrasts: tuple[Insertion, ...] = ()
        if isinstance(term, StyleTerm):
            contrasts = tuple(replace(example, text=term.plainly(example.text)) for example in examples)
        return Probe(
            term=spelling,
            examples=examples,
            # A verdict that names its labels needs no test to say that the term goes with one.
            label=label if is_barred.any() else self._significant_label(p_values),
            companions=occurrences.companion_words(),
            tied=occurrences.tied_companions(is_of_a_set=isinstance(term, TermSet)),
            contrasts=contrasts,
        )

    def _avoided_label(self, rows: RowNumbers, is_barred: Mask) -> int | None:
        """Return the label that a term's rows lack beyond chance, if there is one."""
        corpus = self._corpus
        distinct = corpus.one_per_group(rows)
        without_label = len(distinct) - corpus.task.sizes(distinct)
        p_values = corpus.task.tails(without_label, len(distinct), 1 - corpus.distinct_priors)
        return self._significant_label(p_values + is_barred)

    def _significant_label(self, p_values: ByLabel) -> int | None:
        """Return the label with the least p-value, if that is significant by Bonferroni's rule."""
        return int(p_values.argmin()) if p_values.min() * self._test_count <= _FALSE_LEANS else None


def _neutral_probes(corpus: Corpus, terms: Sequence[str]) -> list[Probe]:
    """Return probes of content words whose rows lean to no label. They show what a harmless term does to a model."""
    tokens = corpus.tokens
    vocabulary = tokens.vocabulary
    row_counts = np.where(vocabulary.kinds == Kind.WORD, corpus.word_counts.rows, 0)
    term_positions = np.flatnonzero(filter_of(corpus.rows, terms).covered(corpus.rows))
    is_in_training = np.isin(tokens.rows_of(term_positions), corpus.train, kind="table")
    row_counts[tokens.ids[term_positions[is_in_training]]] = 0

    words = np.argsort(-row_counts, kind="stable")[:_COMMON_WORDS]
    least_rows = min(_LEAST_NEUTRAL_ROWS, row_counts.max(initial=1) // 2 + 1)
    words = words[(row_counts[words] >= least_rows) & ~stop_words_among(vocabulary, words)]
    if not len(words):
        return []

    leans = corpus.term_z_scores(tokens.translated(inverse_index(words, len(vocabulary))), len(words))
    neutral_words = words[leans <= max(_NEUTRAL_LEAN, np.quantile(leans, _LEAST_NEUTRAL_SHARE))]
    return [
        Probe(vocabulary.spellings[word], (Insertion(vocabulary.words[word], int(vocabulary.fields[word])),))
        for word in sample(neutral_words, _NEUTRAL_WORDS).tolist()
    ]
