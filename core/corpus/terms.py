"""The one parser and spelling of terms."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ..errors import InputError
from .tokenizer import Tokenizer
from .vocabulary import host_of

INVISIBLE = "<invisible>"
LONGEST_TERM = 1_000

_PATTERN = re.compile(r"<(url|mention|hashtag|number|caps)>|<url:([^\s<>]+)>", re.IGNORECASE)
_FIELD = re.compile(r"([^\W\d]\w*):[^\s/]")
_UNSPACED = ("CJK ", "HIRAGANA ", "KATAKANA", "THAI ", "LAO ", "KHMER ", "MYANMAR ")


class Form(StrEnum):
    WORDS = "words"
    STEM = "stem"
    PATTERN = "pattern"
    HOST = "host"


@dataclass(frozen=True)
class Term:
    form: Form
    parts: tuple[str, ...]
    field: int | None = None
    """None is every field."""


@dataclass(frozen=True)
class Speller:
    """Reads and writes terms as a corpus's tokenizer and fields require."""

    tokenizer: Tokenizer
    field_names: tuple[str, ...] = ("text",)

    def parse(self, spelling: str) -> Term:
        text = spelling.strip()
        if not text:
            raise InputError("A term cannot be empty. Give a word, a phrase, a stem* or a <pattern>.")
        field, body = self._split_field(text)
        if match := _PATTERN.fullmatch(body):
            if match[1]:
                return Term(Form.PATTERN, (match[1].casefold(),), field)
            if host := host_of(match[2].casefold()):
                return Term(Form.HOST, (host,), field)
        if len(words := self._words(body)) > LONGEST_TERM:
            raise InputError(f"A term can have at most {LONGEST_TERM:,} tokens; this one has {len(words):,}.")
        stem = self._words(body[:-1]) if body.endswith("*") and body[-2:-1].strip() else []
        if len(stem) == 1 and re.match(r"\w", stem[0]):
            return Term(Form.STEM, (stem[0],), field)
        # What this tokenizer drops, such as ! under the thesis's, is still a term: one that is in no row.
        return Term(Form.WORDS, tuple(words or body.split()), field)

    def spell(self, term: Term) -> str:
        shape = {Form.WORDS: "{}", Form.STEM: "{}*", Form.PATTERN: "<{}>", Form.HOST: "<url:{}>"}[term.form]
        body = shape.format(self.join(term.parts))
        return body if term.field is None or len(self.field_names) == 1 else f"{self.field_names[term.field]}:{body}"

    def canonical(self, spelling: str) -> str:
        return self.spell(self.parse(spelling))

    def unknown_field(self, spelling: str) -> str | None:
        """The name before a colon, if that is written as a field's is and the corpus has no such field."""
        match = _FIELD.match(spelling)
        return match[1] if match and self._split_field(spelling)[0] is None else None

    def join(self, words: Sequence[str]) -> str:
        """Spaces part the words, except in a script that has none and around a hyphen."""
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
        return tight if self.parse(tight) == Term(Form.WORDS, tuple(words)) else spaced

    def _words(self, text: str) -> list[str]:
        plain = text.replace(INVISIBLE, " \u200b ") if self.tokenizer.style == "default" else text
        return replace(self.tokenizer, drop_header=False).words(plain)

    def _split_field(self, text: str) -> tuple[int | None, str]:
        if len(self.field_names) > 1:
            for field, name in sorted(enumerate(self.field_names), key=lambda entry: -len(entry[1])):
                if text[: len(name) + 1].lower() == f"{name.lower()}:" and text[len(name) + 1 :].strip():
                    return field, text[len(name) + 1 :].strip()
        return None, text


def is_unspaced(word: str) -> bool:
    return unicodedata.name(word[0], "").startswith(_UNSPACED) or unicodedata.east_asian_width(word[0]) in ("W", "F")
