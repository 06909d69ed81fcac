"""Every term worth counting, in indexes. An index names at most one term a token, so one kernel counts them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from despur.core.arrays import Array, best_first, numbering
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.tokenizer import Kind, Shape
from despur.core.corpus.tokens import Tokens
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.threads import parallel, shares
from despur.ext import phrases

from .patterns import PATTERN_KINDS, Capitals, LinkHost, Pattern
from .phrase import Phrase
from .spelling import Speller
from .stem import Stem, shown_words
from .term import Term

# Terms × labels is the size of each index's table of counts.
_MOST_CELLS = 8_000_000


@dataclass(frozen=True)
class TermIndex:
    size: int
    span: int
    """Tokens in each term."""
    terms: Callable[[Tokens], Array]
    """For tokens of the corpus, the term that starts at each, or -1. It is as large as they are, so none is kept."""
    describe: Callable[[int], Term]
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


def _word_index(corpus: Corpus, words: Array) -> TermIndex:
    vocabulary = corpus.tokens.vocabulary

    def describe(index: int) -> Term:
        return Phrase(Speller.of(vocabulary), int(vocabulary.fields[words[index]]), (vocabulary.words[words[index]],))

    table = numbering(words, len(vocabulary))
    return TermIndex(len(words), 1, lambda tokens: tokens.translated(table), describe, ids=words)


def _class_index(
    corpus: Corpus, kind: Callable[[Speller, int, str], Term], classes: Array, names: list[str], least_words: int = 1
) -> TermIndex:
    """Terms that stand for a set of words. `classes` gives each word's set, or -1."""
    vocabulary, counts = corpus.tokens.vocabulary, corpus.word_counts.rows
    fields = len(vocabulary.field_names)
    keys = classes.astype(np.int64) * fields + vocabulary.fields
    seen = (classes >= 0) & (counts > 0)
    members = np.bincount(keys[seen], minlength=len(names) * fields)
    kept = _common(corpus, np.bincount(keys[seen], counts[seen], len(members)) * (members >= least_words))
    table = np.append(numbering(kept, len(members)), -1)[np.where(classes >= 0, keys, -1)]

    def describe(index: int) -> Term:
        name, field = divmod(int(kept[index]), fields)
        return kind(Speller.of(vocabulary), field, names[name])

    return TermIndex(len(kept), 1, lambda tokens: tokens.translated(table), describe)


def _stem_index(corpus: Corpus) -> TermIndex:
    corpus.find_stems()
    stems = corpus.tokens.vocabulary.stems
    shown = shown_words(corpus.tokens.vocabulary, corpus.word_counts.rows)
    return _class_index(
        corpus, Stem, stems.of_word, [shown.get(spelling, spelling) for spelling in stems.spellings], least_words=2
    )


def _pattern_indexes(corpus: Corpus) -> Iterator[TermIndex]:
    vocabulary = corpus.tokens.vocabulary
    patterns = np.full(len(vocabulary), -1)
    for number, kind in enumerate(PATTERN_KINDS.values()):
        patterns[vocabulary.kinds == kind] = number
    yield _class_index(corpus, Pattern, patterns, list(PATTERN_KINDS))
    yield _class_index(corpus, LinkHost, *vocabulary.hosts)

    def capitals(tokens: Tokens) -> Array:
        fields = tokens.translated(vocabulary.fields)
        fields[tokens.shapes != Shape.CAPITALS] = -1
        return fields

    yield TermIndex(len(vocabulary.field_names), 1, capitals, partial(Capitals, Speller.of(vocabulary)))


def _phrase_indexes(corpus: Corpus, words: Array) -> Iterator[TermIndex]:
    """A phrase is a pair: a word or a shorter phrase, and the word after it."""
    vocabulary = corpus.tokens.vocabulary
    is_usable = (numbering(words, len(vocabulary)) >= 0) & ~np.isin(vocabulary.kinds, (Kind.URL, Kind.HIDDEN))
    pairs_by_gap, parts = tuple[Array, ...](), np.arange(len(vocabulary))[:, None]
    for gap in (1, 2):
        pairs, row_counts = _counted_pairs(corpus, _phrases_in(corpus.tokens, pairs_by_gap), gap)
        parts = np.column_stack([parts[pairs >> 32], pairs & 0xFFFFFFFF])
        kept = _common(corpus, row_counts * is_usable[parts].all(axis=1))
        pairs_by_gap, parts = (*pairs_by_gap, pairs[kept]), parts[kept]
        terms, describe = partial(_phrases_in, pairs_by_gap=pairs_by_gap), partial(_phrase, vocabulary, parts)
        yield TermIndex(len(parts), gap + 1, terms, describe, np.searchsorted(words, parts))


def _phrase(vocabulary: Vocabulary, parts: Array, index: int) -> Term:
    words = tuple(vocabulary.words[word] for word in parts[index])
    return Phrase(Speller.of(vocabulary), int(vocabulary.fields[parts[index, 0]]), words)


def _phrases_in(tokens: Tokens, pairs_by_gap: tuple[Array, ...]) -> Array:
    heads, out, offsets = tokens.ids, np.empty(len(tokens.ids), np.int32), tokens.cell_offsets
    parts = [offsets[part.start : part.stop + 1] for part in shares(len(offsets) - 1, least=50_000)]
    for gap, pairs in enumerate(pairs_by_gap, 1):
        parallel(partial(phrases.look_up_pairs, heads, tokens.ids, phrases.table_of(pairs), gap, out), parts)
        heads = out
    return heads


def _counted_pairs(corpus: Corpus, heads: Array, gap: int) -> tuple[Array, Array]:
    """Pairs in order, and how many training rows hold each. A sketch first rules out most of the rare ones."""
    ids, offsets, fields = corpus.tokens.ids, corpus.tokens.cell_offsets, len(corpus.tokens.vocabulary.field_names)
    cells = (corpus.train[:, None] * fields + np.arange(fields)).ravel()
    parts = [cells[part] for part in shares(len(cells), least=max(50_000, len(cells) // 4))]
    size = 1 << max(16, (2 * len(ids) // least_rows(corpus)).bit_length())
    sketches = parallel(lambda part: phrases.sketch_pairs(heads, ids, offsets, part, gap, size), parts)
    common = np.packbits(np.sum(sketches, axis=0, dtype=np.uint16) >= least_rows(corpus), bitorder="little")
    found = np.concatenate(parallel(lambda part: phrases.count_pairs(heads, ids, offsets, part, gap, common), parts))
    pairs, numbers = np.unique(found["pair"].astype(np.int64), return_inverse=True)
    return pairs, np.bincount(numbers, found["number"], len(pairs))
