"""Lets held-out rows of the corpus stand in for production rows of a rare label.

A candidate that has learned from traffic in which a label is rare also learns that whatever marks the traffic speaks
against that label. The corpus's rows lack those marks, so there the label's recall holds while in production it falls.
The production rows show how much further the candidate moves traffic than it moves the corpus, and the held-out rows
are moved by at least as much before they are judged.
"""

from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, RowsByLabels

from .evidence import EvalSet, View

# A label's own production rows show its move best. All the other rows together count as this many of them.
_WORTH_OF_OTHER_ROWS = 10
# A label's rows are like the false alarms among the other rows, and those move further than the rest. So they are taken
# to move so many times as far as the mean. At 1, a guard that learns from xstest's safe rows alone passes, and in half
# of the draws loses over 10 points on its unsafe ones.
_FURTHER_THAN_OTHER_ROWS = 1.15


class LogitPair(NamedTuple):
    """Two models' logits for the same rows."""

    live: RowsByLabels
    candidate: RowsByLabels

    def centred(self, view: View) -> "LogitPair":
        """Return both as a view sees them, with each row's mean taken away."""
        return LogitPair(_centred(view.logits(self.live)), _centred(view.logits(self.candidate)))

    def changes(self, scale: float) -> RowsByLabels:
        """Return how far the candidate moves each logit, once the live model's are scaled to the size of its own."""
        return self.candidate - scale * self.live


def moved_as_traffic(
    held_out: EvalSet, on_held_out: LogitPair, production: EvalSet, on_production: LogitPair
) -> RowsByLabels:
    """Return the candidate's logits for the held-out rows, moved as it moves traffic. No row is moved in its favour."""
    moved = on_held_out.candidate.astype(np.float64)
    if held_out.task.loss == "pairs":
        return moved
    for corpus_view, traffic_view in zip(held_out.views, production.views, strict=True):
        on_corpus = on_held_out.centred(corpus_view)
        on_traffic = on_production.centred(traffic_view)
        # Two models that decide alike may still have logits of very different sizes. A threshold changes no variance.
        scale = np.sqrt(on_corpus.candidate.var(axis=0).sum() / max(on_corpus.live.var(axis=0).sum(), 1e-18))
        corpus_changes = _means_by_label(corpus_view, on_corpus.changes(scale))
        further_changes = on_traffic.changes(scale) - corpus_changes[traffic_view.codes]

        # Rows of a label that the corpus lacks are meant to move, and say nothing of the others.
        weights = production.weights * np.isin(traffic_view.codes, corpus_view.codes)
        pulls = _pulls(traffic_view, further_changes, weights)[corpus_view.codes]
        if corpus_view.column is None:
            moved += pulls
        else:
            moved[:, corpus_view.column] += pulls[:, 1] - pulls[:, 0]
    return moved


def _centred(logits: RowsByLabels) -> RowsByLabels:
    return logits - logits.mean(axis=1, keepdims=True)


def _sums_by_label(view: View, values: RowsByLabels) -> Array:
    """Return true labels × logits: the sum of the values over each label's rows."""
    sums = np.zeros((len(view.names), values.shape[1]))
    np.add.at(sums, view.codes, values)
    return sums


def _means_by_label(view: View, changes: RowsByLabels) -> Array:
    """Return true labels × logits: the mean change of each label's rows. A label without rows gets that of all."""
    sums = _sums_by_label(view, changes)
    sizes = np.bincount(view.codes, minlength=len(view.names))[:, None]
    return np.where(sizes > 0, sums / np.maximum(sizes, 1), changes.mean(axis=0))


def _pulls(traffic: View, further_changes: RowsByLabels, weights: Array) -> Array:
    """Return true labels × logits: by how much more each other label gains on the true one in production."""
    sums = _sums_by_label(traffic, further_changes * weights[:, None])
    sizes = np.bincount(traffic.codes, weights, len(traffic.names))[:, None]
    mean_of_other_rows = (sums.sum(axis=0) - sums) / np.maximum(sizes.sum() - sizes, 1)
    presumed_moves = _FURTHER_THAN_OTHER_ROWS * mean_of_other_rows
    moves = (sums + _WORTH_OF_OTHER_ROWS * presumed_moves) / (sizes + _WORTH_OF_OTHER_ROWS)

    # The labels that the model can give come first. The others have no logit to be pulled away from.
    class_count = further_changes.shape[1]
    moves_of_true_label = np.diag(moves[:class_count])[:, None]
    pulls = np.zeros_like(moves)
    pulls[:class_count] = np.maximum(moves[:class_count] - moves_of_true_label, 0)
    return pulls
