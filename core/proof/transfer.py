"""Lets held-out rows of the corpus stand in for production rows of a rare label.

A candidate that has learned from traffic in which a label is rare also learns that whatever marks the traffic speaks
against that label. The corpus's rows lack those marks, so there the label's recall holds while in production it falls.
The production rows show how much further the candidate moves traffic than it moves the corpus, and the held-out rows
are moved by as much before they are judged.
"""

import numpy as np

from despur.core.arrays import Array, RowsByLabels

from .evidence import EvalSet, View

# A label's own production rows show its move best. All the other rows together count as this many of them.
_WORTH_OF_OTHER_ROWS = 10

Logits = tuple[RowsByLabels, RowsByLabels]
"""Of the live model, and of the candidate."""


def moved_as_traffic(
    held_out: EvalSet, on_held_out: Logits, production: EvalSet, on_production: Logits
) -> RowsByLabels:
    """Return the candidate's logits for the held-out rows, moved as it moves traffic. No row is moved in its favour."""
    moved = on_held_out[1].astype(np.float64)
    if held_out.task.loss == "pairs":
        return moved
    for view, traffic in zip(held_out.views, production.views, strict=True):
        live, candidate = (_centred(view.logits(logits)) for logits in on_held_out)
        # Two models that decide alike may still have logits of very different sizes. A threshold changes no variance.
        scale = np.sqrt(candidate.var(axis=0).sum() / max(live.var(axis=0).sum(), 1e-18))
        usual = _means_by_label(view, candidate - scale * live)
        live, candidate = (_centred(traffic.logits(logits)) for logits in on_production)
        further = candidate - scale * live - usual[traffic.codes]
        # Rows of a label that the corpus lacks are meant to move, and say nothing of the others.
        weights = production.weights * np.isin(traffic.codes, view.codes)
        pulls = _pulls(traffic, further, weights)[view.codes]
        if view.column is None:
            moved += pulls
        else:
            moved[:, view.column] += pulls[:, 1] - pulls[:, 0]
    return moved


def _centred(logits: RowsByLabels) -> RowsByLabels:
    return logits - logits.mean(axis=1, keepdims=True)


def _means_by_label(view: View, changes: RowsByLabels) -> Array:
    """Return the mean change of each label's rows. A label without rows gets that of all."""
    sums = np.zeros((len(view.names), changes.shape[1]))
    np.add.at(sums, view.codes, changes)
    sizes = np.bincount(view.codes, minlength=len(view.names))[:, None]
    return np.where(sizes > 0, sums / np.maximum(sizes, 1), changes.mean(axis=0))


def _pulls(traffic: View, further: RowsByLabels, weights: Array) -> Array:
    """Return, for the rows of each label, by how much more each other label gains on it in production."""
    sums = np.zeros((len(traffic.names), further.shape[1]))
    np.add.at(sums, traffic.codes, further * weights[:, None])
    sizes = np.bincount(traffic.codes, weights, len(traffic.names))[:, None]
    of_other_rows = (sums.sum(axis=0) - sums) / np.maximum(sizes.sum() - sizes, 1)
    moves = (sums + _WORTH_OF_OTHER_ROWS * of_other_rows) / (sizes + _WORTH_OF_OTHER_ROWS)
    classes = further.shape[1]
    pulls = np.zeros_like(moves)
    pulls[:classes] = np.maximum(moves[:classes] - np.diag(moves[:classes])[:, None], 0)
    return pulls
