"""Finds which terms lack training rows of which label, and which unlabelled rows might fill each gap."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from despur.core.arrays import Array, RowNumbers, argsort_descending
from despur.core.corpus.rows import Rows
from despur.core.terms.filter import filter_of

from .repair import RemedyInput


@dataclass(frozen=True)
class Shortage:
    """A shortage of training rows that have both a term and a label."""

    term: str
    label: str
    rows: int
    """How many training rows have both."""
    wanted: int
    """How many more would give the term's rows the corpus's mix of labels."""


def shortages_of(inputs: RemedyInput) -> list[Shortage]:
    """Return the shortages of every term, the largest first. A set or a template goes by its commoner members."""
    task = inputs.task
    rows_by_term = inputs.term_filter.rows_of_each(inputs.rows)
    rows_by_variant: dict[str, RowNumbers] = {}
    for spelling, term, rows in zip(inputs.terms, inputs.term_filter.terms, rows_by_term, strict=True):
        rows_by_variant |= term.variants(inputs.rows) or {spelling: rows}

    label_sizes = task.sizes()
    shortages = []
    for variant, rows in rows_by_variant.items():
        counts = task.sizes(task.telling(rows))
        # Every label should have the term in as large a share of its rows as the label that has it most.
        balanced_counts = (counts / label_sizes).max() * label_sizes
        missing = np.round(balanced_counts - counts).astype(int)
        for number, label in enumerate(task.classes):
            if missing[number] > 0:
                shortages.append(Shortage(variant, label, rows=int(counts[number]), wanted=int(missing[number])))
    return sorted(shortages, key=lambda want: -want.wanted)


def rows_to_label(
    rows: Rows, shortages: Sequence[Shortage], probabilities: Mapping[str, Array], most_rows: int
) -> dict[int, Shortage]:
    """Choose unlabelled rows to label, and return the shortage that each might fill, by row.

    Each shortage gets a quota in proportion to its size, and takes the rows with its term that are likeliest to have
    its label. `probabilities` has, by label, a model's probability for every row.
    """
    total_wanted = sum(want.wanted for want in shortages)
    rows_by_term = filter_of(rows, [want.term for want in shortages]).rows_of_each(rows)
    chosen: dict[int, Shortage] = {}
    for want, term_rows in zip(shortages, rows_by_term, strict=True):
        proportional_quota = math.ceil(most_rows * want.wanted / total_wanted)
        quota = min(want.wanted, proportional_quota, most_rows - len(chosen))
        likeliest_first = term_rows[argsort_descending(probabilities[want.label][term_rows])].tolist()
        unchosen = (row for row in likeliest_first if row not in chosen)
        chosen |= dict.fromkeys(islice(unchosen, quota), want)
    return chosen
