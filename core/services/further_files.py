"""Reads a further file as the audit read its corpus."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self
from warnings import catch_warnings

import numpy as np

from ..corpus.labels import Categories, label_number, usual_positive
from ..corpus.preferences import Preferences
from ..corpus.several_labels import SeveralLabels
from ..corpus.task import Loss, Record, SingleLabel, Task
from ..corpus.texts import Texts
from ..display import counted, listed
from ..errors import InputError, Option, warn
from ..formats.options import Input, ReadOptions, sibling_labels
from ..metrics.further_rows import FurtherRows
from ..workspace.workspace import Workspace


@dataclass(frozen=True)
class Scoring:
    """How further files are read and reported on."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    by: tuple[str, ...] = ()
    """Columns to slice by."""
    positive: str | None = None
    """The label that recall, precision and false alarms are of."""
    keeps_unlabelled: bool = False
    """Whether the caller reads the rows without a label too, so that they need no warning."""


@dataclass(frozen=True)
class Likeness:
    """All that is needed to read a file as a corpus was read."""

    options: ReadOptions
    fields: tuple[str, ...]
    loss: Loss
    names: tuple[str, ...]
    classes: tuple[str, ...]
    read_labels: tuple[str, ...] = ()
    """Those of the training files, before any were left out or pooled."""

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        task, settings = workspace.corpus.task, workspace.settings
        read_labels = tuple(settings.account.get("read_labels", ()))
        return cls(
            settings.further_options, workspace.corpus.texts.fields, task.loss, task.names, task.classes, read_labels
        )

    def no_rows(self) -> Task:
        """A task to read records by."""
        if self.loss == "pairs":
            return Preferences.of_prompts([])
        if self.loss == "each":
            return SeveralLabels.of(np.zeros((0, len(self.names)), bool), self.names)
        return SingleLabel(self.names, self.classes, np.empty(0, np.int32))


def positive_label(workspace: Workspace, wanted: str | None) -> int:
    corpus, named = workspace.corpus, wanted or workspace.settings.reading.positive
    return label_number(corpus.classes, named) if named else usual_positive(corpus.classes, corpus.label_sizes)


def read_further(workspace: Workspace, given: Input, scoring: Scoring, needs_labels: bool = True) -> FurtherRows:
    given = replace(given, labels=given.labels or sibling_labels(given.path, workspace.inputs[0]))
    return read_like(
        Likeness.of(workspace), given, scoring, needs_labels, partial(FurtherRows.beside, workspace.corpus)
    )


def read_like(
    like: Likeness,
    given: Input,
    scoring: Scoring,
    needs_labels: bool,
    make: Callable[[str, Texts, Task | None], FurtherRows],
) -> FurtherRows:
    """Of the columns to slice by, it has those that the file has."""
    from ..corpus.reading import common_values, has_labels, read_corpus, read_unlabelled

    labels: Task | None = None
    if needs_labels or has_labels(given, scoring.reading, like.options, [*like.read_labels, *like.names]):
        reading = read_corpus([given], scoring.reading, like.options, like.names, like.read_labels)
        dataset, table = reading.dataset(), replace(reading.parts[0].table, arrow=reading.arrow)
        texts, numbers = dataset.texts, reading.kept
        labels = dataset.task or SingleLabel(like.names, like.classes, dataset.labels.codes)
        if len(texts.fields) != len(like.fields):
            raise InputError(f"{given.path.name} lacks the text columns {listed(like.fields)}. Rename its columns.")
        if labels.loss != like.loss:
            raise InputError(
                f"{given.path.name} has another kind of label than the audit. Give a file like the audited one."
            )
        if (lost := len(reading.labels.codes) - len(labels)) and not scoring.keeps_unlabelled:
            warn(f"{counted(lost, 'row')} of {given.path.name} had no label, or one that the audit left out.")
    else:
        (table, texts), numbers = read_unlabelled(given.path, scoring.reading, like.fields), None
    if labels is None and like.loss == "pairs":
        raise InputError(f"{given.path.name} has no chosen and rejected answers. Give a file like the audited one.")
    columns: dict[str, Categories] = {
        wanted: common_values(table.strings(name), 1) for wanted in scoring.by if (name := table.find(wanted))
    }
    rows = make(given.path.name, replace(texts, fields=like.fields), labels)
    return replace(rows, columns=columns, header=tuple(table.columns), places=numbers)


def read_records(workspace: Workspace, path: Path, reading: ReadOptions) -> list[Record]:
    """Every row that has a text. The label is empty where the file gives none."""
    from ..corpus.reading import read_unlabelled

    file = read_further(workspace, Input(path), Scoring(reading, keeps_unlabelled=True), needs_labels=False)
    records = file.task.records(file.texts) if file.task is not None else []
    if file.task is None or file.task.width == 1:
        texts = file.texts
        with catch_warnings(action="ignore"), suppress(InputError):
            texts = texts if file.task is None else read_unlabelled(path, reading, file.texts.fields)[1]
        known = {tuple(map(str.strip, record[:-1])) for record in records}
        others = [cells for cells in zip(*texts.columns(), strict=True) if tuple(map(str.strip, cells)) not in known]
        # Rows of a label that the audit left out are no rows without one.
        records += [(*cells, "") for cells in others] * (
            file.task is None or not workspace.settings.reading.labels_keep
        )
    if not (records := [record for record in records if "".join(record[:-1]).strip()]):
        raise InputError(f"{path.name} has no rows.")
    return records


def named_apart(files: Sequence[FurtherRows], paths: Sequence[Path]) -> list[FurtherRows]:
    """Two files of one name go by their paths."""
    names = [file.name for file in files]
    return [
        replace(file, name=str(path)) if names.count(file.name) > 1 else file
        for file, path in zip(files, paths, strict=True)
    ]


def require_columns(by: Sequence[str], files: Sequence[FurtherRows], others: Sequence[str] = ()) -> None:
    """`others` are further columns that would do."""
    for wanted in by:
        if not any(wanted in file.columns for file in files) and wanted.casefold() not in map(str.casefold, others):
            choices = listed(dict.fromkeys([*(name for file in files for name in file.header), *others]), 20)
            raise InputError(
                f"There is no column '{wanted}' to slice by. Give ", Option("by"), f" one of: {choices or 'none'}."
            )
