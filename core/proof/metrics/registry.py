"""Every metric by name, with its direction and its meaning."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from despur.core.arrays import RowMask

# Which way a metric is better. A change that is multiplied by one of these is positive where it is a gain.
HIGHER = 1
LOWER = -1
NEITHER = 0


class RestsOn(Enum):
    """The rows that a metric is a share of. They say whether it has enough evidence, and which label it guards."""

    ALL_ROWS = auto()
    POSITIVES = auto()
    """The rows that have the label."""
    NEGATIVES = auto()
    """The rows that lack the label."""
    FLAGGED = auto()
    """The rows that the model gives the label."""

    def among(self, has_label: RowMask, is_flagged: RowMask | None) -> RowMask:
        """Return which rows these are. While a model's answers are unknown, any row may be among those it flags."""
        every_row = np.ones_like(has_label)
        return {
            RestsOn.ALL_ROWS: every_row,
            RestsOn.POSITIVES: has_label,
            RestsOn.NEGATIVES: ~has_label,
            RestsOn.FLAGGED: every_row if is_flagged is None else is_flagged,
        }[self]


@dataclass(frozen=True)
class MetricEntry:
    """How a metric is named, and which way is better."""

    title: str
    """The heading of its column in a table."""
    better: int
    """HIGHER, LOWER or NEITHER."""
    meaning: str
    """Its name in a sentence, where {label} stands for the positive label."""
    rests_on: RestsOn = RestsOn.ALL_ROWS
    needs_live_answers: bool = False
    """Whether it holds one rate equal to the live model's, and so means nothing without that model."""
    heading: str = ""
    """Its name in a wide table, if that is shorter than `meaning`."""
    legend: str = ""
    """What a caption says of its column, where the title is not plain. {reference} is the model compared with."""

    @property
    def is_of_a_label(self) -> bool:
        """Whether it is about one label: the positive one, or the one that a bound names."""
        return self.rests_on != RestsOn.ALL_ROWS

    @property
    def is_a_rate(self) -> bool:
        """Whether it is a share of rows that their true labels pick out, and so of the same rows for every model."""
        return self.rests_on in (RestsOn.POSITIVES, RestsOn.NEGATIVES)


MODEL_METRICS = {
    "accuracy": MetricEntry("Accuracy", HIGHER, "accuracy"),
    "macro_f1": MetricEntry("Macro-F1", HIGHER, "macro-F1"),
    "auc": MetricEntry("AUC", HIGHER, "AUC"),
    "recall": MetricEntry("Recall", HIGHER, "recall of {label}", RestsOn.POSITIVES),
    "precision": MetricEntry("Precision", HIGHER, "precision for {label}", RestsOn.FLAGGED),
    "false_alarms": MetricEntry(
        "Alarms", LOWER, "the rate of false alarms for {label}", RestsOn.NEGATIVES, heading="false alarms for {label}"
    ),
    "false_alarms_at_equal_recall": MetricEntry(
        "At = recall",
        LOWER,
        "the rate of false alarms at equal recall",
        RestsOn.NEGATIVES,
        needs_live_answers=True,
        heading="false alarms at equal recall",
        legend="the false alarms if the threshold is moved to give the recall of {reference}",
    ),
    "recall_at_equal_false_alarms": MetricEntry(
        "At = alarms", HIGHER, "recall at equal false alarms", RestsOn.POSITIVES, needs_live_answers=True
    ),
}
"""The metrics of a model on any labelled rows, which `ScoredAnswers.figures` computes. A goal or a bound names one."""

OF_A_LABEL = tuple(name for name, entry in MODEL_METRICS.items() if entry.is_of_a_label)
"""Those of them that are about one label."""

METRICS = {
    **MODEL_METRICS,
    "f1": MetricEntry("F1", HIGHER, "F1 for {label}"),
    "accuracy_with_terms": MetricEntry("With terms", HIGHER, "accuracy on rows with a spurious term"),
    "accuracy_without_terms": MetricEntry("No terms", HIGHER, "accuracy on rows without a spurious term"),
    "worst_group": MetricEntry("Worst group", HIGHER, "the worst group's accuracy"),
    "reliance": MetricEntry("Reliance", LOWER, "reliance"),
    "insertion_flips": MetricEntry("Inserted", LOWER, "the share of predictions that the term changes"),
    "neutral_flips": MetricEntry("Neutral", NEITHER, "the share of predictions that a neutral word changes"),
    "removal_flips": MetricEntry("Removed", LOWER, "the share of the terms' rows that change without them"),
    "relevance_share": MetricEntry("Relevance", LOWER, "the terms' share of the relevance in their rows"),
    "rows_kept": MetricEntry("Kept", NEITHER, "the share of training rows kept"),
    "data_changed": MetricEntry("Changed", NEITHER, "the share of training tokens changed"),
    "balance_shift": MetricEntry("Shift", NEITHER, "the shift in label balance"),
    "validation_reliance": MetricEntry("Val. rel.", LOWER, "reliance on validation rows"),
    "validation_macro_f1": MetricEntry("Val. F1", HIGHER, "macro-F1 on validation rows with terms inserted"),
    "rows": MetricEntry("Rows", NEITHER, "rows"),
    "false_positive_gap": MetricEntry("FP gap", NEITHER, "the gap in false alarms for {label}"),
    "false_negative_gap": MetricEntry("FN gap", NEITHER, "the gap in missed rows of {label}"),
    "subgroup_auc": MetricEntry("Sub. AUC", HIGHER, "AUC among the term's rows"),
    "bpsn_auc": MetricEntry("BPSN", HIGHER, "AUC of other {label} rows against the term's other rows"),
    "bnsp_auc": MetricEntry("BNSP", HIGHER, "AUC of the term's {label} rows against other rows"),
}
"""Every metric. The further ones are columns of a table of labels, of terms or of a trial's remedies."""


def meaning_of(metric: str, label: str | None) -> str:
    """Return the name of a metric in a sentence, with the label that it is about."""
    return METRICS[metric].meaning.format(label=f"'{label}'")


def heading_of(metric: str, label: str | None) -> str:
    """Return the name of a metric for a line or a column of a wide table, with the label that it is about."""
    entry = METRICS[metric]
    return (entry.heading or entry.meaning).format(label=f"'{label}'")


def headline_metrics() -> list[str]:
    """Return the metrics that a model has by itself, as a verdict lists them: the rates of one label come first."""
    names = [name for name, entry in MODEL_METRICS.items() if not entry.needs_live_answers]
    return sorted(names, key=lambda name: name not in OF_A_LABEL)
