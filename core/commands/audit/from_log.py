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
from despur.core.explain.relevance import affordable
from despur.core.files.cells import label_key
from despur.core.files.options import NO_COLUMN, Input, ReadOptions
from despur.core.models.families import family_of
from despur.core.models.model import Model
from despur.core.models.spec import ModelSpec, TrainingData
from despur.core.proof.evidence import Kind
from despur.core.workspace.log.lines import Line
from despur.core.workspace.models.gates import open_gate
from despur.core.workspace.models.standalone import corpus_of, is_checkpoint
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.statement import Statement
from despur.core.workspace.storage.added_rows import private_folder
from despur.core.workspace.storage.disk import atomic_write
from despur.core.workspace.storage.settings import MODEL_LABELLED_FILE
from despur.core.workspace.workspace import make_folder, require_writable

from .start import AuditPlan, start_audit

_MOST_ROWS = 4_000
_SECONDS = 25
_TEST_SHARE = 0.2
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
    texts = _texts_of(statement.production, statement.reading)
    loaded = _loaded(spec, texts, _labels_of(spec, statement, caller), caller)
    train, test = _labelled(loaded, texts, caller)

    make_folder(folder)
    paths = private_folder(folder) / MODEL_LABELLED_FILE, private_folder(folder) / f"test-{MODEL_LABELLED_FILE}"
    for path, records in zip(paths, (train, test), strict=True):
        _write(path, texts.fields, records)
    reading = ReadOptions(texts.fields, _LABEL_COLUMN, conventions=False)
    start_audit(folder, AuditPlan([Input(paths[0]), Input(paths[1], test=True)], reading, spec), caller)
    project = Project.open(folder, caller)
    # The corpus may have put the labels in another order, and then the model is loaded again in that one.
    if loaded.classes == project.workspace.corpus.classes:
        project.models.hold(project.models.resolve(None), loaded)
    _take_earlier_complaints(project, Path(model))
    return project


def _texts_of(path: Path, reading: ReadOptions) -> Texts:
    """Return the texts of a log, of which nothing is known yet."""
    from despur.core.corpus.reading import read_further_file, texts_of
    from despur.core.corpus.truth import KnownLabels

    known = KnownLabels(ReadOptions(reading.text or ("text",)))
    log = read_further_file(Input(path), replace(reading, label=NO_COLUMN), known)
    return replace(texts_of(log.arrow, log.text), fields=reading.text if len(reading.text) > 1 else ("text",))


def _labels_of(spec: ModelSpec, statement: Statement, caller: Caller) -> list[str]:
    """Return the model's labels: its own names for them where it has any, and else those that the user gave."""
    family = family_of(spec)
    own = family.own_labels(spec, caller.resources) if hasattr(family, "own_labels") else None
    if own and not all(label_key(label).startswith("label_") for label in own):
        return own
    given = {label_key(label): label for label in _given_labels(statement)}
    if own:
        numbers = [label_key(label).removeprefix("label_") for label in own]
        return numbers if given.keys() & set(numbers) else own
    if len(given) < 2:
        raise InputError(
            f"{spec.name} does not say what its labels are. Give complaints or production rows with every one of "
            f"them; there {'is only ' + listed(given.values()) if given else 'are none'} so far."
        )
    return sorted(given.values())


def _given_labels(statement: Statement) -> list[str]:
    """Return the labels in the user's files, as far as the names of their columns tell."""
    from despur.core.files.forms import read_table
    from despur.core.files.names import is_label_name, is_model_output, is_truth

    labels = [statement.should] if statement.should else []
    for path in filter(None, (statement.errors, statement.production)):
        table = read_table(path, statement.reading, lambda cell: False)
        names = [name for name in table.columns if is_label_name(name) or is_truth(name) or is_model_output(name)]
        for name in [table.find(statement.reading.label)] if statement.reading.label else names:
            labels += table.strings(name).unique().to_pylist() if name else []
    return [label.strip() for label in labels if label_key(label)]


def _loaded(spec: ModelSpec, texts: Texts, labels: Sequence[str], caller: Caller) -> Model:
    """Load the model. That takes rows to try it on, whose labels do not matter."""
    few = list(zip(*texts.take(sample(np.arange(len(texts)), 200)).columns(), strict=True))
    records = [(*few[place % len(few)], labels[place % len(labels)]) for place in range(max(len(few), len(labels)))]
    like = CorpusShape(ReadOptions(texts.fields), texts.fields, "one", tuple(labels), tuple(labels))
    data = TrainingData.of(corpus_of(like, Tokenizer(), records), 0)
    return family_of(spec).train(spec, data, caller.resources, caller.progress)


def _labelled(model: Model, texts: Texts, caller: Caller) -> tuple[list[Record], list[Record]]:
    """Return training and test records, each with the model's answer for its label."""
    caller.progress("Running the model on the production rows", None)
    rows = Rows.of(texts.take(sample(np.arange(len(texts)), _MOST_ROWS)), Tokenizer())
    rows = rows.take(affordable(model, np.flatnonzero(rows.tokens.lengths), rows.tokens.lengths, _SECONDS))
    answered = zip(*rows.texts.columns(), model.predict(rows).tolist(), strict=True)
    records = [(*cells, model.classes[answer]) for *cells, answer in answered if answer != NO_ANSWER]
    if len(records) < 2:
        raise InputError("The production rows are too few to stand in for the training data. Give some hundreds.")
    test_places = set(sample(np.arange(len(records)), max(int(_TEST_SHARE * len(records)), 1)).tolist())
    train = [record for place, record in enumerate(records) if place not in test_places]
    for label in model.classes:
        lacking = _LEAST_ROWS_A_LABEL - sum(record[-1] == label for record in train)
        train += [(*[label.replace("_", " ")] * len(texts.fields), label)] * lacking
    return train, [records[place] for place in sorted(test_places)]


def _write(path: Path, fields: Sequence[str], records: Sequence[Record]) -> None:
    import pyarrow as pa

    from despur.core.files.forms import writer_for

    with atomic_write(path) as temporary:
        writer_for(path)(pa.table(list(map(list, zip(*records, strict=True))), [*fields, _LABEL_COLUMN]), temporary)


def _take_earlier_complaints(project: Project, model: Path) -> None:
    """A model that an earlier fix saved has a gate beside it, whose complaints must stay right."""
    opened = open_gate(model) if model.is_dir() else None
    for stored in opened.rows.sets if opened and opened.rows else ():
        if stored.kind == Kind.COMPLAINTS:
            project.workspace.verdicts.define(Line(complaints=stored.records))
