"""Floors and ceilings on a model's metrics, such as recall>=0.6."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from despur.core.corpus.labels import label_number
from despur.core.errors import InputError, require_choice

from .metrics.registry import MODEL_METRICS, OF_A_LABEL

LEAST_ROWS = 20
"""A rate that rests on fewer rows keeps no bound."""

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_BOUND_PATTERN = re.compile(
    r"\s*(?P<metric>[a-z][\w -]*?)\s*"
    r"(?::\s*(?P<label>.+?)\s*)?"
    r"(?P<sign>>=|<=|>|<)\s*"
    r"(?P<number>\d+(?:[.,]\d*)?|\.\d+)\s*"
    r"(?P<percent>%?)\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Requirement:
    """A bound on one metric. `recall:fraud>=0.6` names its label."""

    metric: str
    sign: str
    bound: float
    label: str = ""
    """The label that the metric is of. If it is empty, that is the positive label."""

    @property
    def needs_live_answers(self) -> bool:
        """Whether its metric holds one rate equal to the live model's, and so means nothing without that."""
        return MODEL_METRICS[self.metric].needs_live_answers

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a bound as a user types it, such as `recall>=0.6` or `false alarms ≤ 10%`."""
        match = _BOUND_PATTERN.fullmatch(text.replace("≥", ">=").replace("≤", "<="))
        if not match:
            raise InputError(
                f"'{text}' is not a floor or a ceiling. Write one as 'recall>=0.6' or 'false_alarms<=10%', "
                "in quotes, or the shell takes the sign for itself."
            )
        bound = float(match["number"].replace(",", "."))
        if match["percent"]:
            bound /= 100
        if bound > 1:
            raise InputError(f"In '{text}', the bound is over 1. Give a share such as 0.6, or write 60%.")
        metric = metric_named(match["metric"])
        label = match["label"] or ""
        if label and metric not in OF_A_LABEL:
            raise InputError(f"In '{text}', {metric} is of all labels. Leave out ':{label}'.")
        return cls(metric, match["sign"], bound, label)

    def __str__(self) -> str:
        label = f":{self.label}" if self.label else ""
        return f"{self.metric}{label}{self.sign}{self.bound:g}"

    def about(self, label: str) -> Self:
        """Return the bound with that label, unless it has one or needs none."""
        if self.label or self.metric not in OF_A_LABEL:
            return self
        return replace(self, label=label)

    def spelled_as(self, labels: Sequence[str]) -> Self:
        """Return the bound with its label as the corpus spells it, or refuse one that the corpus lacks."""
        if not self.label:
            return self
        return replace(self, label=labels[label_number(labels, self.label)])

    def holds(self, value: float) -> bool:
        """Return whether a value of the metric keeps to the bound."""
        # 3 rows of 5 are exactly 0.6, whatever the rounding of their sum.
        return bool(_COMPARISONS[self.sign](round(value, 12), round(self.bound, 12)))

    @property
    def is_floor(self) -> bool:
        """Whether the metric must stay above the bound, and not below it."""
        return self.sign.startswith(">")


def metric_named(typed: str) -> str:
    """Return the key of a metric from the way that a user typed it, or refuse one that no bound can name."""
    name = re.sub("[ -]", "_", typed.strip().lower())
    return require_choice(name, MODEL_METRICS, "metric")
