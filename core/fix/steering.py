"""Sets a candidate's threshold by what the last review showed, so that it does not lose a label in the same way.

The log has no labels, but it shows how many rows a threshold would move to a label and away from it. The review shows
how often a move of each kind is right.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..corpus.rows import Rows
from ..proof.review import ReviewedSample
from .remedies import Remedy

# The next review measures the loss on a few dozen rows, so the aim is well within the tolerance.
_SHARE_OF_THE_TOLERANCE = 0.25
_CUTS = 100
_ARRIVES, _LEAVES, _OTHER_CHANGE, _STAYS = range(4)


@dataclass(frozen=True, eq=False)
class Steering:
    """Moves the threshold of one label. The two sides whose recall is kept are that label, and all others together."""

    label: str
    review: ReviewedSample
    rows: Rows
    """A random sample of the log."""
    live_answers: Array
    """By name, for those rows."""
    tolerance: float

    def steered(self, remedy: Remedy) -> Remedy:
        """Return the remedy with the least move of its threshold under which neither side is expected to lose."""
        head = replace(remedy.model.head, shifts=remedy.shifts)
        if self.label not in head.classes:
            return remedy
        column = head.classes.index(self.label)
        logits = head.shifted(remedy.model.logits(self.rows))
        margins = head.margins(logits, column)
        rivals = np.delete(head.classes, column)[np.delete(logits, column, axis=1).argmax(axis=1)]

        # The changed rows may be few among all, and most of the cuts that matter lie between them.
        is_changed = (margins > 0) != (self.live_answers == self.label)
        places = [
            np.quantile(among, np.linspace(0, 1, _CUTS)) for among in (margins, np.append(margins[is_changed], 0))
        ]
        cuts = np.concatenate([[0.0], *places])
        by_kind = self._losses_by_kind()
        if_given = by_kind[self._kinds(self.live_answers, np.full(len(margins), self.label))]
        if_not = by_kind[self._kinds(self.live_answers, rivals)]
        losses = np.array([np.where((margins > cut)[:, None], if_given, if_not).mean(axis=0) for cut in cuts])
        excess = (losses - _SHARE_OF_THE_TOLERANCE * self.tolerance).clip(0).sum(axis=1)
        cut = cuts[np.lexsort((np.abs(cuts), excess))[0]]
        if not cut:
            return remedy
        shifts = np.add(remedy.shifts or 0.0, head.with_threshold(column, float(cut)).shifts)
        return replace(remedy, shifts=tuple(shifts.tolist()))

    def _kinds(self, before: Array, after: Array) -> Array:
        """Return the kind of each row's change."""
        conditions = [before == after, after == self.label, before == self.label]
        return np.select(conditions, [_STAYS, _ARRIVES, _LEAVES], _OTHER_CHANGE)

    def _losses_by_kind(self) -> Array:
        """Return, for each kind and side, the recall that the side would lose if every row changed in that way."""
        before, after, labels = (
            np.array([getattr(row, name) for row in self.review.rows], str) for name in ("before", "after", "label")
        )
        is_lost = 1.0 * (before == labels) - (after == labels)
        by_side = np.column_stack([is_lost * (labels == self.label), is_lost * (labels != self.label)])
        # Each kind starts with one mended row and one broken, since the review may have none of it.
        sums = np.array([[-1.0, 1.0], [1.0, -1.0], [0.0, 0.0], [0.0, 0.0]])
        kinds = self._kinds(before, after)
        np.add.at(sums, kinds, by_side)
        counts = np.bincount(kinds, minlength=len(sums)) + 2
        share = self.review.share_with(self.label)
        return sums / counts[:, None] / np.maximum([share, 1 - share], 1 / self.review.changes.rows)
