"""Word deletion (Arras et al. 2017): a faithful order of words changes the prediction sooner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, row_sums, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.errors import InputError
from despur.core.models.model import Model
from despur.core.progress import Progress
from despur.core.terms.edits import replace_tokens
from despur.core.terms.splices import BLANK

from .relevance import affordable_rows, explain_rows
from .validation import DeletionCurves, WordDeletion

# The paper deletes words from rows of at least so many tokens.
_PAPER_LENGTH = 100
# That length is used if this share of the test rows reaches it. Otherwise their median length is.
_MIN_LONG_SHARE = 0.25
# The fewest rows that the test is run on.
_MIN_ROWS = 10
# The most rows that it is run on.
_MAX_ROWS = 5_000
# The most points on a curve, from no deleted word to half of the least length.
_CURVE_POINTS = 11
# The time for all the predictions.
_SECONDS = 60


@dataclass(frozen=True)
class Experiment:
    """One of the paper's experiments: which rows lose words, and in which order."""

    name: str
    title: str
    on_correct_rows: bool
    """Whether it takes the rows that the model gets right, or else those that it gets wrong."""
    toward_true_label: bool
    """Whether relevance is for the true label, or else for the predicted one."""
    most_relevant_first: bool


EXPERIMENTS = (
    Experiment(
        "correct",
        "Correct rows, most relevant for the true label first",
        on_correct_rows=True,
        toward_true_label=True,
        most_relevant_first=True,
    ),
    Experiment(
        "wrong_true",
        "Wrong rows, least relevant for the true label first",
        on_correct_rows=False,
        toward_true_label=True,
        most_relevant_first=False,
    ),
    Experiment(
        "wrong_predicted",
        "Wrong rows, most relevant for the predicted label first",
        on_correct_rows=False,
        toward_true_label=False,
        most_relevant_first=True,
    ),
)


def word_deletion(model: Model, corpus: Corpus, methods: Sequence[str], progress: Progress) -> WordDeletion:
    """Run every experiment on the long test rows, and return the curves of each method of relevance."""
    has_known_label = corpus.task.targets[corpus.test] < len(model.classes)
    test = sample(corpus.test[has_known_label], 4 * _MAX_ROWS)
    test_rows = corpus.rows.take(test)
    lengths = row_sums(model.read_tokens(test_rows), test_rows.tokens.offsets)
    min_length = _min_length(lengths)
    is_long = lengths >= min_length
    long_rows = sample(test[is_long], _MAX_ROWS)
    if len(long_rows) < _MIN_ROWS:
        raise InputError(
            f"Word deletion needs {_MIN_ROWS} test rows of {min_length} tokens or more, and there are {len(long_rows)}."
        )

    steps = np.unique(np.linspace(0, min_length // 2, _CURVE_POINTS).round().astype(int))
    # The rows are predicted at each step, in the order of each method and in a random one.
    seconds_a_pass = _SECONDS / len(steps) / (len(methods) + 1)
    chosen = affordable_rows(model, long_rows, corpus.tokens.lengths, seconds_a_pass, least=100)
    is_correct = corpus.task.is_right(model.predict(corpus.rows.take(chosen)), chosen)
    results = []
    for number, experiment in enumerate(EXPERIMENTS):
        progress("Deleting words", number / len(EXPERIMENTS))
        rows = chosen[is_correct == experiment.on_correct_rows]
        if len(rows):
            labels = corpus.task.targets[rows]
            results.append(_run_experiment(model, corpus.rows.take(rows), labels, experiment, methods, steps))

    notes = []
    if min_length != _PAPER_LENGTH:
        notes.append(
            f"The texts are short, so up to {steps[-1]} words are deleted from rows of {min_length} tokens or more."
        )
    if len(chosen) < is_long.sum():
        notes.append(f"On a sample of {len(chosen):,} test rows.")
    return {"least_tokens": min_length, "deleted": steps.tolist(), "experiments": results, "notes": notes}


def _min_length(lengths: Array) -> int:
    """Return how many tokens a row needs to take part: as in the paper if enough rows have so many."""
    if np.mean(lengths >= _PAPER_LENGTH) >= _MIN_LONG_SHARE:
        return _PAPER_LENGTH
    if not len(lengths):
        return 2
    return max(2, int(np.median(lengths)))


def deletion_curve(model: Model, rows: Rows, labels: Array, scores: Array, steps: Array) -> list[float]:
    """Return the accuracy when each row's tokens of highest score are blanked, for each number of them in `steps`."""
    tokens = rows.tokens
    token_rows = np.repeat(np.arange(len(rows)), tokens.lengths)
    # A token's rank is within its row, from 0 for the highest score.
    ranks = np.empty(len(token_rows), np.int64)
    ranks[np.lexsort((-scores, token_rows))] = np.arange(len(token_rows)) - tokens.offsets[token_rows]
    accuracies = []
    for deleted_count in steps:
        blanked = replace_tokens(rows, np.flatnonzero(ranks < deleted_count), BLANK)
        accuracies.append(float((model.predict(blanked) == labels).mean()))
    return accuracies


def area(curve: Sequence[float], steps: Array) -> float:
    """Return the area under a deletion curve divided by its width, which is its mean accuracy."""
    return float(np.trapezoid(curve, steps) / steps[-1])


def _run_experiment(
    model: Model, rows: Rows, labels: Array, experiment: Experiment, methods: Sequence[str], steps: Array
) -> DeletionCurves:
    """Return an experiment's curve and area for each method, and for a random order. Unread tokens come last."""
    read = model.read_tokens(rows)
    sign = 1 if experiment.most_relevant_first else -1
    targets = labels if experiment.toward_true_label else None
    orders = {method: sign * explain_rows(model, rows, method, targets).relevance for method in methods}
    orders["random"] = np.random.default_rng(0).random(len(read))
    curves = {
        name: deletion_curve(model, rows, labels, np.where(read, scores, -np.inf), steps)
        for name, scores in orders.items()
    }
    return {
        "name": experiment.name,
        "title": experiment.title,
        "rows": len(rows),
        "better": "lower" if experiment.on_correct_rows else "higher",
        "curves": curves,
        "areas": {name: area(curve, steps) for name, curve in curves.items()},
    }
