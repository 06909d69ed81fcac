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
    label = " ".join(label.split())
    if _WITH_EXPONENT.fullmatch(label) and float(label).is_integer():
        return str(int(float(label)))
    match = _WHOLE_NUMBER.fullmatch(label)
    return match[1] or match[2] if match else label


def label_key(label: str) -> str:
    return re.sub(r"(?<=\w)\.$", "", tidy_label(unicodedata.normalize("NFKC", label)).casefold())


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas's NA. The last three are not equal to themselves."""
    if isinstance(value, str):
        return False
    same = value == value
    return value is None or (not (isinstance(same, bool | np.bool_) and same) and np.ndim(same) == 0)
