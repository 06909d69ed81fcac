"""The English Snowball stemmer, with the results that NLTK's gives. Importing NLTK takes longer than a small audit.

R1 is what follows the first consonant after a vowel, and R2 the same within R1. Both are kept as lengths, which NLTK
adjusts at each change rather than fixing where they start. That makes it differ from Snowball's own in a few words.
"""

import re
from collections.abc import Iterable

_VOWELS = frozenset("aeiouy")
_VOWEL = re.compile("[aeiouy]")
_REGIONS = re.compile("(?:gener|commun|arsen|.*?[aeiouy][^aeiouy])((?:.*?[aeiouy][^aeiouy](.*))?.*)")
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


def _replaced(new: str, *suffixes: str) -> dict[str, tuple[int, str]]:
    return {suffix: (len(suffix), new) for suffix in suffixes}


def _longest_of(suffixes: Iterable[str]) -> re.Pattern[str]:
    """It matches the reversed word."""
    return re.compile("|".join(suffix[::-1] for suffix in sorted(suffixes, key=len, reverse=True)))


# For each suffix, how many letters go and which come.
_STEP_2 = {
    **dict.fromkeys(("tional", "entli", "fulli", "lessli", "li"), (2, "")),
    **dict.fromkeys(("enci", "anci", "abli"), (1, "e")),
    "fulness": (4, ""),
    "ogi": (1, ""),
    **_replaced("ize", "izer", "ization"),
    **_replaced("ate", "ational", "ation", "ator"),
    **_replaced("al", "alism", "aliti", "alli"),
    **_replaced("ous", "ousli", "ousness"),
    **_replaced("ive", "iveness", "iviti"),
    **_replaced("ble", "biliti", "bli"),
}
_STEP_3 = {
    "tional": (2, ""),
    "alize": (3, ""),
    **_replaced("ate", "ational"),
    **_replaced("ic", "icate", "iciti", "ical"),
    **_replaced("", "ful", "ness", "ative"),
}
_STEP_4 = re.findall(r"\w+", "ement ance ence able ible ment ant ent ism ate iti ous ive ize ion al er ic")
_ONLY_AFTER = {"ogi": "l", "li": "cdeghkmnrt", "ion": "st"}
_POSSESSIVES = _longest_of(["'s'", "'s", "'"])
_PLURALS = _longest_of(["sses", "ied", "ies", "us", "ss", "s"])
_PARTICIPLES = _longest_of(["eedly", "ingly", "edly", "eed", "ing", "ed"])
_DERIVED = [_longest_of(own) for own in (_STEP_2, _STEP_3, _STEP_4)]


class _Word:
    __slots__ = ("r1", "r2", "text")

    def __init__(self, text: str) -> None:
        regions = _REGIONS.fullmatch(text)
        self.text, self.r1, self.r2 = text, *((len(regions[1]), len(regions[2] or "")) if regions else (0, 0))

    def suffix(self, choices: re.Pattern[str]) -> str:
        return match[0][::-1] if (match := choices.match(self.text[::-1])) else ""

    def ends_within(self, region: int, suffix: str) -> bool:
        if not 0 < len(suffix) <= region:
            return False
        return suffix not in _ONLY_AFTER or self.text[-len(suffix) - 1] in _ONLY_AFTER[suffix]

    def change(self, cut: int, new: str = "", least_r2: int = 0) -> None:
        self.text = self.text[: len(self.text) - cut] + new
        self.r1 = self.r1 - cut + len(new) if self.r1 >= cut else 0
        self.r2 = self.r2 - cut + len(new) if self.r2 >= cut else least_r2


def stem(text: str) -> str:
    if len(text := text.lower()) <= 2 or text in _IRREGULAR:
        return _IRREGULAR.get(text, text)
    text = text.translate(_APOSTROPHES).removeprefix("'")
    word = _Word(_CONSONANT_Y.sub(r"\1Y", text) if "y" in text else text)
    _without_inflection(word)
    if len(word.text) > 2 and word.text[-1] in "yY" and word.text[-2] not in _VOWELS:
        word.change(1, "i")
    _without_derivation(word)
    return _without_last_letter(word).replace("Y", "y")


def _without_inflection(word: _Word) -> None:
    if "'" in word.text:
        word.change(len(word.suffix(_POSSESSIVES)))
    if (suffix := word.suffix(_PLURALS)) in ("sses", "ied", "ies"):
        word.change(2 if suffix == "sses" or len(word.text) > 4 else 1)
    elif suffix == "s" and _VOWEL.search(word.text[:-2]):
        word.change(1)
    if (suffix := word.suffix(_PARTICIPLES)).startswith("eed"):
        if word.ends_within(word.r1, suffix):
            word.change(len(suffix), "ee")
    elif suffix and _VOWEL.search(word.text[: -len(suffix)]):
        word.change(len(suffix))
        _mend(word)


def _mend(word: _Word) -> None:
    """What is left of luxuriated, hopping and hoping."""
    text = word.text
    if text.endswith(("at", "bl", "iz")):
        word.text, word.r1, word.r2 = f"{text}e", word.r1 + 1, word.r2 + (len(text) > 4 or word.r1 > 1)
    elif text[-2:] == text[-1] * 2 and text[-1] in "bdfgmnprt":
        word.change(1)
    elif not word.r1 and _SHORT_SYLLABLE.search(text[-4:]):
        word.text += "e"


def _without_derivation(word: _Word) -> None:
    if word.ends_within(word.r1, suffix := word.suffix(_DERIVED[0])):
        word.change(*_STEP_2[suffix], least_r2=_STEP_2[suffix][1] in ("ate", "ive"))
    suffix = word.suffix(_DERIVED[1])
    if word.ends_within(word.r1, suffix) and (suffix != "ative" or word.ends_within(word.r2, suffix)):
        word.change(*_STEP_3[suffix])
    if word.ends_within(word.r2, suffix := word.suffix(_DERIVED[2])):
        word.change(len(suffix))


def _without_last_letter(word: _Word) -> str:
    text = word.text
    goes = (word.r2 and text.endswith(("ll", "e"))) or (
        word.r1 and text.endswith("e") and not _KEEPS_ITS_E.search(text[-4:])
    )
    return text[:-1] if goes else text
