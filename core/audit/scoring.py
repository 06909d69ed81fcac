"""Runs stored models on a file: `predict` and `score`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..corpus.preferences import Preferences
from ..corpus.reading import read_unlabelled
from ..corpus.rows import Rows
from ..corpus.texts import Texts
from ..errors import InputError
from ..evaluate.score import Score, score_models
from ..formats.answers import PROMPT
from ..formats.forms import writer_for
from ..formats.options import Input, ReadOptions
from ..formats.table import with_columns
from ..models.model import Model, in_blocks
from ..workspace.files import atomic_write
from ..workspace.workspace import Workspace
from .further_files import Scoring, positive_label, read_further, require_columns
from .judging import spell, spurious_terms
from .opening import OpenAudit


def probabilities(workspace: Workspace, model: Model, rows: Rows) -> Array:
    parts = [np.empty((0, len(model.classes)))]
    for part, block in in_blocks(rows, 2 * model.tokens_a_second):
        workspace.progress("Predicting", part.start / len(rows))
        parts.append(model.probabilities(model.logits(block)))
    return np.concatenate(parts)


def predict(
    audit: OpenAudit, path: Path, options: ReadOptions, wanted: str | None = None, out: Path | None = None
) -> tuple[Texts, list[dict[str, Any]]]:
    """Every row's text and prediction. `out` gets the file's own columns, the prediction, and each label's score."""
    workspace, model = audit.workspace, audit.models.get(audit.models.resolve(wanted))
    if out is not None:
        writer_for(out)
        workspace.check_output(out, [path])
    table, texts = read_unlabelled(path, options, workspace.settings.account["text"])
    rows, task = (
        Rows.of(texts, workspace.settings.tokenizer),
        workspace.corpus.task if workspace.settings.account.get("keeps_shape") else None,
    )
    if task and task.width > 1 and table.kind == "answers":
        rows = Preferences.of_prompts(table.arrow[PROMPT].to_pylist()).attached(rows)
    chances = probabilities(workspace, model, rows)
    labels = (
        list(map(task.named, task.decide(chances).tolist()))
        if task
        else [model.classes[label] for label in chances.argmax(axis=1).tolist()]
    )
    if out is not None:
        added = {"prediction": labels} | {f"score_{name}": chances[:, at] for at, name in enumerate(model.classes)}
        with atomic_write(out) as temporary:
            writer_for(out)(with_columns(table.arrow, added), temporary)
    scores = (dict(zip(model.classes, own, strict=True)) for own in chances.tolist())
    return texts, [{"label": label, "scores": own} for label, own in zip(labels, scores, strict=True)]


def score(audit: OpenAudit, given: Input, wanted: Sequence[str], scoring: Scoring, terms: Sequence[str] = ()) -> Score:
    """Without models named: the default one, and the one that the last trial recommended or came closest with.

    The figures are sliced by the terms, or else by those of the filter.
    """
    workspace, models, trial = audit.workspace, audit.models, audit.workspace.trials.last()
    arms = ["baseline"] * (models.default is None) + [trial.leading] if trial and trial.leading else []
    asked: Sequence[str | None] = wanted or [*[None] * (models.default is not None or not arms), *arms]
    titles = {models.resolve(name): name for name in asked}
    positive = positive_label(workspace, scoring.positive or audit.view)
    file = read_further(workspace, given, scoring, needs_labels=False)
    if not len(file):
        raise InputError(f"{file.name} has no rows to score.")
    require_columns(scoring.by, [file])
    chances = {name: probabilities(workspace, models.get(name), file.rows) for name in titles}
    named = {name: title or models.recipes()[name].spec.name for name, title in titles.items()}
    return score_models(
        file,
        chances,
        named,
        workspace.corpus.task,
        positive,
        workspace.bound(spell(audit, terms) or spurious_terms(audit)),
    )
