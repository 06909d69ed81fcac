"""From labels as they were typed to the labels that are meant."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array
from despur.core.display import listed, shortened
from despur.core.errors import InputError, Option
from despur.core.files.cells import as_number, is_missing, is_number, label_key, tidy_label
from despur.core.files.names import to_snake_case
from despur.core.files.thresholds import threshold_advice

MOST_LABELS = 1_000
"""A column with more distinct values is refused as a label."""
UNLABELLED = -1
"""The code of a row that has no label. As an index, it picks the last entry of a table of new codes."""
LEFT_OUT = -2
"""The code of a row whose label the user chose not to keep."""

_DENIAL = re.compile(r"(no|not|non)(_.+)?")
# What people call the rows that a detector should let pass.
_HARMLESS = re.compile(r"ham|ok(ay)?|normal|neutral|none|other|clean|safe|benign|harmless|legit(imate)?")


@dataclass(frozen=True)
class Categories:
    """A column as numbers into a list of its distinct values."""

    codes: Array
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: Iterable[object]) -> Self:
        """Encode the values in order of first sight. A missing value becomes the empty string."""
        index: dict[str, int] = {}
        spelled = ("" if is_missing(value) else str(value) for value in values)
        codes = np.fromiter((index.setdefault(value, len(index)) for value in spelled), np.int32)
        return cls(codes, tuple(index))

    @property
    def counts(self) -> Array:
        """The number of rows that have each value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))


def column_named(columns: Mapping[str, Categories], name: str) -> Categories | None:
    """Return the column of that name, whatever its case, or None."""
    return next((column for key, column in columns.items() if key.casefold() == name.casefold()), None)


def label_number(names: Sequence[str], label: str) -> int:
    """Return the place of a label among the names, however it is spelled. Raises if it is not there."""
    keys = [label_key(name) for name in names]
    if label_key(label) not in keys:
        raise InputError(f"There is no label '{label}'. The labels are: {listed(names)}.")
    return keys.index(label_key(label))


def merge_spellings(raw: Categories) -> tuple[Categories, list[str]]:
    """Merge the ways of writing each label into the commonest one, and return a note of each merger.

    The labels come in natural order: numbers by value, and then the rest by the alphabet.
    """
    spellings: dict[str, Counter[str]] = {}
    for name, count in zip(raw.names, raw.counts.tolist(), strict=True):
        if count and label_key(name):
            spellings.setdefault(label_key(name), Counter())[name] = count
    keys = sorted(spellings, key=_natural_order)
    names = tuple(tidy_label(spellings[key].most_common(1)[0][0]) for key in keys)
    numbers = {key: number for number, key in enumerate(keys)}
    table = np.array([numbers.get(label_key(name), UNLABELLED) for name in raw.names], np.int32)
    notes = [
        f"Read {listed(map(repr, spellings[key]))} as one label, {name}."
        for key, name in zip(keys, names, strict=True)
        if len(spellings[key]) > 1
    ]
    return Categories(table[raw.codes], names), notes


def select_labels(labels: Categories, keep: Sequence[str], positive: str | None) -> Categories:
    """Leave out the labels that are not in `keep`, if it names any, and pool all but `positive`, if that is given."""
    names = labels.names
    kept = sorted({label_number(names, label) for label in keep}) if keep else list(range(len(names)))
    new_codes = np.full(len(names) + 1, LEFT_OUT, np.int32)
    new_codes[UNLABELLED] = UNLABELLED
    new_codes[kept] = np.arange(len(kept))
    names = tuple(names[label] for label in kept)
    if positive is not None and len(names) > 1:
        chosen = label_number(names, positive)
        new_codes[kept] = np.arange(len(kept)) == chosen
        negative = names[1 - chosen] if len(names) == 2 else f"not {names[chosen]}"
        names = (negative, names[chosen])
    return Categories(new_codes[labels.codes], names)


def require_classes(column: str, labels: Categories) -> None:
    """Refuse a column that cannot be a classifier's label. Scores are shown with a threshold to cut them at."""
    names = labels.names
    rows = int(labels.counts.sum())
    numeric = [code for code, name in enumerate(names) if is_number(name)]
    fractions = sum(not names[code].lstrip("+-").isdigit() for code in numeric)
    is_continuous = len(names) > 12 and len(numeric) > 0.9 * len(names) and 2 * fractions > len(numeric)
    if is_continuous:
        scores = np.repeat([as_number(names[code]) for code in numeric], labels.counts[numeric])
        raise InputError(f"The label column '{column}' is continuous. ", *threshold_advice(scores))
    other_column = (" To use another column, add ", Option("label"), ".")
    if not names:
        raise InputError(f"The label column '{column}' is empty.", *other_column)
    seldom_repeats = len(names) > 20 and 2 * len(names) > rows
    if len(names) > MOST_LABELS or seldom_repeats:
        sample = listed(shortened(name, 20) for name in names[:3])
        raise InputError(
            f"The label column '{column}' has {len(names):,} different values in {rows:,} rows, such as {sample}, "
            f"like an id or free text. A label must repeat, and there can be at most {MOST_LABELS:,}.",
            *other_column,
        )


def _natural_order(key: str) -> tuple[float, str]:
    return (as_number(key) if is_number(key) else float("inf"), key)


def usual_positive(classes: Sequence[str], sizes: Array) -> int:
    """Return the second of two labels, unless it only denies the first. Of more, return the rarest."""
    if len(classes) > 2:
        return int(sizes.argmin())
    first, second = map(to_snake_case, classes)
    return 0 if _denial_rank(second, first) > _denial_rank(first, second) else 1


def _denial_rank(label: str, other: str) -> int:
    """Return 2 for a label such as noHate, nontoxic or NOT, 1 for one such as ham or safe, and else 0."""
    if _DENIAL.fullmatch(label) or label in (f"no{other}", f"not{other}", f"non{other}"):
        return 2
    return 1 if _HARMLESS.fullmatch(label) else 0
