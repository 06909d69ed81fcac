"""Explains the prediction for one text, or for one row of the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.arrays import Array
from despur.core.commands.options import ModelChoice, RelevanceMethod
from despur.core.commands.request import About
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.display import listed
from despur.core.errors import InputError
from despur.core.explain.heat_map import HeatMap
from despur.core.models.model import Rule
from despur.core.workspace.project import Project

from .heat_maps import computed_heat_maps


@dataclass(frozen=True, kw_only=True)
class ExplainRequest(ModelChoice):
    """Show which words of a text, or of a row of the corpus, decided its prediction."""

    COMMAND: ClassVar[str] = "explain"

    text: Annotated[tuple[str, ...], About("In quotes. Two for a pair.", "TEXT", positional=True)] = ()
    row: Annotated[int | None, About("A row of the corpus, from 1.", "N")] = None
    target: Annotated[str | None, About("[default: the predicted label]", "LABEL")] = None
    method: RelevanceMethod = None
    delta: Annotated[
        int, About("With 1, LRP hands the biases on, and sums to the logit.", "0|1", minimum=0, maximum=1)
    ] = 0
    dimensions: Annotated[bool, About("For a CNN, also give relevance by embedding dimension.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.text) == (self.row is not None):
            raise InputError("Give a text to explain, or the number of a row, but not both.")


@dataclass(frozen=True)
class ExplainedText:
    """The heat map of a text, with the relevance of each token by embedding dimension if that was asked for."""

    heat_map: HeatMap
    dimensions: Array | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the heat map's JSON, with each token's dimensions."""
        facts = self.heat_map.to_json()
        if self.dimensions is not None:
            for token, values in zip(facts["tokens"], self.dimensions.tolist(), strict=True):
                token["dimensions"] = values
        return facts


def explain(project: Project, request: ExplainRequest) -> ExplainedText:
    """Compute the relevance of each token for the target label."""
    model_id = project.models.resolve(request.model)
    rows = _typed_row(project, request.text) if request.row is None else _corpus_row(project, request.row)
    [heat_map] = computed_heat_maps(project, model_id, rows, request.target, request.method, request.delta)
    if request.row is not None:
        [true_label] = project.workspace.corpus.task.spelled(np.array([request.row - 1]))
        heat_map = replace(heat_map, row=request.row, true_label=true_label)
    if not request.dimensions:
        return ExplainedText(heat_map)
    model = project.models.get(model_id)
    targets = np.array([model.classes.index(str(heat_map.target))])
    return ExplainedText(heat_map, model.by_dimension(rows, Rule(str(heat_map.method), request.delta), targets))


def _corpus_row(project: Project, number: int) -> Rows:
    """Return the row of the corpus with that number, which counts from 1."""
    corpus = project.workspace.corpus
    if not 1 <= number <= len(corpus):
        raise InputError(f"There is no row {number}. Rows count from 1 to {len(corpus):,}.")
    return corpus.rows.take(np.array([number - 1]))


def _typed_row(project: Project, texts: Sequence[str]) -> Rows:
    """Return the row that has one of the texts in each of its fields."""
    settings = project.workspace.settings
    fields = settings.account.text
    if len(texts) != len(fields):
        raise InputError(f"Give one text for each field ({listed(fields)}), each in its own quotes.")
    return Rows.of(Texts.of(texts, fields), settings.tokenizer)
