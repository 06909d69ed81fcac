"""Chooses which members of a set can replace which, and fits a substitute's case and article to its sentence."""

import re
from collections.abc import Sequence
from functools import cache

from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import is_stop_word
from despur.core.terms.filter import examples_of
from despur.core.terms.parser import term_of
from despur.core.terms.phrase import Phrase
from despur.core.terms.sets import TermSet, names_among
from despur.core.terms.word_lists import BUILT_IN, IDENTITY_FORMS, NAMES, UNCAPITALISED

_NEUTRAL_GROUP_NAMES = frozenset(BUILT_IN["identity"])
# After an adjective this word makes a plural, so "gay people" can stand for "muslims".
_PEOPLE = "people"
_STARTS_WITH_A_VOWEL_SOUND = re.compile(r"(?!eu|uni|use|uk|one)[aeiou]|lgbt|hour|honest|heir", re.IGNORECASE)


def names_groups(term_set: TermSet) -> bool:
    """Return whether a set has several members, of which at least half are neutral names of groups of people."""
    if term_set.name == NAMES:
        return False
    member_count = len(term_set.terms)
    group_count = sum(term in _NEUTRAL_GROUP_NAMES for term in term_set.terms)
    return member_count > 1 and 2 * group_count >= member_count


class Substitutes:
    """The members of one set by grammatical form. Only members of one form can stand for each other.

    In a set with neutral names of groups, any other member may be a slur, so it is neither put in nor replaced.
    """

    def __init__(self, term_set: TermSet, rows: Rows) -> None:
        members = _member_texts(term_set, rows)
        self._vocabulary = rows.tokens.vocabulary
        self._has_group_names = term_set.name != NAMES and any(member in _NEUTRAL_GROUP_NAMES for member in members)
        if self._has_group_names:
            self._members_by_form = _group_names_by_form(members)
        else:
            self._members_by_form = {"singular": [], "plural": []}
            for member in members:
                self._members_by_form[self._grammatical_number(member)].append(member)
        self._alternatives = cache(self._others_of_form)

    def for_member(self, member: str, next_word: str) -> tuple[int, Sequence[str]]:
        """Return how many further tokens are replaced with the member, and the texts that may stand for them all."""
        if not self._has_group_names:
            return 0, self._alternatives(self._grammatical_number(member), member)
        forms = [form for form, members in self._members_by_form.items() if member in members]
        if not forms:
            return 0, ()
        if "adjective" in forms:
            if next_word == _PEOPLE:
                return 1, self._alternatives("plural", f"{member} {_PEOPLE}")
            is_before_noun = next_word.isalpha() and not is_stop_word(next_word)
            if is_before_noun:
                return 0, self._alternatives("adjective", member)
        return 0, self._alternatives(forms[0], member)

    def _others_of_form(self, form: str, member: str) -> list[str]:
        return [other for other in self._members_by_form[form] if other != member]

    def _grammatical_number(self, member: str) -> str:
        """Return "plural" if the last word ends in s and the corpus has its singular too, and else "singular"."""
        last_word = member.rpartition(" ")[2]
        if not last_word.endswith("s") or last_word.endswith("ss"):
            return "singular"
        # As of cats, boxes and cities.
        singulars = (last_word[:-1], last_word[:-2], f"{last_word[:-3]}y")
        has_singular = any(len(word) > 2 and self._vocabulary.find(word) is not None for word in singulars)
        return "plural" if has_singular else "singular"


def _member_texts(term_set: TermSet, rows: Rows) -> list[str]:
    """Return the distinct members as they are written in a text. A pattern or a stem is stood for by one example."""
    takes_names_from_the_rows = term_set.name == NAMES and term_set.members is None
    members = names_among(rows.tokens) if takes_names_from_the_rows else term_set.terms
    texts = []
    for member in members:
        if isinstance(term_of(rows, member), Phrase):
            texts.append(member)
        else:
            texts += [example.text for example in examples_of(rows, member)[:1]]
    return list(dict.fromkeys(texts))


def _group_names_by_form(members: Sequence[str]) -> dict[str, list[str]]:
    """Return the members that are neutral names of groups, by form. A mere adjective gets a plural with "people"."""
    by_form = {}
    for form, names in IDENTITY_FORMS.items():
        by_form[form] = [name for name in names if name in members]
    mere_adjectives = [name for name in by_form["adjective"] if name not in by_form["singular"]]
    by_form["plural"] += [f"{adjective} {_PEOPLE}" for adjective in mere_adjectives]
    return by_form


def with_matching_case(substitute: str, text: str, start: int, stop: int) -> str:
    """Return the substitute in the case of `text[start:stop]`, which it replaces.

    A common noun takes over a name's capital only at the start of a sentence.
    """
    original = text[start:stop]
    if original.isupper() and len(original) > 1 and not original.startswith("LGBT"):
        return substitute.upper()
    if not original[0].isupper():
        return substitute

    previous_character = text[:start].rstrip(" \"'“(")[-1:]
    opens_sentence = previous_character in ("", ".", "!", "?", "\n")
    replaces_name = not _is_common_noun(original.casefold())
    if replaces_name and _is_common_noun(substitute) and not opens_sentence:
        return substitute
    return substitute[0].upper() + substitute[1:]


def _is_common_noun(phrase: str) -> bool:
    return phrase.partition(" ")[0] in UNCAPITALISED


def with_articles(text: str, mark: str) -> str:
    """Make "a" or "an" fit each word that has the mark before it, and take the marks out."""

    def with_fitting_article(match: re.Match[str]) -> str:
        article, space, word = match.groups()
        if _STARTS_WITH_A_VOWEL_SOUND.match(word):
            article += "N" if article == "A" and word.isupper() else "n"
        return article + space + word

    return re.sub(rf"\b([aA])[nN]?(\s+){mark}(\w+)", with_fitting_article, text).replace(mark, "")
