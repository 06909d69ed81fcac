"""Every term worth counting, in indexes. An index names at most one term a token, so one kernel counts them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from despur.core.arrays import Array, argsort_descending, inverse_index
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.tokenizer import Kind, Shape
from despur.core.corpus.tokens import Tokens
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.threads import parallel, thread_slices
from despur.ext import phrases

from .patterns import PATTERN_KINDS, Capitals, LinkHost, Pattern
from .phrase import Phrase
from .spelling import Speller
from .stem import Stem, shown_words
from .term import Term

# Terms × labels is the size of each index's table of counts.
_MOST_CELLS = 8_000_000
# A thread that looks for phrases gets at least this many cells of text.
_CELLS_A_THREAD = 50_000


@dataclass(frozen=True)
class TermIndex:
    """Some terms of one kind and length, numbered from 0 to `size`."""

    size: int
    span: int
    """Tokens in each term."""
    terms: Callable[[Tokens], Array]
    """For tokens of the corpus, the term that starts at each, or -1. It is as large as they are, so none is kept."""
    describe: Callable[[int], Term]
    """Gives the term that has a number."""
    words: Array | None = None
    """For phrases: terms × span, the number of each of their words in the first index."""
    ids: Array | None = None
    """For words: their ids in the vocabulary."""


def least_rows(corpus: Corpus) -> int:
    """Return in how many training rows a term must be to be counted.

    Rarer terms cannot be told from chance, and there are very many of them.
    """
    rows = len(corpus.train)
    return 2 if rows < 1_000 else min(max(3, rows // 50_000), 250)


def term_indexes(corpus: Corpus) -> list[TermIndex]:
    """Return the indexes of a corpus: words first, then the wider and the longer terms. That order settles ties."""
    words = _common(corpus, corpus.word_counts.rows)
    return [
        _word_index(corpus, words),
        _stem_index(corpus),
        *_pattern_indexes(corpus),
        *_phrase_indexes(corpus, words),
    ]


def _common(corpus: Corpus, row_counts: Array) -> Array:
    """Return the numbers of the terms that are in enough rows, in order. If too many are, the commonest stay."""
    frequent = np.flatnonzero(row_counts >= least_rows(corpus))
    most_terms = _MOST_CELLS // len(corpus.classes)
    return np.sort(frequent[argsort_descending(row_counts[frequent])[:most_terms]])


def _word_index(corpus: Corpus, words: Array) -> TermIndex:
    """Return the index of the single words that have these ids."""
    vocabulary = corpus.tokens.vocabulary

    def describe(index: int) -> Term:
        return Phrase(Speller.of(vocabulary), int(vocabulary.fields[words[index]]), (vocabulary.words[words[index]],))

    table = inverse_index(words, len(vocabulary))
    return TermIndex(len(words), 1, lambda tokens: tokens.translated(table), describe, ids=words)


def _class_index(
    corpus: Corpus, kind: Callable[[Speller, int, str], Term], classes: Array, names: list[str], least_words: int = 1
) -> TermIndex:
    """Return an index of terms that each stand for a class of words in one field, such as a stem.

    `classes` has each word's place in `names`, or -1. A class needs `least_words` words in the training rows.
    """
    vocabulary = corpus.tokens.vocabulary
    word_rows = corpus.word_counts.rows
    field_count = len(vocabulary.field_names)
    key_count = len(names) * field_count
    keys = classes.astype(np.int64) * field_count + vocabulary.fields
    is_seen = (classes >= 0) & (word_rows > 0)
    member_counts = np.bincount(keys[is_seen], minlength=key_count)
    row_counts = np.bincount(keys[is_seen], word_rows[is_seen], key_count)
    kept = _common(corpus, np.where(member_counts >= least_words, row_counts, 0))
    term_of_key = np.append(inverse_index(kept, key_count), -1)
    table = term_of_key[np.where(classes >= 0, keys, -1)]

    def describe(index: int) -> Term:
        name, field = divmod(int(kept[index]), field_count)
        return kind(Speller.of(vocabulary), field, names[name])

    return TermIndex(len(kept), 1, lambda tokens: tokens.translated(table), describe)


def _stem_index(corpus: Corpus) -> TermIndex:
    """Return the index of the stems that several words have, each named by a word where it can be."""
    corpus.find_stems()
    stems = corpus.tokens.vocabulary.stems
    shown = shown_words(corpus.tokens.vocabulary, corpus.word_counts.rows)
    names = [shown.get(spelling, spelling) for spelling in stems.spellings]
    return _class_index(corpus, Stem, stems.of_word, names, least_words=2)


def _pattern_indexes(corpus: Corpus) -> Iterator[TermIndex]:
    """Yield the indexes of the kinds of token, of the hosts of links, and of capitals."""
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
    """Yield the indexes of the phrases of two and of three of the common words.

    A phrase is a pair in one 64-bit number. The high half is its head, a word or a shorter phrase, and the low half is
    the word that stands `gap` tokens after the head's start.
    """
    vocabulary = corpus.tokens.vocabulary
    is_usable = (inverse_index(words, len(vocabulary)) >= 0) & ~np.isin(vocabulary.kinds, (Kind.URL, Kind.HIDDEN))
    pairs_by_gap: tuple[Array, ...] = ()
    phrase_words = np.arange(len(vocabulary))[:, None]
    for gap in (1, 2):
        pairs, row_counts = _counted_pairs(corpus, _phrases_in(corpus.tokens, pairs_by_gap), gap)
        phrase_words = np.column_stack([phrase_words[pairs >> 32], pairs & 0xFFFFFFFF])
        kept = _common(corpus, np.where(is_usable[phrase_words].all(axis=1), row_counts, 0))
        pairs_by_gap = (*pairs_by_gap, pairs[kept])
        phrase_words = phrase_words[kept]
        yield TermIndex(
            size=len(phrase_words),
            span=gap + 1,
            terms=partial(_phrases_in, pairs_by_gap=pairs_by_gap),
            describe=partial(_phrase, vocabulary, phrase_words),
            words=np.searchsorted(words, phrase_words),
        )


def _phrase(vocabulary: Vocabulary, phrase_words: Array, index: int) -> Term:
    """Return the term for one row of phrases × word ids."""
    ids = phrase_words[index]
    words = tuple(vocabulary.words[word] for word in ids)
    return Phrase(Speller.of(vocabulary), int(vocabulary.fields[ids[0]]), words)


def _phrases_in(tokens: Tokens, pairs_by_gap: tuple[Array, ...]) -> Array:
    """Return the phrase of the last pairs that starts at each token, or -1. With no pairs, return the words."""
    offsets = tokens.cell_offsets
    parts = [offsets[part.start : part.stop + 1] for part in thread_slices(len(offsets) - 1, least=_CELLS_A_THREAD)]
    heads = tokens.ids
    out = np.empty(len(tokens.ids), np.int32)
    for gap, pairs in enumerate(pairs_by_gap, 1):
        parallel(partial(phrases.look_up_pairs, heads, tokens.ids, phrases.table_of(pairs), gap, out), parts)
        heads = out
    return heads


def _counted_pairs(corpus: Corpus, heads: Array, gap: int) -> tuple[Array, Array]:
    """Return the pairs in order, and how many training rows hold each. A sketch first rules out most rare ones."""
    ids = corpus.tokens.ids
    offsets = corpus.tokens.cell_offsets
    field_count = len(corpus.tokens.vocabulary.field_names)
    cells = (corpus.train[:, None] * field_count + np.arange(field_count)).ravel()
    parts = [cells[part] for part in thread_slices(len(cells), least=max(_CELLS_A_THREAD, len(cells) // 4))]

    sketch_size = 1 << max(16, (2 * len(ids) // least_rows(corpus)).bit_length())
    sketches = parallel(lambda part: phrases.sketch_pairs(heads, ids, offsets, part, gap, sketch_size), parts)
    common = np.packbits(np.sum(sketches, axis=0, dtype=np.uint16) >= least_rows(corpus), bitorder="little")

    tallies = np.concatenate(parallel(lambda part: phrases.count_pairs(heads, ids, offsets, part, gap, common), parts))
    pairs, pair_numbers = np.unique(tallies["pair"].astype(np.int64), return_inverse=True)
    return pairs, np.bincount(pair_numbers, tallies["number"], len(pairs))
