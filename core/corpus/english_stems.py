"""The English Snowball stemmer, with exactly the results that NLTK's gives.

These results are part of the stored format. A verdict, an exported filter and a saved model hold a term such as
`university*` as that spelling alone, and it is stemmed again whenever it is used. Another stemmer would silently change
which words it matches, so neither library stands in for this module:

- PyStemmer 3.1.0 follows a later Snowball. Of the 50,081 words of the IMDb, disaster, Davidson, Civil Comments and
  SST-2 corpora, it stems 53 differently, and `word*` matches other words for 101: `university*` loses "universe", and
  `added*` loses "ads" and gains "add". The differences are rules, which no list of exceptions covers. With PyStemmer
  2.2.0.3, the figures are 5 and 12.
- NLTK gives the same stems, but importing it takes longer than a small audit.

R1 is what follows the first consonant after a vowel, and R2 the same within R1. Both are kept as lengths, which NLTK
adjusts at each change rather than fixing where they start. That is why it differs even from the Snowball of its time.
"""

import re
from collections.abc import Iterable

_VOWELS = frozenset("aeiouy")
_VOWEL = re.compile("[aeiouy]")
# Its two groups are R1 and R2.
_REGIONS = re.compile("(?:gener|commun|arsen|.*?[aeiouy][^aeiouy])((?:.*?[aeiouy][^aeiouy](.*))?.*)")
# A y that is a consonant is written Y while the word is stemmed.
_CONSONANT_Y = re.compile("(^|[aeiouy])y")
_SHORT_SYLLABLE = re.compile("(?:[^aeiouy][aeiouy][^aeiouywxY]|^[aeiouy][^aeiouy])$")
_KEEPS_ITS_E = re.compile("(?:^.{0,2}|[^aeiouy][aeiouy][^aeiouywxY])e$")
_APOSTROPHES = str.maketrans("’‘‛", "'''")
_IRREGULAR = {
    "skis": "ski",
    "skies": "sky",
    "dying": "die",
    "lying": "lie",
    "tying": "tie",
    "idly": "idl",
    "gently": "gentl",
    "ugly": "ugli",
    "early": "earli",
    "only": "onli",
    "singly": "singl",
    **{word: word for word in ("sky", "news", "howe", "atlas", "cosmos", "bias", "andes")},
    **{word + end: word for word in ("inning", "outing", "canning", "herring", "earring") for end in ("", "s")},
    **{word + end: word for word in ("proceed", "exceed", "succeed") for end in ("", "s", "ed", "ing")},
}


def _replaced_by(ending: str, *suffixes: str) -> dict[str, tuple[int, str]]:
    """Return the rules that replace each of the suffixes, as a whole, with one ending."""
    return {suffix: (len(suffix), ending) for suffix in suffixes}


def _longest_of(suffixes: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern that matches the longest of the suffixes at the start of a reversed word."""
    return re.compile("|".join(suffix[::-1] for suffix in sorted(suffixes, key=len, reverse=True)))


# For each suffix, how many letters are cut and what is put in their place. The steps are numbered as in Snowball.
_STEP_2 = {
    **dict.fromkeys(("tional", "entli", "fulli", "lessli", "li"), (2, "")),
    **dict.fromkeys(("enci", "anci", "abli"), (1, "e")),
    "fulness": (4, ""),
    "ogi": (1, ""),
    **_replaced_by("ize", "izer", "ization"),
    **_replaced_by("ate", "ational", "ation", "ator"),
    **_replaced_by("al", "alism", "aliti", "alli"),
    **_replaced_by("ous", "ousli", "ousness"),
    **_replaced_by("ive", "iveness", "iviti"),
    **_replaced_by("ble", "biliti", "bli"),
}
_STEP_3 = {
    "tional": (2, ""),
    "alize": (3, ""),
    **_replaced_by("ate", "ational"),
    **_replaced_by("ic", "icate", "iciti", "ical"),
    **_replaced_by("", "ful", "ness", "ative"),
}
_STEP_4 = re.findall(r"\w+", "ement ance ence able ible ment ant ent ism ate iti ous ive ize ion al er ic")
# These suffixes count only after one of these letters.
_ONLY_AFTER = {"ogi": "l", "li": "cdeghkmnrt", "ion": "st"}
_POSSESSIVES = _longest_of(["'s'", "'s", "'"])
_PLURALS = _longest_of(["sses", "ied", "ies", "us", "ss", "s"])
_PARTICIPLES = _longest_of(["eedly", "ingly", "edly", "eed", "ing", "ed"])
_STEP_2_SUFFIXES = _longest_of(_STEP_2)
_STEP_3_SUFFIXES = _longest_of(_STEP_3)
_STEP_4_SUFFIXES = _longest_of(_STEP_4)


class _Word:
    """A word that is being stemmed, with the lengths of its regions R1 and R2."""

    __slots__ = ("r1", "r2", "text")

    def __init__(self, text: str) -> None:
        regions = _REGIONS.fullmatch(text)
        self.text = text
        self.r1 = len(regions[1]) if regions else 0
        self.r2 = len(regions[2] or "") if regions else 0

    def suffix(self, choices: re.Pattern[str]) -> str:
        """Return the longest of the choices that the word ends with, or an empty string."""
        match = choices.match(self.text[::-1])
        return match[0][::-1] if match else ""

    def ends_within(self, region: int, suffix: str) -> bool:
        """Return whether the word's suffix lies in a region of that length, and follows a letter that allows it."""
        if not 0 < len(suffix) <= region:
            return False
        return suffix not in _ONLY_AFTER or self.text[-len(suffix) - 1] in _ONLY_AFTER[suffix]

    def change(self, cut: int, ending: str = "", least_r2: int = 0) -> None:
        """Replace the last `cut` letters with the ending. If the cut is longer than R2, that becomes `least_r2`."""
        self.text = self.text[: len(self.text) - cut] + ending
        self.r1 = self.r1 - cut + len(ending) if self.r1 >= cut else 0
        self.r2 = self.r2 - cut + len(ending) if self.r2 >= cut else least_r2


def stem(text: str) -> str:
    """Return the stem of an English word, in lower case."""
    text = text.lower()
    if len(text) <= 2 or text in _IRREGULAR:
        return _IRREGULAR.get(text, text)
    text = text.translate(_APOSTROPHES).removeprefix("'")
    word = _Word(_CONSONANT_Y.sub(r"\1Y", text) if "y" in text else text)
    _cut_plural(word)
    _cut_participle(word)
    if len(word.text) > 2 and word.text[-1] in "yY" and word.text[-2] not in _VOWELS:
        word.change(1, "i")
    _cut_derivation(word)
    return _without_last_letter(word).replace("Y", "y")


def _cut_plural(word: _Word) -> None:
    """Cut a possessive and a plural: steps 0 and 1a."""
    if "'" in word.text:
        word.change(len(word.suffix(_POSSESSIVES)))
    suffix = word.suffix(_PLURALS)
    if suffix in ("sses", "ied", "ies"):
        word.change(2 if suffix == "sses" or len(word.text) > 4 else 1)
    elif suffix == "s" and _VOWEL.search(word.text[:-2]):
        word.change(1)


def _cut_participle(word: _Word) -> None:
    """Cut -ed, -ing and their adverbs: step 1b."""
    suffix = word.suffix(_PARTICIPLES)
    if suffix.startswith("eed"):
        if word.ends_within(word.r1, suffix):
            word.change(len(suffix), "ee")
    elif suffix and _VOWEL.search(word.text[: -len(suffix)]):
        word.change(len(suffix))
        _restore_verb(word)


def _restore_verb(word: _Word) -> None:
    """Turn what is left of luxuriated, hopping and hoping into luxuriate, hop and hope."""
    text = word.text
    if text.endswith(("at", "bl", "iz")):
        if len(text) > 4 or word.r1 > 1:
            word.r2 += 1
        word.r1 += 1
        word.text += "e"
    elif text[-2:] == text[-1] * 2 and text[-1] in "bdfgmnprt":
        word.change(1)
    elif not word.r1 and _SHORT_SYLLABLE.search(text[-4:]):
        word.text += "e"


def _cut_derivation(word: _Word) -> None:
    """Cut suffixes such as -ization, -ful and -ment: steps 2 to 4."""
    suffix = word.suffix(_STEP_2_SUFFIXES)
    if word.ends_within(word.r1, suffix):
        cut, ending = _STEP_2[suffix]
        word.change(cut, ending, least_r2=1 if ending in ("ate", "ive") else 0)

    suffix = word.suffix(_STEP_3_SUFFIXES)
    if word.ends_within(word.r1, suffix) and (suffix != "ative" or word.ends_within(word.r2, suffix)):
        word.change(*_STEP_3[suffix])

    suffix = word.suffix(_STEP_4_SUFFIXES)
    if word.ends_within(word.r2, suffix):
        word.change(len(suffix))


def _without_last_letter(word: _Word) -> str:
    """Return the word without a final e or doubled l, where that goes: step 5."""
    text = word.text
    if word.r2 and text.endswith(("ll", "e")):
        return text[:-1]
    if word.r1 and text.endswith("e") and not _KEEPS_ITS_E.search(text[-4:]):
        return text[:-1]
    return text
