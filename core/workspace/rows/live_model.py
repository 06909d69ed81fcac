"""Asks the model about a further file, to tell its logged answers from the truth."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from despur.core.arrays import sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.several_labels import NO_LABEL
from despur.core.corpus.task import Record
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import Option, warn
from despur.core.files.cells import label_key
from despur.core.files.options import NO_COLUMN
from despur.core.models.model import Model

if TYPE_CHECKING:
    from despur.core.corpus.truth import Column, Labels
    from despur.core.files.table import FileTable

_MOST_ROWS, _ROWS_TO_DRAW_FROM, _BATCH = 200, 2_000, 25
# Logged answers may differ on a few rows, through another threshold or length limit. The truth differs as often as the
# model errs, so a log may have only a fraction of that.
_MOST_DIFFERING, _SHARE_OF_ERRORS = 0.05, 0.25
# Of a model's being right on every row, from which that is no reason to doubt the labels.
_LEAST_CHANCE = 0.01


@dataclass(frozen=True)
class LiveModel:
    """The model whose answers a log may hold. It is loaded only if the names of the columns leave a doubt."""

    load: Callable[[], Model | None]
    tokenizer: Tokenizer
    corpus: Corpus | None = None
    """None for a saved folder."""
    learned: Callable[[], Iterable[Record]] = tuple
    """Labelled rows beside the corpus's, on which it is no surprise that the model is right."""

    def repeats(
        self,
        fields: Sequence[str],
        table: "FileTable",
        text: Sequence[str],
        column: "Column",
        least_rows: int,
        is_bare: bool = False,
    ) -> bool:
        """Return whether the column has the model's answers, rather than true labels that the model gets right.

        If the file `is_bare` of all that a log has beside them, the model must also be too weak to get them all right.
        """
        rows = _distinct_rows(table, text, column)
        if len(rows) < least_rows or (model := self._model) is None:
            return False
        cells = [table.strings(name).take(rows).to_pylist() for name in text]
        texts, labels = list(zip(*cells, strict=True)), [column[row] for row in rows]
        differing = 0
        for start in range(0, len(rows), _BATCH):
            batch = Texts.of((cell for row in texts[start : start + _BATCH] for cell in row), fields)
            answers = map(model.head.named, model.predict(Rows.of(batch, self.tokenizer)).tolist())
            differing += sum(not self._agree(*pair) for pair in zip(answers, labels[start:], strict=False))
            if differing > _MOST_DIFFERING * len(rows):
                return False
        error = self._test_error(model)
        if differing > _SHARE_OF_ERRORS * (error or 0) * len(rows) or self._are_known_labels(texts, labels):
            return False
        if is_bare and error is not None and (1 - error) ** len(rows) > _LEAST_CHANCE:
            warn(
                f"The model agrees with nearly every label of {table.name}. If they are its own answers, add ",
                Option("label", NO_COLUMN),
                ".",
            )
            return False
        return True

    @cached_property
    def _model(self) -> Model | None:
        model = self.load()
        return model if model is not None and model.reads_new_text else None

    def _agree(self, answer: str, labels: "Labels") -> bool:
        """Labels that the audit pooled or left out are not among the model's, and count as its first."""
        assert self._model is not None
        classes = list(map(label_key, self._model.classes))
        if self._model.head.loss == "each":
            return set(map(label_key, answer.split(", "))) - {NO_LABEL} == labels.intersection(classes)
        return {label_key(answer)} == (labels.intersection(classes) or {classes[0]})

    def _test_error(self, model: Model) -> float | None:
        if (
            self.corpus is None
            or self.corpus.is_model_labelled
            or not len(rows := sample(self.corpus.test, _MOST_ROWS))
        ):
            return None
        return float(1 - self.corpus.task.is_right(model.predict(self.corpus.rows.take(rows)), rows).mean())

    def _are_known_labels(self, texts: Sequence[tuple[str, ...]], labels: "Column") -> bool:
        """Whether most of the rows have been given before, and each of those with this label."""
        records = list(self.learned())
        if self.corpus and not self.corpus.is_model_labelled:
            records = [*self.corpus.task.records(self.corpus.texts), *records]
        known = {tuple(record[:-1]): record[-1] for record in records}
        matches = [self._agree(known[row], label) for row, label in zip(texts, labels, strict=True) if row in known]
        return 2 * len(matches) > len(texts) and all(matches)


def _distinct_rows(table: "FileTable", text: Sequence[str], column: "Column") -> list[int]:
    """Sample the labelled rows. Texts that differ only in their numbers count once."""
    rows = sample(np.flatnonzero(list(map(bool, column))), _ROWS_TO_DRAW_FROM).tolist()
    texts = zip(*(table.strings(name).take(rows).to_pylist() for name in text), strict=True) if rows else ()
    by_wording = {re.sub(r"\d+", "0", " ".join(cells)): row for row, cells in zip(rows, texts, strict=True)}
    return list(sample(np.array(sorted(by_wording.values()), int), _MOST_ROWS).tolist())
