"""Finds a label from a few typed letters."""

import re
from collections.abc import Iterable, Sequence

# The words of a label, be it in snake_case, CamelCase or UPPER_CASE.
_WORDS = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")


def recent_first(labels: Sequence[str], given: Iterable[str]) -> list[str]:
    """Return the labels, with those that were given last at the front."""
    recent = [label for label in reversed(list(given)) if label in labels]
    return list(dict.fromkeys([*recent, *labels]))


def matches(typed: str, labels: Sequence[str]) -> list[str]:
    """Return the labels that fit the letters, the best first. Those that fit equally keep their order."""
    letters = "".join(filter(str.isalnum, typed.casefold()))
    ranks = {}
    for label in labels:
        rank = _rank(letters, label)
        if rank is not None:
            ranks[label] = rank
    fitting = [label for label in labels if label in ranks]
    return sorted(fitting, key=lambda label: ranks[label])


def _rank(letters: str, label: str) -> int | None:
    """Return how well the letters fit a label, where 0 is best. Return None if they do not fit."""
    words = [word.casefold() for word in _WORDS.findall(label)]
    whole = "".join(words)
    initials = "".join(word[0] for word in words)
    if not letters or letters == whole:
        return 0
    if whole.startswith(letters) or initials.startswith(letters):
        return 1
    if any(word.startswith(letters) for word in words):
        return 2
    # The label's first letter, and then later ones in their order: "rfd" for "refund".
    if re.match(".*".join(map(re.escape, letters)), whole):
        return 3
    if letters in whole:
        return 4
    return None
