"""Floors and ceilings on a model's metrics, such as recall>=0.6."""

import operator
import re
from dataclasses import dataclass
from typing import Self

from ..errors import InputError, require_choice

REQUIRABLE = (
    *("accuracy", "macro_f1", "auc", "recall", "precision", "false_alarms"),
    *("false_alarms_at_equal_recall", "recall_at_equal_false_alarms"),
)
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(r"\s*([a-z][\w -]*?)\s*(>=|<=|>|<)\s*(\d+(?:[.,]\d*)?|\.\d+)\s*(%?)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Requirement:
    metric: str
    sign: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _FORM.fullmatch(text.replace("≥", ">=").replace("≤", "<="))):
            raise InputError(
                f"'{text}' is not a floor or a ceiling. Write one as 'recall>=0.6' or 'false_alarms<=10%', "
                "in quotes, or the shell takes the sign for itself."
            )
        bound = float(match[3].replace(",", ".")) / (100 if match[4] else 1)
        if bound > 1:
            raise InputError(f"In '{text}', the bound is over 1. Give a share such as 0.6, or write 60%.")
        return cls(metric_named(match[1]), match[2], bound)

    def __str__(self) -> str:
        return f"{self.metric}{self.sign}{self.bound:g}"

    def holds(self, value: float) -> bool:
        # 3 rows of 5 are exactly 0.6, whatever the rounding of their sum.
        return bool(_SIGNS[self.sign](round(value, 12), round(self.bound, 12)))

    @property
    def is_floor(self) -> bool:
        return self.sign.startswith(">")


def metric_named(typed: str) -> str:
    return require_choice(re.sub("[ -]", "_", typed.strip().lower()), REQUIRABLE, "metric")
