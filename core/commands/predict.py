"""`despur predict`: runs a model on every row of a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.loading import read_ignoring_labels
from despur.core.corpus.preferences import Preferences
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.files.answers import PROMPT
from despur.core.files.forms import sheet_writer_for
from despur.core.files.table import with_columns
from despur.core.models.families import StoredModel
from despur.core.models.model import Model, in_blocks
from despur.core.models.registry import must_be_named
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .options import FileOptions, ModelChoice
from .request import About

# A model reads a block of rows in about this time, and progress is reported after each.
_BLOCK_SECONDS = 2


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

    table, texts = read_ignoring_labels(request.path, request.read_options(), workspace.settings.account.text)
    rows = Rows.of(texts, workspace.settings.tokenizer)
    if table.kind == "answers" and workspace.settings.account.keeps_shape and workspace.corpus.task.width > 1:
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


def probabilities_of(project: Project, model_id: str, rows: Rows) -> Array:
    """Return a model's probabilities, as rows × labels. The work is spread over the cluster where it can be."""
    model = project.models.get(model_id)
    resources = project.models.resources
    blocks = list(blocks_for(model, rows))
    rows_by_block = (block for _, block in blocks)

    spec = project.models.spec(model_id)
    has_no_added_labels = model is project.models.own(model_id)
    # The user's own code is on this machine alone.
    if resources.cluster and has_no_added_labels and not model.budget and not must_be_named(spec.name):
        stored = StoredModel(spec, model.stored(), resources.for_workers())
        results = resources.spread(_probabilities_on_a_worker, stored, rows_by_block)
    else:
        results = (model.probabilities(block) for block in rows_by_block)

    probabilities = [np.empty((0, len(model.classes)))]
    for (part, _), block_probabilities in zip(blocks, results, strict=True):
        project.workspace.progress("Predicting", part.stop / len(rows))
        probabilities.append(block_probabilities)
    return np.concatenate(probabilities)


def blocks_for(model: Model, rows: Rows) -> Iterator[tuple[slice, Rows]]:
    """Cut rows into the blocks that a model is run on, each with its place. A model with a budget gets all at once."""
    if model.budget:
        return in_blocks(rows, len(rows.tokens.ids) + len(rows))
    return in_blocks(rows, _BLOCK_SECONDS * model.tokens_a_second)


def _probabilities_on_a_worker(stored: StoredModel, rows: Rows) -> Array:
    return stored.model.probabilities(rows)
