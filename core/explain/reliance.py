"""Whether a model leans on a term: how many predictions change when it is put in or taken out."""

from collections.abc import Iterator, Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import NO_ANSWER, Task
from despur.core.models.model import Model
from despur.core.terms.edits import Edit, insert, insertions, spliced_copies
from despur.core.terms.spans import Insertion

_BATCH_TOKENS = 400_000


def with_examples(
    model: Model, rows: Rows, examples: Sequence[Insertion], seed: int = 0, targets: Array | None = None
) -> Rows:
    """Each target row gets one of the examples, in turn, at a place that the model reads."""
    chosen = np.arange(len(rows)) if targets is None else targets
    choices = np.random.default_rng(seed).permutation(len(chosen)) % len(examples)
    return insert(rows, examples, chosen, choices, seed, model.reach and model.reach // 2)


def predictions_with_each(model: Model, rows: Rows, probes: Sequence[Sequence[Insertion]]) -> Iterator[Array]:
    """For each probe, the predictions with its examples inserted as by `with_examples`. It must have some."""
    everywhere, turns = np.arange(len(rows)), np.random.default_rng(0).permutation(len(rows))
    size, reach = max(_BATCH_TOKENS // (len(rows.tokens.ids) + len(rows) + 1), 1), model.reach and model.reach // 2
    for start in range(0, len(probes), size):
        each = [
            insertions(rows, probe, everywhere, turns % len(probe), 0, reach) for probe in probes[start : start + size]
        ]
        yield from model.predict(spliced_copies(rows, each)).reshape(len(each), len(rows))


def flips_by_example(model: Model, task: Task, rows: Rows, before: Array, examples: Sequence[Insertion]) -> Array:
    """Examples × rows: whether the prediction changes when the example is inserted into the row."""
    copies = rows.take(np.tile(np.arange(len(rows)), len(examples)))
    targets = np.arange(len(copies))
    changed = insert(copies, examples, targets, targets // max(len(rows), 1), 0, model.reach and model.reach // 2)
    after = model.predict(changed)
    return (task.moved(np.tile(before, len(examples)), after) & (after != NO_ANSWER)).reshape(len(examples), len(rows))


def removal_flips(model: Model, task: Task, rows: Rows, terms: Sequence[str]) -> Array:
    return task.moved(model.predict(rows), model.predict(Edit("delete", tuple(terms)).apply(rows)))
