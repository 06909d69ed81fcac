"""Whether a term expresses what its label means, by a language model. Only the logits of yes and no are read."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.stop_words import is_stop_word

_NEUTRAL_WORDS, _LEAST_NEUTRAL, _LONGEST = 40, 6, 80
MANNER = "a compliment, a greeting, an apology or a polite filler"
"""Asked of a term in preference data, where no word expresses being chosen. A yes speaks for spurious."""
_SAYS_NOTHING = re.compile(r"(not |label_?|class_?|__label__)?([\d.+-]+|true|false|yes|no|other|\w)", re.IGNORECASE)


def described(classes: Sequence[str], descriptions: Mapping[str, str]) -> list[str | None]:
    """What each label means: as it was described, or else its name, unless that is only a number or the like."""
    return [
        descriptions.get(name) or (None if _SAYS_NOTHING.fullmatch(name) else name.replace("_", " "))
        for name in classes
    ]


def question(wording: str, description: str) -> str:
    plain = " ".join(wording.replace('"', " ").split())[:_LONGEST]
    if description == MANNER:
        return f'Is "{plain}" {MANNER}? Answer yes or no.'
    return f'Does the word "{plain}" express {description}? Answer yes or no.'


def neutral_words(words: Sequence[str], odds: Array) -> list[str]:
    """Content words that lean least. Their answers show what the model says of a word that has no bearing."""
    content = [at for at, word in enumerate(words[:1_000]) if word.isalpha() and not is_stop_word(word)]
    count = max(_NEUTRAL_WORDS // odds.shape[1], _LEAST_NEUTRAL)
    return [words[at] for at in sorted(content, key=lambda at: np.abs(odds[at]).max())[:count]]
