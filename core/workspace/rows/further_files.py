"""Reads a further file as the audit read its corpus."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from despur.core.corpus.labels import label_number, usual_positive
from despur.core.corpus.preferences import Preferences
from despur.core.corpus.several_labels import SeveralLabels
from despur.core.corpus.task import Loss, Record, SingleLabel, Task
from despur.core.corpus.texts import Texts
from despur.core.display import counted, listed
from despur.core.errors import InputError, Option, tell, warn
from despur.core.files.options import NO_COLUMN, Input, ReadOptions, sibling_labels
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.workspace.workspace import Workspace

from .live_model import LiveModel

if TYPE_CHECKING:
    from despur.core.corpus.reading import Reading


@dataclass(frozen=True)
class ScoringOptions:
    """How further files are read and reported on."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    by: tuple[str, ...] = ()
    """Columns to slice by."""
    positive: str | None = None
    """The label that recall, precision and false alarms are of."""
    keeps_unlabelled: bool = False
    """Whether the caller reads the rows without a label too, so that they need no warning."""
    are_errors: bool = False
    """Whether the user says that the model gets the rows wrong, so that labels which repeat it are its answers."""


@dataclass(frozen=True)
class CorpusShape:
    """All that is needed to read a file as a corpus was read. A saved model has it, in place of the corpus."""

    options: ReadOptions
    fields: tuple[str, ...]
    loss: Loss
    names: tuple[str, ...]
    """Every label: the classes, and then those that only test rows have."""
    classes: tuple[str, ...]
    read_labels: tuple[str, ...] = ()
    """The labels of the training files, before any were left out or pooled."""
    columns: tuple[str, ...] = ()
    """The corpus's columns beside its text and its label."""

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        """Return the shape of a workspace's corpus."""
        corpus = workspace.corpus
        settings = workspace.settings
        return cls(
            options=settings.further_options,
            fields=corpus.texts.fields,
            loss=corpus.task.loss,
            names=corpus.task.names,
            classes=corpus.task.classes,
            read_labels=tuple(settings.account.read_labels),
            columns=tuple(corpus.others),
        )

    def no_rows(self) -> Task:
        """Return a task of this kind and these labels that has no rows. Its `of_records` reads records."""
        if self.loss == "pairs":
            return Preferences.of_prompts([])
        if self.loss == "each":
            return SeveralLabels.of(np.zeros((0, len(self.names)), bool), self.names)
        return SingleLabel(self.names, self.classes, np.empty(0, np.int32))


def positive_label(workspace: Workspace, wanted: str | None) -> int:
    """Return the number of the positive label: the `wanted` one, or the one that the audit named, or a guess."""
    if named := wanted or workspace.settings.reading.positive:
        return label_number(workspace.corpus.classes, named)
    return usual_positive(workspace.audited_corpus.classes, workspace.audited_corpus.label_sizes)


def read_further(
    workspace: Workspace,
    source: Input,
    scoring: ScoringOptions,
    needs_labels: bool = True,
    model: LiveModel | None = None,
) -> EvalFile:
    """Read a file to score on, with the columns and the labels of the workspace's corpus.

    The file may be a log. Without the `model`, only the names of its columns tell logged answers from the truth.
    """
    source = replace(source, labels=source.labels or sibling_labels(source.path, workspace.inputs[0]))
    make = partial(EvalFile.beside, workspace.corpus)
    return read_like(CorpusShape.of(workspace), source, scoring, needs_labels, make, model)


def read_like(
    like: CorpusShape,
    source: Input,
    scoring: ScoringOptions,
    needs_labels: bool,
    make: Callable[[str, Texts, Task | None], EvalFile],
    model: LiveModel | None = None,
) -> EvalFile:
    """Read a file to score on, as a corpus of that shape was read. `make` takes its name, texts and labels.

    A column to slice by that the file lacks is passed over here. `require_columns` checks for those.
    """
    from despur.core.corpus.common_values import common_values
    from despur.core.files.paths import add_path

    reading, texts, task = _read_file(like, source, scoring, needs_labels, model)
    left_out = len(reading.labels.codes) - len(texts)
    if left_out and not scoring.keeps_unlabelled:
        warn(f"{counted(left_out, 'row')} of {source.path.name} had no label, or one that the audit left out.")

    table = replace(reading.parts[0].table, arrow=reading.arrow, original=None)
    for wanted in scoring.by:
        add_path(table, wanted)
    columns = {}
    for wanted in scoring.by:
        if column := table.find(wanted):
            columns[wanted] = common_values(table.strings(column), 1)

    file = make(source.path.name, texts, task)
    return replace(file, columns=columns, header=tuple(table.columns), places=None if task is None else reading.kept)


def read_records(
    workspace: Workspace, path: Path, options: ReadOptions, model: LiveModel | None = None, are_errors: bool = False
) -> list[Record]:
    """Return every row of a file that has a text, the labelled ones first. The label is '' where the file has none."""
    source = Input(path, sibling_labels(path, workspace.inputs[0]))
    scoring = ScoringOptions(replace(options, admits_new_labels=True), are_errors=are_errors)
    reading, texts, task = _read_file(CorpusShape.of(workspace), source, scoring, needs_labels=False, model=model)
    records = [] if task is None else task.records(texts)
    unlabelled_texts = texts if task is None else reading.unlabelled_texts()

    labelled_texts = {_stripped(record[:-1]) for record in records}
    for cells in zip(*unlabelled_texts.columns(), strict=True):
        if _stripped(cells) not in labelled_texts:
            records.append((*cells, ""))
    records = [record for record in records if any(_stripped(record[:-1]))]
    if not records:
        raise InputError(f"{path.name} has no row with a text.")
    return records


def _stripped(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, cells))


def row_numbers(workspace: Workspace, path: Path, options: ReadOptions, records: Sequence[Record]) -> list[int]:
    """Return where each record's text first stands in its file, from 1. Empty rows count too."""
    from despur.core.corpus.loading import read_further_file
    from despur.core.corpus.reading import texts_of
    from despur.core.corpus.truth import KnownLabels

    options = replace(options, label=NO_COLUMN, keep_empty_rows=True)
    reading = read_further_file(Input(path), options, KnownLabels(ReadOptions(workspace.corpus.texts.fields)))
    texts = texts_of(reading.arrow, reading.text)
    first_rows: dict[tuple[str, ...], int] = {}
    for number, cells in enumerate(zip(*texts.columns(), strict=True), 1):
        first_rows.setdefault(cells, number)
    if all(record[:-1] in first_rows for record in records):
        return [first_rows[record[:-1]] for record in records]
    # A typed list loses its bullets and its blank lines as it is read.
    return list(range(1, len(records) + 1))


def _read_file(
    like: CorpusShape, source: Input, scoring: ScoringOptions, needs_labels: bool, model: LiveModel | None
) -> tuple["Reading", Texts, Task | None]:
    """Read a file and tell the user how. Return the reading, the texts, and the labels if the file has any."""
    from despur.core.corpus.loading import read_further_file
    from despur.core.corpus.reading import texts_of
    from despur.core.corpus.truth import KnownLabels

    label_map = scoring.reading.label_map or like.options.label_map
    corpus_options = replace(like.options, text=like.options.text or like.fields, label_map=label_map)
    corpus_labels = tuple(dict.fromkeys([*like.read_labels, *like.names]))
    known = KnownLabels(corpus_options, corpus_labels, like.columns, are_errors=scoring.are_errors)
    if model is not None:
        known = replace(known, repeats_model=partial(model.repeats, like.fields), is_live=model.corpus is not None)
    reading = read_further_file(source, scoring.reading, known, like.names, needs_labels)

    task = None
    if reading.parts[0].label is not None:
        task = reading.task or SingleLabel(reading.labels.names, like.classes, reading.labels.codes[reading.kept])
    file_name = source.path.name
    if task is None and like.loss == "pairs":
        raise InputError(f"{file_name} has no chosen and rejected answers. Give a file like the audited one.")
    if task is not None and task.loss != like.loss:
        raise InputError(f"{file_name} has another kind of label than the audit. Give a file like the audited one.")

    tell(*reading.summary())
    texts = replace(texts_of(reading.arrow, reading.text), fields=like.fields)
    return reading, texts, task


def with_distinct_names(files: Sequence[EvalFile], paths: Sequence[Path]) -> list[EvalFile]:
    """Return the files, with their paths as their names wherever two have the same name."""
    names = [file.name for file in files]
    return [
        replace(file, name=str(path)) if names.count(file.name) > 1 else file
        for file, path in zip(files, paths, strict=True)
    ]


def require_columns(by: Sequence[str], files: Sequence[EvalFile], others: Sequence[str] = ()) -> None:
    """Raise unless each column to slice by is in one of the files, or among the `others` that would do."""
    folded_others = set(map(str.casefold, others))
    for wanted in by:
        if any(wanted in file.columns for file in files) or wanted.casefold() in folded_others:
            continue
        headers = [column for file in files for column in file.header]
        choices = listed(dict.fromkeys([*headers, *others]), 20)
        raise InputError(
            f"There is no column '{wanted}' to slice by. Give ", Option("by"), f" one of: {choices or 'none'}."
        )
