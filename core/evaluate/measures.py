"""One task of a trial: train one model of one arm, and take every measure of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, best_first, mean_of, sample
from ..corpus.matching import Example, covered, example_of, find, occurrences
from ..corpus.rows import Rows
from ..corpus.split import Role
from ..corpus.stop_words import stop_words_among
from ..detect.candidates import DEFAULT_SIGMA
from ..explain.relevance import affordable, explain_rows
from ..explain.reliance import insertion_flips, neutral_words, removal_flips, with_examples
from ..models.model import Model, State
from ..models.spec import TrainingData
from ..progress import silent
from .metrics import Scored, macro_f1
from .plan import Recipe, Treatment, TrialData

MOST_ROWS = 20_000
MOST_BIAS_TERMS = 50
_SECONDS = 10
# A small validation set is probed several times over, with the terms in other places, to steady the estimate.
_LEAST_PROBES, _MOST_REPEATS = 4_000, 8
_POOLED_WORDS = 500


@dataclass(frozen=True)
class Outcome:
    state: State
    measures: dict[str, Any]


def run_task(data: TrialData, recipe: Recipe, device: str | None = None) -> Outcome:
    resources = data.resources if device is None else replace(data.resources, device=device)
    model = recipe.train(data.corpus, data.vectors, resources, silent)
    return Outcome(model.stored(), measure(data, recipe, model))


def measure(data: TrialData, recipe: Recipe, model: Model) -> dict[str, Any]:
    probe, corpus = Probe(data, model), data.corpus
    test = probe.scored(corpus.rows.take(corpus.test), corpus.labels[corpus.test])
    share, outliers = probe.test_relevance()
    training, balance = _training_rows(data, recipe)
    return {
        "metrics": {
            **test.metrics(),
            **probe.reliance(corpus.test),
            "relevance_share": share,
            **training,
            **probe.validation(),
        },
        "groups": _groups(test, corpus.label_names),
        "balance": balance,
        "terms": probe.bias(test) if len(corpus.label_names) == 2 else {},
        "eval": {entry.name: probe.scored(entry.rows(corpus), entry.labels).metrics() for entry in data.evaluations},
        "outliers": outliers,
        "pooled": probe.training_relevance(),
        "parameters": model.parameters,
    }


@dataclass
class Probe:
    """Tries one model against the filter."""

    data: TrialData
    model: Model

    @cached_property
    def has_term(self) -> Array:
        return occurrences(self.data.corpus.tokens, self.data.terms) > 0

    @cached_property
    def marks(self) -> Array:
        return covered(self.data.corpus.tokens, self.data.terms)

    @cached_property
    def examples(self) -> list[Example]:
        """Of the terms that are in training rows. No model has learned the others, which would only dilute a figure."""
        train = self.data.corpus.train
        tokens = self.data.corpus.tokens.take(train[self.has_term[train]])
        return [example_of(tokens, term) for term in self.data.terms if len(find(tokens, term).starts)]

    @cached_property
    def neutral(self) -> list[Example]:
        corpus = self.data.corpus
        return neutral_words(corpus, self.marks & np.repeat(corpus.roles != Role.TEST, corpus.tokens.lengths))

    def scored(self, rows: Rows, labels: Array) -> Scored:
        return Scored(
            labels, self.model.probabilities(self.model.logits(rows)), occurrences(rows.tokens, self.data.terms) > 0
        )

    def reliance(self, among: Array) -> dict[str, float | None]:
        """The share of rows without a filter term that inserting one flips, beyond what a neutral word does."""
        rows = self.data.corpus.rows.take(self._probes(among[~self.has_term[among]]))
        before = self.model.predict(rows)
        flips, neutral = (
            mean_of(insertion_flips(self.model, rows, before, words)) for words in (self.examples, self.neutral)
        )
        holders = self.data.corpus.rows.take(self._affordable(among[self.has_term[among]]))
        return {
            "reliance": None if flips is None or neutral is None else max(flips - neutral, 0.0),
            "insertion_flips": flips,
            "neutral_flips": neutral,
            "removal_flips": mean_of(removal_flips(self.model, holders, self.data.terms)),
        }

    def validation(self) -> dict[str, float | None]:
        """Only rows without a filter term count, since the others share the shortcut."""
        corpus = self.data.corpus
        free = corpus.validation[~self.has_term[corpus.validation]]
        chosen = self._probes(free)
        half = np.flatnonzero(np.random.default_rng(0).random(len(chosen)) < 0.5)
        stressed = with_examples(self.model, corpus.rows.take(chosen), self.examples, seed=1, targets=half)
        # These rows are short of the shortcut's label. Unweighted, they would favour a remedy that drops its rows.
        labels = corpus.labels[chosen]
        weights = corpus.label_sizes[labels] / np.bincount(labels)[labels]
        return {
            "validation_reliance": self.reliance(free)["reliance"],
            "validation_macro_f1": macro_f1(labels, self.model.predict(stressed), weights),
        }

    def bias(self, test: Scored) -> dict[str, dict[str, float | None]]:
        tokens, found = self.data.corpus.tokens.take(self.data.corpus.test), {}
        for term in self.data.terms[:MOST_BIAS_TERMS]:
            has_term = np.isin(np.arange(len(tokens)), find(tokens, term).rows)
            found[term] = {"rows": int(has_term.sum()), **replace(test, has_term=has_term).bias()}
        return found

    def test_relevance(self) -> tuple[float | None, dict[str, float]]:
        """On test rows with a filter term: the terms' share of all relevance, and the words that are 3σ outliers."""
        corpus = self.data.corpus
        rows, relevance = self._explained(corpus.test, toward_label=False)
        sums = np.bincount(rows.tokens.ids, relevance, len(rows.tokens.vocabulary))
        words = np.flatnonzero(corpus.word_counts.occurrences > 1)
        limit = sums[words].mean() + DEFAULT_SIGMA * sums[words].std() if len(words) else np.inf
        total = np.abs(relevance).sum()
        share = float(np.abs(relevance[covered(rows.tokens, self.data.terms)]).sum() / total) if total else None
        return share, self._best_words(rows, np.where(sums > limit, sums, 0), 30)

    def training_relevance(self) -> dict[str, float]:
        """On training rows with a filter term: each other word's share of the relevance for the row's own label."""
        rows, relevance = self._explained(self.data.corpus.train, toward_label=True)
        others = relevance * ~covered(rows.tokens, self.data.terms)
        sums = np.bincount(rows.tokens.ids, others, len(rows.tokens.vocabulary))
        return self._best_words(rows, sums / max(np.abs(relevance).sum(), 1e-12), _POOLED_WORDS)

    def _explained(self, among: Array, toward_label: bool) -> tuple[Rows, Array]:
        corpus, method = self.data.corpus, self.data.relevance or self.model.default_method
        chosen = self._affordable(among[self.has_term[among]], method)
        rows = corpus.rows.take(chosen)
        return rows, explain_rows(self.model, rows, method, corpus.labels[chosen] if toward_label else None).relevance

    @staticmethod
    def _best_words(rows: Rows, scores: Array, most: int) -> dict[str, float]:
        vocabulary = rows.tokens.vocabulary
        words = np.flatnonzero(scores > 0)
        words = words[best_first(scores[words])][: 2 * most]
        words = words[~stop_words_among(vocabulary, words)][:most]
        return {vocabulary.spellings[word]: float(scores[word]) for word in words.tolist()}

    def _affordable(self, rows: Array, method: str | None = None) -> Array:
        return affordable(
            self.model, sample(rows, MOST_ROWS), self.data.corpus.tokens.lengths, _SECONDS, method, least=200
        )

    def _probes(self, rows: Array) -> Array:
        return self._affordable(np.tile(rows, min(-(-_LEAST_PROBES // max(len(rows), 1)), _MOST_REPEATS)))


def _training_rows(data: TrialData, recipe: Recipe) -> tuple[dict[str, float], dict[str, float]]:
    corpus, treatment = data.corpus, recipe.treatment or Treatment()
    case = treatment.case(TrainingData.of(corpus, recipe.seed))
    repair = treatment.repair(case)
    shares = np.bincount(case.labels, repair.weights, len(corpus.classes)) / repair.weights.sum(dtype=np.float64)
    metrics = {
        "rows_kept": float((repair.weights > 0).mean()),
        "data_changed": repair.change(case),
        "balance_shift": float(np.abs(shares - corpus.label_sizes / len(corpus.train)).sum() / 2),
    }
    return metrics, dict(zip(corpus.classes, shares.tolist(), strict=True))


def _groups(test: Scored, names: tuple[str, ...]) -> list[dict[str, Any]]:
    return [
        {"label": names[label], "has_term": has_term, "rows": rows, "accuracy": score}
        for (label, has_term), (rows, score) in test.groups().items()
    ]
