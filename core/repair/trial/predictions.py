"""What one model of a trial predicts. Every metric and interval follows from that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, best_first, mean_of, sample
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import stop_words_among
from despur.core.explain.relevance import affordable, explain_rows
from despur.core.explain.reliance import removal_flips, with_examples
from despur.core.find.candidates import DEFAULT_SIGMA
from despur.core.models.heads import Head
from despur.core.models.model import Model
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check
from despur.core.proof.held_out import free_rows
from despur.core.proof.shortcuts.data_tests import check_data, effective_share, groups_of
from despur.core.proof.shortcuts.reactions import Reactions, choosing_rows, is_erased, probe_rows, react
from despur.core.terms.filter import filter_of

from .plan import TrialData
from .recipes import Recipe, Treatment

MOST_ROWS = 20_000
HELD_OUT, STRESSED, TAUGHT = -3, -2, -1
_SECONDS = 10
# A small validation set is stressed several times over, with the terms in other places, to steady the estimate.
_LEAST_STRESSED, _MOST_REPEATS = 3_000, 8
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
    effective_rows: float
    """What its training rows are worth by Kish's formula, as a share of the corpus's."""
    rows_changed: float
    data_tests: list[Check]


@dataclass(frozen=True)
class Predictions:
    head: Head
    logits: list[Array]
    """Before the head's thresholds: for the validation rows, the test rows, each further file, and then the sets that
    HELD_OUT, STRESSED and TAUGHT number."""
    stressed_rows: Array
    """Validation rows without a filter term. Half of them are predicted with a probe inserted."""
    validation: Reactions
    test: Reactions
    by_chance: Reactions
    """To neutral words, on validation rows. Only the baseline has any."""
    facts: Facts

    @cached_property
    def chances(self) -> list[Array]:
        return [self.head.probabilities(self.head.shifted(logits)) for logits in self.logits]

    @property
    def stressed(self) -> Array:
        """The predicted labels of the stressed rows."""
        return self.head.decide(self.head.shifted(self.logits[STRESSED]))


def predict(data: TrialData, recipe: Recipe, model: Model, unshifted: Predictions | None = None) -> Predictions:
    """`unshifted` are those of the same weights, where only the threshold is new."""
    corpus, is_baseline = data.corpus, not recipe.is_repaired
    sets = [corpus.rows.take(corpus.validation), corpus.rows.take(corpus.test), *(file.rows for file in data.files)]
    validation, test = (
        probe_rows(model, corpus, among, len(data.probes)) for among in (choosing_rows(corpus), corpus.test)
    )
    neutral = data.neutral if is_baseline and not all(probe.leans for probe in data.probes) else ()
    few = probe_rows(model, corpus, validation, len(neutral))
    stressed_rows, stressed = _stressed(data, model, free_rows(corpus, corpus.validation, data.terms))
    sets += [data.held_out.rows, stressed, data.taught.rows]
    return Predictions(
        model.head,
        unshifted.logits if unshifted else list(map(model.logits, sets)),
        stressed_rows,
        react(model, corpus, validation, data.probes, data.neutral),
        react(model, corpus, test, data.probes, data.neutral),
        react(model, corpus, few if neutral else few[:0], neutral, neutral),
        unshifted.facts if unshifted else _facts(data, recipe, model),
    )


def _stressed(data: TrialData, model: Model, free: Array) -> tuple[Array, Rows]:
    rows = _affordable(data, model, np.tile(free, min(-(-_LEAST_STRESSED // max(len(free), 1)), _MOST_REPEATS)))
    half = np.flatnonzero(np.random.default_rng(0).random(len(rows)) < 0.5)
    turns = max(len(probe.examples) for probe in data.probes)
    if not turns:
        return rows, data.corpus.rows.take(rows)
    examples = [
        probe.examples[turn % len(probe.examples)] for turn in range(turns) for probe in data.probes if probe.examples
    ]
    return rows, with_examples(model, data.corpus.rows.take(rows), examples, seed=1, targets=half)


def _facts(data: TrialData, recipe: Recipe, model: Model) -> Facts:
    corpus, has_term = data.corpus, filter_of(data.corpus.rows, data.terms).holds(data.corpus.rows)
    train, test = (among[has_term[among]] for among in (corpus.train, corpus.test))
    removed = removal_flips(model, corpus.task, corpus.rows.take(_affordable(data, model, test)), data.terms)
    share, outliers = _test_relevance(data, model, test)
    trained, repair = recipe.repaired(corpus)
    given = (treatment := recipe.treatment or Treatment()).input_of(TrainingData.of(corpus, recipe.seed))
    shares = trained.task.sizes(weights=trained.weights) / trained.weights.sum(dtype=np.float64)
    changes = {
        "rows_kept": float((repair.weights > 0).mean()),
        "data_changed": repair.change(given),
        "balance_shift": float(np.abs(shares - corpus.priors).sum() / 2),
    }
    is_tested = treatment.role == "remedy" and recipe.seed == data.first_seed
    return Facts(
        {"removal_flips": mean_of(removed), "relevance_share": share, **changes},
        dict(zip(corpus.classes, shares.tolist(), strict=True)),
        outliers,
        _training_relevance(data, model, train),
        [is_erased(model, corpus, probe) for probe in data.probes],
        [edit.action for edit in model.edits],
        effective_share(trained),
        float(repair.changed_rows(given).sum() + len(repair.added.origins)) / len(corpus.train),
        check_data(trained, groups_of(corpus, trained), data.terms, FALSE_DISCOVERY_RATE, data.probes, given.labels)
        if is_tested
        else [],
    )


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
