"""The one parser of terms."""

from functools import lru_cache
from importlib import import_module

from despur.core.corpus.rows import Rows
from despur.core.errors import InputError

from .phrase import Phrase
from .registry import TERM_KINDS, TermEntry
from .spelling import Speller
from .term import Context, Term


def parse(speller: Speller, spelling: str) -> Term:
    """Return the term that a spelling stands for. Raises if it is malformed."""
    return _parse(speller, spelling, tuple(TERM_KINDS.values()))


def canonical(speller: Speller, spelling: str) -> str:
    """Return the one spelling under which a term is stored and shown."""
    return parse(speller, spelling).spelling


def bind(speller: Speller, spelling: str, context: Context) -> str:
    """Return a spelling that stands alone, with what it takes from a workspace written into it."""
    return parse(speller, spelling).bound(context).spelling if "<" in spelling else spelling


def term_of(rows: Rows, spelling: str) -> Term:
    """Parse a spelling under the tokenizer and the fields that the rows were read with."""
    return parse(Speller.of(rows.tokens.vocabulary), spelling)


@lru_cache(100_000)
def _parse(speller: Speller, spelling: str, entries: tuple[TermEntry, ...]) -> Term:
    """Try each kind of term in turn. The kinds are an argument so that the cache notices a new one."""
    text = spelling.strip()
    if not text:
        raise InputError("A term cannot be empty. Give a word, a phrase, a stem* or a <pattern>.")
    field, body = speller.split_field(text)
    for entry in entries:
        # A plain word need not import the kinds that are written in angle brackets.
        if "<" not in body and entry.spellings[0].startswith("<"):
            continue
        kind = getattr(import_module(entry.module, __package__), entry.kind)
        term = kind.parse(speller, field, body)
        if term is not None:
            return term
    return Phrase.parse(speller, field, body)
