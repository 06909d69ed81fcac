"""Tests training rows: does a spurious term, or what is left of it, still give the label away?"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.association import discovery_threshold
from despur.core.corpus.corpus import Corpus
from despur.core.display import counted, percent
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check, CheckKind
from despur.core.terms.filter import filter_of

from .probes import Probe

# Weights that make fewer rows than this stand for a label teach the model those rows, and not the balance.
_LEAST_EFFECTIVE_ROWS, _MOST_LIFT = 20, 3


class _Lean:
    """How the labels of some rows differ from those of all. Rows count by their weights."""

    def __init__(self, data: TrainingData, groups: Array) -> None:
        self._task, self._weights = data.task, data.weights.astype(np.float64)
        self._usual_weight = np.median(self._weights[data.used])
        self._groups, self._order = groups, np.random.default_rng(0).permutation(len(groups))
        self.priors, self._distinct_priors = (
            self.shares(data.used),
            self.shares(data.used if data.task.width > 1 else self.distinct(data.used)),
        )

    def shares(self, rows: Array) -> Array:
        return self._task.sizes(rows, self._weights[rows]) / max(self._weights[rows].sum(), 1e-12)

    def distinct(self, rows: Array) -> Array:
        """One row of each group of near-duplicates, drawn without regard to its label."""
        rows = rows[np.argsort(self._order[rows])]
        return rows[np.unique(self._groups[rows], return_index=True)[1]]

    def thin_label(self, rows: Array) -> tuple[int, float] | None:
        """A label whose share of these rows rests on a few with large weights, and how many those are worth."""
        plain = self._task.sizes(rows) / max(len(rows), 1)
        for label in np.flatnonzero(self.shares(rows) > _MOST_LIFT * plain).tolist():
            weights = self._weights[self.distinct(rows[self._task.has(label, rows)])]
            if (effective := weights.sum() ** 2 / (weights @ weights)) < _LEAST_EFFECTIVE_ROWS:
                return label, float(effective)
        return None

    def tails(self, rows: Array) -> Array:
        """Exact binomial tails by label, for Kish's effective number of distinct texts.

        Both the distinct texts and all rows must lean: weights balance the rows, copies included.
        """
        if not len(rows):
            return np.ones(len(self.priors))
        distinct = self.distinct(rows)
        weights = self._weights[distinct]
        size = weights.sum() ** 2 / (weights @ weights)
        # Rows that weigh next to nothing teach next to nothing, however many they are.
        size = np.minimum(size, self._weights[rows].sum() / self._usual_weight)
        views = (distinct, self._distinct_priors), (rows, self.priors)
        return np.max([self._task.tails(self.shares(own) * size, size, priors) for own, priors in views], axis=0)


def groups_of(corpus: Corpus, data: TrainingData) -> Array:
    """A copy is in the group of its origin, and each row of the user's own is in a new one."""
    groups = corpus.groups[corpus.train]
    if data.origins is None:
        return groups
    return np.where(data.origins < 0, len(corpus) + np.arange(len(data.origins)), groups[data.origins]).astype(np.int32)


def check_data(
    data: TrainingData,
    groups: Array,
    terms: Sequence[str],
    rate: float,
    probes: Sequence[Probe] = (),
    labels: Mapping[str, Sequence[str]] | None = None,
) -> list[Check]:
    """Held to a false-discovery rate over terms × labels. Where a term is gone, its companions are tested too."""
    lean = _Lean(data, groups)

    def rows_with(wanted: Collection[str]) -> dict[str, RowNumbers]:
        found = zip(wanted, filter_of(data.rows, wanted).rows_of_each(data.rows), strict=True)
        return {term: data.task.telling(rows[data.weights[rows] > 0]) for term, rows in found}

    holders = rows_with(terms)
    gone = (probe for probe in probes if probe.label is not None and not len(holders.get(probe.term, [0])))
    left = {word: probe.term for probe in gone for word in probe.tied if word not in holders}
    holders |= rows_with(left)
    for term, feature in zip(terms, filter_of(data.rows, terms).features, strict=True):
        variants = {
            text: data.task.telling(rows[data.weights[rows] > 0])
            for text, rows in feature.variants(data.rows).items()
            if text not in holders
        }
        holders, left = holders | variants, left | dict.fromkeys(variants, term)
    tails = np.array([lean.tails(rows) for rows in holders.values()]).reshape(-1, len(data.classes))
    for own, term in zip(tails, holders, strict=True):
        if only_for := (labels or {}).get(left.get(term, term)):
            own[~np.isin(data.classes, only_for)] = 1
    threshold, checks = discovery_threshold(tails.ravel(), tails.size, rate), []
    for (term, rows), own in zip(holders.items(), tails, strict=True):
        found = _data_check(data, lean, term, rows, own, bool(own.min() > threshold))
        if term not in left:
            checks.append(found)
        elif not found.passed:
            text = f"it came with {left[term]} and is still there: {found.text}"
            checks.append(replace(found, text=text, facts={**found.facts, "companion_of": left[term]}))
    return checks


def _data_check(data: TrainingData, lean: _Lean, term: str, rows: Array, tails: Array, passed: bool) -> Check:
    shares, distinct = lean.shares(rows), len(lean.distinct(rows))
    label = int(np.lexsort((-data.task.leans(shares * len(rows), len(rows), lean.priors), tails == 1))[0])
    copies = f" ({counted(distinct, 'distinct text')})" if distinct < 0.9 * len(rows) else ""
    text = (
        f"{percent(shares[label], 0)} of its {len(rows):,} rows{copies} are {data.classes[label]}, "
        f"against {percent(lean.priors[label], 0)} overall"
    )
    facts = {
        "label": data.classes[label],
        "rows": len(rows),
        "distinct": distinct,
        "label_share": float(shares[label]) if len(rows) else None,
        "p": float(tails[label]),
    }
    if passed and (thin := lean.thin_label(rows)):
        text = (
            f"only weights balance its {len(rows):,} rows, "
            f"and {counted(round(thin[1]), 'effective row')} must stand for {data.classes[thin[0]]}"
        )
        return Check(CheckKind.DATA, term, False, text, facts | {"effective_rows": thin[1]})
    return Check(CheckKind.DATA, term, passed, text if len(rows) else "in no row", facts)


def effective_share(data: TrainingData) -> float:
    """What the corpus's rows are worth after a remedy, by Kish's formula. A row and its copies count as one."""
    origins = np.arange(len(data.weights)) if data.origins is None else data.origins
    weights = np.bincount(origins[origins >= 0], data.weights[origins >= 0])
    return round(float(weights.sum() ** 2 / max(weights @ weights, 1e-12)) / len(weights), 6)
