"""Starts a workspace without training data. The production rows stand in for it, with the model's own answers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import sample
from ..corpus.rows import Rows
from ..corpus.task import NO_ANSWER, Record
from ..corpus.texts import Texts
from ..corpus.tokenizer import Tokenizer
from ..display import listed
from ..errors import InputError, Option
from ..explain.relevance import affordable
from ..formats.cells import label_key
from ..formats.options import NO_COLUMN, Input, ReadOptions
from ..models.families import family_of
from ..models.model import Model
from ..models.spec import ModelSpec, TrainingData, located
from ..proof.evidence import Kind
from ..services.deployed import saved_fixes
from ..services.further_files import Likeness
from ..services.gates import changed_files, open_gate, read_gate
from ..services.standalone import corpus_of, is_checkpoint
from ..workspace.added_rows import private_folder
from ..workspace.files import atomic_write
from ..workspace.log_lines import Line
from ..workspace.migration import SETTINGS_FILE
from ..workspace.settings import MODEL_LABELLED_FILE
from ..workspace.workspace import make_folder, require_writable
from .auditing import AuditRequest, start_audit
from .briefing import Statement
from .opening import Caller, OpenAudit, open_audit

_MOST_ROWS = 4_000
_SECONDS = 25
_TEST_SHARE = 0.2
# A label that the model gives to fewer rows than this gets rows that spell its name, so that the corpus has every one.
_LEAST_ROWS_A_LABEL = 3
_LABEL_COLUMN = "model_label"


def open_for_fix(folder: Path, model: str | None, statement: Statement, caller: Caller) -> OpenAudit:
    """Open the workspace of a fix. If there is none yet and a model is named, the production rows start one."""
    if model and not (folder / SETTINGS_FILE).exists():
        return start_from_log(folder, model, statement, caller)
    audit = open_audit(folder, caller)
    models = audit.models
    if model and not _is_in_line(audit, model):
        raise InputError(
            f"The fixes of {folder} descend from {models.spec(models.resolve(None)).name}, and {model} is another "
            "model. To start from that one, name another ",
            Option("workspace"),
            ".",
        )
    return audit


def open_for_score(
    folder: Path, scratch: Path, models: Sequence[str], statement: Statement, caller: Caller
) -> OpenAudit:
    """Open the workspace in which to compare models. Without one, those that are named get one that is thrown away."""
    if models and not (folder / SETTINGS_FILE).exists():
        return start_from_log(scratch / "workspace", models[0], statement, caller)
    return open_audit(folder, caller)


def _is_in_line(audit: OpenAudit, model: str) -> bool:
    """Return whether a name is that of the audited model, or of the last fix of it that was saved."""
    models = audit.models
    audited = models.resolve(None)
    name = f"hf:{model}" if is_checkpoint(Path(model)) else model
    if located(name) == models.spec(audited).name:
        return True
    for fix in saved_fixes(models)[-1:]:
        gate = (
            read_gate(folder := Path(model.removeprefix("hf:"))) if Path(model.removeprefix("hf:")).is_dir() else None
        )
        if gate and gate.model == fix.model and not changed_files(folder, gate):
            return True
    return models.resolve(model) == audited


def start_from_log(folder: Path, model: str, statement: Statement, caller: Caller) -> OpenAudit:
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
    caller = replace(caller, allowed=caller.allowed.naming(name))
    spec = ModelSpec(name).located()
    texts = _texts_of(statement.production, statement.reading)
    loaded = _loaded(spec, texts, _labels_of(spec, statement, caller), caller)
    train, test = _labelled(loaded, texts, caller)

    make_folder(folder)
    paths = private_folder(folder) / MODEL_LABELLED_FILE, private_folder(folder) / f"test-{MODEL_LABELLED_FILE}"
    for path, records in zip(paths, (train, test), strict=True):
        _write(path, texts.fields, records)
    reading = ReadOptions(texts.fields, _LABEL_COLUMN, conventions=False)
    start_audit(folder, AuditRequest([Input(paths[0]), Input(paths[1], test=True)], reading, spec), caller)
    audit = open_audit(folder, caller)
    # The corpus may have put the labels in another order, and then the model is loaded again in that one.
    if loaded.classes == audit.workspace.corpus.classes:
        audit.models.hold(audit.models.resolve(None), loaded)
    _take_earlier_complaints(audit, Path(model))
    return audit


def _texts_of(path: Path, reading: ReadOptions) -> Texts:
    """Return the texts of a log, of which nothing is known yet."""
    from ..corpus.reading import read_further_file, texts_of
    from ..corpus.truth import KnownLabels

    known = KnownLabels(ReadOptions(reading.text or ("text",)))
    log = read_further_file(Input(path), replace(reading, label=NO_COLUMN), known)
    return replace(texts_of(log.arrow, log.text), fields=reading.text if len(reading.text) > 1 else ("text",))


def _labels_of(spec: ModelSpec, statement: Statement, caller: Caller) -> list[str]:
    """Return the model's labels: its own names for them where it has any, and else those that the user gave."""
    family = family_of(spec)
    own = family.own_labels(spec, caller.allowed) if hasattr(family, "own_labels") else None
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
    from ..formats.forms import read_table
    from ..formats.names import is_label_name, is_model_output, is_truth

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
    like = Likeness(ReadOptions(texts.fields), texts.fields, "one", tuple(labels), tuple(labels))
    data = TrainingData.of(corpus_of(like, Tokenizer(), records), 0)
    return family_of(spec).train(spec, data, caller.allowed, caller.progress)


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

    from ..formats.forms import writer_for

    with atomic_write(path) as temporary:
        writer_for(path)(pa.table(list(map(list, zip(*records, strict=True))), [*fields, _LABEL_COLUMN]), temporary)


def _take_earlier_complaints(audit: OpenAudit, model: Path) -> None:
    """A model that an earlier fix saved has a gate beside it, whose complaints must stay right."""
    opened = open_gate(model) if model.is_dir() else None
    for stored in opened.rows.sets if opened and opened.rows else ():
        if stored.kind == Kind.COMPLAINTS:
            audit.workspace.verdicts.define(Line(complaints=stored.records))
