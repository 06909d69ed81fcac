"""Which terms lack rows of which label, and which unlabelled rows might fill the gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from despur.core.arrays import Array, RowNumbers, best_first
from despur.core.corpus.rows import Rows
from despur.core.terms.filter import filter_of

from .repair import RemedyInput


@dataclass(frozen=True)
class Want:
    term: str
    label: str
    rows: int
    """Training rows that have both."""
    wanted: int
    """So many more would give the term's rows the corpus's mix of labels."""


def wants(given: RemedyInput) -> list[Want]:
    """The largest first. A set or a template goes by its commoner members."""
    holders, sizes, found = dict[str, RowNumbers](), given.task.sizes(), []
    for term, feature, rows in zip(
        given.terms, given.features.features, given.features.rows_of_each(given.rows), strict=True
    ):
        holders |= feature.variants(given.rows) or {term: rows}
    for term, rows in holders.items():
        own = given.task.sizes(given.task.telling(rows))
        lacking = np.round((own / sizes).max() * sizes - own).astype(int)
        found += [
            Want(term, label, int(own[at]), int(lacking[at]))
            for at, label in enumerate(given.task.classes)
            if lacking[at] > 0
        ]
    return sorted(found, key=lambda want: -want.wanted)


def worth_labelling(rows: Rows, found: Sequence[Want], chances: Mapping[str, Array], most: int) -> dict[int, Want]:
    """For each want in proportion, the rows with its term that are likeliest to have its label."""
    chosen, total = dict[int, Want](), sum(own.wanted for own in found)
    for want, holders in zip(found, filter_of(rows, [own.term for own in found]).rows_of_each(rows), strict=True):
        free = (row for row in holders[best_first(chances[want.label][holders])].tolist() if row not in chosen)
        share = min(want.wanted, -(-most * want.wanted // total), most - len(chosen))
        chosen |= dict.fromkeys(list(islice(free, share)), want)
    return chosen
