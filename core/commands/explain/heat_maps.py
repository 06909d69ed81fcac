"""Heat maps of rows: their words, each with its relevance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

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
    rows = np.array(numbers) - 1
    return heat_maps(project, rows[np.unique(project.workspace.corpus.task.strata[rows], return_index=True)[1]])


def heat_maps(
    project: Project,
    rows: Array,
    terms: Sequence[str] = (),
    target: str | None = None,
    method: str | None = None,
    model: str | None = None,
) -> list[HeatMap]:
    """From stored relevance where that answers, so that no model need be loaded. Without a model, plain text."""
    maps, pairs = _heat_maps(project, rows, terms, target, method, model), project.workspace.corpus.rows.pairs
    if pairs is None:
        return maps
    rivals = _heat_maps(project, pairs.rival_numbers[rows], terms, target, method, model)
    return [
        replace(own, rival=rival, prompt=prompt)
        for own, rival, prompt in zip(maps, rivals, pairs.take(rows).prompt_texts, strict=True)
    ]


def _heat_maps(
    project: Project, rows: Array, terms: Sequence[str], target: str | None, method: str | None, model: str | None
) -> list[HeatMap]:
    corpus, name = project.workspace.corpus, model_if_any(project, model)
    shown = corpus.rows.take(rows)
    marks = filter_of(shown, project.workspace.bound(terms)).covered(shown)
    if name is None:
        maps = [HeatMap(*heat_tokens(shown, at, marks=marks)) for at in range(len(rows))]
    elif _is_stored(project, name, rows, target, method):
        maps = _stored(project, name, rows, shown, marks)
    else:
        maps = computed_heat_maps(project, name, shown, target, method, 0.0, marks)
    return [
        replace(own, row=row + 1, true_label=label)
        for own, row, label in zip(maps, rows.tolist(), corpus.task.spelled(rows), strict=True)
    ]


def explain_texts(
    project: Project, texts: Sequence[Sequence[str]], target: str | None = None, model: str | None = None
) -> list[HeatMap]:
    """Of several rows at once, by the model with that id or else the default one."""
    settings = project.workspace.settings
    rows = Rows.of(Texts.of((cell for row in texts for cell in row), settings.account["text"]), settings.tokenizer)
    return (
        computed_heat_maps(project, model or project.models.resolve(None), rows, target, None, 0.0, None)
        if texts
        else []
    )


def model_if_any(project: Project, model: str | None) -> str | None:
    return project.models.resolve(model) if model or project.models.default else None


def _is_stored(project: Project, name: str, rows: Array, target: str | None, method: str | None) -> bool:
    if name != project.models.default or target is not None or method is not None:
        return False
    return bool(project.models.analysis(name).explained[rows].all()) or not project.models.spec(name).entry.is_quick


def _stored(project: Project, name: str, rows: Array, shown: Rows, marks: Array) -> list[HeatMap]:
    analysis, corpus = project.models.analysis(name), project.workspace.corpus
    positions, labels = (
        gather(corpus.tokens.offsets, rows)[0],
        list(map(corpus.task.named, analysis.predictions[rows].tolist())),
    )
    read = analysis.read[positions] | np.repeat(~analysis.explained[rows], shown.tokens.lengths)
    tokens = partial(heat_tokens, shown, relevance=analysis.relevance[positions], read=read, marks=marks)
    return [
        HeatMap(
            *tokens(at),
            label,
            corpus.classes[1 if shown.pairs else analysis.likeliest[rows[at]]],
            float(analysis.logits[rows[at]].max()),
            model=name,
        )
        for at, label in enumerate(labels)
    ]


def computed_heat_maps(
    project: Project, name: str, rows: Rows, target: str | None, method: str | None, delta: float, marks: Array | None
) -> list[HeatMap]:
    model = project.models.get(name)
    method = method or project.workspace.settings.relevance or model.default_method
    targets = None if target is None else np.full(len(rows), label_number(model.classes, target))
    found = explain_rows(model, rows, method, targets, delta)
    labels = list(map(model.head.named, model.head.decide(found.logits).tolist()))
    return [
        HeatMap(
            *heat_tokens(rows, at, found.relevance, found.read, marks),
            label=labels[at],
            target=model.classes[found.targets[at]],
            score=float(found.logits[at, found.targets[at]]),
            probabilities=dict(zip(model.classes, chances.tolist(), strict=True)),
            method=method,
            model=name,
        )
        for at, chances in enumerate(model.head.probabilities(found.logits))
    ]
