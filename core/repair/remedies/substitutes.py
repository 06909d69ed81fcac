"""Which members of a set can stand for which: those of one grammatical form, and never a slur for a neutral word."""

import re
from collections.abc import Sequence
from functools import cache

from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import is_stop_word
from despur.core.terms.filter import examples_of
from despur.core.terms.sets import TermSet, names_among
from despur.core.terms.spans import Insertion
from despur.core.terms.word_lists import BUILT_IN, IDENTITY_FORMS, NAMES, UNCAPITALISED

_NEUTRAL = frozenset(BUILT_IN["identity"])
_PEOPLE = "people"
_SOUNDS_LIKE_A_VOWEL = re.compile(r"(?!eu|uni|use|uk|one)[aeiou]|lgbt|hour|honest|heir", re.IGNORECASE)


def names_groups(members: TermSet) -> bool:
    return members.name != NAMES and 2 * sum(term in _NEUTRAL for term in members.terms) >= len(members.terms) > 1


class Substitutes:
    """In a set with neutral names of groups, any other member may be a slur: it is neither put in nor replaced."""

    def __init__(self, members: TermSet, rows: Rows) -> None:
        terms = names_among(rows.tokens) if members.name == NAMES and members.members is None else members.terms
        written = (
            examples_of(rows, term)[:1] if "<" in term or term.endswith("*") else [Insertion(term)] for term in terms
        )
        words = list(dict.fromkeys(example.text for own in written for example in own))
        self._is_of_groups = any(word in _NEUTRAL for word in words) and members.name != NAMES
        if self._is_of_groups:
            self._forms = {form: [word for word in own if word in words] for form, own in IDENTITY_FORMS.items()}
            self._forms["plural"] += [
                f"{own} {_PEOPLE}" for own in self._forms["adjective"] if own not in self._forms["singular"]
            ]
        else:
            self._known = rows.tokens.vocabulary
            self._forms = {
                form: [word for word in words if self._number(word) == form] for form in ("singular", "plural")
            }
        self._others = cache(lambda form, member: [own for own in self._forms[form] if own != member])

    def of(self, member: str, following: str) -> tuple[int, Sequence[str]]:
        """How many further tokens go with the member, and what may stand for them all."""
        if not self._is_of_groups:
            return 0, self._others(self._number(member), member)
        forms = [form for form, own in self._forms.items() if member in own]
        if "adjective" in forms and following == _PEOPLE:
            return 1, self._others("plural", f"{member} {_PEOPLE}")
        is_before_noun = following.isalpha() and not is_stop_word(following)
        return 0, self._others(
            "adjective" if "adjective" in forms and is_before_noun else forms[0], member
        ) if forms else ()

    def _number(self, word: str) -> str:
        """A plural ends in s, and the corpus has it without."""
        last = word.rpartition(" ")[2]
        singulars = (last[:-1], last[:-2], f"{last[:-3]}y") if last.endswith("s") and not last.endswith("ss") else ()
        return (
            "plural"
            if any(len(singular) > 2 and self._known.find(singular) is not None for singular in singulars)
            else "singular"
        )


def cased(new: str, text: str, start: int, stop: int) -> str:
    """As the word that it replaces. A common noun takes a name's capital only at the start of a sentence."""
    old, opens = text[start:stop], text[:start].rstrip(" \"'“(")[-1:] in ("", ".", "!", "?", "\n")
    if old.isupper() and len(old) > 1 and not old.startswith("LGBT"):
        return new.upper()
    is_common = new.partition(" ")[0] in UNCAPITALISED and old.casefold().partition(" ")[0] not in UNCAPITALISED
    return new[0].upper() + new[1:] if old[0].isupper() and (opens or not is_common) else new


def with_articles(text: str, mark: str) -> str:
    """Makes a or an fit each word that has the mark before it, and takes the marks out."""

    def fitted(match: re.Match[str]) -> str:
        ending = ("N" if match[1] == "A" and match[3].isupper() else "n") * bool(_SOUNDS_LIKE_A_VOWEL.match(match[3]))
        return match[1] + ending + match[2] + match[3]

    return re.sub(rf"\b([aA])[nN]?(\s+){mark}(\w+)", fitted, text).replace(mark, "")
