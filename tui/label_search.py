"""Finds a label from a few typed letters."""

import re
from collections.abc import Iterable, Sequence

_WORDS = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")


def recent_first(labels: Sequence[str], given: Iterable[str]) -> list[str]:
    """Return the labels, with those that were given last at the front."""
    recent = [label for label in reversed(list(given)) if label in labels]
    return list(dict.fromkeys([*recent, *labels]))


def matches(typed: str, labels: Sequence[str]) -> list[str]:
    """Return the labels that fit the letters, the best first. Those that fit equally keep their order."""
    letters = "".join(filter(str.isalnum, typed.casefold()))
    ranks = {label: _rank(letters, label) for label in labels}
    return sorted((label for label in labels if ranks[label] is not None), key=lambda label: ranks[label] or 0)


def _rank(letters: str, label: str) -> int | None:
    """Return how well they fit: as the whole label, its start or initials, the start of a word, or letters in order."""
    words = [word.casefold() for word in _WORDS.findall(label)]
    whole = "".join(words)
    fits = (
        letters in (whole, ""),
        whole.startswith(letters) or "".join(word[0] for word in words).startswith(letters),
        any(word.startswith(letters) for word in words),
        re.match(".*".join(map(re.escape, letters)), whole) is not None,
        letters in whole,
    )
    return fits.index(True) if any(fits) else None
