"""Word deletion (Arras et al. 2017): a faithful order of words changes the prediction sooner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from despur.core.arrays import Array, row_sums, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.errors import InputError
from despur.core.models.model import Model
from despur.core.progress import Progress
from despur.core.terms.edits import replace_tokens
from despur.core.terms.splices import BLANK

from .relevance import affordable, explain_rows

PAPER_LENGTH, LEAST_ROWS, MOST_ROWS = 100, 10, 5_000
_SECONDS = 60


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    correct: bool
    toward_true: bool
    most_relevant_first: bool


EXPERIMENTS = (
    Experiment("correct", "Correct rows, most relevant for the true label first", True, True, True),
    Experiment("wrong_true", "Wrong rows, least relevant for the true label first", False, True, False),
    Experiment("wrong_predicted", "Wrong rows, most relevant for the predicted label first", False, False, True),
)


def word_deletion(model: Model, corpus: Corpus, methods: Sequence[str], progress: Progress) -> dict[str, Any]:
    test = sample(corpus.test[corpus.task.targets[corpus.test] < len(model.classes)], 4 * MOST_ROWS)
    lengths = row_sums(model.read_tokens(tested := corpus.rows.take(test)), tested.tokens.offsets)
    least = (
        PAPER_LENGTH
        if np.mean(lengths >= PAPER_LENGTH) >= 0.25
        else max(2, int(np.median(lengths)) if len(test) else 2)
    )
    long_enough = sample(test[lengths >= least], MOST_ROWS)
    if len(long_enough) < LEAST_ROWS:
        raise InputError(
            f"Word deletion needs {LEAST_ROWS} test rows of {least} tokens or more, and there are {len(long_enough)}."
        )
    steps = np.unique(np.linspace(0, least // 2, 11).round().astype(int))
    chosen = affordable(
        model, long_enough, corpus.tokens.lengths, _SECONDS / len(steps) / (len(methods) + 1), least=100
    )
    correct = corpus.task.is_right(model.predict(corpus.rows.take(chosen)), chosen)
    results = []
    for number, experiment in enumerate(EXPERIMENTS):
        progress("Deleting words", number / len(EXPERIMENTS))
        own = chosen[correct == experiment.correct]
        results += (
            [_run(model, corpus.rows.take(own), corpus.task.targets[own], experiment, methods, steps)]
            if len(own)
            else []
        )
    notes = (
        []
        if least == PAPER_LENGTH
        else [f"The texts are short, so up to {steps[-1]} words are deleted from rows of {least} tokens or more."]
    )
    notes += [f"On a sample of {len(chosen):,} test rows."] if len(chosen) < (lengths >= least).sum() else []
    return {"least_tokens": least, "deleted": steps.tolist(), "experiments": results, "notes": notes}


def deletion_curve(model: Model, rows: Rows, labels: Array, scores: Array, steps: Array) -> list[float]:
    """Accuracy when each row's tokens of highest score are blanked, for each number of them."""
    tokens = rows.tokens
    owners = np.repeat(np.arange(len(rows)), tokens.lengths)
    ranks = np.empty(len(owners), np.int64)
    ranks[np.lexsort((-scores, owners))] = np.arange(len(owners)) - tokens.offsets[owners]
    return [
        float((model.predict(replace_tokens(rows, np.flatnonzero(ranks < step), BLANK)) == labels).mean())
        for step in steps
    ]


def area(curve: Sequence[float], steps: Array) -> float:
    return float(np.trapezoid(curve, steps) / steps[-1])


def _run(
    model: Model, rows: Rows, labels: Array, experiment: Experiment, methods: Sequence[str], steps: Array
) -> dict[str, Any]:
    read, sign = model.read_tokens(rows), 1 if experiment.most_relevant_first else -1
    targets = labels if experiment.toward_true else None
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
        "better": "lower" if experiment.correct else "higher",
        "curves": curves,
        "areas": {name: area(curve, steps) for name, curve in curves.items()},
    }
