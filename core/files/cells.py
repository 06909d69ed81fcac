"""What the text of a cell stands for, however it was typed."""

import re
import unicodedata
from typing import Any

import numpy as np

_WHOLE_NUMBER = re.compile(r"([+-]?\d+)[.,]0{1,2}|([+-]?\d+)\.0+")
# As NumPy saves labels. Without the sign, 1e3 may be a code.
_WITH_EXPONENT = re.compile(r"[+-]?\d(\.\d+)?[eE]\+0\d")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def tidy_label(label: str) -> str:
    """Return a label with single spaces, and with a whole number such as `1.0` written as `1`."""
    label = " ".join(label.split())
    if _WITH_EXPONENT.fullmatch(label) and float(label).is_integer():
        return str(int(float(label)))
    if match := _WHOLE_NUMBER.fullmatch(label):
        return match[1] or match[2]
    return label


def label_key(label: str) -> str:
    """Return a key that all spellings of a label share. It ignores case, Unicode variants and a final full stop."""
    folded = tidy_label(unicodedata.normalize("NFKC", label)).casefold()
    return re.sub(r"(?<=\w)\.$", "", folded)


def is_number(value: str) -> bool:
    """Return whether a text is a number, with a decimal point or a decimal comma."""
    return bool(_NUMBER.fullmatch(value))


def as_number(value: str) -> float:
    """Return the value of a text that `is_number` accepts."""
    return float(value.replace(",", "."))


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, NaT or pandas's NA. The last three are not equal to themselves."""
    if isinstance(value, str):
        return False
    if value is None:
        return True
    comparison = value == value
    equals_itself = isinstance(comparison, bool | np.bool_) and comparison
    return not equals_itself and np.ndim(comparison) == 0
