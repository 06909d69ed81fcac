"""Runs stored models on a file: `predict` and `score`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, blocks
from ..corpus.reading.options import Input, ReadOptions
from ..corpus.rows import Rows
from ..corpus.texts import Texts
from ..errors import InputError
from ..evaluate.score import Score, score_models
from ..models.model import Model
from .files import whole
from .further_files import Scoring, positive_label, read_further, require_columns
from .history import History
from .models import Models
from .workspace import Workspace


def probabilities(workspace: Workspace, model: Model, texts: Texts) -> Array:
    fields, parts = len(texts.fields), [np.empty((0, len(model.classes)))]
    for part in blocks(texts.offsets[::fields], 10 * model.tokens_a_second):
        workspace.progress("Predicting", part.start / len(texts))
        block = Texts(texts.data, texts.offsets[part.start * fields : part.stop * fields + 1], texts.fields)
        parts.append(model.probabilities(model.logits(Rows.of(block, workspace.settings.tokenizer))))
    return np.concatenate(parts)


def predict_file(
    workspace: Workspace, model: Model, path: Path, options: ReadOptions, out: Path | None = None
) -> tuple[Texts, list[dict[str, Any]]]:
    """Every row's text and prediction. `out` gets the file's own columns, the prediction, and each label's score."""
    from ..corpus.reading.reading import read_unlabelled
    from .table_writer import check_form, with_columns, write_table

    if out is not None:
        check_form(out)
        workspace.check_output(out, [path])
    table, texts = read_unlabelled(path, options, workspace.settings.account["text"])
    chances = probabilities(workspace, model, texts)
    labels = [model.classes[label] for label in chances.argmax(axis=1).tolist()]
    if out is not None:
        added = {"prediction": labels} | {f"score_{name}": chances[:, at] for at, name in enumerate(model.classes)}
        with whole(out) as temporary:
            write_table(with_columns(table.arrow, added), temporary, out.suffix.lower())
    scores = (dict(zip(model.classes, own, strict=True)) for own in chances.tolist())
    return texts, [{"label": label, "scores": own} for label, own in zip(labels, scores, strict=True)]


def score_file(
    workspace: Workspace,
    models: Models,
    history: History,
    given: Input,
    wanted: Sequence[str],
    scoring: Scoring,
    terms: Sequence[str],
) -> Score:
    """Without models named: the default one, and the one that the last trial recommended or came closest with."""
    trial = history.last()
    arms = ["baseline"] * (models.default is None) + [trial.leading] if trial and trial.leading else []
    asked: Sequence[str | None] = wanted or [*[None] * (models.default is not None or not arms), *arms]
    titles = {models.resolve(name): name for name in asked}
    positive = positive_label(workspace, scoring.positive)
    file = read_further(workspace, given, scoring, needs_labels=False)
    if not len(file):
        raise InputError(f"{file.name} has no rows to score.")
    require_columns(scoring.by, [file])
    chances = {name: probabilities(workspace, models.get(name), file.texts) for name in titles}
    named = {name: title or models.recipes()[name].spec.name for name, title in titles.items()}
    return score_models(file, chances, named, workspace.corpus.label_names, positive, terms)
