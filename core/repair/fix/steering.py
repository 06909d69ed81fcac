"""Sets a candidate's threshold by what the last review showed, so that it does not lose a label in the same way.

The log has no labels, but it shows how many rows a threshold would move to a label and away from it. The review shows
how often a move of each kind is right.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from despur.core.arrays import Array, RowsByLabels
from despur.core.corpus.rows import Rows
from despur.core.models.heads import Head
from despur.core.proof.review import ReviewedSample, loss_if_rare

from .remedies import RepairedModel

# The next review measures the loss on a few dozen rows, so the aim is well within the tolerance.
_SHARE_OF_THE_TOLERANCE = 0.4
# That of a rare label is told by the count of its rows, which is much surer.
_SHARE_IF_RARE = 0.85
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
    _logits: dict[str, RowsByLabels] = field(default_factory=dict)
    """Each remedy's for those rows, by its weights."""

    def steered(self, remedy: RepairedModel) -> RepairedModel:
        """Return the remedy with the least move of its threshold under which neither side is expected to lose."""
        head = replace(remedy.model.head, shifts=remedy.shifts)
        if self.label not in head.classes:
            return remedy
        cuts, losses = self._losses(remedy, head)
        aims = np.full(2, _SHARE_OF_THE_TOLERANCE)
        if self.review.rare_label:
            aims[self._rare_side] = _SHARE_IF_RARE
        excess = (losses - aims * self.tolerance).clip(0).sum(axis=1)
        cut = float(cuts[np.lexsort((np.abs(cuts), excess))[0]])
        moves = head.with_threshold(head.classes.index(self.label), cut).shifts
        shifts = tuple(np.add(remedy.shifts or 0.0, moves).tolist()) if moves else remedy.shifts
        return replace(remedy, shifts=shifts, is_steered=True)

    def allows(self, remedy: RepairedModel, head: Head) -> bool:
        """Return whether both sides are expected to keep the tolerance under the thresholds of a head."""
        return self.label not in head.classes or bool(self._losses(remedy, head)[1][0].max() <= self.tolerance)

    @property
    def _rare_side(self) -> int:
        return int(self.review.rare_label != self.label)

    def _losses(self, remedy: RepairedModel, head: Head) -> tuple[Array, Array]:
        """Return some cuts of the label's margin, of which the first is 0, and the loss of each side at each."""
        if remedy.weights not in self._logits:
            self._logits[remedy.weights] = remedy.model.logits(self.rows)
        logits, column = head.shifted(self._logits[remedy.weights]), head.classes.index(self.label)
        margins = head.margins(logits, column)
        rivals = np.delete(head.classes, column)[np.delete(logits, column, axis=1).argmax(axis=1)]

        # The changed rows may be few among all, and most of the cuts that matter lie between them.
        is_changed = (margins > 0) != (self.live_answers == self.label)
        changed = margins[is_changed]
        shares = np.linspace(0, 1, _CUTS)
        cuts = np.concatenate([[0.0], np.quantile(margins, shares), np.quantile(np.append(changed, 0), shares)])

        by_kind = self._losses_by_kind()
        if_given = by_kind[self._kinds(self.live_answers, np.full(len(margins), self.label))]
        if_not = by_kind[self._kinds(self.live_answers, rivals)]
        # Broken rows gather near the threshold: the nearest is taken to be twice as risky as most, the furthest safe.
        ranks = np.searchsorted(np.sort(np.abs(changed)), np.abs(margins)) / max(len(changed), 1)
        risks = 2 * np.where(is_changed, 1 - ranks, 1)[:, None]
        if_given, if_not = (np.where(by_row > 0, by_row * risks, by_row) for by_row in (if_given, if_not))
        losses = np.array([np.where((margins > cut)[:, None], if_given, if_not).mean(axis=0) for cut in cuts])
        if rare := self.review.rare_label:
            rows_after = np.array([np.sum((margins > cut) == (rare == self.label)) for cut in cuts])
            losses[:, self._rare_side] = loss_if_rare(int(np.sum(self.live_answers == rare)), rows_after)
            # The other label loses only the rows that are given the rare one, which are few beside all of its own.
            losses[:, 1 - self._rare_side] = 0
        return cuts, losses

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
