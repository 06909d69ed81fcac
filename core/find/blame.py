"""From rows that a model gets wrong to the terms that drive those errors, and the training rows that taught them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, Labels, RowNumbers, TokenValues, best_first, mean_of, row_sums, sample
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.task import Task
from despur.core.explain.relevance import explain_rows
from despur.core.explain.reliance import removal_flips
from despur.core.models.model import Model
from despur.core.terms.filter import filter_of
from despur.core.terms.patterns import PATTERN_KINDS
from despur.core.terms.spans import Spans
from despur.core.terms.word_lists import BUILT_IN

from .candidates import Candidate

_TRIED, _TEACHERS, _MEMBERS = 40, 3, 3


@dataclass(frozen=True)
class Errors:
    """Wrong rows of one kind, so that false alarms are never pooled with misses."""

    rows: RowNumbers
    label: int
    is_missed: bool = False
    """Whether the model withholds the label, as it can where a row has several. Otherwise it gives it wrongly."""


@dataclass(frozen=True)
class BlamedTerm:
    candidate: Candidate
    """Its score is its share of the relevance for the error, and it is significant if the training rows explain it."""
    errors: int
    """The wrong rows that hold it."""
    fixed: int
    """Those whose prediction changes without it."""
    taught_by: list[int]
    """Training rows with the term and the wrong label, from 1, those most like the wrong rows first."""
    against: bool = False
    members: tuple[str, ...] = ()
    """Of a set or a pattern, the words that weigh most."""


def kinds_of_error(logits: Array, predictions: Array, task: Task | None) -> list[Errors]:
    """The commonest first. Rows without labels are all taken to be wrong."""
    labels: Labels = logits.argmax(axis=1)
    if task is None:
        found = [Errors(np.flatnonzero(labels == label), label) for label in range(logits.shape[1])]
    else:
        # Of a pair, the answer that wrongly won tells the story.
        sides = [(task.says(predictions, at), task.has(at)) for at in range(logits.shape[1])]
        found = [Errors(np.flatnonzero(says & ~has), at) for at, (says, has) in enumerate(sides)][task.width - 1 :]
        if task.loss == "each":
            found += [Errors(np.flatnonzero(has & ~says), at, True) for at, (says, has) in enumerate(sides)]
    return sorted((errors for errors in found if len(errors.rows)), key=lambda errors: -len(errors.rows))


def blame(
    corpus: Corpus, model: Model, rows: Rows, errors: Errors, method: str, terms: Sequence[str], most: int
) -> list[BlamedTerm]:
    """By the model's own relevance, whatever the training labels say. `terms` are tried beside the rows' words."""
    wrong = rows.take(errors.rows)
    relevance = explain_rows(model, wrong, method, np.full(len(wrong), errors.label)).relevance
    relevance = -relevance if errors.is_missed else relevance
    ranked = sorted(_suspects(wrong, relevance, terms), key=lambda suspect: -suspect[1])[:most]
    holders = filter_of(corpus.rows, [term for term, *_ in ranked]).rows_of_each(corpus.rows)
    causes = []
    for (term, share, spans), training in zip(ranked, map(corpus.in_training, holders), strict=True):
        with_term = wrong.take(spans.rows)
        has_label = training[corpus.task.has(errors.label, training) != errors.is_missed]
        cause = BlamedTerm(
            _candidate(corpus, term, errors, share, training),
            len(with_term),
            int(removal_flips(model, corpus.task, with_term, [term]).sum()),
            _teachers(corpus, has_label, with_term),
            errors.is_missed,
        )
        causes.append(replace(cause, members=_members(spans, relevance)) if term.startswith("<") else cause)
    return causes


def _suspects(rows: Rows, relevance: TokenValues, further: Sequence[str]) -> Iterator[tuple[str, float, Spans]]:
    """A stop word is named only where it outweighs every other word."""
    tokens, total = rows.tokens, max(np.maximum(relevance, 0).sum(), 1e-9)
    best = best_first(np.bincount(tokens.ids, relevance, len(tokens.vocabulary)))[:_TRIED]
    best = best[~stop_words_among(tokens.vocabulary, best) | (np.arange(len(best)) == 0)]
    words = [tokens.vocabulary.spellings[word] for word in best.tolist()]
    terms = [*words, *(f"<set:{name}>" for name in BUILT_IN), *(f"<{name}>" for name in PATTERN_KINDS), *further]
    terms = list(dict.fromkeys(terms))
    for term, spans in zip(terms, filter_of(rows, terms).spans_of_each(rows), strict=True):
        share = float(relevance[spans.covered].sum() / total)
        if share > 0 and (term in (*words, *further) or len(_members(spans, relevance)) > 1):
            yield term, share, spans


def _members(spans: Spans, relevance: TokenValues) -> tuple[str, ...]:
    tokens = spans.tokens
    sums = np.bincount(tokens.ids[spans.positions], relevance[spans.positions], len(tokens.vocabulary))
    best = best_first(sums)[:_MEMBERS]
    return tuple(tokens.vocabulary.spellings[word] for word in best[sums[best] > 0.2 * sums.max(initial=0)].tolist())


def _candidate(corpus: Corpus, term: str, errors: Errors, score: float, rows: RowNumbers) -> Candidate:
    distinct, label = corpus.one_a_group(rows), errors.label
    sizes, priors = corpus.task.sizes(distinct), corpus.distinct_priors
    sides = (len(distinct) - sizes, len(distinct), 1 - priors) if errors.is_missed else (sizes, len(distinct), priors)
    leans = len(rows) > 0 and corpus.task.tails(*sides)[label] < FALSE_DISCOVERY_RATE
    share = mean_of(corpus.task.has(label, rows))
    return Candidate(term, corpus.classes[label], score, len(rows), bool(leans), [], share, len(distinct))


def _teachers(corpus: Corpus, holders: RowNumbers, wrong: Rows) -> list[int]:
    rows = sample(corpus.one_a_group(holders), 2_000)
    tokens, vocabulary = corpus.tokens.take(rows), wrong.tokens.vocabulary
    words = {vocabulary.spellings[word]: 0 for word in np.unique(wrong.tokens.ids).tolist()}
    is_shared = tokens.vocabulary.numbered_as(words) == 0
    rarity = np.log(len(corpus.train) / np.maximum(corpus.word_counts.rows[tokens.ids], 1))
    likeness = row_sums(rarity * is_shared[tokens.ids], tokens.offsets) / np.sqrt(tokens.lengths + 5)
    return list((rows[best_first(likeness)[:_TEACHERS]] + 1).tolist())
