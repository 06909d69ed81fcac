"""What one model of a trial predicts. Every metric and interval follows from that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, RowMask, best_first, mean_of, sample
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.split import Role
from ..corpus.stop_words import stop_words_among
from ..detect.candidates import DEFAULT_SIGMA
from ..explain.relevance import affordable, explain_rows
from ..explain.reliance import removal_flips, with_examples
from ..features.filter import filter_of
from ..gate.probes import Probe
from ..gate.reactions import Reactions, is_erased, probe_rows, react
from ..models.model import Model
from ..models.spec import TrainingData
from ..remedy.repair import Repaired
from .plan import TrialData
from .recipes import Recipe, Treatment

MOST_ROWS = 20_000
_SECONDS = 10
# A small validation set is stressed several times over, with the terms in other places, to steady the estimate.
_LEAST_STRESSED, _MOST_REPEATS = 3_000, 8
_LEAST_VALIDATION_ROWS = 300
_POOLED_WORDS = 500


@dataclass(frozen=True)
class Facts:
    """What takes the model itself, or its training rows, to know."""

    metrics: dict[str, float | None]
    balance: dict[str, float]
    outliers: dict[str, float]
    pooled: dict[str, float]
    """On training rows with a filter term: each other word's share of the relevance for the row's own label."""
    erased: list[bool]
    """For each probe, whether the model's own edits take it out."""
    edits: list[str]
    """What it does to the terms before it predicts."""


@dataclass(frozen=True)
class Predictions:
    chances: list[Array]
    """Rows × labels: for the validation rows, the test rows, and then each further file."""
    stressed_rows: Array
    stressed: Array
    """The predicted labels of validation rows without a filter term, half of them with a probe inserted."""
    validation: Reactions
    test: Reactions
    by_chance: Reactions
    """To neutral words, on validation rows. Only the baseline has any."""
    facts: Facts


def predict(data: TrialData, recipe: Recipe, model: Model) -> Predictions:
    corpus, treatment = data.corpus, recipe.treatment or Treatment()
    has_term = filter_of(corpus.rows, data.terms).holds(corpus.rows)
    sets = [corpus.rows.take(corpus.validation), corpus.rows.take(corpus.test), *(own.rows for own in data.files)]
    validation, test = (
        probe_rows(model, corpus, among, len(data.probes), _SECONDS) for among in (_choosing_rows(corpus), corpus.test)
    )
    neutral = data.neutral if treatment.remedy is None else ()
    few = probe_rows(model, corpus, validation, len(neutral), _SECONDS)
    return Predictions(
        [model.probabilities(rows) for rows in sets],
        *_stressed(data, model, corpus.validation[~in_text(corpus, data.probes)[corpus.validation]]),
        react(model, corpus, validation, data.probes, data.neutral),
        react(model, corpus, test, data.probes, data.neutral),
        react(model, corpus, few if neutral else few[:0], neutral, neutral),
        _facts(data, recipe, model, has_term),
    )


def in_text(corpus: Corpus, probes: Sequence[Probe]) -> RowMask:
    """The rows that hold a term which could also be inserted."""
    return filter_of(corpus.rows, [probe.term for probe in probes if probe.examples]).holds(corpus.rows)


def _choosing_rows(corpus: Corpus) -> Array:
    """The validation rows, filled up with other training rows where they are too few to probe."""
    missing = max(_LEAST_VALIDATION_ROWS - len(corpus.validation), 0)
    return np.append(corpus.validation, sample(np.flatnonzero(corpus.roles == Role.FIT), missing))


def _stressed(data: TrialData, model: Model, free: Array) -> tuple[Array, Array]:
    rows = _affordable(data, model, np.tile(free, min(-(-_LEAST_STRESSED // max(len(free), 1)), _MOST_REPEATS)))
    half = np.flatnonzero(np.random.default_rng(0).random(len(rows)) < 0.5)
    turns = max(len(probe.examples) for probe in data.probes)
    if not turns:
        return rows, model.predict(data.corpus.rows.take(rows))
    examples = [
        probe.examples[turn % len(probe.examples)] for turn in range(turns) for probe in data.probes if probe.examples
    ]
    return rows, model.predict(with_examples(model, data.corpus.rows.take(rows), examples, seed=1, targets=half))


def _facts(data: TrialData, recipe: Recipe, model: Model, has_term: Array) -> Facts:
    corpus = data.corpus
    train, test = (among[has_term[among]] for among in (corpus.train, corpus.test))
    removed = removal_flips(model, corpus.task, corpus.rows.take(_affordable(data, model, test)), data.terms)
    share, outliers = _test_relevance(data, model, test)
    changes, balance = _training_rows(corpus, recipe)
    return Facts(
        {"removal_flips": mean_of(removed), "relevance_share": share, **changes},
        balance,
        outliers,
        _training_relevance(data, model, train),
        [is_erased(model, corpus, probe) for probe in data.probes],
        [edit.action for edit in model.edits],
    )


def _training_rows(corpus: Corpus, recipe: Recipe) -> tuple[dict[str, float], dict[str, float]]:
    treatment = recipe.treatment or Treatment()
    given = treatment.input_of(TrainingData.of(corpus, recipe.seed))
    repair = treatment.repair(given)
    own = (
        repair.result(given) if repair.added.origins else Repaired(given.rows, given.task, repair.weights, corpus.train)
    )
    shares = own.task.sizes(weights=own.weights) / own.weights.sum(dtype=np.float64)
    metrics = {
        "rows_kept": float((repair.weights > 0).mean()),
        "data_changed": repair.change(given),
        "balance_shift": float(np.abs(shares - corpus.priors).sum() / 2),
    }
    return metrics, dict(zip(corpus.classes, shares.tolist(), strict=True))


def _test_relevance(data: TrialData, model: Model, holders: Array) -> tuple[float | None, dict[str, float]]:
    """The terms' share of all relevance in their rows, and the words that are 3σ outliers there."""
    rows, relevance = _explained(data, model, holders, toward_label=False)
    sums = np.bincount(rows.tokens.ids, relevance, len(rows.tokens.vocabulary))
    words = np.flatnonzero(data.corpus.word_counts.occurrences > 1)
    limit = sums[words].mean() + DEFAULT_SIGMA * sums[words].std() if len(words) else np.inf
    total = np.abs(relevance).sum()
    share = float(np.abs(relevance[filter_of(rows, data.terms).covered(rows)]).sum() / total) if total else None
    return share, _best_words(rows, np.where(sums > limit, sums, 0), 30)


def _training_relevance(data: TrialData, model: Model, holders: Array) -> dict[str, float]:
    rows, relevance = _explained(data, model, holders, toward_label=True)
    sums = np.bincount(
        rows.tokens.ids, relevance * ~filter_of(rows, data.terms).covered(rows), len(rows.tokens.vocabulary)
    )
    return _best_words(rows, sums / max(np.abs(relevance).sum(), 1e-12), _POOLED_WORDS)


def _explained(data: TrialData, model: Model, among: Array, toward_label: bool) -> tuple[Rows, Array]:
    corpus, method = data.corpus, data.relevance or model.default_method
    chosen = _affordable(data, model, among, method)
    rows = corpus.rows.take(chosen)
    return rows, explain_rows(model, rows, method, corpus.task.strata[chosen] if toward_label else None).relevance


def _best_words(rows: Rows, scores: Array, most: int) -> dict[str, float]:
    vocabulary = rows.tokens.vocabulary
    words = np.flatnonzero(scores > 0)
    words = words[best_first(scores[words])][: 2 * most]
    words = words[~stop_words_among(vocabulary, words)][:most]
    return {vocabulary.spellings[word]: float(scores[word]) for word in words.tolist()}


def _affordable(data: TrialData, model: Model, rows: Array, method: str | None = None) -> Array:
    effort = model.relevance_effort if method else 1
    return affordable(
        model, sample(rows, MOST_ROWS), data.corpus.tokens.lengths, effort * _SECONDS, method, int(effort * 200)
    )
