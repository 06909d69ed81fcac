"""English function words. Negations are not among them: they carry meaning that a label can hang on."""

import unicodedata

import numpy as np

from despur.core.arrays import Array

from .vocabulary import Vocabulary

_ARTICLES_AND_DETERMINERS = "a an the this that these those each all any both some such other own same few more most"
_PRONOUNS = """i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves who whom whose which what"""
_AUXILIARIES = (
    "am is are was were be been being have has had having do does did doing will would shall should can could"
)
_PREPOSITIONS = """about above after against at before below between by down during for from in into of off on out over
through to under until up with"""
_LINKS = (
    "and as because but if or so than then though while when where why how here there now once again just only too very"
)
_CONTRACTIONS = "i'm i've i'll i'd you're you've you'll you'd he's she's it's we're we've they're that's there's"
# What is left of contractions when apostrophes are deleted or split off.
_REMNANTS = "im ive youre hes shes thats theyre s t d m ll re ve"

STOP_WORDS = frozenset(
    f"{_ARTICLES_AND_DETERMINERS} {_PRONOUNS} {_AUXILIARIES} {_PREPOSITIONS} {_LINKS} {_CONTRACTIONS} "
    f"{_REMNANTS}".split()
)


def is_stop_word(word: str) -> bool:
    """Return whether a token is a function word or a mark of punctuation."""
    return word.lower() in STOP_WORDS or (len(word) == 1 and unicodedata.category(word)[0] == "P")


def stop_words_among(vocabulary: Vocabulary, ids: Array) -> Array:
    """Return whether each of the ids is that of a stop word."""
    return np.fromiter((is_stop_word(vocabulary.words[word]) for word in ids.tolist()), bool, len(ids))
