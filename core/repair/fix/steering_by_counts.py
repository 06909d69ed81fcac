"""Steers a label that is common or new, by how often the last review found each kind of change to be right.

Recall is kept for two *sides*: side 0 is the steered label, and side 1 is all other labels together.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from despur.core.arrays import Array, RowMask
from despur.core.models.heads import Head
from despur.core.proof.review.sample import ReviewedSample
from despur.core.proof.sweeps import cuts_between_rows
from despur.core.proof.tallies import AIM

from .remedies import RepairedModel
from .steering import Steering

# This many quantiles of the margins are tried as cuts: of all rows, and again of those that change.
_QUANTILES = 100
# Each kind of change starts with one mended row and one broken, since the review may have none of it.
_PRIOR_ROWS = 2


class _Change(IntEnum):
    """How a row's prediction changes, as seen from the steered label."""

    TO_THE_LABEL = 0
    FROM_THE_LABEL = 1
    BETWEEN_OTHERS = 2
    NONE = 3


@dataclass(frozen=True, eq=False)
class SteeringByCounts(Steering):
    """Moves a label's threshold as little as it takes for neither side to lose."""

    review: ReviewedSample

    def allows(self, remedy: RepairedModel, head: Head) -> bool:
        """Return whether, under a head's thresholds, both sides should keep the tolerance."""
        if self.label not in head.classes:
            return True
        _, losses = self._expected_losses(remedy, head)
        losses_without_a_move = losses[0]
        return bool(losses_without_a_move.max() <= self.tolerance)

    def _best_cut(self, remedy: RepairedModel) -> float:
        """Return the least move of the threshold under which neither side is expected to lose."""
        cuts, losses = self._expected_losses(remedy, remedy.starting_head)
        excess_losses = (losses - AIM * self.tolerance).clip(0).sum(axis=1)
        # The least excess wins, and among equals the smallest move.
        return float(cuts[np.lexsort((np.abs(cuts), excess_losses))[0]])

    def _expected_losses(self, remedy: RepairedModel, head: Head) -> tuple[Array, Array]:
        """Return some cuts, of which the first is 0, and cuts × sides: the recall that is expected to be lost."""
        logits = self.log.answers_of(remedy, head).logits
        column = head.classes.index(self.label)
        margins = head.margins(logits, column)
        best_other_labels = np.delete(head.classes, column)[np.delete(logits, column, axis=1).argmax(axis=1)]
        is_changed = (margins > 0) != (self.log.live.labels == self.label)
        cuts = _cuts_to_try(margins, is_changed)

        risks = _relative_risks(margins, is_changed)
        losses_with_label = self._row_losses(np.full(len(margins), self.label), risks)
        losses_without_label = self._row_losses(best_other_labels, risks)
        losses = np.empty((len(cuts), 2))
        for number, cut in enumerate(cuts):
            gets_label = margins > cut
            losses[number] = np.where(gets_label[:, None], losses_with_label, losses_without_label).mean(axis=0)
        return cuts, losses

    def _row_losses(self, answers: Array, risks: Array) -> Array:
        """Return rows × sides: what each row adds to the mean loss if it gets that answer. Risk scales no gain."""
        losses = self._losses_by_change()[self._changes(self.log.live.labels, answers)]
        return np.where(losses > 0, losses * risks[:, None], losses)

    def _changes(self, before: Array, after: Array) -> Array:
        """Return the kind of each row's change, from the names of its predicted labels."""
        return np.select(
            [before == after, after == self.label, before == self.label],
            [_Change.NONE, _Change.TO_THE_LABEL, _Change.FROM_THE_LABEL],
            default=_Change.BETWEEN_OTHERS,
        )

    def _losses_by_change(self) -> Array:
        """Return kinds of change × sides: the recall that the side would lose if every row changed in that way."""
        before = np.array([row.before for row in self.review.rows], str)
        after = np.array([row.after for row in self.review.rows], str)
        labels = np.array([row.label for row in self.review.rows], str)
        # 1 for a broken row, and -1 for a mended one.
        lost = (before == labels).astype(float) - (after == labels)
        lost_by_side = np.column_stack([lost * (labels == self.label), lost * (labels != self.label)])

        # These start with the prior rows, which cancel out where both are of one side.
        lost_by_change = np.zeros((len(_Change), 2))
        lost_by_change[_Change.TO_THE_LABEL] = (-1, 1)
        lost_by_change[_Change.FROM_THE_LABEL] = (1, -1)
        changes = self._changes(before, after)
        np.add.at(lost_by_change, changes, lost_by_side)
        rows_by_change = np.bincount(changes, minlength=len(_Change)) + _PRIOR_ROWS

        label_share = self.review.share_with(self.label)
        side_shares = np.maximum([label_share, 1 - label_share], 1 / self.review.changes.rows)
        return lost_by_change / rows_by_change[:, None] / side_shares


def _cuts_to_try(margins: Array, is_changed: RowMask) -> Array:
    """Return 0, quantiles of all the margins, and quantiles of those of the changed rows.

    The changed rows may be few among all, and most of the cuts that matter lie between them.
    """
    levels = np.linspace(0, 1, _QUANTILES)
    of_all_rows = np.quantile(margins, levels)
    of_changed_rows = np.quantile(np.append(margins[is_changed], 0), levels)
    return np.append(0.0, cuts_between_rows(margins, np.concatenate([of_all_rows, of_changed_rows])))


def _relative_risks(margins: Array, is_changed: RowMask) -> Array:
    """Return how likely a change is to break each row, from 0 to 2, where 1 is the mean of the changed rows.

    Broken rows gather near the threshold. So the nearest changed row counts 2, as does any row that has not changed
    yet, and the furthest is taken to be safe.
    """
    distances = np.abs(margins)
    changed_distances = np.sort(distances[is_changed])
    ranks = np.searchsorted(changed_distances, distances) / max(len(changed_distances), 1)
    return 2 * np.where(is_changed, 1 - ranks, 1)
