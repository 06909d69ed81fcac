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
    """All that is needed to read a file as a corpus was read."""

    options: ReadOptions
    fields: tuple[str, ...]
    loss: Loss
    names: tuple[str, ...]
    classes: tuple[str, ...]
    read_labels: tuple[str, ...] = ()
    """Those of the training files, before any were left out or pooled."""
    columns: tuple[str, ...] = ()
    """The corpus's columns beside its text and its label."""

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        corpus, settings = workspace.corpus, workspace.settings
        return cls(
            settings.further_options,
            corpus.texts.fields,
            corpus.task.loss,
            corpus.task.names,
            corpus.task.classes,
            tuple(settings.account.get("read_labels", ())),
            tuple(corpus.others),
        )

    def no_rows(self) -> Task:
        """A task to read records by."""
        if self.loss == "pairs":
            return Preferences.of_prompts([])
        if self.loss == "each":
            return SeveralLabels.of(np.zeros((0, len(self.names)), bool), self.names)
        return SingleLabel(self.names, self.classes, np.empty(0, np.int32))


def positive_label(workspace: Workspace, wanted: str | None) -> int:
    if named := wanted or workspace.settings.reading.positive:
        return label_number(workspace.corpus.classes, named)
    return usual_positive(workspace.audited_corpus.classes, workspace.audited_corpus.label_sizes)


def read_further(
    workspace: Workspace,
    given: Input,
    scoring: ScoringOptions,
    needs_labels: bool = True,
    model: LiveModel | None = None,
) -> EvalFile:
    """Without the `model`, only the names of the columns tell its answers from the truth."""
    given = replace(given, labels=given.labels or sibling_labels(given.path, workspace.inputs[0]))
    make = partial(EvalFile.beside, workspace.corpus)
    return read_like(CorpusShape.of(workspace), given, scoring, needs_labels, make, model)


def read_like(
    like: CorpusShape,
    given: Input,
    scoring: ScoringOptions,
    needs_labels: bool,
    make: Callable[[str, Texts, Task | None], EvalFile],
    model: LiveModel | None = None,
) -> EvalFile:
    """Of the columns to slice by, it has those that the file has."""
    from despur.core.corpus.reading import common_values
    from despur.core.files.paths import add_path

    reading, texts, task = _read(like, given, scoring, needs_labels, model)
    if (lost := len(reading.labels.codes) - len(texts)) and not scoring.keeps_unlabelled:
        warn(f"{counted(lost, 'row')} of {given.path.name} had no label, or one that the audit left out.")
    table = replace(reading.parts[0].table, arrow=reading.arrow, original=None)
    for path in scoring.by:
        add_path(table, path)
    columns = {wanted: common_values(table.strings(name), 1) for wanted in scoring.by if (name := table.find(wanted))}
    rows = make(given.path.name, texts, task)
    return replace(rows, columns=columns, header=tuple(table.columns), places=None if task is None else reading.kept)


def read_records(
    workspace: Workspace, path: Path, reading: ReadOptions, model: LiveModel | None = None, are_errors: bool = False
) -> list[Record]:
    """Return every row that has a text, the labelled ones first. The label is empty where the file gives none."""
    given = Input(path, sibling_labels(path, workspace.inputs[0]))
    scoring = ScoringOptions(replace(reading, admits_new_labels=True), are_errors=are_errors)
    file, texts, task = _read(CorpusShape.of(workspace), given, scoring, False, model)
    records = [] if task is None else task.records(texts)
    labelled = {tuple(map(str.strip, record[:-1])) for record in records}
    for cells in zip(*(texts if task is None else file.unlabelled_texts()).columns(), strict=True):
        if tuple(map(str.strip, cells)) not in labelled:
            records.append((*cells, ""))
    if not (records := [record for record in records if "".join(record[:-1]).strip()]):
        raise InputError(f"{path.name} has no row with a text.")
    return records


def row_numbers(workspace: Workspace, path: Path, reading: ReadOptions, records: Sequence[Record]) -> list[int]:
    """Return where each record's text first stands in its file, from 1. Empty rows count too."""
    from despur.core.corpus.reading import read_further_file, texts_of
    from despur.core.corpus.truth import KnownLabels

    options = replace(reading, label=NO_COLUMN, keep_empty_rows=True)
    file = read_further_file(Input(path), options, KnownLabels(ReadOptions(workspace.corpus.texts.fields)))
    firsts: dict[tuple[str, ...], int] = {}
    for number, cells in enumerate(zip(*texts_of(file.arrow, file.text).columns(), strict=True), 1):
        firsts.setdefault(cells, number)
    if all(record[:-1] in firsts for record in records):
        return [firsts[record[:-1]] for record in records]
    # A typed list loses its bullets and its blank lines as it is read.
    return list(range(1, len(records) + 1))


def _read(
    like: CorpusShape, given: Input, scoring: ScoringOptions, needs_labels: bool, model: LiveModel | None
) -> "tuple[Reading, Texts, Task | None]":
    """Read a file, say how, and return it with the texts and the labels of its rows."""
    from despur.core.corpus.reading import read_further_file, texts_of
    from despur.core.corpus.truth import KnownLabels

    label_map = scoring.reading.label_map or like.options.label_map
    known = KnownLabels(
        replace(like.options, text=like.options.text or like.fields, label_map=label_map),
        tuple(dict.fromkeys([*like.read_labels, *like.names])),
        like.columns,
        are_errors=scoring.are_errors,
    )
    if model is not None:
        known = replace(known, repeats_model=partial(model.repeats, like.fields), is_live=model.corpus is not None)
    reading = read_further_file(given, scoring.reading, known, like.names, needs_labels)
    task = None
    if reading.parts[0].label is not None:
        task = reading.task or SingleLabel(reading.labels.names, like.classes, reading.labels.codes[reading.kept])
    if task is None and like.loss == "pairs":
        raise InputError(f"{given.path.name} has no chosen and rejected answers. Give a file like the audited one.")
    if task is not None and task.loss != like.loss:
        raise InputError(
            f"{given.path.name} has another kind of label than the audit. Give a file like the audited one."
        )
    tell(*reading.summary())
    return reading, replace(texts_of(reading.arrow, reading.text), fields=like.fields), task


def named_apart(files: Sequence[EvalFile], paths: Sequence[Path]) -> list[EvalFile]:
    """Two files of one name go by their paths."""
    names = [file.name for file in files]
    return [
        replace(file, name=str(path)) if names.count(file.name) > 1 else file
        for file, path in zip(files, paths, strict=True)
    ]


def require_columns(by: Sequence[str], files: Sequence[EvalFile], others: Sequence[str] = ()) -> None:
    """`others` are further columns that would do."""
    for wanted in by:
        if not any(wanted in file.columns for file in files) and wanted.casefold() not in map(str.casefold, others):
            choices = listed(dict.fromkeys([*(name for file in files for name in file.header), *others]), 20)
            raise InputError(
                f"There is no column '{wanted}' to slice by. Give ", Option("by"), f" one of: {choices or 'none'}."
            )
