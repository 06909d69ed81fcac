"""Reads the complaints and the production rows that the user gives."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.corpus.new_labels import FEW_LABELS, new_labels_among
from despur.core.corpus.task import Record, Task
from despur.core.display import counted, listed, shortened
from despur.core.errors import InputError, ModelAbsent, Option, warn
from despur.core.files.options import NO_COLUMN, ReadOptions
from despur.core.models.model import Model
from despur.core.proof.metrics.eval_file import exact_copies
from despur.core.repair.patch.labelled_rows import rows_of_records

from .models.deployed import deployed_model
from .project import Project
from .rows.brief import as_eval_file, read_brief
from .rows.further_files import read_records
from .rows.live_model import LiveModel
from .workspace import Workspace


class NoLabel(InputError):
    """A complaint came without its right label."""


def live_model(project: Project) -> LiveModel:
    """Return the model whose answers the user's logs hold. One that may not be run here gives no answers."""
    models = project.models
    workspace = project.workspace

    def load() -> Model | None:
        """Return the last fix that was saved, or else the default model."""
        if models.resources.cluster or not (models.default and models.is_allowed(models.default)):
            return None
        with suppress(ModelAbsent):
            deployed = deployed_model(models)
            return models.get(deployed.fix.model if deployed else models.default)
        return None

    return LiveModel(load, workspace.settings.tokenizer, workspace.corpus, lambda: read_brief(workspace).production)


def read_production(
    workspace: Workspace, path: Path, reading: ReadOptions, model: LiveModel | None = None
) -> list[Record]:
    """Return the rows of a file of production rows. The label is empty where the file gives none."""
    records = read_records(workspace, path, reading, model)
    labelled = [record for record in records if record[-1]]
    corpus = workspace.corpus.with_labels(new_labels_in(workspace.corpus, labelled))
    if len(labelled) == len(records) and as_eval_file(corpus, "", labelled).in_training.all():
        raise InputError(f"Every row of {path.name} repeats a training row. Give rows that the model meets in use.")
    return records


def new_labels_in(corpus: Corpus, records: Sequence[Record]) -> list[str]:
    """Return the labels of the records that the corpus has no training row of. Only a single-label task gains any."""
    if corpus.task.loss != "one":
        return []
    labels = dict.fromkeys(record[-1] for record in records if record[-1])
    return [label for label in labels if label not in corpus.classes]


def read_complaints(
    project: Project, errors: Path | None, texts: Sequence[str], should: str | None, reading: ReadOptions
) -> list[Record]:
    """Return the complaints of the file `errors` and those that were typed, each once and with its right label.

    `texts` has one text for each field of each typed complaint. `should` is the label of the complaints without one.
    """
    corpus = project.workspace.corpus
    typed = _typed_complaints(corpus, texts)
    records = read_records(project.workspace, errors, reading, live_model(project), are_errors=True) if errors else []
    records += typed

    if should is None:
        _require_labels(corpus, records)
    else:
        _require_complaints(records)
        should = _spelled_label(corpus, should, len(records))
        if errors:
            _refuse_unused_label(errors, records, should)
        records = [(*record[:-1], record[-1] or should) for record in records]
    records = list(dict.fromkeys(records))

    # Complaints may overrule the corpus, whose labels can be wrong, but not one another.
    corpus = corpus.with_labels(new_labels_in(corpus, records))
    _refuse_contradictions(records, are_pairs=corpus.task.width > 1)
    _warn_of_other_labels_in_corpus(corpus, records)
    return records


def _typed_complaints(corpus: Corpus, texts: Sequence[str]) -> list[Record]:
    """Return typed texts as records with an empty label, taking one text for each of the corpus's fields."""
    fields = corpus.texts.fields
    if texts and corpus.task.width > 1:
        raise InputError(
            "A complaint about preferences is a pair of answers. Give a file of them with ", Option("errors"), "."
        )
    if len(texts) % len(fields) or not all(map(str.strip, texts)):
        raise InputError(f"A complaint needs a text for each field ({listed(fields)}), and none may be empty.")
    return [(*texts[start : start + len(fields)], "") for start in range(0, len(texts), len(fields))]


def _require_labels(corpus: Corpus, records: Sequence[Record]) -> None:
    """Raise `NoLabel` unless every complaint has a label."""
    unlabelled = [record for record in records if not record[-1]]
    if unlabelled:
        raise NoLabel(
            f"{counted(len(unlabelled), 'complaint')} without a label: say what the model should answer, with ",
            Option("should"),
            f". The labels are: {listed(corpus.classes)}.",
        )


def _require_complaints(records: Sequence[Record]) -> None:
    """Raise if there is no complaint for `should` to be the label of."""
    if not records:
        raise InputError(
            Option("should"),
            " is the right label of the complaints. Give those with ",
            Option("error"),
            " or ",
            Option("errors"),
            ".",
        )


def _spelled_label(corpus: Corpus, typed: str, complaint_count: int) -> str:
    """Return the label that the user typed, as the corpus spells it. Beside many labels, it may be a new one."""
    if corpus.task.loss == "one" and len(corpus.classes) > FEW_LABELS:
        new_labels = new_labels_among("the complaints", {typed.strip(): complaint_count}, corpus.classes)
        corpus = corpus.with_labels(new_labels)
    return corpus.task.spelling(typed)


def _refuse_unused_label(errors: Path, records: Sequence[Record], should: str) -> None:
    """Raise if every complaint has a label already, and some have another than `should`."""
    if not all(record[-1] for record in records):
        return
    differing = [record for record in records if record[-1] != should]
    if differing:
        example = differing[0]
        raise InputError(
            f"{errors.name} labels {counted(len(differing), 'complaint')} otherwise than ",
            Option("should", should),
            f", such as '{shortened(example[0], 40)}' as {example[-1]}. If those labels are right, leave out ",
            Option("should"),
            ". If they are a model's answers, add ",
            Option("label", NO_COLUMN),
            ".",
        )


def _refuse_contradictions(records: Sequence[Record], are_pairs: bool) -> None:
    """Raise if two complaints have the same texts and other labels, or prefer the same two answers both ways."""
    first_by_texts: dict[tuple[str, ...], Record] = {}
    for record in records:
        texts = tuple(" ".join(text.casefold().split()) for text in record[:-1])
        if are_pairs:
            prompt, *answers = texts
            texts = (prompt, *sorted(answers))
        first = first_by_texts.setdefault(texts, record)
        has_swapped_answers = are_pairs and first[1:3] == tuple(reversed(record[1:3]))
        if first[-1] != record[-1] or has_swapped_answers:
            raise InputError(
                f"Two complaints contradict each other: '{shortened(' '.join(record[:-1]), 60)}' is given as both "
                f"{first[-1]} and {'second' if are_pairs else record[-1]}. Keep one of them."
            )


def _warn_of_other_labels_in_corpus(corpus: Corpus, records: Sequence[Record]) -> None:
    """Warn if the corpus has the very text of a complaint, with another label."""
    if not records or corpus.is_model_labelled:
        return
    rows, task = rows_of_records(corpus, records)
    copies = exact_copies(corpus, rows.tokens).tolist()
    conflicting_rows = [
        corpus_row
        for complaint, corpus_row in enumerate(copies)
        if corpus_row >= 0 and _label_of(corpus.task, corpus_row) != _label_of(task, complaint)
    ]
    if conflicting_rows and corpus.task.width == 1:
        row = conflicting_rows[0]
        warn(
            f"The corpus has {counted(len(conflicting_rows), 'complaint')} with another label, such as row "
            f"{row + 1:,}, which is {_label_of(corpus.task, row)}. The complaints hold; "
            "mend the corpus before you next train on it."
        )


def _label_of(task: Task, row: int) -> str:
    return task.spelled(np.array([row]))[0]
