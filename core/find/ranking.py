"""From a score for every term to folded candidates."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from despur.core.arrays import Array, best_first, mean_of
from despur.core.corpus.association import z_score
from despur.core.terms.filter import filter_of
from despur.core.terms.phrase import Phrase
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Spans
from despur.core.terms.spelling import is_unspaced
from despur.core.terms.template import ANY

from .candidates import Candidate, Query, Ranking
from .folding import MORE_THAN_ITS_PART, FoldedTerms, fold
from .growth import grown
from .term_statistics import TermStatistics

MOST_FOLDED = 30
_MOST_A_CANDIDATE, _GROWN, _MOST_MEMBERS = 9, 120, 300
_NEARLY_ITS_ROWS, _MOST_SEEDS, _LEAST_RUN = 0.7, 3, 5


def folded(statistics: TermStatistics, scores: Array, depth: int) -> list[FoldedTerms]:
    """Of the best terms, and of the strongest, which may be their heads. The list grows until it gives `depth`."""
    order, size = best_first(scores), 3 * depth
    strongest = best_first(statistics.z)[:depth]
    while len(groups := fold(statistics, np.union1d(order[:size], strongest))) < depth and size < min(
        len(order), _MOST_A_CANDIDATE * depth
    ):
        size *= 3
    return [group for group in groups if statistics.rows[group.head]]


def as_candidates(
    statistics: TermStatistics, groups: Sequence[FoldedTerms], scores: Array, reasons: Sequence[str] = ()
) -> list[Candidate]:
    """What is not significant stands below all that is."""
    order = np.lexsort((-scores, [statistics.tails[group.head] > statistics.threshold for group in groups])).tolist()
    seeds = {at: _seeds(statistics, groups[at]) for at in order[:_GROWN]}
    numbers = {term: number for number, term in enumerate(term for seed in seeds.values() for term in seed)}
    places = statistics.locate(np.array(list(numbers), np.int64))
    found: dict[str, Candidate] = {}
    for rank, at in enumerate(order):
        candidate = _candidate(statistics, groups[at], float(scores[at]))
        candidate.why = reasons[at] if reasons else ""
        for term, phrase in seeds.get(at, {}).items():
            own = places.take(np.flatnonzero(places.terms == numbers[term]))
            spans = Spans(statistics.sample, own.starts, own.stops)
            if _grow(statistics, candidate, phrase, spans, 1 if term == groups[at].head else _LEAST_RUN):
                break
        if rank < _GROWN and isinstance(members := statistics.feature(groups[at].head), TermSet):
            candidate.also = _leaning_members(statistics, members, groups[at].head)
        # One city's dateline is no more than the template that is listed already.
        wider = found.get(f"{ANY} {candidate.term.partition(' ')[2]}")
        if wider := wider or (_part_that_explains(candidate, found.values()) if rank < _GROWN else None):
            wider.also = list(dict.fromkeys([*wider.also, candidate.term]))[:MOST_FOLDED]
        elif (same := found.setdefault(candidate.term, candidate)) is not candidate:
            same.also = list(dict.fromkeys([*same.also, *candidate.also]))[:MOST_FOLDED]
    return list(found.values())


def _seeds(statistics: TermStatistics, group: FoldedTerms) -> dict[int, Phrase]:
    """Where to grow from. A footer's head may be a stem, or a word that also stands elsewhere, and neither grows."""
    close = (term for closeness, term in sorted(group.members, reverse=True) if closeness >= _NEARLY_ITS_ROWS)
    features = ((term, statistics.feature(term)) for term in (group.head, *close))
    phrases = ((term, own) for term, own in features if isinstance(own, Phrase))
    return dict(islice(phrases, _MOST_SEEDS)) if group.head < statistics.starts[-1] else {}


def _part_that_explains(phrase: Candidate, listed: Iterable[Candidate]) -> Candidate | None:
    """Once grown, a phrase may turn out to be a better candidate with some word beside it, and to lean no more."""
    for own in listed if phrase.term.count(" ") > 2 else ():
        if own.label == phrase.label and own.rows > phrase.rows and f" {own.term} " in f" {phrase.term} ":
            share, usual = np.array([phrase.label_share or 0, min(own.label_share or 0, 0.999)])
            if z_score(share * phrase.rows, np.array(phrase.rows), usual) < MORE_THAN_ITS_PART:
                return own
    return None


def ranked(statistics: TermStatistics, scores: Array, query: Query) -> Ranking:
    groups = folded(statistics, scores, query.depth)
    best = np.array([scores[[group.head, *group.also]].max() for group in groups])
    order = best_first(best)[: query.depth]
    return Ranking(query.method, as_candidates(statistics, [groups[at] for at in order.tolist()], best[order]))


def _candidate(statistics: TermStatistics, group: FoldedTerms, score: float) -> Candidate:
    term = group.head
    return Candidate(
        term=statistics.spelling(term),
        label=statistics.corpus.classes[statistics.labels[term]],
        score=score,
        rows=int(statistics.rows[term]),
        significant=bool(statistics.tails[term] <= statistics.threshold),
        also=[statistics.spelling(other) for other in group.also[:MOST_FOLDED]],
        label_share=float(statistics.hits[term] / max(statistics.rows[term], 1)),
        distinct=int(statistics.groups[term]),
    )


def _leaning_members(statistics: TermStatistics, members: TermSet, term: int) -> list[str]:
    """Those that lean the set's way, or any way where that is what it tells. The most first."""
    corpus, rows = statistics.corpus, statistics.sampled
    terms = [members.speller.with_field(term, members.field) for term in members.terms[:_MOST_MEMBERS]]
    holders = (corpus.in_training(statistics.sample_rows[own]) for own in filter_of(rows, terms).rows_of_each(rows))
    leans = np.array(list(map(corpus.leans, holders)))
    leans = (
        leans.max(axis=1) if statistics.telling[term] != statistics.hits[term] else leans[:, statistics.labels[term]]
    )
    return [terms[at] for at in best_first(leans)[:MOST_FOLDED].tolist() if leans[at] > 1]


def _grow(statistics: TermStatistics, candidate: Candidate, phrase: Phrase, spans: Spans, shortest: int) -> bool:
    """Whether it grew. The candidate then takes the longer term's name and figures."""
    corpus, longer = statistics.corpus, grown(phrase, spans)
    if longer.spelling.count(" ") + 1 < shortest:
        return False
    if longer != phrase:
        rows = corpus.in_training(longer.rows(corpus.rows))
        candidate.term, candidate.also = (
            longer.spelling,
            [own for own in [candidate.term, *candidate.also] if own != longer.spelling][:MOST_FOLDED],
        )
        candidate.rows, candidate.distinct = len(rows), len(np.unique(corpus.groups[rows]))
        candidate.label_share = mean_of(corpus.task.has(corpus.classes.index(candidate.label), rows))
    # Without spaces, a piece of a word is no term of its own: deleting it would damage other words.
    if is_unspaced(phrase.words[0]) and isinstance(longer, Phrase) and len(longer.words) > 1:
        candidate.also = [own for own in candidate.also if set(longer.words).isdisjoint(own)]
    return longer != phrase
