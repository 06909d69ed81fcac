"""Several terms that are judged as one. Bound, a set is spelled with its members: <set:NAME=one|two>."""

import re
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import quote, unquote

import numpy as np

from despur.core.arrays import Positions, RowNumbers, argsort_descending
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
# A member in fewer rows is not tested apart from its set.
_LEAST_MEMBER_ROWS = 20
# A word is a name if it has a capital in this share of its uses after a word in lower case.
_NAME_SHARE = 0.8
# It must also have a capital there at least this often.
_LEAST_CAPITALISED = 2
# The set of names keeps only so many of the commonest.
_MOST_NAMES = 5_000


def set_name(typed: str) -> str:
    """Return a set's name in lower case and with hyphens, from the name or <set:NAME> as a user typed it."""
    match = _SET.fullmatch(typed.strip())
    words = (match[1] if match else typed).casefold().split()
    name = "-".join(words)
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"'{typed}' cannot name a set. Use letters, digits and hyphens.")
    return name


@dataclass(frozen=True)
class TermSet(SpanTerm):
    """A named set of terms, built in or the user's own, which occurs wherever a member does."""

    name: str
    members: tuple[str, ...] | None = None
    """The spellings of its members. None until it is bound, and for a built-in set that is whole."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <set:NAME> or <set:NAME=one|two>."""
        match = _SET.fullmatch(body)
        if not match:
            return None
        name, quoted = match.groups()
        members = None if quoted is None else tuple(unquote(member) for member in quoted.split("|") if member)
        return cls(speller, field, set_name(name), members)

    @property
    def body(self) -> str:
        """The name and any members, which are percent-encoded so that none holds a |, < or >."""
        if self.members is None:
            return f"<set:{self.name}>"
        quoted = "|".join(quote(member, " *#@'") for member in self.members)
        return f"<set:{self.name}={quoted}>"

    @property
    def terms(self) -> tuple[str, ...]:
        """The spellings of its members. Raises if it is neither bound nor built in."""
        if self.members is None and self.name not in BUILT_IN:
            raise InputError(f"There is no set '{self.name}'. To define it, ", Command("set", f"{self.name} TERM..."))
        return BUILT_IN[self.name] if self.members is None else self.members

    @property
    def invented(self) -> str:
        """An occurrence of its first member, or else a name."""
        first = parse(self.speller, self.terms[0]) if self.name != NAMES and self.terms else None
        return first.invented if isinstance(first, SpanTerm) else "Taylor"

    def bound(self, context: Context) -> Self:
        """Return the set with its members written out, less those that are marked genuine."""
        if self.name in context.inside:
            raise InputError(f"The set '{self.name}' would contain itself. Take it out of its members.")
        if self.members is not None:
            return self
        if self.name == NAMES:
            if context.training_rows is None:
                return self
            names = names_among(context.training_rows().tokens)
            return replace(self, members=tuple(name for name in names if name not in context.genuine))

        inner_context = replace(context, inside=(*context.inside, self.name))
        spellings = [term for term in context.sets.get(self.name) or self.terms if term not in context.genuine]
        members = tuple(parse(self.speller, spelling).bound(inner_context).spelling for spelling in spellings)
        is_whole_built_in = self.name in BUILT_IN and len(members) == len(BUILT_IN[self.name])
        return self if is_whole_built_in else replace(self, members=members)

    def variants(self, rows: Rows) -> dict[str, RowNumbers]:
        """Return the rows of its commoner members, which may lean to different labels while the set leans to none."""
        members = [] if self.name == NAMES else [self.speller.with_field(term, self.field) for term in self.terms]
        rows_by_member = zip(members, filter_of(rows, members).rows_of_each(rows), strict=True)
        return {member: holders for member, holders in rows_by_member if len(holders) >= _LEAST_MEMBER_ROWS}

    def spans(self, rows: Rows) -> Spans:
        """Return its members' occurrences. Unbound, the set of names takes any capitalised word mid-sentence."""
        tokens = rows.tokens
        if self.name == NAMES and self.members is None:
            positions = _after_lower_case(tokens)
            starts = positions[tokens.shapes[positions] == Shape.CAPITALISED]
            spans = Spans(tokens, starts, starts + 1)
        else:
            spans = filter_of(rows, self.terms).spans(rows)
        span_fields = tokens.vocabulary.fields[tokens.ids[spans.starts]]
        return spans.take(np.isin(span_fields, self.fields))


def names_among(tokens: Tokens) -> list[str]:
    """Return the words that nearly always have a capital where others have none, the commonest first."""
    vocabulary = tokens.vocabulary
    positions = _after_lower_case(tokens)
    ids = tokens.ids[positions]
    uses = np.bincount(ids, minlength=len(vocabulary))
    capitalised = np.bincount(ids, tokens.shapes[positions] == Shape.CAPITALISED, len(vocabulary))
    name_ids = np.flatnonzero((capitalised >= _LEAST_CAPITALISED) & (capitalised >= _NAME_SHARE * uses))
    commonest = name_ids[argsort_descending(uses[name_ids])][:_MOST_NAMES]
    names = (vocabulary.words[word] for word in commonest.tolist())
    return list(dict.fromkeys(name for name in names if len(name) > 1 and not is_stop_word(name)))


def _after_lower_case(tokens: Tokens) -> Positions:
    """Return the positions of the words that follow a word in lower case.

    A capital in a headline or at the start of a sentence says nothing of a name.
    """
    is_word = tokens.vocabulary.kinds[tokens.ids] == Kind.WORD
    follows = np.append(False, is_word & (tokens.shapes == 0))
    follows[tokens.cell_offsets] = False
    return np.flatnonzero(follows[:-1] & is_word)
