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

# The most rows that the model is asked about, of the file and of the corpus's test set.
_MOST_ROWS = 200
# The file's rows are chosen among so many, once those that differ only in their numbers are merged.
_ROWS_TO_DRAW_FROM = 2_000
# The model is asked in small batches, so that it can stop as soon as too many rows differ.
_BATCH_SIZE = 25
# Logged answers may differ from the model's on this share of rows, through another threshold or length limit.
_MOST_DIFFERING = 0.05
# The truth differs as often as the model errs, so a log may differ only by this fraction of the model's error rate.
_SHARE_OF_ERRORS = 0.25
# If the model is right on every row with more than this probability, its agreement is no reason to doubt the labels.
_PLAUSIBLE_PROBABILITY = 0.01


@dataclass(frozen=True)
class LiveModel:
    """The model whose answers a log may hold. It is loaded only if the names of the columns leave a doubt."""

    load: Callable[[], Model | None]
    tokenizer: Tokenizer
    corpus: Corpus | None = None
    """None for a model in a saved folder."""
    learned: Callable[[], Iterable[Record]] = tuple
    """Gives the labelled rows beside the corpus's on which it is no surprise that the model is right."""

    def repeats(
        self,
        fields: Sequence[str],
        table: "FileTable",
        text_columns: Sequence[str],
        column: "Column",
        least_rows: int,
        is_bare: bool = False,
    ) -> bool:
        """Return whether the column has the model's answers, rather than true labels that the model gets right.

        With fewer than `least_rows` distinct labelled rows, the answer is no. If the file `is_bare` of all that a log
        has beside texts and answers, the model must also be too weak to get every row right.
        """
        rows = _distinct_rows(table, text_columns, column)
        if len(rows) < least_rows:
            return False
        model = self._model
        if model is None:
            return False
        texts = _texts_of_rows(table, text_columns, rows)
        labels = [column[row] for row in rows]

        most_differing = _MOST_DIFFERING * len(rows)
        differing = self._count_differing(model, fields, texts, labels, stop_above=most_differing)
        if differing > most_differing:
            return False
        error_rate = self._test_error_rate(model)
        if differing > _SHARE_OF_ERRORS * (error_rate or 0) * len(rows):
            return False
        if self._are_known_labels(model, texts, labels):
            return False
        if is_bare and error_rate is not None and (1 - error_rate) ** len(rows) > _PLAUSIBLE_PROBABILITY:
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

    def _count_differing(
        self, model: Model, fields: Sequence[str], texts: Sequence[tuple[str, ...]], labels: "Column", stop_above: float
    ) -> int:
        """Count the rows whose label is not the model's prediction, but only until there are over `stop_above`."""
        differing = 0
        for start in range(0, len(texts), _BATCH_SIZE):
            cells = (cell for row in texts[start : start + _BATCH_SIZE] for cell in row)
            predictions = model.predict(Rows.of(Texts.of(cells, fields), self.tokenizer))
            for prediction, row_labels in zip(predictions.tolist(), labels[start:], strict=False):
                if not _agrees(model, model.head.named(prediction), row_labels):
                    differing += 1
            if differing > stop_above:
                break
        return differing

    def _test_error_rate(self, model: Model) -> float | None:
        """Return the model's error rate on a sample of test rows, or None if there are none with true labels."""
        corpus = self.corpus
        if corpus is None or corpus.is_model_labelled:
            return None
        rows = sample(corpus.test, _MOST_ROWS)
        if not len(rows):
            return None
        predictions = model.predict(corpus.rows.take(rows))
        return float(1 - corpus.task.is_right(predictions, rows).mean())

    def _are_known_labels(self, model: Model, texts: Sequence[tuple[str, ...]], labels: "Column") -> bool:
        """Return whether most of the rows have been given before, and each of those with the label that it has here."""
        records = list(self.learned())
        if self.corpus and not self.corpus.is_model_labelled:
            records = [*self.corpus.task.records(self.corpus.texts), *records]
        known_labels = {tuple(record[:-1]): record[-1] for record in records}
        agreements = [
            _agrees(model, known_labels[row], row_labels)
            for row, row_labels in zip(texts, labels, strict=True)
            if row in known_labels
        ]
        return 2 * len(agreements) > len(texts) and all(agreements)


def _agrees(model: Model, answer: str, labels: "Labels") -> bool:
    """Return whether an answer, as the model spells it, is the same as a row's labels in the file."""
    classes = list(map(label_key, model.classes))
    model_labels = labels.intersection(classes)
    if model.head.loss == "each":
        return set(map(label_key, answer.split(", "))) - {NO_LABEL} == model_labels
    # Labels that the audit pooled or left out are not among the model's, and count as its first.
    return {label_key(answer)} == (model_labels or {classes[0]})


def _texts_of_rows(table: "FileTable", text_columns: Sequence[str], rows: list[int]) -> list[tuple[str, ...]]:
    columns = [table.strings(name).take(rows).to_pylist() for name in text_columns]
    return list(zip(*columns, strict=True))


def _distinct_rows(table: "FileTable", text_columns: Sequence[str], column: "Column") -> list[int]:
    """Return a sample of the labelled rows. Texts that differ only in their numbers count once."""
    labelled = np.flatnonzero(list(map(bool, column)))
    rows = sample(labelled, _ROWS_TO_DRAW_FROM).tolist()
    if not rows:
        return []
    texts = _texts_of_rows(table, text_columns, rows)
    row_by_wording = {re.sub(r"\d+", "0", " ".join(cells)): row for row, cells in zip(rows, texts, strict=True)}
    distinct = np.array(sorted(row_by_wording.values()), int)
    return list(sample(distinct, _MOST_ROWS).tolist())
