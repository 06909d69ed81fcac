"""Starts a workspace without training data. The production rows stand in for it, with the model's own answers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.arrays import sample
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import NO_ANSWER, Record
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.explain.relevance import affordable_rows
from despur.core.files.cells import label_key
from despur.core.files.options import NO_COLUMN, Input, ReadOptions
from despur.core.models.families import family_of
from despur.core.models.model import Model
from despur.core.models.registry import refuse_a_file
from despur.core.models.spec import ModelSpec, TrainingData
from despur.core.proof.evidence import Kind
from despur.core.workspace.log.lines import Line
from despur.core.workspace.models.gates import open_gate
from despur.core.workspace.models.standalone import is_checkpoint, records_as_corpus
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.statement import Statement
from despur.core.workspace.storage.added_rows import private_folder
from despur.core.workspace.storage.disk import atomic_write
from despur.core.workspace.storage.settings import MODEL_LABELLED_FILE
from despur.core.workspace.workspace import make_folder, require_writable

from .start import AuditPlan, start_audit

# The corpus has at most this many rows of the log, and no more than the model reads in about this time.
_MOST_ROWS = 4_000
_LABELLING_SECONDS = 25
# The share of those that become test rows. They show how much a patch changes rows that did not teach it.
_TEST_SHARE = 0.3
# The rows that a model is tried on when it is loaded.
_LOADING_ROWS = 200
# A label that the model gives to fewer rows than this gets rows that spell its name, so that the corpus has every one.
_LEAST_ROWS_A_LABEL = 3
_LABEL_COLUMN = "model_label"


def start_from_log(folder: Path, model: str, statement: Statement, caller: Caller) -> Project:
    """Make a workspace whose corpus is a sample of the production rows, labelled by a model that comes trained."""
    if statement.production is None:
        raise InputError(
            f"There is no audit in {folder}. Without training data, a fix needs a log of what the model meets in use. "
            "Give it with ",
            Option("production", "LOG"),
            ".",
        )
    name = f"hf:{model}" if is_checkpoint(Path(model)) else model
    if ":" not in name:
        refuse_a_file(name)
        raise InputError(
            f"There is no model '{name}' that comes trained. Name its folder, or write ",
            Option("model", "hf:NAME"),
            " or ",
            Option("model", "py:module:name"),
            ".",
        )
    require_writable(folder)
    caller = caller.naming(name)
    spec = ModelSpec(name).located()
    texts = _read_log(statement.production, statement.reading)
    labels = _labels_of(spec, statement, caller)
    loaded = _load_model(spec, texts, labels, caller)
    train, test = _labelled_by_the_model(loaded, texts, caller)

    make_folder(folder)
    training_path = private_folder(folder) / MODEL_LABELLED_FILE
    test_path = private_folder(folder) / f"test-{MODEL_LABELLED_FILE}"
    _write_records(training_path, texts.fields, train)
    _write_records(test_path, texts.fields, test)
    reading = ReadOptions(texts.fields, _LABEL_COLUMN, conventions=False)
    start_audit(folder, AuditPlan([Input(training_path), Input(test_path, test=True)], reading, spec), caller)
    project = Project.open(folder, caller)
    # The corpus may have put the labels in another order, and then the model is loaded again in that one.
    if loaded.classes == project.workspace.corpus.classes:
        project.models.hold(project.models.resolve(None), loaded)
    _take_earlier_complaints(project, Path(model))
    return project


def _read_log(path: Path, reading: ReadOptions) -> Texts:
    """Return the texts of a log, of which nothing is known yet."""
    from despur.core.corpus.loading import read_further_file
    from despur.core.corpus.reading import texts_of
    from despur.core.corpus.truth import KnownLabels

    known = KnownLabels(ReadOptions(reading.text or ("text",)))
    log = read_further_file(Input(path), replace(reading, label=NO_COLUMN), known)
    fields = reading.text if len(reading.text) > 1 else ("text",)
    return replace(texts_of(log.arrow, log.text), fields=fields)


def _labels_of(spec: ModelSpec, statement: Statement, caller: Caller) -> list[str]:
    """Return the model's labels: its own names for them where it has any, and else those that the user gave."""
    family = family_of(spec)
    model_labels = family.own_labels(spec, caller.resources) if hasattr(family, "own_labels") else None
    if model_labels and not all(label_key(label).startswith("label_") for label in model_labels):
        return model_labels
    user_labels = {label_key(label): label for label in _labels_in_files(statement)}
    if model_labels:
        # The model has only the placeholders LABEL_0, LABEL_1 and so on, which the user may write as 0 and 1.
        numbers = [label_key(label).removeprefix("label_") for label in model_labels]
        return numbers if user_labels.keys() & set(numbers) else model_labels
    if len(user_labels) < 2:
        so_far = f"is only {listed(user_labels.values())}" if user_labels else "are none"
        raise InputError(
            f"{spec.name} does not say what its labels are. Give complaints or production rows with every one of "
            f"them; there {so_far} so far."
        )
    return sorted(user_labels.values())


def _labels_in_files(statement: Statement) -> list[str]:
    """Return the labels in the user's files, as far as the names of their columns tell."""
    from despur.core.files.forms import read_table
    from despur.core.files.names import is_label_name, is_model_output, is_truth

    labels = [statement.should] if statement.should else []
    for path in filter(None, (statement.errors, statement.production)):
        table = read_table(path, statement.reading, is_label=lambda cell: False)
        if statement.reading.label:
            columns = [table.find(statement.reading.label)]
        else:
            columns = [name for name in table.columns if is_label_name(name) or is_truth(name) or is_model_output(name)]
        for column in filter(None, columns):
            labels += table.strings(column).unique().to_pylist()
    return [label.strip() for label in labels if label_key(label)]


def _load_model(spec: ModelSpec, texts: Texts, labels: Sequence[str], caller: Caller) -> Model:
    """Load the model. That takes rows to try it on, whose labels do not matter as long as every one occurs."""
    some_texts = texts.take(sample(np.arange(len(texts)), _LOADING_ROWS))
    rows = list(zip(*some_texts.columns(), strict=True))
    count = max(len(rows), len(labels))
    records = [(*rows[index % len(rows)], labels[index % len(labels)]) for index in range(count)]
    shape = CorpusShape(ReadOptions(texts.fields), texts.fields, loss="one", names=tuple(labels), classes=tuple(labels))
    data = TrainingData.of(records_as_corpus(shape, Tokenizer(), records), 0)
    return family_of(spec).train(spec, data, caller.resources, caller.progress)


def _labelled_by_the_model(model: Model, texts: Texts, caller: Caller) -> tuple[list[Record], list[Record]]:
    """Return training and test records, each with the model's prediction for its label."""
    caller.progress("Running the model on the production rows", None)
    rows = Rows.of(texts.take(sample(np.arange(len(texts)), _MOST_ROWS)), Tokenizer())
    not_empty = np.flatnonzero(rows.tokens.lengths)
    rows = rows.take(affordable_rows(model, not_empty, rows.tokens.lengths, _LABELLING_SECONDS))
    predicted = zip(*rows.texts.columns(), model.predict(rows).tolist(), strict=True)
    records = [(*cells, model.classes[prediction]) for *cells, prediction in predicted if prediction != NO_ANSWER]
    if len(records) < 2:
        raise InputError("The production rows are too few to stand in for the training data. Give some hundreds.")

    test_size = max(int(_TEST_SHARE * len(records)), 1)
    test_indices = set(sample(np.arange(len(records)), test_size).tolist())
    test = [records[index] for index in sorted(test_indices)]
    train = [record for index, record in enumerate(records) if index not in test_indices]
    for label in model.classes:
        lacking = _LEAST_ROWS_A_LABEL - sum(record[-1] == label for record in train)
        cells = [label.replace("_", " ")] * len(texts.fields)
        train += [(*cells, label)] * lacking
    return train, test


def _write_records(path: Path, fields: Sequence[str], records: Sequence[Record]) -> None:
    """Write records as a file that an audit can read."""
    import pyarrow as pa

    from despur.core.files.forms import writer_for

    columns = [list(column) for column in zip(*records, strict=True)]
    with atomic_write(path) as temporary:
        writer_for(path)(pa.table(columns, [*fields, _LABEL_COLUMN]), temporary)


def _take_earlier_complaints(project: Project, model_folder: Path) -> None:
    """Keep the complaints in the gate of a model that an earlier fix saved, since they must stay right."""
    gate = open_gate(model_folder) if model_folder.is_dir() else None
    if not (gate and gate.rows):
        return
    for stored in gate.rows.sets:
        if stored.kind == Kind.COMPLAINTS:
            project.workspace.verdicts.define(Line(complaints=stored.records))
