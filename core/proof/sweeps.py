"""What a set of rows would count at each of many thresholds for one label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, Labels, RowMask, RowsByLabels

from .evidence import View
from .tallies import Tally

_MOST_CUTS = 150


def _margins(logits: RowsByLabels, label: int) -> tuple[Array, Labels]:
    """Return how far each row is from being given the label, and the label that it gets otherwise."""
    others = logits.copy()
    others[:, label] = -np.inf
    return logits[:, label] - others.max(axis=1), others.argmax(axis=1)


def cuts_among(sets: Sequence[tuple[RowsByLabels, Labels]], label: int) -> Array:
    """Return the cuts worth trying: 0, and others halfway between rows whose label is at stake.

    Half of them stand among the label's own rows, which may be few, and half among the rows nearest to those.
    """
    margins = np.concatenate([_margins(logits, label)[0] for logits, _ in sets])
    has_label = np.concatenate([codes == label for _, codes in sets])
    rivals = np.sort(margins[~has_label])
    if sets[0][0].shape[1] > 2:
        rivals = rivals[-3 * max(int(has_label.sum()), int((rivals > 0).sum()), 1) :]
    values = np.unique(np.append(margins, 0))
    between = np.concatenate([values[:1] - 1, (values[1:] + values[:-1]) / 2, values[-1:] + 1])
    shares = np.linspace(0, 1, _MOST_CUTS // 2)
    marks = [np.quantile(side, shares, method="nearest") for side in (margins[has_label], rivals) if len(side)]
    below_own, above_rivals = np.searchsorted(values, marks[0]), np.searchsorted(values, marks[-1]) + 1
    return np.unique(np.concatenate([between[below_own], between[above_rivals], [0]]))


@dataclass(frozen=True)
class Sweep:
    """Weighted counts, as cuts × labels."""

    right: Array
    """Rows that have the label and are given it."""
    said: Array
    """Rows that are given it."""
    tally: Tally

    @classmethod
    def of(
        cls, view: View, logits: RowsByLabels, was_right: RowMask, weights: Array, label: int, cuts: Array, blur: float
    ) -> Self:
        """Count under each cut for one label. With `blur`, a row near a cut counts partly on both sides."""
        from scipy import sparse

        margins, otherwise = _margins(logits, label)
        distances = margins - cuts[:, None]
        width = blur * margins.std()
        is_given = 0.5 + 0.5 * np.tanh(distances / width) if width else (distances > 0).astype(np.float64)
        size, places = len(view.names), np.arange(len(margins))

        def counted(if_given: Array, if_not: Array) -> Array:
            """Sum the first weights over the rows that get the label, and the second by the other rows' answers."""
            by_answer = sparse.csr_array((if_not, (otherwise, places)), (size, len(margins)))
            counts = by_answer.sum(axis=1) - (by_answer @ is_given.T).T
            counts[:, label] += is_given @ if_given
            return np.asarray(counts)

        has_label, has_answer = weights * (view.codes == label), weights * (view.codes == otherwise)
        right = counted(has_label, has_answer)
        still_right = counted(has_label * was_right, has_answer * was_right)
        broken = np.bincount(view.codes, weights * was_right, size) - still_right
        tally = Tally(np.bincount(view.codes, weights, size), (right - still_right).clip(0), broken.clip(0))
        return cls(right, counted(weights, weights), tally)

    def errors(self) -> tuple[Array, Array]:
        """Return each label's false alarms, and its misses."""
        return self.said - self.right, self.tally.rows - self.right

    def metric(self, name: str, label: int) -> tuple[Array, Array]:
        """Return a metric at each cut, and the rows that it rests on."""
        rows, (alarms, _) = self.tally.rows, self.errors()
        if name == "macro_f1":
            totals = rows + self.said
            scores = 2 * self.right / np.maximum(totals, 1e-9)
            return scores.sum(axis=1) / np.maximum((totals > 1e-6).sum(axis=1), 1), rows.sum()
        counts, size = {
            "accuracy": (self.right.sum(axis=1), rows.sum()),
            "recall": (self.right[:, label], rows[label]),
            "precision": (self.right[:, label], self.said[:, label]),
            "false_alarms": (alarms[:, label], rows.sum() - rows[label]),
        }[name]
        return counts / np.maximum(size, 1e-9), size
