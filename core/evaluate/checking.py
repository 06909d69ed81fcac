"""The CI gate: does a spurious term still predict the label, or still move the model?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, mean_of, sample
from ..corpus.corpus import Corpus
from ..corpus.matching import example_of, find
from ..detect.statistics import discovery_threshold, upper_tails, z_score
from ..display import percent
from ..explain.relevance import affordable
from ..explain.reliance import insertion_flips, neutral_words
from ..models.model import Model
from ..models.spec import TrainingData

Check = dict[str, Any]
_MOST_ROWS, _SECONDS = 2_000, 2


def check_data(data: TrainingData, terms: Sequence[str], rate: float) -> list[Check]:
    """Exact binomial tails over terms × labels, held to a false-discovery rate. Rows count by their weights."""
    weights = data.weights.astype(np.float64)
    priors = np.bincount(data.labels, weights) / weights.sum()
    holders = [rows[weights[rows] > 0] for term in terms for rows in [find(data.rows.tokens, term).rows]]
    counts = np.array([_effective(data.labels[rows], weights[rows], len(priors)) for rows in holders])
    counts = counts.reshape(-1, len(priors))
    totals = counts.sum(axis=1, keepdims=True)
    tails, labels = upper_tails(counts, totals, priors), z_score(counts, totals, priors).argmax(axis=1)
    threshold, checks = discovery_threshold(tails.ravel(), tails.size, rate), []
    for at, (term, label) in enumerate(zip(terms, labels.tolist(), strict=True)):
        share, rows = float(counts[at, label] / totals[at, 0]) if totals[at, 0] else None, len(holders[at])
        text = (
            f"{percent(share, 0)} of its {rows:,} rows are {data.classes[label]}, "
            f"against {percent(priors[label], 0)} overall"
        )
        facts = {"label": data.classes[label], "rows": rows, "label_share": share, "p": float(tails[at, label])}
        checks.append(_check("data", term, bool(tails[at].min() <= threshold), text if rows else "in no row", facts))
    return checks


def check_model(corpus: Corpus, terms: Sequence[str], model: Model, allowed: float) -> list[Check]:
    """Each term is inserted into rows that lack it, as neutral words are for comparison."""
    among = affordable(
        model,
        sample(corpus.test if len(corpus.test) >= 50 else np.arange(len(corpus)), _MOST_ROWS),
        corpus.tokens.lengths,
        _SECONDS,
        least=200,
    )
    rows, checks = corpus.rows.take(among), []
    before = model.predict(rows)
    neutral = insertion_flips(model, rows, before, neutral_words(corpus))
    for term in terms:
        free = np.isin(np.arange(len(rows)), find(rows.tokens, term).rows, invert=True)
        flips = mean_of(insertion_flips(model, rows, before, [example_of(corpus.tokens, term)])[free]) or 0.0
        usual = mean_of(neutral[free]) or 0.0
        text = f"inserting it flips {percent(flips)} of {free.sum():,} rows, and a neutral word {percent(usual)}"
        checks.append(_check("model", term, flips - usual > allowed, text, {"flips": flips, "neutral_flips": usual}))
    return checks


def _effective(labels: Array, weights: Array, size: int) -> Array:
    """Weighted counts, scaled to Kish's effective number of rows."""
    return np.bincount(labels, weights, size) * (weights.sum() / (weights @ weights) if weights.any() else 0)


def _check(test: str, term: str, failed: bool, text: str, facts: dict[str, Any]) -> Check:
    return {"test": test, "term": term, "passed": not failed, "text": text, **facts}
