"""The CI gate: does a spurious term still predict the label, or still move the model?"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from ..arrays import Array, RowNumbers, mean_of, sample
from ..corpus.association import discovery_threshold
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.texts import Texts
from ..display import counted, listed, percent
from ..features.filter import filter_of
from ..metrics.bootstrap import Resampler, deviations_for, standard_error
from ..models.model import Model
from ..models.spec import TrainingData
from ..remedy.swap import swapped
from .allowance import ALLOWED_FLIPS, allowance, chance_reliance, own_label, worst_by_chance
from .probes import Probe
from .reactions import Reliance, is_erased, probe_rows, react

_SECONDS, _LEAST_TEST_ROWS = 4, 50


@dataclass(frozen=True)
class Check:
    test: str
    term: str
    passed: bool
    text: str
    facts: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"test": self.test, "term": self.term, "passed": self.passed, "text": self.text, **self.facts}


class _Lean:
    """How the labels of some rows differ from those of all. Rows count by their weights."""

    def __init__(self, data: TrainingData, groups: Array) -> None:
        self._task, self._weights = data.task, data.weights.astype(np.float64)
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

    def tails(self, rows: Array) -> Array:
        """Exact binomial tails by label, for Kish's effective number of distinct texts.

        Both the distinct texts and all rows must lean: weights balance the rows, copies included.
        """
        distinct = self.distinct(rows)
        weights = self._weights[distinct]
        size = weights.sum() ** 2 / (weights @ weights) if len(rows) else np.zeros(())
        views = (distinct, self._distinct_priors), (rows, self.priors)
        return np.max([self._task.tails(self.shares(own) * size, size, priors) for own, priors in views], axis=0)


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
    gone = (probe for probe in probes if probe.label is not None and not len(holders[probe.term]))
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
        own[~np.isin(data.classes, (labels or {}).get(left.get(term, term)) or data.classes)] = 1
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
    return Check("data", term, passed, text if len(rows) else "in no row", facts)


def check_model(
    corpus: Corpus, probes: Sequence[Probe], neutral: Sequence[Probe], model: Model, allowed: float | None
) -> list[Check]:
    """Each probe is inserted into rows that lack its term. Without `allowed`, the allowance is a trial's."""
    among = corpus.test if len(corpus.test) >= _LEAST_TEST_ROWS else np.arange(len(corpus))

    def reliance_on(tried: Sequence[Probe]) -> Reliance:
        rows = probe_rows(model, corpus, among, len(tried), _SECONDS)
        return Reliance(
            react(model, corpus, rows, tried, neutral), corpus.task.take(rows), Resampler(corpus.groups[rows])
        )

    @cache
    def by_chance() -> float:
        return worst_by_chance(chance_reliance([reliance_on(neutral)], len(neutral)), len(probes))

    def check(at: int, probe: Probe) -> Check:
        # A model that came trained has not learned from these rows, and may lean the other way.
        label = own_label(replace(probe, label=None) if model.pretrained else probe, at, [reliance])
        turned, by_neutral = reliance.flips(at, label), reliance.neutral_flips(at, label)
        found = turned - by_neutral
        if found.value is None and probe.on_real_rows:
            return Check(
                "model",
                probe.term,
                not len(filter_of(corpus.rows, [probe.term]).rows_of_each(corpus.rows)[0]),
                "no row has it against its label",
            )
        if found.value is None:
            return Check("model", probe.term, False, "no row is left that it could turn, so the model cannot be tested")
        limit, margin = allowed, deviations_for(len(probes)) * standard_error([found])
        if limit is None:
            limit = allowance(probe, margin, by_chance() if found.value > allowance(probe, margin, 0) else 0)
        flips, usual = turned.value, by_neutral.value
        erased = found.value <= limit and is_erased(model, corpus, probe)
        company = f" with {listed(probe.companions, 3)}" if probe.companions else ""
        text = (
            f"inserting it{company} turns {percent(flips)} of {len(reliance.open_rows(at, label)):,} rows "
            f"to {model.classes[label]}, and a neutral word {percent(usual)}"
        )
        if probe.on_real_rows:
            text = (
                f"of rows of other labels, {percent(flips)} with it are taken for "
                f"{model.classes[label]}, and {percent(usual)} without"
            )
        facts = {"flips": flips, "neutral_flips": usual, "label": model.classes[label], "allowance": limit}
        text = "the model deletes it before it predicts, so this holds by construction" if erased else text
        return Check("model", probe.term, found.value <= limit, text, facts | {"by_construction": erased})

    reliance = reliance_on(probes)
    return [check(at, probe) for at, probe in enumerate(probes)]


def check_swapped(corpus: Corpus, term: str, model: Model, untreated: Model, allowed: float | None) -> Check:
    """Without `allowed`, another member may change two thirds as many predictions as it did before the repair."""
    rows = corpus.rows.take(
        sample(corpus.test if len(corpus.test) >= _LEAST_TEST_ROWS else np.arange(len(corpus)), 5_000)
    )
    origins, cells = swapped(rows, [term], copies=1)
    sides = rows.take(origins), Rows.of(Texts.of(cells, corpus.texts.fields), corpus.tokens.vocabulary.tokenizer)
    flips, before = (mean_of(corpus.task.moved(*map(own.predict, sides))) for own in (model, untreated))
    if flips is None or before is None:
        return Check(
            "model", term, False, "no test row has a member that could be swapped, so the model cannot be tested"
        )
    limit = max(ALLOWED_FLIPS, 2 / 3 * before) if allowed is None else allowed
    text = (
        f"another member changes {percent(flips)} of {len(origins):,} predictions, "
        f"and {percent(before)} in the untreated model"
    )
    return Check("model", term, flips <= limit, text, {"flips": flips, "untreated_flips": before, "allowance": limit})
