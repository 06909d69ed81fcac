"""A row as it is shown: its text, with each token's place and relevance."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.display import shortened

FIELD_BREAK = "\n"
"""Joins the fields of a row into one text."""
LEVELS = 4
"""How many shades of colour there are for each sign of relevance."""


@dataclass(frozen=True)
class HeatToken:
    """One token of a heat map. `start` and `end` count characters of the map's text."""

    text: str
    start: int
    end: int
    term: str
    """The token as a term is spelled."""
    relevance: float = 0.0
    read: bool = True
    """Whether the model read it."""
    marked: bool = False
    """Whether it is part of a term that is being pointed out."""


@dataclass(frozen=True)
class HeatMap:
    """One row with its tokens' relevance and the model's answer. Its fields are joined by a line break."""

    text: str
    tokens: list[HeatToken]
    label: str | None = None
    """What the model predicts."""
    target: str | None = None
    """The label that the relevance is for."""
    score: float | None = None
    """The target's logit."""
    probabilities: dict[str, float] = field(default_factory=dict)
    method: str | None = None
    model: str | None = None
    row: int | None = None
    true_label: str | None = None
    rival: "HeatMap | None" = None
    """For an answer: the other of its pair."""
    prompt: str = ""

    @property
    def caption_parts(self) -> list[str]:
        """The row's number with its label, and then the prediction if that is wrong."""
        parts = [f"{self.row} {shortened(str(self.true_label), 16)}"]
        if self.label is not None and self.label != self.true_label:
            parts.append(f"→ {shortened(str(self.label), 16)}")
        return parts

    @property
    def caption(self) -> str:
        """The title of a row of the corpus, on one line."""
        return " ".join(self.caption_parts)

    def pieces(
        self, most: int | None = None, focus: HeatToken | None = None
    ) -> Iterator[tuple[str, int, HeatToken | None]]:
        """Yield the text in order, as (piece, level from -4 to 4, token or None).

        With `most`, only so many characters are kept, around `focus`. An ellipsis stands for what is cut.
        """
        scale = max((abs(token.relevance) for token in self.tokens), default=0.0) or 1.0
        cursor, stop = self._window(most, focus)
        if cursor:
            yield "…", 0, None
        for token in self.tokens:
            if token.end > cursor and token.start < stop:
                start = max(cursor, token.start)
                end = min(token.end, stop)
                level = round(LEVELS * token.relevance / scale)
                yield self.text[cursor:start], 0, None
                yield self.text[start:end], level, token
                cursor = end
        ellipsis = "…" if stop < len(self.text) else ""
        yield self.text[cursor:stop] + ellipsis, 0, None

    def _window(self, most: int | None, focus: HeatToken | None) -> tuple[int, int]:
        """Return the range of characters to show: around the focus, a marked token, or the most relevant."""
        if most is None or len(self.text) <= most:
            return 0, len(self.text)
        focus = focus or next((token for token in self.tokens if token.marked), None)
        focus = focus or max(self.tokens, key=lambda token: abs(token.relevance), default=None)
        start = min(max(focus.start - most // 3, 0), len(self.text) - most) if focus else 0
        return start, start + most

    def to_json(self) -> dict[str, Any]:
        """Return the heat map as JSON, with the rival and the prompt if it is of a pair."""
        map_fields = ("label", "target", "score", "probabilities", "method", "model", "row", "true_label", "text")
        token_fields = ("text", "start", "end", "relevance", "read")
        result = {name: getattr(self, name) for name in map_fields}
        result["tokens"] = [{name: getattr(token, name) for name in token_fields} for token in self.tokens]
        if self.rival:
            result["rival"] = self.rival.to_json()
            result["prompt"] = self.prompt
        return result


def heat_tokens(
    rows: Rows, row: int, relevance: Array | None = None, read: Array | None = None, marks: Array | None = None
) -> tuple[str, list[HeatToken]]:
    """Return one row's text and tokens, for a `HeatMap`. The arrays are aligned with the tokens of all the rows."""
    tokens = rows.tokens
    text, spans = _text_and_spans(rows, row)
    positions = slice(tokens.offsets[row], tokens.offsets[row + 1])

    def in_row(values: Array | None, default: float | bool) -> list[Any]:
        """Return the row's part of an array, or the default for each of its tokens."""
        return [default] * len(spans) if values is None else values[positions].tolist()

    terms = [tokens.vocabulary.spellings[word_id] for word_id in tokens.ids[positions].tolist()]
    by_token = zip(spans.tolist(), terms, in_row(relevance, 0.0), in_row(read, True), in_row(marks, False), strict=True)
    return text, [
        HeatToken(text[start:end], start, end, term, token_relevance, is_read, is_marked)
        for (start, end), term, token_relevance, is_read, is_marked in by_token
    ]


def _text_and_spans(rows: Rows, row: int) -> tuple[str, Array]:
    """Return a row's fields as one text, and where its tokens start and end in that text, as tokens × 2."""
    vocabulary = rows.tokens.vocabulary
    field_count = len(vocabulary.field_names)
    cells = [rows.texts.cell(row * field_count + number) for number in range(field_count)]
    starts = np.cumsum([0, *(len(cell) + len(FIELD_BREAK) for cell in cells)])
    spans = [vocabulary.tokenizer.spans(cell) + start for cell, start in zip(cells, starts, strict=False)]
    return FIELD_BREAK.join(cells), np.concatenate(spans)
