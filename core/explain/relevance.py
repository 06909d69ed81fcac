"""One way in to every method of relevance, and samples that fit a model's speed."""

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.display import listed
from despur.core.errors import InputError, require_choice
from despur.core.models.model import Explanation, Model, Rule

from .occlusion import occlude

METHODS = ("lrp", "sa", "occlusion")
_INSTANT = 0.2


def methods_of(model: Model) -> tuple[str, ...]:
    return (*model.methods, "occlusion")


def explain_rows(
    model: Model, rows: Rows, method: str | None = None, targets: Array | None = None, delta: float = 0.0
) -> Explanation:
    method = require_choice(method or model.default_method, METHODS, "method of relevance")
    if method not in methods_of(model):
        raise InputError(f"This model cannot explain by {method}. Choose from: {listed(methods_of(model))}.")
    if not model.reads_new_text:
        logits, size = model.logits(rows), len(rows.tokens.ids)
        return Explanation(
            logits, logits.argmax(axis=1) if targets is None else targets, np.zeros(size), np.ones(size, bool)
        )
    if method == "occlusion" or not len(rows):
        with model.in_full_precision():
            return occlude(model, rows, targets)
    return model.explain(rows, Rule(method, delta), targets)


def affordable(
    model: Model, rows: Array, lengths: Array, seconds: float, method: str | None = None, least: int = 20
) -> Array:
    """A random sample of the rows that the model gets through in about that time: all of them, for most models.

    `lengths` is of the whole corpus. Without a method, the work is prediction.
    """
    sizes = np.minimum(lengths[rows], model.reach or np.inf) + 2.0
    costs = sizes if method is None else sizes**2 if method == "occlusion" else 3 * sizes
    if costs.sum() <= seconds * model.tokens_a_second:
        return rows
    order = np.random.default_rng(0).permutation(len(rows))
    count = int(np.searchsorted(np.cumsum(costs[order]), seconds * model.tokens_a_second))
    return rows[np.sort(order[: max(count, least * (model.budget is None))])]


def seconds_for(model: Model, corpus: Corpus, seconds: float, passes: float) -> float:
    """A reward model reads a long prompt with every answer, so its work is held to so many passes over the corpus."""
    if corpus.task.width == 1:
        return seconds
    tokens = (np.minimum(corpus.tokens.lengths, model.reach or np.inf) + 2).sum()
    return min(seconds, max(passes * tokens / model.tokens_a_second, _INSTANT))
