"""Every term worth counting, in indexes. An index names at most one term a token, so one kernel counts them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from despur.ext import phrases

from ..arrays import Array, best_first
from ..corpus.corpus import Corpus
from ..corpus.counts import count_words
from ..corpus.tokenizer import Kind, Shape
from ..corpus.tokens import translate
from ..threads import parallel, shares
from .feature import Feature
from .patterns import PATTERN_KINDS, Capitals, Host, Pattern
from .phrase import Phrase
from .spelling import Speller
from .stem import Stem, shown_words

# Terms × labels is the size of each index's table of counts.
_MOST_CELLS = 8_000_000


@dataclass(frozen=True)
class TermIndex:
    size: int
    span: int
    """Tokens in each term."""
    terms: Callable[[], Array]
    """Makes the array, aligned with the tokens, of the term that starts at each, or -1."""
    describe: Callable[[int], Feature]
    words: Array | None = None
    """For phrases: terms × span, the number of each of their words in the first index."""
    ids: Array | None = None
    """For words: their ids in the vocabulary."""


def least_rows(corpus: Corpus) -> int:
    """Rarer terms cannot be told from chance, and there are very many of them."""
    rows = len(corpus.train)
    return 2 if rows < 1_000 else min(max(3, rows // 50_000), 250)


def term_indexes(corpus: Corpus) -> list[TermIndex]:
    """Words first, then the wider and the longer terms: the order in which ties are settled."""
    words = _common(corpus, corpus.word_counts.rows)
    return [
        _word_index(corpus, words),
        _stem_index(corpus),
        *_pattern_indexes(corpus),
        *_phrase_indexes(corpus, words),
    ]


def _common(corpus: Corpus, row_counts: Array) -> Array:
    kept = np.flatnonzero(row_counts >= least_rows(corpus))
    return np.sort(kept[best_first(row_counts[kept])[: _MOST_CELLS // len(corpus.classes)]])


def _numbering(kept: Array, size: int) -> Array:
    table = np.full(size, -1, np.int32)
    table[kept] = np.arange(len(kept))
    return table


def _word_index(corpus: Corpus, words: Array) -> TermIndex:
    vocabulary = corpus.tokens.vocabulary

    def describe(index: int) -> Feature:
        return Phrase(Speller.of(vocabulary), int(vocabulary.fields[words[index]]), (vocabulary.words[words[index]],))

    return TermIndex(
        len(words), 1, lambda: corpus.tokens.translated(_numbering(words, len(vocabulary))), describe, ids=words
    )


def _class_index(
    corpus: Corpus, kind: Callable[[Speller, int, str], Feature], classes: Array, names: list[str], least_words: int = 1
) -> TermIndex:
    """Terms that stand for a set of words. `classes` gives each word's set, or -1."""
    vocabulary, counts = corpus.tokens.vocabulary, corpus.word_counts.rows
    fields = len(vocabulary.field_names)
    keys = classes.astype(np.int64) * fields + vocabulary.fields
    seen = (classes >= 0) & (counts > 0)
    members = np.bincount(keys[seen], minlength=len(names) * fields)
    kept = _common(corpus, np.bincount(keys[seen], counts[seen], len(members)) * (members >= least_words))
    table = np.append(_numbering(kept, len(members)), -1)[np.where(classes >= 0, keys, -1)]

    def describe(index: int) -> Feature:
        name, field = divmod(int(kept[index]), fields)
        return kind(Speller.of(vocabulary), field, names[name])

    return TermIndex(len(kept), 1, lambda: corpus.tokens.translated(table), describe)


def _stem_index(corpus: Corpus) -> TermIndex:
    corpus.find_stems()
    stems = corpus.tokens.vocabulary.stems
    shown = shown_words(corpus.tokens.vocabulary, corpus.word_counts.rows)
    return _class_index(
        corpus, Stem, stems.of_word, [shown.get(spelling, spelling) for spelling in stems.spellings], least_words=2
    )


def _pattern_indexes(corpus: Corpus) -> Iterator[TermIndex]:
    tokens, vocabulary = corpus.tokens, corpus.tokens.vocabulary
    patterns = np.full(len(vocabulary), -1)
    for number, kind in enumerate(PATTERN_KINDS.values()):
        patterns[vocabulary.kinds == kind] = number
    yield _class_index(corpus, Pattern, patterns, list(PATTERN_KINDS))
    yield _class_index(corpus, Host, *vocabulary.hosts)

    def capitals() -> Array:
        fields = tokens.translated(vocabulary.fields)
        fields[tokens.shapes != Shape.CAPITALS] = -1
        return fields

    yield TermIndex(len(vocabulary.field_names), 1, capitals, partial(Capitals, Speller.of(vocabulary)))


def _phrase_indexes(corpus: Corpus, words: Array) -> Iterator[TermIndex]:
    vocabulary = corpus.tokens.vocabulary
    usable = words[~np.isin(vocabulary.kinds[words], (Kind.URL, Kind.HIDDEN))]
    tails = corpus.tokens.translated(np.where(_numbering(usable, len(vocabulary)) >= 0, np.arange(len(vocabulary)), -1))
    heads, parts = tails, np.arange(len(vocabulary))[:, None]
    for gap in (1, 2):
        heads, pairs = _common_pairs(corpus, heads, tails, gap)
        parts = np.column_stack([parts[pairs >> 32], pairs & 0xFFFFFFFF])
        yield replace(_phrase_index(corpus, heads, parts), words=np.searchsorted(words, parts))


def _phrase_index(corpus: Corpus, terms: Array, parts: Array) -> TermIndex:
    vocabulary = corpus.tokens.vocabulary

    def describe(index: int) -> Feature:
        words = tuple(vocabulary.words[word] for word in parts[index])
        return Phrase(Speller.of(vocabulary), int(vocabulary.fields[parts[index, 0]]), words)

    return TermIndex(len(parts), parts.shape[1], lambda: terms, describe)


def _common_pairs(corpus: Corpus, heads: Array, tails: Array, gap: int) -> tuple[Array, Array]:
    """Numbers the pairs that are in enough training rows. A sketch first rules out most of the rare ones."""
    offsets, fields = corpus.tokens.cell_offsets, len(corpus.tokens.vocabulary.field_names)
    cells = (corpus.train[:, None] * fields + np.arange(fields)).ravel()
    parts = [cells[part] for part in shares(len(cells), least=max(50_000, len(cells) // 4))]
    size = 1 << max(16, (2 * len(tails) // least_rows(corpus)).bit_length())
    sketches = parallel(lambda part: phrases.sketch_pairs(heads, tails, offsets, part, gap, size), parts)
    common = np.packbits(np.sum(sketches, axis=0, dtype=np.uint16) >= least_rows(corpus), bitorder="little")
    terms = np.full(len(tails), -1, np.int32)
    found = parallel(lambda part: phrases.number_pairs(heads, tails, offsets, part, gap, common, terms), parts)
    pairs, numbers = np.unique(np.concatenate(found), return_inverse=True)
    for part, table in zip(parts, np.split(numbers, np.cumsum([len(own) for own in found])[:-1]), strict=True):
        translate(terms[offsets[part[0]] : offsets[part[-1] + 1]], table, in_place=True)
    kept = _common(corpus, count_words(terms, len(pairs), corpus.tokens.offsets, corpus.train).rows)
    return translate(terms, _numbering(kept, len(pairs)), in_place=True), pairs[kept]
