"""What the corpus alone says of whether a term is spurious."""

import unicodedata
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, RowNumbers, sample
from despur.core.corpus.association import purity
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.stop_words import is_stop_word
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import parse
from despur.core.terms.phrase import Phrase
from despur.core.terms.sets import TermSet, names_among
from despur.core.terms.spans import Spans
from despur.core.terms.stem import Stem
from despur.core.terms.template import Conjunction
from despur.core.terms.term import Term
from despur.core.terms.word_lists import BUILT_IN

_LEAST_ROWS, _MOST_OCCURRENCES, _MOST_MEMBERS = 8, 2_000, 4


@dataclass(frozen=True)
class TermClues:
    """A term to be judged, in the training rows."""

    term: str
    label: int
    rows: RowNumbers
    wordings: tuple[str, ...]
    """How a reader would put it. A set has its commonest members, and a matter of form has none."""
    clues: dict[str, float]


def subjects_of(corpus: Corpus, terms: Sequence[str], bound: Sequence[str]) -> list[TermClues]:
    """`bound` is the same terms, each with what it takes from the workspace."""
    features, names = filter_of(corpus.rows, bound), set[str]()
    # German gives every noun a capital.
    if corpus.tokens.vocabulary.tokenizer.language != "german":
        names = set(names_among(corpus.tokens.take(sample(corpus.train, 200_000))))
    places, subjects = (
        dict(zip(features.of_tokens.features, features.of_tokens.spans_of_each(corpus.rows), strict=True)),
        [],
    )
    for term, feature, holders in zip(terms, features.features, features.rows_of_each(corpus.rows), strict=True):
        spans = places.get(feature) or Spans(corpus.tokens, holders[:0], holders[:0])
        rows = corpus.in_training(holders)
        own = spans.take(sample(np.flatnonzero(np.isin(spans.occurrence_rows, rows)), _MOST_OCCURRENCES))
        label, wordings = corpus.leaning(rows), _wordings(feature)
        clues = _of_rows(corpus, rows, label) | _of_words(wordings, names) | {"position": _fixed_position(own)}
        subjects.append(TermClues(term, label, rows, wordings, clues))
    return subjects


def _wordings(feature: Term) -> tuple[str, ...]:
    if isinstance(feature, TermSet):
        step = max(len(feature.terms) // _MOST_MEMBERS, 1)
        members = (parse(feature.speller, term) for term in feature.terms[::step][:_MOST_MEMBERS])
        return tuple(wording for member in members for wording in _wordings(member)[:1])
    if isinstance(feature, Phrase | Stem | Conjunction) and any(map(_says_something, feature.invented)):
        return () if feature.invented.startswith(("http", "@")) else (feature.invented,)
    return ()


def _says_something(character: str) -> bool:
    """A letter, or an emoji."""
    return character.isalpha() or unicodedata.category(character) == "So"


def _of_rows(corpus: Corpus, rows: RowNumbers, label: int) -> dict[str, float]:
    distinct = corpus.one_a_group(rows)
    sizes, is_enough = corpus.task.sizes(distinct), len(rows) >= _LEAST_ROWS
    lean = float(corpus.task.leans(sizes, len(distinct), corpus.distinct_priors)[label])
    return {
        "strength": float(np.log(np.clip(lean, 2, 5) / 3)),
        "copies": is_enough * _ramp(1 - len(distinct) / max(len(rows), 1), 0.2, 0.6),
        "source": is_enough * _one_source(corpus, rows),
        # No ordinary word is right every time, in so many rows.
        "certainty": _ramp(float(purity(sizes, np.array(len(distinct)), corpus.priors, z=1)[label]), 0.93, 0.98),
    }


def _of_words(wordings: Sequence[str], names: Container[str]) -> dict[str, float]:
    if not wordings:
        return {"form": 1.0, "name": 0.0, "group": 0.0, "function word": 0.0}
    content = [
        [word for word in wording.split() if not is_stop_word(word) and word[0].isalpha()] for wording in wordings
    ]
    is_empty = [
        all(is_stop_word(word) or not any(map(_says_something, word)) for word in wording.split())
        for wording in wordings
    ]
    groups = BUILT_IN["identity"]
    return {
        "form": 0.0,
        "name": float(np.mean([bool(own) and all(word in names for word in own) for own in content])),
        "group": float(np.mean([bool(own) and all(word in groups for word in own) for own in content])),
        "function word": float(np.mean(is_empty)),
    }


def _one_source(corpus: Corpus, rows: RowNumbers) -> float:
    """How far its rows crowd into one source, beyond that source's share of all rows with their labels."""
    if corpus.sources is None or not len(rows):
        return 0.0
    codes, peers = corpus.sources.codes, corpus.train[corpus.task.has(corpus.leaning(rows), corpus.train)]
    usual = np.mean(codes[peers] == (source := np.bincount(codes[rows]).argmax()))
    return _ramp(float((np.mean(codes[rows] == source) - usual) / max(1 - usual, 0.2)), 0.5, 0.9)


def _fixed_position(spans: Spans) -> float:
    """Whether it stands so many tokens from the start, or from the end, more often than a word at random would."""
    if len(spans) < _LEAST_ROWS:
        return 0.0
    offsets = spans.tokens.cell_offsets
    cells = np.searchsorted(offsets, spans.starts, "right") - 1
    places: list[Array] = [spans.starts - offsets[cells], offsets[cells + 1] - spans.stops]
    chance = np.mean(1 / np.diff(offsets)[cells]) + len(spans) ** -0.5
    return _ramp(max(np.bincount(own).max() for own in places) / len(spans) - chance, 0.15, 0.5)


def _ramp(value: float, low: float, high: float) -> float:
    return float(np.clip((value - low) / (high - low), 0, 1))
