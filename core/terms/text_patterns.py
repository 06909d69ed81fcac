"""Regular expressions and styles, which are found in the text as given. RE2 takes linear time on any of them."""

import html
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from despur.core.arrays import Array, RowNumbers, sample
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.errors import InputError, require_choice
from despur.core.threads import parallel, shares

from .code import CODE_MARKS, code_spans
from .spans import Insertion, Spans
from .spelling import Speller
from .splices import rewritten
from .term import SelfEditingTerm, StyleTerm

_MOST_ROUNDS = 20
_STYLED = WeakKeyDictionary[Texts, Array]()


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise InputError(f"<re:{pattern}> is not a regular expression that RE2 takes: {reason}. Correct it.") from None


def _matching(cells: Any, pattern: str) -> Array:
    import pyarrow.compute as pc

    parts = shares(len(cells), 5_000)
    return np.flatnonzero(
        np.concatenate(parallel(lambda part: pc.match_substring_regex(cells[part], pattern).to_numpy(False), parts))
    )


def _is_within(match: Any, code: list[tuple[int, int]]) -> bool:
    """A style's match may take in the first character of what follows, which can be a backtick."""
    return any(start <= match.start() < stop or match.start() < start < match.end() - 1 for start, stop in code)


@dataclass(frozen=True)
class _InText(SelfEditingTerm):
    @property
    @abstractmethod
    def pattern(self) -> str: ...

    @abstractmethod
    def _instead(self, match: Any, replacement: str) -> str: ...

    def rows(self, rows: Rows) -> RowNumbers:
        cells = self._cells(rows.texts)
        if isinstance(self, StyleTerm):
            with_code = cells[_matching(rows.texts.to_arrow().take(cells), CODE_MARKS)].tolist()
            cells = np.setdiff1d(cells, [cell for cell in with_code if not self._matches(rows.texts.cell(cell))], True)
        return np.unique(cells // len(rows.texts.fields))

    def _matches(self, text: str) -> list[Any]:
        """In code, a dash or a # is no style."""
        code = code_spans(text) if isinstance(self, StyleTerm) else []
        return [match for match in _compiled(self.pattern).finditer(text) if not _is_within(match, code)]

    def spans(self, rows: Rows) -> Spans:
        """The tokens that each match touches. One that touches none counts at the token after it."""
        found, offsets = [np.empty((2, 0), np.int64)], rows.tokens.cell_offsets
        texts = list(map(rows.texts.cell, cells := self._cells(rows.texts).tolist()))
        for cell, text, tokens in zip(cells, texts, self.speller.tokenizer.spans_by_cell(texts), strict=True):
            if len(tokens) and (matches := [match.span() for match in self._matches(text)]):
                starts = np.minimum(
                    np.searchsorted(tokens[:, 1], [match[0] for match in matches], "right"), len(tokens) - 1
                )
                stops = np.maximum(np.searchsorted(tokens[:, 0], [match[1] for match in matches]), starts + 1)
                found.append(np.stack([starts, stops]) + offsets[cell])
        return Spans(rows.tokens, *np.concatenate(found, axis=1))

    def examples(self, rows: Rows) -> list[Insertion]:
        texts = (rows.texts.cell(cell) for cell in sample(self._cells(rows.texts), 200).tolist())
        found = Counter(match[0] for text in texts for match in self._matches(text))
        return [Insertion(text, self.field) for text, _ in found.most_common(20) or [(self.invented, 0)]]

    def edited(self, rows: Rows, replacement: str, tidy: bool) -> Rows:
        cells = self._cells(rows.texts).tolist()
        return rewritten(rows, {cell: self._without(rows.texts.cell(cell), replacement, tidy) for cell in cells})

    def _edited_pattern(self, tidy: bool) -> str:
        return self.pattern

    def _without(self, text: str, replacement: str, tidy: bool = True) -> str:
        """Closing a gap can make a new match. A placeholder that itself matches is put only once."""
        for _ in range(1 if replacement and not isinstance(self, StyleTerm) else _MOST_ROUNDS):
            instead = partial(self._unless_within, code_spans(text) * tidy, replacement)
            text, before = _compiled(self._edited_pattern(tidy)).sub(instead, text), text
            if text == before:
                break
        return text

    def _unless_within(self, code: list[tuple[int, int]], replacement: str, match: Any) -> str:
        return str(match[0]) if _is_within(match, code) else self._instead(match, replacement)

    def _cells(self, texts: Texts) -> Array:
        found = self._matching(texts)
        return found[np.isin(found % len(texts.fields), self.fields)]

    def _matching(self, texts: Texts) -> Array:
        return _matching(texts.to_arrow(), self.pattern)


@dataclass(frozen=True)
class Regex(_InText):
    expression: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        if not (body[:4].lower() == "<re:" and body.endswith(">")):
            return None
        tried = ("", "a", " ", "a b", "1.\n")
        if any(own.start() == own.end() for text in tried for own in _compiled(body[4:-1]).finditer(text)):
            raise InputError(f"{body} matches the empty text, and so every row. Make it need at least one character.")
        return cls(speller, field, body[4:-1])

    @property
    def body(self) -> str:
        return f"<re:{self.expression}>"

    @property
    def pattern(self) -> str:
        return self.expression

    @property
    def invented(self) -> str:
        return _compiled(self.pattern).possiblematchrange(12)[0].decode(errors="ignore")

    def _instead(self, match: Any, replacement: str) -> str:
        return f" {replacement} " if replacement else ""


@dataclass(frozen=True)
class StyleEntry:
    pattern: str
    plain: Callable[[Any], str]
    marked: Callable[[str], str]
    """Writes a word in the style."""
    untidy: str = ""
    """Where it differs, the pattern of edits that are not tidy. Models of earlier releases were trained on those."""


def _group(match: Any) -> str:
    return "".join(own for own in match.groups() if own)


STYLES = {
    # Text that was split into tokens and joined again also has "it 's" and "do n't".
    "space-before-punctuation": StyleEntry(
        r"(\S)[ \t]+([.,;:!?]|'(?:s|m|d|re|ve|ll)|n't)(\s|$)", _group, "{} ,".format, r"(\S)[ \t]+([.,;:!?])(\s|$)"
    ),
    "curly-quotes": StyleEntry("[‘’“”]", lambda match: "'" if match[0] in "‘’" else '"', "“{}”".format),
    "bold": StyleEntry(r"\*\*([^*\s](?:[^*\n]*[^*\s])?)\*\*", _group, "**{}**".format),
    "list": StyleEntry(r"(?m)^([ \t]*)(?:[-*•]|\d{1,2}[.)])[ \t]+(\S)", _group, "\n- {}".format),
    "heading": StyleEntry(r"(?m)^#{1,6}[ \t]+(\S)", _group, "\n## {}".format),
    "html": StyleEntry(
        r"(?i)</?(?:a|b|i|u|p|br|hr|em|strong|span|div|font|img|li|ul|ol|h\d)(?:\s[^<>]*)?/?>",
        lambda _: " ",
        "<i>{}</i>".format,
    ),
    "html-entities": StyleEntry(
        r"&(?:amp|lt|gt|quot|apos|nbsp|#\d{2,6});", lambda match: html.unescape(match[0]), "{} &amp;".format
    ),
    "long-dash": StyleEntry(" ?[—–] ?", lambda _: " - ", "{} —".format),
    "double-space": StyleEntry(r"(\S )[ ]+(\S)", _group, "{}  and".format),
    "line-breaks": StyleEntry(r"(\S)[ \t]*[\r\n]\s*(\S)", lambda match: f"{match[1]} {match[2]}", "{}\nand".format),
}


@dataclass(frozen=True)
class Style(_InText, StyleTerm):
    name: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        match = re.fullmatch(r"<style:([^<>]*)>", body.lower())
        return cls(speller, field, require_choice(match[1].strip(), STYLES, "style")) if match else None

    @property
    def body(self) -> str:
        return f"<style:{self.name}>"

    @property
    def pattern(self) -> str:
        return STYLES[self.name].pattern

    @property
    def invented(self) -> str:
        return STYLES[self.name].marked("the")

    def _matching(self, texts: Texts) -> Array:
        """Most texts have no style, which one pass shows for them all."""
        if texts not in _STYLED:
            _STYLED[texts] = _matching(texts.to_arrow(), "|".join(f"(?:{it.pattern})" for it in STYLES.values()))
        return _STYLED[texts][_matching(texts.to_arrow().take(_STYLED[texts]), self.pattern)]

    def _edited_pattern(self, tidy: bool) -> str:
        return self.pattern if tidy else STYLES[self.name].untidy or self.pattern

    def plainly(self, text: str) -> str:
        return self._without(text, "")

    def _instead(self, match: Any, replacement: str) -> str:
        return STYLES[self.name].plain(match)
