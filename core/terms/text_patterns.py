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
from despur.core.threads import parallel, thread_slices

from .code import CODE_MARKS, code_spans
from .spans import Insertion, Spans
from .spelling import Speller
from .splices import rewritten
from .term import MOST_EXAMPLES, SelfEditingTerm, StyleTerm

# Closing a gap can make a new match, so a text is edited again, at most this many times.
_MOST_ROUNDS = 20
# The examples of a pattern are drawn from at most this many of the cells that match it.
_SAMPLED_CELLS = 200
# A thread that matches a pattern gets at least this many cells.
_CELLS_A_THREAD = 5_000
# A regular expression is refused if it has an empty match in any of these.
_TRIAL_TEXTS = ("", "a", " ", "a b", "1.\n")
# For some texts, the cells that have any style.
_STYLED = WeakKeyDictionary[Texts, Array]()


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    """Compile a pattern with RE2. Raises an error for the user if it is malformed."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise InputError(f"<re:{pattern}> is not a regular expression that RE2 takes: {reason}. Correct it.") from None


def _matching(cells: Any, pattern: str) -> Array:
    """Return the places of the cells in an Arrow array that match the pattern."""
    import pyarrow.compute as pc

    def match(part: slice) -> Array:
        return pc.match_substring_regex(cells[part], pattern).to_numpy(zero_copy_only=False)

    return np.flatnonzero(np.concatenate(parallel(match, thread_slices(len(cells), _CELLS_A_THREAD))))


def _is_within(match: Any, code: list[tuple[int, int]]) -> bool:
    """Return whether a match starts in code, or has code start inside it.

    Its last character does not count: a style's match may take in the first of what follows, which can be a backtick.
    """
    return any(start <= match.start() < stop or match.start() < start < match.end() - 1 for start, stop in code)


@dataclass(frozen=True)
class _InText(SelfEditingTerm):
    """A term that a regular expression finds in the text, rather than among the tokens."""

    @property
    @abstractmethod
    def pattern(self) -> str:
        """The regular expression, in RE2's syntax."""

    @abstractmethod
    def _instead(self, match: Any, replacement: str) -> str:
        """Return what an edit puts in the place of a match."""

    def rows(self, rows: Rows) -> RowNumbers:
        """Return the rows that match. A style that is only in code does not count."""
        texts = rows.texts
        cells = self._cells(texts)
        if isinstance(self, StyleTerm):
            with_code = cells[_matching(texts.to_arrow().take(cells), CODE_MARKS)].tolist()
            only_in_code = [cell for cell in with_code if not self._matches(texts.cell(cell))]
            cells = np.setdiff1d(cells, only_in_code, assume_unique=True)
        return np.unique(cells // len(texts.fields))

    def spans(self, rows: Rows) -> Spans:
        """Return the tokens that each match touches. One that touches none counts at the token after it."""
        cells = self._cells(rows.texts).tolist()
        texts = [rows.texts.cell(cell) for cell in cells]
        bounds = [np.empty((2, 0), np.int64)]
        for cell, text, token_spans in zip(cells, texts, self.speller.tokenizer.spans_by_cell(texts), strict=True):
            matches = self._matches(text) if len(token_spans) else []
            if not matches:
                continue
            starts = np.searchsorted(token_spans[:, 1], [match.start() for match in matches], "right")
            starts = np.minimum(starts, len(token_spans) - 1)
            stops = np.searchsorted(token_spans[:, 0], [match.end() for match in matches])
            stops = np.maximum(stops, starts + 1)
            bounds.append(np.stack([starts, stops]) + rows.tokens.cell_offsets[cell])
        return Spans(rows.tokens, *np.concatenate(bounds, axis=1))

    def examples(self, rows: Rows) -> list[Insertion]:
        """Return the commonest matches in a sample of the rows, or else the invented one."""
        cells = sample(self._cells(rows.texts), _SAMPLED_CELLS).tolist()
        counts = Counter(match[0] for cell in cells for match in self._matches(rows.texts.cell(cell)))
        texts = [text for text, _ in counts.most_common(MOST_EXAMPLES)]
        return [Insertion(text, self.field) for text in texts or [self.invented]]

    def edited(self, rows: Rows, replacement: str, tidy: bool) -> Rows:
        """Return the rows with the matches edited out of their text, tokenised afresh."""
        cells = self._cells(rows.texts).tolist()
        return rewritten(rows, {cell: self._without(rows.texts.cell(cell), replacement, tidy) for cell in cells})

    def _matches(self, text: str) -> list[Any]:
        """Return the matches in one text. In code, a dash or a # is no style."""
        code = code_spans(text) if isinstance(self, StyleTerm) else []
        return [match for match in _compiled(self.pattern).finditer(text) if not _is_within(match, code)]

    def _edited_pattern(self, tidy: bool) -> str:
        """Return the pattern whose matches an edit replaces."""
        return self.pattern

    def _without(self, text: str, replacement: str, tidy: bool = True) -> str:
        """Edit the matches out of a text until none is left. A mask may itself match, so it is put only once."""
        puts_a_mask = replacement and not isinstance(self, StyleTerm)
        pattern = _compiled(self._edited_pattern(tidy))
        for _ in range(1 if puts_a_mask else _MOST_ROUNDS):
            spared = code_spans(text) if tidy else []
            edited = pattern.sub(partial(self._unless_within, spared, replacement), text)
            if edited == text:
                break
            text = edited
        return text

    def _unless_within(self, code: list[tuple[int, int]], replacement: str, match: Any) -> str:
        return str(match[0]) if _is_within(match, code) else self._instead(match, replacement)

    def _cells(self, texts: Texts) -> Array:
        """Return the cells of the term's fields that match."""
        cells = self._cells_of_any_field(texts)
        return cells[np.isin(cells % len(texts.fields), self.fields)]

    def _cells_of_any_field(self, texts: Texts) -> Array:
        return _matching(texts.to_arrow(), self.pattern)


@dataclass(frozen=True)
class Regex(_InText):
    """Whatever a user's regular expression matches."""

    expression: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <re:PATTERN>. Raises if the pattern is malformed or matches the empty text."""
        if not (body[:4].lower() == "<re:" and body.endswith(">")):
            return None
        expression = body[4:-1]
        compiled = _compiled(expression)
        if any(match.start() == match.end() for text in _TRIAL_TEXTS for match in compiled.finditer(text)):
            raise InputError(f"{body} matches the empty text, and so every row. Make it need at least one character.")
        return cls(speller, field, expression)

    @property
    def body(self) -> str:
        """The spelling <re:PATTERN>."""
        return f"<re:{self.expression}>"

    @property
    def pattern(self) -> str:
        """The user's expression."""
        return self.expression

    @property
    def invented(self) -> str:
        """RE2's lower bound on the texts that match, of at most 12 bytes."""
        return _compiled(self.pattern).possiblematchrange(12)[0].decode(errors="ignore")

    def _instead(self, match: Any, replacement: str) -> str:
        return f" {replacement} " if replacement else ""


@dataclass(frozen=True)
class StyleEntry:
    """How a style is found, undone and applied."""

    pattern: str
    plain: Callable[[Any], str]
    """Gives the text of a match without the style."""
    marked: Callable[[str], str]
    """Writes a word in the style."""
    untidy: str = ""
    """Where it differs, the pattern of edits that are not tidy. Models of earlier releases were trained on those."""


def _group(match: Any) -> str:
    """Return what the groups of a match captured, without what lies around them."""
    return "".join(group for group in match.groups() if group)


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
    """One of the `STYLES` of writing, such as bold text or a list."""

    name: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <style:NAME>. Raises if there is no such style."""
        match = re.fullmatch(r"<style:([^<>]*)>", body.lower())
        return cls(speller, field, require_choice(match[1].strip(), STYLES, "style")) if match else None

    @property
    def body(self) -> str:
        """The spelling <style:NAME>."""
        return f"<style:{self.name}>"

    @property
    def pattern(self) -> str:
        """The style's regular expression."""
        return STYLES[self.name].pattern

    @property
    def invented(self) -> str:
        """A neutral word, written in the style."""
        return STYLES[self.name].marked("the")

    def _cells_of_any_field(self, texts: Texts) -> Array:
        """Return the cells that have the style. Most have no style at all, which one pass shows for every style."""
        if texts not in _STYLED:
            any_style = "|".join(f"(?:{style.pattern})" for style in STYLES.values())
            _STYLED[texts] = _matching(texts.to_arrow(), any_style)
        styled = _STYLED[texts]
        return styled[_matching(texts.to_arrow().take(styled), self.pattern)]

    def _edited_pattern(self, tidy: bool) -> str:
        return self.pattern if tidy else STYLES[self.name].untidy or self.pattern

    def plainly(self, text: str) -> str:
        """Return a text with the style undone, except in code."""
        return self._without(text, "")

    def _instead(self, match: Any, replacement: str) -> str:
        return STYLES[self.name].plain(match)
