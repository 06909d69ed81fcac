"""How the words and the field of a term are written, under a corpus's tokenizer."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from despur.core.corpus.tokenizer import Tokenizer
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.errors import InputError

INVISIBLE = "<invisible>"
"""The token of an invisible character, such as a zero-width space."""
LONGEST_TERM = 1_000
"""The most tokens that a term can have."""

_FIELD = re.compile(r"([^\W\d]\w*):[^\s/]")
# How Unicode's names of characters begin, in the scripts that put no spaces between words.
_UNSPACED = ("CJK ", "HIRAGANA ", "KATAKANA", "THAI ", "LAO ", "KHMER ", "MYANMAR ")


@dataclass(frozen=True)
class Speller:
    """All that the meaning of a spelling may depend on. The rows at hand are no part of it."""

    tokenizer: Tokenizer
    field_names: tuple[str, ...] = ("text",)

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Self:
        """Return the speller for the rows that have this vocabulary."""
        return cls(vocabulary.tokenizer, vocabulary.field_names)

    def words(self, text: str) -> list[str]:
        """Return the tokens of a term's text. Raises if there are too many."""
        if text.isascii() and text.isalpha() and text.islower():
            return [text]
        if self.tokenizer.style == "default":
            text = text.replace(INVISIBLE, " \u200b ")
        words = replace(self.tokenizer, drop_header=False).words(text)
        if len(words) > LONGEST_TERM:
            raise InputError(f"A term can have at most {LONGEST_TERM:,} tokens; this one has {len(words):,}.")
        return words

    def starred_word(self, text: str) -> str | None:
        """Return the word of a text that is written as `word*`, or None for any other text."""
        if not (text.endswith("*") and text[-2:-1].strip()):
            return None
        words = self.words(text[:-1])
        return words[0] if len(words) == 1 and re.match(r"\w", words[0]) else None

    def join(self, words: Sequence[str]) -> str:
        """Join words with spaces, except in a script that has none and around a hyphen."""
        spaced = " ".join(words)
        if len(words) == 1 or self.tokenizer.style != "default":
            return spaced
        if any(map(is_unspaced, words)) and all(is_unspaced(word) or not word[0].isalnum() for word in words):
            tight = "".join(words)
        elif "-" in words[1:-1]:
            tight = re.sub(r"(?<=\w) - (?=\w)", "-", spaced)
        else:
            return spaced
        # Without spaces, 好 * would read as a stem, and 问 : 好 as a word in a field.
        is_plain = self.split_field(tight)[0] is None and self.starred_word(tight) is None
        return tight if is_plain and self.words(tight) == list(words) else spaced

    def split_field(self, text: str) -> tuple[int | None, str]:
        """Split `FIELD:body` into the field's number and the body. The number is None if no field is named."""
        if len(self.field_names) > 1:
            longest_first = sorted(enumerate(self.field_names), key=lambda entry: -len(entry[1]))
            for field, name in longest_first:
                prefix = text[: len(name) + 1]
                body = text[len(name) + 1 :].strip()
                if prefix.lower() == f"{name.lower()}:" and body:
                    return field, body
        return None, text

    def with_field(self, body: str, field: int | None) -> str:
        """Return a term's body with the name of its field before it, where rows have several fields."""
        return body if field is None or len(self.field_names) == 1 else f"{self.field_names[field]}:{body}"

    def unknown_field(self, spelling: str) -> str | None:
        """Return the name before a colon, if it is written as a field's is and the corpus has no such field."""
        match = _FIELD.match(spelling)
        return match[1] if match and self.split_field(spelling)[0] is None else None


def is_unspaced(word: str) -> bool:
    """Return whether a word begins with a wide character, or one of a script that has no spaces."""
    return unicodedata.name(word[0], "").startswith(_UNSPACED) or unicodedata.east_asian_width(word[0]) in ("W", "F")
