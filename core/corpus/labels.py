"""From labels as they were typed to the labels that are meant."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array
from ..display import listed, shortened
from ..errors import InputError
from ..formats.cells import is_missing, is_number, label_key, tidy_label
from ..formats.thresholds import threshold_advice

MOST_LABELS = 1_000
UNLABELLED, LEFT_OUT = -1, -2

_NEGATIONS = ("not ", "not_", "not-", "non", "no ", "no_", "no-")


@dataclass(frozen=True)
class Categories:
    """A column as numbers into a list of its distinct values."""

    codes: Array
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: Iterable[object]) -> Self:
        index: dict[str, int] = {}
        spelled = ("" if is_missing(value) else str(value) for value in values)
        codes = np.fromiter((index.setdefault(value, len(index)) for value in spelled), np.int32)
        return cls(codes, tuple(index))

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))


def column_named(columns: Mapping[str, Categories], name: str) -> Categories | None:
    return next((column for own, column in columns.items() if own.casefold() == name.casefold()), None)


def label_number(names: Sequence[str], label: str) -> int:
    keys = [label_key(name) for name in names]
    if label_key(label) not in keys:
        raise InputError(f"There is no label '{label}'. The labels are: {listed(names)}.")
    return keys.index(label_key(label))


def merge_spellings(raw: Categories) -> tuple[Categories, list[str]]:
    """One label for all the ways of writing it, in natural order, and a note of each merger."""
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
    names = labels.names
    kept = sorted({label_number(names, label) for label in keep}) if keep else list(range(len(names)))
    table = np.full(len(names) + 1, LEFT_OUT, np.int32)
    table[UNLABELLED] = UNLABELLED
    table[kept] = np.arange(len(kept))
    names = tuple(names[label] for label in kept)
    if positive is not None and len(names) > 1:
        chosen = label_number(names, positive)
        table[kept] = np.arange(len(kept)) == chosen
        names = (names[1 - chosen] if len(names) == 2 else f"not {names[chosen]}", names[chosen])
    return Categories(table[labels.codes], names)


def require_classes(column: str, labels: Categories) -> None:
    """Scores are refused with their distribution, and a threshold to cut them at."""
    names = labels.names
    numbers = [at for at, name in enumerate(names) if is_number(name)]
    fractions = sum(not names[at].lstrip("+-").isdigit() for at in numbers)
    if len(names) > 12 and len(numbers) > 0.9 * len(names) and 2 * fractions > len(numbers):
        scores = np.repeat([float(names[at].replace(",", ".")) for at in numbers], labels.counts[numbers])
        raise InputError(f"The label column '{column}' is continuous. ", *threshold_advice(scores))


def unfit_reason(labels: Categories) -> str | None:
    """Why a column cannot be the label of a single-label classifier, if it cannot."""
    names, rows = labels.names, int(labels.counts.sum())
    sample = listed((shortened(name, 20) for name in names[:3]), 3)
    if len(names) > MOST_LABELS or (len(names) > 20 and 2 * len(names) > rows):
        return (
            f"has {len(names):,} different values in {rows:,} rows, such as {sample}, like an id or free text. "
            f"A label must repeat, and there can be at most {MOST_LABELS:,}"
        )
    return None


def _natural_order(key: str) -> tuple[float, str]:
    return (float(key.replace(",", ".")) if is_number(key) else float("inf"), key)


def usual_positive(classes: Sequence[str], sizes: Array) -> int:
    """The second of two labels, unless it only denies the first. Of more, the rarest."""
    if len(classes) > 2:
        return int(sizes.argmin())
    return int(not (classes[1].lower().startswith(_NEGATIONS) and classes[1].lower().endswith(classes[0].lower())))
