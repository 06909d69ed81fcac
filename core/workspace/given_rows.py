"""Reads the complaints and the production rows that the user gives."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.corpus.new_labels import FEW_LABELS, new_labels_among
from despur.core.corpus.task import Record
from despur.core.display import counted, listed, shortened
from despur.core.errors import InputError, ModelAbsent, Option, warn
from despur.core.files.options import NO_COLUMN, ReadOptions
from despur.core.models.model import Model
from despur.core.proof.metrics.eval_file import exact_copies
from despur.core.repair.patch.labelled_rows import rows_of_records

from .models.deployed import deployed_model
from .project import Project
from .rows.brief import as_file, kept_brief
from .rows.further_files import read_records
from .rows.live_model import LiveModel
from .workspace import Workspace


class NoLabel(InputError):
    """A complaint came without its right label."""


def live_model(project: Project) -> LiveModel:
    """Return the model whose answers the user's logs hold. One that may not be run here gives no answers."""
    models, workspace = project.models, project.workspace

    def load() -> Model | None:
        if models.resources.cluster or not (models.default and models.is_allowed(models.default)):
            return None
        with suppress(ModelAbsent):
            deployed = deployed_model(models)
            return models.get(deployed.fix.model if deployed else models.default)
        return None

    return LiveModel(load, workspace.settings.tokenizer, workspace.corpus, lambda: kept_brief(workspace).production)


def read_production(
    workspace: Workspace, path: Path, reading: ReadOptions, model: LiveModel | None = None
) -> list[Record]:
    """Return the rows of a file of production rows. The label is empty where the file gives none."""
    records, corpus = read_records(workspace, path, reading, model), workspace.corpus
    labelled = [record for record in records if record[-1]]
    corpus = corpus.with_labels(new_labels_in(corpus, labelled))
    if len(labelled) == len(records) and as_file(corpus, "", labelled).in_training.all():
        raise InputError(f"Every row of {path.name} repeats a training row. Give rows that the model meets in use.")
    return records


def new_labels_in(corpus: Corpus, records: Sequence[Record]) -> list[str]:
    """Return the labels of the records that the corpus has no training row of."""
    labels = dict.fromkeys(record[-1] for record in records if record[-1] and corpus.task.loss == "one")
    return [label for label in labels if label not in corpus.classes]


def read_complaints(
    project: Project, errors: Path | None, texts: Sequence[str], should: str | None, reading: ReadOptions
) -> list[Record]:
    """Return the complaints of a file and those that were typed, each with its right label."""
    corpus, fields = project.workspace.corpus, project.workspace.corpus.texts.fields
    if texts and corpus.task.width > 1:
        raise InputError(
            "A complaint about preferences is a pair of answers. Give a file of them with ", Option("errors"), "."
        )
    if len(texts) % len(fields) or not all(map(str.strip, texts)):
        raise InputError(f"A complaint needs a text for each field ({listed(fields)}), and none may be empty.")
    records = read_records(project.workspace, errors, reading, live_model(project), are_errors=True) if errors else []
    records += [(*texts[at : at + len(fields)], "") for at in range(0, len(texts), len(fields))]
    if should is not None and not records:
        raise InputError(
            Option("should"),
            " is the right label of the complaints. Give those with ",
            Option("error"),
            " or ",
            Option("errors"),
            ".",
        )
    should = None if should is None else _spelled(corpus, should, records)
    if should is None and (bare := [record for record in records if not record[-1]]):
        raise NoLabel(
            f"{counted(len(bare), 'complaint')} without a label: say what the model should answer, with ",
            Option("should"),
            f". The labels are: {listed(corpus.classes)}.",
        )
    others = [record for record in records if record[-1] and record[-1] != should]
    if errors and should is not None and others and all(record[-1] for record in records):
        raise InputError(
            f"{errors.name} labels {counted(len(others), 'complaint')} otherwise than ",
            Option("should", should),
            f", such as '{shortened(others[0][0], 40)}' as {others[0][-1]}. If those labels are right, leave out ",
            Option("should"),
            ". If they are a model's answers, add ",
            Option("label", NO_COLUMN),
            ".",
        )
    records = list(dict.fromkeys((*record[:-1], record[-1] or str(should)) for record in records))
    _require_agreement(corpus.with_labels(new_labels_in(corpus, records)), records)
    return records


def _spelled(corpus: Corpus, should: str, records: Sequence[Record]) -> str:
    """Return the label that the user typed. Beside many labels, it may be a new one."""
    if corpus.task.loss == "one" and len(corpus.classes) > FEW_LABELS:
        corpus = corpus.with_labels(new_labels_among("the complaints", {should.strip(): len(records)}, corpus.classes))
    return corpus.task.spelling(should)


def _require_agreement(corpus: Corpus, records: Sequence[Record]) -> None:
    """Complaints may overrule the corpus, whose labels can be wrong, but not one another."""
    labels: dict[tuple[str, ...], Record] = {}
    for record in records:
        texts = tuple(" ".join(text.casefold().split()) for text in record[:-1])
        other = labels.setdefault((texts[0], *sorted(texts[1:])) if corpus.task.width > 1 else texts, record)
        if other[-1] != record[-1] or (corpus.task.width > 1 and other[1:3] == record[2:0:-1]):
            raise InputError(
                f"Two complaints contradict each other: '{shortened(' '.join(record[:-1]), 60)}' is given as both "
                f"{other[-1]} and {record[-1] if corpus.task.width == 1 else 'second'}. Keep one of them."
            )
    if not records or corpus.is_model_labelled:
        return
    rows, task = rows_of_records(corpus, records)
    same = exact_copies(corpus, rows.tokens)
    against = [
        at
        for at, row in enumerate(same.tolist())
        if row >= 0 and corpus.task.spelled(np.array([row])) != task.spelled(np.array([at]))
    ]
    if against and corpus.task.width == 1:
        row = int(same[against[0]])
        warn(
            f"The corpus has {counted(len(against), 'complaint')} with another label, such as row {row + 1:,}, "
            "which is "
            f"{corpus.task.spelled(np.array([row]))[0]}. The complaints hold; "
            "mend the corpus before you next train on it."
        )
