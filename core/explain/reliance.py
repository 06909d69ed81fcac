"""Whether a model leans on a term: how many predictions change when it is put in or taken out."""

from collections.abc import Iterator, Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import NO_ANSWER, Task
from despur.core.models.model import Model
from despur.core.terms.edits import Edit, insert, insertions, spliced_copies
from despur.core.terms.spans import Insertion

# About how many tokens the edited copies of rows hold at one time.
_BATCH_TOKENS = 400_000


def with_examples(
    model: Model, rows: Rows, examples: Sequence[Insertion], seed: int = 0, targets: Array | None = None
) -> Rows:
    """Insert one example into each target row, by default into every row, at a place that the model reads.

    The examples are used about equally often.
    """
    if targets is None:
        targets = np.arange(len(rows))
    choices = np.random.default_rng(seed).permutation(len(targets)) % len(examples)
    return insert(rows, examples, targets, choices, seed, _insertion_reach(model))


def predictions_with_each(model: Model, rows: Rows, probes: Sequence[Sequence[Insertion]]) -> Iterator[Array]:
    """Yield, for each probe, the rows' predictions with its examples inserted as by `with_examples`.

    Every probe must have an example.
    """
    all_rows = np.arange(len(rows))
    turns = np.random.default_rng(0).permutation(len(rows))
    reach = _insertion_reach(model)
    tokens_a_probe = len(rows.tokens.ids) + len(rows) + 1
    batch_size = max(_BATCH_TOKENS // tokens_a_probe, 1)
    for start in range(0, len(probes), batch_size):
        batch = probes[start : start + batch_size]
        splices = [insertions(rows, probe, all_rows, turns % len(probe), 0, reach) for probe in batch]
        predictions = model.predict(spliced_copies(rows, splices))
        yield from predictions.reshape(len(batch), len(rows))


def flips_by_example(model: Model, task: Task, rows: Rows, before: Array, examples: Sequence[Insertion]) -> Array:
    """Return a mask of examples × rows, true where inserting the example changes the row's prediction from `before`.

    A row that then gets no answer has not changed.
    """
    copies = rows.take(np.tile(np.arange(len(rows)), len(examples)))
    all_copies = np.arange(len(copies))
    example_of_copy = all_copies // max(len(rows), 1)
    after = model.predict(insert(copies, examples, all_copies, example_of_copy, 0, _insertion_reach(model)))
    flips = task.moved(np.tile(before, len(examples)), after) & (after != NO_ANSWER)
    return flips.reshape(len(examples), len(rows))


def removal_flips(model: Model, task: Task, rows: Rows, terms: Sequence[str]) -> Array:
    """Return a mask of the rows whose prediction changes when the terms are deleted."""
    before = model.predict(rows)
    after = model.predict(Edit("delete", tuple(terms)).apply(rows))
    return task.moved(before, after)


def _insertion_reach(model: Model) -> int | None:
    """Return among how many of a row's first tokens to insert: half of what the model reads, or None for all."""
    return None if model.reach is None else model.reach // 2
