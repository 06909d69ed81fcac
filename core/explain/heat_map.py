"""A row as it is shown: its text, with each token's place and relevance."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.display import shortened

FIELD_BREAK = "\n"
LEVELS = 4


@dataclass(frozen=True)
class HeatToken:
    text: str
    start: int
    end: int
    term: str
    relevance: float = 0.0
    read: bool = True
    marked: bool = False


@dataclass(frozen=True)
class HeatMap:
    """One row. A pair's fields are joined by a line break, and offsets count characters of that text."""

    text: str
    tokens: list[HeatToken]
    label: str | None = None
    """What the model predicts."""
    target: str | None = None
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
    def caption(self) -> str:
        """For a row of the corpus: its number, its label, and the prediction if that is wrong."""
        wrong = self.label is not None and self.label != self.true_label
        return f"{self.row} {shortened(str(self.true_label), 16)}" + (
            f" → {shortened(str(self.label), 16)}" if wrong else ""
        )

    def pieces(
        self, most: int | None = None, focus: HeatToken | None = None
    ) -> Iterator[tuple[str, int, HeatToken | None]]:
        """The text in order, as (piece, level from -4 to 4, token or None). `most` keeps a stretch around the mark."""
        scale = max((abs(token.relevance) for token in self.tokens), default=0.0) or 1.0
        at, stop = self._window(most, focus)
        if at:
            yield "…", 0, None
        for token in self.tokens:
            if token.end > at and token.start < stop:
                yield self.text[at : max(at, token.start)], 0, None
                yield (
                    self.text[max(at, token.start) : min(token.end, stop)],
                    round(LEVELS * token.relevance / scale),
                    token,
                )
                at = min(token.end, stop)
        yield self.text[at:stop] + "…" * (stop < len(self.text)), 0, None

    def _window(self, most: int | None, focus: HeatToken | None) -> tuple[int, int]:
        if most is None or len(self.text) <= most:
            return 0, len(self.text)
        focus = focus or next((token for token in self.tokens if token.marked), None)
        focus = focus or max(self.tokens, key=lambda token: abs(token.relevance), default=None)
        start = min(max(focus.start - most // 3, 0), len(self.text) - most) if focus else 0
        return start, start + most

    def to_json(self) -> dict[str, Any]:
        names = ("label", "target", "score", "probabilities", "method", "model", "row", "true_label", "text")
        keys = ("text", "start", "end", "relevance", "read")
        tokens = [{key: getattr(token, key) for key in keys} for token in self.tokens]
        pair = {"rival": self.rival.to_json(), "prompt": self.prompt} if self.rival else {}
        return {**{name: getattr(self, name) for name in names}, "tokens": tokens, **pair}


def heat_tokens(
    rows: Rows, row: int, relevance: Array | None = None, read: Array | None = None, marks: Array | None = None
) -> tuple[str, list[HeatToken]]:
    """The arrays are aligned with the tokens of all the rows."""
    tokens, vocabulary = rows.tokens, rows.tokens.vocabulary
    fields = len(vocabulary.field_names)
    cells = [rows.texts.cell(row * fields + at) for at in range(fields)]
    starts = np.cumsum([0, *(len(cell) + len(FIELD_BREAK) for cell in cells)])
    spans = np.concatenate(
        [vocabulary.tokenizer.spans(cell) + start for cell, start in zip(cells, starts, strict=False)]
    )
    own, text = slice(tokens.offsets[row], tokens.offsets[row + 1]), FIELD_BREAK.join(cells)
    columns = [
        [default] * len(spans) if values is None else values[own].tolist()
        for values, default in ((relevance, 0.0), (read, True), (marks, False))
    ]
    return text, [
        HeatToken(text[start:end], start, end, vocabulary.spellings[word], *rest)
        for (start, end), word, *rest in zip(spans.tolist(), tokens.ids[own].tolist(), *columns, strict=True)
    ]
