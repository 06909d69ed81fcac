"""Cuts text into tokens. The scanning is a kernel; only distinct words beyond ASCII are folded here."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, blocks, offsets_of
from despur.core.threads import TurnOrder, parallel, thread_count
from despur.ext import counting
from despur.ext import tokenizer as kernel

from .texts import Texts

Kind = kernel.Kind
Shape = kernel.Shape

# The fewest bytes of text that a thread scans at a time.
_SMALLEST_CHUNK = 1 << 16
# The most bytes of text that a thread scans at a time.
_LARGEST_CHUNK = 1 << 24
# The lexicon starts with room for at most this many words, and grows if there are more.
_MOST_EXPECTED = 250_000
_DECORATIONS = re.compile(
    "[\ufe00-\ufe0f"  # variation selectors
    "\u0640\u07fa\u180a"  # strokes that stretch a word in Arabic, N'Ko and Mongolian
    "\u064b-\u0652\u0670\u06d6-\u06dc\u06df-\u06e4\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # optional vowels
    "\u0305\u0332-\u0338\u033f\u035c-\u0362\u0488\u0489\u20d0-\u20f0]"  # lines over, under, through and around a letter
    "|(?<=[i\u0131])\u0307+|(?<=[\u0430-\u045f])\u0301+"  # the dot of a folded İ, and stress in Cyrillic
)
# Capitals do not tell these apart: I stands for both i and ı, and Greek ones have no accents.
_AS_IN_CAPITALS = str.maketrans("ıάέήίόύώΐΰ", "iαεηιουωϊϋ")


@dataclass(frozen=True)
class Scan:
    """The tokens of some cells, before their words are told apart by field."""

    words: bytes
    """Every distinct word, each followed by a line feed."""
    kinds: Array
    """Each word's `Kind`."""
    ids: Array
    """Each token's word."""
    shapes: Array
    """Each token's `Shape`, or 0 for lower case."""
    offsets: Array
    """Cells + 1: where each cell's tokens start."""


@dataclass(frozen=True)
class Tokenizer:
    """The settings by which text is cut into tokens, and the language in which its words are stemmed."""

    style: str = "default"
    cased: bool = False
    drop_header: bool = False
    language: str = "english"

    def scan(self, texts: Texts) -> Scan:
        """Tokenise every cell, on several threads. The ids do not depend on their number."""
        size = int(texts.offsets[-1] - texts.offsets[0]) + len(texts.offsets)
        chunk_size = min(max(size // thread_count() + 1, _SMALLEST_CHUNK), _LARGEST_CHUNK)
        chunks = blocks(texts.offsets, chunk_size) or [slice(0, 0)]
        lexicon = kernel.Lexicon(min(size // 64, _MOST_EXPECTED))
        turns = TurnOrder()

        def scan_chunk(number: int) -> tuple[Array, Array, Array]:
            # Words are numbered by first sight, so the chunks join the lexicon in order.
            with turns.holding(number) as wait:
                chunk_lexicon, ids, shapes, _, lengths = self._run(texts, chunks[number], spans=False)
                wait()
                table = lexicon.absorb(chunk_lexicon, self._fold)
            counting.translate(ids, table, ids)
            return ids, shapes, lengths

        ids, shapes, lengths = zip(*parallel(scan_chunk, range(len(chunks))), strict=True)
        all_ids = np.concatenate(ids, out=kernel.on_huge_pages(sum(map(len, ids)), np.int32))
        offsets = offsets_of(np.concatenate(lengths))
        return Scan(lexicon.blob(), lexicon.kinds(), all_ids, np.concatenate(shapes), offsets)

    def words(self, text: str) -> list[str]:
        """Return the tokens of one text, as the vocabulary spells them."""
        scan = self.scan(Texts.of([text]))
        spellings = scan.words.decode().split("\n")
        return [spellings[word] for word in scan.ids.tolist()]

    def spans(self, text: str) -> Array:
        """Return tokens × 2: the start and the end of each token, in characters."""
        return self.spans_by_cell([text])[0]

    def spans_by_cell(self, texts: Sequence[str]) -> list[Array]:
        """Return the `spans` of several texts, found in one pass."""
        if not texts:
            return []
        cells = Texts.of(texts)
        _, _, _, byte_spans, lengths = self._run(cells, slice(0, len(texts)), spans=True)
        byte_spans = byte_spans - np.repeat(cells.offsets[:-1], lengths)[:, None]
        by_cell = np.split(byte_spans, np.cumsum(lengths)[:-1])
        return [_in_characters(text, spans) for text, spans in zip(texts, by_cell, strict=True)]

    def _run(self, texts: Texts, cells: slice, spans: bool) -> tuple[kernel.Lexicon, Array, Array, Array, Array]:
        """Run the kernel on some cells. Return their lexicon, ids, shapes, spans in bytes, and lengths in tokens."""
        offsets = texts.offsets[cells.start : cells.stop + 1]
        style = kernel.Style[self.style.upper()]
        return kernel.tokenize_cells(texts.data, offsets, style, self.cased, self.drop_header, spans)

    def _fold(self, word: str, kind: int) -> str:
        if self.style != "default":
            return word if self.cased else word.lower()
        return _fold_symbol(word) if kind == Kind.SIGN else _fold_word(word)


def _in_characters(text: str, byte_offsets: Array) -> Array:
    """Turn offsets into a text's UTF-8 into offsets into its characters."""
    if text.isascii():
        return byte_offsets
    starts_a_character = (Texts.of([text]).data & 0xC0) != 0x80
    return offsets_of(starts_a_character)[byte_offsets]


def _fold_symbol(symbol: str) -> str:
    """Return the plain form of a symbol. A full-width ！ is a !, but ™ does not become a word."""
    plain = unicodedata.normalize("NFKC", symbol)
    return plain if len(plain) == 1 and plain != "_" and unicodedata.category(plain)[0] in "PS" else symbol


def _fold_word(word: str) -> str:
    """Fold case, compatibility forms and decorations, unless that makes more than one token, as with ﷺ."""
    plain = _DECORATIONS.sub("", word) or word
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", plain).casefold())
    folded = unicodedata.normalize("NFKC", _DECORATIONS.sub("", folded) or folded).translate(_AS_IN_CAPITALS)
    if folded == word or (folded.isascii() and folded.isalnum()):
        return folded
    texts = Texts.of([folded])
    spans = kernel.tokenize_cells(texts.data, texts.offsets, kernel.Style.DEFAULT, False, False, True)[3]
    is_one_token = spans.tolist() == [[0, len(texts.data)]]
    return folded if is_one_token and not _is_mark(folded[0]) else word


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"
