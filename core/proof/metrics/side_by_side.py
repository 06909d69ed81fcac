"""Models side by side on one file, from their probabilities."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import Task
from despur.core.display import unbound
from despur.core.models.heads import head_for

from .bootstrap import Resampler, deviations_for, difference
from .eval_file import EvalFile
from .figures import Figures
from .records import MetricChange, Weakness
from .scored_sets import RowSlice, ScoredSet, column_parts, term_parts

MENDED, BROKEN, STILL_WRONG = "mended", "broken", "still wrong"
_BY_CHANCE = 0.001


@dataclass(frozen=True)
class SliceScore:
    name: str
    by: str
    rows: int
    metrics: dict[str, float | None]
    predicted: dict[str, float | None]
    """How often each label is predicted."""
    changes: dict[str, MetricChange]
    """Against the first model."""


@dataclass(frozen=True)
class ModelScore:
    id: str
    name: str
    metrics: dict[str, float | None]
    predicted: dict[str, float | None]
    changes: dict[str, MetricChange]
    slices: list[SliceScore]
    weakness: Weakness | None


@dataclass(frozen=True)
class Difference:
    row: int
    text: list[str]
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
    """These three are of the second model against the first."""
    complaints: int = 0
    wrong_complaints: dict[str, int] = field(default_factory=dict)
    """By the model's name, how many of the kept complaints it gets wrong."""
    pairs: int = 0
    """Where the rows are answers, two to a pair."""
    shared_terms: list[str] = field(default_factory=list)
    """Those that give the label away in this file too."""
    learned: int = 0
    """Rows that a fix or a remedy learned from. They flatter it too."""


def score_models(
    file: EvalFile,
    chances: Mapping[str, Array],
    titles: Mapping[str, str],
    task: Task,
    positive: int,
    terms: Sequence[str],
) -> Score:
    """`chances` and `titles` are by the models' ids, and `task` is the corpus's."""
    rows = np.arange(len(file))
    parts = [
        RowSlice("", "", rows),
        *column_parts(file.columns, rows),
        *(of_terms := term_parts(file.rows, terms, rows)),
    ]
    resampler, first = Resampler(file.groups), next(iter(chances.values()))
    labelled = None if file.task is None else ScoredSet(file.name, file.task, positive, resampler, rows)
    deviations, models = deviations_for(len(chances) - 1), list[ModelScore]()
    figures = {name: _figures(labelled, resampler, own, first, parts, task) for name, own in chances.items()}
    for name, own in figures.items():
        base = next(iter(figures.values()))
        whole, *slices = (
            _slice(part, one, other, deviations) for part, one, other in zip(parts, own, base, strict=True)
        )
        weakness = labelled.weakness(own[:1]) if labelled else None
        models.append(ModelScore(name, titles[name], whole.metrics, whole.predicted, whole.changes, slices, weakness))
    said = np.array(list(map(head_for(task).decide_by_probability, chances.values())))
    differing = np.flatnonzero((said != said[0]).any(axis=0))
    differences = _differences(file, differing, said, list(chances.values()), task)
    turns = Counter(tuple(it.predictions[:2]) for it in differences if it.predictions[0] != it.predictions[1])
    changes = Counter(difference.change for difference in differences)
    is_compared = labelled is not None and len(chances) > 1
    return Score(
        file.name,
        len(file),
        labelled is not None,
        task.names[positive],
        int(file.in_training.sum()),
        models,
        len(differing),
        differences,
        [Transition(before, after, rows) for (before, after), rows in turns.most_common()],
        changes[MENDED] // task.width if is_compared else None,
        changes[BROKEN] // task.width if is_compared else None,
        pairs=len(file) // 2 * (task.width > 1),
        shared_terms=[unbound(part.name) for part in of_terms if file.task and _tells(file.task, part.rows)],
    )


def _tells(task: Task, rows: Array) -> bool:
    rows = task.telling(rows)
    return bool(task.tails(task.sizes(rows), len(rows), task.sizes() / len(task)).min() < _BY_CHANCE)


def _figures(
    labelled: ScoredSet | None,
    resampler: Resampler,
    chances: Array,
    first: Array,
    parts: Sequence[RowSlice],
    task: Task,
) -> list[Figures]:
    """For each part. The first is the whole file."""
    said = head_for(task).decide_by_probability(chances)
    found = [
        {
            f"predicted:{task.names[label]}": resampler.mean(part.rows, task.says(said[part.rows], label))
            for label in range(chances.shape[1])
        }
        for part in parts
    ]
    if labelled is None:
        return found
    scored = labelled.scored(chances, first)
    measured = [
        scored.figures(),
        *(scored.on(part.rows).figures() | scored.slice_figures(part.rows) for part in parts[1:]),
    ]
    return [one | other for one, other in zip(measured, found, strict=True)]


def _slice(part: RowSlice, own: Figures, first: Figures, deviations: float) -> SliceScore:
    values = {name: draws.value for name, draws in own.items()}
    predicted = {name.removeprefix("predicted:"): values[name] for name in values if name.startswith("predicted:")}
    changes = {name: difference([own[name]], [first[name]], deviations) for name in own if own is not first}
    known = {name: change for name, change in changes.items() if change}
    return SliceScore(unbound(part.name), part.by, len(part.rows), values, predicted, known)


def _differences(
    file: EvalFile, rows: Array, said: Array, probabilities: Sequence[Array], task: Task
) -> list[Difference]:
    """Return the rows on which the models differ. `said` is models × all rows."""
    if not len(rows):
        return []
    labels: Sequence[str | None] = [None] * len(rows)
    changes: Sequence[str | None] = labels
    if file.task is not None:
        was_right, is_right = (file.task.is_right(answers[rows], rows) for answers in said[:2])
        kinds = np.select([was_right & ~is_right, is_right & ~was_right, ~is_right], [0, 1, 2], 3)
        order = np.lexsort((-np.abs(probabilities[1][rows] - probabilities[0][rows]).max(axis=1), kinds))
        rows = rows[order]
        labels = file.task.spelled(rows)
        changes = [(BROKEN, MENDED, STILL_WRONG, None)[kind] for kind in kinds[order].tolist()]
    numbers = (rows if file.places is None else file.places[rows]) + 1
    texts = zip(*file.texts.take(rows).columns(), strict=True)
    predictions = [list(map(task.named, answers)) for answers in said[:, rows].T.tolist()]
    return list(map(Difference, numbers.tolist(), map(list, texts), labels, predictions, changes))
