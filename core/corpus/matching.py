"""The one matcher for every kind of term."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from despur.ext import counting

from ..arrays import Array, ranges
from .terms import INVISIBLE, Form, Speller, Term
from .tokenizer import Kind, Shape
from .tokens import Tokens
from .vocabulary import Vocabulary

PATTERN_KINDS = {"url": Kind.URL, "mention": Kind.MENTION, "hashtag": Kind.HASHTAG, "number": Kind.NUMBER}
CAPITALS = "caps"
_EXAMPLES = {"url": "http://example.com", "mention": "@user", "hashtag": "#topic", "number": "12", CAPITALS: "THE"}


@dataclass(frozen=True)
class Matches:
    """Where a term occurs: the position of each occurrence's first token, in order."""

    tokens: Tokens
    starts: Array
    length: int

    @property
    def occurrence_rows(self) -> Array:
        return self.tokens.rows_of(self.starts)

    @property
    def rows(self) -> Array:
        rows = self.occurrence_rows
        return rows[np.diff(rows, prepend=-1) > 0]

    @property
    def positions(self) -> Array:
        return ranges(self.starts, np.full(len(self.starts), self.length))


def speller_of(vocabulary: Vocabulary) -> Speller:
    return Speller(vocabulary.tokenizer, vocabulary.field_names)


def is_capitals(term: Term) -> bool:
    return term.form is Form.PATTERN and term.parts == (CAPITALS,)


def find(tokens: Tokens, spelling: str) -> Matches:
    vocabulary = tokens.vocabulary
    term = speller_of(vocabulary).parse(spelling)
    fields = range(len(vocabulary.field_names)) if term.field is None else [term.field]
    found = [counting.find_sequence(tokens.ids, tokens.offsets, _allowed(vocabulary, term, field)) for field in fields]
    starts = found[0] if len(found) == 1 else np.sort(np.concatenate(found))
    if is_capitals(term):
        starts = starts[tokens.shapes[starts] == Shape.CAPITALS]
    return Matches(tokens, starts, len(term.parts))


def occurrences(tokens: Tokens, terms: Iterable[str]) -> Array:
    """How often each row holds any of the terms. Terms that start at one token count once."""
    starts = np.unique(np.concatenate([np.empty(0, np.int64), *(find(tokens, term).starts for term in terms)]))
    return np.bincount(tokens.rows_of(starts), minlength=len(tokens))


def covered(tokens: Tokens, terms: Iterable[str]) -> Array:
    """Whether each token is part of any of the terms."""
    marks = np.zeros(len(tokens.ids), bool)
    for term in terms:
        marks[find(tokens, term).positions] = True
    return marks


@dataclass(frozen=True)
class Example:
    """Text that is an occurrence of a term, to be inserted in a row."""

    text: str
    field: int | None = None
    place: float | None = None
    """0 is the start of a text and 1 its end. None is anywhere."""


def example_of(tokens: Tokens, spelling: str) -> Example:
    """A stem or a pattern is stood for by its commonest word."""
    speller = speller_of(tokens.vocabulary)
    term = speller.parse(spelling)
    if term.form is Form.WORDS:
        return Example(speller.join(term.parts).replace(INVISIBLE, "\u200b"), term.field)
    ids = tokens.ids[find(tokens, spelling).starts]
    if len(ids):
        word = tokens.vocabulary.words[np.bincount(ids).argmax()]
        return Example(word.upper() if is_capitals(term) else word, term.field)
    name = term.parts[0]
    return Example({Form.STEM: name, Form.HOST: f"http://{name}/"}.get(term.form) or _EXAMPLES[name], term.field)


def _allowed(vocabulary: Vocabulary, term: Term, field: int) -> Array:
    """For each token of the term, the ids that may stand there."""
    if term.form is not Form.WORDS:
        return (_members(vocabulary, term, field) & (vocabulary.fields == field)).view(np.uint8)[None]
    ids = [vocabulary.find(word, field) for word in term.parts]
    if None in ids:
        return np.zeros((1, len(vocabulary)), np.uint8)
    allowed = np.zeros((len(ids), len(vocabulary)), np.uint8)
    allowed[np.arange(len(ids)), np.array(ids)] = 1
    return allowed


def _members(vocabulary: Vocabulary, term: Term, field: int) -> Array:
    name = term.parts[0]
    if term.form is Form.PATTERN:
        return np.ones(len(vocabulary), bool) if name == CAPITALS else vocabulary.kinds == PATTERN_KINDS[name]
    if term.form is Form.HOST:
        numbers, hosts = vocabulary.hosts
        return numbers == (hosts.index(name) if name in hosts else -2)
    stems = vocabulary.stems
    stem = stems.index.get(name)
    # People type a whole word, such as explosion*, where Snowball would have cut it shorter.
    if stem is None and (word := vocabulary.find(name, field)) is not None:
        return stems.of_word == stems.of_word[word] if stems.of_word[word] >= 0 else np.arange(len(vocabulary)) == word
    return stems.of_word == (-2 if stem is None else stem)
