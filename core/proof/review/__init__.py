"""What a labelled random sample of the rows that change says about a whole log.

Every other row is right for both models or wrong for both, so all their difference lies in those rows.
"""

from .estimates import population_range
from .label_losses import KNOWN_LABELS, REVIEWED_ROWS
from .log_changes import LabelledChange, LogChanges, loss_if_rare
from .sample import FIRST_LABELS, ReviewedSample
from .sign_test import MOST_LABELS, least_mended, luck_of_review

__all__ = [
    "FIRST_LABELS",
    "KNOWN_LABELS",
    "MOST_LABELS",
    "REVIEWED_ROWS",
    "LabelledChange",
    "LogChanges",
    "ReviewedSample",
    "least_mended",
    "loss_if_rare",
    "luck_of_review",
    "population_range",
]
