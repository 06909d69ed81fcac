"""What the corpus alone says of whether a term is spurious."""

import unicodedata
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import RowNumbers, sample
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

# With fewer rows or occurrences, a term's copies, source and position say nothing.
_MIN_ROWS = 8
# A term's position is measured on a sample of this many occurrences.
_MAX_OCCURRENCES = 2_000
# How many of its members speak for a set.
_MAX_MEMBERS = 4
# The words that are written as names are found in a sample of this many rows.
_NAME_ROWS = 200_000


@dataclass(frozen=True)
class TermClues:
    """A term to be judged, and what the training rows say of it."""

    term: str
    label: int
    rows: RowNumbers
    """The training rows that hold it."""
    wordings: tuple[str, ...]
    """How a reader would put it. A set has a few of its members, and a matter of form has none."""
    clues: dict[str, float]
    """The signals that need no model, by their names in `SIGNALS`."""


def gather_clues(corpus: Corpus, terms: Sequence[str], bound: Sequence[str]) -> list[TermClues]:
    """Gather the clues of each term. `bound` is the same terms, each with what it takes from the workspace."""
    term_filter = filter_of(corpus.rows, bound)
    names = _names(corpus)
    token_terms = term_filter.of_tokens
    spans_by_term = dict(zip(token_terms.terms, token_terms.spans_of_each(corpus.rows), strict=True))
    rows_by_term = term_filter.rows_of_each(corpus.rows)

    subjects = []
    for spelling, term, corpus_rows in zip(terms, term_filter.terms, rows_by_term, strict=True):
        rows = corpus.in_training(corpus_rows)
        label = corpus.leaning(rows)
        wordings = _wordings(term)
        # A trait, such as a length, has rows but no tokens.
        spans = spans_by_term.get(term) or Spans(corpus.tokens, corpus_rows[:0], corpus_rows[:0])
        in_training = np.flatnonzero(np.isin(spans.occurrence_rows, rows))
        position = _fixed_position(spans.take(sample(in_training, _MAX_OCCURRENCES)))
        clues = _row_clues(corpus, rows, label) | _word_clues(wordings, names) | {"position": position}
        subjects.append(TermClues(spelling, label, rows, wordings, clues))
    return subjects


def _names(corpus: Corpus) -> set[str]:
    """Return the words that the training rows write as names."""
    # German gives every noun a capital.
    if corpus.tokens.vocabulary.tokenizer.language == "german":
        return set()
    return set(names_among(corpus.tokens.take(sample(corpus.train, _NAME_ROWS))))


def _wordings(term: Term) -> tuple[str, ...]:
    """Return a term as plain text that a model can be asked about. A set gives a few evenly spaced members."""
    if isinstance(term, TermSet):
        step = max(len(term.terms) // _MAX_MEMBERS, 1)
        members = [parse(term.speller, spelling) for spelling in term.terms[::step][:_MAX_MEMBERS]]
        return tuple(wording for member in members for wording in _wordings(member)[:1])
    if not isinstance(term, Phrase | Stem | Conjunction):
        return ()
    text = term.invented
    is_link_or_mention = text.startswith(("http", "@"))
    return (text,) if _has_letter_or_emoji(text) and not is_link_or_mention else ()


def _has_letter_or_emoji(text: str) -> bool:
    return any(character.isalpha() or unicodedata.category(character) == "So" for character in text)


def _row_clues(corpus: Corpus, rows: RowNumbers, label: int) -> dict[str, float]:
    """Return the signals that come from a term's rows and their labels. Not all speak for a spurious term."""
    distinct_rows = corpus.one_per_group(rows)
    counts = corpus.task.sizes(distinct_rows)
    z = float(corpus.task.leans(counts, len(distinct_rows), corpus.distinct_priors)[label])
    label_purity = float(purity(counts, np.array(len(distinct_rows)), corpus.priors, z=1)[label])
    copies = source = 0.0
    if len(rows) >= _MIN_ROWS:
        copies = _ramp(1 - len(distinct_rows) / len(rows), 0.2, 0.6)
        source = _one_source(corpus, rows)
    return {
        "strength": float(np.log(np.clip(z, 2, 5) / 3)),
        "copies": copies,
        "source": source,
        # No ordinary word is right every time, in so many rows.
        "certainty": _ramp(label_purity, 0.93, 0.98),
    }


def _word_clues(wordings: Sequence[str], names: Container[str]) -> dict[str, float]:
    """Return the signals that come from a term's words. Each is a share of its wordings."""
    if not wordings:
        return {"form": 1.0, "name": 0.0, "group": 0.0, "function word": 0.0}
    return {
        "form": 0.0,
        "name": float(np.mean([_content_is_among(wording, names) for wording in wordings])),
        "group": float(np.mean([_content_is_among(wording, BUILT_IN["identity"]) for wording in wordings])),
        "function word": float(np.mean([_has_no_content(wording) for wording in wordings])),
    }


def _content_is_among(wording: str, words: Container[str]) -> bool:
    """Return whether a wording has content words, and all of them are among some words."""
    content = [word for word in wording.split() if not is_stop_word(word) and word[0].isalpha()]
    return bool(content) and all(word in words for word in content)


def _has_no_content(wording: str) -> bool:
    return all(is_stop_word(word) or not _has_letter_or_emoji(word) for word in wording.split())


def _one_source(corpus: Corpus, rows: RowNumbers) -> float:
    """Return, from 0 to 1, how far some rows crowd into one source, beyond its share of all rows with their label."""
    if corpus.sources is None:
        return 0.0
    codes = corpus.sources.codes
    main_source = np.bincount(codes[rows]).argmax()
    label_rows = corpus.train[corpus.task.has(corpus.leaning(rows), corpus.train)]
    usual_share = np.mean(codes[label_rows] == main_source)
    share = np.mean(codes[rows] == main_source)
    return _ramp(float((share - usual_share) / max(1 - usual_share, 0.2)), 0.5, 0.9)


def _fixed_position(spans: Spans) -> float:
    """Return, from 0 to 1, how far a term keeps one distance from the start or the end of its text, beyond chance."""
    if len(spans) < _MIN_ROWS:
        return 0.0
    offsets = spans.tokens.cell_offsets
    cells = np.searchsorted(offsets, spans.starts, "right") - 1
    from_start = spans.starts - offsets[cells]
    from_end = offsets[cells + 1] - spans.stops
    share_in_one_place = max(np.bincount(from_start).max(), np.bincount(from_end).max()) / len(spans)
    by_chance = np.mean(1 / np.diff(offsets)[cells]) + len(spans) ** -0.5
    return _ramp(share_in_one_place - by_chance, 0.15, 0.5)


def _ramp(value: float, low: float, high: float) -> float:
    """Return 0 up to `low`, 1 from `high` on, and a straight line between them."""
    return float(np.clip((value - low) / (high - low), 0, 1))
