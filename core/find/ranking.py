"""From a score for every term to a list of candidates: folds like terms together, and grows the best phrases."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from despur.core.arrays import Array, argsort_descending, mean_of
from despur.core.corpus.association import z_score
from despur.core.corpus.corpus import Corpus
from despur.core.terms.filter import filter_of
from despur.core.terms.phrase import Phrase
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Spans
from despur.core.terms.spelling import is_unspaced
from despur.core.terms.template import ANY
from despur.core.terms.term import Term

from .candidates import Candidate, Query, Ranking
from .folding import MIN_Z_BEYOND_PART, FoldedTerms, fold
from .growth import grow_phrase
from .term_statistics import TermStatistics

# How many folded terms a candidate lists in `also`.
_MAX_ALSO = 30
# No more than this many terms are folded for each candidate that is wanted.
_MAX_TERMS_PER_CANDIDATE = 9
# Only this many of the best candidates have their phrases grown and their sets' members counted.
_REFINED_CANDIDATES = 120
# How many members of a set are counted.
_MAX_MEMBERS = 300
# How many phrases of a group are tried as seeds to grow from.
_MAX_SEEDS = 3
# A folded term can be a seed if its rows have this Jaccard similarity with the head's.
_MIN_SEED_SIMILARITY = 0.7
# Such a seed takes the head's place only if it grows to this many words.
_MIN_WORDS_TO_REPLACE_HEAD = 5


def rank_by_scores(statistics: TermStatistics, scores: Array, query: Query) -> Ranking:
    """Return the best `query.depth` candidates, given a score for each term. A group scores as its best term does."""
    groups = fold_best(statistics, scores, query.depth)
    group_scores = np.array([scores[[group.head, *group.also]].max() for group in groups])
    order = argsort_descending(group_scores)[: query.depth]
    best_groups = [groups[index] for index in order.tolist()]
    return Ranking(query.method, as_candidates(statistics, best_groups, group_scores[order]))


def fold_best(statistics: TermStatistics, scores: Array, depth: int) -> list[FoldedTerms]:
    """Fold the best terms, and the strongest by z, which may be their heads.

    More of the best are taken until there are `depth` groups, or the limit is reached.
    """
    order = argsort_descending(scores)
    strongest = argsort_descending(statistics.z)[:depth]
    limit = min(len(order), _MAX_TERMS_PER_CANDIDATE * depth)
    size = 3 * depth
    while True:
        groups = fold(statistics, np.union1d(order[:size], strongest))
        if len(groups) >= depth or size >= limit:
            return [group for group in groups if statistics.rows[group.head]]
        size *= 3


def as_candidates(
    statistics: TermStatistics, groups: Sequence[FoldedTerms], scores: Array, reasons: Sequence[str] = ()
) -> list[Candidate]:
    """Return the groups as candidates in the order of their scores, with all the significant ones first.

    `scores` and any `reasons` have one entry a group. Groups that turn out to tell one story are merged.
    """
    is_chance = [statistics.tails[group.head] > statistics.threshold for group in groups]
    order = np.lexsort((-scores, is_chance)).tolist()
    grower = _Grower(statistics, [groups[index] for index in order[:_REFINED_CANDIDATES]])

    listed: dict[str, Candidate] = {}
    for place, index in enumerate(order):
        group = groups[index]
        candidate = _candidate(statistics, group, float(scores[index]), reasons[index] if reasons else "")
        is_refined = place < _REFINED_CANDIDATES
        if is_refined:
            grower.grow(candidate, group)
            head = statistics.term(group.head)
            if isinstance(head, TermSet):
                candidate.also = _leaning_members(statistics, head, group.head)

        # One city's dateline is no more than the template that is listed already.
        _, _, after_first_word = candidate.term.partition(" ")
        wider = listed.get(f"{ANY} {after_first_word}")
        if wider is None and is_refined:
            wider = _part_that_explains(candidate, listed.values())
        if wider is not None:
            _add_folded(wider, [candidate.term])
        elif candidate.term in listed:
            _add_folded(listed[candidate.term], candidate.also)
        else:
            listed[candidate.term] = candidate
    return list(listed.values())


class _Grower:
    """Grows the phrases of some groups. The seeds of them all are located in one pass over the tokens."""

    def __init__(self, statistics: TermStatistics, groups: Sequence[FoldedTerms]) -> None:
        self._statistics = statistics
        self._seeds_by_head = {group.head: _seeds(statistics, group) for group in groups}
        all_seeds = [term for seeds in self._seeds_by_head.values() for term in seeds]
        self._seed_numbers = {term: number for number, term in enumerate(all_seeds)}
        self._occurrences = statistics.locate(np.array(list(self._seed_numbers), np.int64))

    def grow(self, candidate: Candidate, group: FoldedTerms) -> None:
        """Give a group's candidate the name and the figures of its first seed that grows, if any does."""
        for term, phrase in self._seeds_by_head[group.head].items():
            longer = grow_phrase(phrase, self._spans_of(term))
            word_count = longer.spelling.count(" ") + 1
            if term != group.head and word_count < _MIN_WORDS_TO_REPLACE_HEAD:
                continue
            has_grown = longer != phrase
            if has_grown:
                _rename(self._statistics.corpus, candidate, longer)
            # Without spaces, a piece of a word is no term of its own: deleting it would damage other words.
            if is_unspaced(phrase.words[0]) and isinstance(longer, Phrase) and len(longer.words) > 1:
                candidate.also = [folded for folded in candidate.also if set(longer.words).isdisjoint(folded)]
            if has_grown:
                return

    def _spans_of(self, term: int) -> Spans:
        occurrences = self._occurrences.take(np.flatnonzero(self._occurrences.terms == self._seed_numbers[term]))
        return Spans(self._statistics.sample_tokens, occurrences.starts, occurrences.stops)


def _seeds(statistics: TermStatistics, group: FoldedTerms) -> dict[int, Phrase]:
    """Return the phrases of a group to grow from, by their numbers.

    The head is not enough: a footer's head may be a stem, or a word that also stands elsewhere, and neither grows.
    """
    if group.head >= statistics.indexed_count:
        return {}
    similar = [term for similarity, term in sorted(group.members, reverse=True) if similarity >= _MIN_SEED_SIMILARITY]
    terms = ((number, statistics.term(number)) for number in (group.head, *similar))
    phrases = ((number, term) for number, term in terms if isinstance(term, Phrase))
    return dict(islice(phrases, _MAX_SEEDS))


def _rename(corpus: Corpus, candidate: Candidate, longer: Term) -> None:
    """Give a candidate the name and the figures of a longer term. Its old name joins the folded terms."""
    rows = corpus.in_training(longer.rows(corpus.rows))
    candidate.also = [term for term in [candidate.term, *candidate.also] if term != longer.spelling][:_MAX_ALSO]
    candidate.term = longer.spelling
    candidate.rows = len(rows)
    candidate.distinct = len(np.unique(corpus.groups[rows]))
    candidate.label_share = mean_of(corpus.task.has(corpus.classes.index(candidate.label), rows))


def _add_folded(candidate: Candidate, terms: Sequence[str]) -> None:
    candidate.also = list(dict.fromkeys([*candidate.also, *terms]))[:_MAX_ALSO]


def _part_that_explains(phrase: Candidate, listed: Iterable[Candidate]) -> Candidate | None:
    """Return a listed candidate that is part of a long phrase, and leans about as much as the phrase does.

    Once grown, a phrase may turn out to be only a better candidate with some words beside it.
    """
    if phrase.term.count(" ") <= 2:
        return None
    for part in listed:
        if part.label == phrase.label and part.rows > phrase.rows and f" {part.term} " in f" {phrase.term} ":
            hits = np.array((phrase.label_share or 0.0) * phrase.rows)
            part_share = np.array(min(part.label_share or 0.0, 0.999))
            if z_score(hits, np.array(phrase.rows), part_share) < MIN_Z_BEYOND_PART:
                return part
    return None


def _candidate(statistics: TermStatistics, group: FoldedTerms, score: float, reason: str) -> Candidate:
    """Return a group as a candidate, with the name and the figures of its head."""
    head = group.head
    return Candidate(
        term=statistics.spelling(head),
        label=statistics.corpus.classes[statistics.labels[head]],
        score=score,
        rows=int(statistics.rows[head]),
        significant=bool(statistics.tails[head] <= statistics.threshold),
        also=[statistics.spelling(term) for term in group.also[:_MAX_ALSO]],
        label_share=float(statistics.hits[head] / max(statistics.rows[head], 1)),
        distinct=int(statistics.groups[head]),
        why=reason,
    )


def _leaning_members(statistics: TermStatistics, term_set: TermSet, number: int) -> list[str]:
    """Return the members of a set that lean to its label, the strongest first.

    Where it is the choice of member that gives the label away, a lean to any label counts.
    """
    corpus = statistics.corpus
    sample = statistics.sample
    members = [term_set.speller.with_field(member, term_set.field) for member in term_set.terms[:_MAX_MEMBERS]]
    rows_by_member = filter_of(sample, members).rows_of_each(sample)
    z_by_label = np.array([corpus.leans(corpus.in_training(statistics.sample_rows[rows])) for rows in rows_by_member])
    tells_by_filling = statistics.effective_hits[number] != statistics.hits[number]
    z_scores = z_by_label.max(axis=1) if tells_by_filling else z_by_label[:, statistics.labels[number]]
    return [members[index] for index in argsort_descending(z_scores)[:_MAX_ALSO].tolist() if z_scores[index] > 1]
