"""What a set of rows would count at each of many thresholds for one label.

A row's margin is the label's logit less the best other logit. The row gets the label where that is over the cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from despur.core.arrays import Array, Labels, RowMask, RowsByLabels

from .evidence import View
from .metrics.registry import LOWER, METRICS
from .tallies import Tally

SWEPT_METRICS = ("accuracy", "macro_f1", "recall", "precision", "false_alarms")
"""The metrics that `Sweep.metric` gives. For any other goal, thresholds are chosen by accuracy."""
# About how many cuts are tried for one label.
_MOST_CUTS = 150
# Among many labels, cuts stand only among the nearest rows of the others: so many for each row at stake.
_RIVALS_A_ROW = 3


def cuts_among(sets: Sequence[tuple[RowsByLabels, Labels]], label: int) -> Array:
    """Return the cuts worth trying on some logits with their true labels: 0, and others halfway between two rows.

    Half of them stand among the label's own rows, which may be few, and half among the rows nearest to those.
    """
    margins = np.concatenate([_margins(logits, label)[0] for logits, _ in sets])
    has_label = np.concatenate([codes == label for _, codes in sets])
    rival_margins = np.sort(margins[~has_label])
    first_logits, _ = sets[0]
    if first_logits.shape[1] > 2:
        false_alarms = int((rival_margins > 0).sum())
        rows_at_stake = max(int(has_label.sum()), false_alarms, 1)
        rival_margins = rival_margins[-_RIVALS_A_ROW * rows_at_stake :]

    shares = np.linspace(0, 1, _MOST_CUTS // 2)
    sides = [side for side in (margins[has_label], rival_margins) if len(side)]
    quantiles = [np.quantile(side, shares, method="nearest") for side in sides]
    values = np.append(margins, 0)
    below_label_rows = cuts_between_rows(values, quantiles[0], side="left")
    above_rivals = cuts_between_rows(values, quantiles[-1])
    return np.unique(np.concatenate([below_label_rows, above_rivals, [0]]))


def cuts_between_rows(margins: Array, cuts: Array, side: Literal["left", "right"] = "right") -> Array:
    """Move each cut to halfway between the margins around it, so that rounding decides no row.

    A cut that stands on a margin goes above it or, with the side "left", below it.
    """
    values = np.unique(margins)
    midpoints = np.concatenate([values[:1] - 1, (values[1:] + values[:-1]) / 2, values[-1:] + 1])
    return midpoints[np.searchsorted(values, cuts, side=side)]


@dataclass(frozen=True)
class Sweep:
    """Weighted counts of rows, as cuts × labels."""

    right: Array
    """Rows that have the label and are given it."""
    predicted: Array
    """Rows that are given the label."""
    tally: Tally
    """What is mended and broken. Its `rows` are by label alone, since no cut changes them."""

    @classmethod
    def of(
        cls, view: View, logits: RowsByLabels, was_right: RowMask, weights: Array, label: int, cuts: Array, blur: float
    ) -> Self:
        """Count under each cut for one label. With `blur`, a row near a cut counts partly on both sides."""
        margins, runners_up = _margins(logits, label)
        gets_label = _share_over_cuts(margins, cuts, blur)
        label_count = len(view.names)

        def weights_under(answers: Labels | int) -> Array:
            """Return rows × 3: what a row adds to the predicted, the right and the still right, given that answer."""
            right_weights = weights * (view.codes == answers)
            return np.column_stack([weights, right_weights, right_weights * was_right])

        # Every row starts with its runner-up, and its share that is over a cut then moves to the label.
        by_runner_up = _by_label(runners_up, weights_under(runners_up), label_count)
        counts = (by_runner_up.sum(axis=1)[:, None] - by_runner_up @ gets_label).reshape(label_count, -1, len(cuts))
        counts[label] += weights_under(label).T @ gets_label
        predicted, right, still_right = counts.transpose(1, 2, 0)
        right_before = np.bincount(view.codes, weights * was_right, label_count)
        tally = Tally(
            rows=np.bincount(view.codes, weights, label_count),
            mended=(right - still_right).clip(0),
            broken=(right_before - still_right).clip(0),
        )
        return cls(right, predicted, tally)

    @property
    def false_alarms(self) -> Array:
        """Rows that are given the label and do not have it."""
        return self.predicted - self.right

    @property
    def misses(self) -> Array:
        """Rows that have the label and are not given it."""
        return self.tally.rows - self.right

    def metric(self, name: str, label: int) -> tuple[Array, Array]:
        """Return a metric at each cut, and how many rows it rests on. A share of no rows is given its worst value."""
        label_sizes = self.tally.rows
        if name == "macro_f1":
            totals = label_sizes + self.predicted
            f1_by_label = 2 * self.right / np.maximum(totals, 1e-9)
            labels_present = (totals > 1e-6).sum(axis=1)
            return f1_by_label.sum(axis=1) / np.maximum(labels_present, 1), label_sizes.sum()
        numerator, denominator = {
            "accuracy": (self.right.sum(axis=1), label_sizes.sum()),
            "recall": (self.right[:, label], label_sizes[label]),
            "precision": (self.right[:, label], self.predicted[:, label]),
            "false_alarms": (self.false_alarms[:, label], label_sizes.sum() - label_sizes[label]),
        }[name]
        worst = 1.0 if METRICS[name].better == LOWER else 0.0
        return np.where(denominator > 1e-9, numerator / np.maximum(denominator, 1e-9), worst), denominator


@dataclass(frozen=True)
class ViewedRows:
    """One view of one set of rows, ready to be swept."""

    view: View
    logits: RowsByLabels
    was_right: RowMask
    weights: Array
    """They are 0 for the production rows that the search may not see."""

    @property
    def has_near_copies(self) -> bool:
        """Whether some of the rows that count are near-copies, and so count as less than one."""
        return bool(((self.weights > 0) & (self.weights < 1)).any())

    def unweighted(self) -> Self:
        """Return the same rows, with each near-copy counting in full."""
        return replace(self, weights=(self.weights > 0).astype(np.float64))

    def shifted(self, shifts: Array) -> Self:
        """Return the same rows, with a shift added to each label's logit."""
        return replace(self, logits=self.logits + shifts)

    def seen(self) -> tuple[RowsByLabels, Array]:
        """Return the logits and the true labels of the rows that count."""
        is_seen = self.weights > 0
        return self.logits[is_seen], self.view.codes[is_seen]

    def swept(self, label: int, cuts: Array, blur: float = 0.0) -> Sweep:
        """Count the rows under each cut for one label."""
        return Sweep.of(self.view, self.logits, self.was_right, self.weights, label, cuts, blur)


def _margins(logits: RowsByLabels, label: int) -> tuple[Array, Labels]:
    """Return each row's margin for the label, and the label that it gets otherwise."""
    others = logits.copy()
    others[:, label] = -np.inf
    return logits[:, label] - others.max(axis=1), others.argmax(axis=1)


def _by_label(labels: Labels, values: Array, label_count: int) -> Any:
    """Return a sparse matrix with a column for each row, which has the row's values in the place of its label.

    `values` is rows × kinds, so the matrix has a line for each kind of each label.
    """
    from scipy import sparse

    row_count, kinds = values.shape
    lines = labels[:, None] * kinds + np.arange(kinds)
    column_starts = np.arange(row_count + 1) * kinds
    return sparse.csc_array((values.ravel(), lines.ravel(), column_starts), (label_count * kinds, row_count))


def _share_over_cuts(margins: Array, cuts: Array, blur: float) -> Array:
    """Return rows × cuts: 1 where the margin is over the cut and else 0, or with `blur` a smooth step between them."""
    width = blur * margins.std()
    if not width:
        return (margins[:, None] > cuts).astype(np.float64)
    return 0.5 + 0.5 * np.tanh((margins[:, None] - cuts) / width)
