"""Tests whether a spurious term, or what is left of it, still gives the label away in the training rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, ByLabel, RowNumbers
from despur.core.corpus.association import discovery_threshold
from despur.core.corpus.corpus import Corpus
from despur.core.display import counted, percent
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check, CheckKind
from despur.core.terms.filter import filter_of

from .probes import Probe

# Weights that make fewer rows than this stand for a label teach the model those rows, and not the balance.
_LEAST_EFFECTIVE_ROWS = 20
# A label's share rests on weights if they make it more than so many times its share by count.
_MOST_LIFT = 3
# The number of distinct texts is mentioned where it is less than this share of the rows.
_MOSTLY_DISTINCT = 0.9


class _ThinLabel(NamedTuple):
    """A label whose share of some rows rests on a few with large weights, and how many rows those are worth."""

    label: int
    effective_rows: float


class _LabelShares:
    """How the labels of some training rows differ from those of all. Rows count by their weights."""

    def __init__(self, data: TrainingData, groups: Array) -> None:
        self._task = data.task
        self._groups = groups
        self._weights = data.weights.astype(np.float64)
        self._usual_weight = np.median(self._weights[data.used])
        self._random_ranks = np.random.default_rng(0).permutation(len(groups))
        self.priors = self.of(data.used)
        self._distinct_priors = self.of(data.used if data.task.width > 1 else self.distinct(data.used))

    def of(self, rows: Array) -> ByLabel:
        """Return each label's share of the rows' weight."""
        return self._task.sizes(rows, self._weights[rows]) / max(self._weights[rows].sum(), 1e-12)

    def distinct(self, rows: Array) -> Array:
        """Return one row of each group of near-duplicates, drawn without regard to its label."""
        shuffled = rows[np.argsort(self._random_ranks[rows])]
        _, first_of_group = np.unique(self._groups[shuffled], return_index=True)
        return shuffled[first_of_group]

    def thin_label(self, rows: Array) -> _ThinLabel | None:
        """Return the first label whose share of these rows rests on a few with large weights."""
        unweighted_shares = self._task.sizes(rows) / max(len(rows), 1)
        for label in np.flatnonzero(self.of(rows) > _MOST_LIFT * unweighted_shares).tolist():
            effective_rows = self._effective_size(self.distinct(rows[self._task.has(label, rows)]))
            if effective_rows < _LEAST_EFFECTIVE_ROWS:
                return _ThinLabel(label, float(effective_rows))
        return None

    def p_values(self, rows: Array) -> ByLabel:
        """Return each label's exact binomial tail, for the effective number of distinct texts.

        Both the distinct texts and all rows must lean: weights balance the rows, copies included.
        """
        if not len(rows):
            return np.ones(len(self.priors))
        distinct = self.distinct(rows)
        # Rows that weigh next to nothing teach next to nothing, however many they are.
        size = np.minimum(self._effective_size(distinct), self._weights[rows].sum() / self._usual_weight)
        of_distinct = self._task.tails(self.of(distinct) * size, size, self._distinct_priors)
        of_all = self._task.tails(self.of(rows) * size, size, self.priors)
        return np.maximum(of_distinct, of_all)

    def _effective_size(self, rows: Array) -> float:
        """Return how many rows of equal weight these are worth, by Kish's formula."""
        weights = self._weights[rows]
        return weights.sum() ** 2 / (weights @ weights)


def groups_of(corpus: Corpus, data: TrainingData) -> Array:
    """Return a group of near-duplicates for each training row.

    A copy is in the group of its origin, and each row of the user's own is in a new one.
    """
    groups = corpus.groups[corpus.train]
    if data.origins is None:
        return groups
    new_groups = len(corpus) + np.arange(len(data.origins))
    return np.where(data.origins < 0, new_groups, groups[data.origins]).astype(np.int32)


def check_data(
    data: TrainingData,
    groups: Array,
    terms: Sequence[str],
    rate: float,
    probes: Sequence[Probe] = (),
    labels: Mapping[str, Sequence[str]] | None = None,
) -> list[Check]:
    """Test whether each term goes with a label in the training rows, at a false-discovery rate over terms × labels.

    A term's variants are tested too, and its companions where it is gone. Those are reported only if they fail.
    `labels` are those that some terms are spurious for.
    """
    shares = _LabelShares(data, groups)
    rows_by_term, sources = _rows_to_test(data, terms, probes)

    p_values = np.array([shares.p_values(rows) for rows in rows_by_term.values()]).reshape(-1, len(data.classes))
    for number, term in enumerate(rows_by_term):
        if only_for := (labels or {}).get(sources.get(term, term)):
            p_values[number, ~np.isin(data.classes, only_for)] = 1
    threshold = discovery_threshold(p_values.ravel(), p_values.size, rate)

    checks = []
    for (term, rows), term_p_values in zip(rows_by_term.items(), p_values, strict=True):
        check = _check_term(data, shares, term, rows, term_p_values, passed=bool(term_p_values.min() > threshold))
        if term not in sources:
            checks.append(check)
        elif not check.passed:
            text = f"it came with {sources[term]} and is still there: {check.text}"
            checks.append(replace(check, text=text, facts={**check.facts, "companion_of": sources[term]}))
    return checks


def effective_share(data: TrainingData) -> float:
    """Return what the corpus's rows are worth after a remedy, as a share of their number, by Kish's formula.

    A row and its copies count as one.
    """
    origins = np.arange(len(data.weights)) if data.origins is None else data.origins
    is_from_corpus = origins >= 0
    weights = np.bincount(origins[is_from_corpus], data.weights[is_from_corpus])
    effective_rows = float(weights.sum() ** 2 / max(weights @ weights, 1e-12))
    return round(effective_rows / len(weights), 6)


def _rows_to_test(
    data: TrainingData, terms: Sequence[str], probes: Sequence[Probe]
) -> tuple[dict[str, RowNumbers], dict[str, str]]:
    """Return the rows of each term and of whatever may stand in for one, and the term that each stand-in came with."""
    rows_by_term = _rows_of_each(data, terms)

    sources: dict[str, str] = {}
    for probe in probes:
        is_gone = probe.term in rows_by_term and not len(rows_by_term[probe.term])
        if is_gone and probe.label is not None:
            sources |= {word: probe.term for word in probe.tied if word not in rows_by_term}
    rows_by_term |= _rows_of_each(data, sources)

    for spelling, term in zip(terms, filter_of(data.rows, terms).terms, strict=True):
        for variant, rows in term.variants(data.rows).items():
            if variant not in rows_by_term:
                rows_by_term[variant] = _telling_rows(data, rows)
                sources[variant] = spelling
    return rows_by_term, sources


def _rows_of_each(data: TrainingData, terms: Collection[str]) -> dict[str, RowNumbers]:
    rows_by_term = filter_of(data.rows, terms).rows_of_each(data.rows)
    return {term: _telling_rows(data, rows) for term, rows in zip(terms, rows_by_term, strict=True)}


def _telling_rows(data: TrainingData, rows: RowNumbers) -> RowNumbers:
    """Return those of a term's rows that are trained on, without any preference whose two answers both have it."""
    return data.task.telling(rows[data.weights[rows] > 0])


def _check_term(
    data: TrainingData, shares: _LabelShares, term: str, rows: Array, p_values: ByLabel, passed: bool
) -> Check:
    """Describe the test of one term. It fails after all if only the weights of a few rows balance it."""
    label_shares = shares.of(rows)
    distinct_count = len(shares.distinct(rows))
    z_scores = data.task.leans(label_shares * len(rows), len(rows), shares.priors)
    # The label that the rows lean to most is named, of those that were tested.
    label = int(np.lexsort((-z_scores, p_values == 1))[0])
    facts = {
        "label": data.classes[label],
        "rows": len(rows),
        "distinct": distinct_count,
        "label_share": float(label_shares[label]) if len(rows) else None,
        "p": float(p_values[label]),
    }

    if passed and (thin := shares.thin_label(rows)):
        text = (
            f"only weights balance its {len(rows):,} rows, "
            f"and {counted(round(thin.effective_rows), 'effective row')} must stand for {data.classes[thin.label]}"
        )
        return Check(CheckKind.DATA, term, False, text, facts | {"effective_rows": thin.effective_rows})
    if not len(rows):
        return Check(CheckKind.DATA, term, passed, "in no row", facts)

    copies = f" ({counted(distinct_count, 'distinct text')})" if distinct_count < _MOSTLY_DISTINCT * len(rows) else ""
    text = (
        f"{percent(label_shares[label], 0)} of its {len(rows):,} rows{copies} are {data.classes[label]}, "
        f"against {percent(shares.priors[label], 0)} overall"
    )
    return Check(CheckKind.DATA, term, passed, text, facts)
