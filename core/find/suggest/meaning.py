"""The questions that ask a language model whether a term expresses what its label means.

Only the logits of yes and no are read from the answer.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.stop_words import is_stop_word

MANNER = "a compliment, a greeting, an apology or a polite filler"
"""Asked of a term in preference data, where no word expresses being chosen. A yes speaks for spurious."""

# How many questions about neutral words are asked, over all the labels together.
_NEUTRAL_QUESTIONS = 40
# Each label gets at least this many, however many labels there are.
_MIN_NEUTRAL_WORDS = 6
# The neutral words are chosen from this many of the commonest.
_COMMON_WORDS = 1_000
# A longer term is cut to this many characters in a question.
_MAX_CHARACTERS = 80
# A label's name that does not say what it means, such as "1", "LABEL_0" or "true".
_UNINFORMATIVE_NAME = re.compile(
    r"(not |label_?|class_?|__label__)?([\d.+-]+|true|false|yes|no|other|\w)", re.IGNORECASE
)


def label_meanings(classes: Sequence[str], descriptions: Mapping[str, str]) -> list[str | None]:
    """Return what each label means: its description, or else its name, or None if that is only a number or the like."""
    return [descriptions.get(name) or _meaning_of_name(name) for name in classes]


def _meaning_of_name(name: str) -> str | None:
    return None if _UNINFORMATIVE_NAME.fullmatch(name) else name.replace("_", " ")


def question(wording: str, description: str) -> str:
    """Return the question of whether a term's wording expresses a label's description."""
    text = " ".join(wording.replace('"', " ").split())[:_MAX_CHARACTERS]
    if description == MANNER:
        return f'Is "{text}" {MANNER}? Answer yes or no.'
    return f'Does the word "{text}" express {description}? Answer yes or no.'


def neutral_words(words: Sequence[str], log_odds: Array) -> list[str]:
    """Return the common content words that lean least, given words × labels of log odds.

    Their answers show what the model says of a word that has no bearing.
    """
    content = [index for index, word in enumerate(words[:_COMMON_WORDS]) if word.isalpha() and not is_stop_word(word)]
    content.sort(key=lambda index: np.abs(log_odds[index]).max())
    count = max(_NEUTRAL_QUESTIONS // log_odds.shape[1], _MIN_NEUTRAL_WORDS)
    return [words[index] for index in content[:count]]
