import html.entities
import re
import string
import unicodedata
from typing import NamedTuple

ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,7})|(\w{1,8}));")
NAMED = {**html.entities.name2codepoint, "apos": 39}
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
SCHEME = re.compile("https?://", re.IGNORECASE | re.ASCII)
WWW = re.compile(r"www\.", re.IGNORECASE | re.ASCII)
FLAG = re.compile("[\U0001f1e6-\U0001f1ff]")


class Character(NamedTuple):
    value: str
    start: int
    kind: str


def kind_of(character):
    category = unicodedata.category(character)
    if character.isspace():
        return "space"
    if category[0] == "M" or re.match("[\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]", character):
        return "mark"
    if category in ("Cc", "Cf"):
        return "invisible"
    if category == "Nd":
        return "digit"
    if category[0] == "L":
        return "ideograph" if UNSPACED.match(character) else "letter"
    return "letter" if character == "_" else "symbol"


def entity_value(match):
    if match[3]:
        return chr(NAMED[match[3]]) if match[3] in NAMED else None
    code = int(match[1]) if match[1] else int(match[2], 16)
    if 128 <= code < 160:
        return bytes([code]).decode("cp1252", "ignore") or chr(code)
    return "\ufffd" if code == 0 or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code)


def characters(text):
    found, at = [], 0
    while at < len(text):
        match = ENTITY.match(text, at)
        value = match and entity_value(match)
        found.append(Character(value or text[at], at, kind_of(value or text[at])))
        at = match.end() if value else at + 1
    return found + [Character(" ", len(text), "space")] * 6


class Scanner:
    """Each method takes the index of a character and returns the index after the token that starts there."""

    def __init__(self, text):
        self.text, self.chars = text, characters(text)

    def is_word(self, at):
        return self.chars[at].kind in ("letter", "digit")

    def is_scheme(self, at):
        return bool(SCHEME.match(self.text, self.chars[at].start))

    def is_url(self, at):
        return self.is_scheme(at) or (WWW.match(self.text, self.chars[at].start) and self.is_word(at + 4))

    def is_tag(self, at):
        return (
            self.text.startswith(("#", "@"), self.chars[at].start)
            and self.is_word(at + 1)
            and not self.is_scheme(at + 1)
        )

    def joins(self, at):
        value, before, after = self.chars[at].value, self.chars[at - 1], self.chars[at + 1]
        if value in ".,":
            return before.kind == after.kind == "digit"
        return value in "'’\u00ad\u200c\u200d" and self.is_word(at + 1) and not self.is_scheme(at + 1)

    def word(self, at):
        while not self.is_scheme(at) and (self.is_word(at) or self.chars[at].kind == "mark" or self.joins(at)):
            at += 1
        return at

    def url(self, at):
        while self.is_word(at) or (self.chars[at].value in string.punctuation and self.chars[at].value not in '<>"'):
            at += 1
        while self.chars[at - 1].value in ".,;:!?')]}*":
            at -= 1
        return at

    def cluster(self, at):
        first = self.chars[at]
        at += 2 if FLAG.match(first.value) and FLAG.match(self.chars[at + 1].value) else 1
        is_emoji = first.kind == "symbol" and first.value > "\u2000"
        while True:
            if self.chars[at].kind == "mark":
                at += 1
            elif is_emoji and self.chars[at].value == "\u200d" and self.chars[at + 1].kind == "symbol":
                at += 2
            else:
                return at

    def spelled(self, start, stop):
        return "".join(character.value for character in self.chars[start:stop] if character.value not in "\ufe0e\ufe0f")

    def symbol_run(self, start):
        stop = self.cluster(start)
        symbol = self.spelled(start, stop)
        while (
            not self.is_tag(stop)
            and self.chars[stop].value == symbol[0]
            and self.spelled(stop, self.cluster(stop)) == symbol
        ):
            stop = self.cluster(stop)
        return stop, symbol

    def token(self, at, after_word):
        kind = self.chars[at].kind
        if self.is_url(at):
            return self.url(at), "url", self.spelled(at, self.url(at))
        if self.is_word(at) or (self.is_tag(at) and not (after_word and self.chars[at].value == "@")):
            stop = self.word(at + (not self.is_word(at)))
            return (
                stop,
                "word" if self.is_word(at) else "tag",
                re.sub("[\u00ad\u200c\u200d]", "", self.spelled(at, stop)).replace("’", "'"),
            )
        if kind == "ideograph":
            return self.cluster(at), "word", self.spelled(at, self.cluster(at))
        if kind == "symbol":
            stop, symbol = self.symbol_run(at)
            return stop, "symbol", symbol
        stop = at
        while self.chars[stop].kind in ("invisible", "mark"):
            stop += 1
        return stop, "invisible", "<invisible>"

    def tokens(self):
        at, after_word = 0, False
        while self.chars[at].start < len(self.text):
            if self.chars[at].kind == "space":
                at, after_word = at + 1, False
                continue
            stop, kind, spelling = self.token(at, after_word)
            yield kind, spelling, self.chars[at].start, self.chars[stop].start
            at, after_word = stop, kind == "word"


AS_IN_CAPITALS = dict(zip("ıάέήίόύώΐΰ", "iαεηιουωϊϋ", strict=True))
DECORATIONS = [
    (0xFE00, 0xFE0F), (0x640, 0x640), (0x7FA, 0x7FA), (0x180A, 0x180A), (0x64B, 0x652), (0x670, 0x670), (0x6D6, 0x6DC),
    (0x6DF, 0x6E4), (0x591, 0x5BD), (0x5BF, 0x5BF), (0x5C1, 0x5C2), (0x5C4, 0x5C5), (0x5C7, 0x5C7), (0x305, 0x305),
    (0x332, 0x338), (0x33F, 0x33F), (0x35C, 0x362), (0x488, 0x489), (0x20D0, 0x20F0),
]  # fmt: skip


def undecorated(word):
    plain = re.sub("(?<=[а-џ])\u0301+", "", re.sub("(?<=[iı])\u0307+", "", word))
    return "".join(own for own in plain if not any(low <= ord(own) <= high for low, high in DECORATIONS)) or word


def fold(kind, spelling):
    if kind == "symbol":
        plain = unicodedata.normalize("NFKC", spelling)
        return plain if len(plain) == 1 and plain != "_" and unicodedata.category(plain)[0] in "PS" else spelling
    lowered = re.sub("[A-Z]+", lambda match: match[0].lower(), spelling)
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", undecorated(lowered)).casefold())
    folded = unicodedata.normalize("NFKC", undecorated(folded))
    folded = "".join(AS_IN_CAPITALS.get(letter, letter) for letter in folded)
    is_one_token = [token[2:] for token in Scanner(folded).tokens()] == [(0, len(folded))]
    return folded if is_one_token and unicodedata.category(folded[0])[0] != "M" else lowered


def default(text):
    """Each token as (word, start, end)."""
    return [(fold(kind, spelling), start, end) for kind, spelling, start, end in Scanner(text).tokens()]


def thesis(text):
    words = (word.translate(str.maketrans("", "", string.punctuation)).lower() for word in text.split())
    return [word for word in words if word]


def arras(text):
    body = re.split(r"\n\r?\n", text, maxsplit=1)[-1]
    kinds = "".join(
        "L"
        if kind in ("letter", "ideograph") and value != "_"
        else "M"
        if kind == "mark"
        else "j"
        if value in "-.'"
        else " "
        for value, kind in zip(body, map(kind_of, body), strict=True)
    )
    return [body[slice(*match.span())].lower() for match in re.finditer("L(?:L|M|j(?=L))*", kinds)]
