"""Models side by side on one file, from their probabilities."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import Task
from despur.core.display import unbound
from despur.core.models.heads import head_for

from .bootstrap import Resampler, difference, z_for_comparisons
from .eval_file import EvalFile
from .figures import Figures
from .records import MetricChange, Weakness
from .scored_sets import RowSlice, ScoredSet, column_parts, term_parts

MENDED = "mended"
BROKEN = "broken"
STILL_WRONG = "still wrong"
# The order in which differing rows are listed. None is for a row that only a third model gets wrong.
_CHANGES_IN_ORDER = (BROKEN, MENDED, STILL_WRONG, None)
# The share of rows that are given a label is a figure under this prefix and the label's name.
_PREDICTED = "predicted:"
# A term gives the label away in a file if the p-value of its association is below this.
_LEAN_SIGNIFICANCE = 0.001


@dataclass(frozen=True)
class SliceScore:
    """One model's figures on the rows that share a term, or a value of a column."""

    name: str
    by: str
    rows: int
    metrics: dict[str, float | None]
    predicted: dict[str, float | None]
    """How often each label is predicted."""
    changes: dict[str, MetricChange]
    """How each metric differs from the first model's."""


@dataclass(frozen=True)
class ModelScore:
    """One model's figures on a whole file, and on each of its slices."""

    id: str
    name: str
    metrics: dict[str, float | None]
    predicted: dict[str, float | None]
    changes: dict[str, MetricChange]
    slices: list[SliceScore]
    weakness: Weakness | None


@dataclass(frozen=True)
class Difference:
    """A row on which the models do not all agree."""

    row: int
    """Its number in the file, from 1."""
    text: list[str]
    """One for each field."""
    label: str | None
    predictions: list[str]
    """One for each model."""
    change: str | None = None
    """With a label: whether the second model has the row `mended`, `broken` or `still wrong`."""


@dataclass(frozen=True)
class Transition:
    """How many rows go from one answer to another."""

    before: str
    after: str
    rows: int


@dataclass(frozen=True)
class Score:
    """The result of `score`: some models side by side on one file."""

    file: str
    rows: int
    labelled: bool
    positive: str | None
    """None where recall and false alarms are not shown."""
    in_training: int
    """Rows that repeat a training row. They are scored like the others."""
    models: list[ModelScore]
    differing: int
    differences: list[Difference] = field(default_factory=list)
    """With labels, the broken rows come first, and within each kind those whose probabilities move most."""
    directions: list[Transition] = field(default_factory=list)
    mended: int | None = None
    broken: int | None = None
    """The directions and these two counts are of the second model against the first."""
    complaints: int = 0
    wrong_complaints: dict[str, int] = field(default_factory=dict)
    """By the model's name, how many of the kept complaints it gets wrong."""
    pairs: int = 0
    """How many pairs there are, where the rows are the answers of preference pairs."""
    shared_terms: list[str] = field(default_factory=list)
    """The spurious terms that give the label away in this file too."""
    learned: int = 0
    """Rows that a fix or a remedy learned from. They flatter it too."""


def score_models(
    file: EvalFile,
    probabilities: Mapping[str, Array],
    titles: Mapping[str, str],
    task: Task,
    positive: int,
    terms: Sequence[str],
) -> Score:
    """Score each model on a file and its slices, and list the rows on which the models differ.

    `probabilities` and `titles` are by the models' ids, and `task` is the corpus's.
    """
    rows = np.arange(len(file))
    term_slices = term_parts(file.rows, terms, rows)
    slices = [RowSlice("", "", rows), *column_parts(file.columns, rows), *term_slices]
    models = _model_scores(file, probabilities, titles, task, positive, slices)

    head = head_for(task)
    by_model = list(probabilities.values())
    predictions = np.array([head.decide_by_probability(model_probabilities) for model_probabilities in by_model])
    differing = np.flatnonzero((predictions != predictions[0]).any(axis=0))
    differences = _differences(file, differing, predictions, by_model, task)

    changes = Counter(row.change for row in differences)
    is_compared = file.task is not None and len(probabilities) > 1
    return Score(
        file=file.name,
        rows=len(file),
        labelled=file.task is not None,
        positive=task.names[positive],
        in_training=int(file.in_training.sum()),
        models=models,
        differing=len(differing),
        differences=differences,
        directions=_transitions(differences),
        mended=changes[MENDED] // task.width if is_compared else None,
        broken=changes[BROKEN] // task.width if is_compared else None,
        pairs=len(file) // 2 if task.width > 1 else 0,
        shared_terms=[unbound(part.name) for part in term_slices if file.task and _leans(file.task, part.rows)],
    )


def _model_scores(
    file: EvalFile,
    probabilities: Mapping[str, Array],
    titles: Mapping[str, str],
    task: Task,
    positive: int,
    slices: Sequence[RowSlice],
) -> list[ModelScore]:
    """Score each model on each slice, against the first model. The first slice is the whole file."""
    resampler = Resampler(file.groups)
    scored_set = None if file.task is None else ScoredSet(file.name, file.task, positive, resampler, slices[0].rows)
    reference = next(iter(probabilities.values()))
    figures_by_model = {
        model: _figures_by_slice(scored_set, resampler, model_probabilities, reference, slices, task)
        for model, model_probabilities in probabilities.items()
    }
    baseline = next(iter(figures_by_model.values()))
    deviations = z_for_comparisons(len(probabilities) - 1)

    scores = []
    for model, by_slice in figures_by_model.items():
        whole, *parts = (
            _slice_score(part, figures, baseline_figures, deviations)
            for part, figures, baseline_figures in zip(slices, by_slice, baseline, strict=True)
        )
        weakness = scored_set.weakness(by_slice[:1]) if scored_set else None
        scores.append(ModelScore(model, titles[model], whole.metrics, whole.predicted, whole.changes, parts, weakness))
    return scores


def _figures_by_slice(
    scored_set: ScoredSet | None,
    resampler: Resampler,
    probabilities: Array,
    reference: Array,
    slices: Sequence[RowSlice],
    task: Task,
) -> list[Figures]:
    """Return one model's figures for each slice. Without labels, those are only how often it predicts each."""
    predictions = head_for(task).decide_by_probability(probabilities)

    def predicted_shares(rows: Array) -> Figures:
        return {
            f"{_PREDICTED}{task.names[label]}": resampler.mean(rows, task.says(predictions[rows], label))
            for label in range(probabilities.shape[1])
        }

    if scored_set is None:
        return [predicted_shares(part.rows) for part in slices]
    scored = scored_set.scored(probabilities, reference)
    whole, *parts = slices
    by_slice = [scored.figures() | predicted_shares(whole.rows)]
    for part in parts:
        by_slice.append(scored.on(part.rows).figures() | scored.slice_figures(part.rows) | predicted_shares(part.rows))
    return by_slice


def _slice_score(part: RowSlice, figures: Figures, baseline: Figures, deviations: float) -> SliceScore:
    """Set one model's figures on a slice beside the first model's."""
    values = {name: draws.value for name, draws in figures.items()}
    predicted = {name.removeprefix(_PREDICTED): value for name, value in values.items() if name.startswith(_PREDICTED)}
    changes = {}
    if figures is not baseline:
        for name, draws in figures.items():
            if change := difference([draws], [baseline[name]], deviations):
                changes[name] = change
    return SliceScore(unbound(part.name), part.by, len(part.rows), values, predicted, changes)


def _differences(
    file: EvalFile, rows: Array, predictions: Array, probabilities: Sequence[Array], task: Task
) -> list[Difference]:
    """Describe the rows on which the models differ. `predictions` is models × all the file's rows."""
    if not len(rows):
        return []
    labels: Sequence[str | None] = [None] * len(rows)
    changes: Sequence[str | None] = [None] * len(rows)
    if file.task is not None:
        was_right = file.task.is_right(predictions[0, rows], rows)
        is_right = file.task.is_right(predictions[1, rows], rows)
        # Each row's place in _CHANGES_IN_ORDER.
        kinds = np.select([was_right & ~is_right, is_right & ~was_right, ~is_right], [0, 1, 2], default=3)
        movements = np.abs(probabilities[1][rows] - probabilities[0][rows]).max(axis=1)
        order = np.lexsort((-movements, kinds))
        rows = rows[order]
        labels = file.task.spelled(rows)
        changes = [_CHANGES_IN_ORDER[kind] for kind in kinds[order].tolist()]

    places = rows if file.places is None else file.places[rows]
    texts = zip(*file.texts.take(rows).columns(), strict=True)
    answers = predictions[:, rows].T.tolist()
    return [
        Difference(place + 1, list(text), label, list(map(task.named, row_answers)), change)
        for place, text, label, row_answers, change in zip(
            places.tolist(), texts, labels, answers, changes, strict=True
        )
    ]


def _transitions(differences: Sequence[Difference]) -> list[Transition]:
    """Count the rows by the first model's answer and the second's, the commonest pair first."""
    counts = Counter((row.predictions[0], row.predictions[1]) for row in differences)
    return [Transition(before, after, rows) for (before, after), rows in counts.most_common() if before != after]


def _leans(task: Task, rows: Array) -> bool:
    """Return whether the rows of a term have some label more often than chance allows."""
    rows = task.telling(rows)
    p_values = task.tails(task.sizes(rows), len(rows), task.sizes() / len(task))
    return bool(p_values.min() < _LEAN_SIGNIFICANCE)
