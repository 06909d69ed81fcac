"""Several terms that are judged as one. Bound, a set is spelled with its members: <set:NAME=one|two>."""

import re
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import quote, unquote

import numpy as np

from despur.core.arrays import Positions, RowNumbers, best_first
from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import is_stop_word
from despur.core.corpus.tokenizer import Kind, Shape
from despur.core.corpus.tokens import Tokens
from despur.core.errors import Command, InputError

from .filter import filter_of
from .parser import parse
from .spans import Spans
from .spelling import Speller
from .term import Context, SpanTerm
from .word_lists import BUILT_IN, NAMES

_SET = re.compile(r"<set:([^<>=]*)(?:=([^<>]*))?>", re.IGNORECASE)
_LEAST_MEMBER_ROWS = 20
_NAME_SHARE, _LEAST_NAME_ROWS, _MOST_NAMES = 0.8, 2, 5_000


def set_name(typed: str) -> str:
    name = "-".join((match[1] if (match := _SET.fullmatch(typed.strip())) else typed).casefold().split())
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"'{typed}' cannot name a set. Use letters, digits and hyphens.")
    return name


@dataclass(frozen=True)
class TermSet(SpanTerm):
    name: str
    members: tuple[str, ...] | None = None
    """None until it is bound."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        if not (match := _SET.fullmatch(body)):
            return None
        return cls(
            speller,
            field,
            set_name(match[1]),
            None if match[2] is None else tuple(map(unquote, filter(None, match[2].split("|")))),
        )

    @property
    def body(self) -> str:
        members = "" if self.members is None else "=" + "|".join(quote(member, " *#@'") for member in self.members)
        return f"<set:{self.name}{members}>"

    @property
    def terms(self) -> tuple[str, ...]:
        if self.members is None and self.name not in BUILT_IN:
            raise InputError(f"There is no set '{self.name}'. To define it, ", Command("set", f"{self.name} TERM..."))
        return BUILT_IN[self.name] if self.members is None else self.members

    @property
    def invented(self) -> str:
        first = parse(self.speller, self.terms[0]) if self.name != NAMES and self.terms else None
        return first.invented if isinstance(first, SpanTerm) else "Taylor"

    def bound(self, context: Context) -> Self:
        if self.name in context.inside:
            raise InputError(f"The set '{self.name}' would contain itself. Take it out of its members.")
        if self.members is not None or (self.name == NAMES and context.training_rows is None):
            return self
        if self.name == NAMES and context.training_rows:
            return replace(
                self,
                members=tuple(own for own in names_among(context.training_rows().tokens) if own not in context.genuine),
            )
        inner, terms = replace(context, inside=(*context.inside, self.name)), context.sets.get(self.name) or self.terms
        members = tuple(
            parse(self.speller, term).bound(inner).spelling for term in terms if term not in context.genuine
        )
        return (
            self
            if self.name in BUILT_IN and len(members) == len(BUILT_IN[self.name])
            else replace(self, members=members)
        )

    def variants(self, rows: Rows) -> dict[str, RowNumbers]:
        """Its commoner members, which may lean to different labels while the set leans to none."""
        terms = [] if self.name == NAMES else [self.speller.with_field(term, self.field) for term in self.terms]
        found = zip(terms, filter_of(rows, terms).rows_of_each(rows), strict=True)
        return {term: own for term, own in found if len(own) >= _LEAST_MEMBER_ROWS}

    def spans(self, rows: Rows) -> Spans:
        tokens = rows.tokens
        if self.name == NAMES and self.members is None:
            starts = _after_lower_case(tokens)
            found = Spans(tokens, starts := starts[tokens.shapes[starts] == Shape.CAPITALISED], starts + 1)
        else:
            found = filter_of(rows, self.terms).spans(rows)
        return found.take(np.isin(tokens.vocabulary.fields[tokens.ids[found.starts]], self.fields))


def names_among(tokens: Tokens) -> list[str]:
    """Words that nearly always have a capital where others have none, the commonest first."""
    places, size = _after_lower_case(tokens), len(tokens.vocabulary)
    seen, capitals = (
        np.bincount(tokens.ids[places], own, size) for own in (None, tokens.shapes[places] == Shape.CAPITALISED)
    )
    words = np.flatnonzero((capitals >= _LEAST_NAME_ROWS) & (capitals >= _NAME_SHARE * seen))
    spelled = (tokens.vocabulary.words[word] for word in words[best_first(seen[words])][:_MOST_NAMES].tolist())
    return list(dict.fromkeys(word for word in spelled if len(word) > 1 and not is_stop_word(word)))


def _after_lower_case(tokens: Tokens) -> Positions:
    """Words that follow a word in lower case. A headline or the start of a sentence says nothing of a name."""
    is_word = tokens.vocabulary.kinds[tokens.ids] == Kind.WORD
    follows = np.append(False, is_word & (tokens.shapes == 0))
    follows[tokens.cell_offsets] = False
    return np.flatnonzero(follows[:-1] & is_word)
