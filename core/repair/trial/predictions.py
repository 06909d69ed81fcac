"""Runs one model of a trial on everything that the trial needs. Every metric and interval follows from the result."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, RowNumbers, argsort_descending, mean_of, sample
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import stop_words_among
from despur.core.explain.relevance import affordable_rows, explain_rows
from despur.core.explain.reliance import removal_flips, with_examples
from despur.core.find.candidates import DEFAULT_SIGMA
from despur.core.models.heads import Head
from despur.core.models.model import Model
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check
from despur.core.proof.held_out import free_rows
from despur.core.proof.shortcuts.data_tests import check_data, effective_share, groups_of
from despur.core.proof.shortcuts.reactions import Reactions, choosing_rows, is_erased, probe_rows, reactions_to
from despur.core.terms.filter import filter_of

from .plan import TrialData
from .recipes import REMEDY, UNTREATED, Recipe

# Where each set of rows stands in `Predictions.logits`. The validation rows come first, and the further files, of which
# there may be any number, are in the middle.
TEST = 1
FIRST_FILE = 2
HELD_OUT = -3
STRESSED = -2
TAUGHT = -1

# The most rows that any sample of a trial has.
MOST_ROWS = 20_000
# A sample is cut to what the model reads in about this time.
_SAMPLE_SECONDS = 10
# However slow the model is, it is not cut below this.
_LEAST_SAMPLE_ROWS = 200
# A small validation set is stressed several times over, with the terms in other places, to steady the estimate.
_LEAST_STRESSED_ROWS = 3_000
_MOST_REPEATS = 8
# How many words `Facts.outliers` keeps.
_MOST_OUTLIERS = 30
# How many words `Facts.pooled` keeps.
_MOST_POOLED_WORDS = 500


@dataclass(frozen=True)
class Facts:
    """What cannot be worked out from a model's logits, but only from the model itself or its training rows."""

    metrics: dict[str, float | None]
    """Figures that have no interval, by name."""
    balance: dict[str, float]
    """Each label's share of the training weight."""
    outliers: dict[str, float]
    """On test rows with a spurious term: the words whose summed relevance is an outlier, with that sum."""
    pooled: dict[str, float]
    """On training rows with a spurious term: each other word's share of the relevance for the row's own label."""
    erased: list[bool]
    """For each probe, whether the model's own edits take it out."""
    edits: list[str]
    """The actions of the edits that the model makes to a text before it predicts."""
    effective_rows: float
    """What its training rows are worth by Kish's formula, as a share of the corpus's."""
    rows_changed: float
    """The rows that the remedy changes or adds, as a share of the corpus's training rows."""
    data_tests: list[Check]
    """Whether each term still gives the label away in the repaired rows. Only a remedy's first seed has these."""


@dataclass(frozen=True)
class Predictions:
    """All that a trial keeps of one model, so that it can be scored without being run again."""

    head: Head
    logits: list[Array]
    """Rows × labels for each set, before the head's thresholds. TEST and the constants beside it give the order."""
    stressed_rows: Array
    """Validation rows without a spurious term. Half of them are predicted with a probe inserted."""
    validation: Reactions
    """How its predictions for validation rows react to the probes."""
    test: Reactions
    """The same for test rows."""
    by_chance: Reactions
    """How they react to neutral words, on validation rows. Only the baseline has any."""
    facts: Facts

    @cached_property
    def probabilities(self) -> list[Array]:
        """Rows × labels for each set, under the head's thresholds, in the order of `logits`."""
        return [self.head.probabilities(self.head.shifted(logits)) for logits in self.logits]

    @property
    def stressed_predictions(self) -> Array:
        """The predicted labels of the stressed rows."""
        return self.head.decide(self.head.shifted(self.logits[STRESSED]))


def predict(data: TrialData, recipe: Recipe, model: Model, unshifted: Predictions | None = None) -> Predictions:
    """Run a model on every set and every probe of a trial.

    Where only its thresholds are new, `unshifted` has the predictions of the same weights, whose logits and facts hold.
    """
    corpus = data.corpus
    stressed_rows, stressed_texts = _stressed_rows(data, model)
    if unshifted:
        logits = unshifted.logits
    else:
        row_sets = [
            corpus.rows.take(corpus.validation),
            corpus.rows.take(corpus.test),
            *(file.rows for file in data.files),
            data.held_out.rows,
            stressed_texts,
            data.taught.rows,
        ]
        logits = [model.logits(rows) for rows in row_sets]

    validation_rows = probe_rows(model, corpus, choosing_rows(corpus), len(data.probes))
    test_rows = probe_rows(model, corpus, corpus.test, len(data.probes))
    return Predictions(
        head=model.head,
        logits=logits,
        stressed_rows=stressed_rows,
        validation=reactions_to(model, corpus, validation_rows, data.probes, data.neutral),
        test=reactions_to(model, corpus, test_rows, data.probes, data.neutral),
        by_chance=_reactions_to_neutral_words(data, recipe, model, validation_rows),
        facts=unshifted.facts if unshifted else _facts(data, recipe, model),
    )


def _reactions_to_neutral_words(data: TrialData, recipe: Recipe, model: Model, pool: RowNumbers) -> Reactions:
    """Probe the baseline with neutral words, which set the allowance of any term that leans to no label.

    For another model, or where every term leans, the result is empty.
    """
    is_needed = not recipe.is_repaired and not all(probe.leans for probe in data.probes)
    probes = data.neutral if is_needed else ()
    rows = probe_rows(model, data.corpus, pool, len(probes))
    return reactions_to(model, data.corpus, rows if probes else rows[:0], probes, probes)


def _stressed_rows(data: TrialData, model: Model) -> tuple[RowNumbers, Rows]:
    """Return validation rows without a spurious term, and their texts with a probe inserted into a random half."""
    corpus = data.corpus
    rows_without_terms = free_rows(corpus, corpus.validation, data.terms)
    repeats = min(math.ceil(_LEAST_STRESSED_ROWS / max(len(rows_without_terms), 1)), _MOST_REPEATS)
    rows = _affordable_sample(data, model, np.tile(rows_without_terms, repeats))

    # The probes take turns, so that each is inserted equally often.
    examples = []
    for turn in range(max(len(probe.examples) for probe in data.probes)):
        examples += [probe.examples[turn % len(probe.examples)] for probe in data.probes if probe.examples]
    if not examples:
        return rows, corpus.rows.take(rows)
    random_half = np.flatnonzero(np.random.default_rng(0).random(len(rows)) < 0.5)
    return rows, with_examples(model, corpus.rows.take(rows), examples, seed=1, targets=random_half)


def _facts(data: TrialData, recipe: Recipe, model: Model) -> Facts:
    """Measure how the model uses the terms where they occur, and what its remedy did to the training rows."""
    corpus = data.corpus
    has_term = filter_of(corpus.rows, data.terms).holds(corpus.rows)
    train_rows = corpus.train[has_term[corpus.train]]
    test_rows = corpus.test[has_term[corpus.test]]
    sampled_test_rows = corpus.rows.take(_affordable_sample(data, model, test_rows))
    flips = removal_flips(model, corpus.task, sampled_test_rows, data.terms)
    relevance_share, outliers = _test_relevance(data, model, test_rows)

    treatment = recipe.treatment or UNTREATED
    inputs = treatment.input_of(TrainingData.of(corpus, recipe.seed))
    repaired, repair = recipe.repaired(corpus)
    label_shares = repaired.task.sizes(weights=repaired.weights) / repaired.weights.sum(dtype=np.float64)
    changed_row_count = repair.changed_rows(inputs).sum() + len(repair.added.origins)
    data_tests = []
    if treatment.role == REMEDY and recipe.seed == data.first_seed:
        groups = groups_of(corpus, repaired)
        data_tests = check_data(repaired, groups, data.terms, FALSE_DISCOVERY_RATE, data.probes, inputs.labels)

    return Facts(
        metrics={
            "removal_flips": mean_of(flips),
            "relevance_share": relevance_share,
            "rows_kept": float((repair.weights > 0).mean()),
            "data_changed": repair.changed_token_share(inputs),
            "balance_shift": float(np.abs(label_shares - corpus.priors).sum() / 2),
        },
        balance=dict(zip(corpus.classes, label_shares.tolist(), strict=True)),
        outliers=outliers,
        pooled=_training_relevance(data, model, train_rows),
        erased=[is_erased(model, corpus, probe) for probe in data.probes],
        edits=[edit.action for edit in model.edits],
        effective_rows=effective_share(repaired),
        rows_changed=float(changed_row_count) / len(corpus.train),
        data_tests=data_tests,
    )


def _test_relevance(data: TrialData, model: Model, pool: RowNumbers) -> tuple[float | None, dict[str, float]]:
    """Return the terms' share of all relevance in some rows, and the words whose relevance is a 3σ outlier there."""
    rows, relevance = _explained(data, model, pool, toward_own_label=False)
    total = np.abs(relevance).sum()
    term_share = None
    if total:
        is_term = filter_of(rows, data.terms).covered(rows)
        term_share = float(np.abs(relevance[is_term]).sum() / total)

    by_word = np.bincount(rows.tokens.ids, relevance, len(rows.tokens.vocabulary))
    of_repeated_words = by_word[np.flatnonzero(data.corpus.word_counts.occurrences > 1)]
    limit = of_repeated_words.mean() + DEFAULT_SIGMA * of_repeated_words.std() if len(of_repeated_words) else np.inf
    return term_share, _top_words(rows, np.where(by_word > limit, by_word, 0), _MOST_OUTLIERS)


def _training_relevance(data: TrialData, model: Model, pool: RowNumbers) -> dict[str, float]:
    """Return the words, other than the terms, with the largest shares of the relevance for the rows' own labels."""
    rows, relevance = _explained(data, model, pool, toward_own_label=True)
    is_term = filter_of(rows, data.terms).covered(rows)
    by_word = np.bincount(rows.tokens.ids, np.where(is_term, 0, relevance), len(rows.tokens.vocabulary))
    shares = by_word / max(np.abs(relevance).sum(), 1e-12)
    return _top_words(rows, shares, _MOST_POOLED_WORDS)


def _explained(data: TrialData, model: Model, pool: RowNumbers, toward_own_label: bool) -> tuple[Rows, Array]:
    """Return a sample of some rows, and each token's relevance for its row's own label or for the predicted one."""
    method = data.relevance or model.default_method
    sampled_rows = _affordable_sample(data, model, pool, method)
    rows = data.corpus.rows.take(sampled_rows)
    targets = data.corpus.task.strata[sampled_rows] if toward_own_label else None
    return rows, explain_rows(model, rows, method, targets).relevance


def _top_words(rows: Rows, scores: Array, most_words: int) -> dict[str, float]:
    """Return the words with the highest positive scores, without stop words. `scores` is by word of the vocabulary."""
    vocabulary = rows.tokens.vocabulary
    words = np.flatnonzero(scores > 0)
    # Twice as many are taken at first, to leave room for the stop words among them.
    words = words[argsort_descending(scores[words])][: 2 * most_words]
    words = words[~stop_words_among(vocabulary, words)][:most_words]
    return {vocabulary.spellings[word]: float(scores[word]) for word in words.tolist()}


def _affordable_sample(data: TrialData, model: Model, pool: RowNumbers, method: str | None = None) -> RowNumbers:
    """Return as many of the rows as the model has time to predict, or to explain by a relevance `method`."""
    effort = model.relevance_effort if method else 1
    seconds = effort * _SAMPLE_SECONDS
    least_rows = int(effort * _LEAST_SAMPLE_ROWS)
    return affordable_rows(model, sample(pool, MOST_ROWS), data.corpus.tokens.lengths, seconds, method, least_rows)
