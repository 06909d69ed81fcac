"""From rows that a model gets wrong to the terms that drive those errors, and the training rows that taught them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, RowNumbers, TokenValues, argsort_descending, mean_of, row_sums, sample
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.task import Task
from despur.core.explain.relevance import explain_rows
from despur.core.explain.reliance import removal_flips
from despur.core.models.model import Model
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.patterns import PATTERN_KINDS
from despur.core.terms.phrase import Phrase
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Spans
from despur.core.terms.stem import Stem
from despur.core.terms.word_lists import BUILT_IN

from .candidates import Candidate

# How many of the most relevant words are tried as causes.
_TRIED_WORDS = 40
# How many words are named for a set or a pattern.
_NAMED_MEMBERS = 3
# A member is named only if it has over this share of the relevance of the strongest member.
_MIN_MEMBER_SHARE = 0.2
# How many training rows are named as having taught a term.
_NAMED_TRAINING_ROWS = 3
# They are chosen from a sample of this many of the term's rows.
_MAX_COMPARED_ROWS = 2_000


@dataclass(frozen=True)
class ErrorGroup:
    """Wrong rows of one kind, so that false alarms are never pooled with misses."""

    rows: RowNumbers
    label: int
    is_missed: bool = False
    """Whether the model withholds the label, as it can where a row has several. Otherwise it gives it wrongly."""


@dataclass(frozen=True, eq=False)
class BlamedTerm:
    """A term that drives one kind of error."""

    candidate: Candidate
    """Its score is its share of the relevance for the error, and it is significant if the training rows explain it."""
    errors: int
    """The wrong rows that hold it."""
    fixed: int
    """Those whose prediction changes without it."""
    taught_by: list[int]
    """Training rows with the term and the wrong label, from 1, those most like the wrong rows first."""
    corpus_rows: RowNumbers
    """All the rows of the corpus that hold it or, for a set, its blamed members."""
    against: bool = False
    """Whether it speaks against the label, which the model then misses."""
    members: tuple[str, ...] = ()
    """Of a set or a pattern, the words that weigh most."""


class _Suspect(NamedTuple):
    """A term of the wrong rows, with its share of their positive relevance."""

    term: str
    relevance_share: float
    spans: Spans


def kinds_of_error(logits: Array, predictions: Array, task: Task | None) -> list[ErrorGroup]:
    """Group the wrong rows by the label that is wrongly given or missed, the largest group first.

    Rows without labels, for which `task` is None, are all taken to be wrong.
    """
    labels = range(logits.shape[1])
    if task is None:
        likeliest = logits.argmax(axis=1)
        kinds = [ErrorGroup(np.flatnonzero(likeliest == label), label) for label in labels]
    else:
        is_predicted = [task.says(predictions, label) for label in labels]
        is_true = [task.has(label) for label in labels]
        # Of a pair, the answer that wrongly won tells the story, so the label of the loser is skipped.
        given_labels = labels[task.width - 1 :]
        kinds = [ErrorGroup(np.flatnonzero(is_predicted[label] & ~is_true[label]), label) for label in given_labels]
        if task.loss == "each":
            for label in labels:
                kinds.append(ErrorGroup(np.flatnonzero(is_true[label] & ~is_predicted[label]), label, is_missed=True))
    return sorted((errors for errors in kinds if len(errors.rows)), key=lambda errors: -len(errors.rows))


def blame(
    corpus: Corpus, model: Model, rows: Rows, errors: ErrorGroup, method: str, terms: Sequence[str], most: int
) -> list[BlamedTerm]:
    """Return the `most` terms that drive one kind of error, the most relevant first.

    They are ranked by the model's own relevance, whatever the training labels say. `terms` are tried beside the
    words of the wrong rows.
    """
    wrong_rows = rows.take(errors.rows)
    relevance = explain_rows(model, wrong_rows, method, np.full(len(wrong_rows), errors.label)).relevance
    if errors.is_missed:
        relevance = -relevance
    suspects = sorted(_suspects(wrong_rows, relevance, terms), key=lambda suspect: -suspect.relevance_share)[:most]
    members_by_term = {}
    for suspect in suspects:
        is_one_word_or_phrase = isinstance(term_of(rows, suspect.term), Phrase | Stem)
        members_by_term[suspect.term] = () if is_one_word_or_phrase else _main_members(suspect.spans, relevance)
    rows_by_term = _rows_behind_blame(corpus, members_by_term)

    causes = []
    for suspect in suspects:
        training_rows = corpus.in_training(rows_by_term[suspect.term])
        supports_error = corpus.task.has(errors.label, training_rows) != errors.is_missed
        wrong_with_term = wrong_rows.take(suspect.spans.rows)
        causes.append(
            BlamedTerm(
                candidate=_candidate(corpus, suspect, errors, training_rows),
                errors=len(wrong_with_term),
                fixed=int(removal_flips(model, corpus.task, wrong_with_term, [suspect.term]).sum()),
                taught_by=_most_similar_rows(corpus, training_rows[supports_error], wrong_with_term),
                corpus_rows=rows_by_term[suspect.term],
                against=errors.is_missed,
                members=members_by_term[suspect.term],
            )
        )
    return causes


def _rows_behind_blame(corpus: Corpus, members_by_term: Mapping[str, Sequence[str]]) -> dict[str, RowNumbers]:
    """Return the rows of the corpus that may have taught each term, from one search for them all.

    For a set, they are those of the blamed members. A set can be balanced as a whole while those members are not.
    """
    sought_by_term = {
        term: members if members and isinstance(term_of(corpus.rows, term), TermSet) else [term]
        for term, members in members_by_term.items()
    }
    sought = list(dict.fromkeys(chain.from_iterable(sought_by_term.values())))
    found = dict(zip(sought, filter_of(corpus.rows, sought).rows_of_each(corpus.rows), strict=True))
    return {term: np.unique(np.concatenate([found[part] for part in parts])) for term, parts in sought_by_term.items()}


def _suspects(rows: Rows, relevance: TokenValues, extra_terms: Sequence[str]) -> Iterator[_Suspect]:
    """Yield the words, sets, patterns and extra terms whose summed relevance in the rows is positive."""
    vocabulary = rows.tokens.vocabulary
    top_ids = argsort_descending(np.bincount(rows.tokens.ids, relevance, len(vocabulary)))[:_TRIED_WORDS]
    # A stop word is named only where it outweighs every other word.
    is_strongest = np.arange(len(top_ids)) == 0
    top_ids = top_ids[~stop_words_among(vocabulary, top_ids) | is_strongest]
    words = [vocabulary.spellings[word] for word in top_ids.tolist()]
    sets = [f"<set:{name}>" for name in BUILT_IN]
    patterns = [f"<{name}>" for name in PATTERN_KINDS]
    terms = list(dict.fromkeys([*words, *sets, *patterns, *extra_terms]))

    total = max(np.maximum(relevance, 0).sum(), 1e-9)
    for term, spans in zip(terms, filter_of(rows, terms).spans_of_each(rows), strict=True):
        share = float(relevance[spans.covered].sum() / total)
        # A set or a pattern with one main member says no more than that word.
        if share > 0 and (term in words or term in extra_terms or len(_main_members(spans, relevance)) > 1):
            yield _Suspect(term, share, spans)


def _main_members(spans: Spans, relevance: TokenValues) -> tuple[str, ...]:
    """Return the few words that carry most of the relevance within the spans."""
    tokens = spans.tokens
    sums = np.bincount(tokens.ids[spans.positions], relevance[spans.positions], len(tokens.vocabulary))
    top_ids = argsort_descending(sums)[:_NAMED_MEMBERS]
    top_ids = top_ids[sums[top_ids] > _MIN_MEMBER_SHARE * sums.max(initial=0)]
    return tuple(tokens.vocabulary.spellings[word] for word in top_ids.tolist())


def _candidate(corpus: Corpus, suspect: _Suspect, errors: ErrorGroup, training_rows: RowNumbers) -> Candidate:
    """Return a suspect as a candidate, which is significant if its training rows lean the way of the error."""
    distinct_rows = corpus.one_per_group(training_rows)
    counts = corpus.task.sizes(distinct_rows)
    priors = corpus.distinct_priors
    if errors.is_missed:
        counts = len(distinct_rows) - counts
        priors = 1 - priors
    is_taught = False
    if len(training_rows):
        is_taught = bool(corpus.task.tails(counts, len(distinct_rows), priors)[errors.label] < FALSE_DISCOVERY_RATE)
    return Candidate(
        term=suspect.term,
        label=corpus.classes[errors.label],
        score=suspect.relevance_share,
        rows=len(training_rows),
        significant=is_taught,
        label_share=mean_of(corpus.task.has(errors.label, training_rows)),
        distinct=len(distinct_rows),
    )


def _most_similar_rows(corpus: Corpus, training_rows: RowNumbers, wrong_rows: Rows) -> list[int]:
    """Return the few training rows that share the most rare words with the wrong rows, numbered from 1."""
    rows = sample(corpus.one_per_group(training_rows), _MAX_COMPARED_ROWS)
    tokens = corpus.tokens.take(rows)
    # The wrong rows have a vocabulary of their own, so words are matched by spelling.
    spellings = wrong_rows.tokens.vocabulary.spellings
    wrong_words = {spellings[word]: 0 for word in np.unique(wrong_rows.tokens.ids).tolist()}
    is_shared = tokens.vocabulary.numbered_as(wrong_words) == 0
    idf = np.log(len(corpus.train) / np.maximum(corpus.word_counts.rows[tokens.ids], 1))
    similarity = row_sums(idf * is_shared[tokens.ids], tokens.offsets) / np.sqrt(tokens.lengths + 5)
    nearest = rows[argsort_descending(similarity)[:_NAMED_TRAINING_ROWS]]
    return list((nearest + 1).tolist())
