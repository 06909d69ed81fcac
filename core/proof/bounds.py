"""Floors and ceilings on a model's metrics, such as recall>=0.6."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from despur.core.corpus.labels import label_number
from despur.core.errors import InputError, require_choice

REQUIRABLE = (
    *("accuracy", "macro_f1", "auc", "recall", "precision", "false_alarms"),
    *("false_alarms_at_equal_recall", "recall_at_equal_false_alarms"),
)
OF_A_LABEL = REQUIRABLE[3:]
"""The metrics that are about one label."""
LEAST_ROWS = 20
"""A rate that rests on fewer rows keeps no bound."""
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(
    r"\s*([a-z][\w -]*?)\s*(?::\s*(.+?)\s*)?(>=|<=|>|<)\s*(\d+(?:[.,]\d*)?|\.\d+)\s*(%?)\s*", re.IGNORECASE
)


@dataclass(frozen=True)
class Requirement:
    """A bound on one metric. `recall:fraud>=0.6` names its label."""

    metric: str
    sign: str
    bound: float
    label: str = ""
    """Without one, it is about the positive label."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _FORM.fullmatch(text.replace("≥", ">=").replace("≤", "<="))):
            raise InputError(
                f"'{text}' is not a floor or a ceiling. Write one as 'recall>=0.6' or 'false_alarms<=10%', "
                "in quotes, or the shell takes the sign for itself."
            )
        bound = float(match[4].replace(",", ".")) / (100 if match[5] else 1)
        if bound > 1:
            raise InputError(f"In '{text}', the bound is over 1. Give a share such as 0.6, or write 60%.")
        metric = metric_named(match[1])
        if match[2] and metric not in OF_A_LABEL:
            raise InputError(f"In '{text}', {metric} is of all labels. Leave out ':{match[2]}'.")
        return cls(metric, match[3], bound, match[2] or "")

    def __str__(self) -> str:
        label = f":{self.label}" if self.label else ""
        return f"{self.metric}{label}{self.sign}{self.bound:g}"

    def about(self, label: str) -> Self:
        """Return the bound with that label, unless it has one or needs none."""
        return replace(self, label=self.label or label) if self.metric in OF_A_LABEL else self

    def spelled_as(self, labels: Sequence[str]) -> Self:
        """Return the bound with its label as the corpus spells it, or refuse one that the corpus lacks."""
        return replace(self, label=labels[label_number(labels, self.label)]) if self.label else self

    def holds(self, value: float) -> bool:
        # 3 rows of 5 are exactly 0.6, whatever the rounding of their sum.
        return bool(_SIGNS[self.sign](round(value, 12), round(self.bound, 12)))

    @property
    def is_floor(self) -> bool:
        return self.sign.startswith(">")


def metric_named(typed: str) -> str:
    return require_choice(re.sub("[ -]", "_", typed.strip().lower()), REQUIRABLE, "metric")
