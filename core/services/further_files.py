"""Reads a further file as the audit read its corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..corpus.labels import Categories, label_number
from ..corpus.task import SingleLabel
from ..display import counted, listed
from ..errors import InputError, Option, warn
from ..formats.options import Input, ReadOptions, sibling_labels
from ..metrics.figures import usual_positive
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


def positive_label(workspace: Workspace, wanted: str | None) -> int:
    corpus, named = workspace.corpus, wanted or workspace.settings.reading.positive
    return label_number(corpus.classes, named) if named else usual_positive(corpus.classes, corpus.label_sizes)


def read_further(workspace: Workspace, given: Input, scoring: Scoring, needs_labels: bool = True) -> FurtherRows:
    """Of the columns to slice by, it has those that the file has."""
    from ..corpus.reading import common_values, has_labels, read_corpus, read_unlabelled

    corpus, settings = workspace.corpus, workspace.settings
    given, like = (
        replace(given, labels=given.labels or sibling_labels(given.path, workspace.inputs[0])),
        settings.further_options,
    )
    ours, fields = settings.account.get("read_labels", ()), corpus.texts.fields
    if needs_labels or has_labels(given, scoring.reading, like, [*ours, *corpus.label_names]):
        reading = read_corpus([given], scoring.reading, like, corpus.label_names, ours)
        dataset, table = reading.dataset(), replace(reading.parts[0].table, arrow=reading.arrow)
        texts, labels = (
            dataset.texts,
            dataset.task or replace(SingleLabel.of(dataset.labels.codes, corpus.label_names), classes=corpus.classes),
        )
        if len(texts.fields) != len(fields):
            raise InputError(f"{given.path.name} lacks the text columns {listed(fields)}. Rename its columns.")
        if labels.loss != corpus.task.loss:
            raise InputError(
                f"{given.path.name} has another kind of label than the audit. Give a file like the audited one."
            )
        if lost := len(reading.labels.codes) - len(labels):
            warn(f"{counted(lost, 'row')} of {given.path.name} had no label, or one that the audit left out.")
        numbers = reading.kept
    else:
        (table, texts), labels, numbers = read_unlabelled(given.path, scoring.reading, fields), None, None
    if labels is None and corpus.task.width > 1:
        raise InputError(f"{given.path.name} has no chosen and rejected answers. Give a file like the audited one.")
    columns: dict[str, Categories] = {
        wanted: common_values(table.strings(name), 1) for wanted in scoring.by if (name := table.find(wanted))
    }
    rows = FurtherRows.beside(corpus, given.path.name, replace(texts, fields=fields), labels)
    return replace(rows, columns=columns, header=tuple(table.columns), places=numbers)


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
