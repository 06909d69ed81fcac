"""Heat maps of rows: their words, each with its relevance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from despur.core.arrays import Array, gather
from despur.core.corpus.labels import label_number
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.explain.heat_map import HeatMap, heat_tokens
from despur.core.explain.relevance import explain_rows
from despur.core.terms.filter import filter_of
from despur.core.workspace.project import Project


def one_of_each_label(project: Project, numbers: Sequence[int]) -> list[HeatMap]:
    """Return a heat map for the first row of each label among some rows, whose numbers count from 1."""
    rows = np.array(numbers) - 1
    _, first_of_each = np.unique(project.workspace.corpus.task.strata[rows], return_index=True)
    return heat_maps(project, rows[first_of_each])


def heat_maps(
    project: Project,
    rows: Array,
    terms: Sequence[str] = (),
    target: str | None = None,
    method: str | None = None,
    model: str | None = None,
) -> list[HeatMap]:
    """Return a heat map for each of some rows of the corpus, with the `terms` marked. An answer comes with its rival.

    Stored relevance is used where it can be, so that no model need be loaded. Without a model, a map is plain text.
    """
    maps = _single_heat_maps(project, rows, terms, target, method, model)
    pairs = project.workspace.corpus.rows.pairs
    if pairs is None:
        return maps
    rivals = _single_heat_maps(project, pairs.rival_numbers[rows], terms, target, method, model)
    return [
        replace(heat_map, rival=rival, prompt=prompt)
        for heat_map, rival, prompt in zip(maps, rivals, pairs.take(rows).prompt_texts, strict=True)
    ]


def _single_heat_maps(
    project: Project, rows: Array, terms: Sequence[str], target: str | None, method: str | None, model: str | None
) -> list[HeatMap]:
    """Return the heat maps of some rows of the corpus, each by itself."""
    corpus = project.workspace.corpus
    model_id = model_if_any(project, model)
    shown = corpus.rows.take(rows)
    marks = filter_of(shown, project.workspace.bound(terms)).covered(shown)
    if model_id is None:
        maps = [HeatMap(*heat_tokens(shown, index, marks=marks)) for index in range(len(rows))]
    elif target is None and method is None and _uses_stored_relevance(project, model_id, rows):
        maps = _stored_heat_maps(project, model_id, rows, shown, marks)
    else:
        maps = computed_heat_maps(project, model_id, shown, target, method, marks=marks)
    return [
        replace(heat_map, row=row + 1, true_label=label)
        for heat_map, row, label in zip(maps, rows.tolist(), corpus.task.spelled(rows), strict=True)
    ]


def explain_texts(
    project: Project, texts: Sequence[Sequence[str]], target: str | None = None, model: str | None = None
) -> list[HeatMap]:
    """Return heat maps for new rows, each given as its fields, by the model with that id or else the default one."""
    if not texts:
        return []
    settings = project.workspace.settings
    cells = (cell for row in texts for cell in row)
    rows = Rows.of(Texts.of(cells, settings.account.text), settings.tokenizer)
    return computed_heat_maps(project, model or project.models.resolve(None), rows, target)


def model_if_any(project: Project, model: str | None) -> str | None:
    """Return the id of the model that is named, or else of the default one, or None if the audit has no model."""
    return project.models.resolve(model) if model or project.models.default else None


def _uses_stored_relevance(project: Project, model_id: str, rows: Array) -> bool:
    """Return whether the audit's relevance will do: it covers all the rows, or the model is too slow to run."""
    if model_id != project.models.default:
        return False
    covers_rows = bool(project.models.analysis(model_id).explained[rows].all())
    return covers_rows or not project.models.spec(model_id).entry.is_quick


def _stored_heat_maps(project: Project, model_id: str, rows: Array, shown: Rows, marks: Array) -> list[HeatMap]:
    """Make heat maps from the audit's relevance. `rows` are the numbers of the `shown` rows in the corpus."""
    analysis = project.models.analysis(model_id)
    corpus = project.workspace.corpus
    positions = gather(corpus.tokens.offsets, rows)[0]
    relevance = analysis.relevance[positions]
    # A row that was not explained is shown as read in full.
    is_read = analysis.read[positions] | np.repeat(~analysis.explained[rows], shown.tokens.lengths)
    maps = []
    for index, row in enumerate(rows.tolist()):
        text, tokens = heat_tokens(shown, index, relevance, is_read, marks)
        label = corpus.task.named(int(analysis.predictions[row]))
        target = corpus.classes[1 if shown.pairs else analysis.likeliest[row]]
        maps.append(HeatMap(text, tokens, label, target, score=float(analysis.logits[row].max()), model=model_id))
    return maps


def computed_heat_maps(
    project: Project,
    model_id: str,
    rows: Rows,
    target: str | None,
    method: str | None = None,
    delta: float = 0.0,
    marks: Array | None = None,
) -> list[HeatMap]:
    """Run a model to explain each row toward the `target` label, or toward its prediction.

    `delta` is that of the LRP rule, and `marks` says for each token whether it is part of a term to show.
    """
    model = project.models.get(model_id)
    method = method or project.workspace.settings.relevance or model.default_method
    targets = None if target is None else np.full(len(rows), label_number(model.classes, target))
    explained = explain_rows(model, rows, method, targets, delta)
    labels = list(map(model.head.named, model.head.decide(explained.logits).tolist()))
    return [
        HeatMap(
            *heat_tokens(rows, index, explained.relevance, explained.read, marks),
            label=labels[index],
            target=model.classes[explained.targets[index]],
            score=float(explained.logits[index, explained.targets[index]]),
            probabilities=dict(zip(model.classes, probabilities.tolist(), strict=True)),
            method=method,
            model=model_id,
        )
        for index, probabilities in enumerate(model.head.probabilities(explained.logits))
    ]
