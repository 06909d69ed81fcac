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
"""Layer-wise relevance propagation, sensitivity analysis, and removing each token in turn."""
# Work on a reward model always gets this many seconds, however small the corpus.
_MIN_SECONDS = 0.2


def methods_of(model: Model) -> tuple[str, ...]:
    """Return the methods of relevance that a model has, the default first."""
    return (*model.methods, "occlusion")


def explain_rows(
    model: Model, rows: Rows, method: str | None = None, targets: Array | None = None, delta: float = 0.0
) -> Explanation:
    """Explain rows by a method, by default the model's own. A column of predictions gets a relevance of 0."""
    method = require_choice(method or model.default_method, METHODS, "method of relevance")
    if method not in methods_of(model):
        raise InputError(f"This model cannot explain by {method}. Choose from: {listed(methods_of(model))}.")
    if not model.reads_new_text:
        logits = model.logits(rows)
        if targets is None:
            targets = logits.argmax(axis=1)
        token_count = len(rows.tokens.ids)
        return Explanation(logits, targets, np.zeros(token_count), np.ones(token_count, bool))
    if method == "occlusion" or not len(rows):
        with model.in_full_precision():
            return occlude(model, rows, targets)
    return model.explain(rows, Rule(method, delta), targets)


def affordable_rows(
    model: Model, rows: Array, lengths: Array, seconds: float, method: str | None = None, least: int = 20
) -> Array:
    """Return a random sample of the rows that the model gets through in about that time: for most models, all.

    `lengths` is of the whole corpus. Without a method of relevance, the work is prediction. The sample has `least`
    rows even if they take longer, unless the model has a budget.
    """
    costs = _costs_in_tokens(model, lengths[rows], method)
    token_allowance = seconds * model.tokens_a_second
    if costs.sum() <= token_allowance:
        return rows
    order = np.random.default_rng(0).permutation(len(rows))
    count = int(np.searchsorted(np.cumsum(costs[order]), token_allowance))
    if model.budget is None:
        count = max(count, least)
    return rows[np.sort(order[:count])]


def _costs_in_tokens(model: Model, lengths: Array, method: str | None = None) -> Array:
    """Return the work for rows of these lengths, as the number of tokens that could be predicted in the same time."""
    sizes = np.minimum(lengths, model.reach or np.inf) + 2.0
    if method is None:
        return sizes
    if method == "occlusion":
        return sizes**2
    # A forward and a backward pass.
    return 3 * sizes


def seconds_for(model: Model, corpus: Corpus, seconds: float, passes: float) -> float:
    """Return the time to give some work: `seconds`, or for pairs at most that of so many passes over the corpus.

    A reward model reads a long prompt with every answer.
    """
    if corpus.task.width == 1:
        return seconds
    corpus_tokens = _costs_in_tokens(model, corpus.tokens.lengths).sum()
    return min(seconds, max(passes * corpus_tokens / model.tokens_a_second, _MIN_SECONDS))
