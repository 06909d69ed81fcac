"""`despur predict`: runs a model on every row of a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.preferences import Preferences
from despur.core.corpus.reading import read_unlabelled
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.files.answers import PROMPT
from despur.core.files.forms import sheet_writer_for
from despur.core.files.table import with_columns
from despur.core.models.families import StoredModel
from despur.core.models.model import in_blocks
from despur.core.models.registry import must_be_named
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .options import FileOptions, ModelChoice
from .request import About


@dataclass(frozen=True, kw_only=True)
class PredictRequest(ModelChoice, FileOptions):
    """Classify every row of a file."""

    COMMAND: ClassVar[str] = "predict"

    path: Annotated[Path, About(metavar="PATH", positional=True)]
    out: Annotated[
        Path | None, About("Write the rows with their predictions and scores.", "FILE", short="o", is_output=True)
    ] = None


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one row."""

    label: str
    scores: dict[str, float]
    """The probability of each label."""


@dataclass(frozen=True)
class PredictedFile:
    """The rows of a file, and a model's answer for each."""

    model: str
    texts: Texts
    predictions: list[Prediction]


def predict(project: Project, request: PredictRequest) -> PredictedFile:
    """Predict every row. `out` gets the file's own columns, the prediction, and each label's score."""
    model_id = project.models.resolve(request.model)
    project = project.with_labels(project.models.recipes()[model_id].new_labels)
    workspace = project.workspace
    model = project.models.get(model_id)
    if request.out:
        sheet_writer_for(request.out)
        workspace.check_output(request.out, [request.path])

    table, texts = read_unlabelled(request.path, request.read_options(), workspace.settings.account["text"])
    rows = Rows.of(texts, workspace.settings.tokenizer)
    if table.kind == "answers" and workspace.settings.account.get("keeps_shape") and workspace.corpus.task.width > 1:
        rows = Preferences.of_prompts(table.arrow[PROMPT].to_pylist()).attached(rows)
    scores = probabilities_of(project, model_id, rows)
    labels = [model.head.named(decision) for decision in model.head.decide_by_probability(scores).tolist()]

    if request.out:
        score_columns = {f"score_{label}": scores[:, number] for number, label in enumerate(model.classes)}
        with atomic_write(request.out) as temporary:
            sheet_writer_for(request.out)(with_columns(table.arrow, {"prediction": labels} | score_columns), temporary)
    predictions = [
        Prediction(label, dict(zip(model.classes, row_scores, strict=True)))
        for label, row_scores in zip(labels, scores.tolist(), strict=True)
    ]
    return PredictedFile(model_id, texts, predictions)


def probabilities_of(project: Project, name: str, rows: Rows) -> Array:
    model, resources = project.models.get(name), project.models.resources
    blocks, parts = (
        list(in_blocks(rows, len(rows.tokens.ids) + len(rows) if model.budget else 2 * model.tokens_a_second)),
        [np.empty((0, len(model.classes)))],
    )
    # The user's own code is on this machine alone.
    is_own = model is project.models.own(name)
    if (
        resources.cluster
        and is_own
        and not model.budget
        and not must_be_named((spec := project.models.spec(name)).name)
    ):
        found = resources.spread(
            _predicted, StoredModel(spec, model.stored(), resources.for_workers()), (own for _, own in blocks)
        )
    else:
        found = (model.probabilities(own) for _, own in blocks)
    for (part, _), chances in zip(blocks, found, strict=True):
        project.workspace.progress("Predicting", part.stop / len(rows))
        parts.append(chances)
    return np.concatenate(parts)


def _predicted(stored: StoredModel, rows: Rows) -> Array:
    return stored.model.probabilities(rows)
