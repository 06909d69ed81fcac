"""Cuts text into tokens. The scanning is a kernel; only distinct words beyond ASCII are folded here."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from despur.ext import counting
from despur.ext import tokenizer as kernel

from ..arrays import Array, blocks, offsets_of
from ..threads import parallel, thread_count
from .texts import Texts

Kind = kernel.Kind
Shape = kernel.Shape

_SMALLEST_CHUNK, _LARGEST_CHUNK = 1 << 16, 1 << 24
_VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f]")


@dataclass(frozen=True)
class Scan:
    words: bytes
    kinds: Array
    ids: Array
    shapes: Array
    offsets: Array


@dataclass(frozen=True)
class Tokenizer:
    style: str = "default"
    cased: bool = False
    drop_header: bool = False
    language: str = "english"

    def scan(self, texts: Texts) -> Scan:
        size = int(texts.offsets[-1] - texts.offsets[0]) + len(texts.offsets)
        chunks = blocks(texts.offsets, min(max(size // thread_count() + 1, _SMALLEST_CHUNK), _LARGEST_CHUNK))
        parts = parallel(lambda cells: self._run(texts, cells, spans=False), chunks or [slice(0, 0)])
        lexicon = kernel.Lexicon(size // 64 if size < _LARGEST_CHUNK else 0)
        numbers = [lexicon.absorb(part[0], self._fold) for part in parts]
        bounds = offsets_of(np.array([len(part[1]) for part in parts]))
        ids = np.empty(bounds[-1], np.int32)
        for part, table, start, stop in zip(parts, numbers, bounds, bounds[1:], strict=False):
            counting.translate(part[1], table, ids[start:stop])
        shapes, lengths = (np.concatenate([part[at] for part in parts]) for at in (2, 4))
        return Scan(lexicon.blob(), lexicon.kinds(), ids, shapes, offsets_of(lengths))

    def words(self, text: str) -> list[str]:
        scan = self.scan(Texts.of([text]))
        spellings = scan.words.decode().split("\n")
        return [spellings[word] for word in scan.ids.tolist()]

    def spans(self, text: str) -> Array:
        """The start and end of each token, in characters."""
        texts = Texts.of([text])
        byte_spans = self._run(texts, slice(0, 1), spans=True)[3]
        return byte_spans if text.isascii() else offsets_of(texts.data & 0xC0 != 0x80)[byte_spans]

    def _run(self, texts: Texts, cells: slice, spans: bool) -> tuple[kernel.Lexicon, Array, Array, Array, Array]:
        offsets = texts.offsets[cells.start : cells.stop + 1]
        style = kernel.Style[self.style.upper()]
        return kernel.tokenize_cells(texts.data, offsets, style, self.cased, self.drop_header, spans)

    def _fold(self, word: str, kind: int) -> str:
        if self.style != "default":
            return word if self.cased else word.lower()
        return _fold_symbol(word) if kind == Kind.SIGN else _fold_word(word)


def _fold_symbol(symbol: str) -> str:
    """A full-width ！ is a !, but ™ does not become a word."""
    plain = unicodedata.normalize("NFKC", symbol)
    return plain if len(plain) == 1 and plain != "_" and unicodedata.category(plain)[0] in "PS" else symbol


def _fold_word(word: str) -> str:
    """Compatibility forms and case are folded, unless that would make more than one token, as it does with ﷺ."""
    word = _VARIATION_SELECTORS.sub("", word)
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", word).casefold())
    if folded == word or (folded.isascii() and folded.isalnum()):
        return folded
    texts = Texts.of([folded])
    spans = kernel.tokenize_cells(texts.data, texts.offsets, kernel.Style.DEFAULT, False, False, True)[3]
    return folded if spans.tolist() == [[0, len(texts.data)]] and not _is_mark(folded[0]) else word


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"
