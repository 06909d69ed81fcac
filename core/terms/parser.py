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
    return _parse(speller, spelling, tuple(TERM_KINDS.values()))


def canonical(speller: Speller, spelling: str) -> str:
    return parse(speller, spelling).spelling


def bind(speller: Speller, spelling: str, context: Context) -> str:
    return parse(speller, spelling).bound(context).spelling if "<" in spelling else spelling


def term_of(rows: Rows, spelling: str) -> Term:
    """Under the tokenizer and the fields that the rows were read with."""
    return parse(Speller.of(rows.tokens.vocabulary), spelling)


@lru_cache(100_000)
def _parse(speller: Speller, spelling: str, entries: tuple[TermEntry, ...]) -> Term:
    if not (text := spelling.strip()):
        raise InputError("A term cannot be empty. Give a word, a phrase, a stem* or a <pattern>.")
    field, body = speller.split_field(text)
    kinds = (
        getattr(import_module(entry.module, __package__), entry.kind)
        for entry in entries
        if "<" in body or not entry.spellings[0].startswith("<")
    )
    found = (kind.parse(speller, field, body) for kind in kinds)
    return next((feature for feature in found if feature is not None), None) or Phrase.parse(speller, field, body)
